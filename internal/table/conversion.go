package table

import (
	"context"
	"encoding/json"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

const (
	// ConvertingParameter marks the entry of a table whose conversion, in either direction, has not finished.
	ConvertingParameter = ParameterPrefix + "converting"
	// ConvertedParameter holds a Conversion. It is part of the table's record, and so is kept in the format's metadata.
	ConvertedParameter = ParameterPrefix + "converted"

	conversionVersion = 1
)

// Conversion is the record of a table's conversion from Parquet.
type Conversion struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Backup is the folder of the backup that has the old entry and partitions. Digest identifies those, since anyone
	// who can write there could change them.
	Backup string `json:"backup"`
	Digest string `json:"digest"`
}

// NewConversion is the record for a backup that holds an entry and its partitions.
func NewConversion(m *Manifest) Conversion {
	return Conversion{Version: conversionVersion, ID: m.ID, Backup: m.Folder, Digest: evolution.Digest([]any{m.Table, m.Partitions})}
}

// ConversionOf is not ok for a table that was never converted, or whose record cannot be read.
func ConversionOf(parameters map[string]string) (c Conversion, ok bool) {
	err := json.Unmarshal([]byte(parameters[ConvertedParameter]), &c)
	return c, err == nil && c.Version == conversionVersion && ValidID(c.ID)
}

func (c Conversion) String() string {
	data, _ := json.Marshal(c) // Plain values always encode.
	return string(data)
}

// IsProjectionParameter reports whether a parameter is part of Athena's partition projection.
func IsProjectionParameter(key string) bool {
	key = strings.ToLower(key)
	return strings.HasPrefix(key, "projection.") || key == "storage.location.template"
}

// IsFormatParameter reports whether engines tell a table's format, or the layout of its files, by a parameter.
func IsFormatParameter(key string) bool {
	switch strings.ToLower(key) {
	case "table_type", "metadata_location", "previous_metadata_location", "classification", ConvertedParameter:
		return true
	}
	return strings.HasPrefix(key, "spark.sql.") || IsProjectionParameter(key) || IsRowCount(key)
}

// ConversionSource is a Format that a table can be converted from.
type ConversionSource interface {
	// Inventory lists the folders of an entry and its partitions as they are now. They need not be in the catalog. It
	// writes nothing.
	Inventory(ctx context.Context, s Spec, entry catalog.Table, partitions []catalog.Partition) (Inventory, error)
}

// Inventory is everything in a Parquet table's folders. Each list is sorted by URL.
type Inventory struct {
	Folders []string
	// Files are those that queries read.
	Files []PartitionedFile
	// Unregistered are in key=value folders that have no partition.
	Unregistered []PartitionedFile
	// Others are the remaining objects under the table's location.
	Others []store.Object
	// Refusals are about the files that a converted table could not have, such as those of two partitions at once.
	Refusals evolution.Refusals
}

// PartitionedFile is a data file with its value of each partition key, as canonical text. A nil value is null.
type PartitionedFile struct {
	store.Object
	Values []*string // Shared with the other files of its partition.
}

// ConversionTarget is a Format that a Parquet table can be converted to.
type ConversionTarget interface {
	// DraftFirstVersion works out the table's definition, or refuses one that the format cannot have. It writes nothing.
	DraftFirstVersion(ctx context.Context, s Spec, from Unconverted) (FirstVersion, error)
	// DiscardFirstVersion removes what a conversion wrote, if anything. It is called only while the catalog's entry is a
	// Parquet table's, and can be repeated. It refuses if a writer has committed on top.
	DiscardFirstVersion(ctx context.Context, location, id string) error
	// FinishEntry edits an entry that FirstVersion.Write gave, once the catalog has no partitions of it left.
	FinishEntry(ctx context.Context, entry *catalog.Table) error
}

// PathCommitter is a ConversionTarget whose writers can commit to a first version before the catalog names it.
type PathCommitter interface {
	// ContinuedEntry is not ok unless one has. It then gives what FirstVersion.Write would for the table as it is now.
	ContinuedEntry(ctx context.Context, s Spec, entry catalog.Table, id string) (_ catalog.Table, ok bool, err error)
}

// Unconverted is a Parquet table that is about to be converted.
type Unconverted struct {
	// Creation is the plan that would create the table, empty, in the new format.
	Creation evolution.Plan
	// Samples has one file of each stored schema.
	Samples []*splice.File
	Keys    schema.Fields
	// Changing are the paths at which the files are still to be rewritten. Nothing is refused on their account.
	Changing evolution.PathSet
}

// FirstVersion is the first commit of a converted table.
type FirstVersion interface {
	// Check refuses a file that the format's readers would misread. It is safe for concurrent use.
	Check(ctx context.Context, f PartitionedFile) error
	// Write stores the metadata for some files, from their footers, where readers of the Parquet table do not see it. The
	// entry has no parameter of the old format, and has the Conversion. Write returns it as the switch must leave it,
	// still with its partition keys. After an error, any of the metadata may be there.
	Write(ctx context.Context, id string, entry catalog.Table, files []PartitionedFile) (catalog.Table, error)
}

// ConvertedTable is a Table of a ConversionTarget. Its methods write nothing.
type ConvertedTable interface {
	// AtFirstVersion reports whether nothing has been committed since a conversion.
	AtFirstVersion(id string) bool
	// Unnamed picks the files that the table does not have and is not known to have had.
	Unnamed(ctx context.Context, files []PartitionedFile) ([]PartitionedFile, error)
}

// LateFileAdopter is a ConvertedTable that can tell another program's files from its own writers' leftovers.
type LateFileAdopter interface {
	// Foreign reports whether an unnamed file is sure never to have been the table's, or meant for it.
	Foreign(ctx context.Context, f PartitionedFile) (bool, error)
	// SnapshotFiles gives the URL and size of each data file that any snapshot names.
	SnapshotFiles(ctx context.Context) ([]store.Object, error)
	// Adoptable reports whether the table would read all of a foreign file rightly as it is.
	Adoptable(ctx context.Context, f PartitionedFile) (bool, error)
	// Adopt adds such files in one commit. After ErrConflict nothing has changed.
	Adopt(ctx context.Context, files []PartitionedFile) error
}

// EachPartitionedFile is EachFile for the files of an Inventory.
func (l *Env) EachPartitionedFile(ctx context.Context, files []PartitionedFile, visit func(ctx context.Context, i int) error) error {
	problems := make(Problems, len(files))
	err := l.Each(ctx, len(files), func(ctx context.Context, i int) error {
		err := visit(ctx, i)
		if err == nil {
			return nil
		}
		return problems.Note(i, &File{Object: files[i].Object}, err)
	})
	return JoinRefusals(err, problems.Report().Err())
}
