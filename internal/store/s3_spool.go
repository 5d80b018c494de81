package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// spoolMemory is shared by all of a store's writes. One that finds it used up takes a file instead of waiting,
	// because its fill may hold something that the others need in order to finish.
	spoolMemory = 24 << 20
	// blockMemory is the size above which a block moves to a file in any case.
	blockMemory = 2 << 20
	// skippable is the widest gap between two ranges that is quicker to download than to leave to a second request.
	skippable = 128 << 10
)

// spool is the content of a request, which has to be read more than once. Every block but the last is full.
type spool []*block

type block struct {
	capacity, size int64
	holes          []hole
	budget         *semaphore.Weighted

	// The HTTP client can still be reading a body after its request has failed, and so while it is released.
	mu     sync.RWMutex
	memory []byte
	file   *os.File
}

// hole is a place in a block that a range is yet to be downloaded into.
type hole struct {
	span
	block *block
	at    int64
}

// write appends as much of p as fits.
func (b *block) write(p []byte) (int, error) {
	at, n := b.size, min(int64(len(p)), b.capacity-b.size)
	if err := b.grow(n); err != nil {
		return 0, err
	}
	return b.WriteAt(p[:n], at)
}

// reserve appends a hole for as much of r as fits.
func (b *block) reserve(r span) (int64, error) {
	r.length = min(r.length, b.capacity-b.size)
	b.holes = append(b.holes, hole{r, b, b.size})
	return r.length, b.grow(r.length)
}

func (b *block) grow(n int64) error {
	b.size += n
	had := int64(len(b.memory))
	if b.file != nil || b.size <= had {
		return nil
	}
	old := b.memory
	if want := min(max(b.size, 2*had), b.capacity); b.size <= blockMemory && b.budget.TryAcquire(want-had) {
		b.memory = make([]byte, want)
		copy(b.memory, old)
		return nil
	}
	file, err := os.CreateTemp("", "sneeze-part-")
	if err != nil {
		return fmt.Errorf("holding part of an upload in the temporary folder: %w", err)
	}
	if !windows {
		_ = os.Remove(file.Name()) // Without a name, the data cannot outlast the process.
	}
	b.file, b.memory = file, nil
	b.budget.Release(had)
	_, err = b.WriteAt(old[:b.size-n], 0)
	return err
}

// WriteAt may be called for several holes at once.
func (b *block) WriteAt(p []byte, at int64) (int, error) {
	if b.file == nil {
		return copy(b.memory[at:], p), nil
	}
	n, err := b.file.WriteAt(p, at)
	if err != nil {
		return n, fmt.Errorf("holding part of an upload in the temporary folder: %w", err)
	}
	return n, nil
}

func (b *block) ReadAt(p []byte, at int64) (int, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	switch {
	case b.file != nil:
		return b.file.ReadAt(p, at)
	case b.memory == nil:
		return 0, os.ErrClosed
	}
	return copy(p, b.memory[at:]), nil
}

func (b *block) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file != nil {
		_ = b.file.Close()
		if windows {
			_ = os.Remove(b.file.Name())
		}
	}
	b.budget.Release(int64(len(b.memory)))
	b.file, b.memory = nil, nil
}

func (s spool) release() {
	for _, b := range s {
		b.release()
	}
}

func (s spool) size() (n int64) {
	for _, b := range s {
		n += b.size
	}
	return n
}

func (s spool) reader() io.ReadSeeker { return spoolReader{io.NewSectionReader(s, 0, s.size())} }

type spoolReader struct{ *io.SectionReader }

// WriteTo spares each checksum of a small object io.Copy's buffer, which would be a quarter of a rewrite's garbage.
func (r spoolReader) WriteTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(w, r.SectionReader, make([]byte, min(r.Size()+1, 32<<10)))
}

// ReadAt relies on the reader to stay within the size.
func (s spool) ReadAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) && err == nil {
		b, at := s[offset/s[0].capacity], offset%s[0].capacity
		var n int
		n, err = b.ReadAt(p[done:][:min(int64(len(p)-done), b.size-at)], at)
		done, offset = done+n, offset+int64(n)
	}
	return done, err
}

// fetch fills the holes, with one request for each run of them that lie close together in their source.
func (s spool) fetch(ctx context.Context, store *S3) error {
	var holes []hole
	for _, b := range s {
		holes = append(holes, b.holes...)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(store.parallelism)
	for len(holes) > 0 {
		whole, n := holes[0].span, 1
		for ; n < len(holes); n++ {
			next := holes[n].span
			gap := next.offset - (whole.offset + whole.length)
			if gap < 0 || gap > skippable || !whole.extend(span{next.from, next.offset - gap, gap + next.length}) {
				break
			}
		}
		run := holes[:n]
		group.Go(func() error {
			return store.readSpan(ctx, whole, func(body io.Reader) error { return fillHoles(run, body) })
		})
		holes = holes[n:]
	}
	return group.Wait()
}

func fillHoles(holes []hole, body io.Reader) error {
	position := holes[0].offset
	for _, h := range holes {
		if _, err := io.CopyN(io.Discard, body, h.offset-position); err != nil {
			return err
		}
		if _, err := io.CopyN(io.NewOffsetWriter(h.block, h.at), body, h.length); err != nil {
			return err
		}
		position = h.offset + h.length
	}
	return nil
}
