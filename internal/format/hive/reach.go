package hive

import (
	"context"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Reach implements table.FolderFormat.
func (f *Format) Reach(entry catalog.Table, partitions []catalog.Partition) (table.Reach, error) {
	s, err := newSite(entry, partitions)
	if err != nil {
		return table.Reach{}, err
	}
	return table.Reach{
		Folders: slices.AppendSeq(slices.Collect(maps.Keys(s.roots)), maps.Keys(s.folders)),
		Reads:   func(url string) bool { return s.owns(store.Object{URL: url, Size: 1}) },
	}, nil
}

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, entry *catalog.Table) ([]string, error) {
	var found survey
	var err error
	if entry == nil {
		found, err = f.surveyNew(ctx, s, evolution.PlanCreate(s.Spec))
	} else {
		found, err = f.surveyFor(ctx, s, evolution.PlanCreate(s.Spec), *entry) // A plan of that kind always lists.
	}
	if err != nil {
		return nil, err
	}
	var urls []string
	for _, o := range found.files(found.listing) {
		urls = append(urls, o.URL)
	}
	return urls, nil
}
