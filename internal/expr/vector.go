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

// setGrown gives a row the text that has been appended to the arena, unless the row has failed.
func (v *Vector) setGrown(row int, grown []byte, state State) {
	v.States[row] = state
	if state == Valid {
		v.arena, v.bytes[row] = grown, grown[len(v.arena):len(grown):len(grown)]
	}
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
	states, next := v.States, 0
	for row, level := range levels {
		switch {
		case level != present:
			states[row] = Null
			continue
		case len(failures) > 0 && failures[0].Index == next:
			states[row], failures = Unreadable, failures[1:]
		default:
			states[row] = Valid
		}
		next++
	}
	switch kind := v.Type.Kind; {
	case len(v.bytes) > 0:
		spread(v.bytes, v.States, values.Bytes, same)
	case len(v.floats) > 0:
		spread(v.floats, v.States, values.Floats, same)
	case kind == schema.Decimal && v.Type.Precision > shortPrecision:
		spread(v.decimals, v.States, values.Decimals, same)
	case kind == schema.Decimal:
		spread(v.decimals, v.States, values.Ints, decimal128.FromI64)
	case kind == schema.Timestamp:
		spread(v.ints, v.States, values.Times, func(t convert.Time) int64 {
			return t.Seconds*microsPerSecond + int64(t.Nanos/1000)
		})
	default:
		spread(v.ints, v.States, values.Ints, same)
	}
}

func same[T any](value T) T { return value }

// spread gives the values in turn to the rows that are not null, passing over those that have failed.
func spread[A, B any](rows []B, states []State, values []A, hold func(A) B) {
	next := 0
	for row, state := range states {
		if state == Valid {
			rows[row] = hold(values[next])
		}
		if state != Null {
			next++
		}
	}
}

// Export sets out to the values of some Valid rows of a scalar type.
func (v *Vector) Export(rows []uint32, out *convert.Values) {
	*out = convert.Values{
		Ints: out.Ints[:0], Floats: out.Floats[:0], Decimals: out.Decimals[:0], Bytes: out.Bytes[:0], Times: out.Times[:0],
	}
	switch kind := v.Type.Kind; {
	case len(v.bytes) > 0:
		gather(&out.Bytes, v.bytes, rows, same)
	case len(v.floats) > 0:
		gather(&out.Floats, v.floats, rows, same)
	case kind == schema.Decimal && v.Type.Precision > shortPrecision:
		gather(&out.Decimals, v.decimals, rows, same)
	case kind == schema.Decimal:
		gather(&out.Ints, v.decimals, rows, func(d int128) int64 { return int64(d.LowBits()) })
	case kind == schema.Timestamp:
		gather(&out.Times, v.ints, rows, func(micros int64) convert.Time {
			seconds := floorDiv(micros, microsPerSecond)
			return convert.Time{Seconds: seconds, Nanos: int32(micros-seconds*microsPerSecond) * 1000}
		})
	default:
		gather(&out.Ints, v.ints, rows, same)
	}
}

func gather[A, B any](out *[]B, values []A, rows []uint32, store func(A) B) {
	resize(out, len(rows))
	gathered := *out
	for i, row := range rows {
		gathered[i] = store(values[row])
	}
}
