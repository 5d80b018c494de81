// Package faults wraps a store and a catalog so that a test can step in before and after every call.
package faults

import (
	"context"
	"errors"
	"sync"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
)

// Call is one moment of one call.
type Call struct {
	Name   string // The method's.
	Object string // A URL or a table.
	Writes bool
	After  bool // The call has been made. An error from the hook then stands for a lost reply.
}

// Hook fails a call by returning an error. It is called from many goroutines.
type Hook func(Call) error

// ErrCrashed is what every call returns once the process is taken for dead.
var ErrCrashed = errors.New("the process has crashed")

// Crash fails the nth write, counted from 0, before or after it takes effect, and refuses every later call.
// The second result reports whether that has happened.
func Crash(n int, after bool) (Hook, func() bool) {
	var mu sync.Mutex
	dead := false
	hook := func(c Call) error {
		mu.Lock()
		defer mu.Unlock()
		if c.Writes && c.After == after {
			dead = dead || n == 0
			n--
		}
		if dead {
			return ErrCrashed
		}
		return nil
	}
	return hook, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return dead
	}
}

func around[T any](h Hook, c Call, do func() (T, error)) (result T, err error) {
	if err := h(c); err != nil {
		return result, err
	}
	done, err := do()
	c.After = true
	if lost := h(c); lost != nil {
		return result, lost
	}
	return done, err
}

func write(h Hook, name, object string, do func() error) error {
	_, err := around(h, Call{Name: name, Object: object, Writes: true}, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

// Store wraps a store.
func Store(s store.Store, h Hook) store.Store { return hookedStore{s, h} }

type hookedStore struct {
	s store.Store
	h Hook
}

func (w hookedStore) List(ctx context.Context, folder string) ([]store.Object, error) {
	return around(w.h, Call{Name: "List", Object: folder}, func() ([]store.Object, error) { return w.s.List(ctx, folder) })
}

func (w hookedStore) Folders(ctx context.Context, folder string) ([]string, error) {
	return around(w.h, Call{Name: "Folders", Object: folder}, func() ([]string, error) { return w.s.Folders(ctx, folder) })
}

func (w hookedStore) Stat(ctx context.Context, url string) (store.Object, error) {
	return around(w.h, Call{Name: "Stat", Object: url}, func() (store.Object, error) { return w.s.Stat(ctx, url) })
}

func (w hookedStore) ReadAt(ctx context.Context, o store.Object, p []byte, offset int64) error {
	_, err := around(w.h, Call{Name: "ReadAt", Object: o.URL}, func() (struct{}, error) { return struct{}{}, w.s.ReadAt(ctx, o, p, offset) })
	return err
}

func (w hookedStore) Get(ctx context.Context, url string, limit int64) (data []byte, o store.Object, err error) {
	o, err = around(w.h, Call{Name: "Get", Object: url}, func() (o store.Object, err error) {
		data, o, err = w.s.Get(ctx, url, limit)
		return o, err
	})
	return data, o, err
}

func (w hookedStore) Write(ctx context.Context, to store.Target, fill func(store.Sink) error) (store.Object, error) {
	return around(w.h, Call{Name: "Write", Object: to.URL, Writes: true}, func() (store.Object, error) { return w.s.Write(ctx, to, fill) })
}

func (w hookedStore) Copy(ctx context.Context, from store.Object, to store.Target) (store.Object, error) {
	return around(w.h, Call{Name: "Copy", Object: to.URL, Writes: true}, func() (store.Object, error) { return w.s.Copy(ctx, from, to) })
}

func (w hookedStore) Delete(ctx context.Context, o store.Object) error {
	return write(w.h, "Delete", o.URL, func() error { return w.s.Delete(ctx, o) })
}

func (w hookedStore) Checksum(ctx context.Context, o store.Object) (string, error) {
	return around(w.h, Call{Name: "Checksum", Object: o.URL}, func() (string, error) { return w.s.Checksum(ctx, o) })
}

func (w hookedStore) Traits(ctx context.Context, o store.Object) (*store.Traits, error) {
	return around(w.h, Call{Name: "Traits", Object: o.URL}, func() (*store.Traits, error) { return w.s.Traits(ctx, o) })
}

func (w hookedStore) Same(ctx context.Context, a, b store.Object) (bool, error) {
	return around(w.h, Call{Name: "Same", Object: b.URL}, func() (bool, error) { return w.s.Same(ctx, a, b) })
}

func (w hookedStore) Tidy(ctx context.Context, folder string) error {
	return write(w.h, "Tidy", folder, func() error { return w.s.Tidy(ctx, folder) })
}

// Catalog wraps a catalog. A write of many partitions is made one partition at a time, as the worst batching would.
// One that has more methods than the interface hooks itself.
func Catalog(c catalog.Catalog, h Hook) catalog.Catalog {
	if own, ok := c.(interface{ Hooked(Hook) catalog.Catalog }); ok {
		return own.Hooked(h)
	}
	return hookedCatalog{c, h}
}

type hookedCatalog struct {
	catalog.Catalog
	h Hook
}

func (w hookedCatalog) Table(ctx context.Context, id catalog.ID) (catalog.Table, error) {
	return around(w.h, Call{Name: "Table", Object: id.String()}, func() (catalog.Table, error) { return w.Catalog.Table(ctx, id) })
}

func (w hookedCatalog) Partitions(ctx context.Context, id catalog.ID) ([]catalog.Partition, error) {
	return around(w.h, Call{Name: "Partitions", Object: id.String()}, func() ([]catalog.Partition, error) { return w.Catalog.Partitions(ctx, id) })
}

func (w hookedCatalog) CreateTable(ctx context.Context, t catalog.Table, indexes []catalog.Index) error {
	return write(w.h, "CreateTable", t.ID.String(), func() error { return w.Catalog.CreateTable(ctx, t, indexes) })
}

func (w hookedCatalog) UpdateTable(ctx context.Context, t catalog.Table, archive bool) error {
	return write(w.h, "UpdateTable", t.ID.String(), func() error { return w.Catalog.UpdateTable(ctx, t, archive) })
}

func (w hookedCatalog) DeleteTable(ctx context.Context, id catalog.ID) error {
	return write(w.h, "DeleteTable", id.String(), func() error { return w.Catalog.DeleteTable(ctx, id) })
}

func (w hookedCatalog) CreatePartitions(ctx context.Context, id catalog.ID, ps []catalog.Partition) error {
	return singly(ctx, w.h, "CreatePartitions", id, ps, w.Catalog.CreatePartitions)
}

func (w hookedCatalog) UpdatePartitions(ctx context.Context, id catalog.ID, ps []catalog.Partition) error {
	return singly(ctx, w.h, "UpdatePartitions", id, ps, w.Catalog.UpdatePartitions)
}

func (w hookedCatalog) DeletePartitions(ctx context.Context, id catalog.ID, values [][]string) error {
	return singly(ctx, w.h, "DeletePartitions", id, values, w.Catalog.DeletePartitions)
}

func (w hookedCatalog) DeleteStatistics(ctx context.Context, id catalog.ID, columns []string, partitions [][]string) error {
	return write(w.h, "DeleteStatistics", id.String(), func() error { return w.Catalog.DeleteStatistics(ctx, id, columns, partitions) })
}

func singly[T any](ctx context.Context, h Hook, name string, id catalog.ID, items []T, do func(context.Context, catalog.ID, []T) error) error {
	for i := range items {
		if err := write(h, name, id.String(), func() error { return do(ctx, id, items[i:i+1]) }); err != nil {
			return err
		}
	}
	return nil
}
