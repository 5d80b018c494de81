package rows

import (
	"context"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// findDeleted gives the rows that a file still holds and readers do not see.
func (l *Load) findDeleted(ctx context.Context, f storedFile) (deleted bitset, err error) {
	if f.Deleted != nil {
		positions, err := f.Deleted(ctx)
		if err != nil {
			return nil, err
		}
		for position := range f.file.Rows {
			if positions.Contains(uint64(position)) {
				deleted.add(position)
			}
		}
	}
	byColumns := map[string][]*table.EqualityDelete{}
	for _, d := range f.EqualityDeletes {
		byColumns[d.Columns.String()] = append(byColumns[d.Columns.String()], d)
	}
	for _, deletes := range byColumns {
		if err := l.findEqual(ctx, f, deletes, &deleted); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

// findEqual applies delete files that have the same columns.
func (l *Load) findEqual(ctx context.Context, f storedFile, deletes []*table.EqualityDelete, deleted *bitset) (err error) {
	sets := make([]map[digest]bool, len(deletes))
	for i, d := range deletes {
		if sets[i], err = l.deletedKeys(ctx, d); err != nil {
			return readError(d.URL, "table", err)
		}
	}
	var h hasher
	return f.read(ctx, splice.Selection{Columns: deletes[0].Columns}, func(b splice.Batch) error {
		for row := range b.Rows {
			key := h.values(b.Columns, row)
			if slices.ContainsFunc(sets, func(set map[digest]bool) bool { return set[key] }) {
				deleted.add(b.First + int64(row))
			}
		}
		return nil
	})
}

// deletedKeys reads each delete file once.
func (l *Load) deletedKeys(ctx context.Context, d *table.EqualityDelete) (map[digest]bool, error) {
	l.mu.Lock()
	read := l.equalities[d.URL]
	if read == nil {
		read = sync.OnceValues(func() (map[digest]bool, error) { return l.readDeletedKeys(ctx, d) })
		l.equalities[d.URL] = read
	}
	l.mu.Unlock()
	return read()
}

func (l *Load) readDeletedKeys(ctx context.Context, d *table.EqualityDelete) (map[digest]bool, error) {
	file, err := l.env.Files.Open(ctx, d.Object)
	if err != nil {
		return nil, err
	}
	if l.equalityRows.Add(file.Rows) > MaxKeys {
		return nil, table.RefuseLoad(l.table, "its equality deletes have more than %d rows. Apply them first (in Spark: "+
			"rewrite_data_files)", MaxKeys)
	}
	var h hasher
	keys := map[digest]bool{}
	return keys, file.ReadRows(ctx, splice.Selection{Columns: d.Columns, Named: d.Named, TextAsStored: true}, func(b splice.Batch) error {
		for row := range b.Rows {
			keys[h.values(b.Columns, row)] = true
		}
		return nil
	})
}
