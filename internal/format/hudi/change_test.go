package hudi_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/hudikit"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

const lossyOrders = "id bigint, ts bigint, total decimal(28,6), code int, priority int | dt string"

func (l lake) lossy() table.Spec {
	s := l.spec(lossyOrders, rename("amount", "total"))
	s.Policy.NullOnCastError, s.Fill.Auto, s.Backup.Table = []schema.Path{path("code")}, true, "orders_before"
	return s
}

func (l lake) wantLossyDone() {
	l.T.Helper()
	l.want("the rows", l.live("id", "total", "code", "priority"), []string{"1 1234567.891000 7 0", "2 -0.001000 <nil> 0"})
	l.want("the partitions", l.partitions(), []string{"a at dt=a", "b at dt=b"})
	l.want("the commits", len(l.timeline().Completed()), 3)
	backups, err := backup.List(ctx, l.Store, l.lossy().Backup.Location, l.ID)
	l.Must(err)
	l.want("the backups", []any{len(backups), backups[0].Applied, backups[0].ID}, []any{1, true, l.Entry().Parameters[table.LastBackupParameter]})
	copied := *l.Lake
	copied.ID.Name = "orders_before"
	l.want("the backup's table", copied.Rows(), []string{`["","","key","dt=a","",1,5,"1234567.891","7"]`, `["","","key","dt=b","",2,5,"-0.001","x"]`})
}

func TestAnApplyThatDiesAtAnyWriteIsFinishedByTheNext(t *testing.T) {
	start := newLake(t)
	for n, crashed := 0, true; crashed; n++ {
		for _, after := range []bool{false, true} {
			l := lake{Lake: start.Clone(t)}.withWriter()
			hook, dead := faults.Crash(n, after)
			_, err := l.process(hook).Apply(ctx, l.lossy())
			if crashed = dead(); !crashed {
				l.Must(err)
			}
			l.want("the rows after the crash", l.live("id"), []string{"1", "2"})
			l.wantRightOrFenced()
			if run, _ := l.writer().Find(ctx, ""); run != nil {
				_ = run.Wait(ctx) // The job goes as far as it can without the apply.
				l.wantRightOrFenced()
			}
			l.apply(l.lossy())
			l.wantLossyDone()
			l.want("the jobs", l.writer().Started, 1)
		}
	}
}

func TestOnlyWhatNeedsNewFilesGetsThem(t *testing.T) {
	const added = "id bigint, ts bigint, amount decimal(10,3), code string, extra int | dt string"
	for name, c := range map[string]struct {
		columns    string
		option     option
		jobs       int
		overwrites bool
	}{
		"a comment":     {orders, func(s *table.Spec) { s.Comments = map[string]string{"id": "The key"} }, 0, false},
		"a retain":      {"id bigint, ts bigint | dt string", func(*table.Spec) {}, 0, false},
		"an order":      {"ts bigint, id bigint | dt string", func(*table.Spec) {}, 1, false},
		"an add":        {added, func(*table.Spec) {}, 1, false},
		"a fill":        {added, func(s *table.Spec) { s.Fill.Auto = true }, 1, true},
		"a backfill":    {added, func(s *table.Spec) { s.Policy.Backfill = evolution.Always }, 1, true},
		"a drop":        {"id bigint, ts bigint | dt string", drop("code"), 1, true},
		"a work folder": {"id bigint, amount string | dt string", func(s *table.Spec) { s.Policy.WorkLocation = "s3://lake/work" }, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.apply(l.spec(c.columns, c.option))
			l.want("the jobs, and whether they overwrite", []any{l.writer().Started, l.writer().Last.Overwrite}, []any{c.jobs, c.overwrites})
			l.want("the rows", l.live("id", "amount"), []string{"1 1234567.891", "2 -0.001"})
		})
	}
}

