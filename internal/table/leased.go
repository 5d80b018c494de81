package table

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
)

// Leased returns an Env that asks before each write. A process that stalls can then land only the writes it had begun.
func (l *Env) Leased(allowed func(context.Context) error) *Env {
	guarded := *l
	guarded.Store, guarded.Catalog = leasedStore{l.Store, allowed}, leasedCatalog{l.Catalog, allowed}
	guarded.MayWrite = allowed
	return &guarded
}

type gate func(context.Context) error

func (g gate) pass(ctx context.Context, write func() error) error {
	if err := g(ctx); err != nil {
		return err
	}
	return write()
}

type leasedStore struct {
	store.Store
	gate
}

func (s leasedStore) Write(ctx context.Context, to store.Target, fill func(store.Sink) error) (store.Object, error) {
	if err := s.gate(ctx); err != nil {
		return store.Object{}, err
	}
	return s.Store.Write(ctx, to, fill)
}

func (s leasedStore) Copy(ctx context.Context, from store.Object, to store.Target) (store.Object, error) {
	if err := s.gate(ctx); err != nil {
		return store.Object{}, err
	}
	return s.Store.Copy(ctx, from, to)
}

func (s leasedStore) Delete(ctx context.Context, o store.Object) error {
	return s.pass(ctx, func() error { return s.Store.Delete(ctx, o) })
}

func (s leasedStore) StatBatch(ctx context.Context, urls []string) []store.Object {
	return store.StatBatch(ctx, s.Store, urls)
}

func (s leasedStore) DeleteBatch(ctx context.Context, objects []store.Object) (left []store.Object) {
	if s.gate(ctx) != nil { // Delete meets the error again.
		return objects
	}
	return store.DeleteBatch(ctx, s.Store, objects)
}

func (s leasedStore) DeleteVersion(ctx context.Context, v store.Version) error {
	return s.pass(ctx, func() error { return s.Store.DeleteVersion(ctx, v) })
}

type leasedCatalog struct {
	catalog.Catalog
	gate
}

func (c leasedCatalog) UpdateTable(ctx context.Context, t catalog.Table, archive bool) error {
	return c.pass(ctx, func() error { return c.Catalog.UpdateTable(ctx, t, archive) })
}

func (c leasedCatalog) CreatePartitions(ctx context.Context, id catalog.ID, ps []catalog.Partition) error {
	return c.pass(ctx, func() error { return c.Catalog.CreatePartitions(ctx, id, ps) })
}

func (c leasedCatalog) UpdatePartitions(ctx context.Context, id catalog.ID, ps []catalog.Partition) error {
	return c.pass(ctx, func() error { return c.Catalog.UpdatePartitions(ctx, id, ps) })
}

func (c leasedCatalog) DeletePartitions(ctx context.Context, id catalog.ID, values [][]string) error {
	return c.pass(ctx, func() error { return c.Catalog.DeletePartitions(ctx, id, values) })
}
