package deltalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"terraform.local/sneeze/internal/store"
)

// Content is all that one object of a log says of files and their values.
type Content struct {
	Files    []FileStats
	Metadata []Metadata
	Sidecars []string
	// Predicates are the conditions of a DELETE, an UPDATE or a MERGE, which may quote values.
	Predicates []string
}

// FileStats is an action on a data file or a file of changes.
type FileStats struct {
	Path    string `json:"path"`
	Stats   string `json:"stats"`
	Written int64  `json:"modificationTime"` // In milliseconds. A removal has none.
}

// InLog reports whether a URL is in the log of any table.
func InLog(url string) bool { return strings.Contains(url, "/_delta_log/") }

// IsParquet reports whether an object of a log is a checkpoint or a sidecar in Parquet, or a temporary copy of one.
func IsParquet(url string) bool { return strings.Contains(store.Base(url), ".parquet") }

// ReadContent reads a version of a commit, a checkpoint, a sidecar or a checksum. Anything else has no content.
func ReadContent(ctx context.Context, s store.Store, v store.Version) (c Content, err error) {
	name := store.Base(v.URL)
	switch {
	case strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc"): // Hadoop's, of another file's bytes.
	case IsParquet(name):
		err = c.readParquet(ctx, s, v)
	case strings.Contains(name, ".json"), strings.Contains(name, ".crc"):
		err = c.readJSON(ctx, s, v)
	}
	return c, err
}

func (c *Content) readParquet(ctx context.Context, s store.Store, v store.Version) error {
	l := Log{tombstones: map[fileKey]*Remove{}}
	source := &watched{ReaderAt: store.VersionReader(ctx, s, v)}
	err := l.readParquet(ctx, io.NewSectionReader(source, 0, v.Size), func(a Action) {
		switch {
		case a.Add != nil:
			c.Files = append(c.Files, FileStats{Path: a.Add.Path, Stats: a.Add.Stats, Written: a.Add.ModificationTime})
		case a.Remove != nil:
			c.Files = append(c.Files, FileStats{Path: a.Remove.Path, Stats: a.Remove.Stats})
		case a.Metadata != nil:
			c.Metadata = append(c.Metadata, *a.Metadata)
		case a.Sidecar != nil:
			c.Sidecars = append(c.Sidecars, a.Sidecar.Path)
		}
	})
	if failed := errors.Join(source.err, ctx.Err()); failed != nil || err == nil {
		return failed
	}
	return damaged(v.URL, "is not a readable checkpoint")
}

func (c *Content) readJSON(ctx context.Context, s store.Store, v store.Version) error {
	data, err := store.GetVersion(ctx, s, v, MaxCommitBytes)
	if err != nil {
		return err
	}
	for in := json.NewDecoder(bytes.NewReader(data)); in.More(); {
		var line struct {
			Add, Remove, CDC *FileStats
			AllFiles         []FileStats // Of a checksum.
			Metadata         *Metadata
			Sidecar          *Sidecar
			CommitInfo       any
		}
		if in.Decode(&line) != nil {
			return damaged(v.URL, "is cut short or malformed")
		}
		c.Files = append(c.Files, line.AllFiles...)
		for _, f := range []*FileStats{line.Add, line.Remove, line.CDC} {
			if f != nil {
				c.Files = append(c.Files, *f)
			}
		}
		if line.Metadata != nil {
			c.Metadata = append(c.Metadata, *line.Metadata)
		}
		if line.Sidecar != nil {
			c.Sidecars = append(c.Sidecars, line.Sidecar.Path)
		}
		c.addPredicates(line.CommitInfo)
	}
	return nil
}

func (c *Content) addPredicates(commitInfo any) {
	info, _ := commitInfo.(map[string]any)
	parameters, _ := info["operationParameters"].(map[string]any)
	for key, value := range parameters {
		if strings.Contains(strings.ToLower(key), "predicate") {
			text, _ := json.Marshal(value) // It was read from JSON.
			c.Predicates = append(c.Predicates, string(text))
		}
	}
}
