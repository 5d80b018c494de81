package hive

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sparkschema"
	"terraform.local/sneeze/internal/table"
)

// The catalog cannot change a table and its partitions in one call. A fence makes the queries fail that would be
// wrong in between. Everything that is needed to remove it is in the entry itself, so it does not depend on the journal.
const (
	// fenceParameter holds the real definitions of the fenced columns.
	fenceParameter = table.ParameterPrefix + "fence"
	// placeholderPrefix starts the name of a column that only stands in for another.
	placeholderPrefix = "sneeze_moving_"
)

// placeholderType is a type that no stored value can be read as, in Hive's spelling and in Spark's.
type placeholderType struct {
	hive  string
	spark json.RawMessage
}

var (
	placeholderForScalar = placeholderType{"struct<sneeze_moving:int>",
		json.RawMessage(`{"type":"struct","fields":[{"name":"sneeze_moving","type":"integer","nullable":true,"metadata":{}}]}`)}
	placeholderForNested = placeholderType{"boolean", json.RawMessage(`"boolean"`)}
)

// fencedColumn is what a column will be once the fence is removed.
type fencedColumn struct {
	Placeholder string `json:"placeholder"` // The name that it is listed under meanwhile.
	Name        string `json:"name"`
	Type        string `json:"type"`
	Spark       string `json:"spark,omitempty"` // Its field in Spark's schema.
}

// fence fences an entry that has been given the migration's columns.
func (j journal) fence(entry *catalog.Table) error {
	if j.changesRows() {
		table.Fence(entry)
		return nil
	}
	return j.fenceColumns(entry)
}

func (j journal) changesRows() bool { return j.Truncate != "" || j.Restore != "" }

// fenceColumns makes the queries fail that read a retyped or renamed column.
func (j journal) fenceColumns(entry *catalog.Table) error {
	var columns []fencedColumn
	for i, c := range entry.Storage.Columns {
		name, placeholder, changing := j.placeholder(c, i)
		if !changing {
			continue
		}
		field, err := json.Marshal(map[string]any{"name": name, "type": placeholder.spark, "nullable": true, "metadata": struct{}{}})
		if err != nil {
			return err
		}
		sparkField := swapSparkField(entry, c.Name, string(field))
		columns = append(columns, fencedColumn{Placeholder: name, Name: c.Name, Type: c.Type, Spark: sparkField})
		entry.Storage.Columns[i].Name, entry.Storage.Columns[i].Type = name, placeholder.hive
	}
	record, err := json.Marshal(columns)
	entry.Parameters[fenceParameter] = string(record)
	return err
}

// placeholder says how a changing column is listed. A retyped one keeps its name, and so its grants, and any read of
// it fails. A renamed one would read as null in the files that lack its name, so it is listed under neither.
func (j journal) placeholder(c catalog.Column, position int) (name string, t placeholderType, changing bool) {
	path, nested := schema.Path{c.Name}, schema.ParseStored(c.Type).Nested()
	retyped := evolution.PathSet{}
	for key := range j.Target.Was {
		retyped[key] = true
	}
	was, retypedItself := j.Target.Was[strings.ToLower(path.String())]
	renamed, renamedInside := j.renames(c.Name)
	switch {
	case renamed || retypedItself && was.Nested() != nested:
		return fmt.Sprint(placeholderPrefix, position), placeholderForScalar, true
	case nested:
		return c.Name, placeholderForNested, renamedInside || retyped.Touches(path)
	}
	return c.Name, placeholderForScalar, retypedItself
}

// renames reports whether this migration moves values to or from a column, and whether it renames a field inside it.
func (j journal) renames(column string) (itself, inside bool) {
	for _, r := range j.Target.Renames {
		switch {
		case !j.Target.Changed.Has(r.To):
		case len(r.To) > 1:
			inside = inside || schema.SameName(r.To[0], column)
		case hasName(j.Was, r.From[0]): // Otherwise the rename is one that an earlier apply made.
			itself = itself || schema.SameName(r.To[0], column) || schema.SameName(r.From[0], column)
		}
	}
	return itself, inside
}

func isPlaceholder(name string) bool { return strings.HasPrefix(name, placeholderPrefix) }

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return schema.SameName(other, name) })
}

// unfenceColumns gives the fenced columns their real definitions. If another tool has erased the record of those, the
// placeholders stay until journal.define replaces them.
func unfenceColumns(entry *catalog.Table) {
	var columns []fencedColumn
	_ = json.Unmarshal([]byte(entry.Parameters[fenceParameter]), &columns)
	delete(entry.Parameters, fenceParameter)
	for _, c := range columns {
		i := slices.IndexFunc(entry.Storage.Columns, func(listed catalog.Column) bool { return listed.Name == c.Placeholder })
		if i < 0 {
			continue
		}
		entry.Storage.Columns[i].Name, entry.Storage.Columns[i].Type = c.Name, c.Type
		if c.Spark != "" {
			swapSparkField(entry, c.Placeholder, c.Spark)
		}
	}
}

func unfence(entry *catalog.Table) {
	table.Unfence(entry)
	unfenceColumns(entry)
}

// unfenced returns a copy of the entry without its fence.
func unfenced(entry catalog.Table) catalog.Table {
	entry = entry.Clone()
	unfence(&entry)
	return entry
}

func isFenced(entry catalog.Table) bool {
	return entry.Parameters[fenceParameter] != "" || table.IsFenced(entry)
}

// swapSparkField replaces a column in the schema that Spark keeps in the parameters, and returns what was there.
// It returns nothing, and changes nothing, if there is no such schema or column.
func swapSparkField(entry *catalog.Table, name, field string) (old string) {
	text, _, err := sparkschema.FromParameters(entry.Parameters)
	if err != nil || text == "" {
		return ""
	}
	replaced, old, err := sparkschema.ReplaceField(text, name, field)
	if err != nil {
		return ""
	}
	sparkschema.ToParameters(entry.Parameters, replaced)
	return old
}
