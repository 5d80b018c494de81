package footer

import (
	"sync"

	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// cache holds the summary of each version that has been seen. Files of one shape share their schema.
type cache struct {
	mu     sync.Mutex
	files  map[store.Key]cached
	shapes map[string]*splice.Summary
}

type cached struct {
	stamp  string
	rows   int64
	digest uint64
	shape  *splice.Summary
}

func (c *cache) get(o store.Object) (summary splice.Summary, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, ok := c.files[o.Key()]
	if !ok {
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
		c.files, c.shapes = map[store.Key]cached{}, map[string]*splice.Summary{}
	}
	if c.shapes[summary.Shape] == nil {
		c.shapes[summary.Shape] = new(summary)
	}
	c.files[o.Key()] = cached{summary.Stamp, summary.Rows, summary.FooterDigest, c.shapes[summary.Shape]}
}

func (c *cache) move(from, to store.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file, ok := c.files[from.Key()]; ok {
		delete(c.files, from.Key())
		c.files[to.Key()] = file
	}
}

func (c *cache) forget(o store.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.files, o.Key())
}
