package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

type changeCase struct {
	name, from, rows string
	to               string
	with             func(*table.Spec)
	want             string
	rewrites         bool
}

func dropping(texts ...string) func(*table.Spec) {
	return func(s *table.Spec) { s.Policy.Drop = paths(texts...) }
}

func renaming(from, to string) func(*table.Spec) {
	return func(s *table.Spec) { s.Renames = []evolution.Rename{rename(from, to)} }
}

func filling(path, value string) func(*table.Spec) {
	return func(s *table.Spec) { s.Fill = fill(path, value) }
}

var changeCases = []changeCase{
	{name: "add", from: "id int", rows: `[[1]]`, to: "note string, id int, tags array<struct<a:int>>", want: `[[null,1,null]]`},
	{name: "retain", from: "id int, note string", rows: `[[1,"a"]]`, to: "id int, n int", want: `[[1,"a",null]]`},
	{name: "reorder", from: "id int, note string", rows: `[[1,"a"]]`, to: "NOTE string, id int", want: `[["a",1]]`},
	{name: "drop", from: "id int, note string", rows: `[[1,"a"]]`, to: "id int", with: dropping("note"), want: `[[1]]`,
		rewrites: true},
	{name: "rename", from: "id int, note string", rows: `[[1,"a"]]`, to: "id int, text string", with: renaming("note", "text"), want: `[[1,"a"]]`},
	{name: "promotions", from: "a int, b float, c decimal(5,2), d array<int>", rows: `[[1,1.5,"1.25",[2]]]`,
		to: "a bigint, b double, c decimal(20,2), d array<bigint>", want: `[[1,1.5,"1.25",[2]]]`},
	{name: "nested add, drop and rename", from: "s struct<a:int,b:int,c:int>", rows: `[[{"a":1,"b":2,"c":3}],[null]]`,
		to: "s struct<z:int,n:string,c:int>", with: func(s *table.Spec) { dropping("s.b")(s); renaming("s.a", "s.z")(s) },
		want: `[[{"z":1,"n":null,"c":3}],[null]]`, rewrites: true},
	{name: "a fill for an array that is new", from: "id int", rows: `[[1]]`, to: "id int, tags array<struct<a:int>>",
		with: func(s *table.Spec) { s.Fill.Auto = true }, want: `[[1,null]]`},

	{name: "int to decimal", from: "id int, n int", rows: `[[1,5],[2,null]]`, to: "id int, n decimal(18,2)", want: `[[1,"5.00"],[2,null]]`, rewrites: true},
	{name: "a decimal's scale", from: "n decimal(10,3)", rows: `[["-1.234"]]`, to: "n decimal(28,6)", want: `[["-1.234000"]]`, rewrites: true},
	{name: "string to timestamp", from: "at string", rows: `[["2024-01-02 03:04:05"]]`, to: "at timestamp", want: `[["2024-01-02 03:04:05"]]`, rewrites: true},
	{name: "narrow", from: "n bigint", rows: `[[7]]`, to: "n int", want: `[[7]]`, rewrites: true},
	{name: "narrow with nulling", from: "n string", rows: `[["7"],["x"]]`, to: "n int",
		with: func(s *table.Spec) { s.Policy.NullOnCastError = paths("n") }, want: `[[7],[null]]`, rewrites: true},
	{name: "rename and retype", from: "n int", rows: `[[7]]`, to: "m string", with: renaming("n", "m"), want: `[["7"]]`, rewrites: true},
	{name: "promote one and rewrite another", from: "a int, b int", rows: `[[1,2]]`, to: "a bigint, b string", want: `[[1,"2"]]`, rewrites: true},
	{name: "retype inside collections", from: "l array<int>, m map<int,struct<a:int>>", rows: `[[[1,null],{"5":{"a":6}}]]`,
		to: "l array<string>, m map<bigint,struct<a:string>>", want: `[[["1",null],{"5":{"a":"6"}}]]`, rewrites: true},
	{name: "nulls to anything", from: "id int, a date, b string", rows: `[[1,null,null]]`, to: "id int, a boolean, b array<int>",
		want: `[[1,null,null]]`, rewrites: true},
	{name: "replace every field of a struct", from: "id int, s struct<a:int>", rows: `[[1,{"a":1}],[2,null]]`, to: "id int, s struct<l:array<int>,b:string>",
		with: dropping("s.a"), want: `[[1,{"l":null,"b":null}],[2,null]]`, rewrites: true},
	{name: "fill", from: "id int", rows: `[[1]]`, to: "id int, p int, q int", with: filling("p", "3"), want: `[[1,3,null]]`, rewrites: true},
	{name: "fill a new struct", from: "id int", rows: `[[1]]`, to: "id int, s struct<a:array<int>,b:string>", with: filling("s.b", "x"),
		want: `[[1,{"a":null,"b":"x"}]]`, rewrites: true},
	{name: "fill inside an array", from: "l array<struct<a:int>>", rows: `[[[{"a":1},null]],[null]]`, to: "l array<struct<a:int,b:int>>",
		with: filling("l.element.b", "0"), want: `[[[{"a":1,"b":0},null]],[null]]`, rewrites: true},
	{name: "a new key with a fill", from: "id int", rows: `[[1]]`, to: "id int, k int",
		with: func(s *table.Spec) { filling("k", "3")(s); s.KeyColumns = paths("id", "k") }, want: `[[1,3]]`, rewrites: true},
	{name: "truncate", from: "n string", rows: `[["x"]]`, to: "n int",
		with: func(s *table.Spec) { s.Truncate = evolution.Trigger{Value: "once", Changed: true} }, want: `[]`, rewrites: true},
}

