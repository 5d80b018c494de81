package resources

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// ValidateConfig checks as much as is known. Terraform calls it again whenever more is.
func (*tableResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	m, unknown := decode(ctx, req.Config, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	s := m.spec(nil)
	refusals := checkLimits(s, unknown)
	for key := range m.Parameters {
		if strings.HasPrefix(strings.ToLower(key), table.ParameterPrefix) {
			refusals.Add(evolution.InvalidSetting, "parameters", "Parameter %q starts with %q, which sneeze keeps for its "+
				"own records. Choose another key.", key, table.ParameterPrefix)
		}
	}
	if s.Discovery != evolution.OnCreate && (s.Format == table.Iceberg || s.Format == table.Delta) {
		refusals.Add(evolution.InvalidSetting, "partition_discovery", "A table of format %q lists its files in its own metadata, "+
			"so it has no partitions to discover. Remove partition_discovery.", s.Format)
	}
	if m.Location.IsNull() && s.Format != table.Iceberg && !unknown.any("location", "format") {
		refusals = append(refusals, missingLocation())
	}
	if m.Partitioning != nil && s.Format != table.Iceberg && !unknown["format"] {
		refusals.Add(evolution.InvalidSetting, "partitioning", "partitioning holds Iceberg's transforms, and the format is "+
			"%q. Use partition_keys, or set format = %q.", s.Format, table.Iceberg)
	}
	if !unknown.any("columns", "partition_keys", "rename", "format") {
		refusals = append(refusals, s.Validate()...)
	}
	refuse(&resp.Diagnostics, "Invalid table", refusals)
}

// checkLimits tries each setting in an entry of its own, so that a refusal can point at it.
func checkLimits(s table.Spec, unknown pending) evolution.Refusals {
	var refusals evolution.Refusals
	try := func(setting string, set func(*catalog.Table)) {
		entry := catalog.Table{ID: catalog.ID{Database: "any", Name: "any"}, Parameters: map[string]string{}}
		if unknown[setting] {
			return
		}
		set(&entry)
		for _, err := range catalog.Validate(entry) {
			refusals.Add(evolution.InvalidSetting, setting, "In %s, %v.", setting, err)
		}
	}
	columns := func(fields schema.Fields) []catalog.Column { return table.Columns(&evolution.Target{}, fields, nil) }
	try("database", func(t *catalog.Table) { t.ID.Database = s.ID.Database })
	try("name", func(t *catalog.Table) { t.ID.Name = s.ID.Name })
	try("location", func(t *catalog.Table) { t.Storage.Location = s.Location })
	try("description", func(t *catalog.Table) { t.Description = valueOr(s.Description, "") })
	try("columns", func(t *catalog.Table) { t.Storage.Columns = columns(s.Columns) })
	try("partition_keys", func(t *catalog.Table) { t.PartitionKeys = columns(s.PartitionKeys) })
	try("parameters", func(t *catalog.Table) {
		for key, value := range s.Parameters {
			t.Parameters[key] = *value
		}
	})
	if s.Backup != nil && s.Backup.Table != "" {
		try("backup.table", func(t *catalog.Table) { t.ID.Name = s.Backup.Table })
	}
	return refusals
}

func missingLocation() evolution.Refusal {
	return evolution.Refuse(evolution.InvalidSetting, "location", "The table has no location, and only a REST catalog "+
		"chooses one. Set location.")
}
