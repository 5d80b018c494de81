package resources

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

func (*tableResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := placeAttributes()
	maps.Copy(attributes, definitionAttributes())
	maps.Copy(attributes, resultAttributes())
	resp.Schema = schema.Schema{
		MarkdownDescription: "A table in the catalog, together with the files under it. A change of `columns` updates the " +
			"catalog and rewrites the files that need it. Whatever can lose values needs a `backup` block, and destroying " +
			"the resource removes the catalog's entry and never a file.\n\n" +
			"A *path* names a column or something inside one: `address.zip`, `items.element.sku`, `attrs.value.x`. " +
			"Backticks quote a name that holds a dot. Names match without regard to case.",
		Attributes: attributes,
		Blocks: map[string]schema.Block{
			"rename": renameBlock(), "compute": computeBlock(),
			"fill": fillBlock(), "evolution": evolutionBlock(), "backup": backupBlock(),
			"timeouts": timeoutsBlock(ctx),
		},
	}
}

func placeAttributes() map[string]schema.Attribute {
	location := locationSyntax.optional("`s3://bucket/prefix` or, with `local_catalog`, a local path, absolute or " +
		"relative to the working directory. A change [moves no data](../guides/partitions.md#moving-a-table). " +
		"Only with `iceberg_rest` can it be left out, for the catalog to choose.")
	location.Computed = true
	return map[string]schema.Attribute{
		"catalog_id": schema.StringAttribute{
			Optional: true, Computed: true, Validators: []validator.String{nameSyntax, stringvalidator.UTF8LengthAtMost(255)},
			MarkdownDescription: "The Glue catalog that holds the table, if it is not the caller's own. Naming another " +
				"catalog moves the entry there; taking the setting out changes nothing.",
		},
		"database": nameSyntax.required("The database, which must exist in Glue, or a REST catalog's namespace with dots between " +
			"its levels. A change moves the table there."),
		"name":     nameSyntax.required("The table's name. A change renames the table, and moves no file."),
		"location": location,
		"format": defaulted("The table format. `parquet` is a Hive-style table, and a change from it to `iceberg` or `delta` "+
			"[converts the table](../guides/converting.md) in place.",
			table.Parquet, table.Iceberg, table.Delta, table.Hudi),
	}
}

func definitionAttributes() map[string]schema.Attribute {
	columns := columnsAttribute("The columns, in order. One that the catalog has and this list lacks is retained, " +
		"unless `evolution` says to drop it.")
	columns.Required, columns.Optional = true, false
	return map[string]schema.Attribute{
		"columns": columns,
		"partition_keys": columnsAttribute("The keys of the table's `key=value` prefixes, outermost first. Their names and " +
			"order cannot change. A type can, if every partition's value converts."),
		"partition_discovery": defaulted("For `parquet` and `hudi`: when partitions found in storage are registered. "+
			"With `always`, an unregistered one is drift.", evolution.OnCreate, evolution.Always, evolution.Never),
		"partitioning": transformSyntax.list("For `iceberg` only: the partition transforms, such as `day(ts)` or " +
			"`bucket(16, id)`. If unset, the table's own are left as they are."),
		"sort_order": sortSyntax.list("For `iceberg` only: how writers are to sort rows, such as `at desc nulls last` or " +
			"`bucket(16, id)`. If unset, the table's own is left as it is."),
		"key_columns": pathSyntax.list("Paths that are never dropped and never made null. One that `columns` leaves out " +
			"is retained, also under `auto_shrink`. In Iceberg they are the identifier fields, and a change to `[]` removes those."),
		"description": schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: "The table's description, of at most " +
			"2,048 characters. If it was never set here, the catalog's own is left alone; taking it out clears it."},
		"parameters": schema.MapAttribute{Optional: true, Computed: true, ElementType: types.StringType, MarkdownDescription: "Table " +
			"parameters. Only these keys are managed, so other tools keep theirs; taking a key out removes it. Keys that " +
			"start with `" + table.ParameterPrefix + "` are reserved."},
		"restore_from": schema.StringAttribute{Optional: true, MarkdownDescription: "The id of a backup in `backup.location`. " +
			"When it changes, that one apply brings back the columns, values and rows that sneeze has removed since that " +
			"backup, as far as `columns` declares them. Everything else stays as it is."},
	}
}

