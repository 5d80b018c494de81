package hive_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

func lastBackup(l *lakekit.Lake) string { return l.Entry().Parameters[table.LastBackupParameter] }

func restoring(s table.Spec, id string) table.Spec {
	s.Restore = evolution.Trigger{Value: id, Changed: true}
	return s
}

// wantRefused also shows that nothing was written.
func wantRefused(l *lakekit.Lake, s table.Spec, code evolution.Code, naming string) {
	l.T.Helper()
	before := l.State()
	_, err := l.Process(nil).Apply(l.T.Context(), s)
	if !slices.Contains(lakekit.Codes(err), code) || !strings.Contains(err.Error(), naming) {
		l.T.Fatalf("got %v, want %s naming %q", err, code, naming)
	}
	if l.State() != before {
		l.T.Fatal("a refused apply wrote something")
	}
}

func TestRestoreKeepsNewerRows(t *testing.T) {
	for _, sh := range shapes {
		t.Run("drop/"+sh.name, func(t *testing.T) {
			l := lakekit.New(t)
			s := newStory(l, changes[2], sh)
			l.Apply(s.to)
			l.Put(store.Join(l.Root, sh.folders[0], "new.parquet"), s.columns, `[[4, "4.125"]]`)
			l.Apply(restoring(s.from, lastBackup(l)))
			l.WantRows(append(rows(oldRow, 1, 2, 3), `[4,"4.125",null]`)...)
		})
		t.Run("truncate/"+sh.name, func(t *testing.T) {
			l := lakekit.New(t)
			s := newStory(l, changes[3], sh)
			l.Apply(s.to)
			if n := len(partitionsOf(l)); n > 0 {
				t.Fatalf("%d emptied partitions remain", n)
			}
			l.Put(store.Join(l.Root, sh.folders[0], "new.parquet"), oldColumns, `[[4, "4.125", "n4"]]`)
			l.Apply(restoring(s.from, lastBackup(l)))
			l.WantRows(rows(oldRow, 1, 2, 3, 4)...)
		})
	}
}

func TestRestoreAfterANarrowingAndALaterMigration(t *testing.T) {
	l := lakekit.New(t)
	l.Put(l.Location()+"/a", "id bigint, size string", `[[1, "10"], [2, "large"]]`)
	l.Apply(l.Spec("id bigint, size string", ""))
	narrow := l.Spec("id bigint, size int", "")
	narrow.Policy.NullOnCastError = []schema.Path{{"size"}}
	if nulled := l.Apply(narrow).Nulled; nulled["size"] != 1 {
		t.Fatalf("nulled %v", nulled)
	}
	id := lastBackup(l)
	later := l.Spec("key decimal(20,0), size int, colour string", "")
	later.Renames = []evolution.Rename{{From: schema.Path{"id"}, To: schema.Path{"key"}}}
	later.Fill.Default = new("none")
	l.Apply(later)
	l.Put(l.Location()+"/b", "key decimal(20,0), size int, colour string", `[["3", 30, "red"]]`)

	later.Columns = l.Fields("key decimal(20,0), size bigint, colour string")
	wantRefused(l, restoring(later, id), evolution.ValueDoesNotFit, "size")
	later.Columns = l.Fields("key decimal(20,0), size string, colour string")
	l.Apply(restoring(later, id))
	l.WantRows(`["1","10","none"]`, `["2","large","none"]`, `["3","30","red"]`)
}

func TestCrashDuringRestore(t *testing.T) {
	for _, c := range changes[2:] {
		start := lakekit.New(t)
		s := newStory(start, c, shapes[1])
		start.Apply(s.to)
		restore := restoring(s.from, lastBackup(start))
		crashes(t, start, restore, 1, func(l *lakekit.Lake) {
			l.Apply(restore)
			l.WantRows(rows(oldRow, 1, 2, 3)...)
		})
	}
}

