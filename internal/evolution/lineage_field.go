package evolution

import (
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// lineageField is a field of a backup on its way through a table's history.
type lineageField struct {
	then  schema.Path // In the backup.
	name  string      // Its latest. A field that readers never saw has none.
	typ   schema.Type
	parts []*lineageField

	droppedBy string // The id of the event, while it is dropped.
	// displaced means that another field holds the dropped field's name through a rename.
	displaced bool
	// nameReused means that a rename of or to that name has been made since the drop, so its block is not about this field.
	nameReused  bool
	revivedFrom *RestoredField
	// replaced means that a column of an unrelated type has been added under the dropped field's name.
	replaced bool
	// speltFrom is the number type that it last had before it became text.
	speltFrom *schema.Type
}

func newLineageField(f schema.Field, then schema.Path) *lineageField {
	field := &lineageField{then: then, name: f.Name, typ: f.Type}
	for _, part := range f.Type.Fields {
		field.parts = append(field.parts, newLineageField(part, then.Child(part.Name)))
	}
	return field
}

// alive returns the part of that name which is not dropped, or nil.
func (f *lineageField) alive(name string) *lineageField {
	for _, part := range f.parts {
		if part.droppedBy == "" && schema.SameName(part.name, name) {
			return part
		}
	}
	return nil
}

// dropped lists the dropped parts whose last name it was.
func (f *lineageField) dropped(name string) []*lineageField {
	return slices.DeleteFunc(slices.Clone(f.parts), func(part *lineageField) bool {
		return part.droppedBy == "" || !schema.SameName(part.name, name)
	})
}

// parentOf returns a field without parts if the path leads through none that is alive.
func (f *lineageField) parentOf(p schema.Path) *lineageField {
	for _, name := range p.Parent() {
		if f = f.alive(name); f == nil {
			return &lineageField{}
		}
	}
	return f
}

// replay does to the fields what an event did to the table's. An event names parents as they are afterwards.
func (f *lineageField) replay(e Event, applies func(Rename) bool) {
	for _, r := range e.Renames {
		if applies(r) {
			f.parentOf(r.From).rename(r.From.Name(), r.To.Name())
		}
	}
	for _, r := range e.FileRenames {
		parent := f.parentOf(r.From)
		if part := parent.alive(r.From.Name()); part != nil && applies(r) && parent.alive(r.To.Name()) == nil {
			part.name = r.To.Name()
		}
	}
	for _, p := range e.Dropped {
		parent := f.parentOf(p)
		for _, earlier := range parent.dropped(p.Name()) {
			earlier.displaced = false
		}
		if part := parent.alive(p.Name()); part != nil {
			part.droppedBy = e.ID
		}
	}
	for _, s := range e.Spelt {
		if part := f.parentOf(s.Path).alive(s.Path.Name()); part != nil {
			part.speltFrom = &s.From
		}
	}
	for _, r := range e.Restored {
		parent := f.parentOf(r.Path)
		for _, part := range parent.dropped(r.Path.Name()) {
			if part.droppedBy == r.DroppedBy && parent.alive(r.Name) == nil {
				part.name, part.droppedBy, part.displaced, part.nameReused = r.Name, "", false, false
			}
		}
	}
}

func (f *lineageField) rename(from, to string) {
	for _, part := range f.dropped(from) {
		part.displaced, part.nameReused = false, true
	}
	for _, part := range f.dropped(to) {
		part.displaced, part.nameReused = true, true
	}
	if part := f.alive(from); part != nil && f.alive(to) == nil {
		part.name = to
	}
}

// identify lets field ids overrule the history, which lacks the renames that other tools have made.
func (f *lineageField) identify(byID NameByID) {
	var identified []*lineageField
	for _, part := range f.parts {
		if name, ok := byID(part.then); ok && part.name != "" && f.typ.Kind == schema.Struct {
			part.name, part.droppedBy, identified = name, "", append(identified, part)
		}
		part.identify(byID)
	}
	for _, part := range f.parts {
		taken := slices.ContainsFunc(identified, func(other *lineageField) bool { return other != part && schema.SameName(other.name, part.name) })
		if taken && part.droppedBy == "" {
			part.droppedBy = "another tool"
		}
		part.displaced = part.displaced || taken
	}
}

// walk visits every part, outer ones first, but nothing inside a dropped one.
func (f *lineageField) walk(at schema.Path, visit func(*lineageField, schema.Path)) {
	for _, part := range f.parts {
		visit(part, at.Child(part.name))
		if part.droppedBy == "" {
			part.walk(at.Child(part.name), visit)
		}
	}
}

// fields gives the parts by their latest names. A dropped one has none.
func (f *lineageField) fields() schema.Fields {
	var fields schema.Fields
	for _, part := range f.parts {
		field := schema.Field{Name: part.name, Type: part.typ}
		field.Type.Fields = part.fields()
		if part.droppedBy != "" {
			field.Name = ""
		}
		fields = append(fields, field)
	}
	return fields
}
