package evolution

import (
	"slices"
	"time"

	"terraform.local/sneeze/internal/schema"
)

// StoredFields are the fields that a file holds, or that some statistics are of.
type StoredFields struct {
	Fields schema.Fields
	// Identities has one for each field, if the format knows them by ids. It is nil if they are known by name.
	Identities []FieldIdentity
	// Seen has the same fields by the names that the format's examiner knows them by, if those are others.
	Seen schema.Fields
	// WithoutIDs means that the fields store no ids, and so may be from before the table had any.
	WithoutIDs bool
	// Relative is the file's path under the table's location.
	Relative string
}

// FieldIdentity says which field of the table a stored one is.
type FieldIdentity struct {
	ID int // In Iceberg.
	// Present means that the table's schema has it.
	Present bool
	// Names are those that it has had, the latest first. There are none if no schema that is left has the field.
	Names []string
	// Then is its name in the schema of the backup that it lies in, if that has it.
	Then string
	// Row means that it is no column, and that its parts are columns.
	Row   bool
	Parts []FieldIdentity
}

// Match is a stored field that is an erased column.
type Match struct {
	// Position is its index among its siblings, at each level.
	Position []int
	// ID is that of its FieldIdentity.
	ID int
	// Then is its path in the backup's schema, or nil if that lacks it.
	Then schema.Path
	// Seen is its path as an examiner sees it. It is nil if that path may be another column's in another live file.
	Seen schema.Path
	// Uncertain means that it may also be another column that has had the same name.
	Uncertain bool
}

// InLiveFile finds the columns in a file that the table reads now.
func (all ErasedColumns) InLiveFile(f StoredFields) (matches []Match) {
	for _, c := range all {
		matches = append(matches, c.find(f, nil)...)
	}
	return matches
}

// InBackup finds the columns in a file that the table had when a backup was taken.
func (all ErasedColumns) InBackup(f StoredFields, id string, taken time.Time) (matches []Match) {
	for _, c := range all {
		matches = append(matches, c.find(f, c.history.Since(id, taken))...)
	}
	return matches
}

// InOldFile finds the columns in any other file. Only the time of its writing, which may be zero, says what its names
// meant, so a field matches if it would under any schema that the table had at about that time.
func (all ErasedColumns) InOldFile(f StoredFields, written time.Time) (matches []Match) {
	for _, c := range all {
		if f.Identities != nil {
			matches = append(matches, c.find(f, nil)...)
		}
		if f.Identities == nil || f.WithoutIDs && c.Thorough {
			matches = append(matches, c.findAround(StoredFields{Fields: f.Fields, Relative: f.Relative}, written)...)
		}
	}
	return matches
}

func (c *ErasedColumn) findAround(f StoredFields, written time.Time) []Match {
	events := c.history.Events
	first, last := c.firstEvent, len(events)
	for !written.IsZero() && first < last && events[first].Time.Add(clockMargin).Before(written) {
		first++
	}
	for !written.IsZero() && first < last && events[last-1].Time.Add(-clockMargin).After(written) {
		last--
	}
	var found []Match
	for next := first; next <= last; next++ {
		found = append(found, c.find(f, events[next:])...)
	}
	var matches []Match
	for len(found) > 0 {
		m, before := found[0], len(found)
		found = slices.DeleteFunc(found, func(other Match) bool { return slices.Equal(other.Position, m.Position) })
		m.Uncertain = before-len(found) <= last-first
		matches = append(matches, m)
	}
	return matches
}

// fieldSearch is one pass over a file's fields.
type fieldSearch struct {
	*ErasedColumn
	relative string
	// dropped has the fields that an event has dropped, whether or not a later one restored them.
	dropped map[*lineageField]bool
	matches []Match
}

// searchPlace is a field on the way down.
type searchPlace struct {
	Match
	fate
	// followed means that the history shows what became of it, so that ids need not.
	followed bool
	// restored means that its values came back under another id.
	restored bool
}

// find is given the events that came after the fields got their names.
func (c *ErasedColumn) find(f StoredFields, since []Event) []Match {
	s := fieldSearch{ErasedColumn: c, relative: f.Relative, dropped: map[*lineageField]bool{}}
	stored := schema.StructOf(f.Fields...)
	root := newLineageField(schema.Field{Type: namedThen(stored, f.Identities)}, nil)
	for _, e := range since {
		root.replay(e, func(r Rename) bool { return appliesTo(r.Files, f.Relative) })
		if f.Identities != nil && len(e.Dropped) > 0 {
			root.walk(nil, func(part *lineageField, _ schema.Path) { s.dropped[part] = s.dropped[part] || part.droppedBy != "" })
		}
	}
	if f.Seen != nil {
		stored.Fields = f.Seen
	}
	s.visit(stored, f.Identities, root, searchPlace{Match: Match{Then: schema.Path{}, Seen: schema.Path{}}})
	return s.matches
}

