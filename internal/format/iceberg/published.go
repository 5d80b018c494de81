package iceberg

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// backupTableFolder is the location of the table that backup.table names.
func backupTableFolder(b *table.Manifest) string { return store.Join(b.Folder, "table") }

// Published implements table.BackupPublisher. The names are random, so it follows the metadata of backup.table.
func (f *Format) Published(ctx context.Context, b *table.Manifest, there []store.Object) ([][]string, error) {
	folder := backupTableFolder(b)
	var deletes, manifests, lists, documents []string
	from := &source{env: f.env, locate: func(path string) (string, error) {
		if url, _ := locate(path); store.Within(url, folder) {
			return url, nil
		}
		return "", unreadable(path, errors.New("it is outside the backup"))
	}}
	for _, o := range there {
		if !store.Within(o.URL, folder) || generation(o.URL) < 0 {
			continue
		}
		m, err := from.metadata(ctx, o.URL)
		if unlessUnreadable(err) != nil {
			return nil, err
		}
		if err != nil || m.Properties[table.BackupOfParameter] == "" || m.current() == nil {
			continue
		}
		documents, lists = append(documents, o.URL), append(lists, m.current().List)
		list, err := from.manifests(ctx, m)
		if unlessUnreadable(err) != nil {
			return nil, err
		}
		for _, listed := range list {
			manifests = append(manifests, listed.FilePath())
			read, err := from.manifest(ctx, listed)
			if unlessUnreadable(err) != nil {
				return nil, err
			}
			if err != nil {
				continue
			}
			for _, e := range slices.DeleteFunc(slices.Clone(read.entries), isData) {
				deletes = append(deletes, pathOf(e))
			}
		}
	}
	return [][]string{deletes, manifests, lists, documents}, nil
}

// unlessUnreadable passes over a file that is damaged, or that an interrupted expiry has deleted.
func unlessUnreadable(err error) error {
	var refusals evolution.Refusals
	if errors.As(err, &refusals) && refusals[0].Code != evolution.AccessDenied {
		return nil
	}
	return err
}
