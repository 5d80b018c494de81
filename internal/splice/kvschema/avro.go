package kvschema

import (
	"terraform.local/sneeze/internal/avroedit"
	"terraform.local/sneeze/internal/schema"
)

func updateAvro(value string, root edit) (string, error) {
	old, err := avroedit.Parse(value)
	if err != nil {
		return "", err
	}
	change, err := avroEdit(root)
	if err != nil {
		return "", err
	}
	edited, err := change.Apply(old)
	if err != nil {
		return "", err
	}
	return edited.JSON()
}

func avroEdit(e edit) (avroedit.Edit, error) {
	change := avroedit.Edit{Name: e.name, ID: e.id, Source: e.source, Nullable: e.fresh, Kind: e.typ.Kind, OldNames: e.was}
	if e.fresh {
		change.Replacement = avroType(e.typ)
		if change.Replacement == nil {
			return change, errUnsupported
		}
	}
	parts := e.inner
	if e.typ.Kind == schema.Map && len(parts) > 0 { // Avro's keys are always strings, so a map has one part.
		key, value := parts[0], parts[1]
		if !key.intact() && !key.typ.Text() {
			return change, errUnsupported
		}
		value.source = min(value.source, 0)
		parts = []edit{value}
	}
	for _, part := range parts {
		named := e.typ.Kind == schema.Struct && (part.source == schema.New || part.name != e.was[part.source])
		if named && !avroedit.ValidName(part.name) {
			return change, errUnsupported
		}
		inner, err := avroEdit(part)
		if err != nil {
			return change, err
		}
		change.Parts = append(change.Parts, inner)
	}
	return change, nil
}

// avroType has no answer for a decimal, whose Avro type depends on how it is stored. Without the key, readers work
// that out from the file.
func avroType(t schema.Type) *avroedit.Type {
	kind := t.Kind
	switch kind {
	case schema.Timestamp:
		return &avroedit.Type{Definition: avroedit.Object{"type": "long", "logicalType": "local-timestamp-micros"}}
	case schema.TinyInt, schema.SmallInt:
		kind = schema.Int
	case schema.Varchar, schema.Char:
		kind = schema.String
	}
	return avroedit.NewType(kind, "record_")
}
