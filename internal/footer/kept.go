package footer

import (
	"context"
	"io"
	"os"
	"sync"

	"terraform.local/sneeze/internal/store"
)

const (
	// keptSize is the most that is kept of one file. It is what the read of a footer takes from the end in any case.
	keptSize = 64 << 10
	// keptInMemory and keptOnDisk bound what a process keeps. A file that finds no room is read again.
	keptInMemory = 2 << 20
	keptOnDisk   = 512 << 20
)

type keepingKey struct{}

// WithKeeping returns a context in which a small file in S3 is downloaded once, for its examination and its rewrite.
// It is for work that leads to a commit, which must itself find out whether the files are still the table's.
func WithKeeping(ctx context.Context) context.Context {
	return context.WithValue(ctx, keepingKey{}, true)
}

// WithoutKeeping undoes WithKeeping.
func WithoutKeeping(ctx context.Context) context.Context {
	return context.WithValue(ctx, keepingKey{}, false)
}

func keeps(ctx context.Context, url string) bool {
	on, _ := ctx.Value(keepingKey{}).(bool)
	return on && store.IsS3(url)
}

// keptFiles holds the ends of files one after another: first in memory, and then in a temporary file with no name.
type keptFiles struct {
	mu     sync.Mutex
	places map[store.Key]place
	memory []byte
	file   *os.File
	size   uint32 // Of the file.
	full   bool
}

type place struct {
	offset, length uint32
	onDisk         bool
}

// put takes the end of a file, or all of it.
func (k *keptFiles) put(o store.Object, end []byte) {
	end = end[max(len(end)-keptSize, 0):]
	key, length := o.Key(), uint32(len(end))
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.places == nil {
		k.places = map[store.Key]place{}
	}
	switch {
	case k.places[key].length >= length:
	case len(k.memory)+len(end) <= keptInMemory:
		k.places[key] = place{offset: uint32(len(k.memory)), length: length}
		k.memory = append(k.memory, end...)
	case k.append(end):
		k.places[key] = place{offset: k.size - length, length: length, onDisk: true}
	}
}

// append reports whether it has written to the file. After a failure it gives all the room back, since uploads may need it.
func (k *keptFiles) append(data []byte) bool {
	if k.file == nil && !k.full {
		k.file = unnamedFile()
	}
	k.full = k.full || k.file == nil || int(k.size)+len(data) > keptOnDisk
	if k.full {
		return false
	}
	if _, err := k.file.WriteAt(data, int64(k.size)); err != nil {
		_ = k.file.Close() // Reading it then fails, and the store is asked.
		k.full = true
		return false
	}
	k.size += uint32(len(data))
	return true
}

// unnamedFile is nil where an open file cannot lose its name, since the data could then outlast the process.
func unnamedFile() *os.File {
	file, err := os.CreateTemp("", "sneeze-kept-")
	if err != nil {
		return nil
	}
	if os.Remove(file.Name()) != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
		return nil
	}
	return file
}

// read reports whether it has filled p from that very version.
func (k *keptFiles) read(o store.Object, p []byte, offset int64) bool {
	key := o.Key()
	k.mu.Lock()
	at, ok := k.places[key]
	memory, file := k.memory, k.file
	k.mu.Unlock()
	skip := offset - (o.Size - int64(at.length))
	if !ok || skip < 0 || o.CheckRange(offset, int64(len(p))) != nil {
		return false
	}
	if !at.onDisk {
		copy(p, memory[int64(at.offset)+skip:])
		return true
	}
	_, err := file.ReadAt(p, int64(at.offset)+skip)
	return err == nil
}

// keepingReader reads from what is kept if it can, and keeps a file that one read has taken whole.
type keepingReader struct {
	io.ReaderAt
	kept   *keptFiles
	object store.Object
}

func (r keepingReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.kept.read(r.object, p, offset) {
		return len(p), nil
	}
	n, err := r.ReaderAt.ReadAt(p, offset)
	if err == nil && int64(n) == r.object.Size && n <= keptSize {
		r.kept.put(r.object, p)
	}
	return n, err
}

func (r *Reader) readerOf(ctx context.Context, o store.Object) io.ReaderAt {
	stored := store.Reader(ctx, r.store, o)
	if !keeps(ctx, o.URL) {
		return stored
	}
	return keepingReader{ReaderAt: stored, kept: &r.kept, object: o}
}
