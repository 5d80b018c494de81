package splice

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// Rewrite gives the sink the file that a recipe makes of this one, with stamp under StampKey unless it is empty.
// Row groups keep their rows, and those without any are left out. After an error the sink's content is worthless.
//
// Memory is bounded over all the calls in a process. The exception is a page, a dictionary or a footer of tens of
// megabytes, which must be held whole.
func (f *File) Rewrite(ctx context.Context, recipe schema.Recipe, stamp string, sink Sink) (Result, error) {
	l, err := f.layOut(recipe)
	if err != nil {
		return Result{}, err
	}
	if err := f.checkFills(l); err != nil {
		return Result{}, err
	}
	w := &rewriter{file: f, layout: l, out: output{sink: sink}}
	// These values would be lost, so statistics are not taken for proof that there are none.
	for _, leaf := range l.vacated {
		if err := f.scan(ctx, leaf, f.jobs(leaf), &w.result); err != nil {
			return Result{}, err
		}
	}
	if err := w.writeGroups(ctx); errors.Is(err, errRefused) {
		return Result{}, f.explain(ctx, w.current)
	} else if err != nil {
		return Result{}, err
	}
	if err := w.writeIndexes(ctx); err != nil {
		return Result{}, err
	}
	if err := w.writeFooter(recipe, stamp); err != nil {
		return Result{}, err
	}
	return w.result, nil
}

// explain reads all of a leaf in which a value did not convert, to count them.
func (f *File) explain(ctx context.Context, l *leaf) error {
	var err error
	if l.action == computed {
		err = f.scanComputed(ctx, l.computation, &Result{})
	} else {
		err = f.scan(ctx, l, f.jobs(l), &Result{})
	}
	if err != nil {
		return err
	}
	return errors.New("the file changed while it was being read")
}

type rewriter struct {
	*layout
	file    *File
	out     output
	chunks  [][]placed // By row group, then by leaf.
	current *leaf
	result  Result
}

// placed is a chunk of the new file.
type placed struct {
	span
	old *chunk // Nil unless it is copied.

	meta      thrift.Value // Of a new chunk.
	locations thrift.Value // Its offset index, if it can have one.

	bloom, columnIndex, offsetIndex span
}

func (w *rewriter) writeGroups(ctx context.Context) error {
	jobs := w.jobs()
	p := w.file.start(ctx, jobs)
	defer p.close()
	if err := w.out.copy(span{0, int64(len(magic))}); err != nil {
		return err
	}
	for g := range w.file.groups {
		group, chunks := &w.file.groups[g], make([]placed, len(w.leaves))
		for i, l := range w.leaves {
			err := ctx.Err()
			switch w.current = l; {
			case err != nil:
			case l.action == copied:
				old := &group.chunks[l.source[0].index]
				chunks[i] = placed{span: span{w.out.size, old.length}, old: old}
				err = w.out.copy(span{old.start, old.length + old.trailer})
			case l.action == computed && l == l.computation.leaves[0]:
				var all []placed
				all, err = w.writeComputed(ctx, l.computation, group)
				copy(chunks[i:], all)
			case l.action == computed: // It has been written with the first leaf of its field.
			case l.decodes():
				chunks[i], err = w.writeDecoded(p, jobs[0])
				jobs = jobs[1:]
			default:
				chunks[i], err = w.writeConstant(l, group)
			}
			if err != nil {
				return err
			}
		}
		w.chunks = append(w.chunks, chunks)
	}
	return nil
}

// jobs lists the chunks to decode, in the order in which they are written.
func (w *rewriter) jobs() (jobs []*job) {
	for g := range w.file.groups {
		for _, l := range w.leaves {
			if l.decodes() {
				j := newJob(l, &w.file.groups[g], 0)
				j.write, j.codec = true, j.chunk().codec.Portable()
				jobs = append(jobs, j)
			}
		}
	}
	return jobs
}

func (w *rewriter) writeDecoded(p *pipeline, j *job) (placed, error) {
	c, err := w.newChunk(j.leaf, j.codec)
	if err != nil {
		return placed{}, err
	}
	sum, err := p.collect(j, c.add)
	if err != nil {
		return placed{}, err
	}
	w.result.addNulled(j.at, sum.failed)
	return c.finish(sum.values, &sum.bounds), nil
}

// constantPage is how many rows go in a page that repeats one value. Some readers hold a page's levels all at once.
const constantPage = 128 << 10

// codec is that of a chunk which has no old one to follow.
func (g *rowGroup) codec() page.Codec {
	if len(g.chunks) == 0 {
		return page.Snappy
	}
	return g.chunks[0].codec.Portable()
}

func (w *rewriter) writeConstant(l *leaf, group *rowGroup) (placed, error) {
	c, err := w.newChunk(l, group.codec())
	for left := group.rows; left > 0 && err == nil; left -= constantPage {
		err = c.addOwn(c.builder.Repeat(int(min(left, constantPage)), l.defined, l.fill))
	}
	if err != nil {
		return placed{}, err
	}
	var values int64
	if l.filled() {
		values = group.rows
	}
	return c.finish(values, &page.Bounds{}), nil
}

// output counts what the sink has been given, and merges ranges that follow on from each other.
type output struct {
	sink    Sink
	size    int64
	pending span
}

func (o *output) copy(s span) error {
	if s.start != o.pending.end() {
		if err := o.flush(); err != nil {
			return err
		}
		o.pending.start = s.start
	}
	o.pending.length += s.length
	o.size += s.length
	return nil
}

func (o *output) write(b []byte) error {
	if err := o.flush(); err != nil {
		return err
	}
	o.size += int64(len(b))
	_, err := o.sink.Write(b)
	return err
}

func (o *output) flush() error {
	s := o.pending
	if o.pending = (span{}); s.length == 0 {
		return nil
	}
	return o.sink.CopyRange(s.start, s.length)
}
