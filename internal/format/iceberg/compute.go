package iceberg

import (
	"fmt"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// firstLeaf gives the id by whose metrics a manifest shows that a file has a field.
func firstLeaf(f field) int {
	for len(f.Parts) > 0 {
		f = f.Parts[0]
	}
	return f.ID
}

// row gives a file's fields as expressions see them. A restore has named them already.
func (e *examiner) row(stored schema.Fields, ids []splice.FieldID, o footer.Source) schema.Fields {
	if o.Join != nil {
		return stored
	}
	before := e.base.schema.Fields
	return rowOf(stored, e.base.matcher().fields(nil, stored, ids, before), before)
}

// rowOf names fields by their ids. One that has been dropped keeps its stored name, unless the table has that name, so
// that a late file is computed from a source that the same apply dropped.
func rowOf(stored schema.Fields, matches []match, table fields) schema.Fields {
	row := slices.Clone(stored)
	for i, f := range row {
		if table.index(f.Name) >= 0 {
			row[i].Name = ""
		}
	}
	for _, m := range matches {
		row[m.source].Name = m.to.Name
		if m.parts != nil {
			row[m.source].Type.Fields = rowOf(m.stored.Fields, m.parts, m.to.Parts)
		}
	}
	return row
}

func isStale(matches []match, p schema.Path) bool {
	i := slices.IndexFunc(matches, func(m match) bool { return schema.SameName(m.to.Name, p[0]) })
	if i < 0 || len(p) == 1 {
		return i >= 0 && matches[i].stale
	}
	return isStale(matches[i].parts, p[1:])
}

// identityValues gives what engines take from the manifest for the columns that a file leaves out.
func (m *metadata) identityValues(f ice.DataFile) schema.Partition {
	partition := schema.Partition{}
	spec, _ := m.spec(int(f.SpecID()))
	for _, pf := range spec.Fields {
		source := m.schema.byID[pf.Source]
		if pf.Transform != "identity" || len(source.Path) != 1 {
			continue
		}
		switch value := f.Partition()[pf.ID].(type) {
		case nil:
			partition[source.Name] = nil
		case ice.Date:
			partition[source.Name] = new(value.ToTime().Format(time.DateOnly))
		case string, bool, int, int32, int64:
			if slices.Contains([]string{"string", "boolean", "int", "long"}, source.Type) {
				partition[source.Name] = new(fmt.Sprint(value))
			}
		}
	}
	return partition
}

// replaced gives the type that a computed field had before, or nil if the step replaces no values.
func (v *filePlan) replaced(p schema.Path, step schema.Step) *schema.Type {
	if step.Compute == nil || step.Compute.Replaces == nil {
		return nil
	}
	return v.target.Computation(p).From
}

func (v *filePlan) compute(p schema.Path, c schema.Compute, to field) schema.Step {
	c.Required = c.Required || to.Required
	step := v.computedPart(p, to)
	step.Compute = &c
	if v.computed == nil {
		v.computed = map[int]bool{}
	}
	v.computed[to.ID] = true
	return step
}

// computedPart gives ids to a computed field and to all its parts.
func (v *filePlan) computedPart(p schema.Path, to field) schema.Step {
	step := v.null(to)
	if !to.nested() && !to.writable() {
		v.refusals.Add(evolution.IncompatibleType, "compute", "%s is of Iceberg's type %s, which sneeze does not write. Remove "+
			"its compute block.", p, to.Type)
	}
	if to.hiveType().Restricted() {
		v.refusals.Add(evolution.IncompatibleType, "compute", "%s is of Iceberg's type %s, which no expression gives. Compute "+
			"it as %s, and change its type in the next apply.", p, to.hiveType().Declaration(), to.hiveType())
	}
	for i, part := range to.Parts {
		if part.Required && (to.Type != mapType || i > 0) {
			v.refusals.Add(evolution.KeyColumn, "compute", "%s is required, and lies inside a computed value. Make it optional "+
				"first.", p.Child(part.Name))
		}
		step.Fields = append(step.Fields, v.computedPart(p.Child(part.Name), part))
	}
	return step
}
