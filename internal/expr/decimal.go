package expr

import (
	"errors"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

// small gives a number that an int64 holds, with room to negate it.
func small(x int128) (n int64, ok bool) {
	n = int64(x.LowBits())
	return n, x.HighBits() == n>>63 && n != -1<<63
}

func powerOfTen(n int) int128 { return decimal128.GetScaleMultiplier(n) }

func bigPowerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func hasDigits(x int128, precision int) bool { return x.FitsInPrecision(int32(precision)) }

// fromBig is not ok beyond 38 digits.
func fromBig(x *big.Int) (int128, bool) {
	if x.BitLen() > 127 {
		return int128{}, false
	}
	n := decimal128.FromBigInt(x)
	return n, hasDigits(n, schema.MaxPrecision)
}

// divideBig rounds halves away from zero.
func divideBig(x, y *big.Int) *big.Int {
	quotient, rest := new(big.Int).QuoRem(x, y, new(big.Int))
	if rest.Lsh(rest, 1).CmpAbs(y) >= 0 {
		quotient.Add(quotient, big.NewInt(int64(x.Sign()*y.Sign())))
	}
	return quotient
}

// divideRounding rounds halves away from zero.
func divideRounding(x, y int128) int128 {
	a, smallX := small(x)
	b, smallY := small(y)
	if !smallX || !smallY {
		return decimal128.FromBigInt(divideBig(x.BigInt(), y.BigInt()))
	}
	quotient, rest := a/b, max(a%b, -(a%b))
	if rest >= max(b, -b)-rest {
		quotient += int64(x.Sign() * y.Sign())
	}
	return decimal128.FromI64(quotient)
}

// rescale moves the point right by some places, or left with rounding. It is not ok beyond 38 digits.
func rescale(x int128, places int) (int128, bool) {
	switch {
	case places == 0 || x.Sign() == 0:
		return x, true
	case places < -schema.MaxPrecision:
		return int128{}, true
	case places < 0:
		return divideRounding(x, powerOfTen(-places)), true
	case places >= schema.MaxPrecision || !hasDigits(x, schema.MaxPrecision-places):
		return x, false
	}
	return x.Mul(powerOfTen(places)), true
}

// decimalArithmetic gives each result the precision and scale that Trino 434 does.
func decimalArithmetic(operator string, a, b *node) (*node, error) {
	x, y := a.typ, b.typ
	scale := max(x.Scale, y.Scale)
	switch operator {
	case "*":
		if x.Scale+y.Scale > schema.MaxPrecision {
			return nil, errors.New("the product would have more than 38 decimal places; cast a factor to fewer")
		}
		return strict(decimalOf(x.Precision+y.Precision, x.Scale+y.Scale), binary(multiplyDecimals), a, b), nil
	case "/":
		t := decimalOf(x.Precision+y.Scale+max(y.Scale-x.Scale, 0), scale)
		return strict(
			t,
			binary(func(m, n int128) (int128, State) { return divideDecimals(m, n, scale-x.Scale+y.Scale) }),
			a,
			b,
		), nil
	case "%":
		t := decimalOf(min(x.Precision-x.Scale, y.Precision-y.Scale)+scale, scale)
		return strict(t, aligned(x, y, remainder), a, b), nil
	}
	t := decimalOf(max(x.Precision-x.Scale, y.Precision-y.Scale)+scale+1, scale)
	return strict(t, aligned(x, y, func(m, n int128) (int128, State) {
		if operator == "-" {
			n = n.Negate()
		}
		sum := m.Add(n)
		wrapped := m.Sign() == n.Sign() && sum.Sign() != m.Sign()
		return sum, unless(!wrapped && hasDigits(sum, schema.MaxPrecision), outOfRange)
	}), a, b), nil
}

// aligned first brings two decimals to one scale.
func aligned(x, y schema.Type, f func(m, n int128) (int128, State)) kernel {
	scale := max(x.Scale, y.Scale)
	return binary(func(m, n int128) (int128, State) {
		m, fitsM := rescale(m, scale-x.Scale)
		n, fitsN := rescale(n, scale-y.Scale)
		if !fitsM || !fitsN {
			return m, unsureRange
		}
		return f(m, n)
	})
}

func multiplyDecimals(m, n int128) (int128, State) {
	_, smallM := small(m)
	_, smallN := small(n)
	if smallM && smallN {
		return m.Mul(n), Valid // The product is below 2^126, which has 38 digits.
	}
	product, ok := fromBig(new(big.Int).Mul(m.BigInt(), n.BigInt()))
	return product, unless(ok, outOfRange)
}

func divideDecimals(m, n int128, places int) (int128, State) {
	if n.Sign() == 0 {
		return m, dividesByZero
	}
	if places >= schema.MaxPrecision {
		return m, unsureRange
	}
	if scaled, ok := rescale(m, places); ok {
		return divideRounding(scaled, n), Valid
	}
	quotient, ok := fromBig(divideBig(new(big.Int).Mul(m.BigInt(), bigPowerOfTen(places)), n.BigInt()))
	return quotient, unless(ok, outOfRange)
}

func remainder(m, n int128) (int128, State) {
	if n.Sign() == 0 {
		return m, dividesByZero
	}
	_, rest := m.Div(n)
	return rest, Valid
}

func appendDecimal(b []byte, x int128, scale int) []byte {
	if x.Sign() < 0 {
		b = append(b, '-')
	}
	var digits string
	if n, ok := small(x.Abs()); ok {
		digits = strconv.FormatInt(n, 10)
	} else {
		digits = x.Abs().BigInt().String()
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	b = append(b, digits[:len(digits)-scale]...)
	if scale > 0 {
		b = append(append(b, '.'), digits[len(digits)-scale:]...)
	}
	return b
}
