// Package backup keeps checked copies of a table's files, each backup in a folder of its own with a manifest.
package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Version is the format of the manifests that this release writes, and the newest that it reads.
const Version = 1

// MaxManifestBytes bounds what is read from storage. It allows some two million files.
const MaxManifestBytes = 512 << 20

// ManifestName is that of the manifest in a backup's folder.
const ManifestName = "manifest.json"

// List returns the backups of a table, oldest first. A folder without a manifest is an unfinished one, and is skipped.
func List(ctx context.Context, s store.Store, location string, id catalog.ID) ([]table.Manifest, error) {
	return ListSince(ctx, s, location, id, time.Time{})
}

// ListSince is List without the backups whose applies began before some time.
func ListSince(ctx context.Context, s store.Store, location string, id catalog.ID, since time.Time) ([]table.Manifest, error) {
	folders, err := s.Folders(ctx, table.BackupFolder(location, id, ""))
	if err != nil {
		return nil, err
	}
	var manifests []table.Manifest
	for _, folder := range folders {
		began, _ := table.TimeOfID(store.Base(folder))
		if !table.ValidID(store.Base(folder)) || began.Before(since) {
			continue
		}
		m, _, err := read(ctx, s, folder)
		if err == nil {
			manifests = append(manifests, m)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	slices.SortFunc(manifests, func(a, b table.Manifest) int { return cmp.Or(a.Taken.Compare(b.Taken), cmp.Compare(a.ID, b.ID)) })
	return manifests, nil
}

func read(ctx context.Context, s store.Store, folder string) (table.Manifest, store.Object, error) {
	var m table.Manifest
	data, object, err := s.Get(ctx, store.Join(folder, ManifestName), MaxManifestBytes)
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

// IsFolder reports whether a folder holds one backup, of any table.
func IsFolder(ctx context.Context, s store.Store, folder string) (bool, error) {
	if !table.ValidID(store.Base(folder)) {
		return false, nil
	}
	_, err := s.Stat(ctx, store.Join(folder, ManifestName))
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
