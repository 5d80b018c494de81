package rows

import (
	"context"
	"slices"
	"sort"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/vector"
)

// scan is what one stored file holds of the declared rows.
type scan struct {
	deleted bitset
	// matches are the rows that have a declared key, in order.
	matches []match
	// undeclared are the other rows that an exclusive strategy removes or closes. With no key, they are all the rows.
	undeclared bitset
	sum        digest // Of all the rows, with no key.
}

type match struct {
	position int64
	declared uint32
	same     bool
}

func identity(f *table.RowFile) string { return f.URL + "\x00" + f.Version + "\x00" + f.DeletedBy }

// storedFile reads the rows of one of the table's files.
type storedFile struct {
	*table.RowFile
	file *splice.File
}

func (l *Load) openStored(ctx context.Context, f *table.RowFile) (storedFile, error) {
	if err := checkNames(f.URL, "table", nil, f.Named); err != nil {
		return storedFile{}, err
	}
	file, err := l.env.Files.Open(ctx, f.Object)
	return storedFile{f, file}, err
}

func (f storedFile) read(ctx context.Context, s splice.Selection, visit func(splice.Batch) error) error {
	s.Named, s.TextAsStored = f.Named, true
	return readRows(ctx, f.file, s, f.Constants, visit)
}

// scanAll reads the files that no earlier attempt has.
func (l *Load) scanAll(ctx context.Context, files []*table.RowFile) ([]*scan, error) {
	scans := make([]*scan, len(files))
	for i, f := range files {
		scans[i] = l.scans[identity(f)]
	}
	err := l.each(ctx, len(files), func(i int) int64 { return files[i].Size }, func(i int) (err error) {
		if scans[i] == nil {
			scans[i], err = l.scanFile(ctx, files[i])
		}
		return readError(files[i].URL, "table", err)
	})
	if err != nil {
		return nil, err
	}
	for i, f := range files {
		l.scans[identity(f)] = scans[i]
	}
	return scans, nil
}

func (l *Load) scanFile(ctx context.Context, stored *table.RowFile) (*scan, error) {
	f, err := l.openStored(ctx, stored)
	if err != nil {
		return nil, err
	}
	s := &scan{}
	if s.deleted, err = l.findDeleted(ctx, f); err != nil {
		return nil, err
	}
	if len(l.keys) == 0 {
		return s, l.sumRows(ctx, f, s)
	}
	if err := l.matchKeys(ctx, f, s); err != nil || l.Strategy == Append {
		return s, err
	}
	return s, l.compareValues(ctx, f, s)
}

// withActive adds _META_active to some columns, if the load keeps it.
func (l *Load) withActive(places []int) schema.Fields {
	if l.Metadata {
		places = append(slices.Clip(places), l.metadata[active])
	}
	return l.fieldsAt(places)
}

// isHistory reports whether a row of a batch that withActive has selected is no current one. A row from before the table
// had the column counts as current, except to historize, whose readers ask for the rows in which it is true.
func (l *Load) isHistory(columns []*vector.Vector, row int) bool {
	if !l.Metadata {
		return false
	}
	flag := columns[len(columns)-1]
	if flag.Nulls[row] {
		return l.Strategy == Historize
	}
	return flag.Ints[row] == 0
}

func (l *Load) sumRows(ctx context.Context, f storedFile, s *scan) error {
	var h hasher
	return f.read(ctx, splice.Selection{Columns: l.withActive(l.compared)}, func(b splice.Batch) error {
		for row := range b.Rows {
			position := b.First + int64(row)
			if s.deleted.has(position) {
				continue
			}
			if err := l.checkGuarded(b, row); err != nil {
				return err
			}
			s.undeclared.add(position)
			if !l.isHistory(b.Columns, row) {
				s.sum.add(h.values(b.Columns[:len(l.compared)], row))
			}
		}
		return nil
	})
}

// matchKeys reads only the key columns.
func (l *Load) matchKeys(ctx context.Context, f storedFile, s *scan) error {
	var h hasher
	exclusive := l.Exclusive()
	return f.read(ctx, splice.Selection{Columns: l.withActive(l.keys)}, func(b splice.Batch) error {
		for row := range b.Rows {
			position, history := b.First+int64(row), l.isHistory(b.Columns, row)
			if s.deleted.has(position) || history && l.Strategy != Replace {
				continue
			}
			declared, found := l.index.find(h.key(b.Columns[:len(l.keys)], row))
			if found && !history {
				s.matches = append(s.matches, match{position: position, declared: declared})
			} else if exclusive {
				s.undeclared.add(position)
			}
		}
		return nil
	})
}

// compareValues reads the other columns, of the row groups that have a declared key.
func (l *Load) compareValues(ctx context.Context, f storedFile, s *scan) error {
	between := func(start, end int64) []match {
		from := func(position int64) int {
			return sort.Search(len(s.matches), func(i int) bool { return s.matches[i].position >= position })
		}
		return s.matches[from(start):from(end)]
	}
	var h hasher
	selection := splice.Selection{Columns: l.fieldsAt(l.compared)}
	selection.Wanted = func(start, end int64) bool { return len(between(start, end)) > 0 }
	return f.read(ctx, selection, func(b splice.Batch) error {
		matches := between(b.First, b.First+int64(b.Rows))
		for i, m := range matches {
			if err := l.checkGuarded(b, int(m.position-b.First)); err != nil {
				return err
			}
			matches[i].same = h.values(b.Columns, int(m.position-b.First)) == l.values[m.declared]
		}
		return nil
	})
}

// checkGuarded refuses to write over a stored row that has a value in a guarded column. The batch starts with the compared ones.
func (l *Load) checkGuarded(b splice.Batch, row int) error {
	for _, i := range l.guarded {
		switch name := l.layout.Fields[l.compared[i]].Name; {
		case b.Columns[i].Nulls[row]:
		case metadataFields.Index(name) >= 0:
			return evolution.Refuse(evolution.InvalidSetting, "metadata", "Rows of %s have values in %s. This load would make them "+
				"null, and take closed rows for current ones. Set metadata = true, or drop the _META_ columns.", l.table, name).Err()
		default:
			return evolution.Refuse(evolution.InvalidSetting, "ignore_columns", "%s is in ignore_columns, and rows of %s have values "+
				"in it, which this load would make null. Take it out of ignore_columns, or drop it from the table.", name, l.table).Err()
		}
	}
	return nil
}
