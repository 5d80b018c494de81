package iceberg

import (
	"context"
	"errors"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// replacement is a data file that has been written.
type replacement struct {
	path    string
	size    int64
	leaves  []splice.LeafStatistics // Of the fields that are new to the file.
	offsets []int64                 // Of its row groups.
	nulled  map[string]int64
}

// change is what a snapshot does to the files of the one before.
type change struct {
	operation string
	removed   map[string]bool
	added     []ice.ManifestEntry
}

// writeData writes the new data files, and the delete files that must follow them.
func (r *run) writeData(ctx context.Context, w *work, next *metadata) (c change, nulled map[string]int64, err error) {
	c, nulled = change{operation: "replace", removed: copyOf(w.emptied)}, map[string]int64{}
	if len(w.tasks) == 0 {
		c.operation = "delete"
		return c, nil, nil
	}
	written, err := r.rewriteAll(ctx, w, next)
	if err != nil {
		return c, nil, err
	}
	moved, revived := map[string]string{}, map[string]string{}
	for i, t := range w.tasks {
		entry, err := relocate(next, t.entry, written[i].path, written[i].size, measure(next, t, written[i]))
		if err != nil {
			return c, nil, err
		}
		c.added = append(c.added, entry)
		if t.replaces == "" {
			revived[pathOf(t.entry)] = written[i].path
		} else {
			moved[t.replaces], c.removed[t.replaces] = written[i].path, true
		}
		for path, count := range written[i].nulled {
			nulled[path] += count
		}
		// Readers of increments may skip a replace.
		if len(w.emptied) > 0 || t.restored || t.fills() || len(written[i].nulled) > 0 || w.base.deletesByOldID(t.entry) {
			c.operation = "overwrite"
		}
	}
	if err = r.deletes.follow(ctx, r.live, next, w.staying(), moved, &c); err == nil && len(revived) > 0 {
		err = r.deletes.bring(ctx, r.restoring.source, next, w.revived, revived, &c)
	}
	return c, nulled, err
}

func (r *run) rewriteAll(ctx context.Context, w *work, next *metadata) ([]replacement, error) {
	batch, err := r.offload(ctx, w.tasks)
	if err != nil {
		return nil, err
	}
	written := make([]replacement, len(w.tasks))
	progress := r.env.Progress("Rewriting", r.spec.ID, len(w.tasks), w.estimate().Rewritten.Bytes)
	return written, r.env.EachWrite(ctx, len(w.tasks), func(i int) (err error) {
		t := w.tasks[i]
		key := t.key()
		if known, ok := r.rewritten.Load(key); ok {
			written[i], _ = known.(replacement)
			_, err = r.out.use(written[i].path)
		} else if written[i], err = r.rewrite(ctx, batch, t, successorPath(next, pathOf(t.entry))); err == nil {
			r.rewritten.Store(key, written[i])
		} else {
			return explain(t.object.URL, err)
		}
		progress(ctx, t.object.Size)
		return err
	})
}

func (r *run) rewrite(ctx context.Context, batch *rewrite.Batch, t *task, path string) (replacement, error) {
	url, err := r.out.use(path)
	if err != nil {
		return replacement{}, err
	}
	to := target(url, t.object)
	if len(t.edits) == 0 && t.join == nil {
		o, err := store.CopyOnce(ctx, r.env.Store, t.object, to)
		return replacement{path: path, size: o.Size, offsets: t.entry.DataFile().SplitOffsets()}, err
	}
	o, result, err := batch.Rewrite(ctx, t.source(), t.recipe, "", to)
	if errors.Is(err, store.ErrChanged) { // A write whose reply was lost meets its own first attempt.
		if found, missing := r.env.Store.Stat(ctx, url); missing == nil {
			o, err = found, r.env.Files.Verify(ctx, t.source(), t.recipe, found)
		}
	}
	if err != nil {
		return replacement{}, err
	}
	file, err := r.env.Files.Open(ctx, o)
	if err != nil {
		return replacement{}, err
	}
	written := replacement{path: path, size: o.Size, offsets: file.RowGroupOffsets(), nulled: result.Nulled}
	for _, leaf := range file.Statistics() {
		if t.fresh[int(leaf.ID)] {
			written.leaves = append(written.leaves, leaf)
		}
	}
	return written, nil
}

// relocate gives the entry of a file that stands for another. It keeps the partition and the data sequence number, so
// exactly the same delete files apply to it.
func relocate(m *metadata, old ice.ManifestEntry, path string, size int64, stats metrics) (ice.ManifestEntry, error) {
	f := old.DataFile()
	spec, err := m.librarySpec(f.SpecID())
	if err != nil {
		return nil, err
	}
	b, err := ice.NewDataFileBuilder(spec, f.ContentType(), path, f.FileFormat(), f.Partition(), nil, nil, stats.rows, size)
	if err != nil {
		return nil, err
	}
	b.BlockSizeInBytes(64 << 20).ColumnSizes(stats.sizes).ValueCounts(stats.values).NullValueCounts(stats.nulls).
		NaNValueCounts(stats.nans).LowerBoundValues(stats.lower).UpperBoundValues(stats.upper)
	if id := f.SortOrderID(); id != nil && m.canSortBy(*id) {
		b.SortOrderID(*id)
	}
	if len(stats.offsets) > 0 {
		b.SplitOffsets(stats.offsets)
	}
	if ids := slices.Clone(f.EqualityFieldIDs()); len(ids) > 0 {
		for i, id := range ids {
			ids[i], _ = successor(m.history.Successors, id, m.schema)
		}
		b.EqualityFieldIDs(ids)
	}
	sequence := max(old.SequenceNum(), 0)
	return ice.NewManifestEntry(ice.EntryStatusADDED, nil, &sequence, nil, b.Build()), nil
}

// canSortBy reports whether a sort order names only fields that the schema has.
func (m *metadata) canSortBy(orderID int) bool {
	gone := func(f partitionField) bool { return !m.schema.has(f.Source) }
	return slices.ContainsFunc(m.SortOrders, func(o sortOrder) bool { return o.ID == orderID && !slices.ContainsFunc(o.Fields, gone) })
}
