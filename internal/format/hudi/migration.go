package hudi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/table"
)

// listings bounds how often an apply reads the table again because another writer has committed.
const listings = 3

// migration is an apply that holds the table's journal. Wherever it stops, the table has all of the change or none.
type migration struct {
	*change
	held    *lease.Lease[journal]
	prepare func() (*change, error)
	outcome table.Outcome
}

// migrate carries out a change that takes a job, or that follows an apply which did not finish.
func (c *change) migrate(ctx context.Context, prepare func() (*change, error)) (table.Outcome, error) {
	held, err := lease.Acquire(ctx, c.env.Store, journalURL(c.table.Location), c.Timing, journal{Version: journalVersion})
	if errors.Is(err, lease.ErrHeld) {
		err = evolution.Refuse(evolution.TableBusy, "", "Another apply is changing %s. Wait for it, and plan again.", c.spec.Table).Err()
	}
	if err != nil {
		return table.Outcome{}, err
	}
	defer held.Release(ctx)
	m := &migration{change: c, held: held, prepare: prepare}
	if err := held.Body().check(c.table.Location); err != nil {
		return m.outcome, err
	}
	if err = m.rejoin(ctx); err == nil {
		err = m.run(ctx)
	}
	if errors.As(err, new(evolution.Refusals)) {
		m.backOut(ctx)
	}
	return m.outcome, err
}

// work identifies the change, and the commits that it starts from.
func (c *change) work() string {
	return evolution.Digest([]any{c.changes(), c.plan.Target, c.spec.Truncate.Value, c.table.Times(true)})
}

// rejoin waits for the job of an earlier apply, or stops it if it is not wanted any more. Then it plans again.
func (m *migration) rejoin(ctx context.Context) error {
	if err := m.endJob(ctx, m.table.landed() || m.held.Body().Work == m.work()); err != nil {
		return err
	}
	if err := m.settle(); err != nil || !m.table.landed() {
		return err
	}
	return m.conclude(ctx)
}

// settle plans until two listings show the same commits. One listing alone can show a commit and miss its files.
func (m *migration) settle() error {
	for range listings {
		c, err := m.prepare()
		if err != nil {
			return err
		}
		same := slices.Equal(c.table.Times(true), m.table.Times(true))
		if m.change = c; same {
			return nil
		}
	}
	return evolution.Refuse(evolution.TableBusy, "", "Other writers keep committing to %s. Pause them, and apply again.", m.spec.Table).Err()
}

func (m *migration) endJob(ctx context.Context, wanted bool) error {
	if m.env.Spark == nil || m.held.Body().ID == "" {
		return nil
	}
	run, err := m.env.Spark.Find(ctx, jobID(m.table.Location))
	switch {
	case run == nil || err != nil:
		return err
	case !wanted:
		return run.Stop(ctx)
	}
	_, err = m.await(ctx, run) // If it fails, a new job takes its place.
	return err
}

func (m *migration) run(ctx context.Context) error {
	p, err := m.propose(ctx)
	if err != nil {
		return err
	}
	if p.schema != "" || len(m.table.abandoned()) > 0 {
		if err := m.commit(ctx, p); err != nil {
			return err
		}
	}
	if err := m.conclude(ctx); err != nil {
		return err
	}
	return m.close(ctx)
}

// commit stages, backs up and runs the job, and returns nil only if the timeline shows its work.
func (m *migration) commit(ctx context.Context, p proposal) (err error) {
	if err := m.checkAlone(p); err != nil {
		return err
	}
	j, err := m.open(ctx)
	if err != nil {
		return err
	}
	if m.outcome.Nulled, err = m.stage(ctx, j.staging(), p.staged()); err == nil && m.plan.Destructive() {
		err = m.save(ctx, j.ID, p)
	}
	if err != nil {
		return err
	}
	url := j.orderURL(m.table.Location)
	ending, err := m.runJob(ctx, url, j, p)
	if err != nil {
		return err
	}
	t, err := m.read(ctx, m.table.Location)
	if err != nil {
		return fmt.Errorf("%s is either as it was or wholly changed, and applying again is safe: %w", m.spec.Table, err)
	}
	if m.table = t; t.landed() || p.schema == "" && len(t.abandoned()) == 0 {
		return nil
	}
	m.outcome.Nulled = nil
	return m.explain(ctx, url, ending)
}

