package hive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Begin implements table.Draft. It claims a migration, unless only the catalog changes.
func (d *draft) Begin(ctx context.Context, c *table.Changeset, services table.Services) (table.Txn, error) {
	d.services = services
	d.attempts++
	if d.needsMigration(c) && d.migration == nil {
		if err := d.claim(ctx, c); err != nil {
			return nil, err
		}
	}
	if m := d.migration; m != nil {
		m.journal.Record = new(c.Record)
		m.staged.Entries = nil // A file that is staged again must not be taken for a writer's.
		m.setLocations(d.listing.tableLocations)
	}
	return d, nil
}

// needsMigration is also true of a change that finds no file to rewrite, if one that arrives meanwhile would need it.
func (d *draft) needsMigration(c *table.Changeset) bool {
	switch {
	case c.TouchesData():
		return true
	case !d.entry.exists():
		return len(d.open) > 0
	}
	return !d.changesCatalogAlone() && len(d.sinks) == 0
}

// claim takes over the open migration that was staging the same work, or else starts one. It backs out of any other.
func (d *draft) claim(ctx context.Context, c *table.Changeset) error {
	s, others := d.spec, d.open
	ref := d.newRef(c.ID)
	j := d.newJournal(c, ref)
	if len(others) > 0 {
		old, err := readJournal(ctx, d.env.Store, others[0])
		if err != nil {
			return err
		}
		if old.Work == j.Work && old.Phase == staging && others[0].Visible == ref.Visible {
			ref.ID, ref.Parent, ref.InWorkLocation = others[0].ID, others[0].Parent, others[0].InWorkLocation
			others = others[1:]
		}
	}
	if err := d.abandon(ctx, others, d.services, c.Outcome); err != nil {
		return err
	}
	if d.relocates() {
		ref.Location = s.Location
	}
	if j.Destructive {
		j.Backup = ref.ID
	}
	c.SetID(ref.ID)
	m, err := d.acquire(ctx, ref, j, d.services, c.Outcome)
	if err != nil {
		return err
	}
	if m.journal.Phase != staging {
		m.lease.Release(ctx)
		return m.movedOn()
	}
	// The stored journal is not trusted to say what the plan showed.
	j.StagedList = m.journal.StagedList
	m.journal = j
	d.migration = m
	return nil
}

// newRef keeps the staged files hidden wherever the table's own readers could list them.
func (d *draft) newRef(id string) migrationRef {
	s := d.spec
	ref := newMigrationRef(s, id, cmp.Or(s.Policy.WorkLocation, s.Location))
	visible := s.VisibleWorkFolder()
	reached := func(root string) bool {
		return slices.ContainsFunc(store.Places(root), func(place string) bool { return store.Within(store.Resolve(visible), place) })
	}
	ref.Visible = visible != "" && !slices.ContainsFunc(d.listing.rootsAnd(), reached)
	return ref
}

func (d *draft) newJournal(c *table.Changeset, ref migrationRef) journal {
	own := evolution.Plan{Changes: d.plan.Own()}
	j := journal{Version: journalVersion, Phase: staging, Target: new(d.plan.Target), Changes: evolution.Lines(own.Changes),
		Was: table.Fields(d.listing.entry.Storage.Columns).Names(), Destructive: own.Destructive(),
		Truncate: c.Record.Truncate, Restore: c.Record.Restore, Record: new(c.Record)}
	j.Work = evolution.Digest([]any{j.Target, d.plan.Before, j.Destructive, j.Truncate, j.Restore, d.spec.Location,
		ref.Parent, ref.Backup})
	return j
}

// Place implements table.Txn.
func (d *draft) Place(r *table.Rewrite) {
	d.migration.place(r, d.migration.paths().stagedFile(liveObject(r), r.File.Object))
}

// Staging implements table.Txn. It names the migration in the table's entry, which keeps other applies out.
func (d *draft) Staging(ctx context.Context, c *table.Changeset) (table.Staging, error) {
	m := d.migration
	if m == nil {
		return table.Staging{}, nil
	}
	err := m.editEntry(ctx, func(entry *catalog.Table) error { return d.checkPlanned(*entry) })
	if err == nil && d.attempts == 1 {
		err = d.tryPartitionRights(ctx, m.env.Catalog)
	}
	if err != nil {
		return table.Staging{}, err
	}
	existing, err := listAll(ctx, m.env, m.workFolders())
	if err == nil {
		err = m.markCopies(ctx, targetsOf(c.Rewrites), existing)
	}
	return table.Staging{Env: m.env, Existing: existing, SparkFolder: m.ref.sparkFolder()}, err
}