func TestTheWriterGetsTheUsersLockAndKeepsTheTablesIndexes(t *testing.T) {
	l := newLake(t, "hoodie.table.metadata.partitions=files,record_index")
	s := l.lossy()
	s.Parameters = map[string]*string{"hoodie.write.lock.provider": new("theirs"), "hoodie.metadata.enable": new("false"), "team": new("sales")}
	l.want("the values nulled", l.apply(s).Nulled, map[string]int64{"code": 1})
	o := l.writer().Last.Options
	l.want("the options", []string{o["hoodie.write.lock.provider"], o["hoodie.metadata.enable"], o["hoodie.metadata.record.index.enable"],
		o["hoodie.metadata.index.column.stats.enable"], o["team"]}, []string{"theirs", "true", "true", "false", ""})
}

func TestAJobThatEndsWithoutItsCommitIsRolledBack(t *testing.T) {
	for name, ending := range map[string]error{"success": nil, "exit status 1": &spark.Failure{State: "exit status 1", Detail: "1234567.891"}} {
		for _, reverted := range []bool{false, true} {
			l := newLake(t)
			l.writer().Midway = func() (bool, error) { return true, ending }
			if _, err := l.process(nil).Apply(ctx, l.lossy()); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "1234567") {
				t.Fatalf("after %s the apply gave %v", name, err)
			}
			l.want("the entry's third column", l.Entry().Storage.Columns[7].Name, "amount")
			if l.writer().Midway = nil; reverted {
				lake{Lake: l.Lake}.wantRefused(l.spec(orders), evolution.InvalidSetting, "spark block")
				l.apply(l.spec(orders))
				l.want("the rows", l.live("amount"), []string{"-0.001", "1234567.891"})
			} else {
				l.apply(l.lossy())
				l.wantLossyDone()
			}
			l.want("the unfinished writes", l.timeline().Pending(), []string{})
		}
	}
}

// leaving is a launcher whose caller is interrupted as soon as the job has started.
type leaving struct{ *hudikit.Writer }

func (w leaving) Start(ctx context.Context, job spark.Job) (spark.Run, error) {
	_, err := w.Writer.Start(ctx, job)
	return w, err
}

func (leaving) Wait(context.Context) error { return context.Canceled }

func TestARunningJobIsJoinedUnlessTheConfigurationHasChanged(t *testing.T) {
	for _, same := range []bool{true, false} {
		l := newLake(t)
		if _, err := (lake{Lake: l.Lake, spark: leaving{l.writer()}}).process(nil).Apply(ctx, l.lossy()); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if same {
			l.apply(l.lossy())
			l.wantLossyDone()
		} else {
			l.apply(l.spec(orders))
			l.want("the commits", len(l.timeline().Completed()), 2)
		}
		l.want("the jobs started, and whether one was stopped", []any{l.writer().Started, l.writer().Stopped == 1}, []any{1, !same})
	}
}

func TestATruncateIsDoneOnceThoughTheApplyDiesAfterTheCommit(t *testing.T) {
	l := newLake(t)
	s := l.spec(orders, truncate)
	l.dieAfterTheCommit(s)
	l.write("a", "three", storedOrders, `3, 5, "1", "1"`)
	l.apply(s)
	l.want("the rows", l.live("id"), []string{"3"})
}

func TestARestoreUndoesSneezesCommitsAndNobodyElses(t *testing.T) {
	l := newLake(t)
	l.apply(l.lossy())
	s := l.spec(orders, drop("total"), drop("priority"))
	s.Restore = evolution.Trigger{Value: l.Entry().Parameters[table.LastBackupParameter], Changed: true}
	other := lake{Lake: l.Clone(t)}.withWriter()
	l.apply(s)
	l.want("the rows", l.live("amount", "code"), []string{"-0.001 x", "1234567.891 7"})

	other.write("a", "three", "id bigint, ts bigint, total decimal(28,6), code int, priority int, dt string", `3, 5, "1", 1, 1`)
	other.wantRefused(s, evolution.RestoreConflict, "Another writer has committed")
}

