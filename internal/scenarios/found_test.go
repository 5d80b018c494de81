package scenarios

import (
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

func TestDiscovery(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("dt=1/a.parquet"), "n int", `[[1]]`)
		l.Apply(l.spec("n int", "dt int", discovery(evolution.Never)))
		l.change(l.spec("n int", "dt int"))
		l.wantPartitions()
		always := discovery(evolution.Always)
		l.change(l.spec("n int", "dt int", always), "repair unregistered partitions")

		l.Put(l.url("DT=2/deeper/a.parquet"), "n int", `[[2]]`)
		l.PutBytes(l.url("dt=3/_SUCCESS"), nil)
		l.change(l.spec("n bigint", "dt int", always), "widen n: int -> bigint", "repair unregistered partitions")
		l.wantPartitions("1", "2")
		l.want(`[[1], [2]]`)

		l.Put(l.url("dt=today/a.parquet"), "n bigint", `[[3]]`)
		l.refuse(l.spec("n bigint", "dt int", always), evolution.PartitionValue, "dt=today")
	})
}

func TestTwoFoldersForOnePartition(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	l.Put(l.url("at=10:30/a.parquet"), "n int", `[[1]]`)
	l.Put(l.url("at=10%3A30/a.parquet"), "n int", `[[2]]`)
	l.refuse(l.spec("n int", "at string"), evolution.PartitionValue, "10:30", "10%3A30")
}

func TestRetypingAPartitionKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		value, to string
		fits      bool
	}{
		{"2024-01-02", "date", true}, {"007", "int", true}, {"-1.50", "decimal(3,2)", true}, {"__HIVE_DEFAULT_PARTITION__", "int", true},
		{"2024-01-02 03%3A04%3A05.5", "timestamp", true}, {"TRUE", "boolean", true},
		{"latest", "date", false}, {"300", "tinyint", false}, {"long", "varchar(3)", false},
		// These convert, but a partition's value keeps its text, and engines read only Hive's own spelling.
		{"1.0", "int", false}, {"1e2", "int", false}, {" 1", "int", false}, {"2024-01-02T00%3A00%3A00", "date", false}, {"20240102", "date", false},
		{"2024-01-02T03%3A04%3A05Z", "timestamp", false}, {"1", "boolean", false},
	} {
		t.Run(c.value+" to "+c.to, func(t *testing.T) {
			l := inMemory(t)
			l.Put(l.url("k="+c.value+"/a.parquet"), "n int", `[[1]]`)
			l.Apply(l.spec("n int", "k string"))
			defer l.keeps(l.Location())()
			if to := l.spec("n int", "k "+c.to, noBackup); c.fits {
				l.change(to, "update k: string -> "+c.to)
			} else {
				l.refuse(to, evolution.PartitionValue, "k="+c.value)
			}
			l.want(`[[1]]`)
		})
	}
}

func TestPartitionsInOtherPlaces(t *testing.T) {
	t.Parallel()
	for _, work := range []string{"", "s3://lake/work"} {
		l := inMemory(t)
		l.Put(l.url("dt=1/a.parquet"), "n int, x int", `[[1, 0]]`)
		l.Apply(l.spec("n int, x int", "dt string"))
		places := map[string]string{"2": "s3://lake/imports/day two/", "3": "s3a://archive/orders/3", "4": l.url("_moved/4"), "5": "s3://whole-bucket"}
		for value, location := range places {
			l.Put(strings.Replace(strings.TrimSuffix(location, "/"), "s3a:", "s3:", 1)+"/a.parquet", "n int, x int", "[["+value+", 0]]")
			l.register(location, value)
		}
		l.Put("s3://archive/orders/30/a.parquet", "n int, x int", `[[30, 0]]`)
		untouched := l.keeps("s3://archive/orders/30")
		to := l.named("orders").spec("n string", "dt string", drop("x"), backupTable("before"))
		to.Policy.WorkLocation = work
		l.change(to, "widen n: int -> string", "drop x: int")
		l.want(`[["1"], ["2"], ["3"], ["4"], ["5"]]`)
		l.named("before").want(`[[1, 0], [2, 0], [3, 0], [4, 0], [5, 0]]`)
		for _, p := range l.partitions()[1:] {
			if p.Storage.Location != places[p.Values[0]] {
				t.Errorf("partition %s is now at %s", p.Values, p.Storage.Location)
			}
		}
		if untouched(); len(l.contents("s3://archive")) != 2 || len(l.contents("s3://whole-bucket")) != 1 {
			t.Error("work files are left in another bucket")
		}
	}
}

