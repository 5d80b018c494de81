package backup

import (
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// CheckPlace refuses a backup that would lie in one of the table's own folders.
func CheckPlace(s table.Spec, folders ...string) error {
	if s.Backup == nil {
		return nil
	}
	for _, folder := range folders {
		if all := Folder(s.Backup.Location, s.ID, ""); store.Within(all, folder) || store.Within(folder, all) {
			return evolution.Refuse(evolution.InvalidSetting, "backup.location", "Backups would go to %s, which overlaps "+
				"the table's own folder %s. Choose a location outside the table.", all, folder).Err()
		}
	}
	return nil
}
