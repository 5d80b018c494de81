package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

// computing is a table of a format that computes, in memory, through several applies.
type computing struct {
	lake
	format format
}

func eachComputingFormat(t *testing.T, test func(*testing.T, format)) {
	t.Parallel()
	for _, f := range []format{
		hiveFormat("Parquet", "dt string", inMemory), iceberg2.on("memory", inMemory),
		plainDelta.on("memory", inMemory), mappedDelta.on("memory", inMemory),
	} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

func (f format) seeded(t testing.TB, columns, rows string) computing {
	c := computing{f.open(t), f}
	f.seed(c.lake, c.config(columns), change{from: columns, rows: rows})
	return c
}

func (c computing) config(columns string, settings ...setting) table.Spec {
	s := c.spec(columns, "", settings...)
	c.format.configure(c.lake, &s)
	return s
}

// apply compares the plan's lines, unless none are given, and returns its notes.
func (c computing) apply(s table.Spec, lines ...string) string {
	c.T.Helper()
	plan, estimate, err := c.format.process(c.lake, c.readOnly).Plan(ctx, s)
	c.Must(err)
	if len(lines) > 0 {
		wantSame(c.T, "the plan", evolution.Lines(plan.Changes), lines)
	}
	_, err = c.format.process(c.lake, nil).Apply(ctx, s)
	c.Must(err)
	c.format.wantNoPlan(c.lake, s)
	return strings.Join(slices.Concat(plan.Notes, estimate.Notes), "\n")
}

func (c computing) refuses(s table.Spec, code evolution.Code, says ...string) {
	c.T.Helper()
	_, err := c.format.process(c.lake, c.readOnly).Apply(ctx, s)
	wantRefusal(c.T, err, code, says...)
}

func (c computing) holds(rows string) {
	c.T.Helper()
	wantRows(c.T, "the table", c.format.read(c.lake), rows)
}

func (c computing) lastBackup() setting {
	id := c.Entry().Parameters[table.LastBackupParameter]
	return func(s *table.Spec) { s.Restore = evolution.Trigger{Value: id, Changed: true} }
}

// eachComputedRetype passes over those that a format refuses.
func eachComputedRetype(t *testing.T, test func(*testing.T, computing, change)) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		for _, c := range computedRetypes {
			if f.differs[c.name] == nil {
				t.Run(c.name, func(t *testing.T) { test(t, f.seeded(t, c.from, c.rows), c) })
			}
		}
	})
}

func TestComputeIsUndoneByARestoreAndCanThenRunAgain(t *testing.T) {
	eachComputedRetype(t, func(t *testing.T, l computing, c change) {
		l.apply(l.config(c.to, c.with...))
		wantSaid(t, l.apply(l.config(c.from, l.lastBackup())), "gets back the values that it had before it was computed")
		l.holds(c.rows)
		l.apply(l.config(c.to, c.with...), c.lines...)
		l.holds(c.want)
	})
}

func TestComputeStandsThroughARestoreOfSomethingElse(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l, cents := f.seeded(t, "n int, note string", `[[1, "a"], [2, "b"]]`), compute("n", "n * 100")
		l.apply(l.config("n bigint", drop("note"), cents))
		wantSaid(t, l.apply(l.config("n bigint, note string", cents, l.lastBackup())), "n keeps its computed values")
		l.holds(`[[100, "a"], [200, "b"]]`)
	})
}

func TestComputedValuesYieldToAWritersInARestore(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l, guess := f.seeded(t, "id int, n int", `[[1, 7], [2, 8]]`), compute("n", "-id")
		l.apply(l.config("id int", drop("n")))
		restore := l.lastBackup()
		l.apply(l.config("id int, n int", guess), "compute n: int")
		l.holds(`[[1, -1], [2, -2]]`)
		l.apply(l.config("id int, n int", guess, restore))
		l.holds(`[[1, 7], [2, 8]]`)
	})
}

