package evolution_test

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

// spell writes a recipe: "b<a" is made from a, "+b" is new, "=v" is a fill, ":t" is a cast, and "?" lets it null.
func spell(recipe schema.Recipe, have schema.Fields) string {
	var steps []string
	for _, step := range recipe {
		text, inner := "+"+step.Name, schema.Fields(nil)
		if step.Source != schema.New {
			old := have[step.Source]
			if text, inner = step.Name, old.Type.Fields; old.Name != step.Name {
				text += "<" + old.Name
			}
		}
		switch {
		case step.Fill != nil:
			text += "=" + *step.Fill
		case step.Fields != nil:
			text += "(" + spell(step.Fields, inner) + ")"
		case step.Cast != nil && step.Cast.NullOnError:
			text += fmt.Sprintf(":%s?", step.Type)
		case step.Cast != nil:
			text += fmt.Sprintf(":%s", step.Type)
		}
		steps = append(steps, text)
	}
	return strings.Join(steps, " ")
}

func TestWork(t *testing.T) {
	const ab = "a int, b int"
	for _, c := range []struct {
		name, from, to string
		with           []option
		file           string // Its columns, if not those of from.
		onlyNulls      []string
		recipe         string
		misreads       bool
		code           evolution.Code
	}{
		{name: "conforms in another order and case", from: ab, to: ab, file: "B int, A int"},
		{name: "has the new type already", from: "a int", to: "a bigint", file: "a bigint"},
		{name: "add behind its neighbour", from: "a int, c int", to: ab + ", c int", recipe: "a +b c"},
		{name: "add first", from: "b int", to: ab, recipe: "+a b"},
		{name: "add without backfill", from: "a int", to: ab, with: with(backfill(evolution.Never))},
		{name: "on_add leaves an older gap", from: ab, to: ab + ", c int", file: "a int", recipe: "a +c"},
		{name: "always fills it", from: ab, to: ab + ", c int", with: with(backfill(evolution.Always)), file: "a int", recipe: "a +b +c"},
		{name: "no fill over what is stored", from: "a int", to: ab, with: with(fillColumn("b", "1")), file: ab, onlyNulls: []string{"b"}},
		{name: "a struct with one fill", from: "a int", to: "a int, s struct<x:int,t:struct<y:int>,u:struct<z:int>>",
			with: with(fillColumn("s.t.y", "1")), recipe: "a +s(+x +t(+y=1) +u)"},
		{name: "a missing array is null", from: "a int", to: "a int, l array<struct<x:int>>", with: with(fillColumn("l.element.x", "1")), recipe: "a +l"},
		{name: "a key without a fill", from: "a int", to: ab, with: with(keys("b")), recipe: "a +b", code: evolution.KeyColumn},
		{name: "a key with one", from: "a int", to: ab, with: with(keys("b"), fillColumn("b", "0")), recipe: "a +b=0"},
		{name: "a key in a struct whose other field has the fill", from: "a int", to: "a int, s struct<k:int,x:int>",
			with: with(keys("s.k"), fillColumn("s.x", "0")), recipe: "a +s(+k +x=0)", code: evolution.KeyColumn},

		{name: "drop keeps what is undeclared", from: ab, to: "a int", with: with(shrink), file: ab + ", c int", recipe: "a c"},
		{name: "a drop that empties a struct", from: "s struct<a:int,b:int>", to: "s struct<b:int>", with: with(shrink), file: "s struct<a:int>", recipe: "s(+b)"},
		{name: "a drop that the plan did not show", from: "a int", to: "a int", with: with(drop("b")), file: ab, recipe: "a", code: evolution.StalePlan},

		{name: "widen", from: "a int", to: "a bigint", recipe: "a:bigint", misreads: true},
		{name: "a longer varchar", from: "a varchar(3)", to: "a varchar(9)", file: "a string"},
		{name: "a shorter varchar", from: "a varchar(9)", to: "a varchar(3)", file: "a string", recipe: "a:varchar(3)", misreads: true},
		{name: "null what does not convert", from: "a string, b string", to: ab, with: with(nulling("a")), recipe: "a:int? b:int", misreads: true},
		{name: "a map's keys are never nulled", from: "m map<bigint,bigint>", to: "m map<int,int>", with: with(nulling("m")), recipe: "m(key:int value:int?)", misreads: true},
		{name: "keys that could merge", from: "m map<string,int>", to: "m map<int,int>", recipe: "m(key:int value)", code: evolution.IncompatibleType},
		{name: "no conversion", from: "a date", to: "a int", recipe: "a:int", code: evolution.IncompatibleType},
		{name: "no conversion, and no values", from: "a date", to: "a array<int>", onlyNulls: []string{"a"}, recipe: "a:array<int>", misreads: true},
		{name: "a narrowing that the plan did not show", from: "a int", to: "a int", file: "a bigint", recipe: "a:int", code: evolution.StalePlan},
		{name: "a repair moves no reader", from: "a bigint", to: "a bigint", file: "a int", recipe: "a:bigint"},
		{name: "warn mends only what changes", from: "a bigint, b int", to: "a bigint, b bigint", with: with(onDrift(evolution.WarnDrift)),
			file: ab, recipe: "a b:bigint", misreads: true},

		{name: "rename", from: "a int", to: "b bigint", with: with(rename("a", "b")), recipe: "b<a:bigint", misreads: true},
		{name: "both names", from: "a int", to: "b int", with: with(rename("a", "b")), file: ab, code: evolution.RenameConflict},
		{name: "both names, the new one empty", from: ab, to: "b int", with: with(rename("a", "b")), onlyNulls: []string{"b"}, recipe: "b<a", misreads: true},
		{name: "both names, the old one empty", from: ab, to: "b int", with: with(rename("a", "b")), onlyNulls: []string{"a"}, recipe: "b", misreads: true},
		{name: "one name twice", from: "a int", to: "a int", file: "a int, A int", code: evolution.AmbiguousName},
		{name: "an old name of what is dropped", from: "id int, b int", to: "id int", with: with(rename("a", "b"), drop("b")), file: "id int, a int", recipe: "id"},
		{name: "a glob that matches", from: "a int", to: "b int", with: with(renameIn("a", "b", "dt=1")), recipe: "b<a", misreads: true},
		{name: "a glob that does not", from: "a int", to: "b int", with: with(renameIn("a", "b", "dt=2")), recipe: "a +b"},
		{name: "two globs that match and disagree", from: "a int", to: "b int, c int",
			with: with(renameIn("a", "b", "dt=1"), renameIn("a", "c", "**/*.parquet")), code: evolution.RenameConflict},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := plan(c.from, c.to, c.with...)
			wantRefusal(t, p.Refusals.Err(), "", "")
			file := evolution.File{Globs: evolution.Matching(p.Target.Globs(), "dt=1/a.parquet"), OnlyNulls: evolution.SetOf(paths(c.onlyNulls...)...).Has}
			for column := range strings.SplitSeq(cmp.Or(c.file, c.from), ", ") {
				file.Fields = append(file.Fields, fields(column)...)
			}
			work := p.Target.Work(file)
			var refusals evolution.Refusals
			for _, finding := range work.Findings {
				if r, refused := p.Target.Refusal(finding, "a.parquet"); refused {
					refusals = append(refusals, r)
				}
			}
			wantRefusal(t, refusals.Err(), c.code, "a.parquet")
			if got := spell(work.Recipe, file.Fields); got != c.recipe && (c.code == "" || c.recipe != "") {
				t.Errorf("the recipe is %q, want %q", got, c.recipe)
			}
			if got := p.Target.Misreads(work); got != c.misreads && c.code == "" {
				t.Errorf("misreads is %t", got)
			}
		})
	}
}

