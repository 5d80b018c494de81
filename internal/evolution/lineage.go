package evolution

import (
	"maps"
	"slices"
	"time"

	"terraform.local/sneeze/internal/schema"
)

// Lineage says what has become of the fields of a backup: which were renamed, which were dropped, and which of those a
// plan brings back.
type Lineage struct {
	// Restored goes into the plan's Event.
	Restored []RestoredField
	// Merged is the target for files that are in the table, and Revived for those that a truncate removed. Their fields
	// must have been named by Backup and Live.
	Merged, Revived Target
	Notes           []string

	target  *Target
	events  []Event
	pending Event
	byID    NameByID
}

// NameByID gives the name that a field of the backup has in the table now, in formats that identify fields.
// It is not ok for one that is no longer there.
type NameByID func(then schema.Path) (now string, ok bool)

// Backed describes a backup to Plan.Lineage.
type Backed struct {
	ID      string
	Taken   time.Time
	Columns schema.Fields // The table's at the time, without its partition keys.
	ByID    NameByID      // Nil where fields are known by name alone.
}

// Placeholder names a dropped field that is kept in a struct only to tell where the struct is null.
const Placeholder = "sneeze_dropped"

// Lineage follows a backup's columns through the table's history and then through the plan.
func (p *Plan) Lineage(s Spec, b Backed) (*Lineage, Refusals) {
	l := &Lineage{target: &p.Target, events: p.History.Since(b.ID, b.Taken), byID: b.ByID}
	l.pending, _ = p.Event(s)
	l.pending.ID = "pending"
	root := l.follow(b.Columns, nil)
	revived, speltFrom := PathSet{}, map[string]schema.Type{}
	root.walk(nil, func(f *lineageField, at schema.Path) {
		if f.speltFrom != nil && f.droppedBy == "" {
			speltFrom[keyOf(at)] = *f.speltFrom
		}
		switch {
		case f.revivedFrom != nil:
			l.Restored = append(l.Restored, *f.revivedFrom)
			revived.Add(at)
		case f.replaced:
			l.Notes = append(l.Notes, "The backup's "+at.String()+" is not brought back, since a column of an unrelated type "+
				"has taken its name. Rename that one first, in an apply of its own.")
		case f.droppedBy != "" && f.displaced:
			l.Notes = append(l.Notes, "The backup's "+at.String()+" is not brought back, since another column has been renamed "+
				"to that name. Rename that one first, in an apply of its own.")
		case f.droppedBy != "" && f.droppedBy != l.pending.ID:
			l.Notes = append(l.Notes, "The backup's "+at.String()+" is not brought back, since columns does not declare it.")
		}
	})
	for _, e := range l.events {
		if e.Truncates() && e.ID != b.ID {
			l.Notes = append(l.Notes, "The table has been truncated since. Rows that were written after this backup are not in "+
				"it; to get those back too, restore "+e.ID+" afterwards.")
		}
	}
	refusals := l.aim(present(root.fields()), revived)
	l.Merged.SpeltFrom, l.Revived.SpeltFrom = speltFrom, speltFrom
	l.Merged.Computations = p.restoredComputations(s)
	l.Revived.Computations = l.Merged.Computations
	return l, refusals
}

// Backup gives the fields of one of the backup's files, in their order, by the names that they have after the plan.
// A field that stays dropped has no name. Relative is the file's path under the table's location.
func (l *Lineage) Backup(fields schema.Fields, relative string) schema.Fields {
	return l.follow(fields, func(glob string) bool { return len(Matching([]string{glob}, relative)) > 0 }).fields()
}

// Live is Backup for a file that is in the table now.
func (l *Lineage) Live(fields schema.Fields, relative string) schema.Fields {
	now := Lineage{target: l.target, pending: l.pending}
	return now.Backup(fields, relative)
}

// follow is given no test of globs for the table's own columns, which a rename of some files leaves as they are.
func (l *Lineage) follow(fields schema.Fields, matches func(glob string) bool) *lineageField {
	applies := func(r Rename) bool { return r.Files == "" || matches != nil && matches(r.Files) }
	root := newLineageField(schema.Field{Type: schema.StructOf(fields...)}, nil)
	for _, e := range l.events {
		root.replay(e, applies)
	}
	if l.byID != nil {
		root.identify(l.byID)
	}
	root.replay(l.pending, applies)
	l.declare(root, nil, applies)
	return root
}

