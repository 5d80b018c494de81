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
	"column of the same name reads its values: %s. Set that column to null in their rows, or delete the rows, with the " +
	"format's own tools; a compaction would only copy the values. If one is in a backup, delete that backup."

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

// isInherited reports whether a file holds an erased column under a name that is read as another column's.
func (s *search) isInherited(h *holder, summary splice.Summary) bool {
	dater, ok := s.storage.(table.FileDater)
	if !ok || !s.columns.Thorough() {
		return false
	}
	predates := func(path schema.Path) bool {
		matched := slices.ContainsFunc(h.matches, func(m evolution.Match) bool { return pathAt(summary.Fields, m.Position).Equal(path) })
		return !matched && summary.Fields.Has(path) && dater.PredatesDrop(h.original(), path)
	}
	if !slices.ContainsFunc(s.columns.Paths(), predates) {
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
