package splice

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/thrift"
)

// create drafts a new field. Its leaves are like the one given, whose level rises with each part that is present.
func create(step schema.Step, repetition int, like leaf) (*draft, error) {
	t := step.Type
	if len(like.at) > MaxNesting+1 {
		return nil, tooDeep()
	}
	if step.Compute != nil {
		return createComputed(step, like)
	}
	like.action = made
	if repetition == optional && (t.Kind == schema.Struct && len(step.Fields) > 0 || !t.Nested() && step.Fill != nil) {
		like.defined++
	}
	if !t.Nested() {
		return createScalar(step, repetition, like)
	}
	parts, err := createParts(step, like)
	if err != nil {
		return nil, err
	}
	return newNested(step, repetition, parts), nil
}

func newNested(step schema.Step, repetition int, parts []*draft) *draft {
	d := newGroup(step.Name, repetition, parts...).identify(step.ID)
	switch step.Type.Kind {
	case schema.Array:
		d.annotated(convertedList, logicalList).children = []*draft{newGroup("list", repeated, parts...)}
	case schema.Map:
		d.annotated(convertedMap, logicalMap).children = []*draft{newGroup("key_value", repeated, parts...)}
	}
	return d
}

// repetitionOfPart is that of a new nested field's part.
func repetitionOfPart(t schema.Type, i int) int {
	if t.Kind == schema.Map && i == 0 {
		return required
	}
	return optional
}

func createParts(step schema.Step, like leaf) ([]*draft, error) {
	t, steps := step.Type, partsOf(step.Type, step)
	if len(steps) == 0 || t.Kind != schema.Struct && (len(steps) != len(t.Fields) || slices.ContainsFunc(steps, fills)) ||
		slices.ContainsFunc(steps, func(s schema.Step) bool { return s.Source != schema.New }) {
		return nil, misfit(like.at, "its parts are not those of a new "+t.Kind.String())
	}
	parts := make([]*draft, len(steps))
	for i, part := range steps {
		inner := like
		if t.Kind != schema.Struct {
			part.Name = t.Fields[i].Name
		}
		inner.at = like.at.Child(part.Name)
		var err error
		if parts[i], err = create(part, repetitionOfPart(t, i), inner); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// fills reports whether a new field is present rather than null.
func fills(s schema.Step) bool {
	return s.Fill != nil || s.Compute != nil || s.Type.Kind == schema.Struct && len(s.Fields) > 0
}

func createScalar(step schema.Step, repetition int, like leaf) (d *draft, err error) {
	if len(step.Fields) > 0 {
		return nil, misfit(like.at, "it has no such parts")
	}
	if step.Fill != nil {
		if like.fill, err = convert.Parse(*step.Fill, step.Type); err != nil {
			return nil, fmt.Errorf("the fill of %s: %w", like.at, err)
		}
	}
	return newScalar(step, repetition, like)
}

func newScalar(step schema.Step, repetition int, like leaf) (*draft, error) {
	element, ok := scalarElement(step.Type, step.UTC)
	if !ok {
		return nil, misfit(like.at, step.Type.String()+" cannot be written")
	}
	element[elementRepetition] = thrift.NewI32(repetition)
	d := &draft{element: element.Struct(), leaf: &like}
	return d.rename(step.Name).identify(step.ID), nil
}
