package hive_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

var addWithFill = change{"add", oldColumns + ", rank int", func(s *table.Spec) {
	s.Fill.Columns = []evolution.ColumnFill{{Path: schema.Path{"rank"}, Value: "7"}}
}, `[%[1]d,"%[1]d.125","n%[1]d",7]`}

// values reads one column as Spark does: by the table's name and type for it, whatever the partitions say. It reports
// false where an engine fails.
func values(l *lakekit.Lake, column string) (read []string, ok bool) {
	entry := l.Entry()
	columns := table.Fields(entry.Storage.Columns)
	i := columns.Index(column)
	if i < 0 || entry.Parameters["presto_offline"] != "" {
		return nil, false
	}
	for _, folder := range l.Folders() {
		for _, o := range l.Files(folder.Location) {
			stored, rows := l.Decode(o.URL)
			j := stored.Index(column)
			switch {
			case j >= 0 && stored[j].Type.Nested() != columns[i].Type.Nested():
				return nil, false
			case j >= 0 && !stored[j].Type.Equal(columns[i].Type):
				read = append(read, "MISREAD")
			default:
				read = append(read, fmt.Sprint(rows[0][column]))
			}
		}
	}
	slices.Sort(read)
	return read, true
}

// wantRightOrFailing also requires that a column which does not change can be read.
func wantRightOrFailing(l *lakekit.Lake, s story) {
	l.T.Helper()
	for column, answers := range map[string][]string{
		"id": {"[1 2 3]"}, "amount": {"[1.125 2.125 3.125]", "[1.125000 2.125000 3.125000]"},
		"note": {"[n1 n2 n3]"}, "remark": {"[n1 n2 n3]"}, "rank": {"[7 7 7]"},
	} {
		if s.change.name == "truncate" {
			answers = append(answers, "[]")
		}
		read, ok := values(l, column)
		if ok && !slices.Contains(answers, fmt.Sprint(read)) || !ok && column == "id" && s.change.name != "truncate" {
			l.T.Fatalf("%s reads as %v, %v", column, read, ok)
		}
	}
}

func TestEveryColumnIsRightOrFailsAfterAnyCrash(t *testing.T) {
	all := change{"all", "id bigint, amount decimal(28,6), remark string, rank int", func(s *table.Spec) {
		changes[1].adjust(s)
		addWithFill.adjust(s)
	}, `[%[1]d,"%[1]d.125000","n%[1]d",7]`}
	for _, c := range append([]change{addWithFill, all}, changes...) {
		for _, sh := range shapes[:2] {
			t.Run(story{change: c, shape: sh}.String(), func(t *testing.T) {
				t.Parallel()
				start := lakekit.New(t)
				s := newStory(start, c, sh)
				crashes(t, start, s.to, 1, func(l *lakekit.Lake) {
					wantRightOrFailing(l, s)
					l.Apply(s.to)
					s.wantDone(l)
				})
			})
		}
	}
}

func TestAColumnThatFilesHoldInAnotherTypeIsAddedLast(t *testing.T) {
	start := lakekit.New(t)
	for id := 1; id <= 3; id++ {
		start.Put(fmt.Sprintf("%s/%d.parquet", start.Location(), id), "id bigint, n int", fmt.Sprintf("[[%d, %[1]d]]", id))
	}
	start.Apply(start.Spec("id bigint", ""))
	to := start.Spec("id bigint, n decimal(18,2)", "")
	crashes(t, start, to, 1, func(l *lakekit.Lake) {
		if read, ok := values(l, "n"); ok && fmt.Sprint(read) != "[1.00 2.00 3.00]" {
			l.T.Fatalf("n reads as %v", read)
		}
		l.Apply(to)
		l.WantRows(`[1,"1.00"]`, `[2,"2.00"]`, `[3,"3.00"]`)
	})
}

func TestReplacingEveryColumnLeavesTheTableOneMeanwhile(t *testing.T) {
	start := lakekit.New(t)
	start.Put(start.Location()+"/a.parquet", "old int", "[[1]]")
	start.Apply(start.Spec("old int", ""))
	to := start.Spec("rank int", "")
	to.Policy.AutoShrink = true
	addWithFill.adjust(&to)
	crashes(t, start, to, 1, func(l *lakekit.Lake) {
		if len(l.Entry().Storage.Columns) != 1 {
			l.T.Fatalf("the columns are %v", l.Entry().Storage.Columns)
		}
		l.Apply(to)
		l.WantRows(`[7]`)
	})
}

// halfSwitched stops a migration when one of the two partitions has been switched.
func halfSwitched(l *lakekit.Lake, s table.Spec) {
	l.T.Helper()
	dieAt(l, s, func(c faults.Call) bool {
		return c.Name == "UpdatePartitions" && strings.Contains(partitionsOf(l)[0].Storage.Location, "_sneeze")
	})
}

