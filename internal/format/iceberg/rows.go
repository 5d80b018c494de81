package iceberg

import (
	"context"
	"errors"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// lineageColumns keep the ids of rows that move to other positions, in format version 3.
var lineageColumns = []splice.Column{
	{Name: "_row_id", ID: rowIDField, Type: schema.Type{Kind: schema.BigInt}},
	{Name: "_last_updated_sequence_number", ID: lastUpdatedField, Type: schema.Type{Kind: schema.BigInt}},
}

// RowLayout implements table.RowTable. New rows go into the default partition spec.
func (t *icebergTable) RowLayout(context.Context) (_ *table.RowLayout, err error) {
	m := t.base
	m.schema.Fields.walk(nil, func(f field, p schema.Path) {
		switch {
		case !f.nested() && !f.writable():
			err = table.RefuseLoad(t.spec.Table, "%s is of Iceberg's type %s, which a load does not write. Load it with a query "+
				"engine", p, f.Type)
		case f.hasDefault():
			err = table.RefuseLoad(t.spec.Table, "%s has a default value, which a load does not apply. Load it with a query engine", p)
		}
	})
	if err != nil {
		return nil, err
	}
	spec, err := m.librarySpec(int32(m.SpecID))
	if err != nil {
		return nil, err
	}
	l := &table.RowLayout{Fields: m.schema.Fields.hiveType(), Stored: m.schema.Fields.stored(), PartitionSpec: m.SpecID}
	if m.Version > 2 {
		l.Lineage = lineageColumns
	}
	p := partitioner{spec: int32(m.SpecID)}
	for i, f := range m.defaultSpec().Fields {
		if f.Transform != void {
			source := m.schema.byID[f.Source]
			p.fields, p.sources = append(p.fields, spec.Field(i)), append(p.sources, source.field)
			l.PartitionedBy = append(l.PartitionedBy, source.Path)
		}
	}
	l.Partition = p.partition
	return l, nil
}

func (fs fields) stored() (columns []splice.Column) {
	for _, f := range fs {
		columns = append(columns, splice.Column{Name: f.Name, ID: int32(f.ID), Type: f.hiveType(), Required: f.Required,
			UTC: f.Type == schema.Timestamptz, Parts: f.Parts.stored()})
	}
	return columns
}

// partitioner applies the transforms of one spec, but for those that are void.
type partitioner struct {
	spec    int32
	fields  []ice.PartitionField
	sources []field
}

// placement is the Ref of a partition, and with its path that of a new file.
type placement struct {
	spec   int32
	values map[int]any
	path   string
}

func (p partitioner) partition(texts []*string) (table.Partition, error) {
	var key []byte
	at := placement{spec: p.spec, values: make(map[int]any, len(texts))}
	for i, text := range texts {
		key = append(key, '/')
		at.values[p.fields[i].FieldID] = nil
		if text == nil {
			continue
		}
		value, encoded, ok := transformed(p.fields[i].Transform, p.sources[i], *text)
		if !ok {
			return table.Partition{}, errors.New("has a value of " + p.sources[i].Name + " that the partition's transform does not take")
		}
		at.values[p.fields[i].FieldID] = value.Any()
		key = append(append(strconv.AppendInt(key, int64(len(encoded)), 10), ':'), encoded...)
	}
	return table.Partition{Key: string(key), Ref: at}, nil
}

// transformed also gives the result in Iceberg's binary form.
func transformed(transform ice.Transform, source field, text string) (_ ice.Literal, encoded []byte, ok bool) {
	value, err := partitionValue(source, text)
	if err == nil && source.Type == schema.UUID.Raw {
		value, err = value.To(ice.PrimitiveTypes.UUID)
	}
	if err != nil {
		return nil, nil, false
	}
	result := transform.Apply(ice.Optional[ice.Literal]{Val: value, Valid: true})
	if !result.Valid {
		return nil, nil, false
	}
	encoded, err = result.Val.MarshalBinary()
	return result.Val, encoded, err == nil
}

// RowFiles implements table.RowTable.
func (t *icebergTable) RowFiles(ctx context.Context) ([]*table.RowFile, error) {
	files, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f *table.File) bool { return !isData(entryOf(f)) })
	if len(files) != len(t.contents.data()) {
		return nil, table.RefuseLoad(t.spec.Table, "it lists a file twice. Have an engine rewrite it first (in Spark: rewrite_data_files)")
	}
	deletes, err := t.indexDeletes(ctx)
	if err != nil {
		return nil, err
	}
	opened := make([]*table.RowFile, len(files))
	return opened, t.env.EachFile(ctx, files, func(ctx context.Context, i int) error {
		e := entryOf(files[i])
		named, err := t.openNamed(ctx, files[i], e)
		if err != nil {
			return err
		}
		opened[i] = &table.RowFile{File: files[i], Named: named, FirstRowID: e.DataFile().FirstRowID(), Sequence: e.SequenceNum()}
		deletes.applyTo(opened[i], e)
		opened[i].Constants, err = t.omittedValues(e, named)
		return err
	})
}

