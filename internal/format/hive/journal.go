package hive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// journalVersion is the format of the journal, its staged list and its reference in the entry.
const journalVersion = 2

const journalName = "journal.json"

// phase is what a migration is doing. Each can be repeated from its start.
type phase string

const (
	staging    phase = "staging"    // Nothing visible has changed.
	abandoning phase = "abandoning" // The same, and the staged files are being removed.
	switching  phase = "switching"  // Past the point of no return.
	publishing phase = "publishing" // Readers are on the staged files.
	returning  phase = "returning"  // The live files are ready, and readers are being switched back.
	cleaning   phase = "cleaning"   // Nobody uses the staged files, and their absence means nothing.
)

func (p phase) committed() bool { return p != staging && p != abandoning }

// journal is what a later apply needs to finish the same work. It is small, since the lease rewrites it; what grows
// with the table is in the staged list.
type journal struct {
	Version int    `json:"version"`
	Phase   phase  `json:"phase"`
	Work    string `json:"work,omitempty"` // Equal for two attempts at the same change.
	// Target is nil in a journal that stands in for a lost one. Such a migration only switches back and cleans up.
	Target      *evolution.Target `json:"target,omitempty"`
	Was         []string          `json:"was,omitempty"` // The names of the columns before.
	Changes     []string          `json:"changes,omitempty"`
	Destructive bool              `json:"destructive,omitempty"`
	Truncate    string            `json:"truncate,omitempty"`
	Restore     string            `json:"restore,omitempty"`
	Backup      string            `json:"backup,omitempty"` // Its id, if one is taken.
	Record      *table.Record     `json:"record,omitempty"`
	StagedList  int               `json:"ledger,omitempty"` // The number of the current one.
	Nulled      map[string]int64  `json:"nulled,omitempty"`
	// AddLast means that the added columns enter the catalog after the files are published, and not at the switch.
	AddLast bool `json:"add_last,omitempty"`
	// MarkFolders means that a reader by path would get wrong results from old and new files together.
	MarkFolders bool `json:"mark_folders,omitempty"`
}

// lostJournal stands in where a reference, a work folder or a staged location has outlived its journal.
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

func (j journal) check(ref migrationRef) error {
	switch {
	case j.Version > journalVersion:
		return evolution.Refuse(evolution.DamagedJournal, "", "Migration %s was begun by a newer release, in format %d. "+
			"Upgrade the provider.", ref.ID, j.Version).Err()
	case j.Version < 1 || !slices.Contains([]phase{staging, abandoning, switching, publishing, returning, cleaning}, j.Phase):
		return ref.damaged(errors.New("it is not a journal"))
	case j.Target == nil && j.Phase != cleaning && j.Phase != abandoning:
		return ref.damaged(errors.New("it has no target"))
	case j.Target != nil && j.Target.Check() != nil:
		return ref.damaged(j.Target.Check())
	}
	return nil
}

func readJournal(ctx context.Context, s store.Store, ref migrationRef) (journal, error) {
	j, err := lease.Read[journal](ctx, s, ref.journalURL())
	switch {
	case errors.Is(err, store.ErrNotFound):
		return lostJournal, nil
	case errors.Is(err, lease.ErrDamaged):
		return lostJournal, ref.damaged(err)
	case err != nil:
		return lostJournal, err
	}
	return j, j.check(ref)
}
