package footer

import (
	"sync"

	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// cache holds the summary of the last version seen at each URL. Files of one shape share their schema.
type cache struct {
	mu     sync.Mutex
	files  map[string]cached
	shapes map[string]*splice.Summary
}

type cached struct {
	version, stamp string
	rows           int64
	digest         uint64
	shape          *splice.Summary
}

func (c *cache) get(o store.Object) (summary splice.Summary, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, ok := c.files[o.URL]
	if !ok || file.version != o.Version {
		return summary, false
	}
	summary = *file.shape
	summary.Rows, summary.Stamp, summary.FooterDigest = file.rows, file.stamp, file.digest
	return summary, true
}

func (c *cache) put(o store.Object, summary splice.Summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil {
		c.files, c.shapes = map[string]cached{}, map[string]*splice.Summary{}
	}
	if c.shapes[summary.Shape] == nil {
		c.shapes[summary.Shape] = new(summary)
	}
	c.files[o.URL] = cached{o.Version, summary.Stamp, summary.Rows, summary.FooterDigest, c.shapes[summary.Shape]}
}

func (c *cache) move(from, to store.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file, ok := c.files[from.URL]; ok && file.version == from.Version {
		delete(c.files, from.URL)
		file.version = to.Version
		c.files[to.URL] = file
	}
}
