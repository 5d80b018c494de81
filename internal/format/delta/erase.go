package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// storage implements table.Storage. Values are in data files and files of changes, and in the log's statistics and
// predicates.
type storage struct {
	*fieldHistory
	table   *deltaTable
	erased  evolution.ErasedColumns
	memo    *table.Memo
	objects []store.Object // Of the log.
	live    map[string]bool
	// named has each file that the log names, with the last version whose commit does.
	named map[string]int64
	// firstNamed has the first version that names each.
	firstNamed map[string]int64
	// past is read only if another tool has dropped an erased column.
	past []pastDefinition
	// sidecars has the names of those of each checkpoint, by its URL.
	sidecars map[string][]string
}

// Storage implements table.Table.
func (t *deltaTable) Storage(ctx context.Context, search table.Search) (_ table.Storage, err error) {
	erased, backups := search.Erased, search.Backups
	s := &storage{fieldHistory: &fieldHistory{now: t.definition, backups: map[string]*definition{}}, table: t, erased: erased,
		memo: search.Memo, live: map[string]bool{}, named: map[string]int64{}, firstNamed: map[string]int64{},
		sidecars: map[string][]string{}}
	for _, add := range t.log.Files() {
		s.live[s.urlOf(add.Path)] = true
	}
	if s.objects, err = t.log.Objects(ctx); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(erased, func(c *evolution.ErasedColumn) bool { return len(c.OutsideDrops) > 0 }) {
		if s.past, err = t.pastDefinitions(ctx, s.memo); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	definitions := make([][]deltalog.Metadata, len(s.objects))
	err = t.env.Each(ctx, len(s.objects), func(ctx context.Context, i int) error {
		o := s.objects[i]
		content, err := s.table.logContent(ctx, s.memo, store.Version{Object: o, Current: true})
		if errors.Is(err, deltalog.ErrDamaged) || errors.Is(err, store.ErrArchived) || store.Moved(err) {
			return nil // Inspect meets it again.
		}
		mu.Lock()
		defer mu.Unlock()
		definitions[i] = content.Metadata
		s.noteNames(o, content)
		return err
	})
	for _, m := range slices.Backward(slices.Concat(definitions...)) {
		s.add(m)
	}
	for _, b := range slices.Backward(backups) {
		s.addBackup(b)
	}
	return s, err
}

func (t *deltaTable) logContent(ctx context.Context, memo *table.Memo, v store.Version) (deltalog.Content, error) {
	read := func() (deltalog.Content, error) { return deltalog.ReadContent(ctx, t.env.Store, v) }
	return table.Remember(memo, v.Object, read)
}

// noteNames passes over a temporary copy of a commit, which may be one that is yet to be made, or has lost a race.
func (s *storage) noteNames(o store.Object, content deltalog.Content) {
	part, versioned := s.table.log.PartOf(o)
	if !versioned && store.Base(store.Dir(o.URL)) != "_sidecars" || part.First > s.table.log.Version {
		return
	}
	for _, f := range content.Files {
		url := s.urlOf(f.Path)
		s.named[url] = max(s.named[url], 0)
		if first, known := s.firstNamed[url]; versioned && (!known || part.Last < first) {
			s.firstNamed[url] = part.Last
		}
		if part.Commits {
			s.named[url] = max(s.named[url], part.Last)
		}
	}
	for _, sidecar := range content.Sidecars {
		s.sidecars[o.URL] = append(s.sidecars[o.URL], store.Base(sidecar))
	}
}

// urlOf gives "" for a path that sneeze cannot reach.
func (s *storage) urlOf(path string) string {
	url, _ := deltalog.Resolve(s.table.log.Location, path)
	return url
}

// Folders implements table.Storage.
func (s *storage) Folders() []string { return []string{s.table.log.Location} }

// Elsewhere implements table.Storage.
func (s *storage) Elsewhere() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.named)), func(url string) bool {
		return url == "" || store.Within(url, s.table.log.Location)
	})
}

// Claim implements table.Storage.
func (s *storage) Claim(url string) table.Claim {
	_, named := s.named[url]
	switch {
	case s.live[url]:
		return table.Live
	case named || s.table.log.Holds(url):
		return table.ByHistory
	case !store.Within(url, s.table.log.Location):
		return table.Unclaimed
	case strings.HasSuffix(url, ".sneeze.parquet"):
		return table.ByName
	}
	return table.ByPlace
}

// word is a name in a predicate, plain or in backticks.
var word = regexp.MustCompile("`([^`]+)`|([\\pL_][\\pL\\pN_]*)")

