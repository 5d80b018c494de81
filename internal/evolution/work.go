package evolution

import (
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// File is what is known of one file when its work is decided.
type File struct {
	Fields schema.Fields
	Globs  []string // Which of the Target's Globs match it.
	// Identified names the columns that have field ids.
	Identified []string
	// OnlyNulls is asked, by the file's own names, only where a yes would avoid a refusal.
	OnlyNulls func(schema.Path) bool
	// TooLong is asked, by the file's own names, whether any text is too long for a varchar or a char. If it is nil,
	// only a field whose type is the varchar of its longest value can be, which is how a Variant records a yes.
	TooLong func(p schema.Path, limit schema.Type) bool

	// The rest matters only to computations. Row has the file's fields in their stored order and types, by the names that
	// the table has before the plan, dropped ones included. If it is nil, Fields does.
	Row schema.Fields
	// ComputedBy, if it is set, names the expression that last replaced the values at a position of Row.
	ComputedBy func(position []int) string
	// Stale, if it is set, says whether the file holds a field under an id that it had before a retype.
	Stale func(schema.Path) bool
	// DeletesRows means that the file's rows are not the table's, but say which to delete.
	DeletesRows bool
}

// Work is what one file needs.
type Work struct {
	Recipe   schema.Recipe // Nil if the file is left alone.
	Findings []Finding
}

// Work decides from a file's own schema, and never from the catalog's old one.
func (t *Target) Work(f File) Work {
	w := worker{Target: t, file: f}
	recipe, changed := w.fields(nil, nil, f.Fields, t.Columns, schema.Struct)
	if t.ForIceberg && len(f.Identified) > 0 {
		w.removeIDs(recipe)
	} else if !changed {
		recipe = nil
	}
	return Work{Recipe: recipe, Findings: w.findings}
}

// Unchanged is the recipe that copies every field.
func Unchanged(fields schema.Fields) schema.Recipe {
	recipe := make(schema.Recipe, len(fields))
	for i, f := range fields {
		recipe[i] = schema.Step{Name: f.Name, Source: i}
	}
	return recipe
}

type worker struct {
	*Target
	file     File
	findings []Finding
}

func (w *worker) found(f Finding) { w.findings = append(w.findings, f) }

func (w *worker) inScope(p schema.Path) bool { return w.Repair || w.Changed.Touches(p) }

// fields makes the recipe for one level. The parent is called at afterwards, and was in the file.
func (w *worker) fields(at, was schema.Path, have, want schema.Fields, kind schema.Kind) (recipe schema.Recipe, changed bool) {
	for _, step := range w.name(at, was, have, want) {
		old, p := have[step.Source], at.Child(step.Name)
		i := want.Index(step.Name)
		if i < 0 && kind == schema.Struct && w.erased(p, old.Type) && w.inScope(p) {
			w.found(Finding{Kind: HoldsDropped, Path: p, From: old.Type, Erased: w.Erases})
			continue
		}
		if step.Name != old.Name {
			w.found(Finding{Kind: HoldsOldName, Path: p, Old: at.Child(old.Name)})
		}
		if i >= 0 {
			w.respell(&step, p, old.Name)
			if !w.recompute(&step, p, want[i].Type) {
				w.convert(&step, p, was.Child(old.Name), old.Type, want[i].Type, kind == schema.Map && i == 0)
			}
		} else {
			w.undeclared(&step, p, was.Child(old.Name), old.Type)
		}
		changed = changed || step.Name != old.Name || step.Cast != nil || step.Compute != nil || step.Fields != nil
		recipe = append(recipe, step)
	}
	kept := len(recipe)
	if kind == schema.Struct {
		recipe = w.backfill(at, recipe, want, kept == 0 && len(have) > 0)
	}
	return recipe, changed || kept != len(have) || kept != len(recipe)
}

func (w *worker) removeIDs(recipe schema.Recipe) {
	for i, step := range recipe {
		recipe[i].ID = schema.NoID
		if step.Source != schema.New && slices.Contains(w.file.Identified, w.file.Fields[step.Source].Name) {
			w.found(Finding{Kind: HoldsID, Path: w.declared(schema.Path{step.Name})})
		}
	}
}

// respell gives a declared field the spelling that all files are to have.
func (w *worker) respell(step *schema.Step, p schema.Path, stored string) {
	chosen := w.spelling(p)
	if chosen == step.Name || !w.inScope(p) {
		return
	}
	if step.Name == stored {
		parent := w.declared(p.Parent())
		w.found(Finding{Kind: SpeltOtherwise, Path: parent.Child(chosen), Old: parent.Child(stored)})
	}
	step.Name = chosen
}

// erased reports whether a field that the catalog lacks is named in drop, or would be left with nothing inside it.
func (w *worker) erased(p schema.Path, t schema.Type) bool {
	return w.Drops.Has(p) || len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, func(f schema.Field) bool {
		return !w.erased(p.Child(f.Name), f.Type)
	})
}

