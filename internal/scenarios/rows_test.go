package scenarios

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

const (
	people       = "id bigint, name string, dt string"
	peopleBefore = "id,name,dt;1,Ann,a;2,Bo,a;3,Cy,b"
	storedBefore = `[[1,"Ann","a"], [2,"Bo","a"], [3,"Cy","b"]]`
	// In peopleAfter, 1 is the same, 2 has moved to another partition, 3 is missing and 4 is new.
	peopleAfter = "id,name,dt;1,Ann,a;2,Bob,c/d;4,Di,a"
)

type strategyCase struct{ strategy, keys, counts, want string }

var strategyCases = []strategyCase{
	{rows.Append, "id", "insert 1", `[[1,"Ann","a"], [2,"Bo","a"], [3,"Cy","b"], [4,"Di","a"]]`},
	{rows.Upsert, "id", "insert 1, update 1", `[[1,"Ann","a"], [2,"Bob","c/d"], [3,"Cy","b"], [4,"Di","a"]]`},
	{rows.Replace, "id", "insert 1, update 1, delete 1", `[[1,"Ann","a"], [2,"Bob","c/d"], [4,"Di","a"]]`},
	{rows.Replace, "", "insert 3, delete 3", `[[1,"Ann","a"], [2,"Bob","c/d"], [4,"Di","a"]]`},
	{rows.Historize, "id", "insert 2, close 2", `[[1,"Ann","a"], [2,"Bo","a"], [2,"Bob","c/d"], [3,"Cy","b"], [4,"Di","a"]]`},
}

// seed gives a new table the rows from before, and returns the load of those from after.
func (c strategyCase) seed(t *testing.T, kind loadable) (target, engine.Load) {
	g := target{kind.open(t), kind}
	if c.strategy == rows.Historize {
		g.become(metaColumns + ", " + people)
	} else {
		g.become(people)
	}
	g.load(g.fromCSV(c.strategy, c.keys, peopleBefore), "insert 3")
	return g, g.fromCSV(c.strategy, c.keys, peopleAfter)
}

func eachStrategy(t *testing.T, kinds []loadable, test func(*testing.T, loadable, strategyCase)) {
	t.Parallel()
	for _, kind := range kinds {
		for _, c := range strategyCases {
			t.Run(kind.name+"/"+c.strategy+" "+c.keys, func(t *testing.T) {
				t.Parallel()
				test(t, kind, c)
			})
		}
	}
}

func TestLoadStrategies(t *testing.T) {
	eachStrategy(t, allLoads, func(t *testing.T, kind loadable, c strategyCase) {
		g, l := c.seed(t, kind)
		version := 0
		if kind.format != table.Parquet {
			version = g.kit().Version()
		}
		backupID := g.load(l, c.counts)
		g.wantStored("id name dt", c.want)
		if kind.format != table.Parquet && g.kit().Version() != version+1 {
			t.Errorf("the load took %d commits", g.kit().Version()-version)
		}
		if c.strategy == rows.Historize {
			g.wantStored("name _META_active", `[["Ann",true], ["Bo",false], ["Bob",true], ["Cy",false], ["Di",true]]`)
			times := map[any][]any{}
			for _, row := range g.stored("name _META_valid_from _META_valid_to") {
				times[row[0]] = row[1:]
			}
			if times["Bo"][1] != times["Bob"][0] || times["Bob"][1] != "2999-12-31 23:59:59" || times["Ann"][0] != times["Bo"][0] {
				t.Errorf("the rows are valid from and to %v", times)
			}
		}
		if (backupID != "") != l.MayLose() || (len(g.backedUp()) > 0) != l.MayLose() {
			t.Fatalf("the backup is %q", backupID)
		}
		if left := g.Leftovers(); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
		if l.MayLose() {
			format{process: logged{}.process}.wantNoPlan(g.lake, g.declare(people))
			g.become(people, restoring(backupID))
			g.wantStored("id name dt", storedBefore)
		}
	})
}

