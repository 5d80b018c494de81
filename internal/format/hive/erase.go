package hive

import (
	"context"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// storage implements table.Storage. The table has no history, so the catalog alone says what is its own.
type storage struct {
	table.NoMetadata
	*tableLocations
}

// Storage implements table.Table.
func (t *hiveTable) Storage(_ context.Context, search table.Search) (table.Storage, error) {
	if search.Erased.Thorough() { // A purge must find the files that the search does.
		t.listings.Forget(t.spec.ID.String())
	}
	return storage{tableLocations: t.listing.tableLocations}, nil
}

// Folders implements table.Storage.
func (s storage) Folders() []string { return s.rootsAnd() }

// Claim implements table.Storage. A summary file has the footers of the files around it, and every migration deletes it.
func (s storage) Claim(url string) table.Claim {
	root, inside := s.roots.nearest(url)
	switch {
	case s.owns(store.Object{URL: url, Size: 1}):
		return table.Live
	case !inside || s.isForeign(url):
		return table.Unclaimed
	case store.Base(url) == "_metadata" && (store.Dir(url) == root || s.folders.covers(url)):
		return table.ByHistory
	case layout.Hidden(table.RelativeTo(root, url)):
		return table.ByPlace
	}
	return table.Unclaimed
}

// Inspect implements table.Storage.
func (storage) Inspect(context.Context, store.Version, *table.Manifest) (table.Content, error) {
	return table.Data, nil
}

// Release implements table.Storage.
func (s storage) Release(context.Context, []store.Object) (table.Release, error) {
	if len(s.foreign) == 0 {
		return table.Release{}, nil
	}
	return table.Release{}, table.Protected("These partitions of %s are not Parquet, so sneeze cannot search them: %s. Write "+
		"them again as Parquet, or remove them.", s.entry.ID, evolution.JoinFirst(slices.Sorted(maps.Keys(s.foreign)), table.ProblemsShown))
}
