package scenarios

import (
	"maps"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

func TestCreateBringsFilesToTheSchema(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("y=2023/m=12/old.parquet"), "ID int, zip string, extra string, gone void", `[[1, "0150", "kept", null]]`)
		l.Put(l.url("y=2024/m=01/new.parquet"), "id bigint, postcode string, n int, gone date", `[[2, "0151", null, null]]`)
		l.Put(l.url("stray.parquet"), "id bigint, postcode string, n int, gone date", `[[3, null, null, null]]`)
		defer l.keeps(l.url("y=2024"))()
		notes := l.change(l.spec("id bigint, postcode string, n int, gone date", "y int, m string", rename("zip", "postcode"), fill("n", "9"), noBackup, autoShrink),
			"create sales.orders", "add id: bigint", "add postcode: string", "add n: int", "add gone: date")
		wantSaid(t, notes, "stray.parquet")
		l.wantPartitions("2023,12", "2024,01")
		l.want(`[[1, "0150", 9, null], [2, "0151", null, null]]`)
		if _, rows := l.Decode(l.url("y=2023/m=12/old.parquet")); rows[0]["extra"] != "kept" {
			t.Errorf("an undeclared column is lost: %v", rows)
		}
	})
}

func TestCreateRefuses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, stored, rows, declared string
		with                         []setting
		code                         evolution.Code
		says                         string
	}{
		{"a narrowing, though the values fit", "n bigint", `[[1]]`, "n int", nil, evolution.CreateWouldNarrow, "Declare it as bigint first"},
		{"a narrowing that may null", "n string", `[["x"]]`, "n int", with(nulling("n")), evolution.CreateWouldNarrow, "as string first"},
		{"fewer whole digits", "n decimal(10,1)", `[["1.0"]]`, "n decimal(10,3)", nil, evolution.CreateWouldNarrow, "as decimal(12,3) first"},
		{"an unsigned integer", "n uint32", `[[1]]`, "n int", nil, evolution.CreateWouldNarrow, "as bigint first"},
		{"no conversion", "n array<int>", `[[[1]]]`, "n int", nil, evolution.IncompatibleType, "array<int>"},
		{"both names", "a int, n int", `[[1, 2]]`, "n int", with(rename("a", "n")), evolution.RenameConflict, "a.parquet"},
		{"a missing key", "a int", `[[1]]`, "a int, n int", with(keys("n")), evolution.KeyColumn, "a.parquet"},
		{"too many bytes", "n int", `[[1]]`, "n bigint", with(maxRewrite(1)), evolution.RewriteTooLarge, "max_rewrite_bytes"},
		{"moving columns that are read by position", "a int", `[[1]]`, "n int", with(parameters("parquet.column.index.access", "true")), evolution.UnsupportedTable, "position"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := inMemory(t)
			l.Put(l.url("a.parquet"), c.stored, c.rows)
			s := l.spec(c.declared, "", c.with...)
			l.refuse(s, c.code, c.says)
			_, err := l.Process(l.readOnly).Create(ctx, s)
			wantRefusal(t, err, c.code, c.says)
		})
	}
}

func TestCreateRefusesAnotherTablesName(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	l.Apply(l.spec("n int", ""))
	_, err := l.Process(l.readOnly).Create(ctx, l.spec("n int", ""))
	wantRefusal(t, err, evolution.TableExists, "import")
}

func TestBackfillModesAndLateFiles(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Apply(l.spec("id int, n int", ""))
		l.Put(l.url("late.parquet"), "id int", `[[1]]`)
		l.change(l.spec("id int, n int", "", fill("n", "7")))
		l.want(`[[1, null]]`)
		l.change(l.spec("id int, n int", "", fill("n", "7"), backfill(evolution.Always)), "repair n: add")
		l.want(`[[1, 7]]`)
	})
}

