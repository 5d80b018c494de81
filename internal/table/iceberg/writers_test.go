package iceberg

import (
	"strconv"
	"testing"

	"terraform.local/sneeze/internal/evolution"
)

func TestARetypeNeedsItsWritersPaused(t *testing.T) {
	for _, tc := range []struct {
		name, to string
		paused   []string
		refused  string
	}{
		{"a promotion", "n bigint, s struct<a:bigint>", nil, ""},
		{"not listed", "n string, s struct<a:int>", nil, `add "n" to`},
		{"another is listed", "n int, s struct<a:string>", []string{"n"}, `add "s.a" to`},
		{"listed", "n string, s struct<a:int>", []string{"N"}, ""},
		{"its struct is listed", "n int, s struct<a:string>", []string{"s"}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, "n int, s struct<a:int>", `[[1,{"a":2}]]`)
			w.spec.Columns, w.spec.Policy.WritersPausedFor = cols(tc.to), paths(tc.paused...)
			if tc.refused == "" {
				w.apply()
			} else {
				w.wantRefused(evolution.UnsafeWriters, tc.refused)
			}
		})
	}
}

func TestARetypeOfAnEmptyOrUnregisteredTableNeedsItToo(t *testing.T) {
	w := newWorld(t, "n int")
	w.spec.Columns, w.spec.Policy.WritersPausedFor = cols("n string"), nil
	w.wantRefused(evolution.UnsafeWriters, "Retyping n")
	w.check(w.tables().Destroy(t.Context(), w.spec.ID))
	w.wantRefusal(w.tryCreate(), evolution.UnsafeWriters, "Retyping n")
}

func TestARetypeOutlastsAnEditOfTheEntryAlone(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.spec.Columns = cols("n string")
	w.apply(atSwap(1, false, func() error {
		entry := w.entry()
		entry.Owner = "data-team"
		return w.catalog.UpdateTable(t.Context(), entry, false)
	}))
	w.wantRows(`[["1"]]`)
}

// stage adds a snapshot that is not on any branch, and gives its id.
func (w *world) stage(summary map[string]string) string {
	const id = 42
	w.commit(func(m *metadata, d document) {
		d.push("snapshots", snapshot{ID: id, Parent: m.SnapshotID, List: m.current().List, Summary: summary})
	})
	return strconv.Itoa(id)
}

func TestSnapshotsBesideMainRefuseARetypeAndANewKey(t *testing.T) {
	for name, change := range map[string]func(*world){
		"retype": func(w *world) { w.spec.Columns = cols("n string") },
		"key":    keyedBy("n"),
	} {
		t.Run(name, func(t *testing.T) {
			first := newWorld(t, "n int", `[[1]]`)
			change(first)
			for _, summary := range []map[string]string{{"wap.id": "audit"}, nil} {
				w := first.clone()
				id := w.stage(summary)
				w.wantRefused(evolution.UnsafeWriters, "staged snapshots: "+id)

				w.append(`[[2]]`)
				w.commit(func(m *metadata, d document) {
					m.current().Summary["source-snapshot-id"] = id
					d.set("snapshots", m.Snapshots)
				})
				w.apply()
			}

			branched := first.clone()
			setting("refs", map[string]ref{"audit": {"branch"}})(branched)
			branched.wantRefused(evolution.UnsupportedTable, "on the others: audit")

			rolledBack := first.clone()
			before := *rolledBack.metadata().SnapshotID
			rolledBack.append(`[[2]]`)
			setting("current-snapshot-id", before)(rolledBack)
			rolledBack.apply()
		})
	}
}
