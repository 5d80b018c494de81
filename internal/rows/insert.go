package rows

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// openBytes bounds the files that one task holds in memory, and so the size of a new file.
const openBytes = 96 << 20

// inserter sorts added rows into a file for each partition. A store takes a file in one go, so they are made in memory,
// and the largest is stored whenever they have grown too large together.
type inserter struct {
	writer
	places  []int
	columns []splice.Column
	open    map[string]*openFile // By partition.
	held    int
	made    []*table.NewFile
}

type openFile struct {
	partition table.Partition
	out       *splice.RowWriter
	pieces    [][]byte
	size      int
	rows      []uint32 // Of the batch at hand.
}

func (f *openFile) Write(p []byte) (int, error) {
	f.pieces, f.size = append(f.pieces, bytes.Clone(p)), f.size+len(p)
	return len(p), nil
}

func (f *openFile) held() int { return f.size + f.out.Held() }

func (w writer) insert(ctx context.Context, inputs []*input) ([]*table.NewFile, error) {
	in := &inserter{writer: w, open: map[string]*openFile{}}
	in.places, in.columns = w.storedColumns()
	partitioner := w.newPartitioner()
	err := w.eachAdded(ctx, inputs, func(b splice.Batch, rows []uint32) error {
		partitioner.start(b)
		if err := in.add(b, rows, partitioner); err != nil {
			return err
		}
		return in.storeDownTo(ctx, openBytes)
	})
	if err != nil {
		return nil, err
	}
	err = in.store(ctx, slices.Collect(maps.Values(in.open)))
	return in.made, err
}

func (in *inserter) add(b splice.Batch, rows []uint32, partitioner *partitioner) error {
	var touched []*openFile
	for _, row := range rows {
		partition, err := partitioner.of(int(row))
		if err != nil {
			return err
		}
		f := in.open[partition.Key]
		if f == nil {
			f = &openFile{partition: *partition}
			if f.out, err = splice.NewRowWriter(f, in.columns, nil); err != nil {
				return err
			}
			in.open[partition.Key], in.held = f, in.held+f.held()
		}
		if len(f.rows) == 0 {
			touched = append(touched, f)
		}
		f.rows = append(f.rows, row)
	}
	columns := pick(b.Columns, in.places)
	for _, f := range touched {
		before := f.held()
		if err := f.out.Write(columns, f.rows); err != nil {
			return err
		}
		f.rows, in.held = f.rows[:0], in.held+f.held()-before
	}
	return nil
}

// storeDownTo stores the largest files once the open ones hold more than a limit, until half of it is free.
func (in *inserter) storeDownTo(ctx context.Context, limit int) error {
	if in.held <= limit {
		return nil
	}
	files := slices.SortedFunc(maps.Values(in.open), func(a, b *openFile) int { return b.held() - a.held() })
	n := 0
	for ; in.held > limit/2; n++ {
		in.held -= files[n].held()
		delete(in.open, files[n].partition.Key)
	}
	return in.store(ctx, files[:n])
}

func (in *inserter) store(ctx context.Context, files []*openFile) error {
	made := make([]*table.NewFile, len(files))
	err := in.env.EachWrite(ctx, len(files), func(i int) error {
		f := files[i]
		if err := f.out.Close(""); err != nil {
			return err
		}
		made[i] = &table.NewFile{Partition: f.partition}
		return in.stage(ctx, made[i], f.out.Rows(), func(to io.Writer) error {
			for _, piece := range f.pieces {
				if _, err := to.Write(piece); err != nil {
					return err
				}
			}
			return nil
		})
	})
	in.made = append(in.made, made...)
	return err
}