func TestABigTableIsConvertedOnSparkFirst(t *testing.T) {
	l := newLake(t)
	workers := sparkkit.NewLocal(t, l.Store)
	p, s := l.process(nil), l.lossy()
	p.Spark, s.Policy.MaxRewriteBytes = workers.Cluster(), 0
	p.Spark.Launcher = twoKinds{l.writer(), workers}
	outcome, err := p.Apply(ctx, s)
	l.Must(err)
	l.want("the workers' runs, and the values nulled", []any{workers.Started(), outcome.Nulled["code"]}, []any{1, int64(1)})
	l.wantLossyDone()
	l.wantNoWorkFiles()
}

// twoKinds gives Hudi's jobs to the writer, and the others to the workers.
type twoKinds struct {
	*hudikit.Writer
	workers spark.Launcher
}

func (k twoKinds) Start(ctx context.Context, job spark.Job) (spark.Run, error) {
	if strings.HasPrefix(job.ID, "hudi-") {
		return k.Writer.Start(ctx, job)
	}
	return k.workers.Start(ctx, job)
}

func TestAWritersOwnChangesAreDrift(t *testing.T) {
	l := newLake(t)
	l.write("c", "three", storedOrders, `3, 5, "1", "1"`)
	l.want("the plan after a healthy write", len(l.plan(l.spec(orders))), 0)
	l.apply(l.spec(orders, func(s *table.Spec) { s.Discovery = evolution.Always }))
	l.want("the partitions", l.partitions(), []string{"a at dt=a", "b at dt=b", "c at dt=c"})

	l.write("a", "one", "id bigint, ts bigint, amount decimal(28,6), code string, late int, dt string", `1, 6, "2", "7", 1`)
	wide := l.spec(strings.Replace(orders, "10,3", "28,6", 1))
	l.want("the plan", l.plan(wide), []string{"resume catalog-entry", "retain late: int", "repair amount: widen decimal(10,3) -> decimal(28,6)"})
	l.apply(wide)
	l.want("the rows", l.live("id", "amount", "late"), []string{"1 2.000000 1", "2 -0.001000 <nil>", "3 1.000000 <nil>"})
	l.want("the partitions", len(l.partitions()), 3)
}

func TestAnEntryFromHudisOwnSyncIsNoDrift(t *testing.T) {
	l := newLake(t)
	l.write("a", "one", "id bigint, ts bigint, amount decimal(10,3), code string, at timestamp, dt string", `1, 6, "2", "7", null`)
	l.Must(l.Catalog.DeletePartitions(ctx, l.ID, [][]string{{"a"}, {"b"}}))
	l.Must(l.process(nil).Edit(ctx, l.ID, table.SkipArchive, func(entry *catalog.Table) error {
		entry.Parameters = map[string]string{"last_commit_time_sync": "1"}
		entry.Storage.Location = strings.Replace(entry.Storage.Location, "s3:", "s3a:", 1) + "/"
		entry.Storage.Columns = append(entry.Storage.Columns, catalog.Column{Name: "at", Type: "bigint"})
		return nil
	}))
	l.want("the plan", l.plan(l.spec(orders)), []string{"retain at: timestamp"})
}

func TestARefreshReadsOnlyThePartitionsThatChanged(t *testing.T) {
	l := newLake(t)
	l.write("a", "one", "id bigint, ts bigint, amount decimal(28,6), code string, dt string", `1, 6, "2", "7"`)
	first, err := l.process(nil).Read(ctx, l.spec(orders), nil)
	l.Must(err)
	l.write("a", "one", "id bigint, ts bigint, amount decimal(28,6), code string, dt string", `1, 7, "3", "7"`)
	var read []string
	second, err := l.process(func(c faults.Call) error {
		if c.Name == "ReadAt" {
			read = append(read, store.Base(store.Dir(c.Object)))
		}
		return nil
	}).Read(ctx, l.spec(orders), first.FooterCache)
	l.Must(err)
	l.want("the partitions read", slices.Compact(read), []string{"dt=a"})
	afresh, err := l.process(nil).Read(ctx, l.spec(orders), nil)
	l.Must(err)
	l.want("the answer", []any{len(second.Observed.Files), evolution.Digest(second.Observed)}, []any{2, evolution.Digest(afresh.Observed)})
}
