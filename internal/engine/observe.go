package engine

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// observeTable compares an entry of the catalog with what lies under it, and writes nothing. FooterCache is the FooterCache of an
// earlier Snapshot, or nil.
func (e Engine) observeTable(ctx context.Context, format table.Format, s table.Spec, entry catalog.Table, cached []byte) (table.Snapshot, error) {
	t, err := format.Load(ctx, s, entry)
	if unreadable := new(table.Unreadable); errors.As(err, &unreadable) {
		return unreadable.Snapshot, nil
	}
	if err != nil {
		return table.Snapshot{}, err
	}
	snapshot, err := t.Describe(ctx)
	if err != nil {
		return snapshot, err
	}
	if mark, marked := markOf(entry); marked {
		snapshot.Observed.Open = append(snapshot.Observed.Open, evolution.OpenMigration{ID: mark.ID, Subject: evolution.Conversion})
	}
	if err := e.observeConverted(ctx, s, t, &snapshot); err != nil {
		return snapshot, err
	}
	if err := e.observeErasures(ctx, s, t, &snapshot); err != nil {
		return snapshot, err
	}
	err = e.findDrift(ctx, s, t, &snapshot, cached)
	return snapshot, err
}

// findDrift adds what the data files hold to a snapshot.
func (e Engine) findDrift(ctx context.Context, s table.Spec, t table.Table, snapshot *table.Snapshot, cached []byte) error {
	o := &snapshot.Observed
	if s.Policy.OnFileDrift == evolution.IgnoreDrift || snapshot.SkipFiles || len(o.Blockers) > 0 {
		return nil
	}
	err := e.examineFiles(ctx, s, t, snapshot, cached)
	var refusals evolution.Refusals
	switch {
	case errors.Is(err, store.ErrDenied):
		o.FileProblems.Add(evolution.AccessDenied, "evolution.on_file_drift", "The files of %s cannot be read: %v. Let this "+
			"role list and read them, or set on_file_drift = \"ignore\" to leave them unchecked.", s.Table, err)
	case errors.As(err, &refusals):
		o.FileProblems = append(o.FileProblems, refusals...)
	default:
		return err
	}
	return nil
}

func (e Engine) examineFiles(ctx context.Context, s table.Spec, t table.Table, snapshot *table.Snapshot, cached []byte) error {
	files, err := t.Files(ctx)
	if err != nil {
		return err
	}
	o := &snapshot.Observed
	target := evolution.DriftTarget(s.Spec, *o)
	target.PartitionKeys = o.PartitionKeys
	o.Globs, o.AllFiles = target.Globs(), !snapshot.Partial
	snapshot.SomeFiles = func(context.Context) ([]*table.File, error) { return files, nil }
	basis := evolution.Digest([]any{target, o.Location, snapshot.Basis})
	return e.variants(ctx, t.Examiner(&target), basis, files, snapshot, cached)
}
