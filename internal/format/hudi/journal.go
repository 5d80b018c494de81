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

// home holds the journal and the job's files. It is in the table, so that all entries for one table meet there.
func home(location string) string { return store.Join(location, workName, "hudi") }

func journalURL(location string) string { return store.Join(home(location), "journal.json") }

func (j journal) orderURL(location string) string { return store.Join(home(location), j.ID+".job") }

func (j journal) staging() string { return store.Join(j.Base, workName, "hudi-"+j.ID) }

func (j journal) check(location string) error {
	if base, _ := store.Clean(j.Base); j.Version == journalVersion && (j.ID == "" || table.ValidID(j.ID) && base != "" && base == j.Base) {
		return nil
	}
	return damagedJournal(location)
}

func damagedJournal(location string) error {
	return evolution.Refuse(evolution.DamagedJournal, "", "%s is from a newer release, or is not what sneeze wrote. Upgrade "+
		"the provider, or delete that file when no job of sneeze's is running.", journalURL(location)).Err()
}

// readJournal gives nil if the listing has none.
func (f *Format) readJournal(ctx context.Context, t *state) (*journal, error) {
	if _, listed := store.Find(t.Objects, journalURL(t.Location)); !listed {
		return nil, nil
	}
	j, err := lease.Read[journal](ctx, f.env.Store, journalURL(t.Location))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case errors.Is(err, lease.ErrDamaged):
		return nil, damagedJournal(t.Location)
	case err != nil:
		return nil, err
	}
	return &j, j.check(t.Location)
}

// begun lists the instants that were started by the jobs whose orders' URLs have a prefix.
func (t *state) begun(prefix string) (instants []string) {
	for _, o := range store.From(t.Objects, prefix) {
		if name, marks := strings.CutSuffix(store.Base(o.URL), begunSuffix); marks {
			instants = append(instants, name[strings.LastIndex(name, ".")+1:])
		}
	}
	return instants
}

// journalCommit finds the completed write of the journal's job.
func (t *state) journalCommit() (timeline.Instant, bool) {
	if t.journal == nil || t.journal.ID == "" {
		return timeline.Instant{}, false
	}
	begun := t.begun(t.journal.orderURL(t.Location))
	for _, w := range t.Writes {
		if w.Completed && slices.Contains(begun, w.Time) {
			return w, true
		}
	}
	return timeline.Instant{}, false
}

// landed reports whether the journal's commit is on the timeline.
func (t *state) landed() bool {
	_, found := t.journalCommit()
	return found
}

// abandoned lists the instants of sneeze's own jobs that Hudi has yet to roll back.
func (t *state) abandoned() []string {
	pending, completed := t.Times(false), t.Times(true)
	return slices.DeleteFunc(t.begun(home(t.Location)+"/"), func(instant string) bool {
		return slices.Contains(completed, instant) || !t.Undoing && !slices.Contains(pending, instant)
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

// resumption is the journal as a plan shows it.
func (t *state) resumption() evolution.OpenMigration {
	open := evolution.OpenMigration{ID: cmp.Or(t.journal.ID, "hudi-journal"), Committed: t.landed()}
	if open.Committed {
		open.Changes = t.journal.Changes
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
		return evolution.Refuse(evolution.AccessDenied, "", "sneeze cannot tell whether a change to %s is unfinished: %v. Let "+
			"this role list the table's folder and read %s.", entry.ID, err, url).Err()
	case err != nil:
		return err
	}
	return evolution.Refuse(evolution.MigrationOpen, "", "%s has an unfinished change, whose Spark job may still be running. "+
		"Apply the table's configuration as it was to finish it; it can then be removed or renamed.", entry.ID).Err()
}
