package table

import (
	"context"
	"encoding/json"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// RowTable is a Table that rows can be loaded into. Describe is called before these methods, which write nothing.
type RowTable interface {
	Table
	// RowLayout says how the table stores rows. It refuses a table whose rules a load could not keep.
	RowLayout(ctx context.Context) (*RowLayout, error)
	// RowFiles opens the files that hold the table's rows now.
	RowFiles(ctx context.Context) ([]*RowFile, error)
	// PlaceNew sets a new file's To, Origin and Ref, and with OneFile its Stamp. No reader may see a file there before the commit. It is
	// safe for concurrent use.
	PlaceNew(n *NewFile) error
	// DraftLoad gives a draft that changes no definition, and commits a changeset's Load and its Removed.
	DraftLoad(ctx context.Context) (Draft, error)
}

// RowLayout is what a format knows of the rows of a table.
type RowLayout struct {
	// Fields are the columns and the partition keys, and Stored has the form of each in a new file.
	Fields schema.Fields
	Stored []splice.Column
	// Unstored are the partition keys that files leave out.
	Unstored schema.Fields
	// Lineage is Iceberg's row id and last sequence number, in that order, if a rewritten file must store them.
	Lineage []splice.Column
	// Checks must be true of every new row.
	Checks []Check
	// PartitionedBy are the scalars that Partition is given, as canonical text or nil. Its error completes "the row ...",
	// and holds no value. PartitionSpec differs between two layouts that would put one row in different partitions.
	PartitionedBy []schema.Path
	Partition     func(values []*string) (Partition, error) `json:"-"`
	PartitionSpec int
	// OneFile means that a commit can only add or replace a single file.
	OneFile bool
}

// Check is a constraint, as an expression of the package expr.
type Check struct{ Name, Expression string }

// Partition is where a new row belongs.
type Partition struct {
	Key string // The same for the rows that may share a file.
	Ref any    // The format's own.
}

// RowFile is an opened data file, with what it takes to read its rows as engines do.
type RowFile struct {
	*File
	// Named has the file's fields, in their order, by the table's names. One that the table has dropped has no name.
	Named schema.Fields
	// Constants are the columns whose values come from the file's partition.
	Constants schema.Partition
	// Deleted reads the positions of the rows that are deleted. It is nil if there are none.
	Deleted         func(context.Context) (Positions, error)
	EqualityDeletes []*EqualityDelete
	// DeletedBy changes whenever those two do.
	DeletedBy string

	// FirstRowID and Sequence stand in for a Lineage that a row does not store. The first is nil if rows have no ids yet.
	FirstRowID *int64
	Sequence   int64

	// PartitionKey and Loaded are for a layout with OneFile. Loaded means that a load made the file.
	PartitionKey string
	Loaded       bool
}

// Positions is a set of a file's rows.
type Positions interface{ Contains(position uint64) bool }

// EqualityDelete is a file whose rows delete those that have the same values in some columns.
type EqualityDelete struct {
	store.Object
	Named   schema.Fields
	Columns schema.Fields
}

// NewFile is a data file that a load writes.
type NewFile struct {
	// Replaces is the file whose other rows it keeps, in the same partition. If that is nil, Partition is set.
	Replaces  *File
	Partition Partition

	To            store.Target
	Stamp, Origin string
	Ref           any
	// Out is the file, and Footer its footer, once it is staged and verified.
	Out    store.Object
	Footer *splice.File
}

// Load is the part of a Changeset that loads rows.
type Load struct {
	Counts evolution.RowCounts
	// Added is set once the files are staged.
	Added []*NewFile
	// Basis is the LoadRecord but for its Added.
	Basis LoadRecord
}

// Files is Added, and is empty for a nil Load.
func (l *Load) Files() []*NewFile {
	if l == nil {
		return nil
	}
	return l.Added
}

// Record describes the load to its backup. A nil Load has none.
func (l *Load) Record() *LoadRecord {
	if l == nil {
		return nil
	}
	r := new(l.Basis)
	for _, n := range l.Added {
		r.Added = append(r.Added, n.Origin)
	}
	return r
}

// LoadRecord marks the backup of a load, which holds the files that it took out of the table.
type LoadRecord struct {
	// Added are the origins of the files that it put in.
	Added []string `json:"added,omitempty"`
	// Spec is a digest of the load's settings, by which it finds this backup after a kill.
	Spec string `json:"spec,omitempty"`
	// Deletes means that it removed rows, which may have been put back since. Keys are then its key columns, and Kept the
	// origins of the files that it left alone.
	Deletes bool     `json:"deletes,omitempty"`
	Keys    []string `json:"keys,omitempty"`
	Kept    []string `json:"kept,omitempty"`
}

// RefuseLoad refuses to load a table for what it is. The format gives the cause and the way out.
func RefuseLoad(table, format string, args ...any) error {
	return evolution.Refuse(evolution.UnsupportedTable, "table", "Rows cannot be loaded into %s: "+format+".",
		append([]any{table}, args...)...).Err()
}

const (
	// LoadsParameter holds a LoadHistory. It is part of the table's record, and so is kept in the format's metadata.
	LoadsParameter = ParameterPrefix + "loads"
	loadsVersion   = 1
)

// LoadHistory is what a table remembers of its loads. They are no events of its evolution.History, from which daily
// loads would soon push every rename out.
type LoadHistory struct {
	Version int `json:"version"`
	// Files identifies the source files that have been appended with no key.
	Files []byte `json:"files,omitempty"`
	// Backups has each backup.location at which a load has taken a backup.
	Backups []string `json:"backups,omitempty"`
	// FirstBackup is the id of the first of them. Each later one holds this record, which shows it to be this table's.
	FirstBackup string `json:"first_backup,omitempty"`
}

// LoadHistoryOf reads the record from a table's parameters.
func LoadHistoryOf(table string, parameters map[string]string) (h LoadHistory, err error) {
	text, recorded := parameters[LoadsParameter]
	if recorded && (json.Unmarshal([]byte(text), &h) != nil || h.Version != loadsVersion) {
		return h, DamagedLoadHistory(table)
	}
	return h, nil
}

// DamagedLoadHistory refuses a record that cannot be read.
func DamagedLoadHistory(table string) error {
	return evolution.Refuse(evolution.DamagedJournal, "", "The parameter %s of %s is not what this release of sneeze writes. "+
		"Upgrade the provider, or put back an earlier value.", LoadsParameter, table).Err()
}

// String is empty if there is nothing to remember.
func (h LoadHistory) String() string {
	if len(h.Files)+len(h.Backups) == 0 {
		return ""
	}
	h.Version = loadsVersion
	data, _ := json.Marshal(h) // Plain values always encode.
	return string(data)
}
