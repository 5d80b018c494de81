package splice

import (
	"fmt"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/thrift"
)

func (l *layout) editStruct(f *field, recipe schema.Recipe, at schema.Path) (*draft, error) {
	d := &draft{element: f.top.element.Struct()}
	for _, step := range recipe {
		var child *draft
		var err error
		switch at := at.Child(step.Name); {
		case step.Source == schema.New:
			child, err = create(step, optional, leaf{at: at, source: f.top.leaves, within: f.top.levels, defined: f.top.def})
		case step.Source < 0 || step.Source >= len(f.parts):
			err = misfit(at, "there is no such field")
		default:
			child, err = l.edit(f.parts[step.Source], step, at, false)
		}
		if err != nil {
			return nil, err
		}
		d.children = append(d.children, child)
	}
	return d, nil
}

// edit drafts what becomes of an old field.
func (l *layout) edit(f *field, step schema.Step, at schema.Path, mapKey bool) (d *draft, err error) {
	switch {
	case step.Cast != nil:
		return l.replace(f, step, at, mapKey)
	case len(step.Fields) == 0:
		d = keep(f.top)
	case f.typ.Kind == schema.Struct:
		d, err = l.editStruct(f, step.Fields, at)
	case f.typ.Nested() && len(step.Fields) == len(f.parts):
		d, err = l.editCollection(f, step.Fields, at)
	default:
		err = misfit(at, "it has no such parts")
	}
	if err != nil {
		return nil, err
	}
	if f.typ.Kind == schema.Array && !f.bare && f.parts[0].legacy && (len(step.Fields) == 0 || !gainsLevel(f.parts[0], step.Fields[0])) {
		markElement(d.children[0], step.Name)
	}
	if d.rename(step.Name).identify(step.ID); gainsLevel(f, step) {
		d.element.Set(elementRepetition, thrift.NewI32(required))
		d = thirdLevel(d)
	}
	return d, nil
}

// gainsLevel reports whether a step makes a two-level list a three-level one. Only there can an element be null, or
// be a three-level list itself.
func gainsLevel(element *field, step schema.Step) bool {
	return element.legacy && (step.Cast != nil || len(step.Fields) > 0 && element.typ.Kind != schema.Struct)
}

func thirdLevel(element *draft) *draft {
	return newGroup("list", repeated, element.rename(schema.Element))
}

// markElement keeps a two-level list of structs from reading as a three-level one, after the list's rename or a drop
// that leaves one field.
func markElement(holder *draft, list string) {
	if len(holder.children) == 1 && holder.children[0].element.Int32(elementRepetition, required) != repeated &&
		!namesElement(holder.element.Text(elementName), list) {
		holder.rename("array")
	}
}

func keep(n *node) *draft {
	d := &draft{element: n.element.Struct()}
	if n.column != nil {
		d.leaf = &leaf{action: copied, source: n.leaves}
	}
	for _, child := range n.children {
		d.children = append(d.children, keep(child))
	}
	return d
}

func (l *layout) editCollection(f *field, recipe schema.Recipe, at schema.Path) (*draft, error) {
	parts := make([]*draft, len(recipe))
	for i, step := range recipe {
		if step.Source != i {
			return nil, misfit(at, "the parts of an array or a map cannot be added or moved")
		}
		step.Name = f.parts[i].top.name
		var err error
		if parts[i], err = l.edit(f.parts[i], step, at.Child(f.typ.Fields[i].Name), f.typ.Kind == schema.Map && i == 0); err != nil {
			return nil, err
		}
	}
	switch {
	case f.bare && !gainsLevel(f.parts[0], recipe[0]):
		return parts[0], nil
	case f.bare:
		return newGroup(f.top.name, required, parts...).annotated(convertedList, logicalList).identify(f.top.id), nil
	case !f.parts[0].legacy:
		parts = []*draft{{element: f.top.children[0].element.Struct(), children: parts}}
	}
	return &draft{element: f.top.element.Struct(), children: parts}, nil
}

// replace drafts a field that is cast.
func (l *layout) replace(f *field, step schema.Step, at schema.Path, mapKey bool) (d *draft, err error) {
	void, repetition := step.Cast.From.Kind == schema.Void, required
	if f.top.repetition == optional || !mapKey && (void || step.Cast.NullOnError) {
		repetition = optional
	}
	like := leaf{at: at, source: f.top.leaves, to: step.Type, nullOnError: step.Cast.NullOnError && !mapKey}
	if void {
		d, err = l.vacate(f, step, repetition, like)
	} else {
		d, err = recast(f, step, repetition, like)
	}
	if err != nil {
		return nil, err
	}
	if !f.legacy || f.top.parent.annotation == logicalList {
		d.identify(f.top.id)
	}
	if d.identify(step.ID); f.legacy {
		d = thirdLevel(d)
	}
	return d, nil
}

func recast(f *field, step schema.Step, repetition int, like leaf) (*draft, error) {
	from := step.Cast.From
	if f.typ.Nested() || f.top.column == nil || !from.Equal(f.typ) && (!from.Text() || !f.typ.Text() && f.typ.Kind != schema.Binary) {
		return nil, misfit(like.at, fmt.Sprintf("it is %s, which cannot be read as %s", f.typ, from))
	}
	if _, err := convert.NewVia(from, step.Cast.Via, step.Type); err != nil {
		return nil, misfit(like.at, err.Error())
	}
	like.action, like.from = cast, *f.top.column
	like.from.Type, like.via = from, step.Cast.Via
	return newScalar(step, repetition, like)
}

// vacate replaces a field that holds only nulls by a new one.
func (l *layout) vacate(f *field, step schema.Step, repetition int, like leaf) (*draft, error) {
	if len(like.source) == 0 || step.Fill != nil || len(step.Fields) > 0 {
		return nil, misfit(like.at, "it has no leaves, or is both cast and filled")
	}
	like.within, like.defined = f.within, f.within.def
	l.vacated = append(l.vacated, vacancy(f, like))
	return create(step, repetition, like)
}

// vacancy is the leaf whose failures are a field's values.
func vacancy(f *field, like leaf) *leaf {
	like.action, like.from.Type = vacated, f.typ
	like.source, like.within, like.defined = f.top.leaves, f.within, f.present
	return &like
}
