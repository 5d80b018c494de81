package splice

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/splice/page"
)

// tasksAhead is how far one rewrite reads ahead of its sink, if memory allows.
const tasksAhead = 64

// job is one old chunk to be decoded for one leaf.
type job struct {
	*leaf
	group    *rowGroup
	reads    *node
	firstRow int64
	codec    page.Codec // Of the new chunk.
	write    bool
}

func (j *job) chunk() *chunk { return &j.group.chunks[j.reads.index] }

func (j *job) calendars() convert.Calendars { return j.group.calendar.ofCast(&j.from, j.to) }

// newJob takes levels from the smallest chunk that has them.
func newJob(l *leaf, g *rowGroup, firstRow int64) *job {
	return &job{leaf: l, group: g, reads: g.smallest(l.source), firstRow: firstRow}
}

func (g *rowGroup) smallest(leaves []*node) *node {
	return slices.MinFunc(leaves, func(a, b *node) int { return cmp.Compare(g.chunks[a.index].length, g.chunks[b.index].length) })
}

type storedPage struct {
	page.Header
	body *page.Buffer
}

// task is a run of pages, worked on by a goroutine of its own. Its results may be read once out is closed.
type task struct {
	*job
	pages      []storedPage
	dictionary *dictionary
	memory     share
	last       bool
	out        chan page.Encoded
	emitted    int // Bytes sent to out.

	tally
	err error
}

// tally is what is known of the entries that have been decoded.
type tally struct {
	entries, rows     int64 // Of the old chunk.
	values            int64 // Of the new one, nulls aside.
	failed, failedRow int64
	reason            string
	longest           int // Of the texts that failed for their length.
	bounds            page.Bounds
}

func (t *tally) add(next *tally) {
	if t.failed == 0 {
		t.failedRow, t.reason = t.rows+next.failedRow, next.reason
	}
	t.entries, t.rows, t.values, t.failed = t.entries+next.entries, t.rows+next.rows, t.values+next.values, t.failed+next.failed
	t.longest = max(t.longest, next.longest)
	t.bounds.Merge(next.bounds)
}

// pipeline reads chunks ahead, decodes their pages in parallel, and hands over the results in order.
type pipeline struct {
	file    *File
	tasks   chan *task
	stop    context.CancelFunc
	running sync.WaitGroup
	err     error // Why tasks was closed early.
}

func (f *File) start(ctx context.Context, jobs []*job) *pipeline {
	p := &pipeline{file: f, tasks: make(chan *task, tasksAhead)}
	ctx, p.stop = context.WithCancel(ctx)
	p.running.Go(func() {
		defer close(p.tasks)
		for _, j := range jobs {
			if p.err = p.read(ctx, j); p.err != nil {
				return
			}
		}
	})
	return p
}

// close returns once nothing reads the file any more.
func (p *pipeline) close() {
	p.stop()
	for t := range p.tasks {
		_ = t.drain(func(page.Encoded) error { return nil })
	}
	p.running.Wait()
}

// drain gives each of a task's pages to take, until that fails, and frees the task.
func (t *task) drain(take func(page.Encoded) error) (err error) {
	for p := range t.out {
		if err == nil {
			err = take(p)
		}
		p.Free()
	}
	t.memory.release()
	return cmp.Or(err, t.err)
}

// collect gives take the new pages of the next job.
func (p *pipeline) collect(j *job, take func(page.Encoded) error) (sum tally, err error) {
	for t := range p.tasks {
		if err := t.drain(take); err != nil {
			return sum, j.describe(err)
		}
		if sum.add(&t.tally); !t.last {
			continue
		}
		if t.dictionary != nil {
			<-t.dictionary.retired
			sum.bounds.Merge(t.dictionary.bounds)
		}
		if sum.entries != j.chunk().entries || sum.rows != j.group.rows {
			err = j.describe(unreadable("its pages hold %d values in %d rows, and its footer says %d in %d",
				sum.entries, sum.rows, j.chunk().entries, j.group.rows))
		}
		return sum, err
	}
	return sum, j.describe(p.err)
}

func (j *job) describe(err error) error { return fmt.Errorf("column %s: %w", j.at, err) }
