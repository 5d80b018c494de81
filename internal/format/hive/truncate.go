package hive

import (
	"context"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// affectedPartitions are those that a truncate empties, or that a restore brings back.
func (d *draft) affectedPartitions() (partitions []catalog.Partition) {
	if d.plan.Has(evolution.Restore) {
		partitions = slices.Clone(d.newPartitions)
	}
	if d.plan.Has(evolution.Truncate) {
		partitions = slices.Clone(d.listing.partitions)
		partitions = slices.DeleteFunc(partitions, func(p catalog.Partition) bool { return !d.switched[folderOf(p)] })
	}
	for i, p := range partitions {
		partitions[i] = catalog.Partition{Values: p.Values, Storage: catalog.Storage{Location: p.Storage.Location},
			Parameters: maps.Clone(p.Parameters)}
		forgetCounts(partitions[i].Parameters)
	}
	return partitions
}

func folderOf(p catalog.Partition) string {
	folder, _ := store.Clean(p.Storage.Location) // One that cannot be read is no folder of the table's.
	return toLivePath(folder)
}

// finishPartitions removes the partitions that a truncate has emptied, and then registers every affected one that
// has files: a restore's, and any that a writer filled just as it was removed.
func (m *migration) finishPartitions(ctx context.Context) error {
	if len(m.staged.Partitions) == 0 {
		return nil
	}
	found, err := m.listTable(ctx)
	if err != nil {
		return err
	}
	if m.journal.Truncate != "" {
		if err := m.env.Catalog.DeletePartitions(ctx, m.spec.ID, m.emptied(found)); err != nil {
			return err
		}
		if found.objects, err = listAll(ctx, m.env, found.rootsAnd()); err != nil {
			return err
		}
	}
	var filled []catalog.Partition
	for _, p := range m.staged.Partitions {
		if len(p.Values) == len(found.entry.PartitionKeys) && found.roots.covers(folderOf(p)) && found.hasFilesIn(p) {
			again := found.newPartition(p.Values, folderOf(p))
			again.Parameters = p.Parameters
			filled = append(filled, again)
		}
	}
	return m.env.Catalog.CreatePartitions(ctx, m.spec.ID, filled)
}

// emptied lists the partitions to remove. Those outside the table's folder stay, so that the catalog goes on saying where
// a restore may write.
func (m *migration) emptied(found tableListing) (values [][]string) {
	affected := map[string]bool{}
	for _, p := range m.staged.Partitions {
		affected[catalog.Key(p.Values)] = true
	}
	for _, p := range found.partitions {
		if affected[catalog.Key(p.Values)] && !found.hasFilesIn(p) && store.Within(folderOf(p), found.location) {
			values = append(values, p.Values)
		}
	}
	return values
}

func (l tableListing) hasFilesIn(p catalog.Partition) bool {
	return slices.ContainsFunc(store.From(l.objects, folderOf(p)+"/"), l.holds)
}
