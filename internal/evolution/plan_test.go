package evolution_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
)

type planCase struct {
	name, from, to string
	with           []option
	lines          []string
	destructive    bool
	columns        string // What the catalog gets, if not the declared columns.
	note           string
}

var columnCases = []planCase{
	{name: "nothing", from: "id bigint", to: "id bigint"},
	{name: "spelling", from: "userid int, s struct<a:bigint>", to: "UserId INTEGER, s STRUCT< A : long >"},
	{name: "add", from: "id int", to: "id int, note string", lines: []string{"add note: string"}},
	{name: "add in the middle is no reordering", from: "a int, c int", to: "a int, b int, c int", lines: []string{"add b: int"}},
	{name: "add deep inside", from: "m map<string,array<struct<a:int>>>", to: "m map<string,array<struct<a:int,b:date>>>",
		lines: []string{"add m.value.element.b: date"}},
	{name: "awkward names are quoted", from: "id int", to: "id int, `a.b` int, `c: d` int", lines: []string{"add `a.b`: int", "add `c: d`: int"}},
	{name: "retain behind the old neighbour", from: "a int, b int, c int", to: "a int, c int", lines: []string{"retain b: int"},
		columns: "a int, b int, c int", note: "evolution.drop"},
	{name: "retain a field", from: "s struct<a:int,b:int>", to: "s struct<b:int>", lines: []string{"retain s.a: int"}, columns: "s struct<a:int,b:int>"},
	{name: "a rename is never guessed", from: "data string", to: "newdata string", lines: []string{"add newdata: string", "retain data: string"},
		columns: "data string, newdata string", note: `rename { from = "data", to = "newdata" }`},
	{name: "drop by name", from: "a int, b int, c int", to: "a int", with: with(drop("B")), lines: []string{"drop b: int", "retain c: int"},
		destructive: true, columns: "a int, c int"},
	{name: "a drop that is done", from: "a int", to: "a int", with: with(drop("b"), noBackup)},
	{name: "drop inside a retained struct", from: "id int, s struct<a:int,b:int>", to: "id int", with: with(drop("s.a")),
		lines: []string{"drop s.a: int", "retain s: struct<b:int>"}, destructive: true, columns: "id int, s struct<b:int>"},
	{name: "a retained array that a drop empties", from: "id int, l array<struct<a:int>>", to: "id int", with: with(drop("l.element.a")),
		lines: []string{"drop l: array<struct<a:int>>"}, destructive: true},
	{name: "auto_shrink", from: "a int, b int, s struct<x:int,y:int>", to: "a int, s struct<y:int>", with: with(shrink),
		lines: []string{"drop s.x: int", "drop b: int"}, destructive: true},
	{name: "widen", from: "a decimal(10,3)", to: "a decimal(28,6)", with: with(noBackup), lines: []string{"widen a: decimal(10,3) -> decimal(28,6)"}},
	{name: "more digits, but fewer before the point", from: "a decimal(10,3)", to: "a decimal(11,6)",
		lines: []string{"narrow a: decimal(10,3) -> decimal(11,6)"}, destructive: true},
	{name: "retype the parts of a map", from: "m map<int,bigint>", to: "m map<bigint,int>",
		lines: []string{"widen m.key: int -> bigint", "narrow m.value: bigint -> int"}, destructive: true},
	{name: "order", from: "a int, b int", to: "b int, a int", lines: []string{"update order"}},
	{name: "order of fields", from: "s struct<a:int,b:int>", to: "s struct<b:int,a:int>", lines: []string{"update order"}},
}

