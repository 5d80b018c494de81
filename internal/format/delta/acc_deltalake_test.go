package delta_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
)

func TestAccManifestsThatDeltalakeGeneratedAreFound(t *testing.T) {
	t.Parallel()
	l, py := onDisk(t)
	py.do("create", "none", writtenRows(9, 10))
	py.do("manifest")
	l.apply(l.spec(written))
	_, _, err := l.process(nil).Plan(ctx, l.evolved())
	l.wantRefusal(err, evolution.UnsupportedTable, "_symlink_format_manifest")
}

// deltalake takes a bound that is missing beside others for null, and then skips the file.
func TestAccFiltersAgreeWithScans(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("z", 2000)
	var lists, nulls string
	for i := range 31 {
		lists, nulls = lists+fmt.Sprintf("l%d array<int>, ", i), nulls+"null,"
	}
	for _, tc := range []struct {
		name, from, rows, to string
		options              []option
	}{
		{"float to double", "v float", `[[1,1.5],[2,2.5],[3,null]]`, "v double", nil},
		{"text to float", "v string", `[[1,"0.1"],[2,"-0.0"]]`, "v float", nil},
		{"NaN", "v float", `[[1,1.5],[2,2.5],[3,"NaN"]]`, "v double", nil},
		{"infinity", "v string", `[[1,"-Infinity"],[2,"2.5"],[3,"Infinity"]]`, "v double", nil},
		{"booleans", "v string", `[[1,"true"],[2,"false"]]`, "v boolean", nil},
		{"long decimals", "v string", `[[1,"-12345678901234567890.5"],[2,"` + strings.Repeat("9", 37) + `.9"]]`, "v decimal(38,1)", nil},
		{"the last moment", "v string", `[[1,"2024-01-01 00:00:00.000001"],[2,"9999-12-31 23:59:59.999999"]]`, "v timestamp", nil},
		{"fills", "v int", `[[1,1],[2,2]]`, "v int, b boolean, d double", []option{fill("b", "true"), fill("d", "1.5")}},
		{"long text", "v int", `[[1,1],[2,2]]`, "v int, s string", []option{fill("s", long)}},
		{"copied columns with no statistics", "v int, d double, b boolean", `[[1,1,1.5,true],[2,2,2.5,false]]`, "v bigint, d double, b boolean", nil},
		{"an empty column", "v int", `[[1,1],[2,2]]`, "v bigint, e int", nil},
		{"the edge of the indexed columns", lists + "v int", "[[1," + nulls + "1],[2," + nulls + "2]]", lists + "v bigint", nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l, py := onDisk(t)
			l.apply(l.spec("id int, " + tc.from))
			l.insert(tc.rows)
			l.apply(l.spec("id int, "+tc.to, tc.options...))
			l.want("the filters that disagree", py.do("filters"), "")
		})
	}
}
