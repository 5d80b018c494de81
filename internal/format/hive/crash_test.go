package hive_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

var exhaustive = flag.Bool("exhaustive", false, "try every pair of crashes, and 1,000 seeds")

// crashes applies a configuration to a copy of the lake once for each write, dying before it and then after it.
func crashes(t *testing.T, start *lakekit.Lake, s table.Spec, step int, then func(*lakekit.Lake)) {
	for n := 0; ; n += step {
		for _, after := range []bool{false, true} {
			l := start.Clone(labelled{t, fmt.Sprintf("%s, write %d, after=%v", label(start), n, after)})
			hook, crashed := faults.Crash(n, after)
			_, err := l.Process(hook).Apply(t.Context(), s)
			if !crashed() {
				l.Must(err)
				return
			}
			then(l)
		}
	}
}

// labelled says where in a sweep a test failed.
type labelled struct {
	testing.TB
	label string
}

func (l labelled) Fatal(args ...any) {
	l.Helper()
	l.TB.Fatal(append([]any{l.label + ":"}, args...)...)
}

func (l labelled) Fatalf(format string, args ...any) {
	l.Helper()
	l.Fatal(fmt.Sprintf(format, args...))
}

func label(l *lakekit.Lake) string {
	if t, ok := l.T.(labelled); ok {
		return t.label + ", then crash"
	}
	return "crash"
}

// wantWhole checks what a reader sees of a table that is half way: each row once, as it was or as it will be.
func (s story) wantWhole(l *lakekit.Lake) {
	l.T.Helper()
	got := l.Rows()
	switched := 0
	for id := 1; id <= 3; id++ {
		i := slices.Index(got, fmt.Sprintf(oldRow, id))
		if i < 0 && s.after != "" {
			i = slices.Index(got, fmt.Sprintf(s.after, id))
		}
		switch {
		case i < 0 && s.after != "":
			l.T.Fatalf("row %d is missing or wrong: %q", id, l.Rows())
		case i < 0 || got[i] != fmt.Sprintf(oldRow, id):
			switched++
		}
		if i >= 0 {
			got = slices.Delete(got, i, i+1)
		}
	}
	if len(got) > 0 || len(l.Folders()) == 1 && s.keys == "" && switched%3 != 0 {
		l.T.Fatalf("rows are doubled, wrong or mixed: %q", l.Rows())
	}
}

// wantDone checks the rows, and that the one backup that counts holds the originals.
func (s story) wantDone(l *lakekit.Lake) {
	l.T.Helper()
	l.WantRows(rows(s.after, 1, 2, 3)...)
	manifests, err := backup.List(l.T.Context(), l.Store, s.to.Backup.Location, l.ID)
	l.Must(err)
	if destructive := s.change.name == "drop" || s.change.name == "truncate"; !destructive {
		if len(manifests) > 0 {
			l.T.Fatalf("a change that loses nothing took a backup")
		}
		return
	}
	if len(manifests) != 1 || !manifests[0].Applied || manifests[0].ID != l.Entry().Parameters[table.LastBackupParameter] {
		l.T.Fatalf("backups: %+v", manifests)
	}
	var notes []string
	for _, file := range manifests[0].Files {
		_, rows := l.Decode(store.Join(table.BackupFolder(s.to.Backup.Location, l.ID, manifests[0].ID), file.Copy))
		notes = append(notes, fmt.Sprint(rows[0]["note"]))
	}
	if slices.Sort(notes); !slices.Equal(notes, []string{"n1", "n2", "n3"}) {
		l.T.Fatalf("the backup holds %q", notes)
	}
}

func (s story) wantResumable(l *lakekit.Lake) {
	l.T.Helper()
	s.wantWhole(l)
	plan, _, err := l.Process(nil).Plan(l.T.Context(), s.to)
	l.Must(err)
	if open := len(l.Leftovers()) > 0; open != plan.Has(evolution.Resume) {
		l.T.Fatalf("left behind %q, and the plan is %q", l.Leftovers(), evolution.Lines(plan.Changes))
	}
	if plan.Empty() {
		s.wantDone(l)
	}
}

func TestCrashAtEveryWrite(t *testing.T) {
	eachStory(t, func(t *testing.T, start *lakekit.Lake, s story) {
		count := 0
		crashes(t, start, s.to, 1, func(l *lakekit.Lake) {
			count++
			s.wantResumable(l)
			l.Apply(s.to)
			s.wantDone(l)
		})
		if count < 30 {
			t.Fatalf("only %d crashes were tried", count)
		}
	})
}

