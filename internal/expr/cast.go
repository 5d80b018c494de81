package expr

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

var errZoned = errors.New("the time has the offset that its text gave; follow it with AT TIME ZONE 'UTC'")

// conversion gives the strict kernel of a CAST.
func conversion(from, to schema.Type) (kernel, error) {
	var run kernel
	switch {
	case from.Equal(to):
		return copying, nil
	case from.Kind == schema.Void:
		return fromNull, nil
	case from.Equal(zonedType):
		return nil, errZoned
	case isJSON(from):
		return fromJSON(to)
	case from.Nested() && from.Kind == to.Kind && len(from.Fields) == len(to.Fields):
		return partwise(from, to, conversion)
	case from.Text() && (to.Nested() || isJSON(to)):
		return nil, fmt.Errorf("text does not cast to %s; if it is JSON, write CAST(json_parse(...) AS ...)", sqlName(to))
	case from.Kind == schema.Timestamp && to.Text():
		return nil, errors.New("a timestamp's text depends on the precision that each engine gives it; use date_format")
	case from.Text():
		run = fromText(to)
	case to.Text():
		run = toText(from, to)
	case temporal(from) && temporal(to):
		run = betweenTimes(from, to)
	case numeric(from) && numeric(to):
		run = betweenNumbers(from, to)
	}
	if run == nil {
		return nil, fmt.Errorf("a cast from %s to %s is not supported", sqlName(from), sqlName(to))
	}
	return run, nil
}

func numeric(t schema.Type) bool { return t.Number() || t.Kind == schema.Boolean }

func fromNull(out *Vector, _ []*Vector) {
	for row, state := range out.States {
		out.setState(row, state)
	}
}

// partwise converts a nested value part by part. A map's keys must keep their values, or two could become one.
func partwise(from, to schema.Type, convert func(from, to schema.Type) (kernel, error)) (kernel, error) {
	parts := make([]kernel, len(to.Fields))
	for i, f := range to.Fields {
		var err error
		if parts[i], err = convert(from.Fields[i].Type, f.Type); err != nil {
			return nil, err
		}
	}
	if to.Kind == schema.Map && (!from.Fields[0].Type.Text() || to.Fields[0].Type.Kind != schema.String) {
		return nil, errMapKeys
	}
	return func(out *Vector, args []*Vector) {
		copy(out.Spans, args[0].Spans)
		for row, state := range out.States {
			if state != Valid {
				args[0].setState(row, state) // So that its fields, which are arbitrary, are passed over.
			}
		}
		for i, part := range parts {
			applied(part, out.Parts[i], args[0].Parts[i])
		}
		out.liftFailures()
	}, nil
}

var errMapKeys = errors.New("only maps whose keys are varchar are supported")

func betweenNumbers(from, to schema.Type) kernel {
	switch {
	case floating(from):
		return fromFloat(from, to)
	case from.Kind == schema.Decimal:
		return fromDecimal(from, to)
	case to.Kind == schema.Boolean:
		return unary(func(n int64) (int64, State) { return truth(n != 0), Valid })
	case to.Integer():
		return unary(func(n int64) (int64, State) { return n, unless(fits(n, leastOf(to)), outOfRange) })
	case to.Kind == schema.Float:
		return unary(func(n int64) (float64, State) { return float64(float32(n)), Valid })
	case to.Kind == schema.Double:
		return unary(func(n int64) (float64, State) { return float64(n), Valid })
	}
	return unary(func(n int64) (int128, State) {
		x, state := toDecimal(decimal128.FromI64(n), 0, to)
		if state != Valid && (from.Kind == schema.Boolean || n == math.MinInt64) {
			return x, unsureRange // Trino does not check that these fit.
		}
		return x, state
	})
}

func toDecimal(x int128, scale int, to schema.Type) (int128, State) {
	x, ok := rescale(x, to.Scale-scale)
	return x, unless(ok && hasDigits(x, to.Precision), outOfRange)
}

func fromDecimal(from, to schema.Type) kernel {
	switch {
	case to.Kind == schema.Boolean:
		return unary(func(x int128) (int64, State) { return truth(x.Sign() != 0), Valid })
	case to.Kind == schema.Decimal:
		return unary(func(x int128) (int128, State) { return toDecimal(x, from.Scale, to) })
	case to.Integer():
		return unary(func(x int128) (int64, State) {
			x = divideRounding(x, powerOfTen(from.Scale))
			n := int64(x.LowBits())
			return n, unless(x.HighBits() == n>>63 && fits(n, leastOf(to)), outOfRange)
		})
	case from.Precision > shortPrecision:
		return unary(func(x int128) (float64, State) {
			f, _ := strconv.ParseFloat(string(appendDecimal(nil, x, from.Scale)), floatBits(to)) // 38 digits fit a float.
			return f, Valid
		})
	}
	// Trino divides a short decimal in floating point, which can round twice.
	divisor := int64(powerOfTen(from.Scale).LowBits())
	if to.Kind == schema.Float {
		return unary(func(x int128) (float64, State) { return float64(float32(int64(x.LowBits())) / float32(divisor)), Valid })
	}
	return unary(func(x int128) (float64, State) { return float64(int64(x.LowBits())) / float64(divisor), Valid })
}

