package iceberg

import (
	"encoding/json"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

const mappingProperty = "schema.name-mapping.default"

// mappings are the name mapping before and after a commit. It gives ids to the fields of files that store none.
type mappings struct{ before, after ice.NameMapping }

// parseMapping gives nil if the properties have no name mapping.
func parseMapping(properties map[string]string) (mapping ice.NameMapping, ok bool) {
	text := properties[mappingProperty]
	ok = text == "" || json.Unmarshal([]byte(text), &mapping) == nil
	return mapping, ok
}

// updateMapping points each field's name at that field, so that files that are added later are read rightly. The live
// files whose meaning this would change are rewritten with ids in the same commit, so it needs a plan that touches files.
func (d *draft) updateMapping() {
	mapping, ok := parseMapping(d.properties)
	d.mappings = mappings{before: mapping, after: mapping}
	if !ok && d.changesSchema() {
		d.refusals.Add(evolution.UnsupportedTable, "format", "The table's property %s is not a name mapping. Correct it.", mappingProperty)
	}
	if !ok || mapping == nil || !d.plan.TouchesFiles() {
		return
	}
	next := mappings{before: mapping, after: pointNames(mapping, d.schema.Fields)}
	if d.spec.Parameters[mappingProperty] == nil {
		d.mappings = next
		d.properties[mappingProperty] = string(encode(next.after))
		return
	}
	if moved := next.moved(d.schema.Fields); len(moved) > 0 {
		d.refusals.Add(evolution.InvalidSetting, "parameters", "The parameter %s gives the name of %s to another field id. Take "+
			"it out of parameters, and sneeze keeps the mapping up to date.", mappingProperty, d.schema.byID[moved[0]].Path)
	}
}

// pointNames gives a mapping in which every spelling of each field's name has that field's id. Other names stay.
func pointNames(old []ice.MappedField, fs fields) []ice.MappedField {
	mapping := slices.Clone(old)
	for _, f := range fs {
		if indexOfMapped(mapping, f.ID) < 0 {
			mapping = append(mapping, ice.MappedField{FieldID: &f.ID})
		}
		own, spellings := indexOfMapped(mapping, f.ID), []string{f.Name}
		for i := range mapping {
			if i == own {
				continue
			}
			var kept []string
			for _, name := range mapping[i].Names {
				if schema.SameName(name, f.Name) {
					spellings = append(spellings, name)
				} else {
					kept = append(kept, name)
				}
			}
			mapping[i].Names = kept
		}
		for _, name := range spellings {
			if !slices.Contains(mapping[own].Names, name) {
				mapping[own].Names = append(slices.Clip(mapping[own].Names), name)
			}
		}
		mapping[own].Fields = pointNames(mapping[own].Fields, f.Parts)
	}
	return slices.DeleteFunc(mapping, func(m ice.MappedField) bool { return len(m.Names) == 0 })
}

// moved lists the ids of the fields that take their name from another id.
func (m mappings) moved(fs fields) (ids []int) {
	for _, f := range fs {
		was, is := mappedAs(m.before, f.Name), mappedAs(m.after, f.Name)
		switch {
		case was == nil || is == nil || is.ID() != f.ID:
		case was.ID() != f.ID:
			ids = append(ids, f.ID)
		default:
			ids = append(ids, mappings{before: was.Fields, after: is.Fields}.moved(f.Parts)...)
		}
	}
	return ids
}

func indexOfMapped(mapping []ice.MappedField, id int) int {
	return slices.IndexFunc(mapping, func(m ice.MappedField) bool { return m.ID() == id })
}

// mappedAs finds a name as it is spelt, or else in another case if only one field has it so. Trino ignores case here.
func mappedAs(mapping []ice.MappedField, name string) *ice.MappedField {
	var inAnyCase []*ice.MappedField
	for i, m := range mapping {
		if slices.Contains(m.Names, name) {
			return &mapping[i]
		}
		if slices.ContainsFunc(m.Names, func(other string) bool { return schema.SameName(other, name) }) {
			inAnyCase = append(inAnyCase, &mapping[i])
		}
	}
	if len(inAnyCase) != 1 {
		return nil
	}
	return inAnyCase[0]
}