// sparkStory is of a partitioned table with everything that a fence has to put back.
func sparkStory(l *lakekit.Lake, c change) story {
	s := newStory(l, c, shapes[1])
	entry := l.Entry()
	entry.Parameters["spark.sql.sources.provider"] = "parquet"
	entry.Parameters["spark.sql.sources.schema"] = `{"fields":[{"metadata":{},"name":"Id","nullable":true,"type":"long"},` +
		`{"metadata":{"unit":"<EUR>"},"name":"Amount","nullable":false,"type":"decimal(10,3)"},` +
		`{"metadata":{"pii":true},"name":"Note","nullable":true,"type":"string"},` +
		`{"metadata":{},"name":"dt","nullable":true,"type":"string"}],"type":"struct"}`
	for i := range entry.Storage.Columns {
		entry.Storage.Columns[i].Comment, entry.Storage.Columns[i].Parameters = "a comment", map[string]string{"owner": "sales"}
	}
	l.Must(l.Catalog.UpdateTable(l.T.Context(), entry, true))
	return s
}

// definition is the entry without what differs from one run to the next.
func definition(entry catalog.Table) catalog.Table {
	entry = entry.Clone()
	entry.Version = ""
	delete(entry.Parameters, table.MigrationParameter)
	delete(entry.Parameters, table.LastBackupParameter)
	delete(entry.Parameters, table.HistoryParameter)
	return entry
}

func TestAFenceLeavesNoTrace(t *testing.T) {
	accidents := map[string]func(*lakekit.Lake){
		"none":                    func(*lakekit.Lake) {},
		"the journal is lost":     func(l *lakekit.Lake) { removeAll(l, find(l, "journal.json")) },
		"the work folder is lost": func(l *lakekit.Lake) { removeAll(l, find(l, "/_sneeze/")) },
		"the mark is lost too": func(l *lakekit.Lake) {
			removeAll(l, find(l, "/_sneeze/"))
			entry := l.Entry()
			delete(entry.Parameters, table.MigrationParameter)
			l.Must(l.Catalog.UpdateTable(l.T.Context(), entry, true))
		},
	}
	for _, c := range []change{changes[0], changes[1], changes[3]} {
		start := lakekit.New(t)
		s := sparkStory(start, c)
		undisturbed := start.Clone(t)
		undisturbed.Apply(s.to)
		want := definition(undisturbed.Entry())
		if text := fmt.Sprint(want); strings.Contains(text, "sneeze_moving") || strings.Contains(text, "fence") || !strings.Contains(text, "<EUR>") {
			t.Fatalf("%s leaves %s", c.name, text)
		}
		halfSwitched(start, s.to)
		for name, accident := range accidents {
			l := start.Clone(labelled{t, c.name + ", " + name})
			accident(l)
			snapshot, err := l.Process(nil).Read(t.Context(), s.to, nil)
			l.Must(err)
			if got := definition(snapshot.Entry); !reflect.DeepEqual(got, want) || !snapshot.Observed.Committed() {
				l.T.Fatalf("a refresh gives\n%+v\nwant\n%+v", got, want)
			}
			l.Apply(s.to)
			if got := definition(l.Entry()); !reflect.DeepEqual(got, want) {
				l.T.Fatalf("the entry is\n%+v\nwant\n%+v", got, want)
			}
			if c.after != "" {
				l.WantRows(rows(c.after, 1, 2, 3)...)
			}
		}
	}
}

func TestAFenceWhoseRecordIsErasedIsRemovedByTheJournal(t *testing.T) {
	for _, c := range []change{changes[0], changes[1], changes[3]} {
		l := lakekit.New(t)
		s := newStory(l, c, shapes[1])
		serde := l.Entry().Storage.Serde.Library
		halfSwitched(l, s.to)
		entry := l.Entry()
		entry.Parameters = nil
		l.Must(l.Catalog.UpdateTable(t.Context(), entry, true))
		l.Apply(s.to)
		l.WantRows(rows(c.after, 1, 2, 3)...)
		if storage := l.Entry().Storage; !table.Fields(storage.Columns).Equal(l.Fields(c.columns)) || storage.Serde.Library != serde {
			t.Fatalf("%s leaves %+v", c.name, storage)
		}
	}
}

func TestAFenceWithNoMigrationIsRepaired(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[3], shapes[1])
	dieAt(l, s.to, func(faults.Call) bool { return l.Entry().Parameters["presto_offline"] != "" })
	removeAll(l, find(l, "/_sneeze/"))
	entry := l.Entry()
	delete(entry.Parameters, table.MigrationParameter)
	l.Must(l.Catalog.UpdateTable(t.Context(), entry, true))
	l.Apply(s.from)
	if read, _ := values(l, "id"); fmt.Sprint(read) != "[1 2 3]" {
		t.Fatalf("id reads as %v", read)
	}
}