func TestChanges(t *testing.T) {
	for _, version := range []string{"1", "2"} {
		for _, tc := range changeCases {
			t.Run(tc.name+" in version "+version, func(t *testing.T) {
				w := emptyWorld(t, tc.from)
				w.spec.Parameters = map[string]*string{versionProperty: &version}
				w.create()
				w.append(tc.rows)
				before, entry := w.metadata(), w.entry()
				if w.spec.Columns = cols(tc.to); tc.with != nil {
					tc.with(&w.spec)
				}
				p, _, _ := w.plan()
				w.apply()
				w.wantRows(tc.want)
				w.wantNoOrphans()
				after := w.metadata()
				if rewrote := *after.SnapshotID != *before.SnapshotID; rewrote != tc.rewrites {
					t.Errorf("a new snapshot: %v, want %v", rewrote, tc.rewrites)
				}
				if got := w.entry().Parameters[previousParameter]; got != entry.Parameters[pointerParameter] {
					t.Errorf("it took more than one commit: the last was from %s", got)
				}
				if backedUp := w.lastBackup() != ""; backedUp != p.Destructive() {
					t.Errorf("backed up: %v, want %v", backedUp, p.Destructive())
				}
				if got := w.rows(before); got != canonical(tc.rows) {
					t.Errorf("the old snapshot now reads %s", got)
				}
			})
		}
	}
}

func TestDroppedValuesStayGone(t *testing.T) {
	w := newWorld(t, "id int, email string", `[[1,"a@example.com"]]`)
	w.spec.Policy.Drop = paths("email")
	w.become("id int")
	w.spec.Policy.Drop = nil
	w.become("id int, email string")
	w.wantRows(`[[1,null]]`)
	w.spec.Fill, w.spec.Policy.Backfill = fill("email", "none"), evolution.Always
	w.wantPlan("repair email: add")
	w.apply()
	w.wantRows(`[[1,"none"]]`)
}

func TestDeletedRowsStayDeleted(t *testing.T) {
	w := newWorld(t, "id int, n int")
	a, b := w.append(`[[1,10],[2,20],[3,30]]`), w.append(`[[4,40],[5,50]]`)
	w.deleteRows(positions{a: {1}, b: {0}})
	w.deleteWhere("id", `[[3]]`)
	w.append(`[[3,31]]`)
	w.become("id bigint, n string")
	w.wantRows(`[[1,"10"],[3,"31"],[5,"50"]]`)
	w.wantNoOrphans()
	summary := w.metadata().current().Summary
	for key, want := range map[string]string{"operation": "replace", "total-records": "6", "total-data-files": "3", "total-delete-files": "2",
		"total-position-deletes": "2", "total-equality-deletes": "1", "deleted-data-files": "3", "removed-delete-files": "1"} {
		if summary[key] != want {
			t.Errorf("%s is %q, want %s", key, summary[key], want)
		}
	}
}

