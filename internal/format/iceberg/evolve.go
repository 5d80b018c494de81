package iceberg

import (
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// evolver turns a schema into a plan's target. A field keeps its id unless its type changes in a way that Iceberg
// cannot read old files under. It then gets a new one, so that no file is ever read as a type that it does not hold.
// iceberg-go's UpdateSchema has no such change.
type evolver struct {
	spec       table.Spec
	target     *evolution.Target
	lastID     int
	successors map[int]int
	// restored is the schema of a backup that is being restored. It tells which Iceberg type a declared one stood for.
	restored fields
	refusals *evolution.Refusals
}

func (e *evolver) schema(old *tableSchema) *tableSchema {
	next := e.fields(nil, old.Fields, slices.Concat(e.target.Columns, e.target.PartitionKeys))
	for i, f := range next {
		if comment, managed := e.spec.Comments[strings.ToLower(f.Name)]; managed {
			next[i].Doc = comment
		}
	}
	next = placeKeys(old.Fields, next[:len(e.target.Columns)], next[len(e.target.Columns):])
	for i, f := range next {
		if required, declared := e.spec.Required[strings.ToLower(f.Name)]; declared {
			next[i].Required = required
		}
	}
	identifiers := e.identifiers(old, next)
	return newSchema(old.ID, next, identifiers)
}

// placeKeys leaves each partition key behind the column that it followed, since writers may go by position.
func placeKeys(old, columns, keys fields) fields {
	out, at := slices.Clone(columns), 0
	for _, f := range old {
		if i := keys.indexOfID(f.ID); i >= 0 {
			out = slices.Insert(out, at, keys[i])
			at++
		} else if i := max(out.indexOfID(f.ID), out.index(f.Name)); i >= 0 {
			at = i + 1
		}
	}
	for _, key := range keys {
		if out.indexOfID(key.ID) < 0 {
			out = append(out, key)
		}
	}
	return out
}

func (e *evolver) fields(parent schema.Path, have fields, want schema.Fields) fields {
	out := make(fields, len(want))
	for i, w := range want {
		p := parent.Child(w.Name)
		j := e.source(p, have)
		if j < 0 {
			out[i] = e.create(p, w.Type)
			continue
		}
		out[i] = e.retype(p, have[j], w.Type, false)
		if !schema.SameName(out[i].Name, w.Name) || e.target.Respelt.Has(p) {
			out[i].Name = w.Name
		}
	}
	return out
}

// source finds the old field that becomes p, or gives -1.
func (e *evolver) source(p schema.Path, have fields) int {
	found := have.index(p.Name())
	for _, r := range e.target.Renames {
		i := have.index(r.From.Name())
		switch {
		case !r.To.Equal(p) || i < 0 || i == found:
		case found >= 0:
			e.refusals.Add(evolution.RenameConflict, "rename", "The table has both %s and %s, and Iceberg cannot make one "+
				"field of two. Drop one of them first.", r.From, p.Parent().Child(have[found].Name))
		default:
			found = i
		}
	}
	return found
}

func (e *evolver) create(p schema.Path, t schema.Type) field {
	e.lastID++
	f := field{ID: e.lastID, Name: p.Name(), Type: spell(t)}
	if then, ok := e.restored.find(p); ok && !t.Nested() && t.Matches(then.hiveType()) {
		f.Type = then.Type
	}
	if f.Type == "" {
		instead := "int"
		if t.Text() {
			instead = "string"
		}
		e.refusals.Add(evolution.IncompatibleType, "columns", "%s is declared as %s, which Iceberg does not have. Declare "+
			"it as %s.", p, t, instead)
	}
	for i, part := range t.Fields {
		f.Parts = append(f.Parts, e.create(p.Child(part.Name), part.Type))
		f.Parts[i].Required = t.Kind == schema.Map && i == 0
	}
	return f
}

func (e *evolver) retype(p schema.Path, f field, to schema.Type, mapKey bool) field {
	switch from := f.hiveType(); {
	case mapKey && from.Nested() && !to.Matches(from):
		e.refusals.Add(evolution.IncompatibleType, "columns", "%s is a map's key of a nested type, and Iceberg does not "+
			"let those change. Keep its type, or add a new column.", p)
	case from.Nested() && from.Kind == to.Kind:
		f.Parts = e.parts(p, f, to)
	case to.Matches(from) && (!from.Restricted() || !e.target.Retypes(p)):
	case promotes(f, to) && !mapKey && !e.target.Recomputes(p):
		f.Type = spell(to)
	case !f.convertsTo(to):
		e.refusals.Add(evolution.IncompatibleType, "columns", "%s is of Iceberg's type %s, which sneeze does not convert. "+
			"Keep it as it is, or add a new column.", p, f.Type)
	case f.hasDefault():
		e.refusals.Add(evolution.IncompatibleType, "columns", "%s has a default value, which a retype beyond what Iceberg "+
			"promotes would discard. Keep its type, or add a new column.", p)
	default:
		next := e.create(p, to)
		if next.hiveType().Restricted() { // The backup's type may not hold the table's values, and the plan has not narrowed them.
			next.Type = spell(to)
		}
		next.Name, next.Doc, next.Required = f.Name, f.Doc, mapKey || f.Required
		e.successors[f.ID] = next.ID
		return next
	}
	return f
}

func (e *evolver) parts(p schema.Path, f field, to schema.Type) fields {
	if f.Type == structType {
		return e.fields(p, f.Parts, to.Fields)
	}
	parts := make(fields, len(f.Parts))
	for i, part := range f.Parts {
		parts[i] = e.retype(p.Child(part.Name), part, to.Fields[i].Type, f.Type == mapType && i == 0)
	}
	return parts
}

const changeKeys = "set key_columns to other columns. To have none, apply with them in key_columns, and then with key_columns = []."

// identifiers gives the ids of the key columns and makes them required, or else follows those that the table has.
func (e *evolver) identifiers(old *tableSchema, next fields) (ids []int) {
	keys := e.spec.KeyColumns
	if keys == nil {
		keys = e.undeclaredKeys(old, newSchema(0, next, nil))
	}
	for _, key := range keys {
		chain := next.along(key)
		for i, f := range chain {
			last := i == len(chain)-1
			if last && (f.nested() || f.Type == "float" || f.Type == "double") || !last && f.Type != structType {
				e.refusals.Add(evolution.KeyColumn, "key_columns", "%s cannot be one of Iceberg's identifier fields: those "+
					"are scalars other than float and double, outside arrays and maps. Choose another key.", key)
				continue
			}
			if required, declared := e.spec.Required[strings.ToLower(f.Name)]; i == 0 && declared && !required {
				e.refusals.Add(evolution.KeyColumn, "columns", "%s is one of the table's identifier fields, which are required. "+
					"Take required = false out, or "+changeKeys, key)
			}
			f.Required = true
			if last && !slices.Contains(ids, f.ID) {
				ids = append(ids, f.ID)
			}
		}
	}
	return ids
}

func (e *evolver) undeclaredKeys(old, next *tableSchema) (keys []schema.Path) {
	for _, id := range old.Identifiers {
		if now, ok := successor(e.successors, id, next); ok && !e.target.NullOnError.Covers(next.byID[now].Path) {
			keys = append(keys, next.byID[now].Path)
			continue
		}
		e.refusals.Add(evolution.KeyColumn, "key_columns", "%s is one of the table's identifier fields, which are never "+
			"dropped or nulled. Keep it, or "+changeKeys, old.byID[id].Path)
	}
	return keys
}
