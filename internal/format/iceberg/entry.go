package iceberg

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// The catalog's parameters that make an entry an Iceberg table.
const (
	typeParameter     = "table_type"
	pointerParameter  = "metadata_location"
	previousParameter = "previous_metadata_location"
)

// maxComment is the most bytes that the catalog keeps of a column's comment.
const maxComment = 255

func (s *source) load(ctx context.Context, entry catalog.Table) (*metadata, error) {
	path := table.Parameter(entry, pointerParameter)
	if path == "" || entry.Foreign != "" {
		return nil, unsupported("%s has no %s of its own, so it is not an Iceberg table that sneeze can commit to. Leave it "+
			"to the tool that made it.", entry.ID, pointerParameter)
	}
	if entry.Metadata == nil {
		return s.metadata(ctx, path)
	}
	url, err := s.locate(path)
	if err != nil {
		return nil, err
	}
	o, err := s.env.Store.Stat(ctx, url)
	if err != nil {
		return nil, explain(url, err)
	}
	return parseMetadata(entry.Metadata, path, o)
}

// withMetadata gives the entry for new metadata. Its owner, description and other tools' parameters stay.
func withMetadata(entry catalog.Table, m *metadata) catalog.Table {
	entry = entry.Clone()
	entry.Parameters = copyOf(entry.Parameters)
	if previous := table.Parameter(entry, pointerParameter); previous != m.path {
		maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return strings.EqualFold(key, pointerParameter) })
		entry.Parameters[pointerParameter] = m.path
		if previous != "" {
			entry.Parameters[previousParameter] = previous
		}
	}
	if table.Parameter(entry, typeParameter) == "" {
		entry.Parameters[typeParameter] = "ICEBERG"
	}
	maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return table.IsRecord(key) })
	maps.Copy(entry.Parameters, m.history.Parameters)
	entry.Storage.Location, entry.PartitionKeys = m.Location, nil
	entry.Storage.Columns = columns(m.schema.Fields, entry.Storage.Columns)
	return entry
}

// columns shows the schema in the catalog as Iceberg's own Glue catalog does. Engines do not read it from there.
func columns(fs fields, old []catalog.Column) []catalog.Column {
	const idParameter = "iceberg.field.id"
	byID, byName := map[string]catalog.Column{}, map[string]catalog.Column{}
	for _, c := range old {
		byID[c.Parameters[idParameter]], byName[c.Name] = c, c
	}
	out := make([]catalog.Column, len(fs))
	for i, f := range fs {
		name, id := strings.ToLower(f.Name), strconv.Itoa(f.ID)
		was, ok := byID[id]
		if !ok {
			was = byName[name]
		}
		out[i] = catalog.Column{Name: name, Type: f.hiveType().String(), Comment: oneLine(f.Doc), Parameters: copyOf(was.Parameters)}
		maps.Copy(out[i].Parameters, map[string]string{
			idParameter: id, "iceberg.field.optional": strconv.FormatBool(!f.Required), "iceberg.field.current": "true",
		})
	}
	return out
}

func oneLine(doc string) string {
	doc = strings.Join(strings.FieldsFunc(doc, unicode.IsControl), " ")
	return strings.ToValidUTF8(doc[:min(len(doc), maxComment)], "")
}
