package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/table"
)

// apply is one call of Create or Update.
type apply struct {
	*Format
	spec    table.Spec
	outcome table.Outcome
	// unlisted means that the catalog has no entry to put a mark in.
	unlisted bool
	archived bool // The definition that this apply found is in the catalog's history.
}

// Create implements table.Format. The files lose nothing, and each is replaced on its own, so there is no switch.
func (f *Format) Create(ctx context.Context, s table.Spec, p evolution.Plan) (table.Outcome, error) {
	a := &apply{Format: f, spec: s, unlisted: true}
	err := a.create(ctx, p)
	return a.outcome, err
}

func (a *apply) create(ctx context.Context, p evolution.Plan) error {
	found, err := a.surveyNew(ctx, a.spec, p)
	if err != nil {
		return err
	}
	work, err := a.assess(ctx, a.spec, p, found)
	if err != nil {
		return err
	}
	open := openMigrations(a.spec, found)
	if len(open) > 0 || slices.ContainsFunc(work.jobs, job.rewritten) {
		if err := a.migrate(ctx, work, a.spec.Location, open); err != nil {
			return err
		}
	}
	if err := a.env.CreateEntry(ctx, found.entry); err != nil {
		return err
	}
	return a.env.Catalog.CreatePartitions(ctx, a.spec.ID, work.fresh)
}

// Update implements table.Format.
func (f *Format) Update(ctx context.Context, s table.Spec, planned evolution.Plan) (table.Outcome, error) {
	a := &apply{Format: f, spec: s}
	err := a.update(ctx, planned)
	return a.outcome, err
}

func (a *apply) update(ctx context.Context, planned evolution.Plan) error {
	now, found, err := a.finishCommitted(ctx, planned)
	if err != nil {
		return err
	}
	p, err := planned.Confirm(a.spec.Spec, now)
	if err != nil {
		return err
	}
	open := openMigrations(a.spec, found)
	if now.Location != a.spec.Location || found.listing == nil && lists(a.spec, p) {
		if found, err = a.surveyFor(ctx, a.spec, p, found.entry); err != nil {
			return err
		}
	}
	work, err := a.assess(ctx, a.spec, p, found)
	if err != nil {
		return err
	}
	if p.TouchesFiles() {
		err = a.migrate(ctx, work, now.Location, open)
	} else {
		err = a.abandon(ctx, open)
	}
	if err != nil {
		return err
	}
	return a.redefine(ctx, work)
}

// finishCommitted ends every migration that can only go forward, and returns the table as it is then.
func (a *apply) finishCommitted(ctx context.Context, planned evolution.Plan) (evolution.Observed, survey, error) {
	looking := a.spec
	if !planned.TouchesFiles() && !planned.Has(evolution.Resume) {
		looking.Policy.OnFileDrift = evolution.IgnoreDrift
	}
	for finished := map[string]bool{}; ; {
		entry, err := a.env.Catalog.Table(ctx, a.spec.ID)
		if err != nil {
			return evolution.Observed{}, survey{}, err
		}
		if name, refusals := table.FormatOf(entry); name != table.Parquet || len(refusals) > 0 {
			return evolution.Observed{}, survey{}, stale("%s is no longer a table of Parquet files.", a.spec.Table)
		}
		snapshot, found, err := a.observe(ctx, looking, entry, nil)
		now := snapshot.Observed
		if err = errors.Join(err, now.Blockers.Err()); err != nil || !now.Committed() {
			return now, found, err
		}
		// The first holds the mark if any does, and the others need it in turn.
		if now.Open[0].Committed && finished[now.Open[0].ID] {
			return now, found, evolution.Refuse(evolution.WriterConflict, "", "A writer is still putting files into the work "+
				"folder of migration %s. Have it read the table's location afresh, and apply again.", now.Open[0].ID).Err()
		}
		finished[now.Open[0].ID] = true
		if err := a.resume(ctx, openMigrations(looking, found)[0], planned); err != nil {
			return now, found, err
		}
	}
}

