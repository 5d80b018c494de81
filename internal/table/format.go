package table

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// Format is one way of keeping a table: its metadata and its commit protocol. The engine calls it, and it never plans,
// rewrites a data file, takes a backup or tries again. An error that the user can act on wraps evolution.Refusals.
type Format interface {
	// Load reads the table that an entry leads to, and writes nothing. If the table cannot be used, the error may be an
	// *Unreadable.
	Load(ctx context.Context, s Spec, entry catalog.Table) (Table, error)
	// New gives the table that a creation starts from, and writes nothing. It is stored if the location holds a table
	// of this format already. The engine then plans the way from that table to the declared one.
	New(ctx context.Context, s Spec) (t Table, stored bool, err error)
}

// Table is one version of a table, for one plan or apply. It keeps what it has read, so that an attempt which follows a
// lost race pays only for what the winner added.
type Table interface {
	// Describe says all that a plan needs to know, apart from what is in the data files.
	Describe(ctx context.Context) (Snapshot, error)
	// Files lists the data files. It returns the same *File for as long as that file is in the table.
	Files(ctx context.Context) ([]*File, error)
	// Open fills in a file's Object, Origin and Rows. If it refuses a file that exists, the Object and Origin are set.
	// Calling it again costs nothing.
	Open(ctx context.Context, f *File) error
	// Examiner judges the files against the table's present schema. Whatever work they need is drift.
	Examiner(t *evolution.Target) Examiner
	// Draft works out the metadata that a plan leads to, or refuses it. It writes nothing.
	Draft(ctx context.Context, p evolution.Plan) (Draft, error)
	// Storage says what the table keeps where, for a search for erased columns.
	Storage(ctx context.Context, s Search) (Storage, error)
	// Refresh reads what other writers have done since the table was read.
	Refresh(ctx context.Context) (Staleness, error)
}

// Staleness is what Table.Refresh found.
type Staleness int

const (
	// Unchanged means that nothing has happened.
	Unchanged Staleness = iota
	// FilesChanged means that the Draft still holds, for the files that the table has now.
	FilesChanged
	// Redefined means that the plan must be confirmed and drafted again.
	Redefined
	// Relisted is FilesChanged for a table with no log, where new rows cannot be told from rows that a writer has moved.
	// A truncate then removes the files that the table has now.
	Relisted
)

// Draft is a plan in a format's own terms. Only Begin, its Txn and PublishBackup write.
type Draft interface {
	// NeedsFiles reports whether the plan can ask anything of the data files.
	NeedsFiles() bool
	// Examiner judges the table's files against the plan.
	Examiner(ctx context.Context) (Examiner, error)
	// Restorable reads a backup of the table, or refuses one that cannot be restored into it.
	Restorable(ctx context.Context, m *Manifest) (Restorable, error)
	// Complete adds what the format needs to a changeset, and refuses one that it cannot commit.
	Complete(ctx context.Context, c *Changeset) error
	// Estimate adds the format's own figures and notes for a plan.
	Estimate(ctx context.Context, c *Changeset, f *Estimate) error
	// Export gives what a backup must hold beside the data files.
	Export(ctx context.Context, c *Changeset) (Export, error)
	// PublishBackup makes a backup of the whole table readable as a table, writing only inside its folder, and returns
	// the entry for backup.table without its ID. It can be repeated.
	PublishBackup(ctx context.Context, c *Changeset, m *Manifest) (catalog.Table, []catalog.Partition, error)
	// Begin starts the commit. It is called for each attempt, and a format that takes a lease returns the same Txn.
	// If it goes on from an earlier apply, it gives the changeset that apply's id. If it fails, End is not called for it,
	// so it releases what it took. ErrConflict has the engine try again.
	Begin(ctx context.Context, c *Changeset, s Services) (Txn, error)
}

// ErrConflict means that another writer came first, and that nothing was committed.
var ErrConflict = errors.New("another writer committed first")

