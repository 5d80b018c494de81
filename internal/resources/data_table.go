package resources

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

type tableSource struct{ source }

type tableSourceModel struct {
	identityModel
	BackupLocation    types.String       `tfsdk:"backup_location"`
	BackupExpireAfter types.String       `tfsdk:"backup_expire_after"`
	ID                types.String       `tfsdk:"id"`
	Location          types.String       `tfsdk:"location"`
	Format            types.String       `tfsdk:"format"`
	Columns           []listedColumn     `tfsdk:"columns"`
	PartitionKeys     []listedColumn     `tfsdk:"partition_keys"`
	Partitioning      types.List         `tfsdk:"partitioning"`
	Description       types.String       `tfsdk:"description"`
	Parameters        map[string]string  `tfsdk:"parameters"`
	VersionID         types.String       `tfsdk:"version_id"`
	LastBackupID      types.String       `tfsdk:"last_backup_id"`
	Backups           []foundBackupModel `tfsdk:"backups"`
	Erasures          []erasureModel     `tfsdk:"erasures"`
}

type foundBackupModel struct {
	ID         string     `tfsdk:"id"`
	Location   string     `tfsdk:"location"`
	TakenAt    string     `tfsdk:"taken_at"`
	ExpiresAt  *string    `tfsdk:"expires_at"`
	Changes    types.List `tfsdk:"changes"`
	WholeTable bool       `tfsdk:"whole_table"`
	FileCount  int        `tfsdk:"file_count"`
	TotalBytes int64      `tfsdk:"total_bytes"`
}

// NewTableSource returns the sneeze_table data source.
func NewTableSource() datasource.DataSource { return &tableSource{} }

func (*tableSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_table"
}

func (*tableSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	name := []validator.String{nameSyntax}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A table as the catalog has it, and its backups. No data file is read.",
		Attributes: map[string]schema.Attribute{
			"catalog_id": schema.StringAttribute{Optional: true, MarkdownDescription: "The Glue catalog, if it is not the caller's own."},
			"database":   schema.StringAttribute{Required: true, Validators: name, MarkdownDescription: "The database."},
			"name":       schema.StringAttribute{Required: true, Validators: name, MarkdownDescription: "The table's name."},
			"backup_location": schema.StringAttribute{
				Optional: true, Validators: []validator.String{locationSyntax},
				MarkdownDescription: "Where to look for `backups`: the resource's `backup.location`.",
			},
			"backup_expire_after": schema.StringAttribute{
				Optional:            true,
				Validators:          []validator.String{retentionSyntax, stringvalidator.AlsoRequires(path.MatchRoot("backup_location"))},
				MarkdownDescription: "The resource's `backup.expire_after`, from which each backup's `expires_at` is worked out.",
			},
			"id":             computedText("`database.name`, in lower case."),
			"location":       computedText("The table's folder."),
			"format":         computedText("How the table is kept, as the resource's `format` names it."),
			"columns":        computedColumns("All the columns, in the shape of the resource's `columns`."),
			"partition_keys": computedColumns("The partition keys."),
			"partitioning":   schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "An Iceberg table's partition transforms."},
			"description":    computedText("The description, or null."),
			"parameters":     schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "All the table's parameters."},
			"version_id":     computedText("The catalog's current version of the table. Unlike the resource's, it changes with every edit."),
			"last_backup_id": computedText("The id of the table's newest backup, or null."),
			"backups":        backupsAttribute(),
			"erasures":       erasuresAttribute(),
		},
	}
}

func backupsAttribute() schema.Attribute {
	return schema.ListNestedAttribute{
		Computed: true, MarkdownDescription: "The table's backups under `backup_location`, oldest first.",
		NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"id":       computedText("What `restore_from` takes."),
			"location": computedText("The backup's own folder."),
			"taken_at": computedText("When it was taken, in RFC 3339."),
			"expires_at": computedText("From when an apply deletes it unless it is needed, in RFC 3339. Null without " +
				"`backup_expire_after`, and for a backup that never expires."),
			"changes":     schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The changes that it was taken for."},
			"whole_table": schema.BoolAttribute{Computed: true, MarkdownDescription: "False for a repair's backup, which holds only the files that were replaced."},
			"file_count":  computedNumber("How many files it holds."),
			"total_bytes": computedNumber("Their size."),
		}},
	}
}

func (s *tableSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m tableSourceModel
	if !s.begin(ctx, req, resp, &m) {
		return
	}
	if report(&resp.Diagnostics, "Cannot read "+m.id().String(), s.read(ctx, &m)); !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (s *tableSource) read(ctx context.Context, m *tableSourceModel) error {
	snapshot, err := s.session.outline(ctx, m.id())
	if err != nil {
		return err
	}
	o := snapshot.Observed
	if len(o.Blockers) > 0 {
		return o.Blockers
	}
	m.ID, m.Location, m.Format = types.StringValue(m.id().String()), types.StringValue(o.Location), types.StringValue(o.Format)
	m.Columns, m.PartitionKeys, m.Partitioning = listedColumns(o.Columns), listedColumns(o.PartitionKeys), textList(o.Partitioning)
	m.Description, m.VersionID, m.LastBackupID = optional(o.Description), optional(snapshot.Entry.Version), lastBackup(snapshot.Entry)
	m.Parameters = map[string]string{}
	maps.Copy(m.Parameters, snapshot.Entry.Parameters)
	if m.Erasures, err = erasuresOf(snapshot.Entry); err != nil {
		return err
	}
	m.Backups, err = s.backups(ctx, cleanLocation(m.BackupLocation), append(table.FormerNames(snapshot.Entry), m.id()))
	if err != nil || m.BackupExpireAfter.IsNull() {
		return err
	}
	settings := evolution.Backup{Location: cleanLocation(m.BackupLocation), ExpireAfter: retentionOf(m.BackupExpireAfter)}
	expiries, err := s.session.Expiries(ctx, snapshot, settings)
	for i, b := range m.Backups {
		if at, expires := expiries[b.Location]; expires {
			m.Backups[i].ExpiresAt = new(at.UTC().Format(time.RFC3339))
		}
	}
	return err
}

// backups lists those that were taken under any of the table's names, oldest first.
func (s *tableSource) backups(ctx context.Context, location string, names []catalog.ID) ([]foundBackupModel, error) {
	found := []foundBackupModel{}
	var refusals evolution.Refusals
	refusals = append(refusals, s.session.CheckLocation("backup_location", location)...)
	if location == "" || len(refusals) > 0 {
		return found, refusals.Err()
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		manifests, err := backup.List(ctx, s.session.Store, location, name)
		if err != nil {
			return nil, err
		}
		for _, m := range manifests {
			found = append(found, foundBackupModel{
				ID: m.ID, Location: table.BackupFolder(location, name, m.ID), TakenAt: m.Taken.UTC().Format(time.RFC3339),
				Changes: textList(m.Changes), WholeTable: m.Whole, FileCount: len(m.Files), TotalBytes: m.Bytes(),
			})
		}
	}
	slices.SortStableFunc(found, func(a, b foundBackupModel) int { return cmp.Compare(a.TakenAt, b.TakenAt) })
	return found, nil
}
