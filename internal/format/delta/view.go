package delta

import (
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// hiddenPrefix marks a stored field that column mapping has cut off from the schema. No declared name can match it.
const hiddenPrefix = "\x00"

// view gives a file's fields by the names that readers know them by, in the file's order. If widened is set, a type
// that readers widen by themselves counts as the schema's.
func (d *definition) view(parent *node, stored schema.Fields, ids []splice.FieldID, widened bool) schema.Fields {
	seen := slices.Clone(stored)
	for i, f := range stored {
		j := slices.IndexFunc(parent.parts, func(n *node) bool { return d.matches(n, f.Name, ids[i].ID) })
		if j < 0 {
			if d.mapped() {
				seen[i].Name = hiddenPrefix + f.Name
			}
			continue
		}
		n := parent.parts[j]
		if d.mapped() {
			seen[i].Name = n.Name
		}
		if f.Type.Nested() && f.Type.Kind == n.Type.Kind {
			seen[i].Type.Fields = d.view(n, f.Type.Fields, ids[i].Parts, widened)
		} else if widened && schema.Classify(f.Type, n.Type) == schema.Widening && !n.Type.Text() {
			seen[i].Type = n.Type
		}
	}
	return seen
}

// matches reports whether readers take a stored field for a node.
func (d *definition) matches(n *node, name string, id int32) bool {
	if d.mapping == byID && n.id != 0 && id != 0 {
		return n.id == id
	}
	return schema.SameName(n.physical, name)
}

// widens reports whether files may keep a column's earlier, narrower type.
func (d *definition) widens() bool {
	return d.protocol.Supports("typeWidening") || d.protocol.Supports("typeWidening-preview")
}

// visible leaves the hidden fields out of a view.
func visible(seen schema.Fields) (fields schema.Fields) {
	for _, f := range seen {
		if !strings.HasPrefix(f.Name, hiddenPrefix) {
			f.Type.Fields = visible(f.Type.Fields)
			fields = append(fields, f)
		}
	}
	return fields
}
