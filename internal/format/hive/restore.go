package hive

import (
	"context"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/engine/restore"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// assignRestore gives new jobs to the files that have lost columns since the backup, and adds jobs for those that a
// truncate removed. Every other file keeps its job.
func (f *Format) assignRestore(ctx context.Context, s table.Spec, a *assessment) error {
	b, err := backup.Open(ctx, f.env, s)
	if err != nil {
		return err
	}
	if b.Format != table.Parquet {
		return restore.Conflict("The backup %s is of a table of format %q. Restore it into a table of that format.", b.ID, b.Format)
	}
	a.restore, err = restore.New(f.env, s, a.plan, b, restore.Layout{Columns: table.Fields(b.Table.Storage.Columns),
		LastBackup: a.entry.Parameters[table.LastBackupParameter], Contents: contentsOf})
	if err != nil {
		return err
	}
	present, origins := make(map[string]int, len(a.jobs)), make([]string, len(a.jobs))
	for i, j := range a.jobs {
		present[j.home.URL], origins[i] = i, j.origin
	}
	files, err := f.restoredFiles(ctx, a, present)
	if err != nil {
		return err
	}
	rewrites, err := a.restore.Plan(ctx, files, origins)
	if err != nil {
		return err
	}
	examiners := map[*evolution.Target]*examiner{}
	for _, target := range []*evolution.Target{&a.restore.Merged, &a.restore.Revived} {
		examiners[target] = f.examiner(target, a.location)
	}
	jobs, failures := make([]job, len(files)), make(problems, len(files))
	err = f.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		r, file := rewrites[i], files[i]
		if r.Target == nil {
			return nil
		}
		v, summary, err := examiners[r.Target].examine(ctx, r.Source, file.URL)
		if err == nil {
			jobs[i] = job{home: store.Object{URL: file.URL}, source: r.Source, verdict: v, origin: file.Origin, rows: summary.Rows}
			failures[i] = v.refusals(r.Target, file.Copy.URL)
		}
		return err
	})
	for _, j := range jobs {
		switch at, there := present[j.home.URL]; {
		case j.verdict == nil:
		case there:
			a.jobs[at].source, a.jobs[at].verdict = j.source, j.verdict
		default:
			a.jobs = append(a.jobs, j)
		}
	}
	a.restorePartitions(b)
	return together(err, failures.report().Err())
}

// contentsOf leaves out of a truncate the files that arrived while it ran, which stayed in the table.
func contentsOf(_ context.Context, b *backup.Backup) (restore.Contents, error) {
	var spared []string
	for _, file := range b.Files {
		if file.Late {
			spared = append(spared, file.Origin)
		}
	}
	return restore.ContentsByOrigin(b, spared, b.Table.Parameters[table.LastBackupParameter]), nil
}

// restoredFiles checks the newest copy of each file of the backup, and pairs it with the file that has its name now.
// It refuses if another writer has put that there.
func (f *Format) restoredFiles(ctx context.Context, a *assessment, present map[string]int) ([]restore.File, error) {
	newest := map[string]table.BackupFile{}
	for _, file := range a.restore.Backup.Files {
		newest[file.URL] = file
	}
	var saved []table.BackupFile
	for _, url := range slices.Sorted(maps.Keys(newest)) {
		saved = append(saved, newest[url])
	}
	copies, err := a.restore.Backup.Verify(ctx, saved)
	if err != nil {
		return nil, err
	}
	var outside, replaced []string
	files := make([]restore.File, len(saved))
	for i, file := range saved {
		files[i] = restore.File{URL: file.URL, Origin: file.Origin, Copy: copies[i], Relative: file.URL}
		if relative, inside := store.Rel(a.location, file.URL); inside {
			files[i].Relative = relative
		}
		at, there := present[file.URL]
		if !a.holds(store.Object{URL: file.URL, Size: file.Size}) {
			outside = append(outside, file.URL)
		}
		if !there {
			continue
		}
		live := a.jobs[at]
		files[i].Live = &live.home
		if live.origin == file.Origin && live.rows == file.Rows {
			continue
		}
		same, err := f.env.Store.Same(ctx, live.home, copies[i])
		if err != nil {
			return nil, err
		}
		if !same {
			replaced = append(replaced, file.URL)
		}
	}
	if len(outside) > 0 {
		return nil, restore.Conflict("The backup has files from folders that are not the table's: %s. Register their "+
			"partitions again, or point the table where it was.", evolution.JoinFirst(outside, problemsShown))
	}
	return files, a.restore.Overwritten(replaced)
}

// restorePartitions brings back the partitions of the files that return, if they lie in the table's own folders.
func (a *assessment) restorePartitions(b *backup.Backup) {
	returning := folderSet{}
	for _, j := range a.jobs {
		for folder := store.Dir(j.home.URL); j.home.Version == "" && !returning[folder]; folder = store.Dir(folder) {
			returning[folder] = true
		}
	}
	for _, p := range b.Partitions {
		if folder, err := store.Clean(p.Storage.Location); err == nil && returning[folder] {
			p.Storage.Columns = nil
			a.fresh = append(a.fresh, p)
		}
	}
}
