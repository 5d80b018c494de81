//go:build unix

package hudi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

func TestAccHudi(t *testing.T) {
	s := startServers(t)
	t.Run("1.0 on S3 though killed", s.hudi10ThoughKilled)
	for _, c := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"0.15 on S3", s.hudi015},
		{"1.1 on S3", s.hudi11},
		{"erase on a versioned bucket", s.erase},
		{"bloom index", s.bloomIndex},
		{"every kind of change", s.everyKindOfChange},
		{"other writers and their lock", s.otherWriters},
		{"only the files that Hudi's reader sees", s.onlyVisibleFiles},
		{"tables from other releases", s.sampleTables},
	} {
		t.Run(c.name, func(t *testing.T) {
			slow(t)
			c.run(t)
		})
	}
}

// From firstSales to changedSales is an add, int to decimal, a wider decimal and a drop.
const (
	firstSales    = "id bigint, ts bigint, amount decimal(10,3), quantity int, code string | dt string"
	changedSales  = "id bigint, ts bigint, amount decimal(28,6), quantity decimal(12,2), note string | dt string"
	restoredSales = "id bigint, ts bigint, amount decimal(28,6), quantity decimal(12,2), note string, code string | dt string"
)

// seedSales has Hudi write the table, registers it, and returns its hoodie.properties.
func (l realLake) seedSales(version string) timeline.Config {
	l.T.Helper()
	l.upsert(`SELECT id, 5L ts, CAST(amount AS DECIMAL(10,3)) amount, quantity, code, dt FROM VALUES
		(1L, 1234567.891, 2147483647, 'w', 'a'), (2L, -0.001, -1, 'x', 'a'), (3L, NULL, NULL, NULL, 'b c'),
		(4L, -9999999.999, 0, 'z', 'b c') AS t(id, amount, quantity, code, dt)`)
	l.apply(l.spec(firstSales))
	config := l.timeline().Config
	l.want("the table version", config.Version(), version)
	return config
}

func (l realLake) wantSalesChanged() {
	l.T.Helper()
	l.wantQuery("SELECT _hoodie_record_key, amount, quantity, note, dt FROM t ORDER BY id",
		`[["1","1234567.891000","2147483647.00",null,"a"],["2","-0.001000","-1.00",null,"a"],["3",null,null,null,"b c"],`+
			`["4","-9999999.999000","0.00",null,"b c"]]`)
	_, err := l.session.Query("SELECT code FROM t")
	l.want("whether the dropped column is unknown", strings.Contains(fmt.Sprint(err), "UNRESOLVED_COLUMN"), true)
}

func (l realLake) restoreSales() {
	l.T.Helper()
	l.apply(l.spec(restoredSales, restore(l.lastBackup())))
}

// wantSalesUpserted has Hudi's own writer update a row, offer an outdated one and insert another, in restoredSales.
// The new amount has 15 digits before the point, which is all that the column statistics of Hudi 0.15 hold.
// The codes are those that the three untouched rows are to have, as JSON.
func (l realLake) wantSalesUpserted(config timeline.Config, codes ...any) {
	l.T.Helper()
	indexes := func(c timeline.Config) []string { return slices.Sorted(slices.Values(c.Indexes())) } // Hudi keeps no order.
	now, kept := l.timeline().Config, indexes(config)
	l.want("the indexes", indexes(now), kept)
	now["hoodie.table.metadata.partitions"] = config["hoodie.table.metadata.partitions"]
	l.want("the rest of hoodie.properties", now, config)
	l.upsert(`SELECT id, ts, CAST(amount AS DECIMAL(28,6)) amount, CAST(quantity AS DECIMAL(12,2)) quantity, 'new' note, 'n' code, dt
		FROM VALUES (1L, 6L, 123456789012345.678901, 0.25, 'a'), (2L, 4L, 7, 7, 'a'), (5L, 1L, 1, 9999999999.99, 'b c')
		AS t(id, ts, amount, quantity, dt)`)
	l.want("the indexes after the upsert", indexes(l.timeline().Config), indexes(config))
	l.wantQuery("SELECT id, amount, quantity, note, code FROM t ORDER BY id", fmt.Sprintf(
		`[[1,"123456789012345.678901","0.25","new","n"],[2,"-0.001000","-1.00",null,%s],[3,null,null,null,%s],`+
			`[4,"-9999999.999000","0.00",null,%s],[5,"1.000000","9999999999.99","new","n"]]`, codes...))
	l.wantQuery("SELECT id FROM t WHERE amount = -9999999.999 OR amount > 99999999 ORDER BY id", `[[1],[4]]`)
	l.wantQuery("SELECT id FROM t WHERE quantity = -1", `[[2]]`)
	l.want("the plan after the upsert", len(l.plan(l.spec(restoredSales))), 0)
}

