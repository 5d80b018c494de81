package evolution_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

var (
	noExpand = configure(func(s *evolution.Spec) { s.Policy.AutoExpand = false })
	bucketed = observe(func(o *evolution.Observed) { o.Pinned = map[string]string{"a": "is a bucket column"} })
	frozen   = observe(func(o *evolution.Observed) {
		o.ReadOnlyReason = new(evolution.Refuse(evolution.UnsupportedTable, "columns", "It is read by position."))
	})
)

func fileProblem(code evolution.Code) option {
	return observe(func(o *evolution.Observed) { o.FileProblems.Add(code, "", "x.csv cannot be read.") })
}

func TestRefusals(t *testing.T) {
	const ab, nested = "a int, b int", "a int, l array<struct<x:int>>, m map<string,int>"
	for _, c := range []struct {
		name, from, to string
		with           []option
		code           evolution.Code // Empty if the plan stands.
		says           string
	}{
		{"add without auto_expand", "a int", ab, with(noExpand), evolution.ExpandDisabled, "Adding b"},
		{"add a field without auto_expand", "s struct<a:int>", "s struct<a:int,b:int>", with(noExpand), evolution.ExpandDisabled, "s.b"},
		{"rename without auto_expand", "a int", "b int", with(noExpand, rename("a", "b")), "", ""},
		{"drop without a backup", ab, "a int", with(drop("b"), noBackup), evolution.BackupRequired, "drop b: int"},
		{"auto_shrink without a backup", ab, "a int", with(shrink, noBackup), evolution.BackupRequired, "drop b: int"},
		{"narrow without a backup", "a bigint", "a int", with(noBackup), evolution.BackupRequired, "narrow a"},
		{"truncate without a backup", ab, ab, with(truncate("1", ""), noBackup), evolution.BackupRequired, "truncate"},
		{"restore without a backup", ab, ab, with(restore, noBackup), evolution.BackupRequired, "restore"},
		{"a lossy repair without a backup", ab, ab, with(stored("a bigint"), noBackup), evolution.BackupRequired, "on_file_drift"},
		{"truncate and restore", ab, ab, with(truncate("1", ""), restore), evolution.InvalidSetting, "one of them at a time"},

		{"drop a key", ab, "a int", with(drop("b"), keys("B")), evolution.KeyColumn, "Dropping b"},
		{"drop the struct that a key is in", "a int, s struct<k:int>", "a int", with(drop("s"), keys("s.k")), evolution.KeyColumn, "Dropping s"},
		{"drop a field of a key", "s struct<a:int,b:int>", "s struct<a:int>", with(drop("s.b"), keys("s")), evolution.KeyColumn, "s.b"},
		{"retain a key", ab, "a int", with(keys("b")), "", ""},
		{"a key that is not there", ab, ab, with(keys("c")), evolution.UnknownPath, "Key column c"},
		{"a partition key as a key", ab, ab, with(keys("dt"), partitioned("dt string", "dt string")), "", ""},
		{"null a key", ab, ab, with(keys("a"), nulling("a")), evolution.KeyColumn, "never nulled"},
		{"null around a key", "s struct<k:int>", "s struct<k:int>", with(keys("s.k"), nulling("s")), evolution.KeyColumn, "never nulled"},
		{"null a map's key", nested, nested, with(nulling("m.key")), evolution.InvalidSetting, "map's key"},
		{"null a misspelt path", ab, ab, with(nulling("c")), evolution.UnknownPath, "not in columns"},

		{"drop a partition key", ab, ab, with(drop("dt"), partitioned("dt string", "dt string")), "", ""},
		{"drop what is declared", ab, ab, with(drop("b")), evolution.InvalidSetting, "both declared"},
		{"drop an array's element", nested, "a int", with(drop("l.element")), evolution.InvalidSetting, "l.element"},
		{"drop a map's values", nested, "a int", with(drop("m.value")), evolution.InvalidSetting, "m.value"},
		{"drop all there is of a map's values", "a int, m map<string,struct<x:int>>", "a int", with(drop("m.value.x")), evolution.InvalidSetting, "m.value.x"},
		{"a bad pattern", ab, ab, with(protect("[a")), evolution.InvalidSetting, "pattern"},
		{"no columns", ab, "", nil, evolution.InvalidSetting, "at least one"},
		{"a column twice", ab, ab, with(configure(func(s *evolution.Spec) { s.Columns = append(s.Columns, fields("A int")...) })), evolution.AmbiguousName, "twice"},
		{"a column that is a partition key", ab, ab, with(partitioned("b int", "b int")), evolution.AmbiguousName, "twice"},

		{"add a partition key", ab, ab, with(partitioned("", "dt string")), evolution.PartitionKeys, "cannot change"},
		{"reorder partition keys", ab, ab, with(partitioned("y int, m int", "m int, y int")), evolution.PartitionKeys, "cannot change"},
		{"a nested partition key", ab, ab, with(partitioned("k int", "k array<int>")), evolution.InvalidSetting, "nested"},
		{"retype an indexed partition key", ab, ab, with(partitioned("dt string", "dt date"),
			observe(func(o *evolution.Observed) { o.IndexedKeys = map[string]string{"dt": "by_day"} })), evolution.PinnedColumn, "by_day"},
		{"another format", ab, "a bigint", with(observe(func(o *evolution.Observed) { o.Format = "iceberg" })), evolution.FormatMismatch, `format = "iceberg"`},

		{"widen a bucket column", ab, "A bigint, b int", with(bucketed), evolution.PinnedColumn, "bucket"},
		{"rename a bucket column", ab, "c int, b int", with(bucketed, rename("a", "c")), evolution.PinnedColumn, "bucket"},
		{"drop a bucket column", ab, "b int", with(bucketed, shrink), evolution.PinnedColumn, "bucket"},
		{"widen its neighbour", ab, "a int, b bigint", with(bucketed), "", ""},
		{"reorder a frozen table", ab, "b int, a int", with(frozen), evolution.UnsupportedTable, "position"},
		{"describe a frozen table", ab, ab, with(frozen, configure(func(s *evolution.Spec) { s.Description = new("x") })), "", ""},

		{"rename what is still declared", "a int", ab, with(rename("a", "b")), evolution.RenameConflict, "still declared"},
		{"rename to a misspelt name", "a int", "b int", with(rename("a", "bb"), shrink), evolution.UnknownPath, "not in columns"},
		{"rename in a circle", ab, "c int", with(rename("a", "b"), rename("b", "a")), evolution.RenameConflict, "leads back"},
		{"rename only the case, and declare the old", "a int", "a int", with(rename("a", "A")), evolution.RenameConflict, "new case"},
		{"rename to the same name", "a int", "b int", with(rename("a", "a")), evolution.RenameConflict, "leads back"},
		{"rename to two names", "a int", "b int, c int", with(rename("a", "b"), rename("a", "c")), evolution.RenameConflict, "both"},
		{"rename to two names in different files", "a int", "b int, c int", with(renameIn("a", "b", "x/*"), renameIn("a", "c", "y/*")), "", ""},
		{"rename out of a struct", "s struct<a:int,b:int>", "s struct<b:int>, a int", with(rename("s.a", "a")), evolution.RenameConflict, "different parents"},
		{"rename an element", nested, nested, with(rename("l.element", "l.item")), evolution.RenameConflict, "no name to change"},
		{"rename a column to a partition key", ab, "a int", with(rename("b", "dt"), partitioned("dt string", "dt string")), evolution.PartitionKeys, "partition key"},
		{"rename with a bad glob", ab, ab, with(renameIn("c", "b", "[x")), evolution.InvalidSetting, "glob"},

		{"fill a misspelt path", ab, ab, with(fillColumn("c", "1")), evolution.UnknownPath, "fill for c"},
		{"fill with the wrong type", ab, ab, with(fillColumn("a", "1.5")), evolution.InvalidSetting, "not a int"},
		{"fill an array", nested, nested, with(fillColumn("l", "[]")), evolution.InvalidSetting, "nested"},
		{"fill a map's value", nested, nested, with(fillColumn("m.value", "1")), evolution.InvalidSetting, "never missing"},
		{"fill a type wrongly", ab, ab, with(fill(evolution.Fill{Types: []evolution.TypeFill{{Type: schema.Type{Kind: schema.Date}, Value: "soon"}}})), evolution.InvalidSetting, "date"},
		{"fill without backfill", ab, ab, with(fillColumn("a", "1"), backfill(evolution.Never)), evolution.InvalidSetting, "never"},

		{"an unreadable file", ab, ab, with(fileProblem(evolution.UnreadableFile)), evolution.UnreadableFile, "x.csv"},
		{"an unreadable file under warn", ab, ab, with(fileProblem(evolution.UnreadableFile), onDrift(evolution.WarnDrift)), "", ""},
		{"no access under warn", ab, ab, with(fileProblem(evolution.AccessDenied), onDrift(evolution.WarnDrift)), evolution.AccessDenied, "x.csv"},
	} {
		t.Run(c.name, func(t *testing.T) { wantRefusal(t, plan(c.from, c.to, c.with...).Refusals.Err(), c.code, c.says) })
	}
}

