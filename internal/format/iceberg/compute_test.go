package iceberg

import (
	"testing"

	"terraform.local/sneeze/internal/evolution"
)

func computing(path, using string) evolution.Compute {
	return evolution.Compute{Path: paths(path)[0], Using: using}
}

// A writer from before the promotion stores the old n as an int, like the new one, so only the id tells them apart.
func TestAWriterThatMissedAComputeHasItsFilesComputed(t *testing.T) {
	w := newWorld(t, "n int, email string", `[[1, "a@x"]]`)
	w.become("n bigint, email string")
	before := w.metadata().schema.Fields
	w.spec.Columns, w.spec.Policy.Drop = cols("n int, domain string"), paths("email")
	w.spec.Computes = []evolution.Compute{computing("n", "n * 100"), computing("domain", "split_part(email, '@', 2)")}
	w.apply()
	w.wantRows(`[[100, "x"]]`)

	w.appendAs(before, `[[2, "b@y"]]`)
	before[0].Type = "int"
	w.appendAs(before, `[[3, "c@z"]]`)
	w.append(`[[4, "own"]]`)
	w.wantPlan("repair domain: compute", "repair n: compute bigint -> int")
	w.apply()
	w.wantRows(`[[100, "x"], [200, "y"], [300, "z"], [4, "own"]]`)
}

func TestComputeKeepsDeletedRowsDeletedAndGivesBounds(t *testing.T) {
	w := newWorld(t, "s string")
	w.deleteRows(positions{w.append(`[["b"], ["gone"], ["a"]]`): {1}})
	w.spec.Columns, w.spec.Computes = cols("s string, loud string"), []evolution.Compute{computing("loud", "upper(s)")}
	w.apply()
	w.wantRows(`[["a", "A"], ["b", "B"]]`)
	f, id := w.contents().data()[0].DataFile(), w.metadata().schema.Fields[1].ID
	if low, high := string(f.LowerBoundValues()[id]), string(f.UpperBoundValues()[id]); low != "A" || high != "GONE" {
		t.Errorf("the bounds are %q and %q", low, high)
	}
}
