package engine

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// check is estimate with the checks of settings and of other owners. The entry is nil for a creation. It writes nothing.
func (e Engine) check(ctx context.Context, format table.Format, s table.Spec, entry *catalog.Table, p evolution.Plan) (table.Estimate, error) {
	if err := e.checkWithoutFiles(ctx, s, entry, p); err != nil {
		return table.Estimate{}, err
	}
	estimate, err := e.estimate(ctx, format, s, entry, p)
	estimate.Notes = append(estimate.Notes, crawlerNotes(entry, p)...)
	impact := effectOf(s, p, estimate)
	if err != nil || impact == (effect{}) {
		return estimate, err
	}
	found, err := e.ownerSearch(s, entry).run(ctx)
	if err != nil {
		return estimate, err
	}
	estimate.Notes = append(estimate.Notes, found.notes...)
	return estimate, found.against(impact)
}

// checkBeforeWriting repeats the shared checks when a plan is carried out. It writes nothing.
func (e Engine) checkBeforeWriting(ctx context.Context, format table.Format, s table.Spec, p evolution.Plan) error {
	e.cache.noteWrite(s)
	var entry *catalog.Table
	if !p.Target.Creating {
		now, err := e.Catalog.Table(ctx, s.ID)
		if err != nil {
			return err
		}
		entry = &now
	}
	if err := e.checkWithoutFiles(ctx, s, entry, p); err != nil || !p.TouchesFiles() {
		return err
	}
	found, err := e.ownerSearch(s, entry).run(ctx)
	if err != nil || found.none() {
		return err
	}
	estimate, err := e.estimate(ctx, format, s, entry, p) // An objection holds only if a file would change.
	if err != nil {
		return err
	}
	return found.against(effectOf(s, p, estimate))
}

func (e Engine) ownerSearch(s table.Spec, entry *catalog.Table) *ownerSearch {
	return &ownerSearch{Engine: e, cache: e.cache, spec: s, entry: entry}
}

func (e Engine) checkWithoutFiles(ctx context.Context, s table.Spec, entry *catalog.Table, p evolution.Plan) error {
	if err := table.JoinRefusals(checkSettings(s, entry, p), e.checkForCatalog(s, p)); err != nil {
		return err
	}
	if err := e.checkSecondEntry(ctx, s, p); err != nil {
		return err
	}
	return e.checkNewFolder(ctx, s, p)
}

// checkSettings refuses what the configuration and the catalog's entry show by themselves.
func checkSettings(s table.Spec, entry *catalog.Table, p evolution.Plan) error {
	if err := checkWorkLocation(s, p); err != nil || entry == nil {
		return err
	}
	if _, refusals := table.FormatOf(*entry); len(refusals) > 0 {
		return refusals
	}
	return checkLakeFormation(s, *entry, p)
}
