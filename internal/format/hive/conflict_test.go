package hive_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// switched stops a migration just after its switch, and returns the folder that readers are in.
func switched(l *lakekit.Lake, s table.Spec) string {
	l.T.Helper()
	updates := 0
	dieAt(l, s, func(c faults.Call) bool {
		if c.Name == "UpdateTable" && c.After {
			updates++
		}
		return updates == 2
	})
	return l.Entry().Storage.Location
}

func find(l *lakekit.Lake, part string) (found []store.Object) {
	listing, err := l.Store.List(l.T.Context(), l.Root)
	l.Must(err)
	return slices.DeleteFunc(listing, func(o store.Object) bool { return !strings.Contains(o.URL, part) })
}

func removeAll(l *lakekit.Lake, objects []store.Object) {
	for _, o := range objects {
		l.Must(l.Store.Delete(l.T.Context(), o))
	}
}

func wantNote(t *testing.T, outcome table.Outcome, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(outcome.Notes, "\n"), part) {
		t.Fatalf("no note says %q: %q", part, outcome.Notes)
	}
}

func TestOverwriteAtHomeIsKept(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	switched(l, s.to)
	l.Put(l.Location()+"/part-1.parquet", oldColumns, `[[7, "7.125", "n7"]]`)
	removeAll(l, find(l, "orders/part-2"))
	wantNote(t, l.Apply(s.to), "part-1.parquet")
	l.WantRows(rows(s.after, 7, 3)...)
}

func TestOverwriteThroughTheCatalogIsKept(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	folder := switched(l, s.to)
	staged := l.Files(folder)
	l.Put(staged[0].URL, s.columns, `[[7, "7.125", "n7"]]`)
	removeAll(l, staged[1:2])
	l.Put(folder+"/part-3.parquet", s.columns, `[[8, "8.125", "n8"]]`)
	l.PutBytes(folder+"/_SUCCESS", nil)
	wantNote(t, l.Apply(s.to), "_sneeze_aside")
	l.WantRows(rows(s.after, 7, 3, 8)...)
	if kept := find(l, ".aside"); len(kept) != 2 {
		t.Fatalf("set aside %v", kept)
	}
}

func TestCompactionOnBothSidesDoublesNothing(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	for _, folder := range []string{switched(l, s.to), l.Location()} {
		removeAll(l, l.Files(folder))
		l.Put(folder+"/all.parquet", oldColumns, "["+strings.Join(rows(oldRow, 1, 2, 3), ",")+"]")
	}
	if _, err := l.Process(nil).Apply(t.Context(), s.to); !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.WriterConflict}) {
		t.Fatalf("got %v", err)
	}
	l.WantSettled(s.to)
	l.WantRows(rows(s.after, 1, 2, 3)...)
	if kept := find(l, ".aside"); len(kept) != 1 {
		t.Fatalf("set aside %v", kept)
	}
}

func TestLateFileThatWillNotConvert(t *testing.T) {
	l := lakekit.New(t)
	l.Put(l.Location()+"/a", "n bigint", `[[1]]`)
	l.Apply(l.Spec("n bigint", ""))
	narrow := l.Spec("n int", "")
	switched(l, narrow)
	l.Put(l.Location()+"/fits", "n bigint", `[[2]]`)
	l.Put(l.Location()+"/huge", "n bigint", `[[98765432101]]`)
	huge := find(l, "/huge")
	_, err := l.Process(nil).Apply(t.Context(), narrow)
	if !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.LateFile}) || !strings.Contains(err.Error(), "/huge") || strings.Contains(err.Error(), "98765432101") {
		t.Fatalf("got %v", err)
	}
	l.WantRows(`[1]`, `[2]`, `["MISREAD"]`)
	if !slices.Equal(find(l, "/huge"), huge) || len(l.Leftovers()) > 0 || len(find(l, "/late/")) != 1 {
		t.Fatalf("the late file that fits should be backed up and the other untouched:\n%s", l.State())
	}
}

func TestDamagedBackupIsMadeAgainBeforeAnythingIsLost(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[2], shapes[0])
	switched(l, s.to)
	l.PutBytes(find(l, "/files/part-1")[0].URL, []byte("damaged"))
	l.Apply(s.to)
	s.wantDone(l)
}

