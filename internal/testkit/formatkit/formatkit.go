// Package formatkit plays the other writers and the readers of Iceberg and Delta tables, for tests that need only Go.
// It shares none of the code by which sneeze matches a file's fields with a table's, and knows nothing of deleted rows.
package formatkit

import (
	"encoding/json"
	"strings"

	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// Table is a table that has a log. Its methods fail the test on any error.
type Table interface {
	// Append commits one file in the table's present schema. Rows is JSON, without the partition keys, whose values
	// are text.
	Append(rows string, partition []string, opts ...parquetkit.Option)
	// RemoveFiles commits the removal of every data file, as the first half of a compaction.
	RemoveFiles()
	// Names gives those of the columns and partition keys, in the table's order.
	Names() []string
	// Rows gives every column in parquetkit's plain forms. A value that is stored in a type that engines would not
	// read as the table's fails the test.
	Rows() [][]any
	// DataFiles gives the URLs of those that hold the present rows.
	DataFiles() []string
	// Version goes up by one with each commit.
	Version() int
}

// Of gives the lake's table, which is of the format table.Iceberg or table.Delta.
func Of(l *lakekit.Lake, format string) Table {
	if format == table.Iceberg {
		return Iceberg{l}
	}
	return Delta{l}
}

type object = map[string]any

func parse(l *lakekit.Lake, text string) (rows [][]any) {
	l.T.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	l.Must(decoder.Decode(&rows))
	return rows
}