// Txn is a commit in the making.
type Txn interface {
	// Place sets a rewrite's To and Stamp. No reader may see a file at the target before the commit. A rewrite that
	// is given no target is not staged.
	Place(r *Rewrite)
	// Staging says how the new files are made. It is called once they are placed, and just before they are written.
	Staging(ctx context.Context, c *Changeset) (Staging, error)
	// Commit makes the staged files and the new schema the table's. It sets c.Committed as soon as the table may have
	// changed, and after any other error the table is as it was. ErrConflict has the engine try again.
	Commit(ctx context.Context, c *Changeset) error
	// End releases what Begin took. It is called once, with the apply's error or nil, and returns the error to report.
	End(ctx context.Context, c *Changeset, cause error) error
}

// Staging is where and how the engine writes a commit's new files. The zero value suits a format that takes no lease:
// each target is a name that nobody else could choose, and the engine deletes the files that no commit names.
type Staging struct {
	// Env is what the engine writes through. If it is set, the format holds a lease on the targets, names them the same
	// in every apply, and removes them itself.
	Env *Env
	// Existing lists what earlier attempts have left at such targets, in order.
	Existing []store.Object
	// SparkFolder takes the files of a Spark job. Without it, a leased format's files are all made in this process.
	SparkFolder string
	// KeepGoing stages every file that can be, though others are refused.
	KeepGoing bool
}

// Services are the engine's, for a commit protocol that meets more files after its point of no return.
type Services interface {
	// Stage gives each placed rewrite its Out, or its Failure. It returns the refusals together, or else an error that
	// store.Moved accepts if any file has been replaced or removed.
	Stage(ctx context.Context, s Staging, rewrites []*Rewrite) error
	// EnsureBackedUp returns once a backup holds checked copies of these very versions of some opened files.
	EnsureBackedUp(ctx context.Context, env *Env, folder string, files []*File) error
	// PublishBackup makes a backup of the whole table readable as one, and registers backup.table. The engine does so
	// before every commit. It can be repeated, and passes over a backup that is not there or is marked as applied.
	PublishBackup(ctx context.Context, env *Env, folder string, c *Changeset) error
	// MarkApplied records in a backup that its change went ahead. It can be repeated.
	MarkApplied(ctx context.Context, env *Env, folder string) error
	// DiscardSpark stops the Spark job that writes to a folder, if there is one, and removes the folder.
	DiscardSpark(ctx context.Context, env *Env, folder string) error
}

// Resumer is a Table whose commit takes several steps, so that an earlier apply may have left one to finish.
type Resumer interface {
	// Resume ends whatever must end before the plan can be confirmed, and leaves the Table as it is then. It refuses to
	// finish a loss that the plan does not show. After an error it can be called again.
	Resume(ctx context.Context, planned evolution.Plan, s Services, outcome *Outcome) error
}

// BackupPublisher is a Format whose Draft.PublishBackup writes files, which a backup's manifest does not list.
type BackupPublisher interface {
	// Published gives their URLs, given what is in the backup's folder. They are in groups, and none is needed to find a
	// later group, so a deletion in that order can be resumed. It writes nothing.
	Published(ctx context.Context, m *Manifest, there []store.Object) ([][]string, error)
}

// Repointer is a format whose table is wholly at its location, so that a new location means another table.
type Repointer interface {
	// LoadAt is Load for the table at s.Location. It returns nil if there is none. A commit points the entry at it.
	LoadAt(ctx context.Context, s Spec, entry catalog.Table) (Table, error)
}

// Mover is a format whose files are those in the folders that the catalog names, so that a new location means others.
type Mover interface {
	// LoadMoved is Load for a table that has these partitions. It describes the entry where it is, and lists the files
	// that the table will read at s.Location.
	LoadMoved(ctx context.Context, s Spec, entry catalog.Table, partitions []catalog.Partition) (Table, error)
}

// Unreadable is the error of a table that a refresh can describe by its entry alone.
type Unreadable struct {
	Snapshot Snapshot // Its observation has the cause, as an obstacle or as a problem with the files.
	Cause    error
}

func (u *Unreadable) Error() string { return u.Cause.Error() }
func (u *Unreadable) Unwrap() error { return u.Cause }
