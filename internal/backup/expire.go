package backup

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Expire deletes one backup: the metadata that its format wrote to make it a table, the copies that its manifest lists,
// and the manifest last, so that it can be repeated after any failure. It deletes nothing outside the folder, whatever
// those name, and returns what else is in there.
func Expire(ctx context.Context, env *table.Env, folder string, formats map[string]table.Format) (left []string, err error) {
	m, manifest, err := read(ctx, env.Store, folder)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m.Folder = folder
	objects, err := env.Store.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o store.Object) bool { return o.URL == manifest.URL })
	var steps [][]string
	if publisher, ok := formats[m.Format].(table.BackupPublisher); ok {
		if steps, err = publisher.Published(ctx, &m, objects); err != nil {
			return nil, err
		}
	}
	copies := make([]string, len(m.Files))
	for i, f := range m.Files {
		copies[i] = store.Join(folder, f.Copy)
	}
	for _, urls := range append(steps, copies) {
		if objects, err = deleteListed(ctx, env, folder, objects, urls); err != nil {
			return nil, err
		}
	}
	if err := env.Store.Delete(ctx, manifest); err != nil {
		return nil, err
	}
	for _, o := range objects {
		left = append(left, o.URL)
	}
	if len(left) == 0 && !store.IsS3(folder) {
		return nil, env.Store.Tidy(ctx, folder) // A disk keeps the empty folders.
	}
	return left, nil
}

// deleteListed deletes those of a folder's objects that are at the URLs, and gives the rest. It passes over one that a
// symbolic link puts elsewhere.
func deleteListed(ctx context.Context, env *table.Env, folder string, objects []store.Object, urls []string) ([]store.Object, error) {
	listed := make(map[string]bool, len(urls))
	for _, url := range urls {
		listed[url] = true
	}
	var going, rest []store.Object
	resolved := store.Resolve(folder)
	for _, o := range objects {
		if listed[o.URL] && store.Within(store.Resolve(o.URL), resolved) {
			going = append(going, o)
		} else {
			rest = append(rest, o)
		}
	}
	return rest, env.Each(ctx, len(going), func(ctx context.Context, i int) error { return env.Store.Delete(ctx, going[i]) })
}
