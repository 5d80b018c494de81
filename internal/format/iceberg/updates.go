package iceberg

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

// lastAdded stands, in an update, for the id of the schema, spec or sort order that the update before it added.
const lastAdded = -1

// request is a commit in the form that a REST catalog takes.
type request struct {
	Requirements icetable.Requirements `json:"requirements"`
	Updates      icetable.Updates      `json:"updates"`
}

// addSchema is sent with the schema's own text, since iceberg-go would round large default values.
type addSchema struct {
	icetable.Update
	schema *tableSchema
	lastID int // Older catalogs need it.
}

// MarshalJSON implements json.Marshaler.
func (u addSchema) MarshalJSON() ([]byte, error) {
	return json.Marshal(object{"action": u.Action(), "schema": u.schema.encode(), "last-column-id": u.lastID})
}

// request gives a commit that holds for as long as the table has this definition and this snapshot.
func (m *metadata) request(updates ...icetable.Update) request {
	if m.isNew() {
		return request{icetable.Requirements{icetable.AssertCreate()}, updates}
	}
	return request{append(m.requirements(), icetable.AssertRefSnapshotID(icetable.MainBranch, m.SnapshotID)), updates}
}

// requirements are those that an append or a compaction leaves true.
func (m *metadata) requirements() icetable.Requirements {
	id, _ := uuid.Parse(m.UUID) // Version 1 may lack one.
	return icetable.Requirements{
		icetable.AssertTableUUID(id),
		icetable.AssertCurrentSchemaID(m.SchemaID), icetable.AssertLastAssignedFieldID(m.LastColumn),
		icetable.AssertDefaultSpecID(m.SpecID), icetable.AssertLastAssignedPartitionID(m.LastPartition),
		icetable.AssertDefaultSortOrderID(m.SortOrderID),
	}
}

// definedLike reports whether the updates that were drafted for earlier metadata hold for this too. Iceberg has no
// requirement on the version, the location or the properties.
func (m *metadata) definedLike(earlier *metadata) bool {
	_, err := m.builder(earlier.requirements())
	return err == nil && m.Version == earlier.Version && m.Location == earlier.Location &&
		maps.Equal(m.Properties, earlier.Properties)
}

// builder gives iceberg-go the metadata, if that meets the requirements. The statistics are withheld, since no update
// touches them, and so are the logs, since the library fails on a writer's clock that was a minute ahead of this one.
func (m *metadata) builder(requirements icetable.Requirements) (*icetable.MetadataBuilder, error) {
	if m.isNew() {
		return icetable.NewMetadataBuilder(m.Version)
	}
	d := m.edit()
	d.remove("statistics", "partition-statistics", "snapshot-log", "metadata-log")
	d.set("partition-specs", m.Specs)
	d.set("default-spec-id", m.SpecID)
	d.set("last-partition-id", m.LastPartition)
	d.set("last-column-id", m.LastColumn)
	if m.Version == 1 {
		d.remove("last-sequence-number")
	}
	base, err := icetable.ParseMetadataBytes(encode(d))
	if err != nil {
		return nil, err
	}
	for _, r := range requirements {
		if err := r.Validate(base); err != nil {
			return nil, err
		}
	}
	return icetable.MetadataBuilderFromBase(base, "")
}

func (m *metadata) build(r request) (built document, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("iceberg-go cannot read it")
		}
	}()
	b, err := m.builder(r.Requirements)
	if err != nil {
		return nil, err
	}
	for _, u := range r.Updates {
		if err := u.Apply(b); err != nil {
			return nil, err
		}
	}
	next, err := b.Build()
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(next)
	if err == nil {
		err = json.Unmarshal(data, &built)
	}
	return built, err
}

// apply does what a REST catalog would do with a request, and writes nothing. Current is the schema that it leads to.
//
// iceberg-go drops the keys that it does not know, and reads default values as floats, which rounds large ones. So its
// result is laid over the old document, and schemas and earlier snapshots keep their own text.
func (m *metadata) apply(r request, current *tableSchema, now int64) (*metadata, error) {
	built, err := m.build(r)
	if err != nil {
		return nil, unsupported("The Iceberg metadata at %s cannot take this change: %v. Correct the configuration, or "+
			"change the table with Iceberg's own tools.", m.Location, err)
	}
	d := m.edit()
	maps.Copy(d, built)
	text := current.encode()
	text["schema-id"] = built["current-schema-id"]
	d.set("schemas", m.Schemas)
	if len(built.list("schemas")) > len(m.Schemas) {
		d.push("schemas", text)
	}
	snapshots := m.document.list("snapshots")
	d.set("snapshots", append(snapshots, built.list("snapshots")[len(snapshots):]...))
	d.set("snapshot-log", append(m.document.list("snapshot-log"), built.list("snapshot-log")...))
	d.set("metadata-log", m.nextLog())
	d.set("last-updated-ms", now)
	next, err := d.parse()
	if err != nil {
		return nil, fmt.Errorf("drafting the metadata: %w", err)
	}
	d.set("last-column-id", next.LastColumn)
	if next.Version == 1 {
		d.set("schema", text)
		d.set("partition-spec", next.defaultSpec().Fields)
	} else if m.Version == 1 {
		d.remove("schema", "partition-spec")
	}
	next.path = fmt.Sprintf("%s/%05d-%s.metadata.json", next.folder("metadata"), generation(m.path)+1, uuid.NewString())
	return next, nil
}

// nextLog is the metadata log of the file that follows this one.
func (m *metadata) nextLog() []logEntry {
	if m.path == "" {
		return []logEntry{}
	}
	limit, err := strconv.Atoi(m.Properties[icetable.MetadataPreviousVersionsMaxKey])
	if err != nil {
		limit = icetable.MetadataPreviousVersionsMaxDefault
	}
	log := append(slices.Clone(m.Log), logEntry{m.LastUpdated, m.path})
	return log[max(len(log)-max(limit, 1), 0):]
}
