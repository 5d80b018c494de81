package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// migration changes the files of a table that may be in use, and may die at any point:
//
//	claim        a journal under a lease, and a reference to it in the table's parameters
//	stage        the engine writes new files, verified, where nobody reads, and then takes the backup
//	switch       readers to the staged files and the new columns together, behind a fence if partitions move
//	publish      staged files over their originals; rewrite the late files; then enter filled columns
//	switch back  readers to the live paths; rewrite the late files again
//	clean        the work folders, the reference, the journal
type migration struct {
	spec     table.Spec
	ref      migrationRef
	entry    *catalogEntry
	services table.Services
	sleep    func(context.Context, time.Duration) error
	since    func(time.Time) time.Duration
	lease    *lease.Lease[journal]
	env      *table.Env // Writes only while the lease is held.

	journal journal
	staged  stagedFileList
	// listMayLag means that the process which stored the staged list may have done more than it says.
	listMayLag bool

	locations    *tableLocations // As last read.
	catalogRoots folderSet       // Every root that the catalog has given this process.
	markers      []store.Object  // Those that this process has put into the table's own folders.
	lastListing  *tableListing   // Nil if a data file has been written since.

	outcome      *table.Outcome
	lateRefusals evolution.Refusals
	incidents    incidents
}

// passes bounds every loop that follows other writers, who may never pause.
const passes = 8

// errMoved means that files were replaced or removed while they were worked on.
var errMoved = errors.New("files keep being replaced or removed: pause the jobs that overwrite or compact this table")

// commit passes the point of no return, given a listing that was made after staging, and finishes the migration. If
// the switch is denied, it goes back to staging. After any other error in a committed phase, the next apply goes on.
func (m *migration) commit(ctx context.Context, found tableListing) error {
	for _, e := range m.staged.Entries {
		o := found.find(e.Staged)
		if e.Action == replace && o.Version != e.StagedVersion || e.Action == keep && o.URL == "" {
			return errors.New("something else has changed or removed " + e.Staged)
		}
	}
	if err := m.deleteOutdated(ctx, found.objects); err != nil {
		return err
	}
	err := m.saveStagedList(ctx, switching)
	if err == nil && m.entry.exists() {
		err = m.switchOrUndo(ctx, found)
	}
	switch {
	case err == nil:
		return m.finish(ctx)
	case m.journal.Phase.committed():
		return m.unfinished(err)
	}
	return err
}

func (m *migration) switchOrUndo(ctx context.Context, found tableListing) error {
	before, err := m.env.Catalog.Table(ctx, m.spec.ID)
	if err != nil {
		return err
	}
	err = m.switchReaders(ctx)
	if errors.Is(err, catalog.ErrDenied) {
		return m.undoDeniedSwitch(ctx, before, err)
	}
	if err != nil {
		return err
	}
	if err := m.setPhase(ctx, publishing); err != nil {
		return err
	}
	// If nobody was moved or waited for, the commit's listing serves to publish. Each copy is on condition that its
	// original is unchanged, and the table is listed afterwards. Removing sidecars would need a newer listing.
	found.tableLocations = m.locations
	if m.waitsAfterSwitch() || len(sidecars(found, urlsOf(found.files()))) > 0 {
		return nil
	}
	_, err = m.reconcile(ctx, found)
	return ignoring(err, errMoved)
}

// finish takes a committed migration from its phase to the end.
func (m *migration) finish(ctx context.Context) error {
	if m.journal.Phase == returning {
		m.journal.Phase = publishing // What writers have staged since the crash must be live before readers are sent back.
	}
	steps := []struct {
		in, next phase
		do       func(context.Context) error
	}{
		{switching, publishing, m.switchReaders},
		{publishing, returning, m.publishFiles},
		{returning, cleaning, m.returnReaders},
	}
	for _, step := range steps {
		if m.journal.Phase != step.in {
			continue
		}
		if err := step.do(ctx); err != nil {
			return m.unfinished(err)
		}
		if err := m.setPhase(ctx, step.next); err != nil {
			return m.unfinished(err)
		}
	}
	if err := m.clean(ctx); err != nil {
		return m.unfinished(err)
	}
	m.outcome.Notes = append(m.outcome.Notes, m.incidents.notes()...)
	return slices.Concat(m.incidents.refusals(m.spec), m.lateRefusals).Err()
}

