package provider_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

// found declares what register makes.
func found(more ...string) string {
	return ordersWith(append(more, byDay, `description = "Found"`,
		`columns = [{ name = "ID", type = "LONG", comment = "Key" }, { name = "note", type = "string" }]`)...)
}

func importBlock(argument string) string {
	return "import {\nto = " + address + "\n" + argument + "\n}\n"
}

// adoptable is a workspace with no state, whose lake has a table that another tool made.
func adoptable(t *testing.T) *workspace {
	t.Parallel()
	w := glueLake(t).workspace()
	w.register("orders", nil)
	w.put("orders/dt=1/a", "id bigint, note string", `[[1, "one"]]`)
	w.addPartition("1")
	return w
}

// adopt plans and applies, and expects that to write nothing.
func (w *workspace) adopt(config, summary string) {
	w.t.Helper()
	w.write(config).plan(2).says(summary)
	w.unwritten(func() { w.applySaved() })
}

const importedAsItIs = "1 to import, 0 to add, 0 to change, 0 to destroy"

func TestImportByName(t *testing.T) {
	w := adoptable(t)
	w.adopt(found()+importBlock(`id = "Sales.Orders"`), importedAsItIs)
	w.adopt(found(`parameters = { team = "sales" }`, backup, fmt.Sprintf("catalog_id = %q", gluefake.Account)), "0 to add, 1 to change")
}

func TestImportByTheAWSProvidersID(t *testing.T) {
	w := adoptable(t)
	w.unwritten(func() { w.write(found()).run(0, "import "+address+" "+gluefake.Account+":sales:orders") })
	w.plan(0)
	equal(t, "catalog_id", w.state()[address]["catalog_id"], any(gluefake.Account))
}

func TestImportByIdentity(t *testing.T) {
	needTerraform(t, "1.12")
	adoptable(t).adopt(found()+importBlock(`identity = { database = "sales", name = "orders" }`), importedAsItIs)
}

func TestImportRefusals(t *testing.T) {
	w := adoptable(t)
	w.register("report", func(e *catalog.Table) { e.Type = "VIRTUAL_VIEW" })
	for given, want := range map[string]string{
		"orders": "Write database.name", "sales.missing": "non-existent", "sales.report": "unsupported_table",
	} {
		w.write(found() + importBlock(fmt.Sprintf("id = %q", given))).plan(1).says(want)
	}
}

func TestGeneratedConfigPlansNothing(t *testing.T) {
	w := adoptable(t)
	w.edit(func(e *catalog.Table) {
		e.Storage.Columns = append(e.Storage.Columns, catalog.Column{Name: "odd", Type: "uniontype<int,string>"},
			catalog.Column{Name: "a.b", Type: "array<struct<Sku:varchar(9)>>", Comment: `"${quoted}"`})
	})
	check(t, w.catalog.DeletePartitions(t.Context(), id("orders"), [][]string{{"1"}}))
	w.write(importBlock("provider = sneeze\nid = \"sales.orders\"")).run(0, "plan -generate-config-out=generated.tf")
	w.adopt(importBlock(`id = "sales.orders"`), importedAsItIs)
	equal(t, "retained_columns", w.state()[address]["retained_columns"], any([]any{"odd"}))
}

func TestQueryFindsAndImportsADatabase(t *testing.T) {
	needTerraform(t, "1.14")
	w := adoptable(t)
	w.register("returns", nil)
	w.register("report", func(e *catalog.Table) { e.Type = "VIRTUAL_VIEW" })
	w.register("logs", func(e *catalog.Table) { e.Storage.Serde.Library = "org.openx.data.jsonserde.JsonSerDe" })
	check(t, w.cli.Write("find.tfquery.hcl", []byte(`list "sneeze_table" "all" {
		provider = sneeze
		config { database = "sales" }
	}`)))
	w.unwritten(func() {
		w.write("").run(0, "query -generate-config-out=generated.tf").says("sales.orders", "sales.returns",
			"sales.report is a view", "sales.logs is read with org.openx.data.jsonserde.JsonSerDe")
	})
	w.adopt("", "2 to import, 0 to add, 0 to change, 0 to destroy")
}

