package resources

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

func (p *planning) update(ctx context.Context, prior tableModel) {
	p.setResults(ctx, prior.results)
	steady := p.resp.Plan.Raw.Equal(p.req.State.Raw) && prior.InSync.ValueBool()
	if !p.live() {
		if !steady {
			p.setResults(ctx, p.updateUnknown(ctx, prior))
		}
		return
	}
	spec := p.config.specSince(prior, p.session)
	saved, known := loadPrivate(ctx, p.req.Private)
	if known {
		spec.ReportedEvent = &saved.Reported
	}
	if plan := evolution.PlanUpdate(spec.Spec, saved.Observed); known && steady && plan.Empty() {
		p.checkUpdate(ctx, spec, spec.ID, privateState{Observed: p.latest(saved)})
		return
	}
	from := p.session.nameBefore(ctx, prior.id(), spec.ID)
	basis, err := p.basis(ctx, at(spec, from), prior.spec(p.session), saved, known)
	if report(p.diags, "Cannot read "+from.String(), err); err != nil {
		return
	}
	savePrivate(ctx, p.resp.Private, basis, p.diags) // For Update, which must do the very plan that is shown here.
	plan := p.checkUpdate(ctx, spec, from, basis)
	if steady && plan.Empty() {
		return
	}
	planned := prior.after(plan)
	if from != spec.ID {
		planned.ID, planned.VersionID = types.StringValue(spec.Table), types.StringUnknown()
	}
	p.setResults(ctx, planned)
}

// at is a configuration for the entry that holds its table until a rename. Messages and lines keep the new name.
func at(spec table.Spec, id catalog.ID) table.Spec {
	spec.ID = id
	return spec
}

// latest prefers what this run's refresh found. It is alike what was saved, but may have more to note.
func (p *planning) latest(saved privateState) evolution.Observed {
	found, _ := p.session.refreshed.Load(saved.ID)
	if o, ok := found.(evolution.Observed); ok {
		return o
	}
	return saved.Observed
}

// basis picks what a change is planned from. A new configuration can care about things that made no difference to the
// prior one, and so were not saved, so it takes the table as it is now. But if that has drifted since the refresh, it
// keeps to what was saved: the plan then stays the one that was shown, and apply checks it against the table.
func (p *planning) basis(ctx context.Context, spec, prior table.Spec, saved privateState, known bool) (privateState, error) {
	snapshot, err := p.session.Read(ctx, spec, saved.FooterCache)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return saved, evolution.Refuse(evolution.StalePlan, "", "%s is no longer in the catalog. Plan again, with a refresh.", spec.ID).Err()
	case err != nil:
		return saved, err
	case known && !evolution.SamePlan(prior.Spec, saved.Observed, snapshot.Observed):
		// A format may describe one table differently to each configuration, so only the prior one can tell drift.
		if then, err := p.session.Read(ctx, prior, saved.FooterCache); err != nil || !evolution.SamePlan(prior.Spec, saved.Observed, then.Observed) {
			return saved, err
		}
	}
	if _, refreshed := p.session.refreshed.Load(saved.ID); known && !refreshed && !evolution.SamePlan(spec.Spec, saved.Observed, snapshot.Observed) {
		p.notes = append(p.notes, "If Terraform calls the final plan inconsistent, the table changed after the plan was "+
			"saved, and nothing has been written. Plan again.")
	}
	return saved.refreshed(spec.ID, snapshot), nil
}

// checkUpdate returns the plan as it is shown, for the table that is now called from.
func (p *planning) checkUpdate(ctx context.Context, spec table.Spec, from catalog.ID, basis privateState) evolution.Plan {
	plan := evolution.PlanUpdate(spec.Spec, basis.Observed)
	shown := engine.WithEntryChanges(plan, from, spec.ID, basis.Interrupted)
	var estimate *table.Estimate
	err := errors.Join(plan.Refusals.Err(), p.session.checkPlaces(spec).Err())
	if from != spec.ID || len(basis.Interrupted) > 0 {
		notes, refused := p.session.CheckRename(ctx, from, spec, basis.Observed, plan)
		shown.Notes = slices.Concat(notes, shown.Notes)
		err = errors.Join(err, refused)
	}
	// A Parquet table's files are not settled while a migration is past its point of no return.
	unsettled := spec.Format == table.Parquet && basis.Observed.Committed()
	if err == nil && !plan.Empty() && !unsettled {
		estimate = new(table.Estimate)
		*estimate, err = p.session.CheckUpdate(ctx, at(spec, from), plan)
	}
	shown.Notes = slices.Concat(p.notes, shown.Notes)
	if report(p.diags, "Cannot update "+spec.Table, err); err == nil {
		warnPlan(p.diags, spec, shown, estimate)
	}
	return shown
}

// after gives the results of an update.
func (r results) after(plan evolution.Plan) results {
	r.Changes, r.Retained = textList(evolution.Lines(plan.Changes)), textList(plan.Retained())
	r.Destructive, r.InSync = types.BoolValue(plan.Destructive()), types.BoolValue(true)
	if plan.Has(evolution.Resume) || plan.Before != plan.After() {
		r.VersionID = types.StringUnknown()
	}
	if plan.Has(evolution.Resume) || plan.Destructive() {
		r.LastBackupID = types.StringUnknown()
	}
	return r
}