func (s *servers) hudi10ThoughKilled(t *testing.T) {
	l := s.onS3(t, hudi10, "hoodie.datasource.write.hive_style_partitioning", "true",
		"hoodie.metadata.record.index.enable", "true", "hoodie.index.type", "RECORD_INDEX")
	l.seedSales("8")
	const partitionStatistics = "hoodie.metadata.index.partition.stats.enable"
	l.wantRefused(l.spec(changedSales, drop("code")), evolution.UnsupportedTable, partitionStatistics+" = false")
	l.options[partitionStatistics] = "false"
	l.upsert("SELECT 2L id, 5L ts, CAST(-0.001 AS DECIMAL(10,3)) amount, -1 quantity, 'x' code, 'a' dt")
	config := l.timeline().Config
	l.Must(l.process(nil).Edit(ctx, l.ID, table.SkipArchive, func(entry *catalog.Table) error { entry.Owner = "sales"; return nil }))
	shared, submit := l.spark, submitter(t)
	l.spark = submit
	changed := l.spec(changedSales, drop("code"))
	l.want("the plan", l.plan(changed), []string{"widen amount: decimal(10,3) -> decimal(28,6)",
		"widen quantity: int -> decimal(12,2)", "add note: string", "drop code: string"})

	t.Log("The apply and its job are both killed, when Hudi has written new files")
	l.interrupt(changed, submit, l.writing)
	kill(t, submit)
	l.want("the unfinished writes, and the fence", []any{len(l.timeline().Pending()), table.IsFenced(l.Entry())}, []any{1, false})
	l.wantQuery("SELECT id, amount FROM t ORDER BY id", `[[1,"1234567.891"],[2,"-0.001"],[3,null],[4,"-9999999.999"]]`)
	l.want("the plan's first verb", strings.Fields(l.plan(changed)[0])[0], "resume")

	t.Log("The next apply is killed too. Its job waits to commit until the one after has joined it and fenced the table")
	l.interrupt(changed, submit, func() bool { return running(submit) != "" })
	for running(submit) != "" && !l.has(".ready") {
		time.Sleep(lookInterval)
	}
	time.Sleep(time.Second) // A job that did not wait would begin its commit.
	l.want("the commits, and whether the job waits", []any{len(l.timeline().Completed()), running(submit) != ""}, []any{2, true})
	l.spark = joinOnly{submit}
	l.apply(changed)

	after := l.timeline()
	l.want("the writes", []int{len(after.Completed()), len(after.Pending())}, []int{3, 0})
	l.want("the entry", []string{l.Entry().Owner, l.Entry().Storage.Columns[7].Type, l.Entry().Storage.Columns[9].Name}, []string{"sales", "decimal(28,6)", "note"})
	l.want("the partitions", l.partitions(), []string{"a at dt=a", "b c at dt=b c"})
	l.wantSalesChanged()
	l.spark = shared
	l.restoreSales()
	l.wantSalesUpserted(config, `"x"`, "null", `"z"`)
}

