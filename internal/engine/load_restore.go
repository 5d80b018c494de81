package engine

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// loadedFiles gives the live files that the load of the backup being restored has added. A restore takes them out, and
// brings back those that the load removed. That undoes the load only while each still has just the load's rows.
func (op *operation) loadedFiles(ctx context.Context) (removed []*table.File, err error) {
	b := op.restoring.Backup
	conflict := func(cause string) error {
		return table.RestoreConflict("Backup %s was taken by a load, and %s. Restoring it could double rows or undo other work. "+
			"Restore the backups of later loads first, newest first, or copy what you need from %s with a query engine.", b.ID, cause, b.Folder)
	}
	loadable, ok := op.table.(table.RowTable)
	restored := slices.ContainsFunc(op.plan.History.Events, func(e evolution.Event) bool { return e.Restores == b.ID })
	if !ok || restored || !b.Applied && len(b.Load.Added) == 0 {
		return nil, conflict("that load has been undone already, or is not known to have been committed")
	}
	files, err := loadable.RowFiles(ctx)
	if err != nil {
		return nil, err
	}
	byOrigin := map[string][]*table.RowFile{}
	for _, f := range files {
		byOrigin[f.Origin] = append(byOrigin[f.Origin], f)
	}
	if slices.ContainsFunc(op.restoring.Files, func(f *table.File) bool { return byOrigin[f.Origin] != nil }) {
		return nil, conflict("the table has the files that it holds")
	}
	var added []*table.RowFile
	for _, origin := range b.Load.Added {
		found := byOrigin[origin]
		if len(found) != 1 || found[0].Deleted != nil {
			return nil, conflict("a later load or another writer has changed or compacted the files that it wrote")
		}
		added, removed = append(added, found[0]), append(removed, found[0].File)
	}
	for _, origin := range slices.Concat(b.Load.Added, b.Load.Kept) {
		delete(byOrigin, origin)
	}
	later := slices.DeleteFunc(files, func(f *table.RowFile) bool { return byOrigin[f.Origin] == nil || f.Rows == 0 })
	if !b.Load.Deletes || len(later) == 0 {
		return removed, nil
	}
	doubles, err := op.mayDouble(ctx, added, later)
	if doubles {
		return nil, table.RestoreConflict("Backup %s was taken by a load that removed rows, and files that were written since may "+
			"have put some back: %s. Restoring it could double them. Remove the later rows with those keys first, or copy what "+
			"you need from %s with a query engine.", b.ID, evolution.JoinFirst(urlsOfRowFiles(later), 3), b.Folder)
	}
	return removed, err
}

func urlsOfRowFiles(files []*table.RowFile) (urls []string) {
	for _, f := range files {
		urls = append(urls, f.URL)
	}
	return urls
}

// mayDouble reports whether a later file may have a key that the load removed. It compares the key columns that files store
// and the table still has, by the names and types that they have after the plan.
func (op *operation) mayDouble(ctx context.Context, added, later []*table.RowFile) (bool, error) {
	r := op.restoring
	undo := rows.Undo{Width: len(r.Backup.Load.Keys), Added: added, Later: later}
	undo.Rename = func(f *table.RowFile) schema.Fields { return r.Live(f.Named, f.Relative) }
	renamed, declared := r.Lineage.Backup(r.Columns, ""), op.plan.Target.Columns
	for _, key := range r.Backup.Load.Keys {
		if i := r.Columns.Index(key); i >= 0 && declared.Index(renamed[i].Name) >= 0 {
			undo.Keys = append(undo.Keys, declared[declared.Index(renamed[i].Name)])
		}
	}
	for _, f := range r.Files {
		copied := r.copies[f.URL]
		summary, err := op.Files.Summary(ctx, copied)
		if err != nil {
			return false, err
		}
		named := summary.Fields
		if r.Then != nil {
			named = r.Then(summary)
		}
		undo.Copies = append(undo.Copies, &table.RowFile{File: &table.File{Object: copied}, Named: r.Lineage.Backup(named, f.Relative)})
	}
	return undo.MayDouble(ctx, op.Env, op.spec.Table)
}

// backupRecord is what the backup of a load must know to be found and undone.
func (l *loading) backupRecord(c *table.Changeset) table.LoadRecord {
	r := table.LoadRecord{Spec: evolution.Digest(l.Spec), Deletes: l.diff.Counts.Delete > 0}
	if r.Deletes {
		r.Keys = l.declared.KeyColumns()
		for _, f := range c.Staying() {
			r.Kept = append(r.Kept, f.Origin)
		}
	}
	return r
}

// unreportedBackup gives the id of the backup that this very load took in an apply that was killed after its commit, or "".
// Backups that are damaged or out of reach do not hold up a plan.
func (op *operation) unreportedBackup(ctx context.Context) (string, error) {
	l := op.loading
	if !l.MayLose() || l.Backup == nil || !slices.Contains(l.history.Backups, l.Backup.Location) {
		return "", nil
	}
	since, _ := table.TimeOfID(l.Prior.BackupID)
	manifests, err := backup.ListSince(ctx, op.Store, l.Backup.Location, l.ID, since)
	if table.IsRefusal(err) || errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrArchived) {
		return "", nil
	}
	live := map[string]bool{}
	for _, f := range l.files {
		live[f.Origin] = true
	}
	committed := func(m table.Manifest) bool {
		return m.Applied || !slices.ContainsFunc(m.Load.Added, func(origin string) bool { return !live[origin] }) &&
			!slices.ContainsFunc(m.Files, func(f table.BackupFile) bool { return live[f.Origin] })
	}
	own := evolution.Digest(l.Spec)
	for _, m := range slices.Backward(manifests) {
		if m.ID == l.Prior.BackupID {
			break
		}
		if m.Load != nil && m.Load.Spec == own && committed(m) {
			return m.ID, nil
		}
	}
	return "", err
}

// replaceInPlace has a file that comes back replace the removed one of the same name, as it does in a Parquet table.
func replaceInPlace(c *table.Changeset) {
	for _, r := range c.Rewrites {
		i := slices.IndexFunc(c.Removed, func(f *table.File) bool { return f.Relative == r.File.Relative })
		if i >= 0 {
			r.Replaces, r.Unrelated = c.Removed[i], true
			c.Removed = slices.Delete(c.Removed, i, i+1)
		}
	}
}
