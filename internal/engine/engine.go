package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/table"
)

// Engine is the life of a table of any format: all that the resource calls.
type Engine struct {
	*table.Env
	Formats map[string]table.Format
	// RemoteCatalog means that the catalog's readers cannot reach a path on this machine.
	RemoteCatalog bool
	// Sleep waits out reader_grace in a conversion.
	Sleep func(context.Context, time.Duration) error

	cache *catalogCache
	loads *loadRegistry
	// refreshed holds, by catalog.ID, the evolution.Observed that a refresh in this process found.
	refreshed *sync.Map
	// destroyed holds, by catalog.ID, each entry that this process has removed, for the creation that a -replace makes next.
	destroyed *sync.Map
}

// New returns an engine that has read nothing yet.
func New(env *table.Env, formats map[string]table.Format) Engine {
	return Engine{Env: env, Formats: formats, Sleep: lease.Sleep, cache: &catalogCache{}, refreshed: &sync.Map{}, destroyed: &sync.Map{},
		loads: &loadRegistry{}}
}

// Read observes a table, in the format that it really has. The error is catalog.ErrNotFound only if the entry itself is
// missing. In the middle of a rename, the snapshot's entry may have the other name.
func (e Engine) Read(ctx context.Context, s table.Spec, cached []byte) (table.Snapshot, error) {
	now, err := e.find(ctx, s.ID)
	if err != nil {
		return table.Snapshot{}, err
	}
	snapshot, err := e.observe(ctx, now.spec(s), now.entry, cached)
	if errors.Is(err, catalog.ErrNotFound) {
		return table.Snapshot{}, fmt.Errorf("%s is in the catalog, which then did not find its partitions or their indexes (%s). "+
			"If its database is a resource link, check the grants on the table that it leads to", s.ID, err.Error())
	}
	snapshot.Interrupted = now.interrupted()
	if err == nil {
		err = e.observeBackups(ctx, s, &snapshot)
	}
	return snapshot, err
}

func (e Engine) observe(ctx context.Context, s table.Spec, entry catalog.Table, cached []byte) (table.Snapshot, error) {
	entry, err := e.continued(ctx, s, entry)
	if err != nil {
		return table.Snapshot{}, err
	}
	name, refusals := table.FormatOf(entry)
	if s.ConvertsFrom(name) {
		s = beforeConversion(s)
	}
	if len(refusals) == 0 {
		format, unsupported := e.format(name, s)
		if !errors.As(unsupported, &refusals) {
			return e.observeTable(ctx, format, s, entry, cached)
		}
	}
	o := table.Describe(entry, name)
	o.Blockers = refusals
	return table.Snapshot{Entry: entry, Observed: o}, nil
}

// CheckCreate tries a creation. If replacing is set, the table of this name is to be removed first.
func (e Engine) CheckCreate(ctx context.Context, s table.Spec, p evolution.Plan, replacing bool) (table.Estimate, error) {
	format, err := e.format(s.Format, s)
	if err != nil {
		return table.Estimate{}, err
	}
	var notes []string
	if !replacing {
		s = e.withChosenLocation(ctx, s)
		_, err := e.unfinished(ctx, s)
		if errors.Is(err, catalog.ErrDenied) {
			notes = []string{uncheckedName(s.ID)}
		} else if err != nil {
			return table.Estimate{}, err
		}
	}
	estimate, err := e.check(ctx, format, s, nil, p)
	estimate.Notes = slices.Concat(notes, estimate.Notes)
	return estimate, err
}

// CheckUpdate tries a plan that has no refusals against the files as they are now.
func (e Engine) CheckUpdate(ctx context.Context, s table.Spec, p evolution.Plan) (table.Estimate, error) {
	format, err := e.format(s.Format, s)
	if err != nil {
		return table.Estimate{}, err
	}
	now, err := e.find(ctx, s.ID)
	if err != nil {
		return table.Estimate{}, err
	}
	s = now.spec(s)
	if p.Has(evolution.Erase) {
		return e.newErasure(format, s, p).check(ctx)
	}
	if now.entry, err = e.continued(ctx, s, now.entry); err != nil {
		return table.Estimate{}, err
	}
	estimate, err := e.check(ctx, format, s, &now.entry, p)
	if err != nil {
		return estimate, err
	}
	if p.Updates(evolution.Location) {
		estimate.LeftBehind, err = e.leftBehind(ctx, s, now.entry)
	} else {
		estimate.LeftBehind, err = e.checkNewProjection(ctx, format, s, now.entry)
	}
	if err != nil {
		return estimate, err
	}
	notes, err := e.relocationNotes(ctx, s)
	estimate.Notes = slices.Concat(notes, estimate.Notes)
	return estimate, err
}

