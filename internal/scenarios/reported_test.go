package scenarios

import (
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// These are situations that people have reported with other tools. Numbers 12, 13 and 18 are among the changes.

func TestScenario01UnnamedParametersSurvive(t *testing.T) {
	t.Parallel()
	l, _ := onGlue(t)
	l.Put(l.url("a.parquet"), "id int", `[[1]]`)
	l.Apply(l.spec("id int", "", parameters("team", "sales")))
	l.edit(func(e *catalog.Table) {
		e.Owner, e.Retention, e.Parameters["theirs"] = "hadoop", 7, "1"
		e.Storage.Serde.Parameters["theirs"], e.Storage.Parameters = "2", map[string]string{"theirs": "3"}
		e.Storage.Columns[0].Parameters, e.Storage.Columns[0].Comment = map[string]string{"theirs": "4"}, "Theirs"
	})
	want := l.Entry()
	l.change(l.spec("id int", "", describe("Orders")), "update description")
	l.change(l.spec("key bigint", "", rename("id", "key")), "rename id -> key", "widen key: int -> bigint")
	got := l.Entry()
	want.Description, want.Version, want.Storage.Columns[0].Name, want.Storage.Columns[0].Type = "Orders", got.Version, "key", "bigint"
	want.Parameters[table.HistoryParameter] = got.Parameters[table.HistoryParameter]
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the entry is\n%+v\nwant\n%+v", got, want)
	}
}

func TestScenario02OtherFormatsAreNotParquet(t *testing.T) {
	t.Parallel()
	for _, log := range []string{"_delta_log/00000000000000000000.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json",
		"dt=1/_delta_log/00000000000000000000.json", "dt=1/.hoodie_partition_metadata"} {
		t.Run(log, func(t *testing.T) {
			l := inMemory(t)
			l.Put(l.url("dt=1/a.parquet"), "id int", `[[1]]`)
			l.Apply(l.spec("id int", "dt string"))
			l.PutBytes(l.url(log), []byte("{}"))
			l.refuse(l.spec("id bigint", "dt string"), evolution.FormatMismatch, log)
			l.refuse(l.spec("id bigint", "dt string", onDrift(evolution.IgnoreDrift)), evolution.FormatMismatch, log)
			l.refuse(l.named("new").spec("id bigint", "dt string", at(l.Location())), evolution.FormatMismatch, log)
		})
	}
	l := inMemory(t)
	l.Apply(l.spec("id int", ""))
	l.edit(func(e *catalog.Table) { e.Parameters["table_type"] = "iceberg" })
	l.refuse(l.spec("id bigint", ""), evolution.FormatMismatch, `format = "iceberg"`)
}

func TestScenario04ManyPartitionsAndAnIndex(t *testing.T) {
	t.Parallel()
	const partitions = 1000
	l, glue := onGlue(t)
	for i := range partitions {
		if i%20 == 0 {
			l.Put(l.url(fmt.Sprintf("dt=%d/a.parquet", i)), "id int, x int", `[[1, 2]]`)
		}
	}
	l.Apply(l.spec("id int, x int", "dt int"))
	var empty []catalog.Partition
	for i, storage := 0, l.Entry().Storage; i < partitions; i++ {
		storage.Location = l.url(fmt.Sprintf("dt=%d", i))
		empty = append(empty, catalog.Partition{Values: []string{fmt.Sprint(i)}, Storage: storage})
	}
	l.Must(l.Catalog.CreatePartitions(ctx, l.ID, empty))
	l.Must(lakekit.AddIndex(ctx, l.Catalog, l.ID))
	for _, columns := range []string{"id int, x int, y int", "id bigint, y int"} {
		glue.ResetCalls()
		versions, before := glue.ArchivedVersions("sales", "orders"), must(strconv.Atoi(l.Entry().Version))
		must(l.Process(nil).Apply(ctx, l.spec(columns, "dt int", autoShrink)))
		calls := countCalls(glue)
		if updates := must(strconv.Atoi(l.Entry().Version)) - before; updates != calls["UpdateTable"]-1 {
			t.Errorf("%d updates took effect, want all but the one that tries the right to them", updates)
		}
		t.Logf("to %s: %v", columns, calls)
		if calls["DeleteTable"]+calls["CreateTable"]+calls["BatchDeletePartition"] > 0 || calls["UpdateTable"] > 4+1 || calls["BatchUpdatePartition"] > 2*partitions/100 {
			t.Errorf("too many calls: %v", calls)
		}
		if more := glue.ArchivedVersions("sales", "orders") - versions; more != 1 {
			t.Errorf("%d versions were archived", more)
		}
		l.wantColumns(columns)
	}
	if indexes := must(l.Catalog.Indexes(ctx, l.ID)); len(l.partitions()) != partitions || len(indexes) != 1 {
		t.Errorf("%d partitions and the indexes %v are left", len(l.partitions()), indexes)
	}
	l.refuse(l.spec("id bigint, y int", "dt bigint"), evolution.PinnedColumn, "by_day")
}

