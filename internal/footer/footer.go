// Package footer reads and rewrites the Parquet files in a store, and remembers the footers that it has seen.
package footer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// Reader is safe for concurrent use.
type Reader struct {
	store     store.Store
	inspector splice.Inspector
	seen      cache
	kept      keptFiles
	// These bound the memory of files and footers that are being read, however many callers there are.
	smallFiles, tails *semaphore.Weighted
	// tailSize is how much the last inspection read at first.
	tailSize atomic.Int64
}

// NewReader returns a Reader that has seen nothing.
func NewReader(s store.Store) *Reader {
	return &Reader{store: s, smallFiles: semaphore.NewWeighted(smallFileMemory), tails: semaphore.NewWeighted(tailMemory)}
}

// tailMemory is shared by the reads of summaries.
const tailMemory = 32 << 20

// Summary gives the schema, rows and stamp of that very version of a file, reading it at most once.
func (r *Reader) Summary(ctx context.Context, o store.Object) (splice.Summary, error) {
	if summary, ok := r.seen.get(o); ok {
		return summary, nil
	}
	if o.Archived {
		return splice.Summary{}, fmt.Errorf("reading %s: %w", o.URL, store.ErrArchived)
	}
	summary, err := r.inspect(ctx, o)
	if err != nil {
		return summary, fmt.Errorf("reading the footer of %s: %w", o.URL, err)
	}
	r.seen.put(o, summary)
	return summary, nil
}

func (r *Reader) inspect(ctx context.Context, o store.Object) (splice.Summary, error) {
	cost := max(min(o.Size, max(r.tailSize.Load(), keptSize), tailMemory), 0)
	if err := r.tails.Acquire(ctx, cost); err != nil {
		return splice.Summary{}, err
	}
	defer r.tails.Release(cost)
	return r.inspector.Inspect(tailReader{ReaderAt: r.readerOf(ctx, o), fileSize: o.Size, tailSize: &r.tailSize}, o.Size)
}

// tailReader notes the size of a read of a file's end.
type tailReader struct {
	io.ReaderAt
	fileSize int64
	tailSize *atomic.Int64
}

func (r tailReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset > 0 && offset+int64(len(p)) == r.fileSize {
		r.tailSize.Store(int64(len(p)))
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// Moved hands what is known of a file on to its copy.
func (r *Reader) Moved(from, to store.Object) { r.seen.move(from, to) }

// Forget frees what is known of a version that has been replaced.
func (r *Reader) Forget(o store.Object) { r.seen.forget(o) }

// Open reads the whole footer.
func (r *Reader) Open(ctx context.Context, o store.Object) (*splice.File, error) {
	file, err := r.inspector.Open(r.readerOf(ctx, o), o.Size)
	if err != nil {
		return nil, fmt.Errorf("reading the footer of %s: %w", o.URL, err)
	}
	return file, nil
}

// Rewrite splices a file into a new object, and checks what was stored. After an error the object may be there.
func (r *Reader) Rewrite(ctx context.Context, o Source, recipe schema.Recipe, stamp string, to store.Target) (store.Object, splice.Result, error) {
	to.LikeAsRead = to.Like != nil && to.Like.Key() == o.Key()
	if o.IsSmall() {
		written, result, err := r.rewriteSmall(ctx, o.Object, recipe, stamp, to)
		if !errors.Is(err, errOutgrown) {
			return written, result, err
		}
		// Callers count on the budget to bound how many such files are worked on at once.
		if err := r.smallFiles.Acquire(ctx, smallFile); err != nil {
			return written, result, err
		}
		defer r.smallFiles.Release(smallFile)
	}
	var result splice.Result
	file, err := r.OpenSource(ctx, o)
	if err != nil {
		return store.Object{}, result, err
	}
	written, err := r.store.Write(ctx, to, func(w store.Sink) (err error) {
		result, err = file.Rewrite(ctx, recipe, stamp, sink{w, o})
		return err
	})
	if err != nil {
		return written, result, fmt.Errorf("rewriting %s: %w", o.URL, err)
	}
	return written, result, r.verify(ctx, file, recipe, written)
}

// Verify checks that a stored file is what the recipe makes of another.
func (r *Reader) Verify(ctx context.Context, o Source, recipe schema.Recipe, written store.Object) error {
	file, err := r.OpenSource(ctx, o)
	if err != nil {
		return err
	}
	return r.verify(ctx, file, recipe, written)
}

func (r *Reader) verify(ctx context.Context, file *splice.File, recipe schema.Recipe, written store.Object) error {
	rewritten, err := r.Open(ctx, written)
	if err != nil {
		return err
	}
	if err := file.Verify(recipe, rewritten); err != nil {
		return fmt.Errorf("verifying %s: %w", written.URL, err)
	}
	r.seen.put(written, rewritten.Summary)
	return nil
}

// Refusal turns an error that is about the file itself into a refusal. Any other error is worth trying again.
func Refusal(url string, err error) (evolution.Refusal, bool) {
	var value *splice.ValueError
	switch {
	case errors.As(err, &value) && value.Computed:
		wayOut := "Handle those rows with CASE, or correct the data"
		if value.Catchable {
			wayOut += "; to make them null, use try(...), or name the path in evolution.null_on_cast_error"
		}
		return evolution.Refuse(evolution.ComputeFailed, "compute", "The expression for %s fails in %s, first at row %d, where %s "+
			"(rows that fail: %d). %s.", value.Path, url, value.Row, value.Reason, value.Count, wayOut), true
	case errors.As(err, &value):
		return evolution.Refuse(evolution.ValueDoesNotFit, "columns", "%s does not convert from %s to %s in %s: %s, first at "+
			"row %d (values that do not convert: %d). Correct the data, choose a type that holds it, or name the path in "+
			"evolution.null_on_cast_error.", value.Path, value.From, value.To.Declaration(), url, value.Reason, value.Row, value.Count), true
	case errors.Is(err, splice.ErrEncrypted):
		return evolution.Refuse(evolution.EncryptedFile, "location", "%s uses Parquet's own encryption, which sneeze cannot "+
			"read. Move it out of the table, or change the table with a tool that has its keys.", url), true
	case errors.Is(err, splice.ErrNotParquet):
		return evolution.Refuse(evolution.UnreadableFile, "location", "Failed %v. Put a sound copy in its place, or take "+
			"it out of the table: with the format's own writer or, in a parquet table, by starting its name with an underscore.", err), true
	case errors.Is(err, store.ErrArchived):
		return evolution.Refuse(evolution.ArchivedFile, "location", "%s is archived and cannot be read. Restore it, or move "+
			"it out of the table.", url), true
	}
	return evolution.Refusal{}, false
}
