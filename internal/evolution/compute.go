package evolution

import (
	"slices"

	"terraform.local/sneeze/internal/expr"
	"terraform.local/sneeze/internal/schema"
)

const computeSetting = "compute"

// Compute is a compute block: an expression that gives the values of a path when that is added or retyped.
type Compute struct {
	Path  schema.Path
	Using string
}

// Computation is a Compute whose expression has been checked against the table.
type Computation struct {
	ComputedField
	Using string `json:"using,omitempty"`
	// Was is the path before the plan, if that retypes it.
	Was schema.Path `json:"was,omitempty"`
	// Pending means that the files are from before the change. Otherwise it has been made, and only late files are repaired.
	Pending bool `json:"pending,omitempty"`
	// Blocked says why no file can be computed, with the way out.
	Blocked string `json:"blocked,omitempty"`
}

// checkComputes finds what is wrong with the blocks, whatever the table holds.
func (s Spec) checkComputes(refusals *Refusals) {
	for i, c := range s.Computes {
		if _, err := expr.Parse(c.Using); err != nil {
			refuseExpression(c.Path, err, refusals)
		}
		overlaps := func(o Compute) bool { return o.Path.Within(c.Path) || c.Path.Within(o.Path) }
		switch {
		case s.PartitionKeys.Has(c.Path):
			refusals.Add(PartitionKeys, computeSetting, "%s is a partition key, whose values are in the names of folders, and "+
				"cannot be computed. Write the data to a new table.", c.Path)
		case !s.Columns.Has(c.Path):
			refusals.Add(UnknownPath, computeSetting, "%s is computed, and is not in columns. Declare it, or remove the "+
				"compute block.", c.Path)
		case !inStructs(s.Columns, c.Path):
			refusals.Add(InvalidSetting, computeSetting, "%s lies inside an array or a map, and an expression gives one value "+
				"for each row. Compute a column, or a field of a struct.", c.Path)
		case slices.ContainsFunc(s.Computes[:i], overlaps):
			refusals.Add(InvalidSetting, computeSetting, "Two compute blocks give the values of %s. Remove one.", c.Path)
		}
	}
}

func refuseExpression(p schema.Path, err error, refusals *Refusals) {
	refusals.Add(InvalidExpression, computeSetting, "In the expression for %s, %v.", p, err)
}

// inStructs reports whether a path leads through no array or map.
func inStructs(columns schema.Fields, p schema.Path) bool {
	for ; len(p) > 0; p = p.Parent() {
		if !isStructField(columns, p) {
			return false
		}
	}
	return true
}

// binder checks expressions against a table as it is before a plan.
type binder struct {
	columns, keys schema.Fields
	renames       []Rename // The plan's, of every file.
	records       []ComputedField
}

func newBinder(t *Target, o Observed) binder {
	b := binder{columns: o.Columns, keys: o.PartitionKeys, renames: tableWide(t.Renames), records: o.History.computed()}
	for i := range b.records {
		b.records[i] = b.records[i].moved(b.final)
	}
	return b
}

func (b binder) final(p schema.Path) schema.Path {
	final, _ := finalPath(p, b.renames) // Validate refuses a circle.
	return final
}

// last gives the latest computation of a path that still stands.
func (b binder) last(p schema.Path) (ComputedField, bool) {
	for _, record := range slices.Backward(b.records) {
		if record.Path.Equal(p) {
			return record, true
		}
	}
	return ComputedField{}, false
}

// source finds what an expression reads. Those of an earlier apply come first, since they are what late files hold.
func (b binder) source(p schema.Path, earlier []Source) (Source, bool) {
	if i := slices.IndexFunc(earlier, func(s Source) bool { return s.Path.Equal(p) }); i >= 0 {
		return earlier[i], true
	}
	if key, ok := b.keys.Find(p); ok {
		return Source{Path: p, Now: b.final(p), Type: key.Type.AsHive(), Key: true}, true
	}
	f, ok := b.columns.Find(p)
	return Source{Path: p, Now: b.final(p), Type: f.Type.AsHive()}, ok && inStructs(b.columns, p)
}

func (b binder) bind(c Compute, declared schema.Type, earlier []Source) (Computation, error) {
	bound := Computation{ComputedField: ComputedField{Path: c.Path, To: declared, Digest: digestOf(c)}, Using: c.Using}
	e, err := expr.Parse(c.Using)
	if err != nil {
		return bound, err
	}
	program, err := e.Compile(func(p schema.Path) (schema.Type, bool) {
		source, ok := b.source(p, earlier)
		return source.Type, ok
	}, declared.AsHive())
	if err != nil {
		return bound, err
	}
	for _, in := range program.Inputs {
		source, _ := b.source(in.Path, earlier)
		bound.Sources = append(bound.Sources, source)
	}
	return bound, nil
}

