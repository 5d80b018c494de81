package iceberg

import (
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

// verdict is what one data file needs.
type verdict struct {
	recipe  schema.Recipe
	edits   []edit       // None if engines read the file rightly as it is.
	fresh   map[int]bool // The ids that are new to the file.
	narrows bool
	// urgent means that the commit itself would make engines misread the file, whatever on_file_drift says.
	urgent   bool
	refusals evolution.Refusals
}

// edit is a path at which a file must change.
type edit struct {
	Path   schema.Path  `json:"path"`
	Stored *schema.Type `json:"stored"` // Nil if the file lacks the field, and is to be filled.
}

// judge works out a file's recipe. The casts, the fills and the consent to losses are those of any Parquet file, but
// what would be written as null is left out, since that is how Iceberg reads a field that a file lacks.
func judge(t *evolution.Target, want fields, matches []match, onlyNulls func(schema.Path) bool, url string) verdict {
	work := t.Work(evolution.File{Fields: view(matches), OnlyNulls: func(p schema.Path) bool { return onlyNulls(storedPath(matches, p)) }})
	v := verdict{fresh: map[int]bool{}, narrows: work.Lossy()}
	for _, finding := range work.Findings {
		if r, refused := t.Refusal(finding, url); refused {
			v.refusals = append(v.refusals, r)
		}
	}
	v.recipe = v.steps(nil, matches, work.Recipe, field{Type: structType, Parts: want})
	return v
}

func (v *verdict) steps(at schema.Path, matches []match, work schema.Recipe, parent field) (recipe schema.Recipe) {
	if work == nil {
		work = evolution.Unchanged(view(matches))
	}
	vacated := false
	for _, step := range work {
		p := at.Child(step.Name)
		switch {
		case step.Source == schema.New:
			if filled, ok := v.fill(p, step, parent.Parts[parent.Parts.index(step.Name)]); ok {
				v.edits, recipe = append(v.edits, edit{Path: p}), append(recipe, filled)
			}
		case step.Cast != nil && step.Type.Nested():
			v.edits, vacated = append(v.edits, edit{p, &step.Cast.From}), true
		default:
			recipe = append(recipe, v.keep(p, step, matches[step.Source]))
		}
	}
	if vacated && (len(recipe) == 0 || parent.Type != structType) {
		v.refusals.Add(evolution.IncompatibleType, "columns", "In an Iceberg table, the only field of a struct and the parts "+
			"of an array or a map cannot become another kind of nested type, as in %s. Drop it, and add a new column.", at)
	}
	return recipe
}

func (v *verdict) keep(p schema.Path, work schema.Step, m match) schema.Step {
	step := schema.Step{Name: m.to.Name, Source: m.source, ID: int32(m.to.ID), Type: work.Type, Cast: work.Cast}
	if m.parts != nil {
		step.Fields = v.steps(p, m.parts, work.Fields, m.to)
	}
	if m.parts != nil && len(m.parts)+len(step.Fields) == 0 {
		step.Fields = v.nullPart(p, m.to)
	}
	if !m.stale {
		return step
	}
	if to := m.to.hiveType(); step.Cast == nil && m.stored.Kind == schema.Binary && to.Kind == schema.String {
		step.Type, step.Cast = to, &schema.Cast{From: m.stored}
	} else if step.Cast == nil && m.stored.Kind == schema.Opaque && m.stored.Raw != m.to.Type {
		v.refusals.Add(evolution.IncompatibleType, "columns", "%s is stored as %s, which sneeze does not convert. Leave it "+
			"out of columns.", p, m.stored)
	}
	stored := schema.Type{Kind: schema.Void} // Which is how it reads, if only its id is wrong.
	if work.Cast != nil {
		stored = work.Cast.From
	}
	v.edits, v.fresh[m.to.ID] = append(v.edits, edit{p, &stored}), true
	return step
}

// nullPart gives one field of nulls to a struct of which a file has none left. Spark would read the struct itself, or
// the whole column around it, as null.
func (v *verdict) nullPart(p schema.Path, parent field) schema.Recipe {
	for _, part := range parent.Parts {
		typ, zoned := part.hiveType(), part.Type == "timestamptz"
		if part.Required || part.nested() || part.hasDefault() || spell(typ) != part.Type && typ.Kind != schema.Decimal && !zoned {
			continue
		}
		v.edits, v.fresh[part.ID] = append(v.edits, edit{Path: p.Child(part.Name)}), true
		return schema.Recipe{{Name: part.Name, Source: schema.New, ID: int32(part.ID), Type: typ, UTC: zoned}}
	}
	v.urgent = true
	v.refusals.Add(evolution.IncompatibleType, "columns", "Some files would hold none of the fields of %s, and Spark would "+
		"read it as null. Keep one of its old fields, or give it a scalar one.", p)
	return nil
}

// fill gives ids to a new field, and is not ok if it would hold only nulls.
func (v *verdict) fill(p schema.Path, work schema.Step, to field) (schema.Step, bool) {
	step := schema.Step{Name: to.Name, Source: schema.New, ID: int32(to.ID), Type: work.Type, Fill: work.Fill}
	if work.Fill == nil && work.Fields == nil {
		return step, false
	}
	if work.Fill != nil && (!to.convertible() || spell(work.Type) != to.Type && work.Type.Kind != schema.Decimal) {
		v.refusals.Add(evolution.IncompatibleType, "fill", "%s is of Iceberg's type %s, which sneeze does not write. Give "+
			"it no fill.", p, to.Type)
	}
	step.Type.Fields = nil
	for i, part := range work.Fields {
		if filled, ok := v.fill(p.Child(part.Name), part, to.Parts[i]); ok {
			step.Fields = append(step.Fields, filled)
			step.Type.Fields = append(step.Type.Fields, schema.Field{Name: filled.Name, Type: filled.Type})
		} else if to.Parts[i].Required {
			v.refusals.Add(evolution.KeyColumn, "fill", "%s is required, and its struct is filled where files lack it. Give "+
				"it a fill too.", p.Child(part.Name))
		}
	}
	v.fresh[to.ID] = true
	return step, true
}

// fills reports whether the file gains values.
func (v *verdict) fills() bool {
	return slices.ContainsFunc(v.edits, func(e edit) bool { return e.Stored == nil })
}

// variant gives the table's columns as this file differs from them, which is how a refresh reports drift.
func variant(columns schema.Fields, parent schema.Path, edits []edit) (out schema.Fields) {
	for _, c := range columns {
		p, parts := parent.Child(c.Name), len(c.Type.Fields)
		switch i := slices.IndexFunc(edits, func(e edit) bool { return e.Path.Equal(p) }); {
		case i < 0:
			c.Type.Fields = variant(c.Type.Fields, p, edits)
			if left := len(c.Type.Fields); left < parts && (left == 0 || c.Type.Kind != schema.Struct) {
				continue
			}
		case edits[i].Stored == nil:
			continue
		default:
			c.Type = *edits[i].Stored
		}
		out = append(out, c)
	}
	return out
}
