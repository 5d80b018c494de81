package expr

import (
	"bytes"
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// fromText gives nil for a type that text does not cast to.
func fromText(to schema.Type) kernel {
	switch {
	case to.Kind == schema.Varchar:
		return unary(func(s []byte) ([]byte, State) { return s[:offsetOf(s, int64(to.Length))], Valid })
	case to.Kind == schema.String || to.Kind == schema.Binary:
		return copying
	case to.Kind == schema.Boolean:
		return unary(textToBoolean)
	case to.Integer():
		return unary(func(s []byte) (int64, State) { return textToInteger(s, to) })
	case floating(to):
		return unary(func(s []byte) (float64, State) { return textToFloat(s, to) })
	case to.Kind == schema.Decimal:
		return unary(func(s []byte) (int128, State) { return textToDecimal(s, to) })
	case to.Kind == schema.Date:
		return unary(textToDate)
	case to.Kind == schema.Timestamp:
		return unary(func(s []byte) (int64, State) { return textToTimestamp(s, to.Precision) })
	}
	return nil
}

// javaTrim takes off spaces and control characters, as String.trim does.
func javaTrim(s []byte) []byte { return bytes.TrimFunc(s, func(r rune) bool { return r <= ' ' }) }

// notNumber is the state of a text that is no number to us. Java also reads the digits of other scripts.
func notNumber(s []byte) State {
	if bytes.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf && unicode.IsDigit(r) }) {
		return unsureSpelling
	}
	return doesNotCast
}

func textToBoolean(s []byte) (int64, State) {
	if len(s) > len("false") || !convert.ASCII(s) {
		return 0, doesNotCast
	}
	switch string(bytes.ToLower(s)) {
	case "t", "true", "1":
		return 1, Valid
	case "f", "false", "0":
		return 0, Valid
	}
	return 0, doesNotCast
}

func textToInteger(s []byte, to schema.Type) (int64, State) {
	n, err := strconv.ParseInt(string(javaTrim(s)), 10, to.Bits())
	if err != nil {
		return 0, notNumber(s)
	}
	return n, unpadded(s)
}

// unpadded refuses spaces around an integer or a decimal. Trino 434 fails on them, and later versions do not.
func unpadded(s []byte) State { return unless(len(javaTrim(s)) == len(s), unsureSpelling) }

// scanner reads numbers and times from the front of a text.
type scanner struct{ rest []byte }

func (s *scanner) take(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// negative takes a sign, if there is one.
func (s *scanner) negative() bool { return !s.take('+') && s.take('-') }

// digits takes as many as there are, up to a limit.
func (s *scanner) digits(limit int) []byte {
	n := 0
	for n < min(len(s.rest), limit) && s.rest[n]-'0' <= 9 {
		n++
	}
	digits := s.rest[:n]
	s.rest = s.rest[n:]
	return digits
}

// valueOf reads at most 18 digits.
func valueOf(digits []byte) (n int) {
	for _, d := range digits {
		n = n*10 + int(d-'0')
	}
	return n
}

// writtenNumber is a text such as -1.5e3.
type writtenNumber struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

// number is not ok unless a number comes first. An exponent of more than four digits is left unread.
func (s *scanner) number() (n writtenNumber, ok bool) {
	n.negative = s.negative()
	n.whole = s.digits(math.MaxInt)
	if s.take('.') {
		n.fraction = s.digits(math.MaxInt)
	}
	ok = len(n.whole)+len(n.fraction) > 0
	if !s.take('e') && !s.take('E') {
		return n, ok
	}
	negative := s.negative()
	digits := s.digits(4)
	n.exponent = valueOf(digits)
	if negative {
		n.exponent = -n.exponent
	}
	return n, ok && len(digits) > 0
}

func textToFloat(text []byte, to schema.Type) (float64, State) {
	text = javaTrim(text)
	s := scanner{text}
	_, ok := s.number()
	word := scanner{text}
	word.negative()
	switch {
	case ok && len(s.rest) == 0, string(word.rest) == "Infinity":
		f, _ := strconv.ParseFloat(string(text), floatBits(to)) // One that is out of range is infinite, as in Java.
		return f, Valid
	case string(word.rest) == "NaN":
		return math.NaN(), Valid
	case ok && bytes.ContainsAny(s.rest[:1], "dDfFxX0123456789"): // Java takes 1d, 1f and hexadecimal.
		return 0, unsureSpelling
	}
	return 0, doesNotCast
}

func textToDecimal(text []byte, to schema.Type) (int128, State) {
	s := scanner{javaTrim(text)}
	n, ok := s.number()
	switch {
	case ok && len(s.digits(1)) > 0:
		return int128{}, unsureSpelling
	case !ok || len(s.rest) > 0:
		return int128{}, notNumber(text)
	}
	var room [2 * schema.MaxPrecision]byte
	x, state := digitsToDecimal(append(append(room[:0], n.whole...), n.fraction...), n.exponent-len(n.fraction), to)
	if n.negative {
		x = x.Negate()
	}
	return x, max(state, unpadded(text))
}

// digitsToDecimal rounds digits times a power of ten, halves up.
func digitsToDecimal(digits []byte, exponent int, to schema.Type) (x int128, state State) {
	digits = bytes.TrimLeft(digits, "0")
	kept := len(digits) + exponent + to.Scale
	switch {
	case len(digits) == 0 || kept < 0:
		return x, Valid
	case kept > to.Precision:
		return x, outOfRange
	}
	for rest := digits[:min(kept, len(digits))]; len(rest) > 0; {
		n := min(len(rest), 9)
		x = x.Mul(powerOfTen(n)).Add(decimal128.FromI64(int64(valueOf(rest[:n]))))
		rest = rest[n:]
	}
	if kept >= len(digits) {
		return x.Mul(powerOfTen(kept - len(digits))), Valid
	}
	x = x.Add(decimal128.FromI64(truth(digits[kept] >= '5')))
	return x, unless(hasDigits(x, to.Precision), outOfRange)
}
