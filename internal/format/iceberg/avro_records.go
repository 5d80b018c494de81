package iceberg

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// avroRecords is a manifest or a manifest list as plain values. Unlike iceberg-go's types it needs no list to be read,
// and is written back with every field and header that it had.
type avroRecords struct {
	schema  *avro.Schema
	header  map[string][]byte
	records []object
}

func decodeRecords(data []byte) (*avroRecords, error) {
	data, err := withOwnTypes(data)
	if err != nil {
		return nil, err
	}
	r, err := ocf.NewReader(bytes.NewReader(data), ocf.WithMaxBlockBytes(maxMetadataBytes),
		ocf.WithMaxDecompressedBlockBytes(maxMetadataBytes))
	if err != nil {
		return nil, err
	}
	file := &avroRecords{schema: r.Schema(), header: maps.Clone(r.Metadata())}
	for {
		var record any
		if err := r.Decode(&record); errors.Is(err, io.EOF) {
			return file, r.Close()
		} else if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		fields, _ := record.(object)
		file.records = append(file.records, fields)
	}
}

func (f *avroRecords) encode() ([]byte, error) {
	own := maps.Clone(f.header)
	maps.DeleteFunc(own, func(key string, _ []byte) bool { return strings.HasPrefix(key, "avro.") })
	var data bytes.Buffer
	w, err := ocf.NewWriter(&data, f.schema, ocf.WithSchema(string(f.header["avro.schema"])), ocf.WithMetadata(own),
		ocf.WithCodec(ocf.DeflateCodec(flate.DefaultCompression)))
	if err != nil {
		return nil, err
	}
	for _, record := range f.records {
		if w.Encode(record) != nil { // Its message may quote a value.
			return nil, errors.New("a record does not fit its own schema")
		}
	}
	err = w.Close()
	return data.Bytes(), err
}

// dataFiles gives that part of each entry of a manifest, and nothing for any other file.
func (f *avroRecords) dataFiles() (files []object) {
	for _, record := range f.records {
		if file, ok := record["data_file"].(object); ok {
			files = append(files, file)
		}
	}
	return files
}

// isMetadata is false of a data file in Avro.
func (f *avroRecords) isMetadata() bool {
	return len(f.records) == 0 || f.records[0]["data_file"] != nil || f.records[0]["manifest_path"] != nil
}

var boundKeys = []string{"lower_bounds", "upper_bounds"}

func boundID(bound any) int {
	pair, _ := bound.(object)
	id, _ := pair["key"].(int32)
	return int(id)
}

// boundedIDs gives the fields that some entry has a bound of.
func (f *avroRecords) boundedIDs() map[int]bool {
	ids := map[int]bool{}
	for _, file := range f.dataFiles() {
		for _, key := range boundKeys {
			bounds, _ := file[key].([]any)
			for _, bound := range bounds {
				ids[boundID(bound)] = true
			}
		}
	}
	return ids
}

// deleteBounds reports whether there were any of the fields that a test picks.
func (f *avroRecords) deleteBounds(picks func(id int) bool) (changed bool) {
	for _, file := range f.dataFiles() {
		for _, key := range boundKeys {
			bounds, _ := file[key].([]any)
			if kept := slices.DeleteFunc(bounds, func(bound any) bool { return picks(boundID(bound)) }); len(kept) < len(bounds) {
				file[key], changed = kept, true
			}
		}
	}
	return changed
}

// urlIn gives the file that a record names under a key, or "" if sneeze cannot reach it.
func urlIn(record object, key string) string {
	path, _ := record[key].(string)
	url, _ := locate(path)
	return url
}