func TestAKilledLoadNeitherLosesNorDoublesARow(t *testing.T) {
	eachStrategy(t, []loadable{parquetLoads, icebergLoads, deltaLoads, loggedLoads[4]}, func(t *testing.T, kind loadable, c strategyCase) {
		sweepLoad(t, storedBefore, c.want, func() (target, engine.Load) { return c.seed(t, kind) })
	})
}

func TestAKilledAppendLoadsEachFileOnce(t *testing.T) {
	eachTarget(t, []loadable{icebergLoads, deltaLoads}, func(t *testing.T, g target) {
		sweepLoad(t, `[[1,"Ann","a"]]`, `[[1,"Ann","a"], [1,"Ann","b"], [2,"Bo","c"]]`, func() (target, engine.Load) {
			g := target{g.kind.open(t), g.kind}
			g.become(people)
			l := g.fromFolders(rows.Append, "", "raw")
			g.putSource("raw/1.parquet", people, `[[1,"Ann","a"]]`)
			g.load(l, "insert 1")
			g.putSource("raw/2.parquet", people, `[[1,"Ann","b"], [2,"Bo","c"]]`)
			return g, l
		})
	})
}

func sweepLoad(t *testing.T, before, after string, seed func() (target, engine.Load)) {
	for _, afterWrite := range []bool{false, true} {
		kills := 0
		for ; ; kills++ {
			g, l := seed()
			hook, dead := faults.Crash(kills, afterWrite)
			_, err := g.process(hook).ApplyLoad(ctx, l, must(g.compare(l)))
			if got := spell(g.stored("id name dt")); !slices.Equal(got, spell(parseRows(before))) {
				wantSame(t, "the table after a kill", got, spell(parseRows(after)))
			}
			if !dead() {
				g.Must(err)
				break
			}
			_, err = g.process(nil).ApplyLoad(ctx, l, must(g.compare(l)))
			g.Must(err)
			g.wantStored("id name dt", after)
			g.wantCounts(l, "")
		}
		if kills < 2 {
			t.Fatalf("the load made %d writes", kills)
		}
	}
}

func TestALoadRewritesAndBacksUpOnlyFilesWithAChangedKey(t *testing.T) {
	eachTarget(t, loggedLoads, func(t *testing.T, g target) {
		g.become(people)
		g.appendRow(1, "Ann", "a")
		changed := g.kit().DataFiles()
		g.appendRow(2, "Bo", "a")
		same := slices.DeleteFunc(g.kit().DataFiles(), func(url string) bool { return url == changed[0] })
		g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;1,Anne,a;2,Bo,a"), "update 1")
		if now := g.kit().DataFiles(); len(now) != 2 || !slices.Contains(now, same[0]) {
			t.Errorf("the table has %q, and should keep %q", now, same)
		}
		wantSame(t, "the backup", slices.Collect(maps.Keys(dataIn(g.backedUp()))), changed)
	})
}

// afterStaging does something once, when a load has written its first file.
func afterStaging(do func()) faults.Hook {
	var once sync.Once
	return func(c faults.Call) error {
		if c.Name == "Write" && c.After && (strings.HasSuffix(c.Object, ".parquet") || strings.HasSuffix(c.Object, ".staged")) {
			once.Do(do)
		}
		return nil
	}
}

func TestAWriterCommitsDuringALoad(t *testing.T) {
	eachTarget(t, allLoads, func(t *testing.T, g target) {
		for _, c := range []struct {
			strategy string
			id       int
			stale    bool
			want     string
		}{
			{rows.Upsert, 9, false, `[[1,"ours"], [2,"ours"], [9,"theirs"]]`},
			{rows.Append, 1, false, `[[1,"theirs"], [2,"ours"]]`},
			{rows.Upsert, 1, true, `[[1,"theirs"]]`},
			{rows.Replace, 9, true, `[[9,"theirs"]]`},
		} {
			g := target{g.kind.open(t), g.kind}
			g.become(people)
			l := g.fromCSV(c.strategy, "id", "id,name,dt;1,ours,a;2,ours,a")
			writer := afterStaging(func() { g.appendRow(c.id, "theirs", "a") })
			_, err := g.process(writer).ApplyLoad(ctx, l, g.wantCounts(l, "insert 2"))
			if c.stale {
				wantRefusal(t, err, evolution.StalePlan, "Nothing was changed")
			} else {
				g.Must(err)
			}
			g.wantStored("id name", c.want)
			if g.kind.format != table.Parquet {
				wantSame(t, "the folder", slices.Sorted(maps.Keys(dataIn(g.contents(g.Location())))), slices.Sorted(slices.Values(g.kit().DataFiles())))
			}
		}
	})
}

