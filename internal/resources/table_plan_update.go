package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

func (p *planning) update(ctx context.Context, prior tableModel) {
	p.setResults(ctx, prior.results)
	unchanged := p.resp.Plan.Raw.Equal(p.req.State.Raw) && prior.InSync.ValueBool()
	if !p.live() {
		if !unchanged {
			p.setResults(ctx, p.updateUnknown(ctx, prior))
		}
		return
	}
	spec := p.config.specSince(prior, p.session)
	update := p.updateTo(ctx, spec, prior)
	update.Unchanged = unchanged
	proposal, err := p.session.PlanUpdate(ctx, update)
	savePrivate(ctx, p.resp.Private, proposal.State, p.diags)
	p.show("Cannot update ", spec, proposal, err)
	if !unchanged || !proposal.Empty() {
		p.setResults(ctx, prior.after(spec, proposal))
	}
}

func (p *planning) updateTo(ctx context.Context, spec table.Spec, prior tableModel) engine.Update {
	return engine.Update{Spec: spec, Prior: prior.spec(p.session), Saved: loadPrivate(ctx, p.req.Private)}
}

// show reports a refusal, or else the plan's summary.
func (p *planning) show(failure string, spec table.Spec, proposal engine.Proposal, err error) {
	if p.live() {
		p.session.ExpectChange(spec, &proposal.Plan)
	}
	report(p.diags, failure+spec.Table, err)
	if err == nil {
		warnPlan(p.diags, spec, proposal, p.diffNotes)
	}
}

// after gives the results of an update.
func (r results) after(spec table.Spec, plan engine.Proposal) results {
	r.Changes, r.Retained = textList(evolution.Lines(plan.Changes)), textList(plan.Retained())
	r.Destructive, r.InSync = types.BoolValue(plan.Destructive()), types.BoolValue(true)
	if plan.Renames {
		r.ID = types.StringValue(spec.Table)
	}
	if plan.Renames || plan.Has(evolution.Resume, evolution.Convert) || plan.Before != plan.After() {
		r.VersionID = types.StringUnknown()
	}
	if plan.Has(evolution.Resume) || plan.WithoutExpiry().Destructive() {
		r.LastBackupID = types.StringUnknown()
	}
	return r
}
