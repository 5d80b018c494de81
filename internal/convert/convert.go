// Package convert casts scalar values from one type to another. A value converts exactly or is refused with a reason.
package convert

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

// Time is an instant, counted from 1970-01-01 00:00:00. Nanos is 0 to 999,999,999, before 1970 too.
type Time struct {
	Seconds int64
	Nanos   int32
}

// Values is a batch of values, none of them null. Their type decides which one slice is in use.
type Values struct {
	Ints     []int64          // Boolean (0 or 1), integers (a uint64 as its bits), Date (days), Decimal to 18 digits (unscaled).
	Floats   []float64        // Float and Double.
	Decimals []decimal128.Num // Decimal of more than 18 digits (unscaled).
	Bytes    [][]byte         // String, Varchar, Char and Binary.
	Times    []Time           // Timestamp.
}

// Failure is one value that did not convert.
type Failure struct {
	Index  int
	Reason string // A fixed phrase that completes "the value ...". It never holds the value.
	Length int    // In characters, of a text that is too long.
}

const (
	outOfRange     = "is outside the type's range"
	tooManyPlaces  = "has more decimal places than the type holds"
	tooManyDigits  = "has more significant digits than the type holds"
	notWhole       = "is not a whole number"
	notFinite      = "is NaN or infinite"
	notZeroOrOne   = "is neither 0 nor 1"
	notBoolean     = "is not one of true, false, t, f, yes, no, y, n, 1 and 0"
	notNumber      = "is not a number"
	hasComma       = "is ambiguous: a comma may mark thousands or decimals"
	numberTooLong  = "is a number of more than 1,100 characters, or with an exponent beyond 9,999"
	blank          = "is empty or blank, which is not the same as null"
	tooLong        = "has more characters than the type holds"
	notUTF8        = "is not valid UTF-8"
	notTime        = "is not a date or time spelt like 2024-03-04 or 2024-03-04 05:06:07"
	noSuchTime     = "names a day, time or zone offset that does not exist"
	ambiguousDate  = "is ambiguous: without a four-digit year first, the order of day and month is unknown"
	ambiguousZone  = "is ambiguous: it ends in a word, and only Z, UTC, GMT or an offset such as +01:00 fixes the time"
	notMidnight    = "has a time of day other than midnight UTC"
	finerThanMicro = "is finer than a microsecond"
	notNull        = "is not null"
)

// maxNarrowPrecision is the most digits that an int64 always holds.
const maxNarrowPrecision = 18

// Caster converts batches between one pair of types. It keeps buffers, so each goroutine needs its own.
type Caster struct {
	from, to  schema.Type
	scaling   scaling
	calendars Calendars
	spelt     []byte // Backs the last batch's out.Bytes.
	scratch   []byte
	// digits and otherDigits back the two numerals that one comparison needs.
	digits, otherDigits []byte
	// widener, if set, first brings the values to the type from, in widened.
	widener *Caster
	widened Values
}

// New returns a Caster for any pair that schema.Classify does not call Impossible. Values come as from.ReadAs.
func New(from, to schema.Type) (*Caster, error) {
	for _, t := range []schema.Type{from, to} {
		if t.Kind == schema.Decimal && (t.Precision < 1 || t.Precision > schema.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision) {
			return nil, fmt.Errorf("%s cannot be converted: precision is 1 to %d, and scale 0 to the precision", t, schema.MaxPrecision)
		}
	}
	if schema.Classify(from, to) == schema.Impossible {
		return nil, fmt.Errorf("no value of type %s converts to %s", from, to.Declaration())
	}
	if to.Kind != schema.Opaque {
		from = from.ReadAs()
	}
	c := &Caster{from: from, to: to}
	if exact(to) {
		c.scaling = newScaling(from.Scale, to)
	}
	return c, nil
}

// NewVia is New for values that are first widened to another type, unless via is nil.
func NewVia(from schema.Type, via *schema.Type, to schema.Type) (*Caster, error) {
	if via == nil {
		return New(from, to)
	}
	if !from.Number() || schema.Classify(from, *via) != schema.Widening {
		return nil, fmt.Errorf("%s is no wider number type than %s", via, from)
	}
	c, err := New(*via, to)
	if err == nil {
		c.widener, err = New(from, *via)
	}
	return c, err
}

// Cast converts a batch into out, whose slices it reuses and which must not share them with in. Each failure leaves a
// zero value. out.Bytes points into in.Bytes or into the Caster, and is valid until the next call.
func (c *Caster) Cast(in Values, out *Values) []Failure {
	if c.widener != nil {
		// Widening fails only where a file holds more than its own type allows.
		failures := slices.Concat(c.widener.cast(in, &c.widened), c.cast(c.widened, out))
		slices.SortStableFunc(failures, func(a, b Failure) int { return a.Index - b.Index })
		return slices.CompactFunc(failures, func(a, b Failure) bool { return a.Index == b.Index })
	}
	failures := c.cast(in, out)
	if c.calendars != (Calendars{}) {
		return c.withAmbiguous(failures, in, *out)
	}
	return failures
}

