package hive

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// draft implements table.Draft and table.Txn.
type draft struct {
	*hiveTable
	plan  evolution.Plan
	sinks folderSet
	// backupPartitions are those of the backup that the plan restores, at the table's present location.
	backupPartitions []catalog.Partition

	// Complete sets these for each attempt.
	switched      folderSet           // The folders whose readers are moved to the staged files.
	newPartitions []catalog.Partition // Discovered, or brought back by a restore.

	services  table.Services
	attempts  int
	migration *migration // Nil if the commit needs none.
}

// Draft implements table.Table. It lists the table only if the plan needs that.
func (t *hiveTable) Draft(ctx context.Context, p evolution.Plan) (_ table.Draft, err error) {
	d := &draft{hiveTable: t, plan: p}
	t.denied = nil
	locations := t.listing.tableLocations
	if d.relocates() {
		locations, err = newLocations(withLocation(locations.entry, t.spec.Location), locations.partitions, t.env.Now)
	}
	t.listing = tableListing{tableLocations: locations}
	discovers := t.spec.Discovery == evolution.Always && t.spec.Policy.OnFileDrift != evolution.IgnoreDrift
	if err == nil && (p.TouchesFiles() || discovers) {
		t.listing, err = t.list(ctx, t.spec, locations, nil)
	}
	if err != nil {
		return nil, err
	}
	if !t.entry.exists() {
		t.open = openMigrations(t.spec, t.listing)
	}
	d.sinks = t.listing.sinks()
	return d, t.listing.checkOwner()
}

// relocates reports whether the commit gives the catalog's entry a new location.
func (d *draft) relocates() bool {
	return d.entry.exists() && d.snapshot.Observed.Location != d.spec.Location
}

// changesCatalogAlone reports whether no change asks anything of a file that lacks the new columns.
func (d *draft) changesCatalogAlone() bool {
	return !slices.ContainsFunc(d.plan.Changes, func(c evolution.Change) bool {
		unfilled := c.Verb == evolution.Add && !d.backfills(c)
		return c.TouchesFiles() && !unfilled && c.Subject != evolution.PartitionKey
	})
}

// backfills reports whether an addition is written into the files that lack it.
func (d *draft) backfills(c evolution.Change) bool {
	return d.spec.Policy.Backfill != evolution.Never || d.plan.Target.ComputesAt(c.Path)
}

// NeedsFiles implements table.Draft. A file may hold an added column already, in another type, unless names mean nothing.
func (d *draft) NeedsFiles() bool {
	if d.changesCatalogAlone() {
		return d.plan.Has(evolution.Add) && !byPosition(d.listing.entry)
	}
	return true
}

// Examiner implements table.Draft. A file that is archived or unreadable stops only a change that has to reach every file.
func (d *draft) Examiner(ctx context.Context) (table.Examiner, error) {
	reachesAll := d.plan.BacksUpAll() || d.plan.Has(evolution.Widen) ||
		slices.ContainsFunc(d.plan.Of(evolution.Add), d.backfills) ||
		len(d.plan.Of(evolution.Renamed)) > len(d.plan.RenamedKeys())
	e := newExaminer(d.env, d.listing.tableLocations, &d.plan.Target, func(f *table.File) bool { return f.Archived && !reachesAll })
	// A sink's log leaves out the unfinished files of failed tasks.
	e.mayBeUnreadable = func(f *table.File) bool {
		return d.changesCatalogAlone() || d.sinks.covers(f.URL) && !d.plan.BacksUpAll()
	}
	return e, d.chooseSpellings(ctx)
}