func countCalls(glue *gluefake.Server) map[string]int {
	counts := map[string]int{}
	for _, c := range glue.Calls() {
		counts[c.Operation]++
	}
	return counts
}

func TestScenario06StringToTimestamp(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("dt=1/a.parquet"), "at string", `[["2024-01-01 10:00:00"]]`)
		l.Put(l.url("dt=2/b.parquet"), "at string", `[["2024-01-02T10:00:00Z"], [null], ["teatime"]]`)
		l.Put(l.url("dt=3/c.parquet"), "at string", `[["2024-01-03"]]`)
		l.Apply(l.spec("at string", "dt string"))
		to := l.spec("at timestamp", "dt string")
		if message := l.refuse(to, evolution.ValueDoesNotFit, "dt=2/b.parquet", "row 3"); strings.Contains(message, "teatime") {
			t.Errorf("the refusal gives the value: %s", message)
		}
		l.Put(l.url("dt=2/b.parquet"), "at string", `[["2024-01-02T10:00:00Z"], [null]]`)
		l.change(to, "narrow at: string -> timestamp")
		l.wantColumns("at timestamp")
		l.want(`[["2024-01-01 10:00:00"], ["2024-01-02 10:00:00"], [null], ["2024-01-03 00:00:00"]]`)
	})
}

func TestScenario07AFieldBetweenTwoInEveryPartition(t *testing.T) {
	t.Parallel()
	l, _ := onGlue(t)
	var want []string
	for i := range 250 {
		l.Put(l.url(fmt.Sprintf("dt=%d/a.parquet", i)), "s struct<a:int,c:int>", fmt.Sprintf(`[[{"a": 0, "c": %d}]]`, i))
		want = append(want, fmt.Sprintf(`[{"a": 0, "b": null, "c": %d}]`, i))
	}
	l.Apply(l.spec("s struct<a:int,c:int>", "dt int"))
	l.change(l.spec("s struct<a:int,b:int,c:int>", "dt int"), "add s.b: int")
	l.wantColumns("s struct<a:int,b:int,c:int>")
	l.want("[" + strings.Join(want, ",") + "]")
}

func TestScenario08SubsetsOfAnArrayOfStructs(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		const all = "l array<struct<a:int,b:string,c:int>>"
		l.Put(l.url("dt=1/a.parquet"), "l array<struct<c:int,a:int>>", `[[[{"a": 1, "c": 3}]]]`)
		l.Put(l.url("dt=2/a.parquet"), "l array<struct<B:string>>", `[[[{"b": "x"}, null]]]`)
		l.Apply(l.spec(all, "dt string"))
		l.want(`[[[{"a": 1, "b": null, "c": 3}]], [[{"a": null, "b": "x", "c": null}, null]]]`)
		l.WantSettled(l.spec(all, "dt string", backfill(evolution.Always)))
	})
}

func TestScenario09PartitionsWithAnOldType(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		s := l.spec("n bigint", "dt string")
		l.Put(l.url("dt=1/a.parquet"), "n bigint", `[[1]]`)
		l.Apply(s)
		stale := l.partitions()
		stale[0].Storage.Columns, stale[0].Parameters = []catalog.Column{{Name: "n", Type: "int"}}, map[string]string{"theirs": "1"}
		l.Must(l.Catalog.UpdatePartitions(ctx, l.ID, stale))
		defer l.keeps(l.Location())()
		l.change(s, "repair partition columns")
		l.want(`[[1]]`)
		if got := l.partitions()[0].Parameters; !maps.Equal(got, stale[0].Parameters) {
			t.Errorf("the partition's parameters are %v", got)
		}
	})
}

func TestScenario10ACrawlerIsNoDrift(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		s := l.spec("n bigint, s struct<a:int>", "dt string")
		l.Apply(s)
		l.edit(func(e *catalog.Table) {
			e.Parameters["UPDATED_BY_CRAWLER"], e.Storage.Location = "daily", e.Storage.Location+"/"
			e.Storage.Columns[1].Type = "struct<A:int>"
		})
		l.Put(l.url("dt=1/a.parquet"), "n bigint, s struct<a:int>", `[[1, null]]`)
		l.register(l.url("dt=1")+"/", "1")
		l.change(s)
	})
}

func TestScenario11OnlyTheFileThatNeedsIt(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("old.parquet"), "amount decimal(10,3)", `[["1234567.891"]]`)
		l.Apply(l.spec("amount decimal(10,3)", ""))
		l.Put(l.url("new.parquet"), "amount decimal(28,6)", `[["0.000001"]]`)
		defer l.keeps(l.url("new.parquet"))()
		l.change(l.spec("amount decimal(28,6)", "", noBackup), "widen amount: decimal(10,3) -> decimal(28,6)")
		l.want(`[["1234567.891000"], ["0.000001"]]`)
	})
}