func (m *migration) runJob(ctx context.Context, url string, j journal, p proposal) (ending string, err error) {
	o, err := m.order(ctx, j, p)
	if err = errors.Join(err, m.held.Check(ctx)); err != nil {
		return "", err
	}
	run, err := m.launch(ctx, url, o)
	if err != nil {
		return "", err
	}
	return m.await(ctx, run)
}

// checkAlone spares the work that the job would refuse to commit.
func (m *migration) checkAlone(p proposal) error {
	own := m.table.abandoned()
	others := slices.DeleteFunc(m.table.Times(false), func(instant string) bool { return slices.Contains(own, instant) })
	if m.table.Undoing && len(own) == 0 {
		others = append(others, "a rollback")
	}
	if p.schema == "" || len(others) == 0 {
		return nil
	}
	return evolution.Refuse(evolution.TableBusy, "", "Another writer has unfinished work on the timeline of %s: %s. Nothing was "+
		"changed. Let it finish, or have Hudi roll it back, and pause that writer for the apply.", m.spec.Table, evolution.JoinFirst(others, 5)).Err()
}

// open keeps the journal of the same work, with its staged files and its backup, and otherwise starts a new one.
func (m *migration) open(ctx context.Context) (journal, error) {
	if j := m.held.Body(); j.Work == m.work() {
		return j, nil
	}
	if err := m.unstage(ctx); err != nil {
		return journal{}, err
	}
	j := journal{Version: journalVersion, ID: table.NewID(m.env.Now(), m.spec.ID), Work: m.work(), Changes: m.changes(),
		Base: cmp.Or(m.spec.Policy.WorkLocation, m.table.Location)}
	j.Record = new(m.env.NewRecord(m.spec, m.plan, j.ID, nil))
	return j, m.held.Save(ctx, j)
}

// conclude does what follows a commit, and can be repeated. If the commit has lost files, it changes nothing, and the
// journal stays. If other writes overlapped the commit, it ends the migration and then reports them.
func (m *migration) conclude(ctx context.Context) error {
	if err := m.held.Check(ctx); err != nil {
		return err
	}
	if !m.table.landed() {
		return m.enter(ctx, &m.outcome)
	}
	found, err := m.table.verifyCommit(ctx)
	if err != nil {
		return err
	}
	if len(found.missing) > 0 {
		return m.refuseMissing(found)
	}
	err = m.enter(ctx, &m.outcome)
	if err == nil {
		err = m.seal(ctx, m.table.journal.ID)
	}
	if err != nil {
		return fmt.Errorf("the timeline of %s has the change, and applying again brings the catalog into step: %w", m.spec.Table, err)
	}
	if len(found.overlapping) > 0 {
		return errors.Join(m.refuseOverlap(found), m.close(ctx))
	}
	return nil
}

func (m *migration) unstage(ctx context.Context) error {
	j := m.held.Body()
	if j.ID == "" {
		return nil
	}
	if err := rewrite.Discard(ctx, m.env, batchFolder(j.staging())); err != nil {
		return err
	}
	if err := m.sweep(ctx, j.staging(), ""); err != nil {
		return err
	}
	return m.tidy(ctx, j.staging())
}

// close removes the journal last, so that whatever is left can be found.
func (m *migration) close(ctx context.Context) error {
	location := m.table.Location
	if err := m.unstage(ctx); err != nil {
		return err
	}
	if err := m.sweep(ctx, home(location), journalURL(location)); err != nil {
		return err
	}
	if err := m.held.Remove(ctx); err != nil {
		return err
	}
	return m.tidy(ctx, home(location))
}

// backOut leaves nothing of a refused change, unless it has something on the timeline. If it fails, the next plan resumes.
func (m *migration) backOut(ctx context.Context) {
	if m.held.Check(ctx) != nil { // The journal is closed, or is another apply's.
		return
	}
	if t, err := m.read(ctx, m.table.Location); err == nil && !t.landed() && len(t.abandoned()) == 0 {
		_ = m.close(ctx)
	}
}
