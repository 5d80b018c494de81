package hudi_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

const (
	lockKey     = "hoodie.write.lock.provider"
	lockPackage = "org.apache.hudi.client.transaction.lock."
	storedLossy = "id bigint, ts bigint, total decimal(28,6), code int, priority int, dt string"
)

func truncate(s *table.Spec) { s.Truncate = evolution.Trigger{Value: "1", Changed: true} }

func (l lake) remove(name string) {
	l.T.Helper()
	object, err := l.Store.Stat(ctx, store.Join(l.Location(), name))
	l.Must(err)
	l.Must(l.Store.Delete(ctx, object))
}

// dieAfterTheCommit applies until the first write to the catalog that follows the commit.
func (l lake) dieAfterTheCommit(s table.Spec) {
	l.T.Helper()
	commits := len(l.timeline().Completed())
	_, err := l.process(func(c faults.Call) error {
		if c.Name == "UpdateTable" && len(l.timeline().Completed()) > commits {
			return faults.ErrCrashed
		}
		return nil
	}).Apply(ctx, s)
	l.want("the crash", errors.Is(err, faults.ErrCrashed), true)
}

func TestAnOverwriteNeedsALockThatOtherWritersCanSee(t *testing.T) {
	l := newLake(t)
	for lock, cause := range map[string]string{
		"":                                    "no lock provider",
		lockPackage + "InProcessLockProvider": "keeps out no other process",
		lockPackage + "NoopLockProvider":      "keeps out no other process",
		lockPackage + "FileSystemBasedLockProvider": "does not work on S3",
	} {
		l.writer().Lock = lock
		l.wantRefused(l.lossy(), evolution.UnsafeWriters, cause)
		l.wantRefused(l.spec(orders, truncate), evolution.UnsafeWriters, cause)
	}

	l.writer().Lock = ""
	l.apply(l.spec("extra int, " + orders))
	l.want("whether an add overwrites", l.writer().Last.Overwrite, false)
	l.apply(l.spec(orders, truncate, func(s *table.Spec) { s.Parameters = map[string]*string{lockKey: new("theirs")} }))
	o := l.writer().Last.Options
	l.want("the lock's options", []string{o[lockKey], o["hoodie.write.concurrency.mode"], o["hoodie.auto.adjust.lock.configs"]},
		[]string{"theirs", "OPTIMISTIC_CONCURRENCY_CONTROL", "false"})
}

func TestTheLockIsFoundInTheSparkBlock(t *testing.T) {
	conf := map[string]string{"spark." + lockKey: "theirs"}
	program := os.Args[0] // A plan only looks for it.
	for _, launcher := range []spark.Launcher{
		spark.Glue{Client: gluefake.Start(t).Client(), Name: "job", Conf: conf},
		spark.Submit{Command: []string{program}, Conf: conf},
		spark.Submit{Command: []string{program, "--conf", "spark." + lockKey + "=theirs"}},
	} {
		l := newLake(t)
		l.spark = launcher
		l.want("the plan's first line", l.plan(l.spec(orders, truncate))[0], "truncate sales.orders")
	}
}

func TestAWriteThatOverlapsTheCommitIsReported(t *testing.T) {
	for name, c := range map[string]struct{ before, after func(lake) }{
		"it commits first": {before: func(l lake) { l.write("a", "one", storedLossy, `1, 6, "2", 7, 0`) }},
		"it has only begun": {before: func(l lake) {
			l.PutBytes(store.Join(l.Location(), ".hoodie", l.hudi().NextInstant()+".commit.requested"), nil)
		}},
		"it writes to a replaced group": {after: func(l lake) {
			instant := l.hudi().NextInstant()
			l.PutBytes(store.Join(l.Location(), "dt=a", "one_0-0-0_"+instant+".parquet"), []byte("rows"))
			l.hudi().Complete(instant+".commit", nil)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			if c.before != nil {
				l.writer().Midway = func() (bool, error) {
					c.before(l)
					return false, nil
				}
			}
			if c.after != nil {
				l.dieAfterTheCommit(l.lossy())
				c.after(l)
			}
			_, err := l.process(nil).Apply(ctx, l.lossy())
			l.wantRefusal(err, evolution.WriterConflict, "Run those writes again")
			l.want("the entry's third column", l.Entry().Storage.Columns[7].Name, "total")
			l.wantNoWorkFiles()
		})
	}
}

