package iceberg

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// cleanManifests is a Snapshot's Seen: the manifests, which never change, in which no file had drifted.
type cleanManifests struct {
	Version int             `json:"version"`
	Under   string          `json:"under"` // A digest of what they were judged by.
	Paths   map[string]bool `json:"paths"` // By their digests.
}

const seenVersion = 2

// findDrift looks for files that engines read as null where they hold values or are to be filled. A writer that
// loaded the table before a retype commits such files, and so does a rollback to a snapshot from before it.
func (s *source) findDrift(ctx context.Context, spec table.Spec, m *metadata, now *table.Snapshot, seen []byte) error {
	target := evolution.DriftTarget(spec.Spec, now.Observed.Columns)
	e := newExaminer(s, m, m.schema, m.history.Successors, m.mendedMappings(), &target)
	if e.idle() && len(m.schema.Identifiers) == 0 {
		return nil
	}
	list, err := s.manifests(ctx, m)
	if err != nil {
		return err
	}
	clean := cleanManifests{seenVersion, evolution.Digest([]any{m.schema.encode(), e.watched, e.successors, e.names.before}), map[string]bool{}}
	var before cleanManifests
	if json.Unmarshal(seen, &before) != nil || before.Version != clean.Version || before.Under != clean.Under {
		before.Paths = nil
	}
	for _, listed := range list {
		clean.Paths[evolution.Digest(listed.FilePath())] = true
	}
	c, err := s.read(ctx, slices.DeleteFunc(list, func(listed ice.ManifestFile) bool {
		return len(e.successors) == 0 && listed.ManifestContent() != ice.ManifestContentData || before.Paths[evolution.Digest(listed.FilePath())]
	}))
	if err != nil {
		return err
	}
	tasks, found, err := e.survey(ctx, c.all(), false)
	if err != nil {
		return err
	}
	i := 0
	for _, listed := range c {
		for _, entry := range listed.entries {
			found[i] = append(found[i], nullKeys(m.schema, entry.DataFile())...)
			if e.needs(tasks[i]) || len(found[i]) > 0 {
				delete(clean.Paths, evolution.Digest(listed.FilePath()))
			}
			i++
		}
	}
	now.Observed.Files, now.FooterCache = variants(now.Observed.Columns, tasks), encode(clean)
	for _, id := range e.movedNames {
		unread := []edit{{Path: m.schema.byID[id].Path, Stored: &schema.Type{Kind: schema.Void}}}
		now.Observed.Files = append(now.Observed.Files, evolution.Variant{Fields: variant(now.Observed.Columns, nil, unread),
			Example: "any file that is added without field ids"})
	}
	return found.report().Err()
}

// mendedMappings gives the name mapping as a repair would leave it. That differs if a column's name has another's id.
func (m *metadata) mendedMappings() mappings {
	mapping, _ := parseMapping(m.Properties) // Without one, a file that needs it is refused.
	mended := mappings{before: mapping, after: pointNames(mapping, m.schema.Fields)}
	if len(mended.moved(m.schema.Fields)) == 0 {
		mended.after = mapping
	}
	return mended
}

// nullKeys reports a data file that has nulls in an identifier field. A writer that loaded the table while the field
// was optional can commit one, and engines then answer IS NULL without reading it.
func nullKeys(s *tableSchema, f ice.DataFile) (refusals evolution.Refusals) {
	for _, id := range s.Identifiers {
		if f.ContentType() == ice.EntryContentData && f.NullValueCounts()[id] > 0 {
			refusals.Add(evolution.KeyColumn, "key_columns", "%s is a required identifier field, and is null in %s. Restart the "+
				"job that wrote it. Make the field optional (in Spark: DROP IDENTIFIER FIELDS, then DROP NOT NULL), correct those "+
				"rows, and apply again.", s.byID[id].Path, f.FilePath())
		}
	}
	return refusals
}

func variants(columns schema.Fields, tasks []*task) (out []evolution.Variant) {
	examples := map[string]*task{}
	for _, t := range tasks {
		if t == nil || len(t.edits) == 0 {
			continue
		}
		if key := evolution.Digest(t.edits); examples[key] == nil || t.object.URL < examples[key].object.URL {
			examples[key] = t
		}
	}
	for _, key := range slices.Sorted(maps.Keys(examples)) {
		out = append(out, evolution.Variant{Fields: variant(columns, nil, examples[key].edits), Example: examples[key].object.URL})
	}
	return out
}
