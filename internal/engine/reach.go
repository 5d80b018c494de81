package engine

import (
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// reachOf takes all that lies under an entry's locations to be its own, unless its format knows better.
func (e Engine) reachOf(entry catalog.Table, partitions []catalog.Partition) table.Reach {
	name, _ := table.FormatOf(entry)
	if format, ok := e.Formats[name].(table.FolderFormat); ok {
		reach, err := format.Reach(entry, partitions)
		if err == nil {
			return reach
		}
	}
	locations := locationsOf(entry)
	for _, p := range partitions {
		locations = append(locations, p.Storage.Location)
	}
	return reachUnder(locations)
}

// locationsOf gives every location that an entry names, as it was written and the table's own first. Some may be empty.
func locationsOf(entry catalog.Table) []string {
	locations := []string{
		entry.Storage.Serde.Parameters["path"],
		strings.TrimSuffix(entry.Storage.Location, "-__PLACEHOLDER__"), // Spark's, beside the serde's path.
		table.Parameter(entry, "write.data.path"),
	}
	metadataFolder := store.Dir(table.Parameter(entry, "metadata_location"))
	if store.Base(metadataFolder) == "metadata" {
		locations = append(locations, store.Dir(metadataFolder))
	}
	return locations
}

// reachUnder passes over locations that are in no store of sneeze's.
func reachUnder(locations []string) table.Reach {
	var reach table.Reach
	folders := layout.Folders{}
	for _, location := range locations {
		url, err := store.Clean(location)
		if err == nil && !folders[url] {
			folders[url] = true
			reach.Folders = append(reach.Folders, url)
		}
	}
	reach.Reads = func(url string) bool {
		for folder := range folders.Above(url) {
			if layout.Data(folder, store.Object{URL: url, Size: 1}) {
				return true
			}
		}
		return false
	}
	return reach
}

// resolvedReach is a Reach with symbolic links followed, so that two tables meet however each spells a folder.
type resolvedReach struct {
	folders  layout.Folders
	spelling map[string][]string // From each of the folders to the entry's own names for it.
	original table.Reach
}

func resolve(reach table.Reach) resolvedReach {
	r := resolvedReach{folders: layout.Folders{}, spelling: map[string][]string{}, original: reach}
	for _, folder := range reach.Folders {
		place := store.Resolve(folder)
		r.folders[place] = true
		r.spelling[place] = append(r.spelling[place], folder)
	}
	return r
}

// reads takes a URL that has been through store.Resolve.
func (r resolvedReach) reads(url string) bool {
	for place := range r.folders.Above(url) {
		relative, _ := store.Rel(place, url)
		for _, folder := range r.spelling[place] {
			if r.original.Reads(store.Join(folder, relative)) {
				return true
			}
		}
	}
	return false
}