// hudi015 has both releases that may write the table do so: 1.0 as spark-submit fetches it, and 0.15 as Glue 5.0 has it.
func (s *servers) hudi015(t *testing.T) {
	l := s.onS3(t, hudi015, "hoodie.metadata.index.column.stats.enable", "true",
		// By default this release lets an outdated row overwrite a stored one.
		"hoodie.datasource.write.payload.class", "org.apache.hudi.common.model.DefaultHoodieRecordPayload")
	config := l.seedSales("6")
	l.apply(l.spec(strings.Replace(firstSales, " |", ", note string |", 1)))
	own := l.spark
	l.spark = &inSession{t: t, session: s.session(hudi10)}
	l.apply(l.spec(changedSales, drop("code")))
	l.wantSalesChanged()
	config["hoodie.table.index.defs.path"] = ".hoodie/.index_defs/index.json" // Hudi 1.0 lists the indexed columns there.
	l.spark = own
	l.restoreSales()
	l.wantSalesUpserted(config, `"x"`, "null", `"z"`)
}

func (s *servers) hudi11(t *testing.T) {
	l := s.onS3(t, hudi11, "hoodie.metadata.record.level.index.enable", "true", "hoodie.index.type", "RECORD_LEVEL_INDEX")
	config := l.seedSales("9")
	changed, own := l.spec(changedSales, drop("code")), l.spark
	l.spark = &inSession{t: t, session: s.session(hudi10)}
	_, err := l.process(nil).Apply(ctx, changed)
	l.wantRefusal(err, evolution.InvalidSetting, `has Hudi "1.0.2", and a table of version 9 needs Hudi 1.1.1`)
	l.spark = own
	l.apply(changed)
	l.apply(l.spec(restoredSales))
	l.wantSalesUpserted(config, "null", "null", "null")
}

// joinOnly fails an apply that starts a job of its own.
type joinOnly struct{ spark.Submit }

func (joinOnly) Start(context.Context, spark.Job) (spark.Run, error) {
	return nil, errors.New("the running job was not joined, or did not commit")
}

// lookInterval is the time between two looks at a running job's files.
const lookInterval = 250 * time.Millisecond

// has reports whether the job has left a note with a suffix.
func (l lake) has(suffix string) bool {
	notes, err := l.Store.List(ctx, store.Join(l.Location(), "_sneeze/hudi"))
	l.Must(err)
	return slices.ContainsFunc(notes, func(o store.Object) bool { return strings.HasSuffix(o.URL, suffix) })
}

// writing reports whether an unfinished write has a data file.
func (l lake) writing() bool {
	t, err := timeline.Read(ctx, l.Store, l.Location())
	return err == nil && slices.ContainsFunc(t.Objects, func(o store.Object) bool {
		pending := t.Pending()
		return len(pending) > 0 && o.Size > 0 && strings.HasSuffix(o.URL, pending[0]+".parquet")
	})
}

// interrupt applies until a moment has come, and leaves the job going.
func (l lake) interrupt(s table.Spec, submit spark.Submit, now func() bool) {
	l.T.Helper()
	l.T.Cleanup(func() { kill(l.T, submit) })
	applying, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for applying.Err() == nil && !now() {
			time.Sleep(lookInterval)
		}
		cancel()
	}()
	if _, err := l.process(nil).Apply(applying, s); !errors.Is(err, context.Canceled) {
		logs, _ := filepath.Glob(filepath.Join(submit.Dir, "*", "log"))
		for _, name := range logs {
			log, _ := os.ReadFile(name)
			l.T.Logf("%s", log[max(len(log)-8000, 0):])
		}
		l.T.Fatalf("the apply was not interrupted: %v", err)
	}
}

// running gives the folder of the launcher's run, if that is going.
func running(submit spark.Submit) string {
	runs, _ := os.ReadDir(submit.Dir)
	for _, folder := range runs {
		if run, _ := submit.Find(ctx, folder.Name()); run != nil {
			return filepath.Join(submit.Dir, folder.Name())
		}
	}
	return ""
}

// kill gives the running job no chance to clean up.
func kill(t testing.TB, submit spark.Submit) {
	for folder := running(submit); folder != ""; folder = running(submit) {
		text, _ := os.ReadFile(filepath.Join(folder, "pid"))
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && pid > 1 {
			if err := syscall.Kill(-pid, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
				t.Fatal(err)
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
}
