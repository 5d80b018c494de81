package hive

import (
	"slices"
	"sync"

	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// nullValues are the spellings of a null partition value.
var nullValues = []string{"__HIVE_DEFAULT_PARTITION__", `\N`}

// partitionFinder returns a function that gives the partition values under which engines read a file: the catalog's, or
// else those of its key=value folders. It gives nil if there are none, or several. It is safe for concurrent use.
func (l *tableLocations) partitionFinder() func(url string) schema.Partition {
	registered := sync.OnceValues(l.valuesByFolder)
	return func(url string) schema.Partition {
		values, _ := l.valuesOf(url)
		byFolder, folders := registered()
		switch above := slices.Collect(folders.Above(url)); {
		case l.projection.HasTemplate() && !l.templateHasKeyFolders(), l.projection == nil && len(above) > 1:
			return nil
		case l.projection == nil && len(above) == 1:
			values = byFolder[above[0]]
		}
		if len(values) != len(l.entry.PartitionKeys) {
			return nil
		}
		partition := schema.Partition{}
		for i, key := range l.entry.PartitionKeys {
			partition[key.Name] = &values[i]
			if slices.Contains(nullValues, values[i]) {
				partition[key.Name] = nil
			}
		}
		return partition
	}
}

// valuesByFolder has no values for a folder that two different partitions share.
func (l *tableLocations) valuesByFolder() (map[string][]string, layout.Folders) {
	byFolder, folders := map[string][]string{}, layout.Folders{}
	for _, p := range l.partitions {
		url, _ := store.Clean(p.Storage.Location) // newLocations has refused one that cannot be used.
		folder, _ := livePathOf(url)
		if folders[folder] && !slices.Equal(byFolder[folder], p.Values) {
			p.Values = nil
		}
		byFolder[folder], folders[folder] = p.Values, true
	}
	return byFolder, folders
}

// templateHasKeyFolders reports whether a projection's template is just the key=value folders under the location.
func (l *tableLocations) templateHasKeyFolders() bool {
	values, _ := l.valuesOf(store.Join(l.projection.Template, "file"))
	for i, value := range values {
		if !schema.SameName(value, "${"+l.entry.PartitionKeys[i].Name+"}") {
			return false
		}
	}
	return values != nil
}
