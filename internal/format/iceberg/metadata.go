package iceberg

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// maxMetadataBytes bounds a metadata file, also once it is unzipped, a manifest list and a manifest.
const maxMetadataBytes = 512 << 20

// metadata is one metadata file, and never changes. It is read by hand, so that a refresh and a destroy work on a table
// that iceberg-go's stricter checks would reject.
type metadata struct {
	Version       int                `json:"format-version"`
	UUID          string             `json:"table-uuid"`
	Location      string             `json:"location"`
	LastSequence  int64              `json:"last-sequence-number"`
	NextRowID     int64              `json:"next-row-id"`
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

	schema   *tableSchema
	history  history
	document document
	path     string       // As the catalog spells it. It is empty until the metadata is stored.
	object   store.Object // What is at the path.
}

type snapshot struct {
	ID      int64             `json:"snapshot-id"`
	Parent  *int64            `json:"parent-snapshot-id,omitempty"`
	Time    int64             `json:"timestamp-ms"`
	List    string            `json:"manifest-list"`
	Summary map[string]string `json:"summary"`
}

type snapshotLogEntry struct {
	ID int64 `json:"snapshot-id"`
}

type ref struct {
	Type           string `json:"type"`
	MaxAge         int64  `json:"max-ref-age-ms"`
	MaxSnapshotAge int64  `json:"max-snapshot-age-ms"`
	MinSnapshots   int    `json:"min-snapshots-to-keep"`
}

type logEntry struct {
	Time int64  `json:"timestamp-ms"`
	File string `json:"metadata-file"`
}

// document is a JSON object whose keys, but for those that are set, go back as they came.
type document map[string]json.RawMessage

func (d document) set(key string, value any) { d[key] = encode(value) }

func (d document) push(key string, value any) { d.set(key, append(d.list(key), encode(value))) }

func (d document) list(key string) []json.RawMessage {
	var list []json.RawMessage
	_ = json.Unmarshal(d[key], &list) // What is not a list is a list of nothing.
	return append([]json.RawMessage{}, list...)
}

func (d document) remove(keys ...string) {
	maps.DeleteFunc(d, func(key string, _ json.RawMessage) bool { return slices.Contains(keys, key) })
}

func encode(plain any) json.RawMessage {
	data, _ := json.Marshal(plain) // Plain values always encode.
	return data
}

// emptyMetadata stands for a table that is yet to be made. Older readers need the keys that iceberg-go would leave out.
func emptyMetadata(s table.Spec) *metadata {
	m := &metadata{Version: 2, Location: cmp.Or(s.Location, unchosenLocation), LastPartition: firstPartitionID - 1,
		schema: newSchema(0, nil, nil), Specs: []partitionSpec{{Fields: []partitionField{}}},
		document: document{"current-snapshot-id": encode(-1), "refs": encode(object{})}}
	if version := s.FormatVersion(); version == 1 || version == 3 {
		m.Version = version
	}
	return m
}

func (m *metadata) isNew() bool { return len(m.Schemas) == 0 }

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

func (m *metadata) parseSchemas() (err error) {
	if len(m.Schemas) == 0 { // Version 1 may have just the one.
		m.Schemas = []json.RawMessage{m.document["schema"]}
		m.document.set("schemas", m.Schemas)
		m.SchemaID = schemaID(m.Schemas[0])
		m.document.set("current-schema-id", m.SchemaID)
	}
	i := slices.IndexFunc(m.Schemas, func(data json.RawMessage) bool { return schemaID(data) == m.SchemaID })
	if i < 0 {
		return errors.New("it lacks its current schema")
	}
	if m.schema, err = parseSchema(m.Schemas[i]); err != nil {
		return err
	}
	for id := range m.schema.byID {
		m.LastColumn = max(m.LastColumn, id)
	}
	return nil
}

func schemaID(data json.RawMessage) int {
	var head struct {
		ID int `json:"schema-id"`
	}
	_ = json.Unmarshal(data, &head) // It is zero if there is none.
	return head.ID
}

func (m *metadata) parseSpecs() error {
	if len(m.Specs) == 0 { // Version 1 may have just the one.
		m.Specs = []partitionSpec{{Fields: []partitionField{}}}
		if data, ok := m.document["partition-spec"]; ok && json.Unmarshal(data, &m.Specs[0].Fields) != nil {
			return errors.New("its partition spec is malformed")
		}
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
