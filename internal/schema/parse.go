package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on types. The lengths are Glue's and Hive's own.
const (
	MaxDepth      = 100
	MaxTypeLength = 131072
	MaxPrecision  = 38
	MaxVarchar    = 65535
	MaxChar       = 255
)

var errTooDeep = fmt.Errorf("nested more than %d levels deep, which is the limit", MaxDepth)

var kindsByName = map[string]Kind{
	"boolean": Boolean, "bool": Boolean,
	"tinyint": TinyInt, "byte": TinyInt, "smallint": SmallInt, "short": SmallInt,
	"int": Int, "integer": Int, "bigint": BigInt, "long": BigInt,
	"float": Float, "real": Float, "double": Double, "double precision": Double,
	"decimal": Decimal, "numeric": Decimal, "dec": Decimal,
	"string": String, "varchar": Varchar, "char": Char, "binary": Binary, "varbinary": Binary,
	"date": Date, "timestamp": Timestamp, "array": Array, "map": Map, "struct": Struct,
}

// Parse reads a Hive type as Athena spells it. Case, spaces and aliases make no difference.
func Parse(text string) (Type, error) { return (&scanner{text: text}).wholeType() }

func (s *scanner) wholeType() (Type, error) {
	text := s.text
	if len(text) > MaxTypeLength {
		return Type{}, fmt.Errorf("the type is %d bytes long and the limit is %d", len(text), MaxTypeLength)
	}
	t, err := s.anyType(0)
	if err == nil && !s.done() {
		err = s.expected("the end of the type")
	}
	if err != nil {
		return Type{}, fmt.Errorf("type %q: %w", clip(text), err)
	}
	return t, nil
}

// ParseStored reads a type that some other tool may have put in a catalog. What Parse refuses is kept as Opaque.
func ParseStored(text string) Type {
	t, err := Parse(text)
	switch {
	case err == nil:
		return t
	case SameName(strings.TrimSpace(text), "void"):
		return Type{Kind: Void}
	}
	return Type{Kind: Opaque, Raw: text}
}

func (s *scanner) anyType(depth int) (Type, error) {
	if depth > MaxDepth {
		return Type{}, errTooDeep
	}
	if t, found, err := s.icebergType(); found {
		return t, err
	}
	word := strings.ToLower(strings.Join(strings.Fields(s.until("<>(),:")), " "))
	kind, ok := kindsByName[word]
	switch {
	case word == "":
		return Type{}, s.expected("a type")
	case !ok:
		names := strings.Join(kindNames[Boolean:Opaque], ", ")
		if s.iceberg {
			names += "; or, in an Iceberg table, timestamptz, time, uuid, fixed(16)"
		}
		return Type{}, fmt.Errorf("%q is not a Hive type; use one of %s", clip(word), names)
	case kind == Decimal:
		return s.decimal()
	case kind == Varchar || kind == Char:
		return s.sizedText(kind)
	case kind >= Array:
		return s.nested(kind, depth)
	}
	return Type{Kind: kind}, nil
}

func (s *scanner) decimal() (Type, error) {
	args, err := s.numbers(2)
	if err != nil {
		return Type{}, err
	}
	both := [2]int{10, 0} // Hive's defaults.
	copy(both[:], args)
	if both[0] < 1 || both[0] > MaxPrecision || both[1] > both[0] {
		return Type{}, fmt.Errorf("a decimal's precision is 1 to %d, and its scale 0 to its precision", MaxPrecision)
	}
	return Type{Kind: Decimal, Precision: both[0], Scale: both[1]}, nil
}

func (s *scanner) sizedText(kind Kind) (Type, error) {
	args, err := s.numbers(1)
	limit := MaxVarchar
	if kind == Char {
		limit = MaxChar
	}
	switch {
	case err != nil:
		return Type{}, err
	case len(args) == 0 && kind == Varchar:
		return Type{Kind: String}, nil
	case len(args) == 0 || args[0] < 1 || args[0] > limit:
		return Type{}, fmt.Errorf("%s needs a length from 1 to %d; use string for longer text", kind, limit)
	}
	return Type{Kind: kind, Length: args[0]}, nil
}

// numbers reads an optional bracketed list of at most limit numbers.
func (s *scanner) numbers(limit int) ([]int, error) {
	if !s.take('(') {
		return nil, nil
	}
	var args []int
	for more := true; more; more = len(args) < limit && s.take(',') {
		n, err := strconv.Atoi(s.until(",)"))
		if err != nil || n < 0 {
			return nil, s.expected("a whole number")
		}
		args = append(args, n)
	}
	if !s.take(')') {
		return nil, s.expected(`")"`)
	}
	return args, nil
}

func (s *scanner) nested(kind Kind, depth int) (Type, error) {
	if !s.take('<') {
		return Type{}, s.expected(`"<"`)
	}
	var fields Fields
	seen := map[string]bool{}
	for more := true; more; more = s.take(',') {
		f, err := s.field(kind == Struct, depth+1)
		if err != nil {
			return Type{}, err
		}
		if kind == Struct && seen[folded(f.Name)] {
			return Type{}, fmt.Errorf("field %q appears twice (names match without regard to case)", clip(f.Name))
		}
		seen[folded(f.Name)] = true
		fields = append(fields, f)
	}
	switch {
	case !s.take('>'):
		return Type{}, s.expected(`"," or ">"`)
	case kind == Struct:
		return StructOf(fields...), nil
	case kind == Array && len(fields) == 1:
		return ArrayOf(fields[0].Type), nil
	case kind == Map && len(fields) == 2 && !fields[0].Type.Nested():
		return MapOf(fields[0].Type, fields[1].Type), nil
	}
	return Type{}, errors.New("an array takes one type, and a map takes a key type that is not nested and a value type")
}

func (s *scanner) field(named bool, depth int) (f Field, err error) {
	if named {
		if f.Name, err = s.name(":,<>"); err != nil {
			return f, err
		}
		if !s.take(':') {
			return f, s.expected(`":" between a field's name and its type`)
		}
	}
	f.Type, err = s.anyType(depth)
	return f, err
}

// scanner reads types and paths, skipping the spaces between their parts.
type scanner struct {
	text string
	at   int
	// iceberg allows the types that only Iceberg has.
	iceberg bool
}

func (s *scanner) done() bool {
	s.at = len(s.text) - len(strings.TrimLeftFunc(s.text[s.at:], unicode.IsSpace))
	return s.at == len(s.text)
}

func (s *scanner) take(c byte) bool {
	if s.done() || s.text[s.at] != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) until(stops string) string {
	rest := s.text[s.at:]
	if n := strings.IndexAny(rest, stops); n >= 0 {
		rest = rest[:n]
	}
	s.at += len(rest)
	return strings.TrimSpace(rest)
}

func (s *scanner) name(stops string) (string, error) {
	var name strings.Builder
	if !s.take('`') {
		name.WriteString(s.until(stops))
	} else {
		for {
			part, rest, closed := strings.Cut(s.text[s.at:], "`")
			if !closed {
				return "", errors.New("a backtick is never closed")
			}
			name.WriteString(part)
			s.at += len(part) + 1
			if !strings.HasPrefix(rest, "`") {
				break
			}
			name.WriteByte('`')
			s.at++
		}
	}
	if name.Len() == 0 {
		return "", s.expected("a name")
	}
	return name.String(), nil
}

func (s *scanner) expected(what string) error {
	return fmt.Errorf("expected %s at character %d", what, utf8.RuneCountInString(s.text[:s.at])+1)
}

func clip(text string) string {
	if len(text) > 80 {
		return strings.ToValidUTF8(text[:80], "") + "..."
	}
	return text
}
