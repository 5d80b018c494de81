// Package provider is the Terraform provider's configuration, and the wiring of a catalog and a store to its resources.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/sneeze/internal/resources"
)

// Address is the provider's source address.
const Address = "terraform.local/sneeze/sneeze"

type sneeze struct{ version string }

var _ interface {
	provider.ProviderWithFunctions
	provider.ProviderWithListResources
} = (*sneeze)(nil)

// New returns the provider.
func New(version string) provider.Provider { return &sneeze{version: version} }

func (p *sneeze) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "sneeze", p.version
}

// Configure hands out no session while any setting is unknown, since a default in its place could name another account.
func (p *sneeze) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	var c config
	if resp.Diagnostics.Append(req.Config.Get(ctx, &c)...); resp.Diagnostics.HasError() {
		return
	}
	settings := c.settings()
	settings.UserAgent = "Terraform/" + req.TerraformVersion + " terraform-provider-sneeze/" + p.version
	session, err := connect(ctx, c, settings, p.version)
	if err != nil {
		resp.Diagnostics.AddError("Cannot configure the sneeze provider", err.Error()+".")
		return
	}
	resp.ResourceData, resp.DataSourceData, resp.ListResourceData = session, session, session
}

func (*sneeze) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{resources.NewTable, resources.NewRows}
}

func (*sneeze) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{resources.NewTableList}
}

func (*sneeze) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{resources.NewDatasetSource, resources.NewTableSource}
}

func (*sneeze) Functions(context.Context) []func() function.Function {
	return []func() function.Function{resources.NewMergeColumns, resources.NewDiffColumns, resources.NewSQLType}
}
