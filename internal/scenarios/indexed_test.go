package scenarios

import (
	"cmp"
	"slices"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/readers"
)

// TestAccIndexedParquetDataset has that package read two unchanged files, and then brings them to one schema.
// Each difference is explained in examples/indexed-parquet-dataset/README.md.
func TestAccIndexedParquetDataset(t *testing.T) {
	const wide = "id bigint, n bigint, m bigint, x double, s string, ok boolean"
	const wideRow = `[[2, 5, 6, 1.5, "b", true]]`
	for _, c := range []struct {
		name, a, aRows, b, bRows string
		declared                 string // The merged columns, if empty.
		with                     []setting
		options                  string
		want                     string
		theirs                   string // Empty if they agree.
	}{
		{name: "no fill", a: "id bigint", aRows: `[[1]]`, b: wide, bRows: wideRow, options: `{}`,
			want: `[[1, null, null, null, null, null], [2, 5, 6, 1.5, "b", true]]`},
		{name: "column, then type, then auto", a: "id bigint", aRows: `[[1]]`, b: wide, bRows: wideRow,
			with:    with(fill("n", "7"), fillType("bigint", "-1"), fillType("double", "0.5"), autoFill, defaultFill("N/A")),
			options: `{"fill_values_by_column": {"n": 7}, "fill_values_by_type": {"int64": -1, "double": 0.5}, "auto_fill": true, "default_fill_value": "N/A"}`,
			want:    `[[1, 7, -1, 0.5, "", false], [2, 5, 6, 1.5, "b", true]]`},
		{name: "default", a: "id bigint", aRows: `[[1]]`, b: "id bigint, s string", bRows: `[[2, "b"]]`,
			with: with(defaultFill("N/A")), options: `{"default_fill_value": "N/A"}`, want: `[[1, "N/A"], [2, "b"]]`},
		{name: "rename", a: "old bigint", aRows: `[[1]]`, b: "old bigint", bRows: `[[2]]`, declared: "new bigint",
			with: with(rename("old", "new")), options: `{"rename": {"old": "new"}}`, want: `[[1], [2]]`},
		{name: "rename in one file", a: "old bigint", aRows: `[[1]]`, b: "old bigint", bRows: `[[2]]`, declared: "old_too bigint, new bigint",
			with:    with(renameIn("old", "new", "a.parquet"), renameIn("old", "old_too", "b.parquet")),
			options: `{"rename_in_a": {"old": "new"}, "rename": {"old": "old_too"}}`, want: `[[null, 1], [2, null]]`},
		{name: "int and double", a: "v int", aRows: `[[1]]`, b: "v double", bRows: `[[2.5]]`, options: `{"merge": true}`, want: `[[1], [2.5]]`},
		{name: "int and string", a: "v int", aRows: `[[1]]`, b: "v string", bRows: `[["x"]]`, options: `{"merge": true}`, want: `[["1"], ["x"]]`},

		{name: "a stored null", a: "id bigint", aRows: `[[1]]`, b: "id bigint, n bigint", bRows: `[[2, null]]`,
			with: with(fill("n", "7")), options: `{"fill_values_by_column": {"n": 7}}`, want: `[[1, 7], [2, null]]`, theirs: `[[1, 7], [2, 7]]`},
		{name: "a default of another type", a: "id bigint", aRows: `[[1]]`, b: "id bigint, n bigint", bRows: `[[2, 5]]`,
			with: with(defaultFill("N/A")), options: `{"default_fill_value": "N/A"}`, want: `[[1, null], [2, 5]]`, theirs: `[[1, "N/A"], [2, 5]]`},
		{name: "auto for a decimal", a: "id bigint", aRows: `[[1]]`, b: "id bigint, d decimal(3,1)", bRows: `[[2, "1.5"]]`,
			with: with(autoFill), options: `{"auto_fill": true}`, want: `[[1, "0.0"], [2, "1.5"]]`, theirs: `[[1, null], [2, "1.5"]]`},
		{name: "a missing struct", a: "id bigint", aRows: `[[1]]`, b: "id bigint, s struct<t:string>", bRows: `[[2, {"t": "b"}]]`,
			with: with(defaultFill("?")), options: `{"default_fill_value": "?"}`, want: `[[1, {"t": "?"}], [2, {"t": "b"}]]`, theirs: `[[1, "?"], [2, {"t": "b"}]]`},
		{name: "a rename that some files have had", a: "old bigint", aRows: `[[1]]`, b: "new bigint", bRows: `[[2]]`, declared: "new bigint",
			with: with(rename("old", "new")), options: `{"rename": {"old": "new"}}`, want: `[[1], [2]]`, theirs: `[[null], [null]]`},
		{name: "int and bigint", a: "v int", aRows: `[[1]]`, b: "v bigint", bRows: `[[2]]`, options: `{"merge": true}`, want: `[[1], [2]]`, theirs: `[["1"], ["2"]]`},
		{name: "bigint and double", a: "v bigint", aRows: `[[9007199254740993]]`, b: "v double", bRows: `[[2.5]]`, options: `{"merge": true}`,
			want: `[["9007199254740993"], ["2.5"]]`, theirs: `[[9007199254740992], [2.5]]`},
		{name: "boolean and string", a: "v boolean", aRows: `[[true]]`, b: "v string", bRows: `[["x"]]`, options: `{"merge": true}`,
			want: `[["true"], ["x"]]`, theirs: `[["True"], ["x"]]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			python, l := readers.Python(t), onDisk(t)
			l.Put(l.url("a.parquet"), c.a, c.aRows)
			l.Put(l.url("b.parquet"), c.b, c.bRows)
			s := l.spec(c.declared, "", c.with...)
			if c.declared == "" {
				s.Columns, _ = evolution.Merge(l.Fields(c.a), l.Fields(c.b))
			}
			theirs := python.Run(t, script("indexed.py"), slices.Concat([]string{l.Location(), c.options}, s.Columns.Names())...)
			wantRows(t, "indexed-parquet-dataset", parseRows(theirs), cmp.Or(c.theirs, c.want))
			l.Apply(s)
			wantRows(t, "pyarrow", python.Read(t, "pyarrow", l.Location(), readers.Query{Columns: s.Columns.Names()}), c.want)
		})
	}
}