// openNamed gives the fields of a data file or an equality delete by the table's names.
func (t *icebergTable) openNamed(ctx context.Context, f *table.File, e ice.ManifestEntry) (schema.Fields, error) {
	if err := checkPlain(e.DataFile()); err != nil {
		return nil, err
	}
	if err := t.Open(ctx, f); err != nil {
		return nil, err
	}
	summary, err := t.env.Files.Summary(ctx, f.Object)
	switch {
	case err != nil:
		return nil, err
	case summary.Rows != e.DataFile().Count():
		return nil, unreadable(f.URL, errors.New("it has another number of rows than the table's manifest says"))
	case !anyID(summary.IDs) && t.base.Properties[mappingProperty] == "":
		return nil, unsupported("%s has no field ids, and the table has no name mapping. Set its property %s.", f.URL, mappingProperty)
	}
	return t.base.named(summary), nil
}

// omittedValues gives the columns that a file leaves to its identity partition.
func (t *icebergTable) omittedValues(e ice.ManifestEntry, named schema.Fields) (schema.Partition, error) {
	known, omitted := t.base.identityValues(e.DataFile()), schema.Partition{}
	spec, _ := t.base.spec(int(e.DataFile().SpecID()))
	for _, f := range spec.Fields {
		source := t.base.schema.byID[f.Source]
		if f.Transform != "identity" || source.Path == nil || named.Has(source.Path) {
			continue
		}
		value, readable := known[source.Name]
		if !readable || len(source.Path) > 1 {
			return nil, table.RefuseLoad(t.spec.Table, "%s leaves %s, of type %s, to its partition, and sneeze does not read it from "+
				"there. Have an engine rewrite the file first (in Spark: rewrite_data_files)", pathOf(e), source.Path, source.Type)
		}
		omitted[source.Name] = value
	}
	return omitted, nil
}

// PlaceNew implements table.RowTable. A file that replaces another stays in its partition, of whatever spec.
func (t *icebergTable) PlaceNew(n *table.NewFile) error {
	at, _ := n.Partition.Ref.(placement)
	folder := t.base.folder("data")
	var like *store.Object
	if n.Replaces != nil {
		old := entryOf(n.Replaces).DataFile()
		at, like = placement{spec: old.SpecID(), values: old.Partition()}, &n.Replaces.Object
		folder = successorFolder(t.base, old.FilePath())
	}
	at.path = folder + "/" + uuid.NewString() + ".sneeze.parquet"
	url, err := locate(at.path)
	n.To, n.Origin, n.Ref = target(url, like), origin(at.path), at
	return err
}

// loadDraft is the draft of a load.
type loadDraft struct{ *draft }

// DraftLoad implements table.RowTable.
func (t *icebergTable) DraftLoad(context.Context) (table.Draft, error) {
	d := &draft{icebergTable: t, schema: t.base.schema, history: t.base.history.clone()}
	if t.base.UUID == "" { // Version 1 may lack one.
		d.update(icetable.NewAssignUUIDUpdate(uuid.New()))
	}
	return loadDraft{d}, nil
}

// Complete implements table.Draft.
func (d loadDraft) Complete(ctx context.Context, c *table.Changeset) (err error) {
	d.plan, c.Folders = c.Plan, d.folders()
	if d.contents, err = d.live.contents(ctx, d.base); err != nil {
		return err
	}
	_, unreachable := locate(d.base.folder("data"))
	if err := table.JoinRefusals(unreachable, d.checkSnapshot(c), d.checkStoredMetadata(ctx)); err != nil {
		return err
	}
	d.next, err = d.base.apply(d.base.request(d.updates...), d.schema, d.commitTime())
	return err
}

// addLoaded adds the files of a load, which may be nil. They take the commit's sequence number, so no delete file that
// the table has applies to them.
func (d *draft) addLoaded(load *table.Load, delta *fileDelta) error {
	for _, n := range load.Files() {
		at, _ := n.Ref.(placement)
		spec, err := d.next.librarySpec(at.spec)
		if err != nil {
			return err
		}
		b, err := ice.NewDataFileBuilder(spec, ice.EntryContentData, at.path, ice.ParquetFile, at.values, nil, nil, n.Footer.Rows, n.Out.Size)
		if err != nil {
			return err
		}
		stats := metrics{sizes: map[int]int64{}, values: map[int]int64{}, nulls: map[int]int64{}, lower: map[int][]byte{},
			upper: map[int][]byte{}, offsets: n.Footer.RowGroupOffsets()}
		for _, leaf := range n.Footer.Statistics() {
			if d.schema.has(int(leaf.ID)) {
				stats.add(d.next.metricsMode(int(leaf.ID)), leaf)
			}
		}
		stats.describe(b)
		delta.added = append(delta.added, ice.NewManifestEntry(ice.EntryStatusADDED, nil, nil, nil, b.Build()))
		delta.operation = icetable.OpOverwrite
		if len(delta.removed) == 0 {
			delta.operation = icetable.OpAppend
		}
	}
	return nil
}

// removedKeys gives those of the files that leave with nothing in their place, and of their deletion vectors.
func (d *draft) removedKeys(c *table.Changeset) map[string]bool {
	removed := copyOf(d.truncated)
	for _, f := range c.Removed {
		removed[keyOf(entryOf(f))] = true
	}
	for _, e := range d.contents.all() {
		if isVector(e) && removed[*e.DataFile().ReferencedDataFile()] {
			removed[keyOf(e)] = true
		}
	}
	return removed
}
