package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	// commitAttempts bounds how often other writers may commit first.
	commitAttempts = 50
	// attemptPause, times the number of attempts, is the longest pause before the next. It keeps two applies from
	// colliding again and again.
	attemptPause = time.Millisecond
)

// apply carries out a plan: stage, back up, commit, and again for as long as other writers commit first. The entry is
// nil for a creation. The outcome is meaningful beside an error too.
func (e Engine) apply(ctx context.Context, format table.Format, s table.Spec, entry *catalog.Table, planned evolution.Plan) (table.Outcome, error) {
	ctx = footer.WithKeeping(ctx)
	op := e.newOperation(s, planned)
	op.applying = true
	if err := op.load(ctx, format, entry); err != nil {
		return op.outcome, err
	}
	if resumer, ok := op.table.(table.Resumer); ok {
		if err := resumer.Resume(ctx, planned, op, &op.outcome); err != nil {
			return op.outcome, err
		}
		clear(op.backups) // They were opened under leases that have ended.
	}
	err := op.commit(ctx)
	return op.outcome, err
}

// commit makes the attempts, and tidies up after them.
func (op *operation) commit(ctx context.Context) error {
	var last attempt
	err := op.retry(ctx, &last)
	if errors.Is(err, errNothingToLoad) {
		err = nil
	}
	if last.txn != nil {
		err = last.txn.End(ctx, last.changeset, err)
	}
	op.conclude(ctx, last.changeset, err)
	return err
}

// attempt is the latest try that got as far as beginning a commit.
type attempt struct {
	changeset *table.Changeset
	txn       table.Txn
}

func (op *operation) retry(ctx context.Context, last *attempt) error {
	staleness := table.Redefined
	for n := range commitAttempts {
		var failure error
		if staleness == table.Redefined {
			failure = op.makeDraft(ctx)
		}
		if failure == nil {
			failure = op.attempt(ctx, last)
		}
		conflict := errors.Is(failure, table.ErrConflict)
		if last.changeset != nil && last.changeset.Committed || !conflict && !missesFile(failure) {
			return failure
		}
		if err := lease.Sleep(ctx, rand.N(attemptPause*time.Duration(n+1))); err != nil {
			return err
		}
		var err error
		if staleness, err = op.table.Refresh(ctx); err != nil {
			return err
		}
		if staleness == table.Unchanged && !conflict {
			return failure
		}
		if staleness == table.Relisted {
			op.truncated = nil
		}
		if op.draft == nil {
			staleness = table.Redefined
		}
		if staleness == table.Redefined && op.confirm == nil && op.loading == nil { // Another writer has created the table meanwhile.
			if err := op.load(ctx, op.format, nil); err != nil {
				return err
			}
		}
	}
	return evolution.Refuse(evolution.TableBusy, "", "Other writers kept changing %s first, %d times running. Nothing was "+
		"changed. Pause them for a moment, and apply again.", op.spec.Table, commitAttempts).Err()
}

// missesFile reports whether an error may only mean that another writer has replaced a file since it was listed.
func missesFile(err error) bool {
	var refusals evolution.Refusals
	errors.As(err, &refusals)
	return store.Moved(err) || slices.ContainsFunc(refusals, func(r evolution.Refusal) bool { return r.Code == evolution.UnreadableFile })
}

func ignoringMoved(err error) error {
	if store.Moved(err) {
		return nil
	}
	return err
}

// attempt changes nothing that readers see until its last step. The files are staged before the backup is taken, so a
// value that does not convert costs no backup.
func (op *operation) attempt(ctx context.Context, last *attempt) error {
	c, err := op.changeset(ctx)
	if err != nil {
		return err
	}
	if err := op.preflight(ctx, c); err != nil {
		return err
	}
	txn, err := op.draft.Begin(ctx, c, op)
	if err != nil {
		return err
	}
	*last = attempt{changeset: c, txn: txn}
	op.id = c.ID
	if err := op.markLastApplied(ctx); err != nil {
		return err
	}
	for _, r := range c.Rewrites {
		txn.Place(r)
		op.restoring.giveBackTraits(r)
	}
	staging, err := txn.Staging(ctx, c)
	if err != nil {
		return err
	}
	if err := op.Stage(ctx, staging, c.Rewrites); err != nil {
		return err
	}
	if err := op.loading.stage(ctx, c); err != nil {
		return err
	}
	if err := op.takeBackup(ctx, staging.Env, c); err != nil {
		return err
	}
	if err := op.stager.BeforeCommit(ctx, c.Rewrites); err != nil {
		return err
	}
	if err := checkLoadStaged(ctx, op.Env, c); err != nil {
		return err
	}
	return txn.Commit(ctx, c)
}

// conclude tidies up after an apply. Nothing here can fail it, since the table is whole either way.
func (op *operation) conclude(ctx context.Context, c *table.Changeset, cause error) {
	if c == nil {
		return
	}
	if c.Committed || cause == nil {
		for _, r := range c.Rewrites {
			op.outcome.AddNulled(r.Nulled)
		}
	}
	if cause == nil && op.backsUp() {
		if err := op.MarkApplied(ctx, op.Env, op.backupFolder()); err != nil {
			op.outcome.Notes = append(op.outcome.Notes, fmt.Sprintf("The backup is whole, but could not be marked as applied: %v.", err))
		}
	}
	if err := errors.Join(op.stager.Finish(ctx, c, cause), op.loading.finish(ctx, op.Env, c)); err != nil {
		op.outcome.Notes = append(op.outcome.Notes, fmt.Sprintf("Some files that are no part of the table may be left in %s, "+
			"until the format's own removal of orphan files finds them: %v.", op.spec.Location, err))
	}
}

// Stage implements table.Services.
func (op *operation) Stage(ctx context.Context, s table.Staging, rewrites []*table.Rewrite) error {
	return op.stager.Stage(ctx, s, rewrites)
}

// DiscardSpark implements table.Services.
func (op *operation) DiscardSpark(ctx context.Context, env *table.Env, folder string) error {
	return rewrite.Discard(ctx, env, folder)
}