// name gives each of the file's fields its new name. Of two that come to the same one, one that holds only nulls yields.
func (w *worker) name(at, was schema.Path, have, want schema.Fields) schema.Recipe {
	var steps schema.Recipe
	taken := make(map[string]int, len(have))
	for i, h := range have {
		step := schema.Step{Name: w.newName(at.Child(h.Name), want), Source: i}
		j, clash := taken[fold(step.Name)]
		if !clash || want.Index(step.Name) < 0 {
			taken[fold(step.Name)] = len(steps)
			steps = append(steps, step)
			continue
		}
		other, p := have[steps[j].Source].Name, at.Child(step.Name)
		switch {
		case schema.SameName(other, h.Name):
			w.found(Finding{Kind: HoldsTwice, Path: p})
		case w.file.OnlyNulls(was.Child(other)):
			steps[j] = step
			w.found(Finding{Kind: HoldsOldName, Path: p, Old: at.Child(oldOf(step.Name, other, h.Name))})
		case w.file.OnlyNulls(was.Child(h.Name)):
			w.found(Finding{Kind: HoldsOldName, Path: p, Old: at.Child(oldOf(step.Name, other, h.Name))})
		default:
			w.found(Finding{Kind: HoldsBothNames, Path: p, Old: at.Child(oldOf(step.Name, other, h.Name))})
		}
	}
	return steps
}

func oldOf(name, a, b string) string {
	if schema.SameName(a, name) {
		return b
	}
	return a
}

func (w *worker) newName(p schema.Path, want schema.Fields) string {
	var chosen schema.Path
	name := p.Name()
	for _, r := range w.Renames {
		if !r.From.Equal(p) || r.Files != "" && !slices.Contains(w.file.Globs, r.Files) || !w.inScope(r.To) {
			continue
		}
		switch i := want.Index(r.To.Name()); {
		case chosen != nil && !chosen.Equal(r.To):
			w.found(Finding{Kind: RenamedTwice, Path: r.To, Old: p})
		case i >= 0:
			chosen, name = r.To, want[i].Name
		case w.Drops.Has(r.To):
			chosen, name = r.To, r.To.Name()
		}
	}
	return name
}

// undeclared keeps a field that the catalog lacks, but for what is named in drop.
func (w *worker) undeclared(step *schema.Step, p, was schema.Path, t schema.Type) {
	if w.PartitionKeys.Has(p) {
		return
	}
	if t.Nested() && w.Drops.Touches(p) {
		before := len(w.findings)
		if inner, changed := w.fields(p, was, t.Fields, nil, t.Kind); changed && len(inner) > 0 {
			step.Fields = inner
		} else {
			w.findings = w.findings[:before]
		}
	}
	w.found(Finding{Kind: Undeclared, Path: p, From: t})
}

func (w *worker) convert(step *schema.Step, p, was schema.Path, from, to schema.Type, mapKey bool) {
	if !w.inScope(p) {
		return
	}
	if from.Nested() && from.Kind == to.Kind {
		if inner, changed := w.fields(p, was, from.Fields, to.Fields, from.Kind); changed {
			step.Fields = inner
		}
		return
	}
	stored := from
	from, conversion := w.classify(p, was, from, to)
	if conversion == schema.Same {
		w.convertForm(step, p, stored, to, !mapKey && !w.Creating && w.NullOnError.Covers(p))
		return
	}
	via := w.via(p, from, to)
	if via != nil {
		conversion = max(conversion, schema.Classify(*via, to))
	}
	finding := Finding{Kind: NeedsWidening, Path: p, From: from, To: to}
	switch {
	case conversion == schema.Widening:
	case conversion == schema.Narrowing && mapKey && !keepsApart(from, to):
		finding.Kind = KeysMayMerge
	case conversion == schema.Narrowing && w.MayNarrow.Covers(p):
		finding.Kind = NeedsNarrowing
	case w.file.OnlyNulls(was):
		from, via = schema.Type{Kind: schema.Void}, nil
	case conversion == schema.Narrowing:
		finding.Kind = NeedsNarrowing
	default:
		finding.Kind = CannotConvert
	}
	w.found(finding)
	step.Type = w.spelt(p.Parent(), schema.Field{Name: p.Name(), Type: to}).Type
	step.Cast = &schema.Cast{From: from, Via: via, NullOnError: finding.Kind == NeedsNarrowing && !mapKey && w.NullOnError.Covers(p)}
}

// via gives the column's last type, if a file holds a narrower number that would convert to another value than it did
// in that type. Equal values then stay equal, whichever file they are in.
func (w *worker) via(p schema.Path, from, to schema.Type) *schema.Type {
	last, retyped := w.Was[keyOf(p)]
	if spelt, ok := w.SpeltFrom[keyOf(p)]; ok {
		last, retyped = spelt, true
	}
	differs := from.Number() && last.Number() && (to.Text() || from.Kind == schema.Float && to.Kind != schema.Double)
	if !retyped || !differs || schema.Classify(from, last) != schema.Widening || schema.Classify(last, to) == schema.Impossible {
		return nil
	}
	return &last
}