// declare applies the configuration to the parts of a field: its rename blocks, which also cover renames that the
// history lacks, and its columns, which bring back the dropped fields that they name.
func (l *Lineage) declare(parent *lineageField, at schema.Path, applies func(Rename) bool) {
	byAge := slices.Clone(parent.parts) // Of two that were dropped under one name, the first has the older claim.
	slices.SortStableFunc(byAge, func(a, b *lineageField) int { return l.age(a.droppedBy) - l.age(b.droppedBy) })
	for _, f := range byAge {
		if f.name == "" || f.droppedBy == l.pending.ID {
			continue
		}
		name := f.name
		i := slices.IndexFunc(l.target.Renames, func(r Rename) bool { return r.From.Equal(at.Child(name)) && applies(r) })
		if i >= 0 && !f.nameReused && parent.alive(l.target.Renames[i].To.Name()) == nil {
			name = l.target.Renames[i].To.Name()
		}
		if f.droppedBy != "" {
			if f.displaced || parent.alive(name) != nil || !l.target.Columns.Has(at.Child(name)) {
				continue
			}
			f.replaced = l.unrelated(f.typ, at.Child(name))
			if f.replaced {
				continue
			}
			f.revivedFrom = &RestoredField{DroppedBy: f.droppedBy, Path: at.Child(f.name), Name: name}
		}
		f.name, f.droppedBy = name, ""
		l.declare(f, at.Child(name), applies)
	}
}

// unrelated reports whether the table already has a field at a path that could hold no value of a dropped one's type.
func (l *Lineage) unrelated(dropped schema.Type, p schema.Path) bool {
	now, _ := l.target.Columns.Find(p)
	if l.target.Added.Covers(p) || dropped.Nested() && dropped.Kind == now.Type.Kind {
		return false
	}
	return schema.Classify(dropped, now.Type) == schema.Impossible
}

// age orders events, and puts the empty id of a field that was not dropped first.
func (l *Lineage) age(id string) int {
	return slices.IndexFunc(l.events, func(e Event) bool { return e.ID == id })
}

// aim makes the two targets. Under both, files may be narrowed and lose fields, because backups keep them as they are.
func (l *Lineage) aim(then schema.Fields, revived PathSet) (refusals Refusals) {
	t := *l.target
	t.Repair, t.MayNarrow, t.Drops = true, PathSet{}, maps.Clone(t.Drops)
	t.Drops.Add(schema.Path{Placeholder})
	newLineageField(schema.Field{Type: schema.StructOf(t.Columns...)}, nil).walk(nil, func(f *lineageField, at schema.Path) {
		t.MayNarrow.Add(at[:1])
		if f.typ.Kind == schema.Struct {
			t.Drops.Add(at.Child(Placeholder))
		}
	})
	d := differ{drops: l.target.Drops}
	d.fields(nil, then, t.Columns)
	since := Plan{Changes: d.changes}
	t.Was = maps.Clone(t.Was)
	for _, p := range l.pending.Reverted { // The backup's values were never of the computed type.
		delete(t.Was, keyOf(p))
	}
	for _, retyped := range since.Of(Widen, Narrow) {
		if _, planned := t.Was[keyOf(retyped.Path)]; !planned || retyped.Verb == Narrow {
			t.Was[keyOf(retyped.Path)] = retyped.From
		}
	}
	for _, gone := range since.Of(Retain) {
		t.Drops.Add(gone.Path)
		for _, added := range since.Of(Add) {
			if added.Path.Parent().Equal(gone.Path.Parent()) {
				refusals.Add(RestoreConflict, "restore_from", "The backup has %s, which the table no longer has, and lacks %s. "+
					"Say what became of %s: declare it again, add its rename block, or name it in evolution.drop.", gone.Path, added.Path, gone.Path)
				break
			}
		}
	}
	t.MayDrop = t.Drops
	l.Merged, l.Revived = t, t
	l.Merged.Added, l.Revived.Added = maps.Clone(t.Added), maps.Clone(t.Added)
	for _, added := range since.Of(Add) {
		l.Revived.Added.Add(added.Path)
		if revived.Covers(added.Path) { // It is part of a struct that comes back whole, as it was.
			l.Merged.Added.Add(added.Path)
		}
	}
	return refusals
}

// Refills reports whether a field that a restored struct lacks gets a fill.
func (l *Lineage) Refills(p schema.Path) bool {
	_, filled := l.Merged.Fills[keyOf(p)]
	return filled && l.Merged.Added.Covers(p)
}

// present leaves out the fields that have no name.
func present(fields schema.Fields) (kept schema.Fields) {
	for _, f := range fields {
		if f.Name != "" {
			f.Type.Fields = present(f.Type.Fields)
			kept = append(kept, f)
		}
	}
	return kept
}
