package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// coerce converts a node as Trino does without a cast. The caller has found that it can.
func coerce(n *node, to schema.Type) *node {
	if n.typ.Equal(to) || n.typ.Text() && to.Kind == schema.String {
		return n
	}
	run, _ := conversion(n.typ, to)
	return strict(to, run, n)
}

// unify brings nodes to their common type.
func unify(nodes ...*node) ([]*node, error) {
	var t schema.Type
	for _, n := range nodes {
		var ok bool
		if t, ok = common(t, n.typ); !ok {
			return nil, fmt.Errorf("these have no common type: %s; cast one of them", typeNames(nodes))
		}
	}
	return each(nodes, func(n *node) (*node, error) { return coerce(n, t), nil })
}

func conditions(nodes ...*node) ([]*node, error) {
	return each(nodes, func(n *node) (*node, error) {
		if n.typ.Kind != schema.Boolean && n.typ.Kind != schema.Void {
			return nil, fmt.Errorf("a condition must be a boolean, and not %s", sqlName(n.typ))
		}
		return coerce(n, booleanType), nil
	})
}

// connective is AND or OR, as the value that decides it.
type connective int64

const (
	and connective = 0
	or  connective = 1
)

func connect(c connective, terms []*node) (*node, error) {
	if len(terms) == 1 {
		return terms[0], nil
	}
	terms, err := conditions(terms...)
	if err != nil {
		return nil, err
	}
	// Trino may distribute AND over OR, or the reverse, and so evaluate an inner condition that its neighbour guards.
	var inner []*node
	for _, term := range terms {
		inner = append(inner, term.conditions...)
	}
	all := slices.Concat(terms, inner)
	n := operation(booleanType, func(out *Vector, args []*Vector) {
		for row := range out.States {
			out.ints[row], out.States[row] = c.decide(args[:len(terms)], row)
			if failure := failureOf(args[len(terms):], row); failure != Valid {
				out.States[row] = max(failure, unsureOrder)
			}
		}
	}, all...)
	n.conditions = all
	return n, nil
}

// decide goes from left to right. Trino may skip a term that fails if a later one decides.
func (c connective) decide(terms []*Vector, row int) (int64, State) {
	state := Valid
	for _, term := range terms {
		if term.States[row] != Valid || term.ints[row] != int64(c) {
			state = max(state, term.States[row].observed())
			continue
		}
		if state.Failed() {
			return 0, max(state, unsureOrder)
		}
		return int64(c), Valid
	}
	return 1 - int64(c), state
}

func negate(n *node) (*node, error) {
	args, err := conditions(n)
	if err != nil {
		return nil, err
	}
	negated := strict(booleanType, unary(func(b int64) (int64, State) { return 1 - b, Valid }), args...)
	negated.conditions = n.conditions
	return negated, nil
}

// unordered is the order of NaN and any number.
const unordered = 2

// order compares one row of two vectors of an ordered type.
func order(a, b *Vector, row int) int {
	switch {
	case len(a.ints) > 0:
		return cmp.Compare(a.ints[row], b.ints[row])
	case len(a.bytes) > 0:
		return bytes.Compare(a.bytes[row], b.bytes[row])
	case len(a.decimals) > 0:
		return a.decimals[row].Cmp(b.decimals[row])
	case math.IsNaN(a.floats[row]) || math.IsNaN(b.floats[row]):
		return unordered
	}
	return cmp.Compare(a.floats[row], b.floats[row])
}

// comparisons gives the orders for which each operator holds.
var comparisons = map[string][]int{
	"=": {0}, "<>": {-1, 1, unordered}, "!=": {-1, 1, unordered}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1},
}

func comparands(nodes ...*node) ([]*node, error) {
	nodes, err := unify(nodes...)
	if err == nil && !ordered(nodes[0].typ) {
		err = fmt.Errorf("values of type %s cannot be compared", sqlName(nodes[0].typ))
	}
	return nodes, err
}

