package iceberg

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// rows reads the current snapshot by the rules of Iceberg's specification, and shares none of the rewrite's matching.
func (w *world) rows(m *metadata) string {
	w.t.Helper()
	c := must(w.source().contents(w.t.Context(), m))
	rows := []any{}
	for _, e := range c.data() {
		for position, row := range w.scan(pathOf(e), m.schema.Fields) {
			if !w.deleted(c, m.schema, e, position, row) {
				rows = append(rows, row)
			}
		}
	}
	return canonical(string(encode(rows)))
}

func only(c contents, content ice.ManifestEntryContent) []ice.ManifestEntry {
	return slices.DeleteFunc(c.all(), func(e ice.ManifestEntry) bool { return e.DataFile().ContentType() != content })
}

func (w *world) deleted(c contents, s *tableSchema, data ice.ManifestEntry, position int, row []any) bool {
	byPosition := fields{{ID: pathFieldID, Type: "string"}, {ID: positionFieldID, Type: "long"}}
	for _, e := range only(c, ice.EntryContentPosDeletes) {
		if e.SequenceNum() >= data.SequenceNum() && slices.ContainsFunc(w.scan(pathOf(e), byPosition), func(d []any) bool {
			return d[0] == pathOf(data) && d[1] == int64(position)
		}) {
			return true
		}
	}
	for _, e := range only(c, ice.EntryContentEqDeletes) {
		i := s.Fields.indexOfID(e.DataFile().EqualityFieldIDs()[0])
		if e.SequenceNum() > data.SequenceNum() && slices.ContainsFunc(w.scan(pathOf(e), s.Fields), func(d []any) bool {
			return reflect.DeepEqual(d[i], row[i])
		}) {
			return true
		}
	}
	return false
}

func (w *world) scan(path string, want fields) (rows [][]any) {
	data, _, err := w.store.Get(w.t.Context(), path, 1<<20)
	w.check(err)
	stored, decoded, err := parquetkit.Decode(data)
	w.check(err)
	ids := must(splice.Open(bytes.NewReader(data), int64(len(data)))).IDs
	if mapping, _ := parseMapping(w.metadata().Properties); !anyID(ids) {
		ids = byExactName(stored, mapping)
	}
	for _, values := range decoded {
		var row []any
		for _, f := range want {
			row = append(row, w.member(values, stored, ids, f))
		}
		rows = append(rows, row)
	}
	return rows
}

// byExactName applies a name mapping as Spark and pyiceberg do.
func byExactName(stored schema.Fields, mapping []ice.MappedField) []splice.FieldID {
	ids := make([]splice.FieldID, len(stored))
	for i, f := range stored {
		var inner []ice.MappedField
		for _, m := range mapping {
			if slices.Contains(m.Names, f.Name) {
				ids[i].ID, inner = int32(m.ID()), m.Fields
			}
		}
		ids[i].Parts = byExactName(f.Type.Fields, inner)
	}
	return ids
}

func (w *world) member(values object, stored schema.Fields, ids []splice.FieldID, want field) any {
	i := slices.IndexFunc(ids, func(id splice.FieldID) bool { return int(id.ID) == want.ID })
	if i < 0 {
		return nil
	}
	return w.project(values[strings.ToLower(stored[i].Name)], stored[i].Type, ids[i], want)
}

func (w *world) project(value any, stored schema.Type, id splice.FieldID, want field) any {
	out := object{}
	switch values, _ := value.(object); {
	case value == nil || int(id.ID) != want.ID:
		return nil
	case want.Type == structType:
		for _, part := range want.Parts {
			out[part.Name] = w.member(values, stored.Fields, id.Parts, part)
		}
	case want.Type == mapType:
		for key, item := range values {
			out[key] = w.project(item, stored.Fields[1].Type, id.Parts[1], want.Parts[1])
		}
	case want.Type == listType:
		items, _ := value.([]any)
		for i, item := range items {
			items[i] = w.project(item, stored.Fields[0].Type, id.Parts[0], want.Parts[0])
		}
		return items
	case !stored.Equal(want.hiveType()) && !promotes(field{Type: spell(stored)}, want.hiveType()):
		w.t.Fatalf("a file holds %s as %s, and the table says %s", want.Name, stored, want.Type)
	default:
		return value
	}
	return out
}
