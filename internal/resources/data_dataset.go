package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/dataset"
	"terraform.local/sneeze/internal/evolution"
)

// source is what the data sources share.
type source struct{ session *Session }

func (s *source) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	s.session = sessionOf(req.ProviderData)
}

// begin reads the configuration into a model, and reports whether the read can go on.
func (s *source) begin(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse, model any) bool {
	if s.session == nil {
		unknownProvider(&resp.Diagnostics)
	}
	resp.Diagnostics.Append(req.Config.Get(ctx, model)...)
	return !resp.Diagnostics.HasError()
}

func computedColumns(description string) schema.Attribute {
	return schema.ListNestedAttribute{
		Computed: true, MarkdownDescription: description,
		NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"name":    computedText("The name."),
			"type":    computedText("The type, in its canonical spelling."),
			"comment": computedText("The comment, or null."),
		}},
	}
}

func computedText(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func computedNumber(description string) schema.Attribute {
	return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
}

type datasetSource struct{ source }

type datasetModel struct {
	Locations     []types.String `tfsdk:"locations"`
	Columns       []listedColumn `tfsdk:"columns"`
	PartitionKeys []listedColumn `tfsdk:"partition_keys"`
	FilesLacking  map[string]int `tfsdk:"files_lacking"`
	Conflicts     types.List     `tfsdk:"conflicts"`
	FileCount     *int           `tfsdk:"file_count"`
	RowCount      *int64         `tfsdk:"row_count"`
	TotalBytes    *int64         `tfsdk:"total_bytes"`
}

// NewDatasetSource returns the sneeze_dataset data source.
func NewDatasetSource() datasource.DataSource { return &datasetSource{} }

func (*datasetSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_dataset"
}

func (*datasetSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Reads the footer of every Parquet file in some folders and merges their schemas. It finds the " +
			"columns that a reader of the first file alone would miss, and lets a `sneeze_table` follow its source.",
		Attributes: map[string]schema.Attribute{
			"locations": schema.ListAttribute{
				Required: true, ElementType: types.StringType,
				Validators: []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues(), listvalidator.ValueStringsAre(locationSyntax)},
				MarkdownDescription: "The folders to read, at any depth. Empty files, and names that start with `_` or a dot, " +
					"are skipped. A file that is reached through two locations counts once.",
			},
			"columns": computedColumns("Every column of every file, in order of first appearance, with types widened to hold " +
				"them all. It has the shape of the resource's `columns`. A column of nothing but nulls is a `string`."),
			"partition_keys": computedColumns("The keys of the `key=value` folders, each as a `string`. One that files also " +
				"store is here, and not in `columns`."),
			"files_lacking": schema.MapAttribute{Computed: true, ElementType: types.Int64Type, MarkdownDescription: "For each " +
				"name in `columns`, how many files lack it."},
			"conflicts": schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "One line for " +
				"each disagreement between files that widening does not resolve, with an example file and what was made of it."},
			"file_count":  computedNumber("How many files were read."),
			"row_count":   computedNumber("How many rows they hold."),
			"total_bytes": computedNumber("Their size."),
		},
	}
}

func (s *datasetSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m datasetModel
	if !s.begin(ctx, req, resp, &m) {
		return
	}
	d, err := s.read(ctx, m.Locations)
	if report(&resp.Diagnostics, "Cannot read the dataset", err); err != nil {
		return
	}
	if len(d.EmptyLocations) > 0 {
		resp.Diagnostics.AddAttributeWarning(path.Root("locations"), "No data files under "+evolution.JoinFirst(d.EmptyLocations, 3),
			"The columns come from the other locations alone. Check the spelling if files should be there.")
	}
	m.Columns, m.PartitionKeys = listedColumns(d.Columns), listedColumns(d.PartitionKeys)
	m.FilesLacking, m.Conflicts = d.Lacking, textList(d.Conflicts)
	m.FileCount, m.RowCount, m.TotalBytes = &d.Files.Count, &d.Rows, &d.Files.Bytes
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func (s *datasetSource) read(ctx context.Context, given []types.String) (dataset.Dataset, error) {
	var refusals evolution.Refusals
	locations := make([]string, len(given))
	for i, location := range given {
		locations[i] = cleanLocation(location)
		refusals = append(refusals, s.session.CheckLocation("locations", locations[i])...)
	}
	if len(refusals) > 0 {
		return dataset.Dataset{}, refusals
	}
	return dataset.Read(ctx, s.session.Env, locations)
}
