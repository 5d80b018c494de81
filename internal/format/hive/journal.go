package hive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// journalVersion is the format of the journal, its ledger and the mark.
const journalVersion = 2

const journalName = "journal.json"

// phase is what a migration is doing. Each can be repeated from its start.
type phase string

const (
	staging    phase = "staging"    // Nothing visible has changed.
	abandoning phase = "abandoning" // The same, and the staged files are being removed.
	switching  phase = "switching"  // Past the point of no return.
	publishing phase = "publishing" // Readers are on the staged files.
	returning  phase = "returning"  // The files at home are ready.
	cleaning   phase = "cleaning"   // Nobody uses the staged files, and their absence means nothing.
)

func (p phase) committed() bool { return p != staging && p != abandoning }

// journal is what a later apply needs to finish the same work. It is small, since the lease rewrites it; what grows
// with the table is in the ledger.
type journal struct {
	Version int    `json:"version"`
	Phase   phase  `json:"phase"`
	Work    string `json:"work,omitempty"` // Equal for two attempts at the same change.
	// Target is nil in a journal that stands in for a lost one. Such a migration only brings things home.
	Target      *evolution.Target `json:"target,omitempty"`
	Was         []string          `json:"was,omitempty"` // The names of the columns before.
	Changes     []string          `json:"changes,omitempty"`
	Destructive bool              `json:"destructive,omitempty"`
	Truncate    string            `json:"truncate,omitempty"`
	Restore     string            `json:"restore,omitempty"`
	Backup      string            `json:"backup,omitempty"` // Its id, if one is taken.
	Record      *table.Record     `json:"record,omitempty"`
	Ledger      int               `json:"ledger,omitempty"` // The number of the current one.
	Nulled      map[string]int64  `json:"nulled,omitempty"`
	// AddLast means that the added columns enter the catalog after the files are published, and not at the switch.
	AddLast bool `json:"add_last,omitempty"`
	// MarkFolders means that a reader by path would get wrong results from old and new files together.
	MarkFolders bool `json:"mark_folders,omitempty"`
}

// lostJournal stands in where a mark, a work folder or a staged location has outlived its journal.
var lostJournal = journal{Version: journalVersion, Phase: cleaning}

// atSwitch is the part of the migration that the catalog is given at the switch.
func (j journal) atSwitch() journal {
	if j.AddLast {
		return j.withoutAdded()
	}
	return j
}

// define makes an entry what the migration leaves, but for its locations and a fence on the whole table. It can be
// called any number of times.
func (j journal) define(entry *catalog.Table) error {
	unfenceColumns(entry)
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	j.record().WriteTo(entry.Parameters)
	if j.changesRows() {
		forgetCounts(entry.Parameters)
	}
	return setColumns(entry, j.Target, j.Was)
}

// record is what the migration puts in the table's history. A journal of version 1 has it in other fields.
func (j journal) record() table.Record {
	if j.Record != nil {
		return *j.Record
	}
	r := table.Record{Truncate: j.Truncate, Restore: j.Restore, ChangesColumns: true}
	if j.Backup != "" {
		r.Event = &evolution.Event{ID: j.Backup, BackedUp: true, Restores: strings.TrimSpace(j.Restore), Dropped: j.Target.MayDrop.Paths()}
	}
	if r.Event != nil && j.Truncate != "" {
		r.Event.Tokens = []string{evolution.Digest(j.Truncate)}
	}
	return r
}

// forgetCounts removes the row counts that Hive and Spark may answer a query from.
func forgetCounts(parameters map[string]string) {
	maps.DeleteFunc(parameters, func(key, _ string) bool {
		return key == "numRows" || key == "COLUMN_STATS_ACCURATE" || strings.HasPrefix(key, "spark.sql.statistics.")
	})
}

func (j journal) check(m mark) error {
	switch {
	case j.Version > journalVersion:
		return evolution.Refuse(evolution.DamagedJournal, "", "Migration %s was begun by a newer release, in format %d. "+
			"Upgrade the provider.", m.ID, j.Version).Err()
	case j.Version < 1 || !slices.Contains([]phase{staging, abandoning, switching, publishing, returning, cleaning}, j.Phase):
		return m.damaged(errors.New("it is not a journal"))
	case j.Target == nil && j.Phase != cleaning && j.Phase != abandoning:
		return m.damaged(errors.New("it has no target"))
	case j.Target != nil && j.Target.Check() != nil:
		return m.damaged(j.Target.Check())
	}
	return nil
}

