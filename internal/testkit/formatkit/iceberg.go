package formatkit

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

const pointer = "metadata_location"

// Iceberg is the Iceberg table that a lake's catalog points at. It finds fields by their ids.
type Iceberg struct{ *lakekit.Lake }

type metadata struct {
	Location   string              `json:"location"`
	Version    int                 `json:"format-version"`
	Sequence   int64               `json:"last-sequence-number"`
	Updated    int64               `json:"last-updated-ms"`
	Schemas    []*ice.Schema       `json:"schemas"`
	SchemaID   int                 `json:"current-schema-id"`
	Specs      []ice.PartitionSpec `json:"partition-specs"`
	SpecID     int                 `json:"default-spec-id"`
	Current    int64               `json:"current-snapshot-id"`
	Properties map[string]string   `json:"properties"`
	Log        []json.RawMessage   `json:"metadata-log"`
	Lists      []struct {
		ID   int64  `json:"snapshot-id"`
		Path string `json:"manifest-list"`
	} `json:"snapshots"`
}

func (m metadata) schema() *ice.Schema {
	return m.Schemas[slices.IndexFunc(m.Schemas, func(s *ice.Schema) bool { return s.ID == m.SchemaID })]
}

// nextSnapshotID counts the snapshots too, since the log keeps only so many files.
func (m metadata) nextSnapshotID() int64 {
	id := int64(len(m.Log) + len(m.Lists) + 1)
	for _, s := range m.Lists {
		if s.ID < 1<<20 { // It is one of these, and some before it may have expired.
			id = max(id, s.ID+1)
		}
	}
	return id
}

// Metadata is the URL of the current metadata file.
func (i Iceberg) Metadata() string { return i.Entry().Parameters[pointer] }

func (i Iceberg) get(url string) []byte {
	i.T.Helper()
	url, err := store.Clean(url) // Spark writes a local path as a URL.
	i.Must(err)
	data, _, err := i.Store.Get(i.T.Context(), url, 1<<30)
	i.Must(err)
	return data
}

func (i Iceberg) load() (m metadata) {
	i.T.Helper()
	i.Must(json.Unmarshal(i.get(i.Metadata()), &m))
	return m
}

func (i Iceberg) manifests(m metadata) []ice.ManifestFile {
	i.T.Helper()
	for _, s := range m.Lists {
		if s.ID == m.Current {
			list, err := ice.ReadManifestList(bytes.NewReader(i.get(s.Path)))
			i.Must(err)
			return list
		}
	}
	return nil
}

// Manifests gives the list of the current snapshot.
func (i Iceberg) Manifests() []ice.ManifestFile { return i.manifests(i.load()) }

// Names implements Table.
func (i Iceberg) Names() []string { return declared(new(i.load().schema().AsStruct())).Fields.Names() }

// Version implements Table.
func (i Iceberg) Version() int { return len(i.load().Log) }

// Files gives the manifests' entries of the data files.
func (i Iceberg) Files() (files []ice.DataFile) {
	i.T.Helper()
	for _, listed := range i.manifests(i.load()) {
		entries, err := ice.ReadManifest(listed, bytes.NewReader(i.get(listed.FilePath())), true)
		i.Must(err)
		for _, e := range entries {
			files = append(files, e.DataFile())
		}
	}
	return files
}

// DataFiles implements Table.
func (i Iceberg) DataFiles() (urls []string) {
	i.T.Helper()
	for _, f := range i.Files() {
		urls = append(urls, f.FilePath())
	}
	return urls
}