func TestCrashAgainDuringTheResume(t *testing.T) {
	eachStory(t, func(t *testing.T, start *lakekit.Lake, s story) {
		first, second := 4, 3
		if *exhaustive {
			first, second = 1, 1
		}
		crashes(t, start, s.to, first, func(once *lakekit.Lake) {
			crashes(t, once, s.to, second, func(l *lakekit.Lake) {
				s.wantResumable(l)
				l.Apply(s.to)
				s.wantDone(l)
			})
		})
	})
}

func TestResumeStagesNothingTwice(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[0], shapes[1])
	for n := 0; ; n++ {
		l := start.Clone(t)
		var mu sync.Mutex
		staged := 0
		count := func(c faults.Call) {
			mu.Lock()
			defer mu.Unlock()
			if c.Name == "Write" && c.After && strings.Contains(c.Object, ".parquet.") && !isMarker(c.Object) {
				staged++
			}
		}
		crash, crashed := faults.Crash(n, true)
		first := l.Process(func(c faults.Call) error { count(c); return crash(c) })
		first.Parallelism = 1
		_, _ = first.Apply(t.Context(), s.to)
		if !crashed() {
			return
		}
		_, err := l.Process(func(c faults.Call) error { count(c); return nil }).Apply(t.Context(), s.to)
		if l.Must(err); staged != 3 {
			t.Fatalf("after a crash at write %d, three files were staged %d times", n, staged)
		}
	}
}

func TestRevertedConfiguration(t *testing.T) {
	eachStory(t, func(t *testing.T, start *lakekit.Lake, s story) {
		crashes(t, start, s.to, 1, func(l *lakekit.Lake) {
			snapshot, err := l.Process(nil).Read(t.Context(), s.from, nil)
			if l.Must(err); snapshot.Observed.Committed() || l.Entry().Parameters[table.MigrationParameter] == "" && len(snapshot.Observed.Open) == 0 {
				return
			}
			l.Apply(s.from)
			l.WantRows(rows(oldRow, 1, 2, 3)...)
		})
	})
}

func TestChangeAfterACommittedMigrationPassesTheGates(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	dieAt(l, s.to, func(c faults.Call) bool { return c.Name == "Copy" })
	s.from.Backup = nil
	if _, _, err := l.Process(nil).Plan(t.Context(), s.from); !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.BackupRequired}) {
		t.Fatalf("going back is a narrowing, and gave %v", err)
	}
	if err := l.Process(nil).Destroy(t.Context(), l.ID); !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.MigrationOpen}) {
		t.Fatalf("destroy gave %v", err)
	}
	s.from.Backup = s.to.Backup
	l.Apply(s.from)
	l.WantRows(rows(oldRow, 1, 2, 3)...)
}

func TestCrashDuringCreate(t *testing.T) {
	start := lakekit.New(t)
	for id := 1; id <= 3; id++ {
		start.Put(fmt.Sprintf("%s/dt=%d/f", start.Location(), id%2)+fmt.Sprint(id), oldColumns, "["+fmt.Sprintf(oldRow, id)+"]")
	}
	spec := start.Spec(changes[0].columns, "dt int")
	crashes(t, start, spec, 1, func(l *lakekit.Lake) {
		entry, err := l.Catalog.Table(t.Context(), l.ID)
		if err != nil || entry.Parameters[table.CreatingParameter] != "" { // No state was saved, so Terraform creates again.
			_, err = l.Process(nil).Create(t.Context(), spec)
			l.Must(err)
		}
		l.WantSettled(spec)
		l.WantRows(rows(changes[0].after, 1, 2, 3)...)
	})
}

// dieAt applies until just before the first call that matches.
func dieAt(l *lakekit.Lake, s table.Spec, at func(faults.Call) bool) {
	l.T.Helper()
	var mu sync.Mutex
	dead := false
	_, _ = l.Process(func(c faults.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if dead = dead || at(c); dead {
			return faults.ErrCrashed
		}
		return nil
	}).Apply(l.T.Context(), s)
	if !dead {
		l.T.Fatal("the apply never came to that call")
	}
}

func partitionsOf(l *lakekit.Lake) []catalog.Partition {
	partitions, err := l.Catalog.Partitions(l.T.Context(), l.ID)
	l.Must(err)
	return partitions
}
