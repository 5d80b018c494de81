package hudi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	journalVersion = 1
	workName       = "_sneeze"
	// begunSuffix ends the name of the mark that a job leaves before it puts an instant on the timeline.
	begunSuffix = ".begun"
)

// journal is what an apply leaves for the next one. Its lease keeps two applies apart.
type journal struct {
	Version int    `json:"version"`
	ID      string `json:"id,omitempty"`   // Also of its backup. It is empty until there is work.
	Work    string `json:"work,omitempty"` // The same for the same change to the same commits.
	// Base is the folder under whose _sneeze the staged files are.
	Base    string   `json:"base,omitempty"`
	Changes []string `json:"changes,omitempty"`
	// Record goes into the entry once the commit is made. Earlier releases stored its parameters, in Markers.
	Record  *table.Record     `json:"record,omitempty"`
	Markers map[string]string `json:"markers,omitempty"`
}

// workDir holds the journal and the job's files. It lies in the table's folder, so that two catalog entries for one
// table share one lease.
func workDir(location string) string { return store.Join(location, workName, "hudi") }

func journalURL(location string) string { return store.Join(workDir(location), "journal.json") }

func (j journal) jobURL(location string) string { return store.Join(workDir(location), j.ID+".job") }

func (j journal) stagingDir() string { return store.Join(j.Base, workName, "hudi-"+j.ID) }

func (j journal) sparkDir() string { return store.Join(j.stagingDir(), "spark") }

func (j journal) check(location string) error {
	base, _ := store.Clean(j.Base)
	if j.Version == journalVersion && (j.ID == "" || table.ValidID(j.ID) && base != "" && base == j.Base) {
		return nil
	}
	return damagedJournal(location)
}

func damagedJournal(location string) error {
	return evolution.Refuse(evolution.DamagedJournal, "", "%s is from a newer release, or is not what sneeze wrote. "+
		"Upgrade the provider, or delete that file when no job of sneeze's is running.", journalURL(location)).Err()
}

// readJournal gives nil if the listing has none.
func (f *Format) readJournal(ctx context.Context, l *listing) (*journal, error) {
	if _, listed := store.Find(l.Objects, journalURL(l.Location)); !listed {
		return nil, nil
	}
	j, err := lease.Read[journal](ctx, f.env.Store, journalURL(l.Location))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case errors.Is(err, lease.ErrDamaged):
		return nil, damagedJournal(l.Location)
	case err != nil:
		return nil, err
	}
	return &j, j.check(l.Location)
}

// begun lists the instants that were started by the jobs whose URLs have a prefix.
func (l *listing) begun(prefix string) (instants []string) {
	for _, o := range store.From(l.Objects, prefix) {
		if name, marks := strings.CutSuffix(store.Base(o.URL), begunSuffix); marks {
			instants = append(instants, name[strings.LastIndex(name, ".")+1:])
		}
	}
	return instants
}

// journalCommit finds the completed write of the journal's job.
func (l *listing) journalCommit() (timeline.Instant, bool) {
	if l.journal == nil || l.journal.ID == "" {
		return timeline.Instant{}, false
	}
	begun := l.begun(l.journal.jobURL(l.Location))
	for _, w := range l.Writes {
		if w.Completed && slices.Contains(begun, w.Time) {
			return w, true
		}
	}
	return timeline.Instant{}, false
}

// journalCommitted reports whether the journal's commit is on the timeline.
func (l *listing) journalCommitted() bool {
	_, found := l.journalCommit()
	return found
}

// abandoned lists the instants of sneeze's own jobs that Hudi has yet to roll back.
func (l *listing) abandoned() []string {
	pending, completed := l.Pending(), l.Completed()
	return slices.DeleteFunc(l.begun(workDir(l.Location)+"/"), func(instant string) bool {
		return slices.Contains(completed, instant) || !l.RollingBack && !slices.Contains(pending, instant)
	})
}

func (j journal) record() table.Record {
	if j.Record != nil {
		return *j.Record
	}
	r := table.Record{Truncate: j.Markers[table.TruncateParameter], Restore: j.Markers[table.RestoreParameter]}
	if j.Markers[table.LastBackupParameter] != "" {
		r.Event = &evolution.Event{ID: j.ID, BackedUp: true}
	}
	return r
}

// openMigration is the journal as a plan shows it.
func (l *listing) openMigration() evolution.OpenMigration {
	open := evolution.OpenMigration{ID: cmp.Or(l.journal.ID, "hudi-journal"), Committed: l.journalCommitted()}
	if open.Committed {
		open.Changes = l.journal.Changes
	}
	return open
}

// CheckRemoval implements table.RemovalChecker. While there is a journal, a job may be running or about to commit.
func (f *Format) CheckRemoval(ctx context.Context, entry catalog.Table) error {
	location, _ := store.Clean(entry.Storage.Location)
	if location == "" { // No apply can have worked there.
		return nil
	}
	url := journalURL(location)
	_, err := f.env.Store.Stat(ctx, url)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case errors.Is(err, store.ErrDenied):
		return evolution.Refuse(evolution.AccessDenied, "", "sneeze cannot tell whether a change to %s is unfinished: "+
			"%v. Let this role list the table's folder and read %s.", entry.ID, err, url).Err()
	case err != nil:
		return err
	}
	return evolution.Refuse(evolution.MigrationOpen, "", "%s has an unfinished change, whose Spark job may still be "+
		"running. Apply the table's configuration as it was to finish it; it can then be removed or renamed.",
		entry.ID).Err()
}

// closeJournal removes the journal last, so that whatever an error leaves can be found.
func (d *draft) closeJournal(ctx context.Context) error {
	location := d.listing.Location
	if err := d.deleteStaged(ctx); err != nil {
		return err
	}
	if err := d.deleteObjects(ctx, workDir(location)); err != nil {
		return err
	}
	if err := d.lease.Remove(ctx); err != nil {
		return err
	}
	return d.tidy(ctx, workDir(location))
}

// deleteStaged also stops any Spark job that is still making staged files. It can be repeated.
func (d *draft) deleteStaged(ctx context.Context) error {
	j := d.lease.Body()
	if j.ID == "" {
		return nil
	}
	if err := d.services.DiscardSpark(ctx, d.env, j.sparkDir()); err != nil {
		return err
	}
	if err := d.deleteObjects(ctx, j.stagingDir()); err != nil {
		return err
	}
	return d.tidy(ctx, j.stagingDir())
}

// deleteObjects empties a folder of sneeze's own, but for the journal.
func (d *draft) deleteObjects(ctx context.Context, folder string) error {
	objects, err := d.env.Store.List(ctx, folder)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o store.Object) bool { return o.URL == journalURL(d.listing.Location) })
	return d.env.Each(ctx, len(objects), func(ctx context.Context, i int) error { return d.env.Store.Delete(ctx, objects[i]) })
}

// tidy removes an emptied folder, and on a disk the _sneeze around it unless that has another use.
func (f *Format) tidy(ctx context.Context, folder string) error {
	s := f.env.Store
	if err := s.Tidy(ctx, folder); err != nil || store.IsS3(folder) {
		return err
	}
	if others, err := s.Folders(ctx, store.Dir(folder)); err != nil || len(others) > 0 {
		return err
	}
	return s.Tidy(ctx, store.Dir(folder))
}
