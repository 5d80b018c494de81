package evolution

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// storedField is a field of a file, as an expression sees it.
type storedField struct {
	position []int // Nil if the file lacks it.
	typ      schema.Type
}

// storedAs gives the type that a file has for a declared one.
func storedAs(t schema.Type) schema.Type {
	if t.Text() {
		return schema.Type{Kind: schema.String}
	}
	return t
}

// readsAs reports whether a stored type is one in which writers store a column of another.
func readsAs(stored, column schema.Type) bool {
	switch {
	case stored.Nested():
		return stored.Kind == column.Kind
	case column.Text():
		return stored.ReadAs().Text() || stored.Kind == schema.Binary
	case column.Kind == schema.Binary:
		return stored.Kind == schema.Binary || stored.Text() || stored.AnnotatedBytes()
	case column.Number():
		return stored.ReadAs().Number() && schema.Classify(stored, column) <= schema.Widening
	}
	return stored.Equal(column)
}

// find looks for a field under the name that it had, the one that it has now, or one that is renamed to that.
func (w *worker) find(then, now schema.Path) (found storedField) {
	level := w.file.Row
	if level == nil {
		level = w.file.Fields
	}
	var stored schema.Path
	for depth := range now {
		var candidates []int
		for i, f := range level {
			if schema.SameName(f.Name, then[depth]) || schema.SameName(f.Name, now[depth]) || w.renamesTo(f.Name, now[:depth+1]) {
				candidates = append(candidates, i)
			}
		}
		for len(candidates) > 1 && w.file.OnlyNulls(stored.Child(level[candidates[0]].Name)) {
			candidates = candidates[1:]
		}
		if len(candidates) == 0 || depth > 0 && found.typ.Kind != schema.Struct {
			return storedField{}
		}
		f := level[candidates[0]]
		found, stored, level = storedField{append(found.position, candidates[0]), f.Type}, stored.Child(f.Name), f.Type.Fields
	}
	return found
}

func (w *worker) renamesTo(name string, p schema.Path) bool {
	return slices.ContainsFunc(w.Renames, func(r Rename) bool {
		return r.To.Equal(p) && schema.SameName(r.From.Name(), name) && (r.Files == "" || slices.Contains(w.file.Globs, r.Files))
	})
}

// own finds the field that a computation gives. A format may show it under the name that it has before a rename.
func (w *worker) own(c *Computation) storedField {
	if c.Was != nil {
		return w.find(c.Was, c.Path)
	}
	return w.find(c.Path, c.Path)
}

// age is which values a file holds of a field that a computation retypes.
type age int

const (
	newValues age = iota // Or values that only a built-in conversion applies to.
	oldValues
	eitherValues
)

// ageOf goes by the file's record of what sneeze has computed, then by its field ids, and then by its type.
func (w *worker) ageOf(c *Computation, f storedField) age {
	declared, _ := w.Columns.Find(c.Path)
	stored, from := f.typ, *c.From
	early := c.Pending || w.file.Stale != nil && w.file.Stale(c.Path) && declared.Type.Equal(c.To)
	present, retyped := w.Was[keyOf(c.Path)]
	if !retyped {
		present = declared.Type
	}
	switch {
	case w.file.ComputedBy != nil && w.file.ComputedBy(f.position) == c.Digest:
		return newValues
	case early && (readsAs(stored, from) || stored.Kind == schema.Void):
		return oldValues
	case stored.Equal(storedAs(declared.Type)) || stored.Equal(storedAs(c.To)) || stored.Kind == schema.Void:
		return newValues
	case !early && stored.Equal(storedAs(present)):
		return newValues
	case !early && !present.Equal(c.To) && stored.Number() && readsAs(stored, present) && readsAs(stored, from):
		return eitherValues // The column has been retyped since, perhaps by way of this very type.
	case stored.Equal(storedAs(from)):
		return oldValues
	case readsAs(stored, from) && readsAs(stored, c.To):
		return eitherValues
	case readsAs(stored, from):
		return oldValues
	case stored.Kind == c.To.Kind && stored.Kind != from.Kind, !early && readsAs(stored, c.To):
		return newValues
	case stored.Number() && from.Number() || early && schema.Classify(stored, from) != schema.Impossible:
		return oldValues
	}
	return newValues
}

