package resources

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

func (m identityModel) id() catalog.ID {
	return catalog.ID{Catalog: m.CatalogID.ValueString(), Database: m.Database.ValueString(), Name: m.Name.ValueString()}.Lower()
}

// spec is the table that the model declares. The schema's validators have already refused any text that does not parse.
func (m tableModel) spec(session *Session) table.Spec {
	s := evolution.Spec{
		Table:         m.id().String(),
		Format:        cmp.Or(m.Format.ValueString(), table.Parquet),
		Location:      cleanLocation(m.Location),
		Columns:       fieldsOf(m.Columns),
		PartitionKeys: fieldsOf(m.PartitionKeys),
		Discovery:     cmp.Or(m.Discovery.ValueString(), evolution.OnCreate),
		KeyColumns:    pathsOf(m.KeyColumns),
		Partitioning:  texts(m.Partitioning),
		SortOrder:     m.sortOrder(),
		Required:      m.required(),
		Description:   m.Description.ValueStringPointer(),
		Comments:      m.comments(),
		Parameters:    m.parameters(),
		Fill:          valueOr(m.Fill, fillModel{}).fill(),
		Policy:        m.evolution().policy(session.readerGrace()),
		Truncate:      evolution.Trigger{Value: m.evolution().Truncate.ValueString()},
		Restore:       evolution.Trigger{Value: m.RestoreFrom.ValueString()},
	}
	for _, r := range m.Renames {
		s.Renames = append(s.Renames, evolution.Rename{
			From: pathOf(r.From.ValueString()), To: pathOf(r.To.ValueString()), Files: r.Files.ValueString(),
		})
	}
	for _, c := range m.Computes {
		if path := pathOf(c.Path.ValueString()); path != nil && !c.Using.IsNull() {
			s.Computes = append(s.Computes, evolution.Compute{Path: path, Using: c.Using.ValueString()})
		}
	}
	if m.Backup != nil {
		s.Backup = &evolution.Backup{
			Location: cleanLocation(m.Backup.Location), Table: m.Backup.Table.ValueString(),
			KMSKeyID: strings.TrimSpace(m.Backup.KMSKeyID.ValueString()), ExpireAfter: retentionOf(m.Backup.ExpireAfter),
		}
	}
	return table.Spec{Spec: s, ID: m.id()}
}

// specSince is spec for an update: triggers that differ from the prior state have changed, and whatever only the prior
// state declares is cleared.
func (m tableModel) specSince(prior tableModel, session *Session) table.Spec {
	s, was := m.spec(session), prior.spec(session)
	s.ID.Catalog = cmp.Or(s.ID.Catalog, was.ID.Catalog)
	s.Location = cmp.Or(s.Location, was.Location)
	s.Truncate.Changed = s.Truncate.Value != was.Truncate.Value
	s.ListedDrops = was.Policy.Drop
	s.Truncate.Previous = was.Truncate.Value
	s.Restore.Changed = s.Restore.Value != was.Restore.Value
	// An empty list is also a module's default, so it removes identifier fields only where it takes the place of keys.
	if m.KeyColumns != nil && len(m.KeyColumns) == 0 && len(was.KeyColumns) > 0 {
		s.KeyColumns = []schema.Path{}
	}
	if s.Description == nil && was.Description != nil {
		s.Description = new(string)
	}
	for _, f := range slices.Concat(s.Columns, s.PartitionKeys) {
		if name := strings.ToLower(f.Name); f.Comment == "" && was.Comments[name] != "" {
			s.Comments[name] = ""
		}
	}
	for key := range was.Parameters {
		if _, declared := s.Parameters[key]; !declared {
			s.Parameters[key] = nil
		}
	}
	return s
}

func (m tableModel) evolution() evolutionModel { return valueOr(m.Evolution, evolutionModel{}) }

func (m tableModel) comments() map[string]string {
	comments := map[string]string{}
	for _, c := range slices.Concat(m.Columns, m.PartitionKeys) {
		if c != nil && !c.Comment.IsNull() {
			comments[strings.ToLower(c.Name.ValueString())] = c.Comment.ValueString()
		}
	}
	return comments
}