func TestComputeReachesTheFilesThatARestoreBringsBack(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l := f.seeded(t, "n int, email string", `[[1, "a@x"], [2, "b@y"]]`)
		cents, domain := compute("n", "n * 100"), compute("domain", "split_part(email, '@', 2)")
		l.apply(l.config("n int, email string", truncate))
		restore := l.lastBackup()
		l.apply(l.config("n bigint, domain string", drop("email"), cents, domain))
		l.refuses(l.config("n bigint, domain string", cents, domain, restore), evolution.ComputeFailed, "email, which is dropped")
		l.refuses(l.config("n bigint, domain string, email string", domain, restore), evolution.ComputeFailed, "Put its compute block back")
		l.apply(l.config("n bigint, domain string, email string", cents, domain, restore))
		l.holds(`[[100, "x", "a@x"], [200, "y", "b@y"]]`)
	})
}

func TestComputeDoesNotRunAgainAtALaterRetype(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l := f.seeded(t, "n int", `[[150], [2]]`)
		l.apply(l.config("n decimal(12,2)", compute("n", "n / 100.00")))
		l.apply(l.config("n decimal(14,2)", compute("n", "N/100.00 -- cents")), "widen n: decimal(12,2) -> decimal(14,2)")
		l.holds(`[["1.50"], ["0.02"]]`)
	})
}

func TestComputeSaysWhenItDoesNothing(t *testing.T) {
	l := hiveFormat("", "", inMemory).seeded(t, "id int, email string", addresses)
	wantSaid(t, l.apply(l.config("id int, email string", compute("email", hashOf))), "does nothing", "changes the column's type")
	l.holds(addresses)
}

func TestComputeReadsPartitionKeys(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l := f.seeded(t, "id int", `[[1], [2], [3]]`)
		s := l.config("id int, n int", compute("n", "id + 10 * CAST(dt AS integer)"))
		if len(s.PartitionKeys) == 0 {
			l.refuses(s, evolution.InvalidExpression, "no dt")
			return
		}
		l.apply(s, "compute n: int")
		l.holds(`[[1, 11], [2, 22], [3, 23]]`)
	})
}

func TestComputeReadsTheCatalogsPartitionValues(t *testing.T) {
	l := hiveFormat("", "dt string", inMemory).seeded(t, "id int", `[[1], [2]]`)
	l.Put(l.url("dt=wrong/a.parquet"), "id int", `[[3]]`)
	l.register(l.url("dt=wrong"), "right")
	l.Put(l.url("elsewhere/a.parquet"), "id int", `[[4]]`)
	l.register(l.url("elsewhere"), "__HIVE_DEFAULT_PARTITION__")
	l.apply(l.config("id int, day string", compute("day", "dt")))
	l.holds(`[[1, "1"], [2, "2"], [3, "right"], [4, null]]`)
}

func TestComputeMendsLateParquetFiles(t *testing.T) {
	const old = "created bigint, email string"
	l := hiveFormat("", "dt string", inMemory).seeded(t, old, `[[0, "a@x"], [86400, "b@y"]]`)
	s := l.config("created timestamp, domain string", drop("email"),
		compute("created", "from_unixtime(created)"), compute("domain", "split_part(email, '@', 2) || dt"))
	l.apply(s)
	l.Put(l.url("dt=1/old.parquet"), "created int, email string", `[[60, "c@z"]]`)
	l.Put(l.url("dt=1/new.parquet"), "created timestamp, domain string", `[["2024-01-01 00:00:00", "own"]]`)
	l.apply(s, "repair created: compute int -> timestamp", "repair domain: compute", "repair email: drop")
	l.holds(`[["1970-01-01 00:00:00", "x1"], ["1970-01-02 00:00:00", "y2"], ["1970-01-01 00:01:00", "z1"], ["2024-01-01 00:00:00", "own"]]`)
}

func TestComputeRefusesALateFileOfUnknownAge(t *testing.T) {
	l := hiveFormat("", "", inMemory).seeded(t, "n decimal(18,4)", `[["150"], ["2"]]`)
	s := l.config("n decimal(12,2)", compute("n", "CAST(n / 100 AS decimal(12,2))"))
	l.apply(s)
	l.Put(l.url("late.parquet"), "n decimal(10,2)", `[["3"]]`)
	l.refuses(s, evolution.ComputeFailed, "from before its compute block or after")
}

