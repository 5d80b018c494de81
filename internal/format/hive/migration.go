package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// migration changes the files of a table that may be in use, and may die at any point:
//
//	claim     a journal under a lease, and a mark in the table's parameters
//	stage     new files, verified, where nobody reads; then the backup
//	switch    readers to the staged files and the new columns together, behind a fence if partitions move
//	publish   staged files over their originals; sweep what has arrived since; then enter filled columns
//	return    readers home; sweep again
//	clean     the work folders, the mark, the journal
type migration struct {
	*apply
	mark
	lease  *lease.Lease[journal]
	env    *table.Env // Writes only while the lease is held.
	j      journal
	ledger ledger
	backup *backup.Backup
	// checked means that this process has itself compared every copy in the backup with its original.
	checked bool
	// inherited means that the process which stored the ledger may have done more than it says.
	inherited bool
	// fenced means that this process has fenced the table and waited for the queries that were running.
	fenced  bool
	markers []store.Object // Those that this process has put into the table's own folders.

	site      *site     // As last seen.
	vouched   folderSet // Every root that the catalog has given this process.
	late      evolution.Refusals
	conflicts conflicts
}

// migrate carries out an assessment, from the staged files of an open migration if that is the same work.
// From is the location that the catalog had when the plan was confirmed.
func (a *apply) migrate(ctx context.Context, work *assessment, from string, open []mark) error {
	s := a.spec
	fresh := newMark(s, table.NewID(a.env.Now(), s.ID), cmp.Or(s.Policy.WorkLocation, s.Location))
	j := newJournal(s, work, fresh)
	if len(open) > 0 {
		old, err := a.readJournal(ctx, open[0])
		if err != nil {
			return err
		}
		if old.Work == j.Work && old.Phase == staging {
			fresh, open = open[0], open[1:]
		}
	}
	if len(open) > 0 && open[0].ID != fresh.ID {
		if err := a.abandon(ctx, open); err != nil {
			return err
		}
	}
	if j.Destructive {
		j.Backup = fresh.ID
	}
	var restored []evolution.RestoredField
	if work.restore != nil {
		restored = work.restore.Restored
	}
	j.Record = new(a.env.NewRecord(s, work.plan, fresh.ID, restored))
	m, err := a.acquire(ctx, fresh, j)
	if err != nil {
		return err
	}
	defer m.lease.Release(ctx)
	if m.j.Phase != staging {
		return stale("Migration %s of %s has moved on.", m.ID, s.Table)
	}
	// The stored journal is not trusted to say what the plan showed.
	j.Ledger = m.j.Ledger
	m.j, m.site, m.Location = j, work.site, ""
	if from != s.Location {
		m.Location = s.Location
	}
	if err := m.prepare(ctx, work); err != nil {
		return m.stopped(ctx, err)
	}
	if m.unlisted {
		return m.finish(ctx)
	}
	return m.switchOrUndo(ctx)
}

// switchOrUndo finishes a migration that this process has just committed, unless its switch is denied.
func (m *migration) switchOrUndo(ctx context.Context) error {
	before, err := m.env.Catalog.Table(ctx, m.spec.ID)
	if err != nil {
		return m.unfinished(err)
	}
	err = m.switchReaders(ctx)
	if errors.Is(err, catalog.ErrDenied) {
		return m.undoDeniedSwitch(ctx, before, err)
	}
	if err == nil {
		err = m.enter(ctx, publishing)
	}
	if err != nil {
		return m.unfinished(err)
	}
	return m.finish(ctx)
}

func newJournal(s table.Spec, work *assessment, m mark) journal {
	p := work.plan
	p.Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(c evolution.Change) bool { return c.Verb == evolution.Resume })
	j := journal{Version: journalVersion, Phase: staging, Target: &p.Target, Changes: evolution.Lines(p.Changes),
		Was: table.Fields(work.entry.Storage.Columns).Names(), Destructive: p.Destructive()}
	if p.Has(evolution.Truncate) {
		j.Truncate = s.Truncate.Value
	}
	if p.Has(evolution.Restore) {
		j.Restore = s.Restore.Value
	}
	j.Work = evolution.Digest([]any{j.Target, p.Before, j.Destructive, j.Truncate, j.Restore, s.Location, m.Parent, m.Backup})
	return j
}

// takeOver claims an open migration, after waiting out the lease of an owner that did not give it up.
func (a *apply) takeOver(ctx context.Context, open mark) (*migration, error) {
	return a.acquire(ctx, open, lostJournal)
}

