package iceberg

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Complete implements table.Draft.
func (d *draft) Complete(ctx context.Context, c *table.Changeset) (err error) {
	d.firstPath, d.next = cmp.Or(d.firstPath, d.base.path), nil
	if !d.plan.Has(evolution.Truncate) {
		d.truncated = nil
	} else if d.truncated == nil {
		d.truncated = d.contents.keys()
	}
	c.Folders = d.folders()
	if err := d.addDropsInDeletes(ctx, c); err != nil {
		return err
	}
	if err := d.addLateDeletes(ctx, c); err != nil {
		return err
	}
	err = table.JoinRefusals(d.checkWriters(), d.checkOtherSnapshots(), d.checkSnapshot(c), d.checkDeletes(c), d.checkBackup(),
		d.checkStoredMetadata(ctx))
	if err != nil || len(d.updates) == 0 && !c.TouchesData() && !d.plan.Destructive() {
		return err
	}
	if d.next, err = d.base.apply(d.base.request(d.updates...), d.schema, d.commitTime()); err != nil {
		return err
	}
	d.next.history = d.history
	if len(c.Rewrites) > 0 {
		_, err = locate(d.next.folder("data"))
	}
	return err
}

// folders are the table's own, as far as they can be reached.
func (d *draft) folders() (urls []string) {
	for _, path := range []string{d.base.Location, d.base.folder("data"), d.base.folder("metadata")} {
		if url, err := locate(path); err == nil {
			urls = append(urls, url)
		}
	}
	return urls
}

// staying lists the data and delete files that no truncate removes.
func (d *draft) staying() []ice.ManifestEntry {
	return slices.DeleteFunc(d.contents.all(), func(e ice.ManifestEntry) bool { return d.truncated[keyOf(e)] })
}

// checkSnapshot refuses files for which no manifest could be written.
func (d *draft) checkSnapshot(c *table.Changeset) error {
	if !c.TouchesData() && !d.needsEmptySnapshot(c) {
		return nil
	}
	if d.upgrades() {
		return evolution.Refuse(evolution.InvalidSetting, "parameters", "This change writes a snapshot, and a new %s needs an "+
			"apply that writes none. Apply them one at a time.", versionProperty).Err()
	}
	entries, listed := d.contents.all(), map[string]int{}
	for _, e := range entries {
		listed[pathOf(e)]++
	}
	for _, r := range c.Rewrites {
		if r.Replaces != nil && listed[pathOf(entryOf(r.Replaces))] > 1 {
			return unsupported("%s is in the table twice. Have an engine rewrite it first (in Spark: rewrite_data_files).", r.Replaces.URL)
		}
		entries = append(entries, entryOf(r.File))
	}
	return d.base.checkSpecs(entries)
}

func (m *metadata) checkSpecs(entries []ice.ManifestEntry) error {
	checked := map[int32]bool{}
	for _, e := range entries {
		if id := e.DataFile().SpecID(); !checked[id] {
			if _, err := m.librarySpec(id); err != nil {
				return err
			}
			checked[id] = true
		}
	}
	return nil
}

// checkDeletes refuses what would make a delete file miss its rows.
func (d *draft) checkDeletes(c *table.Changeset) (err error) {
	for _, e := range slices.Concat(d.staying(), d.restoredDeletes(c)) {
		switch f := e.DataFile(); {
		case f.ContentType() == ice.EntryContentPosDeletes && len(c.Rewrites) > 0:
			err = d.base.checkPositions(e)
		case f.ContentType() == ice.EntryContentEqDeletes:
			err = d.checkEqualityDelete(c, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Estimate implements table.Draft.
func (d *draft) Estimate(_ context.Context, c *table.Changeset, f *table.Estimate) error {
	if current := d.base.current(); c.Live == nil && current != nil { // The summary is optional, and only shown.
		f.Files.Count, _ = strconv.Atoi(current.Summary["total-data-files"])
		f.Files.Bytes, _ = strconv.ParseInt(current.Summary["total-files-size"], 10, 64)
	}
	if d.next != nil && !d.unregistered && d.rest == nil {
		f.Waits = table.Waits{Count: 1, Each: d.verifyWait()}
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			f.Notef(format, args...)
		}
	}
	note(d.unregistered && !d.base.isNew(), "The Iceberg table that is at the location is registered, as of %s. From then on "+
		"its writers must go through this catalog: what they commit by path or through another catalog is not seen here.", d.base.object.URL)
	note(d.plan.Has(evolution.Drop) && len(d.base.branches()) > 0, "A drop rewrites the files of the main branch only. The "+
		"values stay in those of the others: %s.", evolution.JoinFirst(d.base.branches(), 10))
	note(c.TouchesData(), "The files that leave the table stay in storage, and can be read by time travel, until their snapshots expire.")
	note(len(d.retypes()) > 0, "A retyped column gets a new field id. Start each writer afresh after the apply. What is "+
		"committed under the old id, also by a rollback to an earlier snapshot, reads as null until the next apply repairs "+
		"it, and is lost if it is compacted before then.")
	note(slices.ContainsFunc(c.Rewrites, func(r *table.Rewrite) bool { return planOf(r).urgent }), "Some files have no field "+
		"ids, and are rewritten with them. A table has one name mapping for all its snapshots, so time travel no longer reads "+
		"the changed columns rightly in those files.")
	note(d.plan.Has(evolution.Sort), "The sort order is for later writes. No file is sorted.")
	note(slices.ContainsFunc(d.retypes(), d.addsZone), "A timestamp that gains a zone keeps its values, which are taken as UTC.")
	note(d.plan.Has(evolution.Require), "A job that loaded the table before a column became required can still commit nulls "+
		"to it. Start each writer afresh after the apply.")
	note(d.moves(), "New files go to the new location. Those at the old one stay part of the table.")
	return nil
}
