package hive

import (
	"context"
	"errors"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// hiveTable implements table.Table and table.Resumer.
type hiveTable struct {
	*Format
	spec  table.Spec
	entry *catalogEntry
	// checksFiles means that Describe lists the table.
	checksFiles bool

	snapshot table.Snapshot
	open     []migrationRef
	listing  tableListing
	files    map[string]*table.File // By URL.
	// early has, by folder, what Load has listed for the first Describe.
	early map[string][]store.Object
	// denied is why Describe could not read the table's storage. Only a search for drift reports it.
	denied error
	// relisted means that a commit has replaced the listing, and Refresh need not.
	relisted bool
}

func (f *Format) newTable(s table.Spec) *hiveTable {
	return &hiveTable{Format: f, spec: s, entry: &catalogEntry{id: s.ID, archive: table.Archive},
		checksFiles: s.Policy.OnFileDrift != evolution.IgnoreDrift}
}

// read takes in what the catalog says of the table. The snapshot shows it at its live paths and with no fence.
func (t *hiveTable) read(ctx context.Context, entry catalog.Table) error {
	return t.readWith(ctx, entry, func() (*tableLocations, error) { return locate(ctx, t.env, unfenced(entry)) })
}

func (t *hiveTable) readWith(ctx context.Context, entry catalog.Table, findLocations func() (*tableLocations, error)) error {
	live := withLivePaths(entry)
	t.snapshot = table.Snapshot{Entry: live, Observed: table.Describe(live, table.Parquet)}
	o := &t.snapshot.Observed
	var indexes sync.WaitGroup
	var indexed map[string]string
	var indexesErr error
	indexes.Go(func() { indexed, indexesErr = indexedKeys(ctx, t.env.Catalog, entry) })
	locations, err := findLocations()
	indexes.Wait()
	if errors.As(err, &o.Blockers) {
		return &table.Unreadable{Snapshot: t.snapshot, Cause: err}
	}
	if err != nil {
		return err
	}
	t.listing = tableListing{tableLocations: locations}
	t.snapshot.Partitions = len(locations.partitions)
	t.snapshot.Partial = len(locations.foreign) > 0 // Partitions of other serdes hold values that no footer shows.
	o.Pinned = pinnedColumns(entry)
	repeated := slices.DeleteFunc(table.Fields(live.Storage.Columns).Names(), func(name string) bool { return o.Columns.Index(name) >= 0 })
	if byPosition(entry) {
		o.ReadOnlyReason, o.MayAppend = new(positionRefusal(entry.ID)), len(repeated) == 0
	} else {
		o.RepeatedKeys = repeated
	}
	stale := o.ReadOnlyReason == nil && slices.ContainsFunc(locations.partitions, staleAgainst(live.Storage.Columns))
	o.StalePartitions = stale || isFenced(entry) // So that a fence which has outlived its migration is repaired.
	o.IndexedKeys = indexed
	return indexesErr
}

// Describe implements table.Table.
func (t *hiveTable) Describe(ctx context.Context) (table.Snapshot, error) {
	snapshot := t.snapshot
	err := t.describeStorage(ctx, &snapshot)
	switch {
	case errors.Is(err, store.ErrDenied):
		t.denied = err
		snapshot.SkipFiles = false
	case !errors.As(err, &snapshot.Observed.Blockers):
		return snapshot, err
	}
	return snapshot, nil
}

func (t *hiveTable) describeStorage(ctx context.Context, snapshot *table.Snapshot) error {
	var unlisted error
	if t.checksFiles {
		t.listing, unlisted = t.list(ctx, t.spec, t.listing.tableLocations, t.early)
		t.early = nil
	}
	err := errors.Join(unlisted, t.describeMigrations(ctx, snapshot))
	if err != nil || !t.checksFiles || snapshot.SkipFiles {
		return err
	}
	if err := t.listing.checkOwner(); err != nil {
		return err
	}
	snapshot.Observed.StreamingSink = len(t.listing.sinks()) > 0
	discovered, unclear := t.listing.discover(t.listing.readableFiles())
	snapshot.Observed.NewFolders = len(discovered) > 0 || unclear != nil
	return nil
}

// describeMigrations describes the table as a committed migration will leave it. Its files are not examined meanwhile.
func (t *hiveTable) describeMigrations(ctx context.Context, snapshot *table.Snapshot) error {
	o := &snapshot.Observed
	t.open = openMigrations(t.spec, t.listing)
	for _, ref := range t.open {
		j, err := readJournal(ctx, t.env.Store, ref)
		o.Open = append(o.Open, evolution.OpenMigration{ID: ref.ID, Committed: j.Phase.committed(),
			Destructive: j.Destructive, Changes: j.Changes})
		if err != nil {
			return err
		}
		if !j.Phase.committed() || j.Target == nil {
			continue
		}
		entry := t.listing.entry.Clone()
		if err := j.define(&entry); err != nil {
			return err
		}
		after := table.Describe(entry, table.Parquet)
		o.Columns, o.PartitionKeys, o.StalePartitions = after.Columns, after.PartitionKeys, false
		o.Truncated, o.Restored, o.History = after.Truncated, after.Restored, after.History
		snapshot.SkipFiles = true
	}
	return nil
}

// Files implements table.Table. After Draft, they are those at the configuration's location.
func (t *hiveTable) Files(context.Context) ([]*table.File, error) {
	objects, known := t.listing.files(), t.files
	files := make([]*table.File, len(objects))
	t.files = make(map[string]*table.File, len(objects))
	for i, o := range objects {
		files[i] = known[o.URL]
		if files[i] == nil || files[i].Object != o {
			files[i] = &table.File{Object: o}
		}
		files[i].Relative = table.RelativeTo(t.listing.location, o.URL)
		t.files[o.URL] = files[i]
	}
	return files, t.denied
}

// Open implements table.Table. A file that a writer has replaced or removed since the listing loses its Version, and
// the change passes over it: whatever has taken its place is a late file.
func (t *hiveTable) Open(ctx context.Context, f *table.File) error {
	if f.Version == "" {
		return nil
	}
	err := readOrigin(ctx, t.env, f)
	if store.Moved(err) {
		f.Version = ""
		return nil
	}
	return err
}

// Examiner implements table.Table.
func (t *hiveTable) Examiner(target *evolution.Target) table.Examiner {
	return newExaminer(t.env, t.listing.tableLocations, target, func(f *table.File) bool { return markerOwner(f.URL) != "" })
}

// Refresh implements table.Table. A file that has only been added is no cause of a failure, so it is no change.
func (t *hiveTable) Refresh(ctx context.Context) (_ table.Staleness, err error) {
	if t.relisted {
		t.relisted = false
		return table.Relisted, nil
	}
	folders, _ := foldersToList(t.spec, t.listing.tableLocations)
	t.listings.Forget(t.spec.ID.String())
	if t.listing.objects, err = listAll(ctx, t.env, folders); err != nil {
		return table.Unchanged, err
	}
	for url, f := range t.files {
		if t.listing.find(url).Version != f.Version {
			return table.Relisted, nil
		}
	}
	return table.Unchanged, nil
}

// examiner gives no work to the files that it skips, or to one that a writer has replaced or removed since the listing.
type examiner struct {
	names *table.NameExaminer
	skips func(*table.File) bool
	// mayBeUnreadable, if set, picks the files that are skipped if they cannot be read.
	mayBeUnreadable func(*table.File) bool
}

func newExaminer(env *table.Env, l *tableLocations, target *evolution.Target, skips func(*table.File) bool) examiner {
	open := func(ctx context.Context, f *table.File) error { return readOrigin(ctx, env, f) }
	partitionAt := l.partitionFinder()
	partition := func(f *table.File) schema.Partition { return partitionAt(f.URL) }
	return examiner{names: &table.NameExaminer{Files: env.Files, Target: target, Open: open, Partition: partition}, skips: skips}
}

// Examine implements table.Examiner.
func (e examiner) Examine(ctx context.Context, f *table.File) (*table.Work, error) {
	if f.Version == "" || e.skips(f) {
		return nil, nil
	}
	work, err := e.names.Examine(ctx, f)
	if store.Moved(err) || isUnreadable(err) && e.mayBeUnreadable != nil && e.mayBeUnreadable(f) {
		return nil, nil
	}
	return work, err
}
