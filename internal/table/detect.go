package table

import (
	"cmp"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

// FormatOf says what kind of table an entry is, and refuses one that is no table of Parquet files with a definition of
// its own. A resource link bears its target's properties, so it can look like a table of any format.
func FormatOf(entry catalog.Table) (string, evolution.Refusals) {
	format, is := cmp.Or(loggedFormat(entry), Parquet), Unmanageable(entry)
	if is == "" {
		return format, nil
	}
	return format, evolution.Refusals{evolution.Refuse(evolution.UnsupportedTable, "name", "%s is %s, and sneeze manages "+
		"only tables of Parquet files that have a definition of their own. Leave it to the tool that made it.", entry.ID, is)}
}

// Unmanageable says what an entry is, such as "a view", if FormatOf refuses it. Otherwise it is empty.
func Unmanageable(entry catalog.Table) string {
	switch {
	case entry.Foreign != "":
		return "a " + entry.Foreign
	case strings.Contains(strings.ToUpper(entry.Type), "VIEW"):
		return "a view"
	case loggedFormat(entry) == "":
		return notPlainParquet(entry)
	}
	return ""
}

// loggedFormat is empty unless the entry is marked as Iceberg, Delta or Hudi.
func loggedFormat(entry catalog.Table) string {
	provider := strings.ToLower(Parameter(entry, "spark.sql.sources.provider"))
	for _, name := range []string{Iceberg, Delta, Hudi} {
		if strings.EqualFold(Parameter(entry, "table_type"), name) || strings.Contains(provider, name) {
			return name
		}
	}
	input := strings.ToLower(entry.Storage.InputFormat)
	if strings.Contains(input, "hoodie") || strings.Contains(input, Hudi) {
		return Hudi
	}
	return ""
}

// notPlainParquet says what a Hive-style entry is, if it is anything but folders of Parquet files.
func notPlainParquet(entry catalog.Table) string {
	provider := Parameter(entry, "spark.sql.sources.provider")
	input, serde := strings.ToLower(entry.Storage.InputFormat), strings.ToLower(entry.Storage.Serde.Library)
	switch {
	case strings.Contains(input, "symlink"):
		return "a table of symlink manifests"
	case serde != "" && !strings.Contains(serde, Parquet) && !strings.EqualFold(provider, Parquet):
		return "read with " + entry.Storage.Serde.Library
	case serde == "" && input != "" && !strings.Contains(input, Parquet):
		return "read with " + entry.Storage.InputFormat
	case strings.EqualFold(Parameter(entry, "transactional"), "true"):
		return "a transactional Hive table"
	}
	return ""
}

// Parameter returns a table parameter, whatever the case of its key.
func Parameter(entry catalog.Table, key string) string {
	if value, ok := entry.Parameters[key]; ok {
		return value
	}
	for k, value := range entry.Parameters {
		if strings.EqualFold(k, key) {
			return value
		}
	}
	return ""
}