func TestARepairBacksUpOnlyWhatLosesValues(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		settings := with(drop("email"), rename("no", "id"))
		l.Put(l.url("good.parquet"), "id int", `[[1]]`)
		l.Apply(l.spec("id int", "", settings...))
		l.Put(l.url("old name.parquet"), "no smallint", `[[2]]`)
		l.Put(l.url("lossy.parquet"), "id bigint, email string", `[[3, "ann@example.com"]]`)
		want := map[string]string{l.url("lossy.parquet"): l.content(l.url("lossy.parquet"))}

		l.refuse(l.spec("id int", "", append(settings, noBackup)...), evolution.BackupRequired, "repair email: drop")
		wantSaid(t, l.change(l.spec("id int", "", append(settings, onDrift(evolution.WarnDrift))...)), "lossy.parquet")
		l.change(l.spec("id int", "", settings...),
			"repair email: drop", "repair id: narrow bigint -> int", "repair id: rename no -> id", "repair id: widen smallint -> int")
		l.want(`[[1], [2], [3]]`)
		if got := l.backedUp(); !maps.Equal(got, want) {
			t.Errorf("the backup has %d files", len(got))
		}
	})
}

func TestARenameOfSomeFiles(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("src=a/1.parquet"), "v int", `[[1]]`)
		l.Put(l.url("src=b/1.parquet"), "v int", `[[2]]`)
		l.Put(l.url("src=c/1.parquet"), "v int", `[[3]]`)
		l.Apply(l.spec("v int", "src string"))
		s := l.spec("net int, gross bigint", "src string", renameIn("v", "net", "src=a"), renameIn("v", "gross", "src=b/*.parquet"))
		l.Apply(s)
		l.want(`[[null, 1, null], [null, null, 2], [3, null, null]]`)
		l.Put(l.url("src=a/2.parquet"), "v int", `[[4]]`)
		l.change(s, "retain v: int", "repair net: rename v -> net")
		l.want(`[[null, 1, null], [null, null, 2], [3, null, null], [null, 4, null]]`)
	})
}

func TestTheHintedRenameMendsAnAddAndARetain(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("old.parquet"), "data string", `[["a"]]`)
		l.Apply(l.spec("data string", ""))
		wantSaid(t, l.change(l.spec("newdata string", ""), "add newdata: string", "retain data: string"), `rename { from = "data", to = "newdata" }`)
		l.Put(l.url("new.parquet"), "newdata string", `[["b"]]`)
		l.change(l.spec("newdata string", "", rename("data", "newdata")), "rename data -> newdata")
		l.want(`[["a"], ["b"]]`)
	})
}

func TestAReplacementKeepsEveryPartition(t *testing.T) {
	t.Parallel()
	projection := parameters("projection.enabled", "true", "projection.dt.type", "injected")
	for name, c := range map[string]struct {
		before func(lake)
		with   []setting
		lost   string
	}{
		"all are found again":  {before: func(lake) {}},
		"no discovery":         {func(lake) {}, with(discovery(evolution.Never)), "dt=1"},
		"another location":     {func(lake) {}, with(at("s3://lake/new")), "dt=1"},
		"one lies elsewhere":   {func(l lake) { l.register("s3://archive/2019", "2019") }, nil, "s3://archive/2019"},
		"one has no files":     {func(l lake) { l.register(l.url("dt=2"), "2") }, nil, "dt=2"},
		"a projection is kept": {project, with(projection), ""},
		"a projection is lost": {project, nil, "projection"},
	} {
		t.Run(name, func(t *testing.T) {
			l := inMemory(t)
			l.Put(l.url("dt=1/a.parquet"), "n int", `[[1]]`)
			l.Apply(l.spec("n int", "dt string"))
			c.before(l)
			next := l.spec("n int", "dt string", c.with...)
			if err := l.Process(l.readOnly).CheckReplacement(ctx, l.ID, next); c.lost == "" {
				l.Must(err)
			} else {
				wantRefusal(t, err, evolution.WouldLose, c.lost)
			}
		})
	}
}

// project has another tool replace the table's partition by a projection.
func project(l lake) {
	l.Must(l.Catalog.DeletePartitions(ctx, l.ID, [][]string{{"1"}}))
	l.edit(func(e *catalog.Table) {
		e.Parameters["projection.enabled"], e.Parameters["projection.dt.type"] = "true", "injected"
	})
}
