package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

// Tables is the life of a table of any format: all that the resource calls.
type Tables struct {
	*Lake
	Formats map[string]Format
}

// Read observes a table, in the format that it really has. The error is catalog.ErrNotFound only if the entry itself is
// missing. In the middle of a rename, the snapshot's entry may have the other name.
func (t Tables) Read(ctx context.Context, s Spec, seen []byte) (Snapshot, error) {
	now, err := t.find(ctx, s.ID)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot, err := t.observe(ctx, now.spec(s), now.entry, seen)
	if errors.Is(err, catalog.ErrNotFound) {
		return Snapshot{}, fmt.Errorf("%s is in the catalog, which then did not find its partitions or their indexes (%s). "+
			"If its database is a resource link, check the grants on the table that it leads to", s.ID, err.Error())
	}
	snapshot.Interrupted = now.interrupted()
	return snapshot, err
}

func (t Tables) observe(ctx context.Context, s Spec, entry catalog.Table, seen []byte) (Snapshot, error) {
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

// CheckCreate tries a creation. If replacing is set, the table of this name is to be removed first.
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
	return t.check(ctx, format, s, nil, p)
}

// CheckUpdate tries a plan that has no refusals against the files as they are now.
func (t Tables) CheckUpdate(ctx context.Context, s Spec, p evolution.Plan) (Forecast, error) {
	format, err := t.format(s.Format, s)
	if err != nil {
		return Forecast{}, err
	}
	now, err := t.find(ctx, s.ID)
	if err != nil {
		return Forecast{}, err
	}
	s = now.spec(s)
	forecast, err := t.check(ctx, format, s, &now.entry, p)
	if err != nil {
		return forecast, err
	}
	notes, err := t.relocationNotes(ctx, s)
	forecast.Notes = slices.Concat(notes, forecast.Notes)
	return forecast, err
}

// Create makes the table, or takes over the one that an interrupted Create of the same configuration left.
func (t Tables) Create(ctx context.Context, s Spec) (Outcome, error) {
	p := evolution.PlanCreate(s.Spec)
	format, err := t.format(s.Format, s)
	if err = errors.Join(p.Refusals.Err(), err); err != nil {
		return Outcome{}, err
	}
	if t.Arrived(ctx, s) {
		return Outcome{}, nil
	}
	if _, err := t.unfinished(ctx, s); err != nil {
		return Outcome{}, err
	}
	if err := t.checkBeforeWriting(ctx, format, s, p); err != nil {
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
	if err := t.checkBeforeWriting(ctx, format, s, planned); err != nil {
		return Outcome{}, err
	}
	move, err := t.relocationOf(ctx, s)
	if err != nil {
		return Outcome{}, err
	}
	if move == nil {
		return format.Update(ctx, s, planned)
	}
	if err := t.beginRelocation(ctx, move, s); err != nil {
		return Outcome{}, err
	}
	outcome, err := format.Update(ctx, s, planned)
	if err != nil {
		return outcome, err
	}
	notes, err := t.endRelocation(ctx, move, s)
	outcome.Notes = append(outcome.Notes, notes...)
	return outcome, err
}

// CheckDestroy refuses to remove a table that a migration or a rename still needs.
func (t Tables) CheckDestroy(ctx context.Context, id catalog.ID) error {
	now, err := t.find(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if now.rename != nil {
		return evolution.Refuse(evolution.MigrationOpen, "", "The rename %s is unfinished, so the table may have two entries. "+
			"Apply its configuration with either name; it can then be removed.", now.rename).Err()
	}
	return t.checkRemoval(ctx, now.entry)
}

func (t Tables) checkRemoval(ctx context.Context, entry catalog.Table) error {
	if format, ok := t.managing(entry).(RemovalChecker); ok {
		if err := format.CheckRemoval(ctx, entry); err != nil {
			return err
		}
	}
	if entry.Parameters[MigrationParameter] != "" {
		return migrationOpen(entry.ID)
	}
	return nil
}

func migrationOpen(id catalog.ID) error {
	return evolution.Refuse(evolution.MigrationOpen, "", "%s has an unfinished migration, and some of its rows may be in "+
		"the work location. Apply the table's configuration as it was to finish it; it can then be removed or renamed.", id).Err()
}

// CheckReplacement refuses to remove a table and create it again, as Terraform's -replace does, if the new entry could
// not take the place of the old.
func (t Tables) CheckReplacement(ctx context.Context, old catalog.ID, s Spec) error {
	if err := t.CheckDestroy(ctx, old); err != nil {
		return err
	}
	entry, err := t.Catalog.Table(ctx, old)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if !sameTable(old, s.ID) {
		return evolution.Refuse(evolution.InvalidSetting, "name", "A replacement would remove %s before it is known that %s "+
			"can be created. Apply the new name without -replace, which carries the entry over.", old, s.ID).Err()
	}
	if format, ok := t.Formats[s.Format].(Replacer); ok {
		return format.CheckReplacement(ctx, s, entry)
	}
	return nil
}

// sameTable gives the benefit of the doubt to an ID that names no catalog.
func sameTable(a, b catalog.ID) bool {
	return a.Database == b.Database && a.Name == b.Name && (a.Catalog == b.Catalog || a.Catalog == "" || b.Catalog == "")
}

// CheckName refuses to create a table whose name is taken. It is for a plan that does not know the rest.
func (t Tables) CheckName(ctx context.Context, id catalog.ID) error {
	entry, err := t.Catalog.Table(ctx, id)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return nil
	case err != nil || entry.Parameters[CreatingParameter] != "":
		return err
	}
	return exists(id)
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
	if format, ok := t.managing(entry).(RemovalPreparer); ok {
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

// managing returns an entry's format, or nil if the entry is not sneeze's to manage, as a resource link is not.
func (t Tables) managing(entry catalog.Table) Format {
	name, refusals := FormatOf(entry)
	if len(refusals) > 0 {
		return nil
	}
	return t.Formats[name]
}

func (t Tables) format(name string, s Spec) (Format, error) {
	if format, ok := t.Formats[name]; ok {
		return format, nil
	}
	return nil, evolution.Refuse(evolution.UnsupportedTable, "format", "%s is a table of format %q, which this version of "+
		"sneeze cannot manage. Change it with that format's own tools.", s.Table, name).Err()
}
