package iceberg

import (
	"context"
	"maps"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const conversionsFolder = "_iceberg"

// firstFolder holds the metadata of a converted table's first version. Readers of the Parquet table skip it for its
// underscore, where they would take the files in metadata/ for data. Later commits go to metadata/ as usual.
func firstFolder(location, id string) string { return store.Join(location, conversionsFolder, id) }

// firstVersion implements table.FirstVersion. It is the draft of a new table, with a name mapping.
type firstVersion struct {
	*draft
	files *plainFiles
}

// DraftFirstVersion implements table.ConversionTarget.
func (f *Format) DraftFirstVersion(_ context.Context, s table.Spec, from table.Unconverted) (table.FirstVersion, error) {
	t := f.newTable(s, catalog.Table{})
	t.base = emptyMetadata(s)
	d := &draft{icebergTable: t, plan: from.Creation}
	if _, declared := s.Parameters[mappingProperty]; declared {
		d.refusals.Add(evolution.InvalidSetting, "parameters", "A conversion sets %s from the files. Take it out of parameters.", mappingProperty)
	}
	if err := d.define(nil); err != nil {
		return nil, err
	}
	if err := d.define(withZones(d.schema, from)); err != nil {
		return nil, err
	}
	mapping := pointNames(nil, d.schema.Fields)
	for _, sample := range from.Samples {
		addSpellings(mapping, sample.Fields)
	}
	d.update(icetable.NewSetPropertiesUpdate(ice.Properties{mappingProperty: string(encode(mapping))}))
	var err error
	if d.next, err = d.base.apply(d.base.request(d.updates...), d.schema, d.commitTime()); err != nil {
		return nil, err
	}
	v := &firstVersion{draft: d}
	v.files, err = newPlainFiles(f.env, d.next, from.Changing)
	return v, err
}

// withZones gives the schema's fields with timestamptz for each timestamp that any file holds as an instant. That
// includes INT96, as it does in Spark's migrate.
func withZones(s *tableSchema, from table.Unconverted) fields {
	for _, sample := range from.Samples {
		for _, leaf := range sample.Statistics() {
			chain := s.Fields.along(leaf.Path)
			isKey := len(leaf.Path) == 1 && from.Keys.Has(leaf.Path)
			if leaf.Instant && !isKey && chain != nil && chain[len(chain)-1].Type == "timestamp" {
				chain[len(chain)-1].Type = "timestamptz"
			}
		}
	}
	return s.Fields
}

// addSpellings gives the mapping a file's own spelling of each name, since Spark and pyiceberg match case.
func addSpellings(mapping []ice.MappedField, stored schema.Fields) {
	for _, f := range stored {
		mapped := mappedAs(mapping, f.Name)
		if mapped == nil {
			continue
		}
		if !slices.Contains(mapped.Names, f.Name) {
			mapped.Names = append(mapped.Names, f.Name)
		}
		addSpellings(mapped.Fields, f.Type.Fields)
	}
}

// Check implements table.FirstVersion.
func (v *firstVersion) Check(ctx context.Context, f table.PartitionedFile) error {
	return v.files.check(ctx, f)
}

// Write implements table.FirstVersion.
func (v *firstVersion) Write(ctx context.Context, id string, entry catalog.Table, files []table.PartitionedFile) (catalog.Table, error) {
	added, err := v.files.entries(ctx, files)
	if err != nil {
		return entry, err
	}
	w := snapshotWriter{out: v.out, m: v.next, folder: firstFolder(v.spec.Location, id)}
	updates, err := w.write(ctx, nil, &fileDelta{operation: icetable.OpAppend, added: added})
	if err != nil {
		return entry, err
	}
	h := v.history.clone()
	h.Table, h.Commit, h.Parameters = v.next.UUID, uuid.NewString(), copyOf(entry.Parameters)
	maps.DeleteFunc(h.Parameters, func(key, _ string) bool { return !table.IsRecord(key) })
	h.ConvertedInDataFolder = slices.ContainsFunc(files, func(f table.PartitionedFile) bool {
		return store.Within(f.URL, v.next.folder("data"))
	})
	updates = append(updates, icetable.NewSetPropertiesUpdate(ice.Properties{historyProperty: string(encode(h))}))
	first, err := v.base.apply(v.base.request(slices.Concat(v.updates, updates)...), v.schema, v.next.LastUpdated)
	if err != nil {
		return entry, err
	}
	first.path = store.Join(w.folder, store.Base(first.path))
	if _, err := v.out.put(ctx, first.path, nil, encode(first.document)); err != nil {
		return entry, err
	}
	return switchedEntry(entry, first), nil
}

// switchedEntry keeps the partition keys, by which running queries and FinishEntry's caller still reach the partitions.
func switchedEntry(entry catalog.Table, m *metadata) catalog.Table {
	keys := entry.PartitionKeys
	entry.Storage = catalog.Storage{Columns: entry.Storage.Columns, Parameters: entry.Storage.Parameters}
	entry = withMetadata(entry, m)
	entry.PartitionKeys = keys
	entry.Storage.Columns = slices.DeleteFunc(entry.Storage.Columns, func(c catalog.Column) bool {
		return slices.ContainsFunc(keys, func(key catalog.Column) bool { return strings.EqualFold(key.Name, c.Name) })
	})
	return entry
}

// FinishEntry implements table.ConversionTarget. It makes the partition keys columns.
func (f *Format) FinishEntry(ctx context.Context, entry *catalog.Table) error {
	m, err := f.live().load(ctx, *entry)
	if err != nil {
		return err
	}
	entry.Storage.Columns = slices.Concat(entry.Storage.Columns, entry.PartitionKeys)
	*entry = withMetadata(*entry, m)
	return nil
}

// DiscardFirstVersion implements table.ConversionTarget. Writers commit through the catalog, so none can have built on it.
func (f *Format) DiscardFirstVersion(ctx context.Context, location, id string) error {
	folder := firstFolder(location, id)
	objects, err := f.env.Store.List(ctx, folder)
	if err != nil {
		return err
	}
	err = f.env.Each(ctx, len(objects), func(ctx context.Context, i int) error { return f.env.Store.Delete(ctx, objects[i]) })
	if err != nil {
		return err
	}
	return f.env.Store.Tidy(ctx, folder)
}
