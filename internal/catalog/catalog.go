// Package catalog says what a catalog of tables is, and keeps one in a local folder.
package catalog

import (
	"context"
	"errors"
	"time"
)

// Errors that callers branch on. Implementations wrap them with the action and the table.
var (
	ErrNotFound   = errors.New("no such table")
	ErrNoDatabase = errors.New("no such database")
	// ErrExists can be a creation meeting its own first attempt, like ErrConflict.
	ErrExists = errors.New("the table already exists")
	// ErrConflict is a stale Version. An update whose reply was lost and that was then retried can fail against its
	// own first attempt, so a caller reads back before it reports a conflict.
	ErrConflict = errors.New("the table was changed by someone else")
	ErrDenied   = errors.New("access denied")
	// ErrRejected is a request that a REST catalog has turned down for any other reason, and so not carried out.
	ErrRejected = errors.New("the catalog refused the request")
)

// Catalog holds tables and their partitions. Calls take any number of items; paging, batching and the retrying of
// passing failures happen inside. Names of databases, tables and top-level columns are stored in lower case.
//
// A call on many partitions is not atomic: after an error any of them may have been written, and calling again is safe.
type Catalog interface {
	// Databases lists those that the caller may see, sorted by name. An empty catalogID is the caller's own account.
	Databases(ctx context.Context, catalogID string) ([]Database, error)
	// Table returns ErrNotFound for a missing table, also when its database is missing.
	Table(ctx context.Context, id ID) (Table, error)
	// Tables lists a database, sorted by name. The ID's Name is ignored.
	Tables(ctx context.Context, database ID) ([]Table, error)
	CreateTable(ctx context.Context, t Table, indexes []Index) error
	// UpdateTable replaces the whole definition, if t.Version is still current. Unless archive is set, the version
	// that it replaces is not kept in the catalog's history.
	UpdateTable(ctx context.Context, t Table, archive bool) error
	// DeleteTable removes a table and its partitions, and no data. A missing table is no error.
	DeleteTable(ctx context.Context, id ID) error

	// Partitions returns them all, with their columns, sorted by their values. Here and in PartitionsAt, partitions
	// may share one Storage.Columns: replace that slice, and never change its elements.
	Partitions(ctx context.Context, id ID) ([]Partition, error)
	// PartitionsAt returns those of the named partitions that exist, sorted by their values.
	PartitionsAt(ctx context.Context, id ID, values [][]string) ([]Partition, error)
	// CreatePartitions leaves alone any that already exist.
	CreatePartitions(ctx context.Context, id ID, ps []Partition) error
	// UpdatePartitions replaces whole definitions, with no version check. It skips any that no longer exist.
	UpdatePartitions(ctx context.Context, id ID, ps []Partition) error
	// DeletePartitions skips any that no longer exist.
	DeletePartitions(ctx context.Context, id ID, values [][]string) error

	Indexes(ctx context.Context, id ID) ([]Index, error)

	// DeleteStatistics removes what statistics the named top-level columns have, for the table and for the named
	// partitions. Call it while the columns still exist. Among many partitions it may judge by a sample that there
	// are none. A missing table is no error.
	DeleteStatistics(ctx context.Context, id ID, columns []string, partitions [][]string) error
}

// ID names a table. An empty Catalog is the caller's own account.
type ID struct {
	Catalog  string `json:"catalog_id,omitempty"`
	Database string `json:"database"`
	Name     string `json:"name"`
}

func (id ID) String() string { return id.Database + "." + id.Name }

// Database is one entry of a catalog's list of them.
type Database struct {
	Name string
	// Target is the database that a resource link stands for. Its Catalog is empty if that is the link's own.
	Target ID
}

