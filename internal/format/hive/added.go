package hive

import (
	"context"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// changesValuesAt reports whether a reader gets other values from a file after its rewrite than before, at one of the
// paths. A column that is added with no fill reads as null either way.
func changesValuesAt(r *table.Rewrite, t *evolution.Target, paths evolution.PathSet) bool {
	if r.Restored() {
		return len(paths) > 0
	}
	return r.Recipe != nil && slices.ContainsFunc(r.Findings, func(f evolution.Finding) bool {
		return f.Kind != evolution.Undeclared && paths.Touches(f.Path) && (f.Kind != evolution.Lacks || f.Computed || hasFill(t, f.Path))
	})
}

// changesValues reports whether a reader that lists the files would get wrong rows while only some are replaced.
func (d *draft) changesValues(c *table.Changeset) bool {
	t := &d.plan.Target
	return slices.ContainsFunc(c.Rewrites, func(r *table.Rewrite) bool { return changesValuesAt(r, t, t.Changed) })
}

// addsLast reports whether an added column would be wrong until some file that readers are using has been replaced.
func (d *draft) addsLast(c *table.Changeset) bool {
	t := &d.plan.Target
	return !t.Creating && slices.ContainsFunc(c.Rewrites, func(r *table.Rewrite) bool {
		return changesValuesAt(r, t, t.Added) && !d.switched.covers(liveObject(r).URL)
	})
}

func hasFill(t *evolution.Target, p schema.Path) bool {
	filled := evolution.PathSet{}
	for key := range t.Fills {
		filled[key] = true
	}
	return filled.Touches(p)
}

// withoutAdded is the same migration, but for the columns and fields that it adds.
func (j journal) withoutAdded() journal {
	target := *j.Target
	target.Columns = omit(target.Columns, nil, target.Added)
	j.Was = slices.Concat(j.Was, j.Target.Columns.Names()) // An added column is not to be kept as another tool's.
	j.Target = &target
	return j
}

// omit leaves out the paths. No engine accepts a table or a struct with no fields, so an emptied one gets a placeholder.
func omit(fields schema.Fields, parent schema.Path, paths evolution.PathSet) (kept schema.Fields) {
	for _, f := range fields {
		path := parent.Child(f.Name)
		if paths.Has(path) {
			continue
		}
		if f.Type.Nested() && paths.Touches(path) {
			f.Type.Fields = omit(f.Type.Fields, path, paths)
		}
		kept = append(kept, f)
	}
	if len(kept) == 0 {
		return schema.Fields{{Name: placeholderPrefix + "none", Type: schema.Type{Kind: schema.Int}}}
	}
	return kept
}

// addColumns enters the added columns in the catalog, once every file holds them. The table gets them after its
// partitions, in one call, so after a failure queries either do not know them or read them whole.
func (m *migration) addColumns(ctx context.Context) error {
	columns, err := m.journal.columnsOf(m.locations.entry)
	if err != nil {
		return err
	}
	if err := alignPartitions(ctx, m.env.Catalog, m.locations, columns, samePath); err != nil {
		return err
	}
	if err := m.editEntry(ctx, m.journal.define); err != nil {
		return err
	}
	if len(m.staged.Switched) > 0 {
		return nil // The switch back waits for the writers that have not seen the columns, and fills their files.
	}
	if err := m.waitForReaders(ctx, time.Now()); err != nil {
		return err
	}
	return m.syncUntilStable(ctx)
}

// columnsOf returns the columns that define would give an entry.
func (j journal) columnsOf(entry catalog.Table) ([]catalog.Column, error) {
	entry = entry.Clone()
	err := j.define(&entry)
	return entry.Storage.Columns, err
}
