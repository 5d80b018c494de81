package delta_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// When a change writes new files.
const (
	never = iota
	unlessMapped
	always
)

var changes = []struct {
	name, from, rows, to string
	options              []option
	rewrites             int
	want                 []string
}{
	{"add", "id bigint", `[[1]]`, "id bigint, note string", nil, never, []string{`[1,null]`}},
	{"add with a fill", "id bigint", `[[1]]`, "n int, id bigint", []option{fill("n", "7")}, always, []string{`[7,1]`}},
	{"add with backfill always", "id bigint", `[[1]]`, "id bigint, s struct<a:int>",
		[]option{func(s *table.Spec) { s.Policy.Backfill = evolution.Always }}, always, []string{`[1,null]`}},
	{"retain", "id bigint, note string", `[[1,"a"]]`, "id bigint, n int", nil, never, []string{`[1,"a",null]`}},
	{"reorder", "id bigint, note string", `[[1,"a"]]`, "note string, id bigint", nil, never, []string{`["a",1]`}},
	{"drop", "id bigint, note string", `[[1,"a"],[2,null]]`, "id bigint", []option{drop("note")}, always, []string{`[1]`, `[2]`}},
	{"rename", "id bigint, note string", `[[1,"a"]]`, "id bigint, remark string", []option{rename("note", "remark")}, unlessMapped, []string{`[1,"a"]`}},
	{"rename onto an empty column", "a string, b string", `[["x",null]]`, "b string", []option{rename("a", "b")}, always, []string{`["x"]`}},
	{"rename in some files", "a string", `[["x"]]`, "b string",
		[]option{rename("a", "b"), func(s *table.Spec) { s.Renames[0].Files = "part-*" }}, always, []string{`[null,"x"]`}},
	{"rename and widen", "n int", `[[5]]`, "m decimal(18,2)", []option{rename("n", "m")}, always, []string{`["5.00"]`}},
	{"a decimal's scale", "d decimal(10,3)", `[["1234567.891"],[null]]`, "d decimal(28,6)", nil, always, []string{`["1234567.891000"]`, `[null]`}},
	{"string to timestamp", "at string", `[["2024-01-02 03:04:05.000006"]]`, "at timestamp", nil, always, []string{`["2024-01-02 03:04:05.000006"]`}},
	{"narrow with nulling", "n bigint", `[[1],[300]]`, "n tinyint", []option{nulling("n")}, always, []string{`[1]`, `[null]`}},
	{"a longer varchar", "v varchar(2)", `[["ab"]]`, "v varchar(9)", nil, never, []string{`["ab"]`}},
	{"nulls to a struct", "id int, x string", `[[1,null]]`, "id int, x struct<a:int>", nil, always, []string{`[1,null]`}},
	{"add a field", "s struct<a:int,c:int>", `[[{"a":1,"c":3}]]`, "s struct<a:int,b:int,c:int>", nil, never, []string{`[{"a":1,"b":null,"c":3}]`}},
	{"fill a field", "s struct<a:int>", `[[{"a":1}],[null]]`, "s struct<a:int,b:int>", []option{fill("s.b", "2")}, always, []string{`[{"a":1,"b":2}]`, `[null]`}},
	{"fill a new struct", "id int", `[[1]]`, "id int, s struct<a:int,b:int>", []option{fill("s.b", "2")}, always, []string{`[1,{"a":null,"b":2}]`}},
	{"rename a struct and drop inside it", "s struct<a:int,b:int>", `[[{"a":1,"b":2}]]`, "t struct<b:int>",
		[]option{rename("s", "t"), drop("t.a")}, always, []string{`[{"b":2}]`}},
	{"inside an array and a map", "l array<struct<a:int,b:int>>, m map<string,struct<x:int>>", `[[[{"a":1,"b":2}],{"k":{"x":3}}]]`,
		"l array<struct<c:string,b:int>>, m map<string,struct<x:bigint,y:int>>", []option{rename("l.element.a", "l.element.c"), fill("m.value.y", "4")},
		always, []string{`[[{"b":2,"c":"1"}],{"k":{"x":3,"y":4}}]`}},
	{"truncate with a retype", "id string", `[["x"]]`, "id int", []option{truncate("once")}, never, nil},
}

func TestChanges(t *testing.T) {
	for _, tc := range changes {
		t.Run(tc.name, func(t *testing.T) {
			eachMapping(t, func(_ *testing.T, l lake) {
				l.apply(l.spec(tc.from))
				l.insert(tc.rows)
				before, old := l.log(), l.Files(l.Location())
				s := l.spec(tc.to, tc.options...)
				_, estimate := l.plan(s)
				l.apply(s)
				l.wantRows(tc.want...)

				written := 0
				if tc.rewrites == always || tc.rewrites == unlessMapped && l.mapping == "none" {
					written = 1
				}
				now := l.Files(l.Location())
				l.want("the estimate of rewrites", estimate.Rewritten.Count, written)
				l.want("the files", len(now), 1+written)
				l.want("the old file is untouched", slices.Contains(now, old[0]), true)
				l.want("the version", l.log().Version, before.Version+1)
				l.want("the protocol", l.log().Protocol, before.Protocol)
				logged, _ := l.physical(l.log())
				l.want("the catalog's columns", table.Fields(l.Entry().Storage.Columns).String(), logged.String())
			})
		})
	}
}

func TestADroppedColumnComesBackEmpty(t *testing.T) {
	eachMapping(t, func(_ *testing.T, l lake) {
		l.apply(l.spec("id bigint, email string"))
		l.insert(`[[1,"a@example.com"]]`)
		l.apply(l.spec("id bigint", drop("email")))
		l.apply(l.spec("id bigint, email int"))
		l.wantRows(`[1,null]`)
		l.apply(l.spec("id string, email int"))
		l.wantRows(`["1",null]`)
	})
}

