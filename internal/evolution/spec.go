// Package evolution decides what a change of schema means: for the catalog, for each file, and for what could be lost.
// Everything here is a pure function of its arguments.
package evolution

import (
	"time"

	"terraform.local/sneeze/internal/schema"
)

// The values of Policy.Backfill.
const (
	OnAdd  = "on_add"
	Always = "always"
	Never  = "never"
)

// The values of Policy.TimestampUnit.
const (
	KeepUnit     = "keep"
	Microseconds = "microseconds"
)

// OnCreate is a value of Spec.Discovery, beside Always and Never.
const OnCreate = "on_create"

// The values of Policy.OnFileDrift.
const (
	RepairDrift = "repair"
	WarnDrift   = "warn"
	IgnoreDrift = "ignore"
)

// The values of Policy.OnUndeclaredColumn.
const (
	RetainColumn = "retain"
	ReportColumn = "drift"
)

// Spec is a table as its configuration wants it.
type Spec struct {
	Table  string // database.name
	Format string
	// ConvertsTo is set only by BeforeConversion.
	ConvertsTo    string
	Location      string
	Columns       schema.Fields
	PartitionKeys schema.Fields
	Discovery     string
	// KeyColumns are also Iceberg's identifier fields. Nil leaves those as they are.
	KeyColumns []schema.Path
	// Partitioning is Iceberg's transforms, such as day(ts). Nil leaves them as they are.
	Partitioning []string
	// SortOrder is Iceberg's. Nil leaves it as it is.
	SortOrder []SortField
	// Required says, by lower-case name, whether a column or partition key may hold no null. Any other is left as it is.
	Required map[string]bool

	// What is absent from these three is someone else's, and is left as it is.
	Description *string
	Comments    map[string]string  // By the lower-case name of a column or partition key.
	Parameters  map[string]*string // A nil value removes the key.

	Renames  []Rename
	Computes []Compute
	Fill     Fill
	Policy   Policy
	Backup   *Backup

	Truncate, Restore Trigger
	// ReportedEvent is History.Latest as of the last apply that Terraform saw succeed. It is nil if that is not known.
	ReportedEvent *string
	// Applied are the table's columns as that apply left them, and ListedDrops its Policy.Drop. Both are nil if not known.
	Applied     schema.Fields
	ListedDrops []schema.Path
}

// Policy says which changes are allowed, and how far to go in the files.
type Policy struct {
	AutoExpand         bool
	AutoShrink         bool
	Drop               []schema.Path
	Erase              []schema.Path
	Protect            []string
	Backfill           string
	NullOnCastError    []schema.Path
	OnFileDrift        string
	OnUndeclaredColumn string
	MaxRewriteBytes    int64
	ReaderGrace        time.Duration
	WorkLocation       string
	TimestampUnit      string
	AnnotateStrings    bool
	// WritersPausedFor and GrantsCheckedFor are the user's word on things that sneeze cannot see.
	WritersPausedFor Confirmed
	GrantsCheckedFor Confirmed
	// WritersMoved is the user's word that no job writes to the folders by path any more.
	WritersMoved bool
	// SharedWith names the other tables, as database.name, that are meant to read the same files.
	SharedWith []string
}

// Confirmed lists the paths for which the user has confirmed something. The path * stands for every change.
type Confirmed []schema.Path

// Covers reports whether a path, or one that it lies inside, is listed. A nil path is a change to the whole table.
func (c Confirmed) Covers(p schema.Path) bool {
	listed := SetOf(c...)
	return listed.Has(schema.Path{"*"}) || listed.Covers(p)
}

// DefaultPolicy is what an empty evolution block gives, but for ReaderGrace, which depends on the catalog.
func DefaultPolicy() Policy {
	return Policy{AutoExpand: true, Backfill: OnAdd, OnFileDrift: RepairDrift, TimestampUnit: KeepUnit, MaxRewriteBytes: 100 << 30}
}

// Backup says where copies go.
type Backup struct {
	Location string
	Table    string // If set, the copy is also registered under this name.
	KMSKeyID string // If set, everything in a backup is encrypted with it.
	// ExpireAfter is the age at which a backup is deleted. If it is zero, none ever is.
	ExpireAfter time.Duration
}

// moves reports whether a table is to be repointed. An empty location is the catalog's to choose.
func (s Spec) moves(o Observed) bool { return s.Location != "" && s.Location != o.Location }
