package hive

import (
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// estimateMigration gives the waits, copies and outages of the steps in switch.go and added.go.
func (d *draft) estimateMigration(c *table.Changeset, f *table.Estimate) {
	if !d.plan.TouchesFiles() {
		return
	}
	for _, r := range c.Rewrites {
		f.Copied.Add(r.File.Size) // A rewritten file is published, and one that conforms is staged as it is.
	}
	if !d.entry.exists() {
		return
	}
	switches := len(d.switched) > 0
	restoresPartitions := d.plan.Has(evolution.Restore) && len(d.newPartitions) > 0
	fences := restoresPartitions || slices.ContainsFunc(d.listing.partitions, func(p catalog.Partition) bool {
		return d.switched.covers(folderOf(p))
	})
	afterSwitch := switches || len(d.plan.Target.MayDrop) > 0
	atEnd := switches || d.addsLast(c)
	f.Waits.Each = d.spec.Policy.ReaderGrace
	for _, waits := range []bool{fences, afterSwitch, atEnd} {
		if waits {
			f.Waits.Count++
		}
	}
	switch columns := d.fencedColumns(); {
	case restoresPartitions:
		f.Outages = append(f.Outages, table.Outage{Waits: f.Waits.Count, Copying: true})
	case fences && table.ChangesRows(d.plan):
		f.Outages = append(f.Outages, table.Outage{Waits: 1})
	case fences && len(columns) > 0:
		f.Outages = append(f.Outages, table.Outage{Columns: columns, Waits: 1})
	}
	if c.TouchesData() && (table.ChangesRows(d.plan) || d.changesValues(c)) {
		f.Outages = append(f.Outages, table.Outage{Readers: table.PathReaders, Copying: true})
	}
}

// fencedColumns are those that journal.fenceColumns would make unreadable.
func (d *draft) fencedColumns() (names []string) {
	target, old := &d.plan.Target, d.listing.entry.Storage.Columns
	j := journal{Target: target, Was: table.Fields(old).Names()}
	for i, c := range table.Columns(target, target.Columns, old) {
		if _, _, changing := j.placeholder(c, i); changing {
			names = append(names, c.Name)
		}
	}
	return names
}
