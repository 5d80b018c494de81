// Package schema holds the types, paths and conversion rules that every other package speaks in.
package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds. Void and Opaque describe what is found in files and catalogs; they cannot be declared.
const (
	Void Kind = iota // Holds only nulls.
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	String
	Varchar
	Char
	Binary
	Date
	Timestamp
	Array
	Map
	Struct
	Opaque // Has no Hive name, such as a time of day. It can be kept, renamed or dropped; see also ReadAs.
)

var kindNames = [...]string{
	"void", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal",
	"string", "varchar", "char", "binary", "date", "timestamp", "array", "map", "struct", "opaque",
}

func (k Kind) String() string { return kindNames[k] }

// The names that paths use for the parts of arrays and maps.
const (
	Element = "element"
	Key     = "key"
	Value   = "value"
)

// Type is a Hive type.
type Type struct {
	Kind      Kind   `json:"kind"`
	Precision int    `json:"precision,omitempty"` // Decimal.
	Scale     int    `json:"scale,omitempty"`     // Decimal.
	Length    int    `json:"length,omitempty"`    // Varchar and Char, in characters.
	Unsigned  bool   `json:"unsigned,omitempty"`  // An integer in a file, as wide as its Kind says.
	Raw       string `json:"raw,omitempty"`       // Opaque: how to name it in a message or a catalog.
	// Nanoseconds, Milliseconds and Int96 mark a Timestamp that a file does not store in microseconds, and UTC such a one
	// that is an instant. They describe the stored form, and are no part of the type's name or of Equal.
	Nanoseconds  bool `json:"nanoseconds,omitempty"`
	Milliseconds bool `json:"milliseconds,omitempty"`
	Int96        bool `json:"int96,omitempty"`
	UTC          bool `json:"utc,omitempty"`
	// Iceberg is that format's name for a type that Hive lacks, such as uuid. It too is no part of String or of Equal.
	Iceberg string `json:"iceberg,omitempty"`

	// Fields are a struct's fields, an array's Element, or a map's Key and Value.
	Fields Fields `json:"fields,omitempty"`
}

// Field is a column, or a part of a nested type.
type Field struct {
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	Comment string `json:"comment,omitempty"`
}

// Fields is an ordered list of columns or of struct fields.
type Fields []Field

// ArrayOf returns array<element>.
func ArrayOf(element Type) Type {
	return Type{Kind: Array, Fields: Fields{{Name: Element, Type: element}}}
}

// MapOf returns map<key,value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: Fields{{Name: Key, Type: key}, {Name: Value, Type: value}}}
}

// StructOf returns struct<fields>.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Nested reports whether t is an array, a map or a struct.
func (t Type) Nested() bool { return t.Kind == Array || t.Kind == Map || t.Kind == Struct }

// Integer reports whether t is one of the four integer kinds.
func (t Type) Integer() bool { return t.Kind >= TinyInt && t.Kind <= BigInt }

// Number reports whether t is an integer, a float or a decimal.
func (t Type) Number() bool { return t.Kind >= TinyInt && t.Kind <= Decimal }

// Text reports whether t is a string, a varchar or a char.
func (t Type) Text() bool { return t.Kind >= String && t.Kind <= Char }

// TimestampForm names the way in which a file stores a timestamp. It is empty for microseconds, and for other types.
func (t Type) TimestampForm() string {
	switch {
	case t.Nanoseconds:
		return "timestamp_ns"
	case t.Milliseconds:
		return "timestamp_ms"
	case t.Int96:
		return "int96"
	}
	return ""
}

// Bits is the width of an integer type.
func (t Type) Bits() int { return 8 << (t.Kind - TinyInt) }

// Equal reports whether two types are the same, with names compared without regard to case.
func (t Type) Equal(o Type) bool {
	return t.Kind == o.Kind && t.Precision == o.Precision && t.Scale == o.Scale && t.Length == o.Length &&
		t.Unsigned == o.Unsigned && t.Raw == o.Raw && t.Fields.Equal(o.Fields)
}

// String gives the canonical spelling, which Parse reads back for every type that can be declared.
func (t Type) String() string {
	var b strings.Builder
	t.write(&b)
	return b.String()
}

func (t Type) write(b *strings.Builder) {
	switch {
	case t.Kind == Opaque:
		b.WriteString(t.Raw)
	case t.Kind == Decimal:
		fmt.Fprintf(b, "decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Varchar || t.Kind == Char:
		fmt.Fprintf(b, "%s(%d)", t.Kind, t.Length)
	case t.Unsigned:
		fmt.Fprintf(b, "uint%d", t.Bits())
	case t.Nested():
		b.WriteString(t.Kind.String() + "<")
		for i, f := range t.Fields {
			if i > 0 {
				b.WriteByte(',')
			}
			if t.Kind == Struct {
				b.WriteString(quoteIf(f.Name, ":,<>()`") + ":")
			}
			f.Type.write(b)
		}
		b.WriteByte('>')
	default:
		b.WriteString(t.Kind.String())
	}
}

// Equal reports whether both lists have the same names and types in the same order. Comments do not count.
func (fs Fields) Equal(o Fields) bool {
	return slices.EqualFunc(fs, o, func(a, b Field) bool { return SameName(a.Name, b.Name) && a.Type.Equal(b.Type) })
}

// Index finds a name without regard to case, or returns -1.
func (fs Fields) Index(name string) int {
	return slices.IndexFunc(fs, func(f Field) bool { return SameName(f.Name, name) })
}

// Find returns the field at a path.
func (fs Fields) Find(p Path) (Field, bool) {
	var found Field
	for _, name := range p {
		i := fs.Index(name)
		if i < 0 {
			return Field{}, false
		}
		found, fs = fs[i], fs[i].Type.Fields
	}
	return found, len(p) > 0
}

// Has reports whether a path exists.
func (fs Fields) Has(p Path) bool {
	_, ok := fs.Find(p)
	return ok
}

// Names lists the fields' names in order.
func (fs Fields) Names() []string {
	names := make([]string, len(fs))
	for i, f := range fs {
		names[i] = f.Name
	}
	return names
}

// String spells the list as one struct type.
func (fs Fields) String() string { return StructOf(fs...).String() }

// SameName compares two names as Hive does.
func SameName(a, b string) bool { return strings.EqualFold(a, b) }

// folded gives the same text for any two names that are the same.
func folded(name string) string {
	return strings.Map(func(r rune) rune {
		for unicode.SimpleFold(r) > r {
			r = unicode.SimpleFold(r)
		}
		return r
	}, name)
}

// quoteIf quotes a name that is empty, or holds a space or one of the special characters.
func quoteIf(name, special string) string {
	if name != "" && !strings.ContainsAny(name, special) && !strings.ContainsFunc(name, unicode.IsSpace) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
