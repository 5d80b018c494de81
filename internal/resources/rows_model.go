package resources

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/schema"
)

// rowsModel is a sneeze_rows' plan or state, once its configuration is known.
type rowsModel struct {
	Table      types.String   `tfsdk:"table"`
	CatalogID  types.String   `tfsdk:"catalog_id"`
	Strategy   types.String   `tfsdk:"strategy"`
	KeyColumns []types.String `tfsdk:"key_columns"`
	Rows       types.Dynamic  `tfsdk:"rows"`
	Sources    []types.String `tfsdk:"sources"`
	Ignored    []types.String `tfsdk:"ignore_columns"`
	Metadata   types.Bool     `tfsdk:"metadata"`
	AllowEmpty types.Bool     `tfsdk:"allow_empty"`

	Backup *struct {
		Location types.String `tfsdk:"location"`
		KMSKeyID types.String `tfsdk:"kms_key_id"`
	} `tfsdk:"backup"`
	Evolution *struct {
		ReaderGrace      types.String   `tfsdk:"reader_grace"`
		WritersPausedFor []types.String `tfsdk:"writers_paused_for"`
		SharedWith       []types.String `tfsdk:"shared_with"`
	} `tfsdk:"evolution"`
	Timeouts timeouts.Value `tfsdk:"timeouts"`

	rowsResults
}

// rowsResults are the attributes that only the provider sets.
type rowsResults struct {
	Changes      types.List   `tfsdk:"changes"`
	Counts       types.Map    `tfsdk:"counts"`
	Destructive  types.Bool   `tfsdk:"destructive"`
	InSync       types.Bool   `tfsdk:"in_sync"`
	LoadedAt     types.String `tfsdk:"loaded_at"`
	LastBackupID types.String `tfsdk:"last_backup_id"`
}

func (m rowsModel) load(s *Session) (engine.Load, error) {
	l := engine.Load{ID: parseID(m.Table.ValueString()), Policy: evolution.DefaultPolicy(), Spec: rows.Spec{
		Strategy: m.Strategy.ValueString(), Keys: texts(m.KeyColumns), Ignored: texts(m.Ignored),
		Metadata: m.Metadata.ValueBool(), AllowEmpty: m.AllowEmpty.ValueBool(),
	}}
	if text := m.Table.ValueString(); l.ID.Name == "" && strings.Contains(text, ".") { // A namespace may have several levels.
		dot := strings.LastIndex(text, ".")
		l.ID = parseID(":" + strings.TrimSpace(text[:dot]) + ":" + text[dot+1:])
	}
	if l.ID.Database == "" || l.ID.Name == "" {
		return l, evolution.Refuse(evolution.InvalidSetting, "table", "table must be database.name, as the id of a sneeze_table is.").Err()
	}
	l.ID.Catalog = cmp.Or(m.CatalogID.ValueString(), l.ID.Catalog)
	for _, source := range m.Sources {
		l.Sources = append(l.Sources, cleanLocation(source))
	}
	if b := m.Backup; b != nil {
		l.Backup = &evolution.Backup{Location: cleanLocation(b.Location), KMSKeyID: strings.TrimSpace(b.KMSKeyID.ValueString())}
	}
	l.Policy.ReaderGrace = s.readerGrace()
	if e := m.Evolution; e != nil {
		if grace, err := parseDuration(e.ReaderGrace.ValueString()); err == nil {
			l.Policy.ReaderGrace = grace
		}
		for _, text := range texts(e.WritersPausedFor) {
			paused, _ := schema.ParsePath(text) // It has been validated.
			l.Policy.WritersPausedFor = append(l.Policy.WritersPausedFor, paused)
		}
		l.Policy.SharedWith = texts(e.SharedWith)
	}
	var err error
	l.Rows, err = declaredRows(m.Rows)
	return l, err
}

