package expr

import (
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// Function is one that an expression may call. The manual's list is made from these.
type Function struct {
	Name, Arguments string
	Alias           string // Another name, or empty.
	Gives           string // In Markdown.

	bind binder
}

// Group is the functions of one subject.
type Group struct {
	Title     string
	Functions []Function
}

// Groups lists every function.
func Groups() []Group {
	return []Group{
		{"Conditions", conditionalFunctions},
		{"Numbers", numberFunctions},
		{"Text", textFunctions},
		{"Regular expressions", regexpFunctions},
		{"Dates and times", slices.Concat(timeFunctions, timeTextFunctions, datePartFunctions())},
		{"Hashes and bytes", byteFunctions},
		{"JSON", jsonFunctions},
		{"Rows and arrays", nestedFunctions},
	}
}

// binder makes the node of a call, or refuses its arguments.
type binder func(args []*node) (*node, error)

// errArguments means that a function takes no arguments of that number or those types.
var errArguments = errors.New("wrong arguments")

func findFunction(name string) *Function {
	for _, group := range Groups() {
		for i, f := range group.Functions {
			if f.Name == name || f.Alias == name {
				return &group.Functions[i]
			}
		}
	}
	return nil
}

func call(name string, args ...*node) (*node, error) {
	f := findFunction(name)
	n, err := f.bind(args)
	switch {
	case !errors.Is(err, errArguments):
		return n, err
	case slices.ContainsFunc(args, func(arg *node) bool { return arg.typ.Equal(zonedType) }):
		return nil, errZoned
	}
	return nil, fmt.Errorf("%s(%s) is not supported; the form is %s(%s)", name, typeNames(args), name, f.Arguments)
}

// untyped is true of a bare NULL. Functions refuse it, since Trino's choice among their forms would decide the type.
func untyped(n *node) bool { return n.typ.Kind == schema.Void }

// arguments coerces a call's arguments to the types of its parameters.
func arguments(args []*node, parameters ...schema.Type) ([]*node, error) {
	if len(args) != len(parameters) {
		return nil, errArguments
	}
	coerced := make([]*node, len(args))
	for i, arg := range args {
		both, ok := common(arg.typ, parameters[i])
		if !ok || !both.Equal(parameters[i]) || untyped(arg) {
			return nil, errArguments
		}
		coerced[i] = coerce(arg, both)
	}
	return coerced, nil
}

// form binds a strict function of fixed types.
func form(result schema.Type, run kernel, parameters ...schema.Type) binder {
	return func(args []*node) (*node, error) {
		args, err := arguments(args, parameters...)
		if err != nil {
			return nil, err
		}
		return strict(result, run, args...), nil
	}
}

// forms binds the first that takes the arguments.
func forms(binders ...binder) binder {
	return func(args []*node) (*node, error) {
		for _, bind := range binders {
			if n, err := bind(args); !errors.Is(err, errArguments) {
				return n, err
			}
		}
		return nil, errArguments
	}
}

// constantText reads an argument that is interpreted once, when the expression is checked.
func constantText(n *node, what string) (string, error) {
	if !n.typ.Text() {
		return "", errArguments
	}
	text, ok := constantValue[[]byte](n)
	if !ok {
		return "", fmt.Errorf("the %s must be a literal", what)
	}
	return string(text), nil
}