func TestADropLeavesNoValueInTheLiveFileOrItsCommit(t *testing.T) {
	eachMapping(t, func(t *testing.T, l lake) {
		l.apply(l.spec("id int, email string, s struct<a:int,phone:string>"))
		l.insert(`[[1,"classified",{"a":2,"phone":"classified"}]]`)
		l.apply(l.spec("id bigint, email string, s struct<a:int,phone:string>")) // It gives the file statistics.
		l.want("the statistics hold the value", strings.Contains(l.log().Files()[0].Stats, "classified"), true)
		l.apply(l.spec("id bigint, s struct<a:int>", drop("email"), drop("s.phone")))
		l.wantRows(`[1,{"a":2}]`)
		for _, name := range []string{l.log().Files()[0].Path, fmt.Sprintf("_delta_log/%020d.json", l.log().Version)} {
			data, _, err := l.Store.Get(t.Context(), store.Join(l.Location(), name), 1<<20)
			l.Must(err)
			l.want(name+" holds the value", strings.Contains(string(data), "classified"), false)
		}
	})
}

func TestPartitionKeysKeepTheirPlacesAndValues(t *testing.T) {
	eachMapping(t, func(_ *testing.T, l lake) {
		l.apply(l.spec("id int, note string | at string"))
		l.insert(`[[1,"a"]]`, "10%3A30 é+")
		l.apply(l.spec("id bigint, extra int | at string", drop("note")))
		l.wantRows(`[1,"10%3A30 é+",null]`)
		folder, _, _ := strings.Cut(l.log().Files()[0].Path, "/")
		l.want("the new file's folder", folder, "at=10%253A30%20%C3%A9%2B")
		l.want("the catalog's keys", table.Fields(l.Entry().PartitionKeys).String(), "struct<at:string>")
	})
}

func TestNulledValuesAreCountedByTheirDeclaredPath(t *testing.T) {
	eachMapping(t, func(_ *testing.T, l lake) {
		l.apply(l.spec("s struct<n:string>"))
		l.insert(`[[{"n":"1"}],[{"n":"secret"}]]`)
		l.wantRefused(l.spec("s struct<n:int>"), evolution.ValueDoesNotFit, "s.n does not convert")
		s := l.spec("s struct<n:int>", nulling("s.n"))
		l.wantNote(s, "do not convert and will become null: 1")
		l.want("the count", l.apply(s).Nulled, map[string]int64{"s.n": 1})
	})
}

func (l lake) wantNote(s table.Spec, part string) {
	l.T.Helper()
	if _, estimate := l.plan(s); !strings.Contains(strings.Join(estimate.Notes, "\n"), part) {
		l.T.Fatalf("no note says %q: %q", part, estimate.Notes)
	}
}

func TestThePlanSaysHowLongItWaitsAndWhatStays(t *testing.T) {
	eachMapping(t, func(_ *testing.T, l lake) {
		l.apply(l.spec("id bigint, note string"))
		l.insert(`[[1,"a"]]`)
		s := l.spec("id bigint", drop("note"))
		s.Policy.ReaderGrace = time.Minute
		_, estimate := l.plan(s)
		l.want("the waits", estimate.Waits, table.Waits{Count: 1, Each: time.Minute})
		l.wantNote(s, "stay in the old files, for time travel, until VACUUM")
		l.wantNote(s, "Streams and change data feeds")
	})
}

func TestColumnMappingIsTurnedOnOnlyWhenAsked(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("id bigint, s struct<a:int>, note string"))
	l.insert(`[[1,{"a":2},"x"]]`)
	l.want("the protocol", [2]int{l.log().Protocol.Reader, l.log().Protocol.Writer}, [2]int{1, 2})

	l.mapping = "name"
	s := l.spec("id bigint, s struct<`b c`:int>", rename("s.a", "s.b c"), drop("note"))
	l.wantNote(s, "upgrades the protocol to reader version 2 and writer version 5")
	l.apply(s)
	l.apply(l.spec("id bigint, s struct<`b c`:int>, note string"))
	l.wantRows(`[1,{"b c":2},null]`)
	l.want("the files, one of them from the drop", len(l.Files(l.Location())), 2)
	l.want("the highest id", l.log().Metadata.Configuration["delta.columnMapping.maxColumnId"], "5")
}

func TestSettings(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("id bigint | dt string"))
	l.apply(l.spec("id bigint | dt string", parameter("team", "sales")))
	l.want("the version after a catalog's parameter", l.log().Version, int64(0))

	l.apply(l.spec("id bigint | dt string", parameter("delta.checkpointInterval", "5"), func(s *table.Spec) {
		s.Description, s.Comments = new("Orders"), map[string]string{"id": "The key", "dt": "The day"}
	}))
	m, entry := l.log().Metadata, l.Entry()
	logged, _ := l.physical(l.log())
	l.want("the log", []string{m.Description, m.Configuration["delta.checkpointInterval"], m.Configuration["team"], logged[0].Comment, logged[1].Comment},
		[]string{"Orders", "5", "", "The key", "The day"})
	l.want("the catalog", []string{entry.Description, entry.Parameters["team"], entry.Storage.Columns[0].Comment, entry.PartitionKeys[0].Comment},
		[]string{"Orders", "sales", "The key", "The day"})

	l.apply(l.spec("id bigint | dt string", func(s *table.Spec) {
		s.Comments, s.Parameters["delta.checkpointInterval"] = map[string]string{"id": ""}, nil
	}))
	logged, _ = l.physical(l.log())
	l.want("what is left", []string{logged[0].Comment, logged[1].Comment, l.log().Metadata.Configuration["delta.checkpointInterval"]}, []string{"", "The day", ""})
}