func TestMarkErasedByAnotherTool(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	switched(l, s.to)
	entry := l.Entry()
	entry.Parameters = nil
	l.Must(l.Catalog.UpdateTable(t.Context(), entry, true))
	l.Apply(s.to)
	s.wantDone(l)
}

func TestColumnAddedByAnotherToolDuringTheSwitchIsKept(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	switched(l, s.to)
	entry := l.Entry()
	entry.Storage.Columns = append(entry.Storage.Columns, catalog.Column{Name: "extra", Type: "int"})
	l.Must(l.Catalog.UpdateTable(t.Context(), entry, true))
	l.Apply(s.to)
	l.WantRows(`[1,"1.125000","n1",null]`, `[2,"2.125000","n2",null]`, `[3,"3.125000","n3",null]`)
}

func TestSchemaThatMovesDuringStagingBacksOut(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	crawl := sync.OnceFunc(func() {
		entry := l.Entry()
		entry.Storage.Columns[2].Type = "varchar(9)"
		l.Must(l.Catalog.UpdateTable(t.Context(), entry, true))
	})
	_, err := l.Process(func(c faults.Call) error {
		if strings.HasSuffix(c.Object, ".staged") {
			crawl()
		}
		return nil
	}).Apply(t.Context(), s.to)
	if !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.StalePlan}) || len(l.Leftovers()) > 0 {
		t.Fatalf("got %v, leaving %q", err, l.Leftovers())
	}
	l.WantRows(rows(oldRow, 1, 2, 3)...)
}

func TestDamagedJournalAndTheWayOut(t *testing.T) {
	for _, text := range []string{"{", `{"body":{"version":1,"phase":"publishing"}}`, `{"body":{"version":2}}`} {
		l := lakekit.New(t)
		s := newStory(l, changes[0], shapes[0])
		l.Put(switched(l, s.to)+"/new.parquet", s.columns, `[[4, "4.125", "n4"]]`)
		l.PutBytes(find(l, "journal.json")[0].URL, []byte(text))
		wantRefused(l, s.to, evolution.DamagedJournal, "igration")
		removeAll(l, find(l, "journal.json"))
		l.Apply(s.to)
		l.WantRows(rows(s.after, 1, 2, 3, 4)...)
	}
}

// The neighbour's files have the same content as the table's, and so the very versions that the ledger names.
func TestLedgerCannotReachOutsideTheTable(t *testing.T) {
	for _, c := range changes {
		for _, edit := range [][2]string{
			{`"home":"s3://lake/orders/`, `"home":"s3://lake/orders_v2/`},
			{`"home":"s3://lake/orders/`, `"home":"s3://lake/orders/../orders_v2/`},
			{`s3://lake/orders`, `s3://lake/orders_v2`},
		} {
			l := lakekit.New(t)
			s := newStory(l, c, shapes[0])
			for _, o := range l.Files(l.Location()) {
				_, err := l.Store.Copy(t.Context(), o, store.Target{URL: l.Location() + "_v2/" + store.Base(o.URL)})
				l.Must(err)
			}
			neighbours := find(l, "orders_v2")
			switched(l, s.to)
			editLedger(l, edit[0], edit[1])
			_, _ = l.Process(func(call faults.Call) error {
				if call.Writes && strings.Contains(call.Object, "orders_v2") {
					t.Errorf("%s with %s: %s %s", c.name, edit[1], call.Name, call.Object)
				}
				return nil
			}).Apply(t.Context(), s.to)
			if !slices.Equal(find(l, "orders_v2"), neighbours) {
				t.Errorf("%s with %s changed the neighbour", c.name, edit[1])
			}
		}
	}
}

func editLedger(l *lakekit.Lake, old, text string) {
	url := find(l, "/ledger.")[0].URL
	packed, _, err := l.Store.Get(l.T.Context(), url, 1<<20)
	l.Must(err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	l.Must(err)
	plain, err := io.ReadAll(r)
	if l.Must(err); !bytes.Contains(plain, []byte(old)) {
		l.T.Fatalf("the ledger has no %s", old)
	}
	var edited bytes.Buffer
	w := gzip.NewWriter(&edited)
	_, err = w.Write(bytes.ReplaceAll(plain, []byte(old), []byte(text)))
	l.Must(err)
	l.Must(w.Close())
	l.PutBytes(url, edited.Bytes())
}
