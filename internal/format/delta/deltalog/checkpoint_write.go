package deltalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"terraform.local/sneeze/internal/store"
)

const (
	// ownCheckpointKey is in the footer of a checkpoint that sneeze wrote.
	ownCheckpointKey = "sneeze.checkpoint"
	rowGroupActions  = 50_000
)

// WriteCheckpoint stores the log's version as a classic checkpoint, which every protocol allows. Its statistics are
// JSON, so they do not depend on the schema's types. The log must come from ReadForCheckpoint. A checkpoint that is
// there already gives store.ErrChanged. After any error the table reads as it did.
func (l *Log) WriteCheckpoint(ctx context.Context) error {
	if l.tombstones == nil {
		return errors.New("the log was read without the tombstones that a checkpoint needs")
	}
	actions := l.checkpointActions()
	_, err := l.store.Write(ctx, store.Target{URL: l.CheckpointURL()}, func(w store.Sink) error {
		return writeParquet(w, actions)
	})
	return err
}

// CheckpointURL is where WriteCheckpoint writes.
func (l *Log) CheckpointURL() string {
	return store.Join(folder(l.Location), fmt.Sprintf("%020d.checkpoint.parquet", l.Version))
}

// checkpointActions keeps expired tombstones and transactions too. The next writer's checkpoint leaves them out.
func (l *Log) checkpointActions() []Action {
	actions := []Action{{Protocol: &l.Protocol}, {Metadata: &l.Metadata}}
	for _, app := range slices.Sorted(maps.Keys(l.transactions)) {
		actions = append(actions, Action{Transaction: new(l.transactions[app])})
	}
	for _, name := range slices.Sorted(maps.Keys(l.Domains)) {
		actions = append(actions, Action{Domain: &Domain{Name: name, Configuration: l.Domains[name]}})
	}
	for _, add := range l.Files() {
		actions = append(actions, Action{Add: add})
	}
	byPath := func(a, b *Remove) int { return cmp.Compare(a.Path, b.Path) }
	for _, remove := range slices.SortedFunc(maps.Values(l.tombstones), byPath) {
		actions = append(actions, Action{Remove: remove})
	}
	return actions
}

func writeParquet(w io.Writer, actions []Action) error {
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false))
	out, err := pqarrow.NewFileWriter(checkpointSchema, struct{ io.Writer }{w}, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	for group := range slices.Chunk(actions, rowGroupActions) {
		if err := writeRowGroup(out, group); err != nil {
			return err
		}
	}
	if err := out.AppendKeyValueMetadata(ownCheckpointKey, "1"); err != nil {
		return err
	}
	return out.Close()
}

func writeRowGroup(out *pqarrow.FileWriter, actions []Action) error {
	rows := array.NewRecordBuilder(memory.DefaultAllocator, checkpointSchema)
	defer rows.Release()
	for _, a := range actions {
		a = complete(a) // That copies it.
		if a.Add != nil {
			a.Add.DataChange = false
		} else if a.Remove != nil {
			a.Remove.DataChange = false
		}
		row, err := asObject(a)
		if err != nil {
			return err
		}
		for i, column := range checkpointSchema.Fields() {
			if err := appendValue(rows.Field(i), row[column.Name]); err != nil {
				return err
			}
		}
	}
	batch := rows.NewRecordBatch()
	defer batch.Release()
	return out.Write(batch)
}

func asObject(a Action) (object map[string]any, err error) {
	data, err := json.Marshal(a)
	if err != nil {
		return nil, err
	}
	in := json.NewDecoder(bytes.NewReader(data))
	in.UseNumber()
	err = in.Decode(&object)
	return object, err
}

// appendValue is the inverse of plain.
func appendValue(to array.Builder, value any) (err error) {
	if value == nil {
		to.AppendNull()
		return nil
	}
	object, _ := value.(map[string]any)
	switch b := to.(type) {
	case *array.StructBuilder:
		b.Append(true)
		fields, _ := b.Type().(*arrow.StructType)
		for i := range b.NumField() {
			err = errors.Join(err, appendValue(b.FieldBuilder(i), object[fields.Field(i).Name]))
		}
	case *array.MapBuilder:
		b.Append(true)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			err = errors.Join(err, appendValue(b.KeyBuilder(), key), appendValue(b.ItemBuilder(), object[key]))
		}
	case *array.ListBuilder:
		b.Append(true)
		items, _ := value.([]any)
		for _, item := range items {
			err = errors.Join(err, appendValue(b.ValueBuilder(), item))
		}
	case *array.StringBuilder: // AppendValueFromString would take the text "(null)" for null.
		text, _ := value.(string)
		b.Append(text)
	default:
		err = b.AppendValueFromString(fmt.Sprint(value))
	}
	return err
}
