package hudi_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// wantRightOrFenced fails if a live file lacks a column of an entry that has no fence, or has it in another type.
func (l lake) wantRightOrFenced() {
	l.T.Helper()
	entry := l.Entry()
	if table.IsFenced(entry) {
		return
	}
	files, err := l.timeline().Files(ctx)
	l.Must(err)
	for _, f := range files {
		stored, _ := l.Decode(f.URL)
		for _, listed := range table.Fields(entry.Storage.Columns) {
			if i := stored.Index(listed.Name); i < 0 || !stored[i].Type.Equal(listed.Type) {
				l.T.Fatalf("%s would be misread: the entry has %s %s, and the file %s", f.URL, listed.Name, listed.Type, stored)
			}
		}
	}
}

func TestOnlyACommitThatWouldBeMisreadIsFenced(t *testing.T) {
	none := func(*table.Spec) {}
	for name, c := range map[string]struct {
		columns string
		option  option
		fenced  bool
	}{
		"an add":     {"extra int, " + orders, none, false},
		"a fill":     {"extra int, " + orders, fill("extra", "1"), false},
		"a widening": {widenedOrders, none, true},
		"a drop":     {withoutCode, drop("code"), true},
		"a rename":   {strings.Replace(orders, "code", "sku", 1), rename("code", "sku"), true},
		"a truncate": {orders, truncate, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			s, before := l.spec(c.columns, c.option), l.Entry().Storage
			_, estimate, err := l.process(nil).Plan(ctx, s)
			l.Must(err)
			l.want("whether the plan warns", len(estimate.Outages) > 0, c.fenced)
			var atCommit catalog.Table
			l.writer().Afterwards = func(string) { atCommit = l.Entry() }
			l.apply(s)
			l.want("whether Hudi's connectors, Hive, Spark and Trino are kept out", []bool{
				atCommit.Storage.InputFormat != before.InputFormat, atCommit.Storage.Serde.Library != before.Serde.Library,
				atCommit.Parameters[table.ProviderParameter] != table.Hudi, atCommit.Parameters["presto_offline"] != "",
			}, []bool{c.fenced, c.fenced, c.fenced, c.fenced})
			after := l.Entry()
			l.want("the classes afterwards",
				[]any{after.Storage.InputFormat, after.Storage.Serde, after.Parameters[table.ProviderParameter]},
				[]any{before.InputFormat, before.Serde, table.Hudi})
		})
	}
}

func TestTheFenceRisesWhenTheJobIsReadyAndQueriesHaveTimeToEnd(t *testing.T) {
	l := newLake(t)
	p, s := l.process(nil), l.lossy()
	s.Policy.ReaderGrace = time.Minute
	var waits [][]any
	p.Formats[table.Hudi].(*hudi.Format).Timing.Sleep = func(_ context.Context, wait time.Duration) error {
		waits = append(waits, []any{wait, table.IsFenced(l.Entry()), len(l.timeline().Pending()), len(l.timeline().Completed())})
		return nil
	}
	l.writer().Afterwards = func(string) { // As a catalog sync would make it.
		copied := catalog.Partition{Values: []string{"c"}, Storage: l.Entry().Storage}
		l.Must(l.Catalog.CreatePartitions(ctx, l.ID, []catalog.Partition{copied}))
	}
	_, err := p.Apply(ctx, s)
	l.Must(err)
	l.want("each wait, the fence, and the unfinished and finished writes", waits,
		[][]any{{time.Minute, true, 1, 2}, {time.Minute, false, 0, 3}})
	partitions, err := l.Catalog.PartitionsAt(ctx, l.ID, [][]string{{"c"}})
	l.Must(err)
	l.want("the new partition's input format", partitions[0].Storage.InputFormat, l.Entry().Storage.InputFormat)
}

func TestTheFenceOutlastsAFailedJobOnlyWhileItMightCommit(t *testing.T) {
	for _, rolledBack := range []bool{true, false} {
		l := newLake(t)
		l.writer().Midway = func() (bool, error) {
			if rolledBack {
				l.writer().RollBack(ctx, l.timeline().Pending()[0])
			}
			return true, &spark.Failure{State: "exit status 1"}
		}
		_, err := l.process(nil).Apply(ctx, l.lossy())
		l.want("the fence, and whether the error tells of it",
			[]bool{table.IsFenced(l.Entry()), strings.Contains(err.Error(), "queries through the catalog fail")},
			[]bool{!rolledBack, !rolledBack})
		l.apply(l.spec(orders))
	}
}

func TestAFenceWhoseJournalIsGoneIsLifted(t *testing.T) {
	l := newLake(t)
	l.Must(l.process(nil).Edit(ctx, l.ID, table.SkipArchive, func(entry *catalog.Table) error {
		table.Fence(entry)
		return nil
	}))
	l.want("the plan", l.plan(l.spec(orders)), []string{"resume catalog-entry"})
	l.apply(l.spec(orders))
}

func TestTheJobGetsThePackagesAndSettingsForS3(t *testing.T) {
	l := newLake(t)
	l.writer().Lock = lockPackage + "StorageBasedLockProvider"
	l.s3.Defaults = store.Defaults{Encryption: store.KMS("alias/lake"), ACL: "bucket-owner-full-control"}
	l.apply(l.spec(widenedOrders))
	l.want("the packages", l.writer().Packages, []string{"org.apache.hudi:hudi-spark3.5-bundle_2.12:1.0.2",
		"org.apache.hadoop:hadoop-aws:3.3.4", "org.apache.hudi:hudi-aws-bundle:1.0.2"})
	conf := func(key string) string { return l.writer().Conf["spark.hadoop.fs.s3a."+key] }
	l.want("the settings", []string{conf("server-side-encryption-algorithm"), conf("server-side-encryption.key"), conf("acl.default")},
		[]string{"SSE-KMS", "alias/lake", "BucketOwnerFullControl"})
}
