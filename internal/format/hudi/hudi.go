// Package hudi keeps Apache Hudi tables. The timeline is the truth about a table, and is read here. Only Hudi's own
// writer, in a Spark job, adds to it: one commit for each change. The catalog's entry is updated afterwards.
package hudi

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Format implements table.Format and table.Repointer.
type Format struct {
	env *table.Env
	// Timing is that of the journal's lease. Its Sleep also waits out reader_grace.
	Timing lease.Timing
	// Poll is the time between two looks at whether a job is ready to commit.
	Poll time.Duration
}

// New returns the format.
func New(env *table.Env) *Format {
	return &Format{env: env, Timing: lease.Timing{Term: 15 * time.Second, Sleep: lease.Sleep}, Poll: 5 * time.Second}
}

// Load implements table.Format.
func (f *Format) Load(ctx context.Context, s table.Spec, entry catalog.Table) (table.Table, error) {
	location, err := store.Clean(entry.Storage.Location)
	if err != nil {
		return nil, unreadable(s, entry, evolution.Refuse(evolution.UnsupportedTable, "location", "The location of %s "+
			"cannot be used: %v.", s.Table, err).Err())
	}
	t, err := f.open(ctx, s, entry, location)
	if err != nil {
		return nil, unreadable(s, entry, err)
	}
	return t, nil
}

// LoadAt implements table.Repointer.
func (f *Format) LoadAt(ctx context.Context, s table.Spec, entry catalog.Table) (table.Table, error) {
	t, err := f.open(ctx, s, entry, s.Location)
	if errors.As(err, new(noTableError)) {
		return nil, nil
	}
	return t, err
}

// New implements table.Format. Only Hudi's first write makes a table, so there must be one at the location.
func (f *Format) New(ctx context.Context, s table.Spec) (table.Table, bool, error) {
	t, err := f.open(ctx, s, table.NewEntry(s), s.Location)
	if err != nil {
		return nil, false, err
	}
	fields, declared := t.listing.Config.PartitionFields(), s.PartitionKeys.Names()
	if !slices.EqualFunc(fields, declared, schema.SameName) {
		return nil, false, evolution.Refuse(evolution.PartitionKeys, "partition_keys", "The Hudi table at %s is "+
			"partitioned by %v, and the configuration says %v. Declare its own fields, in their order.",
			s.Location, fields, declared).Err()
	}
	return t, true, nil
}

func (f *Format) open(ctx context.Context, s table.Spec, entry catalog.Table, location string) (*hudiTable, error) {
	l, err := f.read(ctx, location)
	t := &hudiTable{Format: f, env: f.env, spec: s, listing: l, files: map[string]*table.File{}}
	t.setEntry(entry)
	return t, err
}

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, _ *catalog.Table) ([]string, error) {
	t, err := f.open(ctx, s, catalog.Table{}, s.Location)
	if err != nil {
		return nil, err
	}
	files, err := t.Files(ctx)
	return table.URLs(files), err
}

// unreadable describes a table whose timeline cannot be read by its entry alone, and says why.
func unreadable(s table.Spec, entry catalog.Table, cause error) error {
	o := table.Describe(entry, table.Hudi)
	o.Columns = without(o.Columns, metaFields)
	switch {
	case errors.As(cause, new(noTableError)): // It blocks no change of the entry, so that the table can be repointed.
		errors.As(cause, &o.FileProblems)
	case errors.Is(cause, store.ErrDenied):
		o.Blockers.Add(evolution.AccessDenied, "location", "The timeline of %s, which holds its schema, cannot be read: %v. "+
			"Let this role list the table's folder and read .hoodie in it.", s.Table, cause)
	case !errors.As(cause, &o.Blockers):
		return cause
	}
	return &table.Unreadable{Snapshot: table.Snapshot{Entry: entry, Observed: o}, Cause: cause}
}
