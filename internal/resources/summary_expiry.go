package resources

import (
	"fmt"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// expiring says what goes with the backups that expire, and what stays.
func expiring(x evolution.Expiry) (lines []string) {
	if len(x.Backups) == 0 {
		return nil
	}
	var files int
	var bytes int64
	var registered []string
	for _, b := range x.Backups {
		files, bytes, registered = files+b.Files, bytes+b.Bytes, append(registered, b.Registered...)
	}
	lines = append(lines, fmt.Sprintf("Deletes %s, with %s (%s).", count(len(x.Backups), "backup"), count(files, "file"), size(bytes)))
	if len(registered) > 0 {
		lines = append(lines, "What backup.table registered for them leaves the catalog: "+strings.Join(registered, ", ")+".")
	}
	if store.IsS3(x.Backups[0].Folder) {
		lines = append(lines, "A versioned bucket keeps them as old versions until a lifecycle rule removes those, which it "+
			"cannot while Object Lock holds them.")
	}
	return lines
}
