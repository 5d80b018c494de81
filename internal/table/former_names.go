package table

import (
	"encoding/json"
	"slices"

	"terraform.local/sneeze/internal/catalog"
)

// FormerNamesParameter holds, as JSON, the names that a table had before, newest first.
const FormerNamesParameter = "sneeze.former_names"

// FormerName is a name that a table had, with the location and the version of the entry that was copied.
type FormerName struct {
	catalog.ID
	Location string `json:"location"`
	Version  string `json:"version"`
}

// FormerNames returns the names that a table had before, newest first. Backups taken then are filed under those names.
// A parameter that is damaged gives none.
func FormerNames(entry catalog.Table) []catalog.ID {
	var ids []catalog.ID
	for _, name := range FormerEntries(entry) {
		ids = append(ids, name.ID)
	}
	return ids
}

// FormerEntries is FormerNames with what else is known of each.
func FormerEntries(entry catalog.Table) []FormerName {
	var names []FormerName
	if json.Unmarshal([]byte(entry.Parameters[FormerNamesParameter]), &names) != nil {
		return nil
	}
	return slices.DeleteFunc(names, func(name FormerName) bool { return name.Database == "" || name.Name == "" })
}
