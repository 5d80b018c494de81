package iceberg

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// maxMetadataBytes bounds a metadata file, also once it is unzipped, a manifest list and a manifest.
const maxMetadataBytes = 512 << 20

// metadata is one metadata file. It never changes: edit gives a document from which to make the next.
type metadata struct {
	Version       int                `json:"format-version"`
	UUID          string             `json:"table-uuid"`
	Location      string             `json:"location"`
	LastSequence  int64              `json:"last-sequence-number"`
	LastUpdated   int64              `json:"last-updated-ms"`
	LastColumn    int                `json:"last-column-id"`
	LastPartition int                `json:"last-partition-id"`
	Schemas       []json.RawMessage  `json:"schemas"`
	SchemaID      int                `json:"current-schema-id"`
	Specs         []partitionSpec    `json:"partition-specs"`
	SpecID        int                `json:"default-spec-id"`
	SortOrders    []sortOrder        `json:"sort-orders"`
	SortOrderID   int                `json:"default-sort-order-id"`
	Properties    map[string]string  `json:"properties"`
	Snapshots     []snapshot         `json:"snapshots"`
	SnapshotLog   []snapshotLogEntry `json:"snapshot-log"`
	SnapshotID    *int64             `json:"current-snapshot-id"`
	Refs          map[string]ref     `json:"refs"`
	Log           []logEntry         `json:"metadata-log"`

	schema     *tableSchema
	lastSchema int
	history    history
	document   document
	path       string       // As the catalog spells it. It is empty until the metadata is stored.
	object     store.Object // What is at the path.
}

type sortOrder struct {
	ID     int              `json:"order-id"`
	Fields []partitionField `json:"fields"`
}

type snapshot struct {
	ID       int64             `json:"snapshot-id"`
	Parent   *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence int64             `json:"sequence-number,omitempty"`
	Time     int64             `json:"timestamp-ms"`
	List     string            `json:"manifest-list"`
	Summary  map[string]string `json:"summary"`
	SchemaID int               `json:"schema-id"`
}

type snapshotLogEntry struct {
	ID int64 `json:"snapshot-id"`
}

type ref struct {
	Type string `json:"type"`
}

type logEntry struct {
	Time int64  `json:"timestamp-ms"`
	File string `json:"metadata-file"`
}

// document is a JSON object whose keys, but for those that are set, go back as they came.
type document map[string]json.RawMessage

func (d document) set(key string, value any) { d[key] = encode(value) }

func (d document) push(key string, value any) {
	var list []json.RawMessage
	_ = json.Unmarshal(d[key], &list) // What is not a list is a list of nothing.
	d.set(key, append(list, encode(value)))
}

func (d document) child(key string) document {
	var inner document
	if json.Unmarshal(d[key], &inner) != nil || inner == nil {
		return document{}
	}
	return inner
}

func encode(plain any) json.RawMessage {
	data, _ := json.Marshal(plain) // Plain values always encode.
	return data
}

func (m *metadata) edit() document { return maps.Clone(m.document) }

// parse checks the document as if it had been read.
func (d document) parse() (*metadata, error) {
	m := &metadata{document: d}
	if err := json.Unmarshal(encode(d), m); err != nil {
		return nil, errors.New("it is not laid out as Iceberg's metadata is")
	}
	switch {
	case m.Version < 1 || m.Version > 3:
		return nil, fmt.Errorf("it is in format version %d, and sneeze knows versions 1 to 3", m.Version)
	case m.Location == "":
		return nil, errors.New("it names no location")
	case m.Properties["encryption.key-id"] != "":
		return nil, errors.New("the table uses Iceberg's own encryption")
	case m.Properties == nil:
		m.Properties = map[string]string{}
	}
	m.Location = strings.TrimRight(m.Location, "/")
	return m, cmp.Or(m.parseSchemas(), m.parseSpecs(), m.parseSnapshots(), m.parseHistory())
}