func TestACommitWhoseFilesAreGoneIsNotTakenForDone(t *testing.T) {
	l := newLake(t)
	var instant string
	l.writer().Afterwards = func(committed string) {
		instant = committed
		files, err := l.timeline().Files(ctx)
		l.Must(err)
		l.Must(l.Store.Delete(ctx, files[0].Object))
	}
	for range 2 {
		_, err := l.process(nil).Apply(ctx, l.lossy())
		l.wantRefusal(err, evolution.WriterConflict, "roll back "+instant)
		l.want("the entry's third column", l.Entry().Storage.Columns[7].Name, "amount")
	}

	l.writer().Afterwards = nil
	l.remove(".hoodie/" + instant + ".replacecommit")
	l.remove(".hoodie/" + instant + ".inflight")
	for _, suffix := range []string{".rollback.requested", ".rollback.inflight", ".rollback"} {
		l.PutBytes(store.Join(l.Location(), ".hoodie", instant+"9"+suffix), nil)
	}
	l.apply(l.lossy())
	l.wantLossyDone()
}

func TestFilesThatWereCleanedAfterTheCommitAreNotMissed(t *testing.T) {
	l := newLake(t)
	l.dieAfterTheCommit(l.lossy())
	files, err := l.timeline().Files(ctx)
	l.Must(err)
	l.write("a", files[0].Group, storedLossy, `1, 6, "1", 1, 1`)
	l.Must(l.Store.Delete(ctx, files[0].Object))
	l.apply(l.lossy())
	l.want("the rows", l.live("id", "ts"), []string{"1 6", "2 5"})
}

func TestCommitsArchivedAfterASavepointStillCount(t *testing.T) {
	l := newLake(t)
	l.write("a", "one", storedOrders, `1, 6, "2", "8"`)
	l.write("b", "two", storedOrders, `2, 6, "3", "9"`)
	times := l.timeline().Completed()
	l.PutBytes(store.Join(l.Location(), ".hoodie", times[0]+".savepoint"), nil)
	l.PutBytes(store.Join(l.Location(), ".hoodie", times[0]+".savepoint.inflight"), nil)
	l.remove(".hoodie/" + times[1] + ".commit")
	l.remove(".hoodie/" + times[2] + ".commit")
	l.apply(l.lossy())
	l.want("the files that Hudi is to confirm", l.writer().Last.Live, map[string][]string{
		"dt=a": {"one_0-0-0_" + times[2] + ".parquet"}, "dt=b": {"two_0-0-0_" + times[3] + ".parquet"}})
	l.want("the rows", l.live("id", "total"), []string{"1 2.000000", "2 3.000000"})
}

func TestAHudiTableInASubfolderIsNoPartOfThisOne(t *testing.T) {
	l := newLake(t)
	l.PutBytes(store.Join(l.Location(), "dt=old/.hoodie/hoodie.properties"), []byte("hoodie.table.name=old"))
	l.PutBytes(store.Join(l.Location(), "dt=old/.hoodie_partition_metadata"), nil)
	l.Put(store.Join(l.Location(), "dt=old/other_0-0-0_20200101000000000.parquet"), "id bigint", "[[9]]")
	l.apply(l.lossy())
	l.want("the partitions that are overwritten", slices.Sorted(maps.Keys(l.writer().Last.Live)), []string{"dt=a", "dt=b"})
	l.wantLossyDone()
}

func TestTheBackupTableCanBeInAnotherDatabase(t *testing.T) {
	l := newLake(t)
	s := l.lossy()
	s.Backup.Table = "archive.orders_before"
	l.apply(s)
	copied := *l.Lake
	copied.ID.Database, copied.ID.Name = "archive", "orders_before"
	l.want("the backup's rows", len(copied.Rows()), 2)
}