func TestLateFilesAreRepaired(t *testing.T) {
	w := newWorld(t, "id int, n int", `[[1,10]]`)
	old := w.metadata().schema.Fields
	w.become("id int, n string")
	w.appendAs(old, `[[2,20]]`)
	w.wantRows(`[[1,"10"],[2,null]]`)

	for _, policy := range []string{evolution.WarnDrift, evolution.IgnoreDrift} {
		w.spec.Policy.OnFileDrift = policy
		w.apply()
		w.wantRows(`[[1,"10"],[2,null]]`)
	}
	w.spec.Policy.OnFileDrift = evolution.RepairDrift
	w.wantPlan("repair n: widen int -> string")
	w.apply()
	w.wantRows(`[[1,"10"],[2,"20"]]`)

	w.become("id int, n int")
	w.appendAs(old, `[[3,30]]`)
	w.wantPlan("repair n: widen void -> int")
	w.apply()
	w.wantRows(`[[1,10],[2,20],[3,30]]`)
}

func TestRefreshSkipsWhatItHasSeen(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	old := w.metadata().schema.Fields
	w.become("n string")
	w.append(`[["2"]]`)
	first := must(w.tables().Read(t.Context(), w.spec, nil))
	late := w.appendAs(old, `[[3]]`)
	var opened []string
	second := must(w.tables(w.noting(&opened, ".parquet")).Read(t.Context(), w.spec, first.FooterCache))
	third := must(w.tables().Read(t.Context(), w.spec, second.FooterCache))
	if !slices.Equal(slices.Compact(opened), []string{late}) || len(second.Observed.Files) != 1 || len(third.Observed.Files) != 1 {
		t.Errorf("opened %q, and found %v and then %v", opened, second.Observed.Files, third.Observed.Files)
	}
}

func TestPartitioning(t *testing.T) {
	for version, want := range map[string][]string{
		"1": {"1000 identity dt", "1001 void at_day_1001", "1002 bucket[8] id_bucket_8", "1003 hour at_hour", "1004 identity region"},
		"2": {"1000 identity dt", "1002 bucket[8] id_bucket_8", "1003 hour at_hour", "1004 identity region"},
	} {
		w := emptyWorld(t, "id int, at timestamp, region string")
		w.spec.PartitionKeys, w.spec.Partitioning = cols("dt string"), []string{"days(AT)", "bucket(id, 8)"}
		w.spec.Parameters = map[string]*string{versionProperty: &version}
		w.create()
		w.spec.Partitioning = []string{"hour(at)", "identity(region)", " Bucket( 8 , id ) "}
		w.wantPlan("update partitioning")
		w.become("id bigint, at timestamp, region string, extra int")
		w.spec.Partitioning, w.spec.Renames = nil, []evolution.Rename{rename("region", "area")}
		w.become("id bigint, at timestamp, area string, extra int")

		var got []string
		m := w.metadata()
		for _, f := range m.defaultSpec().Fields {
			got = append(got, strings.Join([]string{string(encode(f.ID)), f.Transform, f.Name}, " "))
		}
		if !slices.Equal(got, want) || len(m.Specs) != 2 || m.LastPartition != 1004 {
			t.Errorf("version %s has %d specs, the last %q, want %q", version, len(m.Specs), got, want)
		}
		if names := m.schema.Fields.hiveType().Names(); !slices.Equal(names, []string{"id", "at", "area", "dt", "extra"}) {
			t.Errorf("the columns are %q", names)
		}
		imported := must(w.tables().Read(t.Context(), table.Spec{ID: w.spec.ID}, nil)).Observed
		if !slices.Equal(imported.PartitionKeys.Names(), []string{"dt", "area"}) || !slices.Equal(imported.Partitioning, []string{"bucket(8, id)", "hour(at)"}) {
			t.Errorf("an import finds the keys %v and %q", imported.PartitionKeys, imported.Partitioning)
		}
	}
}

