package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
)

// streamChunk is how much of an object is read at a time when all of it has to pass through this process.
const streamChunk = 1 << 20

// Reader reads that very version of an object. It is safe for concurrent use.
func Reader(ctx context.Context, s Store, o Object) io.ReaderAt { return reader{ctx, s, o} }

type reader struct {
	ctx    context.Context
	store  Store
	object Object
}

func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= r.object.Size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), r.object.Size-max(offset, 0)))
	if err := r.store.ReadAt(r.ctx, r.object, p[:n], offset); err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// scanChunk is how much of an object Scan holds at a time.
const scanChunk = 8 << 20

// Scan is Get for an object that may be too large to hold. An error of the store's comes before whatever read returns,
// so read need not tell a failed request from the end of the object.
func Scan(ctx context.Context, s Store, url string, limit int64, read func(io.Reader) error) error {
	data, _, err := s.Get(ctx, url, min(limit, scanChunk))
	if err == nil {
		return read(bytes.NewReader(data))
	}
	if !errors.Is(err, ErrTooLarge) || limit <= scanChunk {
		return err
	}
	o, err := s.Stat(ctx, url)
	if err != nil {
		return err
	}
	if o.Size > limit {
		return fmt.Errorf("reading %s: %w", url, tooLarge(o.Size, limit))
	}
	r := &chunkReader{ctx: ctx, store: s, rest: span{o, 0, o.Size}}
	err = read(bufio.NewReaderSize(r, scanChunk))
	return cmp.Or(r.err, err)
}

// chunkReader makes one request for each read, and keeps the first that fails.
type chunkReader struct {
	ctx   context.Context
	store Store
	rest  span
	err   error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if r.rest.length == 0 {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.rest.length)]
	if r.err == nil {
		r.err = r.store.ReadAt(r.ctx, r.rest.from, p, r.rest.offset)
	}
	if r.err != nil {
		return 0, r.err
	}
	r.rest.offset, r.rest.length = r.rest.offset+int64(len(p)), r.rest.length-int64(len(p))
	return len(p), nil
}

// CheckRange refuses a range that does not lie inside the object.
func (o Object) CheckRange(offset, length int64) error {
	if offset < 0 || length < 0 || length > o.Size-offset {
		return fmt.Errorf("%d bytes at offset %d are outside the %d bytes of %s: %w",
			length, offset, o.Size, o.URL, io.ErrUnexpectedEOF)
	}
	return nil
}

// span is a range of an object.
type span struct {
	from           Object
	offset, length int64
}

// extend lengthens s by next, if that follows on from it.
func (s *span) extend(next span) bool {
	if s.from.URL != next.from.URL || s.from.Version != next.from.Version || s.offset+s.length != next.offset {
		return false
	}
	s.length += next.length
	return true
}

// stream passes a range through this process.
func stream(ctx context.Context, w io.Writer, s Store, r span) error {
	if err := r.from.CheckRange(r.offset, r.length); err != nil {
		return err
	}
	buffer := make([]byte, min(r.length, streamChunk))
	// An empty range is read too, so that its version is checked.
	for done := int64(0); ; {
		chunk := buffer[:min(r.length-done, streamChunk)]
		if err := s.ReadAt(ctx, r.from, chunk, r.offset+done); err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		if done += int64(len(chunk)); done == r.length {
			return nil
		}
	}
}

// sameBytes compares two objects by reading both.
func sameBytes(ctx context.Context, s Store, a, b Object) (bool, error) {
	if a.Size != b.Size {
		return false, nil
	}
	left, right := make([]byte, min(a.Size, streamChunk)), make([]byte, min(a.Size, streamChunk))
	for done := int64(0); ; {
		n := min(a.Size-done, streamChunk)
		if err := s.ReadAt(ctx, a, left[:n], done); err != nil {
			return false, err
		}
		if err := s.ReadAt(ctx, b, right[:n], done); err != nil {
			return false, err
		}
		if !bytes.Equal(left[:n], right[:n]) {
			return false, nil
		}
		if done += n; done == a.Size {
			return true, nil
		}
	}
}

func tooLarge(size, limit int64) error {
	return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limit)
}

// describe puts the action and its object in front of an error, if there is one.
func describe(err *error, action, url string) {
	if *err != nil {
		*err = fmt.Errorf("%s %s: %w", action, url, *err)
	}
}

// goneIsChanged is for an object that a write depends on being there.
func goneIsChanged(err error) error {
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w: it is gone", ErrChanged)
	}
	return err
}