func compare(operator string, a, b *node) (*node, error) {
	args, err := comparands(a, b)
	if err != nil {
		return nil, err
	}
	holds := comparisons[operator]
	return strict(booleanType, func(out *Vector, args []*Vector) {
		for row, state := range out.States {
			if state == Valid {
				out.ints[row] = truth(slices.Contains(holds, order(args[0], args[1], row)))
			}
		}
	}, args...), nil
}

// failureOf is the greatest failure in a row of some vectors, or Valid.
func failureOf(args []*Vector, row int) State {
	failure := Valid
	for _, arg := range args {
		if arg.States[row].Failed() {
			failure = max(failure, arg.States[row].observed())
		}
	}
	return failure
}

func isNull(n *node) *node {
	return operation(booleanType, func(out *Vector, args []*Vector) {
		for row, state := range args[0].States {
			out.ints[row], out.States[row] = truth(state == Null), failureOf(args, row)
		}
	}, n)
}

func distinct(a, b *node) (*node, error) {
	args, err := comparands(a, b)
	if err != nil {
		return nil, err
	}
	return operation(booleanType, func(out *Vector, args []*Vector) {
		a, b := args[0], args[1]
		for row := range out.States {
			out.States[row] = Valid
			switch failure := failureOf(args, row); {
			case failure != Valid: // Trino skips a side whose type cannot hold the other's value.
				out.States[row] = max(failure, unsureOrder)
			case a.States[row] != Valid || b.States[row] != Valid:
				out.ints[row] = truth(a.States[row] != b.States[row])
			case floating(a.Type):
				out.ints[row] = truth(cmp.Compare(a.floats[row], b.floats[row]) != 0) // Here NaN is the same as NaN.
			default:
				out.ints[row] = truth(order(a, b, row) != 0)
			}
		}
	}, args...), nil
}

// equalities compares a value with each of a list, in the type that all have in common.
func equalities(value *node, list []*node) ([]*node, error) {
	all, err := comparands(append([]*node{value}, list...)...)
	if err != nil {
		return nil, err
	}
	return each(all[1:], func(item *node) (*node, error) { return compare("=", all[0], item) })
}

// inAnyOrder connects tests that Trino may reorder or skip, so that none decides unless all can be evaluated.
func inAnyOrder(c connective, tests []*node) *node {
	return operation(booleanType, func(out *Vector, args []*Vector) {
		for row := range out.States {
			out.ints[row], out.States[row] = c.decide(args, row)
			failure := failureOf(args, row)
			if failure != Valid && slices.ContainsFunc(args, func(test *Vector) bool { return !test.States[row].Failed() }) {
				out.States[row] = max(failure, unsureOrder)
			}
		}
	}, tests...)
}

func inList(value *node, list []*node) (*node, error) {
	tests, err := equalities(value, list)
	if err != nil {
		return nil, err
	}
	return operation(booleanType, func(out *Vector, args []*Vector) {
		for row, state := range args[0].States {
			out.ints[row], out.States[row] = args[0].ints[row], state
			if state == Null && args[1].States[row] == Valid {
				out.States[row] = nullInList
			}
		}
	}, inAnyOrder(or, tests), value), nil
}

func between(value, low, high *node) (*node, error) {
	all, err := comparands(value, low, high)
	if err != nil {
		return nil, err
	}
	above, _ := compare(">=", all[0], all[1]) // They have one ordered type.
	below, _ := compare("<=", all[0], all[2])
	return inAnyOrder(and, []*node{above, below}), nil
}

// choose gives the result of the first condition that is true, or else the one more that results has.
func choose(tests, results []*node) (*node, error) {
	tests, err := conditions(tests...)
	if err != nil {
		return nil, err
	}
	if results, err = unify(results...); err != nil {
		return nil, err
	}
	return operation(results[0].typ, func(out *Vector, args []*Vector) {
		tests, results := args[:len(tests)], args[len(tests):]
		for row := range out.States {
			i := 0
			for i < len(tests) && (tests[i].States[row] == Null || tests[i].States[row] == Valid && tests[i].ints[row] == 0) {
				i++
			}
			if i < len(tests) && tests[i].States[row].Failed() {
				out.setState(row, tests[i].States[row].observed())
			} else {
				out.set(row, results[i], row)
			}
		}
	}, slices.Concat(tests, results)...), nil
}

