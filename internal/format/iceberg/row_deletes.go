package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// deleteIndex finds the delete files that apply to a data file.
type deleteIndex struct {
	source *source
	base   *metadata
	// byPath has the deletion vectors and the position deletes that name a data file.
	byPath map[string][]deleteFile
	// byPartition has the equality deletes, under partitionKey.
	byPartition map[string][]deleteFile
}

type deleteFile struct {
	ice.ManifestEntry
	positions positions
	equality  *table.EqualityDelete
}

// everyPartition is the partitionKey of the files of a spec that has no partitions.
const everyPartition = ""

func (m *metadata) partitionKey(f ice.DataFile) string {
	spec, _ := m.spec(int(f.SpecID()))
	if !slices.ContainsFunc(spec.Fields, func(pf partitionField) bool { return pf.Transform != void }) {
		return everyPartition
	}
	return fmt.Sprintf("%d %#v", spec.ID, f.Partition())
}

// indexDeletes reads the position deletes of the contents, and the footers of its equality deletes.
func (t *icebergTable) indexDeletes(ctx context.Context) (*deleteIndex, error) {
	var deletes []deleteFile
	var files []*table.File
	for _, e := range slices.DeleteFunc(t.contents.all(), isData) {
		deletes, files = append(deletes, deleteFile{ManifestEntry: e}), append(files, t.file(pathOf(e)))
	}
	err := t.env.EachFile(ctx, files, func(ctx context.Context, i int) (err error) {
		switch d := &deletes[i]; {
		case d.DataFile().ContentType() == ice.EntryContentEqDeletes:
			d.equality, err = t.openEqualityDelete(ctx, files[i], d)
		case !isVector(d):
			if err = checkPlain(d.DataFile()); err == nil {
				d.positions, _, err = t.live.positions(ctx, pathOf(d), d.DataFile().Count())
			}
		}
		return err
	})
	index := &deleteIndex{source: t.live, base: t.base, byPath: map[string][]deleteFile{}, byPartition: map[string][]deleteFile{}}
	for _, d := range deletes {
		switch {
		case d.equality != nil:
			key := t.base.partitionKey(d.DataFile())
			index.byPartition[key] = append(index.byPartition[key], d)
		case isVector(d):
			path := *d.DataFile().ReferencedDataFile()
			index.byPath[path] = append(index.byPath[path], d)
		}
		for path := range d.positions {
			index.byPath[path] = append(index.byPath[path], d)
		}
	}
	return index, err
}

func (t *icebergTable) openEqualityDelete(ctx context.Context, f *table.File, e ice.ManifestEntry) (*table.EqualityDelete, error) {
	named, err := t.openNamed(ctx, f, e)
	if err != nil {
		return nil, err
	}
	d := &table.EqualityDelete{Object: f.Object, Named: named}
	for _, id := range e.DataFile().EqualityFieldIDs() {
		column := t.base.schema.byID[id]
		if len(column.Path) != 1 || !named.Has(column.Path) {
			return nil, table.RefuseLoad(t.spec.Table, "%s deletes rows by field %d, which is inside a struct, or has been dropped or "+
				"retyped. Apply the table's repairs, and then the deletes (in Spark: rewrite_data_files)", f.URL, id)
		}
		d.Columns = append(d.Columns, schema.Field{Name: column.Name, Type: column.hiveType()})
	}
	if len(d.Columns) == 0 {
		return nil, unreadable(f.URL, errors.New("the table's manifest does not say by which columns it deletes"))
	}
	return d, nil
}

// applyTo follows the specification's rules on sequence numbers and partitions.
func (x *deleteIndex) applyTo(f *table.RowFile, e ice.ManifestEntry) {
	var keys []string
	var byPosition []deleteFile
	for _, d := range x.byPath[pathOf(e)] {
		if d.SequenceNum() >= e.SequenceNum() {
			keys, byPosition = append(keys, keyOf(d)), append(byPosition, d)
		}
	}
	equalities := x.byPartition[everyPartition]
	if len(x.byPartition) > 0 {
		if key := x.base.partitionKey(e.DataFile()); key != everyPartition {
			equalities = slices.Concat(equalities, x.byPartition[key])
		}
	}
	for _, d := range equalities {
		if d.SequenceNum() > e.SequenceNum() {
			keys, f.EqualityDeletes = append(keys, keyOf(d)), append(f.EqualityDeletes, d.equality)
		}
	}
	f.DeletedBy = strings.Join(keys, "\x00")
	if len(byPosition) > 0 {
		f.Deleted = func(ctx context.Context) (table.Positions, error) { return x.read(ctx, pathOf(e), byPosition) }
	}
}

func (x *deleteIndex) read(ctx context.Context, path string, deletes []deleteFile) (table.Positions, error) {
	all := dv.NewRoaringPositionBitmap()
	for _, d := range deletes {
		for _, position := range d.positions[path] {
			if position >= 0 {
				all.Set(uint64(position))
			}
		}
		if !isVector(d) {
			continue
		}
		blob, o, err := x.source.blob(ctx, d.DataFile())
		if err != nil {
			return nil, err
		}
		vector, err := dv.DeserializeDV(blob, d.DataFile().Count())
		if err != nil {
			return nil, unreadable(o.URL, errors.New("one of its deletion vectors is malformed"))
		}
		all.Or(vector)
	}
	return all, nil
}
