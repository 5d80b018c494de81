package hudi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// statisticsIndexes are the parts of the metadata table that hold each column's least and greatest values. sneeze cannot
// read them, so the commit of a purge turns them off, and Hudi deletes them. The table's writers build them anew.
var statisticsIndexes = []string{"column_stats", "partition_stats"}

// storage implements table.Storage. Only Hudi's writer adds to the timeline, which holds no values. The base files that
// are no longer live are deleted as its cleaner would delete them, and that passes over a file which is gone.
type storage struct {
	table.NoMetadata
	*listing
	replacedAt map[timeline.FileGroup]string
	live       map[string]bool
	committed  map[string]timeline.File // By URL.
}

// Storage implements table.Table.
func (t *hudiTable) Storage(ctx context.Context, search table.Search) (table.Storage, error) {
	s := &storage{listing: t.listing, live: map[string]bool{}, committed: map[string]timeline.File{}}
	for _, path := range search.Erased.Paths() {
		if metaFields.Has(path[:1]) {
			return nil, table.Protected("Hudi keeps %s itself, and needs it. Take it out of erase.", path[0])
		}
	}
	live, err := t.listing.Files(ctx)
	for _, f := range live {
		s.live[f.URL] = true
	}
	for _, f := range t.listing.Versions() {
		if t.listing.Committed(f.Time) {
			s.committed[f.URL] = f
		}
	}
	return s, refuseTimeline(err)
}

// Folders implements table.Storage.
func (s *storage) Folders() []string { return []string{s.Location} }

// indexOf names the index of statistics that a URL is part of, if any.
func (s *storage) indexOf(url string) string {
	for _, index := range statisticsIndexes {
		if store.Within(url, store.Join(s.Location, timeline.Folder, "metadata", index)) {
			return index
		}
	}
	return ""
}

// Claim implements table.Storage.
func (s *storage) Claim(url string) table.Claim {
	switch {
	case s.live[url]:
		return table.Live
	case s.committed[url].URL != "" || s.indexOf(url) != "":
		return table.ByHistory
	}
	return table.ByPlace
}

// Inspect implements table.Storage. Log files hold rows in merge-on-read tables, and where changes are captured.
func (s *storage) Inspect(_ context.Context, v store.Version, _ *table.Manifest) (table.Content, error) {
	name := store.Base(v.URL)
	switch {
	case s.indexOf(v.URL) != "":
		return table.Suspect, nil
	case store.Within(v.URL, store.Join(s.Location, timeline.Folder)) && !strings.HasSuffix(name, ".parquet"):
		return table.Clean, nil
	case strings.HasPrefix(name, ".") && strings.Contains(name, ".log.") && !strings.HasSuffix(name, ".crc"):
		return table.Opaque, nil
	}
	return table.Data, nil
}

// Release implements table.Storage.
func (s *storage) Release(ctx context.Context, holders []store.Object) (r table.Release, err error) {
	if why := s.readOnlyReason(); why != nil {
		return r, why.Err()
	}
	var times []string
	for _, o := range holders {
		r.NeedsPurge = r.NeedsPurge || slices.Contains(s.Config.Indexes(), s.indexOf(o.URL))
		if f, ok := s.committed[o.URL]; ok {
			times = append(times, f.Time)
		}
	}
	if len(times) == 0 {
		return r, nil
	}
	if err := s.readReplacements(ctx); err != nil {
		return r, err
	}
	var kept []string
	for _, savepoint := range s.Savepoints() {
		if s.keepsAny(savepoint, holders) {
			kept = append(kept, savepoint)
		}
	}
	if len(kept) > 0 {
		return r, table.Protected("These savepoints keep files that hold an erased column: %s. Delete them (in Spark: "+
			"delete_savepoint).", evolution.JoinFirst(kept, namesShown))
	}
	r.TimeTravel = fmt.Sprintf("Time travel, incremental queries and rollbacks fail wherever they need a file that held the "+
		"values. Those were written by the commits from %s to %s.", slices.Min(times), slices.Max(times))
	return r, nil
}

// keepsAny reports whether some holder was the newest version of its file group at a savepoint, and was not replaced.
func (s *storage) keepsAny(savepoint string, holders []store.Object) bool {
	newest := map[timeline.FileGroup]timeline.File{}
	for _, f := range s.committed {
		if f.Time <= savepoint && f.Time > newest[f.FileGroup()].Time {
			newest[f.FileGroup()] = f
		}
	}
	return slices.ContainsFunc(holders, func(o store.Object) bool {
		f, ok := s.committed[o.URL]
		replaced, gone := s.replacedAt[f.FileGroup()]
		return ok && newest[f.FileGroup()].URL == o.URL && (!gone || replaced > savepoint)
	})
}

// readReplacements notes when each file group was taken out of the table.
func (s *storage) readReplacements(ctx context.Context) error {
	s.replacedAt = map[timeline.FileGroup]string{}
	for _, w := range s.Writes {
		if !w.Completed || !w.Replaces() || len(s.Savepoints()) == 0 {
			continue
		}
		commit, err := s.Commit(ctx, w)
		if err != nil {
			return refuseTimeline(err)
		}
		for group := range commit.ReplacedGroups() {
			s.replacedAt[group] = w.Time
		}
	}
	return nil
}

func (d *draft) dropsIndex(index string) bool {
	return d.plan.Purge != nil && slices.Contains(statisticsIndexes, index)
}
