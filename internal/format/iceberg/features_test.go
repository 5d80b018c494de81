package iceberg

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"
	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/splice"
)

func sortedBy(texts ...string) []evolution.SortField {
	order := []evolution.SortField{}
	for _, text := range texts {
		order = append(order, must(evolution.ParseSortField(text)))
	}
	return order
}

func (w *world) wantTypes(want ...string) {
	w.t.Helper()
	var got []string
	for _, f := range w.metadata().schema.Fields {
		got = append(got, f.Type)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the types are %q, want %q", got, want)
	}
}

func TestOwnTypesAreDeclaredAndTheirHiveNamesStillMatch(t *testing.T) {
	w := newWorld(t, "id int", `[[1]]`)
	w.spec.Columns, w.spec.Fill = cols("id int, at timestamptz, k uuid, t time, f fixed(4)"), fill("at", "2024-01-02 03:04:05")
	w.wantPlan("add at: timestamptz", "add k: uuid", "add t: time", "add f: fixed(4)")
	w.apply()
	w.wantTypes("int", "timestamptz", "uuid", "time", "fixed[4]")
	w.wantRows(`[[1,"2024-01-02 03:04:05",null,null,null]]`)
	w.spec.Columns = cols("id int, at timestamp, k string, t string, f binary")
	w.wantPlan()
	w.spec.Fill = evolution.Fill{}
	for columns, says := range map[string]string{"id uuid": "no conversion to uuid", "id int, k time": "does not convert",
		"id int, f fixed(5)": "does not convert"} {
		w.spec.Columns = cols(columns)
		w.wantRefused(evolution.IncompatibleType, says)
	}
	w.spec.Columns = cols("id int, more uuid")
	w.spec.Computes = []evolution.Compute{{Path: paths("more")[0], Using: "'text'"}}
	w.wantRefused(evolution.IncompatibleType, "Compute it as string")
}

const (
	lowID  = "123e4567-e89b-12d3-a456-426614174000"
	highID = "f23e4567-e89b-12d3-a456-426614174000"
)