func TestComputeNeverHashesAHash(t *testing.T) {
	l := hiveFormat("", "dt string", inMemory).seeded(t, "id int, email string", addresses)
	before, s := l.Entry(), l.config("id int, email varchar(64)", compute("email", hashOf))
	wantSaid(t, l.apply(s), "stop the table's writers first")
	l.edit(func(entry *catalog.Table) { // As when another tool puts an earlier version back, which has no history either.
		entry.Storage.Columns, entry.Parameters = before.Storage.Columns, before.Parameters
	})
	edited := s
	edited.Applied = s.Columns
	l.refuses(edited, evolution.InvalidSetting, "may have been computed already")
	l.apply(s)
	l.holds(hashes)
}

func TestComputeSurvivesACrashAtEveryWrite(t *testing.T) {
	const (
		from = "id int, email string, n int"
		rows = `[[1, "a@x", 1], [2, "b@y", 2], [3, null, 3]]`
		want = `[[1, "a@x!", 100, "x"], [2, "b@y!", 200, "y"], [3, null, 300, null]]`
	)
	eachComputingFormat(t, func(t *testing.T, f format) {
		seed := f.seeded(t, from, rows)
		alike, using := "varchar(9)", "email || '!'"
		if seed.config(from).Format == table.Iceberg {
			alike, using = "binary", "to_utf8(email || '!')"
		}
		s := seed.config("id int, email "+alike+", n bigint, domain string",
			compute("email", using), compute("n", "n * 100"), compute("domain", "split_part(email, '@', 2)"))
		crashes := 0
		for crashed := true; crashed; crashes++ {
			l := computing{lake{seed.Clone(t)}, f}
			hook, happened := faults.Crash(crashes/2, crashes%2 == 1)
			_, err := f.process(l.lake, hook).Apply(ctx, s)
			if crashed = happened(); !crashed && err != nil {
				t.Fatal(err)
			}
			if s.Format != table.Parquet { // A Parquet table's readers are fenced meanwhile.
				if got := spell(f.read(l.lake)); !slices.Equal(got, spell(parseRows(rows))) {
					l.holds(want)
				}
			}
			l.apply(s)
			l.holds(want)
			l.apply(l.config(from, drop("domain"), l.lastBackup()))
			l.holds(rows)
		}
		t.Logf("crashed at %d points", crashes-1)
		if crashes < 10 {
			t.Error("the apply made too few writes for this to be a sweep")
		}
	})
}

func TestComputeRunsOnSparkWorkers(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l := f.seeded(t, "id int", `[[1], [2], [0]]`)
		spark := sparkkit.NewLocal(t, l.Store)
		using, want := "ARRAY[id, 10 * id]", `[[1, [1, 10]], [2, [2, 20]], [0, [0, 0]]]`
		if len(l.config("id int").PartitionKeys) > 0 {
			using, want = "ARRAY[id, CAST(dt AS integer)]", `[[1, [1, 1]], [2, [2, 2]], [0, [0, 2]]]`
		}
		p := f.process(l.lake, func(c faults.Call) error {
			if c.Name == "Write" && strings.Contains(c.Object, ".parquet") && !strings.Contains(c.Object, "sneeze-migrating") {
				return errors.New("the provider writes " + c.Object + " itself")
			}
			return nil
		})
		p.Spark = spark.Cluster()
		_, err := p.Apply(ctx, l.config("id int, l array<int>", compute("l", using)))
		l.Must(err)
		l.holds(want)
		if spark.Started() != 1 {
			t.Errorf("%d jobs ran", spark.Started())
		}
	})
}

