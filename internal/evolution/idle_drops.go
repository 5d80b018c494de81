package evolution

import (
	"slices"

	"github.com/agext/levenshtein"

	"terraform.local/sneeze/internal/schema"
)

// maxTypos is how many edits of a name still count as a misspelling of it.
const maxTypos = 2

// hintIdleDrops points out a path in drop that the table never had, as far as is known. One that was listed before and
// resembles no column is passed over, since one configuration often serves old and new tables.
func (p *Plan) hintIdleDrops(s Spec, o Observed) {
	listed := SetOf(s.ListedDrops...)
	for _, named := range s.Policy.Drop {
		if p.everHad(named, o) {
			continue
		}
		const idle = "evolution.drop names %s, which is not in the table, so it drops nothing."
		if similar, found := p.similarPath(named); found {
			p.notef(idle+" Did you mean %s?", named, similar)
		} else if !listed.Has(named) {
			p.notef(idle+" Check its spelling.", named)
		}
	}
}

func (p *Plan) everHad(path schema.Path, o Observed) bool {
	dropped := SetOf()
	for _, c := range p.Of(Drop) {
		dropped.Add(c.Path)
	}
	for _, e := range o.History.Events {
		for _, gone := range e.Dropped {
			dropped.Add(gone)
		}
	}
	return dropped.Covers(path) || o.Columns.Has(path) || o.PartitionKeys.Has(path) ||
		slices.ContainsFunc(o.Files, func(v Variant) bool { return v.Fields.Has(path) })
}

// similarPath finds the sibling whose name is nearest to a path's, if any is near.
func (p *Plan) similarPath(path schema.Path) (similar schema.Path, found bool) {
	siblings := p.Target.Columns
	if len(path) > 1 {
		parent, _ := siblings.Find(path.Parent())
		siblings = parent.Type.Fields
	}
	limit := min(maxTypos, len(path.Name())/2)
	for _, f := range siblings {
		if distance := levenshtein.Distance(fold(f.Name), fold(path.Name()), nil); distance <= limit {
			similar, found, limit = path.Parent().Child(f.Name), true, distance-1
		}
	}
	return similar, found
}
