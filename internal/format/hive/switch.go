package hive

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// switchReaders gives the catalog the new columns and the staged folders. That is one call unless partitions move, and
// then the table is fenced until all have. After a failure the fence stays, so queries are right or fail.
func (m *migration) switchReaders(ctx context.Context) error {
	if m.unlisted {
		return m.abortStagedUploads(ctx)
	}
	if err := m.sealBackup(ctx); err != nil {
		return err
	}
	if err := m.reread(ctx); err != nil {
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
	if len(m.ledger.Switched) == 0 && len(m.j.Target.MayDrop) == 0 {
		return nil
	}
	return m.grace(ctx)
}

// switchPartitions fences the table, and points its partitions at the staged folders.
func (m *migration) switchPartitions(ctx context.Context) error {
	if m.restoresPartitions() || m.movesPartitions() {
		if err := m.raiseFence(ctx); err != nil {
			return err
		}
	}
	if err := m.completeStaging(ctx); err != nil {
		return err
	}
	if !m.movesPartitions() {
		return nil
	}
	if err := m.raiseFence(ctx); err != nil { // The first partition may have been added only now.
		return err
	}
	columns, err := m.j.atSwitch().columnsOf(m.site.entry)
	if err != nil {
		return err
	}
	return alignPartitions(ctx, m.env.Catalog, m.site, columns, m.away)
}

// raiseFence returns when the queries that began before the fence have ended: engines read partitions as they go.
func (m *migration) raiseFence(ctx context.Context) error {
	if m.fenced {
		return nil
	}
	err := m.edit(ctx, func(entry *catalog.Table) error {
		m.relocate(entry)
		if err := m.j.withoutAdded().define(entry); err != nil {
			return err
		}
		return m.j.fence(entry)
	})
	if err != nil {
		return err
	}
	m.fenced = true
	return m.grace(ctx)
}

// completeStaging reads the table again, and does what can be done only while nobody has been sent to the staged folders.
func (m *migration) completeStaging(ctx context.Context) error {
	if len(m.ledger.Switched) == 0 {
		return m.abortStagedUploads(ctx)
	}
	found, err := m.survey(ctx)
	if err != nil || m.pointedAt() {
		return err
	}
	if m.j.Truncate == "" {
		if err := m.stageLate(ctx, found); err != nil {
			return err
		}
	}
	return m.abortStagedUploads(ctx)
}

// switchTable gives the table its new columns and its staged folder, and removes the fence, in one call.
func (m *migration) switchTable(ctx context.Context) error {
	site, aligned := m.site, m.movesPartitions() // Those that were to move have their new columns by now.
	var columns []catalog.Column
	err := m.edit(ctx, func(entry *catalog.Table) error {
		m.relocate(entry)
		if site.readsLocation() {
			moveStorage(&entry.Storage, m.away)
		}
		if site.projection != nil && m.ledger.Switched.covers(site.projection.prefix) {
			moveTemplate(entry, m.away)
		}
		if !m.restoresPartitions() {
			unfenceTable(entry)
		}
		err := m.j.atSwitch().define(entry)
		columns = entry.Storage.Columns
		return err
	})
	if err != nil || aligned {
		return err
	}
	return alignPartitions(ctx, m.env.Catalog, site, columns, stay)
}

// movesPartitions reports whether any partition, as last read, has yet to be pointed at its staged folder.
func (m *migration) movesPartitions() bool {
	return slices.ContainsFunc(m.site.partitions, func(p catalog.Partition) bool {
		return repoint(p.Storage.Location, m.away) != p.Storage.Location
	})
}

// restoresPartitions reports whether partitions are registered one by one at the end, so that the fence must stay until then.
func (m *migration) restoresPartitions() bool {
	return m.j.Restore != "" && len(m.ledger.Partitions) > 0
}

// away moves a switched folder to its staged one.
func (m *migration) away(url string) string {
	if _, id := workOf(url); id == "" && m.ledger.Switched.covers(url) {
		return m.area().staged(url)
	}
	return url
}

// publishFiles puts the staged files at home, and then enters the columns that had to wait for them.
func (m *migration) publishFiles(ctx context.Context) error {
	if err := m.settle(ctx); err != nil || !m.j.AddLast {
		return err
	}
	return m.addColumns(ctx)
}

// forgetStatistics removes the catalog's statistics of the columns whose values change. They only guide query
// planners, so a catalog that cannot or may not remove them does not hold up a migration that can no longer go back.
func (m *migration) forgetStatistics(ctx context.Context) error {
	columns := table.Fields(m.site.entry.Storage.Columns).Names()
	if !m.j.changesRows() {
		columns = changedColumns(m.j.Target, columns)
	}
	if len(columns) == 0 {
		return nil
	}
	values := make([][]string, len(m.site.partitions))
	for i, p := range m.site.partitions {
		values[i] = p.Values
	}
	err := m.env.Catalog.DeleteStatistics(ctx, m.spec.ID, columns, values)
	if err != nil && ctx.Err() == nil {
		m.outcome.Notes = append(m.outcome.Notes, fmt.Sprintf("The catalog may still have old statistics of the changed "+
			"columns, so compute them again if you use any: %v.", err))
	}
	return ctx.Err()
}

// grace lets queries and writers that have read the catalog as it was come to an end.
func (m *migration) grace(ctx context.Context) error {
	wait := m.spec.Policy.ReaderGrace
	if wait == 0 {
		return nil
	}
	m.env.Log(ctx, "Waiting for readers", map[string]any{"table": m.spec.Table, "time_left": wait.String()})
	return m.Timing.Sleep(ctx, wait)
}

// returnReaders points the catalog home, and takes in what was written until every writer has noticed.
func (m *migration) returnReaders(ctx context.Context) error {
	if len(m.ledger.Switched) > 0 {
		if err := m.comeHome(ctx); err != nil {
			return err
		}
	}
	return m.finishPartitions(ctx)
}

func (m *migration) comeHome(ctx context.Context) error {
	if err := m.reread(ctx); err != nil {
		return err
	}
	if err := alignPartitions(ctx, m.env.Catalog, m.site, m.site.entry.Storage.Columns, m.home); err != nil {
		return err
	}
	err := m.edit(ctx, func(entry *catalog.Table) error {
		moveStorage(&entry.Storage, m.home)
		moveTemplate(entry, m.home)
		return nil
	})
	if err == nil && m.spec.Policy.ReaderGrace > 0 {
		if err = m.settle(ctx); err == nil {
			err = m.grace(ctx)
		}
	}
	if err != nil {
		return err
	}
	return m.settle(ctx)
}

// home moves only what points at this migration.
func (m *migration) home(url string) string {
	if home, id := homeOf(url); id == m.ID {
		return home
	}
	return url
}

func (m *migration) pointedAt() bool {
	_, pointed := m.site.staged[m.ID]
	return pointed
}
