package faults

import (
	"context"

	"terraform.local/sneeze/internal/store"
)

func (w hookedStore) Versions(ctx context.Context, folder string) ([]store.Version, error) {
	list := func() ([]store.Version, error) { return w.s.Versions(ctx, folder) }
	return around(w.h, Call{Name: "Versions", Object: folder}, list)
}

func (w hookedStore) ReadVersion(ctx context.Context, v store.Version, p []byte, offset int64) error {
	read := func() (struct{}, error) { return struct{}{}, w.s.ReadVersion(ctx, v, p, offset) }
	_, err := around(w.h, Call{Name: "ReadVersion", Object: v.URL}, read)
	return err
}

func (w hookedStore) Retention(ctx context.Context, v store.Version) (store.Retention, error) {
	read := func() (store.Retention, error) { return w.s.Retention(ctx, v) }
	return around(w.h, Call{Name: "Retention", Object: v.URL}, read)
}

func (w hookedStore) DeleteVersion(ctx context.Context, v store.Version) error {
	return write(w.h, "DeleteVersion", v.URL, func() error { return w.s.DeleteVersion(ctx, v) })
}
