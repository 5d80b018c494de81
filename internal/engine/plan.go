package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Proposal is a plan as it is shown. Nothing in this file writes.
type Proposal struct {
	evolution.Plan
	// Estimate is nil if the files were not looked at.
	Estimate *table.Estimate
	// Missing says what the apply needs that does not exist yet. It is no refusal, since the same apply may create it.
	Missing []string
	// Expiry has the backups that the plan's last lines name.
	Expiry evolution.Expiry
	// Renames means that the table is given a new name.
	Renames bool
	// State is what the plan was made from. ApplyUpdate must be given it, so as to do the very plan that was shown. It is
	// nil if the saved one stands.
	State *State
}

// PlanCreate plans a creation, with what it does to a table that is already stored at the location. Replaces is the
// state of the table that Terraform's -replace is to remove first, or nil.
func (e Engine) PlanCreate(ctx context.Context, s table.Spec, replaces *State) (Proposal, error) {
	p := Proposal{Plan: evolution.PlanCreate(s.Spec)}
	if replaces == nil && e.Arrived(ctx, s) {
		p.Notes = []string{"The table has been moved here from another catalog already. It only enters the state."}
		return p, nil
	}
	err := errors.Join(p.Refusals.Err(), e.CheckLocations(s))
	if replaces != nil {
		err = errors.Join(e.CheckReplacement(ctx, replaces.ID, s), err)
	}
	if err != nil {
		return p, err
	}
	estimate, err := e.CheckCreate(ctx, s, p.Plan, replaces != nil)
	if errors.Is(err, store.ErrNoBucket) { // A bucket's name is known at plan even when the same apply is to create it.
		p.Missing, err = []string{"The table's bucket does not exist yet. Apply fails unless it creates that first."}, nil
	}
	p.Missing = append(p.Missing, e.MissingDatabase(ctx, s.ID)...)
	for _, c := range estimate.Changes {
		if !slices.ContainsFunc(p.Changes, c.Same) {
			p.Changes = append(p.Changes, c)
		}
	}
	p.Estimate = &estimate
	return p, err
}

// MissingDatabase says so if a new table's database is known not to exist.
func (e Engine) MissingDatabase(ctx context.Context, id catalog.ID) []string {
	_, err := e.cache.tablesIn(ctx, e.Env, catalog.ID{Catalog: id.Catalog, Database: id.Database})
	if !errors.Is(err, catalog.ErrNoDatabase) {
		return nil
	}
	return []string{fmt.Sprintf("Database %s does not exist yet. Apply fails unless it creates that first.", id.Database)}
}

// Update is a configuration for a table that is in the state.
type Update struct {
	Spec table.Spec
	// Prior is the configuration that the state holds.
	Prior table.Spec
	// Saved is nil if the private state holds nothing of use.
	Saved *State
	// Unchanged means that the configuration is the prior one, and that the table was in sync with it.
	Unchanged bool
}

// PlanUpdate plans an update. If it is refused, the proposal still has its changes.
func (e Engine) PlanUpdate(ctx context.Context, u Update) (Proposal, error) {
	u.Spec = u.Saved.inform(u.Spec)
	if u.Saved != nil && u.Unchanged && evolution.PlanUpdate(u.Spec.Spec, u.Saved.Observed).Empty() {
		return e.propose(ctx, u.Spec, u.Spec.ID, &State{Observed: e.latest(u.Saved)})
	}
	ctx = footer.WithKeeping(ctx) // Terraform plans once more in the process that applies.
	b, err := e.chooseBasis(ctx, u)
	if err == nil {
		b.state, err = e.withDestination(ctx, at(u.Spec, b.from), b.state)
	}
	if err != nil {
		return Proposal{}, err
	}
	p, err := e.propose(ctx, u.Spec, b.from, b.state)
	p.State, p.Notes = b.state, slices.Concat(b.notes, p.Notes)
	return p, err
}

// latest prefers what this run's refresh found. It asks the same as what was saved, but may have more to note.
func (e Engine) latest(saved *State) evolution.Observed {
	found, _ := e.refreshed.Load(saved.ID)
	if o, ok := found.(evolution.Observed); ok {
		return o
	}
	return saved.Observed
}