func (c *Caster) cast(in Values, out *Values) []Failure {
	*out = Values{out.Ints[:0], out.Floats[:0], out.Decimals[:0], out.Bytes[:0], out.Times[:0]}
	switch {
	case c.from.Kind == schema.Void:
		return c.refuseAll(in, out)
	case c.to.Restricted():
		return c.toRestricted(in, out)
	case exact(c.to):
		return c.toExact(in, out)
	case floating(c.to):
		return each(in.count(c.from), &out.Floats, c.floatsOf(in))
	case holdsBytes(c.to):
		c.spelt = c.spelt[:0]
		return c.withLengths(each(in.count(c.from), &out.Bytes, c.bytesOf(in)), in)
	case c.to.Kind == schema.Date:
		return each(in.count(c.from), &out.Ints, then(c.timesOf(in), dayOf))
	case c.to.Kind == schema.Timestamp:
		return each(in.count(c.from), &out.Times, then(c.timesOf(in), inMicroseconds))
	}
	// A nested or opaque type converts only to itself.
	*out = Values{
		append(out.Ints, in.Ints...), append(out.Floats, in.Floats...), append(out.Decimals, in.Decimals...),
		append(out.Bytes, in.Bytes...), append(out.Times, in.Times...),
	}
	return nil
}

// refuseAll handles a column that should hold only nulls, in whichever slice its values came.
func (c *Caster) refuseAll(in Values, out *Values) []Failure {
	n := len(in.Ints) + len(in.Floats) + len(in.Decimals) + len(in.Bytes) + len(in.Times)
	switch {
	case floating(c.to):
		return each(n, &out.Floats, refuse)
	case wide(c.to):
		return each(n, &out.Decimals, refuse)
	case holdsBytes(c.to):
		return each(n, &out.Bytes, refuse)
	case c.to.Kind == schema.Timestamp:
		return each(n, &out.Times, refuse)
	}
	return each(n, &out.Ints, refuse)
}

func refuse[T any](int) (zero T, reason string) { return zero, notNull }

// Parse reads one value, such as a fill, by the rules for converting a string.
func Parse(text string, to schema.Type) (Values, error) {
	return castOne(Values{Bytes: [][]byte{[]byte(text)}}, schema.Type{Kind: schema.String}, to)
}

// Text converts a value of type from that is held as text, such as a partition's, to its canonical text as type to.
func Text(text string, from, to schema.Type) (string, error) {
	v, err := Parse(text, from)
	if err != nil {
		return "", err
	}
	if v, err = castOne(v, from, to); err != nil {
		return "", err
	}
	if v, err = castOne(v, to, schema.Type{Kind: schema.String}); err != nil {
		return "", err
	}
	return string(v.Bytes[0]), nil
}

func castOne(in Values, from, to schema.Type) (Values, error) {
	c, err := New(from, to)
	if err != nil {
		return Values{}, err
	}
	var out Values
	if failures := c.Cast(in, &out); len(failures) > 0 {
		return Values{}, errors.New("as " + to.Declaration() + ", the value " + failures[0].Reason)
	}
	return out, nil
}

// source gives the value at an index of a batch, or the reason that there is none.
type source[T any] func(i int) (value T, reason string)

func then[A, B any](first source[A], next func(A) (B, string)) source[B] {
	return func(i int) (zero B, reason string) {
		v, reason := first(i)
		if reason != "" {
			return zero, reason
		}
		return next(v)
	}
}

func each[T any](n int, out *[]T, at source[T]) (failures []Failure) {
	values := resize(out, n)
	for i := range values {
		v, reason := at(i)
		if reason != "" {
			var zero T
			v, failures = zero, append(failures, Failure{Index: i, Reason: reason})
		}
		values[i] = v
	}
	return failures
}

func resize[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

func (v *Values) count(t schema.Type) int {
	switch {
	case floating(t):
		return len(v.Floats)
	case wide(t):
		return len(v.Decimals)
	case holdsBytes(t):
		return len(v.Bytes)
	case t.Kind == schema.Timestamp:
		return len(v.Times)
	}
	return len(v.Ints)
}

// exact reports whether t holds scaled whole numbers. A boolean counts as the numbers 0 and 1.
func exact(t schema.Type) bool {
	return t.Integer() || t.Kind == schema.Decimal || t.Kind == schema.Boolean
}

func wide(t schema.Type) bool       { return t.Kind == schema.Decimal && t.Precision > maxNarrowPrecision }
func floating(t schema.Type) bool   { return t.Kind == schema.Float || t.Kind == schema.Double }
func holdsBytes(t schema.Type) bool { return t.Text() || t.Kind == schema.Binary }
func isUint64(t schema.Type) bool   { return t.Unsigned && t.Kind == schema.BigInt }
