package iceberg

import (
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// imported reads a file that stores no field ids, as add_files and migrate bring in, through the name mapping.
type imported struct {
	matcher
	entry ice.DataFile
	// unknown are the file's fields that have no id of their own in the mapping. A rewrite would leave them out.
	unknown []schema.Path
	// misread are the ids of the table's fields that would get another field's values under the next mapping.
	misread []int
	// otherCase are the ids of those that the file spells in another case. Trino reads them, and Spark reads null.
	otherCase []int
	// mistyped are the file's fields that the next mapping names for the first time, as a type that they do not have.
	mistyped []schema.Field
}

// ids gives the id under which each of a file's fields is read.
func (im *imported) ids(parent schema.Path, stored schema.Fields, names mappings) []splice.FieldID {
	ids := unmapped(stored)
	for i, f := range stored {
		p := parent.Child(f.Name)
		was, is := mappedAs(names.before, f.Name), mappedAs(names.after, f.Name)
		chosen := im.choose(stored, i, was, is, names.before)
		if is != nil && im.schema.has(is.ID()) && (chosen == nil || chosen.ID() != is.ID()) {
			im.misread = append(im.misread, is.ID())
		}
		if chosen == nil {
			im.unknown = append(im.unknown, p)
			continue
		}
		ids[i].ID = int32(chosen.ID())
		if !im.schema.has(chosen.ID()) {
			continue
		}
		if was == nil && !readsAs(f.Type, im.schema.byID[chosen.ID()].field) {
			im.mistyped = append(im.mistyped, schema.Field{Name: p.String(), Type: f.Type})
		}
		if !slices.Contains(chosen.Names, f.Name) {
			im.otherCase = append(im.otherCase, chosen.ID())
		}
		ids[i].Parts = im.ids(p, f.Type.Fields, mappings{before: inside(was, chosen), after: inside(is, chosen)})
	}
	return ids
}

// choose gives the entry of the mapping that a field of the file stands for, or nil if there is no telling.
func (im *imported) choose(stored schema.Fields, i int, was, is *ice.MappedField, before []ice.MappedField) *ice.MappedField {
	// rival reports whether another field of the file has an equal or better claim to an entry.
	rival := func(entry *ice.MappedField) bool {
		exact := slices.Contains(entry.Names, stored[i].Name)
		return slices.ContainsFunc(stored, func(other schema.Field) bool {
			mapped := mappedAs(before, other.Name)
			return other.Name != stored[i].Name && mapped != nil && mapped.ID() == entry.ID() &&
				(!exact || slices.Contains(mapped.Names, other.Name))
		})
	}
	// A writer that adds a file records statistics by the ids of its schema, even where the mapping lags behind that.
	addedLater := was != nil && is != nil && hasMetrics(im.entry, is.ID()) && !hasMetrics(im.entry, was.ID())
	if is != nil && (was == nil || addedLater) && !rival(is) {
		return is
	}
	if was == nil {
		return nil
	}
	if _, lives := successor(im.successors, was.ID(), im.schema); lives && rival(was) {
		return nil
	}
	return was
}

// amend adds to a file's plan what the mapping asks of it.
func (im *imported) amend(v *filePlan, url string) {
	v.urgent = len(im.misread)+len(im.mistyped) > 0
	for _, id := range slices.Concat(im.misread, im.otherCase) {
		p := im.schema.byID[id].Path
		if !slices.ContainsFunc(v.edits, func(e edit) bool { return e.Path.Equal(p) }) {
			v.edits = append(v.edits, edit{Path: p, Stored: &schema.Type{Kind: schema.Void}})
		}
	}
	for _, f := range im.mistyped {
		v.refusals.Add(evolution.IncompatibleType, "columns", "%s has no field ids and already holds %s as %s, which "+
			"engines would read as the new column. Declare it as that type first, or choose another name.", url, f.Name, f.Type)
	}
	if len(v.edits) == 0 && !v.drops {
		return
	}
	for _, p := range im.unknown {
		v.refusals.Add(evolution.UnsupportedTable, "columns", "%s has no field ids and holds %s, to which the table's name "+
			"mapping gives no id of its own, so a rewrite would lose it. Declare it in columns; it can then be dropped, "+
			"with a backup. If it is declared, correct the property %s.", url, p, mappingProperty)
	}
	if len(v.Recipe) == 0 {
		v.refusals.Add(evolution.UnsupportedTable, "columns", "%s has no field ids, and holds only dropped columns, whose "+
			"values would come back under the same name. Choose another name, or give the new column a fill.", url)
	}
}

// inside gives the mapping of an entry's parts, if that entry is the one by which the file is read.
func inside(entry, chosen *ice.MappedField) []ice.MappedField {
	if entry == nil || entry.ID() != chosen.ID() {
		return nil
	}
	return entry.Fields
}

func unmapped(stored schema.Fields) []splice.FieldID {
	ids := make([]splice.FieldID, len(stored))
	for i, f := range stored {
		ids[i].Parts = unmapped(f.Type.Fields)
	}
	return ids
}

// readsAs reports whether engines read a stored type rightly as a field's, leaving the parts of nested types aside.
func readsAs(stored schema.Type, f field) bool {
	want := f.hiveType()
	switch {
	case stored.Nested() || want.Nested():
		return stored.Kind == want.Kind
	case stored.Kind == schema.Void || !f.convertible():
		return true
	case stored.Kind == schema.Binary && want.Text() || (stored.Text() || stored.AnnotatedBytes()) && want.Kind == schema.Binary:
		return true
	case stored.Integer() && want.Integer():
		return schema.Classify(stored, want) <= schema.Widening
	}
	return stored.Equal(want) || promotes(field{Type: spell(stored)}, want)
}
