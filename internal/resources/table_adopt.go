package resources

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

func (*tableResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"catalog_id": identityschema.StringAttribute{OptionalForImport: true, Description: "The Glue catalog, if it is not the caller's own."},
		"database":   identityschema.StringAttribute{RequiredForImport: true, Description: "The database."},
		"name":       identityschema.StringAttribute{RequiredForImport: true, Description: "The table's name."},
	}}
}

func identityOf(id catalog.ID) identityModel {
	return identityModel{CatalogID: optional(id.Catalog), Database: types.StringValue(id.Database), Name: types.StringValue(id.Name)}
}

// ImportState records only which table it is. The refresh that follows fills in the rest.
func (r *tableResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	id := parseID(req.ID)
	if dot := strings.LastIndex(req.ID, "."); id.Name == "" && dot >= 0 && r.session != nil && catalog.IsREST(r.session.Catalog) {
		id = parseID(":" + strings.TrimSpace(req.ID[:dot]) + ":" + req.ID[dot+1:]) // The namespace has several levels.
	}
	if req.ID == "" && req.Identity != nil {
		var identity identityModel
		resp.Diagnostics.Append(req.Identity.Get(ctx, &identity)...)
		id = identity.id()
	}
	switch {
	case id.Database == "" || id.Name == "":
		resp.Diagnostics.AddError("Invalid import id", "Write database.name, or catalog_id:database:name. Use the second "+
			"form if a name holds a dot; its catalog_id may be empty.")
	case r.session == nil:
		unknownProvider(&resp.Diagnostics)
	default:
		saveRegion(ctx, resp.Private, r.session.Region, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, identified(id))...)
		resp.Diagnostics.Append(resp.Identity.Set(ctx, identityOf(id))...)
	}
}

// parseID gives the zero ID for a text of neither form. A catalog's id may itself hold a colon.
func parseID(text string) catalog.ID {
	text = strings.TrimSpace(text)
	if parts := strings.Split(text, ":"); len(parts) >= 3 {
		n := len(parts)
		return catalog.ID{Catalog: strings.Join(parts[:n-2], ":"), Database: parts[n-2], Name: parts[n-1]}.Lower()
	}
	if parts := strings.Split(text, "."); len(parts) == 2 {
		return catalog.ID{Database: parts[0], Name: parts[1]}.Lower()
	}
	return catalog.ID{}
}

func (*tableResource) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: moveFromAWS}}
}

// moveFromAWS is an import of the table that the AWS provider's state names. Terraform gives that provider's whole
// address, and OpenTofu only its last part.
func moveFromAWS(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
	if req.SourceTypeName != "aws_glue_catalog_table" || path.Base(req.SourceProviderAddress) != "aws" {
		return
	}
	var source struct {
		Catalog  string `json:"catalog_id"`
		Database string `json:"database_name"`
		Name     string `json:"name"`
		Region   string `json:"region"` // Since version 6 of that provider.
		ARN      string `json:"arn"`
	}
	if json.Unmarshal(req.SourceRawState.JSON, &source) != nil || source.Database == "" || source.Name == "" {
		resp.Diagnostics.AddError("Cannot move aws_glue_catalog_table", "Its state has no database_name and name. Replace "+
			"the moved block with a removed block that has destroy = false, and an import block.")
		return
	}
	id := catalog.ID{Catalog: source.Catalog, Database: source.Database, Name: source.Name}.Lower()
	named, _ := arn.Parse(source.ARN) // It has no region if there is none.
	saveRegion(ctx, resp.TargetPrivate, cmp.Or(source.Region, named.Region), &resp.Diagnostics)
	resp.Diagnostics.Append(resp.TargetState.Set(ctx, identified(id))...)
	resp.Diagnostics.Append(resp.TargetIdentity.Set(ctx, identityOf(id))...)
}

// identified is the state of a table of which only the name is known. Its Columns are nil.
func identified(id catalog.ID) tableModel {
	text := types.StringType
	return tableModel{
		identityModel: identityOf(id), Renames: []renameModel{}, Computes: []computeModel{},
		Timeouts: timeouts.Value{Object: types.ObjectNull(map[string]attr.Type{"create": text, "read": text, "update": text, "delete": text})},
		results: results{
			ID: types.StringValue(id.String()), Changes: textList(nil), Destructive: types.BoolValue(false), Retained: textList(nil),
		},
	}
}

// adopt gives the state of a table as if a configuration declared all that is needed to make it again. Terraform
// generates configuration from it. The status is empty after an error.
func (s *Session) adopt(ctx context.Context, id catalog.ID) (tableModel, engine.Status, error) {
	m := identified(id)
	snapshot, err := s.outline(ctx, id)
	if err != nil {
		return m, engine.Status{}, err
	}
	spelt, err := s.Spelling(ctx, id)
	if err != nil {
		return m, engine.Status{}, err
	}
	m.identityModel = identityOf(spelt)
	m.adopt(snapshot.Observed)
	m.VersionID, m.LastBackupID = optional(snapshot.Entry.Version), lastBackup(snapshot.Entry)
	if parameters := engine.DefiningParameters(snapshot); len(parameters) > 0 {
		m.Parameters = map[string]types.String{}
		for key, value := range parameters {
			m.Parameters[key] = types.StringValue(value)
		}
	}
	if err := snapshot.Observed.Blockers.Err(); err != nil {
		return m, engine.Status{}, err
	}
	spec := m.spec(s)
	status, onFileDrift, err := s.Adopt(ctx, spec)
	if onFileDrift != spec.Policy.OnFileDrift {
		m.Evolution = &evolutionModel{OnFileDrift: types.StringValue(onFileDrift)}
	}
	return m, status, err
}

// adopt leaves out the columns whose types cannot be declared, which are then retained.
func (m *tableModel) adopt(o evolution.Observed) {
	m.Format, m.Location = types.StringValue(o.Format), types.StringValue(o.Location)
	m.Discovery, m.Description = types.StringValue(evolution.OnCreate), optional(o.Description)
	m.Columns = columnModels(slices.DeleteFunc(slices.Clone(o.Columns), func(f schema.Field) bool {
		_, err := schema.Parse(f.Type.String())
		return err != nil
	}))
	if len(o.PartitionKeys) > 0 {
		m.PartitionKeys = columnModels(o.PartitionKeys)
	}
}
