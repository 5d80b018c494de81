package kvschema

import (
	"encoding/binary"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// edit is a Step checked against the old fields, with a new nested type spelt out part by part.
type edit struct {
	name   string
	source int
	id     int32
	// fresh means that the field is new or cast, so that nothing said of the old type holds.
	fresh bool
	// gainsNulls means that the field may be null where it was not, or did not exist, before.
	gainsNulls bool
	utc        bool // A fresh timestamp is an instant.
	// typ is a fresh field's type, and otherwise the old one. Its Fields are not used.
	typ schema.Type
	// inner makes the parts of a nested field. It is empty where they are copied as they are.
	inner []edit
	// was names the old parts, which the sources of inner index.
	was []string
}

func resolve(old schema.Type, step schema.Step, depth int) (edit, error) {
	e := edit{name: step.Name, source: step.Source, id: step.ID, utc: step.UTC, typ: old, was: old.Fields.Names()}
	steps := step.Fields
	if step.Source == schema.New || step.Cast != nil {
		e.fresh, e.typ, e.was, old = true, step.Type, nil, schema.Type{}
		e.gainsNulls = step.Cast == nil && step.Fill == nil || step.Cast != nil && (step.Cast.NullOnError || step.Cast.From.Kind == schema.Void)
		if step.Type.Unsigned || step.Type.Kind == schema.Opaque || step.Type.Restricted() {
			return e, errUnsupported
		}
		if len(steps) == 0 {
			for _, f := range step.Type.Fields {
				steps = append(steps, schema.Step{Name: f.Name, Source: schema.New, Type: f.Type, UTC: step.UTC})
			}
		}
	}
	if len(steps) == 0 && (!e.fresh || !e.typ.Nested()) {
		return e, nil
	}
	if depth > schema.MaxDepth || !fits(e.typ.Kind, len(steps)) {
		return e, errMismatch
	}
	for i, s := range steps {
		var from schema.Type
		if s.Source < schema.New || s.Source >= len(old.Fields) {
			return e, errMismatch
		} else if s.Source != schema.New {
			from = old.Fields[s.Source].Type
		}
		if e.typ.Kind != schema.Struct && !e.fresh && s.Source != i {
			return e, errMismatch
		}
		part, err := resolve(from, s, depth+1)
		if err != nil {
			return e, err
		}
		e.inner = append(e.inner, part)
	}
	if !e.fresh && e.copiesParts() {
		e.inner = nil
	}
	return e, nil
}

func fits(kind schema.Kind, parts int) bool {
	return kind == schema.Struct && parts > 0 || kind == schema.Array && parts == 1 || kind == schema.Map && parts == 2
}

func (e edit) copiesParts() bool {
	for i, part := range e.inner {
		if !part.intact() || part.source != i || part.id != 0 || e.typ.Kind == schema.Struct && part.name != e.was[i] {
			return false
		}
	}
	return len(e.inner) == len(e.was)
}

// intact reports whether the field's type stays as it was. Its name and id may still change.
func (e edit) intact() bool { return !e.fresh && len(e.inner) == 0 }

// follow returns the new path of a field, given by its old names, if that field is kept intact.
func (e edit) follow(path []string) ([]string, bool) {
	if len(path) == 0 || e.intact() {
		return path, e.intact()
	}
	part, ok := e.partFrom(path[0])
	if !ok {
		return nil, false
	}
	rest, ok := part.follow(path[1:])
	return append([]string{part.name}, rest...), ok
}

// partFrom finds the part that is made from the old one of exactly this name.
func (e edit) partFrom(oldName string) (edit, bool) {
	i := slices.IndexFunc(e.inner, func(part edit) bool { return part.source != schema.New && e.was[part.source] == oldName })
	if i < 0 {
		return edit{}, false
	}
	return e.inner[i], true
}

// eachPart makes the new parts of a struct from an embedded schema's list of the old ones, which must agree with the
// file. It gives build the zero F for a new part.
func eachPart[F any](e edit, old []F, nameOf func(F) string, build func(old F, part edit) (F, error)) ([]F, error) {
	if !slices.EqualFunc(old, e.was, func(f F, name string) bool { return schema.SameName(nameOf(f), name) }) {
		return nil, errMismatch
	}
	parts := make([]F, len(e.inner))
	for i, part := range e.inner {
		var from F
		if part.source != schema.New {
			from = old[part.source]
		}
		var err error
		if parts[i], err = build(from, part); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// fingerprint appends everything about an edit that an updater may read.
func (e edit) fingerprint(b []byte) []byte {
	flags := 0
	if e.fresh {
		flags |= 1
	}
	if e.gainsNulls {
		flags |= 2
	}
	if e.utc {
		flags |= 4
	}
	for _, n := range [...]int{flags, e.source, int(e.id), int(e.typ.Kind), e.typ.Precision, e.typ.Scale, len(e.name), len(e.was), len(e.inner)} {
		b = binary.AppendVarint(b, int64(n))
	}
	b = append(b, e.name...)
	for _, name := range e.was {
		b = append(binary.AppendVarint(b, int64(len(name))), name...)
	}
	for _, part := range e.inner {
		b = part.fingerprint(b)
	}
	return b
}