func TestKeyColumnsFollowARetype(t *testing.T) {
	w := newWorld(t, "id int, n int", `[[1,null]]`)
	w.spec.KeyColumns = paths("ID")
	w.wantPlan("update key_columns")
	w.apply()
	w.spec.KeyColumns = nil
	w.become("id string, n int")
	s := w.metadata().schema
	if id := s.Fields[0]; !id.Required || !slices.Equal(s.Identifiers, []int{id.ID}) || s.Fields[1].Required {
		t.Errorf("the schema is %s", encode(s.encode()))
	}
}

func TestWhatOthersSetSurvives(t *testing.T) {
	w := newWorld(t, "id int, note string, gone int", `[[1,"a",2]]`)
	w.setProperty(metricsProperty+"column.note", "none")
	w.setProperty(metricsProperty+"column.gone", "full")
	w.commit(func(_ *metadata, d document) { d["x-vendor"] = []byte(`{"n":9007199254740993}`) })
	entry := w.entry()
	entry.Owner, entry.Description, entry.Parameters["crawler"] = "data-team", "Orders", "kept"
	entry.Storage.Columns[1].Parameters["pii"] = "yes"
	w.check(w.catalog.UpdateTable(t.Context(), entry, false))

	team, comment := "sales", strings.Repeat("é", 200)+"\nmore"
	w.spec.Parameters, w.spec.Comments = map[string]*string{"team": &team}, map[string]string{"id": comment}
	w.spec.Renames, w.spec.Policy.Drop = []evolution.Rename{rename("note", "text")}, paths("gone")
	w.become("id int, text binary")

	entry, m := w.entry(), w.metadata()
	if entry.Owner != "data-team" || entry.Description != "Orders" || entry.Parameters["crawler"] != "kept" || entry.Parameters["team"] != team {
		t.Errorf("the entry is %+v", entry)
	}
	delete(m.Properties, historyProperty)
	if got := string(encode(m.Properties)); got != `{"team":"sales","write.metadata.metrics.column.text":"none"}` {
		t.Errorf("the properties are %s", got)
	}
	if got := string(m.document["x-vendor"]); got != `{"n":9007199254740993}` || m.schema.Fields[0].Doc != comment {
		t.Errorf("the vendor's key is %s, and the comment %q", got, m.schema.Fields[0].Doc)
	}
	if bounds := w.contents().data()[0].DataFile().LowerBoundValues(); len(bounds) > 0 {
		t.Errorf("a column whose metrics are off has the bounds %v", bounds)
	}
	w.spec.Parameters["team"] = nil
	w.wantPlan("update parameter team")
	w.apply()
}

func TestANewLocationTakesOnlyNewFiles(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.spec.Location = "s3://lake/elsewhere"
	w.apply()
	w.wantRows(`[[1]]`)
	w.become("n string")
	w.wantRows(`[["1"]]`)
	if path := pathOf(w.contents().data()[0]); !strings.HasPrefix(path, "s3://lake/elsewhere/data/") {
		t.Errorf("the new file is %s", path)
	}
}

