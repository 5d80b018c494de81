// Package lakekit plans and applies changes to one table through the engine, without Terraform.
package lakekit

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hive"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// Lake holds the table sales.orders at Root/orders. Its own Store and Catalog are never hooked.
type Lake struct {
	T       testing.TB
	Store   store.Store
	Catalog catalog.Catalog
	Root    string
	ID      catalog.ID
}

// New returns an empty lake in memory.
func New(t testing.TB) *Lake { return On(t, memstore.New(), memcatalog.New(), "s3://lake") }

// On returns a lake in any store and catalog.
func On(t testing.TB, s store.Store, c catalog.Catalog, root string) *Lake {
	return &Lake{T: t, Store: s, Catalog: c, Root: root, ID: catalog.ID{Database: "sales", Name: "orders"}}
}

// Clone returns an independent copy of a lake that New made.
func (l *Lake) Clone(t testing.TB) *Lake {
	s, _ := l.Store.(*memstore.Store)
	c, _ := l.Catalog.(*memcatalog.Catalog)
	return On(t, s.Clone(), c.Clone(), l.Root)
}

// Location is the table's folder.
func (l *Lake) Location() string { return store.Join(l.Root, l.ID.Name) }

// Must fails the test on an error.
func (l *Lake) Must(err error) {
	l.T.Helper()
	if err != nil {
		l.T.Fatal(err)
	}
}

// Fields reads a list such as "id bigint, note string", which may be empty.
func (l *Lake) Fields(list string) schema.Fields {
	l.T.Helper()
	if list == "" {
		return nil
	}
	fields, err := parquetkit.Fields(list)
	l.Must(err)
	return fields
}

// Spec is a configuration with the default policy and a backup under Root/backups.
func (l *Lake) Spec(columns, partitionKeys string) table.Spec {
	l.T.Helper()
	return table.Spec{ID: l.ID, Spec: evolution.Spec{
		Table: l.ID.String(), Format: table.Parquet, Location: l.Location(), Columns: l.Fields(columns),
		PartitionKeys: l.Fields(partitionKeys), Discovery: evolution.OnCreate, Policy: evolution.DefaultPolicy(),
		Backup: &evolution.Backup{Location: store.Join(l.Root, "backups")},
	}}
}

// Put writes a file at a URL, as parquetkit.Encode makes it.
func (l *Lake) Put(url, columns, rows string, opts ...parquetkit.Option) {
	l.T.Helper()
	data, err := parquetkit.Encode(columns, rows, opts...)
	l.Must(err)
	l.PutBytes(url, data)
}

// PutBytes writes an object with no condition, as another program would.
func (l *Lake) PutBytes(url string, data []byte) {
	l.T.Helper()
	old, _ := l.Store.Stat(context.Background(), url)
	_, err := store.Put(context.Background(), l.Store, store.Target{URL: url, Replace: old.Version}, data)
	l.Must(err)
}

// Process is one run of the provider, with caches of its own.
type Process struct {
	engine.Engine
	Hive *hive.Format
}

// Process starts one whose calls pass through a hook, which may be nil. It never waits on the clock, so it takes a
// lease from any other at once.
func (l *Lake) Process(hook faults.Hook) Process {
	s, c := l.Store, l.Catalog
	if hook != nil {
		s, c = faults.Store(s, hook), faults.Catalog(c, hook)
	}
	lake := table.NewEnv(c, s, 4)
	format := hive.New(lake)
	format.Timing.Term, format.Timing.Sleep = time.Hour, func(ctx context.Context, _ time.Duration) error { return ctx.Err() }
	format.Since = func(time.Time) time.Duration { return 0 }
	return Process{engine.New(lake, map[string]table.Format{table.Parquet: format}), format}
}

func (p Process) propose(ctx context.Context, s table.Spec) (engine.Proposal, error) {
	if _, err := p.Catalog.Table(ctx, s.ID); errors.Is(err, catalog.ErrNotFound) {
		return p.PlanCreate(ctx, s, nil)
	}
	return p.PlanUpdate(ctx, engine.Update{Spec: s, Prior: s})
}

// Plan plans with nothing saved of the table. Its error holds the refusals.
func (p Process) Plan(ctx context.Context, s table.Spec) (evolution.Plan, table.Estimate, error) {
	proposal, err := p.propose(ctx, s)
	return proposal.Plan, *cmp.Or(proposal.Estimate, &table.Estimate{}), err
}

// Apply plans, and carries out the plan unless it is empty.
func (p Process) Apply(ctx context.Context, s table.Spec) (table.Outcome, error) {
	proposal, err := p.propose(ctx, s)
	switch {
	case err != nil || proposal.Empty():
		return table.Outcome{}, err
	case proposal.Has(evolution.Create):
		return p.Create(ctx, s)
	}
	applied, err := p.ApplyUpdate(ctx, s, s.ID, proposal.State)
	return applied.Outcome, err
}

// Apply must succeed, and leave an empty plan and no work files.
func (l *Lake) Apply(s table.Spec) table.Outcome {
	l.T.Helper()
	outcome, err := l.Process(nil).Apply(context.Background(), s)
	l.Must(err)
	l.WantSettled(s)
	return outcome
}

// Codes gives the code of each refusal in an error.
func Codes(err error) (codes []evolution.Code) {
	var refusals evolution.Refusals
	if errors.As(err, &refusals) {
		for _, r := range refusals {
			codes = append(codes, r.Code)
		}
	}
	return codes
}

// AddIndex makes a table again with a partition index on dt, since a Catalog makes indexes only with their table.
func AddIndex(ctx context.Context, c catalog.Catalog, id catalog.ID) error {
	entry, entryErr := c.Table(ctx, id)
	partitions, partitionsErr := c.Partitions(ctx, id)
	return errors.Join(entryErr, partitionsErr, c.DeleteTable(ctx, id),
		c.CreateTable(ctx, entry, []catalog.Index{{Name: "by_day", Keys: []string{"dt"}}}), c.CreatePartitions(ctx, id, partitions))
}