// duringTheFence applies a story, and lets something happen in the wait that follows the fence.
func duringTheFence(l *lakekit.Lake, s story, hook faults.Hook, happen func()) error {
	p, waits := l.Process(hook), 0
	s.to.Policy.ReaderGrace = time.Second
	p.Hive.Timing.Sleep = func(context.Context, time.Duration) error {
		waits++
		if waits == 1 {
			happen()
		}
		return nil
	}
	_, err := p.Apply(l.T.Context(), s.to)
	return err
}

// addPartition does as a job that copies the table's storage descriptor, and writes the old schema.
func addPartition(l *lakekit.Lake, id int) {
	storage := l.Entry().Storage
	storage.Location += fmt.Sprint("/dt=", id)
	l.Put(storage.Location+"/new.parquet", oldColumns, "["+fmt.Sprintf(oldRow, id)+"]")
	l.Must(l.Catalog.CreatePartitions(l.T.Context(), l.ID, []catalog.Partition{{Values: []string{fmt.Sprint(id)}, Storage: storage}}))
}

func TestRowsThatArriveDuringTheFenceStayInView(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[1], shapes[1])
	for n, done := 0, false; !done; n++ {
		l, arrived := start.Clone(labelled{t, fmt.Sprint("crash at write ", n)}), false
		hook, crashed := faults.Crash(n, true)
		_ = duringTheFence(l, s, hook, func() {
			l.Put(l.Location()+"/dt=1/new.parquet", oldColumns, "["+fmt.Sprintf(oldRow, 4)+"]")
			addPartition(l, 5)
			arrived = true
		})
		done = !crashed()
		if !arrived {
			continue
		}
		if read, _ := values(l, "id"); fmt.Sprint(read) != "[1 2 3 4 5]" {
			l.T.Fatalf("id reads as %v", read)
		}
		if read, ok := values(l, "remark"); ok && fmt.Sprint(read) != "[n1 n2 n3 n4 n5]" {
			l.T.Fatalf("remark reads as %v", read)
		}
		l.Apply(s.to)
		l.WantRows(rows(s.after, 1, 2, 3, 4, 5)...)
	}
}

func TestAPartitionCopiedFromAFencedTableIsMended(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[3], shapes[1])
	l.Must(duringTheFence(l, s, nil, func() { addPartition(l, 4) }))
	l.WantRows(rows(oldRow, 4)...)
	if got, want := partitionsOf(l)[0].Storage.Serde.Library, l.Entry().Storage.Serde.Library; got != want {
		t.Fatalf("its serde is %s, want %s", got, want)
	}
}

func TestARestoreShowsAllItsPartitionsOrFails(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[3], shapes[1])
	start.Apply(s.to)
	restore := restoring(s.from, lastBackup(start))
	crashes(t, start, restore, 1, func(l *lakekit.Lake) {
		wantRightOrFailing(l, s)
		l.Apply(restore)
		if read, _ := values(l, "id"); fmt.Sprint(read) != "[1 2 3]" {
			l.T.Fatalf("id reads as %v", read)
		}
	})
}

// The first release gave the table its new columns before the partitions, and wrote journals of version 1.
func TestAnUnfencedSwitchOfTheFirstReleaseIsFinished(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[1], shapes[1])
	halfSwitched(start, s.to)
	editObject(start, "journal.json", `"version":2`, `"version":1`)
	editObject(start, "journal.json", `,"mark_folders":true`, "")
	entry := start.Entry()
	entry.Storage.Columns[2] = catalog.Column{Name: "remark", Type: "string"}
	delete(entry.Parameters, "sneeze.fence")
	start.Must(start.Catalog.UpdateTable(t.Context(), entry, true))
	crashes(t, start, s.to, 1, func(l *lakekit.Lake) {
		plan, _, err := l.Process(nil).Plan(t.Context(), s.to)
		l.Must(err)
		if plan.Has(evolution.Add, evolution.Renamed) {
			l.T.Fatalf("the plan is %q", evolution.Lines(plan.Changes))
		}
		l.Apply(s.to)
		s.wantDone(l)
	})
}

func TestASwitchThatIsDeniedBehindTheFenceIsTakenBack(t *testing.T) {
	for _, c := range []change{changes[1], changes[3]} {
		l := lakekit.New(t)
		s := sparkStory(l, c)
		before, updates := l.Entry(), 0
		_, err := l.Process(func(c faults.Call) error {
			if c.Name != "UpdatePartitions" || c.After {
				return nil
			}
			updates++
			if updates > 1 { // The first is the trial.
				return catalog.ErrDenied
			}
			return nil
		}).Apply(t.Context(), s.to)
		if !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.AccessDenied}) {
			t.Fatalf("got %v", err)
		}
		if got := l.Entry(); !reflect.DeepEqual(got.Storage, before.Storage) || !reflect.DeepEqual(got.Parameters, before.Parameters) {
			t.Fatalf("the entry is %+v", got)
		}
		l.WantSettled(s.from)
		l.WantRows(rows(oldRow, 1, 2, 3)...)
	}
}