// backOut removes a migration that has changed nothing visible. After an error the next apply backs out again.
func (m *migration) backOut(ctx context.Context) error {
	if m.journal.Phase.committed() && m.entry.exists() {
		return m.movedOn()
	}
	err := m.setPhase(ctx, abandoning)
	if err == nil {
		err = m.services.DiscardSpark(ctx, m.env, m.ref.sparkFolder())
	}
	if err == nil {
		err = m.clean(ctx)
	}
	return asBusy(err, m.spec, m.ref.ID)
}

// setPhase stores the journal. After an error either phase may be stored, and the lease is over.
func (m *migration) setPhase(ctx context.Context, next phase) error {
	m.journal.Phase = next
	m.env.Log(ctx, "Migration is "+string(next), map[string]any{"table": m.spec.Table, "migration": m.ref.ID})
	return m.lease.Save(ctx, m.journal)
}

// editEntry changes the table's entry, and puts back the reference if another tool's update has erased it.
func (m *migration) editEntry(ctx context.Context, change func(*catalog.Table) error) error {
	return m.entry.edit(ctx, m.env, func(entry *catalog.Table) error {
		if other, named := migrationOf(*entry); named && other.ID != m.ref.ID {
			return tableBusy(m.spec, other.ID)
		}
		entry.Parameters[table.MigrationParameter] = m.ref.String()
		return change(entry)
	})
}

// listTable lists the table as the catalog has it now, and every work folder of this migration.
func (m *migration) listTable(ctx context.Context) (tableListing, error) {
	m.lastListing = nil
	if err := m.readLocations(ctx); err != nil {
		return tableListing{}, err
	}
	objects, err := listAll(ctx, m.env, m.locations.rootsAnd(m.workFolders()...))
	return tableListing{m.locations, objects}, err
}

// readLocations reads the table's entry and partitions again. In a creation there are none to read.
func (m *migration) readLocations(ctx context.Context) (err error) {
	var entry catalog.Table
	var locations *tableLocations
	if !m.entry.exists() {
		locations, err = newLocations(*m.entry.planned, nil, m.env.Now)
	} else if entry, err = m.env.Catalog.Table(ctx, m.spec.ID); err == nil {
		m.ref.relocate(&entry)
		locations, err = locate(ctx, m.env, unfenced(entry))
	}
	if err == nil {
		m.setLocations(locations)
	}
	return err
}

// setLocations gives each new root of the table a work folder. Those that have one keep it, so that staged files stay
// put. A root that the staged list names and the catalog never has is forgotten, since anyone could have written the list.
func (m *migration) setLocations(locations *tableLocations) {
	m.locations = locations
	m.catalogRoots.add(locations.rootsAnd()...)
	for root := range m.staged.Roots {
		if !m.catalogRoots.covers(root) {
			m.incidents.add(unknownRoot, workFolder(root, m.ref.ID))
			delete(m.staged.Roots, root)
		}
	}
	for root := range locations.roots {
		if !m.staged.Roots.covers(root) {
			m.staged.Roots.add(root)
		}
	}
}

func (m *migration) notef(format string, args ...any) {
	m.outcome.Notes = append(m.outcome.Notes, fmt.Sprintf(format, args...))
}

func (m *migration) movedOn() error {
	return table.StalePlan("Migration %s of %s has moved on.", m.ref.ID, m.spec.Table)
}

func (m *migration) unfinished(cause error) error {
	cause = asBusy(cause, m.spec, m.ref.ID)
	if table.IsRefusal(cause) {
		return cause
	}
	return fmt.Errorf("%w. Migration %s is unfinished, and no row is lost. Apply again to finish it, and until then leave "+
		"%s as it is: readers may be using it", cause, m.ref.ID, m.ref.folder())
}

func ignoring(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func asMoved(err error) error {
	if store.Moved(err) {
		return errMoved
	}
	return err
}
