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
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	narrowOrders = "id bigint, ts bigint, amount decimal(10,3) | dt string"
	wideOrders   = "id bigint, ts bigint, amount decimal(28,6), note string | dt string"
)

func narrowOrder(id, ts int, amount, dt string) string {
	return fmt.Sprintf("SELECT %dL id, %dL ts, CAST(%s AS DECIMAL(10,3)) amount, '%s' dt", id, ts, amount, dt)
}

func wideOrder(id, ts int, amount, dt string) string {
	return fmt.Sprintf("SELECT %dL id, %dL ts, CAST(%s AS DECIMAL(28,6)) amount, 'new' note, '%s' dt", id, ts, amount, dt)
}

var firstOrders = []string{narrowOrder(1, 5, "1234567.891", "a"), narrowOrder(2, 5, "-0.001", "a"), narrowOrder(3, 5, "NULL", "b c"),
	narrowOrder(4, 5, "-9999999.999", "b c")}

// wantWidened reads firstOrders after the change, and again after an upsert in the new schema.
func (l realLake) wantWidened() {
	l.T.Helper()
	l.wantQuery("SELECT _hoodie_record_key, amount, note, dt FROM t ORDER BY id",
		`[["1","1234567.891000",null,"a"],["2","-0.001000",null,"a"],["3",null,null,"b c"],["4","-9999999.999000",null,"b c"]]`)
	l.upsert(wideOrder(1, 6, "1234567890123456789012.345678", "a"), wideOrder(2, 4, "7", "a")) // The second is out of date.
	l.wantQuery("SELECT id, amount, note FROM t ORDER BY id",
		`[[1,"1234567890123456789012.345678","new"],[2,"-0.001000",null],[3,null,null],[4,"-9999999.999000",null]]`)
	l.wantQuery("SELECT id FROM t WHERE amount = -9999999.999 OR amount > 99999999 ORDER BY id", `[[1],[4]]`)
}

func TestAccHudiWidensADecimalAndAddsAColumnThoughKilled(t *testing.T) {
	l := newRealLake(t, startHudi(t), "hoodie.datasource.write.hive_style_partitioning", "true")
	l.upsert(firstOrders...)
	l.apply(l.spec(narrowOrders))
	l.Must(l.process(nil).Edit(ctx, l.ID, table.SkipArchive, func(entry *catalog.Table) error { entry.Owner = "sales"; return nil }))
	config := l.timeline().Config
	submit := submitter(t)
	l.spark = submit
	wide := l.spec(wideOrders)
	l.want("the plan", l.plan(wide), []string{"widen amount: decimal(10,3) -> decimal(28,6)", "add note: string"})

	t.Log("The apply and its job are both killed, when Hudi has written new files")
	l.interrupt(wide, submit, l.writing)
	kill(t, submit)
	l.want("the unfinished writes", len(l.timeline().Pending()), 1)
	l.wantQuery("SELECT id, amount FROM t ORDER BY id", `[[1,"1234567.891"],[2,"-0.001"],[3,null],[4,"-9999999.999"]]`)
	l.want("the plan's first verb", strings.Fields(l.plan(wide)[0])[0], "resume")

	t.Log("The next apply is killed too, and the one after it joins that job")
	l.interrupt(wide, submit, func() bool { return running(submit) != "" })
	l.spark = joinOnly{submit}
	l.apply(wide)

	after := l.timeline()
	l.want("the writes", []int{len(after.Completed()), len(after.Pending())}, []int{2, 0})
	l.want("hoodie.properties", after.Config, config)
	l.want("the entry", []string{l.Entry().Owner, l.Entry().Storage.Columns[7].Type, l.Entry().Storage.Columns[8].Name}, []string{"sales", "decimal(28,6)", "note"})
	l.want("the partitions", l.partitions(), []string{"a at dt=a", "b c at dt=b c"})
	l.wantWidened()
	l.want("the plan after the upsert", len(l.plan(wide)), 0)
}

// joinOnly fails an apply that starts a job of its own.
type joinOnly struct{ spark.Submit }

func (joinOnly) Start(context.Context, spark.Job) (spark.Run, error) {
	return nil, errors.New("the running job was not joined, or did not commit")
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
			time.Sleep(20 * time.Millisecond)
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
