package iceberg

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	ice "github.com/apache/iceberg-go"
)

func describeEntry(e ice.ManifestEntry) []any {
	f := e.DataFile()
	return []any{e.Status(), e.SnapshotID(), e.SequenceNum(), e.FileSequenceNum(), f.ContentType(), f.FilePath(), f.FileFormat(),
		f.SpecID(), f.Partition(), f.FileSizeBytes(), metricsOf(f), f.SortOrderID(), f.FirstRowID(), f.KeyMetadata()}
}

func randomFile(r *rand.Rand, spec ice.PartitionSpec, path string) ice.DataFile {
	counts := func() map[int]int64 {
		m := map[int]int64{}
		for range r.IntN(40) {
			m[r.IntN(math.MaxInt32)] = r.Int64() >> r.IntN(64)
		}
		return m
	}
	bounds := func() map[int][]byte {
		m := map[int][]byte{}
		for range r.IntN(40) {
			m[r.IntN(300)] = bytes.Repeat([]byte{byte(r.Int())}, r.IntN(3)*r.IntN(200))
		}
		return m
	}
	partition := map[int]any{1000: []any{nil, "", "NL"}[r.IntN(3)], 1001: []any{nil, []byte{}, []byte{0x80}}[r.IntN(3)]}
	b := must(ice.NewDataFileBuilder(spec, ice.EntryContentData, path, ice.ParquetFile, partition, nil, nil, r.Int64N(1e9), r.Int64()))
	metrics{0, counts(), counts(), counts(), counts(), bounds(), bounds(), []int64{4, r.Int64()}[:r.IntN(3)]}.describe(b)
	switch r.IntN(4) {
	case 0:
		b.SortOrderID(r.IntN(3)).FirstRowID(r.Int64N(1e9))
	case 1:
		b.KeyMetadata([]byte("key"))
	}
	return b.Build()
}

func TestAPackedEntryReadsAndIsWrittenAsItsOriginal(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	typed := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "s", Type: ice.PrimitiveTypes.String},
		ice.NestedField{ID: 2, Name: "b", Type: ice.PrimitiveTypes.Binary})
	spec := ice.NewPartitionSpecID(7,
		ice.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "s", Transform: ice.IdentityTransform{}},
		ice.PartitionField{SourceIDs: []int{2}, FieldID: 1001, Name: "b", Transform: ice.IdentityTransform{}})
	for version := 1; version <= 3; version++ {
		var originals, unpacked []ice.ManifestEntry
		for i := range 100 {
			e := ice.NewManifestEntry(ice.EntryStatusADDED, new(int64(1)), []*int64{nil, new(int64(i))}[i%2], nil, randomFile(r, spec, fmt.Sprint(i)))
			originals, unpacked = append(originals, e), append(unpacked, must(unpack(pack(e), spec)))
		}
		store := func(entries []ice.ManifestEntry) (read []ice.ManifestEntry) {
			var data bytes.Buffer
			w := must(ice.NewManifestWriter(version, &data, spec, typed, 1))
			for _, e := range entries {
				if err := w.Add(e); err != nil {
					t.Fatal(err)
				}
			}
			return must(ice.ReadManifest(must(w.ToManifestFile("m", 1)), &data, true))
		}
		written := store(unpacked)
		for i, want := range store(originals) {
			for _, got := range []ice.ManifestEntry{written[i], pack(want)} {
				if !reflect.DeepEqual(describeEntry(got), describeEntry(want)) {
					t.Fatalf("version %d:\n got %v\nwant %v", version, describeEntry(got), describeEntry(want))
				}
			}
		}
	}
}
