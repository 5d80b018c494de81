package erase

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const inheritedObstacle = "These were committed before another tool dropped an erased column. They have no field ids, so a later " +
	"column of the same name has read its values, and any rewrite or backup since has copied them as that column's: %s. The two " +
	"can only be erased together. Copy the values that you want to keep to a new column with compute, drop the later column, " +
	"and then erase the path."

// OutsideDrops finds other tools' drops of some paths, in the formats whose metadata shows them.
func (e *Eraser) OutsideDrops(ctx context.Context, t table.Table, paths []schema.Path) ([]evolution.OutsideDrop, error) {
	finder, ok := t.(table.OutsideDropFinder)
	if !ok {
		return nil, nil
	}
	return finder.OutsideDrops(ctx, paths, &e.memo)
}

// OutsideDropsOf gives those that the search for a path has followed.
func (f *Found) OutsideDropsOf(path schema.Path) []evolution.OutsideDrop {
	return f.columns.OutsideDropsOf(path)
}

// isInherited reports whether a file holds an erased column under a name that is, or was, read as another column's, which the
// table still has.
func (s *search) isInherited(h *holder, summary splice.Summary) bool {
	dater, ok := s.storage.(table.FileDater)
	if !ok || !s.columns.Thorough() {
		return false
	}
	inherits := func(path schema.Path) bool {
		if !summary.Fields.Has(path) || !dater.PredatesDrop(h.original(), path) {
			return false
		}
		matched := slices.ContainsFunc(h.matches, func(m evolution.Match) bool { return pathAt(summary.Fields, m.Position).Equal(path) })
		return !matched || s.observed.Columns.Has(path) && dater.MetLaterColumn(h.original(), path)
	}
	if !slices.ContainsFunc(s.columns.Paths(), inherits) {
		return false
	}
	stored := s.storage.Identify(summary, s.inOwnFormat(h.backup))
	return stored.Identities == nil || stored.WithoutIDs
}

func pathAt(fields schema.Fields, position []int) (path schema.Path) {
	for _, i := range position {
		path, fields = path.Child(fields[i].Name), fields[i].Type.Fields
	}
	return path
}

// original is the holder's URL or, if it is a backup's copy, that of the file which was copied.
func (h *holder) original() string {
	if h.backup == nil {
		return h.URL
	}
	relative, _ := store.Rel(h.backup.Folder, h.URL)
	return h.backup.originals[relative]
}