// classify judges a file's type by what readers see, and says how to read its values.
func (w *worker) classify(p, was schema.Path, from, to schema.Type) (schema.Type, schema.Conversion) {
	if w.ForIceberg && to.Kind == schema.Binary {
		return from, schema.Classify(from, to)
	}
	old, retyped := w.Was[keyOf(p)]
	if from.Kind == schema.Binary && to.Kind != schema.Binary && old.Kind != schema.Binary {
		from = schema.Type{Kind: schema.String} // Text that its writer did not annotate.
	}
	switch {
	case to.Kind == schema.Opaque || to.Kind == schema.Void:
		return from, schema.Same // It cannot be declared, so nothing is asked of it.
	case to.Restricted():
	case from.AnnotatedBytes() && to.Kind == schema.Binary, from.Text() && to.Kind == schema.String:
		return from, schema.Same
	case from.Text() && to.Text():
		tighter := retyped && schema.Classify(old, to) == schema.Narrowing
		if tighter || w.tooLong(p, was, from, to) {
			return schema.Type{Kind: schema.String}, schema.Narrowing
		}
		return from, schema.Same
	}
	return from, schema.Classify(from, to)
}

// tooLong has values read, since files store no lengths. A change reads only what a refresh cannot have read under
// this limit or a tighter one, and what the plan repairs.
func (w *worker) tooLong(p, was schema.Path, from, to schema.Type) bool {
	if w.file.TooLong == nil {
		return from.Length > to.Length
	}
	_, widened := w.Was[keyOf(p)]
	return (w.FindsDrift || w.MayNarrow.Covers(p) || w.Changed.Covers(p) && !widened) && w.file.TooLong(was, to)
}

// keepsApart reports whether two different values always stay different. "1" and "01" do not, as numbers.
func keepsApart(from, to schema.Type) bool {
	switch from = from.ReadAs(); {
	case from.Text():
		return to.Kind == schema.Varchar
	case from.Kind == schema.Float || from.Kind == schema.Double:
		return to.Text() || to.Kind == schema.Float // Elsewhere 0 and -0 become one.
	}
	return true
}

// backfill puts each field that the file lacks behind its declared neighbour. Parquet has no empty struct, so one that
// a drop has emptied gets all its fields, as the nulls that they read as before.
func (w *worker) backfill(at schema.Path, recipe schema.Recipe, want schema.Fields, emptied bool) schema.Recipe {
	next := 0
	for _, field := range want {
		if i := slices.IndexFunc(recipe, func(s schema.Step) bool { return schema.SameName(s.Name, field.Name) }); i >= 0 {
			next = i + 1
			continue
		}
		p := at.Child(field.Name)
		field = w.spelt(at, field)
		step := schema.Step{Name: field.Name, Source: schema.New, Type: field.Type}
		switch {
		case w.backfills(p) || w.derives(p):
			step = w.newField(p, field)
			kind := Lacks
			if w.nullsKey(p, step) {
				kind = LacksKey
			}
			w.found(Finding{Kind: kind, Computed: w.derives(p), Path: p, To: field.Type})
		case !emptied || field.Type.Kind == schema.Opaque:
			continue
		}
		recipe = slices.Insert(recipe, next, step)
		next++
	}
	return recipe
}

// nullsKey reports whether a new field leaves a key null, be that the field itself or one inside it.
func (w *worker) nullsKey(p schema.Path, step schema.Step) bool {
	if step.Fields == nil {
		return step.Fill == nil && step.Compute == nil && w.Keys.Touches(p)
	}
	return !w.Keys.Covers(p) && slices.ContainsFunc(step.Fields, func(s schema.Step) bool { return w.nullsKey(p.Child(s.Name), s) })
}

func (w *worker) backfills(p schema.Path) bool {
	return w.Backfill != Never && w.Added.Touches(p) || w.Backfill == Always && w.Repair && !w.Retained.Covers(p)
}

// newField makes a missing struct present if any leaf of it has a fill, or is computed.
func (w *worker) newField(p schema.Path, field schema.Field) schema.Step {
	step := schema.Step{Name: field.Name, Source: schema.New, Type: field.Type}
	if c := w.Computation(p); c != nil && w.derives(p) {
		step.Compute = w.compute(c, field.Type)
		return step
	}
	if value, ok := w.Fills[keyOf(p)]; ok && !field.Type.Nested() {
		step.Fill = &value
	}
	if field.Type.Kind != schema.Struct {
		return step
	}
	var inner schema.Recipe
	for _, f := range field.Type.Fields {
		inner = append(inner, w.newField(p.Child(f.Name), f))
	}
	if slices.ContainsFunc(inner, func(s schema.Step) bool { return s.Fill != nil || s.Compute != nil || s.Fields != nil }) {
		step.Fields = inner
	}
	return step
}
