package resources

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

type rowsResource struct{ session *Session }

var _ interface {
	resource.ResourceWithConfigure
	resource.ResourceWithValidateConfig
	resource.ResourceWithModifyPlan
} = (*rowsResource)(nil)

// comparisonKey is for the private state, which holds the engine.LoadPlan of the last refresh.
const comparisonKey = "comparison"

// NewRows returns the sneeze_rows resource.
func NewRows() resource.Resource { return &rowsResource{} }

func (*rowsResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_rows"
}

func (r *rowsResource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.session = sessionOf(req.ProviderData)
}

func (r *rowsResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m rowsModel
	if !req.Config.Raw.IsFullyKnown() || req.Config.Get(ctx, &m).HasError() {
		return
	}
	l, err := m.load(r.session)
	reportLoad(&resp.Diagnostics, "Invalid rows", table.JoinRefusals(err, l.Validate().Err()))
}

// Read never fails for what the table or the sources hold, since the new configuration may be the way out. The plan
// reports it if not.
func (r *rowsResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	var m rowsModel
	if diags.Append(req.State.Get(ctx, &m)...); diags.HasError() || r.session == nil {
		return
	}
	ctx, cancel := limit(ctx, m.Timeouts.Read, diags)
	defer cancel()
	var found engine.LoadPlan
	l, err := m.load(r.session)
	if err == nil {
		l.Prior = m.prior(r.session, l)
		found, err = r.session.CompareRows(ctx, l)
	}
	if ctx.Err() != nil {
		reportLoad(diags, "Cannot read the rows of "+l.ID.String(), ctx.Err())
		return
	}
	var saved []byte
	if err == nil {
		saved, _ = json.Marshal(found) // Plain values always encode.
	}
	diags.Append(resp.Private.SetKey(ctx, comparisonKey, saved)...)
	diags.Append(resp.State.SetAttribute(ctx, path.Root("in_sync"), err == nil && found.Empty())...)
	if found.BackupID != "" {
		diags.Append(resp.State.SetAttribute(ctx, path.Root("last_backup_id"), found.BackupID)...)
	}
}

func (r *rowsResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		diags.AddWarning("Destroying sneeze_rows keeps the rows", "They only stop being compared with the configuration.")
		return
	}
	var prior, config rowsModel
	if !req.State.Raw.IsNull() {
		diags.Append(req.State.Get(ctx, &prior)...)
		prior.set(ctx, &resp.Plan, diags)
	}
	sameConfig := resp.Plan.Raw.Equal(req.State.Raw)
	if r.session == nil || !req.Config.Raw.IsFullyKnown() {
		if !sameConfig {
			prior.after(nil, engine.LoadPlan{}).set(ctx, &resp.Plan, diags)
		}
		return
	}
	if diags.Append(req.Config.Get(ctx, &config)...); diags.HasError() {
		return
	}
	ctx, cancel := limit(ctx, config.Timeouts.Read, diags)
	defer cancel()
	var refreshed *engine.LoadPlan
	if sameConfig {
		refreshed = prior.lastComparison(ctx, req.Private)
	}
	var plan engine.LoadPlan
	l, err := config.load(r.session)
	if err == nil {
		l.Prior = prior.prior(r.session, l)
		plan, err = r.session.PlanLoad(ctx, l, refreshed)
	}
	if reportLoad(diags, "Cannot load "+l.ID.String(), err); err != nil {
		return
	}
	warnLoad(diags, l, plan)
	if !sameConfig || !prior.InSync.ValueBool() || !plan.Empty() {
		prior.after(&l, plan).set(ctx, &resp.Plan, diags)
	}
}

// lastComparison is nil if the rows must be compared again. Without a refresh, the last apply's word stands.
func (r rowsResults) lastComparison(ctx context.Context, private privateStore) *engine.LoadPlan {
	var p engine.LoadPlan
	saved, _ := private.GetKey(ctx, comparisonKey)
	switch {
	case json.Unmarshal(saved, &p) == nil && p.Counts != nil:
		return &p
	case r.InSync.ValueBool():
		return &engine.LoadPlan{Counts: &evolution.RowCounts{}}
	}
	return nil
}

func (r rowsResults) set(ctx context.Context, plan *tfsdk.Plan, diags *diag.Diagnostics) {
	for name, value := range map[string]attr.Value{
		"changes": r.Changes, "counts": r.Counts, "destructive": r.Destructive, "in_sync": r.InSync, "loaded_at": r.LoadedAt,
		"last_backup_id": r.LastBackupID,
	} {
		diags.Append(plan.SetAttribute(ctx, path.Root(name), value)...)
	}
}

