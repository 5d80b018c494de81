package hive_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// meanwhile applies a story, and lets something else happen just before the first write to such an object.
func meanwhile(l *lakekit.Lake, s story, suffix string, happen func()) error {
	once := sync.OnceFunc(happen)
	_, err := l.Process(func(c faults.Call) error {
		if c.Writes && strings.HasSuffix(c.Object, suffix) {
			once()
		}
		return nil
	}).Apply(l.T.Context(), s.to)
	return err
}

func wantStale(l *lakekit.Lake, err error) {
	l.T.Helper()
	if !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.StalePlan}) || len(l.Leftovers()) > 0 {
		l.T.Fatalf("got %v, leaving %q", err, l.Leftovers())
	}
}

func TestATruncateThatAnotherApplyHasJustDoneIsNotRepeated(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[3], shapes[0])
	wantStale(l, meanwhile(l, s, "journal.json", func() {
		l.Apply(s.to)
		l.Put(l.Location()+"/new.parquet", oldColumns, `[[4, "4.125", "n4"]]`)
	}))
	l.WantRows(rows(oldRow, 4)...)
}

func TestATableThatIsRepointedDuringStagingIsLeftAlone(t *testing.T) {
	for _, suffix := range []string{"journal.json", "manifest.json"} {
		l := lakekit.New(t)
		s := newStory(l, changes[3], shapes[0])
		wantStale(l, meanwhile(l, s, suffix, func() {
			l.Put(l.Root+"/other/a.parquet", oldColumns, `[[4, "4.125", "n4"]]`)
			entry := l.Entry()
			entry.Storage.Location = l.Root + "/other"
			l.Must(l.Catalog.UpdateTable(t.Context(), entry, true))
		}))
		l.WantRows(rows(oldRow, 4)...)
	}
}

func TestANewLocationIsTakenAtTheSwitch(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[0], shapes[0])
	s.to.Location = start.Root + "/next"
	start.Put(s.to.Location+"/a.parquet", oldColumns, `[[4, "4.125", "n4"]]`)
	old := find(start, "/orders/")
	crashes(t, start, s.to, 1, func(l *lakekit.Lake) {
		if got := l.Rows(); !slices.Equal(got, rows(oldRow, 1, 2, 3)) && !slices.Equal(got, rows(s.after, 4)) {
			l.T.Fatalf("readers see %q", got)
		}
		for range 2 { // The second finds a journal that was never marked, in a folder that only now is the table's.
			_, err := l.Process(nil).Apply(t.Context(), s.to)
			l.Must(err)
		}
		l.WantSettled(s.to)
		if l.WantRows(rows(s.after, 4)...); !slices.Equal(find(l, "/orders/"), old) {
			l.T.Fatal("the files at the old location have changed")
		}
	})
}

func TestAWorkLocationIsFoundThroughTheCatalogAlone(t *testing.T) {
	for name, forget := range map[string]func(*evolution.Policy){
		"files are ignored":    func(p *evolution.Policy) { p.OnFileDrift = evolution.IgnoreDrift },
		"it is no longer said": func(p *evolution.Policy) { p.WorkLocation = "" },
	} {
		t.Run(name, func(t *testing.T) {
			l := lakekit.New(t)
			s := newStory(l, changes[0], shapes[0])
			s.to.Policy.WorkLocation = l.Root + "/work"
			l.Put(switched(l, s.to)+"/new.parquet", s.columns, `[[4, "4.125", "n4"]]`)
			entry := l.Entry()
			entry.Parameters = nil
			l.Must(l.Catalog.UpdateTable(t.Context(), entry, true))
			forget(&s.to.Policy)
			l.Apply(s.to)
			l.WantRows(rows(s.after, 1, 2, 3, 4)...)
		})
	}
}

// Writers may follow the catalog for days before anyone applies again.
func TestRowsWrittenAfterACrashStayInViewThroughTheResume(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[0], shapes[0])
	dieAt(start, s.to, returning(start))
	start.Put(start.Entry().Storage.Location+"/new.parquet", s.columns, "["+fmt.Sprintf(s.after, 4)+"]")
	crashes(t, start, s.to, 1, func(l *lakekit.Lake) { l.WantRows(rows(s.after, 1, 2, 3, 4)...) })
}

