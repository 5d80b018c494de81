package hive

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// tryPartitionRights reads one partition and writes it back as it is, if the plan has any to write. A denial after the
// table has changed would leave it unlike its partitions until someone changed the role.
func tryPartitionRights(ctx context.Context, c catalog.Catalog, work *assessment) error {
	p := work.plan
	stale := staleAgainst(table.Columns(&p.Target, p.Target.Columns, work.entry.Storage.Columns))
	i := slices.IndexFunc(work.partitions, func(p catalog.Partition) bool { return stale(p) || work.switched.covers(folderOf(p)) })
	if i < 0 {
		return nil
	}
	id := work.entry.ID
	sample, err := c.PartitionsAt(ctx, id, [][]string{work.partitions[i].Values})
	if err == nil {
		err = c.UpdatePartitions(ctx, id, sample)
	}
	// Creating a partition that exists changes nothing, and Lake Formation checks the right to its location.
	if err == nil && len(work.switched) > 0 && (work.entry.LakeFormation || p.Has(evolution.Truncate, evolution.Restore)) {
		err = c.CreatePartitions(ctx, id, sample)
	}
	if errors.Is(err, catalog.ErrDenied) {
		return lacksRights(work.site, "write the partitions of", err)
	}
	return err
}

func lacksRights(s *site, action string, denial error) error {
	code, remedy := evolution.AccessDenied, "Give the role the actions of the apply policy"
	if s.entry.LakeFormation {
		code, remedy = evolution.LakeFormation, remedy+" and, in Lake Formation, DATA_LOCATION_ACCESS on "+s.location
	}
	return evolution.Refuse(code, "", "This change has to %s %s, and this role may not: %v. The table is as it was. %s, and "+
		"apply again.", action, s.entry.ID, denial, remedy).Err()
}

// undoDeniedSwitch takes back a migration whose first change of a location was denied. No harmless call is sure to
// try that right beforehand. Before is the entry as it was at the commit.
// The journal goes back last, so after a failure the next apply tries the switch again.
func (m *migration) undoDeniedSwitch(ctx context.Context, before catalog.Table, denial error) error {
	if err := m.reread(ctx); err != nil || m.pointedAt() || len(m.ledger.Switched) == 0 {
		return m.unfinished(denial)
	}
	if err := m.restoreDefinition(ctx, before); err != nil {
		return m.unfinished(errors.Join(denial, err))
	}
	if err := m.enter(ctx, staging); err != nil {
		return m.unfinished(errors.Join(denial, err))
	}
	return m.stopped(ctx, lacksRights(m.site, "change the location of", denial))
}

func (m *migration) restoreDefinition(ctx context.Context, before catalog.Table) error {
	if err := alignPartitions(ctx, m.env.Catalog, m.site, before.Storage.Columns, stay); err != nil {
		return err
	}
	err := m.edit(ctx, func(entry *catalog.Table) error {
		old := before.Clone()
		entry.Storage, entry.PartitionKeys, entry.Parameters = old.Storage, old.PartitionKeys, old.Parameters
		return nil
	})
	if err != nil || m.backup == nil || !m.backup.Applied {
		return err
	}
	m.backup.Applied = false
	return m.backup.Save(ctx)
}
