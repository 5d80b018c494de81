package hudi

import (
	"context"
	"net/url"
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

func (f *Format) partitionsOf(ctx context.Context, entry catalog.Table) ([]catalog.Partition, error) {
	if len(entry.PartitionKeys) == 0 || !inCatalog(entry) {
		return nil, nil
	}
	return f.env.Catalog.Partitions(ctx, entry.ID)
}

// stale gives the values of the partitions whose own columns differ from the table's, or that were copied from it
// while it was fenced.
func stale(entry catalog.Table, partitions []catalog.Partition) (values [][]string) {
	want, agreed := table.Fields(entry.Storage.Columns), entry.Storage.Columns
	for _, p := range partitions {
		switch have := p.Storage.Columns; {
		case table.IsFencedStorage(p.Storage):
			values = append(values, p.Values)
		case len(have) == 0 || catalog.EqualColumns(have, agreed):
		case table.Fields(have).Equal(want):
			agreed = have
		default:
			values = append(values, p.Values)
		}
	}
	return values
}

// unregistered returns a partition for each of Hudi's that the catalog has under neither its values nor its folder.
func (l *listing) unregistered(entry catalog.Table, partitions []catalog.Partition) (fresh []catalog.Partition, err error) {
	keys, known := table.Fields(entry.PartitionKeys), map[string]bool{}
	for _, p := range partitions {
		folder, _ := store.Clean(p.Storage.Location)
		known[folder], known[catalog.Key(p.Values)] = true, true
	}
	for _, path := range l.Partitions() {
		folder := store.Join(l.Location, path)
		if len(keys) == 0 || known[folder] {
			continue
		}
		p := catalog.Partition{Storage: entry.Storage.Clone()}
		if p.Values, err = valuesOf(path, keys); err != nil {
			return nil, err
		}
		p.Storage.Location = folder
		if !known[catalog.Key(p.Values)] {
			fresh = append(fresh, p)
		}
	}
	return fresh, nil
}

// valuesOf reads a partition path as Hudi's catalog sync does. With one key, 2024/01/31 is 2024-01-31.
func valuesOf(path string, keys schema.Fields) ([]string, error) {
	values := strings.Split(path, "/")
	if len(keys) == 1 {
		values = []string{strings.Join(values, "-")}
	}
	if len(values) != len(keys) || slices.Contains(values, "") {
		return nil, evolution.Refuse(evolution.PartitionValue, "partition_discovery", "The partition path %q does not "+
			"have one folder for each of %v. Set partition_discovery = \"never\", and let Hudi's catalog sync "+
			"register it.", path, keys.Names()).Err()
	}
	for i, value := range values {
		if name, rest, found := strings.Cut(value, "="); found && schema.SameName(name, keys[i].Name) {
			value = rest
		}
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		if _, err := convert.Parse(value, keys[i].Type); err != nil && value != layout.NullValue {
			return nil, evolution.Refuse(evolution.PartitionValue, "partition_keys", "Key %s of the partition path %q "+
				"is not a %s. Declare the key as a string.", keys[i].Name, path, keys[i].Type).Err()
		}
		values[i] = value
	}
	return values, nil
}

// editPartitions changes the partitions that have these values. The catalog has no condition on a partition, so each
// batch is read again just before it is written. After an error, any of them may have been changed.
func (d *draft) editPartitions(ctx context.Context, values [][]string, edit func(*catalog.Partition)) error {
	for some := range slices.Chunk(values, partitionBatch) {
		batch, err := d.env.Catalog.PartitionsAt(ctx, d.spec.ID, some)
		if err != nil {
			return err
		}
		for i := range batch {
			edit(&batch[i])
		}
		if err := d.env.Catalog.UpdatePartitions(ctx, d.spec.ID, batch); err != nil {
			return err
		}
	}
	return nil
}

// discovers reports whether Hudi's partitions are to be registered.
func (d *draft) discovers() bool {
	return d.spec.Discovery == evolution.Always ||
		d.spec.Discovery == evolution.OnCreate && d.entry.Parameters[table.CreatingParameter] != ""
}

// syncPartitions gives partitions the table's columns, and registers Hudi's if asked to. It can be repeated.
func (d *draft) syncPartitions(ctx context.Context) error {
	entry, err := d.env.Catalog.Table(ctx, d.spec.ID)
	if err != nil {
		return err
	}
	partitions, err := d.partitionsOf(ctx, entry)
	if err != nil {
		return err
	}
	err = d.editPartitions(ctx, stale(entry, partitions), func(p *catalog.Partition) {
		p.Storage.Columns = entry.Storage.Columns
		table.UnfenceStorage(&p.Storage)
	})
	if err != nil || !d.discovers() {
		return err
	}
	fresh, err := d.listing.unregistered(entry, partitions)
	if err != nil || len(fresh) == 0 {
		return err
	}
	return d.env.Catalog.CreatePartitions(ctx, d.spec.ID, fresh)
}

// countPartitions says how many entries of partitions are written.
func (d *draft) countPartitions(ctx context.Context) (int, error) {
	var fresh []catalog.Partition
	partitions, err := d.partitionsOf(ctx, d.entry)
	if err == nil && d.discovers() {
		fresh, err = d.listing.unregistered(d.entry, partitions)
	}
	if d.plan.After() != d.plan.Before {
		return len(partitions) + len(fresh), err
	}
	return len(stale(d.entry, partitions)) + len(fresh), err
}

// CheckReplacement implements table.Replacer. Engines that go by the catalog read only the partitions that it lists.
func (f *Format) CheckReplacement(ctx context.Context, s table.Spec, old catalog.Table) error {
	partitions, err := f.partitionsOf(ctx, old)
	if err != nil || len(partitions) == 0 || s.Discovery != evolution.Never {
		return err
	}
	return evolution.Refuse(evolution.WouldLose, "partition_discovery", "Replacing %s would lose its %d partitions, since "+
		"partition_discovery is \"never\". Apply without -replace.", old.ID, len(partitions)).Err()
}
