package splice

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// HasNulls reports whether a field, or a struct around it, is null in any row. The path is by the file's own names, and
// leads through structs alone. Where statistics cannot tell, it reads the levels of one leaf and none of its values.
func (f *File) HasNulls(ctx context.Context, path schema.Path) (bool, error) {
	field := f.root.find(path)
	switch {
	case field == nil || len(field.top.leaves) == 0 || field.typ.Kind == schema.Void:
		return f.Rows > 0, nil
	case field.present == 0:
		return false, nil
	}
	for i := range f.groups {
		if found, err := f.groupHasNulls(ctx, &f.groups[i], field); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// groupHasNulls believes no count inside an array or a map, where writers disagree on what counts as a null.
func (f *File) groupHasNulls(ctx context.Context, group *rowGroup, of *field) (bool, error) {
	for _, n := range of.top.leaves {
		nulls := group.chunks[n.index].nulls(n)
		if n.rep == 0 && (nulls == 0 || nulls > 0 && n.def == of.present) {
			return nulls > 0, nil
		}
	}
	levels := rowLevels{cursor: f.newCursor(group, group.smallest(of.top.leaves))}
	levels.levelsOnly = true
	defer levels.close()
	var buffer [batchSize]uint32
	for left := group.rows; left > 0; left -= batchSize {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		batch := buffer[:min(left, batchSize)]
		if err := levels.next(batch); err != nil {
			return false, err
		}
		if slices.Min(batch) < of.present {
			return true, nil
		}
	}
	return false, nil
}
