package table

import (
	"crypto/rand"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// Manifest describes one backup. One that was read from storage says nothing that can be trusted about where to write.
type Manifest struct {
	Folder string `json:"-"` // Where it was read from.

	Version int       `json:"version"`
	ID      string    `json:"id"`
	Taken   time.Time `json:"taken"`
	Format  string    `json:"format"`
	Changes []string  `json:"changes"` // What it was taken for.
	// Whole is unset in the backup of a repair, which holds only the files that were replaced.
	Whole bool `json:"whole"`
	// Applied means that the change went ahead. From then on a backup only gains files.
	Applied   bool   `json:"applied,omitempty"`
	Truncates bool   `json:"truncates,omitempty"` // The change removed these files.
	Restores  string `json:"restores,omitempty"`  // The change restored that backup.

	// Load is set if the change loaded rows.
	Load *LoadRecord `json:"load,omitempty"`
	// UndoesLoad means that the backup in Restores is a load's.
	UndoesLoad bool `json:"undoes_load,omitempty"`
	// Provenance means that every rewrite since the backup has recorded, in the file, what it did to the values. Without
	// it a restore cannot tell a fill from what a writer stored, and takes the backup's columns wherever they hold values.
	Provenance bool `json:"provenance,omitempty"`
	// Erased are the columns that an erase has taken out of the copies, as the table named them then. Erasing means that
	// one is still at it.
	Erased  []schema.Path `json:"erased,omitempty"`
	Erasing bool          `json:"erasing,omitempty"`

	Table catalog.Table `json:"table"`
	// Partitions have no columns where those were the table's.
	Partitions []catalog.Partition `json:"partitions,omitempty"`
	Details    json.RawMessage     `json:"details,omitempty"` // The format's own.
	// Files can name one URL twice, if another writer replaced it during the change. The later is the newer.
	Files []BackupFile `json:"files"`
	// Traits lists once each set that an original in S3 had.
	Traits []store.Traits `json:"traits,omitempty"`
}

// BackupFile is one version of one object.
type BackupFile struct {
	URL      string `json:"url"`
	Version  string `json:"version"`
	Size     int64  `json:"size"`
	Copy     string `json:"copy"`     // Relative to the backup's folder.
	Checksum string `json:"checksum"` // Of the copy.
	// Origin and Rows tell sneeze's own rewrites of the file from another writer's.
	Origin string `json:"origin,omitempty"`
	Rows   int64  `json:"rows,omitempty"`
	// Erasing means that the copy was sound when an erase began to edit it, and gets a new Size and Checksum afterwards.
	Erasing bool `json:"erasing,omitempty"`
	// Late is a file that arrived while the change ran.
	Late bool `json:"late,omitempty"`
	// Traits is the place of the original's in the manifest's list, counted from 1. It is 0 for a file on a disk, and in
	// a backup of the first release, whose copies have their originals' traits themselves.
	Traits int `json:"traits,omitempty"`
}

// TraitsOf gives those of a file's original, or nil if none are recorded.
func (m *Manifest) TraitsOf(f BackupFile) *store.Traits {
	if f.Traits < 1 || f.Traits > len(m.Traits) {
		return nil
	}
	return &m.Traits[f.Traits-1]
}

// Bytes is the size of all the files.
func (m Manifest) Bytes() (total int64) {
	for _, f := range m.Files {
		total += f.Size
	}
	return total
}

const idTime = "20060102T150405Z-"

var idPattern = regexp.MustCompile(`^\d{8}T\d{6}Z-[0-9a-f]{16}$`)

// ValidID reports whether a text has the form of the id of a migration, which is also that of its backup.
func ValidID(id string) bool { return idPattern.MatchString(id) }

// TimeOfID gives the second in which an id was made, and is not ok for a text that is none.
func TimeOfID(id string) (_ time.Time, ok bool) {
	if !ValidID(id) {
		return time.Time{}, false
	}
	made, err := time.Parse(idTime, id[:len(idTime)])
	return made, err == nil
}

// BackupFolder is where one backup of a table lies.
func BackupFolder(location string, table catalog.ID, id string) string {
	name := strings.NewReplacer("%", "%25", "/", "%2F", `\`, "%5C").Replace(strings.ToLower(table.String()))
	return store.Join(location, name, id)
}

// NewID names a migration and its backup by the time, the table and chance.
func NewID(now time.Time, id catalog.ID) string {
	return now.UTC().Format(idTime) + TableTag(id) + evolution.Digest(rand.Text())[:8]
}

// TableTag is the part of an id that is the same for all of a table's.
func TableTag(id catalog.ID) string { return evolution.Digest(strings.ToLower(id.String()))[:8] }

// Place gives the Copy of a file. It mirrors the table's own layout under files/, so that the copy can be queried.
func (m *Manifest) Place(url string) string {
	if location, err := store.Clean(m.Table.Storage.Location); err == nil {
		if relative, ok := store.Rel(location, url); ok {
			return store.Join("files", relative)
		}
	}
	return store.Join("elsewhere", strings.TrimLeft(strings.Replace(url, ":/", "", 1), "/"))
}

// CopyOf is where a file or folder of the table lies in the backup.
func (m *Manifest) CopyOf(url string) string { return store.Join(m.Folder, m.Place(url)) }

// Damaged refuses to use the backup.
func (m *Manifest) Damaged(problem string) error {
	return evolution.Refuse(evolution.DamagedBackup, "restore_from", "The backup at %s cannot be used: %s.", m.Folder, problem).Err()
}