func (m tableModel) required() map[string]bool {
	required := map[string]bool{}
	for _, c := range slices.Concat(m.Columns, m.PartitionKeys) {
		if c != nil && !c.Required.IsNull() {
			required[strings.ToLower(c.Name.ValueString())] = c.Required.ValueBool()
		}
	}
	return required
}

func (m tableModel) sortOrder() []evolution.SortField {
	if m.SortOrder == nil {
		return nil
	}
	order := []evolution.SortField{}
	for _, text := range texts(m.SortOrder) {
		if f, err := evolution.ParseSortField(text); err == nil {
			order = append(order, f)
		}
	}
	return order
}

func (m tableModel) parameters() map[string]*string {
	parameters := map[string]*string{}
	for key, value := range m.Parameters {
		if !value.IsNull() {
			parameters[key] = value.ValueStringPointer()
		}
	}
	return parameters
}

func (m evolutionModel) policy(grace time.Duration) evolution.Policy {
	p := evolution.DefaultPolicy()
	p.AutoExpand = valueOr(m.AutoExpand.ValueBoolPointer(), p.AutoExpand)
	p.AutoShrink = valueOr(m.AutoShrink.ValueBoolPointer(), p.AutoShrink)
	p.Drop, p.Protect, p.NullOnCastError = pathsOf(m.Drop), texts(m.Protect), pathsOf(m.NullOnCastError)
	p.Erase = pathsOf(m.Erase)
	p.Backfill = cmp.Or(m.Backfill.ValueString(), p.Backfill)
	p.OnFileDrift = cmp.Or(m.OnFileDrift.ValueString(), p.OnFileDrift)
	p.OnUndeclaredColumn = m.OnUndeclaredColumn.ValueString()
	p.TimestampUnit = cmp.Or(m.TimestampUnit.ValueString(), p.TimestampUnit)
	p.AnnotateStrings = m.AnnotateStrings.ValueBool()
	p.MaxRewriteBytes = valueOr(m.MaxRewriteBytes.ValueInt64Pointer(), p.MaxRewriteBytes)
	p.WorkLocation = cleanLocation(m.WorkLocation)
	p.WritersPausedFor = pathsOf(m.WritersPausedFor)
	p.WritersMoved = m.WritersMoved.ValueBool()
	p.GrantsCheckedFor = pathsOf(m.GrantsCheckedFor)
	p.SharedWith = texts(m.SharedWith)
	p.ReaderGrace = grace
	if given, err := time.ParseDuration(m.ReaderGrace.ValueString()); err == nil {
		p.ReaderGrace = given
	}
	return p
}

func (m fillModel) fill() evolution.Fill {
	f := evolution.Fill{Auto: m.Auto.ValueBool(), Default: m.Default.ValueStringPointer()}
	for _, key := range slices.Sorted(maps.Keys(m.Columns)) {
		if path, value := pathOf(key), m.Columns[key]; path != nil && !value.IsNull() {
			f.Columns = append(f.Columns, evolution.ColumnFill{Path: path, Value: value.ValueString()})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.Types)) {
		if t, err := schema.Parse(key); err == nil && !m.Types[key].IsNull() {
			f.Types = append(f.Types, evolution.TypeFill{Type: t, Value: m.Types[key].ValueString()})
		}
	}
	return f
}

// cleanLocation keeps a text that is no location as it is, since state can hold whatever the catalog does.
func cleanLocation(location types.String) string {
	if clean, err := canonicalLocation(location.ValueString()); err == nil {
		return clean
	}
	return location.ValueString()
}

// retentionOf is zero for null, and after an error, which a validator reports.
func retentionOf(text types.String) time.Duration {
	retention, _ := evolution.ParseRetention(text.ValueString())
	return retention
}

func pathOf(text string) schema.Path {
	path, _ := schema.ParsePath(text) // Nil after an error, which a validator reports.
	return path
}

func pathsOf(values []types.String) []schema.Path {
	var paths []schema.Path
	for _, text := range texts(values) {
		if path := pathOf(text); path != nil {
			paths = append(paths, path)
		}
	}
	return paths
}
