package iceberg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Observe implements table.Format.
func (f *Format) Observe(ctx context.Context, s table.Spec, entry catalog.Table, seen []byte) (table.Snapshot, error) {
	live := f.live()
	m, err := live.load(ctx, entry)
	if err == nil {
		return live.observe(ctx, s, entry, m, seen)
	}
	// A table that cannot be read can still be removed from the catalog.
	broken := table.Snapshot{Entry: entry, Observed: table.Describe(entry, table.Iceberg)}
	if errors.As(err, &broken.Observed.Blockers) {
		broken.Observed.Columns, broken.Observed.PartitionKeys, err = s.Columns, s.PartitionKeys, nil
	}
	return broken, err
}

func (s *source) observe(ctx context.Context, spec table.Spec, entry catalog.Table, m *metadata, seen []byte) (table.Snapshot, error) {
	entry = point(entry, m)
	now := table.Snapshot{Entry: entry, Observed: describe(spec, entry, m)}
	if spec.Policy.OnFileDrift == evolution.IgnoreDrift {
		return now, nil
	}
	err := s.findDrift(ctx, spec, m, &now, seen)
	if errors.As(err, &now.Observed.FileProblems) {
		err = nil
	}
	return now, err
}

// describe takes the schema from the metadata, since old names linger in the catalog's columns.
func describe(s table.Spec, entry catalog.Table, m *metadata) evolution.Observed {
	o := table.Describe(entry, table.Iceberg)
	o.Columns, o.PartitionKeys = m.schema.Fields.hiveType(), nil
	for i, f := range m.schema.Fields {
		o.Columns[i].Comment = f.Doc
	}
	for _, f := range m.defaultSpec().Fields {
		if i := o.Columns.Index(m.schema.byID[f.Source].Name); i >= 0 && isKey(f, m, s) {
			o.PartitionKeys = append(o.PartitionKeys, o.Columns[i])
			o.Columns = slices.Delete(o.Columns, i, i+1)
		}
	}
	o.Partitioning, o.HasIdentifiers, o.Identifiers = partitioning(m, s), true, evolution.PathSet{}
	for _, id := range m.schema.Identifiers {
		o.Identifiers.Add(m.schema.byID[id].Path)
	}
	o.Parameters = parameters(entry, m)
	return o
}

// parameters counts one as set only if the catalog and the table's properties agree on it.
func parameters(entry catalog.Table, m *metadata) map[string]string {
	properties := copyOf(m.Properties)
	if _, ok := entry.Parameters[versionProperty]; ok {
		properties[versionProperty] = strconv.Itoa(m.Version)
	}
	digests := map[string]string{}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(entry.Parameters)), slices.Collect(maps.Keys(properties))) {
		inCatalog, listed := entry.Parameters[key]
		property, set := properties[key]
		switch {
		case strings.HasPrefix(key, table.ParameterPrefix), key == pointerParameter, key == previousParameter:
		case listed && set && inCatalog == property:
			digests[key] = evolution.Digest(property)
		default:
			digests[key] = "differs"
		}
	}
	return digests
}
