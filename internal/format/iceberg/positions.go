package iceberg

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"terraform.local/sneeze/internal/store"
)

// The fields of a position delete file.
const (
	pathFieldID     = 2147483546
	positionFieldID = 2147483545
)

const (
	batchRows = 4096
	// maxPositions bounds the rows of one delete file, which are held in memory.
	maxPositions = 1 << 27
)

// positions are the deleted rows of each data file.
type positions map[string][]int64

func (s *source) positions(ctx context.Context, path string, rows int64) (p positions, o store.Object, err error) {
	if rows > maxPositions {
		return nil, o, unsupported("%s deletes more than %d rows. Apply the deletes first (in Spark: rewrite_data_files).", path, maxPositions)
	}
	data, o, err := s.get(ctx, path)
	if err != nil {
		return nil, o, err
	}
	p = positions{}
	return p, o, decoding(o.URL, "position delete file", func() error { return p.decode(data, rows) })
}

var errMalformed = errors.New("malformed")

func (p positions) decode(data []byte, rows int64) error {
	r, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	for i := range r.NumRowGroups() {
		group, columns := r.RowGroup(i), r.MetaData().Schema
		rows -= group.NumRows()
		if rows < 0 {
			return errMalformed
		}
		paths, err := group.Column(columns.ColumnIndexByName("file_path"))
		if err != nil {
			return err
		}
		places, err := group.Column(columns.ColumnIndexByName("pos"))
		if err != nil {
			return err
		}
		if err := p.decodeGroup(paths, places, group.NumRows()); err != nil {
			return err
		}
	}
	if rows != 0 {
		return errMalformed
	}
	return nil
}

func (p positions) decodeGroup(pathColumn, placeColumn file.ColumnChunkReader, rows int64) error {
	pathReader, isText := pathColumn.(*file.ByteArrayColumnChunkReader)
	placeReader, isLong := placeColumn.(*file.Int64ColumnChunkReader)
	if !isText || !isLong {
		return errMalformed
	}
	// One value at a time, because a batch's paths share a buffer that the next page overwrites.
	path, place, level, last := make([]parquet.ByteArray, 1), make([]int64, 1), make([]int16, 1), ""
	for range rows {
		_, paths, pathErr := pathReader.ReadBatch(1, path, level, nil)
		_, places, placeErr := placeReader.ReadBatch(1, place, level, nil)
		if pathErr != nil || placeErr != nil || paths != 1 || places != 1 {
			return errMalformed
		}
		if last != string(path[0]) {
			last = string(path[0])
		}
		p[last] = append(p[last], place[0])
	}
	return nil
}

// encode writes the rows in the order that Iceberg demands.
func (p positions) encode() ([]byte, metrics, error) {
	paths := slices.Sorted(maps.Keys(p))
	stats := metrics{lower: map[int][]byte{pathFieldID: []byte(paths[0])}, upper: map[int][]byte{pathFieldID: []byte(paths[len(paths)-1])}}
	required := parquet.Repetitions.Required
	root := pqschema.MustGroup(pqschema.NewGroupNode("table", required, pqschema.FieldList{
		pqschema.MustPrimitive(pqschema.NewPrimitiveNodeLogical("file_path", required, pqschema.StringLogicalType{},
			parquet.Types.ByteArray, -1, pathFieldID)),
		pqschema.NewInt64Node("pos", required, positionFieldID),
	}, -1))
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, root, file.WithWriterProps(parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryFor("pos", false))))
	group, err := w.AppendBufferedRowGroupChecked()
	if err != nil {
		return nil, stats, err
	}
	pathColumn, pathErr := group.Column(0)
	placeColumn, placeErr := group.Column(1)
	pathWriter, _ := pathColumn.(*file.ByteArrayColumnChunkWriter)
	placeWriter, _ := placeColumn.(*file.Int64ColumnChunkWriter)
	if err := errors.Join(pathErr, placeErr); err != nil {
		return nil, stats, err
	}
	for _, path := range paths {
		slices.Sort(p[path])
		for batch := range slices.Chunk(p[path], batchRows) {
			_, pathErr = pathWriter.WriteBatch(slices.Repeat([]parquet.ByteArray{[]byte(path)}, len(batch)), nil, nil)
			_, placeErr = placeWriter.WriteBatch(batch, nil, nil)
			if err := errors.Join(pathErr, placeErr); err != nil {
				return nil, stats, err
			}
			stats.rows += int64(len(batch))
		}
	}
	err = errors.Join(group.Close(), w.Close())
	return out.Bytes(), stats, err
}
