// Package iceberg keeps Apache Iceberg tables. Every change is one commit: new files and a new metadata file are
// written beside the old ones, and then the catalog's pointer is swapped, on condition that it has not moved.
//
// A commit is a list of iceberg-go's updates and requirements, as a REST catalog takes them. For Glue, updates.go applies
// them and swap.go commits the result. rest.go sends them to a REST catalog, which writes the metadata file itself.
package iceberg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Format implements table.Format.
type Format struct {
	env  *table.Env
	rest restCatalog // Nil with any other catalog.
	// Sleep waits before a commit is read back.
	Sleep func(context.Context, time.Duration) error
}

// New returns the format.
func New(env *table.Env) *Format {
	rest, _ := env.Catalog.(restCatalog)
	return &Format{env: env, rest: rest, Sleep: lease.Sleep}
}

// Load implements table.Format.
func (f *Format) Load(ctx context.Context, s table.Spec, entry catalog.Table) (table.Table, error) {
	t := f.newTable(s, entry)
	var err error
	if t.base, err = t.live.load(ctx, entry); err == nil {
		return t, nil
	}
	o := table.Describe(entry, table.Iceberg)
	if !errors.As(err, &o.Blockers) {
		return nil, err
	}
	o.Columns, o.PartitionKeys = s.Columns, s.PartitionKeys
	return nil, &table.Unreadable{Snapshot: table.Snapshot{Entry: entry, Observed: o}, Cause: err}
}

// New implements table.Format. It goes on from the entry of an interrupted creation, which writers may have used since.
// Any other entry is about to be replaced, or makes the commit fail.
func (f *Format) New(ctx context.Context, s table.Spec) (table.Table, bool, error) {
	t := f.newTable(s, table.NewEntry(s))
	t.creating = true
	entry, err := f.env.Catalog.Table(ctx, s.ID)
	// A plan may be denied a name that does not exist. Before an apply, the engine has looked it up.
	if err != nil && !errors.Is(err, catalog.ErrNotFound) && !errors.Is(err, catalog.ErrDenied) {
		return nil, false, err
	}
	if entry.Parameters[table.CreatingParameter] == table.CreationMark(s) {
		t.entry = entry
		t.base, err = t.live.load(ctx, entry)
		return t, true, err
	}
	t.unregistered = true
	t.base, err = t.live.afterRemoval(ctx, entry, s.Location)
	if err != nil && f.rest != nil {
		err = fmt.Errorf("looking for a table at the location, with the provider's own AWS credentials (take location out "+
			"to have the catalog choose one): %w", err)
	}
	if err != nil {
		return nil, false, err
	}
	if t.base == nil {
		t.base = emptyMetadata(s)
		return t, false, nil
	}
	if location, _ := store.Clean(t.base.Location); location != s.Location {
		return nil, false, evolution.Refuse(evolution.UnsupportedTable, "location", "The metadata at %s is that of a table "+
			"at %s, whose files it names. Give that location, or an empty one.", s.Location, t.base.Location).Err()
	}
	return t, true, nil
}

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, entry *catalog.Table) (urls []string, err error) {
	t := f.newTable(s, catalog.Table{})
	if entry == nil {
		t.base, err = t.live.discover(ctx, s.Location)
	} else {
		t.base, err = t.live.load(ctx, *entry)
	}
	if err != nil || t.base == nil {
		return nil, err
	}
	files, err := t.Files(ctx)
	return table.URLs(files), err
}
