package resources

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/table"
)

type tableResource struct{ session *Session }

var _ interface {
	resource.ResourceWithConfigure
	resource.ResourceWithValidateConfig
	resource.ResourceWithModifyPlan
	resource.ResourceWithImportState
	resource.ResourceWithIdentity
	resource.ResourceWithMoveState
} = (*tableResource)(nil)

// NewTable returns the sneeze_table resource.
func NewTable() resource.Resource { return &tableResource{} }

func (*tableResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_table"
	resp.ResourceBehavior.MutableIdentity = true // A table can be renamed.
}

func (r *tableResource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.session = sessionOf(req.ProviderData)
}

// Create saves no state after a failure, since Terraform would then plan to destroy the table.
func (r *tableResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	var plan tableModel
	if diags.Append(req.Plan.Get(ctx, &plan)...); diags.HasError() {
		return
	}
	spec := plan.spec(r.session)
	limited, cancel := limit(ctx, plan.Timeouts.Create, diags)
	defer cancel()
	outcome, err := r.session.Create(limited, spec)
	r.session.NoteChange(spec.ID)
	warnResult(diags, spec, outcome)
	if report(diags, "Cannot create "+spec.Table, err); err != nil {
		return
	}
	r.readBack(ctx, &plan, nil, resp.Private, diags)
	diags.Append(resp.State.Set(ctx, plan)...)
	diags.Append(resp.Identity.Set(ctx, identityOf(spec.ID))...)
}

// Update keeps the prior state after a failure, but for a new name, so that the next plan still sees the triggers as changed.
func (r *tableResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	var plan, prior tableModel
	config, _ := decode(ctx, req.Config, diags)
	diags.Append(req.Plan.Get(ctx, &plan)...)
	if diags.Append(req.State.Get(ctx, &prior)...); diags.HasError() {
		return
	}
	unmanaged := loadImported(ctx, req.Private)
	spec := config.specSince(unmanaged.managed(prior), r.session)
	limited, cancel := limit(ctx, plan.Timeouts.Update, diags)
	defer cancel()
	saved := loadPrivate(ctx, req.Private)
	applied, err := r.session.ApplyUpdate(limited, spec, prior.id(), saved)
	r.session.NoteChange(spec.ID)
	if applied.Renamed {
		prior.rename(spec.ID)
		diags.Append(resp.State.Set(ctx, prior)...)
		diags.Append(resp.Identity.Set(ctx, identityOf(spec.ID))...)
	}
	warnResult(diags, spec, applied.Outcome)
	if err != nil {
		report(diags, "Cannot update "+spec.Table, err)
		return
	}
	unmanaged.without(config).save(ctx, resp.Private, diags)
	r.readBack(ctx, &plan, saved, resp.Private, diags)
	if !plan.LastBackupID.Equal(prior.LastBackupID) && !applied.UndoesLoad { // A restore does not load the rows again.
		warnBackup(diags, spec, plan.LastBackupID.ValueString())
	}
	diags.Append(resp.State.Set(ctx, plan)...)
	diags.Append(resp.Identity.Set(ctx, identityOf(spec.ID))...)
}

func (r *tableResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var prior tableModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &prior)...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := limit(ctx, prior.Timeouts.Delete, &resp.Diagnostics)
	defer cancel()
	report(&resp.Diagnostics, "Cannot remove "+prior.id().String(), r.session.Destroy(ctx, prior.id()))
}

// readBack reads a table that was just applied, and fills in what its plan left unknown. The apply has succeeded whatever
// happens here, so a failure is only a warning and leaves those values to the next refresh.
func (r *tableResource) readBack(ctx context.Context, m *tableModel, saved *engine.State, private privateStore, diags *diag.Diagnostics) {
	saveRegion(ctx, private, r.session.Region, diags)
	spec := m.spec(r.session)
	ctx, cancel := limit(ctx, m.Timeouts.Read, diags)
	defer cancel()
	status, err := r.session.ReadBack(ctx, spec, saved)
	savePrivate(ctx, private, status.State, diags)
	if err != nil {
		clearPrivate(ctx, private, diags)
		diags.AddWarning("Applied "+spec.Table+", but could not read it back", sentence(err.Error())+" The next plan reads it again.")
	}
	if m.Location.IsUnknown() {
		m.Location = optional(status.Observed.Location)
	}
	if m.VersionID.IsUnknown() {
		m.VersionID = optional(status.Entry.Version)
	}
	if m.LastBackupID.IsUnknown() {
		m.LastBackupID = lastBackup(status.Entry)
	}
	if m.Retained.IsUnknown() {
		m.Retained = textList(status.Retained)
	}
}

func lastBackup(entry catalog.Table) types.String {
	return optional(entry.Parameters[table.LastBackupParameter])
}

// limit applies one setting of the timeouts block. Without it there is no limit.
func limit(ctx context.Context, setting func(context.Context, time.Duration) (time.Duration, diag.Diagnostics), diags *diag.Diagnostics) (context.Context, context.CancelFunc) {
	timeout, problems := setting(ctx, 0)
	if diags.Append(problems...); timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
