package footer

import (
	"context"
	"fmt"

	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// Source is what a rewrite reads: a stored file or, in a restore, fields chosen from a backup's copy and a live file.
type Source struct {
	store.Object
	Join *Join `json:"join,omitempty"`
}

// Join is the part of a Source whose Object is a backup's copy.
type Join struct {
	Live  *store.Object `json:"live,omitempty"` // Nil if the table no longer has the file.
	Picks []splice.Pick `json:"picks"`
	Clock int64         `json:"clock,omitempty"` // As splice.Join takes it.
}

// Whole is the Source that is one stored file.
func Whole(o store.Object) Source { return Source{Object: o} }

// OpenSource reads the footers of a source's files.
func (r *Reader) OpenSource(ctx context.Context, s Source) (*splice.File, error) {
	file, err := r.Open(ctx, s.Object)
	if err != nil || s.Join == nil {
		return file, err
	}
	var live *splice.File
	if s.Join.Live != nil {
		if live, err = r.Open(ctx, *s.Join.Live); err != nil {
			return nil, err
		}
	}
	if file, err = splice.Join(file, live, s.Join.Picks, s.Join.Clock); err != nil {
		return nil, fmt.Errorf("taking columns from %s: %w", s.URL, err)
	}
	return file, nil
}

// Describe is Summary for a source.
func (r *Reader) Describe(ctx context.Context, s Source) (splice.Summary, error) {
	if s.Join == nil {
		return r.Summary(ctx, s.Object)
	}
	file, err := r.OpenSource(ctx, s)
	if err != nil {
		return splice.Summary{}, err
	}
	return file.Summary, nil
}

// sink copies each range from the object that it lies in.
type sink struct {
	store.Sink
	from Source
}

func (s sink) CopyRange(offset, length int64) error {
	if s.from.Join != nil && s.from.Join.Live != nil && offset >= s.from.Size {
		return s.Sink.CopyRange(*s.from.Join.Live, offset-s.from.Size, length)
	}
	return s.Sink.CopyRange(s.from.Object, offset, length)
}
