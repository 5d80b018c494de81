package hive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Inventory implements table.ConversionSource. A refresh that follows it sees the same listing.
func (f *Format) Inventory(ctx context.Context, s table.Spec, entry catalog.Table, partitions []catalog.Partition) (table.Inventory, error) {
	locations, err := newLocations(entry, partitions, f.env.Now)
	if err != nil {
		return table.Inventory{}, err
	}
	f.listings.Forget(s.ID.String())
	listing, err := f.list(ctx, s, locations, nil)
	if err != nil {
		return table.Inventory{}, err
	}
	finder := newPartitionFinder(locations, s.PartitionKeys)
	inventory, byFolder := table.Inventory{Folders: locations.rootsAnd()}, map[string]*folderPartition{}
	var problems table.Problems
	for _, folder := range slices.Sorted(maps.Keys(locations.foreign)) {
		problems = append(problems, evolution.Refusals{evolution.Refuse(evolution.UnsupportedTable, "format", "The partition at %s "+
			"is not registered as Parquet, so its rows would leave the table. Write it as Parquet, or remove it, first.", folder)})
	}
	for _, o := range listing.objects {
		if !listing.owns(o) {
			if store.Within(o.URL, locations.location) {
				inventory.Others = append(inventory.Others, o)
			}
			continue
		}
		folder := store.Dir(o.URL)
		if byFolder[folder] == nil {
			byFolder[folder] = finder.find(o)
			problems = append(problems, byFolder[folder].refusals)
		}
		switch p := byFolder[folder]; {
		case p.refusals != nil:
		case p.read:
			inventory.Files = append(inventory.Files, table.PartitionedFile{Object: o, Values: p.values})
		default:
			inventory.Unregistered = append(inventory.Unregistered, table.PartitionedFile{Object: o, Values: p.values})
		}
	}
	inventory.Refusals = problems.Report()
	return inventory, nil
}

// folderPartition is the partition of the files in one folder.
type folderPartition struct {
	values []*string
	// read means that the catalog or the projection sends queries there.
	read     bool
	refusals evolution.Refusals
}

type partitionFinder struct {
	*tableLocations
	keys     schema.Fields // With the types that the configuration gives them.
	byFolder map[string][]catalog.Partition
}

func newPartitionFinder(l *tableLocations, keys schema.Fields) partitionFinder {
	byFolder := make(map[string][]catalog.Partition, len(l.partitions))
	for _, p := range l.partitions {
		byFolder[folderOf(p)] = append(byFolder[folderOf(p)], p)
	}
	return partitionFinder{tableLocations: l, keys: keys, byFolder: byFolder}
}

// find takes a file that the table owns. The projection comes before the catalog's partitions, as it does for Athena.
func (f partitionFinder) find(o store.Object) *folderPartition {
	if len(f.entry.PartitionKeys) == 0 {
		return &folderPartition{read: true}
	}
	folder, candidates := store.Dir(o.URL), f.projected(o)
	if len(candidates) == 0 {
		candidates = f.registered(o)
	}
	p := &folderPartition{read: len(candidates) > 0}
	if !p.read {
		values, _ := f.valuesOf(o.URL)
		candidates = [][]string{values}
	}
	switch {
	case len(candidates) > 1:
		p.refusals.Add(evolution.PartitionValue, "format", "The files in %s belong to more than one partition, and a converted "+
			"table can have each file once. Give each partition a folder of its own.", folder)
	case len(candidates[0]) != len(f.keys):
		p.refusals.Add(evolution.PartitionValue, "format", "The files in %s have no value for some partition key. Correct the "+
			"partition or the projection, or move them out of the table.", folder)
	default:
		p.values, p.refusals = f.canonical(candidates[0], folder)
	}
	return p
}

func (f partitionFinder) registered(o store.Object) (candidates [][]string) {
	for folder := range layout.Folders(f.folders).Above(o.URL) {
		for _, p := range f.byFolder[folder] {
			if layout.Data(folder, o) {
				candidates = append(candidates, p.Values)
			}
		}
	}
	return candidates
}

func (f partitionFinder) projected(o store.Object) (candidates [][]string) {
	switch {
	case f.projection == nil:
	case f.projection.Reads(o):
		for _, byKey := range f.projection.Values(store.Dir(o.URL)) {
			var values []string
			for _, key := range f.keys {
				if value, ok := byKey[strings.ToLower(key.Name)]; ok {
					values = append(values, f.projection.HiveValue(key, value))
				}
			}
			candidates = append(candidates, values)
		}
	case !f.projection.HasTemplate() && !f.outOfRange(o):
		if values, _ := f.valuesOf(o.URL); len(values) == len(f.keys) {
			for i, key := range f.keys {
				values[i] = f.projection.HiveValue(key, values[i])
			}
			candidates = append(candidates, values)
		}
	}
	return candidates
}

// canonical spells each value in the one way that every format's readers parse.
func (f partitionFinder) canonical(texts []string, folder string) ([]*string, evolution.Refusals) {
	var refusals evolution.Refusals
	if errors.As(checkValues(texts, f.keys, folder), &refusals) {
		return nil, refusals
	}
	values := make([]*string, len(texts))
	for i, text := range texts {
		if text == layout.NullValue {
			continue
		}
		if canonical, err := convert.Text(text, f.keys[i].Type, f.keys[i].Type); err == nil { // An opaque type has none.
			text = canonical
		}
		values[i] = &text
	}
	return values, nil
}
