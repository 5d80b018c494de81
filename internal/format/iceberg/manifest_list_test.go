package iceberg

import (
	"bytes"
	"fmt"
	"testing"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
)

// Each round reads what the one before wrote, as a later commit does.
func TestEmptyValuesStayEmptyInManifestsAndTheirList(t *testing.T) {
	for _, c := range []struct {
		typ    ice.Type
		values []any
		want   string
	}{
		{ice.PrimitiveTypes.String, []any{"", "NL"}, `"" "NL"`},
		{ice.PrimitiveTypes.String, []any{"", nil}, `"" ""`},
		{ice.PrimitiveTypes.String, []any{nil}, `%!q(<nil>) %!q(<nil>)`},
		{ice.PrimitiveTypes.Binary, []any{[]byte{}, []byte("NL")}, `"" "NL"`},
		{ice.PrimitiveTypes.Binary, []any{[]byte{}, nil}, `"" ""`},
	} {
		for version := 1; version <= 3; version++ {
			typed := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "p", Type: c.typ})
			spec := ice.NewPartitionSpec(ice.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "p", Transform: ice.IdentityTransform{}})
			w := snapshotWriter{id: 1, m: &metadata{}}
			w.m.Version, w.m.Specs = version, []partitionSpec{{Fields: []partitionField{{ID: 1000}}}}
			encodeList := func(m *manifest) []byte {
				data := must(w.encodeList(&icetable.Snapshot{SequenceNumber: 1}, contents{m}))
				summary := must(decodeRecords(data)).records[0]["partitions"].([]any)[0].(object)
				if got := fmt.Sprintf("%q %q", summary["lower_bound"], summary["upper_bound"]); got != c.want {
					t.Errorf("version %d: the bounds of %q are %s", version, c.values, got)
				}
				return data
			}
			var entries []ice.ManifestEntry
			for i, value := range c.values {
				b := must(ice.NewDataFileBuilder(spec, ice.EntryContentData, fmt.Sprint(i), ice.ParquetFile, map[int]any{1000: value}, nil, nil, 1, 1))
				b.LowerBoundValues(map[int][]byte{1: {}})
				entries = append(entries, ice.NewManifestEntry(ice.EntryStatusADDED, &w.id, nil, nil, b.Build()))
			}
			for range 2 {
				var data, damaged bytes.Buffer
				written := must(ice.WriteManifest("m", &data, version, spec, typed, w.id, entries))
				copied := must(must(decodeRecords(data.Bytes())).encode()) // As an erase does.
				for i, file := range must(decodeRecords(copied)).dataFiles() {
					value, bounds := file["partition"].(object)["p"], file["lower_bounds"].([]any)
					if fmt.Sprintf("%q", value) != fmt.Sprintf("%q", c.values[i]) || len(bounds) != 1 {
						t.Errorf("version %d: the value %q is now %q, with the bounds %v", version, c.values[i], value, bounds)
					}
				}
				listed := must(ice.ReadManifestList(bytes.NewReader(encodeList(&manifest{ManifestFile: written, entries: entries}))))[0]
				entries = must(ice.ReadManifest(listed, bytes.NewReader(copied), true))
				encodeList(&manifest{ManifestFile: listed, entries: entries})
				if err := w.writeList(&damaged, &icetable.Snapshot{SequenceNumber: 1}, []ice.ManifestFile{written}); err != nil {
					t.Fatal(err)
				}
				encodeList(&manifest{ManifestFile: must(ice.ReadManifestList(&damaged))[0], entries: entries})
			}
		}
	}
}
