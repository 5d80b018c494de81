package hudi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// rowsChanged reports whether the journal's commit is on the timeline, and is a truncate or a restore.
func (t *state) rowsChanged() bool {
	return t.landed() && (t.journal.record().Truncate != "" || t.journal.record().Restore != "")
}

// isCount reports whether a parameter of a table or a partition is one that Hive or Spark may answer a query from.
func isCount(key string) bool {
	return key == "numRows" || key == "COLUMN_STATS_ACCURATE" || strings.HasPrefix(key, "spark.sql.statistics.")
}

func forgetCounts(parameters map[string]string) {
	maps.DeleteFunc(parameters, func(key, _ string) bool { return isCount(key) })
}

// forgetPartitionCounts can be repeated. After an error, some partitions may still have theirs.
func (c *change) forgetPartitionCounts(ctx context.Context) error {
	partitions, err := c.partitionsOf(ctx, c.entry)
	if err != nil {
		return err
	}
	var counted [][]string
	for _, p := range partitions {
		if slices.ContainsFunc(slices.Collect(maps.Keys(p.Parameters)), isCount) {
			counted = append(counted, p.Values)
		}
	}
	return c.editPartitions(ctx, c.spec.ID, counted, func(p *catalog.Partition) { forgetCounts(p.Parameters) })
}

// forgetStatistics removes those of the listed columns that are gone or have another type, or of all if the rows changed.
func (c *change) forgetStatistics(ctx context.Context) error {
	changed := table.Fields(c.entry.Storage.Columns)
	if !c.table.rowsChanged() {
		changed = slices.DeleteFunc(without(changed, metaFields), func(listed schema.Field) bool {
			i := c.table.fields.Index(listed.Name)
			return listed.Type.Nested() || i >= 0 && agree(schema.Fields{listed}, c.table.fields[i:i+1])
		})
	}
	if len(changed) == 0 {
		return nil
	}
	partitions, err := c.partitionsOf(ctx, c.entry)
	if err != nil {
		return err
	}
	values := make([][]string, len(partitions))
	for i, p := range partitions {
		values[i] = p.Values
	}
	return c.env.Catalog.DeleteStatistics(ctx, c.spec.ID, changed.Names(), values)
}
