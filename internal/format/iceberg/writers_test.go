package iceberg

import (
	"context"
	"strconv"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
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
			setting("refs", map[string]ref{"audit": {Type: "branch"}})(branched)
			branched.wantRefused(evolution.UnsupportedTable, "on the others: audit")

			rolledBack := first.clone()
			before := *rolledBack.metadata().SnapshotID
			rolledBack.append(`[[2]]`)
			rolledBack.rollBack(before)
			rolledBack.apply()
		})
	}
}

// upsertAs commits an equality delete on the first field, and then the rows, as a writer that knows those fields would.
func (w *world) upsertAs(fs fields, keys, rows string) {
	data, count := w.encode(fs[:1], keys)
	w.commitFiles(nil, w.file(ice.EntryContentEqDeletes, data, count).EqualityFieldIDs([]int{fs[0].ID}))
	if rows != "" {
		w.appendAs(fs, rows)
	}
}

func TestLateEqualityDeletesAreRepaired(t *testing.T) {
	w := newWorld(t, "id int, n int", `[[1,10],[2,20],[3,30]]`)
	old := w.metadata().schema.Fields
	w.become("id string, n int")
	w.upsertAs(old, `[[3]]`, "")
	w.wantPlan("repair id: widen int -> string")
	w.upsertAs(old, `[[1]]`, `[[1,11]]`)

	w.spec.Columns = cols("id bigint, n int")
	w.wantRefused(evolution.PinnedColumn, "Do not compact")

	w.spec.Fill = fill("p", "7")
	w.become("id string, n int, p int")
	w.wantRows(`[["1",11,7],["2",20,7]]`)
	w.wantNoOrphans()
}

func TestLateDeletesWhoseKeysCouldMergeAreRefused(t *testing.T) {
	w := newWorld(t, "id string", `[["1"]]`)
	old := w.metadata().schema.Fields
	w.become("id int")
	w.upsertAs(old, `[["01"]]`, "")
	w.wantRefused(evolution.UnsafeWriters, "Do not compact")
}

func TestALateNullInANewKeyIsReported(t *testing.T) {
	w := newWorld(t, "id int", `[[1]]`)
	w.spec.KeyColumns = paths("id")
	w.apply()
	data, rows := w.encode(w.metadata().schema.Fields, `[[null]]`)
	w.commitFiles(nil, w.file(ice.EntryContentData, data, rows).NullValueCounts(map[int]int64{1: 1}))
	w.wantRefused(evolution.KeyColumn, "is null in")
}

// applyOverwritten has a writer that read the entry before the swap replace it afterwards, with no version.
func (w *world) applyOverwritten(rows string) error {
	w.spec.Policy.ReaderGrace = time.Minute
	before, tables := w.entry(), w.tables()
	format, waits := New(tables.Env), 0
	format.Sleep = func(_ context.Context, wait time.Duration) error {
		if wait != maxVerifyWait {
			w.t.Errorf("the wait is %s", wait)
		}
		waits++
		if waits == 1 {
			before.Version = w.entry().Version
			w.check(w.catalog.UpdateTable(w.t.Context(), before, false))
			w.append(rows)
		}
		return nil
	}
	tables.Formats[table.Iceberg] = format
	p, _, err := w.plan()
	w.check(err)
	_, err = tables.Update(w.t.Context(), w.spec, p)
	return err
}

func TestASwapThatIsOverwrittenIsNoticed(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.spec.Columns, w.spec.Fill = cols("n int, p int"), fill("p", "7")
	w.check(w.applyOverwritten(`[[2]]`))
	w.wantRows(`[[1,7],[2,7]]`)
	w.wantNoOrphans()

	w.spec.Columns = cols("n string, p int")
	w.wantRefusal(w.applyOverwritten(`[[3,8]]`), evolution.UnsafeWriters, "not paused")
	w.wantRows(`[[1,7],[2,7],[3,8]]`)
	w.wantNoOrphans()
}