// basis is what an update is planned from.
type basis struct {
	from  catalog.ID // The table's name until the update.
	state *State
	notes []string
}

// chooseBasis takes the table as it is now, because a new configuration can care about things that made no difference to
// the prior one, and so were not saved. But if the table has drifted since the refresh, it keeps to what was saved: the
// plan then stays the one that was shown, and apply checks it against the table.
func (e Engine) chooseBasis(ctx context.Context, u Update) (basis, error) {
	b := basis{from: e.nameBefore(ctx, u.Prior.ID, u.Spec.ID), state: u.Saved}
	snapshot, err := e.Read(ctx, at(u.Spec, b.from), u.Saved.footerCache())
	if errors.Is(err, catalog.ErrNotFound) {
		return b, evolution.Refuse(evolution.StalePlan, "", "%s is no longer in the catalog. Plan again, with a refresh.", b.from).Err()
	}
	if err != nil {
		return b, err
	}
	keepRefreshedBackups(u, &snapshot.Observed)
	if u.Saved != nil && !evolution.SamePlan(u.Prior.Spec, u.Saved.Observed, snapshot.Observed) {
		// A format may describe one table differently to each configuration, so only the prior one can tell drift.
		then, err := e.Read(ctx, u.Prior, u.Saved.FooterCache)
		if err != nil || !evolution.SamePlan(u.Prior.Spec, u.Saved.Observed, then.Observed) {
			return b, err
		}
	}
	if u.Saved != nil {
		_, refreshed := e.refreshed.Load(u.Saved.ID)
		if !refreshed && !evolution.SamePlan(u.Spec.Spec, u.Saved.Observed, snapshot.Observed) {
			b.notes = []string{"If Terraform calls the final plan inconsistent, the table changed after the plan was saved, " +
				"and nothing has been written. Plan again."}
		}
	}
	b.state = u.Saved.next(b.from, snapshot)
	return b, nil
}

// nameBefore is the name that an update takes a table from. It is to if the two are the same entry.
func (e Engine) nameBefore(ctx context.Context, from, to catalog.ID) catalog.ID {
	if from != to && e.SameEntry(ctx, from, to) {
		return to
	}
	return from
}

// at is a configuration for the entry that holds its table until a rename. Messages and lines keep the new name.
func at(s table.Spec, id catalog.ID) table.Spec {
	s.ID = id
	return s
}

func (e Engine) propose(ctx context.Context, s table.Spec, from catalog.ID, state *State) (Proposal, error) {
	p, err := e.proposeChanges(ctx, s, from, state)
	return withExpiry(p, err, s, state.Observed)
}

func (e Engine) proposeChanges(ctx context.Context, s table.Spec, from catalog.ID, state *State) (Proposal, error) {
	plan := evolution.PlanUpdate(s.Spec, state.Observed)
	p, err := e.proposeEntry(ctx, s, from, state, plan)
	err = errors.Join(plan.Refusals.Err(), err)
	// A Parquet table's files are still being replaced while a migration is past its point of no return.
	migrating := state.Observed.Format == table.Parquet && state.Observed.Committed()
	if plan.Has(evolution.Convert) && !migrating {
		return e.proposeConversion(ctx, s, p, state.Observed, err)
	}
	if err != nil || plan.Empty() || migrating {
		return p, err
	}
	estimate, err := e.CheckUpdate(ctx, at(s, from), plan)
	p.Estimate = &estimate
	return p, err
}

// proposeConversion is given the refusals so far. It adds those of the files, so that one plan shows all that has to change.
func (e Engine) proposeConversion(ctx context.Context, s table.Spec, p Proposal, o evolution.Observed, refused error) (Proposal, error) {
	var estimate table.Estimate
	var err error
	switch {
	case p.Renames:
		return p, errors.Join(refused, evolution.Refuse(evolution.InvalidSetting, "name", "A conversion keeps the table's name. "+
			"Change name and format in separate applies.").Err())
	case s.Format != table.Parquet:
		estimate, err = e.checkConversion(ctx, s, o)
	case refused == nil:
		estimate, err = e.estimateReturn(ctx, s)
	}
	p.Estimate = &estimate
	return p, table.JoinRefusals(refused, err)
}

