package hudi

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// Examiner implements table.Table.
func (t *hudiTable) Examiner(target *evolution.Target) table.Examiner {
	return t.examiner(target, func(w *table.Work, view schema.Fields, _ splice.Summary) {
		w.Variant.Fields = without(view, metaFields)
	})
}

func (t *hudiTable) examiner(target *evolution.Target, translate func(*table.Work, schema.Fields, splice.Summary)) table.Examiner {
	view := func(s splice.Summary) schema.Fields { return timesAsNumbers(s.Fields, target.Columns) }
	return &table.NameExaminer{Files: t.env.Files, Target: target, View: view, Translate: translate}
}

// Examiner implements table.Draft. Hudi can replace only all files or none, so this first finds out which it is.
func (d *draft) Examiner(ctx context.Context) (table.Examiner, error) {
	var err error
	d.overwrites, err = d.needsOverwrite(ctx)
	if d.overwrites {
		return d.overwriteExaminer(d.plan.Target), err
	}
	return d.examiner(&d.plan.Target, func(w *table.Work, _ schema.Fields, _ splice.Summary) { w.Recipe = nil }), err
}

// needsOverwrite is false if a new schema is all that the plan needs.
func (d *draft) needsOverwrite(ctx context.Context) (bool, error) {
	if d.plan.BacksUpAll() || d.plan.Has(evolution.Widen, evolution.Renamed) {
		return true, nil
	}
	files, err := d.Files(ctx)
	if err != nil {
		return false, err
	}
	examiner, needed := d.examiner(&d.plan.Target, nil), make([]bool, len(files))
	err = d.env.EachFile(ctx, files, func(ctx context.Context, i int) error {
		w, err := examiner.Examine(ctx, files[i])
		needed[i] = err == nil && (converts(w) || w.Recipe != nil && d.plan.Target.Backfill == evolution.Always)
		return err
	})
	return slices.Contains(needed, true), err
}

// overwriteExaminer judges the files whose rows Hudi is to write anew. Only those that must be converted first get a
// recipe, so that values are cast as in any other format and never by Spark's rules.
func (d *draft) overwriteExaminer(target evolution.Target) table.Examiner {
	target.Repair = true // Hudi writes every row in the one schema, so no drift can stay.
	target.Columns = slices.Concat(metaFields, d.withPartitionFields(target.Columns))
	return declaredOnly{d.examiner(&target, func(w *table.Work, _ schema.Fields, s splice.Summary) {
		if !converts(w) {
			w.Recipe = nil
		}
		if holdsTimeOfDay(s.Fields) {
			w.Refusals = append(w.Refusals, d.cannotRewrite("has times of day, for which the job's Spark has no type"))
		}
	})}
}

// declaredOnly refuses a file that has a field which the table's schema lacks.
type declaredOnly struct{ table.Examiner }

// Examine implements table.Examiner.
func (e declaredOnly) Examine(ctx context.Context, f *table.File) (*table.Work, error) {
	w, err := e.Examiner.Examine(ctx, f)
	if err != nil {
		return nil, err
	}
	var refusals evolution.Refusals
	for _, finding := range w.Findings {
		if finding.Kind == evolution.Undeclared {
			refusals.Add(evolution.InvalidSetting, "columns", "%s holds %s (%s), which the table's schema lacks and a "+
				"rewrite by Hudi would lose. Declare it, or name it in evolution.drop.",
				f.URL, finding.Path, finding.From)
		}
	}
	return w, refusals.Err()
}

// converts reports whether a file needs more than nulls, which Spark supplies as it reads.
func converts(w *table.Work) bool {
	return len(fills(nil, w.Recipe)) > 0 || slices.ContainsFunc(w.Findings, func(f evolution.Finding) bool {
		return f.Kind != evolution.Undeclared && f.Kind != evolution.Lacks
	})
}

// fills lists the paths under a parent at which a recipe writes a fill.
func fills(parent schema.Path, recipe schema.Recipe) (paths []schema.Path) {
	for _, step := range recipe {
		p := parent.Child(step.Name)
		if step.Fill != nil {
			paths = append(paths, p)
		}
		paths = append(paths, fills(p, step.Fields)...)
	}
	return paths
}

// timesAsNumbers gives a file's times of day the integer type that the table has for them, as Hudi's readers do.
func timesAsNumbers(stored, columns schema.Fields) schema.Fields {
	fields := slices.Clone(stored)
	for i, f := range fields {
		j := columns.Index(f.Name)
		if j < 0 {
			continue
		}
		switch want := columns[j].Type; {
		case f.Type.Nested():
			fields[i].Type.Fields = timesAsNumbers(f.Type.Fields, want.Fields)
		case f.Type.Equal(schema.TimeOfDay) && (want.Kind == schema.Int || want.Kind == schema.BigInt):
			fields[i].Type = want
		}
	}
	return fields
}

func holdsTimeOfDay(fields schema.Fields) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		return f.Type.Equal(schema.TimeOfDay) || holdsTimeOfDay(f.Type.Fields)
	})
}
