// Package vector holds batches of whole rows in memory, column by column.
package vector

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// Vector is one column of a batch.
type Vector struct {
	Type  schema.Type
	Nulls []bool
	// Values has an entry for every row of a scalar type. That of a null is arbitrary.
	convert.Values
	// Parts are a struct's fields, row for row, or else all the elements, or all the keys and values, of the batch.
	Parts []*Vector
	// Ends says where in the Parts each row's array or map ends.
	Ends []int
}

// New returns a vector with no rows.
func New(t schema.Type) *Vector { return &Vector{Type: t, Parts: NewBatch(t.Fields)} }

// NewBatch returns an empty vector for each field.
func NewBatch(fields schema.Fields) (batch []*Vector) {
	for _, f := range fields {
		batch = append(batch, New(f.Type))
	}
	return batch
}

// Len counts the rows.
func (v *Vector) Len() int { return len(v.Nulls) }

// Reset removes every row, and keeps the memory.
func (v *Vector) Reset() {
	v.Nulls, v.Ends = v.Nulls[:0], v.Ends[:0]
	v.Values = convert.Values{
		Ints: v.Ints[:0], Floats: v.Floats[:0], Decimals: v.Decimals[:0], Bytes: v.Bytes[:0], Times: v.Times[:0],
	}
	for _, part := range v.Parts {
		part.Reset()
	}
}

// zeros has the zero value of every scalar type.
var zeros = convert.Values{
	Ints: []int64{0}, Floats: []float64{0}, Decimals: []decimal128.Num{{}}, Bytes: [][]byte{nil}, Times: []convert.Time{{}},
}

// maxNarrowPrecision is the most digits of a decimal that convert.Values holds in Ints.
const maxNarrowPrecision = 18

func (v *Vector) wide() bool {
	return v.Type.Kind == schema.Decimal && v.Type.Precision > maxNarrowPrecision
}

func (v *Vector) floating() bool { return v.Type.Kind == schema.Float || v.Type.Kind == schema.Double }

// holdsBytes is false of Iceberg's time, which shows as text and is held as microseconds.
func (v *Vector) holdsBytes() bool {
	return v.Type.Text() && v.Type.Iceberg != schema.TimeOfDay.Raw || v.Type.Kind == schema.Binary
}

// AppendNulls adds so many null rows.
func (v *Vector) AppendNulls(n int) {
	v.Nulls = appendRepeated(v.Nulls, true, n)
	switch {
	case v.Type.Kind == schema.Struct:
		for _, part := range v.Parts {
			part.AppendNulls(n)
		}
	case v.Type.Nested():
		v.Ends = appendRepeated(v.Ends, v.Parts[0].Len(), n)
	default:
		v.appendFirst(zeros, n)
	}
}

// AppendScalar adds so many rows that hold the first of some values. Its bytes are not copied.
func (v *Vector) AppendScalar(value convert.Values, n int) {
	v.Nulls = appendRepeated(v.Nulls, false, n)
	v.appendFirst(value, n)
}

// EndNested adds a row of a nested type, which holds what has been added to the parts since the last one.
func (v *Vector) EndNested() {
	v.Nulls = append(v.Nulls, false)
	if v.Type.Kind != schema.Struct {
		v.Ends = append(v.Ends, v.Parts[0].Len())
	}
}

func (v *Vector) appendFirst(from convert.Values, n int) {
	switch {
	case v.holdsBytes():
		v.Bytes = appendRepeated(v.Bytes, from.Bytes[0], n)
	case v.floating():
		v.Floats = appendRepeated(v.Floats, from.Floats[0], n)
	case v.wide():
		v.Decimals = appendRepeated(v.Decimals, from.Decimals[0], n)
	case v.Type.Kind == schema.Timestamp:
		v.Times = appendRepeated(v.Times, from.Times[0], n)
	default:
		v.Ints = appendRepeated(v.Ints, from.Ints[0], n)
	}
}

func appendRepeated[T any](s []T, value T, n int) []T {
	s = slices.Grow(s, n)
	for range n {
		s = append(s, value)
	}
	return s
}

// Spread gives the rows that Nulls has their values. Present starts with one for each row that is not null.
func (v *Vector) Spread(present convert.Values) {
	switch {
	case v.holdsBytes():
		v.Bytes = spread(v.Bytes, present.Bytes, v.Nulls)
	case v.floating():
		v.Floats = spread(v.Floats, present.Floats, v.Nulls)
	case v.wide():
		v.Decimals = spread(v.Decimals, present.Decimals, v.Nulls)
	case v.Type.Kind == schema.Timestamp:
		v.Times = spread(v.Times, present.Times, v.Nulls)
	default:
		v.Ints = spread(v.Ints, present.Ints, v.Nulls)
	}
}

func spread[T any](out, present []T, nulls []bool) []T {
	if !slices.Contains(nulls, true) {
		return append(out[:0], present[:len(nulls)]...)
	}
	out = slices.Grow(out[:0], len(nulls))[:len(nulls)]
	next := 0
	for row, null := range nulls {
		if !null {
			out[row] = present[next]
			next++
		}
	}
	return out
}

// Span gives the rows of the Parts that hold one row's fields, elements or entries.
func (v *Vector) Span(row int) (start, end int) {
	switch {
	case v.Type.Kind == schema.Struct:
		return row, row + 1
	case row == 0:
		return 0, v.Ends[0]
	}
	return v.Ends[row-1], v.Ends[row]
}

// At gives one value of a scalar type, in the vector's own memory.
func (v *Vector) At(row int) convert.Values {
	switch {
	case v.holdsBytes():
		return convert.Values{Bytes: v.Bytes[row : row+1]}
	case v.floating():
		return convert.Values{Floats: v.Floats[row : row+1]}
	case v.wide():
		return convert.Values{Decimals: v.Decimals[row : row+1]}
	case v.Type.Kind == schema.Timestamp:
		return convert.Values{Times: v.Times[row : row+1]}
	}
	return convert.Values{Ints: v.Ints[row : row+1]}
}

// Find gives the vector of a column, or of a field that lies in structs alone. The path must be one of the fields'.
func Find(fields schema.Fields, batch []*Vector, p schema.Path) (v *Vector) {
	for _, name := range p {
		v = batch[fields.Index(name)]
		fields, batch = v.Type.Fields, v.Parts
	}
	return v
}
