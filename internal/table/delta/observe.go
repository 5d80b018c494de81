package delta

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/delta/deltalog"
)

// catalogStep is what a plan resumes when the catalog's entry is behind the log, whether an apply died after its
// commit or another writer changed the schema.
var catalogStep = evolution.OpenMigration{ID: "catalog-entry", Committed: true,
	Changes: []string{"the catalog's entry is brought into step with the Delta log"}}

// Observe implements table.Format.
func (f *Format) Observe(ctx context.Context, s table.Spec, entry catalog.Table, seen []byte) (table.Snapshot, error) {
	location, err := store.Clean(locationOf(entry))
	if err != nil {
		return unseen(s, entry, evolution.Refuse(evolution.UnsupportedTable, "location", "The location of %s cannot be used: "+
			"%v.", s.Table, err).Err())
	}
	log, d, err := f.read(ctx, location)
	if err != nil {
		return unseen(s, entry, err)
	}
	return f.observe(ctx, s, entry, log, d, seen)
}

// unseen describes a table whose log cannot be read by its entry alone, and says why.
func unseen(s table.Spec, entry catalog.Table, cause error) (table.Snapshot, error) {
	located := entry.Clone()
	located.Storage.Location = locationOf(entry)
	o := table.Describe(located, table.Delta)
	if !listsColumns(entry) || len(entry.PartitionKeys) != len(s.PartitionKeys) {
		o.Columns, o.PartitionKeys = s.Columns, s.PartitionKeys
	}
	switch {
	case errors.Is(cause, deltalog.ErrNoLog):
		o.FileProblems = evolution.Refusals{noLog(o.Location)} // No obstacle, so that the table can be repointed.
	case errors.Is(cause, store.ErrDenied):
		o.Obstacles.Add(evolution.AccessDenied, "location", "The Delta log of %s, which holds its schema, cannot be read: "+
			"%v. Let this role list and read it.", s.Table, cause)
	case !errors.As(cause, &o.Obstacles):
		return table.Snapshot{}, cause
	}
	return table.Snapshot{Entry: located, Observed: o}, nil
}

func (f *Format) observe(ctx context.Context, s table.Spec, entry catalog.Table, log *deltalog.Log, d *definition, seen []byte) (table.Snapshot, error) {
	snapshot := table.Snapshot{Entry: d.asLogged(entry, log.Location)}
	snapshot.Observed = table.Describe(snapshot.Entry, table.Delta)
	o := &snapshot.Observed
	listed := slices.Concat(entry.Storage.Columns, entry.PartitionKeys)
	o.Columns, o.PartitionKeys = commented(d.columns, listed), commented(d.keys, listed)
	o.Pinned, o.Frozen = d.pinned(log.Domains), frozen(log)
	if !d.inStep(entry) {
		o.Open = append(o.Open, catalogStep)
	}
	resumes, err := needsCheckpoint(ctx, log)
	if err != nil {
		return snapshot, err
	}
	if resumes {
		o.Open = append(o.Open, checkpointStep)
	}
	if s.Policy.OnFileDrift == evolution.IgnoreDrift || o.Frozen != nil {
		return snapshot, nil
	}
	target := evolution.Steady(s.Spec, d.columns)
	target.PartitionKeys = d.keys
	e := &examiner{files: f.lake.Files, from: d, to: d, target: &target, widened: d.widens()}
	o.Globs = target.Globs()
	o.Files, snapshot.Seen, err = f.variants(ctx, e, log, seen)
	if errors.Is(err, store.ErrDenied) {
		o.FileProblems.Add(evolution.AccessDenied, "evolution.on_file_drift", "The files of %s cannot be read: %v. Let this "+
			"role read them, or set on_file_drift = \"ignore\" to check the log alone.", s.Table, err)
	} else if !errors.As(err, &o.FileProblems) {
		return snapshot, err
	}
	return snapshot, nil
}

// asLogged is the entry with the parameters that the log is the truth about.
func (d *definition) asLogged(entry catalog.Table, location string) catalog.Table {
	entry = entry.Clone()
	entry.Storage.Location = location
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return isProperty(key) || slices.Contains(markers, key) })
	for key, value := range d.metadata.Configuration {
		if isProperty(key) || slices.Contains(markers, key) {
			entry.Parameters[key] = value
		}
	}
	return entry
}
