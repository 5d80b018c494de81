package resources

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// NewTableList returns the list resource that terraform query uses to find tables.
func NewTableList() list.ListResource { return &tableResource{} }

func (*tableResource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Lists the tables of a database that `sneeze_table` can manage, so that `terraform query` can " +
			"write their configuration and import blocks. Views, and tables of other file formats, are named in a warning.",
		Attributes: map[string]schema.Attribute{
			"catalog_id": schema.StringAttribute{Optional: true, MarkdownDescription: "The Glue catalog, if it is not the caller's own."},
			"database":   schema.StringAttribute{Required: true, MarkdownDescription: "The database to list."},
		},
	}
}

func (r *tableResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var diags diag.Diagnostics
	ids := r.manageable(ctx, req, &diags)
	if diags.HasError() || len(ids) == 0 && len(diags) > 0 {
		stream.Results = list.ListResultsStreamDiagnostics(diags)
		return
	}
	stream.Results = func(push func(list.ListResult) bool) {
		for i, id := range ids {
			result := r.listed(ctx, req, id)
			if i == 0 { // Terraform stops reading at its limit.
				result.Diagnostics.Append(diags...)
			}
			if !push(result) {
				return
			}
		}
	}
}

func (r *tableResource) manageable(ctx context.Context, req list.ListRequest, diags *diag.Diagnostics) []catalog.ID {
	var config struct {
		CatalogID types.String `tfsdk:"catalog_id"`
		Database  types.String `tfsdk:"database"`
	}
	if r.session == nil {
		unknownProvider(diags)
	}
	if diags.Append(req.Config.Get(ctx, &config)...); diags.HasError() {
		return nil
	}
	database := identityModel{CatalogID: config.CatalogID, Database: config.Database}.id()
	entries, err := r.session.Catalog.Tables(ctx, database)
	report(diags, "Cannot list "+database.Database, err)
	var ids []catalog.ID
	var others []string
	for _, entry := range entries {
		if is := table.Unmanageable(entry); is != "" {
			others = append(others, entry.ID.String()+" is "+is)
		} else {
			ids = append(ids, entry.ID)
		}
	}
	if len(others) > 0 {
		diags.AddWarning("Left out of the list of "+database.Database, "sneeze manages only tables of Parquet files that have "+
			"a definition of their own.\n  "+strings.Join(others, "\n  "))
	}
	return ids
}

// listed only warns of a table that turns out to be unmanageable, so that it does not hide the others.
func (r *tableResource) listed(ctx context.Context, req list.ListRequest, id catalog.ID) list.ListResult {
	result := req.NewListResult(ctx)
	result.DisplayName = id.String()
	result.Diagnostics.Append(result.Identity.Set(ctx, identityOf(id))...)
	if req.IncludeResource {
		m, _, err := r.session.adopt(ctx, id)
		if err != nil {
			result.Diagnostics.AddWarning(id.String()+" cannot be imported as it is", sentence(err.Error()))
		}
		result.Diagnostics.Append(result.Resource.Set(ctx, m)...)
	}
	return result
}
