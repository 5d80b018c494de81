// Package memstore is a store.Store in memory, quick enough for sweeps of thousands of runs.
package memstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/sneeze/internal/store"
)

// Store holds objects by their s3:// URL. As with an ETag, equal content has an equal Version.
type Store struct {
	mu      sync.RWMutex
	entries map[string]entry
	earlier map[string]entry // By version id. It is nil unless the store is versioned.
	serial  int
}

type entry struct {
	store.Object
	data []byte // Never changed, so copies and clones share it.
}

// New returns an empty store.
func New() *Store { return &Store{entries: map[string]entry{}} }

// Clone returns an independent store with the same objects.
func (s *Store) Clone() *Store {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return &Store{entries: maps.Clone(s.entries), earlier: maps.Clone(s.earlier), serial: s.serial}
}

// Set writes an object with no condition, as another program would.
func (s *Store) Set(url string, data []byte) store.Object {
	e := newEntry(url, bytes.Clone(data))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retire(url)
	s.entries[url] = e
	return e.Object
}

// Remove deletes an object with no condition, as another program would.
func (s *Store) Remove(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retire(url)
	delete(s.entries, url)
}

// Archive makes an object unreadable, as a lifecycle rule would.
func (s *Store) Archive(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, ok := s.entries[url]; ok {
		e.Archived = true
		s.entries[url] = e
	}
}

func newEntry(url string, data []byte) entry {
	sum := sha256.Sum256(data)
	return entry{store.Object{URL: url, Size: int64(len(data)), Version: fmt.Sprintf("%x", sum[:16]), Modified: time.Now()}, data}
}

func admit(ctx context.Context, url string) error {
	if !store.IsS3(url) || !store.Within(url, store.Root(url)) {
		return fmt.Errorf(`%s is not an s3:// URL, or holds a ".." segment`, url)
	}
	return ctx.Err()
}

func (s *Store) current(ctx context.Context, url string) (entry, error) {
	if err := admit(ctx, url); err != nil {
		return entry{}, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, ok := s.entries[url]
	if !ok {
		return entry{}, fmt.Errorf("reading %s: %w", url, store.ErrNotFound)
	}
	return e, nil
}

func (s *Store) readable(ctx context.Context, o store.Object) (entry, error) {
	e, err := s.current(ctx, o.URL)
	switch {
	case err != nil:
		return entry{}, err
	case e.Version != o.Version:
		return entry{}, fmt.Errorf("reading %s: %w", o.URL, store.ErrChanged)
	case e.Archived:
		return entry{}, fmt.Errorf("reading %s: %w", o.URL, store.ErrArchived)
	}
	return e, nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, folder string) ([]store.Object, error) {
	if err := admit(ctx, folder); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	var objects []store.Object
	prefix := folder + "/"
	for url, e := range s.entries {
		if strings.HasPrefix(url, prefix) && !strings.HasSuffix(url, "/") {
			objects = append(objects, e.Object)
		}
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(a.URL, b.URL) })
	return objects, nil
}

// Folders implements store.Store.
func (s *Store) Folders(ctx context.Context, folder string) ([]string, error) {
	objects, err := s.List(ctx, folder)
	var folders []string
	for _, o := range objects {
		if name, _, ok := strings.Cut(o.URL[len(folder)+1:], "/"); ok && name != "" {
			folders = append(folders, store.Join(folder, name))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders), err
}

// Stat implements store.Store.
func (s *Store) Stat(ctx context.Context, url string) (store.Object, error) {
	e, err := s.current(ctx, url)
	return e.Object, err
}

func (s *Store) slice(ctx context.Context, o store.Object, offset, length int64) ([]byte, error) {
	e, err := s.readable(ctx, o)
	if err != nil {
		return nil, err
	}
	if err := e.CheckRange(offset, length); err != nil {
		return nil, err
	}
	return e.data[offset : offset+length], nil
}

// ReadAt implements store.Store.
func (s *Store) ReadAt(ctx context.Context, o store.Object, p []byte, offset int64) error {
	data, err := s.slice(ctx, o, offset, int64(len(p)))
	copy(p, data)
	return err
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, url string, limit int64) ([]byte, store.Object, error) {
	e, err := s.current(ctx, url)
	switch {
	case err != nil:
		return nil, store.Object{}, err
	case e.Archived:
		return nil, store.Object{}, fmt.Errorf("reading %s: %w", url, store.ErrArchived)
	case e.Size > limit:
		return nil, store.Object{}, fmt.Errorf("reading %s: %w: the limit is %d bytes", url, store.ErrTooLarge, limit)
	}
	return bytes.Clone(e.data), e.Object, nil
}

type sink struct {
	bytes.Buffer
	ctx   context.Context
	store *Store
	err   error
}

func (w *sink) CopyRange(from store.Object, offset, length int64) error {
	if w.err == nil && length != 0 {
		var data []byte
		data, w.err = w.store.slice(w.ctx, from, offset, length)
		w.Write(data)
	}
	return w.err
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, to store.Target, fill func(store.Sink) error) (store.Object, error) {
	w := &sink{ctx: ctx, store: s}
	if err := fill(w); err != nil {
		return store.Object{}, fmt.Errorf("writing %s: %w", to.URL, err)
	}
	if w.err != nil {
		return store.Object{}, fmt.Errorf("writing %s: %w", to.URL, w.err)
	}
	return s.publish(ctx, newEntry(to.URL, w.Bytes()), to)
}

// Copy implements store.Store.
func (s *Store) Copy(ctx context.Context, from store.Object, to store.Target) (store.Object, error) {
	e, err := s.readable(ctx, from)
	if err != nil {
		return store.Object{}, err
	}
	e.URL, e.Modified = to.URL, time.Now()
	return s.publish(ctx, e, to)
}

func (s *Store) publish(ctx context.Context, e entry, to store.Target) (store.Object, error) {
	if err := admit(ctx, to.URL); err != nil {
		return store.Object{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[to.URL].Version != to.Replace || to.Like != nil && s.entries[to.Like.URL].Version != to.Like.Version {
		return store.Object{}, fmt.Errorf("writing %s: %w", to.URL, store.ErrChanged)
	}
	s.retire(to.URL)
	s.entries[to.URL] = e
	return e.Object, nil
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, o store.Object) error {
	if err := admit(ctx, o.URL); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, ok := s.entries[o.URL]; ok && e.Version != o.Version {
		return fmt.Errorf("deleting %s: %w", o.URL, store.ErrChanged)
	}
	s.retire(o.URL)
	delete(s.entries, o.URL)
	return nil
}

// Checksum implements store.Store.
func (s *Store) Checksum(ctx context.Context, o store.Object) (string, error) {
	e, err := s.readable(ctx, o)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(e.data)), nil
}

// Same implements store.Store.
func (s *Store) Same(ctx context.Context, a, b store.Object) (bool, error) {
	left, err := s.readable(ctx, a)
	if err != nil {
		return false, err
	}
	right, err := s.readable(ctx, b)
	return err == nil && bytes.Equal(left.data, right.data), err
}

// Tidy implements store.Store. A write here leaves nothing behind.
func (s *Store) Tidy(ctx context.Context, folder string) error { return admit(ctx, folder) }

// Traits implements store.Store. Like a disk, it keeps none.
func (*Store) Traits(context.Context, store.Object) (*store.Traits, error) { return nil, nil }