func TestTwoAppliesOfOneLoadAddItsRowsOnce(t *testing.T) {
	eachTarget(t, allLoads, func(t *testing.T, g target) {
		g.become(people)
		g.putSource("raw/1.parquet", people, storedBefore)
		l := g.fromFolders(rows.Append, "", "raw")
		if g.kind.format == table.Parquet {
			l.Keys = []string{"id"}
		}
		other := afterStaging(func() { g.load(l, "insert 3") })
		_, err := g.process(other).ApplyLoad(ctx, l, g.wantCounts(l, "insert 3"))
		g.Must(err)
		g.wantStored("id name dt", storedBefore)
	})
}

func TestAColumnIsRenamedDuringALoad(t *testing.T) {
	eachTarget(t, allLoads, func(t *testing.T, g target) {
		g.become(people)
		l := g.fromCSV(rows.Upsert, "id", peopleBefore)
		renaming := afterStaging(func() { g.become("id bigint, title string, dt string", rename("name", "title")) })
		_, err := g.process(renaming).ApplyLoad(ctx, l, g.wantCounts(l, "insert 3"))
		if !table.IsRefusal(err) {
			t.Errorf("the load ended with %v", err)
		}
		g.wantStored("id", `[]`)
	})
}

func TestOtherWritersRowsAreDrift(t *testing.T) {
	eachTarget(t, loggedLoads, func(t *testing.T, g target) {
		g.become(people)
		l := g.fromCSV(rows.Upsert, "id", peopleBefore)
		g.load(l, "insert 3")
		g.appendRow(9, "undeclared", "a")
		g.wantCounts(l, "")
		g.appendRow(1, "a second row", "b")
		g.load(l, "delete 1")
		g.kit().RemoveFiles()
		g.appendRow(1, "Ann", "a") // As a compaction leaves it.
		g.appendRow(2, "changed", "a")
		g.load(l, "insert 1, update 1")
		g.wantStored("id name dt", storedBefore)
	})
}

func TestALoadFollowsTheTablesChanges(t *testing.T) {
	eachTarget(t, allLoads, func(t *testing.T, g target) {
		g.become("id int, name string, note string, dt string")
		old := g.fromCSV(rows.Upsert, "id", "id,name,note,dt;1,Ann,x,a;2,Bo,y,a")
		g.load(old, "insert 2")
		const evolved = "id string, title string, rank int, dt string"
		g.become(evolved, rename("name", "title"), drop("note"), fill("rank", "7"))
		g.refuseLoad(old, evolution.UnknownPath, `{ name = "name", type = "string" }`, "ignore_columns")
		l := g.fromCSV(rows.Upsert, "id", "id,title,note,rank,dt;1,Ann,x,7,a;2,Bo,y,7,a")
		l.Ignored = []string{"NOTE"}
		g.wantCounts(l, "")
		backupID := g.load(g.fromCSV(rows.Upsert, "id", "id,title,dt;2,Bo,a"), "update 1")
		g.wantStored("id title rank", `[["1","Ann",7], ["2","Bo",null]]`)

		const renamed = "id string, label string, rank int, dt string"
		g.become(renamed, rename("title", "label"))
		g.become(renamed, restoring(backupID))
		g.wantStored("id label rank", `[["1","Ann",7], ["2","Bo",7]]`)
	})
}

