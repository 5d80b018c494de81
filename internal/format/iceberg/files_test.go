package iceberg

import (
	"slices"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/faults"
)

func TestOtherTablesFilesAreOnlyRead(t *testing.T) {
	w := newWorld(t, "id int, n int, note string")
	theirs := []string{"s3://lake/hive/dt=1", home + "/hive/dt=2"}
	for _, folder := range theirs {
		data, rows := w.encode(w.metadata().schema.Fields, `[[1,10,"a"]]`)
		w.put(folder+"/a.parquet", data)
		w.commitFiles(nil, must(ice.NewDataFileBuilder(ice.NewPartitionSpec(), ice.EntryContentData, folder+"/a.parquet",
			ice.ParquetFile, nil, nil, nil, int64(rows), int64(len(data)))))
	}
	registered, before := w.metadata(), w.files("s3://lake")
	guard := func(call faults.Call) error {
		inTheirs := slices.ContainsFunc(theirs, func(folder string) bool { return store.Within(call.Object, folder) })
		if call.Writes && (inTheirs || slices.Contains(before, call.Object)) {
			t.Errorf("%s of %s", call.Name, call.Object)
		}
		return nil
	}

	w.spec.Columns, w.spec.Policy.Drop, w.spec.Backup.Table = cols("id int, n string"), paths("note"), "archive.before"
	failed := w.clone()
	if _, err := failed.tryApply(guard, atSwap(1, false, func() error { failed.setProperty("k", "v"); return nil })); err == nil {
		t.Fatal("the apply went ahead")
	}
	w.apply(guard)
	backup := w.lastBackup()
	w.spec.Truncate = evolution.Trigger{Value: "once", Changed: true}
	w.apply(guard)
	w.restore(backup, "id int, n string, note string")
	w.apply(guard)
	w.wantRows(`[[1,"10","a"],[1,"10","a"]]`)
	if got := w.rows(registered); got != `[[1,10,"a"],[1,10,"a"]]` {
		t.Errorf("a table that was registered from the same metadata reads %s", got)
	}
	w.check(w.tables(guard).Destroy(t.Context(), w.spec.ID))
	must(w.catalog.Table(t.Context(), w.spec.BackupTable()))
}

func TestATableWithABrokenFileCanBeTruncated(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{"cut": halved, "missing": removed} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n int", `[[1]]`, `[[2]]`)
			w.become("n string")
			damaged(theData, damage)(w)
			w.spec.Columns, w.spec.Backup.Table = cols("n date"), "before"
			backup := w.truncate("once")
			w.wantRows(`[]`)
			held := slices.DeleteFunc(w.files(backups), func(url string) bool { return !strings.HasSuffix(url, ".parquet") })
			if want := map[string]int{"cut": 2, "missing": 1}[name]; len(held) != want {
				t.Errorf("backup %s holds %q, want %d files", backup, held, want)
			}
		})
	}
}

func TestTheManifestEntryOfARewrittenFile(t *testing.T) {
	w := newWorld(t, "id int, n int, m int")
	w.setProperty(metricsProperty+"max-inferred-column-defaults", "2")
	by := func(id int) []object {
		return []object{{"source-id": id, "transform": identity, "direction": "asc", "null-order": "nulls-first"}}
	}
	setting("sort-orders", []object{{"order-id": 0, "fields": []object{}},
		{"order-id": 1, "fields": by(1)}, {"order-id": 2, "fields": by(2)}})(w)
	for _, order := range []int{1, 2} {
		data, rows := w.encode(w.metadata().schema.Fields, `[[1,10,100]]`)
		w.commitFiles(nil, w.file(ice.EntryContentData, data, rows).SortOrderID(order).SplitOffsets([]int64{999}))
	}
	w.become("id int, n string, m string")
	var orders []int
	for _, e := range w.contents().data() {
		f := e.DataFile()
		if id := f.SortOrderID(); id != nil {
			orders = append(orders, *id)
		}
		if got := f.SplitOffsets(); !slices.Equal(got, []int64{4}) {
			t.Errorf("the split offsets are %v", got)
		}
		if bounds := f.LowerBoundValues(); len(bounds) != 1 || string(bounds[4]) != "10" {
			t.Errorf("the bounds are %v, want only those of the second column", bounds)
		}
	}
	if !slices.Equal(orders, []int{1}) {
		t.Errorf("the files are in the sort orders %v, want only the one by id", orders)
	}
}
