package hive

import (
	"context"
	"errors"
	"regexp"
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

// partitionBatch is how many partitions are read again and written together.
const partitionBatch = 1000

// staleAgainst returns a test of whether a partition's own columns differ from the table's. One with none has the table's,
// and a positional one needs its own.
func staleAgainst(columns []catalog.Column) func(catalog.Partition) bool {
	return func(p catalog.Partition) bool {
		return len(p.Storage.Columns) > 0 && !slices.EqualFunc(p.Storage.Columns, columns, func(a, b catalog.Column) bool {
			return schema.SameName(a.Name, b.Name) && (a.Type == b.Type || schema.ParseStored(a.Type).Equal(schema.ParseStored(b.Type)))
		}) && !isPositional(p)
	}
}

// alignPartitions gives partitions the table's columns, and moves their locations. The catalog has no condition on
// a partition, so each batch is read again just before it is written.
func alignPartitions(ctx context.Context, c catalog.Catalog, l *tableLocations, columns []catalog.Column, move func(url string) string) error {
	stale := staleAgainst(columns)
	aligned := func(p catalog.Partition) bool {
		return !stale(p) && !table.IsFencedStorage(p.Storage) && repoint(p.Storage.Location, move) == p.Storage.Location
	}
	var pending [][]string
	for _, p := range l.partitions {
		if !aligned(p) {
			pending = append(pending, p.Values)
		}
	}
	for values := range slices.Chunk(pending, partitionBatch) {
		batch, err := c.PartitionsAt(ctx, l.entry.ID, values)
		if err != nil {
			return err
		}
		batch = slices.DeleteFunc(batch, aligned)
		for i, p := range batch {
			moveStorage(&batch[i].Storage, move)
			table.UnfenceStorage(&batch[i].Storage)
			if stale(p) {
				batch[i].Storage.Columns = columns
			}
		}
		if err := c.UpdatePartitions(ctx, l.entry.ID, batch); err != nil {
			return err
		}
	}
	return nil
}

func samePath(url string) string { return url }

func (l *tableLocations) newPartition(values []string, folder string) catalog.Partition {
	storage := l.entry.Storage
	moveStorage(&storage, func(string) string { return folder })
	return catalog.Partition{Values: values, Storage: storage}
}

// discover returns a partition for each key=value folder that has files and none yet.
func (l *tableLocations) discover(files []store.Object) ([]catalog.Partition, error) {
	keys := table.Fields(l.entry.PartitionKeys)
	if len(keys) == 0 || projected(l.entry) {
		return nil, nil
	}
	registered, found := map[string]bool{}, map[string]string{}
	for _, p := range l.partitions {
		registered[catalog.Key(p.Values)] = true
	}
	var fresh []catalog.Partition
	for _, o := range files {
		values, folder := l.valuesOf(o.URL)
		key := catalog.Key(values)
		switch other, known := found[key]; {
		case values == nil || registered[key] || other == folder || l.folders.covers(o.URL):
			continue
		case known:
			return nil, evolution.Refuse(evolution.PartitionValue, "partition_discovery", "%s and %s spell the same partition, "+
				"and it can have only one location. Move the files into one of them.", other, folder).Err()
		}
		if err := checkValues(values, keys, folder); err != nil {
			return nil, err
		}
		found[key] = folder
		fresh = append(fresh, l.newPartition(values, folder))
	}
	return fresh, nil
}

// valuesOf reads a partition from a file's path, if that starts with the table's keys in their order.
func (l *tableLocations) valuesOf(url string) (values []string, folder string) {
	folder, keyed := l.keyFolder(url)
	if !keyed {
		return nil, ""
	}
	for _, pair := range layout.Pairs(table.RelativeTo(l.location, folder) + "/") {
		if pair.Value == "" {
			return nil, ""
		}
		values = append(values, pair.Value)
	}
	return values, folder
}

// indexedKeys names, by lower-case partition key, an index that the key is in.
func indexedKeys(ctx context.Context, c catalog.Catalog, entry catalog.Table) (map[string]string, error) {
	if len(entry.PartitionKeys) == 0 {
		return nil, nil
	}
	indexes, err := c.Indexes(ctx, entry.ID)
	keys := map[string]string{}
	for _, index := range indexes {
		for _, key := range index.Keys {
			keys[strings.ToLower(key)] = index.Name
		}
	}
	return keys, err
}

// spellings are the texts that engines read as a partition's value. They are fewer than those that convert.
var (
	wholeNumber = regexp.MustCompile(`^[+-]?\d+$`)
	spellings   = map[schema.Kind]*regexp.Regexp{
		schema.TinyInt: wholeNumber, schema.SmallInt: wholeNumber, schema.Int: wholeNumber, schema.BigInt: wholeNumber,
		schema.Decimal:   regexp.MustCompile(`^\S+$`),
		schema.Boolean:   regexp.MustCompile(`^(?i:true|false)$`),
		schema.Date:      regexp.MustCompile(`^\d{4}-\d\d?-\d\d?$`),
		schema.Timestamp: regexp.MustCompile(`^\d{4}-\d\d?-\d\d?( [\d:.]+)?$`),
	}
	errSpelling = errors.New("engines read only Hive's own spelling there, such as 12, true, 2024-01-31 or 2024-01-31 23:59:00")
)

func checkValues(values []string, keys schema.Fields, folder string) error {
	for i, value := range values {
		if i >= len(keys) || value == layout.NullValue || keys[i].Type.Kind == schema.Opaque {
			continue
		}
		_, err := convert.Parse(value, keys[i].Type)
		if spelling, strict := spellings[keys[i].Type.Kind]; err == nil && strict && !spelling.MatchString(value) {
			err = errSpelling
		}
		if err != nil {
			return evolution.Refuse(evolution.PartitionValue, "partition_keys", "Key %s of the partition at %s is not a %s: %v. "+
				"Declare the key as a string, or correct that partition.", keys[i].Name, folder, keys[i].Type, err).Err()
		}
	}
	return nil
}

// checkKeys refuses a new type of partition key that some partition's value does not have. Values keep their text.
func (l *tableLocations) checkKeys(keys schema.Fields) error {
	if keys.Equal(table.Fields(l.entry.PartitionKeys)) {
		return nil
	}
	for _, p := range l.partitions {
		if err := checkValues(p.Values, keys, p.Storage.Location); err != nil {
			return err
		}
	}
	return nil
}
