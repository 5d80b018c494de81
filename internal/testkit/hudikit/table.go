// Package hudikit plays Hudi's writers, for tests of the provider's own steps. The acceptance tests have the real one.
package hudikit

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// MetaColumns start the columns of every base file.
const MetaColumns = "_hoodie_commit_time string, _hoodie_commit_seqno string, _hoodie_record_key string, " +
	"_hoodie_partition_path string, _hoodie_file_name string"

// Table is a lake's table, of version 6. Its methods fail the test on any error.
type Table struct{ *lakekit.Lake }

// Create writes hoodie.properties, with these further lines.
func (t Table) Create(properties ...string) {
	lines := append([]string{"#Updated", "hoodie.table.name=" + t.ID.Name, "hoodie.table.version=6"}, properties...)
	t.PutBytes(store.Join(t.Location(), ".hoodie/hoodie.properties"), []byte(strings.Join(lines, "\r\n")))
}

// NextInstant is later than any on the timeline.
func (t Table) NextInstant() string {
	objects, err := t.Store.List(context.Background(), store.Join(t.Location(), ".hoodie"))
	t.Must(err)
	return fmt.Sprintf("2024%013d", len(objects))
}

// NewFile makes a folder a partition, and gives the URL for a file group's base file in the next commit.
func (t Table) NewFile(partition, group string) string {
	t.PutBytes(store.Join(t.Location(), partition, ".hoodie_partition_metadata"), []byte("partitionDepth=1"))
	return store.Join(t.Location(), partition, group+"_0-0-0_"+t.NextInstant()+".parquet")
}

// Commit completes the next instant, which gives the table these columns.
func (t Table) Commit(columns schema.Fields) {
	avro, err := json.Marshal(avroType(schema.StructOf(columns...), "r"))
	t.Must(err)
	t.Complete(t.NextInstant()+".commit", map[string]any{"extraMetadata": map[string]string{"schema": string(avro)}})
}

// Complete puts a commit of any content on the timeline.
func (t Table) Complete(name string, commit map[string]any) {
	data, err := json.Marshal(commit)
	t.Must(err)
	t.PutBytes(store.Join(t.Location(), ".hoodie", name), data)
}

// avroType shares no code with the provider. Every part is nullable.
func avroType(t schema.Type, name string) any {
	type object = map[string]any
	part := func(i int) any { return []any{"null", avroType(t.Fields[i].Type, fmt.Sprintf("%s_%d", name, i))} }
	switch t.Kind {
	case schema.Struct:
		var fields []object
		for i, f := range t.Fields {
			fields = append(fields, object{"name": f.Name, "type": part(i), "default": nil})
		}
		return object{"type": "record", "name": name, "fields": fields}
	case schema.Array:
		return object{"type": "array", "items": part(0)}
	case schema.Map:
		return object{"type": "map", "values": part(1)}
	case schema.Decimal:
		return object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	case schema.Date:
		return object{"type": "int", "logicalType": "date"}
	case schema.Timestamp:
		return object{"type": "long", "logicalType": "timestamp-micros"}
	case schema.BigInt:
		return "long"
	case schema.Binary:
		return "bytes"
	}
	return t.String()
}
