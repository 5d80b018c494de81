package iceberg

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// draft is the metadata that a plan leads to, but for its snapshot. Making one reads and writes nothing.
type draft struct {
	spec       table.Spec
	plan       evolution.Plan
	base       *metadata
	schema     *tableSchema
	history    history
	properties map[string]string
	mappings   mappings
	document   document
	refusals   evolution.Refusals
}

// newDraft is given the schema of the backup that the plan restores, if any.
func newDraft(s table.Spec, p evolution.Plan, base *metadata, restored fields) (*draft, error) {
	d := &draft{spec: s, plan: p, base: base, history: base.history.clone(), properties: copyOf(base.Properties), document: base.edit()}
	e := evolver{spec: s, target: &d.plan.Target, lastID: base.LastColumn, successors: d.history.Successors,
		restored: restored, refusals: &d.refusals}
	d.schema = e.schema(base.schema)
	d.guardRemovals()
	d.guardOtherSnapshots()
	d.guardSettings()
	if len(d.refusals) > 0 {
		return nil, d.refusals
	}
	d.adoptSchema(e.lastID)
	d.repartition()
	d.followColumns()
	d.setProperties()
	d.updateMapping()
	if location, err := store.Clean(base.Location); err != nil || location != s.Location {
		d.document.set("location", s.Location)
	}
	if base.UUID == "" { // Version 1 may lack one.
		d.document.set("table-uuid", uuid.NewString())
	}
	return d, d.refusals.Err()
}

// reshapes reports whether the schema changes.
func (d *draft) reshapes() bool { return d.schema.ID != d.base.schema.ID }

// changes reports whether the metadata would differ even without a new snapshot.
func (d *draft) changes() bool {
	return d.base.path == "" || !maps.Equal(d.properties, d.base.Properties) ||
		!maps.EqualFunc(d.document, d.base.document, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}

func (d *draft) adoptSchema(lastID int) {
	switch {
	case d.base.path == "":
		delete(d.document, "schemas")
	case bytes.Equal(encode(d.schema.encode()), encode(d.base.schema.encode())):
		return
	default:
		d.schema.ID = d.base.lastSchema + 1
	}
	d.document.push("schemas", d.schema.encode())
	d.document.set("current-schema-id", d.schema.ID)
	d.document.set("last-column-id", lastID)
	if d.base.Version == 1 {
		d.document.set("schema", d.schema.encode())
	}
}

// guardRemovals refuses to take away an id, by a drop or a retype, that other metadata still refers to.
func (d *draft) guardRemovals() {
	d.base.schema.Fields.walk(nil, func(f field, p schema.Path) {
		switch {
		case d.schema.has(f.ID):
		case d.base.partitionsBy(f.ID):
			d.refusals.Add(evolution.PinnedColumn, "columns", "The table is or was partitioned by %s, so engines could not read "+
				"it if that were dropped, or retyped beyond what Iceberg promotes. Keep it, or write the data to a new table.", p)
		case d.base.sortsBy(f.ID):
			d.refusals.Add(evolution.PinnedColumn, "columns", "%s is in the table's sort order, so it cannot be dropped, or "+
				"retyped beyond what Iceberg promotes. Change the order first (in Spark: ALTER TABLE ... WRITE UNORDERED).", p)
		}
	})
}

func (m *metadata) sortsBy(id int) bool {
	return slices.ContainsFunc(m.SortOrders, func(o sortOrder) bool {
		return o.ID == m.SortOrderID && slices.ContainsFunc(o.Fields, func(f partitionField) bool { return f.uses(id) })
	})
}

func (d *draft) guardSettings() {
	if len(d.plan.Target.Globs()) > 0 {
		d.refusals.Add(evolution.InvalidSetting, "rename", "Iceberg matches files by field id, so a rename cannot be limited "+
			"to some of them. Take files out of the rename block.")
	}
	for _, key := range slices.Sorted(maps.Keys(d.spec.Parameters)) {
		value := d.spec.Parameters[key]
		switch {
		case slices.Contains([]string{typeParameter, pointerParameter, previousParameter}, strings.ToLower(key)):
			d.refusals.Add(evolution.InvalidSetting, "parameters", "Iceberg keeps the parameter %s for itself. Take it out of parameters.", key)
		case key == versionProperty && value != nil && *value != strconv.Itoa(d.base.Version):
			d.refusals.Add(evolution.InvalidSetting, "parameters", "The table's %s is %d, and sneeze chooses 1 or 2 at creation "+
				"and never changes it. Give that number, or upgrade the table with Iceberg's own tools first.", key, d.base.Version)
		}
	}
}

// blank is the metadata of a table that is yet to be made.
func blank(s table.Spec) (*metadata, error) {
	d := document{}
	for key, value := range (object{
		"format-version": 2, "table-uuid": uuid.NewString(), "location": s.Location, "last-sequence-number": 0,
		"schemas": []object{newSchema(0, nil, nil).encode()}, "current-schema-id": 0, "current-snapshot-id": -1,
		"sort-orders": []sortOrder{{Fields: []partitionField{}}}, "default-sort-order-id": 0,
		"snapshots": []snapshot{}, "snapshot-log": []object{}, "refs": object{},
	}) {
		d.set(key, value)
	}
	if version := s.Parameters[versionProperty]; version != nil && *version == "1" {
		d.set("format-version", 1)
		delete(d, "last-sequence-number")
	}
	return d.parse()
}
