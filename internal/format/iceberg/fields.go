package iceberg

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// The types that have parts.
const (
	structType = "struct"
	listType   = "list"
	mapType    = "map"
)

// field is a column, a struct's field, a list's element, or a map's key or value.
type field struct {
	ID       int
	Name     string
	Doc      string
	Required bool
	Type     string // A primitive as Iceberg spells it, or one of the types that have parts.
	Parts    fields
	stored   object // As it was read, so that default values and unknown keys are written back to the letter.
}

type (
	fields []field
	object = map[string]any
)

// tableSchema is one of a table's schemas.
type tableSchema struct {
	ID          int
	Fields      fields
	Identifiers []int
	byID        map[int]fieldAtPath
}

type fieldAtPath struct {
	field
	Path schema.Path
}

func newSchema(id int, fs fields, identifiers []int) *tableSchema {
	s := &tableSchema{ID: id, Fields: fs, Identifiers: identifiers, byID: map[int]fieldAtPath{}}
	fs.walk(nil, func(f field, p schema.Path) { s.byID[f.ID] = fieldAtPath{f, p} })
	return s
}

func (s *tableSchema) has(id int) bool { return s.byID[id].Path != nil }

func (fs fields) walk(parent schema.Path, visit func(field, schema.Path)) {
	for _, f := range fs {
		p := parent.Child(f.Name)
		visit(f, p)
		f.Parts.walk(p, visit)
	}
}

func (fs fields) index(name string) int {
	return slices.IndexFunc(fs, func(f field) bool { return schema.SameName(f.Name, name) })
}

func (fs fields) indexOfID(id int) int {
	return slices.IndexFunc(fs, func(f field) bool { return f.ID == id })
}

// along returns the fields from a column down to a path, or nil if there is no such path.
func (fs fields) along(p schema.Path) (chain []*field) {
	for _, name := range p {
		i := fs.index(name)
		if i < 0 {
			return nil
		}
		chain, fs = append(chain, &fs[i]), fs[i].Parts
	}
	return chain
}

func (fs fields) find(p schema.Path) (field, bool) {
	if chain := fs.along(p); len(chain) > 0 {
		return *chain[len(chain)-1], true
	}
	return field{}, false
}

func (f field) nested() bool { return f.Type == structType || f.Type == listType || f.Type == mapType }

// hasInitialDefault reports whether files that lack the field are read as holding a value.
func (f field) hasInitialDefault() bool { return f.stored["initial-default"] != nil }

// hasDefault reports whether the field, or one inside it, has a default value, as in format version 3.
func (f field) hasDefault() bool {
	return f.hasInitialDefault() || f.stored["write-default"] != nil || slices.ContainsFunc(f.Parts, field.hasDefault)
}

func parseSchema(data []byte) (*tableSchema, error) {
	var stored struct {
		ID          int   `json:"schema-id"`
		Identifiers []int `json:"identifier-field-ids"`
		Fields      []any `json:"fields"`
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&stored) != nil {
		return nil, errors.New("its schema is malformed")
	}
	fs, err := parseFields(stored.Fields, 0)
	if err != nil {
		return nil, err
	}
	s, count := newSchema(stored.ID, fs, stored.Identifiers), 0
	fs.walk(nil, func(field, schema.Path) { count++ })
	if count != len(s.byID) {
		return nil, errors.New("two fields of its schema have the same id")
	}
	return s, nil
}

func parseFields(list []any, depth int) (fields, error) {
	var fs fields
	for _, item := range list {
		o, _ := item.(object)
		name, _ := o["name"].(string)
		f, err := parseField(name, o["id"], o["required"], o["type"], depth)
		if err != nil {
			return nil, err
		}
		if fs.index(name) >= 0 {
			return nil, fmt.Errorf("two fields are called %q, and names match without regard to case here", name)
		}
		f.Doc, _ = o["doc"].(string)
		f.stored = o
		fs = append(fs, f)
	}
	return fs, nil
}

func parseField(name string, id, required, typ any, depth int) (field, error) {
	number, _ := id.(json.Number)
	n, err := number.Int64()
	if err != nil || name == "" || n < 0 || n > maxFieldID {
		return field{}, errors.New("a field of its schema lacks a name or a valid id")
	}
	if depth > schema.MaxDepth {
		return field{}, fmt.Errorf("its types are nested more than %d deep", schema.MaxDepth)
	}
	f := field{ID: int(n), Name: name, Required: required == true}
	if primitive, ok := typ.(string); ok {
		f.Type = primitive
		if !f.nested() {
			return f, nil
		}
	}
	o, _ := typ.(object)
	f.Type, _ = o["type"].(string)
	f.Parts, err = parseParts(f.Type, o, depth+1)
	return f, err
}

func parseParts(typ string, o object, depth int) (parts fields, err error) {
	if typ == structType {
		list, _ := o["fields"].([]any)
		return parseFields(list, depth)
	}
	names := map[string][]string{listType: {schema.Element}, mapType: {schema.Key, schema.Value}}[typ]
	if names == nil {
		return nil, errors.New("a field of its schema has a malformed type")
	}
	for _, name := range names {
		part, err := parseField(name, o[name+"-id"], name == schema.Key || o[name+"-required"] == true, o[name], depth)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// maxFieldID is the last id below those that Iceberg reserves.
const maxFieldID = 1<<31 - 1 - 200

func (s *tableSchema) encode() object {
	o := field{Type: structType, Parts: s.Fields}.encodeParts()
	o["schema-id"] = s.ID
	if len(s.Identifiers) > 0 {
		o["identifier-field-ids"] = slices.Sorted(slices.Values(s.Identifiers))
	}
	return o
}

func (f field) encodeType() any {
	if f.nested() {
		return f.encodeParts()
	}
	return f.Type
}

func (f field) encodeParts() object {
	o, list := object{"type": f.Type}, []any{}
	for _, part := range f.Parts {
		if f.Type == structType {
			list = append(list, part.encode())
			continue
		}
		o[part.Name], o[part.Name+"-id"] = part.encodeType(), part.ID
		if !strings.EqualFold(part.Name, schema.Key) {
			o[part.Name+"-required"] = part.Required
		}
	}
	if f.Type == structType {
		o["fields"] = list
	}
	return o
}

func (f field) encode() object {
	o := object{}
	maps.Copy(o, f.stored)
	o["id"], o["name"], o["required"], o["type"], o["doc"] = f.ID, f.Name, f.Required, f.encodeType(), f.Doc
	if f.Doc == "" {
		delete(o, "doc")
	}
	return o
}