func TestFillsInTheirOrder(t *testing.T) {
	const columns = "named bigint, typed bigint, i int, b boolean, s string, v varchar(2), d date, st struct<x:bigint,y:string>"
	named := []evolution.ColumnFill{{Path: path("NAMED"), Value: "1"}, {Path: path("st.y"), Value: "why"}}
	typed := []evolution.TypeFill{{Type: schema.Type{Kind: schema.BigInt}, Value: "-1"}}
	for name, c := range map[string]struct {
		fill evolution.Fill
		want map[string]string
	}{
		"none":               {},
		"columns over types": {evolution.Fill{Columns: named, Types: typed}, map[string]string{"named": "1", "typed": "-1", "st.x": "-1", "st.y": "why"}},
		"types over auto over default": {evolution.Fill{Types: typed, Auto: true, Default: new("2024-01-02")}, map[string]string{
			"named": "-1", "typed": "-1", "i": "0", "b": "false", "s": "", "v": "", "d": "2024-01-02", "st.x": "-1", "st.y": ""}},
		"default where it parses": {evolution.Fill{Default: new("N/A")}, map[string]string{"s": "N/A", "st.y": "N/A"}},
	} {
		if got := plan(columns, columns, fill(c.fill)).Target.Fills; !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestMatching(t *testing.T) {
	for glob, want := range map[string]bool{
		"dt=1/h=2/a.parquet": true, "dt=1": true, "dt=1/": true, "dt=1/*": true, "dt={1,2}/**": true, "**/a.*": true, "*/h=2": true,
		"./dt=1/*": true, "/dt=1/*": true,
		"dt=10": false, "dt=": false, "h=2": false, "DT=1": false, "*.parquet": false,
	} {
		if got := len(evolution.Matching([]string{glob}, "dt=1/h=2/a.parquet")) == 1; got != want {
			t.Errorf("%q matches: %t", glob, got)
		}
	}
}
