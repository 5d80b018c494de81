package splice

import (
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// layout is a recipe worked out for one file.
type layout struct {
	elements thrift.Value // The new schema.
	leaves   []*leaf
	vacated  []*leaf // Old fields that are replaced on the claim that they hold only nulls.

	computations []*computation
}

type action uint8

const (
	copied   action = iota
	cast            // Its values are converted.
	made            // It is new, and follows the levels of a neighbour.
	vacated         // It is not written; its values are counted as failures.
	computed        // An expression gives its values.
)

// leaf says how to get one leaf of the new file.
type leaf struct {
	action
	at     schema.Path
	node   *node   // In the new schema.
	source []*node // The old leaf; or, where only levels are needed, all those that could give them.

	from        page.Column // How to read a cast's values.
	via         *schema.Type
	to          schema.Type
	nullOnError bool

	within  levels // Where its parent is present.
	defined uint32 // The definition level that a made leaf has there, and at which a vacated field is not null.
	fill    convert.Values

	computation *computation
	route       []int // The parts of the computation's result that lead to it.
}

func (l *leaf) filled() bool {
	return len(l.fill.Ints)+len(l.fill.Floats)+len(l.fill.Decimals)+len(l.fill.Bytes)+len(l.fill.Times) > 0
}

// hasDictionary reports whether a made leaf's fill is stored once, in a dictionary.
func (l *leaf) hasDictionary() bool { return l.filled() && l.node.column.Physical != page.Boolean }

// decodes reports whether writing the leaf takes an old chunk's pages. A parent that is always there needs no levels.
func (l *leaf) decodes() bool { return l.action == cast || l.action == made && l.within.def > 0 }

// draft is a node of the new schema.
type draft struct {
	element  thrift.Struct
	children []*draft
	leaf     *leaf
}

func (d *draft) rename(name string) *draft {
	d.element.Set(elementName, thrift.NewBinary(name))
	return d
}

func (d *draft) identify(id int32) *draft {
	if id != 0 {
		d.element.Set(elementID, thrift.NewI32(id))
	}
	return d
}

func (d *draft) removeIDs() {
	replace(&d.element, elementID, thrift.I32, thrift.Value{})
	for _, child := range d.children {
		child.removeIDs()
	}
}

func newGroup(name string, repetition int, children ...*draft) *draft {
	element := thrift.Fields{elementName: thrift.NewBinary(name), elementRepetition: thrift.NewI32(repetition)}
	return &draft{element: element.Struct(), children: children}
}

func (d *draft) annotated(converted int, logical int16) *draft {
	d.element.Set(elementConverted, thrift.NewI32(converted))
	d.element.Set(elementLogical, union(logical, nil))
	return d
}

func misfit(at schema.Path, cause string) error {
	return fmt.Errorf("the change to %q does not fit the file: %s", at, cause)
}

func (f *File) layOut(recipe schema.Recipe) (*layout, error) {
	if len(recipe) == 0 {
		return nil, errors.New("the change would leave the file without columns")
	}
	l := &layout{}
	root, err := l.editStruct(f.root, recipe, nil)
	if err != nil {
		return nil, err
	}
	if recipe.RemovesIDs() {
		root.removeIDs()
	}
	l.elements = thrift.NewList(thrift.Record, l.flatten(root, nil))
	// Reading the new schema back gives the levels, and shows that readers will take it as it is meant.
	written, err := parseTree(l.elements)
	if err != nil {
		return nil, err
	}
	if !sameType(written.root.typ, outcome(f.root.typ, schema.Step{Fields: recipe})) {
		return nil, errors.New("readers would not see the new schema as it is meant")
	}
	for i, n := range written.leaves {
		l.leaves[i].node = n
		if c := l.leaves[i].computation; c != nil && c.leaves[0] == l.leaves[i] {
			l.computations = append(l.computations, c)
		}
	}
	for _, c := range l.computations {
		if err := c.bind(f.root); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *layout) flatten(d *draft, elements []thrift.Value) []thrift.Value {
	if d.leaf != nil {
		l.leaves = append(l.leaves, d.leaf)
	} else {
		d.element.Set(elementChildren, thrift.NewI32(len(d.children)))
	}
	elements = append(elements, d.element.Encode())
	for _, child := range d.children {
		elements = l.flatten(child, elements)
	}
	return elements
}

// outcome is the type that a step gives, as a file holds it.
func outcome(old schema.Type, step schema.Step) schema.Type {
	if step.Source == schema.New || step.Cast != nil {
		old = step.Type.Stored()
	}
	if old.Text() {
		return schema.Type{Kind: schema.String}
	}
	t := old
	t.Fields = nil
	for i, part := range partsOf(old, step) {
		var from schema.Field
		if part.Source != schema.New {
			from = old.Fields[part.Source]
		}
		if t.Kind != schema.Struct {
			part.Name = old.Fields[i].Name
		}
		t.Fields = append(t.Fields, schema.Field{Name: part.Name, Type: outcome(from.Type, part)})
	}
	return t
}

// partsOf spells out the steps for a type's parts where a step leaves them unsaid.
func partsOf(t schema.Type, step schema.Step) schema.Recipe {
	if len(step.Fields) > 0 {
		return step.Fields
	}
	parts := make(schema.Recipe, len(t.Fields))
	for i, f := range t.Fields {
		parts[i] = schema.Step{Name: f.Name, Source: schema.New, Type: f.Type, UTC: step.UTC}
	}
	return parts
}

// sameType is stricter than Type.Equal: names must be spelt alike.
func sameType(a, b schema.Type) bool { return a.String() == b.String() }
