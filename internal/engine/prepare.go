package engine

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// operation is one plan or apply of one table. Everything in this file only reads.
type operation struct {
	Engine
	spec    table.Spec
	planned evolution.Plan
	id      string
	// applying means that the files are searched for drift again. A plan has just done so.
	applying bool

	format table.Format
	table  table.Table
	// confirm gives the plan for the table as it is now.
	confirm    func(evolution.Observed) (evolution.Plan, error)
	cached     []byte
	lastBackup string

	plan      evolution.Plan
	draft     table.Draft
	truncated []*table.File // Those that the first attempt of a truncate found.
	restoring *restoration
	loading   *loading

	preflightPassed bool
	notes           []string // For a plan, on what it could not check.

	stager  *rewrite.Stager
	backups map[string]*backup.Backup // By folder.
	outcome table.Outcome
}

func (e Engine) newOperation(s table.Spec, planned evolution.Plan) *operation {
	return &operation{Engine: e, spec: s, planned: planned, id: table.NewID(e.Now(), s.ID),
		stager: rewrite.NewStager(e.Env, s), backups: map[string]*backup.Backup{}}
}

// load reads the table, and chooses how its plan is confirmed. The entry is nil for a creation.
func (op *operation) load(ctx context.Context, format table.Format, entry *catalog.Table) (err error) {
	op.format = format
	if entry == nil {
		var stored bool
		op.table, stored, err = format.New(ctx, op.spec)
		if stored {
			op.confirm = op.adoption
		}
		return err
	}
	if name, _ := table.FormatOf(*entry); name != op.spec.Format {
		return table.StalePlan("%s is no longer a table of format %q.", op.spec.Table, op.spec.Format)
	}
	if repointer, ok := format.(table.Repointer); ok && op.planned.Updates(evolution.Location) {
		op.confirm = op.repointing
		op.table, err = repointer.LoadAt(ctx, op.spec, *entry)
		if err == nil && op.table == nil {
			return op.cannotRepoint()
		}
		return err
	}
	op.confirm = op.confirmation
	if op.plannedAtDestination() {
		op.table, err = op.loadDestination(ctx, format, op.spec, *entry)
	} else {
		op.table, err = format.Load(ctx, op.spec, *entry)
	}
	return err
}

// plannedAtDestination reports whether the plan moves the table, and was made from the files at its new location.
func (op *operation) plannedAtDestination() bool {
	return op.planned.Updates(evolution.Location) && op.planned.FilesAt == op.spec.Location
}

// makeDraft confirms the plan against the table as it has been read, and has the format draft it.
func (op *operation) makeDraft(ctx context.Context) (err error) {
	op.plan, op.draft = op.planned, nil
	if op.loading != nil {
		return op.draftLoad(ctx)
	}
	if op.confirm != nil {
		snapshot, err := op.describe(ctx)
		if err != nil {
			return err
		}
		if op.plan, err = op.confirm(snapshot.Observed); err != nil {
			return err
		}
		op.lastBackup = snapshot.Entry.Parameters[table.LastBackupParameter]
	}
	op.restoring = nil
	op.draft, err = op.table.Draft(ctx, op.plan)
	return err
}

func (op *operation) describe(ctx context.Context) (table.Snapshot, error) {
	snapshot, err := op.table.Describe(ctx)
	mayRepair := op.planned.TouchesFiles() || op.planned.Has(evolution.Resume)
	_, repoints := op.format.(table.Repointer)
	if op.plannedAtDestination() {
		snapshot.Observed.FilesAt = op.spec.Location
	}
	// The plans for these two are made afresh from the table that is stored at the location.
	replans := op.planned.Target.Creating || repoints && op.plannedAtDestination() && mayRepair
	if err == nil && (op.applying && mayRepair || replans || op.planned.RestsOnFiles) {
		err = op.findDrift(ctx, op.spec, op.table, &snapshot, op.cached)
		op.cached = snapshot.FooterCache
	}
	return snapshot, err
}

func (op *operation) confirmation(now evolution.Observed) (evolution.Plan, error) {
	confirmed, err := op.planned.Confirm(op.spec.Spec, now)
	if confirmed.Updates(evolution.Location) && !op.planned.Updates(evolution.Location) {
		return confirmed, table.StalePlan("%s has been repointed since this plan was made.", op.spec.Table)
	}
	if err == nil && !op.applying && confirmed.Before == op.planned.Before {
		return op.planned, nil // It has the repairs, which only a search for drift shows.
	}
	return confirmed, err
}

// adoption plans the way from a stored table to the declared one. It loses nothing, whatever the configuration would
// allow later.
func (op *operation) adoption(now evolution.Observed) (evolution.Plan, error) {
	s := op.spec.Spec
	s.Policy.AutoExpand, s.Policy.AutoShrink, s.Policy.Drop = true, false, nil
	s.Truncate, s.Restore = evolution.Trigger{}, evolution.Trigger{}
	plan := evolution.PlanUpdate(s, now)
	var losses evolution.Refusals
	for _, c := range plan.Changes {
		if c.Destructive && c.Verb != evolution.Resume {
			losses.Add(evolution.CreateWouldNarrow, "columns", "%s is stored as %s in the table at %s, and creating a table "+
				"never narrows. Declare it as %s first, then change it to %s with a backup.", c.Path, c.From, s.Location, c.From, c.To)
		}
	}
	if len(losses) > 0 {
		return plan, losses
	}
	return plan, plan.Refusals.Err()
}

