package resources

import (
	"fmt"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// erasing says what an erase removes for good. It takes the place of the lines on rewrites and on the backup.
func erasing(f *table.Estimate) []string {
	if f == nil || f.Erasure == nil {
		return []string{"The erase goes on where the earlier apply stopped. It takes no backup, and has no way back."}
	}
	e := f.Erasure
	amount := func(a table.Amount, noun string) string { return count(a.Count, noun) + " (" + size(a.Bytes) + ")" }
	lines := []string{fmt.Sprintf("Rewrites %s, and takes no backup. Deletes %s and %s for good, and then the versions of all that "+
		"it replaces or deletes.", amount(f.Rewritten, "live file"), amount(e.Deleted, "old file"), amount(e.Versions, "earlier S3 version"))}
	if e.Edited.Count+len(e.Backups) > 0 {
		lines = append(lines, fmt.Sprintf("Takes the values out of %s in backups or set aside. These backups keep their other "+
			"columns: %s.", amount(e.Edited, "file"), evolution.JoinFirst(e.Backups, 3)))
	}
	if e.TimeTravel != "" {
		lines = append(lines, e.TimeTravel)
	}
	return lines
}