// Table is a whole definition. Whatever an update would otherwise erase is carried here.
type Table struct {
	ID            ID                `json:"id"` // On reading, Catalog is as it was asked for.
	Version       string            `json:"version"`
	Description   string            `json:"description,omitempty"`
	Owner         string            `json:"owner,omitempty"`
	Type          string            `json:"type,omitempty"` // EXTERNAL_TABLE, VIRTUAL_VIEW and so on.
	Retention     int32             `json:"retention,omitempty"`
	LastAccess    *time.Time        `json:"last_access,omitempty"`
	LastAnalyzed  *time.Time        `json:"last_analyzed,omitempty"`
	Parameters    map[string]string `json:"parameters,omitempty"`
	PartitionKeys []Column          `json:"partition_keys,omitempty"`
	Storage       Storage           `json:"storage"`
	// Hive's view text, which some tools also set on tables.
	ViewOriginalText string `json:"view_original_text,omitempty"`
	ViewExpandedText string `json:"view_expanded_text,omitempty"`
	// Foreign says what the entry is if it is not a table with a definition of its own: "view", "resource link",
	// "federated table" or "table with a schema in the schema registry". Such an entry cannot be written back.
	Foreign string `json:"foreign,omitempty"`
	// LakeFormation means that the table's location is registered with Lake Formation. Only Catalog.Table reports it.
	LakeFormation bool `json:"lake_formation,omitempty"`
	// Metadata is an Iceberg table's, in JSON, and is never changed. Only a REST catalog's Table reports it.
	Metadata []byte `json:"-"`
}

// ResourceLink is the Foreign of an entry that is only another name for a table.
const ResourceLink = "resource link"

// Column is a column or a partition key, with its type as the catalog spells it.
type Column struct {
	Name       string            `json:"name"`
	Type       string            `json:"type"`
	Comment    string            `json:"comment,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Storage is Hive's storage descriptor.
type Storage struct {
	Location            string            `json:"location"`
	AdditionalLocations []string          `json:"additional_locations,omitempty"`
	Columns             []Column          `json:"columns"`
	InputFormat         string            `json:"input_format,omitempty"`
	OutputFormat        string            `json:"output_format,omitempty"`
	Compressed          bool              `json:"compressed,omitempty"`
	Serde               Serde             `json:"serde"`
	Buckets             int32             `json:"buckets,omitempty"`
	BucketColumns       []string          `json:"bucket_columns,omitempty"`
	SortColumns         []SortColumn      `json:"sort_columns,omitempty"`
	Skew                *Skew             `json:"skew,omitempty"`
	Subdirectories      bool              `json:"subdirectories,omitempty"`
	Parameters          map[string]string `json:"parameters,omitempty"`
	SchemaReference     *SchemaReference  `json:"schema_reference,omitempty"`
}

// SchemaReference names a schema in Glue's schema registry, which then stands in for the columns.
type SchemaReference struct {
	Registry  string `json:"registry,omitempty"`
	Name      string `json:"name,omitempty"`
	ARN       string `json:"arn,omitempty"`
	VersionID string `json:"version_id,omitempty"`
	Version   int64  `json:"version,omitempty"`
}

// Serde names the library that reads the files, and its settings.
type Serde struct {
	Name       string            `json:"name,omitempty"`
	Library    string            `json:"library,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
}

// SortColumn is one key of the order inside buckets.
type SortColumn struct {
	Column string `json:"column"`
	Order  int32  `json:"order"`
}

// Skew is Hive's list of frequent values.
type Skew struct {
	Columns   []string          `json:"columns,omitempty"`
	Values    []string          `json:"values,omitempty"`
	Locations map[string]string `json:"locations,omitempty"`
}

// Partition is a registered partition, with a column list of its own.
type Partition struct {
	Values       []string          `json:"values"`
	Storage      Storage           `json:"storage"`
	Parameters   map[string]string `json:"parameters,omitempty"`
	LastAccess   *time.Time        `json:"last_access,omitempty"`
	LastAnalyzed *time.Time        `json:"last_analyzed,omitempty"`
}

// Index is a partition index.
type Index struct {
	Name string   `json:"name"`
	Keys []string `json:"keys"`
}

// Authorizer is a Catalog that can deny its caller a write.
type Authorizer interface {
	// CheckUpdateAllowed returns ErrDenied if UpdateTable would. It changes nothing, not even the table's version.
	CheckUpdateAllowed(ctx context.Context, id ID) error
}

// REST is an Iceberg REST catalog. It has only Iceberg tables, whose parameters are their properties.
type REST interface {
	Catalog
	// RenameTable is atomic. After an error the table may have either name.
	RenameTable(ctx context.Context, from, to ID) error
	// Spelling gives a table's name in the catalog's own case. A table that it lacks would be made in lower case, and a
	// namespace that it lacks is left as it was written.
	Spelling(ctx context.Context, written ID) (ID, error)
	// S3Tables reports whether the catalog is known to be those: it chooses each table's location, registers no table,
	// and deletes a table's files with it.
	S3Tables() bool
}

// IsREST reports whether a catalog is a REST.
func IsREST(c Catalog) bool {
	_, ok := c.(REST)
	return ok
}
