package convert

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

type int128 = decimal128.Num

// scaling takes unscaled numbers to an integer, decimal or boolean type. The range checked is always the target's,
// since a file can hold values beyond its own declared precision.
type scaling struct {
	shift           int    // How many places the point moves right.
	factor          int128 // 10 to the shift, or 1 where the shift is negative.
	least, most     int128 // The target's range.
	low, high       int128 // The numbers that stay in range when multiplied by factor.
	tooBig, tooFine string
}

func newScaling(fromScale int, to schema.Type) scaling {
	s := scaling{shift: to.Scale - fromScale, tooBig: outOfRange, tooFine: notWhole}
	switch {
	case to.Kind == schema.Boolean:
		s.most, s.tooBig, s.tooFine = decimal128.FromI64(1), notZeroOrOne, notZeroOrOne
	case to.Kind == schema.Decimal:
		s.most = decimal128.GetScaleMultiplier(to.Precision).Sub(decimal128.FromI64(1))
		s.least, s.tooFine = s.most.Negate(), tooManyPlaces
	case to.Unsigned:
		s.most = decimal128.FromU64(math.MaxUint64 >> (64 - to.Bits()))
	default:
		most := int64(math.MaxInt64) >> (64 - to.Bits())
		s.least, s.most = decimal128.FromI64(-most-1), decimal128.FromI64(most)
	}
	up := max(s.shift, 0)
	s.factor = decimal128.GetScaleMultiplier(up)
	s.low, _ = dropDigits(s.least, up)
	s.high, _ = dropDigits(s.most, up)
	return s
}

func (c *Caster) toExact(in Values, out *Values) []Failure {
	fromInt64 := exact(c.from) && !wide(c.from) && !isUint64(c.from)
	switch {
	case fromInt64 && c.scaling.shift >= 0 && wide(c.to):
		return c.scaling.intsToDecimals(in.Ints, resize(&out.Decimals, len(in.Ints)))
	case fromInt64 && c.scaling.shift >= 0:
		return c.scaling.intsToInts(in.Ints, resize(&out.Ints, len(in.Ints)))
	case wide(c.from) && c.scaling.shift >= 0 && wide(c.to):
		return c.scaling.decimalsToDecimals(in.Decimals, resize(&out.Decimals, len(in.Decimals)))
	case wide(c.to):
		return each(in.count(c.from), &out.Decimals, c.exactsOf(in))
	}
	return each(in.count(c.from), &out.Ints, then(c.exactsOf(in), func(v int128) (int64, string) { return int64(v.LowBits()), "" }))
}

// The next three loops carry the common widenings, so they make no call for a value that fits.

func (s *scaling) intsToInts(in, out []int64) (failures []Failure) {
	low, high, factor := clamp(s.low), clamp(s.high), int64(s.factor.LowBits())
	for i, v := range in {
		if v < low || v > high {
			v, failures = 0, append(failures, Failure{Index: i, Reason: s.tooBig})
		}
		out[i] = v * factor
	}
	return failures
}

func (s *scaling) intsToDecimals(in []int64, out []int128) (failures []Failure) {
	low, high, factor := clamp(s.low), clamp(s.high), s.factor
	for i, v := range in {
		if v < low || v > high {
			v, failures = 0, append(failures, Failure{Index: i, Reason: s.tooBig})
		}
		out[i] = multiply(decimal128.New(v>>63, uint64(v)), factor)
	}
	return failures
}

func (s *scaling) decimalsToDecimals(in, out []int128) (failures []Failure) {
	low, high, factor := s.low, s.high, s.factor
	for i, v := range in {
		if !within(v, low, high) {
			v, failures = int128{}, append(failures, Failure{Index: i, Reason: s.tooBig})
		}
		out[i] = multiply(v, factor)
	}
	return failures
}

// exactsOf gives each value unscaled, as the target holds it.
func (c *Caster) exactsOf(in Values) source[int128] {
	switch {
	case exact(c.from):
		return then(c.unscaled(in), c.scaling.rescale)
	case floating(c.from):
		return func(i int) (int128, string) { return c.floatToExact(in.Floats[i]) }
	case c.to.Kind == schema.Boolean:
		return func(i int) (int128, string) { return parseBoolean(in.Bytes[i]) }
	}
	return func(i int) (int128, string) { return c.textToExact(in.Bytes[i]) }
}

// unscaled reads a batch of an exact type as it is stored.
func (c *Caster) unscaled(in Values) source[int128] {
	switch {
	case wide(c.from):
		return func(i int) (int128, string) { return in.Decimals[i], "" }
	case isUint64(c.from):
		return func(i int) (int128, string) { return decimal128.FromU64(uint64(in.Ints[i])), "" }
	}
	return func(i int) (int128, string) { return decimal128.FromI64(in.Ints[i]), "" }
}

func (s *scaling) rescale(v int128) (int128, string) {
	if s.shift < 0 {
		var onlyZeros bool
		if v, onlyZeros = dropDigits(v, -s.shift); !onlyZeros {
			return v, s.tooFine
		}
	}
	if !within(v, s.low, s.high) {
		return v, s.tooBig
	}
	return multiply(v, s.factor), ""
}

func (c *Caster) textToExact(text []byte) (v int128, reason string) {
	n, reason := parseNumeral(text, &c.digits)
	if reason != "" || len(n.digits) == 0 {
		return v, reason
	}
	zeros := n.exponent + c.to.Scale
	switch {
	case zeros < 0:
		return v, c.scaling.tooFine
	case len(n.digits)+zeros > schema.MaxPrecision:
		return v, c.scaling.tooBig
	}
	for _, d := range n.digits {
		v = multiply(v, decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(d - '0')))
	}
	if v = multiply(v, decimal128.GetScaleMultiplier(zeros)); n.negative {
		v = v.Negate()
	}
	if !within(v, c.scaling.least, c.scaling.most) {
		return v, c.scaling.tooBig
	}
	return v, ""
}

// multiply wraps on overflow; callers check the range first.
func multiply(a, b int128) int128 {
	hi, lo := bits.Mul64(a.LowBits(), b.LowBits())
	return decimal128.New(int64(hi)+a.HighBits()*int64(b.LowBits())+int64(a.LowBits())*b.HighBits(), lo)
}

func within(v, low, high int128) bool { return !v.Less(low) && !high.Less(v) }

func clamp(v int128) int64 {
	switch {
	case v.HighBits() == int64(v.LowBits())>>63:
		return int64(v.LowBits())
	case v.HighBits() < 0:
		return math.MinInt64
	}
	return math.MaxInt64
}

// dropDigits divides by 10 to the n, towards zero.
func dropDigits(v int128, n int) (quotient int128, onlyZeros bool) {
	quotient, onlyZeros = v.Abs(), true
	for ; n > 0; n -= maxNarrowPrecision {
		var rest uint64
		quotient, rest = divide(quotient, min(n, maxNarrowPrecision))
		onlyZeros = onlyZeros && rest == 0
	}
	if v.HighBits() < 0 {
		quotient = quotient.Negate()
	}
	return quotient, onlyZeros
}

// divide splits the last n digits, 18 at most, from a number read as unsigned.
func divide(v int128, n int) (quotient int128, rest uint64) {
	divisor, hi := decimal128.GetScaleMultiplier(n).LowBits(), uint64(v.HighBits())
	lo, rest := bits.Div64(hi%divisor, v.LowBits(), divisor)
	return decimal128.New(int64(hi/divisor), lo), rest
}
