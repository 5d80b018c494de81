package splice

import (
	"context"
	"errors"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/splice/page"
)

// batchSize is how many entries go through each stage together. They should fit the processor's cache.
const batchSize = 1024

// worker turns a task's old pages into new ones. Its buffers serve task after task.
type worker struct {
	*task
	decoder page.Decoder
	builder page.Builder
	caster  *convert.Caster
	indexed bool // The page being built holds indices into the dictionary.

	rep, def [batchSize]uint32
	indices  []uint32
	in, cast convert.Values
}

// errRefused stops a rewrite at the first value that does not convert.
var errRefused = errors.New("a value does not convert")

var workers = sync.Pool{New: func() any { return new(worker) }}

func (t *task) run(ctx context.Context) {
	w := workers.Get().(*worker)
	w.task = t
	if t.err = w.work(ctx); t.err != nil && ctx.Err() == nil && !errors.Is(t.err, ErrNotParquet) && !errors.Is(t.err, errRefused) {
		t.err = unreadable("%w", t.err) // A worker does no I/O.
	}
	if !t.pages[0].IsData() {
		t.dictionary.err = t.err
		close(t.dictionary.ready)
	}
	for _, p := range t.pages {
		p.body.Free()
	}
	clear(w.in.Bytes[:cap(w.in.Bytes)]) // They would keep a page alive.
	clear(w.cast.Bytes[:cap(w.cast.Bytes)])
	w.task, w.caster, t.pages = nil, nil, nil
	workers.Put(w)
	t.memory.shrink(t.emitted)
	close(t.out)
}

func (w *worker) work(ctx context.Context) (err error) {
	if w.action == cast {
		if w.caster, err = convert.NewVia(w.from.Type, w.via, w.to); err != nil {
			return err
		}
		w.caster.UseCalendars(w.calendars())
	}
	if !w.pages[0].IsData() {
		return w.castDictionary(ctx, w.pages[0])
	}
	entries := 1 // A fill is its dictionary's only entry.
	if d := w.dictionary; d != nil {
		if <-d.ready; d.err != nil {
			return d.err
		}
		entries = len(d.used)
	}
	if w.write {
		w.builder.Reset(w.node.column, w.codec, entries)
	}
	w.indexed = w.action == made && w.hasDictionary()
	for _, p := range w.pages {
		if err := w.dataPage(ctx, p); err != nil {
			return err
		}
	}
	return w.flush(ctx)
}

func (w *worker) open(p storedPage) error {
	column := w.reads.column
	if w.action == cast {
		column = &w.from
	}
	return w.decoder.Open(column, w.chunk().codec, p.Header, p.body.Bytes, w.action != cast)
}

func (w *worker) castDictionary(ctx context.Context, p storedPage) error {
	defer w.decoder.Close()
	if err := w.open(p); err != nil {
		return err
	}
	if err := w.dictionary.load(w, p.Entries); err != nil || !w.write || !w.keepsDictionary() {
		return err
	}
	w.builder.Reset(w.node.column, w.codec, len(w.dictionary.used))
	encoded, err := w.builder.Dictionary(w.dictionary.values, len(w.dictionary.used))
	return w.emit(ctx, encoded, err)
}

// keepsDictionary is false for booleans, which no reader takes from a dictionary.
func (w *worker) keepsDictionary() bool {
	return w.dictionary != nil && len(w.dictionary.used) > 0 && w.node.column.Physical != page.Boolean
}

func (w *worker) dataPage(ctx context.Context, p storedPage) error {
	defer w.decoder.Close()
	if err := w.open(p); err != nil {
		return err
	}
	if indexed := w.decoder.Indexed() && w.keepsDictionary(); w.action == cast && indexed != w.indexed {
		if err := w.flush(ctx); err != nil {
			return err
		}
		w.indexed = indexed
	}
	for left := p.Entries; left > 0; left -= batchSize {
		rep, def := w.rep[:min(left, batchSize)], w.def[:min(left, batchSize)]
		if err := errors.Join(ctx.Err(), w.decoder.Levels(rep, def)); err != nil {
			return err
		}
		if err := w.batch(ctx, rep, def); err != nil {
			return err
		}
	}
	return nil
}

// batch ends a full page where the next row begins.
func (w *worker) batch(ctx context.Context, rep, def []uint32) error {
	if w.write && w.builder.Full() {
		if cut := slices.Index(rep, 0); cut >= 0 || w.builder.Overfull() {
			cut = max(cut, 0)
			if err := w.take(rep[:cut], def[:cut]); err != nil {
				return err
			}
			if err := w.flush(ctx); err != nil {
				return err
			}
			rep, def = rep[cut:], def[cut:]
		}
	}
	return w.take(rep, def)
}

func (w *worker) flush(ctx context.Context) error {
	if !w.write || w.builder.Empty() {
		return nil
	}
	encoded, err := w.builder.Flush(w.indexed)
	return w.emit(ctx, encoded, err)
}

func (w *worker) emit(ctx context.Context, p page.Encoded, err error) error {
	if err != nil {
		return err
	}
	w.emitted += cap(p.Bytes)
	select {
	case w.out <- p:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
