package iceberg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// output keeps track of the new files of an apply, so that those that no commit took can be removed. Each has a name
// that no other writer could choose.
type output struct {
	store store.Store
	mu    sync.Mutex
	used  map[string]bool // By URL: whether the present attempt refers to it.
}

func newOutput(s store.Store) *output { return &output{store: s, used: map[string]bool{}} }

// use is called before a file is written, since a write that fails may have succeeded.
func (o *output) use(path string) (url string, err error) {
	if url, err = locate(path); err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.used[url] = true
	}
	return url, err
}

// put writes a file with the encryption key and the other traits of like, unless that is empty.
func (o *output) put(ctx context.Context, path string, like store.Object, data []byte) (store.Object, error) {
	url, err := o.use(path)
	if err != nil {
		return store.Object{}, err
	}
	return store.PutOnce(ctx, o.store, target(url, like), data)
}

func target(url string, like store.Object) store.Target {
	if like.URL == "" || store.Root(url) != store.Root(like.URL) {
		return store.Target{URL: url}
	}
	return store.Target{URL: url, Like: &like}
}

// abandon says that the present attempt was not committed.
func (o *output) abandon() {
	for url := range o.used {
		o.used[url] = false
	}
}

// sweep removes what is not used. Metadata files go first, so that none is left that names a missing file.
func (o *output) sweep(ctx context.Context, env *table.Env) error {
	for _, metadata := range []bool{true, false} {
		urls := slices.DeleteFunc(slices.Sorted(maps.Keys(o.used)), func(url string) bool {
			return o.used[url] || generation(url) >= 0 != metadata
		})
		err := env.Each(ctx, len(urls), func(ctx context.Context, i int) error {
			object, err := o.store.Stat(ctx, urls[i])
			if errors.Is(err, store.ErrNotFound) {
				return nil
			}
			if err != nil {
				return err
			}
			return o.store.Delete(ctx, object)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

const namePrefix = "sneeze-"

// origin names the first file that held a file's rows. sneeze carries it in the name through every rewrite, and keeps
// the rows in their places, so a restore can tell its own files from another writer's.
func origin(path string) string {
	digest := evolution.Digest(path)
	if rest, ok := strings.CutPrefix(store.Base(path), namePrefix); ok && len(rest) > len(digest) && rest[len(digest)] == '-' {
		return rest[:len(digest)]
	}
	return digest
}

// successorPath names the file that takes another's place. It goes in the same folder only if that lies in the table's
// data folder. Any other may be one that add_files took files from, and that another table reads by listing it.
func successorPath(m *metadata, path string) string {
	folder := m.folder("data")
	url, _ := locate(path)
	root, err := locate(folder)
	if err == nil && url != root && store.Within(url, root) && strings.Contains(path, "/") {
		folder = path[:strings.LastIndexByte(path, '/')]
	}
	return folder + "/" + namePrefix + origin(path) + "-" + uuid.NewString() + ".parquet"
}
