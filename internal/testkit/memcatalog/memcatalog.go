// Package memcatalog is a catalog in memory, quick enough for sweeps of thousands of runs.
package memcatalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/catalog"
)

// Catalog shares nothing with what it is given or returns. Databases need no creating, and every call is atomic.
type Catalog struct {
	mu     sync.Mutex
	tables map[catalog.ID]*table
}

var _ catalog.Catalog = (*Catalog)(nil)

type table struct {
	definition catalog.Definition
	partitions catalog.PartitionSet
}

// New returns an empty catalog.
func New() *Catalog { return &Catalog{tables: map[catalog.ID]*table{}} }

// Clone returns an independent catalog with the same content.
func (c *Catalog) Clone() *Catalog {
	c.mu.Lock()
	defer c.mu.Unlock()
	clone := New()
	for id, t := range c.tables {
		clone.tables[id] = &table{t.definition, maps.Clone(t.partitions)}
	}
	return clone
}

// Databases implements catalog.Catalog. A database exists while it has a table.
func (c *Catalog) Databases(ctx context.Context, catalogID string) ([]catalog.Database, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var databases []catalog.Database
	for id := range c.tables {
		if id.Catalog == catalogID {
			databases = append(databases, catalog.Database{Name: id.Database})
		}
	}
	slices.SortFunc(databases, func(a, b catalog.Database) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(databases), ctx.Err()
}

// Table implements catalog.Catalog.
func (c *Catalog) Table(ctx context.Context, id catalog.ID) (found catalog.Table, err error) {
	err = c.with(ctx, id, func(t *table) error {
		found = t.definition.Read(id)
		return nil
	})
	return found, err
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, database catalog.ID) ([]catalog.Table, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var tables []catalog.Table
	for id, t := range c.tables {
		if database.Name = id.Name; database.Lower() == id {
			tables = append(tables, t.definition.Read(id))
		}
	}
	slices.SortFunc(tables, func(a, b catalog.Table) int { return strings.Compare(a.ID.Name, b.ID.Name) })
	return tables, ctx.Err()
}

// CreateTable implements catalog.Catalog.
func (c *Catalog) CreateTable(ctx context.Context, t catalog.Table, indexes []catalog.Index) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, err := catalog.Define(t, indexes)
	if err == nil && c.tables[t.ID.Lower()] != nil {
		err = catalog.ErrExists
	}
	if err := errors.Join(ctx.Err(), err); err != nil {
		return fmt.Errorf("creating table %s: %w", t.ID, err)
	}
	c.tables[t.ID.Lower()] = &table{d, catalog.PartitionSet{}}
	return nil
}

// UpdateTable implements catalog.Catalog.
func (c *Catalog) UpdateTable(ctx context.Context, next catalog.Table, _ bool) error {
	return c.with(ctx, next.ID, func(t *table) error { return t.redefine(t.definition.Update(next)) })
}

// DeleteTable implements catalog.Catalog.
func (c *Catalog) DeleteTable(ctx context.Context, id catalog.ID) error {
	return unlessMissing(c.with(ctx, id, func(*table) error {
		delete(c.tables, id.Lower())
		return nil
	}))
}

// Partitions implements catalog.Catalog.
func (c *Catalog) Partitions(ctx context.Context, id catalog.ID) ([]catalog.Partition, error) {
	return c.read(ctx, id, catalog.PartitionSet.All)
}

// PartitionsAt implements catalog.Catalog.
func (c *Catalog) PartitionsAt(ctx context.Context, id catalog.ID, values [][]string) ([]catalog.Partition, error) {
	if len(values) == 0 {
		return nil, nil
	}
	return c.read(ctx, id, func(s catalog.PartitionSet) []catalog.Partition { return s.At(values) })
}

// CreatePartitions implements catalog.Catalog.
func (c *Catalog) CreatePartitions(ctx context.Context, id catalog.ID, ps []catalog.Partition) error {
	return c.put(ctx, id, ps, catalog.PartitionSet.Absent)
}

// UpdatePartitions implements catalog.Catalog.
func (c *Catalog) UpdatePartitions(ctx context.Context, id catalog.ID, ps []catalog.Partition) error {
	return c.put(ctx, id, ps, catalog.PartitionSet.Present)
}

// DeletePartitions implements catalog.Catalog.
func (c *Catalog) DeletePartitions(ctx context.Context, id catalog.ID, values [][]string) error {
	if len(values) == 0 {
		return nil
	}
	return c.with(ctx, id, func(t *table) error {
		t.partitions.Delete(values)
		return nil
	})
}

// Indexes implements catalog.Catalog.
func (c *Catalog) Indexes(ctx context.Context, id catalog.ID) (indexes []catalog.Index, err error) {
	err = c.with(ctx, id, func(t *table) error {
		indexes = t.definition.ReadIndexes()
		return nil
	})
	return indexes, err
}

// DeleteStatistics implements catalog.Catalog. There are never any.
func (c *Catalog) DeleteStatistics(context.Context, catalog.ID, []string, [][]string) error {
	return nil
}

func (t *table) redefine(d catalog.Definition, err error) error {
	if err == nil {
		t.definition = d
	}
	return err
}

func (c *Catalog) read(
	ctx context.Context, id catalog.ID, choose func(catalog.PartitionSet) []catalog.Partition,
) (ps []catalog.Partition, err error) {
	err = c.with(ctx, id, func(t *table) error {
		ps = choose(t.partitions)
		return nil
	})
	for i, p := range ps {
		ps[i] = p.Clone()
	}
	return ps, err
}

func (c *Catalog) put(
	ctx context.Context, id catalog.ID, ps []catalog.Partition,
	choose func(catalog.PartitionSet, []catalog.Partition) []catalog.Partition,
) error {
	if len(ps) == 0 {
		return nil
	}
	return c.with(ctx, id, func(t *table) error {
		if err := t.definition.Admit(ps); err != nil {
			return err
		}
		t.partitions.Put(choose(t.partitions, ps))
		return nil
	})
}

func (c *Catalog) with(ctx context.Context, id catalog.ID, use func(*table) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	err := catalog.ErrNotFound
	if t := c.tables[id.Lower()]; t != nil {
		err = use(t)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", id, err)
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	return err
}