func TestAProjectionLeavesItsNeighbours(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		template, own, neighbour string
		settings                 []string
	}{
		"integer":         {"data/${k}/", "data/007", "data/2024_old", []string{"type", "integer", "range", "1,9", "digits", "3"}},
		"enum":            {"data/${k}", "data/eu.west", "data/eu-west", []string{"type", "ENUM", "values", "us, eu.west"}},
		"date":            {"data/${k}/", "data/2024/01/02", "data/returns/01/02", []string{"type", "date", "format", "yyyy/MM/dd"}},
		"date with words": {"data/${k}/", "data/d2024-Jan", "data/e2024-Jan", []string{"type", "date", "format", "'d'yyyy-MMM"}},
		"injected":        {"data/${k}/orders/", "data/acme/orders", "data/acme/orders_v2", []string{"type", "injected"}},
		"part of a name":  {"data/day-${k}-eu/", "data/day-1-eu", "data/day-1-us", []string{"type", "integer"}},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, l lake) {
				projection := with(parameters("projection.enabled", "true", "storage.location.template", l.Root+"/"+c.template))
				for i := 0; i < len(c.settings); i += 2 {
					projection = append(projection, parameters("projection.k."+c.settings[i], c.settings[i+1]))
				}
				own := l.Root + "/" + c.own + "/a.parquet"
				l.Put(own, "n int", `[[1]]`)
				l.Put(l.Root+"/"+c.neighbour+"/a.parquet", "n int", `[[2]]`)
				l.PutBytes(l.Root+"/"+c.neighbour+"/_delta_log/0.json", []byte("{}"))
				defer l.keeps(l.Root + "/" + c.neighbour)()
				l.Apply(l.spec("n int", "k string", projection...))
				l.change(l.spec("n string", "k string", projection...), "widen n: int -> string")
				if _, rows := l.Decode(own); rows[0]["n"] != "1" {
					t.Errorf("the table's own file has %v", rows)
				}
				l.change(l.spec("n string", "k string", append(projection, truncate)...), "truncate sales.orders")
				if left := l.Files(l.Root + "/" + c.own); len(left) > 0 {
					t.Errorf("a truncate left %v", left)
				}
			})
		})
	}
}

func TestAProjectionWithoutATemplate(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		projection := parameters("projection.enabled", "true", "projection.dt.type", "injected")
		l.Put(l.url("dt=1/a.parquet"), "n int", `[[1]]`)
		l.Apply(l.spec("n int", "dt string", projection))
		l.change(l.spec("n string", "dt string", projection, discovery(evolution.Always)), "widen n: int -> string")
		l.wantPartitions()
		if _, rows := l.Decode(l.url("dt=1/a.parquet")); rows[0]["n"] != "1" {
			t.Errorf("the file has %v", rows)
		}
	})
}

func TestAProjectionAndTheColumnsChangeOneAtATime(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	template := func(folder string) setting {
		return parameters("projection.enabled", "true", "projection.dt.type", "integer", "storage.location.template", "s3://lake/"+folder+"/${dt}")
	}
	l.Put("s3://lake/old/1/a.parquet", "n int", `[[1]]`)
	l.Put("s3://lake/new/1/a.parquet", "n int", `[[2]]`)
	l.Apply(l.spec("n int", "dt string", template("old")))
	defer l.keeps("s3://lake/old")()
	l.refuse(l.spec("n string", "dt string", template("new")), evolution.InvalidSetting, "projection")
	l.change(l.spec("n int", "dt string", template("new")), "update parameter storage.location.template")
	l.change(l.spec("n string", "dt string", template("new")), "widen n: int -> string")
	l.want(`[["2"]]`)
}

func TestBackupTable(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("a.parquet"), "a int, b int, c int", `[[1, 2, 3]]`)
		l.Apply(l.spec("a int, b int, c int", ""))
		l.Apply(l.named("taken").spec("x int", ""))
		l.refuse(l.spec("a int, b int", "", autoShrink, backupTable("taken")), evolution.TableExists, "sales.taken")
		l.refuse(l.spec("a int, b int", "", autoShrink, backupTable("orders")), evolution.TableExists, "sales.orders")
		l.Apply(l.spec("a int, b int", "", autoShrink, backupTable("Before")))
		l.named("before").want(`[[1, 2, 3]]`)
		l.Apply(l.spec("a int", "", autoShrink, backupTable("before")))
		l.named("before").want(`[[1, 2]]`)
		l.want(`[[1]]`)

		inside := l.spec("a smallint", "")
		inside.Backup.Location = l.url("backups")
		l.refuse(inside, evolution.InvalidSetting, "backups")
	})
}

