// Package avroschema reads the Avro schema of a Hudi table as Hive types, and gives it new columns.
package avroschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// maxParts bounds a schema in which every use of a named type is spelt out.
const maxParts = 100_000

var errMalformed = errors.New("it is not the Avro schema of a record")

type object = map[string]any

// Schema is a record. It never changes.
type Schema struct{ root node }

// node is a type, with any union with null folded in.
type node struct {
	hive       schema.Type
	definition object // As it was written. Its parts are written anew from those below.
	name       string // The full one, of a record, an enum or a fixed.
	parts      []part // A record's fields, an array's items or a map's values.
	size       int
	null       int // The place of null in the union, counted from 1; or 0.
}

type part struct {
	node
	field object // Nil outside records.
}

// Parse reads a schema. Its error completes "the schema cannot be used: ".
func Parse(text string) (Schema, error) {
	var document any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return Schema{}, errMalformed
	}
	root, err := parser{}.parse(document, "", 0)
	if err == nil && root.hive.Kind != schema.Struct {
		err = errMalformed
	}
	return Schema{root}, err
}

// Fields are the record's fields.
func (s Schema) Fields() schema.Fields { return slices.Clone(s.root.hive.Fields) }

// parser holds the types that are completely defined, so a type that holds itself is unknown to it.
type parser map[string]node

func (p parser) parse(v any, namespace string, depth int) (node, error) {
	if depth > schema.MaxDepth {
		return node{}, fmt.Errorf("it is nested more than %d deep", schema.MaxDepth)
	}
	switch v := v.(type) {
	case string:
		return p.define(object{"type": v}, namespace, depth)
	case object:
		return p.define(v, namespace, depth)
	case []any:
		others := slices.DeleteFunc(slices.Clone(v), isNull)
		if len(others) != 1 {
			return node{}, errors.New("it has a union of several types, for which Hive has no column type")
		}
		n, err := p.parse(others[0], namespace, depth)
		n.null = slices.IndexFunc(v, isNull) + 1
		return n, err
	}
	return node{}, errMalformed
}

func isNull(v any) bool { return v == "null" }

func (p parser) define(d object, namespace string, depth int) (n node, err error) {
	n = node{definition: d, size: 1}
	kind := text(d, "type")
	if kind == "record" || kind == "enum" || kind == "fixed" {
		if own, set := d["namespace"].(string); set {
			namespace = own
		}
		n.name = qualified(text(d, "name"), namespace)
	}
	switch kind {
	case "record":
		err = p.record(&n, depth)
	case "array":
		err = p.add(&n, d["items"], nil, namespace, depth)
	case "map":
		err = p.add(&n, d["values"], nil, namespace, depth)
	default:
		if _, known := scalars[kind]; !known {
			return p.named(kind, namespace)
		}
	}
	if err != nil {
		return n, err
	}
	if n.hive = n.asHive(); n.name != "" {
		p[n.name] = n
	}
	return n, nil
}

func (p parser) named(name, namespace string) (node, error) {
	for _, full := range []string{qualified(name, namespace), name} {
		if n, known := p[full]; known {
			return n, nil
		}
	}
	return node{}, fmt.Errorf("its type %.100q is undefined, or holds itself", name)
}

func (p parser) record(n *node, depth int) error {
	fields, _ := n.definition["fields"].([]any)
	for _, f := range fields {
		field, _ := f.(object)
		if text(field, "name") == "" {
			return errMalformed
		}
		if err := p.add(n, field["type"], field, n.name[:max(strings.LastIndex(n.name, "."), 0)], depth); err != nil {
			return err
		}
	}
	if len(fields) == 0 {
		return errors.New("it has a record with no fields")
	}
	return nil
}

func (p parser) add(n *node, v any, field object, namespace string, depth int) error {
	inner, err := p.parse(v, namespace, depth+1)
	n.parts, n.size = append(n.parts, part{inner, field}), n.size+inner.size
	if err == nil && n.size > maxParts {
		return fmt.Errorf("it has more than %d fields", maxParts)
	}
	return err
}

var (
	scalars = map[string]schema.Kind{"null": schema.Void, "boolean": schema.Boolean, "int": schema.Int, "long": schema.BigInt,
		"float": schema.Float, "double": schema.Double, "string": schema.String, "enum": schema.String, "bytes": schema.Binary,
		"fixed": schema.Binary}
	logicals = map[string]schema.Kind{"date": schema.Date, "timestamp-millis": schema.Timestamp, "timestamp-micros": schema.Timestamp,
		"local-timestamp-millis": schema.Timestamp, "local-timestamp-micros": schema.Timestamp}
)

func (n node) asHive() schema.Type {
	kind, logical := text(n.definition, "type"), text(n.definition, "logicalType")
	switch {
	case kind == "array":
		return schema.ArrayOf(n.parts[0].hive)
	case kind == "map":
		return schema.MapOf(schema.Type{Kind: schema.String}, n.parts[0].hive)
	case kind == "record":
		fields := make(schema.Fields, len(n.parts))
		for i, p := range n.parts {
			fields[i] = schema.Field{Name: text(p.field, "name"), Type: p.hive}
		}
		return schema.StructOf(fields...)
	case logical == "decimal":
		precision, _ := n.definition["precision"].(json.Number)
		scale, _ := n.definition["scale"].(json.Number)
		return schema.ParseStored(fmt.Sprintf("decimal(%s,%s)", precision, cmp.Or(scale, "0")))
	}
	return schema.Type{Kind: cmp.Or(logicals[logical], scalars[kind])}
}

func qualified(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func text(o object, key string) string {
	s, _ := o[key].(string)
	return s
}