var protectCases = []planCase{
	{name: "built in", from: "id int, _META_hash string, _hoodie_key string, _metadata int", to: "id int", with: with(shrink),
		lines:       []string{"retain _META_hash: string", "retain _hoodie_key: string", "drop _metadata: int"},
		destructive: true, columns: "id int, _meta_hash string, _hoodie_key string"},
	{name: "a key column", from: "id int, a int, b int", to: "a int", with: with(shrink, keys("ID")),
		lines: []string{"retain id: int", "drop b: int"}, destructive: true, columns: "id int, a int"},
	{name: "a key spares its column", from: "id int, s struct<a:int,b:int>", to: "id int", with: with(shrink, keys("s.a")),
		lines: []string{"retain s: struct<a:int,b:int>"}, columns: "id int, s struct<a:int,b:int>"},
	{name: "a key spares its fields", from: "s struct<a:int,b:int>", to: "s struct<a:int>", with: with(shrink, keys("s")),
		lines: []string{"retain s.b: int"}, columns: "s struct<a:int,b:int>"},
	{name: "a pattern", from: "id int, audit_by string", to: "id int", with: with(shrink, protect("AUDIT_*")),
		lines: []string{"retain audit_by: string"}, columns: "id int, audit_by string"},
	{name: "drop overrides it", from: "id int, _meta_x int", to: "id int", with: with(shrink, drop("_meta_x")),
		lines: []string{"drop _meta_x: int"}, destructive: true},
	{name: "a field spares its column", from: "id int, s struct<a:int,b:int>", to: "id int", with: with(shrink, protect("s.a")),
		lines: []string{"retain s: struct<a:int,b:int>"}, columns: "id int, s struct<a:int,b:int>"},
	{name: "a column spares its fields", from: "s struct<a:int,b:int>", to: "s struct<a:int>", with: with(shrink, protect("s")),
		lines: []string{"retain s.b: int"}, columns: "s struct<a:int,b:int>"},
	{name: "names with a space or a slash", from: "id int, `_meta_row hash` int, `cost usd` int, `_meta_a/b` int", to: "id int",
		with:    with(shrink, protect("cost *")),
		lines:   []string{"retain `_meta_row hash`: int", "retain `cost usd`: int", "retain _meta_a/b: int"},
		columns: "id int, `_meta_row hash` int, `cost usd` int, `_meta_a/b` int"},
	{name: "a name with brackets, as it is written", from: "id int, `cost [usd]` int", to: "id int", with: with(shrink, protect("cost [usd]")),
		lines: []string{"retain `cost [usd]`: int"}, columns: "id int, `cost [usd]` int"},
}

var renameCases = []planCase{
	{name: "a column", from: "a int", to: "b int", with: with(rename("A", "B"), noBackup), lines: []string{"rename A -> b"}},
	{name: "harmless afterwards", from: "b int", to: "b int", with: with(rename("a", "b"))},
	{name: "with a retype", from: "a int", to: "b bigint", with: with(rename("a", "b")), lines: []string{"rename a -> b", "widen b: int -> bigint"}},
	{name: "auto_shrink does not take it", from: "a int", to: "b int", with: with(rename("a", "b"), shrink), lines: []string{"rename a -> b"}},
	{name: "a chain from its start", from: "a int", to: "c int", with: with(rename("b", "c"), rename("a", "b")), lines: []string{"rename a -> c"}},
	{name: "a chain from its middle", from: "b int", to: "c int", with: with(rename("a", "b"), rename("b", "c")), lines: []string{"rename b -> c"}},
	{name: "a field under its parent's old name", from: "s struct<a:int>", to: "t struct<b:int>", with: with(rename("s.a", "s.b"), rename("s", "t")),
		lines: []string{"rename s -> t", "rename t.a -> t.b"}},
	{name: "a field under its parent's new name", from: "s struct<a:int>", to: "t struct<b:int>", with: with(rename("s", "t"), rename("t.a", "t.b")),
		lines: []string{"rename s -> t", "rename t.a -> t.b"}},
	{name: "a field from the old path to the new", from: "s struct<a:int>", to: "t struct<b:int>", with: with(rename("s", "t"), rename("s.a", "t.b")),
		lines: []string{"rename s -> t", "rename t.a -> t.b"}},
	{name: "a chain of fields across their parent's rename", from: "s struct<a:int>", to: "t struct<c:int>",
		with: with(rename("s", "t"), rename("s.a", "s.b"), rename("t.b", "t.c")), lines: []string{"rename s -> t", "rename t.a -> t.c"}},
	{name: "a chain of fields, all under the old parent", from: "s struct<a:int>", to: "t struct<c:int>",
		with: with(rename("s", "t"), rename("s.a", "s.b"), rename("s.b", "s.c")), lines: []string{"rename s -> t", "rename t.a -> t.c"}},
	{name: "onto a column that was added empty", from: "a int, b int", to: "b int", with: with(rename("a", "b")), lines: []string{"rename a -> b"}},
	{name: "in some files", from: "a int", to: "b int", with: with(renameIn("a", "b", "dt=1/*")),
		lines: []string{`rename a -> b in "dt=1/*"`, "add b: int", "retain a: int"}, columns: "a int, b int"},
	{name: "in some files, afterwards", from: "a int, b int", to: "b int", with: with(renameIn("a", "b", "dt=1/*")),
		lines: []string{"retain a: int"}, columns: "a int, b int"},
}