// Create makes the table, or takes over the one that an interrupted Create of the same configuration left.
func (e Engine) Create(ctx context.Context, s table.Spec) (table.Outcome, error) {
	ctx = backup.WithKey(ctx, s)
	p := evolution.PlanCreate(s.Spec)
	format, err := e.format(s.Format, s)
	if err = errors.Join(p.Refusals.Err(), err); err != nil {
		return table.Outcome{}, err
	}
	if e.Arrived(ctx, s) {
		return table.Outcome{}, nil
	}
	s = e.withChosenLocation(ctx, s)
	if _, err := e.unfinished(ctx, s); err != nil {
		return table.Outcome{}, err
	}
	if err := e.checkBeforeWriting(ctx, format, s, p); err != nil {
		return table.Outcome{}, err
	}
	outcome, err := e.apply(ctx, format, s, nil, p)
	if err != nil {
		return outcome, err
	}
	return outcome, e.finishCreation(ctx, s.ID)
}

// inheritHistory gives a table what only the entry held that this process has removed: its former names, its erasures
// and, for a Parquet table, its history.
func (e Engine) inheritHistory(entry *catalog.Table) {
	found, _ := e.destroyed.Load(entry.ID)
	old, replaces := found.(catalog.Table)
	name, _ := table.FormatOf(*entry)
	if !replaces || locationOf(old) != locationOf(*entry) {
		return
	}
	for key, value := range old.Parameters {
		if table.IsRecord(key) && name == table.Parquet || key == table.FormerNamesParameter || key == table.ErasuresParameter {
			entry.Parameters[key] = value
		}
	}
}

// Applied is what an update did. It is meaningful beside an error too.
type Applied struct {
	table.Outcome
	// Renamed means that the table has the new name.
	Renamed bool
}

// ApplyUpdate carries out the plan that a state gives, for the table that has been called from until now.
func (e Engine) ApplyUpdate(ctx context.Context, s table.Spec, from catalog.ID, state *State) (applied Applied, err error) {
	if state == nil {
		return applied, table.StalePlan("The plan holds no record of the table.")
	}
	s = state.inform(s)
	from = e.nameBefore(ctx, from, s.ID)
	if from != s.ID || len(state.Interrupted) > 0 {
		if err := e.Rename(ctx, from, s); err != nil {
			return applied, err
		}
		applied.Renamed = true
	}
	if planned := evolution.PlanUpdate(s.Spec, state.Observed); !planned.Empty() || len(state.Interrupted) > 0 {
		if applied.Outcome, err = e.Update(ctx, s, planned); err != nil {
			return applied, err
		}
	}
	notes, err := e.expire(ctx, s, evolution.PlanExpiry(s.Spec, state.Observed))
	applied.Notes = append(applied.Notes, notes...)
	return applied, err
}

// Update carries out a plan, if the table is still the one that it was made for.
func (e Engine) Update(ctx context.Context, s table.Spec, planned evolution.Plan) (table.Outcome, error) {
	ctx = backup.WithKey(ctx, s)
	format, err := e.format(s.Format, s)
	if err = errors.Join(planned.Refusals.Err(), err); err != nil {
		return table.Outcome{}, err
	}
	switch {
	case planned.Has(evolution.Erase) && planned.Purge == nil:
		return e.newErasure(format, s, planned).apply(ctx)
	case planned.About(evolution.Conversion):
		return e.updateAfter(ctx, s, planned.Without(evolution.Conversion), e.resumeConversion)
	case planned.About(evolution.LateFiles):
		return e.updateAfter(ctx, s, planned.Without(evolution.LateFiles), e.adoptLateFiles)
	case planned.Has(evolution.Convert) && s.Format == table.Parquet:
		return table.Outcome{}, e.convertBack(ctx, s)
	case planned.Has(evolution.Convert):
		return e.convert(ctx, s, planned)
	}
	if err := e.checkBeforeWriting(ctx, format, s, planned); err != nil {
		return table.Outcome{}, err
	}
	move, err := e.relocationOf(ctx, s)
	if err != nil {
		return table.Outcome{}, err
	}
	if move == nil {
		return e.applyToEntry(ctx, format, s, planned)
	}
	if err := e.beginRelocation(ctx, move, s); err != nil {
		return table.Outcome{}, err
	}
	outcome, err := e.applyToEntry(ctx, format, s, planned)
	if err != nil {
		return outcome, err
	}
	notes, err := e.endRelocation(ctx, move, s)
	outcome.Notes = append(outcome.Notes, notes...)
	return outcome, err
}

// updateAfter takes a step that is no commit of the table's format, and then carries out the rest of the plan.
func (e Engine) updateAfter(ctx context.Context, s table.Spec, rest evolution.Plan, step func(context.Context, table.Spec) error) (table.Outcome, error) {
	if err := step(ctx, s); err != nil || rest.Empty() {
		return table.Outcome{}, err
	}
	return e.Update(ctx, s, rest)
}

