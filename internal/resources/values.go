package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/schema"
)

// optional is null for an empty text.
func optional(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

// textList is never null.
func textList(items []string) types.List {
	values := make([]attr.Value, len(items))
	for i, item := range items {
		values[i] = types.StringValue(item)
	}
	return types.ListValueMust(types.StringType, values)
}

// texts leaves out nulls, and is nil only for a null list.
func texts(values []types.String) []string {
	if values == nil {
		return nil
	}
	items := []string{}
	for _, v := range values {
		if !v.IsNull() {
			items = append(items, v.ValueString())
		}
	}
	return items
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// listedColumns is never null.
func listedColumns(fields schema.Fields) []listedColumn {
	columns := make([]listedColumn, len(fields))
	for i, f := range fields {
		columns[i] = listedColumn{Name: types.StringValue(f.Name), Type: types.StringValue(f.Type.String()), Comment: optional(f.Comment)}
	}
	return columns
}

// columnModels is never null.
func columnModels(fields schema.Fields) []*columnModel {
	columns := make([]*columnModel, len(fields))
	for i, c := range listedColumns(fields) {
		columns[i] = &columnModel{listedColumn: c}
	}
	return columns
}

func typeOf(text string) schema.Type {
	if t, err := schema.ParseDeclared(text); err == nil {
		return t
	}
	return schema.ParseStored(text)
}

// fieldsOf accepts any type, since state can hold what another tool put in the catalog.
func fieldsOf(columns []*columnModel) schema.Fields {
	var fields schema.Fields
	for _, c := range columns {
		if c != nil {
			fields = append(fields, schema.Field{
				Name: c.Name.ValueString(), Type: typeOf(c.Type.ValueString()), Comment: c.Comment.ValueString(),
			})
		}
	}
	return fields
}
