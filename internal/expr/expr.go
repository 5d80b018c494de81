// Package expr evaluates the expressions of compute blocks, which are a subset of Trino's SQL, over batches of rows.
//
// A row gets the value that Trino 434 gives it in the zone UTC, or it fails. Where Trino's value depends on its
// version, its connector or its JVM, the row fails in a way that try does not catch. No error holds a stored value or
// one of the expression's text literals, which may be a key.
package expr

import (
	"fmt"

	"github.com/alecthomas/participle/v2/lexer"

	"terraform.local/sneeze/internal/schema"
)

// Limits, past which an expression is refused.
const (
	MaxLength     = 16 << 10 // In bytes.
	MaxNesting    = 40       // Brackets and CASE inside one another.
	MaxOperations = 1000     // Columns, literals, operators, functions and conversions.
	// MaxText bounds a text that a function lengthens, in bytes. A row with a longer one fails.
	MaxText = 1 << 20
)

// Error is a fault at one place in an expression.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	if e.Line > 1 {
		return fmt.Sprintf("at line %d, character %d: %s", e.Line, e.Column, e.Message)
	}
	return fmt.Sprintf("at character %d: %s", e.Column, e.Message)
}

func errorAt(at lexer.Position, format string, args ...any) error {
	return &Error{Line: max(at.Line, 1), Column: max(at.Column, 1), Message: fmt.Sprintf(format, args...)}
}

// Scope gives the type of a column, a struct's field or a partition key.
type Scope func(schema.Path) (schema.Type, bool)

// Input is a scalar that an expression reads.
type Input struct {
	Path schema.Path
	Type schema.Type
}

// Program is an expression whose types have been checked. It keeps buffers, so each goroutine needs its own.
type Program struct {
	Inputs []Input

	columns []*node // One for each of Inputs.
	steps   []*node // Each comes after its arguments, and the last gives the result.
}

// Compile checks the expression against a scope, and has it give values of a declared type. The result converts to
// that type exactly, or its row fails.
func (e *Expression) Compile(scope Scope, declared schema.Type) (*Program, error) {
	c := &compiler{scope: scope}
	root, err := c.expression(e.tree)
	if err != nil {
		return nil, err
	}
	store, err := assignment(root.typ, declared)
	if err != nil {
		return nil, errorAt(
			e.tree.Pos,
			"the expression gives %s, and the declared type is %s: %v",
			sqlName(root.typ),
			declared,
			err,
		)
	}
	return c.program(strict(declared, store, root), e.tree.Pos)
}

func (c *compiler) program(root *node, at lexer.Position) (*Program, error) {
	p := &Program{Inputs: c.inputs, columns: c.columns}
	p.schedule(root, map[*node]bool{})
	if len(p.steps) > MaxOperations {
		return nil, errorAt(at, "the expression has more than %d operations, which is the limit", MaxOperations)
	}
	for _, n := range p.steps { // Trino evaluates a constant when it plans, even in a branch that no row takes.
		if c := n.constant; c != nil && c.States[0].Failed() && !c.States[0].Catchable() {
			return nil, errorAt(at, "a part that reads no column fails, where %s", c.States[0].Reason())
		}
	}
	return p, nil
}

func (p *Program) schedule(n *node, scheduled map[*node]bool) {
	if scheduled[n] {
		return
	}
	scheduled[n] = true
	for _, arg := range n.args {
		p.schedule(arg, scheduled)
	}
	p.steps = append(p.steps, n)
}

// Input is the vector that the caller loads with a batch of one of Inputs.
func (p *Program) Input(i int) *Vector { return p.columns[i].out }

// Run evaluates the rows that have been loaded. The result is valid until the next load.
func (p *Program) Run(rows int) *Vector {
	for _, n := range p.steps {
		n.evaluate(rows)
	}
	return p.steps[len(p.steps)-1].out
}
