package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Load is some declared rows and their table.
type Load struct {
	rows.Spec
	ID     catalog.ID
	Policy evolution.Policy
	Backup *evolution.Backup
	Prior  PriorLoad
}

// PriorLoad is what the resource's state has of its last apply to the same table.
type PriorLoad struct {
	rows.Spec
	BackupID string
}

// Loaded is what a load did. It is meaningful beside an error too.
type Loaded struct {
	table.Outcome
	// BackupID is empty if it took none.
	BackupID string
}

// loading is the part of an operation that loads rows. It takes the place of the planner and of the examiners, and leaves
// the rest to the one pipeline. It is nil in any other operation.
type loading struct {
	Load
	// planned is nil for a plan.
	planned *evolution.RowCounts

	table   table.RowTable
	entry   catalog.Table
	history table.LoadHistory
	owners  *objections
	// basis identifies the layout and the history that the declared rows were last read for.
	basis    string
	declared *rows.Load
	earlier  []string // The targets of the attempts on another basis.
	files    []*table.RowFile
	diff     *rows.Diff
}

// ApplyLoad makes the table hold the declared rows, unless that would now overwrite or remove more than was planned.
// After an error the table has all of the load or none of it.
func (e Engine) ApplyLoad(ctx context.Context, l Load, planned evolution.RowCounts) (loaded Loaded, err error) {
	defer e.loads.of(l.ID).lock()()
	op, err := e.openLoad(ctx, l)
	if err != nil {
		return loaded, err
	}
	ctx = backup.WithKey(ctx, op.spec)
	op.applying, op.loading.planned = true, &planned
	err = op.commit(ctx)
	if err == nil && op.backsUp() {
		loaded.BackupID = op.id
	}
	loaded.Outcome = op.outcome
	return loaded, err
}

// RecordMoves is the apply of an append with no key whose plan had no rows. Files that have arrived since wait for the next.
func (e Engine) RecordMoves(ctx context.Context, l Load) (Loaded, error) {
	p, err := e.CompareRows(ctx, l)
	if err != nil || !p.Moved || !p.Counts.Empty() {
		return Loaded{}, err
	}
	return e.ApplyLoad(ctx, l, *p.Counts)
}

// openLoad reads the table, of whatever format it is. The error is catalog.ErrNotFound if there is none.
func (e Engine) openLoad(ctx context.Context, l Load) (*operation, error) {
	now, err := e.find(ctx, l.ID)
	if err != nil {
		return nil, err
	}
	name, refusals := table.FormatOf(now.entry)
	s := table.Spec{ID: l.ID, Spec: evolution.Spec{Table: l.ID.String(), Format: name, Policy: l.Policy, Backup: l.Backup,
		Location: cleanOrAsIs(now.entry.Storage.Location)}}
	s.Policy.OnFileDrift = evolution.IgnoreDrift
	if _, converting := markOf(now.entry); converting || now.rename != nil {
		refusals.Add(evolution.MigrationOpen, "table", "%s has an unfinished rename or conversion. Apply its sneeze_table first.", l.ID)
	}
	format, err := e.format(name, s)
	err = table.JoinRefusals(refusals.Err(), err, checkLoadFormat(s), checkLakeFormation(s, now.entry, evolution.Plan{}))
	if err != nil {
		return nil, err
	}
	op := e.newOperation(s, evolution.Plan{})
	op.loading = &loading{Load: l}
	if op.table, err = format.Load(ctx, s, now.entry); err != nil {
		return nil, err
	}
	var loadable bool
	if op.loading.table, loadable = op.table.(table.RowTable); !loadable {
		return nil, table.RefuseLoad(s.Table, "sneeze loads no table of format %q. Load it with that format's own writer", name)
	}
	return op, nil
}

func checkLoadFormat(s table.Spec) error {
	if s.Format != table.Hudi {
		return nil
	}
	return table.RefuseLoad(s.Table, "it is a Hudi table, whose record keys, indexes and file groups only Hudi's own writer "+
		"keeps. Load it with Spark, or use a table of format iceberg or delta")
}

// draftLoad is makeDraft for a load. It reads the declared rows, unless it has for a table that was defined alike.
func (op *operation) draftLoad(ctx context.Context) error {
	l := op.loading
	snapshot, err := op.table.Describe(ctx)
	if err = cmp.Or(err, snapshot.Observed.Blockers.Err()); err != nil {
		return err
	}
	op.spec.Location = snapshot.Observed.Location
	if err := op.checkSources(); err != nil {
		return err
	}
	if l.history, err = table.LoadHistoryOf(op.spec.Table, snapshot.Entry.Parameters); err != nil {
		return err
	}
	layout, err := l.table.RowLayout(ctx)
	if err != nil {
		return err
	}
	if basis := evolution.Digest([]any{layout, l.history.Files, op.spec.Location}); basis != l.basis {
		declared, err := rows.Open(ctx, op.Env, l.Spec, op.spec.Table, layout, l.history.Files)
		if err != nil {
			return err
		}
		l.earlier, l.declared, l.basis = l.targets(), declared, basis
	}
	l.entry = snapshot.Entry
	op.draft, err = l.table.DraftLoad(ctx)
	return err
}

