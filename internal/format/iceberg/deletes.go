package iceberg

import (
	"context"
	"maps"
	"slices"
	"sync"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// remapper rewrites position delete files to name the data files that took the place of theirs. A splice keeps every
// row at its position, so only the paths change.
type remapper struct {
	out     *output
	targets sync.Map // From a delete file's path to those of the data files that it names.
	written sync.Map // From a digest of a delete file and its moves to the new entry.
}

// replace puts new files in the place of the table's position deletes that name a file that has moved.
func (r *remapper) replace(ctx context.Context, from *source, m *metadata, entries []ice.ManifestEntry, moves map[string]string, c *fileDelta) error {
	made := make([]ice.ManifestEntry, len(entries))
	err := from.env.EachWrite(ctx, len(entries), func(i int) (err error) {
		if entries[i].DataFile().ContentType() == ice.EntryContentPosDeletes && len(moves) > 0 {
			made[i], err = r.remap(ctx, from, m, entries[i], moves, keepOthers)
		}
		return err
	})
	for i, e := range made {
		if e != nil {
			c.added = append(c.added, e)
			c.removed[keyOf(entries[i])] = true
		}
	}
	return err
}

// copyFrom adds delete files from elsewhere, as far as they bear on the data files that were copied from there.
func (r *remapper) copyFrom(ctx context.Context, from *source, m *metadata, entries []ice.ManifestEntry, moves map[string]string, c *fileDelta) error {
	made := make([]ice.ManifestEntry, len(entries))
	err := from.env.EachWrite(ctx, len(entries), func(i int) (err error) {
		switch e := entries[i]; e.DataFile().ContentType() {
		case ice.EntryContentPosDeletes:
			made[i], err = r.remap(ctx, from, m, e, moves, dropOthers)
		case ice.EntryContentEqDeletes:
			made[i], err = r.copyWhole(ctx, from, m, e)
		}
		return err
	})
	c.added = append(c.added, slices.DeleteFunc(made, func(e ice.ManifestEntry) bool { return e == nil })...)
	return err
}

func (r *remapper) copyWhole(ctx context.Context, from *source, m *metadata, e ice.ManifestEntry) (ice.ManifestEntry, error) {
	original, err := from.locate(pathOf(e))
	if err != nil {
		return nil, err
	}
	o, err := from.env.Store.Stat(ctx, original)
	if err != nil {
		return nil, explain(original, err)
	}
	path := successorPath(m, pathOf(e))
	url, err := r.out.use(path)
	if err != nil {
		return nil, err
	}
	if _, err := store.CopyOnce(ctx, from.env.Store, o, store.Target{URL: url}); err != nil {
		return nil, err
	}
	return successorEntry(m, e, path, o.Size, metricsOf(e.DataFile()))
}

// otherRows says what becomes of a delete file's rows for the data files that have not moved.
type otherRows bool

const keepOthers, dropOthers otherRows = true, false

// remap gives nil if the file names none that has moved.
func (r *remapper) remap(ctx context.Context, from *source, m *metadata, e ice.ManifestEntry, moves map[string]string, keep otherRows) (ice.ManifestEntry, error) {
	if isVector(e) {
		return r.moveVector(ctx, from, m, e, moves)
	}
	var (
		deleted positions
		object  store.Object
	)
	read := sync.OnceValue(func() (err error) {
		if deleted, object, err = from.positions(ctx, pathOf(e), e.DataFile().Count()); err == nil {
			r.targets.Store(pathOf(e), slices.Collect(maps.Keys(deleted)))
		}
		return err
	})
	if _, known := r.targets.Load(pathOf(e)); !known && read() != nil {
		return nil, read()
	}
	own := r.movesOf(pathOf(e), moves)
	if len(own) == 0 {
		return nil, nil
	}
	key := evolution.Digest([]any{pathOf(e), own, keep})
	if known, ok := r.written.Load(key); ok {
		entry, _ := known.(ice.ManifestEntry)
		_, err := r.out.use(pathOf(entry))
		return entry, err
	}
	if err := read(); err != nil {
		return nil, err
	}
	entry, err := r.write(ctx, m, e, deleted.moved(own, keep), &object)
	if err == nil {
		r.written.Store(key, entry)
	}
	return entry, err
}

func (r *remapper) movesOf(path string, moves map[string]string) map[string]string {
	known, _ := r.targets.Load(path)
	targets, _ := known.([]string)
	own := map[string]string{}
	for _, target := range targets {
		if to, ok := moves[target]; ok {
			own[target] = to
		}
	}
	return own
}

func (p positions) moved(moves map[string]string, keep otherRows) positions {
	out := positions{}
	for path, rows := range p {
		if to, ok := moves[path]; ok {
			out[to] = rows
		} else if keep {
			out[path] = rows
		}
	}
	return out
}

func (r *remapper) write(ctx context.Context, m *metadata, old ice.ManifestEntry, p positions, like *store.Object) (ice.ManifestEntry, error) {
	data, stats, err := p.encode()
	if err != nil {
		return nil, err
	}
	path := successorPath(m, pathOf(old))
	if _, err := r.out.put(ctx, path, like, data); err != nil {
		return nil, err
	}
	return successorEntry(m, old, path, int64(len(data)), stats)
}
