package store

import (
	"slices"
	"sync"
)

// listingsKept is a little more than the number of resources that Terraform works on at once.
const listingsKept = 16

// ListingCache keeps the last listing of each of a few tables, so that the steps of one plan share it. The zero value
// is ready, and it is safe for concurrent use. Nobody may change a listing that it holds.
type ListingCache struct {
	mu     sync.Mutex
	recent []cachedListing // Oldest first.
}

type cachedListing struct {
	table, key string
	objects    []Object
}

// Get returns the table's listing, if it was put under this key.
func (c *ListingCache) Get(table, key string) ([]Object, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.recent {
		if l.table == table && l.key == key {
			return l.objects, true
		}
	}
	return nil, false
}

// Has reports whether the table has a listing, under any key.
func (c *ListingCache) Has(table string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.recent, func(l cachedListing) bool { return l.table == table })
}

// Put replaces the table's listing. The key names whatever the listing depends on.
func (c *ListingCache) Put(table, key string, objects []Object) {
	c.Forget(table)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.recent) == listingsKept {
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	c.recent = append(c.recent, cachedListing{table: table, key: key, objects: objects})
}

// Forget must be called before anything is written among the table's files.
func (c *ListingCache) Forget(table string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = slices.DeleteFunc(c.recent, func(l cachedListing) bool { return l.table == table })
}