func (e Engine) applyToEntry(ctx context.Context, format table.Format, s table.Spec, p evolution.Plan) (table.Outcome, error) {
	entry, err := e.Catalog.Table(ctx, s.ID)
	if err != nil {
		return table.Outcome{}, err
	}
	return e.apply(ctx, format, s, &entry, p)
}

// CheckDestroy refuses to remove a table that a migration or a rename still needs.
func (e Engine) CheckDestroy(ctx context.Context, id catalog.ID) error {
	now, err := e.find(ctx, id)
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
	return e.checkRemoval(ctx, now.entry)
}

func (e Engine) checkRemoval(ctx context.Context, entry catalog.Table) error {
	if format, ok := e.managing(entry).(table.RemovalChecker); ok {
		if err := format.CheckRemoval(ctx, entry); err != nil {
			return err
		}
	}
	if _, marked := markOf(entry); marked {
		return evolution.Refuse(evolution.MigrationOpen, "", "The conversion of %s is unfinished. Apply its configuration with "+
			"either format; it can then be removed or renamed.", entry.ID).Err()
	}
	if entry.Parameters[table.MigrationParameter] != "" {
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
func (e Engine) CheckReplacement(ctx context.Context, old catalog.ID, s table.Spec) error {
	if err := e.CheckDestroy(ctx, old); err != nil {
		return err
	}
	entry, err := e.Catalog.Table(ctx, old)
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
	if catalog.IsREST(e.Catalog) {
		return e.checkRESTReplacement(s, entry)
	}
	if format, ok := e.Formats[s.Format].(table.Replacer); ok {
		return format.CheckReplacement(ctx, s, entry)
	}
	return nil
}

// sameTable gives the benefit of the doubt to an ID that names no catalog.
func sameTable(a, b catalog.ID) bool {
	return a.Database == b.Database && a.Name == b.Name && (a.Catalog == b.Catalog || a.Catalog == "" || b.Catalog == "")
}

// CheckName refuses to create a table whose name is taken. It is for a plan that does not know the rest.
func (e Engine) CheckName(ctx context.Context, id catalog.ID) (notes []string, err error) {
	entry, err := e.Catalog.Table(ctx, id)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return nil, nil
	case errors.Is(err, catalog.ErrDenied):
		return []string{uncheckedName(id)}, nil
	case err != nil || entry.Parameters[table.CreatingParameter] != "":
		return nil, err
	}
	return nil, table.Exists(id)
}

// Destroy removes the catalog's entry, and never a file. So it leaves a table alone where the two go together.
func (e Engine) Destroy(ctx context.Context, id catalog.ID) error {
	if err := e.CheckDestroy(ctx, id); err != nil {
		return err
	}
	entry, err := e.Catalog.Table(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if e.StaysOnDestroy(entry.Storage.Location) {
		return nil
	}
	if format, ok := e.managing(entry).(table.RemovalPreparer); ok {
		if err := format.PrepareRemoval(ctx, entry); err != nil {
			return err
		}
	}
	if err := e.keepRecord(ctx, entry); err != nil {
		return err
	}
	return e.Catalog.DeleteTable(ctx, id)
}

// unfinished reports whether a Create of this configuration got as far as the catalog, and refuses any other table.
func (e Engine) unfinished(ctx context.Context, s table.Spec) (bool, error) {
	entry, err := e.Catalog.Table(ctx, s.ID)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	case entry.Parameters[table.CreatingParameter] == table.CreationMark(s):
		return true, nil
	}
	return false, table.Exists(s.ID)
}

// managing returns an entry's format, or nil if the entry is not sneeze's to manage, as a resource link is not.
func (e Engine) managing(entry catalog.Table) table.Format {
	name, refusals := table.FormatOf(entry)
	if len(refusals) > 0 {
		return nil
	}
	return e.Formats[name]
}

func (e Engine) format(name string, s table.Spec) (table.Format, error) {
	if name != table.Iceberg && catalog.IsREST(e.Catalog) {
		return nil, evolution.Refuse(evolution.InvalidSetting, "format", "A REST catalog holds only Iceberg tables, and the "+
			"format of %s is %q. Set format = %q, or use a provider without iceberg_rest.", s.Table, name, table.Iceberg).Err()
	}
	if format, ok := e.Formats[name]; ok {
		return format, nil
	}
	return nil, evolution.Refuse(evolution.UnsupportedTable, "format", "%s is a table of format %q, which this version of "+
		"sneeze cannot manage. Change it with that format's own tools.", s.Table, name).Err()
}