// The attributes are those of the AWS provider's schema for aws_glue_catalog_table.
const awsState = `{"version": 4, "terraform_version": "1.8.0", "serial": 1, "lineage": "test", "resources": [{
	"mode": "managed", "type": "aws_glue_catalog_table", "name": "orders", "provider": "provider[\"REGISTRY/hashicorp/aws\"]",
	"instances": [{"schema_version": 0, "attributes": {
		"id": "123456789012:sales:orders", "catalog_id": "123456789012", "database_name": "sales", "name": "orders",
		"description": "Found", "owner": "crawler", "parameters": {"team": "sales"}, "table_type": "EXTERNAL_TABLE",
		"partition_keys": [{"name": "dt", "type": "string", "comment": ""}],
		"storage_descriptor": [{"location": "s3://lake/orders/", "columns": [
			{"name": "id", "type": "bigint", "comment": "Key", "parameters": {"pii": "no"}},
			{"name": "note", "type": "string", "comment": "", "parameters": {}}
		]}]
	}}]
}]}`

const moved = "moved {\nfrom = aws_glue_catalog_table.orders\nto = " + address + "\n}\n"

func underAWS(t *testing.T) *workspace {
	w, registry := adoptable(t), "registry.terraform.io"
	if cli.tofu {
		registry = "registry.opentofu.org"
	}
	w.attach(awsStandIn{}, registry+"/hashicorp/aws")
	check(t, os.WriteFile(w.cli.Dir+"/terraform.tfstate", []byte(strings.Replace(awsState, "REGISTRY", registry, 1)), 0o600))
	return w
}

func TestMovedFromAWS(t *testing.T) {
	w := underAWS(t)
	w.adopt(found()+moved, "0 to add, 0 to change, 0 to destroy")
	equal(t, "resources in the state", len(w.state()), 1)
}

func TestMovedWithForEachAndOldDrift(t *testing.T) {
	w := underAWS(t)
	state := string(must(os.ReadFile(w.cli.Dir + "/terraform.tfstate"))(t))
	check(t, w.cli.Write("terraform.tfstate", []byte(strings.Replace(state, `{"schema_version"`, `{"index_key": "a", "schema_version"`, 1))))
	w.put("orders/dt=1/b", "id int, note int", "[[2, 2]]")
	w.adopt(found(`for_each = toset(["a"])`, evolve(`on_file_drift = "warn"`))+moved, "0 to add, 1 to change, 0 to destroy")
}

func TestMovedAndChangedWithoutARefresh(t *testing.T) {
	w := underAWS(t)
	w.write(orders("id bigint; note string; rank int", byDay)+moved).plan(2, "-refresh=false")
	equal(t, "changes", w.saved()[address].After.Changes, []string{"add rank: int"})
	w.applySaved()
	w.wantFile("orders/dt=1/a", "id bigint, note string, rank int", `[[1, "one", null]]`)
	equal(t, "the description", w.entry().Description, "Found")
}

// awsStandIn is as much of the AWS provider as Terraform needs to load a state that names it.
type awsStandIn struct{}

func (awsStandIn) Metadata(_ context.Context, _ framework.MetadataRequest, resp *framework.MetadataResponse) {
	resp.TypeName = "aws"
}
func (awsStandIn) Schema(context.Context, framework.SchemaRequest, *framework.SchemaResponse) {}
func (awsStandIn) Configure(context.Context, framework.ConfigureRequest, *framework.ConfigureResponse) {
}
func (awsStandIn) DataSources(context.Context) []func() datasource.DataSource { return nil }
func (awsStandIn) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return awsTable{} }}
}

// awsTable is never created, read, updated or deleted.
type awsTable struct{ resource.Resource }

func (awsTable) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "aws_glue_catalog_table"
}

func (awsTable) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{"name": schema.StringAttribute{Required: true}}
}
