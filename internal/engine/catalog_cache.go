package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// catalogCache holds what the search for other owners has read, so that a run reads the catalog once.
// It is safe for concurrent use.
type catalogCache struct {
	databases  once[string, []catalog.Database]
	tables     once[catalog.ID, []catalog.Table]
	partitions once[catalog.ID, []catalog.Partition]
	imports    once[catalog.ID, imports]

	mu sync.Mutex
	// written are the tables that this run has created or changed, which an earlier listing shows as they were.
	written map[catalog.ID]catalog.Table
}

// once keeps the answer for each key. A denial is an answer, and any other failure is tried again.
type once[K comparable, V any] struct{ answers sync.Map }

type answer[V any] struct {
	sync.Mutex
	known bool
	value V
	err   error
}

func (o *once[K, V]) get(key K, read func() (V, error)) (V, error) {
	stored, _ := o.answers.LoadOrStore(key, &answer[V]{})
	a, _ := stored.(*answer[V])
	a.Lock()
	defer a.Unlock()
	if !a.known {
		a.value, a.err = read()
		a.known = a.err == nil || errors.Is(a.err, catalog.ErrDenied)
	}
	return a.value, a.err
}

// catalogListing is all the tables of one catalog that the role may see. An entry may be out of date, or gone.
type catalogListing struct {
	entries []catalog.Table
	links   map[string]catalog.ID // From a database that is a resource link to its target.
	denied  []string              // What the role may not list.
}

// canonical gives one ID to a table that resource links give several names.
func (l catalogListing) canonical(id catalog.ID) catalog.ID {
	id = id.Lower()
	if target, linked := l.links[id.Database]; linked {
		id.Catalog, id.Database = cmp.Or(target.Catalog, id.Catalog), target.Database
	}
	return id
}

// noteWrite records where a table is about to be.
func (c *catalogCache) noteWrite(s table.Spec) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.written == nil {
		c.written = map[catalog.ID]catalog.Table{}
	}
	c.written[s.ID] = catalog.Table{ID: s.ID, Storage: catalog.Storage{Location: s.Location}}
	c.partitions.answers.Delete(s.ID)
	c.imports.answers.Delete(s.ID)
}

// list reads the catalog that a table is in, with that table's own database first. Of a REST catalog, where each
// table costs a request, it reads only that one.
func (c *catalogCache) list(ctx context.Context, env *table.Env, own catalog.ID) (catalogListing, error) {
	listing := catalogListing{links: map[string]catalog.ID{}}
	databases, err := c.databases.get(own.Catalog, func() ([]catalog.Database, error) {
		if catalog.IsREST(env.Catalog) {
			return nil, nil
		}
		return env.Catalog.Databases(ctx, own.Catalog)
	})
	if errors.Is(err, catalog.ErrDenied) {
		listing.denied = append(listing.denied, "the catalog's other databases")
	} else if err != nil {
		return listing, err
	}
	ids := []catalog.ID{{Catalog: own.Catalog, Database: own.Database}}
	for _, database := range databases {
		if database.Target.Database != "" {
			listing.links[database.Name] = database.Target
		}
		if database.Name != own.Database {
			ids = append(ids, catalog.ID{Catalog: own.Catalog, Database: database.Name})
		}
	}
	lists, failures := make([][]catalog.Table, len(ids)), make([]error, len(ids))
	err = env.Each(ctx, len(ids), func(ctx context.Context, i int) error {
		lists[i], failures[i] = c.tablesIn(ctx, env, ids[i])
		if errors.Is(failures[i], catalog.ErrDenied) || errors.Is(failures[i], catalog.ErrNoDatabase) {
			return nil
		}
		return failures[i]
	})
	for i, failure := range failures {
		if errors.Is(failure, catalog.ErrDenied) {
			listing.denied = append(listing.denied, "the tables of "+ids[i].Database)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	listing.entries = slices.AppendSeq(slices.Concat(lists...), maps.Values(c.written))
	return listing, err
}

// tablesIn leaves out the columns, which are most of a large catalog's size.
func (c *catalogCache) tablesIn(ctx context.Context, env *table.Env, database catalog.ID) ([]catalog.Table, error) {
	return c.tables.get(database, func() ([]catalog.Table, error) {
		tables, err := env.Catalog.Tables(ctx, database)
		for i := range tables {
			tables[i].Storage.Columns = nil
		}
		return tables, err
	})
}

// partitionsOf keeps only the locations.
func (c *catalogCache) partitionsOf(ctx context.Context, env *table.Env, id catalog.ID) ([]catalog.Partition, error) {
	return c.partitions.get(id, func() ([]catalog.Partition, error) {
		partitions, err := env.Catalog.Partitions(ctx, id)
		for i, p := range partitions {
			partitions[i] = catalog.Partition{Storage: catalog.Storage{Location: p.Storage.Location}}
		}
		return partitions, err
	})
}
