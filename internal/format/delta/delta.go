// Package delta keeps Delta Lake tables. The log is the truth about a table: each change is one commit to it, and the
// catalog's entry is a copy that is updated afterwards. No file is changed in place.
package delta

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Format implements table.Format and table.Repointer.
type Format struct {
	env *table.Env
	// Sleep waits out reader_grace.
	Sleep func(context.Context, time.Duration) error
}

// New returns the format.
func New(env *table.Env) *Format { return &Format{env: env, Sleep: lease.Sleep} }

// Load implements table.Format.
func (f *Format) Load(ctx context.Context, s table.Spec, entry catalog.Table) (table.Table, error) {
	location, err := store.Clean(locationOf(entry))
	if err != nil {
		return nil, unreadable(s, entry, evolution.Refuse(evolution.UnsupportedTable, "location", "The location of %s cannot "+
			"be used: %v.", s.Table, err).Err())
	}
	t := f.newTable(s, &entry)
	if err := t.read(ctx, location); err != nil {
		return nil, unreadable(s, entry, err)
	}
	return t, nil
}

// LoadAt implements table.Repointer.
func (f *Format) LoadAt(ctx context.Context, s table.Spec, entry catalog.Table) (table.Table, error) {
	t := f.newTable(s, &entry)
	t.repoints = true
	err := t.read(ctx, s.Location)
	if errors.Is(err, deltalog.ErrNoLog) {
		return nil, nil
	}
	return t, err
}

// New implements table.Format.
func (f *Format) New(ctx context.Context, s table.Spec) (table.Table, bool, error) {
	t := f.newTable(s, nil)
	err := t.read(ctx, s.Location)
	if !errors.Is(err, deltalog.ErrNoLog) {
		return t, true, err
	}
	if err := f.checkEmpty(ctx, s.Location); err != nil {
		return nil, false, err
	}
	t.log = deltalog.New(f.env.Store, s.Location)
	t.definition, err = f.emptyDefinition()
	return t, false, err
}

// emptyDefinition has the lowest protocol that every Delta writer sets by default.
func (f *Format) emptyDefinition() (*definition, error) {
	return define(deltalog.Protocol{Reader: 1, Writer: 2}, deltalog.Metadata{
		ID:          uuid.NewString(),
		Format:      deltalog.FileFormat{Provider: table.Parquet},
		Schema:      emptySchema,
		CreatedTime: new(f.env.Now().UnixMilli()),
	})
}

func (f *Format) checkEmpty(ctx context.Context, location string) error {
	objects, err := f.env.Store.List(ctx, location)
	if err != nil {
		return err
	}
	for _, o := range objects {
		relative, _ := store.Rel(location, o.URL)
		owner, owned := layout.Owner(relative)
		if owned && owner != table.Delta || layout.Data(location, o) {
			return evolution.Refuse(evolution.FormatMismatch, "format", "%s has no Delta log but holds files, such as %s, "+
				"which a new table would not show and its VACUUM would delete. Declare their own format, which a later "+
				"apply can convert, or choose an empty folder.", location, relative).Err()
		}
	}
	return nil
}

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, entry *catalog.Table) ([]string, error) {
	t := f.newTable(s, entry)
	err := t.read(ctx, s.Location)
	if errors.Is(err, deltalog.ErrNoLog) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	files, err := t.Files(ctx)
	return table.URLs(files), err
}

// unreadable describes a table whose log cannot be read by its entry alone, and says why.
func unreadable(s table.Spec, entry catalog.Table, cause error) error {
	located := entry.Clone()
	located.Storage.Location = locationOf(entry)
	o := table.Describe(located, table.Delta)
	if !listsColumns(entry) || len(entry.PartitionKeys) != len(s.PartitionKeys) {
		o.Columns, o.PartitionKeys = s.Columns, s.PartitionKeys
	}
	switch {
	case errors.Is(cause, deltalog.ErrNoLog): // It blocks no change of the entry, so that the table can be repointed.
		o.FileProblems.Add(evolution.UnreadableFile, "location", "There is no Delta log at %s. If the table has moved, "+
			"point location at it; if it is gone, remove it from the catalog.", o.Location)
		cause = o.FileProblems
	case errors.Is(cause, store.ErrDenied):
		o.Blockers.Add(evolution.AccessDenied, "location", "The Delta log of %s, which holds its schema, cannot be read: "+
			"%v. Let this role list and read it.", s.Table, cause)
	case !errors.As(cause, &o.Blockers):
		return cause
	}
	return &table.Unreadable{Snapshot: table.Snapshot{Entry: located, Observed: o}, Cause: cause}
}
