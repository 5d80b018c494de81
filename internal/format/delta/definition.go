package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sparkschema"
)

// The properties and field metadata of column mapping, and its modes.
const (
	mappingProperty = "delta.columnMapping.mode"
	maxIDProperty   = "delta.columnMapping.maxColumnId"
	idKey           = "delta.columnMapping.id"
	physicalKey     = "delta.columnMapping.physicalName"

	unmapped = "none"
	byName   = "name"
	byID     = "id"
)

type object = map[string]any

// definition is a table's protocol and metadata, with its schema read.
type definition struct {
	protocol      deltalog.Protocol
	metadata      deltalog.Metadata
	mapping       string
	columns, keys schema.Fields
	root          *node
	document      object // The schema's JSON, which the nodes' metadata is part of.
}

// node is a column or a part of one, as the log has it.
type node struct {
	schema.Field
	physical string // Its name in files, statistics and partition values.
	id       int32
	required bool
	zoneless bool   // It is a timestamp_ntz.
	metadata object // Nil for the parts of arrays, maps and user-defined types, which are never mapped.
	parts    []*node
}

func define(protocol deltalog.Protocol, metadata deltalog.Metadata) (*definition, error) {
	fields, err := sparkschema.Parse(metadata.Schema)
	if err != nil {
		return nil, err
	}
	d := &definition{protocol: protocol, metadata: metadata, mapping: unmapped}
	if mode := metadata.Configuration[mappingProperty]; mode != "" && protocol.Supports(deltalog.ColumnMapping) {
		d.mapping = strings.ToLower(mode)
	}
	if !slices.Contains([]string{unmapped, byName, byID}, d.mapping) {
		return nil, fmt.Errorf("%s is %q", mappingProperty, d.mapping)
	}
	in := json.NewDecoder(strings.NewReader(metadata.Schema))
	in.UseNumber()
	if err := in.Decode(&d.document); err != nil {
		return nil, err
	}
	d.root = &node{Field: schema.Field{Type: schema.StructOf(fields...)}}
	d.grow(d.root, d.document, false)
	for _, name := range metadata.PartitionColumns {
		i := fields.Index(name)
		if i < 0 {
			return nil, fmt.Errorf("its partition column %q is not in its schema", name)
		}
		d.keys = append(d.keys, fields[i])
	}
	d.columns = slices.DeleteFunc(slices.Clone(fields), func(f schema.Field) bool { return d.keys.Index(f.Name) >= 0 })
	return d, nil
}

// grow gives a node its parts from the JSON of its type, which sparkschema has already found to be well formed.
func (d *definition) grow(n *node, typ any, userDefined bool) {
	t := as[object](typ)
	if t["type"] == "udt" {
		d.grow(n, t["sqlType"], true)
		return
	}
	n.zoneless = typ == "timestamp_ntz"
	for i, f := range n.Type.Fields {
		part := &node{Field: f, physical: f.Name}
		var inner any
		switch {
		case n.Type.Kind == schema.Array:
			inner, part.required = t["elementType"], t["containsNull"] == false
		case n.Type.Kind == schema.Map && i == 0:
			inner, part.required = t["keyType"], true
		case n.Type.Kind == schema.Map:
			inner, part.required = t["valueType"], t["valueContainsNull"] == false
		default:
			field := as[object](as[[]any](t["fields"])[i])
			inner, part.required = field["type"], field["nullable"] == false
			if !userDefined {
				d.annotate(part, field)
			}
		}
		d.grow(part, inner, userDefined)
		n.parts = append(n.parts, part)
	}
}

func (d *definition) annotate(n *node, field object) {
	if n.metadata = as[object](field["metadata"]); n.metadata == nil {
		n.metadata = object{}
		field["metadata"] = n.metadata
	}
	if physical := as[string](n.metadata[physicalKey]); physical != "" && d.mapped() {
		id, _ := strconv.ParseInt(string(as[json.Number](n.metadata[idKey])), 10, 32)
		n.physical, n.id = physical, int32(id)
	}
}

func (d *definition) mapped() bool { return d.mapping != unmapped }

// mapNew gives each field that has none an id and a physical name: its own name if files hold it already, and otherwise
// one that no file has used. The ids start above any that the table has ever had.
func (d *definition) mapNew(stored bool) {
	last, _ := strconv.ParseInt(d.metadata.Configuration[maxIDProperty], 10, 32)
	d.root.walk(nil, func(_ schema.Path, n *node) { last = max(last, int64(n.id)) })
	d.root.walk(nil, func(p schema.Path, n *node) {
		if n.metadata == nil || n.metadata[physicalKey] != nil && !stored {
			return
		}
		last++
		// The name is the same in every attempt at a change, so that the files which Spark made for one serve the next.
		name := uuid.NewSHA1(uuid.NameSpaceURL, []byte(d.metadata.ID+"/"+strconv.FormatInt(last, 10)+"/"+p.String()))
		n.metadata[idKey], n.metadata[physicalKey] = last, "col-"+name.String()
		if stored {
			n.metadata[physicalKey] = n.Name
		}
	})
	d.metadata.Configuration[maxIDProperty] = strconv.FormatInt(last, 10)
}

// saved is the definition after edits to its nodes' metadata.
func (d *definition) saved() (*definition, error) {
	text, err := json.Marshal(d.document)
	metadata := d.metadata
	metadata.Schema = string(text)
	next, defineErr := define(d.protocol, metadata)
	return next, errors.Join(err, defineErr)
}

// walk visits everything inside a node, parents first.
func (n *node) walk(at schema.Path, visit func(schema.Path, *node)) {
	for _, part := range n.parts {
		visit(at.Child(part.Name), part)
		part.walk(at.Child(part.Name), visit)
	}
}

// part finds a part by its name in the schema. A nil node has none.
func (n *node) part(name string) *node {
	if n == nil {
		return nil
	}
	if i := n.Type.Fields.Index(name); i >= 0 {
		return n.parts[i]
	}
	return nil
}

// storedType is the node's type with the names that files use.
func (n *node) storedType() schema.Type {
	t := n.Type
	t.Fields = nil
	for _, part := range n.parts {
		t.Fields = append(t.Fields, schema.Field{Name: part.physical, Type: part.storedType()})
	}
	return t
}

// inUTC reports whether the timestamps in a node are instants, as Delta's are unless they are timestamp_ntz.
func (n *node) inUTC() bool {
	return !n.zoneless && !slices.ContainsFunc(n.parts, func(part *node) bool { return !part.inUTC() })
}

// as gives the zero T for a value of any other type.
func as[T any](v any) T {
	t, _ := v.(T)
	return t
}