func (a *apply) acquire(ctx context.Context, mark mark, otherwise journal) (*migration, error) {
	held, err := lease.Acquire(ctx, a.env.Store, mark.journal(), a.Timing, otherwise)
	if errors.Is(err, lease.ErrDamaged) {
		return nil, mark.damaged(err)
	} else if err != nil {
		return nil, a.asBusy(err, mark.ID)
	}
	m := &migration{apply: a, mark: mark, lease: held, env: leased(a.env, held.Check), j: held.Body()}
	m.inherited = m.live() || m.j.Phase == cleaning
	if err = m.j.check(mark); err == nil {
		err = m.loadLedger(ctx)
	}
	if err != nil {
		held.Release(ctx)
		return nil, err
	}
	return m, nil
}

// edit changes the table's entry, and puts back the mark if another tool's update has erased it.
func (m *migration) edit(ctx context.Context, change func(*catalog.Table) error) error {
	return m.apply.edit(ctx, m.env, func(entry *catalog.Table) error {
		if other, marked := markOf(*entry); marked && other.ID != m.ID {
			return tableBusy(m.spec, other.ID)
		}
		entry.Parameters[table.MigrationParameter] = m.String()
		return change(entry)
	})
}

func (m *migration) enter(ctx context.Context, next phase) error {
	m.j.Phase = next
	m.env.Log(ctx, "Migration is "+string(next), map[string]any{"table": m.spec.Table, "migration": m.ID})
	return m.lease.Save(ctx, m.j)
}

// stopped ends an attempt that failed before its point of no return, or on it. A refusal would only be met again,
// so it backs out; after anything else the staged files are kept for the next attempt.
func (m *migration) stopped(ctx context.Context, cause error) error {
	var refusals evolution.Refusals
	switch cause = m.asBusy(cause, m.ID); {
	case m.j.Phase.committed():
		return m.unfinished(cause)
	case !errors.As(cause, &refusals):
		return fmt.Errorf("%w. Nothing that readers see has changed. Apply again to go on from the files that are staged, or "+
			"revert the configuration and apply to remove them", cause)
	}
	if err := m.backOut(ctx); err != nil && !errors.As(err, &evolution.Refusals{}) {
		m.outcome.Notes = append(m.outcome.Notes, fmt.Sprintf("Staged files remain in %s, and the next apply removes them: %v.", m.folder(), err))
	}
	return refusals
}

func (m *migration) unfinished(cause error) error {
	if cause = m.asBusy(cause, m.ID); errors.As(cause, &evolution.Refusals{}) {
		return cause
	}
	return fmt.Errorf("%w. Migration %s is unfinished, and no row is lost. Apply again to finish it, and until then leave "+
		"%s as it is: readers may be using it", cause, m.ID, m.folder())
}

// backOut removes a migration that has changed nothing visible.
func (m *migration) backOut(ctx context.Context) error {
	if m.j.Phase.committed() && !m.unlisted {
		return stale("Migration %s of %s has moved on.", m.ID, m.spec.Table)
	}
	if err := m.enter(ctx, abandoning); err != nil {
		return m.asBusy(err, m.ID)
	}
	if err := rewrite.Discard(ctx, m.env, m.sparkFolder()); err != nil {
		return m.asBusy(err, m.ID)
	}
	return m.asBusy(m.clean(ctx), m.ID)
}

// finish takes a committed migration from its phase to the end.
func (m *migration) finish(ctx context.Context) error {
	if m.j.Phase == returning {
		m.j.Phase = publishing // What writers have done among the staged files since the crash goes home before readers do.
	}
	steps := []struct {
		in, next phase
		do       func(context.Context) error
	}{
		{switching, publishing, m.switchReaders},
		{publishing, returning, m.publishFiles},
		{returning, cleaning, m.returnReaders},
	}
	for _, step := range steps {
		if m.j.Phase != step.in {
			continue
		}
		if err := step.do(ctx); err != nil {
			return m.unfinished(err)
		}
		if err := m.enter(ctx, step.next); err != nil {
			return m.unfinished(err)
		}
	}
	if err := m.clean(ctx); err != nil {
		return m.unfinished(err)
	}
	nulled := tally{counts: m.outcome.Nulled}
	nulled.add(m.j.Nulled)
	m.outcome.Nulled = nulled.counts
	m.outcome.Notes = append(m.outcome.Notes, m.conflicts.notes()...)
	return slices.Concat(m.conflicts.refusals(m.spec), m.late).Err()
}
