package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// LoadPlan is a load as it is shown. It is kept in private state. Nothing in this file writes.
type LoadPlan struct {
	// Counts is nil if the table is yet to be changed, or created over stored rows, so that only the apply can compare the rows.
	Counts *evolution.RowCounts `json:"counts"`
	// Rewritten are the stored files that the load replaces or removes.
	Rewritten table.Amount `json:"rewritten"`
	Notes     []string     `json:"notes,omitempty"`
	// Moved means that the apply records the new paths of source files, also if it adds no row.
	Moved bool `json:"moved,omitempty"`
	// BackupID is that of a backup which the load has taken since its PriorLoad, in an apply that was killed.
	BackupID string `json:"backup_id,omitempty"`
}

// Empty reports whether an apply is known to have nothing to do.
func (p LoadPlan) Empty() bool { return p.Counts != nil && p.Counts.Empty() && !p.Moved }

// CompareRows tries a load against the table as it is now.
func (e Engine) CompareRows(ctx context.Context, l Load) (LoadPlan, error) {
	op, err := e.openLoad(ctx, l)
	if err != nil {
		return LoadPlan{}, err
	}
	if err := op.draftLoad(ctx); err != nil {
		return LoadPlan{}, err
	}
	declared := op.loading.declared
	e.loads.of(l.ID).noteKeys(l.Spec, declared.KeySet())
	p := LoadPlan{Counts: &evolution.RowCounts{}, Notes: declared.Warnings}
	c, err := op.loadChangeset(ctx)
	if errors.Is(err, errNothingToLoad) {
		p.BackupID, err = op.unreportedBackup(ctx)
		return p, err
	}
	if err == nil {
		err = op.preflight(ctx, c)
	}
	if err != nil {
		return LoadPlan{}, err
	}
	p.Moved = declared.Moved
	p.Counts, p.Notes = &op.loading.diff.Counts, slices.Concat(declared.Warnings, declared.Notes, op.notes)
	for _, f := range c.Removed {
		p.Rewritten.Add(f.Size)
	}
	return p, nil
}

// PlanLoad plans a load. Refreshed is what CompareRows gave for this very configuration at the last refresh, or nil. It
// is shown again, so that the plan comes out the same at apply, unless this process changes the table.
func (e Engine) PlanLoad(ctx context.Context, l Load, refreshed *LoadPlan) (p LoadPlan, err error) {
	refusals := append(l.Validate(), l.CheckAfter(l.Prior.Spec)...)
	for _, source := range l.Sources {
		refusals = append(refusals, e.CheckLocation("sources", source)...)
	}
	if l.Backup != nil {
		refusals = append(refusals, e.CheckLocation("backup.location", l.Backup.Location)...)
	}
	if len(refusals) > 0 {
		return p, refusals
	}
	loads := e.loads.of(l.ID)
	switch expected, changed := loads.state(); {
	case expected != nil:
		p, err = e.planAhead(ctx, l, *expected)
	case refreshed != nil && !changed:
		p = *refreshed
	default:
		p, err = e.CompareRows(ctx, l)
	}
	if errors.Is(err, catalog.ErrNotFound) {
		p.Notes, err = []string{fmt.Sprintf("%s does not exist yet. Apply fails unless it creates that first.", l.ID)}, nil
	}
	if err != nil {
		return p, err
	}
	return p, loads.claim(l)
}

// planAhead checks the declared rows against the columns that the same apply gives the table, where those are known.
func (e Engine) planAhead(ctx context.Context, l Load, expected expectation) (p LoadPlan, err error) {
	if err := checkLoadFormat(expected.spec); err != nil {
		return p, err
	}
	target := expected.plan.Target
	p.Notes = []string{"The table is created or changed by the same apply, so the rows are compared and counted after that."}
	if l.MayLose() && l.Backup == nil && !target.Creating {
		p.Notes = append(p.Notes, "No backup is set, so the load is refused then if it would overwrite or remove a row.")
	}
	// A stored table that a creation takes over has more columns than its plan, and only the table knows its loaded files.
	takesOver := target.Creating && expected.plan.Has(evolution.Retain)
	if len(target.Columns) == 0 || takesOver || l.ByFile() && !target.Creating {
		return p, nil
	}
	layout := &table.RowLayout{Fields: slices.Concat(target.Columns, target.PartitionKeys), OneFile: expected.spec.Format == table.Parquet}
	layout.Stored = splice.Columns(layout.Fields)
	for i, f := range layout.Fields {
		layout.Stored[i].Required = expected.spec.Required[strings.ToLower(f.Name)]
	}
	layout.Partition = func([]*string) (table.Partition, error) { return table.Partition{}, nil }
	declared, err := rows.Open(ctx, e.Env, l.Spec, l.ID.String(), layout, nil)
	if err != nil {
		return p, err
	}
	e.loads.of(l.ID).noteKeys(l.Spec, declared.KeySet())
	if target.Creating && e.startsEmpty(ctx, expected.spec) {
		p.Counts, p.Notes = &evolution.RowCounts{Insert: declared.Count()}, slices.Concat(declared.Warnings, declared.Notes)
		return p, nil
	}
	checked := fmt.Sprintf("Declared rows, all of which fit the planned columns: %d.", declared.Count())
	p.Notes = slices.Concat(p.Notes, []string{checked}, declared.Warnings, declared.Notes)
	return p, nil
}

// startsEmpty reports whether a new table is sure to find no rows at its location.
func (e Engine) startsEmpty(ctx context.Context, s table.Spec) bool {
	if s.Location == "" { // The catalog chooses a new one.
		return true
	}
	lister, ok := e.Formats[s.Format].(table.FileLister)
	if !ok {
		return false
	}
	files, err := lister.DataFiles(ctx, s, nil)
	return err == nil && len(files) == 0
}
