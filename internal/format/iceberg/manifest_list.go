package iceberg

import (
	"bytes"
	"slices"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
)

// encodeList gives the snapshot's manifest list. iceberg-go writes a partition bound of empty text as null, which tells
// readers that the manifest has no value there, so that every filter passes over it. Such bounds are set again here,
// also for a manifest whose earlier list had lost them.
func (w *snapshotWriter) encodeList(s *icetable.Snapshot, list contents) ([]byte, error) {
	files := make([]ice.ManifestFile, len(list))
	for i, m := range list {
		files[i] = m.ManifestFile
	}
	var data bytes.Buffer
	if err := w.writeList(&data, s, files); err != nil {
		return nil, err
	}
	encoded, err := decodeRecords(data.Bytes())
	if err != nil {
		return nil, err
	}
	changed := false
	for i, record := range encoded.records {
		spec, _ := w.m.spec(int(list[i].PartitionSpecID()))
		summaries, _ := record["partitions"].([]any)
		for j, f := range spec.Fields[:min(len(spec.Fields), len(summaries))] {
			summary, _ := summaries[j].(object)
			if summary["lower_bound"] != nil || summary["upper_bound"] == nil && !list[i].hasEmptyValue(f.ID) {
				continue
			}
			summary["lower_bound"], changed = []byte{}, true
			if summary["upper_bound"] == nil {
				summary["upper_bound"] = []byte{}
			}
		}
	}
	if !changed {
		return data.Bytes(), nil
	}
	return encoded.encode()
}

// hasEmptyValue reports whether some file's value of a partition field is text or bytes of no length.
func (m *manifest) hasEmptyValue(fieldID int) bool {
	return slices.ContainsFunc(m.entries, func(e ice.ManifestEntry) bool {
		value := e.DataFile().Partition()[fieldID]
		data, isBytes := value.([]byte)
		return value == "" || isBytes && len(data) == 0
	})
}
