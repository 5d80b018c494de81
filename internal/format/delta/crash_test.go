package delta_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
)

const oldColumns = "id bigint, amount decimal(10,3), note string"

// story is a change to a table of oldColumns. Its rows are formats of their ids, or empty where the row is gone.
type story struct {
	name       string
	to         func(l lake) table.Spec
	old, young string // A row from before the change, and one that was appended while it ran.
}

const (
	oldRow     = `[%[1]d,"%[1]d.125","n%[1]d"]`
	retypedRow = `[%[1]d,"%[1]d.125000","n%[1]d",7]`
	droppedRow = `[%[1]d,"%[1]d.125"]`
)

var stories = []story{
	{"retype and fill", func(l lake) table.Spec {
		return l.spec("id bigint, amount decimal(28,6), note string, n int", fill("n", "7"))
	}, retypedRow, retypedRow},
	{"drop", func(l lake) table.Spec {
		return l.spec("id bigint, amount decimal(10,3)", drop("note"), func(s *table.Spec) { s.Backup.Table = "orders_backup" })
	}, droppedRow, droppedRow},
	{"truncate", func(l lake) table.Spec { return l.spec(oldColumns, truncate("once")) }, "", oldRow},
	{"restore", func(l lake) table.Spec {
		l.apply(l.spec(oldColumns, truncate("once")))
		return l.spec(oldColumns, restore(l.lastBackup()))
	}, oldRow, oldRow},
}

func rows(format string, ids ...int) (spelt []string) {
	for _, id := range ids {
		if format != "" {
			spelt = append(spelt, fmt.Sprintf(format, id))
		}
	}
	return spelt
}

func (l lake) insertRow(format string, id int) { l.insert("[" + fmt.Sprintf(format, id) + "]") }

func (l lake) twoFiles() {
	l.apply(l.spec(oldColumns))
	l.insertRow(oldRow, 1)
	l.insertRow(oldRow, 2)
}

func eachStory(t *testing.T, test func(t *testing.T, l lake, st story, s table.Spec)) {
	for _, st := range stories {
		t.Run(st.name, func(t *testing.T) {
			eachMapping(t, func(t *testing.T, l lake) {
				l.twoFiles()
				test(t, l, st, st.to(l))
			})
		})
	}
}

// sweep runs try for each write in turn, before and after it takes effect, until a run gets through untouched.
func sweep(t *testing.T, try func(n int, after bool) (hit bool)) {
	n := 0
	for ; try(n, false); n++ {
		try(n, true)
	}
	if n < 2 {
		t.Fatalf("only %d writes were swept", n)
	}
}

func TestCrashAtEveryWrite(t *testing.T) {
	eachStory(t, func(t *testing.T, base lake, st story, s table.Spec) {
		before, version := base.rowsAt(base.Location()), base.log().Version
		sweep(t, func(n int, after bool) bool {
			l := base.clone(t)
			hook, crashed := faults.Crash(n, after)
			outcome, err := l.process(hook).Apply(ctx, s)
			if reported := err != nil || len(outcome.Notes) > 0; reported != crashed() {
				t.Fatalf("write %d, after %v: %v", n, after, err)
			}
			want := rows(st.old, 1, 2)
			if l.log().Version == version {
				l.wantRows(before...)
			} else {
				l.wantRows(want...)
				// A second truncation or restore would show in this row.
				l.insertRow(st.young, 3)
				want = append(want, rows(st.young, 3)...)
			}
			l.apply(s)
			l.wantRows(want...)
			logged, _ := l.physical(l.log())
			l.want("the catalog's columns", table.Fields(l.Entry().Storage.Columns).String(), logged.String())
			if st.name != "retype and fill" {
				l.want("the backup's rows", l.rowsAt(table.BackupFolder(s.Backup.Location, l.ID, l.lastBackup())), before)
			}
			return crashed()
		})
	})
}

func TestCrashWhileCreating(t *testing.T) {
	sweep(t, func(n int, after bool) bool {
		l := newLake(t)
		s := l.spec("id bigint | dt string")
		hook, crashed := faults.Crash(n, after)
		_, _ = l.process(hook).Create(ctx, s)
		if entry, err := l.Catalog.Table(ctx, l.ID); err != nil || entry.Parameters[table.CreatingParameter] != "" {
			_, err = l.process(nil).Create(ctx, s)
			l.Must(err)
		}
		l.wantSettled(s)
		l.want("the version", l.log().Version, int64(0))
		return crashed()
	})
}

func isCommit(c faults.Call) bool {
	return c.Name == "Write" && strings.Contains(c.Object, "/orders/_delta_log/")
}

// beforeCommits runs race before each of the first so many attempts to commit.
func beforeCommits(times int, race func(round int)) faults.Hook {
	round := 0
	return func(c faults.Call) error {
		if isCommit(c) && !c.After && round < times {
			race(round)
			round++
		}
		return nil
	}
}

func TestARacingAppenderLosesNothing(t *testing.T) {
	eachStory(t, func(_ *testing.T, l lake, st story, s table.Spec) {
		before := l.rowsAt(l.Location())
		_, err := l.process(beforeCommits(3, func(round int) { l.insertRow(oldRow, 3+round) })).Apply(ctx, s)
		l.Must(err)
		l.wantRows(slices.Concat(rows(st.old, 1, 2), rows(st.young, 3, 4, 5))...)
		l.wantSettled(s)
		l.wantNoStrays()
		if id := l.lastBackup(); id != "" {
			l.want("the backup's rows", l.rowsAt(table.BackupFolder(s.Backup.Location, l.ID, id)), append(before, rows(oldRow, 3, 4, 5)...))
		}
	})
}

