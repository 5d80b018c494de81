package resources

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

func (r *tableResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	var m tableModel
	if diags.Append(req.State.Get(ctx, &m)...); diags.HasError() {
		return
	}
	diags.Append(resp.Identity.Set(ctx, identityOf(m.id()))...)
	if r.session == nil {
		diags.AddWarning("Tables were not refreshed", "The sneeze provider block depends on values that are known only "+
			"after apply, so this plan cannot see drift.")
		return
	}
	if r.session.checkRegion(ctx, resp.Private, m.id(), diags); diags.HasError() {
		return
	}
	ctx, cancel := limit(ctx, m.Timeouts.Read, diags)
	defer cancel()
	switch err := r.refresh(ctx, &m, resp.Private, diags); {
	case errors.Is(err, catalog.ErrNotFound):
		warnVanished(ctx, diags, m, r.session, resp.Private)
		clearPrivate(ctx, resp.Private, diags) // Or the creation that follows would be taken for a replacement.
		resp.State.RemoveResource(ctx)
	case err != nil:
		report(diags, "Cannot read "+m.id().String(), err)
	default:
		diags.Append(resp.State.Set(ctx, m)...)
		diags.Append(resp.Identity.Set(ctx, identityOf(m.id()))...)
	}
}

func (r *tableResource) refresh(ctx context.Context, m *tableModel, private privateStore, diags *diag.Diagnostics) error {
	status, err := r.status(ctx, m, private, diags)
	if err != nil {
		return err
	}
	spec := m.spec(r.session)
	if status.FileLoss != "" {
		diags.AddWarning("Data files of "+spec.Table+" have disappeared", status.FileLoss)
	}
	savePrivate(ctx, private, status.State, diags)
	if status.Entry.ID != spec.ID {
		m.rename(status.Entry.ID)
	}
	m.InSync, m.Retained, m.LastBackupID = types.BoolValue(status.InSync), textList(status.Retained), lastBackup(status.Entry)
	if status.Redefined {
		m.VersionID = optional(status.Entry.Version)
	}
	m.follow(status.Snapshot)
	if spec.Policy.OnFileDrift == evolution.IgnoreDrift {
		// One title for all tables, so that Terraform shows it once.
		diags.AddWarning("Files were not checked for drift", spec.Table+` has on_file_drift = "ignore", so the refresh read none of its files.`)
	}
	return nil
}

// status reads the table. If it has just been imported or moved, that fills in the model first.
func (r *tableResource) status(ctx context.Context, m *tableModel, private privateStore, diags *diag.Diagnostics) (engine.Status, error) {
	if m.Columns != nil {
		managed := loadImported(ctx, private).managed(*m)
		return r.session.Refresh(ctx, managed.spec(r.session), loadPrivate(ctx, private))
	}
	adopted, status, err := r.session.adopt(ctx, m.id())
	if err == nil {
		*m = adopted
		importedIn(adopted).save(ctx, private, diags)
	}
	return status, err
}

// warnVanished is for a table that is no longer in the catalog. An import of one is Terraform's to refuse.
func warnVanished(ctx context.Context, diags *diag.Diagnostics, m tableModel, session *Session, private privateStore) {
	if m.Columns == nil {
		return
	}
	spec := loadImported(ctx, private).managed(m).spec(session)
	if session.ChoosesLocations() {
		diags.AddWarning(spec.Table+" was deleted outside Terraform", "It is no longer in the catalog. Creating it again gives "+
			"an empty table, unless location is set to "+spec.Location+" and the table's files are still there.")
		return
	}
	lost := engine.LostWithEntry(spec, loadPrivate(ctx, private))
	diags.AddWarning(spec.Table+" was deleted outside Terraform", "Its entry is no longer in the catalog. Creating it again "+
		"registers what is in "+spec.Location+". These will not come back:\n- "+strings.Join(lost, "\n- "))
}

func (m *tableModel) rename(id catalog.ID) {
	m.identityModel = identityOf(id)
	m.ID = types.StringValue(id.String())
}

// follow brings what the model declares into line with the table, so that Terraform's own diff shows an edit that
// someone else made.
func (m *tableModel) follow(snapshot table.Snapshot) {
	o := snapshot.Observed
	m.Columns = followColumns(m.Columns, evolution.Declared(o.Columns, fieldsOf(m.Columns)), o.Required)
	if m.PartitionKeys != nil || len(o.PartitionKeys) > 0 {
		m.PartitionKeys = followColumns(m.PartitionKeys, o.PartitionKeys, o.Required)
	}
	if cleanLocation(m.Location) != o.Location {
		m.Location = types.StringValue(o.Location)
	}
	if !m.Description.IsNull() {
		m.Description = types.StringValue(o.Description)
	}
	for key, value := range m.Parameters {
		digest, present := o.Parameters[key]
		switch {
		case value.IsNull() || digest == evolution.Digest(value.ValueString()):
		case present:
			m.Parameters[key] = types.StringValue(snapshot.Entry.Parameters[key])
		default:
			delete(m.Parameters, key)
		}
	}
}

// followColumns spells the table's fields as they were declared wherever that means the same.
func followColumns(declared []*columnModel, have schema.Fields, required evolution.PathSet) []*columnModel {
	want := fieldsOf(declared)
	columns := columnModels(have)
	for i, f := range have {
		j := want.Index(f.Name)
		if j < 0 || declared[j].Comment.IsNull() {
			columns[i].Comment = types.StringNull()
		} else {
			columns[i].Comment = types.StringValue(f.Comment)
		}
		if j >= 0 {
			columns[i].Name = declared[j].Name
		}
		if j >= 0 && !declared[j].Required.IsNull() {
			columns[i].Required = types.BoolValue(required.Has(schema.Path{f.Name}))
		}
		if j >= 0 && want[j].Type.Matches(f.Type) {
			columns[i].Type = declared[j].Type
		}
	}
	return columns
}
