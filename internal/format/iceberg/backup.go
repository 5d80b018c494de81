package iceberg

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// details is Iceberg's part of a backup's manifest.
type details struct {
	Version  int    `json:"version"`
	Metadata string `json:"metadata"` // The file whose current snapshot is the backup.
	// Spared are the data files that arrived while a truncate ran, and so stayed in the table.
	Spared []string `json:"spared,omitempty"`
}

const detailsVersion = 1

func (w *work) details() details {
	d := details{Version: detailsVersion, Metadata: w.base.path}
	if w.plan.Has(evolution.Truncate) {
		for _, e := range w.spared() {
			d.Spared = append(d.Spared, pathOf(e))
		}
	}
	return d
}

func (r *run) checkBackup(ctx context.Context, w *work) error {
	if !w.plan.Destructive() {
		return nil
	}
	folders := []string{r.spec.Location}
	for _, path := range []string{w.base.Location, w.base.folder("data"), w.base.folder("metadata")} {
		if url, err := locate(path); err == nil {
			folders = append(folders, url)
		}
	}
	if err := backup.CheckPlace(r.spec, folders...); err != nil || r.spec.Backup.Table == "" {
		return err
	}
	return r.checkCopy(ctx, w)
}

// takeBackup copies the snapshot that the commit is conditional on: its metadata, manifests, data and delete files.
// A later attempt adds what other writers have committed since.
func (r *run) takeBackup(ctx context.Context, entry catalog.Table, w *work) error {
	files, err := r.backupFiles(ctx, w)
	if err != nil {
		return err
	}
	b := r.backup
	if b == nil {
		if b, err = backup.Begin(ctx, r.env, table.BackupFolder(r.spec.Backup.Location, r.spec.ID, table.NewID(r.env.Now(), r.spec.ID))); err != nil {
			return err
		}
	}
	b.Format, b.Whole, b.Changes, b.Table = table.Iceberg, true, evolution.Lines(w.plan.Changes), point(entry, w.base)
	b.Truncates, b.Details = w.plan.Has(evolution.Truncate), encode(w.details())
	if w.plan.Has(evolution.Restore) {
		b.Restores = r.restoring.ID
	}
	if r.backup == nil {
		err = b.Take(ctx, files)
	} else {
		err = b.Add(ctx, files)
	}
	if err != nil {
		return err
	}
	if r.backup = b; r.spec.Backup.Table == "" {
		return nil
	}
	return r.registerCopy(ctx, w)
}

// backupFiles lists what the backup does not hold yet. Iceberg never changes a file, so its path is enough to tell.
func (r *run) backupFiles(ctx context.Context, w *work) ([]table.BackupFile, error) {
	paths := []string{w.base.path}
	if current := w.base.current(); current != nil {
		paths = append(paths, current.List)
	}
	for _, m := range w.contents {
		paths = append(paths, m.FilePath())
		for _, e := range m.entries {
			paths = append(paths, pathOf(e))
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if r.backup != nil {
		held := copies(r.backup)
		paths = slices.DeleteFunc(paths, func(path string) bool { _, err := held(path); return err == nil })
	}
	return r.statFiles(ctx, w, paths)
}

// statFiles leaves out, and notes as lost, a missing data file that a truncate removes: that is how such a table is mended.
func (r *run) statFiles(ctx context.Context, w *work, paths []string) ([]table.BackupFile, error) {
	truncated := map[string]bool{}
	for _, e := range w.contents.data() {
		truncated[pathOf(e)] = w.emptied[pathOf(e)]
	}
	files := make([]table.BackupFile, len(paths))
	err := r.env.Each(ctx, len(paths), func(ctx context.Context, i int) error {
		url, err := locate(paths[i])
		if err != nil {
			return err
		}
		o, err := r.env.Store.Stat(ctx, url)
		if errors.Is(err, store.ErrNotFound) && truncated[paths[i]] {
			return nil
		}
		files[i] = table.BackupFile{URL: o.URL, Version: o.Version, Size: o.Size}
		return explain(url, err)
	})
	if err != nil {
		return nil, err
	}
	for i, f := range files {
		r.lost[paths[i]] = f.URL == ""
	}
	return slices.DeleteFunc(files, func(f table.BackupFile) bool { return f.URL == "" }), nil
}
