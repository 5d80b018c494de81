package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/avro/ocf"

	"terraform.local/sneeze/internal/store"
)

// MaxCommitBytes bounds what is read of one commit.
const MaxCommitBytes = 256 << 20

const replaceCommit = "replacecommit"

// Commit is what a completed write says of itself.
type Commit struct {
	Operation string                 `json:"operationType"`
	Extra     map[string]string      `json:"extraMetadata"`
	Written   map[string][]WriteStat `json:"partitionToWriteStats"`
	Replaced  map[string][]string    `json:"partitionToReplaceFileIds"`
}

// WriteStat is one file of a commit.
type WriteStat struct {
	Path string `json:"path"` // Relative to the table.
}

// Commit reads a completed write, which is JSON up to table version 6 and Avro after it.
func (t *Table) Commit(ctx context.Context, i Instant) (Commit, error) {
	var c Commit
	data, _, err := t.store.Get(ctx, i.object.URL, MaxCommitBytes)
	switch {
	case errors.Is(err, store.ErrTooLarge):
		return c, damaged(i.object.URL, "is larger than 256 MiB")
	case err != nil || len(data) == 0:
		return c, err
	case bytes.HasPrefix(data, []byte("Obj\x01")):
		err = decodeAvro(data, &c)
	default:
		err = json.Unmarshal(data, &c)
	}
	if err != nil {
		return c, damaged(i.object.URL, "is not a commit")
	}
	return c, nil
}

func decodeAvro(data []byte, c *Commit) error {
	reader, err := ocf.NewReader(bytes.NewReader(data), ocf.WithMaxBlockBytes(MaxCommitBytes), ocf.WithMaxDecompressedBlockBytes(MaxCommitBytes))
	if err != nil {
		return err
	}
	var record any // A struct would need every field of the writer's, and those vary with its release.
	if err := errors.Join(reader.Decode(&record), reader.Close()); err != nil {
		return err
	}
	if data, err = json.Marshal(record); err != nil {
		return err
	}
	return json.Unmarshal(data, c)
}

// Schema returns the table's Avro schema: that of the last write that set one, or else the one it was created with.
// Table services repeat whichever schema they started from, so theirs counts only if there is no other.
func (t *Table) Schema(ctx context.Context) (string, error) {
	writes := slices.DeleteFunc(slices.Clone(t.Writes), func(w Instant) bool { return !w.Completed })
	slices.SortFunc(writes, func(a, b Instant) int { return strings.Compare(b.order, a.order) })
	repeated := ""
	for _, w := range writes {
		c, err := t.Commit(ctx, w)
		switch text := c.Extra["schema"]; {
		case err != nil:
			return "", err
		case !strings.HasPrefix(strings.TrimSpace(text), "{"):
		case !slices.Contains([]string{"CLUSTER", "COMPACT", "LOG_COMPACT", "INDEX"}, strings.ToUpper(c.Operation)):
			return text, nil
		case repeated == "":
			repeated = text
		}
	}
	for _, text := range []string{repeated, t.Config["hoodie.table.create.schema"]} {
		if text != "" {
			return text, nil
		}
	}
	return "", damaged(t.Location, "has no commit that gives a schema")
}
