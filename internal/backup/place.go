package backup

import (
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// CheckPlace refuses a backup that would lie in one of the table's own folders, also by way of a symbolic link.
func CheckPlace(s table.Spec, folders ...string) error {
	if s.Backup == nil {
		return nil
	}
	all := table.BackupFolder(s.Backup.Location, s.ID, "")
	resolved := store.Resolve(all)
	for _, folder := range folders {
		how := ""
		if !overlap(all, folder) {
			if !slices.ContainsFunc(store.Places(folder), func(place string) bool { return overlap(resolved, place) }) {
				continue
			}
			how = " through a symbolic link"
		}
		return evolution.Refuse(evolution.InvalidSetting, "backup.location", "Backups would go to %s, which overlaps "+
			"the table's own folder %s%s. Choose a location outside the table.", all, folder, how).Err()
	}
	return nil
}

func overlap(a, b string) bool { return store.Within(a, b) || store.Within(b, a) }