// wantLeaves reads the live files with arrow-go alone, and compares each leaf's Parquet types and values.
func (w *world) wantLeaves(want ...string) {
	w.t.Helper()
	var got []string
	for _, e := range w.contents().data() {
		data, _, err := w.store.Get(w.t.Context(), pathOf(e), 1<<20)
		w.check(err)
		r := must(file.NewParquetReader(bytes.NewReader(data)))
		for i := range r.MetaData().Schema.NumColumns() {
			c, n := must(r.RowGroup(0).Column(i)), r.NumRows()
			text := fmt.Sprint(c.Descriptor().Name(), " ", c.Type(), " ", strings.Split(c.Descriptor().LogicalType().String(), "(")[0])
			switch c := c.(type) {
			case *file.FixedLenByteArrayColumnChunkReader:
				text += fmt.Sprintf(" %x", readValues(w, n, c.ReadBatch))
			case *file.ByteArrayColumnChunkReader:
				text += fmt.Sprintf(" %s", readValues(w, n, c.ReadBatch))
			case *file.Int64ColumnChunkReader:
				text += fmt.Sprintf(" %d", readValues(w, n, c.ReadBatch))
			}
			got = append(got, text)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.t.Fatalf("the files hold %q, want %q", got, want)
	}
}

func readValues[T any](w *world, rows int64, read func(int64, []T, []int16, []int16) (int64, int, error)) []T {
	values := make([]T, rows)
	_, n, err := read(rows, values, make([]int16, rows), nil)
	w.check(err)
	return values[:n]
}

func TestOwnTypesAreFilled(t *testing.T) {
	w := newWorld(t, "id int", `[[1]]`)
	w.spec.Columns, w.spec.Fill = cols("id int, k uuid"), fill("k", "none")
	w.wantRefusal(w.spec.Validate(), evolution.InvalidSetting, "is not a UUID")
	w.spec.Fill = evolution.Fill{Auto: true, Columns: slices.Concat(fill("k", lowID).Columns, fill("t", "00:01").Columns, fill("f", "ab").Columns)}
	w.become("id int, k uuid, t time, f fixed(2), unfilled uuid")
	w.wantLeaves("id INT32 Int", "k FIXED_LEN_BYTE_ARRAY UUID [123e4567e89b12d3a456426614174000]", "t INT64 Time [60000000]",
		"f FIXED_LEN_BYTE_ARRAY None [6162]")
}

func TestTextIsNarrowedToOwnTypesAndRestored(t *testing.T) {
	const before, after = "k string, t string, f binary", "k uuid, t time, f fixed(2)"
	w := newWorld(t, before, `[["`+strings.ToUpper(highID)+`","0:00:01.5","ab"],["none",null,"cd"]]`)
	old := w.metadata().schema.Fields
	w.spec.Columns = cols(after)
	w.wantRefused(evolution.ValueDoesNotFit, "is not a UUID")
	w.spec.Policy.NullOnCastError = paths("k")
	w.wantPlan("narrow k: string -> uuid", "narrow t: string -> time", "narrow f: binary -> fixed(2)")
	w.apply()
	backup := w.lastBackup()
	w.wantTypes("uuid", "time", "fixed[2]")
	converted := []string{"k FIXED_LEN_BYTE_ARRAY UUID [f23e4567e89b12d3a456426614174000]", "t INT64 Time [1500000]",
		"f FIXED_LEN_BYTE_ARRAY None [6162 6364]"}
	w.wantLeaves(converted...)

	w.appendAs(old, `[["`+lowID+`","00:00","ef"]]`) // A writer that was not paused after all.
	w.spec.Columns = cols(before)                   // These names match the new types too.
	w.wantPlan("repair f: narrow binary -> fixed(2)", "repair k: narrow string -> uuid", "repair t: narrow string -> time")
	w.apply()
	w.wantLeaves(append(converted, "k FIXED_LEN_BYTE_ARRAY UUID [123e4567e89b12d3a456426614174000]", "t INT64 Time [0]",
		"f FIXED_LEN_BYTE_ARRAY None [6566]")...)

	w.restore(backup, before)
	w.wantPlan("restore "+backup, "widen k: uuid -> string", "widen t: time -> string", "widen f: fixed(2) -> binary")
	w.apply()
	w.wantTypes("string", "string", "binary")
	w.wantLeaves("k BYTE_ARRAY String ["+strings.ToUpper(highID)+" none]", "t BYTE_ARRAY String [0:00:01.5]", "f BYTE_ARRAY None [ab cd]",
		"k BYTE_ARRAY String ["+lowID+"]", "t BYTE_ARRAY String [00:00:00]", "f BYTE_ARRAY None [ef]")
}

func TestTruncatedTextIsRestoredIntoOwnTypes(t *testing.T) {
	w := newWorld(t, "k string, f binary", `[["`+lowID+`","ab"]]`)
	w.truncate("once")
	backup := w.lastBackup()
	w.become("k uuid, f fixed(2)")
	w.restore(backup, "k uuid, f fixed(2)")
	w.apply()
	w.wantLeaves("k FIXED_LEN_BYTE_ARRAY UUID [123e4567e89b12d3a456426614174000]", "f FIXED_LEN_BYTE_ARRAY None [6162]")
}

func TestARestoreConvertsWhatItTakesFromTheLiveFile(t *testing.T) {
	for declared, want := range map[string]string{"fixed(2)": "f FIXED_LEN_BYTE_ARRAY None [6162]", "binary": "f BYTE_ARRAY None [ab]"} {
		w := newWorld(t, "f binary, d string", `[["ab","kept"]]`)
		w.become("f fixed(2), d string")
		w.spec.Policy.Drop = paths("d")
		w.become("f string")
		w.spec.Policy.Drop = nil
		w.restore(w.lastBackup(), "f "+declared+", d string")
		w.apply()
		w.wantTypes(spell(w.spec.Columns[0].Type), "string")
		w.wantLeaves(want, "d BYTE_ARRAY String [kept]")
	}
	w := newWorld(t, "k string, t string, d string", `[["`+lowID+`","00:01","kept"]]`)
	w.become("k uuid, t time, d string")
	w.restore(w.lastBackup(), "k string, t string")
	w.spec.Policy.Drop = paths("d")
	w.apply()
	w.spec.Policy.Drop = nil
	w.restore(w.lastBackup(), "k uuid, t time, d string")
	w.apply()
	w.wantLeaves("k FIXED_LEN_BYTE_ARRAY UUID [123e4567e89b12d3a456426614174000]", "t INT64 Time [60000000]", "d BYTE_ARRAY String [kept]")
}

func TestTextUnderTheIDOfAnOwnTypeIsDrift(t *testing.T) {
	w := newWorld(t, "k string, f string")
	w.become("k uuid, f fixed(2)")
	asText := slices.Clone(w.metadata().schema.Fields)
	asText[0].Type, asText[1].Type = "string", "string"
	data, rows := w.encode(asText, `[["`+lowID+`","ab"]]`)
	w.commitFiles(nil, w.file(ice.EntryContentData, data, rows).ValueCounts(map[int]int64{asText[0].ID: 1, asText[1].ID: 1}))
	w.wantPlan("repair f: narrow string -> fixed(2)", "repair k: narrow string -> uuid")
	w.apply()
	w.wantLeaves("k FIXED_LEN_BYTE_ARRAY UUID [123e4567e89b12d3a456426614174000]", "f FIXED_LEN_BYTE_ARRAY None [6162]")
}

func TestLinesNameOwnTypes(t *testing.T) {
	w := newWorld(t, "k uuid, f fixed(2), at timestamp")
	old := w.metadata().schema.Fields
	w.become("k uuid, f fixed(2), at timestamptz")
	w.appendAs(old[2:], `[["2024-01-02 03:04:05"]]`)
	w.spec.Columns, w.spec.Policy.Drop = cols("f string, at timestamptz"), paths("k")
	w.wantPlan("narrow f: fixed(2) -> string", "drop k: uuid", "repair at: widen void -> timestamptz")
}

func TestARetypeLeavesARequiredColumnRequired(t *testing.T) {
	w := newWorld(t, "a string, b int", `[["1",1],["bad",2]]`)
	w.spec.Required = map[string]bool{"a": true, "b": true}
	w.apply()
	w.spec.Required, w.spec.Policy.NullOnCastError = nil, paths("a", "b")
	w.spec.Columns = cols("a int, b string")
	w.wantRefused(evolution.InvalidSetting, "a is required in the table's schema")
	w.spec.Required = map[string]bool{"a": false}
	w.apply()
	w.wantRows(`[[1,"1"],[null,"2"]]`)
	if now := w.metadata().schema.Fields; now[0].Required || !now[1].Required {
		t.Errorf("the fields are %+v, and only b should be required", now)
	}
}

func TestExpressionsReadOwnTypesAsText(t *testing.T) {
	w := newWorld(t, "k string, t string", `[["`+lowID+`","05:06"],[null,"07:08"]]`)
	w.become("k uuid, t time")
	w.spec.Computes = []evolution.Compute{{Path: paths("both")[0], Using: "coalesce(k, 'none') || ' ' || t"}}
	w.become("k uuid, t time, both string")
	w.wantLeaves("k FIXED_LEN_BYTE_ARRAY UUID [123e4567e89b12d3a456426614174000]", "t INT64 Time [18360000000 25680000000]",
		"both BYTE_ARRAY String ["+lowID+" 05:06:00 none 07:08:00]")
}

func TestATimestampGainsAZone(t *testing.T) {
	const rows = `[[1,"2024-01-02 03:04:05"]]`
	w := newWorld(t, "id int, at timestamp", rows)
	w.spec.Columns, w.spec.Policy.WritersPausedFor = cols("id int, at timestamptz"), nil
	w.wantRefused(evolution.UnsafeWriters, "writers_paused_for")
	w.spec.Policy.WritersPausedFor = paths("at")
	old := w.metadata().schema.Fields
	w.wantPlan("zone at: timestamp -> timestamptz")
	w.apply()
	w.wantTypes("int", "timestamptz")
	w.wantRows(rows)
	w.appendAs(old, `[[2,"2024-01-02 03:04:06"]]`) // A writer that was not paused after all.
	w.apply()
	w.wantRows(`[[1,"2024-01-02 03:04:05"],[2,"2024-01-02 03:04:06"]]`)
}

func TestLocalTimesAreComputedAsTheyGainAZone(t *testing.T) {
	w := newWorld(t, "at timestamp", `[["2024-01-02 03:04:05"]]`)
	w.spec.Computes = []evolution.Compute{{Path: paths("at")[0], Using: `date_add('hour', -1, "at")`}}
	w.become("at timestamptz")
	w.append(`[["2024-01-02 05:00:00"]]`)
	w.wantPlan()
	w.wantRows(`[["2024-01-02 02:04:05"],["2024-01-02 05:00:00"]]`)
}

func TestRequiredGoesBothWays(t *testing.T) {
	w := newWorld(t, "id int, n int", `[[1,null]]`)
	w.spec.Required = map[string]bool{"n": true}
	w.wantRefused(evolution.RequiredIsNull, "n is required, and is null")
	w.spec.Columns, w.spec.Required = cols("id int, n int, more int"), map[string]bool{"id": true, "more": true}
	w.wantRefused(evolution.RequiredIsNull, "more is required")
	w.spec.Fill = fill("more", "7")
	w.wantPlan("add more: int", "require id: optional -> required", "require more: optional -> required")
	w.apply()
	w.wantRows(`[[1,null,7]]`)
	w.spec.Required = nil
	w.wantPlan()
	w.spec.Required, w.spec.KeyColumns = map[string]bool{"id": false}, paths("id")
	w.wantRefused(evolution.KeyColumn, "required = false")
	w.spec.KeyColumns = nil
	w.wantPlan("relax id: required -> optional")
	w.apply()
}

func TestTheSortOrderFollowsItsColumns(t *testing.T) {
	w := newWorld(t, "id int, at timestamp", `[[1,null]]`)
	w.spec.SortOrder = sortedBy("day(at) DESC", "id nulls last")
	w.wantPlan("sort by day(at) desc nulls last, id asc nulls last")
	w.apply()
	w.spec.Columns, w.spec.Renames = cols("key string, at timestamp"), []evolution.Rename{rename("id", "key")}
	w.spec.SortOrder = sortedBy("day(at) desc", "key nulls last")
	w.wantPlan("rename id -> key", "widen key: int -> string")
	w.apply()
	w.spec.SortOrder = sortedBy("day(key)")
	w.wantRefused(evolution.InvalidSetting, "does not apply")
	w.spec.SortOrder = nil
	w.wantPlan()
	w.spec.SortOrder = sortedBy()
	w.wantPlan("sort by nothing")
	w.apply()
}

func TestAnUpgradedTableKeepsItsRowIDs(t *testing.T) {
	w := emptyWorld(t, "n int")
	version := func(v string) { w.spec.Parameters = map[string]*string{versionProperty: &v} }
	version("1")
	w.create()
	w.append(`[[1],[2]]`)
	version("3")
	w.wantPlan("update parameter format-version", "upgrade format-version 1 -> 3")
	w.spec.Columns = cols("n double")
	w.wantRefused(evolution.InvalidSetting, "one at a time")
	w.become("n int")
	w.append(`[[3]]`)
	firstIDs := func() (ids []string) {
		for _, e := range w.contents().data() {
			ids = append(ids, fmt.Sprint(origin(pathOf(e)), " ", *e.DataFile().FirstRowID()))
		}
		return slices.Sorted(slices.Values(ids))
	}
	before := firstIDs()
	w.become("n string")
	w.wantRows(`[["1"],["2"],["3"]]`)
	if after := firstIDs(); !slices.Equal(after, before) {
		t.Errorf("the first row ids were %q, and are %q", before, after)
	}
}

func TestVersion3TakesNoPositionDeleteFile(t *testing.T) {
	w := newWorld(t, "n int")
	w.deleteRows(positions{w.append(`[[1],[2]]`): {0}})
	w.spec.Parameters = map[string]*string{versionProperty: new("3")}
	w.apply()
	w.spec.Columns = cols("n string")
	w.wantRefused(evolution.UnsupportedTable, "rewrite_position_delete_files")
}

// The vectors' bytes are opaque to sneeze, so each is just the id of the row that its file stores.
func TestVectorsAndStoredRowIDsFollowTheirFiles(t *testing.T) {
	w := emptyWorld(t, "n int, note string")
	w.spec.Parameters = map[string]*string{versionProperty: new("3")}
	w.create()
	stored := append(slices.Clone(w.metadata().schema.Fields), field{ID: rowIDField, Name: "_row_id", Type: "long"})
	const shared = home + "/data/deletes.puffin"
	w.put(shared, []byte("PFA178"))
	for i, rows := range []string{`[[1,"a",7]]`, `[[2,"b",8]]`} {
		vector := must(ice.NewDataFileBuilder(*ice.UnpartitionedSpec, ice.EntryContentPosDeletes, shared, ice.PuffinFile, nil, nil, nil, 1, 6))
		w.commitFiles(nil, vector.ReferencedDataFile(w.appendAs(stored, rows)).ContentOffset(int64(4+i)).ContentSizeInBytes(1))
	}
	want := func(after string) {
		t.Helper()
		var got []string
		for _, e := range slices.DeleteFunc(w.contents().all(), isData) {
			vector, _, err := w.source().blob(t.Context(), e.DataFile())
			w.check(err)
			path := *e.DataFile().ReferencedDataFile()
			file := must(w.tables().Files.Open(t.Context(), must(w.store.Stat(t.Context(), path))))
			leaves := file.Statistics()
			i := slices.IndexFunc(leaves, func(l splice.LeafStatistics) bool { return l.ID == rowIDField })
			if i < 0 || !w.contents().keys()[path] {
				t.Fatalf("after %s, %s has no row ids, or is not in the table", after, path)
			}
			got = append(got, fmt.Sprint(string(vector), " ", leaves[i].Min[0]))
		}
		if slices.Sort(got); !slices.Equal(got, []string{"7 7", "8 8"}) {
			t.Fatalf("after %s, the vectors and the row ids are %q", after, got)
		}
	}
	w.spec.Policy.Drop = paths("note")
	w.become("n string")
	want("a retype")
	w.restore(w.lastBackup(), "n string, note string")
	w.apply()
	want("a restore")
	w.spec.Restore = evolution.Trigger{}
	w.truncate("once")
	w.restore(w.lastBackup(), "n string, note string")
	w.apply()
	want("a truncate and its restore")
}

func TestADeletedNullKeepsAColumnOptional(t *testing.T) {
	w := newWorld(t, "n int")
	w.deleteRows(positions{w.append(`[[1],[null]]`): {1}})
	w.spec.Required = map[string]bool{"n": true}
	w.wantRefused(evolution.RequiredIsNull, "a deleted row counts")
}