func namedThen(t schema.Type, identities []FieldIdentity) schema.Type {
	t.Fields = slices.Clone(t.Fields)
	for i, id := range identities {
		t.Fields[i].Type = namedThen(t.Fields[i].Type, id.Parts)
		if t.Kind == schema.Struct {
			t.Fields[i].Name = id.Then
		}
	}
	return t
}

func (s *fieldSearch) visit(t schema.Type, identities []FieldIdentity, lineage *lineageField, parent searchPlace) {
	for i, f := range t.Fields {
		part, p := lineage.parts[i], parent
		p.Position, p.Then = append(slices.Clip(parent.Position), i), nil
		if parent.Seen != nil {
			p.Seen = parent.Seen.Child(f.Name)
		}
		if then := part.then.Name(); parent.Then != nil && then != "" {
			p.Then = parent.Then.Child(then)
		}
		var id FieldIdentity
		if identities != nil {
			id = identities[i]
		}
		p.ID = id.ID
		switch {
		case t.Kind != schema.Struct:
			p.at = parent.at.Child(f.Name)
		case identities == nil, !id.Present && part.name != "" && (parent.followed || s.dropped[part]):
			s.byName(&p, part)
		case id.Row:
		default:
			s.byIdentity(&p, id, f.Type)
		}
		if t.Kind == schema.Struct && s.is(p.fate) {
			s.matches = append(s.matches, p.Match)
		} else {
			s.visit(f.Type, id.Parts, part, p)
		}
	}
}

// byName moves a place from a field's parent to the field.
func (s *fieldSearch) byName(p *searchPlace, part *lineageField) {
	p.followed = true
	p.fate = fate{at: p.at.Child(part.name), dropped: p.dropped || part.droppedBy != ""}
	if p.dropped {
		return
	}
	end, byGlob := s.fateOfName(p.at, s.relative)
	p.fate = end
	if byGlob {
		p.Seen = nil
	}
}

// byIdentity does the same for a field that has an id.
func (s *fieldSearch) byIdentity(p *searchPlace, id FieldIdentity, t schema.Type) {
	parent := p.at
	switch {
	case id.Present:
		p.fate = fate{at: parent.Child(id.Names[0])}
	case len(id.Names) > 0:
		p.fate = s.fateOfRemoved(*p, id.Names)
		p.restored = !p.dropped
	case s.mayBeUnnamed(parent, t):
		p.fate = fate{at: s.Path, dropped: true}
	default:
		p.fate = fate{at: parent.Child(""), dropped: true}
	}
}

// fateOfRemoved is for an id that the table no longer has. A restore may have put its values under another.
func (s *fieldSearch) fateOfRemoved(parent searchPlace, names []string) fate {
	for _, name := range names {
		var fates []fate
		for _, use := range s.uses {
			if use.drop >= 0 && use.name.Equal(parent.at.Child(name)) {
				fates = append(fates, use.fate)
			}
		}
		if i := slices.IndexFunc(fates, func(f fate) bool { return s.Path.Within(f.at) && s.gone(f) }); i >= 0 {
			return fates[i]
		}
		if len(fates) > 0 {
			return fates[len(fates)-1]
		}
		if at := parent.at.Child(name); s.Path.Within(at) {
			return fate{at: at, dropped: !parent.restored}
		}
	}
	return fate{at: parent.at.Child(names[0]), dropped: !parent.restored}
}

// mayBeUnnamed reports whether a field whose name nothing records could be the column, or hold it. No query and no restore
// can reach such a field.
func (s *fieldSearch) mayBeUnnamed(parent schema.Path, t schema.Type) bool {
	dropped := s.Confirmed || !s.columns.Has(s.Path) || s.lastDrop() >= 0
	depth := len(s.Path) - len(parent)
	return s.Thorough && dropped && s.Path.Within(parent) && (depth == 1 || depth > 1 && t.Nested())
}

// RecipeWithout copies a file but for some of its fields. Parquet has no empty struct, so one that would be left with no
// field gets a Placeholder.
func RecipeWithout(fields schema.Fields, matches []Match) (recipe schema.Recipe) {
	for i, f := range fields {
		var inside []Match
		erased := false
		for _, m := range matches {
			if m.Position[0] == i {
				erased = erased || len(m.Position) == 1
				inside = append(inside, Match{Position: m.Position[1:]})
			}
		}
		if erased {
			continue
		}
		step := schema.Step{Name: f.Name, Source: i}
		if len(inside) > 0 {
			step.Fields = RecipeWithout(f.Type.Fields, inside)
		}
		recipe = append(recipe, step)
	}
	if len(recipe) == 0 {
		return schema.Recipe{{Name: Placeholder, Source: schema.New, Type: schema.Type{Kind: schema.Int}}}
	}
	return recipe
}
