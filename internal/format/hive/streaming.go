package hive

import (
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A Spark streaming job keeps a log of its sink's files with their sizes, and Spark reads the folder through that log.
// So no file there can be replaced or removed.

// sinks are the folders that have such a log, and files of the table.
func (l tableListing) sinks() (sinks folderSet) {
	seen := folderSet{}
	for _, o := range l.objects {
		owner, folder := layout.OwnerAbove(o.URL)
		if owner != layout.SparkStreaming || seen[folder] {
			continue
		}
		seen[folder] = true
		if folder == l.location || slices.ContainsFunc(store.From(l.objects, folder+"/"), l.owns) {
			sinks.add(folder)
		}
	}
	return sinks
}

// spareSinks takes out of a creation the rewrites of sinks' files that engines can do without.
func (d *draft) spareSinks(c *table.Changeset) {
	if d.entry.exists() || len(d.plan.Target.Fills) > 0 {
		return
	}
	c.Rewrites = slices.DeleteFunc(c.Rewrites, func(r *table.Rewrite) bool {
		return d.sinks.covers(r.File.URL) && !slices.ContainsFunc(r.Findings, evolution.Finding.Misleads)
	})
}

// checkSinks refuses a changeset that writes or removes a file in a sink.
func (d *draft) checkSinks(sinks folderSet, c *table.Changeset) error {
	urls := table.URLs(c.Removed)
	for _, r := range c.Rewrites {
		urls = append(urls, liveObject(r).URL)
	}
	urls = slices.DeleteFunc(urls, func(url string) bool { return !sinks.covers(url) })
	if len(urls) == 0 {
		return nil
	}
	sink, _ := sinks.nearest(urls[0])
	return evolution.Refuse(evolution.UnsupportedTable, "location", "A Spark streaming job lists the files of %s with their sizes "+
		"in %s, and Spark could not read them after this change: %s. To add a column, set backfill = \"never\"; to leave "+
		"drifted files, set on_file_drift = \"warn\". For any other change, retire the job and delete that folder first.",
		d.spec.Table, store.Join(sink, "_spark_metadata"), evolution.JoinFirst(urls, 3)).Err()
}
