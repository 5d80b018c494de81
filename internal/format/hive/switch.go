package hive

import (
	"context"
	"slices"
	"sync"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// switchReaders gives the catalog the new columns and the staged folders. That is one call unless partitions move, and
// then the table is fenced until all have. After a failure the fence stays, so queries are right or fail.
func (m *migration) switchReaders(ctx context.Context) error {
	if !m.entry.exists() {
		return m.abortStagedUploads(ctx)
	}
	if err := m.readLocations(ctx); err != nil {
		return err
	}
	if err := m.forgetStatistics(ctx); err != nil {
		return err
	}
	if err := m.switchPartitions(ctx); err != nil {
		return err
	}
	if err := m.switchTable(ctx); err != nil {
		return err
	}
	switched := time.Now()
	if err := m.markApplied(ctx); err != nil || !m.waitsAfterSwitch() {
		return err
	}
	return m.waitForReaders(ctx, switched)
}

// waitsAfterSwitch reports whether a query that began before the switch could fail on the published files.
func (m *migration) waitsAfterSwitch() bool {
	return len(m.staged.Switched) > 0 || len(m.journal.Target.MayDrop) > 0
}

// switchPartitions fences the table, and points its partitions at the staged folders.
func (m *migration) switchPartitions(ctx context.Context) error {
	fenceOnce := sync.OnceValue(func() error { return m.raiseFence(ctx) })
	if m.restoresPartitions() || m.movesPartitions() {
		if err := fenceOnce(); err != nil {
			return err
		}
	}
	if err := m.completeStaging(ctx); err != nil {
		return err
	}
	if !m.movesPartitions() {
		return nil
	}
	if err := fenceOnce(); err != nil { // The first partition may have been added only now.
		return err
	}
	columns, err := m.journal.atSwitch().columnsOf(m.locations.entry)
	if err != nil {
		return err
	}
	return alignPartitions(ctx, m.env.Catalog, m.locations, columns, m.toStagedPath)
}

// raiseFence returns when the queries that began before the fence have ended: engines read partitions as they go.
func (m *migration) raiseFence(ctx context.Context) error {
	err := m.editEntry(ctx, func(entry *catalog.Table) error {
		m.ref.relocate(entry)
		if err := m.journal.withoutAdded().define(entry); err != nil {
			return err
		}
		return m.journal.fence(entry)
	})
	if err != nil {
		return err
	}
	return m.waitForReaders(ctx, time.Now())
}

// completeStaging reads the table again, and does what can be done only while nobody has been sent to the staged folders.
func (m *migration) completeStaging(ctx context.Context) error {
	if len(m.staged.Switched) == 0 {
		return m.abortStagedUploads(ctx)
	}
	found, err := m.listTable(ctx)
	if err != nil || m.pointedAt() {
		return err
	}
	if m.journal.Truncate == "" {
		if err := m.stageLateFiles(ctx, found); err != nil {
			return err
		}
	}
	return m.abortStagedUploads(ctx)
}

// switchTable gives the table its new columns and its staged folder, and removes the fence, in one call.
func (m *migration) switchTable(ctx context.Context) error {
	locations, aligned := m.locations, m.movesPartitions() // Those that were to move have their new columns by now.
	var columns []catalog.Column
	err := m.editEntry(ctx, func(entry *catalog.Table) error {
		m.ref.relocate(entry)
		if locations.readsLocation() {
			moveStorage(&entry.Storage, m.toStagedPath)
		}
		if locations.projection.HasTemplate() && m.staged.Switched.covers(locations.projection.Prefix) {
			moveTemplate(entry, m.toStagedPath)
		}
		if !m.restoresPartitions() {
			table.Unfence(entry)
		}
		err := m.journal.atSwitch().define(entry)
		columns = entry.Storage.Columns
		return err
	})
	if err != nil || aligned {
		return err
	}
	return alignPartitions(ctx, m.env.Catalog, locations, columns, samePath)
}

// movesPartitions reports whether any partition, as last read, has yet to be pointed at its staged folder.
func (m *migration) movesPartitions() bool {
	return slices.ContainsFunc(m.locations.partitions, func(p catalog.Partition) bool {
		return repoint(p.Storage.Location, m.toStagedPath) != p.Storage.Location
	})
}

// restoresPartitions reports whether partitions are registered one by one at the end, so that the fence must stay until then.
func (m *migration) restoresPartitions() bool {
	return m.journal.Restore != "" && len(m.staged.Partitions) > 0
}

// toStagedPath moves a switched folder to its staged one.
func (m *migration) toStagedPath(url string) string {
	if _, id := workFolderOf(url); id == "" && m.staged.Switched.covers(url) && !m.locations.isForeign(url) {
		return m.paths().staged(url)
	}
	return url
}

// publishFiles puts the staged files at their live paths, and then enters the columns that had to wait for them.
func (m *migration) publishFiles(ctx context.Context) error {
	if err := m.syncUntilStable(ctx); err != nil || !m.journal.AddLast {
		return err
	}
	return m.addColumns(ctx)
}

// forgetStatistics removes the catalog's statistics of the columns whose values change.
func (m *migration) forgetStatistics(ctx context.Context) error {
	columns := table.Fields(m.locations.entry.Storage.Columns).Names()
	if !m.journal.changesRows() {
		columns = changedColumns(m.journal.Target, columns)
	}
	m.env.DeleteStatistics(ctx, m.spec.ID, columns, m.locations.partitions, m.outcome)
	return ctx.Err()
}

// waitForReaders lets queries and writers that have read the catalog as it was come to an end. The grace runs from the
// time at which the catalog had been changed, so the work that has been done since then shortens the wait.
func (m *migration) waitForReaders(ctx context.Context, changed time.Time) error {
	wait := m.spec.Policy.ReaderGrace - m.since(changed)
	if wait <= 0 {
		return nil
	}
	m.env.Log(ctx, "Waiting for readers", map[string]any{"table": m.spec.Table, "time_left": wait.Round(time.Second).String()})
	return m.sleep(ctx, wait)
}

// returnReaders points the catalog at the live paths, and takes in what was written until every writer has noticed.
func (m *migration) returnReaders(ctx context.Context) error {
	if len(m.staged.Switched) > 0 {
		if err := m.switchBack(ctx); err != nil {
			return err
		}
	}
	return m.finishPartitions(ctx)
}

// switchBack needs no fence: live and staged files hold the same rows, so after a failure either reads rightly.
func (m *migration) switchBack(ctx context.Context) error {
	if err := m.readLocations(ctx); err != nil {
		return err
	}
	if err := alignPartitions(ctx, m.env.Catalog, m.locations, m.locations.entry.Storage.Columns, m.fromStagedPath); err != nil {
		return err
	}
	err := m.editEntry(ctx, func(entry *catalog.Table) error {
		moveStorage(&entry.Storage, m.fromStagedPath)
		moveTemplate(entry, m.fromStagedPath)
		return nil
	})
	if err != nil {
		return err
	}
	switched := time.Now()
	if err := m.syncUntilStable(ctx); err != nil || m.spec.Policy.ReaderGrace == 0 {
		return err
	}
	if err := m.waitForReaders(ctx, switched); err != nil {
		return err
	}
	return m.syncUntilStable(ctx)
}

// fromStagedPath moves only what points at this migration.
func (m *migration) fromStagedPath(url string) string {
	if live, id := livePathOf(url); id == m.ref.ID {
		return live
	}
	return url
}

func (m *migration) pointedAt() bool {
	_, pointed := m.locations.pointedAt[m.ref.ID]
	return pointed
}