// Rows implements Table. Like Spark, it uses the name mapping only for a file that has no id at all.
func (i Iceberg) Rows() (rows [][]any) {
	i.T.Helper()
	m := i.load()
	columns := m.schema().Fields()
	for _, f := range i.Files() {
		data := i.get(f.FilePath())
		file, err := splice.Open(bytes.NewReader(data), int64(len(data)))
		i.Must(err)
		stored, records := i.Decode(f.FilePath())
		ids := file.IDs
		if len(file.Identified()) == 0 {
			var mapping ice.NameMapping
			i.Must(json.Unmarshal([]byte(m.Properties["schema.name-mapping.default"]), &mapping))
			ids = mapped(file.Fields, mapping)
		}
		for _, record := range records {
			row := make([]any, len(columns))
			for j, c := range columns {
				row[j] = i.member(record, stored, ids, c)
				if value, isKey := m.partitionValue(f, c.ID); isKey {
					row[j] = value
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func mapped(stored schema.Fields, mapping []ice.MappedField) []splice.FieldID {
	ids := make([]splice.FieldID, len(stored))
	for j, f := range stored {
		if at := slices.IndexFunc(mapping, func(m ice.MappedField) bool { return slices.Contains(m.Names, f.Name) }); at >= 0 {
			ids[j] = splice.FieldID{ID: int32(mapping[at].ID()), Parts: mapped(f.Type.Fields, mapping[at].Fields)}
		}
	}
	return ids
}

// partitionValue gives a file's value of a column by whose identity it is partitioned.
func (m metadata) partitionValue(f ice.DataFile, column int) (value any, isKey bool) {
	spec := m.Specs[slices.IndexFunc(m.Specs, func(s ice.PartitionSpec) bool { return s.ID() == int(f.SpecID()) })]
	for k := range spec.NumFields() {
		if field := spec.Field(k); field.SourceID() == column && field.Transform.Equals(ice.IdentityTransform{}) {
			return f.Partition()[field.FieldID], true
		}
	}
	return nil, false
}

func (i Iceberg) member(values object, stored schema.Fields, ids []splice.FieldID, want ice.NestedField) any {
	at := slices.IndexFunc(ids, func(id splice.FieldID) bool { return int(id.ID) == want.ID })
	if at < 0 {
		return nil
	}
	return i.project(values[strings.ToLower(stored[at].Name)], stored[at].Type, ids[at], want)
}

func (i Iceberg) project(value any, stored schema.Type, id splice.FieldID, want ice.NestedField) any {
	if int(id.ID) != want.ID || !readsAs(stored, declared(want.Type)) {
		i.T.Fatalf("a file holds %s as %s with id %d, and the table says %s with id %d", want.Name, stored, id.ID, want.Type, want.ID)
	}
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for j, item := range v {
			items[j] = i.project(item, stored.Fields[0].Type, id.Parts[0], parts(want.Type)[0])
		}
		return items
	case object:
		return i.entries(v, stored, id, parts(want.Type))
	}
	return value
}

func (i Iceberg) entries(values object, stored schema.Type, id splice.FieldID, want []ice.NestedField) object {
	out := object{}
	if stored.Kind == schema.Struct {
		for _, f := range want {
			out[strings.ToLower(f.Name)] = i.member(values, stored.Fields, id.Parts, f)
		}
		return out
	}
	for key, item := range values {
		i.project(key, stored.Fields[0].Type, id.Parts[0], want[0])
		out[key] = i.project(item, stored.Fields[1].Type, id.Parts[1], want[1])
	}
	return out
}

// readsAs allows the promotions of Iceberg's specification.
func readsAs(stored, want schema.Type) bool {
	switch {
	case stored.Nested():
		return stored.Kind == want.Kind
	case stored.Kind == schema.Decimal && want.Kind == schema.Decimal:
		return stored.Scale == want.Scale && stored.Precision <= want.Precision
	}
	return stored.Equal(want) || stored.Kind == schema.Int && want.Kind == schema.BigInt || stored.Kind == schema.Float && want.Kind == schema.Double
}

func parts(t ice.Type) []ice.NestedField {
	if nested, ok := t.(ice.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

// declared gives the Hive type of an Iceberg one.
func declared(t ice.Type) schema.Type {
	kind, nested := map[string]schema.Kind{"struct": schema.Struct, "list": schema.Array, "map": schema.Map}[t.Type()]
	if !nested {
		return schema.ParseStored(strings.Replace(t.String(), "timestamptz", "timestamp", 1))
	}
	out := schema.Type{Kind: kind}
	for _, f := range parts(t) {
		out.Fields = append(out.Fields, schema.Field{Name: f.Name, Type: declared(f.Type)})
	}
	return out
}
