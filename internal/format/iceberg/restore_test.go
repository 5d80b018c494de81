package iceberg

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

func (w *world) truncate(value string) (backup string) {
	w.spec.Truncate = evolution.Trigger{Value: value, Changed: true}
	w.apply()
	return w.lastBackup()
}

func TestRestoreAfterSnapshotExpiry(t *testing.T) {
	const before = "id int, n string, email string, s struct<a:int,b:int>"
	w := newWorld(t, before)
	first := w.append(`[[1,"x","a@example.com",{"a":1,"b":2}],[2,"2","b@example.com",null],[3,"3","c@example.com",null]]`)
	w.deleteRows(positions{first: {1}})
	w.spec.Policy.Drop, w.spec.Policy.NullOnCastError = paths("email", "s.b"), paths("n")
	w.spec.Columns = cols("id int, n int, s struct<a:int>")
	if nulled := w.apply().Nulled; nulled["n"] != 1 {
		t.Errorf("nulled %v", nulled)
	}
	backup := w.lastBackup()

	w.deleteRows(positions{theData(w): {2}})
	w.append(`[[4,4,null]]`)
	w.spec.Renames = []evolution.Rename{rename("id", "key")}
	w.become("key string, n int, s struct<a:int>")
	w.expire()
	w.wantRows(`[["1",null,{"a":1}],["4",4,null]]`)

	w.spec.Renames, w.spec.Policy.NullOnCastError = nil, nil
	w.restore(backup, strings.Replace(before, "id int", "key string", 1))
	w.apply()
	w.wantRows(`[["1","x","a@example.com",{"a":1,"b":2}],["4","4",null,null]]`)
	w.wantNoOrphans()
}

func TestRestoreAfterTruncates(t *testing.T) {
	w := newWorld(t, "id int, n int")
	w.deleteRows(positions{w.append(`[[1,1],[2,2],[3,3]]`): {0}})
	w.deleteWhere("id", `[[2]]`)
	w.spec.Policy.Drop = paths("n")
	w.become("id int")
	dropped := w.lastBackup()
	w.append(`[[4]]`)
	truncated := w.truncate("once")
	w.append(`[[2]]`)
	w.expire()

	w.restore(dropped, "id int, n int")
	w.apply()
	w.wantRows(`[[2,null],[3,3]]`)
	w.restore(truncated, "id int, n int")
	w.apply()
	w.wantRows(`[[2,null],[3,3],[4,null]]`) // That backup was taken without n, and takes nothing away.
}

func TestRestoreKeepsIcebergsOwnType(t *testing.T) {
	w := newWorld(t, "id int, at timestamp", `[[1,"2024-01-02 03:04:05"]]`)
	damaged(theMetadata, replacing(`"timestamp"`, `"timestamptz"`))(w)
	w.spec.Policy.Drop = paths("at")
	w.become("id int")
	w.restore(w.lastBackup(), "id int, at timestamp")
	w.apply()
	w.wantRows(`[[1,"2024-01-02 03:04:05"]]`)
	if got := w.metadata().schema.Fields[1].Type; got != "timestamptz" {
		t.Errorf("the type is %s", got)
	}
}

func TestRestoreRefusals(t *testing.T) {
	compact := func(w *world) { w.compact(`[[1]]`) }
	for name, tc := range map[string]struct {
		since func(w *world, backup string)
		code  evolution.Code
		words string
	}{
		"compacted": {func(w *world, _ string) { compact(w) }, evolution.RestoreConflict, "compacted"},
		"truncated, restored and compacted": {func(w *world, _ string) {
			w.restore(w.truncate("once"), "n int")
			w.apply()
			compact(w)
		}, evolution.RestoreConflict, "compacted"},
		"another table":  {func(w *world, _ string) { setting("table-uuid", "other")(w) }, evolution.RestoreConflict, "another Iceberg table"},
		"no such backup": {func(w *world, _ string) { w.spec.Backup.Location += "2" }, evolution.BackupNotFound, "no backup"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n bigint", `[[1]]`)
			w.become("n int")
			backup := w.lastBackup()
			tc.since(w, backup)
			w.restore(backup, "n bigint")
			w.wantRefused(tc.code, tc.words)
		})
	}
}

func TestRestoreChecksTheCopies(t *testing.T) {
	w := newWorld(t, "n string", `[["abcdef"]]`)
	w.restore(w.truncate("once"), "n string")
	damaged(func(w *world) string { return w.files(backups)[0] }, replacing("abcdef", "abcxyz"))(w)
	_, err := w.tryApply()
	w.wantRefusal(err, evolution.DamagedBackup, "checksum")
	w.wantRows(`[]`)
}

func TestABackupAsATable(t *testing.T) {
	w := newWorld(t, "id int, n int")
	w.deleteRows(positions{w.append(`[[1,1],[2,2],[3,3]]`): {0}})
	w.deleteWhere("id", `[[2]]`)
	w.spec.Backup.Table, w.spec.Policy.Drop = "Before", paths("n")
	copied := *w
	copied.spec.ID.Name = "before"
	w.become("id int")
	copied.wantRows(`[[3,3]]`)
	w.truncate("once")
	w.expire()
	copied.wantRows(`[[3]]`)
}

func TestALossyRepairBacksUpOnlyItsFiles(t *testing.T) {
	w := newWorld(t, "n string", `[["1"]]`)
	old := w.metadata().schema.Fields
	w.spec.Policy.NullOnCastError = paths("n")
	w.become("n int")
	late := w.appendAs(old, `[["x"],["2"],["3"]]`)
	w.deleteRows(positions{late: {1}})
	w.apply()
	w.wantRows(`[[1],[null],[3]]`)

	backup := w.lastBackup()
	held := w.files(table.BackupFolder(backups, w.spec.ID, backup) + "/files/data")
	if len(held) != 2 || !slices.ContainsFunc(held, func(url string) bool { return store.Base(url) == store.Base(late) }) {
		t.Errorf("the backup holds %q, want the late file and its delete file", held)
	}
	w.spec.Policy.NullOnCastError = nil
	w.restore(backup, "n string")
	w.apply()
	w.wantRows(`[["1"],["x"],["3"]]`)
}
