package delta

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/table"
)

// staleEntry is what a plan resumes when the catalog's entry is behind the log, whether an apply died after its commit
// or another writer changed the schema.
var staleEntry = evolution.OpenMigration{ID: "catalog-entry", Subject: evolution.Entry, Committed: true,
	Changes: []string{"the catalog's entry is brought into step with the Delta log"}}

// deltaTable implements table.Table.
type deltaTable struct {
	*Format
	spec table.Spec
	// entry is nil in a creation.
	entry    *catalog.Table
	repoints bool

	log        *deltalog.Log
	definition *definition
	// logIsStale means that the log in memory is not the start of the stored one, and must be read again whole.
	logIsStale bool
	files      map[string]*table.File // By fileKey.
	finder     table.Finder
}

func (f *Format) newTable(s table.Spec, entry *catalog.Table) *deltaTable {
	return &deltaTable{Format: f, spec: s, entry: entry, files: map[string]*table.File{}}
}

// read loads the newest version of the log at a location, if sneeze can understand it.
func (t *deltaTable) read(ctx context.Context, location string) (err error) {
	t.log, err = deltalog.Read(ctx, t.env.Store, location)
	if errors.Is(err, deltalog.ErrDamaged) {
		return evolution.Refuse(evolution.UnreadableFile, "location", "Failed to open the table: %v. Put the log right, or "+
			"point location at a sound copy.", err).Err()
	}
	if err != nil {
		return err
	}
	return t.readDefinition()
}

func (t *deltaTable) readDefinition() (err error) {
	if err := checkReadable(t.log); err != nil {
		return err
	}
	if t.definition, err = define(t.log.Protocol, t.log.Metadata); err != nil {
		return evolution.Refuse(evolution.UnsupportedTable, "location", "The Delta table at %s has a definition that "+
			"sneeze cannot follow: %v. Change it with the program that wrote it.", t.log.Location, err).Err()
	}
	return nil
}

// Describe implements table.Table.
func (t *deltaTable) Describe(ctx context.Context) (table.Snapshot, error) {
	d, entry := t.definition, t.currentEntry()
	snapshot := table.Snapshot{Entry: d.withProperties(entry, t.log.Location)}
	snapshot.Observed = table.Describe(snapshot.Entry, table.Delta)
	o := &snapshot.Observed
	listed := slices.Concat(entry.Storage.Columns, entry.PartitionKeys)
	o.Columns, o.PartitionKeys = commented(d.columns, listed), commented(d.keys, listed)
	o.Required = d.requiredColumns()
	o.Pinned, o.ReadOnlyReason = d.pinned(t.log.Domains), readOnlyReason(t.log)
	snapshot.SkipFiles = o.ReadOnlyReason != nil
	snapshot.Basis = evolution.Digest([]any{d.metadata.ID, d.metadata.Schema, d.mapping, d.widens()})
	if !d.inStep(entry) {
		o.Open = append(o.Open, staleEntry)
	}
	behind, err := needsCheckpoint(ctx, t.log)
	if behind {
		o.Open = append(o.Open, checkpointStep)
	}
	return snapshot, err
}

// currentEntry stands in for the entry of a table that is being registered. That one has the configuration's parameters
// already, so that a plan made from it holds only the changes to the stored table.
func (t *deltaTable) currentEntry() catalog.Table {
	if t.entry != nil {
		return *t.entry
	}
	entry := catalog.Table{ID: t.spec.ID, Parameters: map[string]string{}}
	table.Decorate(&entry, t.spec)
	entry.Description = t.definition.metadata.Description
	t.definition.mirror(&entry, &evolution.Target{})
	return entry
}

// Examiner implements table.Table.
func (t *deltaTable) Examiner(target *evolution.Target) table.Examiner {
	d := t.definition
	return t.examiner(&translator{from: d, to: d, target: target, widened: d.widens()})
}

// Refresh implements table.Table.
func (t *deltaTable) Refresh(ctx context.Context) (table.Staleness, error) {
	was, version, pinned := t.definition, t.log.Version, t.definition.pinned(t.log.Domains)
	replaced := t.logIsStale
	t.logIsStale = false
	var err error
	if replaced {
		err = t.read(ctx, t.log.Location)
	} else {
		err = t.log.Advance(ctx)
	}
	if err != nil || !replaced && t.log.Version == version {
		return table.Unchanged, err
	}
	if reflect.DeepEqual(t.log.Metadata, was.metadata) && reflect.DeepEqual(t.log.Protocol, was.protocol) &&
		maps.Equal(pinned, was.pinned(t.log.Domains)) {
		return table.FilesChanged, nil
	}
	if t.entry != nil {
		if *t.entry, err = t.env.Catalog.Table(ctx, t.spec.ID); err != nil {
			return table.Unchanged, err
		}
	}
	return table.Redefined, t.readDefinition()
}
