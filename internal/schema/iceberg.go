package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Timestamptz is the Iceberg name of a timestamp that is an instant.
const Timestamptz = "timestamptz"

// icebergKinds are Iceberg's types that have no Hive name, each with the kind that Iceberg's own Glue catalog shows.
var icebergKinds = map[string]Kind{Timestamptz: Timestamp, "uuid": String, "time": String, "fixed": Binary}

// ParseDeclared is Parse for the type of a table's column, which may also be one of Iceberg's own.
func ParseDeclared(text string) (Type, error) {
	return (&scanner{text: text, iceberg: true}).wholeType()
}

// OfIceberg gives the type for one of those as Iceberg spells it, such as fixed[16].
func OfIceberg(name string) (Type, bool) {
	word, _, _ := strings.Cut(name, "[")
	kind, ok := icebergKinds[word]
	return Type{Kind: kind, Iceberg: name}, ok
}

func (s *scanner) icebergType(t Type) (Type, error) {
	if t.Kind != Binary {
		return t, nil
	}
	args, err := s.numbers(1)
	if err != nil || len(args) == 0 || args[0] < 1 {
		return Type{}, errors.New("fixed needs a length in bytes, as in fixed(16)")
	}
	t.Iceberg = fmt.Sprintf("fixed[%d]", args[0])
	return t, nil
}

// Declaration is String with Iceberg's own names. ParseDeclared reads it back.
func (t Type) Declaration() string { return t.withIcebergNames().String() }

func (t Type) withIcebergNames() Type {
	if t.Iceberg != "" {
		return Type{Kind: Opaque, Raw: strings.NewReplacer("[", "(", "]", ")").Replace(t.Iceberg)}
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = f.Type.withIcebergNames()
	}
	return t
}

// Matches reports whether a table's type is what t declares. A Hive name stands for each of Iceberg's that shows as it.
func (t Type) Matches(have Type) bool {
	return t.Equal(have) && (t.Iceberg == "" || t.Iceberg == have.Iceberg) &&
		slices.EqualFunc(t.Fields, have.Fields, func(a, b Field) bool { return a.Type.Matches(b.Type) })
}

// Restricted reports whether t is a uuid, a time or a fixed. Each holds only some of the values of the Hive type that it
// shows as, and is stored in another way.
func (t Type) Restricted() bool { return t.Iceberg != "" && t.Iceberg != Timestamptz }

// FixedLength is that of a fixed, in bytes, and zero for any other type.
func (t Type) FixedLength() (length int) {
	_, _ = fmt.Sscanf(t.Iceberg, "fixed[%d]", &length) // Any other name leaves it zero.
	return length
}

// Stored gives the type that a file is seen to have where it holds values of t.
func (t Type) Stored() Type {
	if t.Iceberg == UUID.Raw || t.Iceberg == TimeOfDay.Raw {
		return Type{Kind: Opaque, Raw: t.Iceberg}
	}
	return t
}

// AsHive leaves out Iceberg's names, at every depth.
func (t Type) AsHive() Type {
	t.Iceberg, t.Fields = "", slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = f.Type.AsHive()
	}
	return t
}

// classifyRestricted is Classify to a Restricted type.
func classifyRestricted(from, to Type) Conversion {
	switch {
	case from.Iceberg == to.Iceberg, from.Kind == Opaque && from.Raw == to.Iceberg:
		return Same
	case from.Kind == Void:
		return Widening
	case !from.Restricted() && (from.Text() || from.Kind == Binary && to.Kind == Binary):
		return Narrowing
	}
	return Impossible
}