func (f *Format) readJournal(ctx context.Context, m mark) (journal, error) {
	j, err := lease.Read[journal](ctx, f.env.Store, m.journal())
	switch {
	case errors.Is(err, store.ErrNotFound):
		return lostJournal, nil
	case errors.Is(err, lease.ErrDamaged):
		return lostJournal, m.damaged(err)
	case err != nil:
		return lostJournal, err
	}
	return j, j.check(m)
}

// mark names a migration in its table's parameters. The places that it may write to are here and not in the journal,
// because whoever can write among a table's files can write a journal.
type mark struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Parent  string `json:"parent"`           // The folder that holds its _sneeze.
	Work    bool   `json:"work,omitempty"`   // Parent is a work_location.
	Backup  string `json:"backup,omitempty"` // The backup's location.
	// Location is the table's new one, if it moves. The catalog is given it at the switch.
	Location string `json:"location,omitempty"`
}

// relocate points an entry at the location that the migration works in, unless it is there or among its staged files.
func (m mark) relocate(entry *catalog.Table) {
	if url, _ := store.Clean(entry.Storage.Location); m.Location != "" && goHome(url) != m.Location {
		relocate(entry, m.Location)
	}
}

func newMark(s table.Spec, id, parent string) mark {
	m := mark{Version: journalVersion, ID: id, Parent: parent, Work: parent == s.Policy.WorkLocation}
	if s.Backup != nil {
		m.Backup = s.Backup.Location
	}
	return m
}

func markOf(entry catalog.Table) (m mark, ok bool) {
	ok = json.Unmarshal([]byte(entry.Parameters[table.MigrationParameter]), &m) == nil && table.ValidID(m.ID)
	parent, err := store.Clean(m.Parent)
	// A copy of the entry under another name brings the mark along, and has no claim to the migration.
	return m, ok && err == nil && parent == m.Parent && belongs(m.ID, entry.ID)
}

func (m mark) String() string {
	data, _ := json.Marshal(m) // Plain values always encode.
	return string(data)
}

func (m mark) folder() string  { return workFolder(m.Parent, m.ID) }
func (m mark) journal() string { return store.Join(m.folder(), journalName) }

func (m mark) damaged(why error) error {
	return evolution.Refuse(evolution.DamagedJournal, "", "The journal of migration %s cannot be used: %v. Put back an earlier "+
		"version of it. Failing that, delete %s alone: the next apply then points the table home, brings home what writers "+
		"added, and repairs the files as drift.", m.ID, why, m.journal()).Err()
}

// belongs tells a table's migrations from those of others that share its folder or its work_location.
func belongs(id string, t catalog.ID) bool {
	return table.ValidID(id) && strings.Contains(id, fmt.Sprintf("Z-%s", table.TableTag(t)))
}

func workParents(s table.Spec) []string {
	if s.Policy.WorkLocation == "" {
		return nil
	}
	return []string{store.Join(s.Policy.WorkLocation, workName)}
}

// openMigrations finds every migration that has left a trace, the marked one first.
func openMigrations(s table.Spec, found survey) []mark {
	var marks []mark
	if m, ok := markOf(found.entry); ok {
		marks = append(marks, m)
	}
	parents := map[string]string{}
	maps.Copy(parents, found.staged)
	for _, o := range found.listing {
		if folder, id := workOf(o.URL); id != "" && parents[id] == "" {
			parents[id] = ""
			if parent := store.Dir(store.Dir(folder)); parent == s.Policy.WorkLocation || o.URL == store.Join(folder, journalName) {
				parents[id] = parent
			}
		}
		if id := markerOwner(o.URL); id != "" && parents[id] == "" {
			parents[id] = ""
		}
	}
	for _, id := range slices.Sorted(maps.Keys(parents)) {
		if !belongs(id, s.ID) || len(marks) > 0 && marks[0].ID == id {
			continue
		}
		if parents[id] == "" {
			parents[id] = found.location
		}
		m := newMark(s, id, parents[id])
		m.Work = m.Work || found.staged[id] != ""
		marks = append(marks, m)
	}
	return marks
}
