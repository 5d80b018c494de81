package deltalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"terraform.local/sneeze/internal/store"
)

const batchRows = 4096

// Checkpoint describes the one that a log was read from.
type Checkpoint struct {
	Version    int64 // -1 if there is none.
	Protocol   Protocol
	Metadata   Metadata
	TypedStats bool // It has stats_parsed, in the types of its own schema.
	Own        bool // sneeze wrote it.
	Redefined  bool // A later commit of sneeze's has changed the metadata.

	actions int64
	parts   []store.Object
}

// HasOtherCheckpoint reports whether the log would now be read from another checkpoint than it was.
func (l *Log) HasOtherCheckpoint(ctx context.Context) (bool, error) {
	objects, err := l.store.List(ctx, folder(l.Location))
	newest := append(scan(folder(l.Location), objects).checkpoints(), checkpoint{})[0]
	return !slices.EqualFunc(newest.parts, l.Checkpoint.parts, func(a, b store.Object) bool { return a.Key() == b.Key() }), err
}

// checkpointColumns are those that are read. The removals in a checkpoint serve only VACUUM and the next checkpoint.
func (l *Log) checkpointColumns() []string {
	columns := []string{"add", "metaData", "protocol", "domainMetadata", "sidecar", "txn"}
	if l.tombstones != nil {
		columns = append(columns, "remove")
	}
	return columns
}

func (l *Log) load(ctx context.Context, c checkpoint) error {
	var sidecars []string
	each := func(a Action) {
		switch {
		case a.Sidecar != nil:
			sidecars = append(sidecars, a.Sidecar.Path)
		case a.Remove != nil:
			l.keepTombstone(l.share(a).Remove)
		default:
			l.apply(l.share(a))
		}
	}
	for _, part := range c.parts {
		if err := l.readPart(ctx, part, each); err != nil {
			return err
		}
	}
	for _, path := range sidecars {
		part, err := l.sidecar(ctx, path)
		if err == nil {
			err = l.readPart(ctx, part, each)
		}
		if err != nil {
			return err
		}
	}
	l.Version, l.Checkpoint.parts = c.version, c.parts
	l.Checkpoint.Version, l.Checkpoint.Protocol, l.Checkpoint.Metadata = c.version, l.Protocol, l.Metadata
	return nil
}

// sidecar goes by the name alone, since a sidecar always lies in the table's own folder for them.
func (l *Log) sidecar(ctx context.Context, path string) (store.Object, error) {
	url, err := Resolve(store.Join(folder(l.Location), "_sidecars"), store.Base(path))
	if err != nil {
		return store.Object{}, damaged(folder(l.Location), "has a checkpoint that names a sidecar outside it")
	}
	part, err := l.store.Stat(ctx, url)
	if errors.Is(err, store.ErrNotFound) {
		err = damaged(url, "is missing")
	}
	return part, err
}

func (l *Log) readPart(ctx context.Context, part store.Object, each func(Action)) error {
	if strings.HasSuffix(part.URL, ".json") {
		return l.readJSON(ctx, part.URL, each)
	}
	source := &watched{ReaderAt: store.Reader(ctx, l.store, part)}
	err := l.readParquet(ctx, io.NewSectionReader(source, 0, part.Size), each)
	if failed := errors.Join(source.err, ctx.Err()); failed != nil {
		return failed
	}
	if err != nil {
		return damaged(part.URL, "is not a readable checkpoint")
	}
	return nil
}

// watched remembers a failure of the storage, which arrow-go would pass off as a fault of the file.
type watched struct {
	io.ReaderAt
	once sync.Once
	err  error
}

func (w *watched) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		w.once.Do(func() { w.err = err })
	}
	return n, err
}

func (l *Log) readParquet(ctx context.Context, source *io.SectionReader, each func(Action)) (err error) {
	defer func() {
		if recover() != nil {
			err = ErrDamaged // arrow-go panics on some malformed files.
		}
	}()
	raw, err := file.NewParquetReader(source)
	if err != nil {
		return err
	}
	reader, err := pqarrow.NewFileReader(raw, pqarrow.ArrowReadProperties{BatchSize: batchRows}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(ctx, wantedLeaves(raw, l.checkpointColumns()), nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	var rows int64
	for batches.Next() {
		rows += batches.RecordBatch().NumRows()
		if err := readBatch(batches.RecordBatch(), each); err != nil {
			return err
		}
	}
	if rows != raw.NumRows() {
		return ErrDamaged
	}
	l.Checkpoint.actions += rows
	l.Checkpoint.Own = raw.MetaData().KeyValueMetadata().FindValue(ownCheckpointKey) != nil
	l.Checkpoint.TypedStats = l.Checkpoint.TypedStats || hasTypedStats(raw)
	return nil
}

func hasTypedStats(raw *file.Reader) bool {
	for i := range raw.MetaData().Schema.NumColumns() {
		if strings.HasPrefix(raw.MetaData().Schema.Column(i).Path(), "add.stats_parsed.") {
			return true
		}
	}
	return false
}

// wantedLeaves leaves out the typed copies of statistics and partition values, but for the count of rows.
func wantedLeaves(raw *file.Reader, columns []string) []int {
	leaves := []int{}
	for i := range raw.MetaData().Schema.NumColumns() {
		path := raw.MetaData().Schema.Column(i).ColumnPath()
		untyped := len(path) > 1 && slices.Contains(columns, path[0]) && !strings.HasSuffix(path[1], "_parsed")
		if untyped || path.String() == "add.stats_parsed.numRecords" {
			leaves = append(leaves, i)
		}
	}
	return leaves
}

func readBatch(batch arrow.RecordBatch, each func(Action)) error {
	for c, column := range batch.Columns() {
		for row := range column.Len() {
			if column.IsNull(row) {
				continue
			}
			value := plain(column, row)
			keepRowCount(value)
			data, err := json.Marshal(map[string]any{batch.ColumnName(c): value})
			var a Action
			if err = errors.Join(err, json.Unmarshal(data, &a)); err != nil {
				return err
			}
			each(a)
		}
	}
	return nil
}

// keepRowCount gives a file that has only typed statistics its count of rows as JSON. A deletion vector needs that.
func keepRowCount(action any) {
	add, _ := action.(map[string]any)
	typed, _ := add["stats_parsed"].(map[string]any)
	if add["stats"] == nil && typed["numRecords"] != nil {
		add["stats"] = fmt.Sprintf(`{"numRecords":%d}`, typed["numRecords"])
	}
}

// plain gives a value in the form that it has in a commit's JSON.
func plain(column arrow.Array, row int) any {
	if column.IsNull(row) {
		return nil
	}
	switch a := column.(type) {
	case *array.Struct:
		fields, _ := a.DataType().(*arrow.StructType)
		object := make(map[string]any, a.NumField())
		for i := range a.NumField() {
			if !a.Field(i).IsNull(row) {
				object[fields.Field(i).Name] = plain(a.Field(i), row)
			}
		}
		return object
	case *array.Map:
		object := map[string]any{}
		for i, end := a.ValueOffsets(row); i < end; i++ {
			key, _ := plain(a.Keys(), int(i)).(string)
			object[key] = plain(a.Items(), int(i))
		}
		return object
	case array.ListLike:
		list := []any{}
		for i, end := a.ValueOffsets(row); i < end; i++ {
			list = append(list, plain(a.ListValues(), int(i)))
		}
		return list
	case *array.Binary:
		return a.ValueString(row)
	}
	return column.GetOneForMarshal(row)
}
