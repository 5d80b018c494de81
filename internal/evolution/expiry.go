package evolution

import (
	"slices"
	"time"
)

// Backups is what a refresh found under backup.location. It read the clock then, and no plan reads it again.
type Backups struct {
	// Location and ExpireAfter are the settings that it was found for.
	Location    string        `json:"location"`
	ExpireAfter time.Duration `json:"expire_after"`
	// Own are the table's, oldest first.
	Own []FoundBackup `json:"own,omitempty"`
	// Unproven are old folders under the table's name that no manifest shows to be its backups.
	Unproven []string `json:"unproven,omitempty"`
	Problems Refusals `json:"problems,omitempty"`
}

// FoundBackup is one of the table's backups. Unless it is Due, no more than its ID is set.
type FoundBackup struct {
	ID string `json:"id"`
	// Due means that it is older than expire_after.
	Due    bool   `json:"due,omitempty"`
	Folder string `json:"folder,omitempty"`
	Files  int    `json:"files,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"`
	// Conversion means that it has the entry and the partitions from before the table's conversion.
	Conversion bool `json:"conversion,omitempty"`
	// Registered are the entries that backup.table made for it, and Readers any other tables that lie in its folder.
	Registered []string `json:"registered,omitempty"`
	Readers    []string `json:"readers,omitempty"`
}

// Expires reports whether the configuration has backups expire.
func (s Spec) Expires() bool { return s.Backup != nil && s.Backup.ExpireAfter > 0 }

// FoundFor reports whether the backups, which may be nil, were judged by a configuration's settings.
func (b *Backups) FoundFor(s Spec) bool {
	return b != nil && s.Expires() && b.Location == s.Backup.Location && b.ExpireAfter == s.Backup.ExpireAfter
}

// Expiry is the last part of a plan. It is apart from the rest, because it loses values and yet takes no backup.
type Expiry struct {
	Backups  []FoundBackup
	Notes    []string
	Refusals Refusals
}

// PlanExpiry picks the backups that are due and that nothing needs.
func PlanExpiry(s Spec, o Observed) (x Expiry) {
	if !o.Backups.FoundFor(s) {
		return x
	}
	x.Refusals = o.Backups.Problems
	if len(o.Backups.Unproven) > 0 {
		x.Notes = append(x.Notes, "These are older than expire_after and stay, since no sound manifest shows them to be backups "+
			"of this table: "+JoinFirst(o.Backups.Unproven, 3)+". Delete them yourself if nobody needs them.")
	}
	neededBy := map[string]string{}
	for _, b := range o.Backups.Own {
		if !b.Due || b.ID == s.RestoreID() {
			for _, id := range o.History.neededToRestore(b.ID) {
				neededBy[id] = b.ID
			}
		}
	}
	for _, b := range o.Backups.Own {
		why := ""
		switch {
		case !b.Due, b.Conversion && s.Format != parquetFormat: // Going back and finding late files read it, and it has no row.
			continue
		case b.ID == s.RestoreID():
			why = "restore_from names it"
		case slices.ContainsFunc(o.Open, func(m OpenMigration) bool { return m.ID == b.ID }):
			why = "its migration is unfinished"
		case neededBy[b.ID] != "":
			why = "restoring backup " + neededBy[b.ID] + " needs it"
		case len(b.Readers) > 0:
			why = "other tables read its files: " + JoinFirst(b.Readers, 3)
		default:
			x.Backups = append(x.Backups, b)
			continue
		}
		x.Notes = append(x.Notes, "Backup "+b.ID+" is older than expire_after, and stays while "+why+".")
	}
	return x
}

// neededToRestore lists the backups from which a restore of one learns which of its files are out of the table: those of
// the truncates since, and those that have been restored after such a truncate.
func (h History) neededToRestore(id string) (needed []string) {
	start, truncated := h.index(id), false
	if start < 0 {
		return nil
	}
	for _, e := range h.Events[start:] {
		if e.Truncates() {
			needed, truncated = append(needed, e.ID), true
		}
		if e.Restores != "" && truncated {
			needed = append(needed, e.Restores)
		}
	}
	return needed
}

// Empty reports whether there is nothing to do or to refuse.
func (x Expiry) Empty() bool { return len(x.Backups)+len(x.Refusals) == 0 }

// WithExpiry is the plan as it is shown.
func (p Plan) WithExpiry(x Expiry) Plan {
	p.Changes, p.Notes = slices.Clone(p.Changes), slices.Concat(p.Notes, x.Notes)
	for _, b := range x.Backups {
		p.Changes = append(p.Changes, Change{Verb: Expire, Detail: b.ID, Destructive: true})
	}
	return p
}

// WithoutExpiry is what the plan does to the table itself.
func (p Plan) WithoutExpiry() Plan {
	p.Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Verb == Expire })
	return p
}