func TestACreationShowsWhatItDoesToTheStoredTable(t *testing.T) {
	l := newLake(t)
	l.Must(l.Catalog.DeleteTable(ctx, l.ID))
	for columns, want := range map[string][]string{
		orders: {},
		"id bigint, ts bigint, amount decimal(28,6), extra int | dt string": {
			"widen amount: decimal(10,3) -> decimal(28,6)", "add extra: int", "retain code: string"},
	} {
		_, estimate, err := l.process(nil).Plan(ctx, l.spec(columns, func(s *table.Spec) { s.Discovery = evolution.Always }))
		l.Must(err)
		l.want("the changes", evolution.Lines(estimate.Changes), want)
	}
}

func TestATableWithACorruptFileCanBeTruncated(t *testing.T) {
	l := newLake(t)
	l.PutBytes(store.Join(l.Location(), "dt=a/one_0-0-0_20240000000000001.parquet"), []byte("cut"))
	l.apply(l.spec(orders, truncate))
	l.want("the rows", len(l.live("id")), 0)
}

func TestATruncateAndARestoreRemoveTheCatalogsStatisticsThoughKilled(t *testing.T) {
	start := newLake(t)
	counts := map[string]string{"numRows": "2", "COLUMN_STATS_ACCURATE": "true", "spark.sql.statistics.numRows": "2", "team": "sales"}
	for _, change := range []option{truncate, func(s *table.Spec) { restore(start.lastBackup())(s) }} {
		entry := start.Entry()
		maps.Copy(entry.Parameters, counts)
		start.Must(start.Catalog.UpdateTable(ctx, entry, false))
		partitions, err := start.Catalog.Partitions(ctx, start.ID)
		start.Must(err)
		partitions[0].Parameters = counts
		start.Must(start.Catalog.UpdatePartitions(ctx, start.ID, partitions))
		s := start.spec(orders, change)

		for n, crashed := 0, true; crashed; n++ {
			for _, after := range []bool{false, true} {
				l := lake{Lake: start.Clone(t)}.withWriter()
				watched := &statistics{Catalog: l.Catalog}
				l.Catalog = watched
				hook, dead := faults.Crash(n, after)
				_, err := l.process(hook).Apply(ctx, s)
				if crashed = dead(); !crashed {
					l.Must(err)
				}
				l.apply(s)
				l.want("the columns whose statistics went", watched.columns, table.Fields(entry.Storage.Columns).Names())
				l.want("their partitions", watched.partitions, [][]string{{"a"}, {"b"}})
				partitions, err := l.Catalog.Partitions(ctx, l.ID)
				l.Must(err)
				l.want("the partition's parameters", partitions[0].Parameters, map[string]string{"team": "sales"})
				left := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(key string) bool { return l.Entry().Parameters[key] == "" })
				l.want("the table's parameters", left, []string{"team"})
			}
		}
		start.apply(s)
	}
}

func TestAnEntryStaysWhileItsChangeIsUnfinished(t *testing.T) {
	l := newLake(t)
	interrupted := lake{Lake: l.Lake, spark: leaving{l.writer()}}
	if _, err := interrupted.process(nil).Apply(ctx, l.lossy()); err == nil {
		t.Fatal("the apply was not interrupted")
	}
	before := l.State()
	l.wantRefusal(l.process(nil).Destroy(ctx, l.ID), evolution.MigrationOpen, "unfinished")
	l.want("the lake", l.State(), before)

	l.apply(l.lossy())
	l.Must(l.process(nil).Destroy(ctx, l.ID))
	_, err := l.Catalog.Table(ctx, l.ID)
	l.want("whether the entry is gone", errors.Is(err, catalog.ErrNotFound), true)
}

func TestPartitionsFollowATableToItsCopy(t *testing.T) {
	start := newLake(t)
	objects, err := start.Store.List(ctx, start.Location())
	start.Must(err)
	moved := start.spec(orders, func(s *table.Spec) { s.Location += "2" })
	for _, o := range objects {
		if name, _ := store.Rel(start.Location(), o.URL); !strings.HasPrefix(name, "dt=b/") {
			_, err := start.Store.Copy(ctx, o, store.Target{URL: store.Join(moved.Location, name)})
			start.Must(err)
		}
	}
	_, estimate, err := start.process(nil).Plan(ctx, moved)
	start.Must(err)
	start.want("whether the plan names the partition that stays", strings.Contains(strings.Join(estimate.Notes, " "), "orders/dt=b"), true)

	for n, crashed := 0, true; crashed; n++ {
		for _, after := range []bool{false, true} {
			l := lake{Lake: start.Clone(t)}
			hook, dead := faults.Crash(n, after)
			_, err := l.process(hook).Apply(ctx, moved)
			if crashed = dead(); !crashed {
				l.Must(err)
			}
			l.apply(moved)
			l.want("the partitions", l.partitions(), []string{"a at " + moved.Location + "/dt=a", "b at dt=b"})
		}
	}
}

