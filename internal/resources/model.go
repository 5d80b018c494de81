package resources

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// tableModel is a sneeze_table's configuration, plan or state. A nil slice, map or pointer is null.
type tableModel struct {
	identityModel
	Location      types.String            `tfsdk:"location"`
	Format        types.String            `tfsdk:"format"`
	Columns       []*columnModel          `tfsdk:"columns"`
	PartitionKeys []*columnModel          `tfsdk:"partition_keys"`
	Discovery     types.String            `tfsdk:"partition_discovery"`
	Partitioning  []types.String          `tfsdk:"partitioning"`
	SortOrder     []types.String          `tfsdk:"sort_order"`
	KeyColumns    []types.String          `tfsdk:"key_columns"`
	Description   types.String            `tfsdk:"description"`
	Parameters    map[string]types.String `tfsdk:"parameters"`
	RestoreFrom   types.String            `tfsdk:"restore_from"`

	Renames   []renameModel   `tfsdk:"rename"`
	Computes  []computeModel  `tfsdk:"compute"`
	Fill      *fillModel      `tfsdk:"fill"`
	Evolution *evolutionModel `tfsdk:"evolution"`
	Backup    *backupModel    `tfsdk:"backup"`
	Timeouts  timeouts.Value  `tfsdk:"timeouts"`

	results
}

// results are the attributes that only the provider sets.
type results struct {
	ID           types.String `tfsdk:"id"`
	VersionID    types.String `tfsdk:"version_id"`
	Changes      types.List   `tfsdk:"changes"`
	Destructive  types.Bool   `tfsdk:"destructive"`
	InSync       types.Bool   `tfsdk:"in_sync"`
	Retained     types.List   `tfsdk:"retained_columns"`
	LastBackupID types.String `tfsdk:"last_backup_id"`
}

type identityModel struct {
	CatalogID types.String `tfsdk:"catalog_id"`
	Database  types.String `tfsdk:"database"`
	Name      types.String `tfsdk:"name"`
}

type columnModel struct {
	listedColumn
	Required types.Bool `tfsdk:"required"`
}

// listedColumn is a column as data sources and functions give it.
type listedColumn struct {
	Name    types.String `tfsdk:"name"`
	Type    types.String `tfsdk:"type"`
	Comment types.String `tfsdk:"comment"`
}

type renameModel struct {
	From  types.String `tfsdk:"from"`
	To    types.String `tfsdk:"to"`
	Files types.String `tfsdk:"files"`
}

type computeModel struct {
	Path  types.String `tfsdk:"path"`
	Using types.String `tfsdk:"using"`
}

type fillModel struct {
	Columns map[string]types.String `tfsdk:"columns"`
	Types   map[string]types.String `tfsdk:"types"`
	Auto    types.Bool              `tfsdk:"auto"`
	Default types.String            `tfsdk:"default"`
}

type evolutionModel struct {
	AutoExpand         types.Bool     `tfsdk:"auto_expand"`
	AutoShrink         types.Bool     `tfsdk:"auto_shrink"`
	Drop               []types.String `tfsdk:"drop"`
	Erase              []types.String `tfsdk:"erase"`
	Protect            []types.String `tfsdk:"protect"`
	Backfill           types.String   `tfsdk:"backfill"`
	NullOnCastError    []types.String `tfsdk:"null_on_cast_error"`
	OnFileDrift        types.String   `tfsdk:"on_file_drift"`
	OnUndeclaredColumn types.String   `tfsdk:"on_undeclared_column"`
	MaxRewriteBytes    types.Int64    `tfsdk:"max_rewrite_bytes"`
	ReaderGrace        types.String   `tfsdk:"reader_grace"`
	WorkLocation       types.String   `tfsdk:"work_location"`
	Truncate           types.String   `tfsdk:"truncate"`
	TimestampUnit      types.String   `tfsdk:"timestamp_unit"`
	AnnotateStrings    types.Bool     `tfsdk:"annotate_strings"`

	WritersMoved     types.Bool     `tfsdk:"writers_moved"`
	WritersPausedFor []types.String `tfsdk:"writers_paused_for"`
	GrantsCheckedFor []types.String `tfsdk:"grants_checked_for"`
	SharedWith       []types.String `tfsdk:"shared_with"`
}

type backupModel struct {
	Location    types.String `tfsdk:"location"`
	Table       types.String `tfsdk:"table"`
	KMSKeyID    types.String `tfsdk:"kms_key_id"`
	ExpireAfter types.String `tfsdk:"expire_after"`
}

// pending holds the settings that have an unknown value somewhere in them. Those in the evolution and backup blocks
// are named as in evolution.drop, and a column's comment as columns.comment.
type pending map[string]bool

// any reports whether one of the settings, or the whole block that it is in, is unknown.
func (p pending) any(settings ...string) bool {
	for _, setting := range settings {
		block, _, _ := strings.Cut(setting, ".")
		if p[setting] || p[block] {
			return true
		}
	}
	return false
}

// settingAt names the setting that a value is in, as pending does.
func settingAt(at *tftypes.AttributePath) string {
	var names []string
	for _, step := range at.Steps() {
		if name, ok := step.(tftypes.AttributeName); ok {
			names = append(names, string(name))
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case len(names) > 1 && (names[0] == "evolution" || names[0] == "backup" || names[1] == "comment"):
		return names[0] + "." + names[1]
	}
	return names[0]
}

// decode reads a configuration with null in place of whatever is not known yet.
func decode(ctx context.Context, config tfsdk.Config, diags *diag.Diagnostics) (tableModel, pending) {
	var m tableModel
	unknown := pending{}
	raw, err := tftypes.Transform(config.Raw, func(at *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
		if v.IsKnown() {
			return v, nil
		}
		if setting := settingAt(at); setting != "" && setting != "timeouts" {
			unknown[setting] = true
		}
		return tftypes.NewValue(v.Type(), nil), nil
	})
	if err != nil {
		diags.AddError("Cannot read the configuration", err.Error())
		return m, unknown
	}
	config.Raw = raw
	diags.Append(config.Get(ctx, &m)...)
	return m, unknown
}
