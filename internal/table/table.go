// Package table holds the interfaces and types that the engine and the formats share.
package table

import (
	"context"
	"fmt"
	"strings"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
)

// The formats.
const (
	Parquet = "parquet"
	Iceberg = "iceberg"
	Delta   = "delta"
	Hudi    = "hudi"
)

// Env is everything that the formats work with.
type Env struct {
	Catalog catalog.Catalog
	Store   store.Store
	Files   *footer.Reader
	// Spark is nil unless the provider has a spark block.
	Spark *spark.Cluster
	// Parallelism is how many files or folders of one table are worked on at once.
	Parallelism int
	// MaxRequests is how far the store's requests in flight may rise, if that is past the Parallelism.
	MaxRequests int
	Now         func() time.Time
	// Log takes progress. It is never given a stored value.
	Log func(ctx context.Context, message string, fields map[string]any)
	// MayWrite fails once a lease that the Env writes under has been lost.
	MayWrite func(ctx context.Context) error
}

// NewEnv returns an Env on the real clock that logs nothing.
func NewEnv(c catalog.Catalog, s store.Store, parallelism int) *Env {
	return &Env{Catalog: c, Store: s, Files: footer.NewReader(s), Parallelism: parallelism, Now: time.Now,
		Log: func(context.Context, string, map[string]any) {}, MayWrite: func(context.Context) error { return nil }}
}

// InS3Tables reports whether a table of the catalog is one of S3 Tables, given its location, which may be empty.
func (l *Env) InS3Tables(location string) bool {
	rest, ok := l.Catalog.(catalog.REST)
	return ok && (rest.S3Tables() || store.InS3Tables(location))
}

// HasWorkFolder is false for a table in S3 Tables with no work_location. Work files could not be removed from there.
func (l *Env) HasWorkFolder(s Spec) bool {
	return s.Policy.WorkLocation != "" || !l.InS3Tables(s.Location)
}

// Spec is a table as its configuration wants it. Its locations have been through store.Clean.
type Spec struct {
	evolution.Spec
	ID catalog.ID
	// ChosenLocation means that a creation declares no location, and that the catalog has chosen this one for it.
	// Until then the Location is empty.
	ChosenLocation bool
}

// VisibleWorkName is the folder of a Parquet table's migrations in a work_location outside the table. Queries are sent
// there, and some engines read nothing below a name that starts with an underscore.
const VisibleWorkName = "sneeze-staging"

// VisibleWorkFolder is that folder, or "" if the table has none.
func (s Spec) VisibleWorkFolder() string {
	if s.Format != Parquet || s.Policy.WorkLocation == "" {
		return ""
	}
	folder := store.Join(s.Policy.WorkLocation, VisibleWorkName)
	if store.Within(folder, s.Location) {
		return ""
	}
	return folder
}

// BackupTable is the entry that backup.table names. A name with no database is in the table's own.
func (s Spec) BackupTable() catalog.ID {
	id := s.ID
	id.Name = strings.ToLower(strings.TrimSpace(s.Backup.Table))
	if database, name, qualified := strings.Cut(id.Name, "."); qualified {
		id.Database, id.Name = database, name
	}
	return id
}

// Replacer is a Format whose catalog entry holds something that a Create at the same location may not find again.
type Replacer interface {
	// CheckReplacement refuses to replace an entry by a new one, if rows would drop out of the table or come into it.
	CheckReplacement(ctx context.Context, s Spec, old catalog.Table) error
}

// CommitFencer is a Format whose writers commit by updating the catalog's entry. A catalog deletes an entry with no
// condition, so a rename must stop them first.
type CommitFencer interface {
	// Fence changes an entry so that no engine can load the table from it or commit to it. It can be repeated.
	Fence(entry *catalog.Table)
	// Unfence undoes Fence, and leaves any other entry as it is.
	Unfence(entry *catalog.Table)
	// Fenced reports whether an entry is as Fence leaves it.
	Fenced(entry catalog.Table) bool
}

// RemovalChecker is a Format whose unfinished work is not marked in the catalog's entry.
type RemovalChecker interface {
	// CheckRemoval refuses to remove or rename an entry that unfinished work still needs. It writes nothing.
	CheckRemoval(ctx context.Context, entry catalog.Table) error
}

// RemovalPreparer is a Format whose catalog entry holds something that a later Create at the same location needs.
type RemovalPreparer interface {
	// PrepareRemoval stores that beside the table's files. It is called just before a destroy, and can be repeated.
	PrepareRemoval(ctx context.Context, entry catalog.Table) error
}

// Snapshot is a table as a refresh found it.
type Snapshot struct {
	Entry    catalog.Table
	Observed evolution.Observed
	// FooterCache is JSON, with a version of its own, that lets the next refresh skip files. It never changes the answer.
	FooterCache []byte
	// Basis names whatever the table's Examiner depends on, beside its target. SkipFiles means that the files are not
	// to be examined, as while a migration is changing them.
	Basis     string
	SkipFiles bool
	// Partial means that the Examiner does not describe every file: only those that have drifted, or only those in Parquet.
	Partial bool
	// SomeFiles gives data files of the table, and none only if it has none. A format that sets SkipFiles may set it.
	SomeFiles func(context.Context) ([]*File, error)
	// Partitions counts the registered ones, where they are what leads to the files.
	Partitions int
	// Interrupted names the changes of name or location that an earlier apply did not finish. The engine sets it.
	Interrupted []string
}

// Estimate is the live figures of a plan.
type Estimate struct {
	Files, Rewritten, BackedUp Amount
	Partitions                 int // Those whose entries are written.
	// Copied is what the commit writes beside the rewritten files and the backup.
	Copied  Amount
	Waits   Waits
	Outages []Outage
	// UsesSpark means that the apply waits for a Spark job.
	UsesSpark bool
	Notes     []string
	// Erasure is nil unless the plan erases.
	Erasure *ErasureEstimate
	// LeftBehind are the files whose rows leave the table, because a new location or projection lacks them.
	LeftBehind []string
	// Changes are what a creation does to a table that is already stored at the location, beside entering it in the catalog.
	Changes []evolution.Change
}

// Notef adds a note.
func (f *Estimate) Notef(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

// Amount counts files and their bytes.
type Amount struct {
	Count int
	Bytes int64
}

// Add counts one more file.
func (a *Amount) Add(size int64) { a.Count, a.Bytes = a.Count+1, a.Bytes+size }

// Outcome is what an apply has to report. It is meaningful beside an error too.
type Outcome struct {
	// UndoesLoad means that the backup which was restored is a load's.
	UndoesLoad bool
	Nulled     map[string]int64 // How many values null_on_cast_error took, by path.
	Notes      []string
}

// AddNulled counts more values that were made null.
func (o *Outcome) AddNulled(counts map[string]int64) {
	for path, n := range counts {
		if o.Nulled == nil {
			o.Nulled = map[string]int64{}
		}
		o.Nulled[path] += n
	}
}

// StalePlan refuses a plan for a table that has changed since.
func StalePlan(format string, args ...any) error {
	return evolution.Refuse(evolution.StalePlan, "", format+" Plan again.", args...).Err()
}
