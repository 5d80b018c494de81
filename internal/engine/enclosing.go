package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
)

// enclosingLog is another system's metadata, in a folder above some of a table's files.
type enclosingLog struct {
	owner, folder, example string
}

// enclosingLogs looks in every folder above the places. It also returns the folders that the role may not look in.
func (e Engine) enclosingLogs(ctx context.Context, places layout.Folders) (logs []enclosingLog, denied []string, err error) {
	parents := parentsOf(places)
	found, failures := make([]enclosingLog, len(parents)), make([]error, len(parents))
	err = e.Each(ctx, len(parents), func(ctx context.Context, i int) error {
		found[i], failures[i] = e.logIn(ctx, parents[i])
		if errors.Is(failures[i], store.ErrDenied) {
			return nil
		}
		return failures[i]
	})
	for i, parent := range parents {
		if found[i].owner != "" {
			logs = append(logs, found[i])
		} else if failures[i] != nil {
			denied = append(denied, parent)
		}
	}
	return logs, denied, err
}

// parentsOf returns the folders that hold some of the places and lie in none, sorted.
func parentsOf(places layout.Folders) []string {
	parents := layout.Folders{}
	for place := range places {
		for folder := store.Dir(place); folder != "" && !parents[folder] && !places.Covers(folder); folder = store.Dir(folder) {
			parents[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(parents))
}

func (e Engine) logIn(ctx context.Context, folder string) (enclosingLog, error) {
	names := layout.MetadataFolders
	listings, failures := make([][]store.Object, len(names)), make([]error, len(names))
	err := e.Each(ctx, len(names), func(ctx context.Context, i int) error {
		listings[i], failures[i] = e.Store.List(ctx, store.Join(folder, names[i]))
		return nil
	})
	if err != nil {
		return enclosingLog{}, err
	}
	var denied error
	for i, objects := range listings {
		err := failures[i]
		if errors.Is(err, store.ErrDenied) {
			denied = err
		} else if err != nil {
			return enclosingLog{}, err
		}
		for _, o := range objects {
			relative, _ := store.Rel(folder, o.URL)
			if owner, owned := layout.Owner(relative); owned {
				return enclosingLog{owner: owner, folder: folder, example: o.URL}, nil
			}
		}
	}
	return enclosingLog{}, denied
}
