package expr

import (
	"fmt"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// An expression's types are the lake's, with these differences. Void is the type of NULL. A Timestamp has a Precision.
// A struct that ROW makes has no names. And two types exist only inside an expression.
var (
	jsonType = schema.Type{Kind: schema.Opaque, Raw: "json"}
	// zonedType is an instant whose text had an offset. Trino's local time for it is not UTC's, so nothing takes it
	// but AT TIME ZONE 'UTC'.
	zonedType = schema.Type{Kind: schema.Opaque, Raw: "timestamp with time zone"}

	booleanType   = schema.Type{Kind: schema.Boolean}
	integerType   = schema.Type{Kind: schema.Int}
	bigintType    = schema.Type{Kind: schema.BigInt}
	doubleType    = schema.Type{Kind: schema.Double}
	textType      = schema.Type{Kind: schema.String}
	binaryType    = schema.Type{Kind: schema.Binary}
	dateType      = schema.Type{Kind: schema.Date}
	timestampType = timestampOf(maxTimePrecision)
)

const (
	shortPrecision   = 18 // The most digits that an int64 always holds.
	maxTimePrecision = 6
)

func timestampOf(precision int) schema.Type {
	return schema.Type{Kind: schema.Timestamp, Precision: precision}
}

func decimalOf(precision, scale int) schema.Type {
	return schema.Type{Kind: schema.Decimal, Precision: min(precision, schema.MaxPrecision), Scale: scale}
}

func floating(t schema.Type) bool { return t.Kind == schema.Float || t.Kind == schema.Double }
func exact(t schema.Type) bool    { return t.Integer() || t.Kind == schema.Decimal }
func temporal(t schema.Type) bool { return t.Kind == schema.Date || t.Kind == schema.Timestamp }
func isJSON(t schema.Type) bool   { return t.Equal(jsonType) }

func holdsBytes(t schema.Type) bool { return t.Text() || t.Kind == schema.Binary || isJSON(t) }

// ordered reports whether values of a type have an order.
func ordered(t schema.Type) bool { return !t.Nested() && t.Kind != schema.Opaque }

// asDecimal gives the decimal type that holds an exact one.
func asDecimal(t schema.Type) schema.Type {
	if t.Integer() {
		return decimalOf([...]int{3, 5, 10, 19}[t.Kind-schema.TinyInt], 0)
	}
	return t
}

// common gives the type to which Trino brings two others without a cast.
func common(a, b schema.Type) (schema.Type, bool) {
	switch {
	case a.Equal(b) || b.Kind == schema.Void:
		return a, true
	case a.Kind == schema.Void:
		return b, true
	case a.Integer() && b.Integer(), floating(a) && floating(b):
		return schema.Type{Kind: max(a.Kind, b.Kind)}, true
	case exact(a) && exact(b):
		a, b = asDecimal(a), asDecimal(b)
		scale := max(a.Scale, b.Scale)
		return decimalOf(max(a.Precision-a.Scale, b.Precision-b.Scale)+scale, scale), true
	case floating(a) && exact(b):
		return a, true
	case exact(a) && floating(b):
		return b, true
	case a.Text() && b.Text():
		return textType, true
	case temporal(a) && temporal(b):
		return timestampOf(max(a.Precision, b.Precision)), true
	case a.Nested() && a.Kind == b.Kind && len(a.Fields) == len(b.Fields):
		return commonParts(a, b)
	}
	return schema.Type{}, false
}

func commonParts(a, b schema.Type) (schema.Type, bool) {
	both := schema.Type{Kind: a.Kind}
	for i, f := range a.Fields {
		part, ok := common(f.Type, b.Fields[i].Type)
		if !ok {
			return both, false
		}
		if !schema.SameName(f.Name, b.Fields[i].Name) {
			f.Name = ""
		}
		both.Fields = append(both.Fields, schema.Field{Name: f.Name, Type: part})
	}
	return both, true
}

// sqlName spells a type as Trino does.
func sqlName(t schema.Type) string {
	switch t.Kind {
	case schema.Void:
		return "NULL"
	case schema.Int:
		return "integer"
	case schema.Float:
		return "real"
	case schema.String:
		return "varchar"
	case schema.Binary:
		return "varbinary"
	case schema.Timestamp:
		return fmt.Sprintf("timestamp(%d)", t.Precision)
	case schema.Array, schema.Map:
		return t.Kind.String() + "(" + partNames(t) + ")"
	case schema.Struct:
		return "row(" + partNames(t) + ")"
	default:
		return t.String()
	}
}

func partNames(t schema.Type) string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = sqlName(f.Type)
		if t.Kind == schema.Struct && f.Name != "" {
			names[i] = f.Name + " " + names[i]
		}
	}
	return strings.Join(names, ", ")
}

func typeNames(nodes []*node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = sqlName(n.typ)
	}
	return strings.Join(names, ", ")
}
