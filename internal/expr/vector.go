package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

type int128 = decimal128.Num

// Vector is a batch of one type, with an entry for every row. The value of a row that is not Valid is arbitrary.
type Vector struct {
	Type   schema.Type
	States []State
	// Parts are a struct's fields, row for row, or else all the elements, or keys and values, that Spans point into.
	// A failure in a part is always the state of the whole row too.
	Parts []*Vector
	Spans []Span

	ints     []int64   // Boolean, integers, Date in days, and Timestamp in microseconds.
	floats   []float64 // Float and Double.
	decimals []int128  // Unscaled.
	bytes    [][]byte  // Text, Binary and JSON.
	// arena backs the texts that are made for this batch. When it grows, earlier ones keep pointing at the old memory.
	arena []byte
}

// Span is the elements of one array or map, from Start up to End.
type Span struct{ Start, End int }

func newVector(t schema.Type) *Vector {
	v := &Vector{Type: t}
	for _, f := range t.Fields {
		v.Parts = append(v.Parts, newVector(f.Type))
	}
	return v
}

// scalar is how values are held.
type scalar interface {
	int64 | float64 | int128 | []byte
}

func valuesOf[T scalar](v *Vector) []T {
	for _, held := range []any{&v.ints, &v.floats, &v.decimals, &v.bytes} {
		if values, ok := held.(*[]T); ok {
			return *values
		}
	}
	return nil
}

// reset starts a new batch of arbitrary content.
func (v *Vector) reset(rows int) {
	v.clear()
	v.resize(rows)
}

func (v *Vector) clear() {
	v.arena = v.arena[:0]
	for _, part := range v.Parts {
		part.clear()
	}
	v.resize(0)
}

// resize keeps the rows that stay.
func (v *Vector) resize(rows int) {
	resize(&v.States, rows)
	switch t := v.Type; {
	case t.Kind == schema.Struct:
		for _, part := range v.Parts {
			part.resize(rows)
		}
	case t.Nested():
		resize(&v.Spans, rows)
	case floating(t):
		resize(&v.floats, rows)
	case t.Kind == schema.Decimal:
		resize(&v.decimals, rows)
	case holdsBytes(t):
		resize(&v.bytes, rows)
	default:
		resize(&v.ints, rows)
	}
}

func resize[T any](s *[]T, n int) { *s = slices.Grow(*s, max(n-len(*s), 0))[:n] }

// extend adds n elements to the array or map in a row, and returns the place of the first.
func (v *Vector) extend(row, n int) int {
	start := len(v.Parts[0].States)
	for _, part := range v.Parts {
		part.resize(start + n)
	}
	v.Spans[row] = Span{start, start + n}
	return start
}

// setState gives a row no value.
func (v *Vector) setState(row int, s State) {
	v.States[row] = s
	if v.Type.Kind == schema.Struct {
		for _, part := range v.Parts {
			part.setState(row, Null)
		}
	}
}

// set copies a row from a vector that holds its values in the same way.
func (v *Vector) set(row int, from *Vector, at int) {
	if from.States[at] != Valid {
		v.setState(row, from.States[at])
		return
	}
	v.States[row] = Valid
	switch {
	case len(v.ints) > 0:
		v.ints[row] = from.ints[at]
	case len(v.bytes) > 0:
		v.bytes[row] = from.bytes[at]
	case len(v.floats) > 0:
		v.floats[row] = from.floats[at]
	case len(v.decimals) > 0:
		v.decimals[row] = from.decimals[at]
	case v.Type.Kind == schema.Struct:
		for i, part := range v.Parts {
			part.set(row, from.Parts[i], at)
		}
	default:
		span := from.Spans[at]
		start := v.extend(row, span.End-span.Start)
		for i, part := range v.Parts {
			for k := range span.End - span.Start {
				part.set(start+k, from.Parts[i], span.Start+k)
			}
		}
	}
}

// keep copies a text into the arena.
func (v *Vector) keep(text string) []byte {
	start := len(v.arena)
	v.arena = append(v.arena, text...)
	return v.arena[start:len(v.arena):len(v.arena)]
}

// liftFailures makes each row fail that has a part that does.
func (v *Vector) liftFailures() {
	for row, state := range v.States {
		if state != Valid {
			continue
		}
		span := Span{row, row + 1}
		if v.Type.Kind != schema.Struct {
			span = v.Spans[row]
		}
		for _, part := range v.Parts {
			for _, inner := range part.States[span.Start:span.End] {
				if inner.Failed() {
					state = max(state, inner.observed())
				}
			}
		}
		if state != Valid {
			v.setState(row, state)
		}
	}
}

// Load starts a batch of a scalar type. Values has one for each row whose definition level is present, and the other
// rows are null. Failures are those among the values that could not be read. Texts are not copied.
func (v *Vector) Load(levels []uint32, present uint32, values convert.Values, failures []convert.Failure) {
	v.reset(len(levels))
	next := 0
	for row, level := range levels {
		switch {
		case level != present:
			v.States[row] = Null
			continue
		case len(failures) > 0 && failures[0].Index == next:
			v.States[row] = Unreadable
			failures = failures[1:]
		default:
			v.States[row] = Valid
			v.load(row, &values, next)
		}
		next++
	}
}

func (v *Vector) load(row int, values *convert.Values, at int) {
	switch kind := v.Type.Kind; {
	case len(v.bytes) > 0:
		v.bytes[row] = values.Bytes[at]
	case len(v.floats) > 0:
		v.floats[row] = values.Floats[at]
	case kind == schema.Decimal && v.Type.Precision > shortPrecision:
		v.decimals[row] = values.Decimals[at]
	case kind == schema.Decimal:
		v.decimals[row] = decimal128.FromI64(values.Ints[at])
	case kind == schema.Timestamp:
		v.ints[row] = values.Times[at].Seconds*microsPerSecond + int64(values.Times[at].Nanos/1000)
	default:
		v.ints[row] = values.Ints[at]
	}
}

// Export sets out to the values of some Valid rows of a scalar type.
func (v *Vector) Export(rows []uint32, out *convert.Values) {
	*out = convert.Values{
		Ints: out.Ints[:0], Floats: out.Floats[:0], Decimals: out.Decimals[:0], Bytes: out.Bytes[:0], Times: out.Times[:0],
	}
	for _, row := range rows {
		switch kind := v.Type.Kind; {
		case len(v.bytes) > 0:
			out.Bytes = append(out.Bytes, v.bytes[row])
		case len(v.floats) > 0:
			out.Floats = append(out.Floats, v.floats[row])
		case kind == schema.Decimal && v.Type.Precision > shortPrecision:
			out.Decimals = append(out.Decimals, v.decimals[row])
		case kind == schema.Decimal:
			out.Ints = append(out.Ints, int64(v.decimals[row].LowBits()))
		case kind == schema.Timestamp:
			seconds := floorDiv(v.ints[row], microsPerSecond)
			out.Times = append(out.Times, convert.Time{Seconds: seconds, Nanos: int32(v.ints[row]-seconds*microsPerSecond) * 1000})
		default:
			out.Ints = append(out.Ints, v.ints[row])
		}
	}
}
