package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/objectvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/evolution"
)

func renameBlock() schema.Block {
	return schema.ListNestedBlock{
		MarkdownDescription: "Gives a column, a struct's field or a partition key a new name, in the catalog and in " +
			"the files. A rename is never guessed. The block can stay afterwards, and then repairs files that arrive " +
			"with the old name.",
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"from": pathSyntax.required("The old path. It must no longer be in `columns`."),
			"to":   pathSyntax.required("The new path, under the same parent."),
			"files": schema.StringAttribute{Optional: true, MarkdownDescription: "A glob relative to `location`, such as " +
				"`dt=2023-*/**`, that limits the rename to those files."},
		}},
	}
}

func computeBlock() schema.Block {
	return schema.ListNestedBlock{
		MarkdownDescription: "[Computes](../guides/computed-values.md) a column or a struct's field when it is added, or when " +
			"its type changes. The block can stay afterwards, and then repairs files that lack the column or hold the old type.",
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"path": pathSyntax.required("The column or field, which must be in `columns`."),
			"using": schema.StringAttribute{Required: true, MarkdownDescription: "An expression in Athena's SQL, such as " +
				"`lower(split_part(email, '@', 2))`. It reads the row as it was before the apply."},
		}},
	}
}

func fillBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "What is written where a file lacks a column. A stored null is never replaced. The first of " +
			"`columns`, `types`, `auto` and `default` that applies wins; otherwise the value is null.",
		Attributes: map[string]schema.Attribute{
			"columns": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.Map{mapvalidator.KeysAre(pathSyntax)},
				MarkdownDescription: "Values by path, as text, such as `{ priority = \"1\" }`.",
			},
			"types": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.Map{mapvalidator.KeysAre(typeSyntax)},
				MarkdownDescription: "Values by type, as text, such as `{ bigint = \"-1\" }`.",
			},
			"auto": schema.BoolAttribute{Optional: true, MarkdownDescription: "Fill numbers with 0, booleans with false, " +
				"and text and binary with an empty value. The default is `false`."},
			"default": schema.StringAttribute{Optional: true, MarkdownDescription: "The value for any other column whose " +
				"type it parses as."},
		},
	}
}

func evolutionBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Which changes are allowed, and how far they go in the files.",
		Attributes: map[string]schema.Attribute{
			"auto_expand": schema.BoolAttribute{Optional: true, MarkdownDescription: "If `false`, adding a column or a " +
				"field is refused. The default is `true`."},
			"auto_shrink": schema.BoolAttribute{Optional: true, MarkdownDescription: "If `true`, whatever the catalog has " +
				"and `columns` lacks is dropped, which needs a `backup` block. The default is `false`."},
			"drop": pathSyntax.list("Paths to drop, which needs a `backup` block. While a path is listed, a new file that " +
				"holds it is drift. A Parquet table's partition key leaves the files and stays a key. The values stay " +
				"in the backup, and [in some formats' files](../guides/changes.md#drops)."),
			"erase": pathSyntax.list("Paths that an earlier apply or another tool has dropped, whose values are to be " +
				"[erased](../guides/erasing.md) for good from the table's history, its backups and S3's earlier versions. While " +
				"a path is listed, each refresh searches for it, and its return is drift."),
			"protect": schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "Patterns, " +
				"such as `audit_*`, of paths that `auto_shrink` keeps. It always keeps `_meta_*` and `_hoodie_*`."},
			"backfill": choice("Whether files that lack a column are rewritten to hold it: `on_add` when the column is "+
				"added, `always` also when such files arrive later, or `never`, which rules out a fill.", evolution.OnAdd, evolution.Always, evolution.Never),
			"null_on_cast_error": pathSyntax.list("Paths where a value that does not convert exactly to a new type becomes " +
				"null. Anywhere else, one such value stops the change."),
			"on_file_drift": choice("Whether files that differ from the table's schema are rewritten, only reported, or "+
				"not read by a refresh.", evolution.RepairDrift, evolution.WarnDrift, evolution.IgnoreDrift),
			"on_undeclared_column": choice("Whether a column that the table has and `columns` lacks is only retained, or is "+
				"also drift until it is declared, dropped or listed in `protect`.", evolution.RetainColumn, evolution.ReportColumn),
			"timestamp_unit": choice("Whether files that store timestamps in nanoseconds, which Spark cannot read, are kept, or "+
				"converted as drift. A value that is finer than a microsecond does not convert.", evolution.KeepUnit, evolution.Microseconds),
			"annotate_strings": schema.BoolAttribute{Optional: true, MarkdownDescription: "If `true`, files that store a text " +
				"column as plain bytes are converted as drift. A value that is not UTF-8 does not convert. The default is `false`."},
			"max_rewrite_bytes": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.AtLeast(0)},
				MarkdownDescription: "A change that would rewrite more bytes of files than this is refused. The default is " +
					size(evolution.DefaultPolicy().MaxRewriteBytes) + ".",
			},
			"reader_grace": durationSyntax.optional("How long an apply [waits](../guides/live-tables.md) for running queries " +
				"on a Parquet table, and for racing writers in the other formats. The default is `1m`, or `0s` with `local_catalog`."),
			"work_location": locationSyntax.optional("Where work files go. By default they are in `_sneeze` under `location`. " +
				"In a folder outside the table, a Parquet table's staged files are under `sneeze-staging`, which no engine takes for hidden."),
			"writers_paused_for": pathSyntax.list("Paths for whose change you have stopped all writers, or `*` for every " +
				"change. Iceberg retypes other than promotions need it, as do Delta tables with the DynamoDB log store."),
			"writers_moved": schema.BoolAttribute{Optional: true, MarkdownDescription: "Set it to `true` once no job writes to " +
				"the table's folders by path any more. [Converting](../guides/converting.md) a Parquet table needs it."},
			"grants_checked_for": pathSyntax.list("New paths of renamed or computed columns whose Lake Formation grants " +
				"and filters you have checked. In a registered table, a rename needs it, as does a column computed from another. " +
				"A conversion needs `*`."),
			"shared_with": schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "Other " +
				"tables, as `database.name`, that read the same files and are meant to see this table's changes."},
			"truncate": schema.StringAttribute{Optional: true, MarkdownDescription: "Set it to any text that the table " +
				"has never had here to empty the table, once. It needs a `backup` block."},
		},
	}
}

func backupBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Where the table is copied before any change that can lose values. Without this block such " +
			"changes are refused.",
		// The framework would demand a required attribute even when the block is absent.
		Validators: []validator.Object{objectvalidator.AlsoRequires(path.MatchRelative().AtName("location"))},
		Attributes: map[string]schema.Attribute{
			"location": locationSyntax.optional("A folder outside the table, in which each backup gets a folder of its " +
				"own. The block must have it."),
			"expire_after": retentionSyntax.optional("The age at which an apply [deletes a backup](../guides/backup-and-restore.md" +
				"#expiry), such as `30d`, `4 weeks` or `12h`. Without it, none is ever deleted."),
			"table": nameSyntax.optional("A `name` or `database.name` under which the backup is registered, for queries."),
			"kms_key_id": schema.StringAttribute{Optional: true, MarkdownDescription: "The KMS key of everything in a backup " +
				"on S3. Without it, a backup has the provider's `s3_sse`, or else its bucket's default. In the table's own " +
				"bucket, a copy keeps its original's key."},
		},
	}
}

func timeoutsBlock(ctx context.Context) schema.Block {
	const limit = " may take, such as `30m` or `6h`. By default there is no limit."
	return timeouts.Block(ctx, timeouts.Opts{
		Create: true, CreateDescription: "How long a creation" + limit,
		Read: true, ReadDescription: "How long a refresh, or a plan's check of the files," + limit,
		Update: true, UpdateDescription: "How long an update" + limit + " The next apply resumes one that ran out of time.",
		Delete: true, DeleteDescription: "How long removing the catalog's entry" + limit,
	})
}