// chooseSpellings gives the target one spelling of each name, before any file's work is decided. It passes over a file
// that cannot be read, which examining it then reports.
func (d *draft) chooseSpellings(ctx context.Context) error {
	target := &d.plan.Target
	if target.Spellings != nil {
		return nil
	}
	var mu sync.Mutex
	files, globs, variants := d.listing.files(), target.Globs(), map[string]evolution.Variant{}
	err := d.env.EachRequest(ctx, len(files), func(ctx context.Context, i int) error {
		summary, err := d.env.Files.Summary(ctx, files[i])
		if isUnreadable(err) || store.Moved(err) {
			return nil
		}
		matching := evolution.Matching(globs, table.RelativeTo(d.listing.location, files[i].URL))
		mu.Lock()
		defer mu.Unlock()
		variants[summary.Shape+strings.Join(matching, "\x00")] = evolution.Variant{Fields: summary.Fields, Globs: matching}
		return err
	})
	if err == nil {
		target.ChooseSpellings(slices.Collect(maps.Values(variants)))
	}
	return err
}

// Complete implements table.Draft. Readers of a switched folder need all its files, so those that conform are copied.
func (d *draft) Complete(_ context.Context, c *table.Changeset) error {
	c.Folders = d.listing.rootsAnd()
	d.spareSinks(c)
	d.switched = d.switchedFolders(c)
	for _, f := range c.Live {
		if work := c.Works[f]; work != nil && work.Recipe == nil && d.switched.covers(f.URL) {
			c.Rewrites = append(c.Rewrites, &table.Rewrite{Work: work, File: f, Replaces: f})
		}
	}
	var unclear error
	d.newPartitions = nil
	if d.spec.Discovery == evolution.Always || d.spec.Discovery != evolution.Never && !d.entry.exists() {
		d.newPartitions, unclear = d.listing.discover(d.listing.files())
	}
	d.newPartitions = append(d.newPartitions, d.restoredPartitions(c)...)
	return table.JoinRefusals(d.listing.checkKeys(d.plan.Target.PartitionKeys), unclear,
		d.checkSinks(d.sinks, c), d.checkPositions(), d.checkKeyNames(), d.checkParameters(c), d.checkWorkLocation(), d.checkExclusions(c))
}

// switchedFolders are those in which readers would get wrong results while the files are replaced one by one.
func (d *draft) switchedFolders(c *table.Changeset) folderSet {
	urls := table.URLs(c.Removed)
	for f, work := range c.Works {
		if d.plan.Target.Misreads(work.Work) {
			urls = append(urls, f.URL)
		}
	}
	for _, r := range c.Rewrites {
		if r.Restored() {
			urls = append(urls, liveObject(r).URL)
		}
	}
	switched := folderSet{}
	for _, url := range urls {
		switched.add(d.listing.readThrough(url)...)
	}
	return switched
}

// checkParameters refuses parameters, set by the same apply, under which its files would be misread.
func (d *draft) checkParameters(c *table.Changeset) error {
	p, old := d.plan, d.listing
	if !p.TouchesFiles() || d.changesCatalogAlone() && len(c.Rewrites) == 0 {
		return nil
	}
	entry := old.entry.Clone()
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	table.Decorate(&entry, d.spec)
	if byPosition(entry) && len(c.Rewrites) > 0 {
		return positionRefusal(entry.ID).Err()
	}
	next, err := newLocations(entry, nil, d.env.Now)
	onlyRepairs := p.Before == p.After() && !p.Has(evolution.Truncate, evolution.Restore)
	if err != nil || onlyRepairs || next.projection.Equal(old.projection) {
		return err
	}
	return evolution.Refuse(evolution.InvalidSetting, "parameters", "The new projection gives %s other files than those that "+
		"this change would rewrite. Change the projection in an apply of its own, and then the rest.", d.spec.Table).Err()
}

// checkWorkLocation refuses to send readers to a place that Lake Formation gives them no access to.
func (d *draft) checkWorkLocation() error {
	work, location := d.spec.Policy.WorkLocation, d.listing.location
	if !d.listing.entry.LakeFormation || work == "" || store.Within(work, location) {
		return nil
	}
	for folder := range d.switched {
		if store.Root(folder) == store.Root(work) { // Files in another bucket are staged beside their originals.
			return evolution.Refuse(evolution.LakeFormation, "evolution.work_location", "%s is registered with Lake Formation, "+
				"which lets readers reach only what is under %s, and this change would send them to staged files in %s. "+
				"Remove work_location.", d.spec.Table, location, work).Err()
		}
	}
	return nil
}
