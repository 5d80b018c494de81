package splice

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/expr"
	"terraform.local/sneeze/internal/schema"
)

// computation is a computed field, worked out for one file.
type computation struct {
	*schema.Compute
	expression *expr.Expression
	at         schema.Path
	leaves     []*leaf
	sources    []*node // One for each of Inputs, or nil where all rows have one value.

	// siblings could each give the levels of its parent, which is present from the level within on. The field itself is
	// then null at the level defined.
	siblings        []*node
	within, defined uint32
}

// createComputed drafts a computed field. The step's Fields, if it has any, only give ids to the parts.
func createComputed(step schema.Step, like leaf) (*draft, error) {
	if like.within.rep > 0 {
		return nil, misfit(like.at, "nothing inside an array or a map can be computed")
	}
	c := &computation{Compute: step.Compute, at: like.at, siblings: like.source, within: like.within.def, defined: like.defined}
	return c.draft(step, optional, leaf{action: computed, at: like.at, computation: c})
}

func (c *computation) draft(step schema.Step, repetition int, like leaf) (*draft, error) {
	t, steps := step.Type, partsOf(step.Type, step)
	if len(steps) != len(t.Fields) {
		return nil, misfit(c.at, "its parts are not those of its type")
	}
	if !t.Nested() {
		d, err := newScalar(step, repetition, like)
		if err == nil {
			c.leaves = append(c.leaves, d.leaf)
		}
		return d, err
	}
	parts := make([]*draft, len(steps))
	for i, part := range steps {
		inner := like
		inner.route, part.Name = append(slices.Clip(like.route), i), t.Fields[i].Name
		var err error
		if parts[i], err = c.draft(part, repetitionOfPart(t, i), inner); err != nil {
			return nil, err
		}
	}
	return newNested(step, repetition, parts), nil
}

// bind finds the inputs in the old file, and checks the expression.
func (c *computation) bind(root *field) (err error) {
	for _, in := range c.Inputs {
		source := root.at(in.Source)
		switch {
		case in.Source == nil && in.Key != "":
			return misfit(c.at, "the value of partition key "+in.Key+" is not known")
		case in.Source == nil:
			c.sources = append(c.sources, nil)
		case source == nil || source.top.column == nil || source.top.rep > 0:
			return misfit(c.at, fmt.Sprintf("it has no scalar %s", in.Path))
		default:
			c.sources = append(c.sources, source.top)
		}
	}
	if c.expression, err = expr.Parse(c.Using); err == nil {
		_, err = c.compile()
	}
	if err != nil {
		return misfit(c.at, err.Error())
	}
	return nil
}

func (c *computation) inputAt(path schema.Path) int {
	return slices.IndexFunc(c.Inputs, func(in schema.Input) bool { return in.Path.Equal(path) })
}

func (c *computation) compile() (*expr.Program, error) {
	return c.expression.Compile(func(path schema.Path) (schema.Type, bool) {
		if i := c.inputAt(path); i >= 0 {
			return c.Inputs[i].Type, true
		}
		return schema.Type{}, false
	}, c.Type)
}

// parentLevels is the leaf that tells in which rows of a group the parent is null, or nil if it never is.
func (c *computation) parentLevels(group *rowGroup) *node {
	if c.within == 0 {
		return nil
	}
	return group.smallest(c.siblings)
}

// reads lists the leaves of a row group that are decoded.
func (c *computation) reads(group *rowGroup) []*node {
	return slices.DeleteFunc(append(slices.Clone(c.sources), c.parentLevels(group)), func(n *node) bool { return n == nil })
}

// at finds a field by its position at each level, or gives nil.
func (f *field) at(positions []int) *field {
	for _, i := range positions {
		if i < 0 || i >= len(f.parts) {
			return nil
		}
		f = f.parts[i]
	}
	return f
}

// pathAt gives the names of the field at some positions, or nil if there is none.
func pathAt(fields schema.Fields, positions []int) (path schema.Path) {
	for _, i := range positions {
		if i < 0 || i >= len(fields) {
			return nil
		}
		path, fields = append(path, fields[i].Name), fields[i].Type.Fields
	}
	return path
}
