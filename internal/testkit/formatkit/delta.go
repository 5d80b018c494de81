package formatkit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sparkschema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// Delta is the Delta table at a lake's location. It finds fields by their physical names.
type Delta struct{ *lakekit.Lake }

func (d Delta) log(location string) *deltalog.Log {
	d.T.Helper()
	log, err := deltalog.Read(d.T.Context(), d.Store, location)
	d.Must(err)
	return log
}

// Columns gives the table's fields by their names in the schema, and by those in the files.
func (d Delta) Columns(log *deltalog.Log) (logical, stored schema.Fields) {
	d.T.Helper()
	var doc any
	d.Must(json.Unmarshal([]byte(log.Metadata.Schema), &doc))
	usePhysicalNames(doc)
	text, err := json.Marshal(doc)
	d.Must(err)
	logical, err = sparkschema.Parse(log.Metadata.Schema)
	d.Must(err)
	stored, err = sparkschema.Parse(string(text))
	d.Must(err)
	return logical, stored
}

func usePhysicalNames(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			usePhysicalNames(item)
		}
	case object:
		if metadata, _ := v["metadata"].(object); metadata["delta.columnMapping.physicalName"] != nil {
			v["name"] = metadata["delta.columnMapping.physicalName"]
		}
		for _, item := range v {
			usePhysicalNames(item)
		}
	}
}

// respell gives a value of one type the field names of another that has the same shape.
func respell(v any, from, to schema.Type) any {
	switch v := v.(type) {
	case []any:
		out := []any{}
		for _, item := range v {
			out = append(out, respell(item, from.Fields[0].Type, to.Fields[0].Type))
		}
		return out
	case object:
		out := object{}
		if from.Kind == schema.Map {
			for key, item := range v {
				out[key] = respell(item, from.Fields[1].Type, to.Fields[1].Type)
			}
			return out
		}
		for i, f := range from.Fields {
			out[strings.ToLower(to.Fields[i].Name)] = respell(v[strings.ToLower(f.Name)], f.Type, to.Fields[i].Type)
		}
		return out
	}
	return v
}

// Write stores a file as Append does, and returns the action that would add it.
func (d Delta) Write(rows string, partition []string, opts ...parquetkit.Option) *deltalog.Add {
	d.T.Helper()
	log := d.log(d.Location())
	logical, stored := d.Columns(log)
	add := &deltalog.Add{File: deltalog.File{DataChange: true, PartitionValues: map[string]*string{}}, ModificationTime: log.Version}
	name := ""
	for i, key := range log.Metadata.PartitionColumns {
		at := logical.Index(key)
		name, add.PartitionValues[stored[at].Name] = name+key+"="+partition[i]+"/", &partition[i]
		logical, stored = slices.Delete(logical, at, at+1), slices.Delete(stored, at, at+1)
	}
	var records []object
	for _, list := range parse(d.Lake, rows) {
		record := object{}
		for i, f := range logical {
			record[strings.ToLower(stored[i].Name)] = respell(list[i], f.Type, stored[i].Type)
		}
		records = append(records, record)
	}
	data, err := parquetkit.EncodeRows(stored, records, opts...)
	d.Must(err)
	name += fmt.Sprintf("part-%d.parquet", log.Version)
	d.PutBytes(store.Join(d.Location(), name), data)
	add.Path, add.Size = deltalog.Escape(name), int64(len(data))
	return add
}

// Append implements Table.
func (d Delta) Append(rows string, partition []string, opts ...parquetkit.Option) {
	d.T.Helper()
	actions := []deltalog.Action{{Add: d.Write(rows, partition, opts...)}}
	d.Must(d.log(d.Location()).Commit(d.T.Context(), deltalog.CommitInfo{Operation: "WRITE", TxnID: uuid.NewString()}, actions))
}

// Names implements Table.
func (d Delta) Names() []string {
	logical, _ := d.Columns(d.log(d.Location()))
	return logical.Names()
}

// Version implements Table.
func (d Delta) Version() int { return int(d.log(d.Location()).Version) }

// DataFiles implements Table.
func (d Delta) DataFiles() (urls []string) {
	d.T.Helper()
	for _, add := range d.log(d.Location()).Files() {
		url, err := deltalog.Resolve(d.Location(), add.Path)
		d.Must(err)
		urls = append(urls, url)
	}
	return urls
}

// Rows implements Table.
func (d Delta) Rows() [][]any { return d.RowsAt(d.Location()) }

// RowsAt is Rows for the table at another location, such as a backup.
func (d Delta) RowsAt(location string) (rows [][]any) {
	d.T.Helper()
	log := d.log(location)
	logical, stored := d.Columns(log)
	for _, add := range log.Files() {
		url, err := deltalog.Resolve(location, add.Path)
		d.Must(err)
		fields, records := d.Decode(url)
		d.wantTypes(fields, stored)
		for _, record := range records {
			values := make([]any, len(stored))
			for i, f := range stored {
				values[i] = respell(record[strings.ToLower(f.Name)], f.Type, logical[i].Type)
				if value, ok := add.PartitionValues[f.Name]; ok {
					values[i] = value
				}
			}
			rows = append(rows, values)
		}
	}
	return rows
}

func (d Delta) wantTypes(have, want schema.Fields) {
	d.T.Helper()
	for _, f := range have {
		i := want.Index(f.Name)
		switch {
		case i < 0 || f.Type.Text() && want[i].Type.Text():
		case f.Type.Nested() && f.Type.Kind == want[i].Type.Kind:
			d.wantTypes(f.Type.Fields, want[i].Type.Fields)
		case !f.Type.Equal(want[i].Type):
			d.T.Fatalf("a file holds %s as %s, and the table says %s", f.Name, f.Type, want[i].Type)
		}
	}
}
