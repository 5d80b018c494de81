package hive

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Estimate implements table.Draft.
func (d *draft) Estimate(_ context.Context, c *table.Changeset, f *table.Estimate) error {
	f.Partitions = len(d.newPartitions)
	stale := d.staleAfterPlan()
	for _, p := range d.listing.partitions {
		if stale(p) {
			f.Partitions++
		}
	}
	d.estimateMigration(c, f)
	d.noteRepairs(c, f)
	d.noteUnread(c, f)
	d.noteForeign(f)
	if len(d.switched) > 0 {
		f.Notef("Readers are moved to staged files and back. Jobs that append may go on; pause any that overwrite or compact.")
	}
	if !d.entry.exists() && len(c.Live) > 0 {
		d.noteMissingKey(c.Live[0], f)
	}
	return nil
}

// staleAfterPlan tests whether a partition's columns differ from those that the plan gives the table.
func (d *draft) staleAfterPlan() func(catalog.Partition) bool {
	return staleAgainst(table.Columns(&d.plan.Target, d.plan.Target.Columns, d.listing.entry.Storage.Columns))
}

func (d *draft) noteRepairs(c *table.Changeset, f *table.Estimate) {
	if d.plan.Has(evolution.Add, evolution.Drop, evolution.Widen, evolution.Narrow, evolution.Renamed, evolution.Restore) {
		return
	}
	if len(c.Rewrites) > 0 {
		f.Notef("Files to repair: %s.", evolution.JoinFirst(table.URLs(c.Leaving()), 5))
	}
}

func (d *draft) noteUnread(c *table.Changeset, f *table.Estimate) {
	var unregistered, others []string
	discovered := folderSet{}
	for _, p := range d.newPartitions {
		discovered[p.Storage.Location] = true
	}
	for _, file := range c.Live {
		if !d.entry.exists() && len(d.listing.readThrough(file.URL)) == 0 && !discovered.covers(file.URL) {
			unregistered = append(unregistered, file.URL)
		}
	}
	for _, o := range d.listing.objects {
		if d.listing.holds(o) && !d.listing.owns(o) {
			others = append(others, o.URL)
		}
	}
	if len(unregistered) > 0 && d.spec.Discovery != evolution.Never {
		f.Notef("Queries will not see files that are in no partition's folder: %s.", evolution.JoinFirst(unregistered, 3))
	}
	if len(others) > 0 {
		f.Notef("Files that are in no partition's folder are left alone, since queries do not read them. There are %d: %s.",
			len(others), evolution.JoinFirst(others, 3))
	}
	if len(c.Live)+len(c.Rewrites) == 0 && d.plan.TouchesFiles() && d.entry.exists() {
		f.Notef("No files were found in %s or in any partition, so only the catalog changes. If the table has rows, its "+
			"location or its projection is not what sneeze reads: do not apply.", d.listing.location)
	}
}

// noteMissingKey is for a table that is being created, since its partition keys cannot change afterwards.
func (d *draft) noteMissingKey(file *table.File, f *table.Estimate) {
	relative, _ := store.Rel(d.listing.location, file.URL)
	pairs, declared := layout.Pairs(relative), len(d.plan.Target.PartitionKeys)
	if len(pairs) > declared {
		f.Notef("%s is in a folder of the key %s, which partition_keys lacks. If the table is partitioned by it, declare "+
			"it now: keys cannot be added later.", file.URL, pairs[declared].Key)
	}
}
