package evolution

import (
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// differ compares the catalog's columns with the declared ones.
type differ struct {
	policy  Policy
	drops   PathSet
	keys    PathSet // Spared by auto_shrink.
	renames []Rename
	respelt PathSet
	// restored are the paths that have been narrowed since the backup that the plan restores.
	restored  PathSet
	changes   []Change
	reordered bool
}

// fields returns what one level of the schema becomes.
func (d *differ) fields(parent schema.Path, have, want schema.Fields) schema.Fields {
	var out schema.Fields
	placed := make([]string, len(have)) // The name under which each old field lives on, if it does.
	last := -1
	for _, w := range want {
		p := parent.Child(w.Name)
		sources := d.sources(p, have)
		if len(sources) == 0 {
			d.changes = append(d.changes, Change{Verb: Add, Path: p, To: w.Type, Detail: w.Type.Declaration()})
			out = append(out, schema.Field{Name: w.Name, Type: w.Type})
			continue
		}
		first := sources[0]
		d.reordered = d.reordered || first < last
		last = first
		field := schema.Field{Name: w.Name, Comment: have[first].Comment, Type: d.retype(p, have[first].Type, w.Type)}
		for _, i := range sources {
			placed[i] = w.Name
			if i != first {
				field.Type = d.retype(p, have[i].Type, field.Type)
			}
		}
		out = append(out, field)
	}
	return d.undeclared(parent, have, placed, out)
}

// sources finds the old fields that become p: one of that name first, then any that are renamed to it.
func (d *differ) sources(p schema.Path, have schema.Fields) []int {
	var found []int
	if i := have.Index(p.Name()); i >= 0 {
		found = append(found, i)
		if d.respelt.Has(p) && have[i].Name != p.Name() {
			d.changes = append(d.changes, Change{Verb: Renamed, Path: p, Old: p.Parent().Child(have[i].Name)})
		}
	}
	for _, r := range d.renames {
		if !r.To.Equal(p) {
			continue
		}
		i := have.Index(r.From.Name())
		// A rename of some files leaves the old column to the others, so the catalog shows it only as an add.
		if i < 0 || slices.Contains(found, i) || r.Files != "" && have.Index(p.Name()) >= 0 {
			continue
		}
		d.changes = append(d.changes, Change{Verb: Renamed, Path: p, Old: r.From, Detail: r.limit()})
		if r.Files == "" {
			found = append(found, i)
		}
	}
	return found
}

// undeclared drops or retains the old fields that have no place yet. A retained one stays behind its old neighbour.
func (d *differ) undeclared(parent schema.Path, have schema.Fields, placed []string, out schema.Fields) schema.Fields {
	at := 0
	for i, h := range have {
		p := parent.Child(h.Name)
		switch {
		case placed[i] != "":
			at = out.Index(placed[i]) + 1
		case d.drops.Has(p) || d.policy.AutoShrink && !d.policy.protects(p, h.Type) && !d.keys.Touches(p):
			d.drop(p, h.Type)
		default:
			if h.Type, _ = d.prune(p, h.Type); !d.dropped(p) {
				d.changes = append(d.changes, Change{Verb: Retain, Path: p, To: h.Type, Detail: h.Type.Declaration()})
				out = slices.Insert(out, at, h)
				at++
			}
		}
	}
	return out
}

// prune takes the paths named in drop out of a retained type. A field that they would leave empty goes whole.
func (d *differ) prune(p schema.Path, t schema.Type) (pruned schema.Type, kept bool) {
	if !t.Nested() || !d.drops.Touches(p) {
		return t, true
	}
	before := len(d.changes)
	pruned, pruned.Fields = t, nil
	for _, f := range t.Fields {
		inner := p.Child(f.Name)
		if d.drops.Has(inner) && t.Kind == schema.Struct {
			d.drop(inner, f.Type)
		} else if f.Type, kept = d.prune(inner, f.Type); kept {
			pruned.Fields = append(pruned.Fields, f)
		}
	}
	if len(pruned.Fields) == 0 || t.Kind == schema.Map && len(pruned.Fields) < 2 {
		d.changes = d.changes[:before]
		if t.Kind == schema.Map { // Its keys were not named, so it stays as it is.
			return t, true
		}
		d.drop(p, t)
		return t, false
	}
	return pruned, true
}

func (d *differ) drop(p schema.Path, t schema.Type) {
	d.changes = append(d.changes, Change{Verb: Drop, Path: p, From: t, Detail: t.Declaration(), Destructive: true})
}

func (d *differ) dropped(p schema.Path) bool {
	n := len(d.changes)
	return n > 0 && d.changes[n-1].Verb == Drop && d.changes[n-1].Path.Equal(p)
}

// retype counts an Impossible pair as a Widen: it goes ahead only where the files hold nothing but nulls or have
// the new type already, which loses nothing. The files' own check refuses every other case.
func (d *differ) retype(p schema.Path, from, to schema.Type) schema.Type {
	if from.Nested() && from.Kind == to.Kind {
		to.Fields = d.fields(p, from.Fields, to.Fields)
		return to
	}
	// A string stands for a uuid too, except where it asks a restore for the text that the column held before.
	goesBack := from.Restricted() && !to.Restricted() && d.restored.Has(p)
	if from.Restricted() && to.Matches(from) && !goesBack {
		return from
	}
	if conversion := schema.Classify(from, to); conversion != schema.Same || !to.Matches(from) || goesBack {
		c := Change{Verb: Widen, Path: p, From: from, To: to, Detail: retyping(from, to)}
		if conversion == schema.Narrowing {
			c.Verb, c.Destructive = Narrow, true
		}
		d.changes = append(d.changes, c)
	}
	return to
}

// Diff gives the changes that turn one list of columns into exactly another, with no table to consult.
func Diff(from, to schema.Fields) ([]Change, error) {
	d := differ{drops: PathSet{}}
	d.fields(nil, from, to)
	var refusals Refusals
	for i, c := range d.changes {
		switch {
		case c.Verb == Retain:
			d.changes[i] = Change{Verb: Drop, Path: c.Path, From: c.To, Detail: c.Detail, Destructive: true}
		case c.Verb == Widen && schema.Classify(c.From, c.To) == schema.Impossible:
			refusals.Add(IncompatibleType, "", "%s cannot be converted from %s to %s.", c.Path, c.From, c.To)
		}
	}
	if d.reordered {
		d.changes = append(d.changes, Change{Verb: Update, Detail: "order"})
	}
	return d.changes, refusals.Err()
}

// Declared returns the part of the catalog's fields that a declaration speaks of, in the catalog's order.
func Declared(have, want schema.Fields) schema.Fields {
	var out schema.Fields
	for _, h := range have {
		i := want.Index(h.Name)
		if i < 0 {
			continue
		}
		if w := want[i].Type; h.Type.Nested() && h.Type.Kind == w.Kind {
			if inner := Declared(h.Type.Fields, w.Fields); len(inner) > 0 {
				h.Type.Fields = inner
			}
		}
		out = append(out, h)
	}
	return out
}
