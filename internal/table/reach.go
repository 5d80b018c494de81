package table

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
)

// Reach is where the files of one catalog entry can lie.
type Reach struct {
	// Folders hold them all. One may lie in another.
	Folders []string
	// Reads reports whether a file at this URL would be one of the table's.
	Reads func(url string) bool
}

// FolderFormat is a Format whose readers list folders, so that the catalog alone says which files they find.
type FolderFormat interface {
	// Reach takes an entry of any serde. It fails if a location or a projection cannot be followed.
	Reach(entry catalog.Table, partitions []catalog.Partition) (Reach, error)
}

// FileLister is a Format that can name a table's files.
type FileLister interface {
	// DataFiles returns the URLs of the files that hold the rows of the table that s describes, and writes nothing.
	// The entry is nil for a creation, which may find no table there.
	DataFiles(ctx context.Context, s Spec, entry *catalog.Table) ([]string, error)
}
