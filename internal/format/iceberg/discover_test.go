package iceberg

import (
	"slices"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/faults"
)

// abandonAppend leaves the metadata of an append whose writer was killed before it reached the catalog.
func (w *world) abandonAppend(rows string) {
	before := w.entry()
	w.append(rows)
	before.Version = w.entry().Version
	w.check(w.catalog.UpdateTable(w.t.Context(), before, false))
}

func TestACreationFindsWhatWasCurrentAtTheDestroy(t *testing.T) {
	for name, given := range map[string]func(*world){
		"the newest":                  func(w *world) { w.append(`[[2]]`) },
		"behind a commit that failed": func(w *world) { w.append(`[[2]]`); w.abandonAppend(`[[99]]`) },
		"beside a commit that failed": func(w *world) { w.abandonAppend(`[[99]]`); w.append(`[[2]]`) },
		"kept elsewhere": func(w *world) {
			w.setProperty("write.metadata.path", "s3://lake/elsewhere")
			w.append(`[[2]]`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			first := newWorld(t, "n int", `[[1]]`)
			given(first)
			for i := 0; ; i++ {
				w := first.clone()
				hook, crashed := faults.Crash(i/2, i%2 == 1)
				err := w.tables(hook).Destroy(t.Context(), w.spec.ID)
				if crashed() {
					err = w.tables().Destroy(t.Context(), w.spec.ID)
				}
				w.check(err)
				w.create()
				w.wantRows(`[[1],[2]]`)
				if slices.Contains(w.files(home), pointerURL(home)) {
					t.Error("the pointer outlives the creation")
				}
				if !crashed() {
					break
				}
			}
		})
	}
}

func TestACreationSeesCommitsSinceTheDestroy(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	elsewhere, entry := *w, w.entry()
	w.check(w.tables().Destroy(t.Context(), w.spec.ID))
	elsewhere.spec.ID.Name, entry.ID.Name = "elsewhere", "elsewhere"
	w.check(w.catalog.CreateTable(t.Context(), entry, nil))
	elsewhere.append(`[[2]]`)
	w.wantRefusal(w.tryCreate(), evolution.SharedFiles, "sales.elsewhere is at")
	w.spec.Policy.SharedWith = []string{"elsewhere"}
	w.wantRefusal(w.tryCreate(), evolution.UnsupportedTable, "could be the table's current metadata")
	elsewhere.append(`[[3]]`)
	w.check(w.catalog.DeleteTable(t.Context(), entry.ID))
	w.create()
	w.wantRows(`[[1],[2],[3]]`)
}

func TestACreationFollowsTheVersionHint(t *testing.T) {
	const hint = home + "/metadata/version-hint.text"
	for name, tc := range map[string]struct {
		since func(*world)
		want  string
	}{
		"past a commit that failed":   {func(w *world) { w.abandonAppend(`[[99]]`) }, `[[1]]`},
		"unless it is left behind":    {func(w *world) { w.append(`[[2]]`); w.append(`[[3]]`) }, `[[1],[2],[3]]`},
		"unless sneeze has committed": {func(w *world) { w.become("n int, m int") }, `[[1,null]]`},
	} {
		t.Run(name, func(t *testing.T) {
			for _, byName := range []bool{true, false} {
				w := newWorld(t, "n int", `[[1]]`)
				text := "1\n"
				if byName {
					text = store.Base(theMetadata(w))
				}
				w.put(hint, []byte(text))
				tc.since(w)
				current := theMetadata(w)
				w.check(w.catalog.DeleteTable(t.Context(), w.spec.ID))
				w.create()
				w.wantRows(tc.want)
				if theMetadata(w) != current {
					t.Errorf("the table is at %s, want %s", theMetadata(w), current)
				}
			}
		})
	}
}

func TestTwoFilesOfOneNumberAreRefusedWithNothingToGoBy(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.abandonAppend(`[[99]]`)
	w.append(`[[2]]`)
	w.check(w.catalog.DeleteTable(t.Context(), w.spec.ID))
	w.wantRefusal(w.tryCreate(), evolution.UnsupportedTable, "could be the table's current metadata")
}

func TestTheCheckOfACreationGivesItsChanges(t *testing.T) {
	changes := func(w *world) []string {
		estimate, err := w.tables(w.readOnly).CheckCreate(t.Context(), w.spec, evolution.PlanCreate(w.spec.Spec), false)
		w.check(err)
		return evolution.Lines(estimate.Changes)
	}
	if got := changes(emptyWorld(t, "id int")); len(got) > 0 {
		t.Errorf("a new table has the changes %q", got)
	}
	w := forgotten(t)
	w.spec.Columns = cols("id bigint, n bigint, p int")
	if got, want := changes(w), []string{"widen id: int -> bigint", "add p: int", "retain extra: string"}; !slices.Equal(got, want) {
		t.Errorf("the changes are %q, want %q", got, want)
	}
	w.create()
	w.wantRows(`[[1,10,"x",null]]`)
}