func TestABucketedTable(t *testing.T) {
	t.Parallel()
	for name, bucket := range map[string]func(*catalog.Table){
		"Hive":  func(e *catalog.Table) { e.Storage.Buckets, e.Storage.BucketColumns = 2, []string{"ID"} },
		"Spark": func(e *catalog.Table) { e.Parameters["spark.sql.sources.schema.bucketCol.0"] = "Id" },
	} {
		t.Run(name, func(t *testing.T) {
			l := inMemory(t)
			l.Put(l.url("000001_0"), "id int, n int", `[[1, 2]]`)
			l.Apply(l.spec("id int, n int", ""))
			l.edit(bucket)
			l.refuse(l.spec("id bigint, n int", ""), evolution.PinnedColumn, "bucket")
			l.change(l.spec("id int, n string", ""), "widen n: int -> string")
			if l.want(`[[1, "2"]]`); l.Files(l.Location())[0].URL != l.url("000001_0") {
				t.Error("the file has lost the name that gives its bucket")
			}
		})
	}
}

func TestATableThatIsReadByPosition(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	l.Apply(l.spec("id int", ""))
	l.edit(func(e *catalog.Table) { e.Storage.Serde.Parameters["parquet.column.index.access"] = "True" })
	l.Put(l.url("a.parquet"), "_col0 int", `[[1]]`)
	defer l.keeps(l.Location())()
	l.refuse(l.spec("n int, id int", ""), evolution.UnsupportedTable, "position")
	l.change(l.spec("id int", "", describe("Orders"), backfill(evolution.Always)), "update description")
}

func TestEntriesThatAreNotOurs(t *testing.T) {
	t.Parallel()
	for says, change := range map[string]func(*catalog.Table){
		"view":          func(e *catalog.Table) { e.Type = "VIRTUAL_VIEW" },
		"OpenCSVSerde":  func(e *catalog.Table) { e.Storage.Serde.Library = "org.apache.hadoop.hive.serde2.OpenCSVSerde" },
		"symlink":       func(e *catalog.Table) { e.Storage.InputFormat = "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat" },
		"transactional": func(e *catalog.Table) { e.Parameters["transactional"] = "true" },
		"location":      func(e *catalog.Table) { e.Storage.Location = "hdfs://cluster/orders" },
		// Spark leaves this when it cannot describe a table in Hive's terms.
		"s3://lake/real": func(e *catalog.Table) {
			e.Parameters["spark.sql.sources.provider"], e.Storage.Serde.Parameters["path"] = "parquet", "s3://lake/real"
		},
	} {
		t.Run(says, func(t *testing.T) {
			l := inMemory(t)
			l.Apply(l.spec("id int", ""))
			l.edit(change)
			l.refuse(l.spec("id int", "", describe("Orders")), evolution.UnsupportedTable, says)
		})
	}
}

func TestStaleStatisticsAreRemoved(t *testing.T) {
	t.Parallel()
	l, glue := onGlue(t)
	const columns = "kept int, retyped int, renamed int, dropped int"
	l.Put(l.url("dt=1/a.parquet"), columns, `[[1, 2, 3, 4]]`)
	l.Apply(l.spec(columns, "dt string"))
	places := [][]string{nil, {"1"}}
	for _, partition := range places {
		l.Must(glue.SetStatistics("sales", "orders", partition, l.Fields(columns).Names()...))
	}
	l.Apply(l.spec("kept int, retyped string, other int", "dt string", rename("renamed", "other"), drop("dropped")))
	for _, partition := range places {
		wantSame(t, "the list of statistics", glue.Statistics("sales", "orders", partition), []string{"kept"})
	}
}

func TestANewLocationMovesNoData(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("a.parquet"), "n int", `[[1]]`)
		l.Put(l.Root+"/second/a.parquet", "n int", `[[2]]`)
		l.Put(l.Root+"/third/a.parquet", "n int", `[[3]]`)
		l.Apply(l.spec("n int", ""))
		defer l.keeps(l.Location(), l.Root+"/second")()
		wantSaid(t, l.change(l.spec("n int", "", at(l.Root+"/second")), "update location"), "No data moves")
		l.want(`[[2]]`)
		l.change(l.spec("n string", "", at(l.Root+"/third")), "widen n: int -> string", "update location")
		l.want(`[["3"]]`)
	})
}

func TestARefusedChangeLeavesTheLocation(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	l.Put(l.url("a.parquet"), "n string", `[["1"]]`)
	l.Put("s3://lake/second/a.parquet", "n string", `[["two"]]`)
	l.Apply(l.spec("n string", ""))
	to := l.spec("n int", "", at("s3://lake/second"))
	plan, _, _ := l.plan(to)
	_, err := l.Process(nil).Update(ctx, to, plan)
	wantRefusal(t, err, evolution.ValueDoesNotFit)
	l.want(`[["1"]]`)
}
