package hive

import (
	"context"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Restorable implements table.Draft. Each file's Ref is its live path.
func (d *draft) Restorable(ctx context.Context, m *table.Manifest) (table.Restorable, error) {
	files, err := d.backupFiles(m)
	if err != nil {
		return table.Restorable{}, err
	}
	d.backupPartitions = slices.Clone(m.Partitions)
	for i := range d.backupPartitions {
		moveStorage(&d.backupPartitions[i].Storage, func(folder string) string {
			return store.Dir(d.presentPath(m, store.Join(folder, "file")))
		})
	}
	return table.Restorable{Files: files, Columns: table.Describe(m.Table, table.Parquet).Columns, Contents: contentsOf,
		Examiner: func(target *evolution.Target) table.Examiner {
			target.Spellings = d.plan.Target.Spellings
			locations := *d.listing.tableLocations
			locations.partitions = slices.Concat(locations.partitions, d.backupPartitions)
			partitionAt := locations.partitionFinder()
			return &table.NameExaminer{Files: d.env.Files, Target: target, Partition: func(f *table.File) schema.Partition {
				url, _ := f.Ref.(string)
				return partitionAt(url)
			}}
		}}, d.chooseSpellings(ctx)
}

// backupFiles gives the newest version of each file. It refuses any that would be written outside the table's folders.
func (d *draft) backupFiles(m *table.Manifest) (files []*table.File, err error) {
	newest := map[string]table.BackupFile{}
	for _, f := range m.Files {
		newest[f.URL] = f
	}
	var outside []string
	for _, url := range slices.Sorted(maps.Keys(newest)) {
		f := newest[url]
		live := store.Object{URL: d.presentPath(m, url), Size: f.Size}
		removed := m.Truncates && d.listing.find(live.URL).URL == ""
		switch {
		case !d.listing.holds(live):
			outside = append(outside, url)
		case d.listing.owns(live) || !d.listing.outOfRange(live) || removed:
			// Any other has left the projection's range since, and is no longer the table's to change.
			files = append(files, &table.File{Object: store.Object{URL: url}, Origin: f.Origin, Rows: f.Rows,
				Relative: table.RelativeTo(d.listing.location, live.URL), Ref: live.URL})
		}
	}
	if len(outside) > 0 {
		return nil, table.RestoreConflict("The backup has files from folders that are not the table's: %s. Register their "+
			"partitions again, or point the table where it was.", evolution.JoinFirst(outside, table.ProblemsShown))
	}
	return files, nil
}

// presentPath follows a file of a backup from the table's location then to its location now. A file stays where it was
// if the table still reads that folder, as it does a partition that did not follow.
func (d *draft) presentPath(m *table.Manifest, url string) string {
	then, err := store.Clean(m.Table.Storage.Location)
	relative, inside := store.Rel(then, url)
	if err != nil || !inside || d.listing.holds(store.Object{URL: url, Size: 1}) {
		return url
	}
	return store.Join(d.listing.location, relative)
}

// contentsOf leaves out of a truncate the files that arrived while it ran, which stayed in the table.
func contentsOf(_ context.Context, m *table.Manifest) (table.Contents, error) {
	var spared []string
	for _, f := range m.Files {
		if f.Late {
			spared = append(spared, f.Origin)
		}
	}
	return m.Contents(spared, m.Table.Parameters[table.LastBackupParameter]), nil
}

// restoredPartitions are those of the files that come back from nothing. The backup lacks any that was registered
// after it was taken, so a key=value folder stands for its partition too.
func (d *draft) restoredPartitions(c *table.Changeset) (partitions []catalog.Partition) {
	var revived []store.Object
	filled := folderSet{}
	for _, r := range c.Rewrites {
		if r.Replaces != nil {
			continue
		}
		revived = append(revived, liveObject(r))
		for folder := store.Dir(liveObject(r).URL); !filled[folder]; folder = store.Dir(folder) {
			filled[folder] = true
		}
	}
	covered, taken := folderSet{}, map[string]bool{}
	add := func(p catalog.Partition) {
		covered[folderOf(p)], taken[catalog.Key(p.Values)] = true, true
		partitions = append(partitions, p)
	}
	for _, p := range d.backupPartitions {
		if filled[folderOf(p)] && isParquet(p) {
			add(p)
		}
	}
	for _, o := range revived {
		values, folder := d.listing.valuesOf(o.URL)
		if len(values) == 0 || projected(d.listing.entry) || covered.covers(o.URL) || d.listing.folders.covers(o.URL) {
			continue
		}
		if !taken[catalog.Key(values)] && checkValues(values, d.plan.Target.PartitionKeys, folder) == nil {
			add(d.listing.newPartition(values, folder))
		}
	}
	return partitions
}

// liveObject is what a rewrite's new file is published over. It has no Version if a restore brings it back from nothing.
func liveObject(r *table.Rewrite) store.Object {
	if r.Replaces != nil {
		return r.Replaces.Object
	}
	url, _ := r.File.Ref.(string)
	return store.Object{URL: url}
}
