package splice

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/tools"
)

// copyRows reads a file's rows in the types that can be declared, and writes them again.
func copyRows(ctx context.Context, data []byte) ([]byte, error) {
	file, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	columns := declarable(file.Fields)
	w, err := NewRowWriter(&out, Columns(columns), file)
	if err != nil {
		return nil, err
	}
	err = file.ReadRows(ctx, Selection{Columns: columns, Named: file.Fields, TextAsStored: true}, func(b Batch) error {
		rows := make([]uint32, b.Rows)
		for i := range rows {
			rows[i] = uint32(i)
		}
		return w.Write(b.Columns, rows)
	})
	if err == nil {
		err = w.Close("")
	}
	return out.Bytes(), err
}

func declarable(fields schema.Fields) schema.Fields {
	fields = slices.Clone(fields)
	for i, f := range fields {
		fields[i].Type = schema.Declarable(f.Type.ReadAs())
		fields[i].Type.Fields = declarable(f.Type.Fields)
	}
	return fields
}

func TestAccOtherWritersRowsAreReadAndWrittenWhole(t *testing.T) {
	const compare = `
import sys
import pyarrow.parquet as pq
old, new = (pq.read_table(path).to_pylist() for path in sys.argv[1:])
print(old == new or repr(old) == repr(new))  # A NaN equals nothing.`
	py, folder := readers.Python(t), tools.Data(t, "parquet-testing")
	for name := range strings.FieldsSeq(`alltypes_dictionary binary byte_array_decimal byte_stream_split.zstd concatenated_gzip_members
		datapage_v2.snappy delta_binary_packed delta_encoding_optional_column delta_length_byte_array fixed_length_decimal
		hadoop_lz4_compressed_larger int32_decimal list_columns nan_in_stats nested_lists.snappy nullable.impala nulls.snappy
		old_list_structure overflow_i16_page_cnt repeated_no_annotation rle-dict-snappy-checksum`) {
		old, copied := filepath.Join(folder, name+".parquet"), filepath.Join(t.TempDir(), "copy.parquet")
		data, err := os.ReadFile(old)
		if err == nil {
			data, err = copyRows(t.Context(), data)
		}
		if err == nil {
			err = os.WriteFile(copied, data, 0o600)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if same := py.Run(t, compare, old, copied); same != "True\n" {
			t.Errorf("pyarrow reads other rows from the copy of %s", name)
		}
	}
}

func TestDamagedRowsGiveAnErrorAndNoPanic(t *testing.T) {
	sound, err := parquetkit.Encode("id bigint, m map<string,array<struct<a:int,b:string>>>, s struct<d:decimal(28,2),t:timestamp>",
		`[[1, {"k": [{"a": 1, "b": "x"}, null], "l": []}, {"d": "1.50", "t": null}], [2, null, null], [null, {"k": null}, {"d": null, "t": 5}]]`,
		parquetkit.Codec(0))
	if err != nil {
		t.Fatal(err)
	}
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for range 4000 {
		damaged := bytes.Clone(sound)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		if _, err := copyRows(t.Context(), damaged); err != nil {
			refused++
		}
	}
	if _, err := copyRows(t.Context(), sound); err != nil || refused == 0 {
		t.Errorf("the sound file gives %v, and %d damaged ones are refused", err, refused)
	}
}