// repointing takes on the table at the new location, whose columns must stay as they are. Its files may be repaired.
func (op *operation) repointing(there evolution.Observed) (evolution.Plan, error) {
	plan := evolution.PlanUpdate(op.spec.Spec, there)
	beyondRepairs := func(c evolution.Change) bool { return c.TouchesFiles() && c.Verb != evolution.Repair }
	if slices.ContainsFunc(plan.Changes, beyondRepairs) || plan.Before != op.planned.After() {
		return plan, op.cannotRepoint()
	}
	return op.planned.Confirm(op.spec.Spec, there)
}

func (op *operation) cannotRepoint() error {
	return evolution.Refuse(evolution.InvalidSetting, "location", "%s can be repointed only at a table of its format that "+
		"has the declared columns already, and %s holds none such. Copy the table there first, and change its location and "+
		"its columns in separate applies.", op.spec.Table, op.spec.Location).Err()
}

// changeset works out what the draft does to the files that the table has now. It makes every refusal that does not
// depend on a column's values. After a refusal the changeset holds the work of the files that were not refused.
func (op *operation) changeset(ctx context.Context) (*table.Changeset, error) {
	if op.loading != nil {
		return op.loadChangeset(ctx)
	}
	c := &table.Changeset{ID: op.id, Plan: op.plan, Works: map[*table.File]*table.Work{}, Outcome: &op.outcome}
	var refused error
	if op.draft.NeedsFiles() {
		refused = op.assignWork(ctx, c)
	}
	if refused != nil && (!table.IsRefusal(refused) || c.Live == nil) {
		return nil, refused
	}
	c.Record = op.NewRecord(op.spec, op.plan, op.id, op.restoring.restoredFields())
	refused = table.JoinRefusals(refused, op.draft.Complete(ctx, c))
	if refused == nil {
		refused = op.chooseBackedUp(ctx, c)
	}
	return c, table.JoinRefusals(refused, op.CheckSize(op.spec, estimateOf(c)), op.checkBackup(ctx, c))
}

// assignWork sorts the live files into those that a truncate removes, a restore replaces, or the plan rewrites.
func (op *operation) assignWork(ctx context.Context, c *table.Changeset) error {
	live, err := op.table.Files(ctx)
	if err != nil {
		return err
	}
	c.Live = append([]*table.File{}, live...)
	switch {
	case op.plan.Has(evolution.Truncate):
		err = op.truncate(c)
	case op.plan.Has(evolution.Restore):
		err = op.restore(ctx, c)
	}
	if err != nil {
		c.Live = nil
		return err
	}
	examiner, err := op.draft.Examiner(ctx)
	if err != nil {
		return err
	}
	rest := without(c.Live, c.Leaving())
	works := make([]*table.Work, len(rest))
	err = op.EachFooter(ctx, rest, func(ctx context.Context, i int) (err error) {
		works[i], err = examiner.Examine(ctx, rest[i])
		return err
	})
	for i, f := range rest {
		if works[i] == nil {
			continue
		}
		c.Works[f] = works[i]
		if works[i].Recipe != nil {
			c.Rewrites = append(c.Rewrites, &table.Rewrite{Work: works[i], File: f, Replaces: f})
		}
	}
	return table.JoinRefusals(err, refusalsOf(rest, works))
}

// truncate removes the files that the first attempt found. Those that have arrived since stay.
func (op *operation) truncate(c *table.Changeset) error {
	if op.truncated == nil {
		op.truncated = slices.Clone(c.Live)
	}
	if len(without(op.truncated, c.Live)) > 0 {
		return evolution.Refuse(evolution.WriterConflict, "evolution.truncate", "Another writer replaced files of %s while "+
			"it was being truncated, so old rows cannot be told from new. Nothing was changed. Pause that job, and "+
			"apply again.", op.spec.Table).Err()
	}
	c.Removed = op.truncated
	return nil
}

func without(files, others []*table.File) []*table.File {
	excluded := make(map[*table.File]bool, len(others))
	for _, f := range others {
		excluded[f] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return excluded[f] })
}

// refusalsOf names the files of each kind that cannot be given its work. A work may be nil.
func refusalsOf(files []*table.File, works []*table.Work) error {
	var kinds []*table.Work
	urls := map[string][]string{}
	for i, w := range works {
		if w == nil || len(w.Findings)+len(w.Refusals) == 0 {
			continue
		}
		if urls[w.Key] == nil {
			kinds = append(kinds, w)
		}
		urls[w.Key] = append(urls[w.Key], files[i].URL)
	}
	problems := make(table.Problems, len(kinds))
	for i, w := range kinds {
		problems[i] = w.Refused(evolution.JoinFirst(urls[w.Key], 3))
	}
	return problems.Report().Err()
}

// chooseBackedUp opens the files that a backup takes. One that a truncate removes need not be sound, or be there.
func (op *operation) chooseBackedUp(ctx context.Context, c *table.Changeset) error {
	files := c.Live
	switch {
	case !op.backsUp():
		return nil
	case !op.plan.BacksUpAll() && !c.BacksUpAll:
		files = nil
		for _, r := range c.Rewrites {
			if r.Lossy() {
				files = append(files, r.Replaces)
			}
		}
	}
	removed := make(map[*table.File]bool, len(c.Removed))
	for _, f := range c.Removed {
		removed[f] = true
	}
	err := op.EachFile(ctx, files, func(ctx context.Context, i int) error {
		f := files[i]
		err := op.table.Open(ctx, f)
		if f.Archived {
			return store.ErrArchived
		}
		if removed[f] && (table.Problems{nil}).Note(0, f, err) == nil {
			return nil
		}
		return err
	})
	c.BackedUp = slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return f.Version == "" })
	return err
}