// Commit implements table.Txn. A creation makes the entry last, so until then no reader knows the table.
func (d *draft) Commit(ctx context.Context, c *table.Changeset) (err error) {
	if d.migration == nil {
		err = d.abandon(ctx, d.open, d.services, c.Outcome)
	} else {
		err = d.migrate(ctx, c)
		c.Committed = d.migration.journal.Phase.committed()
	}
	if err != nil {
		return err
	}
	if d.entry.exists() {
		err = d.updateEntry(ctx, c.Record)
		d.keepLastListing(ctx)
		return err
	}
	c.Record.WriteTo(d.entry.planned.Parameters)
	if err := d.env.CreateEntry(ctx, *d.entry.planned); err != nil {
		return err
	}
	return d.env.Catalog.CreatePartitions(ctx, d.spec.ID, d.newPartitions)
}

// migrate lists the table once more, and commits. What arrived during the first attempt, which is the long one, is
// staged by a second. Files that arrive after that are late files.
func (d *draft) migrate(ctx context.Context, c *table.Changeset) error {
	m := d.migration
	if err := d.services.DiscardSpark(ctx, m.env, m.ref.sparkFolder()); err != nil {
		return err
	}
	partitions := len(d.listing.partitions)
	d.listing.objects = nil // It grows with the table, and the next takes its place.
	found, err := m.listTable(ctx)
	if err == nil {
		err = cmp.Or(d.checkPlanned(found.entry), found.checkOwner(), d.checkSinks(found.sinks(), c))
	}
	if err != nil {
		return err
	}
	same := func(o store.Object, f *table.File) bool { return o.URL == f.URL && o.Version == f.Version }
	if d.attempts == 1 && (len(found.partitions) != partitions || !slices.EqualFunc(found.files(), c.Live, same)) {
		d.listing, d.relisted = found, true
		return table.ErrConflict
	}
	d.recordStaged(c)
	return m.commit(ctx, found)
}

// recordStaged puts the changeset into the migration's journal and list, and stores neither.
func (d *draft) recordStaged(c *table.Changeset) {
	m := d.migration
	m.staged.Switched, m.staged.Partitions = d.switched, d.affectedPartitions()
	m.journal.AddLast = d.addsLast(c)
	m.journal.MarkFolders = m.journal.changesRows() || d.changesValues(c)
	m.staged.Entries = make([]stagedEntry, 0, len(c.Removed)+len(c.Rewrites))
	for _, f := range c.Removed {
		if f.Version != "" {
			m.staged.Entries = append(m.staged.Entries, stagedEntry{Action: remove, Live: f.URL, Version: f.Version})
		}
	}
	var nulled table.Outcome
	for _, r := range c.Rewrites {
		m.staged.Entries = append(m.staged.Entries, entryOf(r))
		nulled.AddNulled(r.Nulled)
	}
	m.journal.Nulled = nulled.Nulled
}

// keepLastListing spares the read that follows an apply a listing of its own. After a failure that read lists.
func (d *draft) keepLastListing(ctx context.Context) {
	m := d.migration
	if m == nil || m.lastListing == nil {
		return
	}
	entry, err := d.env.Catalog.Table(ctx, d.spec.ID)
	if err != nil {
		return
	}
	locations := *m.lastListing.tableLocations
	locations.entry = entry
	_, key := foldersToList(d.spec, &locations)
	d.listings.Put(d.spec.ID.String(), key, slices.DeleteFunc(m.lastListing.objects, func(o store.Object) bool {
		_, id := workFolderOf(o.URL)
		return id == m.ref.ID || markerOwner(o.URL) == m.ref.ID // The migration has removed these.
	}))
}

// End implements table.Txn. Before the point of no return, a refusal would only be met again, so it backs out. After any
// other error the staged files are kept for the next apply.
func (d *draft) End(ctx context.Context, c *table.Changeset, cause error) error {
	m := d.migration
	if m == nil {
		return cause
	}
	defer m.lease.Release(ctx)
	cause = asBusy(cause, d.spec, m.ref.ID)
	if cause == nil || c.Committed {
		return cause
	}
	if !table.IsRefusal(cause) {
		return fmt.Errorf("%w. Nothing that readers see has changed. Apply again to go on from the files that are staged, or "+
			"revert the configuration and apply to remove them", cause)
	}
	if err := m.backOut(ctx); err != nil && !table.IsRefusal(err) {
		m.notef("Staged files remain in %s, and the next apply removes them: %v.", m.ref.folder(), err)
	}
	return cause
}
