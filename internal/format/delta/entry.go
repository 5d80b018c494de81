package delta

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sparkschema"
	"terraform.local/sneeze/internal/table"
)

const (
	pathParameter = "path" // The serde's, which is where Spark and Trino look.
	maxComment    = 255
	emptySchema   = `{"type":"struct","fields":[]}`
)

// markers are kept among the table's properties, so that they change in the very commit that they speak of.
var markers = []string{table.TruncateParameter, table.RestoreParameter, table.LastBackupParameter, table.HistoryParameter,
	table.ConvertedParameter, table.LoadsParameter}

// locationOf passes over the placeholder that Spark leaves as a table's own location.
func locationOf(entry catalog.Table) string {
	return cmp.Or(entry.Storage.Serde.Parameters[pathParameter], strings.TrimSuffix(entry.Storage.Location, "-__PLACEHOLDER__"))
}

func point(entry *catalog.Table, location string) {
	if entry.Storage.Serde.Parameters == nil {
		entry.Storage.Serde.Parameters = map[string]string{}
	}
	entry.Storage.Location, entry.Storage.Serde.Parameters[pathParameter] = location, location
}

// asDelta makes a new entry one that Athena, Spark and Trino all take for the Delta table at a location.
func (d *definition) asDelta(entry *catalog.Table, location string) {
	entry.Parameters["table_type"], entry.Parameters["spark.sql.sources.provider"] = table.Delta, table.Delta
	entry.Parameters["spark.sql.partitionProvider"] = "catalog"
	if _, found, _ := sparkschema.FromParameters(entry.Parameters); !found {
		// Spark writes this placeholder too. An entry without one looks as if Lake Formation had withheld it.
		sparkschema.ToParameters(entry.Parameters, emptySchema)
	}
	entry.Storage.InputFormat = "org.apache.hadoop.mapred.SequenceFileInputFormat"
	entry.Storage.OutputFormat = "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat"
	entry.Storage.Serde.Library = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
	point(entry, location)
	entry.Storage.Columns = spell(&evolution.Target{}, d.columns, nil)
	entry.PartitionKeys = spell(&evolution.Target{}, d.keys, nil)
}

// listsColumns is false for the entries of Spark and Trino, which hold a placeholder and leave the schema to the log.
func listsColumns(entry catalog.Table) bool {
	columns := entry.Storage.Columns
	return len(columns) > 1 || len(columns) == 1 && (columns[0].Name != "col" || columns[0].Type != "array<string>")
}

// mirror brings an entry into step with the definition, in the manner of whoever made the entry.
func (d *definition) mirror(entry *catalog.Table, t *evolution.Target) {
	for _, key := range []string{table.TruncateParameter, table.RestoreParameter} {
		if value := d.metadata.Configuration[key]; value != "" && value != entry.Parameters[key] {
			table.DeleteRowCounts(entry.Parameters)
		}
	}
	for _, key := range markers {
		delete(entry.Parameters, key)
		if value, ok := d.metadata.Configuration[key]; ok {
			entry.Parameters[key] = value
		}
	}
	d.mirrorSparkSchema(entry)
	switch {
	case !listsColumns(*entry):
	case len(entry.PartitionKeys) == 0:
		entry.Storage.Columns = spell(t, d.root.Type.Fields, entry.Storage.Columns)
	default:
		entry.Storage.Columns = spell(t, d.columns, entry.Storage.Columns)
		entry.PartitionKeys = spell(t, d.keys, entry.PartitionKeys)
	}
}

func (d *definition) mirrorSparkSchema(entry *catalog.Table) {
	text, _, _ := sparkschema.FromParameters(entry.Parameters)
	have, _ := sparkschema.Parse(text) // One that cannot be read is of use to nobody, and is left.
	if len(have) > 0 && !have.Equal(d.root.Type.Fields) && !have.Equal(slices.Concat(d.columns, d.keys)) {
		sparkschema.ToParameters(entry.Parameters, d.metadata.Schema)
	}
}

func (d *definition) inStep(entry catalog.Table) bool {
	was := entry.Clone()
	if was.Parameters == nil {
		was.Parameters = map[string]string{}
	}
	mirrored := was.Clone()
	d.mirror(&mirrored, &evolution.Target{})
	return reflect.DeepEqual(was, mirrored)
}

// spell also fits the log's comments, which can be any text, to the catalog's limits.
func spell(t *evolution.Target, fields schema.Fields, old []catalog.Column) []catalog.Column {
	columns := table.Columns(t, commented(fields, old), old)
	for i, c := range columns {
		line := []rune(strings.Map(func(r rune) rune {
			if unicode.IsControl(r) && r != '\t' {
				return ' '
			}
			return r
		}, c.Comment))
		columns[i].Comment = string(line[:min(len(line), maxComment)])
	}
	return columns
}

// commented gives a field the catalog's comment if the log has none.
func commented(fields schema.Fields, listed []catalog.Column) schema.Fields {
	comments := make(map[string]string, len(listed))
	for _, c := range listed {
		comments[strings.ToLower(c.Name)] = c.Comment
	}
	fields = slices.Clone(fields)
	for i, f := range fields {
		fields[i].Comment = cmp.Or(f.Comment, comments[strings.ToLower(f.Name)])
	}
	return fields
}

// withProperties is the entry with the location and the parameters that the log is the truth about.
func (d *definition) withProperties(entry catalog.Table, location string) catalog.Table {
	entry = entry.Clone()
	entry.Storage.Location = location
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return isProperty(key) || slices.Contains(markers, key) })
	for key, value := range d.metadata.Configuration {
		if isProperty(key) || slices.Contains(markers, key) {
			entry.Parameters[key] = value
		}
	}
	return entry
}
