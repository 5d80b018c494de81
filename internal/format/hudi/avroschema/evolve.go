package avroschema

import (
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Evolve returns the schema with the wanted fields, in their order. A field that stays keeps its letter case, its
// nullability and its other attributes, and a new one is nullable. The error is evolution.Refusals.
func (s Schema) Evolve(want schema.Fields, t *evolution.Target) (string, error) {
	w := writer{target: t, old: s.root.hive.Fields, record: s.root.name, taken: map[string]bool{}}
	document := w.write(&s.root, schema.StructOf(want...), nil)
	if len(w.refusals) > 0 {
		return "", w.refusals
	}
	data, err := json.Marshal(document)
	return string(data), err
}

type writer struct {
	target   *evolution.Target
	old      schema.Fields
	record   string
	taken    map[string]bool
	refusals evolution.Refusals
}

// write spells a type, given the one that was at its path, if any.
func (w *writer) write(old *node, want schema.Type, at schema.Path) any {
	n := w.fresh(want, at)
	if old != nil {
		if n.null = old.null; n.null == 0 && !want.Nested() && w.target.NullOnError.Covers(at) {
			n.null = 1
		}
		if old.hive.Kind == want.Kind && (want.Nested() || old.hive.Equal(want)) {
			n.definition, n.name, n.parts = maps.Clone(old.definition), old.name, old.parts
		}
	}
	if n.definition == nil {
		w.refusals.Add(evolution.IncompatibleType, "columns", "%s cannot be a %s in a Hudi table, whose schema is Avro. Declare "+
			"small integers as int, and text as string.", at, want)
		return nil
	}
	w.name(n)
	w.fill(n, want, at)
	var spelt any = n.definition
	if len(n.definition) == 1 {
		spelt = n.definition["type"]
	}
	return [...]any{spelt, []any{"null", spelt}, []any{spelt, "null"}}[min(n.null, 2)]
}

// fresh is a new type as Hudi's Spark writer would spell it. It has no definition if Avro lacks the type.
func (w *writer) fresh(t schema.Type, at schema.Path) node {
	n := node{null: 1, definition: map[schema.Kind]object{
		schema.Boolean: {"type": "boolean"}, schema.Int: {"type": "int"}, schema.BigInt: {"type": "long"},
		schema.Float: {"type": "float"}, schema.Double: {"type": "double"}, schema.String: {"type": "string"},
		schema.Binary: {"type": "bytes"}, schema.Date: {"type": "int", "logicalType": "date"},
		schema.Timestamp: {"type": "long", "logicalType": "timestamp-micros"},
		schema.Array:     {"type": "array"}, schema.Map: {"type": "map"}, schema.Struct: {"type": "record"},
	}[t.Kind]}
	switch name := w.record + "." + strings.Join(at, "."); t.Kind {
	case schema.Struct:
		n.name = name
	case schema.Decimal:
		size := math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8) // With a bit for the sign.
		n.name, n.definition = name+".fixed", object{"type": "fixed", "size": size, "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	}
	return n
}

// name defines each use of a named type by itself, since a change may apply to one use alone.
func (w *writer) name(n node) {
	if n.name == "" {
		return
	}
	for w.taken[n.name] {
		n.name += "_"
	}
	w.taken[n.name] = true
	dot := strings.LastIndex(n.name, ".")
	n.definition["namespace"], n.definition["name"] = n.name[:max(dot, 0)], n.name[dot+1:]
}

func (w *writer) fill(n node, want schema.Type, at schema.Path) {
	var inner *node
	if len(n.parts) > 0 {
		inner = &n.parts[0].node
	}
	switch want.Kind {
	case schema.Array:
		n.definition["items"] = w.write(inner, want.Fields[0].Type, at.Child(schema.Element))
	case schema.Map:
		if want.Fields[0].Type.Kind != schema.String {
			w.refusals.Add(evolution.IncompatibleType, "columns", "The keys of %s must be strings in a Hudi table, whose schema is Avro.", at)
		}
		n.definition["values"] = w.write(inner, want.Fields[1].Type, at.Child(schema.Value))
	case schema.Struct:
		old := make(map[string]*part, len(n.parts))
		for i, p := range n.parts {
			old[text(p.field, "name")] = &n.parts[i]
		}
		fields := make([]any, len(want.Fields))
		for i, f := range want.Fields {
			name, _ := w.target.OldName(w.old, at.Child(f.Name))
			fields[i] = w.field(old[name], f, at.Child(f.Name))
		}
		n.definition["fields"] = fields
	}
}

func (w *writer) field(old *part, want schema.Field, at schema.Path) object {
	field, was := object{}, (*node)(nil)
	if old != nil {
		field, was = maps.Clone(old.field), &old.node
	}
	if !schema.SameName(text(field, "name"), want.Name) {
		if field["name"] = want.Name; !validName.MatchString(want.Name) {
			w.refusals.Add(evolution.InvalidSetting, "columns", "%s cannot be named so in a Hudi table. Use letters, digits and "+
				"underscores, and do not start with a digit.", at)
		}
	}
	field["type"] = w.write(was, want.Type, at)
	if union, ok := field["type"].([]any); ok && isNull(union[0]) {
		field["default"] = nil
	} else if old != nil && !old.hive.Equal(want.Type) {
		delete(field, "default") // It is of the old type.
	}
	return field
}
