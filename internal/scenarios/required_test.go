package scenarios

import (
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/readers"
)

func requiring(name string, required bool) setting {
	return func(s *table.Spec) { s.Required = map[string]bool{name: required} }
}

// nullable is an unpartitioned table of a format that has required columns.
type nullable struct {
	lake
	format, columns string
}

func inEachNullable(t *testing.T, columns string, test func(nullable)) {
	for name, place := range map[string]struct {
		format string
		open   func(testing.TB) lake
	}{"Iceberg": {table.Iceberg, inMemory}, "REST": {table.Iceberg, onREST}, "Delta": {table.Delta, inMemory}} {
		t.Run(name, func(t *testing.T) {
			n := nullable{place.open(t), place.format, columns}
			n.Must(n.try(nil))
			test(n)
		})
	}
}

func (n nullable) try(hook faults.Hook, settings ...setting) error {
	s := n.spec(n.columns, "", settings...)
	s.Format = n.format
	_, err := logged{}.process(n.lake, hook).Apply(ctx, s)
	return err
}

func (n nullable) append(rows string, opts ...parquetkit.Option) {
	formatkit.Of(n.Lake, n.format).Append(rows, nil, opts...)
}

func TestRequiredIsCheckedAgainstTheRows(t *testing.T) {
	t.Parallel()
	for typ, c := range map[string]struct{ present, absent string }{
		"int":                 {`[[1], [2], [3]]`, `[[1], [2], [null]]`},
		"struct<a:int,b:int>": {`[[{"a": null, "b": 1}], [{"a": 1, "b": null}], [{"a": null, "b": null}]]`, `[[{"a": 1, "b": 1}], [null]]`},
		"array<int>":          {`[[[]], [[null, 1]], [[null]]]`, `[[[1, 2, 3]], [[]], [null]]`},
		"map<string,int>":     {`[[{}], [{"k": null}]]`, `[[{"k": 1}], [null]]`},
	} {
		for name, statistics := range map[string]bool{" with statistics": true, " without": false} {
			opts := []parquetkit.Option{parquetkit.RowGroupSize(2), parquetkit.Properties(parquet.WithStats(statistics))}
			t.Run(typ+name, func(t *testing.T) {
				inEachNullable(t, "v "+typ, func(n nullable) {
					n.append(c.present, opts...)
					n.Must(n.try(nil, requiring("v", true)))
					n.Must(n.try(n.readOnly, requiring("v", true)))
					n.Must(n.try(nil, requiring("v", false)))
					n.append(c.absent, opts...)
					wantRefusal(n.T, n.try(n.readOnly, requiring("v", true)), evolution.RequiredIsNull, "v is required")
				})
			})
		}
	}
}

func TestAFileThatLacksAColumnKeepsItOptional(t *testing.T) {
	t.Parallel()
	inEachNullable(t, "id int", func(n nullable) {
		n.append(`[[1]]`)
		n.columns += ", v int"
		n.Must(n.try(nil))
		wantRefusal(n.T, n.try(n.readOnly, requiring("v", true)), evolution.RequiredIsNull, "v is required")
		n.Must(n.try(nil, requiring("v", true), fill("v", "7"), func(s *table.Spec) { s.Policy.Backfill = evolution.Always }))
		wantRows(n.T, "the table", formatkit.Of(n.Lake, n.format).Rows(), `[[1, 7]]`)
	})
}

func TestANullThatArrivesDuringTheApplyKeepsAColumnOptional(t *testing.T) {
	t.Parallel()
	inEachNullable(t, "v int", func(n nullable) {
		n.append(`[[1]]`)
		arrive := sync.OnceFunc(func() { n.append(`[[null]]`) })
		err := n.try(func(c faults.Call) error {
			if c.Writes {
				arrive()
			}
			return nil
		}, requiring("v", true))
		wantRefusal(n.T, err, evolution.RequiredIsNull, "v is required")
		n.Must(n.try(n.readOnly, requiring("v", false)))
	})
}

func TestAConvertedTableTakesIcebergsSettings(t *testing.T) {
	t.Parallel()
	c := convertible{lake: inMemory(t), to: table.Iceberg, columns: "id bigint, v string", keys: "dt string"}.withTwoDays()
	wantSaid(t, c.refused(c.converted(requiring("id", true)), evolution.InvalidSetting), "set required in the next apply")
	other := c
	other.columns = "id bigint, v fixed(1)"
	wantSaid(t, other.refused(other.converted(), evolution.InvalidSetting), "change its type in the next apply")

	sorted := func(s *table.Spec) { s.SortOrder = []evolution.SortField{must(evolution.ParseSortField("id desc"))} }
	c.planned(c.converted(sorted, requiring("id", false)), "sort by id desc nulls last", c.forward())
	c.become(c.converted(sorted, requiring("id", false)))
	c.become(c.converted(sorted, requiring("dt", true))) // The files have its values in their paths alone.
	c.has(twoDays)
}

func TestAccDeltalakeReadsAndEnforcesARequiredColumn(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	n := nullable{onDisk(t), table.Delta, "v struct<a:int>"}
	n.Must(n.try(nil))
	n.append(`[[{"a": null}], [{"a": 1}]]`)
	n.Must(n.try(nil, requiring("v", true)))
	wantSaid(t, py.Run(t, readLogged, table.Delta, n.Location()), `[[{"a": null}], [{"a": 1}]]`)
	wantSaid(t, py.Run(t, `
import sys
import pyarrow as pa
from deltalake import write_deltalake
try:
    write_deltalake(sys.argv[1], pa.table({"v": pa.nulls(1, pa.struct([("a", pa.int32())]))}), mode="append")
except Exception as refusal:
    print(refusal)`, n.Location()), "failed validation")
}
