package delta

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// firstVersion implements table.FirstVersion: version 0 of the log, with one add for each file.
type firstVersion struct {
	*Format
	spec       table.Spec
	definition *definition
	leaves     sync.Map // From a file's shape to its []leaf.
}

// DraftFirstVersion implements table.ConversionTarget. The log spells each name as the files do, since deltalake gives
// null for a field that is spelt otherwise.
func (f *Format) DraftFirstVersion(_ context.Context, s table.Spec, from table.Unconverted) (table.FirstVersion, error) {
	variants := make([]evolution.Variant, len(from.Samples))
	for i, sample := range from.Samples {
		variants[i].Fields = sample.Fields
	}
	s.Columns = evolution.SpeltAsIn(variants, s.Columns)
	creation := from.Creation
	creation.Target.Columns = s.Columns
	empty, err := f.emptyDefinition()
	if err != nil {
		return nil, err
	}
	// Column mapping is turned on last, so that each field's physical name is the one that the files have.
	plain := s
	plain.Parameters = nil
	d, err := empty.evolve(plain, creation)
	if d == nil {
		return nil, err
	}
	var refusals evolution.Refusals
	if d, err = d.withSettings(s, evolution.Plan{}, &refusals); err != nil {
		return nil, err
	}
	for _, c := range creation.Changes {
		d.checkChange(c, &refusals)
	}
	return &firstVersion{Format: f, spec: s, definition: d}, refusals.Err()
}

// Check implements table.FirstVersion. Delta's protocol allows an absolute path, but Trino takes every path as relative.
func (v *firstVersion) Check(_ context.Context, f table.PartitionedFile) error {
	if !store.Within(f.URL, v.spec.Location) {
		return evolution.Refuse(evolution.UnsupportedTable, "format", "The files in %s are outside %s, and Trino fails on a Delta "+
			"table that has such files. Copy them under the location and point their partition or the projection there, or "+
			"convert to iceberg.", store.Dir(f.URL), v.spec.Location).Err()
	}
	if slices.ContainsFunc(f.Values, func(value *string) bool { return value != nil && *value == "" }) {
		return evolution.Refuse(evolution.PartitionValue, "format", "The partition at %s has an empty value, which Delta reads as "+
			"null. Give it another value first.", store.Dir(f.URL)).Err()
	}
	return nil
}

// Write implements table.FirstVersion.
func (v *firstVersion) Write(ctx context.Context, id string, entry catalog.Table, files []table.PartitionedFile) (catalog.Table, error) {
	d := v.definition
	for _, key := range markers {
		if value, ok := entry.Parameters[key]; ok {
			d.metadata.Configuration[key] = value
		}
	}
	actions := make([]deltalog.Action, len(files), len(files)+2)
	err := v.env.EachPartitionedFile(ctx, files, func(ctx context.Context, i int) (err error) {
		actions[i].Add, err = v.addition(ctx, files[i])
		return err
	})
	if err != nil {
		return entry, err
	}
	actions = slices.Insert(actions, 0, deltalog.Action{Protocol: &d.protocol}, deltalog.Action{Metadata: &d.metadata})
	info := deltalog.CommitInfo{Timestamp: v.env.Now().UnixMilli(), Operation: "CONVERT", Engine: deltalog.Engine, TxnID: id}
	err = deltalog.New(v.env.Store, v.spec.Location).Commit(ctx, info, actions)
	if errors.Is(err, deltalog.ErrTaken) {
		return entry, evolution.Refuse(evolution.WriterConflict, "format", "Another program has started a Delta log at %s, so %s "+
			"was not converted. Remove that log, or point the catalog's entry at it.", v.spec.Location, v.spec.Table).Err()
	}
	return d.switchedEntry(entry, v.spec.Location), err
}

