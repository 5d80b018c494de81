package delta_test

import (
	"strings"
	"testing"

	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func TestStatistics(t *testing.T) {
	long := strings.Repeat("é", 32)
	for _, tc := range []struct {
		name, from, rows, old, to string
		options                   []option
		want                      string
	}{
		{"decimals", "a int, b string", `[[-5,"-12345678901234.5"],[7,"1"],[null,"2"]]`, `{"minValues":{"a":-5},"maxValues":{"a":7}}`, "a decimal(12,2), b decimal(38,1)", nil,
			`{"maxValues":{"a":7.00,"b":2.0},"minValues":{"a":-5.00,"b":-12345678901234.5},"nullCount":{"a":1,"b":0},"numRecords":3}`},
		{"a fraction that no double holds", "a string", `[["12345678901234567890.5"]]`, "", "a decimal(38,1)", nil, `{"nullCount":{"a":0},"numRecords":1}`},
		{"numbers sort otherwise as text", "a int", `[[9],[10]]`, `{"minValues":{"a":9},"maxValues":{"a":10}}`, "a string", nil,
			`{"maxValues":{"a":"9"},"minValues":{"a":"10"},"nullCount":{"a":0},"numRecords":2}`},
		{"times round outwards", "a string, d string", `[["1969-12-31 23:59:59.9995","1969-12-31"],["2024-01-02 03:04:05.0061","2024-02-29"]]`, "", "a timestamp, d date", nil,
			`{"maxValues":{"a":"2024-01-02T03:04:05.007Z","d":"2024-02-29"},"minValues":{"a":"1969-12-31T23:59:59.999Z","d":"1969-12-31"},"nullCount":{"a":0,"d":0},"numRecords":2}`},
		{"floats and booleans", "a float, b int, c boolean", `[[1.5,2,true],[2.5,3,false]]`, `{"nullCount":{"c":0}}`, "a double, b double, c boolean", nil,
			`{"maxValues":{"a":2.5,"b":3.0,"c":true},"minValues":{"a":1.5,"b":2.0,"c":false},"nullCount":{"a":0,"b":0,"c":0},"numRecords":2}`},
		{"a NaN leaves no column with bounds", "a float, b int", `[[1.5,2],["NaN",3]]`, "", "a double, b double", nil,
			`{"nullCount":{"a":0,"b":0},"numRecords":2}`},
		{"nor does Spark's bound of NaN", "a double, b int", `[[1.5,2],["NaN",3]]`, `{"minValues":{"a":1.5},"maxValues":{"a":"NaN"}}`, "a double, b bigint", nil,
			`{"nullCount":{"a":0,"b":0},"numRecords":2}`},
		{"long text is cut", "l array<int>", `[[[1]]]`, `{"nullCount":{"l":0}}`, "l array<bigint>, s struct<t:string,u:int>", []option{fill("s.t", long+"zz")},
			`{"maxValues":{"s":{"t":"` + long + "\U0010FFFF" + `"}},"minValues":{"s":{"t":"` + long + `"}},"nullCount":{"l":0,"s":{"t":0,"u":1}},"numRecords":1}`},
		{"copied values keep theirs, under the new name", "s struct<f:double>, gone int", `[[{"f":1},2]]`,
			`{"minValues":{"s":{"f":1.0},"gone":2},"maxValues":{"s":{"f":"Infinity"},"gone":2},"nullCount":{"s":{"f":0},"gone":0}}`,
			"t struct<g:double>", []option{rename("s", "t"), rename("t.f", "t.g"), drop("gone")},
			`{"maxValues":{"t":{"g":"Infinity"}},"minValues":{"t":{"g":1.0}},"nullCount":{"t":{"g":0}},"numRecords":1}`},
		{"only indexed columns", "a int, b int", `[[1,2]]`, "", "a bigint, b bigint", []option{parameter("delta.dataSkippingNumIndexedCols", "1")},
			`{"maxValues":{"a":1},"minValues":{"a":1},"nullCount":{"a":0},"numRecords":1}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l := newLake(t)
			l.apply(l.spec(tc.from))
			add := l.write(tc.rows)
			add.Stats = tc.old
			l.commit(deltalog.Action{Add: add})
			l.apply(l.spec(tc.to, tc.options...))
			now := l.log().Files()[0]
			l.want("the statistics", now.Stats, tc.want)
			stored, err := l.Store.Stat(ctx, store.Join(l.Location(), now.Path))
			l.Must(err)
			l.want("the size", now.Size, stored.Size)
		})
	}
}

func TestAColumnThatAFileLacksIsCountedAsNull(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("a int"))
	l.insert(`[[1],[2]]`)
	l.apply(l.spec("a int, b int"))
	l.apply(l.spec("a bigint, b int"))
	l.want("the statistics", l.log().Files()[0].Stats, `{"maxValues":{"a":2},"minValues":{"a":1},"nullCount":{"a":0,"b":2},"numRecords":2}`)
}

func TestEarlyDatesInSparksOldCalendarGetNoBounds(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("a int, d date"))
	formatkit.Delta{Lake: l.Lake}.Append(`[[1,"1000-01-06"]]`, nil,
		parquetkit.KeyValue("org.apache.spark.version", "3.5.0"), parquetkit.KeyValue("org.apache.spark.legacyDateTime", ""))
	l.apply(l.spec("a bigint, d date"))
	l.want("the statistics", l.log().Files()[0].Stats, `{"nullCount":{"a":0,"d":0},"numRecords":1}`)
}

func TestCopiedFieldsGetTheirIDsUnderColumnMapping(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("a int, s struct<x:int>, b int"))
	l.insert(`[[1,{"x":2},3]]`)
	l.mapping = "name"
	l.apply(l.spec("a int, s struct<x:int>, b bigint"))
	l.wantRows(`[1,{"x":2},3]`)
	written, err := l.Store.Stat(ctx, store.Join(l.Location(), l.log().Files()[0].Path))
	l.Must(err)
	summary, err := l.process(nil).Files.Summary(ctx, written)
	l.Must(err)
	ids := summary.IDs
	l.want("the ids", []int32{ids[0].ID, ids[1].ID, ids[1].Parts[0].ID, ids[2].ID}, []int32{1, 2, 3, 4})
}

func TestFieldsAreMatchedByIDWhateverTheirStoredNames(t *testing.T) {
	l := newLake(t)
	l.mapping = "id"
	l.apply(l.spec("a int, b int"))
	files := l.process(nil).Files
	l.Put(l.Root+"/source.parquet", "a int, b int", `[[2,1]]`)
	source, err := l.Store.Stat(ctx, l.Root+"/source.parquet")
	l.Must(err)
	swapped := schema.Recipe{{Name: "a", Source: 0, ID: 2}, {Name: "b", Source: 1, ID: 1}}
	_, _, err = files.Rewrite(ctx, footer.Whole(source), swapped, "", store.Target{URL: l.Location() + "/imported.parquet"})
	l.Must(err)
	l.commit(deltalog.Action{Add: &deltalog.Add{File: deltalog.File{Path: "imported.parquet"}}})

	l.apply(l.spec("a string, b int, c int", fill("c", "3")))
	add := l.log().Files()[0]
	written, err := l.Store.Stat(ctx, store.Join(l.Location(), add.Path))
	l.Must(err)
	summary, err := files.Summary(ctx, written)
	l.Must(err)
	_, records := l.Decode(written.URL)
	_, stored := l.physical(l.log())
	l.want("the ids", []int32{summary.IDs[0].ID, summary.IDs[1].ID, summary.IDs[2].ID}, []int32{2, 3, 1})
	l.want("the row", records[0], object{"a": int64(2), "b": "1", stored[2].Name: int64(3)})
	l.want("the statistics go by physical names", strings.Contains(add.Stats, `"`+stored[0].Name+`":"1"`), true)
}
