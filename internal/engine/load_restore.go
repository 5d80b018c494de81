package engine

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// loadedFiles gives the live files that the load of the backup being restored has added. A restore takes them out, and
// brings back those that the load removed. That undoes the load only while each still has just the load's rows.
func (op *operation) loadedFiles(ctx context.Context) (added []*table.File, err error) {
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
	for _, origin := range b.Load.Added {
		found := byOrigin[origin]
		if len(found) != 1 || found[0].Deleted != nil {
			return nil, conflict("a later load or another writer has changed or compacted the files that it wrote")
		}
		added = append(added, found[0].File)
	}
	return added, nil
}

// replaceInPlace has a file that comes back replace the removed one of the same name, as it does in a Parquet table.
func replaceInPlace(c *table.Changeset) {
	for _, r := range c.Rewrites {
		i := slices.IndexFunc(c.Removed, func(f *table.File) bool { return f.Relative == r.File.Relative })
		if i >= 0 {
			r.Replaces = c.Removed[i]
			c.Removed = slices.Delete(c.Removed, i, i+1)
		}
	}
}
