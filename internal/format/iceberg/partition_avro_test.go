package iceberg

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestPartitionFieldsOfOneNamedTypeKeepTheirOwnValues(t *testing.T) {
	for typ, values := range map[ice.Type]map[int]any{
		ice.PrimitiveTypes.UUID: {1000: uuid.UUID{1}, 1001: uuid.UUID{2}},
		ice.FixedTypeOf(2):      {1000: []byte{1, 2}, 1001: []byte{3, 4}},
	} {
		typed := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "a", Type: typ}, ice.NestedField{ID: 2, Name: "b", Type: typ})
		spec := ice.NewPartitionSpec(
			ice.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "a", Transform: ice.IdentityTransform{}},
			ice.PartitionField{SourceIDs: []int{2}, FieldID: 1001, Name: "b", Transform: ice.IdentityTransform{}})
		m := must(encodeWithOwnTypes(spec, typed, func(part ice.PartitionSpec) (encodedManifest, error) {
			var data bytes.Buffer
			file := must(ice.NewDataFileBuilder(spec, ice.EntryContentData, "f", ice.ParquetFile, values, nil, nil, 1, 1)).Build()
			listed, err := ice.WriteManifest("m", &data, 2, part, typed, 1,
				[]ice.ManifestEntry{ice.NewManifestEntry(ice.EntryStatusADDED, new(int64(1)), nil, nil, file)})
			return encodedManifest{listed, data.Bytes()}, err
		}))
		got := must(ice.ReadManifest(m.ManifestFile, bytes.NewReader(m.data), true))[0].DataFile().Partition()
		if !reflect.DeepEqual(got, values) || len(m.Partitions()) != 2 {
			t.Errorf("%s: got %v and %d summaries, want %v and 2", typ, got, len(m.Partitions()), values)
		}
		if !bytes.Equal(must(withOwnTypes(m.data)), m.data) {
			t.Errorf("%s: the two fields share an Avro type", typ)
		}
	}
}

// In Spark's manifests, the type of b refers to that of a. pyiceberg cannot read such a manifest, but can read sneeze's.
func sparkDecimalPartitions(t *testing.T, spark *sparkLake) {
	for version := 1; version <= 3; version++ {
		name := fmt.Sprintf("decimals%d", version)
		spark.SQL(t, fmt.Sprintf(`CREATE TABLE ice.sales.%s (id int, n int, a decimal(9,2), b decimal(9,2), c decimal(20,1), d date)
			USING iceberg PARTITIONED BY (a, months(d), b, truncate(10, c))
			TBLPROPERTIES ('format-version'='%d', 'write.delete.mode'='%s')`, name, version,
			map[bool]string{true: "copy-on-write", false: "merge-on-read"}[version == 1]))
		spark.SQL(t, `INSERT INTO ice.sales.`+name+` VALUES (1, 1, 1.5, -2.5, 7.5, DATE '2024-01-02'), (2, 2, 1.5, -2.5, 7.5, DATE '2024-01-02'),
			(3, 3, -1.5, 2.5, -7.5, DATE '1969-01-02'), (4, 4, null, null, null, null), (5, 5, 1.5, -2.5, 7.5, DATE '2024-01-02')`)
		const columns = "id int, n %s, a decimal(9,2), b decimal(9,2), c decimal(20,1), d date"
		w := spark.world(t, name, fmt.Sprintf(columns, "int"))
		w.create()
		w.become(fmt.Sprintf(columns, "string"))
		engines := spark.engines(w)
		wantAll(t, engines, "id, n", "a > 0.00 and b < 0.00 and c = 7.5", "", `[[1,"1"],[2,"2"],[5,"5"]]`)
		wantAll(t, engines, "id, b", "a = -1.50 and b > 0.00 and c < 0.0 and d < '1970-01-01'", "", `[[3,"2.50"]]`)
		wantAll(t, engines, "id", "b is null", "", `[[4]]`)

		spark.commit(w, "DELETE FROM $TABLE WHERE id = 2")
		l := engine.Load{ID: w.spec.ID, Backup: w.spec.Backup, Spec: rows.Spec{Strategy: rows.Upsert, Keys: []string{"id"},
			Rows: []map[string]any{{"id": "1", "n": "new", "a": "1.5", "b": "-3", "c": "7.5", "d": "2024-01-02"}}}}
		must(w.tables().ApplyLoad(t.Context(), l, evolution.RowCounts{Update: 1}))
		wantAll(t, map[string]queryEngine{"Spark": engines["Spark"]}, "id, n, b", "b < 0", "", `[[1,"new","-3.00"],[5,"5","-2.50"]]`)
	}
}

// pyiceberg defines one Avro type for each of the two fields, under one name.
func TestAccPyicebergWithTwoDecimalPartitionFields(t *testing.T) {
	t.Parallel()
	s3, glue := s3fake.Start(t), gluefake.Start(t)
	glue.CreateDatabase("sales")
	const kept = "id int, a decimal(9,2), b decimal(9,2)"
	w, run, engines := pyicebergWorld(t, s3, glue, "prices", kept+", note string")
	w.spec.Partitioning = []string{"identity(a)", "identity(b)"}
	w.apply()
	run("append", `[{"id": 1, "a": "1", "b": "-2", "note": "x"}, {"id": 2, "a": "-1", "b": "2", "note": "y"}]`)
	w.spec.Policy.Drop = paths("note")
	w.become(kept)
	wantAll(t, engines, "id, a, b", "a > 0.00 and b < 0.00", "", `[[1,"1.00","-2.00"]]`)

	w.spec.Policy.Drop, w.spec.Policy.Erase = nil, paths("note")
	w.apply()
	run("append", `[{"id": 3, "a": "-1", "b": "2"}]`)
	wantAll(t, engines, "id", "a < 0.00 and b = 2.00", "", `[[2],[3]]`)
}
