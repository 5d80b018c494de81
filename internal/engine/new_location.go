package engine

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// checkNewFolder refuses to have a table with a log start writing in a folder that a plain table lists, since its files
// would become that table's rows.
func (e Engine) checkNewFolder(ctx context.Context, s table.Spec, p evolution.Plan) error {
	_, repoints := e.Formats[s.Format].(table.Repointer)
	moves := p.Updates(evolution.Location) && !repoints
	if s.Format == table.Parquet || !p.Target.Creating && !moves {
		return nil
	}
	place := store.Resolve(s.Location)
	search := neighbourSearch{Engine: e, cache: e.cache, spec: s, places: layout.Folders{place: true}}
	neighbours, err := search.find(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(neighbours, func(n neighbour) bool {
		return n.format == table.Parquet && !n.listed && n.reach.reads(store.Join(place, "new.parquet"))
	})
	if i < 0 {
		return nil
	}
	if p.Target.Creating { // Registering a table that has its files there already changes nothing for the other.
		if files, err := e.dataFiles(ctx, s, nil); err != nil || len(files) > 0 {
			return err
		}
	}
	return evolution.Refuse(evolution.SharedFiles, "location", "%s is in the folder of %s, which would read the files of %s "+
		"as its own rows. Choose a location outside every other table.", s.Location, neighbours[i].id, s.Table).Err()
}

func (e Engine) dataFiles(ctx context.Context, s table.Spec, entry *catalog.Table) ([]string, error) {
	format, ok := e.Formats[s.Format].(table.FileLister)
	if !ok {
		return nil, fmt.Errorf("the files of a table of format %q cannot be listed", s.Format)
	}
	return format.DataFiles(ctx, s, entry)
}

// leftBehind lists the table's files that a new location has no namesake of, so that their rows leave the table. It is
// for a table that is wholly at its location; relocation speaks of partitions.
func (e Engine) leftBehind(ctx context.Context, s table.Spec, entry catalog.Table) ([]string, error) {
	_, repoints := e.Formats[s.Format].(table.Repointer)
	folders := reachUnder(locationsOf(entry)).Folders
	if !repoints && (s.Format != table.Parquet || len(s.PartitionKeys) > 0) || len(folders) == 0 {
		return nil, nil
	}
	before := s
	before.Location = folders[0]
	old, err := e.dataFiles(ctx, before, &entry)
	if err != nil { // A location is often changed because the old one can no longer be read.
		return nil, context.Cause(ctx)
	}
	now, err := e.dataFiles(ctx, s, &entry)
	kept := make(map[string]bool, len(now))
	for _, url := range now {
		kept[table.RelativeTo(s.Location, url)] = true
	}
	return slices.DeleteFunc(old, func(url string) bool { return kept[table.RelativeTo(before.Location, url)] }), err
}
