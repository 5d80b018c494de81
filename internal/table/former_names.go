package table

import (
	"encoding/json"
	"slices"

	"terraform.local/sneeze/internal/catalog"
)

// FormerNamesParameter holds, as JSON, the names that a table had before, newest first.
const FormerNamesParameter = "sneeze.former_names"

// FormerNames returns the names that a table had before, newest first. Backups taken then are filed under those names.
// A parameter that is damaged gives none.
func FormerNames(entry catalog.Table) []catalog.ID {
	var names []catalog.ID
	if json.Unmarshal([]byte(entry.Parameters[FormerNamesParameter]), &names) != nil {
		return nil
	}
	return slices.DeleteFunc(names, func(id catalog.ID) bool { return id.Database == "" || id.Name == "" })
}
