package delta

import (
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// translator turns the work for files that were written under one definition into their stored names and ids.
type translator struct {
	from, to *definition
	target   *evolution.Target
	pinned   map[string]string
	// widened leaves the narrower types of Delta's own type widening as they are.
	widened bool
	// restores means that the files' fields have the names of the schema, whatever their physical ones.
	restores bool
}

// translation is a translator at work on one file.
type translation struct {
	*translator
	// needed is false if the commit alone makes the file read rightly.
	needed   bool
	leaves   []leaf
	declared map[string]schema.Path
	refusals evolution.Refusals
}

func (tr *translator) view(s splice.Summary) schema.Fields {
	if tr.restores {
		return s.Fields
	}
	return tr.from.view(tr.from.root, s.Fields, s.IDs, tr.widened)
}

// translate makes the work's Ref its leaves.
func (tr *translator) translate(w *table.Work, view schema.Fields, s splice.Summary) {
	t := translation{translator: tr, needed: tr.restores, declared: map[string]schema.Path{}}
	recipe, _ := t.level(w.Recipe, place{from: tr.from.root, to: tr.to.root, seen: view, stored: s.Fields, ids: s.IDs})
	w.Variant.Fields, w.Recipe = visible(w.Variant.Fields), nil
	if t.needed {
		w.Recipe, w.Declared, w.Refusals, w.Ref = recipe, t.declared, t.refusals, t.leaves
	}
}

// leaf is a field of the new file that can have statistics: a scalar, an array or a map that lies in structs alone.
type leaf struct {
	*node
	key, stored schema.Path // In the statistics, and in the new file.
	was         schema.Path // In the old file's statistics, if those still hold.
	// mayHideNaN is set for copied values. Other writers leave NaN out of a footer's bounds, where sneeze writes no bounds.
	mayHideNaN bool
}

// place is one level of a file, on its way from one definition to the other.
type place struct {
	from, to     *node
	seen, stored schema.Fields
	ids          []splice.FieldID
	at           schema.Path // By the new names.
	leaf                     // The paths so far.
	repeated     bool
	// inMap is where deltalake cannot read a file that has other fields than the table.
	inMap bool
}

// level reports whether the file's fields at that place change.
func (t *translation) level(recipe schema.Recipe, p place) (out schema.Recipe, changed bool) {
	if recipe == nil {
		recipe = evolution.Unchanged(p.seen)
	}
	kept := 0
	for _, step := range recipe {
		n := p.to.part(step.Name)
		switch {
		case step.Source == schema.New && (n.Type.Kind == schema.Void || n.Type.Kind == schema.Opaque):
			continue
		case step.Source == schema.New:
			step, changed = t.create(step, p.enter(n, n.physical)), true
		case n == nil:
			step.Name = p.stored[step.Source].Name
			t.needed = t.needed || step.Fields != nil
			kept, changed = kept+1, changed || step.Fields != nil
		default:
			step = t.carry(step, n, p)
			kept, changed = kept+1, changed || step.ID != 0 || step.Name != p.stored[step.Source].Name || step.Cast != nil || step.Fields != nil
		}
		out = append(out, step)
	}
	// A drop takes the values out, though column mapping would hide them. A field that it hides already is kept.
	t.needed = t.needed || kept < len(p.stored)
	return out, changed || kept < len(p.stored)
}

func (t *translation) carry(step schema.Step, n *node, p place) schema.Step {
	stored, seen := p.stored[step.Source], p.seen[step.Source]
	step.Name = stored.Name
	if !t.to.matches(n, stored.Name, p.ids[step.Source].ID) || t.restores || t.respells(n, stored.Name, p) {
		step.Name, step.ID, t.needed = n.physical, n.id, true
	}
	if p.ids[step.Source].ID != n.id { // Under column mapping, every field of a new file must have its id.
		step.ID = n.id
	}
	inner := p.enter(n, step.Name)
	if inner.from = p.from.part(seen.Name); inner.from != nil && step.Cast == nil && len(p.was) == len(p.at) {
		inner.was = p.was.Child(inner.from.physical)
	}
	switch {
	case step.Cast != nil:
		t.needed, step.Type, step.UTC = true, n.storedType(), n.inUTC()
		t.declared[strings.ToLower(inner.leaf.stored.String())] = inner.at
		inner.mayHideNaN = false
		if step.Cast.NullOnError && n.required {
			t.refusals.Add(evolution.InvalidSetting, "evolution.null_on_cast_error", "%s is NOT NULL in the Delta schema "+
				"(feature invariants). Take it out of null_on_cast_error, or drop the constraint first.", inner.at)
		}
	case stored.Type.Nested() && stored.Type.Kind == n.Type.Kind:
		inner.seen, inner.stored, inner.ids = seen.Type.Fields, stored.Type.Fields, p.ids[step.Source].Parts
		fields, changed := t.level(step.Fields, inner)
		if step.Fields = nil; changed {
			step.Fields = fields
		}
	}
	t.record(inner)
	return step
}

// respells reports whether a stored name is to take the case that it has in the log. Spark matches names in any case,
// but deltalake gives null for a field that is spelt otherwise.
func (t *translation) respells(n *node, stored string, p place) bool {
	inScope := t.target.Repair || t.target.Changed.Touches(p.at.Child(n.Name))
	return inScope && t.to.mapping != byID && p.to.Type.Kind == schema.Struct && stored != n.physical
}

func (t *translation) create(step schema.Step, p place) schema.Step {
	if step.Compute != nil {
		return t.compute(*step.Compute, p)
	}
	n, null := p.to, step.Fill == nil && step.Fields == nil
	t.needed = t.needed || !null || p.inMap || t.target.Backfill == evolution.Always
	if reason := t.pinned[strings.ToLower(p.at[0])]; reason != "" && step.Fill != nil {
		t.refusals.Add(evolution.PinnedColumn, "fill", "The fill of %s is refused: %s %s. Remove the fill.", p.at, p.at[0], reason)
	}
	if null && n.required {
		t.refusals.Add(evolution.InvalidSetting, "fill", "%s is NOT NULL in the Delta schema (feature invariants), and would "+
			"be written as null. Give it a fill.", p.at)
	}
	made := schema.Step{Name: n.physical, Source: schema.New, ID: n.id, Type: n.storedType(), UTC: n.inUTC(), Fill: step.Fill}
	for _, inner := range step.Fields {
		part := n.part(inner.Name)
		made.Fields = append(made.Fields, t.create(inner, p.enter(part, part.physical)))
	}
	p.mayHideNaN = false
	t.record(p)
	return made
}

func (t *translation) compute(c schema.Compute, p place) schema.Step {
	t.needed = true
	t.declared[strings.ToLower(p.leaf.stored.String())] = p.at
	c.Required = c.Required || p.to.required
	step := t.computedPart(p)
	step.Compute = &c
	return step
}

// computedPart gives ids to a computed field and to all its parts.
func (t *translation) computedPart(p place) schema.Step {
	n := p.to
	step := schema.Step{Name: n.physical, Source: schema.New, ID: n.id, Type: n.storedType(), UTC: n.inUTC()}
	for _, part := range n.parts {
		if part.required && n.Type.Kind == schema.Struct {
			t.refusals.Add(evolution.InvalidSetting, "compute", "%s is NOT NULL in the Delta schema (feature invariants), and "+
				"lies inside a computed value. Drop the constraint first.", p.at.Child(part.Name))
		}
		step.Fields = append(step.Fields, t.computedPart(p.enter(part, part.physical)))
	}
	p.mayHideNaN = false
	t.record(p)
	return step
}

// enter goes to a part of the new definition, which the new file stores under the given name.
func (p place) enter(n *node, name string) place {
	return place{to: n, at: p.at.Child(n.Name), repeated: p.repeated || p.to.Type.Kind != schema.Struct,
		inMap: p.inMap || p.to.Type.Kind == schema.Map,
		leaf:  leaf{node: n, key: p.key.Child(n.physical), stored: p.leaf.stored.Child(name), mayHideNaN: true}}
}

func (t *translation) record(p place) {
	if !p.repeated && p.to.Type.Kind != schema.Struct {
		t.leaves = append(t.leaves, p.leaf)
	}
}
