package evolution

import (
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// ComputedField is the history's record of a computation. It is how a late file is read as the table was then.
type ComputedField struct {
	Path    schema.Path  `json:"path"`
	Digest  string       `json:"digest"`         // Of the expression.
	From    *schema.Type `json:"from,omitempty"` // Nil if the field was added.
	To      schema.Type  `json:"to"`
	Sources []Source     `json:"sources,omitempty"`

	event string // The id of its own.
}

// Source is something that an expression reads, as the table had it.
type Source struct {
	Path schema.Path `json:"path"` // As the expression names it.
	Now  schema.Path `json:"now"`  // After the renames since.
	Type schema.Type `json:"type"`
	Key  bool        `json:"key,omitempty"` // It is a partition key.
}

func (c ComputedField) malformed() bool {
	return len(c.Path) == 0 ||
		slices.ContainsFunc(c.Sources, func(s Source) bool { return len(s.Path) == 0 || len(s.Now) != len(s.Path) })
}

// moved follows the record's paths through renames.
func (c ComputedField) moved(rename func(schema.Path) schema.Path) ComputedField {
	c.Path, c.Sources = rename(c.Path), slices.Clone(c.Sources)
	for i := range c.Sources {
		c.Sources[i].Now = rename(c.Sources[i].Now)
	}
	return c
}

// computed lists the computations that no drop or restore has undone, oldest first, by their present names.
func (h History) computed() (records []ComputedField) {
	for _, e := range h.Events {
		renames := tableWide(e.Renames)
		for i := range records {
			records[i] = records[i].moved(func(p schema.Path) schema.Path {
				final, _ := finalPath(p, renames) // A circle leaves it as it is.
				return final
			})
		}
		records = slices.DeleteFunc(records, func(c ComputedField) bool {
			return slices.ContainsFunc(e.Dropped, c.Path.Within) ||
				slices.ContainsFunc(e.Reverted, c.Path.Equal) && h.retypedSince(c, e.Restores)
		})
		for _, c := range e.Computed {
			c.event = e.ID
			records = append(records, c)
		}
	}
	return records
}

// retypedSince reports whether a computation replaced values that a backup holds. Ids start with their time.
func (h History) retypedSince(c ComputedField, backupID string) bool {
	if i := h.index(backupID); i >= 0 {
		return c.From != nil && h.index(c.event) >= i
	}
	return c.From != nil && c.event >= backupID
}

// retypesSince gives the computations that replaced a path's values after the backup that a plan restores.
func (p *Plan) retypesSince(s Spec) map[string][]ComputedField {
	since := map[string][]ComputedField{}
	for _, c := range newBinder(&p.Target, Observed{History: p.History}).records {
		if p.History.retypedSince(c, s.RestoreID()) {
			since[keyOf(c.Path)] = append(since[keyOf(c.Path)], c)
		}
	}
	return since
}

// reverts finds the computed paths that a restore takes back: those that are declared as the backup had them.
func (p *Plan) reverts(s Spec) {
	if !p.Has(Restore) {
		return
	}
	since, paths := p.retypesSince(s), PathSet{}
	for key := range since {
		paths[key] = true
	}
	for _, path := range paths.Paths() {
		first := since[keyOf(path)][0]
		f, declared := p.Target.Columns.Find(path)
		if !declared {
			continue
		}
		if !f.Type.Equal(*first.From) {
			p.notef(
				"%s keeps its computed values. To get the backup's, declare it as %s in the apply that restores.",
				first.Path,
				*first.From,
			)
			continue
		}
		p.Reverted = append(p.Reverted, first.Path)
		p.notef("%s gets back the values that it had before it was computed. Files that the backup lacks are only converted, "+
			"unless a compute block says how to reverse the expression.", first.Path)
		p.Target.Computations = slices.DeleteFunc(
			p.Target.Computations,
			func(c Computation) bool { return !c.Pending && c.Path.Equal(path) },
		)
	}
	for _, c := range p.Target.Computations {
		if c.Pending && !slices.ContainsFunc(p.Reverted, c.Path.Equal) {
			p.Refusals.Add(InvalidSetting, computeSetting, "%s would be computed in the apply that restores, and an expression "+
				"reads the table as it was before. Restore first, without that compute block, and then compute.", c.Path)
		}
	}
}

// restoredComputations are those for the files that a restore makes of a backup's. These lack the columns that stay
// dropped, and may hold values from before a computation that stands.
func (p *Plan) restoredComputations(s Spec) (all []Computation) {
	since := p.retypesSince(s)
	for _, c := range p.Target.Computations {
		if len(since[keyOf(c.Path)]) == 0 {
			all = append(all, c)
		}
	}
	for _, c := range newBinder(&p.Target, Observed{History: p.History}).records {
		records := since[keyOf(c.Path)]
		if len(records) == 0 || records[len(records)-1].event != c.event || slices.ContainsFunc(p.Reverted, c.Path.Equal) {
			continue
		}
		again := Computation{ComputedField: c, Blocked: "it has been computed since the backup was taken. Put its compute block " +
			"back if there was just one, or else declare it as " + records[0].From.String() + " for the restore"}
		if block := p.Target.Computation(c.Path); block != nil && block.Digest == c.Digest && len(records) == 1 {
			again = *block
		}
		again.From, again.Pending = records[0].From, true
		all = append(all, again)
	}
	for i, c := range all {
		for _, source := range c.Sources {
			if !source.Key && !p.Target.Columns.Has(source.Now) && c.Blocked == "" {
				all[i].Blocked = "its expression reads " + source.Path.String() + ", which is dropped. Declare that again for the restore"
			}
		}
	}
	return all
}