func (v *firstVersion) addition(ctx context.Context, f table.PartitionedFile) (*deltalog.Add, error) {
	file, err := v.env.Files.Open(ctx, f.Object)
	if err != nil {
		return nil, err
	}
	relative, _ := store.Rel(v.spec.Location, f.URL) // Check has refused any other file.
	add := &deltalog.Add{ModificationTime: f.Modified.UnixMilli(), File: deltalog.File{Size: f.Size, DataChange: true,
		Path: deltalog.Escape(relative), PartitionValues: make(map[string]*string, len(f.Values))}}
	for i, key := range v.definition.keys {
		add.PartitionValues[key.Name] = f.Values[i]
	}
	add.Stats, err = v.definition.measure("", file, v.leavesOf(file.Summary)).encode(false)
	return add, err
}

func (v *firstVersion) leavesOf(s splice.Summary) []leaf {
	if known, ok := v.leaves.Load(s.Shape); ok {
		return as[[]leaf](known)
	}
	leaves := v.definition.leavesOf(s)
	v.leaves.Store(s.Shape, leaves)
	return leaves
}

// leavesOf is for a file that joins the table as it is.
func (d *definition) leavesOf(s splice.Summary) []leaf {
	t := translation{translator: &translator{from: d, to: d, target: &evolution.Target{}}}
	t.level(nil, place{from: d.root, to: d.root, seen: t.view(s), stored: s.Fields, ids: s.IDs})
	return t.leaves
}

// switchedEntry makes a Parquet table's entry that of the Delta table. Its columns keep their parameters.
func (d *definition) switchedEntry(entry catalog.Table, location string) catalog.Table {
	entry = entry.Clone()
	columns, keys := entry.Storage.Columns, entry.PartitionKeys
	entry.Storage = catalog.Storage{Parameters: entry.Storage.Parameters}
	d.asDelta(&entry, location)
	entry.Storage.Columns, entry.PartitionKeys = columns, keys
	d.mirror(&entry, &evolution.Target{})
	return entry
}

// FinishEntry implements table.ConversionTarget. A Delta table's entry keeps its partition keys.
func (f *Format) FinishEntry(context.Context, *catalog.Table) error { return nil }

// DiscardFirstVersion implements table.ConversionTarget.
func (f *Format) DiscardFirstVersion(ctx context.Context, location, id string) error {
	err := deltalog.RemoveFirstCommit(ctx, f.env.Store, location, id)
	if errors.Is(err, deltalog.ErrTaken) {
		return evolution.Refuse(evolution.WriterConflict, "format", "A writer has committed to the Delta log at %s, so the table "+
			"cannot be a Parquet table again. Apply with format = \"delta\".", location).Err()
	}
	return err
}

// ContinuedEntry implements table.PathCommitter.
func (f *Format) ContinuedEntry(ctx context.Context, s table.Spec, entry catalog.Table, id string) (catalog.Table, bool, error) {
	location, err := store.Clean(entry.Storage.Location)
	if err != nil {
		return entry, false, err
	}
	continued, err := deltalog.HasLaterVersions(ctx, f.env.Store, location)
	if err != nil || !continued {
		return entry, false, err
	}
	t := f.newTable(s, nil)
	if err := t.read(ctx, location); err != nil {
		return entry, false, err
	}
	conversion, _ := table.ConversionOf(t.log.Metadata.Configuration)
	return t.definition.switchedEntry(entry, location), conversion.ID == id, nil
}

// AtFirstVersion implements table.ConvertedTable.
func (t *deltaTable) AtFirstVersion(string) bool { return t.log.Version == 0 }

// Unnamed implements table.ConvertedTable. Delta's writers put their files in the same folders, under the same kind of
// name, so one that they never committed cannot be told from another program's.
func (t *deltaTable) Unnamed(ctx context.Context, files []table.PartitionedFile) ([]table.PartitionedFile, error) {
	unnamedBy := func(log *deltalog.Log) []table.PartitionedFile {
		named := log.NamedFiles()
		return slices.DeleteFunc(slices.Clone(files), func(f table.PartitionedFile) bool {
			return named[f.URL] || strings.HasPrefix(store.Base(f.URL), "deletion_vector_")
		})
	}
	if files = unnamedBy(t.log); len(files) == 0 || t.log.Version == 0 {
		return files, nil
	}
	withTombstones, err := deltalog.ReadForCheckpoint(ctx, t.env.Store, t.log.Location)
	if err != nil {
		return nil, err
	}
	return unnamedBy(withTombstones), nil
}