func TestScenario14OneFileWithAnotherType(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		s := l.spec("code string", "", noBackup)
		l.Put(l.url("good.parquet"), "code string", `[["007"]]`)
		l.Apply(s)
		l.Put(l.url("odd.parquet"), "code bigint", `[[8]]`)
		defer l.keeps(l.url("good.parquet"))()
		notes := l.change(s, "repair code: widen bigint -> string")
		if wantSaid(t, notes, "odd.parquet"); strings.Contains(notes, "good.parquet") {
			t.Errorf("the plan names a file that conforms: %s", notes)
		}
		l.want(`[["007"], ["8"]]`)
	})
}

func TestScenario15ATemplateOutsideTheLocation(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		projection := func(folder string) setting {
			return parameters("projection.enabled", "TRUE", "projection.dt.type", "injected", "storage.location.template", l.Root+folder)
		}
		l.Put(l.Root+"/raw/2024/a.parquet", "n int", `[[1]]`)
		l.Apply(l.spec("n int", "dt string", projection("/raw/${dt}")))
		l.change(l.spec("n bigint", "dt string", projection("/raw/${dt}")), "widen n: int -> bigint")
		l.want(`[[1]]`)
		l.wantPartitions()

		l.Apply(l.spec("n bigint", "dt string", projection("/misspelt/${dt}")))
		_, estimate, err := l.plan(l.spec("n string", "dt string"))
		l.Must(err)
		wantSaid(t, strings.Join(estimate.Notes, "\n"), "No files were found")
	})
}

func TestScenario16SparksSchemaFollows(t *testing.T) {
	t.Parallel()
	const key = "spark.sql.sources.schema"
	field := func(name, typ, metadata string) string {
		return fmt.Sprintf(`{"name":%q,"type":%q,"nullable":true,"metadata":{%s}}`, name, typ, metadata)
	}
	spark := func(fields ...string) string { return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}` }
	id, dt := field("orderId", "integer", ""), field("dt", "string", "")
	old := spark(id, field("zip", "integer", `"comment":"Theirs"`), dt)
	for name, stored := range map[string]map[string]string{
		"whole":    {key: old},
		"in parts": {key + ".numParts": "2", key + ".part.0": old[:40], key + ".part.1": old[40:]},
	} {
		t.Run(name, func(t *testing.T) {
			l := inMemory(t)
			l.Put(l.url("dt=1/a.parquet"), "orderId int, zip int", `[[1, 2]]`)
			l.Apply(l.spec("orderid int, zip int", "dt string"))
			l.edit(func(e *catalog.Table) {
				maps.Copy(e.Parameters, stored)
				e.Parameters["spark.sql.statistics.colStats.zip.max"], e.Parameters["spark.sql.statistics.colStats.orderId.max"] = "2", "1"
				e.Parameters["spark.sql.sources.provider"], e.Storage.Serde.Parameters["path"] = "parquet", "s3a://lake/orders"
			})
			l.Apply(l.spec("orderid int, code bigint, note string", "dt string", rename("zip", "code")))
			e := l.Entry()
			got := e.Parameters[key] + e.Parameters[key+".part.0"] + e.Parameters[key+".part.1"]
			want := spark(id, field("code", "long", `"comment":"Theirs"`), field("note", "string", ""), dt)
			wantSame(t, "Spark's schema", spell(parseRows("[["+got+"]]")), spell(parseRows("[["+want+"]]")))
			if e.Storage.Serde.Parameters["path"] != "s3a://lake/orders" || e.Parameters["spark.sql.statistics.colStats.zip.max"] != "" ||
				e.Parameters["spark.sql.statistics.colStats.orderId.max"] != "1" {
				t.Errorf("the serde has %v, and the table %v", e.Storage.Serde.Parameters, e.Parameters)
			}
		})
	}
}

func TestScenario17DroppedValuesStayGone(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("a.parquet"), "id int, email string", `[[1, "ann@example.com"]]`)
		l.Apply(l.spec("id int, email string", ""))
		l.change(l.spec("id int", "", drop("email"), backfill(evolution.Never), onDrift(evolution.IgnoreDrift)), "drop email: string")
		l.change(l.spec("id int, email string", "", backfill(evolution.Never)), "add email: string")
		l.want(`[[1, null]]`)
	})
}

func TestScenario19ARenameADropAndAnAddInOneMigration(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("a.parquet"), "a int, b int", `[[1, 2]]`)
		l.Apply(l.spec("a int, b int", ""))
		original := l.contents(l.Location())
		l.change(l.spec("x int, c int", "", rename("a", "x"), drop("b"), fill("c", "3")), "rename a -> x", "add c: int", "drop b: int")
		l.want(`[[1, 3]]`)
		if files, backups := l.Files(l.Location()), must(l.Store.Folders(ctx, l.Root+"/backups/sales.orders")); len(files) != 1 || len(backups) != 1 ||
			files[0].URL != l.url("a.parquet") || !maps.Equal(l.backedUp(), original) {
			t.Errorf("the files are %v, and the backups %v", files, backups)
		}
	})
}
