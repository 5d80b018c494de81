package hudi_test

import (
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	withoutCode = "id bigint, ts bigint, amount decimal(10,3) | dt string"
	keysOnly    = "id bigint, ts bigint | dt string"
)

func restore(id string) option {
	return func(s *table.Spec) { s.Restore = evolution.Trigger{Value: id, Changed: true} }
}

func fill(p, value string) option {
	return func(s *table.Spec) { s.Fill.Columns = []evolution.ColumnFill{{Path: path(p), Value: value}} }
}

func (l lake) lastBackup() string { return l.Entry().Parameters[table.LastBackupParameter] }

// dropCode returns the id of the drop's backup.
func (l lake) dropCode() string {
	l.T.Helper()
	l.apply(l.spec(withoutCode, drop("code")))
	return l.lastBackup()
}

func TestARestoreThatWouldUndoLaterWorkIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		later          func(lake)
		columns, cause string
	}{
		"a column added with a fill": {func(l lake) { l.apply(l.spec("rank int, "+withoutCode, fill("rank", "1"))) },
			"rank int, " + orders, "rewritten"},
		"a truncate": {func(l lake) { l.apply(l.spec(withoutCode, truncate)) }, orders, "newest first"},
		"a rename to the dropped name": {func(l lake) {
			l.apply(l.spec("id bigint, ts bigint, code decimal(10,3) | dt string", rename("amount", "code")))
		}, "id bigint, ts bigint, code string | dt string", "rewritten"},
		"another writer's rows": {func(l lake) {
			l.write("a", "three", "id bigint, ts bigint, amount decimal(10,3), dt string", `3, 5, "1"`)
		}, orders, "Another writer has committed"},
		"another writer's rows, archived after a savepoint": {func(l lake) {
			l.write("a", "three", "id bigint, ts bigint, amount decimal(10,3), dt string", `3, 5, "1"`)
			l.apply(l.spec("extra int, " + withoutCode))
			times := l.timeline().Completed()
			for _, kept := range times[:3] {
				l.PutBytes(store.Join(l.Location(), ".hoodie", kept+".savepoint"), nil)
			}
			l.remove(".hoodie/" + times[3] + ".commit")
		}, orders, "no longer shows"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			id := l.dropCode()
			c.later(l)
			l.wantRefused(l.spec(c.columns, restore(id)), evolution.RestoreConflict, c.cause)
		})
	}
}

func TestBackupsAreRestoredNewestFirst(t *testing.T) {
	l := newLake(t)
	first := l.dropCode()
	l.apply(l.spec(keysOnly, drop("amount")))
	second := l.lastBackup()
	l.apply(l.spec(keysOnly, truncate))
	third := l.lastBackup()
	l.wantRefused(l.spec(orders, restore(first)), evolution.RestoreConflict, third+", "+second)

	l.apply(l.spec(keysOnly, restore(third)))
	l.wantRefused(l.spec(keysOnly, restore(l.lastBackup())), evolution.RestoreConflict, "taken by a restore")
	l.apply(l.spec(withoutCode, restore(second)))
	l.apply(l.spec(orders, restore(first)))
	l.want("the rows", l.live("amount", "code"), []string{"-0.001 x", "1234567.891 7"})
	l.wantRefused(l.spec(orders, restore(second)), evolution.RestoreConflict, "rewritten")
}

func TestARestoreKeepsTheValuesThatItsChangeFilledIn(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("rank int, "+withoutCode, drop("code"), fill("rank", "1")))
	id := l.lastBackup()
	l.wantRefused(l.spec("rank int, "+orders, restore(id)), evolution.RestoreConflict, "values of rank")

	l.apply(l.spec(orders, restore(id), drop("rank")))
	l.apply(l.spec("rank int, "+orders, fill("rank", "1")))
	l.want("the rows", l.live("code", "rank"), []string{"7 1", "x 1"})
}

func TestARestoreKeepsTheValuesThatARepairFilledIn(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("rank int, " + orders))
	l.apply(l.spec("rank int, "+withoutCode, drop("code"), fill("rank", "1"), func(s *table.Spec) { s.Policy.Backfill = evolution.Always }))
	l.want("the ranks", l.live("rank"), []string{"1", "1"})
	l.wantRefused(l.spec("rank int, "+orders, restore(l.lastBackup())), evolution.RestoreConflict, "values of rank")
}

func TestARestoreLeavesALaterEmptyColumnEmpty(t *testing.T) {
	l := newLake(t)
	id := l.dropCode()
	l.apply(l.spec("rank int, " + withoutCode))
	l.apply(l.spec("rank int, "+orders, restore(id), fill("rank", "1")))
	l.want("the rows", l.live("code", "rank"), []string{"7 <nil>", "x <nil>"})
}

func TestARestoreFollowsTheRenameOfItsChange(t *testing.T) {
	l := newLake(t)
	const renamed = "id bigint, ts bigint, total decimal(10,3), code string | dt string"
	l.apply(l.spec("id bigint, ts bigint, total decimal(10,3) | dt string", rename("amount", "total"), drop("code")))
	l.wantRefused(l.spec(renamed, restore(l.lastBackup()), drop("amount")), evolution.RestoreConflict, "values of total")
	l.apply(l.spec(renamed, restore(l.lastBackup()), rename("amount", "total")))
	l.want("the rows", l.live("total", "code"), []string{"-0.001 x", "1234567.891 7"})
}
