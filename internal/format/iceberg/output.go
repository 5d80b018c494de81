package iceberg

import (
	"context"
	"strings"
	"sync"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// output keeps track of the delete files, manifests and metadata that an apply writes, so that those which no commit
// names can be removed. Each has a name that no other writer could choose.
type output struct {
	env  *table.Env
	mu   sync.Mutex
	used map[string]bool // By URL: whether the present attempt refers to it.
}

func newOutput(env *table.Env) *output { return &output{env: env, used: map[string]bool{}} }

// use is called before a file is written, since a write that fails may have succeeded.
func (o *output) use(path string) (string, error) {
	url, err := locate(path)
	if err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.used[url] = true
	}
	return url, err
}

// put writes a new file. After an error it may be there.
func (o *output) put(ctx context.Context, path string, like *store.Object, data []byte) (store.Object, error) {
	url, err := o.use(path)
	if err != nil {
		return store.Object{}, err
	}
	return store.PutOnce(ctx, o.env.Store, target(url, like), data)
}

// target takes the encryption key and the other traits of like, if that is in the same bucket.
func target(url string, like *store.Object) store.Target {
	if like == nil || like.URL == "" || store.Root(url) != store.Root(like.URL) {
		return store.Target{URL: url}
	}
	return store.Target{URL: url, Like: like}
}

// markUnused says that no attempt so far was committed.
func (o *output) markUnused() {
	for url := range o.used {
		o.used[url] = false
	}
}

// deleteUnused deletes metadata files first, so that an error leaves none that names a missing manifest.
func (o *output) deleteUnused(ctx context.Context) error {
	var metadata, others []string
	for url, used := range o.used {
		if !used && generation(url) >= 0 {
			metadata = append(metadata, url)
		} else if !used {
			others = append(others, url)
		}
	}
	if err := o.env.DeleteURLs(ctx, metadata); err != nil {
		return err
	}
	return o.env.DeleteURLs(ctx, others)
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

// successorPath names the file that takes another's place.
func successorPath(m *metadata, path string) string { return successorStem(m, path) + ".parquet" }

func successorStem(m *metadata, path string) string {
	return successorFolder(m, path) + "/" + namePrefix + origin(path) + "-" + uuid.NewString()
}

// successorFolder is the file's own only if that lies in the table's data folder. Any other may be one that add_files
// took files from, and that another table reads by listing it.
func successorFolder(m *metadata, path string) string {
	url, _ := locate(path)
	root, err := locate(m.folder("data"))
	if err == nil && url != root && store.Within(url, root) && strings.Contains(path, "/") {
		return path[:strings.LastIndexByte(path, '/')]
	}
	return m.folder("data")
}
