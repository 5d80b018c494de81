package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/table"
)

// neighbour is another entry of the catalog whose folders overlap those that a change writes to.
type neighbour struct {
	id     catalog.ID
	format string // Parquet stands for any table that is read by listing folders.
	reach  resolvedReach
	listed bool // It is in evolution.shared_with.
}

// neighbourSearch looks through the catalog on behalf of one table.
type neighbourSearch struct {
	Engine
	cache *catalogCache
	spec  table.Spec
	// places have been through store.Resolve.
	places layout.Folders

	denied  []string
	skipped int // The distant tables that were not read, because of the limits.
}

// find returns the neighbours, each as the catalog has it now.
func (n *neighbourSearch) find(ctx context.Context) ([]neighbour, error) {
	listing, err := n.cache.list(ctx, n.Env, n.spec.ID)
	if err != nil {
		return nil, err
	}
	n.denied = listing.denied
	var near, distant []catalog.Table
	for _, entry := range listing.entries {
		switch {
		case listing.canonical(entry.ID) == listing.canonical(n.spec.ID) || !canOwnFiles(entry):
		case n.overlaps(entry, nil):
			near = append(near, entry)
		case n.spec.Format == table.Parquet && canReachOut(entry): // The other formats never change a file.
			distant = append(distant, entry)
		}
	}
	reaching, err := n.reachingIn(ctx, distant)
	if err != nil {
		return nil, err
	}
	var neighbours []neighbour
	visited := map[catalog.ID]bool{}
	for _, entry := range slices.Concat(near, reaching) {
		id := listing.canonical(entry.ID)
		if visited[id] {
			continue
		}
		visited[id] = true
		found, err := n.readAgain(ctx, entry)
		if errors.Is(err, catalog.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		found.listed = slices.ContainsFunc(n.sharedWith(), func(shared catalog.ID) bool {
			shared = listing.canonical(shared)
			return shared.Catalog == id.Catalog && shared.String() == id.String() // A namespace may hold dots.
		})
		neighbours = append(neighbours, found)
	}
	return neighbours, nil
}

// canOwnFiles is false for a backup's copy, and for a resource link, which is only another name for a table.
func canOwnFiles(entry catalog.Table) bool {
	return entry.Parameters[table.BackupOfParameter] == "" && entry.Foreign != catalog.ResourceLink
}

func hasPartitionList(entry catalog.Table) bool {
	format, _ := table.FormatOf(entry)
	return format == table.Parquet && entry.Foreign == "" && len(entry.PartitionKeys) > 0
}

func (n *neighbourSearch) overlaps(entry catalog.Table, partitions []catalog.Partition) bool {
	return resolve(n.reachOf(entry, partitions)).folders.Overlaps(n.places)
}

// sharedWith takes a name with no database to be in the table's own.
func (n *neighbourSearch) sharedWith() (ids []catalog.ID) {
	for _, name := range n.spec.Policy.SharedWith {
		id := n.spec.ID
		id.Name = strings.TrimSpace(name)
		if database, table, qualified := strings.Cut(id.Name, "."); qualified {
			id.Database, id.Name = database, table
		}
		ids = append(ids, id)
	}
	return ids
}

// readAgain sees an entry that was moved or removed since the listing. What the role may not read is taken as it was
// listed, and a table whose partitions it may not read is taken to read all of its location.
func (n *neighbourSearch) readAgain(ctx context.Context, listed catalog.Table) (neighbour, error) {
	entry, err := n.Catalog.Table(ctx, listed.ID)
	if errors.Is(err, catalog.ErrDenied) {
		entry = listed
	} else if err != nil {
		return neighbour{}, err
	}
	var partitions []catalog.Partition
	if hasPartitionList(entry) {
		partitions, err = n.cache.partitionsOf(ctx, n.Env, entry.ID)
		if errors.Is(err, catalog.ErrDenied) {
			partitions = []catalog.Partition{{Storage: catalog.Storage{Location: entry.Storage.Location}}}
		} else if err != nil {
			return neighbour{}, err
		}
	}
	format, _ := table.FormatOf(entry)
	reach := n.reachOf(entry, partitions)
	if n.spec.Format == table.Parquet {
		imported, err := n.importsOf(ctx, entry)
		if err != nil {
			return neighbour{}, err
		}
		reach.Folders = append(reach.Folders, imported.urls...)
	}
	return neighbour{id: entry.ID, format: format, reach: resolve(reach)}, nil
}

// notes say where the search could not look.
func (n *neighbourSearch) notes() (notes []string) {
	if len(n.denied) > 0 {
		notes = append(notes, fmt.Sprintf("This role cannot list %s, so sneeze cannot tell whether another table reads the "+
			"same files. Make sure that none does, or let the role list them (see examples/iam/plan.json).",
			evolution.JoinFirst(n.denied, 5)))
	}
	if n.skipped > 0 {
		notes = append(notes, fmt.Sprintf("The catalog is large, and %d tables were judged by their locations alone. Make sure "+
			"that none of them has partitions or imported files in this table's folders.", n.skipped))
	}
	return notes
}