func (m *metadata) parseSchemas() error {
	if len(m.Schemas) == 0 { // Version 1 may have just the one.
		m.Schemas = []json.RawMessage{m.document["schema"]}
		m.document.set("schemas", m.Schemas)
		_ = json.Unmarshal(m.document.child("schema")["schema-id"], &m.SchemaID) // It is zero if there is none.
		m.document.set("current-schema-id", m.SchemaID)
	}
	for _, data := range m.Schemas {
		var head struct {
			ID int `json:"schema-id"`
		}
		err := json.Unmarshal(data, &head)
		if m.lastSchema = max(m.lastSchema, head.ID); err == nil && head.ID == m.SchemaID {
			if m.schema, err = parseSchema(data); err != nil {
				return err
			}
		}
	}
	if m.schema == nil {
		return errors.New("it lacks its current schema")
	}
	for id := range m.schema.byID {
		m.LastColumn = max(m.LastColumn, id)
	}
	return nil
}

func (m *metadata) parseSpecs() error {
	if len(m.Specs) == 0 { // Version 1 may have just the one.
		m.Specs = []partitionSpec{{Fields: []partitionField{}}}
		if data, ok := m.document["partition-spec"]; ok && json.Unmarshal(data, &m.Specs[0].Fields) != nil {
			return errors.New("its partition spec is malformed")
		}
		m.document.set("partition-specs", m.Specs)
		m.document.set("default-spec-id", 0)
	}
	m.LastPartition = max(m.LastPartition, firstPartitionID-1)
	for _, spec := range m.Specs {
		for i := range spec.Fields {
			spec.Fields[i].ID = cmp.Or(spec.Fields[i].ID, firstPartitionID+i)
			m.LastPartition = max(m.LastPartition, spec.Fields[i].ID)
		}
	}
	if _, ok := m.spec(m.SpecID); !ok {
		return errors.New("it lacks its default partition spec")
	}
	return nil
}

func (m *metadata) parseSnapshots() error {
	if m.SnapshotID != nil && *m.SnapshotID == -1 {
		m.SnapshotID = nil
	}
	if m.SnapshotID != nil && m.current() == nil {
		return errors.New("it lacks its current snapshot")
	}
	return nil
}

func (m *metadata) current() *snapshot {
	i := slices.IndexFunc(m.Snapshots, func(s snapshot) bool { return m.SnapshotID != nil && s.ID == *m.SnapshotID })
	if i < 0 {
		return nil
	}
	return &m.Snapshots[i]
}

func (m *metadata) spec(id int) (partitionSpec, bool) {
	i := slices.IndexFunc(m.Specs, func(s partitionSpec) bool { return s.ID == id })
	if i < 0 {
		return partitionSpec{}, false
	}
	return m.Specs[i], true
}

func (m *metadata) defaultSpec() partitionSpec {
	spec, _ := m.spec(m.SpecID)
	return spec
}

// folder is where new files go: kind is "data" or "metadata".
func (m *metadata) folder(kind string) string {
	return strings.TrimRight(cmp.Or(m.Properties["write."+kind+".path"], m.Location+"/"+kind), "/")
}

// reader reads a table's own files, or their copies in a backup.
type reader struct {
	store  store.Store
	locate func(path string) (url string, err error)
}

func (r reader) get(ctx context.Context, path string) ([]byte, store.Object, error) {
	url, err := r.locate(path)
	if err != nil {
		return nil, store.Object{}, err
	}
	data, o, err := r.store.Get(ctx, url, maxMetadataBytes)
	return data, o, explain(url, err)
}

func (r reader) stat(ctx context.Context, path string) (store.Object, error) {
	url, err := r.locate(path)
	if err != nil {
		return store.Object{}, err
	}
	o, err := r.store.Stat(ctx, url)
	return o, explain(url, err)
}

func (r reader) metadata(ctx context.Context, path string) (*metadata, error) {
	data, o, err := r.get(ctx, path)
	if err != nil {
		return nil, err
	}
	var d document
	if data, err = unzip(data); err != nil || json.Unmarshal(data, &d) != nil || d == nil {
		return nil, unreadable(o.URL, errors.New("it is not a whole JSON object of at most 512 MiB"))
	}
	m, err := d.parse()
	if err != nil {
		return nil, evolution.Refuse(evolution.UnsupportedTable, "format", "The Iceberg metadata in %s cannot be used: %v. "+
			"Change this table with Iceberg's own tools.", o.URL, err).Err()
	}
	m.path, m.object = path, o
	return m, nil
}

func unzip(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, maxMetadataBytes))
}
