package engine

import (
	"context"
	"encoding/json"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// succeeds reports whether an entry was copied from the one with the given name.
func succeeds(entry catalog.Table, old catalog.ID) bool {
	names := table.FormerNames(entry)
	return len(names) > 0 && names[0] == old
}

// Successor finds the name that an apply gave a table before it could save its state: that of the entry, in the same
// catalog, which was renamed from s.ID while at s.Location. What cannot be listed is passed over, since the worst that
// follows is a creation that is refused because the table exists.
func (e Engine) Successor(ctx context.Context, s table.Spec) (catalog.ID, bool) {
	if id, found := e.successorIn(ctx, s.ID.Database, s); found {
		return id, true
	}
	databases, _ := e.Catalog.Databases(ctx, s.ID.Catalog)
	for _, database := range databases {
		if database.Name == s.ID.Database {
			continue
		}
		if id, found := e.successorIn(ctx, database.Name, s); found {
			return id, true
		}
	}
	return catalog.ID{}, false
}

func (e Engine) successorIn(ctx context.Context, database string, s table.Spec) (catalog.ID, bool) {
	entries, _ := e.Catalog.Tables(ctx, catalog.ID{Catalog: s.ID.Catalog, Database: database})
	wasHere := func(name table.FormerName) bool { return name.ID == s.ID && name.Location == s.Location }
	for _, entry := range entries {
		if !incomplete(entry) && slices.ContainsFunc(table.FormerEntries(entry), wasHere) {
			return entry.ID, true
		}
	}
	return catalog.ID{}, false
}

// Arrived reports whether the table has been moved here from another catalog and is just as s declares it. Successor
// cannot look across catalogs, so a move that lost its state is planned as a creation, which then has nothing to do.
func (e Engine) Arrived(ctx context.Context, s table.Spec) bool {
	entry, err := e.Catalog.Table(ctx, s.ID)
	names := table.FormerNames(entry)
	if err != nil || len(names) == 0 || names[0].Catalog == s.ID.Catalog {
		return false
	}
	now, err := e.Read(ctx, s, nil)
	if err != nil {
		return false
	}
	p := evolution.PlanUpdate(s.Spec, now.Observed)
	return p.Empty() && len(p.Refusals) == 0
}

func toJSON(value any) string {
	data, _ := json.Marshal(value) // Plain values always encode.
	return string(data)
}
