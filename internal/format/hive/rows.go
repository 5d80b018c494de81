package hive

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	// loadPrefix starts the name of a file that a load has added.
	loadPrefix = "sneeze-rows-"
	// loadStamp stands in for the migration, in the stamp of a file that a load has written.
	loadStamp = "load"
)

// RowLayout implements table.RowTable. It lists the table afresh.
func (t *hiveTable) RowLayout(ctx context.Context) (*table.RowLayout, error) {
	if err := t.listForLoad(ctx); err != nil {
		return nil, err
	}
	o := t.snapshot.Observed
	l := &table.RowLayout{Fields: slices.Concat(o.Columns, o.PartitionKeys), Unstored: o.PartitionKeys, OneFile: true}
	l.Stored = splice.Columns(l.Fields)
	for _, key := range o.PartitionKeys {
		l.PartitionedBy = append(l.PartitionedBy, schema.Path{key.Name})
	}
	l.Partition = func(values []*string) (table.Partition, error) { return partitionFor(o.PartitionKeys, values) }
	return l, t.followFirstFile(ctx, l.Stored)
}

// listForLoad refuses a table in which a file that is put into a folder would not simply be read.
func (t *hiveTable) listForLoad(ctx context.Context) (err error) {
	t.listings.Forget(t.spec.ID.String())
	if t.listing, err = t.list(ctx, t.spec, t.listing.tableLocations, nil); err != nil {
		return err
	}
	l := t.listing
	unregistered := func(o store.Object) bool { return len(l.entry.PartitionKeys) > 0 && !l.folders.covers(o.URL) }
	cause := ""
	switch {
	case len(openMigrations(t.spec, l)) > 0 || isFenced(l.entry):
		return evolution.Refuse(evolution.MigrationOpen, "table", "%s has an unfinished migration. Apply its sneeze_table first.", t.spec.Table).Err()
	case byPosition(l.entry):
		cause = "its columns are read by position"
	case len(pinnedColumns(l.entry)) > 0:
		cause = "it is bucketed, sorted or skewed"
	case l.projection != nil:
		cause = "its partitions are projected"
	case len(l.foreign) > 0:
		cause = "some of its partitions are not in Parquet"
	case len(l.sinks()) > 0:
		cause = "a Spark streaming job's log lists its files"
	case slices.ContainsFunc(l.files(), unregistered):
		return table.RefuseLoad(t.spec.Table, "some of its files are in no partition of the catalog. Register them first, as "+
			"partition_discovery = \"always\" does")
	default:
		return l.checkOwner()
	}
	return table.RefuseLoad(t.spec.Table, "%s. Load it with the program that writes it, or convert it to iceberg or delta", cause)
}

// followFirstFile gives new files the spelling of each name, and the zone of each timestamp, that the table's have.
// Readers that go by the files alone would otherwise see two columns, or fail.
func (t *hiveTable) followFirstFile(ctx context.Context, columns []splice.Column) error {
	files := t.listing.readableFiles()
	if len(files) == 0 {
		return nil
	}
	file, err := t.env.Files.Open(ctx, files[0])
	if isUnreadable(err) || store.Moved(err) { // Reading its rows reports that.
		return nil
	}
	if err != nil {
		return err
	}
	for _, leaf := range file.Statistics() {
		level := columns
		for _, name := range leaf.Path {
			i := slices.IndexFunc(level, func(c splice.Column) bool { return schema.SameName(c.Name, name) })
			if i < 0 {
				break
			}
			level[i].Name, level[i].UTC = name, leaf.Instant
			level = level[i].Parts
		}
	}
	return nil
}

// partitionFor gives a partition whose Ref is its values.
func partitionFor(keys schema.Fields, values []*string) (table.Partition, error) {
	for i, value := range values {
		switch name := keys[i].Name; {
		case value == nil:
		case *value == "" || slices.Contains(nullValues, *value):
			return table.Partition{}, fmt.Errorf("has text in the partition key %s that is empty, or that engines read as null", name)
		case len(layout.Folder(name, value)) > layout.MaxFolderName:
			return table.Partition{}, fmt.Errorf("has a value of the partition key %s that is too long for a folder's name", name)
		case checkValues([]string{*value}, keys[i:], "") != nil:
			return table.Partition{}, fmt.Errorf("has a value of the partition key %s that engines cannot read there", name)
		}
	}
	return table.Partition{Key: partitionKey(keys, values), Ref: values}, nil
}

// partitionKey is the same for every spelling of the values, such as 1 and 01.
func partitionKey(keys schema.Fields, values []*string) string {
	canonical := slices.Clone(values)
	for i, value := range values {
		if value == nil || slices.Contains(nullValues, *value) {
			canonical[i] = nil
		} else if text, err := convert.Text(*value, keys[i].Type, keys[i].Type); err == nil {
			canonical[i] = &text
		}
	}
	key, _ := json.Marshal(append([]*string{}, canonical...)) // Plain values always encode.
	return string(key)
}

// RowFiles implements table.RowTable.
func (t *hiveTable) RowFiles(ctx context.Context) ([]*table.RowFile, error) {
	files, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	keys, partitionAt := t.snapshot.Observed.PartitionKeys, t.listing.partitionFinder()
	opened := make([]*table.RowFile, len(files))
	return opened, t.env.EachFile(ctx, files, func(ctx context.Context, i int) error {
		f := files[i]
		if err := readOrigin(ctx, t.env, f); err != nil {
			return err
		}
		partition, values := partitionAt(f.URL), make([]*string, len(keys))
		if len(partition) != len(keys) {
			return table.RefuseLoad(t.spec.Table, "%s is in several partitions. Give each partition a folder of its own", f.URL)
		}
		for k, key := range keys {
			values[k] = partition[key.Name]
		}
		summary, err := t.env.Files.Summary(ctx, f.Object)
		opened[i] = &table.RowFile{File: f, Named: summary.Fields, Constants: partition, PartitionKey: partitionKey(keys, values),
			Loaded: strings.HasPrefix(store.Base(f.URL), loadPrefix) || stampOf(f.Object, summary).migration == loadStamp}
		return err
	})
}

// loadFolder holds the staged file of a load.
func (t *hiveTable) loadFolder() string { return store.Join(t.listing.location, workName, "rows") }

// PlaceNew implements table.RowTable.
func (t *hiveTable) PlaceNew(n *table.NewFile) error {
	n.Origin = evolution.Digest(uuid.NewString())
	n.Stamp = stamp{origin: n.Origin, migration: loadStamp, parent: n.Origin}.String()
	n.To = store.Target{URL: store.Join(t.loadFolder(), n.Origin+".staged"), Temporary: true}
	if n.Replaces != nil {
		n.To.Like = &n.Replaces.Object
	}
	return nil
}