// Inspect implements table.Storage.
func (s *storage) Inspect(ctx context.Context, v store.Version, backup *table.Manifest) (table.Content, error) {
	if !deltalog.InLog(v.URL) {
		return table.Data, nil
	}
	content, err := s.table.logContent(ctx, s.memo, v)
	if errors.Is(err, deltalog.ErrDamaged) { // The table has been read without it.
		return table.Suspect, nil
	}
	if err != nil {
		return table.Clean, err
	}
	for _, f := range content.Files {
		if len(s.matchStatistics(parseStatistics(f.Stats), f, backup)) > 0 {
			return table.Holds, nil
		}
	}
	if typed, err := s.holdsTypedStatistics(ctx, v, backup); err != nil || typed {
		return table.Holds, err
	}
	for _, predicate := range content.Predicates {
		for _, match := range word.FindAllStringSubmatch(predicate, -1) {
			if s.erased.MayMean(match[1]+match[2], v.Modified) {
				return table.Suspect, nil
			}
		}
	}
	return table.Clean, nil
}

func (s *storage) matchStatistics(stats object, f deltalog.FileStats, backup *table.Manifest) []evolution.Match {
	var written time.Time
	if f.Written > 0 {
		written = time.UnixMilli(f.Written)
	}
	fields := boundedFields(stats)
	if backup == nil && s.live[s.urlOf(f.Path)] {
		return s.erased.InLiveFile(s.identify(fields, noIDs(fields), nil))
	}
	return s.match(fields, written, backup)
}

func (s *storage) match(fields schema.Fields, written time.Time, backup *table.Manifest) []evolution.Match {
	stored := s.identify(fields, noIDs(fields), backup)
	if backup != nil {
		return s.erased.InBackup(stored, backup.ID, backup.Taken)
	}
	return s.erased.InOldFile(stored, written)
}

// holdsTypedStatistics goes by a checkpoint's schema, in which each column's bounds are a column.
func (s *storage) holdsTypedStatistics(ctx context.Context, v store.Version, backup *table.Manifest) (bool, error) {
	if !deltalog.IsParquet(v.URL) || path.Ext(v.URL) == ".crc" {
		return false, nil
	}
	summary, err := new(splice.Inspector).Inspect(store.VersionReader(ctx, s.table.env.Store, v), v.Size)
	for _, action := range []string{"add", "remove"} {
		for _, kind := range []string{minValues, maxValues} {
			bounds, _ := summary.Fields.Find(schema.Path{action, "stats_parsed", kind})
			if len(s.match(bounds.Type.Fields, v.Modified, backup)) > 0 {
				return true, nil
			}
		}
	}
	return false, err
}

// eraseStatistics reports whether a file's action had any of the erased fields.
func (s *storage) eraseStatistics(add *deltalog.Add, backup *table.Manifest) bool {
	stats := parseStatistics(add.Stats)
	matches := s.matchStatistics(stats, deltalog.FileStats{Path: add.Path, Written: add.ModificationTime}, backup)
	if len(matches) > 0 {
		add.Stats = withoutStatistics(stats, matches)
	}
	return len(matches) > 0
}

// EraseDetails implements table.Storage.
func (s *storage) EraseDetails(m *table.Manifest) (held bool) {
	var saved details
	if json.Unmarshal(m.Details, &saved) != nil {
		return false
	}
	for i := range saved.Files {
		held = s.eraseStatistics(&saved.Files[i], m) || held
	}
	if held {
		m.Details, _ = json.Marshal(saved) // It was read from JSON.
	}
	return held
}

// EraseBackup implements table.Storage. It edits the one commit of the backup's own log, by which backup.table is read.
func (s *storage) EraseBackup(ctx context.Context, m *table.Manifest, objects []store.Object) error {
	url := store.Join(m.Folder, "_delta_log", "00000000000000000000.json")
	data, old, err := s.table.env.Store.Get(ctx, url, deltalog.MaxCommitBytes)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	var edited []byte
	for line := range bytes.Lines(data) {
		var a deltalog.Action
		if json.Unmarshal(line, &a) == nil && a.Add != nil {
			s.eraseStatistics(a.Add, m)
			copied, _ := deltalog.Resolve(m.Folder, a.Add.Path)
			if o, ok := store.Find(objects, copied); ok {
				a.Add.Size = o.Size
			}
			line, _ = json.Marshal(a) // It was read from JSON.
			line = append(line, '\n')
		}
		edited = append(edited, line...)
	}
	if bytes.Equal(edited, data) {
		return nil
	}
	_, err = store.PutOnce(ctx, s.table.env.Store, store.Target{URL: url, Replace: old.Version, Like: &old}, edited)
	return err
}
