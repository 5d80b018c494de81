// Package story is the life of one small table: what the demo shows on a local folder, and tests repeat on Glue and S3.
package story

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// Secret is in every value of the column that is dropped.
const Secret = "@example.com"

// Files gives the table's first files, by their paths under its location. They are not compressed, so that a search
// of their bytes finds a value.
func Files() (map[string][]byte, error) {
	files, plain := map[string][]byte{}, parquetkit.Codec(compress.Codecs.Uncompressed)
	for name, rows := range map[string]string{
		"dt=2024-06-01/part-0.parquet": `[[1, "12.500", "ada@example.com"], [2, "1234567.891", "bo@example.com"]]`,
		"dt=2024-06-02/part-0.parquet": `[[3, "-0.001", "cy@example.com"], [4, null, null]]`,
	} {
		var err error
		if files[name], err = parquetkit.Encode("id bigint, amount decimal(10,3), email string", rows, plain); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Step is one edit of the configuration, and what must come of it.
type Step struct {
	Title   string
	Columns []string // Each a name, a space and a type.
	Drop    string
	Backup  bool
	// Format is empty for a Parquet table.
	Format string

	Refusal     string // The code, if the plan must be refused.
	Changes     []string
	Destructive bool
	// Stored are the columns that the files have afterwards, and Rows their values in parquetkit's forms, by id.
	Stored []string
	Rows   [][]any
}

var widened = [][]any{
	{int64(1), "12.500000", "ada@example.com", int64(1)},
	{int64(2), "1234567.891000", "bo@example.com", int64(1)},
	{int64(3), "-0.001000", "cy@example.com", int64(1)},
	{int64(4), nil, nil, int64(1)},
}

// Steps are in order.
var Steps = []Step{
	{
		Title:   "Create a table over files that are already there",
		Columns: []string{"id bigint", "amount decimal(10,3)", "email string"},
		Changes: []string{"create sales.orders", "add id: bigint", "add amount: decimal(10,3)", "add email: string"},
		Stored:  []string{"id", "amount", "email"},
		Rows: [][]any{
			{int64(1), "12.500", "ada@example.com"},
			{int64(2), "1234567.891", "bo@example.com"},
			{int64(3), "-0.001", "cy@example.com"},
			{int64(4), nil, nil},
		},
	},
	{
		Title:   "Add a column, and fill it in the old files",
		Columns: []string{"id bigint", "amount decimal(10,3)", "email string", "priority int"},
		Changes: []string{"add priority: int"},
		Stored:  []string{"id", "amount", "email", "priority"},
		Rows: [][]any{
			{int64(1), "12.500", "ada@example.com", int64(1)},
			{int64(2), "1234567.891", "bo@example.com", int64(1)},
			{int64(3), "-0.001", "cy@example.com", int64(1)},
			{int64(4), nil, nil, int64(1)},
		},
	},
	{
		Title:   "Widen a decimal",
		Columns: []string{"id bigint", "amount decimal(28,6)", "email string", "priority int"},
		Changes: []string{"widen amount: decimal(10,3) -> decimal(28,6)"},
		Stored:  []string{"id", "amount", "email", "priority"},
		Rows:    widened,
	},
	{
		Title:   "Try to drop a column with no backup",
		Columns: []string{"id bigint", "amount decimal(28,6)", "priority int"},
		Drop:    "email",
		Refusal: "backup_required",
		Stored:  []string{"id", "amount", "email", "priority"},
		Rows:    widened,
	},
	{
		Title:   "Drop it with a backup",
		Columns: []string{"id bigint", "amount decimal(28,6)", "priority int"},
		Drop:    "email", Backup: true,
		Changes: []string{"drop email: string"}, Destructive: true,
		Stored: []string{"id", "amount", "priority"},
		Rows: [][]any{
			{int64(1), "12.500000", int64(1)},
			{int64(2), "1234567.891000", int64(1)},
			{int64(3), "-0.001000", int64(1)},
			{int64(4), nil, int64(1)},
		},
	},
}

// Conversion follows the Steps.
func Conversion() Step {
	step := Steps[len(Steps)-1]
	step.Title, step.Format = "Turn it into an Iceberg table, where its files lie", "iceberg"
	step.Changes, step.Destructive = []string{"convert sales.orders: parquet -> iceberg"}, false
	return step
}

// Config is the step's resource, with the table under root/orders and its backups under root/backups.
func (s Step) Config(root string) string {
	var columns, blocks strings.Builder
	for _, c := range s.Columns {
		name, spelling, _ := strings.Cut(c, " ")
		fmt.Fprintf(&columns, "    { name = %q, type = %q },\n", name, spelling)
		if name == "priority" {
			blocks.WriteString("\n  fill {\n    columns = { priority = \"1\" }\n  }\n")
		}
	}
	blocks.WriteString("\n  evolution {\n    reader_grace = \"0s\"\n")
	if s.Drop != "" {
		fmt.Fprintf(&blocks, "    drop         = [%q]\n", s.Drop)
	}
	format := ""
	if s.Format != "" {
		format = fmt.Sprintf("  format   = %q\n", s.Format)
		blocks.WriteString("\n    writers_moved = true\n")
	}
	blocks.WriteString("  }\n")
	if s.Backup {
		fmt.Fprintf(&blocks, "\n  backup {\n    location = %q\n  }\n", root+"/backups")
	}
	return fmt.Sprintf(`resource "sneeze_table" "orders" {
  database = "sales"
  name     = "orders"
  location = %q
%s
  columns = [
%s  ]
  partition_keys = [{ name = "dt", type = "string" }]
  key_columns    = ["id"]
%s}
`, root+"/orders", format, &columns, &blocks)
}