func TestRestoreIsRefused(t *testing.T) {
	const file = "/part-2.parquet"
	edit := func(l *lakekit.Lake, url string, change func([]byte) []byte) {
		data, _, err := l.Store.Get(t.Context(), url, 1<<20)
		l.Must(err)
		l.PutBytes(url, change(bytes.Clone(data)))
	}
	remove := func(l *lakekit.Lake, url string) {
		o, err := l.Store.Stat(t.Context(), url)
		l.Must(err)
		l.Must(l.Store.Delete(t.Context(), o))
	}
	replace := func(old, text string) func(*lakekit.Lake, string) {
		return func(l *lakekit.Lake, folder string) {
			edit(l, folder+"/manifest.json", func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(text)) })
		}
	}
	for _, c := range []struct {
		name   string
		harm   func(l *lakekit.Lake, folder string)
		code   evolution.Code
		naming string
	}{
		{"a flipped bit", func(l *lakekit.Lake, folder string) {
			edit(l, folder+"/files"+file, func(b []byte) []byte { b[20] ^= 1; return b })
		}, evolution.DamagedBackup, file},
		{"a missing copy", func(l *lakekit.Lake, folder string) { remove(l, folder+"/files"+file) }, evolution.DamagedBackup, file},
		{"a cut manifest", func(l *lakekit.Lake, folder string) {
			edit(l, folder+"/manifest.json", func(b []byte) []byte { return b[:100] })
		}, evolution.DamagedBackup, "manifest"},
		{"no manifest", func(l *lakekit.Lake, folder string) { remove(l, folder+"/manifest.json") }, evolution.BackupNotFound, "last_backup_id"},
		{"a newer format", replace(`{"version":1`, `{"version":2`), evolution.DamagedBackup, "newer release"},
		{"a copy outside the backup", replace(`"copy":"files/`, `"copy":"../../../orders/`), evolution.DamagedBackup, "outside"},
		{"a file of another table", replace(`"url":"s3://lake/orders/`, `"url":"s3://lake/orders_v2/`), evolution.RestoreConflict, "orders_v2"},
		{"a path that climbs out", replace(`"url":"s3://lake/orders/`, `"url":"s3://lake/orders/../x/`), evolution.RestoreConflict, "not the table's"},
		{"a replaced file", func(l *lakekit.Lake, _ string) {
			l.Put(l.Location()+file, changes[2].columns, `[[9, "9.125"]]`)
		}, evolution.RestoreConflict, file},
		{"a removed file", func(l *lakekit.Lake, _ string) { remove(l, l.Location()+file) }, evolution.RestoreConflict, file},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := lakekit.New(t)
			s := newStory(l, changes[2], shapes[0])
			l.Apply(s.to)
			c.harm(l, table.BackupFolder(s.to.Backup.Location, l.ID, lastBackup(l)))
			wantRefused(l, restoring(s.from, lastBackup(l)), c.code, c.naming)
		})
	}
}

func TestRestoreDoesNotBringBackWhatWasCompactedAfterAnEarlierRestore(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[3], shapes[0])
	l.Apply(s.to)
	id := lastBackup(l)
	l.Apply(restoring(s.from, id))
	for _, o := range l.Files(l.Location()) {
		l.Must(l.Store.Delete(t.Context(), o))
	}
	l.Put(l.Location()+"/all.parquet", oldColumns, "["+strings.Join(rows(oldRow, 1, 2, 3), ",")+"]")
	s.from.Columns = l.Fields(oldColumns + ", extra int")
	wantRefused(l, restoring(s.from, id), evolution.RestoreConflict, "part-1")
}

func TestRestoreAfterTheTableHasMovedToACopy(t *testing.T) {
	for _, c := range changes[2:] {
		for _, sh := range shapes[:2] {
			t.Run(story{change: c, shape: sh}.String(), func(t *testing.T) {
				l := onDisk(t)
				s := newStory(l, c, sh)
				want := rows(oldRow, 1, 2, 3)
				if c.name == "drop" { // The drop backs this file up and does not rewrite it, so it has no stamp.
					l.Put(store.Join(l.Root, sh.folders[0], "lacking.parquet"), c.columns, `[[4, "4.125"]]`)
					want = append(want, `[4,"4.125",null]`)
				}
				l.Apply(s.to)
				old, moved := l.Files(l.Location()), l.Root+"/moved"
				for _, o := range old {
					_, err := l.Store.Copy(t.Context(), o, store.Target{URL: moved + strings.TrimPrefix(o.URL, l.Location())})
					l.Must(err)
				}
				s.from.Location, s.to.Location = moved, moved
				l.Apply(s.to)
				l.Apply(restoring(s.from, lastBackup(l)))
				l.WantRows(want...)
				if !slices.Equal(l.Files(l.Location()), old) {
					t.Errorf("the restore wrote to the old location:\n%s", l.State())
				}
			})
		}
	}
}

func TestARestoreDoesNotTakeOneFileForTwo(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	l.Apply(s.to)
	_, err := l.Store.Copy(t.Context(), l.Files(l.Location())[0], store.Target{URL: l.Location() + "/twin.parquet"})
	l.Must(err)
	drop := l.Spec("id bigint, amount decimal(28,6)", "")
	changes[2].adjust(&drop)
	l.Apply(drop)
	removeAll(l, find(l, "orders/twin.parquet"))
	wantRefused(l, restoring(s.to, lastBackup(l)), evolution.RestoreConflict, "twin.parquet")
}