func (op *operation) checkSources() error {
	for _, source := range op.loading.Sources {
		from, to := store.Resolve(source), store.Resolve(op.spec.Location)
		if store.Within(from, to) || store.Within(to, from) {
			return evolution.Refuse(evolution.InvalidSetting, "sources", "%s overlaps %s, the folder of %s, so the load would read "+
				"its own files. Keep the sources outside the table.", source, op.spec.Location, op.spec.Table).Err()
		}
	}
	return nil
}

// errNothingToLoad ends an attempt that finds the table with the declared rows.
var errNothingToLoad = errors.New("the table has the declared rows")

// loadChangeset is changeset for a load. It compares the declared rows with those that the table has now.
func (op *operation) loadChangeset(ctx context.Context) (*table.Changeset, error) {
	l := op.loading
	c := &table.Changeset{ID: op.id, Outcome: &op.outcome}
	var err error
	if !l.ByFile() {
		if l.files, err = l.table.RowFiles(ctx); err != nil {
			return nil, err
		}
	}
	if l.diff, err = l.declared.Compare(ctx, l.files); err != nil {
		return nil, err
	}
	counts := l.diff.Counts
	op.plan = evolution.Plan{Changes: counts.Changes()}
	if counts.Empty() && !l.declared.Moved {
		return nil, errNothingToLoad
	}
	for _, f := range l.files {
		c.Live = append(c.Live, f.File)
	}
	c.Plan, c.Removed, c.Record.Loads = op.plan, l.diff.Leaving(), op.loadRecord()
	if !counts.Empty() {
		c.Load = &table.Load{Counts: counts, Basis: l.backupRecord(c)}
	}
	if op.backsUp() {
		c.BackedUp = c.Removed
	}
	if err := op.gateLoad(counts); err != nil {
		return nil, err
	}
	if err := op.draft.Complete(ctx, c); err != nil {
		return nil, err
	}
	return c, table.JoinRefusals(op.checkBackup(ctx, c), op.checkLoadOwners(ctx, c))
}

func (op *operation) gateLoad(counts evolution.RowCounts) error {
	if planned := op.loading.planned; planned != nil {
		if err := planned.Confirm(op.spec.Table, counts); err != nil {
			return err
		}
	}
	if counts.Destructive() && op.spec.Backup == nil {
		return evolution.Refuse(evolution.BackupRequired, "backup", "This load overwrites %d stored rows of %s and removes %d, and no "+
			"backup is set. Add backup { location = \"...\" } with a folder outside the table.", counts.Update, op.spec.Table, counts.Delete).Err()
	}
	return nil
}

// loadRecord is empty unless the load changes what the table remembers.
func (op *operation) loadRecord() string {
	was := op.loading.history
	now := was
	now.Files = op.loading.declared.LoadedFiles
	if op.backsUp() && !slices.Contains(was.Backups, op.spec.Backup.Location) {
		now.Backups = append(slices.Clip(was.Backups), op.spec.Backup.Location)
		now.FirstBackup = cmp.Or(was.FirstBackup, op.id)
	}
	if now.String() == was.String() {
		return ""
	}
	return now.String()
}

// checkLoadOwners searches once for whatever else has a claim on the table's files.
func (op *operation) checkLoadOwners(ctx context.Context, c *table.Changeset) error {
	l := op.loading
	if l.owners == nil {
		found, err := op.ownerSearch(op.spec, &l.entry).run(ctx)
		if err != nil {
			return err
		}
		l.owners = &found
	}
	return l.owners.against(effect{commits: true, rewrites: len(c.Removed) > 0, loses: c.Plan.Destructive()})
}

// stage writes the load's new files.
func (l *loading) stage(ctx context.Context, c *table.Changeset) (err error) {
	if c.Load != nil {
		c.Load.Added, err = l.declared.Write(ctx, l.diff, l.table.PlaceNew)
	}
	return err
}

// checkLoadStaged refuses to commit files that are gone.
func checkLoadStaged(ctx context.Context, env *table.Env, c *table.Changeset) error {
	added := c.Load.Files()
	return env.Each(ctx, len(added), func(ctx context.Context, i int) error {
		_, err := env.Store.Stat(ctx, added[i].Out.URL)
		if errors.Is(err, store.ErrNotFound) {
			return evolution.Refuse(evolution.WriterConflict, "", "The new file %s was deleted before it could be committed, by "+
				"another load or by a removal of orphan files with a short retention. Nothing was changed. Apply again.", added[i].Out.URL).Err()
		}
		return err
	})
}

func (l *loading) targets() []string {
	if l.declared == nil {
		return nil
	}
	return slices.Concat(l.earlier, l.declared.Targets())
}

// tidyTimeout is the time allowed, also after a cancellation, to remove a load's unused files.
const tidyTimeout = 2 * time.Minute

// finish deletes the new files that no commit names.
func (l *loading) finish(ctx context.Context, env *table.Env, c *table.Changeset) error {
	if l == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	committed := map[string]bool{}
	for _, n := range c.Load.Files() {
		committed[n.Out.URL] = c.Committed
	}
	return env.DeleteURLs(ctx, slices.DeleteFunc(l.targets(), func(url string) bool { return committed[url] }))
}