// Each append to a table with an identity column also writes its metadata.
func TestATruncateSparesAnAppendThatRedefinesTheTable(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	_, err := l.process(beforeCommits(1, func(int) {
		l.insertRow(oldRow, 3)
		l.redefine(nil, property("other", "writer"))
	})).Apply(ctx, l.spec(oldColumns, truncate("once")))
	l.Must(err)
	l.wantRows(rows(oldRow, 3)...)

	back, compacted := l.spec(oldColumns, restore(l.lastBackup())), l.clone(t)
	compacted.compact(3)
	compacted.wantRefused(back, evolution.RestoreConflict, "double rows")
	l.apply(back)
	l.wantRows(rows(oldRow, 1, 2, 3)...)
}

// wantNoStrays checks that every file that sneeze wrote is in the table.
func (l lake) wantNoStrays() {
	l.T.Helper()
	for _, o := range l.unnamed() {
		if strings.Contains(o.URL, "sneeze") {
			l.T.Fatalf("%s is left behind", o.URL)
		}
	}
}

// compact replaces all the files by one that holds the given rows.
func (l lake) compact(ids ...int) {
	actions := []deltalog.Action{{Add: l.write("[" + strings.Join(rows(oldRow, ids...), ",") + "]")}}
	for _, add := range l.log().Files() {
		actions = append(actions, deltalog.Action{Remove: add.Removal(0)})
	}
	l.commit(actions...)
}

func TestOtherRaces(t *testing.T) {
	retype := stories[0].to
	for _, tc := range []struct {
		name  string
		to    func(lake) table.Spec
		times int
		race  func(l lake)
		code  evolution.Code
		want  []string
	}{
		{"a deletion is not undone", retype, 1, func(l lake) { l.compact(2) }, "", rows(retypedRow, 2)},
		{"a new property is kept", retype, 1, func(l lake) { l.redefine(nil, property("delta.appendOnly", "true")) }, evolution.UnsupportedTable, rows(oldRow, 1, 2)},
		{"the same apply", retype, 1, func(l lake) { l.apply(retype(l)) }, "", rows(retypedRow, 1, 2)},
		{"another schema", retype, 1, func(l lake) { l.apply(l.spec("id bigint, note string, amount decimal(10,3)")) },
			evolution.StalePlan, []string{`[1,"n1","1.125"]`, `[2,"n2","2.125"]`}},
		{"a compaction during a truncation", stories[2].to, 1, func(l lake) { l.compact(1, 2, 3) }, evolution.WriterConflict, rows(oldRow, 1, 2, 3)},
		{"a late value that does not convert", func(l lake) table.Spec { return l.spec("id tinyint, amount decimal(10,3), note string") },
			1, func(l lake) { l.insertRow(oldRow, 300) }, evolution.ValueDoesNotFit, rows(oldRow, 1, 2, 300)},
		{"a writer that always wins", retype, 1000, func(l lake) { l.commit() }, evolution.TableBusy, rows(oldRow, 1, 2)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l := newLake(t)
			l.twoFiles()
			_, err := l.process(beforeCommits(tc.times, func(int) { tc.race(l) })).Apply(ctx, tc.to(l))
			if tc.code == "" {
				l.Must(err)
			} else {
				l.wantRefusal(err, tc.code, "")
			}
			l.wantRows(tc.want...)
			l.wantNoStrays()
		})
	}
}

func TestFailuresAroundTheCommit(t *testing.T) {
	lost := errors.New("the connection was reset")
	isStaging := func(c faults.Call) bool { return c.Name == "Write" && strings.HasSuffix(c.Object, ".sneeze.parquet") }
	for _, tc := range []struct {
		name      string
		call      func(faults.Call) bool
		after     bool
		err       error
		committed bool
		keeps     bool
	}{
		{"a lost reply is read back", isCommit, true, lost, true, true},
		{"a retry meets its first attempt", isCommit, true, store.ErrChanged, true, true},
		{"an interrupt after the commit", isCommit, true, context.Canceled, true, true},
		{"a commit that is denied", isCommit, false, store.ErrDenied, false, false},
		{"a commit that may still arrive keeps its files", isCommit, false, lost, false, true},
		{"new files whose replies are lost are kept for the next apply", isStaging, true, lost, false, true},
		{"a new file meets its first attempt", isStaging, true, store.ErrChanged, true, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l := newLake(t)
			l.twoFiles()
			var staged atomic.Int64 // The first failure may come before the other file is begun.
			_, err := l.process(func(c faults.Call) error {
				if isStaging(c) && c.After {
					staged.Add(1)
				}
				if tc.call(c) && c.After == tc.after {
					return tc.err
				}
				return nil
			}).Apply(ctx, stories[0].to(l))
			l.want("the success", err == nil, tc.committed)
			l.want("the commit", l.log().Version == 3, tc.committed)
			files := 2
			if tc.keeps {
				files += int(staged.Load())
			}
			l.want("the files", len(l.Files(l.Location())), files)
			if tc.after {
				l.apply(stories[0].to(l))
				l.wantNoStrays()
			}
		})
	}
}
