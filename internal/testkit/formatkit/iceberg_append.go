package formatkit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// Append implements Table, for a table that is partitioned by its keys alone.
func (i Iceberg) Append(rows string, partition []string, opts ...parquetkit.Option) {
	i.T.Helper()
	i.Must(i.TryAppend(func([]string) string { return rows }, partition, opts...))
}

// TryAppend is Append for rows that depend on the columns which the table has. On a REST catalog it fails with
// catalog.ErrConflict if another writer has come first.
func (i Iceberg) TryAppend(rows func(columns []string) string, partition []string, opts ...parquetkit.Option) error {
	i.T.Helper()
	m := i.load()
	spec := m.Specs[slices.IndexFunc(m.Specs, func(s ice.PartitionSpec) bool { return s.ID() == m.SpecID })]
	lists, values := parse(i.Lake, rows(declared(new(m.schema().AsStruct())).Fields.Names())), map[int]any{}
	for k := range spec.NumFields() {
		values[spec.Field(k).FieldID] = partition[k]
		at := slices.IndexFunc(m.schema().Fields(), func(f ice.NestedField) bool { return f.ID == spec.Field(k).SourceID() })
		for j := range lists {
			lists[j] = slices.Insert(lists[j], at, any(partition[k]))
		}
	}
	data := i.encode(m.schema(), lists, opts)
	file, err := ice.NewDataFileBuilder(spec, ice.EntryContentData, i.put("data/%s.parquet", data), ice.ParquetFile, values,
		nil, nil, int64(len(lists)), int64(len(data)))
	i.Must(err)
	id := m.nextSnapshotID()
	return i.commit(m, id, append(i.manifests(m), i.manifest(m, spec, id, file.Build())))
}

// put stores a file in the table, under a name that has a verb for a UUID.
func (i Iceberg) put(name string, data []byte) (url string) {
	url = store.Join(i.load().Location, fmt.Sprintf(name, uuid.NewString()))
	i.PutBytes(url, data)
	return url
}

func (i Iceberg) encode(s *ice.Schema, lists [][]any, opts []parquetkit.Option) []byte {
	columns, records := declared(new(s.AsStruct())).Fields, make([]object, len(lists))
	for j, list := range lists {
		records[j] = object{}
		for k, c := range columns {
			records[j][strings.ToLower(c.Name)] = list[k]
		}
	}
	plain, err := parquetkit.EncodeRows(columns, records, opts...)
	i.Must(err)
	file, err := splice.Open(bytes.NewReader(plain), int64(len(plain)))
	i.Must(err)
	out := Spliced{From: plain}
	_, err = file.Rewrite(i.T.Context(), identify(s.Fields()), "", &out)
	i.Must(err)
	return out.Bytes()
}

func identify(fields []ice.NestedField) (recipe schema.Recipe) {
	for at, f := range fields {
		recipe = append(recipe, schema.Step{Name: f.Name, Source: at, ID: int32(f.ID), Fields: identify(parts(f.Type))})
	}
	return recipe
}

// Spliced takes the rewrite of a file that is in memory.
type Spliced struct {
	bytes.Buffer
	From []byte
}

// CopyRange takes bytes of the old file as they are.
func (s *Spliced) CopyRange(offset, length int64) error {
	_, err := s.Write(s.From[offset : offset+length])
	return err
}

func (i Iceberg) manifest(m metadata, spec ice.PartitionSpec, snapshot int64, file ice.DataFile) ice.ManifestFile {
	var data bytes.Buffer
	w, err := ice.NewManifestWriter(m.Version, &data, spec, m.schema(), snapshot)
	i.Must(err)
	i.Must(w.Add(ice.NewManifestEntry(ice.EntryStatusADDED, &snapshot, nil, nil, file)))
	i.Must(w.Close())
	listed, err := w.ToManifestFile(i.put("metadata/%s-m0.avro", data.Bytes()), int64(data.Len()))
	i.Must(err)
	return listed
}

func summary(manifests []ice.ManifestFile) object {
	var files, rows int64
	for _, m := range manifests {
		files, rows = files+int64(m.AddedDataFiles()+m.ExistingDataFiles()), rows+m.AddedRows()+m.ExistingRows()
	}
	return object{"operation": "append", "total-data-files": fmt.Sprint(files), "total-records": fmt.Sprint(rows)}
}

func (i Iceberg) commit(m metadata, id int64, manifests []ice.ManifestFile) error {
	entry, sequence := i.Entry(), m.Sequence+1
	var list bytes.Buffer
	i.Must(ice.WriteManifestList(m.Version, &list, id, nil, &sequence, 0, manifests))
	snapshot := object{"snapshot-id": id, "timestamp-ms": m.Updated, "schema-id": m.SchemaID,
		"manifest-list": i.put(fmt.Sprintf("metadata/snap-%d-1-%%s.avro", id), list.Bytes()), "summary": summary(manifests)}
	var doc object
	decoder := json.NewDecoder(bytes.NewReader(i.get(entry.Parameters[pointer])))
	decoder.UseNumber()
	i.Must(decoder.Decode(&doc))
	if m.Current > 0 {
		snapshot["parent-snapshot-id"] = m.Current
	}
	if m.Version > 1 {
		snapshot["sequence-number"], doc["last-sequence-number"] = sequence, sequence
	}
	if rest, ok := i.Catalog.(restCatalog); ok {
		snapshot["timestamp-ms"] = time.Now().UnixMilli()
		return i.send(rest, m, snapshot)
	}
	push := func(key string, item object) {
		items, _ := doc[key].([]any)
		doc[key] = append(items, item)
	}
	push("snapshots", snapshot)
	push("metadata-log", object{"timestamp-ms": m.Updated, "metadata-file": entry.Parameters[pointer]})
	doc["current-snapshot-id"], doc["refs"] = id, object{"main": object{"snapshot-id": id, "type": "branch"}}
	data, err := json.Marshal(doc)
	i.Must(err)
	entry.Parameters[pointer] = i.put(fmt.Sprintf("metadata/%05d-%%s.metadata.json", len(m.Log)+1), data)
	return i.Catalog.UpdateTable(i.T.Context(), entry, false)
}

// WithFieldIDs gives the columns of a Parquet file the ids, in order.
func WithFieldIDs(ctx context.Context, plain []byte, ids ...int32) ([]byte, error) {
	file, err := splice.Open(bytes.NewReader(plain), int64(len(plain)))
	if err != nil {
		return nil, err
	}
	var recipe schema.Recipe
	for at, f := range file.Fields {
		recipe = append(recipe, schema.Step{Name: f.Name, Source: at, ID: ids[at]})
	}
	out := Spliced{From: plain}
	_, err = file.Rewrite(ctx, recipe, "", &out)
	return out.Bytes(), err
}
