package iceberg

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// source is where a table's files are read from: the table itself, or a backup. It reads each manifest once.
type source struct {
	env    *table.Env
	locate func(path string) (url string, err error)
	known  sync.Map // From a path to its *manifest.
}

func (f *Format) live() *source { return &source{env: f.env, locate: locate} }

func locate(path string) (string, error) {
	url, err := store.Clean(path)
	if err != nil {
		return "", unsupported("The table names a file that sneeze cannot reach: %v.", err)
	}
	return url, nil
}

func (s *source) get(ctx context.Context, path string) ([]byte, store.Object, error) {
	url, err := s.locate(path)
	if err != nil {
		return nil, store.Object{}, err
	}
	data, o, err := s.env.Store.Get(ctx, url, maxMetadataBytes)
	return data, o, explain(url, err)
}

func (s *source) metadata(ctx context.Context, path string) (*metadata, error) {
	data, o, err := s.get(ctx, path)
	if err != nil {
		return nil, err
	}
	return parseMetadata(data, path, o)
}

// parseMetadata is given the file's path, and what is there.
func parseMetadata(data []byte, path string, o store.Object) (*metadata, error) {
	var d document
	data, err := unzip(data)
	if err != nil || json.Unmarshal(data, &d) != nil || d == nil {
		return nil, unreadable(o.URL, errors.New("it is not a whole JSON object of at most 512 MiB"))
	}
	m, err := d.parse()
	if err != nil {
		return nil, evolution.Refuse(evolution.UnsupportedTable, "format", "The Iceberg metadata in %s cannot be used: %v. "+
			"Change this table with Iceberg's own tools.", o.URL, err).Err()
	}
	m.path, m.object = path, o
	return m, nil
}

func unzip(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, maxMetadataBytes))
}
