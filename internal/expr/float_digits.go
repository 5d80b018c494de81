package expr

import (
	"bytes"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

// Trino turns a float or a double into a decimal or a text through Java's spelling of it. Before version 19, Java's is
// not always the shortest. It is certain only for a number that few digits identify, and that is neither huge nor tiny.

// sureDigits is how many significant digits every spelling of a number agrees on.
func sureDigits(t schema.Type) int {
	if t.Kind == schema.Float {
		return 6
	}
	return 15
}

// numeral is the shortest spelling of a finite number: its digits, and the power of ten of the first.
type numeral struct {
	digits   []byte
	exponent int
	sure     bool // Java spells it the same.
}

func numeralOf(room []byte, f float64, t schema.Type) numeral {
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], math.Abs(f), 'e', -1, floatBits(t)), []byte("e"))
	n := numeral{digits: mantissa[:1]}
	n.exponent, _ = strconv.Atoi(string(power))
	if len(mantissa) > 2 {
		n.digits = append(n.digits, mantissa[2:]...)
	}
	n.sure = len(n.digits) <= sureDigits(t) && n.exponent <= sureDigits(t) && n.exponent > -30
	return n
}

func floatToDecimal(f float64, from, to *schema.Type) (int128, State) {
	if !finite(f) {
		return int128{}, doesNotCast
	}
	// A double that is well clear of a half rounds the same way however it is spelt, which saves spelling it.
	scaled := f * math.Pow10(to.Scale)
	if whole := math.Round(scaled); from.Kind == schema.Double && math.Abs(scaled) < 1e13 && math.Abs(scaled-whole) < 0.49 {
		x := decimal128.FromI64(int64(whole))
		return x, unless(hasDigits(x, to.Precision), outOfRange)
	}
	var room [32]byte
	n := numeralOf(room[:], f, *from)
	x, state := digitsToDecimal(n.digits, n.exponent+1-len(n.digits), *to)
	if f < 0 {
		x = x.Negate()
	}
	// Any spelling rounds alike if the digit that decides is among the sure ones, or if the number is far too large.
	kept := n.exponent + 1 + to.Scale
	if !n.sure && kept >= sureDigits(*from) && kept <= to.Precision+1 {
		return x, unsureDigits
	}
	return x, state
}

// appendScientific spells a number as a cast to varchar does, such as 1.5E0.
func appendScientific(b []byte, f float64, t schema.Type) ([]byte, State) {
	if math.IsNaN(f) {
		return append(b, "NaN"...), Valid
	}
	if math.Signbit(f) {
		b = append(b, '-')
	}
	switch {
	case f == 0:
		return append(b, "0E0"...), Valid
	case math.IsInf(f, 0):
		return append(b, "Infinity"...), Valid
	}
	var room [32]byte
	n := numeralOf(room[:], f, t)
	b = append(append(b, n.digits[0], '.'), n.digits[1:]...)
	if len(n.digits) == 1 {
		b = append(b, '0')
	}
	return strconv.AppendInt(append(b, 'E'), int64(n.exponent), 10), unless(n.sure, unsureDigits)
}

// appendJavaDouble spells a finite number as Double.toString does.
func appendJavaDouble(b []byte, f float64) ([]byte, State) {
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		return appendScientific(b, f, doubleType)
	}
	places := -1
	if f == math.Trunc(f) {
		places = 1
	}
	var room [32]byte
	return strconv.AppendFloat(b, f, 'f', places, 64), unless(numeralOf(room[:], f, doubleType).sure, unsureDigits)
}
