package hive

import (
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// A foreign partition is registered with another serde than Parquet's. It keeps its serde, its location and its files.

func isParquet(p catalog.Partition) bool {
	_, refusals := table.FormatOf(catalog.Table{Storage: p.Storage})
	return len(refusals) == 0
}

// isPositional reports whether engines match a partition's columns with the table's by position, as for CSV and ORC.
func isPositional(p catalog.Partition) bool {
	serde := strings.ToLower(p.Storage.Serde.Library)
	return !isParquet(p) && !strings.Contains(serde, "json") && !strings.Contains(serde, "avro")
}

// isForeign reports whether the innermost partition that holds a URL is a foreign one. A projection overrules partitions.
func (l *tableLocations) isForeign(url string) bool {
	if len(l.foreign) == 0 || l.projection != nil {
		return false
	}
	foreign, inside := l.foreign.nearest(url)
	own, _ := l.folders.nearest(url)
	return inside && len(foreign) > len(own)
}

func (l *tableLocations) partitionsWhere(test func(catalog.Partition) bool) string {
	var folders []string
	for _, p := range l.partitions {
		if test(p) {
			folders = append(folders, p.Storage.Location)
		}
	}
	return evolution.JoinFirst(folders, table.ProblemsShown)
}

// checkPositions refuses to move a column if some partition would then give another column's values for it.
func (d *draft) checkPositions() error {
	positional := d.listing.partitionsWhere(isPositional)
	if positional == "" {
		return nil
	}
	t, old := &d.plan.Target, table.Describe(d.listing.entry, table.Parquet).Columns
	keepsPlace := func(before, after schema.Field) bool {
		name, _ := t.OldName(old, schema.Path{after.Name})
		return name == before.Name
	}
	if slices.EqualFunc(old, t.Columns[:min(len(old), len(t.Columns))], keepsPlace) {
		return nil
	}
	return evolution.Refuse(evolution.UnsupportedTable, "columns", "Some partitions of %s are not Parquet, and engines match "+
		"their columns by position: %s. After this change they would give one column's values for another. Keep every column "+
		"in its place and add new ones last, or convert those partitions to Parquet first.", d.spec.Table, positional).Err()
}

func (d *draft) noteForeign(f *table.Estimate) {
	foreign := d.listing.partitionsWhere(func(p catalog.Partition) bool { return !isParquet(p) })
	if foreign != "" && d.plan.TouchesFiles() && !d.changesCatalogAlone() {
		f.Notef("These partitions are not registered as Parquet, and their files are left as they are: %s. They keep their rows "+
			"and any dropped values, get no fill, and are not backed up. In JSON or Avro, a renamed column reads as null.", foreign)
	}
}