var tableCases = []planCase{
	{name: "definition", from: "a int", to: "a int, b int", with: with(func(s *evolution.Spec, o *evolution.Observed) {
		s.Description, s.Comments = new("Orders"), map[string]string{"a": "first", "b": "second"}
		s.Parameters = map[string]*string{"same": new("1"), "changed": new("2"), "new": new(""), "gone": nil, "absent": nil}
		o.Parameters = map[string]string{"same": evolution.Digest("1"), "changed": evolution.Digest("1"), "gone": "x", "theirs": "x"}
	}), lines: []string{"add b: int", "update a: comment", "update description", "update parameter changed", "update parameter gone", "update parameter new"}},
	{name: "an unmanaged description", from: "a int", to: "a int", with: with(observe(func(o *evolution.Observed) { o.Description = "Theirs" }))},
	{name: "location", from: "a int", to: "a int", with: with(stored("a string"), configure(func(s *evolution.Spec) { s.Location = "s3://new" })),
		lines: []string{"update location"}, note: "No data moves"},
	{name: "a partition key's type", from: "a int", to: "a int", with: with(partitioned("dt string", "DT date")), lines: []string{"update DT: string -> date"}},
	{name: "truncate", from: "a int", to: "a int", with: with(truncate("2", "1"), stored("a string")), lines: []string{"truncate sales.orders"}, destructive: true},
	{name: "a truncate that the table has had", from: "a int", to: "a int", with: with(truncate("2", "2"))},
	{name: "truncate taken away", from: "a int", to: "a int", with: with(truncate("", "2"))},
	{name: "restore", from: "a int", to: "a int", with: with(restore), lines: []string{"restore b1"}, destructive: true},
	{name: "resume", from: "a int", to: "a int", with: with(noBackup, observe(func(o *evolution.Observed) {
		o.Open = []evolution.OpenMigration{{ID: "m1", Committed: true, Destructive: true, Changes: []string{"drop b: int"}}}
	})), lines: []string{"resume m1"}, destructive: true, note: "drop b: int"},
}

var driftCases = []planCase{
	{name: "files that conform", from: "userid int, v varchar(3), n int", to: "userid int, v varchar(3), n int", with: with(stored("v binary, UserId int"))},
	{name: "widen", from: "a bigint", to: "a bigint", with: with(stored("a int"), stored("A int"), noBackup),
		lines: []string{"repair a: rename A -> a", "repair a: widen int -> bigint"}},
	{name: "narrow", from: "a int", to: "a int", with: with(stored("a bigint")), lines: []string{"repair a: narrow bigint -> int"}, destructive: true},
	{name: "only nulls", from: "a int", to: "a int", with: with(stored("a string", "a"), noBackup), lines: []string{"repair a: widen string -> int"}},
	{name: "rename", from: "b int", to: "b int", with: with(stored("a int"), rename("a", "b")), lines: []string{"repair b: rename a -> b"}},
	{name: "drop", from: "a int", to: "a int", with: with(stored("a int, b int"), drop("b")), lines: []string{"repair b: drop"}, destructive: true},
	{name: "drop the only field of a column that has left the catalog", from: "a int", to: "a int",
		with: with(stored("a int, s struct<b:int>"), drop("s.b")), lines: []string{"repair s: drop"}, destructive: true},
	{name: "undeclared is no permission to drop", from: "a int", to: "a int", with: with(stored("a int, b int"), shrink), note: "kept: b"},
	{name: "backfill always", from: "a int, b int", to: "a int, b int", with: with(stored("a int"), backfill(evolution.Always)), lines: []string{"repair b: add"}},
	{name: "backfill always spares what is retained", from: "a int, b int", to: "a int", with: with(stored("a int"), backfill(evolution.Always)),
		lines: []string{"retain b: int"}, columns: "a int, b int"},
	{name: "a change explains its own files", from: "a int", to: "a bigint", with: with(stored("a int"), stored("a smallint")), lines: []string{"widen a: int -> bigint"}},
	{name: "a widening that narrows one file", from: "a int", to: "a bigint", with: with(stored("a string")),
		lines: []string{"widen a: int -> bigint", "repair a: narrow string -> bigint"}, destructive: true},
	{name: "warn", from: "a int", to: "a int", with: with(stored("a bigint"), onDrift(evolution.WarnDrift), noBackup), note: "a is stored as bigint, not int in a.parquet"},
	{name: "ignore", from: "a int", to: "a int", with: with(stored("a bigint"), onDrift(evolution.IgnoreDrift), noBackup)},
	{name: "partitions", from: "a int", to: "a int", with: with(func(s *evolution.Spec, o *evolution.Observed) {
		s.Discovery, o.StalePartitions, o.NewFolders = evolution.Always, true, true
	}), lines: []string{"repair partition columns", "repair unregistered partitions"}},
	{name: "new folders after creation", from: "a int", to: "a int", with: with(observe(func(o *evolution.Observed) { o.NewFolders = true }))},
}