// digestOf names an expression where its text, which may hold a key, must not be kept.
func digestOf(c Compute) string {
	e, err := expr.Parse(c.Using)
	if err != nil {
		return ""
	}
	return Digest(e.Canonical)
}

// hasRun reports whether the path's values came from this very expression. A later change of its type is then an
// ordinary one, or the values would be computed twice.
func (b binder) hasRun(c Compute) bool {
	record, ok := b.last(c.Path)
	return ok && record.Digest == digestOf(c)
}

// standing binds a block whose path this plan neither adds nor retypes, so that it repairs late files. If it cannot, and
// the table has no record of it, idle says why.
func (b binder) standing(c Compute, declared schema.Type) (bound Computation, idle string) {
	record, recorded := b.last(c.Path)
	earlier := record.Sources
	if !b.hasRun(c) { // The expression has been edited, perhaps to read the columns as they are now.
		earlier = slices.DeleteFunc(
			slices.Clone(earlier),
			func(s Source) bool { return b.columns.Has(s.Path) && !s.Now.Equal(c.Path) },
		)
	}
	bound, err := b.bind(c, declared, earlier)
	switch {
	case recorded:
		bound.From, bound.To = record.From, record.To
		if err != nil {
			bound.Blocked = "its expression no longer fits the table (" + err.Error() + "). Correct the compute block, or remove it"
		}
	case err != nil:
		return bound, err.Error()
	case slices.ContainsFunc(bound.Sources, func(s Source) bool { return s.Now.Within(c.Path) }):
		return bound, "it runs only in the apply that changes the column's type"
	}
	return bound, ""
}

// computeLateFiles gives a target the blocks that it does not have yet, and returns a note for each that does nothing.
func (t *Target) computeLateFiles(s Spec, b binder) (notes []string) {
	for _, c := range s.Computes {
		f, declared := t.Columns.Find(c.Path)
		if !declared || t.Computation(c.Path) != nil {
			continue
		}
		bound, idle := b.standing(c, f.Type)
		if idle != "" {
			notes = append(notes, "The compute block for "+c.Path.String()+" does nothing: "+idle+".")
			continue
		}
		t.Computations = append(t.Computations, bound)
	}
	return notes
}

// Computation gives that of a path, or nil.
func (t *Target) Computation(p schema.Path) *Computation {
	for i := range t.Computations {
		if t.Computations[i].Path.Equal(p) {
			return &t.Computations[i]
		}
	}
	return nil
}

// ComputesAt reports whether a path, or anything around it or inside it, has a computation.
func (t *Target) ComputesAt(p schema.Path) bool {
	return slices.ContainsFunc(t.Computations, func(c Computation) bool { return c.Path.Within(p) || p.Within(c.Path) })
}

// Recomputes reports whether the plan replaces a path's values by computed ones.
func (t *Target) Recomputes(p schema.Path) bool {
	c := t.Computation(p)
	return c != nil && c.Pending && c.From != nil
}

// computes turns the additions and the retypes that a block speaks of into computed ones, and returns all the changes.
func (p *Plan) computes(s Spec, o Observed, changes []Change) []Change {
	b := newBinder(&p.Target, o)
	for _, c := range s.Computes {
		f, declared := p.Target.Columns.Find(c.Path)
		i := slices.IndexFunc(changes, func(change Change) bool {
			return change.Verb == Add && c.Path.Within(change.Path) ||
				(change.Verb == Widen || change.Verb == Narrow) && c.Path.Equal(change.Path)
		})
		if !declared || i < 0 || changes[i].Verb != Add && b.hasRun(c) {
			if i >= 0 {
				p.notef("The compute block for %s has run before, and does not run again unless you edit it.", c.Path)
			}
			p.checkWholeStruct(c, b, changes)
			continue
		}
		bound, err := b.bind(c, f.Type, nil)
		if err != nil {
			refuseExpression(c.Path, err, &p.Refusals)
		}
		bound.Pending = true
		switch change := &changes[i]; {
		case change.Verb != Add:
			p.checkOutsideEdit(s, *change)
			bound.From, bound.Was = new(change.From), p.Target.oldPath(o.Columns, c.Path)
			change.Verb, change.Subject, change.Destructive = Narrow, Computed, true
			p.noteAlike(bound)
			p.checkStoredTypes(bound, b, o)
		case change.Path.Equal(c.Path):
			change.Subject = Computed
			p.noteStoredAlready(c.Path, o)
		default: // It is a field of a struct that is added.
			changes = slices.Insert(
				changes,
				i+1,
				Change{Verb: Add, Subject: Computed, Path: c.Path, To: f.Type, Detail: f.Type.Declaration()},
			)
		}
		p.Target.Computations = append(p.Target.Computations, bound)
	}
	p.Notes = append(p.Notes, p.Target.computeLateFiles(s, b)...)
	return changes
}

