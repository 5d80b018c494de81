package schema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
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

// icebergSpelling matches Iceberg's own types by their names there, and in Trino and Athena. Its groups are Iceberg's name,
// and a timestamp's precision.
var icebergSpelling = regexp.MustCompile(`(?i)^\s*(?:(timestamptz|uuid|time|fixed)\b|` +
	`timestamp\s*(?:\(\s*(\d+)\s*\))?\s*\bwith\s+time\s+zone\b)`)

// icebergType reads nothing unless one of Iceberg's own types comes next, and is allowed.
func (s *scanner) icebergType() (t Type, found bool, err error) {
	if !s.iceberg {
		return t, false, nil
	}
	groups := icebergSpelling.FindStringSubmatch(s.text[s.at:])
	if groups == nil {
		return t, false, nil
	}
	s.at += len(groups[0])
	t, _ = OfIceberg(cmp.Or(strings.ToLower(groups[1]), Timestamptz))
	switch precision := groups[2]; {
	case precision != "" && precision != "6":
		err = errors.New("a timestamptz holds microseconds: write timestamp(6) with time zone, or timestamptz")
	case t.Kind == Binary:
		t.Iceberg, err = s.fixed()
	}
	return t, true, err
}

// fixed reads a length in round or square brackets, and gives the type's name.
func (s *scanner) fixed() (string, error) {
	for _, brackets := range []string{"()", "[]"} {
		if !s.take(brackets[0]) {
			continue
		}
		length, err := strconv.Atoi(s.until(brackets[1:]))
		if err == nil && length > 0 && s.take(brackets[1]) {
			return fmt.Sprintf("fixed[%d]", length), nil
		}
	}
	return "", errors.New("fixed needs a length in bytes, as in fixed(16)")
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
