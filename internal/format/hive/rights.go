package hive

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

// tryPartitionRights reads one partition and writes it back as it is, if the plan has any to write. A denial after the
// table has changed would leave it unlike its partitions until someone changed the role.
func (d *draft) tryPartitionRights(ctx context.Context, c catalog.Catalog) error {
	l, stale := d.listing.tableLocations, d.staleAfterPlan()
	i := slices.IndexFunc(l.partitions, func(p catalog.Partition) bool { return stale(p) || d.switched.covers(folderOf(p)) })
	if i < 0 {
		return nil
	}
	id := l.entry.ID
	sample, err := c.PartitionsAt(ctx, id, [][]string{l.partitions[i].Values})
	if err == nil {
		err = c.UpdatePartitions(ctx, id, sample)
	}
	// Creating a partition that exists changes nothing, and Lake Formation checks the right to its location.
	if err == nil && len(d.switched) > 0 && (l.entry.LakeFormation || d.plan.Has(evolution.Truncate, evolution.Restore)) {
		err = c.CreatePartitions(ctx, id, sample)
	}
	if errors.Is(err, catalog.ErrDenied) {
		return lacksRights(l, "write the partitions of", err)
	}
	return err
}

func lacksRights(l *tableLocations, action string, denial error) error {
	code, remedy := evolution.AccessDenied, "Give the role the actions of the apply policy"
	if l.entry.LakeFormation {
		code, remedy = evolution.LakeFormation, remedy+" and, in Lake Formation, DATA_LOCATION_ACCESS on "+l.location
	}
	return evolution.Refuse(code, "", "This change has to %s %s, and this role may not: %v. The table is as it was. %s, and "+
		"apply again.", action, l.entry.ID, denial, remedy).Err()
}

// undoDeniedSwitch takes back a migration whose first change of a location was denied. No harmless call is sure to
// try that right beforehand. Before is the entry as it was at the commit.
// The journal goes back last, so after a failure the next apply tries the switch again.
func (m *migration) undoDeniedSwitch(ctx context.Context, before catalog.Table, denial error) error {
	if err := m.readLocations(ctx); err != nil || m.pointedAt() || len(m.staged.Switched) == 0 {
		return denial
	}
	if err := alignPartitions(ctx, m.env.Catalog, m.locations, before.Storage.Columns, samePath); err != nil {
		return errors.Join(denial, err)
	}
	err := m.editEntry(ctx, func(entry *catalog.Table) error {
		old := before.Clone()
		entry.Storage, entry.PartitionKeys, entry.Parameters = old.Storage, old.PartitionKeys, old.Parameters
		return nil
	})
	if err == nil {
		err = m.setPhase(ctx, staging)
	}
	if err != nil {
		m.journal.Phase = switching // The stored journal may still say so.
		return errors.Join(denial, err)
	}
	return lacksRights(m.locations, "change the location of", denial)
}
