package iceberg

import (
	"context"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

// retyped reports whether an id is one that a column of the table had before a retype.
func (m *metadata) retyped(id int) bool {
	now, lives := successor(m.history.Successors, id, m.schema)
	return lives && now != id
}

// deletesByOldID reports whether a file deletes rows by the value of a field that has been retyped. A job that upserts
// and was not restarted commits such files. They match no row until they are converted like the data.
func (m *metadata) deletesByOldID(e ice.ManifestEntry) bool {
	return e.DataFile().ContentType() == ice.EntryContentEqDeletes && slices.ContainsFunc(e.DataFile().EqualityFieldIDs(), m.retyped)
}

// findLateDeletes adds a task for each such file. Any rewrite of data takes them along, since it may convert the only
// rows that they still match.
func (w *work) findLateDeletes(ctx context.Context, e *examiner) error {
	late := slices.DeleteFunc(w.staying(), func(entry ice.ManifestEntry) bool { return !w.base.deletesByOldID(entry) })
	if len(late) == 0 || len(w.tasks) == 0 && !w.plan.Target.Repair {
		return nil
	}
	tasks, err := e.rewrites(ctx, late, true)
	for _, t := range tasks {
		t.replaces = pathOf(t.entry)
	}
	w.tasks = append(w.tasks, tasks...)
	return err
}

// checkLateDelete refuses a conversion under which a delete file could match more rows than it was written for.
func checkLateDelete(v verdict, url string) error {
	for _, e := range v.edits {
		if !v.narrows || e.Stored == nil || !e.Stored.Text() && e.Stored.Kind != schema.Float && e.Stored.Kind != schema.Double {
			continue
		}
		return evolution.Refuse(evolution.UnsafeWriters, "columns", "%s deletes rows by %s as it was before a retype, and "+
			"two of its values could convert to the same one. Do not compact the table. Stop the job that wrote it, roll the "+
			"table back to before that job's commit, and have it write those rows again.", url, e.Path).Err()
	}
	return nil
}

// checkEqualityDelete refuses to take away an id by which a delete file matches rows.
func (w *work) checkEqualityDelete(f ice.DataFile) error {
	converted := slices.ContainsFunc(w.tasks, func(t *task) bool { return t.replaces == f.FilePath() })
	for _, id := range f.EqualityFieldIDs() {
		now, inBase := successor(w.base.history.Successors, id, w.base.schema)
		goes := inBase && !w.schema.has(now)
		switch {
		case w.schema.has(id), converted && inBase && !goes, !goes && len(w.tasks) == 0:
		case w.base.retyped(id):
			return evolution.Refuse(evolution.PinnedColumn, "columns", "%s deletes rows by the value of %s as it was before a "+
				"retype. Do not compact the table: apply the repair first, with that column as it is.",
				f.FilePath(), w.base.schema.byID[now].Path).Err()
		default:
			return evolution.Refuse(evolution.PinnedColumn, "columns", "%s deletes rows by the value of field %d (%s), which "+
				"would no longer be in the table as it is. Apply any repair that the plan shows without this change, and then the "+
				"deletes (in Spark: rewrite_data_files with remove-dangling-deletes).", f.FilePath(), id, w.base.schema.byID[id].Path).Err()
		}
	}
	return nil
}