func TestAWriteToTheReplacedFilesDuringReaderGraceIsReported(t *testing.T) {
	l := newLake(t)
	p, s := l.process(nil), l.lossy()
	s.Policy.ReaderGrace = time.Minute
	p.Formats[table.Hudi].(*hudi.Format).Timing.Sleep = func(_ context.Context, wait time.Duration) error {
		l.want("the wait", wait, time.Minute)
		if table.IsFenced(l.Entry()) {
			return nil
		}
		l.want("the entry's third column during the wait", l.Entry().Storage.Columns[7].Name, "total")
		l.write("a", "one", storedLossy, `1, 6, "2", 7, 0`)
		return nil
	}
	_, err := p.Apply(ctx, s)
	l.wantRefusal(err, evolution.WriterConflict, "Run those writes again")
	l.wantNoWorkFiles()
}

func TestRowsThatArriveBeforeATruncateBeginsStay(t *testing.T) {
	l := newLake(t)
	arrived := false
	_, err := l.process(func(c faults.Call) error {
		if c.Writes && !arrived {
			arrived = true
			l.write("a", "three", storedOrders, `3, 5, "1", "1"`)
		}
		return nil
	}).Apply(ctx, l.spec(orders, truncate))
	l.Must(err)
	l.want("the rows", l.live("id"), []string{"3"})
	l.wantNoWorkFiles()
}

func TestAReplacementKeepsThePartitions(t *testing.T) {
	l := newLake(t)
	l.Must(l.process(nil).CheckReplacement(ctx, l.ID, l.spec(orders)))
	undiscovered := l.spec(orders, func(s *table.Spec) { s.Discovery = evolution.Never })
	l.wantRefusal(l.process(nil).CheckReplacement(ctx, l.ID, undiscovered), evolution.WouldLose, "2 partitions")
}

// editJSON changes a stored JSON object.
func (l lake) editJSON(url string, edit func(map[string]any)) {
	data, _, err := l.Store.Get(ctx, url, 1<<20)
	l.Must(err)
	var object map[string]any
	l.Must(json.Unmarshal(data, &object))
	edit(object)
	data, err = json.Marshal(object)
	l.Must(err)
	l.PutBytes(url, data)
}

// The first release kept markers in its journal, registered backup.table last, and stored no history.
func TestACommitOfTheFirstReleaseIsFinishedAndRestored(t *testing.T) {
	l := newLake(t)
	s := l.lossy()
	s.Backup.Table = ""
	l.dieAfterTheCommit(s)
	var id string
	l.editJSON(store.Join(l.Location(), "_sneeze/hudi/journal.json"), func(document map[string]any) {
		body := document["body"].(map[string]any)
		id = body["id"].(string)
		delete(body, "record")
		body["markers"] = map[string]string{table.LastBackupParameter: id}
	})
	l.editJSON(store.Join(table.BackupFolder(s.Backup.Location, l.ID, id), "manifest.json"), func(manifest map[string]any) {
		delete(manifest, "provenance")
		for _, f := range manifest["files"].([]any) {
			delete(f.(map[string]any), "rows")
		}
	})
	l.apply(l.lossy())
	l.wantLossyDone()
	l.apply(l.spec(orders, restore(id), drop("total"), drop("priority")))
	l.want("the rows", l.live("amount", "code"), []string{"-0.001 x", "1234567.891 7"})
}

// statistics records what a catalog is asked to forget.
type statistics struct {
	catalog.Catalog
	columns    []string
	partitions [][]string
}

func (s *statistics) DeleteStatistics(_ context.Context, _ catalog.ID, columns []string, partitions [][]string) error {
	s.columns, s.partitions = columns, partitions
	return nil
}
