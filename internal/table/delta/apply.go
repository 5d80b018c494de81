package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/delta/deltalog"
	"terraform.local/sneeze/internal/table/remote"
)

const (
	// commitAttempts bounds how often a commit takes in other writers' files and tries again.
	commitAttempts = 50
	// planAttempts bounds how often a change starts afresh because another writer changed the table's definition.
	planAttempts = 3
)

var errRedefined = errors.New("another writer changed the table's definition")

// Create implements table.Format.
func (f *Format) Create(ctx context.Context, s table.Spec, p evolution.Plan) (table.Outcome, error) {
	c, outcome, err := f.apply(ctx, s, func() (*change, error) { return f.prepareCreate(ctx, s, p) })
	if err != nil {
		return outcome, err
	}
	if err := c.checkpoint(ctx); err != nil {
		return outcome, fmt.Errorf("the Delta log at %s has the change, and applying again writes its checkpoint: %w", s.Location, err)
	}
	entry := table.NewEntry(s, p)
	entry.Description = c.after.metadata.Description
	c.after.asDelta(&entry, s.Location)
	c.after.mirror(&entry, &c.plan.Target)
	table.Decorate(&entry, s)
	if err := f.lake.Enter(ctx, entry); err != nil {
		return outcome, fmt.Errorf("the Delta table at %s is ready, and applying again enters it in the catalog: %w", s.Location, err)
	}
	return outcome, c.enter(ctx, false) // An earlier attempt may have made the entry.
}

// Update implements table.Format.
func (f *Format) Update(ctx context.Context, s table.Spec, planned evolution.Plan) (table.Outcome, error) {
	moves := false
	c, outcome, err := f.apply(ctx, s, func() (*change, error) {
		entry, err := f.lake.Catalog.Table(ctx, s.ID)
		if err != nil {
			return nil, err
		}
		c, err := f.prepareUpdate(ctx, s, entry, planned, true)
		if err != nil {
			return nil, err
		}
		moves = !pointsAt(entry, s.Location)
		if last := c.before.metadata.Configuration[table.LastBackupParameter]; last != entry.Parameters[table.LastBackupParameter] {
			err = c.seal(ctx, last)
		}
		return c, err
	})
	if err != nil {
		return outcome, err
	}
	err = c.checkpoint(ctx)
	if err == nil && c.backup != nil {
		err = c.seal(ctx, c.id)
	}
	if err == nil {
		err = c.enter(ctx, moves)
	}
	if err != nil {
		return outcome, fmt.Errorf("the Delta log of %s has the change, and applying again finishes it: %w", s.Table, err)
	}
	return outcome, nil
}

// enter brings the catalog's entry into step with the log and the configuration.
func (c *change) enter(ctx context.Context, moves bool) error {
	return c.lake.Edit(ctx, c.spec.ID, true, func(entry *catalog.Table) error {
		if moves {
			point(entry, c.log.Location)
		}
		c.after.mirror(entry, &c.plan.Target)
		table.Decorate(entry, c.spec)
		return nil
	})
}

// apply returns the change that was committed, or that turned out to need no commit.
func (f *Format) apply(ctx context.Context, s table.Spec, prepare func() (*change, error)) (*change, table.Outcome, error) {
	var first *change
	for range planAttempts {
		c, err := prepare()
		if err != nil {
			return nil, table.Outcome{}, err
		}
		if first = cmp.Or(first, c); c.plan.Has(evolution.Truncate) {
			c.truncated = first.truncated // What has arrived since stays.
		}
		p, err := c.run(ctx)
		if errors.Is(err, deltalog.ErrUnknown) { // So the new files must stay.
			return nil, table.Outcome{}, fmt.Errorf("%s is either as it was or wholly changed, and applying again is safe: %w", s.Table, err)
		}
		if err != nil && c.committed {
			return nil, table.Outcome{}, err
		}
		if err != nil {
			p = proposal{}
		}
		outcome := table.Outcome{Nulled: c.nulled(p), Notes: c.discard(ctx, p)}
		if !errors.Is(err, errRedefined) && !errors.Is(err, deltalog.ErrExpired) {
			outcome.Notes = append(outcome.Notes, remote.Finish(ctx, f.lake, s, err)...)
			return c, outcome, err
		}
	}
	return nil, table.Outcome{}, busy(s)
}

// run stages, backs up and commits, and goes round again for the files of each writer that commits first.
func (c *change) run(ctx context.Context) (p proposal, err error) {
	for attempt := range commitAttempts {
		if p, err = c.propose(ctx); err != nil {
			return p, err
		}
		if err = c.stage(ctx, p.written); err != nil {
			return p, err
		}
		if err = c.save(ctx, p); err != nil {
			return p, err
		}
		if attempt == 0 { // Later attempts must be quick to win, and follow soon.
			if err = c.checkStaged(ctx, p.written); err != nil {
				return p, err
			}
		}
		if err = c.commit(ctx, p); !errors.Is(err, deltalog.ErrTaken) {
			return p, err
		}
		if err = c.catchUp(ctx); err != nil {
			return p, err
		}
	}
	return p, busy(c.spec)
}

// catchUp takes in other writers' commits, unless they changed more than files.
func (c *change) catchUp(ctx context.Context) error {
	if err := c.log.Advance(ctx); err != nil {
		return err
	}
	if !reflect.DeepEqual(c.log.Metadata, c.before.metadata) || !reflect.DeepEqual(c.log.Protocol, c.before.protocol) ||
		!maps.Equal(c.examiner.pinned, c.before.pinned(c.log.Domains)) {
		return errRedefined
	}
	return nil
}

// commit makes the change's commit, if it needs one, and verifies it. After an error, c.committed and
// deltalog.ErrUnknown tell whether the table may have changed.
func (c *change) commit(ctx context.Context, p proposal) error {
	if !c.commits(p) {
		return nil
	}
	if err := c.checkLogStore(ctx, p); err != nil { // Staging may have taken hours.
		return err
	}
	now := c.lake.Now().UnixMilli()
	var actions []deltalog.Action
	if c.log.Version < 0 || c.upgrades() {
		actions = append(actions, deltalog.Action{Protocol: &c.after.protocol})
	}
	if c.redefines() {
		actions = append(actions, deltalog.Action{Metadata: &c.after.metadata})
	}
	for _, j := range p.removed {
		actions = append(actions, deltalog.Action{Remove: j.Removal(now)})
	}
	for _, j := range p.written {
		add, err := c.addition(j, now)
		if err != nil {
			return err
		}
		actions = append(actions, deltalog.Action{Add: add})
	}
	info := deltalog.CommitInfo{Timestamp: now, Operation: "EVOLVE", Engine: deltalog.Engine, TxnID: c.id,
		Parameters: map[string]string{"changes": strings.Join(evolution.Lines(c.plan.Changes), "; ")}}
	if c.log.Version < 0 {
		info.Operation, info.Parameters = "CREATE TABLE", nil
	}
	if err := c.log.Commit(ctx, info, actions); err != nil {
		return err
	}
	c.committed = true
	return c.verify(ctx, p)
}

func (c *change) upgrades() bool { return !reflect.DeepEqual(c.before.protocol, c.after.protocol) }

func busy(s table.Spec) error {
	return evolution.Refuse(evolution.TableBusy, "", "Other writers kept committing to %s first. Nothing was changed. "+
		"Pause them for a moment, and apply again.", s.Table).Err()
}