func TestLoadsAreUndoneNewestFirst(t *testing.T) {
	eachTarget(t, allLoads, func(t *testing.T, g target) {
		g.become(people)
		g.load(g.fromCSV(rows.Replace, "id", "id,name,dt;1,first,a"), "insert 1")
		second := g.load(g.fromCSV(rows.Replace, "id", "id,name,dt;1,second,a"), "update 1")
		empty := g.fromCSV(rows.Replace, "id", "id,name,dt")
		empty.AllowEmpty = true
		third := g.load(empty, "delete 1")
		g.wantStored("name", `[]`)
		_, err := g.process(g.readOnly).Apply(ctx, g.declare(people, restoring(second)))
		wantRefusal(t, err, evolution.RestoreConflict, "newest first")
		g.become(people, restoring(third))
		g.wantStored("name", `[["second"]]`)
		g.become(people, restoring(second))
		g.wantStored("name", `[["first"]]`)
	})
}

func TestTheBackupsOfLoadsExpireWithTheTables(t *testing.T) {
	eachTarget(t, []loadable{parquetLoads, icebergLoads, deltaLoads}, func(t *testing.T, g target) {
		const columns = "id int, name string, dt string"
		g.become(columns)
		g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;1,a,x"), "insert 1")
		var want []string
		for _, name := range []string{"b", "c", "d"} {
			want = append(want, "expire "+g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;1,"+name+",x"), "update 1"))
		}
		p, s := g.process(nil), g.declare(columns, expireAfter(day))
		p.Now = func() time.Time { return time.Now().Add(2 * day) }
		plan, _, err := p.Plan(ctx, s)
		g.Must(err)
		wantSame(t, "the plan", slices.Sorted(slices.Values(evolution.Lines(plan.Changes))), slices.Sorted(slices.Values(want)))
		_, err = p.Apply(ctx, s)
		g.Must(err)
		if left := must(p.Store.List(ctx, s.Backup.Location)); len(left) > 0 {
			t.Errorf("%s is left", left[0].URL)
		}
		g.wantStored("id name", `[[1, "d"]]`)
	})
}

func TestValuesOfEveryTypeComeBackAsDeclared(t *testing.T) {
	const columns = "k double, f float, d decimal(28,6), ts timestamp, ok boolean, b binary, tags array<array<string>>, " +
		"m map<int,struct<x:double>>, s struct<a:date,n:array<int>>, day date"
	declared := []map[string]any{
		{"k": "NaN", "f": "0.1", "d": "-1.5", "ts": "1969-12-31T23:59:59.000001+01:00", "ok": "Yes", "b": "é", "day": "2024/3/4",
			"tags": []any{[]any{"x", nil}, []any{}, nil}, "m": map[string]any{"10": map[string]any{"X": "-Infinity"}, "9": nil},
			"s": map[string]any{"a": "0001-01-01", "n": []any{"1"}}},
		{"k": "-0.0", "f": "NaN", "tags": []any{}, "m": map[string]any{}, "s": map[string]any{}},
		{"k": "1e300", "d": " ", "day": ""},
	}
	eachTarget(t, allLoads, func(t *testing.T, g target) {
		g.become(columns)
		l := g.fromFolders(rows.Replace, "K")
		l.Rows = declared
		g.load(l, "insert 3")
		g.wantStored("d ts ok b tags s", `[["-1.500000", "1969-12-31 22:59:59.000001", true, "é", [["x",null],[],null], {"a":"0001-01-01","n":[1]}],
			[null, null, null, null, [], {"a":null,"n":null}], [null, null, null, null, null, null]]`)
		l.Rows = append(slices.Clone(declared[:2]), map[string]any{"k": "1e300", "f": "-0.0"})
		g.load(l, "update 1")
		l.Keys = nil
		g.wantCounts(l, "")
		l.Keys, l.Rows = []string{"k"}, append(l.Rows, map[string]any{"k": "0"})
		g.refuseLoad(l, evolution.DuplicateKey, "row 4 repeats row 2")
	})
}

// sparksneeze's hash is the same for both rows.
func TestAValueThatMovesToAnotherColumnIsAChange(t *testing.T) {
	g := target{inMemory(t), deltaLoads}
	g.become(metaColumns + ", id int, a int, b int, dt string")
	g.load(g.fromCSV(rows.Historize, "id", "id,a,b;1,5,"), "insert 1")
	g.load(g.fromCSV(rows.Historize, "id", "id,a,b;1,,5"), "insert 1, close 1")
	if hashes := g.stored("_META_row_hash"); hashes[0][0] != hashes[1][0] {
		t.Errorf("the hashes are %v", hashes)
	}
	upsert := g.fromCSV(rows.Upsert, "id", "id,a,b;1,,5")
	upsert.Metadata = true
	g.wantCounts(upsert, "")
}

func TestRowsAsSpreadsheetsSaveThem(t *testing.T) {
	g := target{inMemory(t), parquetLoads}
	g.become("code string, since date, rate decimal(5,2), note string")
	g.load(g.fromCSV(rows.Upsert, "code", "\ufeffCODE, Since ,Rate,note,;NO,2024/3/4,1.5,,;,,,,; , ,,,;no,20240305,,x,"), "insert 2")
	g.wantStored("code since rate note", `[["NO","2024-03-04","1.50",""], ["no","2024-03-05",null,"x"]]`)
}

func TestBadRowsAreRefused(t *testing.T) {
	const secret = "4711"
	eachTarget(t, []loadable{icebergLoads, deltaLoads}, func(t *testing.T, g target) {
		g.become("id int, n int, since date, tags array<int>, dt string", func(s *table.Spec) { s.Required = map[string]bool{"n": true} })
		g.load(g.fromCSV(rows.Upsert, "id", "id,n,dt;1,4711,a"), "insert 1")
		for _, c := range []struct {
			csv  string
			code evolution.Code
			says string
		}{
			{"id,n;4711,1;,;04711,2", evolution.DuplicateKey, "row 3 repeats row 1"},
			{"id,n;1,1;,4711", evolution.InvalidRow, "In row 2, the key column id is null"},
			{"id,n;1,1;4711,", evolution.InvalidRow, "In row 2, n is null"},
			{"id,n;1,1;2,4711.5", evolution.ValueDoesNotFit, "In row 2, n does not convert"},
			{"id,n,since;1,1,03/04/4711", evolution.ValueDoesNotFit, "the order of day and month"},
			{"id,n,tags;1,1,[4711]", evolution.ValueDoesNotFit, "jsondecode"},
			{"id,n,N;1,1,4711", evolution.AmbiguousName, "have n twice"},
			{"id,n,;1,1,4711", evolution.UnknownPath, "no name"},
			{"id\tn;1\t4711", evolution.UnknownPath, "only at commas"},
			{"id,n", evolution.NoRows, "allow_empty"},
			{"id,n;,", evolution.NoRows, "allow_empty"},
			{"id,n" + strings.Repeat(";1,1", rows.MaxDeclaredRows+1), evolution.TooManyRows, "sources"},
		} {
			if message := g.refuseLoad(g.fromCSV(rows.Replace, "id", c.csv), c.code, c.says); strings.Contains(message, secret) {
				t.Errorf("the refusal gives a value: %s", message)
			}
		}
		l := g.fromCSV(rows.Upsert, "id", "id,n;1,2")
		l.Backup = nil
		g.refuseLoad(l, evolution.BackupRequired, "overwrites 1")
		l.Backup = &evolution.Backup{Location: g.url("backups")}
		g.refuseLoad(l, evolution.InvalidSetting, "outside the table")
		g.refuseLoad(g.fromCSV(rows.Upsert, "tags", "id,n;1,2"), evolution.KeyColumn, "nested")
		g.refuseLoad(g.fromCSV(rows.Upsert, "idd", "id,n;1,2"), evolution.UnknownPath, "idd")
		g.refuseLoad(g.fromCSV(rows.Append, "", "id,n;1,2"), evolution.InvalidSetting, "key_columns")
		g.refuseLoad(g.fromCSV(rows.Historize, "id", "id,n;1,2"), evolution.UnknownPath, `{ name = "_META_active", type = "boolean" },`)
		if g.kind.format == table.Delta {
			g.refuseLoad(g.fromCSV(rows.Upsert, "id", "id,n,dt;2,2,"), evolution.InvalidRow, "Delta reads as null")
		}
	})
}

func TestBadSourcesAreRefused(t *testing.T) {
	g := target{inMemory(t), deltaLoads}
	g.become("id int, s struct<a:int>, dt string")
	g.putSource("good/1.parquet", "id bigint", `[[1]]`)
	for _, c := range []struct {
		name, columns, rows string
		code                evolution.Code
		says                string
	}{
		{"a/1.parquet", "id bigint", `[[2], [1]]`, evolution.DuplicateKey, "row 2 of s3://lake/a/1.parquet repeats row 1 of s3://lake/good/1.parquet"},
		{"b/1.parquet", "id bigint", `[[2], [null], [99999999999]]`, evolution.ValueDoesNotFit, "In row 3 of s3://lake/b/1.parquet, id"},
		{"c/1.parquet", "dt string", `[["x"]]`, evolution.InvalidRow, "In row 1 of s3://lake/c/1.parquet, the key column id"},
		{"d/1.parquet", "id int, s struct<b:date>", `[[2, null]]`, evolution.UnknownPath, "Add b:date"},
		{"e/1.parquet", "id int, s int", `[[2, 1]]`, evolution.IncompatibleType, "s is stored as int"},
		{"f/id=x/1.parquet", "dt string", `[["x"]]`, evolution.PartitionValue, "id does not convert"},
		{"g/day=1/1.parquet", "id int", `[[2]]`, evolution.UnknownPath, `{ name = "day", type = "string" }`},
		{"h/1.parquet", "id int, ID int", `[[2, 3]]`, evolution.AmbiguousName, "twice"},
	} {
		g.putSource(c.name, c.columns, c.rows)
		g.refuseLoad(g.fromFolders(rows.Upsert, "id", "good", c.name[:1]), c.code, c.says)
	}
	g.PutBytes(store.Join(g.Root, "text/1.csv"), []byte("id,name\n1,Ann\n"))
	g.refuseLoad(g.fromFolders(rows.Upsert, "id", "text"), evolution.UnreadableFile, "move it out of the sources")
	g.refuseLoad(g.fromFolders(rows.Replace, "id", "good", "mistyped"), evolution.NoRows, "s3://lake/mistyped")
	g.refuseLoad(g.fromFolders(rows.Upsert, "id", "orders/raw"), evolution.InvalidSetting, "its own files")
	wantSaid(t, strings.Join(must(g.process(nil).PlanLoad(ctx, g.fromFolders(rows.Upsert, "id", "mistyped"), nil)).Notes, " "), "no data files")
}

func TestSourceFilesAreAppendedOnce(t *testing.T) {
	eachTarget(t, loggedLoads, func(t *testing.T, g target) {
		const columns = "id int, name string"
		remove := func(name string) { g.Must(g.Store.Delete(ctx, must(g.Store.Stat(ctx, store.Join(g.Root, name))))) }
		g.become(people)
		l := g.fromFolders(rows.Append, "", "raw")
		g.putSource("raw/dt=a/1.parquet", columns, `[[1,"Ann"]]`)
		g.putSource("raw/dt=b/1.parquet", columns, `[[1,"Ann"]]`)
		g.load(l, "insert 2")

		g.putSource("raw/dt=a/1.parquet", columns, `[[1,"Ann"]]`)
		g.wantCounts(l, "") // It is written again as it was.
		g.putSource("raw/dt=a/moved.parquet", columns, `[[1,"Ann"]]`)
		remove("raw/dt=a/1.parquet")
		g.wantCounts(l, "")

		g.putSource("raw/dt=b/1.parquet", columns, `[[2,"Bo"]]`)
		g.refuseLoad(l, evolution.SourceChanged, "raw/dt=b/1.parquet", "new names")
		g.putSource("raw/dt=b/2.parquet", columns, `[[2,"Bo"]]`)
		remove("raw/dt=b/1.parquet")
		g.load(l, "insert 1")
		g.wantStored("id name dt", `[[1,"Ann","a"], [1,"Ann","b"], [2,"Bo","b"]]`)

		g.become("id string, dt string", drop("name"))
		g.wantCounts(l, "")
	})
}

func TestAParquetTableTakesOneFileAtATime(t *testing.T) {
	kind := parquetLoads
	kind.partitioned = true
	g := target{onDisk(t), kind}
	g.become(people)
	g.refuseLoad(g.fromCSV(rows.Upsert, "id", peopleBefore), evolution.NotAtomic, "partitions (2)")
	g.refuseLoad(g.fromCSV(rows.Upsert, "id", "id,dt;1,"), evolution.InvalidRow, "empty")
	g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;1,Ann,a/b"), "insert 1")
	g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;1,Ann,a/b;2,Bo,a/b"), "insert 1")
	g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;1,Anne,a/b;2,Bob,a/b"), "update 2")
	g.load(g.fromCSV(rows.Upsert, "id", "id,name;3,Cy"), "insert 1")
	g.wantPartitions("__HIVE_DEFAULT_PARTITION__", "a/b")
	g.want(`[[1,"Anne"], [2,"Bob"], [3,"Cy"]]`)
	g.WantSettled(g.declare(people))

	g.Put(g.url("dt=a%2Fb/other.parquet"), "id bigint, name string, extra int", `[[4,"Di",1], [5,"Ed",2]]`)
	g.refuseLoad(g.fromCSV(rows.Upsert, "id", "id,dt;1,a/b;4,a/b"), evolution.NotAtomic, "files (2)")
	g.refuseLoad(g.fromCSV(rows.Upsert, "id", "id,dt;4,a/b"), evolution.UnknownPath, "would lose extra")
	g.refuseLoad(g.fromFolders(rows.Append, "", "raw"), evolution.NotAtomic, "key_columns")
	g.Put(g.url("dt=new/other.parquet"), "id bigint", `[[6]]`)
	g.refuseLoad(g.fromCSV(rows.Upsert, "id", "id;6"), evolution.UnsupportedTable, "Register them")
}

func TestHudiIsNotLoaded(t *testing.T) {
	g := target{inMemory(t), parquetLoads}
	g.become(people)
	g.edit(func(entry *catalog.Table) { entry.Parameters["spark.sql.sources.provider"] = "hudi" })
	l := g.fromCSV(rows.Upsert, "id", peopleBefore)
	g.refuseLoad(l, evolution.UnsupportedTable, "only Hudi's own writer")
}

// The sizes cross pages, batches and partitions, in columns that are nested and flat.
func TestALargerLoadKeepsEveryOtherRow(t *testing.T) {
	const columns, n = "id bigint, text string, items array<struct<k:string,v:array<int>>>, dt string", 9000
	row := func(id int, version string) []any {
		items := []any{}
		for k := range id % 4 {
			items = append(items, map[string]any{"k": fmt.Sprint(version, id, "-", k), "v": slices.Repeat([]any{id}, k)})
		}
		return []any{id, strings.Repeat(fmt.Sprint(id), id%7), items, fmt.Sprint(id % 3)}
	}
	var first, second, want [][]any
	for id := range n {
		first, want = append(first, row(id, "old")), append(want, row(id, "old"))
		if id%50 == 1 {
			second, want[id] = append(second, row(id, "new")), row(id, "new")
		}
	}
	g := target{inMemory(t), icebergLoads}
	g.become(columns)
	smallPages := parquetkit.Properties(parquet.WithDataPageSize(2000), parquet.WithMaxRowGroupLength(5000))
	g.putSource("first/1.parquet", columns, string(must(json.Marshal(first))), smallPages)
	g.putSource("second/1.parquet", columns, string(must(json.Marshal(second))), parquetkit.NoDictionary())
	g.load(g.fromFolders(rows.Upsert, "id", "first"), "insert 9000")
	g.load(g.fromFolders(rows.Upsert, "id", "second"), "update 180")
	wantSame(t, "the table", spell(g.stored("id text items dt")), spell(want))
}
