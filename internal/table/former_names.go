package table

import (
	"context"
	"encoding/json"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

// FormerNamesParameter holds, as JSON, the names that a table had before, newest first.
const FormerNamesParameter = "sneeze.former_names"

// formerName is a name that a table had, with the location and the version of the entry that was copied.
type formerName struct {
	catalog.ID
	Location string `json:"location"`
	Version  string `json:"version"`
}

// FormerNames returns the names that a table had before, newest first. Backups taken then are filed under those names.
// A parameter that is damaged gives none.
func FormerNames(entry catalog.Table) []catalog.ID {
	var ids []catalog.ID
	for _, name := range formerNames(entry) {
		ids = append(ids, name.ID)
	}
	return ids
}

func formerNames(entry catalog.Table) []formerName {
	var names []formerName
	if json.Unmarshal([]byte(entry.Parameters[FormerNamesParameter]), &names) != nil {
		return nil
	}
	return slices.DeleteFunc(names, func(name formerName) bool { return name.Database == "" || name.Name == "" })
}

// succeeds reports whether an entry was copied from the one with the given name.
func succeeds(entry catalog.Table, old catalog.ID) bool {
	names := FormerNames(entry)
	return len(names) > 0 && names[0] == old
}

// Successor finds the name that an apply gave a table before it could save its state: that of the entry, in the same
// catalog, which was renamed from s.ID while at s.Location. What cannot be listed is passed over, since the worst that
// follows is a creation that is refused because the table exists.
func (t Tables) Successor(ctx context.Context, s Spec) (catalog.ID, bool) {
	if id, found := t.successorIn(ctx, s.ID.Database, s); found {
		return id, true
	}
	databases, _ := t.Catalog.Databases(ctx, s.ID.Catalog)
	for _, database := range databases {
		if database.Name == s.ID.Database {
			continue
		}
		if id, found := t.successorIn(ctx, database.Name, s); found {
			return id, true
		}
	}
	return catalog.ID{}, false
}

func (t Tables) successorIn(ctx context.Context, database string, s Spec) (catalog.ID, bool) {
	entries, _ := t.Catalog.Tables(ctx, catalog.ID{Catalog: s.ID.Catalog, Database: database})
	wasHere := func(name formerName) bool { return name.ID == s.ID && name.Location == s.Location }
	for _, entry := range entries {
		if !incomplete(entry) && slices.ContainsFunc(formerNames(entry), wasHere) {
			return entry.ID, true
		}
	}
	return catalog.ID{}, false
}

// Arrived reports whether the table has been moved here from another catalog and is just as s declares it. Successor
// cannot look across catalogs, so a move that lost its state is planned as a creation, which then has nothing to do.
func (t Tables) Arrived(ctx context.Context, s Spec) bool {
	entry, err := t.Catalog.Table(ctx, s.ID)
	names := FormerNames(entry)
	if err != nil || len(names) == 0 || names[0].Catalog == s.ID.Catalog {
		return false
	}
	now, err := t.Read(ctx, s, nil)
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
