package expr

import (
	"bytes"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

var nestedFunctions = []Function{
	{Name: "row", Arguments: "a, ...", Gives: "A struct of the values, in the order of the declared fields", bind: bindRow},
	{Name: "cardinality", Arguments: "array or map", Gives: "The number of elements", bind: bindCardinality},
	{Name: "element_at", Arguments: "array or map, index or key",
		Gives: "An element, or null if there is none. A negative index counts from the end", bind: bindElementAt},
}

func bindRow(args []*node) (*node, error) {
	if len(args) == 0 {
		return nil, errArguments
	}
	fields := make(schema.Fields, len(args))
	for i, arg := range args {
		fields[i].Type = arg.typ
	}
	return operation(schema.StructOf(fields...), func(out *Vector, args []*Vector) {
		for row := range out.States {
			out.States[row] = Valid
			for i, part := range out.Parts {
				part.set(row, args[i], row)
			}
		}
		out.liftFailures()
	}, args...), nil
}

func arrayOf(elements []*node) (*node, error) {
	elements, err := unify(elements...)
	if err != nil {
		return nil, err
	}
	return operation(schema.ArrayOf(elements[0].typ), func(out *Vector, args []*Vector) {
		for row := range out.States {
			out.States[row] = Valid
			start := out.extend(row, len(args))
			for i, arg := range args {
				out.Parts[0].set(start+i, arg, row)
			}
		}
		out.liftFailures()
	}, elements...), nil
}

// selecting takes one value out of each nested one. Trino may then leave the others unevaluated, if it can see how the
// nested value is made, so a failure among them is not certain.
func selecting(t schema.Type, pick func(out *Vector, args []*Vector, row int), args ...*node) *node {
	constructed := args[0].typ.Kind == schema.Struct && !castsJSON(args[0])
	return strict(t, func(out *Vector, in []*Vector) {
		for row, state := range out.States {
			switch {
			case state == Valid:
				pick(out, in, row)
			case constructed && in[0].States[row].Failed():
				out.setState(row, max(state, unsureOrder))
			default:
				out.setState(row, state)
			}
		}
	}, args...)
}

func castsJSON(n *node) bool { return len(n.args) == 1 && isJSON(n.args[0].typ) }

func fieldOf(n *node, name string) (*node, error) {
	i := n.typ.Fields.Index(name)
	if n.typ.Kind != schema.Struct || i < 0 {
		return nil, fmt.Errorf("%s has no field %.200s", sqlName(n.typ), name)
	}
	return selecting(
		n.typ.Fields[i].Type,
		func(out *Vector, args []*Vector, row int) { out.set(row, args[0].Parts[i], row) },
		n,
	), nil
}

func subscript(n, index *node) (*node, error) {
	if n.typ.Kind != schema.Array || !index.typ.Integer() {
		return nil, fmt.Errorf("%s[%s] is not supported; [...] takes an array and an integer", sqlName(n.typ), sqlName(index.typ))
	}
	return selecting(n.typ.Fields[0].Type, func(out *Vector, args []*Vector, row int) {
		span, i := args[0].Spans[row], args[1].ints[row]
		if i < 1 || i > int64(span.End-span.Start) {
			out.setState(row, badIndex)
			return
		}
		out.set(row, args[0].Parts[0], span.Start+int(i)-1)
	}, n, index), nil
}

func collection(t schema.Type) bool { return t.Kind == schema.Array || t.Kind == schema.Map }

func bindCardinality(args []*node) (*node, error) {
	if len(args) != 1 || !collection(args[0].typ) {
		return nil, errArguments
	}
	return strict(bigintType, func(out *Vector, args []*Vector) {
		for row, span := range args[0].Spans {
			out.ints[row] = int64(span.End - span.Start)
		}
	}, args...), nil
}

func bindElementAt(args []*node) (*node, error) {
	switch {
	case len(args) != 2:
	case args[0].typ.Kind == schema.Array && args[1].typ.Integer():
		return selecting(args[0].typ.Fields[0].Type, elementAt, args...), nil
	case args[0].typ.Kind == schema.Map && args[0].typ.Fields[0].Type.Text() && args[1].typ.Text():
		return selecting(args[0].typ.Fields[1].Type, valueAt, args...), nil
	}
	return nil, errArguments
}

func elementAt(out *Vector, args []*Vector, row int) {
	span, i := args[0].Spans[row], args[1].ints[row]
	switch n := int64(span.End - span.Start); {
	case i == 0:
		out.setState(row, badArgument)
	case i == -1<<63:
		out.setState(row, unsureRange)
	case i > n || i < -n:
		out.setState(row, Null)
	case i > 0:
		out.set(row, args[0].Parts[0], span.Start+int(i)-1)
	default:
		out.set(row, args[0].Parts[0], span.End+int(i))
	}
}

func valueAt(out *Vector, args []*Vector, row int) {
	span, wanted := args[0].Spans[row], args[1].bytes[row]
	i := slices.IndexFunc(args[0].Parts[0].bytes[span.Start:span.End], func(key []byte) bool { return bytes.Equal(key, wanted) })
	if i < 0 {
		out.setState(row, Null)
		return
	}
	out.set(row, args[0].Parts[1], span.Start+i)
}