func TestVersion3KeepsItsDefaults(t *testing.T) {
	w := newWorld(t, "id int, n bigint", `[[1,2]]`)
	w.commit(func(_ *metadata, d document) {
		d.set("format-version", 3)
		d.set("next-row-id", 0)
		d["schemas"] = []byte(`[{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"id","required":false,"type":"int"},
			{"id":2,"name":"n","required":false,"type":"long","initial-default":9007199254740993},
			{"id":3,"name":"v","required":false,"type":"variant"}]}]`)
	})
	w.spec.Renames = []evolution.Rename{rename("n", "m")}
	w.become("id bigint, m bigint, note string")
	want := `{"fields":[{"id":1,"name":"id","required":false,"type":"long"},{"id":2,"initial-default":9007199254740993,"name":"m",` +
		`"required":false,"type":"long"},{"id":3,"name":"v","required":false,"type":"variant"},` +
		`{"id":4,"name":"note","required":false,"type":"string"}],"schema-id":1,"type":"struct"}`
	if got := string(w.metadata().Schemas[1]); got != want {
		t.Errorf("the schema is %s", got)
	}
	w.spec.Policy.Backfill, w.spec.Fill = evolution.Always, fill("m", "1")
	w.become("id string, m bigint, note string")
	if m := w.metadata().schema.Fields[1]; fmt.Sprint(m.stored["initial-default"]) != "9007199254740993" {
		t.Errorf("after a rewrite, the field is %v", m.stored)
	}
	w.spec.Columns = cols("id string, m string, note string")
	w.wantRefused(evolution.IncompatibleType, "default value")
}

func TestAPartitionKeyIsOnlyEverPromoted(t *testing.T) {
	w := emptyWorld(t, "id int")
	w.spec.PartitionKeys = cols("k int")
	w.create()
	w.append(`[[1,null]]`)
	w.spec.PartitionKeys = cols("k bigint")
	w.wantPlan("update k: int -> bigint")
	w.apply()
	w.spec.PartitionKeys = cols("k string")
	w.wantRefused(evolution.PinnedColumn, "partitioned by k")
}

func TestARollbackOfARetypeIsRepaired(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	before := *w.metadata().SnapshotID
	w.become("n string")
	w.rollBack(before)
	w.wantPlan("repair n: widen int -> string")
	w.apply()
	w.wantRows(`[["1"]]`)
}

func TestAPlanCountsTheValuesThatBecomeNull(t *testing.T) {
	w := newWorld(t, "n string", `[["1"],["x"]]`, `[["y"]]`)
	w.spec.Columns, w.spec.Policy.NullOnCastError = cols("n int"), paths("n")
	_, estimate, err := w.plan()
	w.check(err)
	if !slices.Contains(estimate.Notes, "n: values that do not convert and will become null: 2.") {
		t.Errorf("the plan says %q", estimate.Notes)
	}
}

func TestBackfillAlwaysWritesNulls(t *testing.T) {
	w := newWorld(t, "id int", `[[1]]`)
	old := w.metadata().schema.Fields
	w.spec.Policy.Backfill = evolution.Always
	w.become("id int, note string, tags array<int>")
	w.appendAs(old, `[[2]]`)
	w.wantPlan("repair note: add")
	w.apply()
	w.wantRows(`[[1,null,null],[2,null,null]]`)
	for _, e := range w.contents().data() {
		if nulls := e.DataFile().NullValueCounts()[2]; nulls != 1 {
			t.Errorf("%s holds %d nulls of the new column", pathOf(e), nulls)
		}
	}
}

func TestStaleStatisticsLeaveTheCatalog(t *testing.T) {
	w := newWorld(t, "id int, n int, note string", `[[1,2,"a"]]`)
	entry, recorder := w.entry(), &statisticsRecorder{Catalog: w.catalog}
	entry.Parameters["numRows"] = "1"
	w.check(w.catalog.UpdateTable(t.Context(), entry, false))
	w.catalog, w.spec.Policy.Drop = recorder, paths("note")
	w.become("id int, n bigint")
	if !slices.Equal(recorder.deleted, []string{"n", "note"}) || w.entry().Parameters["numRows"] != "1" {
		t.Errorf("a change of columns deleted the statistics of %q, and left %v", recorder.deleted, w.entry().Parameters)
	}
	w.truncate("once")
	if !slices.Equal(recorder.deleted, []string{"id", "n"}) || w.entry().Parameters["numRows"] != "" {
		t.Errorf("a truncate deleted the statistics of %q, and left %v", recorder.deleted, w.entry().Parameters)
	}
}

type statisticsRecorder struct {
	catalog.Catalog
	deleted []string // By the last call.
}

func (r *statisticsRecorder) DeleteStatistics(_ context.Context, _ catalog.ID, columns []string, _ [][]string) error {
	r.deleted = columns
	return nil
}
