package iceberg

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// driftExaminer looks for files that engines read as null where they hold values or are to be filled. A writer that
// loaded the table before a retype commits such files, and so does a rollback to a snapshot from before it.
type driftExaminer struct{ *examiner }

// Examiner implements table.Table. It judges by the name mapping as a repair would leave it.
func (t *icebergTable) Examiner(target *evolution.Target) table.Examiner {
	return t.driftExaminer(target)
}

func (t *icebergTable) driftExaminer(target *evolution.Target) driftExaminer {
	m := t.base
	mapping, _ := parseMapping(m.Properties) // Without one, a file that needs it is refused.
	names := mappings{before: mapping, after: pointNames(mapping, m.schema.Fields)}
	if len(names.moved(m.schema.Fields)) == 0 {
		names.after = mapping
	}
	// The planner decides what becomes of a field that is stored in another form, so it must hear of every one.
	e := t.newExaminer(m, m.matcher(), names, target.ConvertingForms())
	e.newlyRequired = t.declaredRequired()
	return driftExaminer{e}
}

// describeDrift has a refresh read no manifest if no file can have drifted, and reports a name mapping that lags.
func (t *icebergTable) describeDrift(snapshot *table.Snapshot) {
	o := &snapshot.Observed
	e := t.driftExaminer(new(evolution.DriftTarget(t.spec.Spec, *o)))
	snapshot.SkipFiles = e.checksNothing() && len(e.schema.Identifiers) == 0
	snapshot.Partial, snapshot.SomeFiles = true, t.someFiles
	snapshot.Basis = evolution.Digest([]any{e.schema.encode(), e.watched, e.successors, e.names.before, e.newlyRequired})
	for _, id := range e.movedNames {
		unread := []edit{{Path: e.schema.byID[id].Path, Stored: &schema.Type{Kind: schema.Void}}}
		o.Files = append(o.Files, evolution.Variant{Fields: variant(o.Columns, nil, unread),
			Example: "any file that is added without field ids"})
	}
}

// someFiles reads only the oldest manifest that has a data file. Writers put the newest first in the list.
func (t *icebergTable) someFiles(ctx context.Context) ([]*table.File, error) {
	list, err := t.live.manifests(ctx, t.base)
	if err != nil {
		return nil, err
	}
	for _, listed := range slices.Backward(list) {
		m, err := t.live.manifest(ctx, listed)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(m.entries, isData); i >= 0 {
			return []*table.File{newFile(pathOf(m.entries[i]))}, nil
		}
	}
	return nil, nil
}

// Examine implements table.Examiner. It refuses a data file that has nulls in an identifier field. A writer that loaded
// the table while the field was optional can commit one, and engines then answer IS NULL without reading it.
func (e driftExaminer) Examine(ctx context.Context, f *table.File) (*table.Work, error) {
	entry := entryOf(f)
	for _, id := range e.schema.Identifiers {
		if isData(entry) && entry.DataFile().NullValueCounts()[id] > 0 {
			return nil, evolution.Refuse(evolution.KeyColumn, "key_columns", "%s is a required identifier field, and is null "+
				"in %s. Restart the job that wrote it. Make the field optional (in Spark: DROP IDENTIFIER FIELDS, then DROP "+
				"NOT NULL), correct those rows, and apply again.", e.schema.byID[id].Path, f.URL).Err()
		}
	}
	if e.clearedByManifest(entry) {
		return nil, nil
	}
	p, err := e.planFile(ctx, f)
	if err != nil {
		return nil, err
	}
	if len(p.edits) == 0 {
		return &table.Work{}, nil
	}
	drifted := evolution.Variant{Fields: variant(e.scope.Columns, nil, p.edits)}
	return &table.Work{Variant: drifted, Key: evolution.Digest(p.edits)}, nil
}
