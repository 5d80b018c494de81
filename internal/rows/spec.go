// Package rows loads declared rows into a table of any format. It reads them, aligns them with the table's columns,
// compares them with the stored rows, and writes the files that make up the difference. It commits nothing.
//
// Rows stream through in batches. What stays in memory is a digest of each declared key and of its row, and a bit for
// each stored row. No error holds a value.
package rows

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// The strategies.
const (
	Append    = "append"
	Upsert    = "upsert"
	Replace   = "replace"
	Historize = "historize"
)

// Strategies lists them.
var Strategies = []string{Append, Upsert, Replace, Historize}

// Limits, past which a load is refused.
const (
	MaxDeclaredRows = 10_000    // In the configuration itself.
	MaxKeys         = 5_000_000 // Rows of a load with key columns, and rows of a table's equality deletes.
	MaxLoadedFiles  = 5_000     // Source files that a table remembers having appended with no key.
)

// Spec is some rows as a configuration declares them.
type Spec struct {
	Strategy string
	Keys     []string
	// Sources are folders of Parquet files, which have been through store.Clean. If there are none, Rows are the rows.
	Sources []string
	// Rows are objects. A value is nil, a scalar as text, a []any or a map[string]any.
	Rows []map[string]any
	// Ignored are the columns of the rows or the sources that are not loaded.
	Ignored    []string
	Metadata   bool
	AllowEmpty bool
}

// Validate makes the refusals that need no table.
func (s Spec) Validate() (refusals evolution.Refusals) {
	switch {
	case len(s.Keys) > 0:
	case s.Strategy == Upsert || s.Strategy == Historize:
		refusals.Add(evolution.InvalidSetting, "key_columns", "The strategy %s finds rows by their keys. Set key_columns.", s.Strategy)
	case s.Strategy == Append && len(s.Sources) == 0:
		refusals.Add(evolution.InvalidSetting, "key_columns", "Without a key, the next apply could not tell which of these rows "+
			"the table has. Set key_columns, or load files with sources.")
	}
	if s.Strategy == Historize && !s.Metadata {
		refusals.Add(evolution.InvalidSetting, "metadata", "The strategy historize keeps its history in the _META_ columns. Set "+
			"metadata = true.")
	}
	if len(s.Rows) > MaxDeclaredRows {
		refusals.Add(evolution.TooManyRows, "rows", "There are %d rows, and rows takes at most %d, since Terraform keeps them in "+
			"its plan and its state. Write them to Parquet files, and name their folder in sources.", len(s.Rows), MaxDeclaredRows)
	}
	return refusals
}

// CheckAfter refuses to go on by file from a load of the same folders that recorded no files.
func (s Spec) CheckAfter(prior Spec) (refusals evolution.Refusals) {
	for _, source := range s.Sources {
		overlaps := func(folder string) bool { return store.Within(source, folder) || store.Within(folder, source) }
		if s.ByFile() && !prior.ByFile() && slices.ContainsFunc(prior.Sources, overlaps) {
			refusals.Add(evolution.InvalidSetting, "key_columns", "Until now %s was loaded by comparing rows, so the table has no "+
				"record of its files, and an append with no key would add them all again. Keep key_columns and the strategy, or "+
				"put new files in another folder. To append all that it holds, give this resource a new name.", source)
		}
	}
	return refusals
}

// KeyedOtherwise reports whether two loads both have key columns, and not the same ones.
func (s Spec) KeyedOtherwise(other Spec) bool {
	names := func(keys []string) map[string]bool {
		set := map[string]bool{}
		for _, key := range keys {
			set[strings.ToLower(strings.TrimSpace(key))] = true
		}
		return set
	}
	return len(s.Keys) > 0 && len(other.Keys) > 0 && !maps.Equal(names(s.Keys), names(other.Keys))
}

// Exclusive reports whether the strategy decides on every row of the table, and not only on the declared keys.
func (s Spec) Exclusive() bool { return s.Strategy == Replace || s.Strategy == Historize }

// MayLose reports whether the strategy can overwrite or remove a row.
func (s Spec) MayLose() bool { return s.Strategy == Upsert || s.Strategy == Replace }

// ByFile reports whether what is loaded is decided file by file.
func (s Spec) ByFile() bool { return s.Strategy == Append && len(s.Keys) == 0 }

func (s Spec) ignores(column string) bool {
	same := func(name string) bool { return schema.SameName(name, column) }
	return slices.ContainsFunc(s.Ignored, same) || s.Metadata && metadataFields.Index(column) >= 0
}

// setting is the attribute that the rows come from.
func (s Spec) setting() string {
	if len(s.Sources) > 0 {
		return "sources"
	}
	return "rows"
}
