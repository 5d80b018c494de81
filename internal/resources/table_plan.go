package resources

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/sneeze/internal/evolution"
)

// planning is one call of ModifyPlan.
type planning struct {
	*tableResource
	req     resource.ModifyPlanRequest
	resp    *resource.ModifyPlanResponse
	diags   *diag.Diagnostics
	config  tableModel
	unknown pending
	// diffNotes explain where Terraform's own diff misleads.
	diffNotes []string
}

func (r *tableResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	p := planning{tableResource: r, req: req, resp: resp, diags: &resp.Diagnostics}
	var prior *tableModel
	p.diags.Append(req.State.Get(ctx, &prior)...)
	if prior != nil {
		r.session.checkRegion(ctx, req.Private, prior.id(), p.diags)
	}
	if p.diags.HasError() {
		return
	}
	if req.Plan.Raw.IsNull() {
		if prior != nil && r.session != nil {
			p.destroy(ctx, *prior)
		}
		return
	}
	if p.config, p.unknown = decode(ctx, req.Config, p.diags); p.diags.HasError() {
		return
	}
	ctx, cancel := limit(ctx, p.config.Timeouts.Read, p.diags)
	defer cancel()
	leftToCatalog := !p.unknown["location"] && p.config.Location.IsNull()
	if leftToCatalog && p.session != nil && !p.session.ChoosesLocations() {
		refuse(p.diags, "Invalid table", evolution.Refusals{missingLocation()})
		return
	}
	if p.checkSpelling(ctx); p.diags.HasError() {
		return
	}
	if p.session != nil && !p.live() {
		p.session.ExpectChange(p.config.spec(p.session), nil)
	}
	if prior == nil {
		p.planUndeclared(ctx, tableModel{}, imported{})
		p.create(ctx)
		return
	}
	if !p.unknown["catalog_id"] && p.config.CatalogID.IsNull() {
		p.set(ctx, "catalog_id", prior.CatalogID)
	}
	if leftToCatalog {
		p.set(ctx, "location", prior.Location)
	}
	unmanaged := loadImported(ctx, req.Private)
	p.planUndeclared(ctx, *prior, unmanaged)
	p.diffNotes = slices.Concat(shiftNote(prior.Columns, p.config.Columns), unmanagedNote(*prior, p.config, unmanaged))
	p.update(ctx, unmanaged.managed(*prior))
}

func (p *planning) checkSpelling(ctx context.Context) {
	if p.session == nil || p.unknown.any("catalog_id", "database", "name") {
		return
	}
	written := p.config.id()
	written.Database, written.Name = p.config.Database.ValueString(), p.config.Name.ValueString()
	report(p.diags, "Cannot plan "+written.String(), p.session.CheckSpelling(ctx, written))
}

func (p *planning) destroy(ctx context.Context, prior tableModel) {
	id := prior.id()
	switch err := p.session.CheckDestroy(ctx, id); {
	case err != nil:
		report(p.diags, "Cannot remove "+id.String(), err)
	case p.session.StaysOnDestroy(cleanLocation(prior.Location)):
		warnStaying(p.diags, id)
	default:
		warnRemoval(p.diags, id)
	}
}

// live reports whether enough is known to look at the table.
func (p *planning) live() bool { return p.session != nil && len(p.unknown) == 0 }

// create is also the second half of a -replace, which Terraform plans with no state and the old private state.
func (p *planning) create(ctx context.Context) {
	spec := p.config.spec(p.session)
	planned := results{
		ID: types.StringUnknown(), VersionID: types.StringUnknown(), Changes: types.ListUnknown(types.StringType),
		Destructive: types.BoolValue(false), InSync: types.BoolValue(true), Retained: types.ListUnknown(types.StringType),
	}
	if !p.unknown["catalog_id"] {
		p.set(ctx, "catalog_id", p.config.CatalogID)
	}
	if !p.unknown.any("database", "name") {
		planned.ID = types.StringValue(spec.Table)
	}
	switch {
	case p.live():
		proposal, err := p.session.PlanCreate(ctx, spec, loadPrivate(ctx, p.req.Private))
		p.show("Cannot create ", spec, proposal, err)
		planned.Changes = textList(evolution.Lines(proposal.Changes))
	case p.session != nil:
		p.createUnknown(ctx, spec)
	}
	p.setResults(ctx, planned)
}

func (p *planning) setResults(ctx context.Context, r results) {
	for name, value := range map[string]attr.Value{
		"id": r.ID, "version_id": r.VersionID, "changes": r.Changes, "destructive": r.Destructive, "in_sync": r.InSync,
		"retained_columns": r.Retained, "last_backup_id": r.LastBackupID,
	} {
		p.set(ctx, name, value)
	}
}

// set leaves an attribute alone that has the value already, since setting one walks the whole plan.
func (p *planning) set(ctx context.Context, name string, value attr.Value) {
	var planned map[string]tftypes.Value
	if raw, err := value.ToTerraformValue(ctx); err == nil && p.resp.Plan.Raw.As(&planned) == nil && raw.Equal(planned[name]) {
		return
	}
	p.diags.Append(p.resp.Plan.SetAttribute(ctx, path.Root(name), value)...)
}
