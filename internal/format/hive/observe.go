package hive

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Observe implements table.Format.
func (f *Format) Observe(ctx context.Context, s table.Spec, entry catalog.Table, seen []byte) (table.Snapshot, error) {
	snapshot, _, err := f.observe(ctx, s, entry, seen)
	return snapshot, err
}

// survey is a site with what was listed in it.
type survey struct {
	*site
	listing []store.Object
}

func (f *Format) observe(ctx context.Context, s table.Spec, entry catalog.Table, seen []byte) (table.Snapshot, survey, error) {
	snapshot := table.Snapshot{Entry: atHome(entry)}
	snapshot.Observed = table.Describe(snapshot.Entry, table.Parquet)
	o := &snapshot.Observed
	site, err := f.locate(ctx, unfenced(entry))
	if errors.As(err, &o.Blockers) {
		return snapshot, survey{}, nil
	}
	if err == nil {
		err = f.observeCatalog(ctx, site, o)
	}
	if err != nil {
		return snapshot, survey{}, err
	}
	o.StalePartitions = o.StalePartitions || isFenced(entry) // So that a fence which has outlived its migration is repaired.
	found := survey{site: site}
	err = f.observeStorage(ctx, s, &found, &snapshot, seen)
	switch {
	case errors.Is(err, store.ErrDenied) && s.Policy.OnFileDrift == evolution.IgnoreDrift:
	case errors.Is(err, store.ErrDenied):
		o.FileProblems.Add(evolution.AccessDenied, "evolution.on_file_drift", "The files of %s cannot be read: %v. Let this "+
			"role list and read them, or set on_file_drift = \"ignore\" to check the catalog alone.", s.Table, err)
	case errors.As(err, &o.Blockers):
	default:
		return snapshot, found, err
	}
	return snapshot, found, nil
}

func (f *Format) observeCatalog(ctx context.Context, site *site, o *evolution.Observed) error {
	entry := site.entry
	o.Pinned = map[string]string{}
	for _, c := range entry.Storage.SortColumns {
		o.Pinned[strings.ToLower(c.Column)] = "is a sort column of the table's buckets"
	}
	if skew := entry.Storage.Skew; skew != nil {
		for _, name := range skew.Columns {
			o.Pinned[strings.ToLower(name)] = "is a skew column"
		}
	}
	for _, name := range slices.Concat(entry.Storage.BucketColumns, sparkBucketColumns(entry)) {
		o.Pinned[strings.ToLower(name)] = "is a bucket column, whose hash says which file a row is in"
	}
	if byPosition(entry) {
		o.ReadOnlyReason = new(positionRefusal(entry.ID))
	}
	o.StalePartitions = o.ReadOnlyReason == nil && slices.ContainsFunc(site.partitions, staleAgainst(entry.Storage.Columns))
	if len(entry.PartitionKeys) == 0 {
		return nil
	}
	indexes, err := f.env.Catalog.Indexes(ctx, entry.ID)
	o.IndexedKeys = map[string]string{}
	for _, index := range indexes {
		for _, key := range index.Keys {
			o.IndexedKeys[strings.ToLower(key)] = index.Name
		}
	}
	return err
}

func (f *Format) observeStorage(ctx context.Context, s table.Spec, found *survey, snapshot *table.Snapshot, seen []byte) (err error) {
	o := &snapshot.Observed
	looks := s.Policy.OnFileDrift != evolution.IgnoreDrift
	var denied error
	if looks {
		if found.listing, denied = f.list(ctx, found.site, workParents(s)...); denied != nil && !errors.Is(denied, store.ErrDenied) {
			return denied
		}
	}
	settled, err := f.observeMigrations(ctx, s, *found, o)
	if err = errors.Join(denied, err); err != nil || !looks || !settled {
		return err
	}
	if err := found.checkOwner(found.listing); err != nil {
		return err
	}
	files := found.readableFiles()
	fresh, unclear := found.discover(files)
	o.NewFolders = len(fresh) > 0 || unclear != nil
	target := evolution.DriftTarget(s.Spec, o.Columns)
	o.Globs = target.Globs()
	o.Files, o.FileProblems, snapshot.FooterCache, err = f.variants(ctx, f.examiner(&target, found.location), files, seen)
	return err
}

// observeMigrations describes the table as a committed migration will leave it. Its files are then not settled.
func (f *Format) observeMigrations(ctx context.Context, s table.Spec, found survey, o *evolution.Observed) (settled bool, err error) {
	settled = true
	for _, mark := range openMigrations(s, found) {
		j, err := f.readJournal(ctx, mark)
		open := evolution.OpenMigration{ID: mark.ID, Committed: j.Phase.committed(), Destructive: j.Destructive, Changes: j.Changes}
		if o.Open = append(o.Open, open); err != nil {
			return false, err
		}
		if open.Committed && j.Target != nil {
			settled, o.StalePartitions = false, false
			after := found.entry.Clone()
			if err := j.define(&after); err != nil {
				return false, err
			}
			described := table.Describe(after, table.Parquet)
			o.Columns, o.PartitionKeys, o.Truncated, o.Restored = described.Columns, described.PartitionKeys, described.Truncated, described.Restored
			o.History = described.History
		}
	}
	return settled, nil
}