// wantRefusal accepts refusals of one code only, or none if that is empty.
func wantRefusal(t *testing.T, err error, code evolution.Code, says string) {
	t.Helper()
	var refusals evolution.Refusals
	switch {
	case err == nil && code == "":
	case !errors.As(err, &refusals), slices.ContainsFunc(refusals, func(r evolution.Refusal) bool { return r.Code != code }),
		!strings.Contains(err.Error(), says):
		t.Errorf("got %v, want %q saying %q", err, code, says)
	}
}

func TestRefusalsComeTogether(t *testing.T) {
	p := plan("id int, a bigint, b int", "a int, c int", shrink, drop("id"), noBackup, noExpand, keys("id"), fillColumn("d", "1"))
	var codes []evolution.Code
	for _, r := range p.Refusals {
		codes = append(codes, r.Code)
	}
	if want := []evolution.Code{evolution.UnknownPath, evolution.ExpandDisabled, evolution.BackupRequired, evolution.KeyColumn}; !slices.Equal(codes, want) {
		t.Errorf("got %v, want %v", codes, want)
	}
}

func TestConfirm(t *testing.T) {
	const from, to = "a bigint, b int", "a int"
	planned := with(shrink, drop("b", "old"))
	for _, c := range []struct {
		name, catalog string
		since         []option
		lines         []string
		code          evolution.Code
		says          string
	}{
		{name: "as planned", catalog: from, lines: []string{"narrow a: bigint -> int", "drop b: int"}},
		{name: "done already", catalog: to},
		{name: "done but for a late file", catalog: to, since: with(stored(from)), lines: []string{"repair a: narrow bigint -> int", "repair b: drop"}},
		{name: "someone added a column, which auto_shrink would take", catalog: from + ", c int", code: evolution.StalePlan, says: "has changed"},
		{name: "someone retyped a column", catalog: "a string, b int", code: evolution.StalePlan, says: "has changed"},
		{name: "a file with a loss that was not shown", catalog: from, since: with(stored("a bigint, old int")), code: evolution.StalePlan, says: "repair old: drop"},
		{name: "a destructive migration that was not shown", catalog: from, code: evolution.StalePlan, says: "resume m1",
			since: with(observe(func(o *evolution.Observed) {
				o.Open = []evolution.OpenMigration{{ID: "m1", Committed: true, Destructive: true}}
			}))},
		{name: "a gate that has closed", catalog: from, since: with(bucketed), code: evolution.PinnedColumn},
	} {
		t.Run(c.name, func(t *testing.T) {
			fresh, err := plan(from, to, planned...).Confirm(setup(c.catalog, to, slices.Concat(planned, c.since)...))
			if wantRefusal(t, err, c.code, c.says); err == nil {
				wantLines(t, evolution.Lines(fresh.Changes), c.lines)
			}
		})
	}
}

func TestConfirmTakesInHarmlessRepairs(t *testing.T) {
	fresh := must(plan("a bigint", "a bigint, b int").Confirm(setup("a bigint", "a bigint, b int", stored("a int"))))
	wantLines(t, evolution.Lines(fresh.Changes), []string{"add b: int", "repair a: widen int -> bigint"})
}
