package iceberg

import (
	"context"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// examined is a data file whose work has been planned.
type examined struct {
	url     string
	entry   ice.DataFile
	footer  *splice.File
	matches []match
	plan    *filePlan
}

// countsNoNulls reports whether a manifest shows that a file has a field in every row. A struct is there wherever one of
// its fields is.
func countsNoNulls(f ice.DataFile, of field) bool {
	if of.nested() {
		return of.Type == structType && slices.ContainsFunc(of.Parts, func(part field) bool { return countsNoNulls(f, part) })
	}
	n, known := f.NullValueCounts()[of.ID]
	return known && n == 0
}

// checkRequired refuses a file that would read as null in a field that becomes required. A deleted row counts, since a
// rollback would bring it back under the same schema.
func (e *examiner) checkRequired(ctx context.Context, f examined) error {
	for _, id := range e.newlyRequired {
		field := e.schema.byID[id]
		nulls, err := e.readsNulls(ctx, f, field)
		switch {
		case err != nil:
			return err
		case !nulls:
		case e.schema.leadsToKey(field.Path):
			return evolution.Refuse(evolution.KeyColumn, "key_columns", "Iceberg's identifier fields are required, and %s is "+
				"null in %s. Give it a fill if it is new, or take it out of key_columns.", field.Path, f.url).Err()
		default:
			return evolution.RefuseRequired(field.Path, f.url).Err()
		}
	}
	return nil
}

func (e *examiner) readsNulls(ctx context.Context, f examined, field fieldAtPath) (bool, error) {
	stored := storedPath(f.matches, field.Path)
	switch {
	case f.plan.computed[field.ID]:
		return false, nil
	case stored == nil:
		return !f.plan.fresh[field.ID] && !field.hasInitialDefault() && !e.base.hasPartitionValue(f.entry, field.ID), nil
	case isStale(f.matches, field.Path) && !e.inScope(field.Path): // It stays under an id that engines no longer read.
		return true, nil
	}
	return f.footer.HasNulls(ctx, stored)
}

func refuseNulling(p schema.Path) evolution.Refusal {
	relax := "set required = false"
	if len(p) > 1 {
		relax = "make it optional first (in Spark: DROP NOT NULL)"
	}
	return evolution.Refuse(evolution.InvalidSetting, "evolution.null_on_cast_error", "%s is required in the table's schema, so "+
		"it cannot become null. Take it out of null_on_cast_error, or %s.", p, relax)
}

// hasPartitionValue reports whether the manifest gives engines a field's value for all of a file's rows.
func (m *metadata) hasPartitionValue(f ice.DataFile, id int) bool {
	spec, _ := m.spec(int(f.SpecID()))
	return slices.ContainsFunc(spec.Fields, func(p partitionField) bool {
		return p.Source == id && p.Transform == identity && f.Partition()[p.ID] != nil
	})
}

// declaredRequired lists the ids of the columns that are required, and are to stay so. A writer that loaded the table
// before can still commit nulls to them. Identifier fields are left to driftExaminer.Examine.
func (t *icebergTable) declaredRequired() (ids []int) {
	s := t.base.schema
	for _, f := range s.Fields {
		if f.Required && t.spec.Required[strings.ToLower(f.Name)] && !s.leadsToKey(s.byID[f.ID].Path) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}
