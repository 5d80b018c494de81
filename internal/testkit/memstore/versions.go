package memstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/store"
)

// KeepVersions has the store keep what is replaced or deleted from now on, as a versioned bucket does.
func (s *Store) KeepVersions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.earlier = map[string]entry{}
}

// retire is called with the lock held, before a URL's object is replaced or deleted.
func (s *Store) retire(url string) {
	if e, ok := s.entries[url]; ok && s.earlier != nil {
		s.serial++
		s.earlier[fmt.Sprintf("%09d", s.serial)] = e
	}
}

// Versions implements store.Store. A version gets its id when it stops being current.
func (s *Store) Versions(ctx context.Context, folder string) (versions []store.Version, err error) {
	objects, err := s.List(ctx, folder)
	for _, o := range objects {
		versions = append(versions, store.Version{Object: o, Current: true})
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for id, e := range s.earlier {
		if strings.HasPrefix(e.URL, folder+"/") {
			versions = append(versions, store.Version{Object: e.Object, ID: id})
		}
	}
	slices.SortFunc(versions, func(a, b store.Version) int { return strings.Compare(a.URL+"\x00"+a.ID, b.URL+"\x00"+b.ID) })
	return versions, err
}

// ReadVersion implements store.Store.
func (s *Store) ReadVersion(ctx context.Context, v store.Version, p []byte, offset int64) error {
	if v.Current {
		return s.ReadAt(ctx, v.Object, p, offset)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, ok := s.earlier[v.ID]
	if !ok {
		return fmt.Errorf("reading %s: %w", v.URL, store.ErrNotFound)
	}
	if err := e.CheckRange(offset, int64(len(p))); err != nil {
		return err
	}
	copy(p, e.data[offset:])
	return ctx.Err()
}

// Retention implements store.Store. Nothing is ever locked.
func (*Store) Retention(context.Context, store.Version) (store.Retention, error) {
	return store.Retention{}, nil
}

// DeleteVersion implements store.Store.
func (s *Store) DeleteVersion(ctx context.Context, v store.Version) error {
	if v.Current {
		return errors.New("the version is current")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.earlier, v.ID)
	return ctx.Err()
}
