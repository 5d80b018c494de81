package rewrite_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

func TestWorkersRewriteAndOnlyTheProviderWritesWhereReadersLook(t *testing.T) {
	l := newLake(t)
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		return sparkkit.Once(ctx, job.Through(faults.Store(l.Store, func(c faults.Call) error {
			if c.Writes && (c.Name != "Write" || !strings.Contains(c.Object, "/spark/")) {
				t.Errorf("a worker calls %s on %s", c.Name, c.Object)
			}
			return nil
		})))
	}
	_, err := l.process(func(c faults.Call) error {
		if c.Name == "Write" && strings.Contains(c.Object, ".parquet") && !strings.Contains(c.Object, "-sneeze-migrating-") {
			t.Errorf("the provider writes %s itself", c.Object)
		}
		return nil
	}).Apply(t.Context(), l.to)
	l.Must(err)
	l.finish(1)
}

func TestOnADiskNoFolderIsLeft(t *testing.T) {
	l := fill(lakekit.On(t, store.NewDisk(), memcatalog.New(), filepath.ToSlash(t.TempDir())))
	l.finish(1)
	if entries, err := os.ReadDir(l.Location()); len(entries) != 3 {
		t.Fatalf("the table's folder holds %v (%v)", entries, err)
	}
}

func TestThePlanSaysWhereAndLimitsOnlyTheRunner(t *testing.T) {
	l := newLake(t)
	var size int64
	for _, o := range l.Files(l.Location()) {
		size += o.Size
	}
	for _, c := range []struct {
		block      bool
		above, max int64
		worker     string
		want       string
	}{
		{false, 0, size - 1, "", "add a spark block to the provider"},
		{true, size, size - 1, "", "lower above_bytes"},
		{true, size, size, "", "note: The rewrite runs on this machine"},
		{true, size - 1, 0, "", "note: The rewrite runs on a test's Spark"},
		{true, 0, 0, "-missing", "Set worker_path"},
	} {
		p := l.process(nil)
		p.Spark.AboveBytes, p.Spark.Worker, l.to.Policy.MaxRewriteBytes = c.above, p.Spark.Worker+c.worker, c.max
		if !c.block {
			p.Spark = nil
		}
		_, estimate, err := p.Plan(t.Context(), l.to)
		if err == nil {
			err = errors.New("note: " + estimate.Notes[0])
		}
		wantError(t, err, c.want)
	}
	p := l.process(nil)
	p.Spark.AboveBytes, l.to.Policy.MaxRewriteBytes = size, size
	_, err := p.Apply(t.Context(), l.to)
	l.Must(err)
	l.finish(0)
}

func TestAttemptsThatFailOrAreRepeatedLeaveEachRowOnce(t *testing.T) {
	l := newLake(t)
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		for write := range 2 { // The file, and the receipt.
			for _, after := range []bool{false, true} {
				hook, _ := faults.Crash(write, after)
				if job.Through(faults.Store(l.Store, hook)).Attempt(ctx, 0) == nil {
					t.Errorf("an attempt that died at write %d reports success", write)
				}
			}
		}
		return errors.Join(sparkkit.Once(ctx, job), sparkkit.Once(ctx, job), errors.New("the driver died at the very end"))
	}
	l.finish(1)
}

// The attempt's writes are held back until readers have been switched, or until the migration is over.
func TestAnAttemptThatOutlivesItsJobIsNeverSeen(t *testing.T) {
	for _, duringSwitch := range []bool{true, false} {
		l := newLake(t)
		begun, release, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		var held, let atomic.Bool
		l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
			late := job.Through(faults.Store(l.Store, func(c faults.Call) error {
				if c.Writes && !held.Swap(true) {
					close(begun)
					<-release
				}
				return nil
			}))
			go func() { ended <- late.Attempt(t.Context(), 0) }()
			<-begun
			return sparkkit.Once(ctx, job)
		}
		letGo := func() {
			close(release)
			l.Must(<-ended)
			l.WantRows(newRows...)
		}
		_, err := l.process(func(c faults.Call) error {
			if duringSwitch && c.Name == "UpdateTable" && c.After && l.Entry().Storage.Location != l.Location() && !let.Swap(true) {
				letGo()
			}
			return nil
		}).Apply(t.Context(), l.to)
		if l.Must(err); !duringSwitch {
			letGo()
		} else if !let.Load() {
			t.Fatal("readers were never switched")
		}
		l.finish(1)
	}
}

