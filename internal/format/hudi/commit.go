package hudi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Begin implements table.Draft. A change that takes a job, or that follows an apply which did not finish, holds the
// journal's lease. Wherever it stops, the table has all of the change or none.
func (d *draft) Begin(ctx context.Context, c *table.Changeset, services table.Services) (table.Txn, error) {
	d.services = services
	if !d.needsJob() && d.listing.journal == nil && d.lease == nil {
		return d, nil
	}
	err := d.acquireLease(ctx)
	if err == nil {
		err = d.resume(ctx, c)
	}
	if err == nil && d.needsJob() {
		err = table.JoinRefusals(d.checkSpark(), d.checkNoPendingWrites())
	}
	if err == nil && d.needsJob() {
		err = d.openJournal(ctx, c)
	}
	if err != nil {
		return nil, d.End(ctx, c, err)
	}
	return d, nil
}

func (d *draft) acquireLease(ctx context.Context) (err error) {
	if d.lease != nil {
		return nil
	}
	location := d.listing.Location
	d.lease, err = lease.Acquire(ctx, d.env.Store, journalURL(location), d.Timing, journal{Version: journalVersion})
	if errors.Is(err, lease.ErrHeld) {
		return evolution.Refuse(evolution.TableBusy, "", "Another apply is changing %s. Wait for it, and plan again.",
			d.spec.Table).Err()
	}
	if err != nil {
		return err
	}
	d.env = d.env.Leased(d.lease.Check)
	return d.lease.Body().check(location)
}

// resume ends the job of an earlier apply, and finishes any commit that it has made. Whether the job is still wanted
// depends on the confirmed plan, so this cannot be done before. It gives ErrConflict if the table is no longer the one
// that the changeset was made for, also by that job's commit.
func (d *draft) resume(ctx context.Context, c *table.Changeset) error {
	if err := d.endEarlierJob(ctx); err != nil {
		return err
	}
	now, err := d.read(ctx, d.listing.Location)
	if err != nil {
		return err
	}
	if !now.sameData(d.listing) {
		return table.ErrConflict
	}
	d.listing = now
	if !now.journalCommitted() {
		return d.liftFence(ctx)
	}
	return d.finishCommit(ctx, c)
}

// endEarlierJob waits for a job that does this very work, and stops any other.
func (d *draft) endEarlierJob(ctx context.Context) error {
	j := d.lease.Body()
	if d.env.Spark == nil || j.ID == "" {
		return nil
	}
	run, err := d.env.Spark.Find(ctx, jobID(d.listing.Location))
	switch {
	case run == nil || err != nil:
		return err
	case !d.listing.journalCommitted() && j.Work != d.workDigest():
		return run.Stop(ctx)
	}
	_, err = d.await(ctx, run, j.jobURL(d.listing.Location)) // If it fails, a new job takes its place.
	return err
}

// workDigest identifies the change, and the commits that it starts from.
func (d *draft) workDigest() string {
	return evolution.Digest([]any{evolution.Lines(d.plan.Own()), d.plan.Target, d.spec.Truncate.Value, d.listing.Completed()})
}

// checkNoPendingWrites spares the work that the job would refuse to commit.
func (d *draft) checkNoPendingWrites() error {
	own := d.listing.abandoned()
	others := slices.DeleteFunc(d.listing.Pending(), func(instant string) bool { return slices.Contains(own, instant) })
	if d.listing.RollingBack && len(own) == 0 {
		others = append(others, "a rollback")
	}
	if d.schema == "" || len(others) == 0 {
		return nil
	}
	return evolution.Refuse(evolution.TableBusy, "", "Another writer has unfinished work on the timeline of %s: %s. "+
		"Nothing was changed. Let it finish, or have Hudi roll it back, and pause that writer for the apply.",
		d.spec.Table, evolution.JoinFirst(others, namesShown)).Err()
}

