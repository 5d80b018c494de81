package avroedit

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

var errMismatch = errors.New("the Avro schema does not have the fields that the change starts from")

// Edit makes one type, and in a record one field. The zero value keeps the first part as it is.
type Edit struct {
	// Name and ID are the field's. An ID of 0 leaves any that it has.
	Name string
	ID   int32
	// Source is the position of the old part, or schema.New.
	Source int
	// Replacement takes the place of the old type, and has no parts of its own. A new part must have one.
	Replacement *Type
	// Nullable makes the type a union with null, if it is not one already.
	Nullable bool

	// Parts make a record's fields, an array's items or a map's values. Without any, the old ones stay.
	Parts []Edit
	// Kind is what the type must be for Parts to apply, and OldNames what a record's fields must be called.
	Kind     schema.Kind
	OldNames []string
}

var definitions = map[schema.Kind]Object{
	schema.Boolean: {"type": "boolean"},
	schema.Int:     {"type": "int"},
	schema.BigInt:  {"type": "long"},
	schema.Float:   {"type": "float"},
	schema.Double:  {"type": "double"},
	schema.String:  {"type": "string"},
	schema.Binary:  {"type": "bytes"},
	schema.Date:    {"type": "int", "logicalType": "date"},
	schema.Array:   {"type": "array"},
	schema.Map:     {"type": "map"},
	schema.Struct:  {"type": "record"},
}

// NewType gives the Avro type of a kind, or nil if writers have no one spelling for it. Only a record takes the name.
func NewType(kind schema.Kind, name string) *Type {
	switch {
	case definitions[kind] == nil:
		return nil
	case kind == schema.Struct:
		return &Type{Definition: definitions[kind], Name: name}
	}
	return &Type{Definition: definitions[kind]}
}

var namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// ValidName reports whether a field can have a name.
func ValidName(name string) bool { return namePattern.MatchString(name) }

var null = Part{Type: &Type{Definition: Object{"type": "null"}}}

// Apply gives the type that an edit makes of an old one, which is nil for a new part. A type that does not change is
// returned as it is, and null keeps its place in a union.
func (e Edit) Apply(old *Type) (*Type, error) {
	if e.Replacement == nil && len(e.Parts) == 0 && !e.Nullable {
		return old, nil
	}
	value, nullAt := e.Replacement, -1
	if old != nil && old.Definition == nil {
		nullAt = slices.IndexFunc(old.Parts, isNull)
	}
	if value == nil && old != nil {
		value = old.Value()
	}
	if value == nil {
		return nil, errMismatch
	}
	value, err := e.applyToParts(value)
	switch {
	case err != nil:
		return nil, err
	case nullAt > 0:
		return &Type{Parts: []Part{{Type: value}, null}}, nil
	case nullAt == 0 || e.Nullable:
		return &Type{Parts: []Part{null, {Type: value}}}, nil
	}
	return value, nil
}

func (e Edit) applyToParts(t *Type) (*Type, error) {
	if len(e.Parts) == 0 {
		return t, nil
	}
	isRecord := e.Kind == schema.Struct
	sameName := func(p Part, name string) bool { return schema.SameName(p.Field.Text("name"), name) }
	if t.Kind() != definitions[e.Kind].Text("type") || isRecord && !slices.EqualFunc(t.Parts, e.OldNames, sameName) {
		return nil, errMismatch
	}
	edited := &Type{Definition: t.Definition, Name: t.Name}
	for _, inner := range e.Parts {
		var old Part
		if inner.Source != schema.New {
			old = t.Parts[inner.Source]
		}
		made, err := inner.Apply(old.Type)
		if err != nil {
			return nil, err
		}
		part := Part{Type: made}
		if isRecord {
			part.Field = inner.field(old, made)
		}
		edited.Parts = append(edited.Parts, part)
	}
	return edited, nil
}

// field gives a field its new name and id. If its type changes, it loses its default, which is of the old type.
func (e Edit) field(old Part, made *Type) Object {
	field := Object{}
	maps.Copy(field, old.Field)
	field["name"] = e.Name
	if e.ID != 0 {
		field["field-id"] = e.ID
	}
	switch {
	case made == old.Type:
	case made.Definition == nil && isNull(made.Parts[0]):
		field["default"] = nil
	default:
		delete(field, "default")
	}
	return field
}