func TestOnlyWhatAFailedJobLeftUndoneGoesToTheNext(t *testing.T) {
	l := newLake(t)
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		return errors.Join(job.Attempt(ctx, 0), errors.New("out of executors"))
	}
	l.fails("ended with FAILED (out of executors)", "2 of 3 files are not done", "part-2.parquet, has no receipt", "Apply again")
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		if job.Shards != 2 {
			t.Errorf("the second job has %d shards", job.Shards)
		}
		return sparkkit.Once(ctx, job)
	}
	l.finish(2)
}

func TestReceiptsAreCheckedAndSuccessIsNot(t *testing.T) {
	claiming := func(outcome string) func(*lake) {
		return func(l *lake) {
			l.editReceipts(func(r *receipt) {
				for _, c := range r.Claims {
					c["outcome"] = outcome
				}
			})
		}
	}
	each := func(kind string, do func(*lake, store.Object)) func(*lake) {
		return func(l *lake) {
			for _, o := range l.work(kind) {
				do(l, o)
			}
		}
	}
	remove := func(l *lake, o store.Object) { l.Must(l.Store.Delete(context.Background(), o)) }
	holding := func(content func(*lake, store.Object) []byte) func(*lake) {
		return each("files", func(l *lake, o store.Object) {
			l.PutBytes(o.URL, content(l, o))
			l.vouch()
		})
	}
	for name, c := range map[string]struct {
		spoil func(*lake)
		want  string
	}{
		"no receipts":      {each("receipts", remove), "has no receipt"},
		"damaged receipts": {each("receipts", func(l *lake, o store.Object) { l.PutBytes(o.URL, []byte(`{"version":1,"cla`)) }), "has no receipt"},
		"another format":   {func(l *lake) { l.editReceipts(func(r *receipt) { r.Version++ }) }, "has no receipt"},
		"no files":         {each("files", remove), "missing or has changed"},
		"changed files":    {each("files", func(l *lake, o store.Object) { l.PutBytes(o.URL, append([]byte("x"), l.bytes(o.URL)[1:]...)) }), "missing or has changed"},
		"files cut short":  {holding(func(l *lake, o store.Object) []byte { return l.bytes(o.URL)[:100] }), "not a readable Parquet file"},
		"the old file":     {holding(func(l *lake, _ store.Object) []byte { return l.bytes(fileOf(l.Lake, 1)) }), "it has another schema"},
		"another's rows":   {holding(func(l *lake, _ store.Object) []byte { return l.bytes(l.work("files")[0].URL) }), "does not hold"},
		"a false refusal":  {claiming("refused"), "finds no fault"},
		"a false absence":  {claiming("moved"), "the provider can see it"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
				defer c.spoil(l)
				return sparkkit.Once(ctx, job)
			}
			l.fails("reported success", c.want)
			l.spark.Script = sparkkit.Once
			l.finish(2)
		})
	}
}

// With every column cast, the footers of two files differ in nothing that is compared but the stamp.
func TestAFileMadeFromAnotherIsRejected(t *testing.T) {
	l := newLake(t)
	l.to.Columns = l.Fields("id string, amount decimal(28,6)")
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		err := sparkkit.Once(ctx, job)
		files := l.work("files")
		l.PutBytes(files[0].URL, l.bytes(files[1].URL))
		l.vouch()
		return err
	}
	l.fails("1 of 3 files", "made from another")
}

func TestFilesThatChangeUnderTheJob(t *testing.T) {
	for name, early := range map[string]bool{"before the worker reads": true, "after its receipt": false} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.Put(fileOf(l.Lake, 1), before, `[[8, "8"]]`)
			l.Put(fileOf(l.Lake, 4), before, `[[9, "9"]]`)
			write := func() {
				l.Put(fileOf(l.Lake, 1), before, `[[1, "1.5"]]`)
				l.Must(l.Store.Delete(t.Context(), l.Files(l.Location())[3]))
			}
			l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
				if l.spark.Script = sparkkit.Once; early {
					write()
				} else {
					defer write()
				}
				return sparkkit.Once(ctx, job)
			}
			l.finish(2)
		})
	}
}

func TestAnInterruptedApplyJoinsItsJob(t *testing.T) {
	l := newLake(t)
	release := l.interrupt()
	l.WantRows(oldRows...)
	l.Put(fileOf(l.Lake, 4), before, `[]`) // The files are no longer those of the manifest.
	p := l.process(nil)
	p.Spark.AboveBytes, l.to.Policy.MaxRewriteBytes = l.Files(l.Location())[3].Size, 1<<20
	p.Log = release
	_, err := p.Apply(t.Context(), l.to)
	l.Must(err)
	l.finish(1)
}

