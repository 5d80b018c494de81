package resources

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

const importedKey = "imported"

// imported names the values that an import put into the state, and that no apply has seen declared. An import does not
// know the configuration, so it records them all. One that the configuration leaves out stays in the state, so that the
// plan is empty, and is not managed.
type imported struct {
	Description bool     `json:"description,omitempty"`
	Comments    []string `json:"comments,omitempty"` // By the lower-case name of a column or partition key.
	Parameters  []string `json:"parameters,omitempty"`
}

func importedIn(m tableModel) imported {
	return imported{Description: !m.Description.IsNull(), Comments: slices.Sorted(maps.Keys(m.comments())),
		Parameters: slices.Sorted(maps.Keys(m.parameters()))}
}

// loadImported gives nothing for a table that was not imported.
func loadImported(ctx context.Context, private privateStore) (i imported) {
	data, _ := private.GetKey(ctx, importedKey)
	if json.Unmarshal(data, &i) != nil {
		return imported{}
	}
	return i
}

func (i imported) save(ctx context.Context, private privateStore, diags *diag.Diagnostics) {
	var data []byte
	if i.Description || len(i.Comments)+len(i.Parameters) > 0 {
		data, _ = json.Marshal(i) // Plain values always encode.
	}
	diags.Append(private.SetKey(ctx, importedKey, data)...)
}

// without leaves out what a configuration declares, which is managed from then on.
func (i imported) without(config tableModel) imported {
	declared := importedIn(config)
	except := func(names, excluded []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(excluded, name) })
	}
	return imported{Description: i.Description && !declared.Description, Comments: except(i.Comments, declared.Comments),
		Parameters: except(i.Parameters, declared.Parameters)}
}

// managed is a copy of a state without the imported values.
func (i imported) managed(m tableModel) tableModel {
	if i.Description {
		m.Description = types.StringNull()
	}
	m.Parameters = maps.Clone(m.Parameters)
	for _, key := range i.Parameters {
		delete(m.Parameters, key)
	}
	m.Columns, m.PartitionKeys = i.uncommented(m.Columns), i.uncommented(m.PartitionKeys)
	return m
}

func (i imported) uncommented(columns []*columnModel) []*columnModel {
	columns = slices.Clone(columns)
	for n, c := range columns {
		if c != nil && slices.Contains(i.Comments, strings.ToLower(c.Name.ValueString())) {
			columns[n] = new(*c)
			columns[n].Comment = types.StringNull()
		}
	}
	return columns
}

// planUndeclared plans the description, comments and parameters that the configuration leaves out: an imported one
// keeps its value in the state, and any other is null.
func (p *planning) planUndeclared(ctx context.Context, prior tableModel, i imported) {
	if !p.unknown["description"] && p.config.Description.IsNull() {
		description := types.StringNull()
		if i.Description {
			description = prior.Description
		}
		p.set(ctx, "description", description)
	}
	if !p.unknown["parameters"] && p.config.Parameters == nil {
		kept := maps.Clone(prior.Parameters)
		maps.DeleteFunc(kept, func(key string, _ types.String) bool { return !slices.Contains(i.Parameters, key) })
		if len(i.Parameters) == 0 {
			kept = nil
		}
		parameters, diags := types.MapValueFrom(ctx, types.StringType, kept)
		p.diags.Append(diags...)
		p.set(ctx, "parameters", parameters)
	}
	comments := prior.comments()
	maps.DeleteFunc(comments, func(name, _ string) bool { return !slices.Contains(i.Comments, name) })
	p.planComments(ctx, "columns", comments)
	p.planComments(ctx, "partition_keys", comments)
}

func (p *planning) planComments(ctx context.Context, attribute string, kept map[string]string) {
	var declared, planned types.List
	p.diags.Append(p.req.Config.GetAttribute(ctx, path.Root(attribute), &declared)...)
	p.diags.Append(p.resp.Plan.GetAttribute(ctx, path.Root(attribute), &planned)...)
	configured, columns := declared.Elements(), planned.Elements()
	if len(columns) == 0 || len(columns) != len(configured) {
		return
	}
	for n := range columns {
		config, _ := configured[n].(types.Object)
		column, _ := columns[n].(types.Object)
		if config.IsUnknown() || config.IsNull() || !config.Attributes()["comment"].IsNull() {
			continue
		}
		values := column.Attributes()
		name, _ := values["name"].(types.String)
		comment, isKept := kept[strings.ToLower(name.ValueString())]
		switch {
		case isKept:
			values["comment"] = types.StringValue(comment)
		case name.IsUnknown() && len(kept) > 0:
			values["comment"] = types.StringUnknown()
		default:
			values["comment"] = types.StringNull()
		}
		columns[n] = types.ObjectValueMust(column.AttributeTypes(ctx), values)
	}
	p.set(ctx, attribute, types.ListValueMust(planned.ElementType(ctx), columns))
}
