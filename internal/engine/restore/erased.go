package restore

import (
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// CheckNotErasing refuses a backup whose copies and checksums may not agree, because an erase stopped while editing it.
func CheckNotErasing(m *table.Manifest) error {
	if !m.Erasing {
		return nil
	}
	return table.RestoreConflict("An erase stopped while it was editing backup %s. Finish it first: take restore_from out, "+
		"list the path in evolution.erase, and apply.", m.ID)
}

// withoutErased gives the backup's columns that it still has. It refuses a plan that declares an erased one again, which
// would come back empty.
func withoutErased(s table.Spec, p evolution.Plan, m *table.Manifest, backed evolution.Backed) (schema.Fields, error) {
	if len(m.Erased) == 0 {
		return backed.Columns, nil
	}
	restored := func(columns schema.Fields) schema.Fields {
		backed.Columns = columns
		lineage, _ := p.Lineage(s.Spec, backed) // New reports the refusals.
		return lineage.Backup(columns, "")
	}
	all, left := backed.Columns, backed.Columns
	for _, erased := range m.Erased {
		left = withoutField(left, erased)
	}
	wanted, available := restored(all), restored(left)
	for _, erased := range m.Erased {
		path := follow(all, wanted, erased)
		if p.Target.Added.Covers(path) && p.Target.Columns.Has(path) && !available.Has(path) {
			return nil, table.RestoreConflict("%s has been erased from backup %s, so its values cannot come back. Take it out of "+
				"columns for this restore; it can be added afterwards as a new column.", path, m.ID)
		}
	}
	return left, nil
}

// follow gives the path that a field has in the same fields under other names, or nil if it has none.
func follow(then, now schema.Fields, path schema.Path) (renamed schema.Path) {
	for _, name := range path {
		i := then.Index(name)
		if i < 0 || now[i].Name == "" {
			return nil
		}
		renamed = renamed.Child(now[i].Name)
		then, now = then[i].Type.Fields, now[i].Type.Fields
	}
	return renamed
}

func withoutField(fields schema.Fields, path schema.Path) schema.Fields {
	if len(path) == 0 || fields.Index(path[0]) < 0 {
		return fields
	}
	fields, i := slices.Clone(fields), fields.Index(path[0])
	if len(path) == 1 {
		return slices.Delete(fields, i, i+1)
	}
	fields[i].Type.Fields = withoutField(fields[i].Type.Fields, path[1:])
	return fields
}
