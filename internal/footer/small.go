package footer

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/store"
)

const (
	// smallFile is the size up to which a file in S3 is rewritten in memory. S3 copies no range of so small an object,
	// so all of it passes through this process in any case.
	smallFile = 1 << 20
	// smallFileMemory is shared by those rewrites.
	smallFileMemory = 48 << 20
)

// IsSmall reports whether the rewrite of a source takes one read and one write, and memory from a shared budget.
func (s Source) IsSmall() bool { return s.Join == nil && store.IsS3(s.URL) && s.Size <= smallFile }

// errOutgrown is a new file that is much larger than its source.
var errOutgrown = errors.New("the new file does not fit in memory")

// rewriteSmall verifies the new file before it is stored, and the store checks its MD5, so it is not read back.
// After errOutgrown nothing has been written.
func (r *Reader) rewriteSmall(ctx context.Context, o store.Object, recipe schema.Recipe, stamp string,
	to store.Target) (store.Object, splice.Result, error) {
	out := memorySink{limit: 2*int(o.Size) + keptSize}
	cost := o.Size + int64(out.limit)
	if err := r.smallFiles.Acquire(ctx, cost); err != nil {
		return store.Object{}, splice.Result{}, err
	}
	defer r.smallFiles.Release(cost)
	out.source = make([]byte, o.Size)
	if err := page.ReadFull(r.readerOf(ctx, o), out.source, 0); err != nil {
		return store.Object{}, splice.Result{}, fmt.Errorf("reading %s: %w", o.URL, err)
	}
	file, err := r.inspector.Open(bytes.NewReader(out.source), o.Size)
	if err != nil {
		return store.Object{}, splice.Result{}, fmt.Errorf("reading the footer of %s: %w", o.URL, err)
	}
	out.data = make([]byte, 0, o.Size+o.Size/8+1024)
	result, err := file.Rewrite(ctx, recipe, stamp, &out)
	if err != nil {
		return store.Object{}, result, fmt.Errorf("rewriting %s: %w", o.URL, err)
	}
	rewritten, err := r.inspector.Open(bytes.NewReader(out.data), int64(len(out.data)))
	if err == nil {
		err = file.Verify(recipe, rewritten)
	}
	if err != nil { // It is not wrapped, since a fault in the new file is no reason to refuse the old one.
		return store.Object{}, result, fmt.Errorf("verifying %s: %s", to.URL, err.Error())
	}
	written, err := store.Put(ctx, r.store, to, out.data)
	if err != nil {
		return written, result, fmt.Errorf("rewriting %s: %w", o.URL, err)
	}
	if rewritten.Stamp == stamp {
		rewritten.Stamp = stamp // The caller holds that string in any case.
	}
	r.seen.put(written, rewritten.Summary)
	if keeps(ctx, written.URL) && !to.Temporary { // A commit reads the statistics of a file that is in its final place.
		r.kept.put(written, out.data)
	}
	return written, result, nil
}

type memorySink struct {
	source, data []byte
	limit        int
}

func (s *memorySink) Write(p []byte) (int, error) {
	if len(s.data)+len(p) > s.limit {
		return 0, errOutgrown
	}
	s.data = append(s.data, p...)
	return len(p), nil
}

func (s *memorySink) CopyRange(offset, length int64) error {
	if err := (store.Object{Size: int64(len(s.source))}).CheckRange(offset, length); err != nil {
		return err
	}
	_, err := s.Write(s.source[offset : offset+length])
	return err
}
