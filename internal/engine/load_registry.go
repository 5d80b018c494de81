package engine

import (
	"fmt"
	"sync"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/table"
)

// loadRegistry is what one process knows of the tables that it may load. Terraform tells a resource nothing of the plans
// of the others, but plans and applies a table before the rows that name it.
type loadRegistry struct{ tables sync.Map }

func (r *loadRegistry) of(id catalog.ID) *tableLoads {
	id.Catalog = "" // The same one may be named by one resource and left out by another.
	found, _ := r.tables.LoadOrStore(id.Lower(), &tableLoads{keys: map[string]rows.KeySet{}, claims: map[string]rows.Spec{}})
	loads, _ := found.(*tableLoads)
	return loads
}

type tableLoads struct {
	applying sync.Mutex

	mu       sync.Mutex
	expected *expectation
	changed  bool
	// These are by the digest of a load's rows.Spec.
	keys   map[string]rows.KeySet
	claims map[string]rows.Spec
}

// expectation is a change to a table that has been planned and not yet applied.
type expectation struct {
	spec table.Spec
	plan evolution.Plan
}

// ExpectChange tells the loads of a table of its plan. If unknown values leave that open, it is nil.
func (e Engine) ExpectChange(s table.Spec, p *evolution.Plan) {
	t := e.loads.of(s.ID)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case p == nil:
		t.expected = &expectation{spec: s}
	case p.WithoutExpiry().Empty():
		t.expected = nil
	default:
		t.expected = &expectation{spec: s, plan: *p}
	}
}

// NoteChange tells the loads of a table that its plan has been applied.
func (e Engine) NoteChange(id catalog.ID) {
	t := e.loads.of(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = t.changed || t.expected != nil
	t.expected = nil
}

func (t *tableLoads) state() (expected *expectation, changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.expected, t.changed
}

// lock has the loads of one process take turns, where they would only make each other try again.
func (t *tableLoads) lock() (unlock func()) {
	t.applying.Lock()
	return t.applying.Unlock
}

func (t *tableLoads) noteKeys(s rows.Spec, keys rows.KeySet) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keys[evolution.Digest(s)] = keys
}

// claim refuses a load that another of the same configuration would undo or repeat.
func (t *tableLoads) claim(l Load) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := evolution.Digest(l.Spec)
	t.claims[own] = l.Spec
	for digest, other := range t.claims {
		cause := ""
		switch shared := t.keys[own].Shared(t.keys[digest]); {
		case digest == own:
			continue
		case l.Exclusive() || other.Exclusive():
			cause = "one of them has the strategy replace or historize, which decides on every row"
		case l.KeyedOtherwise(other):
			cause = "their key_columns differ, which lets one row belong to both"
		case shared > 0:
			cause = fmt.Sprintf("both declare the same keys (%d)", shared)
		default:
			continue
		}
		return evolution.Refuse(evolution.LoadsConflict, "table", "Another sneeze_rows loads %s too, and %s, so each would undo the "+
			"other. Declare those rows in one resource.", l.ID, cause).Err()
	}
	return nil
}
