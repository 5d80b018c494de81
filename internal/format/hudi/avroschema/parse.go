// Package avroschema reads the Avro schema of a Hudi table as Hive types, and says how Hudi spells new columns.
package avroschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/avroedit"
	"terraform.local/sneeze/internal/schema"
)

// maxParts bounds a schema in which every use of a named type is spelt out.
const maxParts = 100_000

var (
	scalars = map[string]schema.Kind{
		"null": schema.Void, "boolean": schema.Boolean, "int": schema.Int, "long": schema.BigInt,
		"float": schema.Float, "double": schema.Double, "string": schema.String, "enum": schema.String,
		"bytes": schema.Binary, "fixed": schema.Binary,
	}
	logicals = map[string]schema.Kind{
		"date": schema.Date, "timestamp-millis": schema.Timestamp, "timestamp-micros": schema.Timestamp,
		"local-timestamp-millis": schema.Timestamp, "local-timestamp-micros": schema.Timestamp,
	}
)

// Schema is a record. It never changes.
type Schema struct {
	// HasMilliseconds reports whether any timestamp is in milliseconds.
	HasMilliseconds bool

	root   *avroedit.Type
	fields schema.Fields
	parts  int
}

// Parse reads a schema. Its error completes "the schema cannot be used: ".
func Parse(text string) (Schema, error) {
	root, err := avroedit.Parse(text)
	if err != nil {
		return Schema{}, err
	}
	s := Schema{root: root}
	record, err := s.hiveType(root)
	s.fields = record.Fields
	return s, err
}

// Fields are the record's fields.
func (s Schema) Fields() schema.Fields { return slices.Clone(s.fields) }

func (s *Schema) hiveType(t *avroedit.Type) (schema.Type, error) {
	t = t.Value()
	s.parts++
	switch {
	case t == nil:
		return schema.Type{}, errors.New("it has a union of several types, for which Hive has no column type")
	case s.parts > maxParts:
		return schema.Type{}, fmt.Errorf("it has more than %d fields", maxParts)
	case t.Kind() == "record" && len(t.Parts) == 0:
		return schema.Type{}, errors.New("it has a record with no fields")
	}
	fields := make(schema.Fields, len(t.Parts))
	for i, part := range t.Parts {
		inner, err := s.hiveType(part.Type)
		if err != nil {
			return schema.Type{}, err
		}
		fields[i] = schema.Field{Name: part.Field.Text("name"), Type: inner}
	}
	switch t.Kind() {
	case "array":
		return schema.ArrayOf(fields[0].Type), nil
	case "map":
		return schema.MapOf(schema.Type{Kind: schema.String}, fields[0].Type), nil
	case "record":
		return schema.StructOf(fields...), nil
	}
	return s.scalarType(t), nil
}

func (s *Schema) scalarType(t *avroedit.Type) schema.Type {
	logical := t.Definition.Text("logicalType")
	switch logical {
	case "decimal":
		precision, _ := t.Definition["precision"].(json.Number)
		scale, _ := t.Definition["scale"].(json.Number)
		return schema.ParseStored(fmt.Sprintf("decimal(%s,%s)", precision, cmp.Or(scale, "0")))
	case "timestamp-millis", "local-timestamp-millis":
		s.HasMilliseconds = true
	}
	return schema.Type{Kind: cmp.Or(logicals[logical], scalars[t.Kind()])}
}
