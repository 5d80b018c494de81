package erase

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// partitionsAtOnce is few enough for a catalog to look at each partition, and not at a sample.
const partitionsAtOnce = 25

// deleteStatistics removes Spark's statistics of some columns from parameters, and reports whether there were any.
func deleteStatistics(parameters map[string]string, names evolution.PathSet) bool {
	before := len(parameters)
	maps.DeleteFunc(parameters, func(key, _ string) bool {
		column, ok := table.SparkStatisticsOf(key)
		return ok && names.Has(schema.Path{column})
	})
	return len(parameters) < before
}

// DeleteStatistics removes what the catalog knows of the columns' values, for the table and for the entries that
// backup.table has made of it. It can be repeated.
func (e *Eraser) DeleteStatistics(ctx context.Context, f *Found) error {
	entries, err := e.entries(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := e.deleteStatisticsOf(ctx, entry, f.columns.Names()); err != nil {
			return err
		}
	}
	return nil
}

// entries looks for backups' entries in the table's database, and where backup.table says.
func (e *Eraser) entries(ctx context.Context) ([]catalog.Table, error) {
	entry, err := e.Env.Catalog.Table(ctx, e.Spec.ID)
	if err != nil || catalog.IsREST(e.Env.Catalog) {
		return []catalog.Table{entry}, err
	}
	others, err := e.Env.Catalog.Tables(ctx, e.Spec.ID)
	if err != nil {
		return nil, err
	}
	if id := e.Spec.BackupTable(); id.Database != e.Spec.ID.Database {
		named, err := e.Env.Catalog.Table(ctx, id)
		if err != nil && !errors.Is(err, catalog.ErrNotFound) {
			return nil, err
		}
		others = append(others, named)
	}
	others = slices.DeleteFunc(others, func(other catalog.Table) bool {
		return !strings.EqualFold(other.Parameters[table.BackupOfParameter], e.Spec.ID.String())
	})
	return append(others, entry), nil
}

func (e *Eraser) deleteStatisticsOf(ctx context.Context, entry catalog.Table, names evolution.PathSet) (err error) {
	var partitions []catalog.Partition
	if len(entry.PartitionKeys) > 0 {
		if partitions, err = e.Env.Catalog.Partitions(ctx, entry.ID); err != nil {
			return err
		}
	}
	if err := e.deleteColumnStatistics(ctx, entry, partitions, names); err != nil {
		return err
	}
	edited := slices.DeleteFunc(partitions, func(p catalog.Partition) bool { return !deleteStatistics(p.Parameters, names) })
	if len(edited) > 0 {
		if err := e.Env.Catalog.UpdatePartitions(ctx, entry.ID, edited); err != nil {
			return err
		}
	}
	err = e.Env.Edit(ctx, entry.ID, table.SkipArchive, func(entry *catalog.Table) error {
		deleteStatistics(entry.Parameters, names)
		return nil
	})
	archive, ok := e.Env.Catalog.(catalog.Archive)
	if err != nil || !ok {
		return err
	}
	return archive.DeleteArchived(ctx, entry.ID, func(old catalog.Table) bool { return deleteStatistics(old.Parameters, names) })
}

// deleteColumnStatistics asks only about the columns that the entry or a partition lists. The catalog neither serves nor
// deletes the statistics of any other.
func (e *Eraser) deleteColumnStatistics(ctx context.Context, entry catalog.Table, partitions []catalog.Partition,
	names evolution.PathSet) error {
	var columns []string
	for _, path := range names.Paths() {
		name := strings.Join(path, ".")
		named := func(c catalog.Column) bool { return schema.SameName(c.Name, name) }
		lists := func(p catalog.Partition) bool { return slices.ContainsFunc(p.Storage.Columns, named) }
		if slices.ContainsFunc(entry.Storage.Columns, named) || slices.ContainsFunc(partitions, lists) {
			columns = append(columns, name)
		}
	}
	if len(columns) == 0 {
		return nil
	}
	var values [][]string
	for _, p := range partitions {
		values = append(values, p.Values)
	}
	for _, some := range append(slices.Collect(slices.Chunk(values, partitionsAtOnce)), nil) {
		if err := e.Env.Catalog.DeleteStatistics(ctx, entry.ID, columns, some); err != nil {
			return err
		}
	}
	return nil
}
