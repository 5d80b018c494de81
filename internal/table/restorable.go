package table

import (
	"context"
	"encoding/json"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// Export is a format's part of a backup.
type Export struct {
	Entry      catalog.Table
	Partitions []catalog.Partition
	Details    json.RawMessage
	// Objects are the metadata and delete files, without which the data files cannot be read rightly.
	Objects []store.Object
}

// Restorable is what a format knows of the files of a backup and of its table.
type Restorable struct {
	// Files are the backup's data files, each with the URL that it had in the table, its Relative, Origin, Rows and Ref.
	Files []*File
	// Columns are the table's when the backup was taken, without its partition keys.
	Columns schema.Fields
	ByID    evolution.NameByID
	// Then gives a copy's fields, in their order, by the names that the table had for them. Now does the same for a live
	// file. A field that readers do not see has no name. If they are nil, the stored names are the table's.
	Then, Now func(splice.Summary) schema.Fields
	// Contents reads any backup of the table. It is not needed with ReplacesAll.
	Contents func(context.Context, *Manifest) (Contents, error)
	// Examiner judges files whose fields have the names that they have after the plan.
	Examiner func(*evolution.Target) Examiner
	// ReplacesAll is for a format whose writer does not keep rows in their places. Every live file is then removed and
	// every copy comes back, so the format must have refused a restore that would undo later work.
	ReplacesAll bool
}

// Contents names a backup's data files by their origins.
type Contents struct {
	Held []string
	// Removed are those of them that the backup's change took out of the table.
	Removed []string
	// Previous is the id of the table's backup before this one.
	Previous string
}

// Contents reads a manifest that records its files' origins. Spared are those that a truncate left in the table.
func (m *Manifest) Contents(spared []string, previous string) Contents {
	c := Contents{Previous: previous}
	for _, f := range m.Files {
		c.Held = append(c.Held, f.Origin)
		if m.Truncates && !f.Late && !slices.Contains(spared, f.Origin) {
			c.Removed = append(c.Removed, f.Origin)
		}
	}
	return c
}

// RestoreConflict refuses a restore.
func RestoreConflict(format string, args ...any) error {
	return evolution.Refuse(evolution.RestoreConflict, "restore_from", format, args...).Err()
}