// prior takes the model for the state before a load. It is empty if there is none, or if that was of another table.
func (m rowsModel) prior(s *Session, now engine.Load) engine.PriorLoad {
	was, err := m.load(s)
	if err != nil || !strings.EqualFold(was.ID.String(), now.ID.String()) {
		return engine.PriorLoad{}
	}
	return engine.PriorLoad{Spec: was.Spec, BackupID: m.LastBackupID.ValueString()}
}

func declaredRows(value types.Dynamic) (declared []map[string]any, err error) {
	plain := plainValue(value)
	items, isList := plain.([]any)
	if plain != nil && !isList {
		return nil, evolution.Refuse(evolution.InvalidSetting, "rows", "rows must be a list of objects. csvdecode, jsondecode and "+
			"yamldecode make one of a file's text, and values makes one of a map.").Err()
	}
	for i, item := range items {
		row, isObject := item.(map[string]any)
		if item != nil && !isObject {
			return nil, evolution.Refuse(evolution.InvalidRow, "rows", "Row %d is not an object. Write it as { column = value }.", i+1).Err()
		}
		declared = append(declared, row)
	}
	return declared, nil
}

// plainValue gives a known value in the forms of rows.Spec.
func plainValue(value attr.Value) any {
	if value == nil || value.IsNull() {
		return nil
	}
	switch v := value.(type) {
	case types.Dynamic:
		return plainValue(v.UnderlyingValue())
	case types.String:
		return v.ValueString()
	case types.Bool:
		return strconv.FormatBool(v.ValueBool())
	case types.Number:
		return numberText(v.ValueBigFloat())
	case types.Object:
		return plainObject(v.Attributes())
	case types.Map:
		return plainObject(v.Elements())
	case interface{ Elements() []attr.Value }:
		items := []any{}
		for _, item := range v.Elements() {
			items = append(items, plainValue(item))
		}
		return items
	}
	return nil
}

func plainObject(values map[string]attr.Value) map[string]any {
	object := make(map[string]any, len(values))
	for name, value := range values {
		object[name] = plainValue(value)
	}
	return object
}

// numberText has every digit of a whole number that an exact type could hold, and the fewest that identify any other.
func numberText(n *big.Float) string {
	const exactBits = 128
	if n.IsInt() && n.MantExp(nil) <= exactBits {
		return n.Text('f', 0)
	}
	return n.Text('g', -1)
}

// after gives the results of a plan. The load is nil if its configuration is not known.
func (r rowsResults) after(l *engine.Load, p engine.LoadPlan) rowsResults {
	r.InSync = types.BoolValue(true)
	if p.Counts == nil {
		r.Changes, r.Counts = types.ListUnknown(types.StringType), types.MapUnknown(types.Int64Type)
		r.Destructive, r.LoadedAt = types.BoolValue(false), types.StringUnknown()
		if l == nil || l.MayLose() {
			r.Destructive, r.LastBackupID = types.BoolUnknown(), types.StringUnknown()
		}
		return r
	}
	c := *p.Counts
	r.Changes, r.Destructive = textList(evolution.Lines(c.Changes())), types.BoolValue(c.Destructive())
	counts := map[string]attr.Value{}
	for verb, n := range countsByVerb(&c) {
		counts[string(verb)] = types.Int64Value(*n)
	}
	r.Counts = types.MapValueMust(types.Int64Type, counts)
	if !c.Empty() {
		r.LoadedAt = types.StringUnknown()
	}
	if p.BackupID != "" {
		r.LastBackupID = types.StringValue(p.BackupID)
	}
	if c.Destructive() {
		r.LastBackupID = types.StringUnknown()
	}
	return r
}

func countsByVerb(c *evolution.RowCounts) map[evolution.Verb]*int64 {
	return map[evolution.Verb]*int64{evolution.Insert: &c.Insert, evolution.Update: &c.Update, evolution.Delete: &c.Delete, evolution.Close: &c.Close}
}

func (r rowsResults) counts() (c evolution.RowCounts) {
	for verb, n := range countsByVerb(&c) {
		planned, _ := r.Counts.Elements()[string(verb)].(types.Int64)
		*n = planned.ValueInt64()
	}
	return c
}
