package expr

import (
	"fmt"
	"math"
	"math/bits"

	"terraform.local/sneeze/internal/schema"
)

func arithmetic(operator string, a, b *node) (*node, error) {
	if !a.typ.Number() || !b.typ.Number() {
		return nil, fmt.Errorf("%s %s %s is not supported; %[2]s takes two numbers (for text, use ||; for dates, date_add and "+
			"date_diff)", sqlName(a.typ), operator, sqlName(b.typ))
	}
	t, _ := common(a.typ, b.typ)
	switch {
	case t.Kind == schema.Decimal:
		return decimalArithmetic(operator, coerce(a, asDecimal(a.typ)), coerce(b, asDecimal(b.typ)))
	case t.Integer():
		return strict(t, integerArithmetic(operator, t), coerce(a, t), coerce(b, t)), nil
	}
	f := floatOperators[operator]
	// A float's result is exact enough as a double that rounding it again gives the same.
	return strict(
		t,
		binary(func(x, y float64) (float64, State) { return narrowed(f(x, y), t), Valid }),
		coerce(a, t),
		coerce(b, t),
	), nil
}

var floatOperators = map[string]func(x, y float64) float64{
	"+": func(x, y float64) float64 { return x + y },
	"-": func(x, y float64) float64 { return x - y },
	"*": func(x, y float64) float64 { return x * y },
	"/": func(x, y float64) float64 { return x / y },
	"%": math.Mod,
}

// narrowed rounds a double to a float, if that is the type.
func narrowed(f float64, t schema.Type) float64 {
	if t.Kind == schema.Float {
		return float64(float32(f))
	}
	return f
}

func leastOf(t schema.Type) int64 { return math.MinInt64 >> (64 - t.Bits()) }

func fits(n, least int64) bool { return n >= least && n <= ^least }

func integerArithmetic(operator string, t schema.Type) kernel {
	least := leastOf(t)
	switch operator {
	case "+":
		return binary(func(x, y int64) (int64, State) {
			sum := x + y
			return sum, unless((x^sum)&(y^sum) >= 0 && fits(sum, least), outOfRange)
		})
	case "-":
		return binary(func(x, y int64) (int64, State) {
			difference := x - y
			return difference, unless((x^y)&(x^difference) >= 0 && fits(difference, least), outOfRange)
		})
	case "*":
		return binary(func(x, y int64) (int64, State) {
			product, ok := multiply(x, y)
			return product, unless(ok && fits(product, least), outOfRange)
		})
	case "/":
		return binary(func(x, y int64) (int64, State) {
			if y == 0 {
				return 0, dividesByZero
			}
			return x / y, unless(x != least || y != -1, unsureRange) // Some versions of Trino let it wrap.
		})
	}
	return binary(func(x, y int64) (int64, State) {
		if y == 0 {
			return 0, remainderOfZero
		}
		return x % y, Valid
	})
}

func multiply(x, y int64) (product int64, ok bool) {
	hi, lo := bits.Mul64(uint64(x), uint64(y))
	signedHi := int64(hi) - x>>63&y - y>>63&x
	return int64(lo), signedHi == int64(lo)>>63
}

func floorDiv(x, divisor int64) int64 {
	if x%divisor < 0 {
		return x/divisor - 1
	}
	return x / divisor
}

func signed(sign string, n *node) (*node, error) {
	t := n.typ
	switch {
	case !t.Number():
		return nil, fmt.Errorf("the sign %s takes a number, and not %s", sign, sqlName(t))
	case sign == "+":
		return n, nil
	case t.Integer():
		// Trino fails on the least number, unless it sees that another sign cancels this one.
		return strict(t, unary(func(x int64) (int64, State) { return -x, unless(x != leastOf(t), unsureRange) }), n), nil
	case floating(t):
		return strict(t, unary(func(x float64) (float64, State) { return -x, Valid }), n), nil
	}
	return strict(t, unary(func(x int128) (int128, State) { return x.Negate(), Valid }), n), nil
}
