package hudi

import (
	"context"
	"errors"
	"maps"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// catalogStep is what a plan resumes when another writer has changed the schema and left the catalog's entry behind.
var catalogStep = evolution.OpenMigration{ID: "catalog-entry", Committed: true,
	Changes: []string{"the catalog's entry is brought into step with Hudi's timeline"}}

// Observe implements table.Format.
func (f *Format) Observe(ctx context.Context, s table.Spec, entry catalog.Table, seen []byte) (table.Snapshot, error) {
	location, err := store.Clean(entry.Storage.Location)
	if err != nil {
		return unseen(s, entry, evolution.Refuse(evolution.UnsupportedTable, "location", "The location of %s cannot be used: "+
			"%v.", s.Table, err).Err())
	}
	t, err := f.read(ctx, location)
	if err != nil {
		return unseen(s, entry, err)
	}
	return f.observe(ctx, s, entry, t, seen)
}

// unseen describes a table whose timeline cannot be read by its entry alone, and says why.
func unseen(s table.Spec, entry catalog.Table, cause error) (table.Snapshot, error) {
	o := table.Describe(entry, table.Hudi)
	o.Columns = without(o.Columns, metaFields)
	switch {
	case errors.As(cause, new(missing)):
		errors.As(cause, &o.FileProblems) // No obstacle, so that the table can be repointed.
	case errors.Is(cause, store.ErrDenied):
		o.Blockers.Add(evolution.AccessDenied, "location", "The timeline of %s, which holds its schema, cannot be read: %v. "+
			"Let this role list the table's folder and read .hoodie in it.", s.Table, cause)
	case !errors.As(cause, &o.Blockers):
		return table.Snapshot{}, cause
	}
	return table.Snapshot{Entry: entry, Observed: o}, nil
}

func (f *Format) observe(ctx context.Context, s table.Spec, entry catalog.Table, t *state, seen []byte) (table.Snapshot, error) {
	if t.landed() {
		parameters := map[string]string{}
		maps.Copy(parameters, entry.Parameters)
		t.journal.record().WriteTo(parameters)
		entry.Parameters = parameters
	}
	snapshot := table.Snapshot{Entry: entry, Observed: table.Describe(entry, table.Hudi)}
	o := &snapshot.Observed
	o.Location, o.Columns, o.Pinned, o.ReadOnlyReason = t.Location, t.columns(entry), t.pinned(), t.frozen()
	if t.journal != nil {
		o.Open = append(o.Open, t.resumption())
	}
	if !t.landed() && !t.inStep(entry) {
		o.Open = append(o.Open, catalogStep)
	}
	partitions, err := f.partitionsOf(ctx, entry)
	if err != nil {
		return snapshot, err
	}
	o.StalePartitions = len(o.Open) == 0 && len(stale(entry, partitions)) > 0
	if s.Discovery == evolution.Always {
		fresh, err := t.unregistered(entry, partitions)
		o.NewFolders = err != nil || len(fresh) > 0 // The plan's check says what is wrong.
	}
	if s.Policy.OnFileDrift == evolution.IgnoreDrift || o.ReadOnlyReason != nil {
		return snapshot, nil
	}
	return snapshot, f.observeFiles(ctx, s, t, &snapshot, seen)
}

func (f *Format) observeFiles(ctx context.Context, s table.Spec, t *state, snapshot *table.Snapshot, seen []byte) error {
	o := &snapshot.Observed
	target := evolution.DriftTarget(s.Spec, o.Columns)
	o.Globs = target.Globs()
	live, err := t.Files(ctx)
	if err == nil {
		o.Files, snapshot.FooterCache, err = f.variants(ctx, &target, live, seen)
	}
	if errors.Is(err, store.ErrDenied) {
		o.FileProblems.Add(evolution.AccessDenied, "evolution.on_file_drift", "The files of %s cannot be read: %v. Let this "+
			"role read them, or set on_file_drift = \"ignore\" to check the timeline alone.", s.Table, err)
	} else if !errors.As(refuseTimeline(err), &o.FileProblems) {
		return err
	}
	return nil
}
