package hive

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// CheckReplacement implements table.Replacer. The new table must find all the partitions again.
func (f *Format) CheckReplacement(ctx context.Context, s table.Spec, entry catalog.Table) error {
	old := entry.ID
	if projected(entry) && !projected(newEntry(s)) {
		return evolution.Refuse(evolution.WouldLose, "parameters", "Replacing %s would lose its partition projection, which the "+
			"configuration does not declare. Copy the projection.* parameters and any %s into parameters, or remove them from "+
			"the table first.", old, templateParameter).Err()
	}
	partitions, err := partitionsOf(ctx, f.env.Catalog, entry)
	if err != nil || len(partitions) == 0 {
		return err
	}
	next, err := f.listDeclared(ctx, s, nil)
	if err != nil {
		return err
	}
	again := map[string]string{}
	if s.Discovery != evolution.Never {
		fresh, _ := next.discover(next.files()) // The check of the creation reports what is unclear.
		for _, p := range fresh {
			again[catalog.Key(p.Values)], _ = store.Clean(p.Storage.Location)
		}
	}
	var lost []string
	for _, p := range partitions {
		if folder, err := store.Clean(p.Storage.Location); err != nil || again[catalog.Key(p.Values)] != folder {
			lost = append(lost, p.Storage.Location)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return evolution.Refuse(evolution.WouldLose, "", "Replacing %s would lose partitions that discovery does not find "+
		"again: %s. Apply without -replace.", old, evolution.JoinFirst(lost, 5)).Err()
}
