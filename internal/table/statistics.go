package table

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

// IsRowCount reports whether a parameter of a table or a partition is one that Hive or Spark may answer a query from.
func IsRowCount(key string) bool {
	return key == "numRows" || key == "COLUMN_STATS_ACCURATE" || strings.HasPrefix(key, "spark.sql.statistics.")
}

// DeleteRowCounts removes those parameters. A truncate and a restore make them wrong.
func DeleteRowCounts(parameters map[string]string) {
	maps.DeleteFunc(parameters, func(key, _ string) bool { return IsRowCount(key) })
}

// ChangesRows reports whether a plan takes rows out of the table, or may bring some in.
func ChangesRows(p evolution.Plan) bool {
	return p.Has(evolution.Truncate, evolution.Restore, evolution.Insert)
}

// DeleteStaleStatistics removes the catalog's statistics of the columns that a changeset changes, or of all if it changes
// the rows. It is for an entry that lists no partitions, and is called before the commit, while the columns still exist.
func (l *Env) DeleteStaleStatistics(ctx context.Context, entry catalog.Table, c *Changeset) {
	if !c.Plan.TouchesFiles() {
		return
	}
	target := &c.Plan.Target
	stale := Fields(entry.Storage.Columns).Names()
	if !ChangesRows(c.Plan) {
		stale = slices.DeleteFunc(stale, func(name string) bool {
			stays := target.Columns.Index(name) >= 0 || target.PartitionKeys.Index(name) >= 0
			return stays && !target.Changed.Touches(schema.Path{name})
		})
	}
	l.DeleteStatistics(ctx, entry.ID, stale, nil, c.Outcome)
}

// DeleteStatistics removes the catalog's statistics of some columns, for a table and its partitions. They only guide
// query planners, so a failure holds up no change, and is noted in the outcome.
func (l *Env) DeleteStatistics(ctx context.Context, id catalog.ID, columns []string, partitions []catalog.Partition,
	outcome *Outcome) {
	if len(columns) == 0 {
		return
	}
	var values [][]string
	for _, p := range partitions {
		values = append(values, p.Values)
	}
	if err := l.Catalog.DeleteStatistics(ctx, id, columns, values); err != nil && ctx.Err() == nil {
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("The catalog may still have old statistics of the changed "+
			"columns, so compute them again if you use any: %v.", err))
	}
}
