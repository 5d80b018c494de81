package iceberg

import (
	"testing"

	"terraform.local/sneeze/internal/evolution"
)

// compact replaces every data file by one that holds the given rows.
func (w *world) compact(rows string) {
	var old []string
	for _, e := range w.contents().data() {
		old = append(old, pathOf(e))
	}
	data, count := w.encode(w.metadata().schema.Fields, rows)
	w.commitFiles(old, w.file(0, data, count))
}

// truncating is a world whose next apply empties the table and adds p with a fill.
func truncating(t *testing.T) *world {
	w := newWorld(t, "id int, n int")
	w.deleteRows(positions{w.append(`[[1,10],[2,20]]`): {1}})
	w.spec.Fill = fill("p", "7")
	w.spec.Columns, w.spec.Truncate = cols("id int, n int, p int"), evolution.Trigger{Value: "once", Changed: true}
	return w
}

func TestATruncateSparesARacingAppend(t *testing.T) {
	w := truncating(t)
	w.apply(atSwap(1, false, func() error {
		w.deleteRows(positions{w.append(`[[3,30],[4,40],[5,50]]`): {0}})
		w.deleteWhere("id", `[[5]]`)
		return nil
	}))
	w.wantRows(`[[4,40,7]]`)
	w.wantNoOrphans()
	w.restore(w.lastBackup(), "id int, n int, p int")

	compacted := w.clone()
	compacted.compact(`[[4,40,7]]`)
	compacted.wantRefused(evolution.RestoreConflict, "compacted")

	w.apply()
	w.wantRows(`[[1,10,7],[4,40,7]]`)
}

func TestATruncateStopsAtARacingCompaction(t *testing.T) {
	w := truncating(t)
	_, err := w.tryApply(atSwap(1, false, func() error { w.compact(`[[1,10],[3,30]]`); return nil }))
	w.wantRefusal(err, evolution.WriterConflict, "old rows cannot be told from new")
	w.wantRows(`[[1,10],[3,30]]`)
	w.wantNoOrphans()
}

func TestARestoreAfterIcebergsOwnRollback(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`, `[[2]]`)
	before := *w.metadata().SnapshotID
	w.restore(w.truncate("once"), "n int")
	w.rollBack(before)

	compacted := w.clone()
	compacted.compact(`[[1],[2]]`)
	compacted.wantRefused(evolution.RestoreConflict, "double rows")

	w.apply()
	w.wantRows(`[[1],[2]]`)
}