// openJournal keeps the journal of the same work, with its staged files and its backup. Otherwise it deletes the old
// staged files, and only then the record of where they are.
func (d *draft) openJournal(ctx context.Context, c *table.Changeset) error {
	if j := d.lease.Body(); j.Work == d.workDigest() {
		c.SetID(j.ID)
		return nil
	}
	if err := d.deleteStaged(ctx); err != nil {
		return err
	}
	return d.lease.Save(ctx, journal{
		Version: journalVersion,
		ID:      c.ID,
		Work:    d.workDigest(),
		Base:    cmp.Or(d.spec.Policy.WorkLocation, d.listing.Location),
		Changes: evolution.Lines(d.plan.Own()),
		Record:  &c.Record,
	})
}

// Place implements table.Txn. The name is the same in every apply, and no reader takes it for a data file's.
func (d *draft) Place(r *table.Rewrite) {
	if r.Recipe != nil {
		name := evolution.Digest([]any{r.File.URL, r.File.Version, r.File.Join, r.Recipe}) + ".staged"
		r.To = store.Target{URL: store.Join(d.lease.Body().stagingDir(), name), Like: r.Like(), Temporary: true}
	}
}

// Staging implements table.Txn.
func (d *draft) Staging(ctx context.Context, _ *table.Changeset) (table.Staging, error) {
	if d.schema == "" {
		return table.Staging{}, nil
	}
	j := d.lease.Body()
	existing, err := d.env.Store.List(ctx, j.stagingDir())
	return table.Staging{Env: d.env, Existing: existing, SparkFolder: j.sparkDir()}, err
}

// Commit implements table.Txn. It believes only the timeline, whatever the job says of itself.
func (d *draft) Commit(ctx context.Context, c *table.Changeset) error {
	if !d.needsJob() {
		return d.syncCatalog(ctx, c.Outcome)
	}
	input, err := d.newJobInput(ctx, c)
	if err != nil {
		return err
	}
	c.Committed = true
	url := d.lease.Body().jobURL(d.listing.Location)
	status, err := d.runJob(ctx, url, input)
	if err != nil {
		return err
	}
	if err := d.reload(ctx); err != nil {
		return fmt.Errorf("%s is either as it was or wholly changed, and applying again is safe: %w", d.spec.Table, err)
	}
	if d.listing.journalCommitted() {
		return d.finishCommit(ctx, c)
	}
	c.Committed = false
	if !d.needsJob() {
		return d.syncCatalog(ctx, c.Outcome)
	}
	if err := d.liftFence(ctx); err != nil {
		return fmt.Errorf("%s is as it was, but may be fenced until the next apply: %w", d.spec.Table, err)
	}
	return d.explainFailure(ctx, url, status)
}

// finishCommit does what follows the journal's commit, and can be repeated. If the commit has lost files, it changes
// nothing, and the journal stays. If other writes overlapped the commit, it closes the journal and then reports them.
func (d *draft) finishCommit(ctx context.Context, c *table.Changeset) error {
	if err := d.checkWrittenFiles(ctx); err != nil {
		return err
	}
	err := d.syncCatalog(ctx, c.Outcome)
	if err == nil {
		err = d.markBackupApplied(ctx, c)
	}
	if err != nil {
		return fmt.Errorf("the timeline of %s has the change, and applying again finishes it: %w", d.spec.Table, err)
	}
	err = d.checkOverlappingWrites(ctx)
	if table.IsRefusal(err) {
		return errors.Join(err, d.closeJournal(ctx))
	}
	return err
}

// End implements table.Txn. A refused change leaves nothing, unless it has something on the timeline. After any other
// error the journal stays, and the next plan resumes it.
func (d *draft) End(ctx context.Context, _ *table.Changeset, cause error) error {
	if d.lease == nil {
		return cause
	}
	defer func() {
		d.lease.Release(ctx)
		d.lease, d.env = nil, d.Format.env
	}()
	if cause == nil {
		return d.closeJournal(ctx)
	}
	refused := table.IsRefusal(cause) || errors.Is(cause, table.ErrConflict)
	if !refused || d.lease.Check(ctx) != nil { // Without the lease, the journal is closed or is another apply's.
		return cause
	}
	now, err := d.read(ctx, d.listing.Location)
	if err == nil && !now.journalCommitted() && len(now.abandoned()) == 0 {
		_ = d.closeJournal(ctx) // If it fails, the next plan resumes.
	}
	return cause
}
