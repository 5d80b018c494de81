package expr

import "terraform.local/sneeze/internal/schema"

// kernel computes a batch. Out has been reset to the number of rows.
type kernel func(out *Vector, args []*Vector)

// node is one operation of a program.
type node struct {
	typ  schema.Type
	args []*node
	// run is nil for a column, which the caller loads, and for a constant.
	run kernel
	// constant has the one row of an operation that reads no column.
	constant *Vector
	// conditions are all that an AND, an OR or a NOT of one combines, at any depth.
	conditions []*node

	in  []*Vector
	out *Vector
}

func (n *node) evaluate(rows int) {
	switch {
	case n.run != nil:
		n.out.reset(rows)
		n.run(n.out, n.in)
	case n.constant != nil && len(n.out.States) != rows:
		n.out.reset(rows)
		for row := range rows {
			n.out.set(row, n.constant, 0)
		}
	}
}

func constantOf(v *Vector) *node { return &node{typ: v.Type, constant: v, out: newVector(v.Type)} }

func literal[T scalar](t schema.Type, value T) *node {
	v := newVector(t)
	v.reset(1)
	v.States[0], valuesOf[T](v)[0] = Valid, value
	return constantOf(v)
}

func nullOf(t schema.Type) *node {
	v := newVector(t)
	v.reset(1)
	v.setState(0, Null)
	return constantOf(v)
}

// constantValue is not ok unless the node is a constant that has a value.
func constantValue[T scalar](n *node) (value T, ok bool) {
	if n.constant == nil || n.constant.States[0] != Valid {
		return value, false
	}
	return valuesOf[T](n.constant)[0], true
}

// operation makes a node whose kernel decides each row's state. One that reads only constants is evaluated at once.
func operation(t schema.Type, run kernel, args ...*node) *node {
	n := &node{typ: t, args: args, run: run, out: newVector(t)}
	var constants []*Vector
	for _, arg := range args {
		n.in = append(n.in, arg.out)
		if arg.constant != nil {
			constants = append(constants, arg.constant)
		}
	}
	if len(constants) < len(args) {
		return n
	}
	n.out.reset(1)
	run(n.out, constants)
	return constantOf(n.out)
}

// strict makes a node that has no value where any argument has none. Its kernel need only look at the Valid rows.
func strict(t schema.Type, run kernel, args ...*node) *node {
	return operation(t, func(out *Vector, in []*Vector) { runStrict(run, out, in...) }, args...)
}

func runStrict(run kernel, out *Vector, args ...*Vector) {
	copy(out.States, args[0].States)
	for _, arg := range args[1:] {
		for row, state := range arg.States {
			if state != Valid {
				out.States[row] = out.States[row].and(state)
			}
		}
	}
	run(out, args)
}

// applied runs a strict kernel on a vector that is no node's, into a new batch of out.
func applied(run kernel, out, in *Vector) *Vector {
	out.reset(len(in.States))
	runStrict(run, out, in)
	return out
}

func unary[A, R scalar](f func(A) (R, State)) kernel {
	return func(out *Vector, args []*Vector) {
		a, results := valuesOf[A](args[0]), valuesOf[R](out)
		for row, state := range out.States {
			if state == Valid {
				results[row], out.States[row] = f(a[row])
			}
		}
	}
}

func binary[A, B, R scalar](f func(A, B) (R, State)) kernel {
	return func(out *Vector, args []*Vector) {
		a, b, results := valuesOf[A](args[0]), valuesOf[B](args[1]), valuesOf[R](out)
		for row, state := range out.States {
			if state == Valid {
				results[row], out.States[row] = f(a[row], b[row])
			}
		}
	}
}

func ternary[A, B, C, R scalar](f func(A, B, C) (R, State)) kernel {
	return func(out *Vector, args []*Vector) {
		a, b, c, results := valuesOf[A](args[0]), valuesOf[B](args[1]), valuesOf[C](args[2]), valuesOf[R](out)
		for row, state := range out.States {
			if state == Valid {
				results[row], out.States[row] = f(a[row], b[row], c[row])
			}
		}
	}
}

// building is the kernel of a function that appends each row's text to a buffer.
func building(f func(b []byte, args []*Vector, row int) ([]byte, State)) kernel {
	return func(out *Vector, args []*Vector) {
		for row, state := range out.States {
			if state != Valid {
				continue
			}
			grown, state := f(out.arena, args, row)
			out.setGrown(row, grown, state)
		}
	}
}

// spelling is building for a function of one argument.
func spelling[A scalar](f func(b []byte, a A) ([]byte, State)) kernel {
	return func(out *Vector, args []*Vector) {
		a := valuesOf[A](args[0])
		building(func(b []byte, _ []*Vector, row int) ([]byte, State) { return f(b, a[row]) })(out, args)
	}
}

// copying is the kernel of a conversion that changes no value.
func copying(out *Vector, args []*Vector) {
	in := args[0]
	if out.Type.Nested() {
		for row := range out.States {
			out.set(row, in, row)
		}
		return
	}
	copy(out.ints, in.ints)
	copy(out.floats, in.floats)
	copy(out.decimals, in.decimals)
	copy(out.bytes, in.bytes)
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