func TestARevertedConfigurationStopsTheJobAndLeavesNothing(t *testing.T) {
	l := newLake(t)
	was, stopped := l.State(), false
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		err := job.Attempt(ctx, 0)
		cancel()
		<-ctx.Done()
		stopped = true
		return err
	}
	wantError(t, l.apply(ctx), "the next apply joins")
	l.to = l.Spec(before, "")
	l.Must(l.apply(t.Context()))
	if l.WantSettled(l.to); !stopped || l.State() != was {
		t.Fatalf("stopped: %v; the lake went from\n%s\nto\n%s", stopped, was, l.State())
	}
}

func TestWithoutTheBlockTheRunnerFinishesAndClearsUp(t *testing.T) {
	l := newLake(t)
	l.interrupt()
	l.PutBytes(store.Dir(store.Dir(l.work("files")[0].URL))+"/job/sneeze_job.py", []byte("pass"))
	l.Apply(l.Spec(after, ""))
	l.WantRows(newRows...)
	if all, err := l.Store.List(t.Context(), l.Location()); len(all) != 3 {
		t.Fatalf("the table's folder holds %v (%v)", all, err)
	}
}

func TestABadValueGivesTheRunnersDiagnostic(t *testing.T) {
	l := newLake(t)
	l.to = l.Spec("id bigint, amount decimal(4,1)", "")
	plan, _, err := l.Process(nil).Plan(t.Context(), l.to)
	l.Must(err)
	l.Put(fileOf(l.Lake, 2), before, `[[2, "2.5"], [4, "7654.321"], [5, "7654.321"]]`) // The plan has not seen it.
	was := l.State()
	_, want := l.Process(nil).Update(t.Context(), l.to, plan)
	wantError(t, want, "part-2.parquet", "first at row 2")
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		first := job.Attempt(ctx, 1)
		retry := job.Through(faults.Store(l.Store, func(c faults.Call) error {
			if strings.HasSuffix(c.Object, ".parquet") {
				t.Errorf("a retry reads %s again", c.Object)
			}
			return nil
		})).Attempt(ctx, 1)
		if said := fmt.Sprint(first, retry, string(l.bytes(l.work("receipts")[0].URL))); first == nil || retry == nil || strings.Contains(said, "7654.321") {
			t.Errorf("the worker says %s", said)
		}
		return retry
	}
	_, got := l.process(nil).Update(t.Context(), l.to, plan)
	if l.wantRuns(1); got == nil || got.Error() != want.Error() || l.State() != was {
		t.Fatalf("got %v, want %v; the lake went from\n%s\nto\n%s", got, want, was, l.State())
	}

	l.spark.Script, l.to.Policy.NullOnCastError = sparkkit.Once, []schema.Path{{"amount"}}
	outcome, err := l.process(nil).Apply(t.Context(), l.to)
	if l.wantRuns(2); err != nil || !maps.Equal(outcome.Nulled, map[string]int64{"amount": 2}) {
		t.Fatalf("got %v and %v", outcome.Nulled, err)
	}
	l.WantRows(`[1,"1.5"]`, `[2,"2.5"]`, `[3,"3.5"]`, `[4,null]`, `[5,null]`)
}

func TestCrashAtEveryWrite(t *testing.T) {
	start := newLake(t)
	for n := 0; ; n++ {
		for _, after := range []bool{false, true} {
			l := withSpark(start.Clone(t))
			hook, crashed := faults.Crash(n, after)
			if _, err := l.process(hook).Apply(t.Context(), l.to); !crashed() {
				l.Must(err)
				return
			}
			t.Logf("write %d, after=%v", n, after)
			if rows := fmt.Sprint(l.Rows()); rows != fmt.Sprint(oldRows) && rows != fmt.Sprint(newRows) {
				t.Fatalf("readers see %s", rows)
			}
			l.finish(1)
		}
	}
}

func TestTheWorkerRefusesWhatIsNotItsOwn(t *testing.T) {
	l := newLake(t)
	p := l.process(nil)
	p.Spark.Release = "9.9.9"
	_, err := p.Apply(t.Context(), l.to)
	wantError(t, err, `the provider is release "9.9.9" and this worker is "test"`, "worker_path")
	wantError(t, rewrite.NewWorker("test").Run(t.Context(), nil), "takes an order")
	wantError(t, rewrite.NewWorker("test").Run(t.Context(), []string{"{}", "0"}), "not an order")
}
