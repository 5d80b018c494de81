package hive

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/table"
)

// Resume implements table.Resumer. It finishes every migration that can only go forward.
func (t *hiveTable) Resume(ctx context.Context, planned evolution.Plan, services table.Services, outcome *table.Outcome) error {
	// The plan's listing serves only a change that loses nothing and that lists the table again before its commit.
	if !t.entry.exists() || !planned.TouchesFiles() || planned.Destructive() || planned.Has(evolution.Resume) {
		t.listings.Forget(t.spec.ID.String())
	}
	if !t.entry.exists() {
		return nil
	}
	t.checksFiles = t.checksFiles && (planned.TouchesFiles() || planned.Has(evolution.Resume))
	finished := map[string]bool{}
	for {
		snapshot, err := t.Describe(ctx)
		now := snapshot.Observed
		if err := errors.Join(err, now.Blockers.Err()); err != nil || !now.Committed() {
			return err
		}
		first := now.Open[0] // The entry names it if it names any, and the others need the entry in turn.
		if first.Committed && finished[first.ID] {
			return evolution.Refuse(evolution.WriterConflict, "", "A writer is still putting files into the work "+
				"folder of migration %s. Have it read the table's location afresh, and apply again.", first.ID).Err()
		}
		finished[first.ID] = true
		m, err := t.acquire(ctx, t.open[0], lostJournal, services, outcome)
		if err != nil {
			return err
		}
		if err := m.resume(ctx, planned); err != nil {
			return err
		}
		if err := t.reload(ctx); err != nil {
			return err
		}
	}
}

func (t *hiveTable) reload(ctx context.Context) error {
	entry, err := t.env.Catalog.Table(ctx, t.spec.ID)
	if err != nil {
		return err
	}
	if name, refusals := table.FormatOf(entry); name != table.Parquet || len(refusals) > 0 {
		return table.StalePlan("%s is no longer a table of Parquet files.", t.spec.Table)
	}
	return t.read(ctx, entry)
}

// resume finishes a committed migration, and backs out of any other. It releases the lease.
func (m *migration) resume(ctx context.Context, planned evolution.Plan) error {
	defer m.lease.Release(ctx)
	if !m.journal.Phase.committed() {
		return m.backOut(ctx)
	}
	shown := evolution.Lines(planned.Changes)
	unseen := slices.ContainsFunc(m.journal.Changes, func(line string) bool { return !slices.Contains(shown, line) })
	named := slices.ContainsFunc(planned.Of(evolution.Resume), func(c evolution.Change) bool { return c.Detail == m.ref.ID })
	if m.journal.Destructive && unseen && !named {
		return table.StalePlan("%s has an unfinished migration, %s, that this plan does not show.", m.spec.Table, m.ref.ID)
	}
	m.outcome.AddNulled(m.journal.Nulled)
	return m.finish(ctx)
}

// abandon backs out of migrations that were seen not to be committed.
func (t *hiveTable) abandon(ctx context.Context, open []migrationRef, services table.Services, outcome *table.Outcome) error {
	for _, ref := range open {
		m, err := t.acquire(ctx, ref, lostJournal, services, outcome)
		if err != nil {
			return err
		}
		err = m.backOut(ctx)
		m.lease.Release(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

// acquire takes a migration's lease, after waiting out an owner that did not give it up. It stores the given journal
// only if there is none. After an error no lease is held.
func (t *hiveTable) acquire(ctx context.Context, ref migrationRef, otherwise journal, services table.Services,
	outcome *table.Outcome) (*migration, error) {
	t.listings.Forget(t.spec.ID.String())
	held, err := lease.Acquire(ctx, t.env.Store, ref.journalURL(), t.Timing, otherwise)
	if errors.Is(err, lease.ErrDamaged) {
		return nil, ref.damaged(err)
	}
	if err != nil {
		return nil, asBusy(err, t.spec, ref.ID)
	}
	m := &migration{spec: t.spec, ref: ref, entry: t.entry, services: services, outcome: outcome, sleep: t.Timing.Sleep,
		since: t.Since, lease: held, env: t.env.Leased(held.Check), journal: held.Body()}
	m.listMayLag = m.onStagedFiles() || m.journal.Phase == cleaning
	err = m.journal.check(ref)
	if err == nil {
		err = m.loadStagedList(ctx)
	}
	if err != nil {
		held.Release(ctx)
		return nil, err
	}
	return m, nil
}

func tableBusy(s table.Spec, id string) error {
	return evolution.Refuse(evolution.TableBusy, "", "Another apply is at work on %s (migration %s). Wait for it to end, "+
		"and plan again. One that has died is taken over by itself.", s.Table, id).Err()
}

// asBusy gives the loss of a lease in the user's words.
func asBusy(err error, s table.Spec, id string) error {
	if errors.Is(err, lease.ErrHeld) || errors.Is(err, lease.ErrLost) {
		return tableBusy(s, id)
	}
	return err
}