// resume finishes a committed migration, and backs out of any other.
func (a *apply) resume(ctx context.Context, open mark, planned evolution.Plan) error {
	m, err := a.takeOver(ctx, open)
	if err != nil {
		return err
	}
	defer m.lease.Release(ctx)
	if !m.j.Phase.committed() {
		return m.backOut(ctx)
	}
	shown := evolution.Lines(planned.Changes)
	unseen := slices.ContainsFunc(m.j.Changes, func(line string) bool { return !slices.Contains(shown, line) })
	if m.j.Destructive && unseen && !slices.Contains(shown, evolution.Change{Verb: evolution.Resume, Detail: m.ID}.String()) {
		return stale("%s has an unfinished migration, %s, that this plan does not show.", a.spec.Table, m.ID)
	}
	return m.finish(ctx)
}

// abandon backs out of migrations that were seen not to be committed.
func (a *apply) abandon(ctx context.Context, open []mark) error {
	for _, mark := range open {
		m, err := a.takeOver(ctx, mark)
		if err != nil {
			return err
		}
		err = m.backOut(ctx)
		if m.lease.Release(ctx); err != nil {
			return err
		}
	}
	return nil
}

// redefine writes what no file depends on. After a crash in it, the next plan shows whatever is left.
func (a *apply) redefine(ctx context.Context, work *assessment) error {
	p := work.plan
	if !p.TouchesFiles() && p.Before != p.After() {
		if err := tryPartitionRights(ctx, a.env.Catalog, work); err != nil {
			return err
		}
	}
	var entry catalog.Table
	err := a.edit(ctx, a.env, func(e *catalog.Table) error {
		if m, busy := markOf(*e); busy {
			return tableBusy(a.spec, m.ID)
		}
		unfence(e)
		if !p.TouchesFiles() {
			if err := a.checkSchema(*e, p.Before, p.After()); err != nil {
				return err
			}
			if err := setColumns(e, &p.Target, table.Fields(e.Storage.Columns).Names()); err != nil {
				return err
			}
		}
		delete(e.Parameters, table.MigrationParameter) // Another table's, copied with its entry.
		delete(e.Parameters, table.CreatingParameter)
		relocate(e, a.spec.Location)
		table.Decorate(e, a.spec)
		entry = *e
		return nil
	})
	if err != nil {
		return err
	}
	if !p.TouchesFiles() && (p.Before != p.After() || p.Has(evolution.Repair)) {
		if err := alignPartitions(ctx, a.env.Catalog, work.site, entry.Storage.Columns, stay); err != nil {
			return fmt.Errorf("%w. The table has its new definition and some partitions may not: apply again", err)
		}
	}
	if p.Has(evolution.Truncate, evolution.Restore) || len(work.fresh) == 0 {
		return nil
	}
	for i := range work.fresh {
		work.fresh[i].Storage.Columns = entry.Storage.Columns
	}
	return a.env.Catalog.CreatePartitions(ctx, a.spec.ID, work.fresh)
}

// edit keeps one version of the table's history for each apply, since the catalog has a quota on them.
func (a *apply) edit(ctx context.Context, env *table.Env, change func(*catalog.Table) error) error {
	if a.unlisted {
		return nil
	}
	err := env.Edit(ctx, a.spec.ID, table.Archiving(!a.archived), change)
	a.archived = a.archived || err == nil
	return err
}

func (a *apply) checkSchema(entry catalog.Table, expected ...string) error {
	if !slices.Contains(expected, table.Describe(entry, table.Parquet).Schema()) {
		return stale("The schema of %s in the catalog has changed since this plan was made.", a.spec.Table)
	}
	return nil
}

func stale(format string, args ...any) error {
	return evolution.Refuse(evolution.StalePlan, "", format+" Plan again.", args...).Err()
}

func tableBusy(s table.Spec, id string) error {
	return evolution.Refuse(evolution.TableBusy, "", "Another apply is at work on %s (migration %s). Wait for it to end, "+
		"and plan again. One that has died is taken over by itself.", s.Table, id).Err()
}

// asBusy gives the loss of a lease in the user's words.
func (a *apply) asBusy(err error, id string) error {
	if errors.Is(err, lease.ErrHeld) || errors.Is(err, lease.ErrLost) {
		return tableBusy(a.spec, id)
	}
	return err
}
