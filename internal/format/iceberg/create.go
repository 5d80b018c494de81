package iceberg

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// resumeCreate goes on from the entry that an interrupted Create left, which writers may have used since.
func (r *run) resumeCreate(ctx context.Context, p evolution.Plan) (start, error) {
	entry, err := r.env.Catalog.Table(ctx, r.spec.ID)
	if errors.Is(err, catalog.ErrNotFound) {
		return r.beginCreate(ctx, p)
	}
	if err != nil {
		return start{}, err
	}
	if !r.began(entry, p) {
		return start{}, evolution.Refuse(evolution.TableExists, "name", "%s has just been created by someone else. To "+
			"manage it, import it.", r.spec.ID).Err()
	}
	at := start{entry: entry}
	if at.base, err = r.live.load(ctx, entry); err != nil {
		return at, err
	}
	return r.adopt(ctx, at)
}

// previewCreate gives what resumeCreate would start from. Any entry but an interrupted Create's is about to be replaced.
func (r *run) previewCreate(ctx context.Context, p evolution.Plan) (start, error) {
	entry, err := r.env.Catalog.Table(ctx, r.spec.ID)
	if err == nil && r.began(entry, p) {
		return r.resumeCreate(ctx, p)
	}
	return r.beginCreate(ctx, p)
}

// began reports whether an entry is that of an interrupted Create of this configuration.
func (r *run) began(entry catalog.Table, p evolution.Plan) bool {
	return entry.Parameters[table.CreatingParameter] == table.NewEntry(r.spec, p).Parameters[table.CreatingParameter]
}

// beginCreate starts from the table that is at the location, or else from nothing.
func (r *run) beginCreate(ctx context.Context, p evolution.Plan) (at start, err error) {
	at = start{entry: table.NewEntry(r.spec, p), plan: p, creates: true}
	if at.base, err = r.live.discover(ctx, r.spec.Location); err != nil {
		return at, err
	}
	if at.base == nil {
		at.base, err = blank(r.spec)
		return at, err
	}
	if location, _ := store.Clean(at.base.Location); location != r.spec.Location {
		return at, evolution.Refuse(evolution.UnsupportedTable, "location", "The metadata at %s is that of a table at %s, "+
			"whose files it names. Give that location, or an empty one.", r.spec.Location, at.base.Location).Err()
	}
	at.notes = []string{fmt.Sprintf("The Iceberg table that is at the location is registered, as of %s. From then on its "+
		"writers must go through this catalog: what they commit by path or through another catalog is not seen here.", at.base.object.URL)}
	return r.adopt(ctx, at)
}

// adopt plans the way from an existing table to the declared one, losing nothing.
func (r *run) adopt(ctx context.Context, at start) (start, error) {
	s := r.spec
	s.Policy.AutoExpand, s.Policy.AutoShrink, s.Policy.Drop = true, false, nil
	s.Truncate, s.Restore, s.Backup = evolution.Trigger{}, evolution.Trigger{}, &evolution.Backup{}
	now, err := r.live.observe(ctx, s, at.entry, at.base, nil)
	if err != nil {
		return at, err
	}
	at.plan = evolution.PlanUpdate(s.Spec, now.Observed)
	for _, c := range at.plan.Changes {
		if c.Destructive {
			at.plan.Refusals.Add(evolution.CreateWouldNarrow, "columns", "%s is stored as %s, and creating a table never "+
				"narrows. Declare it as that first, then change it to %s with a backup.", c.Path, c.From, c.To)
		}
	}
	return at, at.plan.Refusals.Err()
}