func truncate(value, done string) option {
	return func(s *evolution.Spec, o *evolution.Observed) {
		s.Truncate, o.Truncated = evolution.Trigger{Value: value, Changed: true}, done
	}
}

var restore = configure(func(s *evolution.Spec) { s.Restore = evolution.Trigger{Value: "b1", Changed: true} })

// grammar is what policy tools may rely on. P stands for a path.
var grammar = regexp.MustCompile(strings.ReplaceAll(`^(?:(?:create|truncate|resume|restore) \S+`+
	`|(?:add|retain|drop) P: .+|(?:widen|narrow) P: .+ -> .+|rename P -> P(?: in ".+")?`+
	`|repair (?:P: (?:add|drop|(?:widen|narrow|rename) .+ -> .+)|partition columns|unregistered partitions)`+
	`|update (?:P: (?:comment|.+ -> .+)|order|description|location|parameter .+))$`, "P", "(?:[^ :`]|`[^`]*`)+"))

func TestPlanUpdate(t *testing.T) {
	for group, cases := range map[string][]planCase{"columns": columnCases, "protect": protectCases, "rename": renameCases, "table": tableCases, "drift": driftCases} {
		for _, c := range cases {
			t.Run(group+"/"+c.name, c.run)
		}
	}
}

func (c planCase) run(t *testing.T) {
	s, o := setup(c.from, c.to, c.with...)
	p := evolution.PlanUpdate(s, o)
	if err := p.Refusals.Err(); err != nil {
		t.Fatal(err)
	}
	wantLines(t, evolution.Lines(p.Changes), c.lines)
	for _, line := range evolution.Lines(p.Changes) {
		if !grammar.MatchString(line) {
			t.Errorf("%q is outside the grammar", line)
		}
	}
	if p.Destructive() != c.destructive {
		t.Errorf("destructive is %t", p.Destructive())
	}
	if c.columns == "" {
		c.columns = c.to
	}
	if !p.Target.Columns.Equal(fields(c.columns)) {
		t.Errorf("the catalog would have %s, want %s", p.Target.Columns, c.columns)
	}
	if !strings.Contains(strings.Join(p.Notes, "\n"), c.note) {
		t.Errorf("the notes %q lack %q", p.Notes, c.note)
	}
	if sameSpec, sameTable := setup(c.from, c.to, c.with...); !reflect.DeepEqual(s, sameSpec) || !reflect.DeepEqual(o, sameTable) {
		t.Error("planning changed its arguments")
	}
}

func TestPlanCreateCountsEveryColumnAsAdded(t *testing.T) {
	s, _ := setup("", "id int, s struct<a:int>", drop("old"), truncate("1", ""), noBackup,
		configure(func(s *evolution.Spec) { s.Policy.AutoExpand = false }))
	p := evolution.PlanCreate(s)
	wantLines(t, evolution.Lines(p.Changes), []string{"create sales.orders", "add id: int", "add s: struct<a:int>"})
	if p.Destructive() || len(p.Refusals) > 0 {
		t.Errorf("destructive is %t, and the refusals are %v", p.Destructive(), p.Refusals)
	}
}

func TestDiff(t *testing.T) {
	changes := must(evolution.Diff(fields("a int, b int, c string, _meta_x int"), fields("c int, a bigint, d date")))
	wantLines(t, evolution.Lines(changes),
		[]string{"narrow c: string -> int", "widen a: int -> bigint", "add d: date", "drop b: int", "drop _meta_x: int", "update order"})
	if _, err := evolution.Diff(fields("a date"), fields("a int")); err == nil {
		t.Error("date to int was accepted")
	}
}

func TestMerge(t *testing.T) {
	merged, conflicts := evolution.Merge(fields("ID int, d decimal(10,3), s struct<a:float>, x date, y array<int>, n void"),
		fields("new date, id bigint, d decimal(6,5), s struct<b:int,a:double>, x int, y int, n int"))
	if want := fields("id bigint, d decimal(12,5), s struct<a:double,b:int>, x string, y array<int>, n int, new date"); !merged.Equal(want) {
		t.Errorf("merged into %s, want %s", merged, want)
	}
	if len(conflicts) != 2 || conflicts[0].Path.String() != "x" || !conflicts[0].Resolved || conflicts[1].Path.String() != "y" || conflicts[1].Resolved {
		t.Errorf("the conflicts are %+v", conflicts)
	}
}

func TestDeclaredLeavesOutWhatIsRetained(t *testing.T) {
	got := evolution.Declared(fields("x int, s struct<a:int,b:int>, id int"), fields("id bigint, s struct<b:int>, new int"))
	if want := fields("s struct<b:int>, id int"); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
