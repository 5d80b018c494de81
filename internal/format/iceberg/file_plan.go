package iceberg

import (
	"slices"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// filePlan is what one file needs. Its casts, fills and losses are those of any Parquet file, with field ids. What would
// be written as null is left out unless it is in nulls, since that is how Iceberg reads a field that a file lacks.
type filePlan struct {
	evolution.Work
	nulls    map[int]bool
	edits    []edit       // None if engines read the file rightly as it is.
	fresh    map[int]bool // The ids that are new to the file.
	computed map[int]bool // Those of them that an expression gives. Its rewrite fails on a null that one may not hold.
	target   *evolution.Target
	mayFail  bool
	drops    bool // The file holds a field that the plan drops.
	// urgent means that the commit itself would make engines misread the file, whatever on_file_drift says.
	urgent   bool
	refusals evolution.Refusals
}

func planOf(r *table.Rewrite) *filePlan {
	if r.Work == nil { // A restore has refused the file.
		return &filePlan{}
	}
	p, _ := r.Ref.(*filePlan)
	return p
}

// edit is a path at which a file must change.
type edit struct {
	Path   schema.Path  `json:"path"`
	Stored *schema.Type `json:"stored"` // Nil if the file lacks the field, and is to be filled.
}

func (v *filePlan) steps(at schema.Path, matches []match, work schema.Recipe, parent field) (recipe schema.Recipe) {
	if work == nil {
		work = evolution.Unchanged(view(matches))
	}
	leftOut := false
	for _, step := range work {
		p := at.Child(step.Name)
		switch {
		case step.Source == schema.New:
			if filled, ok := v.fill(p, step, parent.Parts[parent.Parts.index(step.Name)]); ok {
				v.edits = append(v.edits, edit{Path: p, Stored: v.replaced(p, step)})
				recipe = append(recipe, filled)
			}
		case step.Cast != nil && step.Type.Nested():
			v.edits, leftOut = append(v.edits, edit{p, &step.Cast.From}), true
		default:
			recipe = append(recipe, v.keep(p, step, matches[step.Source]))
		}
	}
	if leftOut && (len(recipe) == 0 || parent.Type != structType) {
		v.refusals.Add(evolution.IncompatibleType, "columns", "In an Iceberg table, the only field of a struct and the parts "+
			"of an array or a map cannot become another kind of nested type, as in %s. Drop it, and add a new column.", at)
	}
	return recipe
}

func (v *filePlan) keep(p schema.Path, work schema.Step, m match) schema.Step {
	step := schema.Step{Name: m.to.Name, Source: m.source, ID: int32(m.to.ID), Type: work.Type, Cast: work.Cast}
	if m.parts != nil {
		step.Fields = v.steps(p, m.parts, work.Fields, m.to)
	}
	if m.parts != nil && len(m.parts)+len(step.Fields) == 0 {
		step.Fields = v.nullPart(p, m.to)
	}
	if !m.stale && work.Cast == nil {
		return step
	}
	if work.Cast != nil && work.Cast.NullOnError && m.to.Required {
		v.refusals = append(v.refusals, refuseNulling(p))
	}
	step.UTC = m.to.Type == "timestamptz"
	if to := m.to.hiveType(); step.Cast == nil && m.stored.Kind == schema.Binary && (m.to.Type == "string" || m.to.Type == "binary") {
		// The bytes gain an annotation, or may lose a fixed length.
		step.Type, step.Cast = to, &schema.Cast{From: m.stored}
	} else if step.Cast == nil && m.stored.Kind == schema.Timestamp && step.UTC { // The same values, marked as instants.
		step.Type, step.Cast = to, &schema.Cast{From: m.stored}
	} else if step.Cast == nil && m.stored.Kind == schema.Opaque && m.stored.Raw != m.to.Type {
		v.refusals.Add(evolution.IncompatibleType, "columns", "%s is stored as %s, which sneeze does not convert. Leave it "+
			"out of columns.", p, m.stored)
	}
	stored := schema.Type{Kind: schema.Void} // Which is how it reads, if only its id is wrong.
	if work.Cast != nil && (!m.stale || !m.inOtherForm()) {
		stored = work.Cast.From
	}
	v.edits, v.fresh[m.to.ID] = append(v.edits, edit{p, &stored}), true
	return step
}

// nullPart gives one field of nulls to a struct of which a file has none left. Spark would read the struct itself, or
// the whole column around it, as null.
func (v *filePlan) nullPart(p schema.Path, parent field) schema.Recipe {
	for _, part := range parent.Parts {
		if part.takesNulls() {
			v.edits = append(v.edits, edit{Path: p.Child(part.Name)})
			return schema.Recipe{v.null(part)}
		}
	}
	v.urgent = true
	v.refusals.Add(evolution.IncompatibleType, "columns", "Some files would hold none of the fields of %s, and Spark would "+
		"read it as null. Keep one of its old fields, or give it a scalar one.", p)
	return nil
}

func (v *filePlan) null(f field) schema.Step {
	v.fresh[f.ID] = true
	return schema.Step{Name: f.Name, Source: schema.New, ID: int32(f.ID), Type: f.hiveType(), UTC: f.Type == "timestamptz"}
}

// fill gives ids to a new field, and is not ok if the field is left out.
func (v *filePlan) fill(p schema.Path, work schema.Step, to field) (schema.Step, bool) {
	if work.Compute != nil {
		return v.compute(p, *work.Compute, to), true
	}
	step := schema.Step{Name: to.Name, Source: schema.New, ID: int32(to.ID), Type: work.Type, Fill: work.Fill,
		UTC: to.Type == schema.Timestamptz}
	if work.Fill == nil && v.nulls[to.ID] {
		return v.null(to), true
	}
	if work.Fill == nil && work.Fields == nil {
		return step, false
	}
	if work.Fill != nil && !to.writable() {
		v.refusals.Add(evolution.IncompatibleType, "fill", "%s is of Iceberg's type %s, which sneeze does not write. Give "+
			"it no fill.", p, to.Type)
	} else if work.Fill != nil && work.Type.Restricted() { // The planner may know the field by its Hive name alone.
		if _, err := convert.Parse(*work.Fill, work.Type); err != nil {
			v.refusals.Add(evolution.InvalidSetting, "fill", "The fill for %s does not fit: %v. Declare it as %s, and give it "+
				"a fill of its own.", p, err, work.Type.Declaration())
		}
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
func (v *filePlan) fills() bool {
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
