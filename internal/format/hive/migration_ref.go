package hive

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// migrationRef names a migration in its table's parameters. The places that it may write to are here and not in the
// journal, because whoever can write among a table's files can write a journal.
type migrationRef struct {
	Version        int    `json:"version"`
	ID             string `json:"id"`
	Parent         string `json:"parent"`           // The folder that holds its _sneeze.
	InWorkLocation bool   `json:"work,omitempty"`   // Parent is a work_location.
	Backup         string `json:"backup,omitempty"` // The backup's location.
	// Visible means that Parent holds a table.VisibleWorkName in place of _sneeze.
	Visible bool `json:"visible,omitempty"`
	// Location is the table's new one, if it moves. The catalog is given it at the switch.
	Location string `json:"location,omitempty"`
}

func newMigrationRef(s table.Spec, id, parent string) migrationRef {
	ref := migrationRef{Version: journalVersion, ID: id, Parent: parent, InWorkLocation: parent == s.Policy.WorkLocation}
	if s.Backup != nil {
		ref.Backup = s.Backup.Location
	}
	return ref
}

// migrationOf reads an entry's reference. A copy of the entry under another name has no claim to the migration.
func migrationOf(entry catalog.Table) (ref migrationRef, ok bool) {
	ok = json.Unmarshal([]byte(entry.Parameters[table.MigrationParameter]), &ref) == nil
	parent, err := store.Clean(ref.Parent)
	return ref, ok && err == nil && parent == ref.Parent && belongs(ref.ID, entry.ID)
}

func (r migrationRef) String() string {
	data, _ := json.Marshal(r) // Plain values always encode.
	return string(data)
}

func (r migrationRef) folder() string {
	if r.Visible {
		return store.Join(r.Parent, table.VisibleWorkName, r.ID)
	}
	return workFolder(r.Parent, r.ID)
}

func (r migrationRef) journalURL() string { return store.Join(r.folder(), journalName) }

// sparkFolder is outside the mirrors, so no reader is ever sent to what a worker has written.
func (r migrationRef) sparkFolder() string { return store.Join(r.folder(), "spark") }

// stagedListURL has a name like a staged file's, and is cleaned up as one.
func (r migrationRef) stagedListURL(number int) string {
	return store.Join(r.folder(), fmt.Sprintf("ledger.%016x.staged", number))
}

// relocate points an entry at the location that the migration works in, unless it is there or among its staged files.
func (r migrationRef) relocate(entry *catalog.Table) {
	url, _ := store.Clean(entry.Storage.Location)
	if r.Location != "" && toLivePath(url) != r.Location {
		relocate(entry, r.Location)
	}
}

func (r migrationRef) damaged(why error) error {
	return evolution.Refuse(evolution.DamagedJournal, "", "The journal of migration %s cannot be used: %v. Put back an earlier "+
		"version of it. Failing that, delete %s alone: the next apply then points the table at its own folders, copies in "+
		"what writers added, and repairs the files as drift.", r.ID, why, r.journalURL()).Err()
}

// belongs tells a table's migrations from those of others that share its folder or its work_location.
func belongs(id string, t catalog.ID) bool {
	return table.ValidID(id) && strings.Contains(id, "Z-"+table.TableTag(t))
}

// openMigrations finds every migration that has left a trace. The one that the entry names comes first.
func openMigrations(s table.Spec, found tableListing) (open []migrationRef) {
	folders := maps.Clone(found.pointedAt) // Empty where the traces do not show the folder of the journal.
	for _, o := range found.objects {
		if folder, id := workFolderOf(o.URL); id != "" && folders[id] == "" {
			folders[id] = ""
			if store.Dir(store.Dir(folder)) == s.Policy.WorkLocation || o.URL == store.Join(folder, journalName) {
				folders[id] = folder
			}
		}
		if id := markerOwner(o.URL); id != "" && folders[id] == "" {
			folders[id] = ""
		}
	}
	if ref, named := migrationOf(found.entry); named {
		open = append(open, ref)
		delete(folders, ref.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(folders)) {
		if belongs(id, s.ID) {
			holder := store.Dir(cmp.Or(folders[id], workFolder(found.location, id)))
			ref := newMigrationRef(s, id, store.Dir(holder))
			ref.InWorkLocation = ref.InWorkLocation || found.pointedAt[id] != ""
			ref.Visible = store.Base(holder) == table.VisibleWorkName
			open = append(open, ref)
		}
	}
	return open
}
