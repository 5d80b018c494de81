package iceberg

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A row's id is stored in its file, or else is its position after the file's first_row_id. A splice keeps every row at
// its position, so a new file keeps that number and any stored column.
const (
	rowIDField       = 2147483540
	lastUpdatedField = 2147483539
	rowPositionField = 2147483645
)

func isLineage(id splice.FieldID) bool { return id.ID == rowIDField || id.ID == lastUpdatedField }

// lineageSteps copy the columns of row lineage that a file stores.
func lineageSteps(s splice.Summary) (steps schema.Recipe) {
	for i, id := range s.IDs {
		if isLineage(id) {
			steps = append(steps, schema.Step{Name: s.Fields[i].Name, Source: i, ID: id.ID})
		}
	}
	return steps
}

// checkJoinedLineage refuses a restore that would give the rows of a file other ids.
func (e *examiner) checkJoinedLineage(ctx context.Context, o footer.Source, joined splice.Summary) error {
	if o.Join == nil || slices.ContainsFunc(joined.IDs, isLineage) {
		return nil
	}
	copied, err := e.table.env.Files.Summary(ctx, o.Object)
	if err == nil && slices.ContainsFunc(copied.IDs, isLineage) {
		return table.RestoreConflict("%s stores the ids of its rows, and this restore cannot keep them. Load it with an engine.", o.URL)
	}
	return err
}

// writeList is iceberg-go's part of encodeList. In version 3 it sets row ids aside for each new manifest.
func (w *snapshotWriter) writeList(out io.Writer, s *icetable.Snapshot, list []ice.ManifestFile) error {
	if w.m.Version < 3 {
		return ice.WriteManifestList(w.m.Version, out, w.id, s.ParentSnapshotID, &s.SequenceNumber, 0, list)
	}
	writer, err := ice.NewManifestListWriterV3(out, w.id, s.SequenceNumber, w.m.NextRowID, s.ParentSnapshotID)
	if err != nil {
		return err
	}
	if err := errors.Join(writer.AddManifests(list), writer.Close()); err != nil {
		return err
	}
	s.FirstRowID, s.AddedRows = new(w.m.NextRowID), new(*writer.NextRowID()-w.m.NextRowID)
	return nil
}

// isVector reports whether an entry is a deletion vector: one blob of a Puffin file, for one data file.
func isVector(e ice.ManifestEntry) bool {
	f := e.DataFile()
	return f.ContentType() == ice.EntryContentPosDeletes && f.FileFormat() == ice.PuffinFile && len(f.KeyMetadata()) == 0 &&
		f.ReferencedDataFile() != nil && f.ContentOffset() != nil && f.ContentSizeInBytes() != nil
}

// keyOf tells a snapshot's entries apart. It is the path, but that several deletion vectors can share one.
func keyOf(e ice.ManifestEntry) string {
	if isVector(e) {
		return pathOf(e) + "\x00" + *e.DataFile().ReferencedDataFile()
	}
	return pathOf(e)
}

// checkPositions refuses position deletes that could not be written again for other data files.
func (m *metadata) checkPositions(e ice.ManifestEntry) error {
	switch {
	case isVector(e):
		return nil
	case m.Version > 2:
		return unsupported("%s holds position deletes in a form that format version 3 lets nobody write. Turn them into "+
			"deletion vectors first (in Spark: rewrite_position_delete_files with rewrite-all).", pathOf(e))
	}
	return checkPlain(e.DataFile())
}

// moveVector copies a deletion vector to a file that names its data file's successor. It gives nil if there is none.
func (r *remapper) moveVector(ctx context.Context, from *source, m *metadata, e ice.ManifestEntry, moves map[string]string) (ice.ManifestEntry, error) {
	f := e.DataFile()
	to, moved := moves[*f.ReferencedDataFile()]
	if !moved {
		return nil, nil
	}
	vector, like, err := from.blob(ctx, f)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	w, err := puffin.NewWriter(&data)
	if err != nil {
		return nil, err
	}
	blob, err := w.AddBlob(puffin.BlobMetadataInput{
		Type: puffin.BlobTypeDeletionVector, SnapshotID: -1, SequenceNumber: -1, Fields: []int32{rowPositionField},
		Properties: map[string]string{"referenced-data-file": to, "cardinality": strconv.FormatInt(f.Count(), 10)},
	}, vector)
	if err := errors.Join(err, w.Finish()); err != nil {
		return nil, err
	}
	path := successorStem(m, pathOf(e)) + ".puffin"
	if _, err := r.out.put(ctx, path, &like, data.Bytes()); err != nil {
		return nil, err
	}
	b, err := successorFile(m, e, path, int64(data.Len()), metrics{rows: f.Count()})
	if err != nil {
		return nil, err
	}
	return inPlaceOf(e, b.ReferencedDataFile(to).ContentOffset(blob.Offset).ContentSizeInBytes(blob.Length)), nil
}

// blob reads one deletion vector, and none of the others in its file.
func (s *source) blob(ctx context.Context, f ice.DataFile) ([]byte, store.Object, error) {
	url, err := s.locate(f.FilePath())
	if err != nil {
		return nil, store.Object{}, err
	}
	o, err := s.env.Store.Stat(ctx, url)
	if err != nil {
		return nil, o, explain(url, err)
	}
	offset, length := *f.ContentOffset(), *f.ContentSizeInBytes()
	if offset < 0 || length < 1 || length > maxMetadataBytes || offset > o.Size-length {
		return nil, o, unreadable(url, errors.New("it has no deletion vector where the table's manifest says"))
	}
	data := make([]byte, length)
	return data, o, explain(url, s.env.Store.ReadAt(ctx, o, data, offset))
}
