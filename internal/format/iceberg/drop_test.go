package iceberg

import (
	"bytes"
	"slices"
	"testing"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// wantStored compares the fields of each live Parquet file of one kind, as arrow-go decodes them.
func (w *world) wantStored(content ice.ManifestEntryContent, want ...string) {
	w.t.Helper()
	var got []string
	for _, e := range only(w.contents(), content) {
		data, _, err := w.store.Get(w.t.Context(), pathOf(e), 1<<20)
		w.check(err)
		stored, _, err := parquetkit.Decode(data)
		w.check(err)
		got = append(got, stored.String())
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		w.t.Fatalf("the files hold %q, want %q", got, want)
	}
}

func TestADropLeavesNoValueInTheLiveFilesOrTheNewManifests(t *testing.T) {
	w := newWorld(t, "id int, email string, s struct<a:int,phone:string>")
	fs := w.metadata().schema.Fields
	id, email, phone := fs[0].ID, fs[1].ID, fs[2].Parts[1].ID
	bounds := map[int][]byte{id: {1, 0, 0, 0}, email: []byte("classified"), phone: []byte("classified")}
	data, count := w.encode(fs, `[[1,"a",{"a":1,"phone":"x"}],[2,"b",null],[3,"c",{"a":3,"phone":"z"}]]`)
	file := w.file(ice.EntryContentData, data, count).LowerBoundValues(bounds).UpperBoundValues(bounds)
	w.commitFiles(nil, file)
	w.deleteRows(positions{file.Build().FilePath(): {1}})
	data, count = w.encode(fs, `[[3,"c",{"a":3,"phone":"z"}]]`) // The whole row, as Flink writes it.
	w.commitFiles(nil, w.file(ice.EntryContentEqDeletes, data, count).EqualityFieldIDs([]int{id}).LowerBoundValues(bounds))
	untouched := w.appendAs(fs[:1], `[[4]]`)
	before := w.metadata()
	const rowsBefore = `[[1,"a",{"a":1,"phone":"x"}],[4,null,null]]`

	w.spec.Columns, w.spec.Policy.Drop = cols("id int, s struct<a:int>"), paths("email", "s.phone")
	if _, estimate, _ := w.plan(); estimate.Rewritten.Count != 2 {
		t.Errorf("the plan rewrites %d files, want a data file and a delete file", estimate.Rewritten.Count)
	}
	w.apply()
	w.wantRows(`[[1,{"a":1}],[4,null]]`)
	w.wantStored(ice.EntryContentData, "struct<id:int,s:struct<a:int>>", "struct<id:int>")
	w.wantStored(ice.EntryContentEqDeletes, "struct<id:int,s:struct<a:int>>")
	if !w.contents().keys()[untouched] {
		t.Error("a file that never held the fields was rewritten")
	}
	withBounds := 0
	for _, m := range must(w.source().manifests(t.Context(), w.metadata())) {
		data, _, err := w.store.Get(t.Context(), m.FilePath(), 1<<20)
		w.check(err)
		for _, e := range must(ice.ReadManifest(m, bytes.NewReader(data), false)) {
			lower, upper := e.DataFile().LowerBoundValues(), e.DataFile().UpperBoundValues()
			if lower[email] != nil || lower[phone] != nil || upper[email] != nil || upper[phone] != nil {
				t.Errorf("the entry of %s, of status %d, has a dropped field's bound", pathOf(e), e.Status())
			}
			if lower[id] != nil {
				withBounds++
			}
		}
	}
	if withBounds != 4 {
		t.Errorf("%d entries have the bound of id, want those of two files and of their successors", withBounds)
	}
	if got := w.rows(before); got != canonical(rowsBefore) {
		t.Errorf("the old snapshot now reads %s", got)
	}
	w.restore(w.lastBackup(), "id int, email string, s struct<a:int,phone:string>")
	w.apply()
	w.wantRows(rowsBefore)
}

func TestADropFindsAFieldUnderItsIDFromBeforeARetype(t *testing.T) {
	w := newWorld(t, "id int, n int")
	old := w.metadata().schema.Fields
	w.become("id int, n string")
	w.appendAs(old, `[[1,7]]`)
	w.spec.Policy.Drop = paths("n")
	w.become("id int")
	w.wantStored(ice.EntryContentData, "struct<id:int>")
}

func TestADropRewritesFilesWithoutFieldIDs(t *testing.T) {
	w := mappedWorld(t, "id int, email string")
	w.addFile("id int, email string", `[[1,"a"]]`)
	unmapped := w.clone()
	w.spec.Policy.Drop = paths("email")
	w.become("id int")
	w.wantStored(ice.EntryContentData, "struct<id:int>")
	w.wantRows(`[[1]]`)

	unmapped.addFile("id int, email string, extra int", `[[2,"b",5]]`)
	unmapped.spec = w.spec
	unmapped.wantRefused(evolution.UnsupportedTable, "a rewrite would lose it")
}

func TestADropOfAllThatAFileHoldsKeepsItsRows(t *testing.T) {
	w := newWorld(t, "email string", `[["a"],["b"]]`)
	w.spec.Columns, w.spec.Policy.Drop = cols("tags array<int>"), paths("email")
	w.wantRefused(evolution.IncompatibleType, "holds only columns that are dropped")
	w.become("tags array<int>, n int")
	w.wantStored(ice.EntryContentData, "struct<n:int>")
	w.wantRows(`[[null,null],[null,null]]`)
}

func TestAColumnThatWasDroppedInTheMetadataAloneIsNoDrift(t *testing.T) {
	w := newWorld(t, "id int, email string, n int")
	old := w.metadata().schema.Fields
	w.spec.Policy.Drop = paths("email")
	w.become("id int, n int")
	path := w.appendAs(old[:2], `[[1,"a"]]`)
	w.wantPlan()
	w.spec.Policy.Drop = []schema.Path{{"email"}, {"n"}}
	w.become("id int")
	if !w.contents().keys()[path] {
		t.Error("the file was rewritten for a drop that the plan did not show")
	}
}
