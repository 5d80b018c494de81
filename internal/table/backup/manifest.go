// Package backup keeps checked copies of a table's files, each backup in a folder of its own with a manifest.
package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// Version is the format of the manifests that this release writes, and the newest that it reads.
const Version = 1

// MaxManifestBytes bounds what is read from storage. It allows some two million files.
const MaxManifestBytes = 512 << 20

const manifestName = "manifest.json"

// Manifest describes one backup. One that was read from storage says nothing that can be trusted about where to write.
type Manifest struct {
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

	// Provenance means that every rewrite since the backup has recorded, in the file, what it did to the values. Without
	// it a restore cannot tell a fill from what a writer stored, and takes the backup's columns wherever they hold values.
	Provenance bool `json:"provenance,omitempty"`

	Table catalog.Table `json:"table"`
	// Partitions have no columns where those were the table's.
	Partitions []catalog.Partition `json:"partitions,omitempty"`
	Details    json.RawMessage     `json:"details,omitempty"` // The format's own.
	// Files can name one URL twice, if another writer replaced it during the change. The later is the newer.
	Files []File `json:"files"`
}

// File is one version of one object.
type File struct {
	URL      string `json:"url"`
	Version  string `json:"version"`
	Size     int64  `json:"size"`
	Copy     string `json:"copy"`     // Relative to the backup's folder.
	Checksum string `json:"checksum"` // Of the copy.
	// Origin and Rows tell sneeze's own rewrites of the file from another writer's.
	Origin string `json:"origin,omitempty"`
	Rows   int64  `json:"rows,omitempty"`
	// Late is a file that arrived while the change ran.
	Late bool `json:"late,omitempty"`
}

// Bytes is the size of all the files.
func (m Manifest) Bytes() (total int64) {
	for _, f := range m.Files {
		total += f.Size
	}
	return total
}

var idPattern = regexp.MustCompile(`^\d{8}T\d{6}Z-[0-9a-f]{16}$`)

// ValidID reports whether a text has the form of the id of a migration, which is also that of its backup.
func ValidID(id string) bool { return idPattern.MatchString(id) }

// Folder is where one backup of a table lies.
func Folder(location string, table catalog.ID, id string) string {
	name := strings.NewReplacer("%", "%25", "/", "%2F", `\`, "%5C").Replace(strings.ToLower(table.String()))
	return store.Join(location, name, id)
}

// List returns the backups of a table, oldest first. A folder without a manifest is an unfinished one, and is skipped.
func List(ctx context.Context, s store.Store, location string, table catalog.ID) ([]Manifest, error) {
	folders, err := s.Folders(ctx, Folder(location, table, ""))
	if err != nil {
		return nil, err
	}
	var manifests []Manifest
	for _, folder := range folders {
		if !ValidID(store.Base(folder)) {
			continue
		}
		m, _, err := read(ctx, s, folder)
		if err == nil {
			manifests = append(manifests, m)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	slices.SortFunc(manifests, func(a, b Manifest) int { return cmp.Or(a.Taken.Compare(b.Taken), cmp.Compare(a.ID, b.ID)) })
	return manifests, nil
}

func read(ctx context.Context, s store.Store, folder string) (Manifest, store.Object, error) {
	var m Manifest
	data, object, err := s.Get(ctx, store.Join(folder, manifestName), MaxManifestBytes)
	switch {
	case errors.Is(err, store.ErrTooLarge):
		return m, object, damaged(folder, "its manifest is larger than any that sneeze writes")
	case err != nil:
		return m, object, err
	case json.Unmarshal(data, &m) != nil:
		return m, object, damaged(folder, "its manifest is not what sneeze wrote")
	case m.Version > Version:
		return m, object, evolution.Refuse(evolution.DamagedBackup, "restore_from", "The backup at %s is in format %d, from "+
			"a newer release. Upgrade the provider.", folder, m.Version).Err()
	case m.Version < 1 || m.ID != store.Base(folder):
		return m, object, damaged(folder, "its manifest is not that of this folder")
	}
	for _, f := range m.Files {
		if relative, ok := store.Rel(folder, store.Join(folder, f.Copy)); !ok || relative == "" {
			return m, object, damaged(folder, "its manifest names a copy outside the backup")
		}
	}
	return m, object, nil
}

func damaged(folder, format string, args ...any) error {
	return evolution.Refuse(evolution.DamagedBackup, "restore_from", "The backup at %s is damaged: %s. Put it right from "+
		"another copy, or use another backup.", folder, fmt.Sprintf(format, args...)).Err()
}
