package expr

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

var numberFunctions = []Function{
	{Name: "abs", Arguments: "number", Gives: "The number without its sign", bind: bindAbs},
	{
		Name:      "round",
		Arguments: "number[, places]",
		Gives:     "The number with halves rounded away from zero; `places` is a literal",
		bind:      bindRound,
	},
	{Name: "floor", Arguments: "number", Gives: "The whole number at or below it", bind: bindWhole(math.Floor, -1)},
	{
		Name:      "ceiling",
		Alias:     "ceil",
		Arguments: "number",
		Gives:     "The whole number at or above it",
		bind:      bindWhole(math.Ceil, 1),
	},
	{Name: "truncate", Arguments: "number", Gives: "A float or a decimal without its fraction", bind: bindTruncate},
	{Name: "mod", Arguments: "a, b", Gives: "`a % b`", bind: bindMod},
	{Name: "is_nan", Arguments: "number", Gives: "Whether it is NaN",
		bind: form(booleanType, unary(func(f float64) (int64, State) { return truth(math.IsNaN(f)), Valid }), doubleType)},
	{Name: "is_finite", Arguments: "number", Gives: "Whether it is neither NaN nor infinite",
		bind: form(booleanType, unary(func(f float64) (int64, State) { return truth(finite(f)), Valid }), doubleType)},
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func oneNumber(args []*node) bool { return len(args) == 1 && args[0].typ.Number() }

func bindAbs(args []*node) (*node, error) {
	if !oneNumber(args) {
		return nil, errArguments
	}
	t := args[0].typ
	switch {
	case t.Integer():
		return strict(
			t,
			unary(func(x int64) (int64, State) { return max(x, -x), unless(x != leastOf(t), outOfRange) }),
			args...), nil
	case floating(t):
		return strict(t, unary(func(x float64) (float64, State) { return math.Abs(x), Valid }), args...), nil
	}
	return strict(t, unary(func(x int128) (int128, State) { return x.Abs(), Valid }), args...), nil
}

func bindMod(args []*node) (*node, error) {
	if len(args) != 2 {
		return nil, errArguments
	}
	return arithmetic("%", args[0], args[1])
}

// wholeType holds a decimal that has been rounded to a whole number.
func wholeType(t schema.Type) schema.Type { return decimalOf(t.Precision-t.Scale+min(t.Scale, 1), 0) }

// bindWhole rounds in a direction, which is -1 or 1.
func bindWhole(round func(float64) float64, direction int) binder {
	return func(args []*node) (*node, error) {
		if !oneNumber(args) {
			return nil, errArguments
		}
		t := args[0].typ
		switch {
		case t.Integer():
			return args[0], nil
		case floating(t):
			return strict(t, unary(func(x float64) (float64, State) { return round(x), Valid }), args...), nil
		}
		return strict(wholeType(t), unary(func(x int128) (int128, State) {
			whole, rest := x.Div(powerOfTen(t.Scale))
			if rest.Sign() == direction {
				whole = whole.Add(decimal128.FromI64(int64(direction)))
			}
			return whole, Valid
		}), args...), nil
	}
}

func bindTruncate(args []*node) (*node, error) {
	if !oneNumber(args) || args[0].typ.Integer() {
		return nil, errArguments
	}
	t := args[0].typ
	if floating(t) {
		return strict(t, unary(func(x float64) (float64, State) { return math.Trunc(x), Valid }), args...), nil
	}
	return strict(decimalOf(max(t.Precision-t.Scale, 1), 0), unary(func(x int128) (int128, State) {
		whole, _ := x.Div(powerOfTen(t.Scale))
		return whole, Valid
	}), args...), nil
}

func bindRound(args []*node) (*node, error) {
	if len(args) == 0 || len(args) > 2 || !args[0].typ.Number() {
		return nil, errArguments
	}
	t, places := args[0].typ, int64(0)
	if len(args) == 2 {
		var ok bool
		if args[1].typ.Kind == schema.Int {
			places, ok = constantValue[int64](args[1])
		}
		if !ok || max(places, -places) > shortPrecision || places < 0 && floating(t) {
			return nil, errors.New("the places of round must be a literal from -18 to 18, and from 0 for a float or a double")
		}
	}
	switch {
	case floating(t):
		return strict(t, roundFloat(t, math.Pow10(int(places))), args[0]), nil
	case t.Integer():
		return strict(t, roundInteger(t, int(places)), args[0]), nil
	case len(args) == 1:
		return strict(
			wholeType(t),
			unary(func(x int128) (int128, State) { return divideRounding(x, powerOfTen(t.Scale)), Valid }),
			args[0],
		), nil
	}
	return strict(decimalOf(t.Precision+1, t.Scale), roundDecimal(t, int(places)), args[0]), nil
}

// roundFloat scales, rounds and scales back in floating point, as Trino does. So 1.005 rounds to 1.0.
func roundFloat(t schema.Type, factor float64) kernel {
	return unary(func(x float64) (float64, State) {
		if !finite(x) {
			return x, Valid
		}
		scaled := float64(math.Abs(x) * factor)
		rounded := narrowed(math.Round(scaled)/factor, t)
		if x < 0 {
			rounded = -rounded
		}
		return rounded, unless(scaled < 1<<63, unsureRange)
	})
}

func roundInteger(t schema.Type, places int) kernel {
	factor := powerOfTen(max(-places, 0))
	return unary(func(x int64) (int64, State) {
		rounded, ok := small(divideRounding(decimal128.FromI64(x), factor).Mul(factor))
		return rounded, unless(places >= 0 || ok && fits(rounded, leastOf(t)), unsureRange)
	})
}

func roundDecimal(t schema.Type, places int) kernel {
	dropped := max(t.Scale-places, 0)
	return unary(func(x int128) (int128, State) {
		if dropped > t.Precision {
			return int128{}, Valid
		}
		rounded := divideRounding(x, powerOfTen(dropped)).Mul(powerOfTen(dropped))
		if dropped == t.Precision && rounded.Sign() != 0 {
			return rounded, unsureRange // Trino gives 0 where every digit is rounded away, even for 0.9.
		}
		return rounded, unless(hasDigits(rounded, schema.MaxPrecision), outOfRange)
	})
}
