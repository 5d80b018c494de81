package iceberg

import (
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// fenceSuffix makes an entry name a metadata file that does not exist. A writer that loads the table then fails, and
// one that loaded it earlier finds that the pointer has moved.
const fenceSuffix = ".renamed-by-sneeze"

var _ table.CommitFencer = (*Format)(nil)

// Fence implements table.CommitFencer.
func (*Format) Fence(entry *catalog.Table) {
	editPointer(entry, func(path string) string { return strings.TrimSuffix(path, fenceSuffix) + fenceSuffix })
}

// Unfence implements table.CommitFencer.
func (*Format) Unfence(entry *catalog.Table) {
	editPointer(entry, func(path string) string { return strings.TrimSuffix(path, fenceSuffix) })
}

// Fenced implements table.CommitFencer.
func (*Format) Fenced(entry catalog.Table) bool {
	return strings.HasSuffix(table.Parameter(entry, pointerParameter), fenceSuffix)
}

func editPointer(entry *catalog.Table, edit func(path string) string) {
	for key, path := range entry.Parameters {
		if strings.EqualFold(key, pointerParameter) {
			entry.Parameters[key] = edit(path)
		}
	}
}
