package table

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

// check is Format.Check with the checks that all formats share. The entry is nil for a creation. It writes nothing.
func (t Tables) check(ctx context.Context, format Format, s Spec, entry *catalog.Table, p evolution.Plan) (Forecast, error) {
	if err := checkSettings(s, entry, p); err != nil {
		return Forecast{}, err
	}
	forecast, err := format.Check(ctx, s, entry, p)
	e := effectOf(s, p, forecast)
	if err != nil || e == (effect{}) {
		return forecast, err
	}
	found, err := t.ownerSearch(s, entry).run(ctx)
	if err != nil {
		return forecast, err
	}
	forecast.Notes = append(forecast.Notes, found.notes...)
	return forecast, found.against(e)
}

// checkBeforeWriting repeats the shared checks when a plan is carried out. It writes nothing.
func (t Tables) checkBeforeWriting(ctx context.Context, format Format, s Spec, p evolution.Plan) error {
	t.cache.noteWrite(s)
	var entry *catalog.Table
	if !p.Target.Creating {
		now, err := t.Catalog.Table(ctx, s.ID)
		if err != nil {
			return err
		}
		entry = &now
	}
	if err := checkSettings(s, entry, p); err != nil || !p.TouchesFiles() {
		return err
	}
	found, err := t.ownerSearch(s, entry).run(ctx)
	if err != nil || found.none() {
		return err
	}
	forecast, err := format.Check(ctx, s, entry, p) // Only the format knows whether a file would change.
	if err != nil {
		return err
	}
	return found.against(effectOf(s, p, forecast))
}

func (t Tables) ownerSearch(s Spec, entry *catalog.Table) *ownerSearch {
	return &ownerSearch{Tables: t, cache: t.cache, spec: s, entry: entry}
}

// checkSettings refuses what the configuration and the catalog's entry show by themselves.
func checkSettings(s Spec, entry *catalog.Table, p evolution.Plan) error {
	if err := checkWorkLocation(s, p); err != nil || entry == nil {
		return err
	}
	if _, refusals := FormatOf(*entry); len(refusals) > 0 {
		return refusals
	}
	return checkLakeFormation(s, *entry, p)
}
