package iceberg

import (
	"testing"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
)

func TestALoadHonoursDeleteFiles(t *testing.T) {
	w := newWorld(t, "id bigint, name string")
	path := w.append(`[[1, "by position"], [2, "by value"], [3, "changed"], [4, "kept"]]`)
	w.deleteRows(positions{path: {0}})
	w.deleteWhere("id", `[[2], [5]]`)
	w.append(`[[5, "after its delete"]]`)

	l := engine.Load{ID: w.spec.ID, Backup: w.spec.Backup, Spec: rows.Spec{Strategy: rows.Upsert, Keys: []string{"id"}, Rows: []map[string]any{
		{"id": "2", "name": "by value"}, {"id": "3", "name": "new"}, {"id": "5", "name": "after its delete"},
	}}}
	counts := *must(w.tables(w.readOnly).CompareRows(t.Context(), l)).Counts
	if counts != (evolution.RowCounts{Insert: 1, Update: 1}) {
		t.Fatalf("the plan has %+v", counts)
	}
	loaded := must(w.tables().ApplyLoad(t.Context(), l, counts))
	w.wantRows(`[[2, "by value"], [3, "new"], [4, "kept"], [5, "after its delete"]]`)
	w.wantNoOrphans()

	w.restore(loaded.BackupID, "id bigint, name string")
	w.apply()
	w.wantRows(`[[3, "changed"], [4, "kept"], [5, "after its delete"]]`)
}
