// Package hive keeps Hive-style tables of Parquet files, which have no log of their own to make a change atomic.
// A change to their files is a migration: see migration.go.
//
// A live path is where a file belongs in the table's own folders. A staged path is its mirror in a work folder.
package hive

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Format implements table.Format.
type Format struct {
	env *table.Env
	// Timing is that of a migration's lease. Its Sleep also waits out reader_grace.
	Timing lease.Timing
	// Since measures how much of a reader_grace has been spent on other work.
	Since    func(time.Time) time.Duration
	listings store.ListingCache
}

// New returns the format on the real clock, for one run of the provider.
func New(env *table.Env) *Format {
	return &Format{env: env, Timing: lease.Timing{Term: 15 * time.Second, Sleep: lease.Sleep}, Since: time.Since}
}

// Load implements table.Format.
func (f *Format) Load(ctx context.Context, s table.Spec, entry catalog.Table) (table.Table, error) {
	t := f.newTable(s)
	var listing sync.WaitGroup
	defer listing.Wait()
	if t.checksFiles && len(entry.PartitionKeys) > 0 && !f.listings.Has(s.ID.String()) {
		listing.Go(func() { t.listEarly(ctx, entry) })
	}
	return t, t.read(ctx, entry)
}

// LoadMoved implements table.Mover.
func (f *Format) LoadMoved(ctx context.Context, s table.Spec, entry catalog.Table, partitions []catalog.Partition) (table.Table, error) {
	t := f.newTable(s)
	return t, t.readWith(ctx, entry, func() (*tableLocations, error) {
		return newLocations(withLocation(entry, s.Location), partitions, f.env.Now)
	})
}

// New implements table.Format. Files that are there already are the new table's, and the creation conforms them.
func (f *Format) New(_ context.Context, s table.Spec) (_ table.Table, stored bool, err error) {
	t := f.newTable(s)
	t.entry.planned = new(newEntry(s))
	t.listing.tableLocations, err = newLocations(*t.entry.planned, nil, f.env.Now)
	return t, false, err
}

// Reach implements table.FolderFormat.
func (f *Format) Reach(entry catalog.Table, partitions []catalog.Partition) (table.Reach, error) {
	l, err := newLocations(entry, partitions, f.env.Now)
	if err != nil {
		return table.Reach{}, err
	}
	return table.Reach{
		Folders: slices.AppendSeq(slices.Collect(maps.Keys(l.roots)), maps.Keys(l.folders)),
		Reads:   func(url string) bool { return l.owns(store.Object{URL: url, Size: 1}) },
	}, nil
}

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, entry *catalog.Table) ([]string, error) {
	found, err := f.listDeclared(ctx, s, entry)
	if err != nil {
		return nil, err
	}
	return urlsOf(found.files()), nil
}

// listDeclared lists a table at the location that the configuration gives it. The entry is nil for a creation.
func (f *Format) listDeclared(ctx context.Context, s table.Spec, entry *catalog.Table) (found tableListing, err error) {
	if entry == nil {
		found.tableLocations, err = newLocations(newEntry(s), nil, f.env.Now)
	} else {
		found.tableLocations, err = locate(ctx, f.env, withLocation(*entry, s.Location))
	}
	if err != nil {
		return found, err
	}
	return f.list(ctx, s, found.tableLocations, nil)
}
