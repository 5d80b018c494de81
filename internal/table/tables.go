package table

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

// Tables is the life of a table of any format: all that the resource calls.
type Tables struct {
	*Lake
	Formats map[string]Format
}

// Read observes a table, in the format that it really has. A missing table is catalog.ErrNotFound.
func (t Tables) Read(ctx context.Context, s Spec, seen []byte) (Snapshot, error) {
	entry, err := t.Catalog.Table(ctx, s.ID)
	if err != nil {
		return Snapshot{}, err
	}
	name, refusals := FormatOf(entry)
	if len(refusals) == 0 {
		format, unsupported := t.format(name, s)
		if !errors.As(unsupported, &refusals) {
			return format.Observe(ctx, s, entry, seen)
		}
	}
	o := Describe(entry, name)
	o.Obstacles = refusals
	return Snapshot{Entry: entry, Observed: o}, nil
}

// CheckCreate tries a creation. If replacing is set, the resource's present table is to be removed first.
func (t Tables) CheckCreate(ctx context.Context, s Spec, p evolution.Plan, replacing bool) (Forecast, error) {
	format, err := t.format(s.Format, s)
	if err != nil {
		return Forecast{}, err
	}
	if !replacing {
		if _, err := t.unfinished(ctx, s); err != nil {
			return Forecast{}, err
		}
	}
	return format.Check(ctx, s, nil, p)
}

// CheckUpdate tries a plan that has no refusals against the files as they are now.
func (t Tables) CheckUpdate(ctx context.Context, s Spec, p evolution.Plan) (Forecast, error) {
	format, err := t.format(s.Format, s)
	if err != nil {
		return Forecast{}, err
	}
	entry, err := t.Catalog.Table(ctx, s.ID)
	if err != nil {
		return Forecast{}, err
	}
	return format.Check(ctx, s, &entry, p)
}

// Create makes the table, or takes over the one that an interrupted Create of the same configuration left.
func (t Tables) Create(ctx context.Context, s Spec) (Outcome, error) {
	p := evolution.PlanCreate(s.Spec)
	format, err := t.format(s.Format, s)
	if err = errors.Join(p.Refusals.Err(), err); err != nil {
		return Outcome{}, err
	}
	if _, err := t.unfinished(ctx, s); err != nil {
		return Outcome{}, err
	}
	outcome, err := format.Create(ctx, s, p)
	if err != nil {
		return outcome, err
	}
	return outcome, t.Edit(ctx, s.ID, false, func(entry *catalog.Table) error {
		delete(entry.Parameters, CreatingParameter)
		return nil
	})
}

// Update carries out a plan, if the table is still the one that it was made for.
func (t Tables) Update(ctx context.Context, s Spec, planned evolution.Plan) (Outcome, error) {
	format, err := t.format(s.Format, s)
	if err = errors.Join(planned.Refusals.Err(), err); err != nil {
		return Outcome{}, err
	}
	return format.Update(ctx, s, planned)
}

// CheckDestroy refuses to remove a table that a migration still needs.
func (t Tables) CheckDestroy(ctx context.Context, id catalog.ID) error {
	entry, err := t.Catalog.Table(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	name, _ := FormatOf(entry)
	if format, ok := t.Formats[name].(RemovalChecker); ok {
		if err := format.CheckRemoval(ctx, entry); err != nil {
			return err
		}
	}
	if entry.Parameters[MigrationParameter] == "" {
		return nil
	}
	return evolution.Refuse(evolution.MigrationOpen, "", "%s has an unfinished migration, and some of its rows may be in "+
		"the work location. Apply the table's configuration as it was to finish it; it can then be removed or renamed.", id).Err()
}

// CheckReplacement refuses to remove a table and create another, if that could not take its place.
func (t Tables) CheckReplacement(ctx context.Context, old catalog.ID, s Spec) error {
	format, ok := t.Formats[s.Format].(Replacer)
	if err := t.CheckDestroy(ctx, old); err != nil || !ok {
		return err
	}
	entry, err := t.Catalog.Table(ctx, old)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return format.CheckReplacement(ctx, s, entry)
}

// Destroy removes the catalog's entry, and never a file.
func (t Tables) Destroy(ctx context.Context, id catalog.ID) error {
	if err := t.CheckDestroy(ctx, id); err != nil {
		return err
	}
	entry, err := t.Catalog.Table(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	name, _ := FormatOf(entry)
	if format, ok := t.Formats[name].(RemovalPreparer); ok {
		if err := format.PrepareRemoval(ctx, entry); err != nil {
			return err
		}
	}
	return t.Catalog.DeleteTable(ctx, id)
}

// unfinished reports whether a Create of this configuration got as far as the catalog, and refuses any other table.
func (t Tables) unfinished(ctx context.Context, s Spec) (bool, error) {
	entry, err := t.Catalog.Table(ctx, s.ID)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	case entry.Parameters[CreatingParameter] == creationMark(s):
		return true, nil
	}
	return false, exists(s.ID)
}

func exists(id catalog.ID) error {
	return evolution.Refuse(evolution.TableExists, "name", "%s is already in the catalog. To manage it, add an import "+
		"block with id = %q; otherwise choose another name.", id, id.String()).Err()
}

func (t Tables) format(name string, s Spec) (Format, error) {
	if format, ok := t.Formats[name]; ok {
		return format, nil
	}
	return nil, evolution.Refuse(evolution.UnsupportedTable, "format", "%s is a table of format %q, which this version of "+
		"sneeze cannot manage. Change it with that format's own tools.", s.Table, name).Err()
}
