package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"terraform.local/sneeze/internal/schema"
)

// compiler turns syntax into typed nodes.
type compiler struct {
	scope   Scope
	inputs  []Input
	columns []*node
}

// locate gives an error a place, unless it has one.
func locate(at lexer.Position, err error) error {
	if err == nil || errors.As(err, new(*Error)) {
		return err
	}
	return errorAt(at, "%v", err)
}

func each[T any](syntax []T, compile func(T) (*node, error)) ([]*node, error) {
	nodes := make([]*node, len(syntax))
	for i, s := range syntax {
		var err error
		if nodes[i], err = compile(s); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) expression(e *disjunction) (*node, error) {
	terms, err := each(e.Terms, c.conjunction)
	if err != nil {
		return nil, err
	}
	n, err := connect(or, terms)
	return n, locate(e.Pos, err)
}

func (c *compiler) conjunction(e *conjunction) (*node, error) {
	terms, err := each(e.Terms, c.predicate)
	if err != nil {
		return nil, err
	}
	n, err := connect(and, terms)
	return n, locate(e.Pos, err)
}

func (c *compiler) predicate(p *predicate) (*node, error) {
	n, err := c.chain(p.Left)
	nots := len(p.Nots)
	switch {
	case err != nil:
	case p.Comparison != nil:
		n, err = c.comparison(n, p.Comparison)
	case p.Is != nil:
		n, err = c.isTest(n, p.Is)
		nots += int(truth(p.Is.Not))
	case p.Membership != nil:
		n, err = c.membership(n, p.Membership)
		err = locate(p.Membership.Pos, err)
		nots += int(truth(p.Membership.Not))
	}
	for ; nots > 0 && err == nil; nots-- {
		n, err = negate(n)
	}
	return n, locate(p.Pos, err)
}

func (c *compiler) comparison(left *node, e *comparison) (*node, error) {
	right, err := c.chain(e.Right)
	if err != nil {
		return nil, err
	}
	n, err := compare(e.Operator, left, right)
	return n, locate(e.Pos, err)
}

func (c *compiler) isTest(left *node, e *isTest) (*node, error) {
	if e.DistinctFrom == nil {
		return isNull(left), nil
	}
	right, err := c.chain(e.DistinctFrom)
	if err != nil {
		return nil, err
	}
	n, err := distinct(left, right)
	return n, locate(e.Pos, err)
}

func (c *compiler) membership(left *node, e *membership) (*node, error) {
	if e.List != nil {
		list, err := each(e.List, c.expression)
		if err != nil {
			return nil, err
		}
		return inList(left, list)
	}
	given := slices.DeleteFunc([]*chain{e.Low, e.High, e.Pattern, e.Escape}, func(part *chain) bool { return part == nil })
	args, err := each(given, c.chain)
	switch {
	case err != nil:
		return nil, err
	case e.Low != nil:
		return between(left, args[0], args[1])
	}
	return like(left, args)
}

// precedences lists the operators of a chain, from those that bind least.
var precedences = [][]string{{"||"}, {"+", "-"}, {"*", "/", "%"}}

// chain splits at the last of the operators that bind least.
func (c *compiler) chain(e *chain) (*node, error) {
	for _, operators := range precedences {
		for i, l := range slices.Backward(e.Links) {
			if slices.Contains(operators, l.Operator) {
				n, err := c.infix(l.Operator, &chain{e.First, e.Links[:i]}, &chain{l.Operand, e.Links[i+1:]})
				return n, locate(l.Pos, err)
			}
		}
	}
	return c.operand(e.First)
}

func (c *compiler) infix(operator string, left, right *chain) (*node, error) {
	a, err := c.chain(left)
	if err != nil {
		return nil, err
	}
	step := right.First.Primary.Interval
	alone := len(right.Links)+len(right.First.Signs)+len(right.First.Suffixes) == 0
	if step != nil && alone && (operator == "+" || operator == "-") {
		return addInterval(a, operator, step)
	}
	b, err := c.chain(right)
	switch {
	case err != nil:
		return nil, err
	case operator == "||":
		return call("concat", a, b)
	}
	return arithmetic(operator, a, b)
}

func (c *compiler) operand(e *operand) (*node, error) {
	signs, suffixes := e.Signs, e.Suffixes
	var n *node
	var err error
	switch p := e.Primary; {
	case p.Number != "" && len(signs) > 0 && signs[len(signs)-1] == "-":
		// The sign is part of the literal, or the least integer of each type would have the next wider one.
		n, err = number("-" + p.Number)
		signs = signs[:len(signs)-1]
	case p.Column != "":
		path := schema.Path{unquote(p.Column)}
		for ; len(suffixes) > 0 && suffixes[0].Field != ""; suffixes = suffixes[1:] {
			path = path.Child(unquote(suffixes[0].Field))
		}
		n, err = c.column(path)
	default:
		n, err = c.primary(p)
	}
	if err != nil {
		return nil, locate(e.Primary.Pos, err)
	}
	for _, s := range suffixes {
		if n, err = c.suffix(n, s); err != nil {
			return nil, locate(s.Pos, err)
		}
	}
	for _, sign := range slices.Backward(signs) {
		if n, err = signed(sign, n); err != nil {
			return nil, locate(e.Pos, err)
		}
	}
	return n, nil
}

func (c *compiler) column(path schema.Path) (*node, error) {
	if i := slices.IndexFunc(c.inputs, func(in Input) bool { return in.Path.Equal(path) }); i >= 0 {
		return c.columns[i], nil
	}
	declared, ok := c.scope(path)
	t := declared
	switch {
	case !ok:
		return nil, fmt.Errorf("the table has no %.200s before this apply (a text takes single quotes)", path)
	case t.Kind == schema.Struct:
		return nil, fmt.Errorf(
			"%s is a struct, and only its scalar fields can be read, such as %s",
			path,
			path.Child(t.Fields[0].Name),
		)
	case t.Nested() || t.Kind == schema.Char || t.Kind == schema.Opaque || t.Kind == schema.Void:
		return nil, fmt.Errorf("%s is of type %s, which an expression cannot read", path, t)
	case t.Kind == schema.Timestamp:
		t = timestampType
	case t.Text():
		t = textType
	}
	n := &node{typ: t, out: newVector(t)}
	c.inputs, c.columns = append(c.inputs, Input{Path: path, Type: declared}), append(c.columns, n)
	return n, nil
}

func (c *compiler) suffix(n *node, s *suffix) (*node, error) {
	switch {
	case s.Field != "":
		return fieldOf(n, unquote(s.Field))
	case s.Zone != "":
		return atTimeZone(n, unquote(s.Zone))
	}
	index, err := c.expression(s.Index)
	if err != nil {
		return nil, err
	}
	return subscript(n, index)
}

func (c *compiler) primary(p *primary) (*node, error) {
	switch {
	case strings.EqualFold(p.Word, "null"):
		return nullOf(schema.Type{}), nil
	case p.Word != "":
		return literal(booleanType, truth(strings.EqualFold(p.Word, "true"))), nil
	case p.Number != "":
		return number(p.Number)
	case p.Text != "":
		return literal(textType, []byte(unquote(p.Text))), nil
	case p.Inner != nil:
		return c.expression(p.Inner)
	case p.Case != nil:
		return c.caseOf(p.Case)
	case p.Cast != nil:
		return c.cast(p.Cast)
	case p.Extract != nil:
		return c.extract(p.Extract)
	case p.Typed != nil:
		return typed(p.Typed.Type, unquote(p.Typed.Text))
	case p.Call != nil:
		return c.call(p.Pos, p.Call)
	case p.Interval != nil:
		return nil, errors.New("an INTERVAL can only follow a date or a timestamp and + or -")
	}
	elements, err := each(p.Elements, c.expression)
	if err != nil {
		return nil, err
	}
	return arrayOf(elements)
}

func (c *compiler) call(at lexer.Position, e *callSyntax) (*node, error) {
	name := strings.ToLower(e.Name)
	if findFunction(name) == nil {
		return nil, unknownFunction(at, name)
	}
	args, err := each(e.Args, c.expression)
	if err != nil {
		return nil, err
	}
	return call(name, args...)
}

func (c *compiler) extract(e *extractSyntax) (*node, error) {
	name := strings.ToLower(e.Field)
	if dateParts[name] == nil {
		return nil, fmt.Errorf("EXTRACT of %.40s is not supported", e.Field)
	}
	value, err := c.expression(e.Value)
	if err != nil {
		return nil, err
	}
	return call(name, value)
}

func (c *compiler) caseOf(e *caseSyntax) (*node, error) {
	conditions, err := each(e.Whens, func(w *when) (*node, error) { return c.expression(w.Condition) })
	if err != nil {
		return nil, err
	}
	results, err := each(e.Whens, func(w *when) (*node, error) { return c.expression(w.Result) })
	if err != nil {
		return nil, err
	}
	otherwise := nullOf(schema.Type{})
	if e.Else != nil {
		if otherwise, err = c.expression(e.Else); err != nil {
			return nil, err
		}
	}
	if e.Operand != nil {
		operand, err := c.expression(e.Operand)
		if err != nil {
			return nil, err
		}
		if conditions, err = equalities(operand, conditions); err != nil {
			return nil, err
		}
	}
	return choose(conditions, append(results, otherwise))
}

func (c *compiler) cast(e *castSyntax) (*node, error) {
	value, err := c.expression(e.Value)
	if err != nil {
		return nil, err
	}
	to, err := typeOf(e.Type)
	if err != nil {
		return nil, err
	}
	run, err := conversion(value.typ, to)
	if err != nil {
		return nil, err
	}
	if e.Try {
		return tryCast(to, run, value), nil
	}
	return strict(to, run, value), nil
}