// proposeEntry adds a new name to a plan, and makes the checks that need no file.
func (e Engine) proposeEntry(ctx context.Context, s table.Spec, from catalog.ID, state *State, plan evolution.Plan) (Proposal, error) {
	p := Proposal{Plan: withEntryChanges(plan, from, s.ID, state.Interrupted), Renames: from != s.ID}
	err := errors.Join(e.CheckLocations(s), e.checkForCatalog(s, plan))
	if p.Renames || len(state.Interrupted) > 0 {
		notes, refused := e.CheckRename(ctx, from, s, state.Observed, plan)
		p.Notes = slices.Concat(notes, p.Notes)
		err = errors.Join(err, refused)
	}
	return p, err
}

// Uncertainty says what the unknown values of a configuration leave open.
type Uncertainty struct {
	// Files means that what the files need depends on them, and Schema that which columns change does.
	Files, Schema bool
	// OnlyLocation means that of all that bears on the files, the location alone is unknown.
	OnlyLocation bool
	// Certain keeps the refusals that no value could lift.
	Certain func(evolution.Refusals) evolution.Refusals
}

// PlanPartly checks as much of an update as does not depend on unknown values. Its Spec has, for each of those, the
// value that changes and refuses the least.
func (e Engine) PlanPartly(ctx context.Context, u Update, unknown Uncertainty) (Proposal, error) {
	u.Spec = u.Saved.inform(u.Spec)
	b, err := e.chooseBasis(ctx, u)
	if err != nil {
		return Proposal{}, err
	}
	state := *b.state
	if unknown.Files || unknown.Schema {
		state.Observed.Files, state.Observed.FileProblems = nil, nil
	}
	plan := evolution.PlanUpdate(u.Spec.Spec, state.Observed)
	refused := unknown.Certain(plan.Refusals).Err()
	if refused == nil && unknown.OnlyLocation && !plan.Empty() && !plan.Has(evolution.Convert) && !state.Observed.Committed() {
		refused = e.checkAnywhere(ctx, at(u.Spec, u.Prior.ID), plan)
	}
	if unknown.Schema { // Other lines and notes may turn out otherwise.
		plan.Changes = plan.Of(evolution.Drop, evolution.Narrow, evolution.Truncate, evolution.Restore, evolution.Resume, evolution.Erase)
		plan.Notes = nil
	}
	p, err := e.proposeEntry(ctx, u.Spec, b.from, &state, plan)
	p.Notes = slices.Concat(b.notes, p.Notes)
	return withExpiry(p, errors.Join(refused, err), u.Spec, state.Observed)
}

// checkAnywhere tries a plan at the table's present location, and returns the refusals that would hold at any other.
func (e Engine) checkAnywhere(ctx context.Context, s table.Spec, plan evolution.Plan) error {
	_, err := e.CheckUpdate(ctx, s, plan)
	if s.Format == table.Iceberg { // Its files stay the same wherever new ones go.
		return err
	}
	var refusals evolution.Refusals
	errors.As(err, &refusals)
	return slices.DeleteFunc(refusals, func(r evolution.Refusal) bool {
		return r.Code != evolution.LakeFormation && r.Code != evolution.UnsafeWriters
	}).Err()
}

// CheckLocations refuses the locations of a configuration that readers of the catalog could not reach.
func (e Engine) CheckLocations(s table.Spec) error {
	refusals := slices.Concat(e.CheckLocation("location", s.Location), e.CheckLocation("evolution.work_location", s.Policy.WorkLocation))
	if s.Backup != nil {
		refusals = append(refusals, e.CheckLocation("backup.location", s.Backup.Location)...)
	}
	return refusals.Err()
}

// CheckLocation is CheckLocations for one setting, which may be empty.
func (e Engine) CheckLocation(setting, location string) (refusals evolution.Refusals) {
	if e.RemoteCatalog && location != "" && !store.IsS3(location) {
		refusals.Add(evolution.InvalidSetting, setting, "%s is a local path, and the catalog is on another machine. Write "+
			"s3://bucket/folder, or set local_catalog in the provider block.", location)
	}
	return refusals
}
