package engine

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A table that lies elsewhere can still have a partition in this one's folder, or have imported its files, and only
// its own list of partitions or files shows that. A search stops reading those lists at these limits, and the plan
// then says so.
const (
	maxDistantTables = 200
	maxDistantItems  = 100_000 // Partitions and files together.
	distantBatch     = 10
)

// imports are the files that an Iceberg or a Delta table has outside its own location.
type imports struct {
	urls    []string
	files   int  // How many the table has in all.
	unknown bool // Its metadata cannot be read.
}

// distantTable is what was learnt of one.
type distantTable struct {
	reachesIn bool
	items     int
	denied    string // What could not be listed, if anything.
}

func canReachOut(entry catalog.Table) bool { return hasPartitionList(entry) || canImport(entry) }

func canImport(entry catalog.Table) bool {
	format, refusals := table.FormatOf(entry)
	return len(refusals) == 0 && (format == table.Iceberg || format == table.Delta)
}

// reachingIn picks the tables that lie elsewhere and have a partition or a file here.
func (n *neighbourSearch) reachingIn(ctx context.Context, distant []catalog.Table) (reaching []catalog.Table, err error) {
	tablesRead, itemsRead := 0, 0
	for batch := range slices.Chunk(distant, distantBatch) {
		if tablesRead >= maxDistantTables || itemsRead >= maxDistantItems {
			break
		}
		found := make([]distantTable, len(batch))
		err := n.Each(ctx, len(batch), func(ctx context.Context, i int) (err error) {
			found[i], err = n.readDistant(ctx, batch[i])
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, d := range found {
			if d.reachesIn {
				reaching = append(reaching, batch[i])
			}
			if d.denied != "" {
				n.denied = append(n.denied, d.denied)
			}
			itemsRead += d.items
		}
		tablesRead += len(batch)
	}
	n.skipped = len(distant) - tablesRead
	return reaching, nil
}

func (n *neighbourSearch) readDistant(ctx context.Context, entry catalog.Table) (distantTable, error) {
	if canImport(entry) {
		imported, err := n.importsOf(ctx, entry)
		if imported.unknown {
			return distantTable{denied: "the files of " + entry.ID.String()}, err
		}
		here := func(url string) bool { return n.places.Covers(store.Resolve(url)) }
		return distantTable{reachesIn: slices.ContainsFunc(imported.urls, here), items: imported.files}, err
	}
	partitions, err := n.cache.partitionsOf(ctx, n.Env, entry.ID)
	switch {
	case errors.Is(err, catalog.ErrDenied):
		return distantTable{denied: "the partitions of " + entry.ID.String()}, nil
	case errors.Is(err, catalog.ErrNotFound):
		return distantTable{}, nil
	}
	return distantTable{reachesIn: n.overlaps(entry, partitions), items: len(partitions)}, err
}

// importsOf fails only when it is cancelled. Another table's metadata can be unreadable for many reasons that are no
// reason to stop this one, such as a bucket that is gone or is in another region.
func (n *neighbourSearch) importsOf(ctx context.Context, entry catalog.Table) (imports, error) {
	name, _ := table.FormatOf(entry)
	format, listable := n.Formats[name].(table.FileLister)
	own := reachUnder(locationsOf(entry))
	if !canImport(entry) || !listable || len(own.Folders) == 0 {
		return imports{}, nil
	}
	return n.cache.imports.get(entry.ID, func() (imports, error) {
		s := table.Spec{ID: entry.ID, Spec: evolution.Spec{Table: entry.ID.String(), Format: name, Location: own.Folders[0]}}
		urls, err := format.DataFiles(ctx, s, &entry)
		if err != nil {
			return imports{unknown: true}, context.Cause(ctx)
		}
		files := len(urls)
		return imports{urls: slices.Clone(slices.DeleteFunc(urls, own.Reads)), files: files}, nil
	})
}
