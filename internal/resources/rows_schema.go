package resources

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/objectvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/rows"
)

func (*rowsResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	const limit = " may take, such as `30m`. By default there is no limit."
	resp.Schema = schema.Schema{
		MarkdownDescription: "[Declares rows](../guides/rows.md) of an Iceberg, Delta or Parquet table, from the configuration " +
			"or from folders of Parquet files. An apply is one commit. A destroy leaves the rows.",
		Attributes: rowsAttributes(),
		Blocks: map[string]schema.Block{
			"backup":    rowsBackupBlock(),
			"evolution": rowsEvolutionBlock(),
			"timeouts": timeouts.Block(ctx, timeouts.Opts{
				Create: true, CreateDescription: "How long the first load" + limit,
				Read: true, ReadDescription: "How long a refresh, or a plan's comparison of the rows," + limit,
				Update: true, UpdateDescription: "How long a later load" + limit,
			}),
		},
	}
}

func rowsAttributes() map[string]schema.Attribute {
	names := func(description string) schema.Attribute {
		return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description,
			Validators: []validator.List{listvalidator.NoNullValues()}}
	}
	return map[string]schema.Attribute{
		"table": schema.StringAttribute{Required: true, MarkdownDescription: "The table, as `database.name`. Write " +
			"`sneeze_table.NAME.id`, so that the table is changed before its rows."},
		"catalog_id": schema.StringAttribute{Optional: true, MarkdownDescription: "The table's `catalog_id`, if it has one."},
		"strategy": schema.StringAttribute{
			Required: true, Validators: []validator.String{stringvalidator.OneOf(rows.Strategies...)},
			MarkdownDescription: "`append` adds the rows whose key is absent, or with no key each source file once. `upsert` also " +
				"gives each declared key its declared row. `replace` also removes every other row. `historize` closes changed and " +
				"missing rows, and keeps them.",
		},
		"key_columns": names("The columns that identify a row. `upsert` and `historize` need them, as does `append` with `rows`."),
		"rows": schema.DynamicAttribute{Optional: true, MarkdownDescription: fmt.Sprintf("A list of at most %d objects, such as "+
			"`csvdecode` gives. A column that a row lacks is null. Set either this or `sources`.", rows.MaxDeclaredRows)},
		"sources": schema.ListAttribute{
			Optional: true, ElementType: types.StringType,
			Validators: []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues(),
				listvalidator.ValueStringsAre(locationSyntax), listvalidator.ExactlyOneOf(path.MatchRoot("rows"))},
			MarkdownDescription: "Folders of Parquet files, which are found as `sneeze_dataset` finds them. Each `key=value` " +
				"folder gives a column.",
		},
		"ignore_columns": names("Columns of `rows` or `sources` that are not loaded. Any other that the table lacks is refused, " +
			"as is a load that would make their stored values null."),
		"metadata": schema.BoolAttribute{Optional: true, MarkdownDescription: "If `true`, new rows get sparksneeze's five `_META_` " +
			"columns, which the table must have. `historize` needs it. The default is `false`."},
		"allow_empty": schema.BoolAttribute{Optional: true, MarkdownDescription: "If `true`, `replace` and `historize` accept no " +
			"rows, and a source with no files. The default is `false`."},

		"changes": schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The lines of the " +
			"last plan, such as `insert 3`. They are unknown while the same apply changes the table."},
		"counts": schema.MapAttribute{Computed: true, ElementType: types.Int64Type, MarkdownDescription: "The same numbers, under " +
			"`insert`, `update`, `delete` and `close`."},
		"destructive": schema.BoolAttribute{Computed: true, MarkdownDescription: "Whether the last plan overwrites or removes a row."},
		"in_sync":     schema.BoolAttribute{Computed: true, MarkdownDescription: "Whether the last refresh found the declared rows."},
		"loaded_at":   schema.StringAttribute{Computed: true, MarkdownDescription: "When an apply last loaded rows, in RFC 3339."},
		"last_backup_id": schema.StringAttribute{Computed: true, MarkdownDescription: "The newest backup that this resource has " +
			"taken. As the table's `restore_from`, it undoes that load."},
	}
}

func rowsBackupBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Where the files that change are copied before a row is overwritten or removed. Without this block " +
			"such loads are refused.",
		Validators: []validator.Object{objectvalidator.AlsoRequires(path.MatchRelative().AtName("location"))},
		Attributes: map[string]schema.Attribute{
			"location": schema.StringAttribute{Optional: true, Validators: []validator.String{locationSyntax},
				MarkdownDescription: "A folder outside the table. Give the table's own `backup.location`, where its restores and " +
					"its expiry look. The block must have it."},
			"kms_key_id": schema.StringAttribute{Optional: true, MarkdownDescription: "The KMS key of everything in a backup on S3."},
		},
	}
}

func rowsEvolutionBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "The settings of `sneeze_table`'s block of this name that bear on a load.",
		Attributes: map[string]schema.Attribute{
			"reader_grace": schema.StringAttribute{Optional: true, Validators: []validator.String{durationSyntax},
				MarkdownDescription: "How long a load waits for racing writers before it reads its commit back. The default is `1m`, " +
					"or `0s` with `local_catalog`."},
			"writers_paused_for": schema.ListAttribute{Optional: true, ElementType: types.StringType,
				Validators:          []validator.List{listvalidator.ValueStringsAre(pathSyntax)},
				MarkdownDescription: "`[\"*\"]` says that you have stopped all writers. Delta tables with the DynamoDB log store need it."},
			"shared_with": schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "Other tables, " +
				"as `database.name`, that read the same files and are meant to see the load."},
		},
	}
}