func floatBits(t schema.Type) int {
	if t.Kind == schema.Float {
		return 32
	}
	return 64
}

func fromFloat(from, to schema.Type) kernel {
	switch {
	case to.Kind == schema.Boolean:
		return unary(func(f float64) (int64, State) { return truth(f != 0), Valid })
	case floating(to):
		return unary(func(f float64) (float64, State) { return narrowed(f, to), Valid })
	case to.Kind == schema.Decimal:
		return unary(func(f float64) (int128, State) { return floatToDecimal(f, &from, &to) })
	}
	return unary(func(f float64) (int64, State) {
		rounded := math.Round(f)
		switch {
		case math.IsNaN(f):
			return 0, doesNotCast
		case math.Abs(rounded) >= 1<<63:
			return 0, unsureRange
		}
		return int64(rounded), unless(fits(int64(rounded), leastOf(to)), outOfRange)
	})
}

func toText(from, to schema.Type) kernel {
	switch {
	case from.Kind == schema.Boolean:
		if to.Kind == schema.Varchar && to.Length < len("false") {
			return nil // Trino does not check that it fits.
		}
		return bounded(to, func(b []byte, n int64) ([]byte, State) { return strconv.AppendBool(b, n != 0), Valid })
	case from.Integer():
		return bounded(to, func(b []byte, n int64) ([]byte, State) { return strconv.AppendInt(b, n, 10), Valid })
	case from.Kind == schema.Decimal:
		return bounded(to, func(b []byte, x int128) ([]byte, State) { return appendDecimal(b, x, from.Scale), Valid })
	case floating(from):
		return bounded(to, func(b []byte, f float64) ([]byte, State) { return appendScientific(b, f, from) })
	case from.Kind == schema.Date:
		return bounded(to, appendDate)
	}
	return nil
}

// bounded fails on a spelling that is too long for a varchar. Only text is cut short by a cast.
func bounded[A scalar](to schema.Type, spell func(b []byte, a A) ([]byte, State)) kernel {
	return spelling(func(b []byte, a A) ([]byte, State) {
		spelt, state := spell(b, a)
		return spelt, max(state, unless(to.Kind == schema.String || len(spelt)-len(b) <= to.Length, doesNotCast))
	})
}

// assignment gives the kernel that stores a result as its column's declared type. It never rounds or cuts a value.
func assignment(from, to schema.Type) (kernel, error) {
	switch {
	case from.Kind == schema.Void:
		return fromNull, nil
	case !to.Nested() && from.Equal(to):
		return copying, nil
	case from.Nested() && from.Kind == to.Kind:
		if err := sameFields(from, to); err != nil {
			return nil, err
		}
		return partwise(from, to, assignment)
	case from.Text() && to.Text():
		return unary(func(s []byte) ([]byte, State) {
			return s, unless(to.Kind == schema.String || len(s) <= to.Length || utf8.RuneCount(s) <= to.Length, doesNotFit)
		}), nil
	case exact(from) && exact(to):
		return exactly(from, to), nil
	case from.Kind == to.Kind && from.Kind != schema.Opaque:
		return copying, nil
	case from.Number() && floating(to) && from.Kind != schema.Double, from.Kind == schema.Date && to.Kind == schema.Timestamp:
		return conversion(from, to)
	case from.Equal(zonedType):
		return nil, errZoned
	case from.Kind == schema.Binary && to.Text():
		return nil, errors.New("turn the bytes into text with to_hex, to_base64 or from_utf8")
	}
	return nil, fmt.Errorf("write CAST(... AS %s), or declare another type", sqlName(inExpression(to)))
}

// inExpression gives the type to which an expression casts a value for a declared one.
func inExpression(declared schema.Type) schema.Type {
	t := declared
	t.Fields = nil
	for _, f := range declared.Fields {
		t.Fields = append(t.Fields, schema.Field{Name: f.Name, Type: inExpression(f.Type)})
	}
	switch {
	case t.Kind == schema.Timestamp:
		return timestampType
	case t.Text():
		return textType
	}
	return t
}

// sameFields refuses a row whose names are not the struct's, since fields are stored by position.
func sameFields(from, to schema.Type) error {
	if len(from.Fields) != len(to.Fields) {
		return errors.New("give the row one field for each of the struct's")
	}
	for i, f := range from.Fields {
		if f.Name != "" && !schema.SameName(f.Name, to.Fields[i].Name) {
			return fmt.Errorf(
				"the row has %s where the struct has %s; give both the same fields in the same order",
				f.Name,
				to.Fields[i].Name,
			)
		}
	}
	return nil
}

// exactly is a cast between integers and decimals that fails where it would round.
func exactly(from, to schema.Type) kernel {
	cast := betweenNumbers(from, to)
	return func(out *Vector, args []*Vector) {
		cast(out, args)
		dropped := from.Scale - to.Scale
		for row, state := range args[0].States {
			if state != Valid {
				continue
			}
			lost := out.States[row] != Valid
			if !lost && dropped > 0 {
				x, unit := args[0].decimals[row], powerOfTen(dropped)
				lost = divideRounding(x, unit).Mul(unit) != x
			}
			out.States[row] = unless(!lost, doesNotFit)
		}
	}
}
