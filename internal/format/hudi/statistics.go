package hudi

import (
	"context"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// rowsChanged reports whether the journal's commit is on the timeline, and is a truncate or a restore.
func (l *listing) rowsChanged() bool {
	return l.journalCommitted() && (l.journal.record().Truncate != "" || l.journal.record().Restore != "")
}

// deletePartitionCounts can be repeated. After an error, some partitions may still have theirs.
func (d *draft) deletePartitionCounts(ctx context.Context) error {
	partitions, err := d.partitionsOf(ctx, d.entry)
	if err != nil {
		return err
	}
	var counted [][]string
	for _, p := range partitions {
		if slices.ContainsFunc(slices.Collect(maps.Keys(p.Parameters)), table.IsRowCount) {
			counted = append(counted, p.Values)
		}
	}
	return d.editPartitions(ctx, counted, func(p *catalog.Partition) { table.DeleteRowCounts(p.Parameters) })
}

// deleteStatistics removes those of the listed columns that are gone or have another type, or of all if the rows changed.
func (d *draft) deleteStatistics(ctx context.Context, outcome *table.Outcome) error {
	changed := table.Fields(d.entry.Storage.Columns)
	if !d.listing.rowsChanged() {
		changed = slices.DeleteFunc(without(changed, metaFields), func(listed schema.Field) bool {
			i := d.listing.fields.Index(listed.Name)
			return listed.Type.Nested() || i >= 0 && agree(schema.Fields{listed}, d.listing.fields[i:i+1])
		})
	}
	if len(changed) == 0 {
		return nil
	}
	partitions, err := d.partitionsOf(ctx, d.entry)
	if err != nil {
		return err
	}
	d.env.DeleteStatistics(ctx, d.spec.ID, changed.Names(), partitions, outcome)
	return nil
}