// checkStoredTypes refuses to compute a retype while some file holds the field in a type which leaves it unclear whether
// its values are the column's present ones: the type to come, or the one from before an earlier computation.
func (p *Plan) checkStoredTypes(c Computation, b binder, o Observed) {
	earlier, _ := b.last(c.Path)
	for _, v := range o.Files {
		f, stored := v.Fields.Find(c.Was)
		if !stored || f.Type.Equal(storedAs(*c.From)) {
			continue
		}
		ahead := f.Type.Equal(c.To) && f.Type.Number() && c.From.Number() && !readsAs(f.Type, *c.From)
		behind := earlier.From != nil && f.Type.Equal(storedAs(*earlier.From))
		if ahead || behind {
			p.Refusals.Add(ComputeFailed, computeSetting, "%s is %s in the catalog and %s in %s, so that file may or may not need "+
				"the expression. Apply the configuration without this change first, which repairs the file.", c.Was, *c.From, f.Type, v.Example)
		}
	}
}

func (p *Plan) noteStoredAlready(path schema.Path, o Observed) {
	if i := slices.IndexFunc(o.Files, func(v Variant) bool { return v.Fields.Has(path) }); i >= 0 {
		p.notef("Files that hold %s already, such as %s, keep those values, nulls too. To have them computed, name it in "+
			"evolution.drop in an earlier apply.", path, o.Files[i].Example)
	}
}

// computesAtCreation gives each block that can run a line, so that the table remembers it and no later retype runs it.
func (p *Plan) computesAtCreation() {
	for _, c := range p.Target.Computations {
		line := Change{Verb: Add, Subject: Computed, Path: c.Path, To: c.To, Detail: c.To.Declaration()}
		if i := slices.IndexFunc(p.Changes, func(o Change) bool { return o.Path.Equal(c.Path) }); i >= 0 {
			p.Changes[i] = line
		} else {
			p.Changes = append(p.Changes, line)
		}
	}
}

// checkOutsideEdit refuses to compute a type that someone else changed. A crawler leaves the values as they were, and a
// rollback takes them back, and the files may not show which it was.
func (p *Plan) checkOutsideEdit(s Spec, c Change) {
	if s.undoesOutsideEdit(c) {
		p.Refusals.Add(InvalidSetting, computeSetting, "%s became %s outside Terraform, so its values may have been computed "+
			"already. If they have, remove its compute block. If not, declare it as %[2]s for one apply, and then as %s.", c.Path, c.From, c.To)
	}
}

// checkWholeStruct refuses a block that is meant for a change inside a struct, and that would be passed over.
func (p *Plan) checkWholeStruct(c Compute, b binder, changes []Change) {
	inside := func(change Change) bool {
		return len(change.Path) > len(c.Path) && change.Path.Within(c.Path) &&
			slices.Contains([]Verb{Add, Widen, Narrow}, change.Verb)
	}
	f, _ := p.Target.Columns.Find(c.Path)
	if b.hasRun(c) || !slices.ContainsFunc(changes, inside) {
		return
	}
	if _, err := b.bind(c, f.Type, nil); err == nil {
		p.Refusals.Add(InvalidSetting, computeSetting, "%s stays of the kind %s, and only parts of it change. Give each of those "+
			"fields a compute block of its own, or remove this one.", c.Path, f.Type.Kind)
	}
}

func (p *Plan) noteAlike(c Computation) {
	if readsAs(storedAs(c.To), *c.From) {
		p.notef("A file does not show whether it holds %s as %s or as %s. Every file that is there during this apply is "+
			"computed, and later ones may not be. So stop the table's writers first, and have them write the new values afterwards.",
			c.Path, *c.From, c.To)
	}
}

// oldPath gives the path that a field has in a schema from before the renames.
func (t *Target) oldPath(old schema.Fields, p schema.Path) (was schema.Path) {
	for depth := range p {
		name, _ := t.OldName(old, p[:depth+1])
		was = append(was, name)
	}
	return was
}