func (r *rowsResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	var plan rowsModel
	if diags.Append(req.Plan.Get(ctx, &plan)...); diags.HasError() {
		return
	}
	limited, cancel := limit(ctx, plan.Timeouts.Create, diags)
	defer cancel()
	if r.apply(limited, &plan, rowsResults{}, diags); !diags.HasError() {
		diags.Append(resp.State.Set(ctx, plan)...)
	}
}

// Update keeps the prior state after a failure.
func (r *rowsResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	var plan, prior rowsModel
	diags.Append(req.Plan.Get(ctx, &plan)...)
	if diags.Append(req.State.Get(ctx, &prior)...); diags.HasError() {
		return
	}
	limited, cancel := limit(ctx, plan.Timeouts.Update, diags)
	defer cancel()
	if r.apply(limited, &plan, prior.rowsResults, diags); !diags.HasError() {
		diags.Append(resp.Private.SetKey(ctx, comparisonKey, nil)...)
		diags.Append(resp.State.Set(ctx, plan)...)
	}
}

// apply carries a plan out, and fills in what it left unknown.
func (r *rowsResource) apply(ctx context.Context, plan *rowsModel, prior rowsResults, diags *diag.Diagnostics) {
	var loaded engine.Loaded
	l, err := plan.load(r.session)
	switch {
	case err != nil:
	case plan.Counts.IsUnknown(): // Terraform has just planned again, with everything that this depends on applied.
		err = evolution.Refuse(evolution.UnknownPath, "table", "%s is not in the catalog, or its own change has not been applied. "+
			"Correct the name, or write table = sneeze_table.NAME.id so that the table comes first.", l.ID).Err()
	case !plan.counts().Empty():
		loaded, err = r.session.ApplyLoad(ctx, l, plan.counts())
		plan.LoadedAt = types.StringValue(r.session.Now().UTC().Format(time.RFC3339))
	case l.ByFile():
		loaded, err = r.session.RecordMoves(ctx, l)
	}
	reportLoad(diags, "Cannot load "+l.ID.String(), err)
	if plan.LastBackupID.IsUnknown() {
		plan.LastBackupID = prior.LastBackupID
	}
	if loaded.BackupID != "" {
		plan.LastBackupID = types.StringValue(loaded.BackupID)
		loaded.Notes = append(loaded.Notes, fmt.Sprintf("The files that changed are backed up in %s. To undo the load, give the "+
			"table:\n  restore_from = %q", table.BackupFolder(l.Backup.Location, l.ID, loaded.BackupID), loaded.BackupID))
	}
	if len(loaded.Notes) > 0 {
		diags.AddWarning("Loaded "+l.ID.String(), strings.Join(loaded.Notes, "\n\n"))
	}
}

func (*rowsResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

// reportLoad is report for refusals that may name a setting of the table's own resource.
func reportLoad(diags *diag.Diagnostics, title string, err error) {
	var refusals evolution.Refusals
	errors.As(err, &refusals)
	attributes := rowsAttributes()
	for i, r := range refusals {
		if block, _, _ := strings.Cut(r.Setting, "."); attributes[block] == nil && block != "backup" {
			refusals[i].Setting = ""
		}
	}
	report(diags, title, err)
}

func warnLoad(diags *diag.Diagnostics, l engine.Load, p engine.LoadPlan) {
	heading := "Rows of " + l.ID.String()
	var parts []string
	if c := p.Counts; c != nil && !c.Empty() {
		lines := strings.Join(evolution.Lines(c.Changes()), ", ")
		heading += ": " + lines
		loss := "No stored value is lost."
		if c.Destructive() {
			loss = fmt.Sprintf("Overwrites %s and removes %d. The files that hold them are first backed up to %s.",
				count(c.Update, "stored row"), c.Delete, l.Backup.Location)
		}
		parts = append(parts, fmt.Sprintf("%s\nRewrites %s (%s), in one commit.", loss, count(p.Rewritten.Count, "file"), size(p.Rewritten.Bytes)))
	}
	if p.Counts == nil && l.MayLose() && l.Backup != nil {
		heading += ": values may be lost"
	}
	if parts = slices.Concat(parts, capped(p.Notes, maxNotes, maxNoteLength)); len(parts) > 0 {
		diags.AddWarning(heading, strings.Join(parts, "\n\n"))
	}
}
