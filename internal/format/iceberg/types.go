package iceberg

import (
	"cmp"
	"fmt"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// ownTypes are the Iceberg types that a declared type becomes.
var ownTypes = map[schema.Kind]string{
	schema.Boolean: "boolean", schema.Int: "int", schema.BigInt: "long", schema.Float: "float", schema.Double: "double",
	schema.String: "string", schema.Binary: "binary", schema.Date: "date", schema.Timestamp: "timestamp",
	schema.Struct: structType, schema.Array: listType, schema.Map: mapType,
}

// nanosecondTypes cannot be declared. A declared timestamp stands for either, and a timestamptz for the one with a zone.
var nanosecondTypes = map[string]schema.Type{
	"timestamp_ns": {Kind: schema.Timestamp}, "timestamptz_ns": {Kind: schema.Timestamp, Iceberg: schema.Timestamptz},
}

// spell gives Iceberg's name for a declared type, or "" if it has none.
func spell(t schema.Type) string {
	if t.Kind == schema.Decimal {
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	}
	return cmp.Or(t.Iceberg, ownTypes[t.Kind])
}

func (fs fields) hiveType() schema.Fields {
	var out schema.Fields
	for _, f := range fs {
		out = append(out, schema.Field{Name: f.Name, Type: f.hiveType()})
	}
	return out
}

// hiveType gives the type that a configuration declares for the field.
func (f field) hiveType() schema.Type {
	for kind, name := range ownTypes {
		if name == f.Type {
			return schema.Type{Kind: kind, Fields: f.Parts.hiveType()}
		}
	}
	if t, ok := schema.OfIceberg(f.Type); ok {
		return t
	}
	if t, ok := nanosecondTypes[f.Type]; ok {
		return t
	}
	if strings.HasPrefix(f.Type, "decimal") {
		return schema.ParseStored(f.Type)
	}
	return schema.Type{Kind: schema.Opaque, Raw: f.Type}
}

// convertible reports whether the field's stored values are of the type that hiveType gives.
func (f field) convertible() bool {
	return f.Type != "uuid" && f.Type != "time" && f.hiveType().Kind != schema.Opaque
}

// convertsTo reports whether the field's values can be rewritten as another type. A uuid or a time becomes only the
// text that it shows as, and a timestamp of nanoseconds no other timestamp.
func (f field) convertsTo(to schema.Type) bool {
	_, inNanoseconds := nanosecondTypes[f.Type]
	if from := f.hiveType(); from.Equal(to) {
		return !inNanoseconds && (!from.Restricted() || !to.Restricted())
	}
	return f.convertible()
}

// writable reports whether sneeze can write values of a scalar field's type.
func (f field) writable() bool {
	t := f.hiveType()
	return t.Kind == schema.Decimal || spell(t) == f.Type
}

// takesNulls reports whether sneeze can write the field as nulls. It cannot give ids to the parts of a null struct.
func (f field) takesNulls() bool {
	return f.writable() && !f.Required && !f.nested() && !f.hasDefault()
}

// promotes reports whether every version of Iceberg reads files of one type under the other.
func promotes(from field, to schema.Type) bool {
	switch was := from.hiveType(); was.Kind {
	case schema.Int:
		return to.Kind == schema.BigInt
	case schema.Float:
		return to.Kind == schema.Double
	case schema.Decimal:
		return to.Kind == schema.Decimal && to.Scale == was.Scale && to.Precision > was.Precision
	}
	return false
}
