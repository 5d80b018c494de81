package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// draft implements table.Draft and table.Txn: one plan on its way to being one commit.
type draft struct {
	*icebergTable
	plan       evolution.Plan
	schema     *tableSchema
	history    history
	properties map[string]string
	mappings   mappings
	// updates lead to the new definition. The commit adds the snapshot and the history.
	updates  icetable.Updates
	refusals evolution.Refusals

	examiner  *examiner
	restoring *loadedBackup
	// next is the table after the updates. Complete sets it if there is anything to commit.
	next    *metadata
	entries sync.Map // From the URL of a staged file to its manifest entry.
}

// Draft implements table.Table.
func (t *icebergTable) Draft(ctx context.Context, p evolution.Plan) (table.Draft, error) {
	d := &draft{icebergTable: t, plan: p}
	if err := d.define(nil); err != nil {
		return nil, err
	}
	if err := catalog.Writable(d.entryFor(&metadata{Location: t.spec.Location, schema: d.schema})); err != nil && d.rest == nil {
		return nil, err
	}
	return d, t.live.checkDestination(ctx, t.base, t.spec.Location)
}

// define works out the updates afresh. It is given the schema of the backup that the plan restores, once that is known.
func (d *draft) define(restored fields) error {
	d.history, d.properties, d.updates = d.base.history.clone(), copyOf(d.base.Properties), nil
	e := evolver{spec: d.spec, target: &d.plan.Target, lastID: d.base.LastColumn, successors: d.history.Successors,
		restored: restored, refusals: &d.refusals}
	d.schema = e.schema(d.base.schema)
	d.checkRemovedIDs()
	d.checkSettings()
	if len(d.refusals) > 0 {
		return d.refusals
	}
	if d.base.UUID == "" { // The table is new, or of version 1.
		d.update(icetable.NewAssignUUIDUpdate(uuid.New()))
	}
	if d.upgrades() {
		d.update(icetable.NewUpgradeFormatVersionUpdate(d.spec.FormatVersion()))
	}
	if d.changesSchema() {
		if err := d.setSchema(e.lastID); err != nil {
			return err
		}
	}
	d.repartition()
	d.sort()
	if d.base.isNew() || d.moves() {
		d.update(icetable.NewSetLocationUpdate(cmp.Or(d.spec.Location, d.base.Location)))
	}
	d.updateProperties()
	d.examiner = d.newExaminer(d.base, d.matcher(), d.mappings, &d.plan.Target)
	return d.refusals.Err()
}

// setSchema names a schema that the table has had by its id. Iceberg's Java library does not count it as added again.
func (d *draft) setSchema(lastID int) error {
	text := encode(d.schema.encode())
	for _, data := range d.base.Schemas {
		earlier, err := parseSchema(data)
		if err == nil && bytes.Equal(encode(newSchema(d.schema.ID, earlier.Fields, earlier.Identifiers).encode()), text) {
			d.update(icetable.NewSetCurrentSchemaUpdate(earlier.ID))
			return nil
		}
	}
	typed, err := d.schema.toLibrary()
	if err != nil {
		return unsupported("The table's schema cannot be written: %v. Change it with Iceberg's own tools.", err)
	}
	d.update(addSchema{icetable.NewAddSchemaUpdate(typed), d.schema, lastID}, icetable.NewSetCurrentSchemaUpdate(lastAdded))
	return nil
}

func (d *draft) update(updates ...icetable.Update) { d.updates = append(d.updates, updates...) }

func (d *draft) matcher() matcher { return matcher{schema: d.schema, successors: d.history.Successors} }

func (d *draft) changesSchema() bool {
	return d.base.isNew() || !bytes.Equal(encode(d.schema.encode()), encode(d.base.schema.encode()))
}

func (d *draft) upgrades() bool { return d.spec.FormatVersion() > d.base.Version }

func (d *draft) moves() bool {
	location, _ := store.Clean(d.base.Location) // One that cannot be reached is not the declared one.
	return d.spec.Location != "" && location != d.spec.Location
}

// NeedsFiles implements table.Draft.
func (d *draft) NeedsFiles() bool {
	return d.plan.Destructive() || len(d.examiner.newlyRequired) > 0 || d.plan.TouchesFiles() && !d.examiner.checksNothing()
}

// Examiner implements table.Draft.
func (d *draft) Examiner(context.Context) (table.Examiner, error) { return d.examiner, nil }

// checkRemovedIDs refuses to take away an id, by a drop or a retype, that other metadata still refers to.
func (d *draft) checkRemovedIDs() {
	d.base.schema.Fields.walk(nil, func(f field, p schema.Path) {
		switch {
		case d.schema.has(f.ID):
		case d.base.partitionsBy(f.ID):
			d.refusals.Add(evolution.PinnedColumn, "columns", "The table is or was partitioned by %s, so engines could not read "+
				"it if that were dropped, or retyped beyond what Iceberg promotes. Keep it, or write the data to a new table.", p)
		case d.base.sortsBy(f.ID) && d.spec.SortOrder == nil:
			d.refusals.Add(evolution.PinnedColumn, "columns", "%s is in the table's sort order, so it cannot be dropped, or "+
				"retyped beyond what Iceberg promotes. Set sort_order, which then follows a retype.", p)
		}
	})
}

func (d *draft) checkSettings() {
	if len(d.plan.Target.Globs()) > 0 {
		d.refusals.Add(evolution.InvalidSetting, "rename", "Iceberg matches files by field id, so a rename cannot be limited "+
			"to some of them. Take files out of the rename block.")
	}
	for _, key := range slices.Sorted(maps.Keys(d.spec.Parameters)) {
		value := d.spec.Parameters[key]
		switch {
		case slices.Contains([]string{typeParameter, pointerParameter, previousParameter}, strings.ToLower(key)):
			d.refusals.Add(evolution.InvalidSetting, "parameters", "Iceberg keeps the parameter %s for itself. Take it out of parameters.", key)
		case key != versionProperty || value == nil:
		case !slices.Contains([]string{"1", "2", "3"}, *value):
			d.refusals.Add(evolution.InvalidSetting, "parameters", "%s is %q, and sneeze knows 1, 2 and 3. Give one of those.", key, *value)
		case d.spec.FormatVersion() < d.base.Version:
			d.refusals.Add(evolution.InvalidSetting, "parameters", "The table's %s is %d, and Iceberg never lowers it. Give "+
				"that number.", key, d.base.Version)
		}
	}
}