// The other formats are read, with filters, by TestAccChangesReadByPyicebergAndDeltalake.
func TestAccComputedParquetIsReadWithFilters(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	filters := []*readers.Filter{
		readers.Where("created", ">=", "timestamp", "1970-01-02 00:00:00"), readers.Where("amount", "<", "decimal(12,2)", "0.31"),
		readers.Where("doc.n", ">=", "bigint", "7"), readers.Where("email", "is null", "", ""), readers.Where("email", ">", "string", "0"),
	}
	for i, ids := range []string{"[[1] [4]]", "[[1] [2]]", "[[1] [4]]", "[[2]]", "[[1] [3]]"} {
		c := computedRetypes[i]
		l := hiveFormat("", "", onDisk).seeded(t, c.from, c.rows)
		l.apply(l.config(c.to, c.with...))
		for _, engine := range []string{"pyarrow", "duckdb", "polars"} {
			wantRows(t, engine, py.Read(t, engine, l.Location(), readers.Query{Columns: l.Fields(c.to).Names()}), c.want)
			got := py.Read(t, engine, l.Location(), readers.Query{Columns: []string{"id"}, Filter: filters[i], OrderBy: []string{"id"}})
			if fmt.Sprint(got) != ids {
				t.Errorf("%s: with a filter, %s finds %v, want %s", c.name, engine, got, ids)
			}
		}
	}
}

func (c computing) append(columns, rows string) {
	if format := c.config(columns).Format; format != table.Parquet {
		formatkit.Of(c.Lake, format).Append(rows, []string{"2"})
		return
	}
	c.Put(c.url("dt=2/late.parquet"), columns, rows)
}

func TestComputeLeavesLaterRowsAloneWhenTheOldTypeComesBack(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l, cents := f.seeded(t, "n bigint", `[[1], [2]]`), compute("n", "n * 100")
		l.apply(l.config("n int", cents))
		wantSaid(t, l.apply(l.config("n bigint", cents)), "has run before")
		l.append("n bigint", `[[400]]`)
		l.apply(l.config("n decimal(20,0)", cents), "widen n: bigint -> decimal(20,0)")
		l.holds(`[["100"], ["200"], ["400"]]`)
	})
}

func TestComputeAtCreationDoesNotRunAtALaterRetype(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l, next := computing{f.open(t), f}, compute("y", "x + 1")
		f.seed(l.lake, l.config("x int, y int", next), change{from: "x int, y int", rows: `[[1, 7], [2, 99]]`})
		l.apply(l.config("x int, y bigint", next), "widen y: int -> bigint")
		l.holds(`[[1, 7], [2, 99]]`)
	})
}

func TestComputeReadsTheFillOfAFileThatComesBack(t *testing.T) {
	eachComputingFormat(t, func(t *testing.T, f format) {
		l, five, product := f.seeded(t, "x int", `[[1], [2]]`), fill("f", "5"), compute("y", "x * f")
		l.apply(l.config("x int, f int", truncate, five))
		l.apply(l.config("x int, f int, y int", five, product))
		l.apply(l.config("x int, f int, y int", five, product, l.lastBackup()))
		l.holds(`[[1, 5, 5], [2, 5, 10]]`)
	})
}

func TestComputeRefusesFilesWhoseValuesAreOfUnknownAge(t *testing.T) {
	parquet, cents := hiveFormat("", "dt string", inMemory), compute("n", "n * 100")
	l := parquet.seeded(t, "n bigint", `[[1], [2]]`)
	l.append("n double", `[[3]]`)
	l.refuses(l.config("n double", cents), evolution.ComputeFailed, "late.parquet")

	l = parquet.seeded(t, "n int", `[[1], [2]]`)
	l.apply(l.config("n bigint", cents))
	l.append("n int", `[[3]]`)
	l.refuses(l.config("n decimal(20,0)", compute("n", "n + 1")), evolution.ComputeFailed, "late.parquet")

	l = parquet.seeded(t, "x int", `[[1], [2]]`)
	l.apply(l.config("x int, y int", compute("y", "x + 1")))
	chained := l.config("x int, y int, z int", compute("y", "x + 1"), compute("z", "y * 10"))
	l.apply(chained)
	l.append("x int", `[[3]]`)
	l.refuses(chained, evolution.ComputeFailed, "computed too")
	l.apply(l.config("x int, y int, z int", compute("y", "x + 1"), compute("z", "(x + 1) * 10")))
	l.holds(`[[1, 2, 20], [2, 3, 30], [3, 4, 40]]`)
}
