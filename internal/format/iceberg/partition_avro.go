package iceberg

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	ice "github.com/apache/iceberg-go"
	"github.com/twmb/avro"
)

// A partition value that is a decimal, a uuid or a fixed has an Avro type with a name. Where a spec has two of them,
// iceberg-go cannot write both. Spark refers to the first by its name, which neither iceberg-go nor pyiceberg follows,
// and pyiceberg defines the name twice, which Avro forbids. So each field is given a type of its own here, in manifests
// that are written and in those that are read.

// encodedManifest is a manifest's file, and its entry in the list.
type encodedManifest struct {
	ice.ManifestFile
	data []byte
}

// encodeWithOwnTypes calls encode once or, if the spec has several named types, once for each field.
func encodeWithOwnTypes(spec ice.PartitionSpec, typed *ice.Schema, encode func(ice.PartitionSpec) (encodedManifest, error)) (encodedManifest, error) {
	named := 0
	for _, f := range spec.PartitionType(typed).FieldList {
		switch f.Type.(type) {
		case ice.DecimalType, ice.UUIDType, ice.FixedType:
			named++
		}
	}
	if named < 2 {
		return encode(spec)
	}
	var joined joinedManifest
	for _, f := range spec.Fields() {
		part, err := encode(ice.NewPartitionSpecID(spec.ID(), f))
		if err == nil {
			err = joined.add(f, part)
		}
		if err != nil {
			return encodedManifest{}, err
		}
	}
	return joined.encode()
}

// joinedManifest is made of manifests that have the same entries, and one partition field each.
type joinedManifest struct {
	listed    ice.ManifestFile
	file      *avroRecords
	spec      []ice.PartitionField
	fields    []any // Of the Avro schema.
	summaries []ice.FieldSummary
}

func (j *joinedManifest) add(f ice.PartitionField, part encodedManifest) error {
	file, err := decodeRecords(part.data)
	if err != nil {
		return err
	}
	if j.file == nil {
		j.listed, j.file = part.ManifestFile, file
	}
	all := j.file.dataFiles()
	for i, one := range file.dataFiles() {
		to, _ := all[i]["partition"].(object)
		from, _ := one["partition"].(object)
		maps.Copy(to, from)
	}
	j.spec, j.summaries = append(j.spec, f), append(j.summaries, part.Partitions()...)
	_, partition := parseEntrySchema(file.header["avro.schema"])
	j.fields = append(j.fields, fieldsOf(partition)...)
	return nil
}

func (j *joinedManifest) encode() (m encodedManifest, err error) {
	if j.file.header["partition-spec"], err = json.Marshal(j.spec); err != nil {
		return m, err
	}
	entry, partition := parseEntrySchema(j.file.header["avro.schema"])
	partition["fields"] = j.fields
	nameTypesApart(partition)
	if j.file.header["avro.schema"], err = json.Marshal(entry); err != nil {
		return m, err
	}
	if j.file.schema, err = avro.Parse(string(j.file.header["avro.schema"])); err != nil {
		return m, err
	}
	if m.data, err = j.file.encode(); err != nil {
		return m, err
	}
	l := j.listed
	m.ManifestFile = ice.NewManifestFile(l.Version(), l.FilePath(), int64(len(m.data)), l.PartitionSpecID(), l.SnapshotID()).
		Content(l.ManifestContent()).SequenceNum(l.SequenceNum(), l.MinSequenceNum()).Partitions(j.summaries).
		AddedFiles(l.AddedDataFiles()).ExistingFiles(l.ExistingDataFiles()).DeletedFiles(l.DeletedDataFiles()).
		AddedRows(l.AddedRows()).ExistingRows(l.ExistingRows()).DeletedRows(l.DeletedRows()).Build()
	return m, nil
}

// containerHeader is the start of an Avro file.
var containerHeader = avro.MustParse(`{"type": "record", "name": "Header", "fields": [
	{"name": "magic", "type": {"type": "fixed", "name": "Magic", "size": 4}},
	{"name": "meta", "type": {"type": "map", "values": "bytes"}},
	{"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}]}`)

// withOwnTypes gives an equal file, in which no partition fields share a type. Only its header can differ.
func withOwnTypes(file []byte) ([]byte, error) {
	if !bytes.Contains(file, []byte(`"fixed"`)) { // Most have no named type.
		return file, nil
	}
	var header struct {
		Magic [4]byte           `avro:"magic"`
		Meta  map[string][]byte `avro:"meta"`
		Sync  [16]byte          `avro:"sync"`
	}
	blocks, err := containerHeader.Decode(file, &header)
	if err != nil {
		return nil, err
	}
	entry, partition := parseEntrySchema(header.Meta["avro.schema"])
	if !nameTypesApart(partition) {
		return file, nil
	}
	if header.Meta["avro.schema"], err = json.Marshal(entry); err != nil {
		return nil, err
	}
	start, err := containerHeader.Encode(&header)
	return append(start, blocks...), err
}

// parseEntrySchema gives a manifest's Avro schema, and the record of partition values in it. That is nil in any other schema.
func parseEntrySchema(text []byte) (entry, partition object) {
	if json.Unmarshal(text, &entry) != nil {
		return nil, nil
	}
	partition = entry
	for _, name := range []string{"data_file", "partition"} {
		fields := fieldsOf(partition)
		partition = nil
		for _, f := range fields {
			if f, _ := f.(object); f["name"] == name {
				partition, _ = f["type"].(object)
			}
		}
	}
	return entry, partition
}

func fieldsOf(record object) []any {
	fields, _ := record["fields"].([]any)
	return fields
}

// nameTypesApart reports whether some field had the name of an earlier one's type, as a reference or in a definition.
func nameTypesApart(partition object) (changed bool) {
	defined := map[string]object{}
	for i, f := range fieldsOf(partition) {
		f, _ := f.(object)
		branches, _ := f["type"].([]any) // Partition values are optional.
		for j, branch := range branches {
			name, _ := branch.(string)
			definition := defined[name]
			if own, _ := branch.(object); own["type"] == "fixed" {
				name, _ = own["name"].(string)
				definition = own
			}
			switch {
			case definition == nil:
			case defined[name] == nil:
				defined[name] = definition
			default:
				definition = maps.Clone(definition)
				definition["name"] = fmt.Sprintf("%s_field_%d", name, i)
				branches[j], changed = definition, true
			}
		}
	}
	return changed
}
