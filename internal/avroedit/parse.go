// Package avroedit changes the fields of an Avro schema, and keeps every attribute that it does not know.
//
// Avro defines a record, an enum or a fixed type where it is first used, and refers to it by name after that. A drop,
// a move or an edit can disturb that first use, so Parse links names to their definitions, and the definitions are
// placed again when the schema is written.
package avroedit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

var errMalformed = errors.New("it is not the Avro schema of a record")

var primitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// Object is a JSON object. Its numbers are of type json.Number.
type Object map[string]any

// Text gives a member that is a string, and is empty for any other.
func (o Object) Text(key string) string {
	text, _ := o[key].(string)
	return text
}

// Type is an Avro type. It never changes, and all uses of a named type share one.
type Type struct {
	// Definition is as it was written, and is nil for a union. Its name and its parts are written anew from those below.
	Definition Object
	// Name is the full one of a record, an enum or a fixed type.
	Name string
	// Parts are a record's fields, an array's items, a map's values or a union's branches.
	Parts []Part
}

// Part is a type inside another.
type Part struct {
	*Type
	// Field is nil outside records.
	Field Object
}

// Kind is the name of a primitive or a complex type, such as "long" or "record". It is empty for a union.
func (t *Type) Kind() string { return t.Definition.Text("type") }

// Value gives the type without any union with null. It is nil for any other union.
func (t *Type) Value() *Type {
	if t.Definition != nil {
		return t
	}
	others := slices.DeleteFunc(slices.Clone(t.Parts), isNull)
	if len(others) != 1 || others[0].Definition == nil {
		return nil
	}
	return others[0].Type
}

func isNull(p Part) bool { return p.Kind() == "null" }

// Parse reads the schema of a record. It refuses a type that holds itself, which no Parquet schema can mirror.
func Parse(text string) (*Type, error) {
	var document any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil || strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return nil, errMalformed
	}
	root, err := parser{}.parse(document, "", 0)
	if err == nil && root.Kind() != "record" {
		return nil, errMalformed
	}
	return root, err
}

// parser holds the named types that are completely defined, so a type that holds itself is unknown to it.
type parser map[string]*Type

func (p parser) parse(value any, namespace string, depth int) (*Type, error) {
	if depth > schema.MaxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", schema.MaxDepth)
	}
	switch value := value.(type) {
	case string:
		return p.define(Object{"type": value}, namespace, depth)
	case map[string]any:
		return p.define(value, namespace, depth)
	case []any:
		union := &Type{}
		for _, branch := range value {
			if err := p.addPart(union, branch, nil, namespace, depth); err != nil {
				return nil, err
			}
		}
		return union, nil
	}
	return nil, errMalformed
}

func (p parser) define(definition Object, namespace string, depth int) (*Type, error) {
	t := &Type{Definition: definition}
	switch kind := t.Kind(); kind {
	case "array", "map":
		return t, p.addPart(t, definition[partsKey[kind]], nil, namespace, depth+1)
	case "record", "enum", "fixed":
		return t, p.defineNamed(t, namespace, depth)
	}
	if slices.Contains(primitives, t.Kind()) {
		return t, nil
	}
	for _, name := range []string{fullName(namespace, t.Kind()), t.Kind()} {
		if named := p[name]; named != nil {
			return named, nil
		}
	}
	return nil, fmt.Errorf("its type %.100q is undefined, or holds itself", t.Kind())
}

func (p parser) defineNamed(t *Type, namespace string, depth int) error {
	if own, set := t.Definition["namespace"].(string); set {
		namespace = own
	}
	t.Name = fullName(namespace, t.Definition.Text("name"))
	namespace, _ = splitName(t.Name)
	fields, _ := t.Definition["fields"].([]any)
	for _, value := range fields {
		field, _ := value.(map[string]any)
		if Object(field).Text("name") == "" || t.Kind() != "record" {
			return errMalformed
		}
		if err := p.addPart(t, field["type"], field, namespace, depth+1); err != nil {
			return err
		}
	}
	if t.Name != "" {
		p[t.Name] = t
	}
	return nil
}

func (p parser) addPart(t *Type, value any, field Object, namespace string, depth int) error {
	inner, err := p.parse(value, namespace, depth)
	t.Parts = append(t.Parts, Part{Type: inner, Field: field})
	return err
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func splitName(full string) (namespace, name string) {
	dot := strings.LastIndex(full, ".")
	return full[:max(dot, 0)], full[dot+1:]
}
