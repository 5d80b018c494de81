package hive

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sparkschema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	// sparkPath is the serde parameter from which Spark takes the location of a table that it registered.
	sparkPath         = "path"
	templateParameter = "storage.location.template"
)

func newEntry(s table.Spec) catalog.Table {
	entry := table.NewEntry(s)
	if _, set := entry.Parameters["classification"]; !set {
		entry.Parameters["classification"] = table.Parquet
	}
	entry.Storage.InputFormat = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
	entry.Storage.OutputFormat = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
	entry.Storage.Serde = catalog.Serde{Library: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
		Parameters: map[string]string{"serialization.format": "1"}}
	return entry
}

// setColumns gives an entry the target's columns. Was names those that it had when the target was made: one that
// someone else has added since is kept.
func setColumns(entry *catalog.Table, t *evolution.Target, was []string) error {
	old := entry.Storage.Columns
	before := table.Fields(slices.Concat(old, entry.PartitionKeys))
	entry.Storage.Columns = table.Columns(t, t.Columns, old)
	for _, c := range old {
		if t.Columns.Index(c.Name) < 0 && t.PartitionKeys.Index(c.Name) < 0 && !hasName(was, c.Name) && !isPlaceholder(c.Name) {
			entry.Storage.Columns = append(entry.Storage.Columns, c)
		}
	}
	renameProjectedKeys(entry, t.PartitionKeys)
	entry.PartitionKeys = table.Columns(t, t.PartitionKeys, entry.PartitionKeys)
	if after := table.Fields(slices.Concat(entry.Storage.Columns, entry.PartitionKeys)); !after.Equal(before) || len(t.Respelt) > 0 {
		return syncSpark(entry, t, after)
	}
	return nil
}

// syncSpark updates the schema that Spark prefers to the columns, and forgets its statistics of those that change.
func syncSpark(entry *catalog.Table, t *evolution.Target, fields schema.Fields) error {
	text, found, err := sparkschema.FromParameters(entry.Parameters)
	if !found && err == nil {
		return nil
	}
	var old schema.Fields
	if err == nil {
		old, err = sparkschema.Parse(text)
	}
	if err == nil {
		text, err = sparkschema.SyncCase(text, fields, func(p schema.Path) (string, bool) { return t.OldName(old, p) }, t.Respelt.Has)
	}
	if err != nil {
		return unsupported(entry.ID, "the schema that Spark keeps in its parameters cannot be updated: %v", err)
	}
	sparkschema.ToParameters(entry.Parameters, text)
	for _, name := range changedColumns(t, old.Names()) {
		prefix := "spark.sql.statistics.colStats." + name + "."
		maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
	}
	return nil
}

// changedColumns picks the old columns whose statistics go stale.
func changedColumns(t *evolution.Target, old []string) []string {
	return slices.DeleteFunc(slices.Clone(old), func(name string) bool {
		return t.PartitionKeys.Index(name) >= 0 || t.Columns.Index(name) >= 0 && !t.Changed.Touches(schema.Path{name})
	})
}

// checkSparkPath refuses a table whose files are in one place for Spark and in another for everyone else.
func (l *tableLocations) checkSparkPath() error {
	path, ok := l.entry.Storage.Serde.Parameters[sparkPath]
	if !ok || table.Parameter(l.entry, table.ProviderParameter) == "" {
		return nil
	}
	if url, err := store.Clean(path); err == nil && toLivePath(url) != l.location {
		return unsupported(l.entry.ID, "its location is %s, but Spark reads it from its serde's path, %s", l.location, url)
	}
	return nil
}

const positionParameter = "parquet.column.index.access"

func byPosition(entry catalog.Table) bool {
	return strings.EqualFold(table.Parameter(entry, positionParameter), "true") ||
		strings.EqualFold(entry.Storage.Serde.Parameters[positionParameter], "true")
}

func positionRefusal(id catalog.ID) evolution.Refusal {
	return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s has %s = true, so Athena matches its columns by "+
		"position, and sneeze matches them by name. Only a new last column with backfill = \"never\" is safe. For any "+
		"other change, set it to false first.", id, positionParameter)
}

// pinnedColumns says, by lower-case name, why a column cannot change.
func pinnedColumns(entry catalog.Table) map[string]string {
	const bucket = "is a bucket column, whose hash says which file a row is in"
	pinned := map[string]string{}
	for _, c := range entry.Storage.SortColumns {
		pinned[strings.ToLower(c.Column)] = "is a sort column of the table's buckets"
	}
	for _, name := range cmp.Or(entry.Storage.Skew, &catalog.Skew{}).Columns {
		pinned[strings.ToLower(name)] = "is a skew column"
	}
	for _, name := range entry.Storage.BucketColumns {
		pinned[strings.ToLower(name)] = bucket
	}
	for key, name := range entry.Parameters {
		if sparkBucketParameter.MatchString(key) {
			pinned[strings.ToLower(name)] = bucket
		}
	}
	return pinned
}

var sparkBucketParameter = regexp.MustCompile(`^spark\.sql\.sources\.schema\.(bucketCol|sortCol)\.\d+$`)

func projected(entry catalog.Table) bool {
	return len(entry.PartitionKeys) > 0 && strings.EqualFold(strings.TrimSpace(table.Parameter(entry, "projection.enabled")), "true")
}

// moveStorage repoints a table's or a partition's location, and Spark's copy of it.
func moveStorage(s *catalog.Storage, move func(url string) string) {
	s.Location = repoint(s.Location, move)
	if path, ok := s.Serde.Parameters[sparkPath]; ok {
		s.Serde.Parameters = maps.Clone(s.Serde.Parameters)
		s.Serde.Parameters[sparkPath] = repoint(path, move)
	}
}

func moveTemplate(entry *catalog.Table, move func(url string) string) {
	if template, ok := entry.Parameters[templateParameter]; ok {
		entry.Parameters[templateParameter] = repoint(template, move)
	}
}

// withLivePaths returns the entry as it is when no migration has switched or fenced it.
func withLivePaths(entry catalog.Table) catalog.Table {
	entry = unfenced(entry)
	moveStorage(&entry.Storage, toLivePath)
	moveTemplate(&entry, toLivePath)
	return entry
}

// withLocation returns the entry at its live paths, and at the configuration's location.
func withLocation(entry catalog.Table, location string) catalog.Table {
	entry = withLivePaths(entry)
	relocate(&entry, location)
	return entry
}

// relocate points an entry at the configuration's location.
func relocate(entry *catalog.Table, location string) {
	if _, err := store.Clean(entry.Storage.Location); err != nil {
		entry.Storage.Location = location
	}
	moveStorage(&entry.Storage, func(string) string { return location })
}