func columnsAttribute(description string) schema.ListNestedAttribute {
	return schema.ListNestedAttribute{
		Optional: true, MarkdownDescription: description, Validators: []validator.List{listvalidator.NoNullValues()},
		NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"name": nameSyntax.required("One name, never a path, of at most 255 characters. The catalog stores it in lower case."),
			"type": columnTypeSyntax.required("A Hive type as Athena spells it, such as `bigint`, `decimal(28,6)` or " +
				"`array<struct<sku:string>>`. Case, spaces and aliases such as `INTEGER` make no difference. " +
				"Iceberg also has `timestamptz`, `time`, `uuid` and `fixed(16)`."),
			"required": schema.BoolAttribute{Optional: true, MarkdownDescription: "For `iceberg` and `delta`: whether the column " +
				"may hold no null. Setting it checks the stored files. If unset, the table's own is left as it is."},
			"comment": schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: "One line of at most 255 characters. " +
				"If it was never set here, the catalog's own is left alone; taking it out clears it."},
		}},
	}
}

func resultAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"id": schema.StringAttribute{Computed: true, MarkdownDescription: "`database.name`, in lower case."},
		"version_id": schema.StringAttribute{Computed: true, MarkdownDescription: "The catalog's version of the table at " +
			"its last schema change. Refer to it to update other resources when the schema changes."},
		"changes": schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "One " +
			"[line](../guides/drift.md#policies) for each change in the plan, such as `widen id: int -> bigint`. " +
			"A plan that does nothing keeps the last value."},
		"destructive": schema.BoolAttribute{Computed: true, MarkdownDescription: "Whether `changes` can lose stored values, " +
			"or take rows out of the table. " +
			"It is unknown while it depends on an unknown value, which a policy should treat as true."},
		"in_sync": schema.BoolAttribute{Computed: true, MarkdownDescription: "False if a refresh found drift or an " +
			"unfinished apply."},
		"retained_columns": schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The " +
			"paths that the catalog has and `columns` does not. Their values are kept."},
		"last_backup_id": schema.StringAttribute{Computed: true, MarkdownDescription: "The id of the table's newest backup, " +
			"as `restore_from` takes it, or null if there is none."},
	}
}

func (s syntax) optional(description string) schema.StringAttribute {
	return schema.StringAttribute{
		Optional: true, MarkdownDescription: description,
		Validators: []validator.String{s}, PlanModifiers: []planmodifier.String{s},
	}
}

func (s syntax) required(description string) schema.StringAttribute {
	a := s.optional(description)
	a.Required, a.Optional = true, false
	return a
}

func (s syntax) list(description string) schema.ListAttribute {
	return schema.ListAttribute{
		Optional: true, ElementType: types.StringType, MarkdownDescription: description,
		Validators:    []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(s)},
		PlanModifiers: []planmodifier.List{s},
	}
}

// choice takes one of some values, of which the first is the default.
func choice(description string, values ...string) schema.StringAttribute {
	return schema.StringAttribute{
		Optional: true, Validators: []validator.String{stringvalidator.OneOf(values...)},
		MarkdownDescription: fmt.Sprintf("%s One of `%s`; the default is `%s`.", description, strings.Join(values, "`, `"), values[0]),
	}
}

// defaulted is a choice whose default shows in plans and state.
func defaulted(description string, values ...string) schema.StringAttribute {
	a := choice(description, values...)
	a.Computed, a.Default = true, stringdefault.StaticString(values[0])
	return a
}
