package table

import (
	"context"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// ErasuresParameter holds the table's evolution.Erasures. It is in the catalog's entry in every format.
const ErasuresParameter = ParameterPrefix + "erasures"

// ErasuresOf reads a table's records.
func ErasuresOf(entry catalog.Table) (evolution.Erasures, error) {
	all, err := evolution.ParseErasures(entry.Parameters[ErasuresParameter])
	if err != nil {
		return nil, evolution.Refuse(evolution.DamagedJournal, "", "The parameter %s of %s cannot be used: %v. Upgrade the "+
			"provider, or put back an earlier value.", ErasuresParameter, entry.ID, err).Err()
	}
	return all, nil
}

// Search is what a Storage is made for.
type Search struct {
	Erased evolution.ErasedColumns
	// Backups are the table's own that are of its format, oldest first.
	Backups []*Manifest
	// Memo lasts for all the searches of one erase.
	Memo *Memo
}

// Storage is what a format knows of the objects of one version of a table, for a search for erased columns. Only
// Release.Commit and EraseBackup write. Where a method takes a backup, it is one of this format that the object lies in,
// or nil. Identify and Inspect are safe for concurrent use.
type Storage interface {
	// Folders are the table's own. Nothing outside them is deleted.
	Folders() []string
	// Elsewhere lists the files outside those that the table's history names.
	Elsewhere() []string
	// Claim says what the table has to do with a URL.
	Claim(url string) Claim
	// Identify says which columns the fields of a Parquet file are.
	Identify(s splice.Summary, backup *Manifest) evolution.StoredFields
	// Inspect looks into a version of an object, if it is one that the format keeps beside its data files.
	Inspect(ctx context.Context, v store.Version, backup *Manifest) (Content, error)
	// Release works out how the table lets go of the current objects that hold the columns, or refuses because
	// something protects them.
	Release(ctx context.Context, holders []store.Object) (Release, error)
	// EraseDetails takes the columns out of a manifest in memory, and reports whether it held anything of them.
	EraseDetails(m *Manifest) (held bool)
	// EraseBackup takes them out of the metadata that a backup's folder has, and gives that and the manifest in memory the
	// sizes that the copies have now. It can be repeated, and after an error it must be.
	EraseBackup(ctx context.Context, m *Manifest, objects []store.Object) error
}

// OutsideDropFinder is a Table whose metadata shows the drops that other tools have made.
type OutsideDropFinder interface {
	// OutsideDrops gives those of some paths, where field ids may not tell the column from a later one. It writes nothing.
	OutsideDrops(ctx context.Context, paths []schema.Path, memo *Memo) ([]evolution.OutsideDrop, error)
}

// FileDater is a Storage that knows when its files were committed.
type FileDater interface {
	// PredatesDrop reports whether a file was committed while an erased path still meant the column that was dropped.
	PredatesDrop(url string, path schema.Path) bool
	// MetLaterColumn reports whether such a file was still in the table when the path meant another column.
	MetLaterColumn(url string, path schema.Path) bool
}

// Claim is how sure it is that an object is a table's.
type Claim int

const (
	// Unclaimed is an object that the table's readers and writers have nothing to do with.
	Unclaimed Claim = iota
	// ByPlace is one that lies where the table's writers put theirs. While it is current, one may be about to commit it.
	ByPlace
	// ByName is one that also has a name which only sneeze gives, and that an apply has left uncommitted.
	ByName
	// ByHistory is one that the table has or had, and that is no live data file.
	ByHistory
	// Live is a data file that the table reads now.
	Live
)

// Content is what Storage.Inspect found.
type Content int

const (
	// Data is not the format's to judge, and is read as Parquet.
	Data Content = iota
	// Clean holds no value of the columns.
	Clean
	// Holds has some.
	Holds
	// Suspect may have some if the table ever had the columns, and can go without any row being lost.
	Suspect
	// Opaque may have some, and sneeze cannot look into it.
	Opaque
)

// Release is what must happen before a table's objects can be deleted.
type Release struct {
	// TimeTravel says, for a plan, how much of it is lost.
	TimeTravel string
	// NeedsPurge means that the format's commit of a purge lets go of some of them, even if it rewrites no file.
	NeedsPurge bool
	// Commit takes one step towards a table that needs none of them, once no live file holds the columns. It is nil if
	// none is left to take. After an error the table reads as it did, and ErrConflict has the engine look again.
	Commit func(ctx context.Context) error
	// Also are objects that hold nothing, and that the format's readers must not find once the holders are gone.
	Also []store.Object
}

// ErasureEstimate is the figures of an erase, beside the live files that it rewrites.
type ErasureEstimate struct {
	// Deleted are current objects, and Versions the earlier ones that a versioned bucket has now.
	Deleted, Versions Amount
	// Edited are the files in backups, and the ones that were set aside, which are written again without the columns.
	Edited     Amount
	Backups    []string
	TimeTravel string
}

// Protected refuses an erase.
func Protected(format string, args ...any) error {
	return evolution.Refuse(evolution.CannotErase, evolution.EraseSetting, format, args...).Err()
}

// NoMetadata is the part of a Storage that is the same for the formats which match fields by name, and whose backups
// hold only data files.
type NoMetadata struct{}

// Elsewhere implements Storage.
func (NoMetadata) Elsewhere() []string { return nil }

// Identify implements Storage.
func (NoMetadata) Identify(s splice.Summary, _ *Manifest) evolution.StoredFields {
	return evolution.StoredFields{Fields: s.Fields}
}

// EraseDetails implements Storage.
func (NoMetadata) EraseDetails(*Manifest) bool { return false }

// EraseBackup implements Storage.
func (NoMetadata) EraseBackup(context.Context, *Manifest, []store.Object) error { return nil }

// SparkStatisticsOf gives the column that a parameter of Spark's has a statistic of, such as its least value.
func SparkStatisticsOf(key string) (column string, ok bool) {
	rest, ok := strings.CutPrefix(key, "spark.sql.statistics.colStats.")
	rest, _, _ = strings.Cut(rest, ".histogram")
	if end := strings.LastIndexByte(rest, '.'); end >= 0 && !strings.Contains(key, ".histogram") {
		rest = rest[:end]
	}
	return rest, ok
}
