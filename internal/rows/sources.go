package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/dataset"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/vector"
)

// findSources lists the source files, and checks their columns by their footers.
func (l *Load) findSources(ctx context.Context) error {
	files, empty, err := dataset.Files(ctx, l.env.Store, l.Sources)
	if err != nil {
		return err
	}
	switch folders := evolution.JoinFirst(empty, 5); {
	case len(empty) == 0:
	case l.Exclusive() && !l.AllowEmpty:
		return evolution.Refuse(evolution.NoRows, "sources", "There are no data files under %s, and the strategy %s would take "+
			"every row that came from there out of the current ones. Correct sources or, if that is meant, set allow_empty = true.",
			folders, l.Strategy).Err()
	default:
		l.Warnings = append(l.Warnings, "There are no data files under "+folders+". Check the spelling if there should be.")
	}
	if l.ByFile() {
		if files, err = l.unloaded(ctx, files); err != nil {
			return err
		}
	}
	l.inputs = make([]*input, len(files))
	return l.each(ctx, len(files), func(int) int64 { return 1 }, func(i int) (err error) {
		l.inputs[i], err = l.openSource(ctx, files[i])
		return l.sourceError(files[i].URL, err)
	})
}

func (l *Load) openSource(ctx context.Context, f dataset.File) (*input, error) {
	summary, err := l.env.Files.Summary(ctx, f.Object)
	if err != nil {
		return nil, err
	}
	named, constants := slices.Clone(summary.Fields), maps.Clone(f.Partition)
	maps.DeleteFunc(constants, func(key string, _ *string) bool { return l.ignores(key) })
	for i, field := range named {
		if l.ignores(field.Name) {
			named[i].Name = ""
		}
	}
	held := slices.Clone(withoutConstants(named, constants))
	for _, key := range slices.Sorted(maps.Keys(constants)) {
		held = append(held, schema.Field{Name: key, Type: schema.Type{Kind: schema.String}})
	}
	var refusals evolution.Refusals
	for _, u := range unknownFields(nil, held, l.layout.Fields) {
		refusals = append(refusals, l.unknownColumn(f.URL+" has", u.path, schema.Declarable(u.typ.ReadAs())))
	}
	in := &input{rows: summary.Rows, size: f.Size, columns: held.Names()}
	in.place = func(row int64) string { return fmt.Sprintf("row %d of %s", row+1, f.URL) }
	in.read = func(ctx context.Context, visit func(splice.Batch) error) error {
		file, err := l.env.Files.Open(ctx, f.Object)
		if err != nil {
			return l.sourceError(f.URL, err)
		}
		var visitErr error
		err = readRows(ctx, file, splice.Selection{Columns: l.layout.Fields, Named: named}, constants, func(b splice.Batch) error {
			visitErr = visit(b)
			return visitErr
		})
		return cmp.Or(visitErr, l.sourceError(f.URL, err))
	}
	if err := table.JoinRefusals(refusals.Err(), checkNames(f.URL, "sources", nil, held)); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(constants)) {
		if err := l.checkFolder(ctx, f, named, key); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// checkFolder refuses a file that stores another value of a column than its key=value folder gives.
func (l *Load) checkFolder(ctx context.Context, f dataset.File, named schema.Fields, key string) error {
	if named.Index(key) < 0 {
		return nil
	}
	columns := l.fieldsAt([]int{l.layout.Fields.Index(key)})
	folder := vector.NewBatch(columns)
	if text := f.Partition[key]; text == nil {
		folder[0].AppendNulls(1)
	} else if value, err := convert.Parse(*text, columns[0].Type); err == nil {
		folder[0].AppendScalar(value, 1)
	} else {
		return &partitionError{key: key, cause: err}
	}
	file, err := l.env.Files.Open(ctx, f.Object)
	if err != nil {
		return err
	}
	var h hasher
	want := h.key(folder, 0)
	return file.ReadRows(ctx, splice.Selection{Columns: columns, Named: named}, func(b splice.Batch) error {
		for row := range b.Rows {
			if !b.Columns[0].Nulls[row] && h.key(b.Columns, row) != want {
				return evolution.Refuse(evolution.PartitionValue, "sources", "Row %d of %s stores another value of %s than its folder "+
					"has. Correct the file or the folder's name, or list that folder itself in sources.", b.First+int64(row)+1, f.URL, key).Err()
			}
		}
		return nil
	})
}

func (l *Load) sourceError(url string, err error) error {
	if store.Moved(err) {
		return table.StalePlan("The source file %s was replaced or removed while it was being read. Nothing was changed.", url)
	}
	if errors.Is(err, splice.ErrNotParquet) {
		return evolution.Refuse(evolution.UnreadableFile, "sources", "%s cannot be loaded: %v. Put a sound Parquet file in its "+
			"place, or move it out of the sources.", url, err).Err()
	}
	return readError(url, "sources", err)
}
