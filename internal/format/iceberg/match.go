package iceberg

import (
	"slices"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// match pairs a field of a file with the field of the table whose values it holds.
type match struct {
	source int         // Its position among its siblings in the file.
	path   schema.Path // By the file's own names.
	stored schema.Type
	to     field
	// stale means that engines do not get its values: the table has moved on from its id, or its type is not the table's.
	stale bool
	parts []match // Nil unless both are of the same nested kind.
}

// matcher finds the table's fields in files by their ids, as engines do.
type matcher struct {
	schema     *tableSchema
	successors map[int]int
	// checkTypes is for files that were not written for the table, and so may hold any type under any name.
	checkTypes bool
	// storedOtherwise are the ids of the fields that such files hold as another Iceberg type of the same Hive name.
	storedOtherwise map[int]bool
}

func (m *metadata) matcher() matcher {
	return matcher{schema: m.schema, successors: m.history.Successors}
}

func anyID(ids []splice.FieldID) bool {
	return slices.ContainsFunc(ids, func(id splice.FieldID) bool { return id.ID != 0 || anyID(id.Parts) })
}

// fields leaves out what the table has dropped, and an old id beside which the file has the new one.
func (m matcher) fields(parent schema.Path, stored schema.Fields, ids []splice.FieldID, want fields) (matches []match) {
	for i, f := range stored {
		id, _ := successor(m.successors, int(ids[i].ID), m.schema)
		superseded := id != int(ids[i].ID) && slices.ContainsFunc(ids, func(o splice.FieldID) bool { return int(o.ID) == id })
		taken := slices.ContainsFunc(matches, func(o match) bool { return o.to.ID == id })
		if j := want.indexOfID(id); j >= 0 && !superseded && !taken {
			matches = append(matches, m.field(i, parent.Child(f.Name), f.Type, ids[i], want[j]))
		}
	}
	return matches
}

func (m matcher) field(source int, p schema.Path, stored schema.Type, id splice.FieldID, to field) match {
	mistyped := (m.checkTypes || stored.Kind == schema.Opaque) && !readsAs(stored, to)
	mistyped = mistyped || m.checkTypes && m.storedOtherwise[to.ID] || stored.Text() && to.hiveType().Restricted()
	found := match{source: source, path: p, stored: stored, to: to, stale: int(id.ID) != to.ID || mistyped}
	switch {
	case !stored.Nested() || ownTypes[stored.Kind] != to.Type:
	case stored.Kind == schema.Struct:
		found.parts = append([]match{}, m.fields(p, stored.Fields, id.Parts, to.Parts)...)
	default:
		for i, part := range stored.Fields {
			found.parts = append(found.parts, m.field(i, p.Child(part.Name), part.Type, id.Parts[i], to.Parts[i]))
		}
	}
	return found
}

// view gives the file as planning sees files: by the table's names. What engines read rightly has the table's type.
func view(matches []match) schema.Fields {
	out := make(schema.Fields, len(matches))
	for i, m := range matches {
		out[i] = schema.Field{Name: m.to.Name, Type: m.stored}
		switch {
		case m.parts != nil:
			out[i].Type.Fields = view(m.parts)
		case m.inOtherForm():
		case !m.stale || m.stored.Kind == schema.Opaque && m.stored.Raw == m.to.Type:
			out[i].Type = m.to.hiveType()
		}
	}
	return out
}

// inOtherForm reports whether the file has nanoseconds where the table has microseconds, or plain bytes for its text.
func (m match) inOtherForm() bool {
	return m.stored.Nanoseconds && (m.to.Type == "timestamp" || m.to.Type == "timestamptz") ||
		m.stored.Kind == schema.Binary && m.to.Type == "string"
}

// storedPath turns a path by the table's names into one by the file's.
func storedPath(matches []match, p schema.Path) (stored schema.Path) {
	for _, name := range p {
		i := slices.IndexFunc(matches, func(m match) bool { return schema.SameName(m.to.Name, name) })
		if i < 0 {
			return nil
		}
		stored, matches = matches[i].path, matches[i].parts
	}
	return stored
}

// heir gives the field into which a restore puts the values of an earlier one. It is zero if there is none.
func (m matcher) heir(was fieldAtPath) field {
	if id, lives := successor(m.successors, was.ID, m.schema); lives {
		return m.schema.byID[id].field
	}
	now, _ := m.schema.Fields.find(was.Path)
	return now
}

// storedOtherwiseSince gives the ids of the fields that have become an instant since an earlier schema, or have become
// or ceased to be a uuid, a time or a fixed.
func storedOtherwiseSince(then *tableSchema, m matcher) map[int]bool {
	ids := map[int]bool{}
	for _, was := range then.byID {
		now := m.heir(was)
		if now.Type != was.Type && (now.hiveType().Restricted() || was.hiveType().Restricted() || gainsZone(was.field, now)) {
			ids[now.ID] = true
		}
	}
	return ids
}

func gainsZone(was, now field) bool { return was.Type == "timestamp" && now.Type == schema.Timestamptz }

// watchedRestricted gives the watched ids that are of a uuid, a time or a fixed. No manifest shows how those are stored.
func (e *examiner) watchedRestricted() (ids []int) {
	for _, id := range e.watched {
		if e.schema.byID[id].hiveType().Restricted() {
			ids = append(ids, id)
		}
	}
	return ids
}
