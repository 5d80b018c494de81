package rows

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// Undo is the files that decide whether a load which removed rows can be undone.
type Undo struct {
	// Keys are those of the load's key columns that can still be compared, and Width is how many it had.
	Keys  schema.Fields
	Width int
	// Copies come back, and name their fields as Keys does.
	Copies []*table.RowFile
	// Added are the load's own files, and Later those that have been written since. Rename names their fields as Keys does.
	Added, Later []*table.RowFile
	Rename       func(*table.RowFile) schema.Fields
}

// MayDouble is false only if no key that the load removed is in a later file. With no key to compare, with too many, or
// with one that cannot be read as its type, that is not known.
func (u Undo) MayDouble(ctx context.Context, env *table.Env, name string) (bool, error) {
	keys := slices.DeleteFunc(slices.Clone(u.Keys), func(key schema.Field) bool {
		return slices.ContainsFunc(u.Copies, func(f *table.RowFile) bool { return f.Named.Index(key.Name) < 0 })
	})
	if len(keys) == 0 {
		return true, nil
	}
	l := &Load{env: env, table: name, equalities: map[string]func() (map[digest]bool, error){}}
	removed, doubles := map[digest]bool{}, false
	note := func(key digest) {
		if len(removed) == MaxKeys {
			doubles = true
			return
		}
		removed[key] = true
	}
	forget := func(key digest) { // With a part of the key, another row may be the one that stayed.
		if len(keys) == u.Width {
			delete(removed, key)
		}
	}
	for _, pass := range []struct {
		files []*table.RowFile
		named func(*table.RowFile) schema.Fields
		visit func(digest)
	}{
		{u.Copies, func(f *table.RowFile) schema.Fields { return f.Named }, note},
		{u.Added, u.Rename, forget},
		{u.Later, u.Rename, func(key digest) { doubles = doubles || removed[key] }},
	} {
		for _, f := range pass.files {
			err := readError(f.URL, "restore_from", l.eachKey(ctx, f, splice.Selection{Columns: keys, Named: pass.named(f)}, pass.visit))
			if doubles || table.IsRefusal(err) {
				return true, nil
			}
			if err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

// eachKey gives the selected columns of each row of a file that is not deleted.
func (l *Load) eachKey(ctx context.Context, stored *table.RowFile, s splice.Selection, visit func(digest)) error {
	f, err := l.openStored(ctx, stored)
	if err != nil {
		return err
	}
	deleted, err := l.findDeleted(ctx, f)
	if err != nil {
		return err
	}
	var h hasher
	s.TextAsStored = true
	return readRows(ctx, f.file, s, f.Constants, func(b splice.Batch) error {
		for row := range b.Rows {
			if !deleted.has(b.First + int64(row)) {
				visit(h.key(b.Columns, row))
			}
		}
		return nil
	})
}
