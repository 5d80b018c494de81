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

// follow replaces the table's delete files that name a file that has moved.
func (r *remapper) follow(ctx context.Context, from *source, m *metadata, entries []ice.ManifestEntry, moves map[string]string, c *change) error {
	return eachDelete(ctx, from, entries, c, func(ctx context.Context, e ice.ManifestEntry) (ice.ManifestEntry, error) {
		if e.DataFile().ContentType() != ice.EntryContentPosDeletes || len(moves) == 0 {
			return nil, nil
		}
		return r.remap(ctx, from, m, e, moves, true)
	}, func(old ice.ManifestEntry) { c.removed[pathOf(old)] = true })
}

// bring adds delete files from elsewhere, as far as they bear on the data files that were brought from there.
func (r *remapper) bring(ctx context.Context, from *source, m *metadata, entries []ice.ManifestEntry, moves map[string]string, c *change) error {
	return eachDelete(ctx, from, entries, c, func(ctx context.Context, e ice.ManifestEntry) (ice.ManifestEntry, error) {
		if e.DataFile().ContentType() == ice.EntryContentPosDeletes {
			return r.remap(ctx, from, m, e, moves, false)
		}
		o, err := from.stat(ctx, pathOf(e))
		if err != nil {
			return nil, err
		}
		path := successorPath(m, pathOf(e))
		url, err := r.out.use(path)
		if err != nil {
			return nil, err
		}
		if _, err := store.CopyOnce(ctx, from.store, o, store.Target{URL: url}); err != nil {
			return nil, err
		}
		return relocate(m, e, path, o.Size, metricsOf(e.DataFile()))
	}, func(ice.ManifestEntry) {})
}

// eachDelete adds what convert makes of each delete file, if anything, and tells converted of those files.
func eachDelete(ctx context.Context, from *source, entries []ice.ManifestEntry, c *change,
	convert func(context.Context, ice.ManifestEntry) (ice.ManifestEntry, error), converted func(ice.ManifestEntry),
) error {
	made := make([]ice.ManifestEntry, len(entries))
	err := from.env.EachWrite(ctx, len(entries), func(i int) (err error) {
		if entries[i].DataFile().ContentType() != ice.EntryContentData {
			made[i], err = convert(ctx, entries[i])
		}
		return err
	})
	for i, e := range made {
		if e != nil {
			c.added = append(c.added, e)
			converted(entries[i])
		}
	}
	return err
}

// remap gives nil if the file names none that has moved. The rows of the others are kept only if keep is set.
func (r *remapper) remap(ctx context.Context, from *source, m *metadata, e ice.ManifestEntry, moves map[string]string, keep bool) (ice.ManifestEntry, error) {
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
	entry, err := r.write(ctx, m, e, deleted.moved(own, keep), object)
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

func (p positions) moved(moves map[string]string, keep bool) positions {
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

func (r *remapper) write(ctx context.Context, m *metadata, old ice.ManifestEntry, p positions, like store.Object) (ice.ManifestEntry, error) {
	data, stats, err := p.encode()
	if err != nil {
		return nil, err
	}
	path := successorPath(m, pathOf(old))
	if _, err := r.out.put(ctx, path, like, data); err != nil {
		return nil, err
	}
	return relocate(m, old, path, int64(len(data)), stats)
}
