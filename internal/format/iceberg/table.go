package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// icebergTable implements table.Table.
type icebergTable struct {
	*Format
	spec  table.Spec
	entry catalog.Table
	// creating is set in a creation, and unregistered for as long as the catalog lacks the entry.
	creating, unregistered bool

	live     *source
	base     *metadata
	contents contents               // Of base, once Files has read them.
	files    map[string]*table.File // By path.
	finder   table.Finder

	// These outlast an attempt.
	firstPath        string          // Of the metadata that the first attempt started from.
	truncated        map[string]bool // The data and delete files that the first attempt of a truncate found.
	out              *output
	deletes          *remapper
	deleteStatistics sync.Once
}

func (f *Format) newTable(s table.Spec, entry catalog.Table) *icebergTable {
	out := newOutput(f.env)
	return &icebergTable{Format: f, spec: s, entry: entry, live: f.live(), files: map[string]*table.File{},
		out: out, deletes: &remapper{out: out}}
}

// Describe implements table.Table. The schema comes from the metadata, since old names linger in the catalog's columns.
func (t *icebergTable) Describe(context.Context) (table.Snapshot, error) {
	m, entry := t.base, withMetadata(t.entry, t.base)
	o := table.Describe(entry, table.Iceberg)
	o.Columns, o.PartitionKeys = m.schema.Fields.hiveType(), nil
	o.Required, o.SortOrder, o.FormatVersion = evolution.PathSet{}, m.describeSortOrder(), m.Version
	for i, f := range m.schema.Fields {
		o.Columns[i].Comment = f.Doc
		if f.Required {
			o.Required.Add(schema.Path{f.Name})
		}
	}
	spec := t.spec
	if t.rest != nil && len(spec.Columns) == 0 { // An import declares the entry's columns, and this catalog lists none.
		spec.Columns = slices.Clone(o.Columns)
	}
	for _, f := range m.defaultSpec().Fields {
		if i := o.Columns.Index(m.schema.byID[f.Source].Name); i >= 0 && isKey(f, m, spec) {
			o.PartitionKeys = append(o.PartitionKeys, o.Columns[i])
			o.Columns = slices.Delete(o.Columns, i, i+1)
		}
	}
	o.Partitioning, o.Parameters = partitioning(m, spec), parameters(entry, m)
	o.HasIdentifiers, o.Identifiers = true, evolution.PathSet{}
	for _, id := range m.schema.Identifiers {
		o.Identifiers.Add(m.schema.byID[id].Path)
	}
	snapshot := table.Snapshot{Entry: entry, Observed: o}
	t.describeDrift(&snapshot)
	return snapshot, nil
}

// parameters counts one as set only if the catalog and the table's properties agree on it.
func parameters(entry catalog.Table, m *metadata) map[string]string {
	properties := copyOf(m.Properties)
	if _, ok := entry.Parameters[versionProperty]; ok {
		properties[versionProperty] = strconv.Itoa(m.Version)
	}
	digests := map[string]string{}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(properties)), maps.Keys(entry.Parameters)) {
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

// Files implements table.Table. Equality deletes by a retyped column count too, since they are converted as data is.
func (t *icebergTable) Files(ctx context.Context) (files []*table.File, err error) {
	if t.contents, err = t.live.contents(ctx, t.base); err != nil {
		return nil, err
	}
	committed, listed := map[int64]time.Time{}, map[string]bool{}
	for _, s := range t.base.Snapshots {
		committed[s.ID] = time.UnixMilli(s.Time)
	}
	for _, e := range t.contents.all() {
		if listed[pathOf(e)] || !isData(e) && !t.base.deletesByOldID(e) {
			continue
		}
		f := t.file(pathOf(e))
		if f.Version == "" {
			f.Size, f.Modified = e.DataFile().FileSizeBytes(), committed[e.SnapshotID()]
		}
		f.Ref, f.Rows = e, e.DataFile().Count()
		listed[pathOf(e)] = true
		files = append(files, f)
	}
	t.finder.Expect(files)
	return files, nil
}

// file gives the same File for a path in every attempt, so that it is opened once.
func (t *icebergTable) file(path string) *table.File {
	if t.files[path] == nil {
		t.files[path] = newFile(path)
	}
	return t.files[path]
}

func newFile(path string) *table.File {
	url, _ := locate(path) // Open refuses a path that cannot be reached.
	return &table.File{Object: store.Object{URL: cmp.Or(url, path)}, Relative: path, Origin: origin(path)}
}

func entryOf(f *table.File) ice.ManifestEntry {
	entry, _ := f.Ref.(ice.ManifestEntry)
	return entry
}

// Open implements table.Table. A denial is no refusal here, so that a truncate does not leave the file out of its backup.
func (t *icebergTable) Open(ctx context.Context, f *table.File) error {
	if f.Version != "" {
		return nil
	}
	if _, err := locate(f.URL); err != nil {
		return err
	}
	object, err := t.finder.Stat(ctx, t.env, f.URL)
	if errors.Is(err, store.ErrNotFound) {
		return explain(f.URL, err)
	}
	if err == nil {
		f.Object = object
	}
	return err
}

// Refresh implements table.Table.
func (t *icebergTable) Refresh(ctx context.Context) (table.Staleness, error) {
	entry, err := t.env.Catalog.Table(ctx, t.spec.ID)
	switch {
	case t.unregistered && errors.Is(err, catalog.ErrNotFound):
		return table.Unchanged, nil
	case err != nil:
		return table.Unchanged, err
	case t.creating && entry.Parameters[table.CreatingParameter] != table.CreationMark(t.spec):
		return table.Unchanged, table.Exists(t.spec.ID)
	}
	was := t.base
	t.entry, t.unregistered = entry, false
	if table.Parameter(entry, pointerParameter) == was.path {
		return table.Unchanged, nil
	}
	now, err := t.live.load(ctx, entry)
	if err != nil {
		return table.Unchanged, err
	}
	t.base, t.contents = now, nil
	if now.definedLike(was) {
		return table.FilesChanged, nil
	}
	return table.Redefined, nil
}