var conditionalFunctions = []Function{
	{Name: "if", Arguments: "condition, a[, b]", Gives: "`a` if the condition is true, and otherwise `b` or null", bind: bindIf},
	{Name: "coalesce", Arguments: "a, b, ...", Gives: "The first that is not null", bind: bindCoalesce},
	{Name: "nullif", Arguments: "a, b", Gives: "Null if the two are equal, and otherwise `a`", bind: bindNullIf},
	{
		Name:      "try",
		Arguments: "a",
		Gives:     "Null where `a` fails on a cast, an argument, an overflow or a division by zero",
		bind:      bindTry,
	},
	{Name: "greatest", Arguments: "a, b, ...", Gives: "The greatest, or null if any is null", bind: bindExtreme(1)},
	{Name: "least", Arguments: "a, b, ...", Gives: "The least, or null if any is null", bind: bindExtreme(-1)},
}

func bindIf(args []*node) (*node, error) {
	switch len(args) {
	case 2:
		return choose(args[:1], []*node{args[1], nullOf(schema.Type{})})
	case 3:
		return choose(args[:1], args[1:])
	}
	return nil, errArguments
}

func bindCoalesce(args []*node) (*node, error) {
	if len(args) < 2 {
		return nil, errArguments
	}
	args, err := unify(args...)
	if err != nil {
		return nil, err
	}
	return operation(args[0].typ, func(out *Vector, args []*Vector) {
		for row := range out.States {
			i := 0
			for i < len(args)-1 && args[i].States[row] == Null {
				i++
			}
			out.set(row, args[i], row)
			out.States[row] = out.States[row].observed()
		}
	}, args...), nil
}

func bindNullIf(args []*node) (*node, error) {
	if len(args) != 2 {
		return nil, errArguments
	}
	equal, err := compare("=", args[0], args[1])
	if err != nil {
		return nil, err
	}
	return choose([]*node{equal}, []*node{nullOf(schema.Type{}), args[0]})
}

func bindTry(args []*node) (*node, error) {
	if len(args) != 1 {
		return nil, errArguments
	}
	return strict(args[0].typ, func(out *Vector, args []*Vector) {
		copying(out, args)
		for row, state := range out.States {
			if state.Catchable() {
				out.setState(row, Null)
			}
		}
	}, args...), nil
}

// tryCast catches the failures of the cast alone, and not those of its argument.
func tryCast(to schema.Type, cast kernel, value *node) *node {
	return strict(to, func(out *Vector, args []*Vector) {
		cast(out, args)
		for row, state := range out.States {
			if state.Catchable() && args[0].States[row] == Valid {
				out.setState(row, Null)
			}
		}
	}, value)
}

func bindExtreme(wins int) binder {
	return func(args []*node) (*node, error) {
		if len(args) == 0 || slices.ContainsFunc(args, untyped) {
			return nil, errArguments
		}
		args, err := comparands(args...)
		if err != nil {
			return nil, err
		}
		return strict(args[0].typ, func(out *Vector, args []*Vector) {
			for row, state := range out.States {
				if state == Valid {
					setExtreme(out, args, row, wins)
				}
			}
		}, args...), nil
	}
}

// setExtreme refuses NaN, and zeros of both signs, whose order has changed between Trino's versions.
func setExtreme(out *Vector, args []*Vector, row, wins int) {
	best := args[0]
	for _, arg := range args[1:] {
		o := order(arg, best, row)
		if o == unordered || o == 0 && floating(arg.Type) && math.Signbit(arg.floats[row]) != math.Signbit(best.floats[row]) {
			out.States[row] = unsureRange
			return
		}
		if o == wins {
			best = arg
		}
	}
	out.set(row, best, row)
}
