package iceberg

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// OutsideDrops implements table.OutsideDropFinder. Only a table with a name mapping has files that ids do not explain.
func (t *icebergTable) OutsideDrops(ctx context.Context, paths []schema.Path, _ *table.Memo) (drops []evolution.OutsideDrop, err error) {
	if t.base.Properties[mappingProperty] == "" {
		return nil, nil
	}
	var past []*metadata
	for _, path := range paths {
		for _, id := range t.base.droppedIDs(path) {
			if past == nil {
				if past, err = t.pastMetadata(ctx); err != nil {
					return nil, err
				}
			}
			if drop, outside := outsideDrop(past, path, id); outside {
				drops = append(drops, drop)
			}
		}
	}
	return drops, nil
}

// droppedIDs gives the ids that a path has had in any schema, and whose values have gone on under no other.
func (m *metadata) droppedIDs(path schema.Path) (ids []int) {
	for _, text := range m.Schemas {
		s, err := parseSchema(text)
		if err != nil {
			continue
		}
		s.Fields.walk(nil, func(f field, p schema.Path) {
			last, lives := successor(m.history.Successors, f.ID, m.schema)
			if p.Equal(path) && !lives && !slices.Contains(ids, last) {
				ids = append(ids, last)
			}
		})
	}
	return ids
}

// pastMetadata gives the files of the log that are left, oldest first, and then the current one.
func (t *icebergTable) pastMetadata(ctx context.Context) ([]*metadata, error) {
	past := make([]*metadata, len(t.base.Log))
	err := t.env.Each(ctx, len(past), func(ctx context.Context, i int) error {
		m, err := t.live.metadata(ctx, t.base.Log[i].File)
		if table.IsRefusal(err) { // Writers delete old metadata files.
			return nil
		}
		if err == nil && m.UUID == t.base.UUID {
			past[i] = m
		}
		return err
	})
	return append(slices.DeleteFunc(past, func(m *metadata) bool { return m == nil }), t.base), err
}

// outsideDrop dates a drop by the first metadata from which on the id is missing. It is not ok if sneeze made it.
func outsideDrop(past []*metadata, path schema.Path, id int) (_ evolution.OutsideDrop, ok bool) {
	first := len(past) - 1
	for first > 0 && !past[first-1].schema.has(id) {
		first--
	}
	var before evolution.History
	if first > 0 {
		before = past[first-1].events()
	}
	after := past[first].events()
	own := slices.ContainsFunc(after.DropsOf(path), func(event string) bool {
		_, earlier := before.Find(event)
		return !earlier
	})
	// A rename that came before sneeze's own drop leaves the id under this path in an older schema.
	renamed := first > 0 && !past[first-1].schema.byID[id].Path.Equal(path)
	at := time.UnixMilli(past[first].LastUpdated).UTC()
	return evolution.OutsideDrop{Path: path, ID: int64(id), Time: at, After: before.Latest()}, !own && !renamed
}

func (m *metadata) events() evolution.History {
	h, _ := evolution.ParseHistory(m.history.Parameters[table.HistoryParameter]) // A damaged one names nothing.
	return h
}

// fileAges has, for one erased path, the URLs of the files that the table had while that meant the erased column, and of
// those that it had while it meant another.
type fileAges struct{ predating, later map[string]bool }

// dateFiles goes by the schemas of the snapshots that name the files and, since those expire, by the ids that a live file's
// metrics are of.
func (s *storage) dateFiles(paths []schema.Path) {
	s.ages = map[string]fileAges{}
	if s.base.Properties[mappingProperty] == "" {
		return
	}
	for _, path := range paths {
		ids := slices.DeleteFunc(s.base.droppedIDs(path), func(id int) bool { return !s.ids[""][id] })
		hasLater := func(then *tableSchema) bool {
			f, found := then.Fields.find(path)
			return found && !s.ids[""][f.ID]
		}
		ages := fileAges{predating: s.filesUnder(func(then *tableSchema) bool { return slices.ContainsFunc(ids, then.has) }, false),
			later: s.filesUnder(hasLater, true)}
		for _, e := range s.current.data() {
			url, _ := locate(pathOf(e))
			ages.predating[url] = ages.predating[url] || slices.ContainsFunc(ids, func(id int) bool { return hasMetrics(e.DataFile(), id) })
			ages.later[url] = true
		}
		s.ages[path.String()] = ages
	}
}

// filesUnder gives the files of the snapshots whose schemas a test picks. With their parents', it also has those that such
// a snapshot removed.
func (s *storage) filesUnder(picks func(*tableSchema) bool, withParents bool) map[string]bool {
	var snapshots []struct {
		ID     int64  `json:"snapshot-id"`
		Parent *int64 `json:"parent-snapshot-id"`
		Schema *int   `json:"schema-id"`
		List   string `json:"manifest-list"`
	}
	_ = json.Unmarshal(s.base.document["snapshots"], &snapshots) // What is not a list is a list of nothing.
	schemas, picked, manifests, files := map[int]bool{}, map[int64]bool{}, map[string]bool{}, map[string]bool{}
	for _, text := range s.base.Schemas {
		then, err := parseSchema(text)
		schemas[schemaID(text)] = err == nil && picks(then)
	}
	for _, snapshot := range snapshots {
		if snapshot.Schema == nil || !schemas[*snapshot.Schema] {
			continue
		}
		picked[snapshot.ID] = true
		if withParents && snapshot.Parent != nil {
			picked[*snapshot.Parent] = true
		}
	}
	for _, snapshot := range snapshots {
		if list, _ := locate(snapshot.List); picked[snapshot.ID] {
			for _, manifest := range s.lists[list] {
				manifests[manifest] = true
			}
		}
	}
	for manifest := range manifests {
		for _, url := range s.files[manifest] {
			files[url] = true
		}
	}
	return files
}

// PredatesDrop implements table.FileDater.
func (s *storage) PredatesDrop(url string, path schema.Path) bool {
	return s.ages[path.String()].predating[url]
}

// MetLaterColumn implements table.FileDater.
func (s *storage) MetLaterColumn(url string, path schema.Path) bool {
	return s.ages[path.String()].later[url]
}