// recompute makes the step of a field that the file holds a computed one, if its values are from before the retype.
func (w *worker) recompute(step *schema.Step, p schema.Path, declared schema.Type) bool {
	c := w.Computation(p)
	if c == nil || c.From == nil || !w.inScope(p) {
		return false
	}
	old := w.own(c)
	age := w.ageOf(c, old)
	if old.position == nil || age == newValues {
		return false
	}
	*step = schema.Step{
		Name:   step.Name,
		Source: schema.New,
		Type:   w.spelt(p.Parent(), schema.Field{Name: p.Name(), Type: declared}).Type,
	}
	step.Compute = w.compute(c, step.Type)
	step.Compute.Replaces = old.position
	if age == eitherValues {
		w.cannotCompute(c, "it is stored as %s, which could hold values from before its compute block or after. Have its writer "+
			"store it as %s or as %s", old.typ, *c.From, declared)
	}
	w.found(Finding{Kind: NeedsNarrowing, Computed: true, Path: p, From: old.typ, To: declared})
	return true
}

// derives reports whether a file that lacks a field is given computed values at it or inside it.
func (w *worker) derives(p schema.Path) bool {
	return slices.ContainsFunc(w.Computations, func(c Computation) bool {
		return c.Path.Within(p) && w.inScope(c.Path) && (c.From == nil || c.Pending) && !w.file.DeletesRows
	})
}

func (w *worker) compute(c *Computation, t schema.Type) *schema.Compute {
	compute := &schema.Compute{
		Using:       c.Using,
		Type:        t,
		NullOnError: w.NullOnError.Covers(c.Path),
		Required:    w.Keys.Touches(c.Path),
	}
	if c.From != nil {
		compute.Retype = c.Digest
	}
	switch {
	case c.Blocked != "":
		w.cannotCompute(c, "%s", c.Blocked)
	case w.file.DeletesRows:
		w.cannotCompute(
			c,
			"it deletes rows by its earlier values. Stop the job that wrote it, and roll the table back to before that commit",
		)
	}
	for _, source := range c.Sources {
		compute.Inputs = append(compute.Inputs, w.input(c, source))
	}
	return compute
}

func (w *worker) input(c *Computation, source Source) schema.Input {
	in := schema.Input{Path: source.Path, Type: source.Type}
	f := w.find(source.Path, source.Now)
	if source.Key {
		in.Key = source.Now.Name()
	}
	if f.position == nil && !source.Key {
		in.Value = w.missingInput(c, source)
	}
	if f.position == nil || f.typ.Kind == schema.Void {
		return in
	}
	in.Source = f.position
	converts := readsAs(f.typ, source.Type) ||
		(c.Pending || source.Now.Equal(c.Path)) && schema.Classify(f.typ, source.Type) != schema.Impossible
	other := w.Computation(source.Now)
	switch {
	case source.Key:
	case other != nil && other != c && other.From != nil && (w.ageOf(other, f) == oldValues) != source.Type.Equal(*other.From):
		w.cannotCompute(c, "its expression reads %s as %s, and that is computed too, so the file may not hold it in that form. "+
			"Have its writer store %s, or change the expression to read what the file holds", source.Path, source.Type, c.Path)
	case !converts || f.typ.Nested():
		w.cannotCompute(c, "its expression reads %s as %s, and that is stored as %s. Correct the file, or the expression",
			source.Path, source.Type, f.typ)
	}
	return in
}

// missingInput gives the value of a source that the file lacks, which is the fill that the same rewrite gives it, or null.
func (w *worker) missingInput(c *Computation, source Source) *string {
	if other := w.Computation(source.Now); other != nil && other != c && other.From == nil && w.derives(source.Now) {
		w.cannotCompute(c, "its expression reads %s, which the file lacks and which is computed too. Write the expression "+
			"for %[1]s in its place", source.Path)
	}
	if fill, filled := w.Fills[keyOf(source.Now)]; filled && w.backfills(source.Now) && !source.Now.Equal(c.Path) {
		return &fill
	}
	return nil
}

func (w *worker) cannotCompute(c *Computation, format string, args ...any) {
	w.found(Finding{Kind: CannotCompute, Computed: true, Path: c.Path, Why: fmt.Sprintf(format, args...)})
}
