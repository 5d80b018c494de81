package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

var (
	integerLiteral = regexp.MustCompile(`^-?\d+$`)
	decimalLiteral = regexp.MustCompile(`^[+-]?(?:0*(\d*)\.(\d*)|0*(\d+))$`)
	doubleLiteral  = regexp.MustCompile(`^-?[\d.]+[eE][+-]?\d+$`)
)

// number types a literal: 1 is an integer, 1.5 a decimal and 1.5e0 a double.
func number(text string) (*node, error) {
	switch {
	case integerLiteral.MatchString(text):
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, errors.New("the number is too large for a bigint; write it as DECIMAL '...'")
		}
		if n < math.MinInt32 || n > math.MaxInt32 {
			return literal(bigintType, n), nil
		}
		return literal(integerType, n), nil
	case doubleLiteral.MatchString(text):
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, errors.New("the number is too large for a double")
		}
		return literal(doubleType, f), nil
	}
	return decimalNumber(text)
}

func decimalNumber(text string) (*node, error) {
	parts := decimalLiteral.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("the number is not written like 12, 1.5 or 1.5e3")
	}
	scale := len(parts[2])
	precision := max(len(parts[1])+len(parts[3])+scale, 1)
	value, state := textToDecimal([]byte(text), decimalOf(precision, min(scale, schema.MaxPrecision)))
	if precision > schema.MaxPrecision || state != Valid {
		return nil, fmt.Errorf("a decimal has 1 to %d digits", schema.MaxPrecision)
	}
	return literal(decimalOf(precision, scale), value), nil
}

// typed reads a literal such as DATE '2024-03-04'.
func typed(name, text string) (*node, error) {
	name = strings.ToLower(name)
	to, known := scalarTypes[name]
	switch {
	case !known || to.Kind == schema.Binary:
		return nil, fmt.Errorf("a literal of type %.40s is not supported", name)
	case to.Kind == schema.Decimal:
		return decimalNumber(text)
	case to.Kind == schema.Timestamp:
		_, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
		to = timestampOf(len(fraction))
	}
	run := unary(parseJSON)
	if !isJSON(to) {
		run, _ = conversion(textType, to) // Text casts to every other scalar type.
	}
	if to.Precision <= maxTimePrecision {
		if n := strict(to, run, literal(textType, []byte(text))); n.constant.States[0] == Valid {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the text is not a literal of type %s (a time has no zone, and at most six decimal places)", name)
}

var scalarTypes = map[string]schema.Type{
	"boolean": booleanType, "tinyint": {Kind: schema.TinyInt}, "smallint": {Kind: schema.SmallInt},
	"int": integerType, "integer": integerType, "bigint": bigintType, "real": {Kind: schema.Float}, "double": doubleType,
	"decimal": decimalOf(schema.MaxPrecision, 0), "varchar": textType, "varbinary": binaryType,
	"date": dateType, "timestamp": timestampOf(3), "json": jsonType,
}

// hiveSpellings are the names in columns that SQL spells otherwise.
var hiveSpellings = map[string]string{
	"string": "varchar",
	"float":  "real",
	"binary": "varbinary",
	"struct": "ROW(name type, ...)",
}

func typeOf(s *typeSyntax) (schema.Type, error) {
	switch {
	case s.Fields != nil:
		return rowType(s)
	case s.Element != nil:
		element, err := typeOf(s.Element)
		return schema.ArrayOf(element), err
	case s.Entry != nil:
		key, err := typeOf(s.Entry[0])
		if err != nil {
			return key, err
		}
		value, err := typeOf(s.Entry[1])
		return schema.MapOf(key, value), err
	}
	t, err := scalarType(strings.ToLower(s.Name), s.Sizes)
	return t, locate(s.Pos, err)
}

// rowType folds the case of a name that has no quotes, as Trino does.
func rowType(s *typeSyntax) (schema.Type, error) {
	var fields schema.Fields
	for _, f := range s.Fields {
		t, err := typeOf(f.Type)
		if err != nil {
			return t, err
		}
		name := unquote(f.Name)
		if name == f.Name {
			name = strings.ToLower(name)
		}
		if fields.Index(name) >= 0 {
			return t, errorAt(s.Pos, "the row has two fields called %.200s", name)
		}
		fields = append(fields, schema.Field{Name: name, Type: t})
	}
	return schema.StructOf(fields...), nil
}

func scalarType(name string, written []string) (schema.Type, error) {
	t, known := scalarTypes[name]
	if instead, ok := hiveSpellings[name]; ok {
		return t, fmt.Errorf("in SQL, the type %s is written %s", name, instead)
	}
	if !known {
		return t, fmt.Errorf("the type %.40s is not supported", name)
	}
	sizes := make([]int, len(written), 2)
	for i, text := range written {
		size, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return t, errors.New("a type's size is a whole number")
		}
		sizes[i] = int(size)
	}
	switch one := len(sizes) == 1; {
	case len(sizes) == 0:
		return t, nil
	case t.Kind == schema.Decimal && sizes[0] >= 1 && sizes[0] <= schema.MaxPrecision && slices.Max(sizes) == sizes[0]:
		return decimalOf(sizes[0], sizes[:2][1]), nil
	case t.Kind == schema.String && one && sizes[0] >= 1:
		return schema.Type{Kind: schema.Varchar, Length: sizes[0]}, nil
	case t.Kind == schema.Timestamp && one && sizes[0] <= maxTimePrecision:
		return timestampOf(sizes[0]), nil
	}
	return t, fmt.Errorf("the type %s cannot have that size (a decimal has up to 38 digits, and a timestamp up to 6)", name)
}
