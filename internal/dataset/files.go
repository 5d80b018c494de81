package dataset

import (
	"context"

	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// File is one data file of some folders.
type File struct {
	store.Object
	// Partition has the values of its key=value folders.
	Partition schema.Partition
}

// Files lists the files that Read would, in the same order, and the locations that have none. It opens no file.
func Files(ctx context.Context, s store.Store, locations []string) (files []File, empty []string, err error) {
	found, empty, err := find(ctx, s, locations)
	for _, f := range found {
		partition := schema.Partition{}
		for _, pair := range layout.Pairs(f.relative) {
			partition[pair.Key] = &pair.Value
			if pair.Value == layout.NullValue {
				partition[pair.Key] = nil
			}
		}
		files = append(files, File{Object: f.Object, Partition: partition})
	}
	return files, empty, err
}