// Nothing tells a copy that was never made from one that was made and then compacted away.
func TestAFileThatMayHaveComeHomeTwiceIsNamed(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	l.Put(switched(l, s.to)+"/new.parquet", s.columns, "["+fmt.Sprintf(s.after, 4)+"]")
	dieAt(l, s.to, func(c faults.Call) bool {
		return c.After && c.Name == "Copy" && c.Object == l.Location()+"/new.parquet"
	})
	removeAll(l, l.Files(l.Location()))
	l.Put(l.Location()+"/all.parquet", s.columns, "["+strings.Join(rows(s.after, 1, 2, 3, 4), ",")+"]")
	_, err := l.Process(nil).Apply(t.Context(), s.to)
	if !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.WriterConflict}) || !strings.Contains(err.Error(), "/new.parquet") {
		t.Fatalf("got %v, and the rows %q", err, l.Rows())
	}
	removeAll(l, find(l, "/new.parquet"))
	l.WantSettled(s.to)
	l.WantRows(rows(s.after, 1, 2, 3, 4)...)
}

// returning matches the call that would send readers home, once everything is published.
func returning(l *lakekit.Lake) func(faults.Call) bool {
	return func(c faults.Call) bool {
		return c.Name == "UpdateTable" && !c.After && l.Entry().Storage.Location != l.Location()
	}
}

func TestAFileLoadedAgainAfterItsTruncateStays(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[3], shapes[0])
	dieAt(l, s.to, returning(l))
	l.Put(l.Location()+"/part-1.parquet", oldColumns, "["+fmt.Sprintf(oldRow, 1)+"]") // The same bytes are the same version.
	l.Apply(s.to)
	l.WantRows(rows(oldRow, 1)...)
}

func TestALostJournalBringsNothingHomeTwice(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[0], shapes[0])
	folder := switched(start, s.to)
	start.Put(folder+"/new.parquet", s.columns, "["+fmt.Sprintf(s.after, 4)+"]")
	start.Put(folder+"/part-1.parquet", oldColumns, "["+fmt.Sprintf(oldRow, 5)+"]") // Its name is taken at home.
	lose := func(l *lakekit.Lake) {
		dieAt(l, s.to, returning(l))
		removeAll(l, find(l, "journal.json"))
	}
	l := start.Clone(t)
	lose(l)
	l.Apply(s.to)
	l.WantRows(rows(s.after, 1, 2, 3, 4, 5)...)

	// A copy that has been converted since cannot be told from an original of that name.
	start.Put(folder+"/old.parquet", oldColumns, "["+fmt.Sprintf(oldRow, 6)+"]")
	lose(start)
	_, err := start.Process(nil).Apply(t.Context(), s.to)
	if !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.WriterConflict}) || !strings.Contains(err.Error(), "/old-") {
		t.Fatalf("got %v, and the rows %q", err, start.Rows())
	}
	removeAll(start, find(start, "/old-"))
	start.WantRows(rows(s.after, 1, 2, 3, 4, 5, 6)...)
}

// The update starts from the plan's listing, which lacks the new file and names one that is gone.
func TestFilesThatChangeBetweenAPlanAndItsUpdateAreMigrated(t *testing.T) {
	for _, c := range []change{addWithFill, changes[0]} {
		l := lakekit.New(t)
		s := newStory(l, c, shapes[0])
		p := l.Process(nil)
		plan, _, err := p.Plan(t.Context(), s.to)
		l.Must(err)
		l.Put(l.Location()+"/new.parquet", oldColumns, "["+fmt.Sprintf(oldRow, 4)+"]")
		removeAll(l, find(l, "part-2"))
		_, err = p.Update(t.Context(), s.to, plan)
		l.Must(err)
		l.WantSettled(s.to)
		l.WantRows(rows(s.after, 1, 3, 4)...)
	}
}
