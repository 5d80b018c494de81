package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/magiconair/properties"

	"terraform.local/sneeze/internal/store"
)

const maxConfigBytes = 8 << 20

// Config is a table's hoodie.properties.
type Config map[string]string

// readConfig falls back on the copy that Hudi keeps while it replaces the file.
func readConfig(ctx context.Context, s store.Store, location string) (Config, error) {
	url := store.Join(location, Folder, "hoodie.properties")
	data, _, err := s.Get(ctx, url, maxConfigBytes)
	if errors.Is(err, store.ErrNotFound) {
		data, _, err = s.Get(ctx, url+".backup", maxConfigBytes)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, fmt.Errorf("%w at %s", ErrNoTable, location)
	case errors.Is(err, store.ErrTooLarge):
		return nil, damaged(url, "is larger than 8 MiB")
	case err != nil:
		return nil, err
	}
	parsed, err := (&properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}).LoadBytes(data)
	if err != nil || parsed.GetString("hoodie.table.name", "") == "" {
		return nil, damaged(url, "does not define a table")
	}
	c := Config(parsed.Map())
	return c, c.check()
}

func (c Config) check() error {
	if !slices.Contains([]string{"6", "8", "9"}, c.Version()) {
		return fmt.Errorf("%w: its table version is %q, and sneeze reads 6, 8 and 9", ErrUnsupported, c.Version())
	}
	for key, want := range map[string]string{"hoodie.table.base.file.format": "PARQUET", "hoodie.table.format": "native",
		"hoodie.table.multiple.base.file.formats.enable": "false", "hoodie.bootstrap.base.path": ""} {
		if !strings.EqualFold(cmp.Or(c[key], want), want) {
			return fmt.Errorf("%w: it sets %s to %q", ErrUnsupported, key, c[key])
		}
	}
	return nil
}

// Version is the table version.
func (c Config) Version() string { return strings.TrimSpace(c["hoodie.table.version"]) }

// TimeZone is that of the times on the timeline: UTC, or LOCAL for each writer's own.
func (c Config) TimeZone() string {
	if c.Is("hoodie.table.timeline.timezone", "UTC") {
		return "UTC"
	}
	return "LOCAL"
}

// MergeOnRead reports whether rows may be in log files.
func (c Config) MergeOnRead() bool { return c.Is("hoodie.table.type", "MERGE_ON_READ") }

// Is reports whether a setting has a value, in any letter case.
func (c Config) Is(key, value string) bool {
	return strings.EqualFold(strings.TrimSpace(c[key]), value)
}

// RecordKeys are the fields that record keys are made from.
func (c Config) RecordKeys() []string { return c.list("hoodie.table.recordkey.fields") }

// PartitionFields are the fields that partition paths are made from.
func (c Config) PartitionFields() []string { return c.list("hoodie.table.partition.fields") }

// OrderingFields decide which of two rows with one key wins.
func (c Config) OrderingFields() []string {
	return slices.Concat(c.list("hoodie.table.ordering.fields"), c.list("hoodie.table.precombine.field"))
}

// Indexes are the partitions of the metadata table, those that are being built included.
func (c Config) Indexes() []string {
	return slices.Concat(c.list("hoodie.table.metadata.partitions"), c.list("hoodie.table.metadata.partitions.inflight"))
}

// list leaves out the kind that follows a partition field, as in "day:TIMESTAMP".
func (c Config) list(key string) (names []string) {
	for item := range strings.SplitSeq(c[key], ",") {
		if name, _, _ := strings.Cut(strings.TrimSpace(item), ":"); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c Config) timelinePath() string {
	if c.Version() == "6" {
		return ""
	}
	return cmp.Or(c["hoodie.timeline.path"], "timeline")
}
