package iceberg

import (
	"context"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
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

// addLateDeletes converts such files in a repair. Any rewrite of data takes them along too, since it may convert the
// only rows that they still match.
func (d *draft) addLateDeletes(ctx context.Context, c *table.Changeset) error {
	if len(c.Rewrites) == 0 && !d.plan.Target.Repair {
		return nil
	}
	late := slices.DeleteFunc(c.Staying(), func(f *table.File) bool { return isData(entryOf(f)) })
	rewrites, err := d.rewritesOf(ctx, late)
	if err == nil {
		c.Rewrites = append(c.Rewrites, rewrites...)
	}
	return err
}

// rewritesOf gives the rewrite of each delete file, whether or not it needs one.
func (d *draft) rewritesOf(ctx context.Context, files []*table.File) ([]*table.Rewrite, error) {
	rewrites := make([]*table.Rewrite, len(files))
	return rewrites, d.env.EachFile(ctx, files, func(ctx context.Context, i int) error {
		w, err := d.examiner.work(ctx, files[i])
		if err != nil {
			return err
		}
		rewrites[i] = &table.Rewrite{Work: w, File: files[i], Replaces: files[i]}
		return w.Refused(files[i].URL).Err()
	})
}

// checkLateDelete refuses a conversion under which a delete file could match more rows than it was written for.
func checkLateDelete(v *filePlan, url string) error {
	for _, e := range v.edits {
		if !v.mayFail || e.Stored == nil || !e.Stored.Text() && e.Stored.Kind != schema.Float && e.Stored.Kind != schema.Double {
			continue
		}
		return evolution.Refuse(evolution.UnsafeWriters, "columns", "%s deletes rows by %s as it was before a retype, and "+
			"two of its values could convert to the same one. Do not compact the table. Stop the job that wrote it, roll the "+
			"table back to before that job's commit, and have it write those rows again.", url, e.Path).Err()
	}
	return nil
}

// checkEqualityDelete refuses to take away an id by which a delete file matches rows.
func (d *draft) checkEqualityDelete(c *table.Changeset, f ice.DataFile) error {
	file := d.files[f.FilePath()]
	converted := file != nil && slices.ContainsFunc(c.Rewrites, func(r *table.Rewrite) bool { return r.Replaces == file })
	for _, id := range f.EqualityFieldIDs() {
		now, inBase := successor(d.base.history.Successors, id, d.base.schema)
		goes := inBase && !d.schema.has(now)
		switch {
		case d.schema.has(id), converted && inBase && !goes, !goes && len(c.Rewrites) == 0:
		case d.base.retyped(id):
			return evolution.Refuse(evolution.PinnedColumn, "columns", "%s deletes rows by the value of %s as it was before a "+
				"retype. Do not compact the table: apply the repair first, with that column as it is.",
				f.FilePath(), d.base.schema.byID[now].Path).Err()
		default:
			return evolution.Refuse(evolution.PinnedColumn, "columns", "%s deletes rows by the value of field %d (%s), which "+
				"would no longer be in the table as it is. Apply any repair that the plan shows without this change, and then the "+
				"deletes (in Spark: rewrite_data_files with remove-dangling-deletes).", f.FilePath(), id, d.base.schema.byID[id].Path).Err()
		}
	}
	return nil
}
