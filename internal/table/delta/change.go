package delta

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/backup"
	"terraform.local/sneeze/internal/table/delta/deltalog"
	"terraform.local/sneeze/internal/table/remote"
)

// change is one plan on its way to being one commit. It holds for as long as other writers change only files.
type change struct {
	*Format
	id            string
	spec          table.Spec
	plan          evolution.Plan
	log           *deltalog.Log
	before, after *definition
	examiner      *examiner

	known     map[string]*job // The table's files, by their paths in the log.
	truncated []deltalog.Add  // Those that were there when the truncation started.
	restoring *restoration
	backup    *backup.Backup
	staged    staging
	rounds    remote.Rounds
	committed bool // The log has a commit of this change, which names the staged files.
}

// job is a file with what it needs.
type job struct {
	dataFile
	*verdict // Nil for a file that is only removed.
	result   *rewritten

	restored bool          // It is a backup's copy.
	heir     *store.Object // What sneeze has made of a restored file since, if that is still in the table.
	vector   *backup.File  // The copy of a restored file's deletions, if those come back too.
}

// proposal is what the commit does to the files that the table has now.
type proposal struct {
	live    []*job
	removed []*job // Some are replaced by a rewrite of their own.
	written []*job
	saved   []*job // Those that must be in the backup first.
}

func (f *Format) newChange(s table.Spec, p evolution.Plan, log *deltalog.Log, before *definition) (*change, error) {
	after, err := before.evolve(s, p)
	if err != nil {
		return nil, err
	}
	c := &change{Format: f, id: backup.NewID(f.lake.Now(), s.ID), spec: s, plan: p, log: log, before: before, after: after, known: map[string]*job{}}
	c.examiner = &examiner{files: f.lake.Files, from: before, to: after, target: &c.plan.Target, pinned: before.pinned(log.Domains),
		widened: before.widens() && len(p.Target.Was) == 0}
	if p.Has(evolution.Truncate) {
		c.truncated = log.Files()
	}
	if why := frozen(log); why != nil && (c.redefines() || p.TouchesFiles()) {
		return nil, why.Err()
	}
	return c, nil
}

// redefines reports whether the commit carries new metadata.
func (c *change) redefines() bool {
	was, now := c.before.metadata, c.after.metadata
	if len(was.Configuration)+len(now.Configuration) == 0 {
		was.Configuration = now.Configuration
	}
	return c.log.Version < 0 || !reflect.DeepEqual(was, now)
}

// commits reports whether a proposal needs a commit.
func (c *change) commits(p proposal) bool {
	return c.redefines() || c.upgrades() || len(p.removed)+len(p.written) > 0
}

// propose works out the commit for the log as it stands, and writes nothing. Files that it has seen cost nothing again.
func (c *change) propose(ctx context.Context) (proposal, error) {
	p, err := c.proposeFiles(ctx)
	if err != nil {
		return p, err
	}
	if err := c.checkManifests(ctx, p); err != nil {
		return p, err
	}
	return p, c.checkLogStore(ctx, p)
}

func (c *change) proposeFiles(ctx context.Context) (p proposal, err error) {
	if !c.plan.TouchesFiles() {
		return p, nil
	}
	if slices.ContainsFunc(c.truncated, func(a deltalog.Add) bool { return !c.log.Has(a.File) }) {
		return p, evolution.Refuse(evolution.WriterConflict, "evolution.truncate", "Another writer replaced files of %s while "+
			"it was being truncated, so old rows cannot be told from new. Nothing was changed. Pause that job, and apply again.", c.spec.Table).Err()
	}
	if p.live, err = c.survey(ctx); err != nil {
		return p, err
	}
	replaced := map[*job]bool{}
	if c.plan.Has(evolution.Restore) {
		if p.written, replaced, err = c.restored(ctx, p.live); err != nil {
			return p, err
		}
	}
	err = c.each(ctx, len(p.live), func(ctx context.Context, i int) (err error) {
		if j := p.live[i]; j.verdict == nil && !replaced[j] && i >= len(c.truncated) {
			j.verdict, err = c.examiner.admit(ctx, j.dataFile)
		}
		return err
	})
	if err != nil {
		return p, err
	}
	for i, j := range p.live {
		p.sort(j, replaced[j] || i < len(c.truncated), c.plan.BacksUpAll())
	}
	var restored []evolution.RestoredField
	if c.restoring != nil {
		restored = c.restoring.Restored
	}
	c.lake.NewRecord(c.spec, c.plan, c.id, restored).WriteTo(c.after.metadata.Configuration)
	return p, c.gate(ctx, p)
}

func (p *proposal) sort(j *job, leaves, savesAll bool) {
	rewrites := !leaves && j.needed
	if leaves || rewrites {
		p.removed = append(p.removed, j)
	}
	if rewrites {
		p.written = append(p.written, j)
	}
	if savesAll || rewrites && j.Lossy() {
		p.saved = append(p.saved, j)
	}
}

// survey opens the table's files, the truncated ones first.
func (c *change) survey(ctx context.Context) ([]*job, error) {
	old := make(map[string]bool, len(c.truncated))
	for _, add := range c.truncated {
		old[add.Path] = true
	}
	adds := slices.Concat(c.truncated, slices.DeleteFunc(c.log.Files(), func(a deltalog.Add) bool { return old[a.Path] }))
	jobs := make([]*job, len(adds))
	err := c.each(ctx, len(adds), func(ctx context.Context, i int) error {
		if jobs[i] = c.known[adds[i].Path]; jobs[i] != nil {
			jobs[i].Add = adds[i] // Its deletions may have grown.
			return nil
		}
		file, err := c.locate(ctx, c.log.Location, adds[i])
		if err != nil {
			return err
		}
		file.summary, err = c.lake.Files.Summary(ctx, file.object)
		jobs[i], err = &job{dataFile: file}, refuseFile(file, err)
		if errors.As(err, new(evolution.Refusals)) && old[file.Path] && !file.object.Archived {
			return nil // A file need not be sound to be backed up and removed.
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		c.known[j.Path] = j
	}
	return jobs, nil
}

func (c *change) gate(ctx context.Context, p proposal) error {
	refusals := checkFileActions(c.log, len(p.removed) > 0, len(p.written) > 0)
	for _, err := range []error{c.lake.CheckSize(c.spec, p.forecast()), c.checkBackup(ctx, p)} {
		var more evolution.Refusals
		if err != nil && !errors.As(err, &more) {
			return err
		}
		refusals = append(refusals, more...)
	}
	return refusals.Err()
}

func (p proposal) forecast() table.Forecast {
	return table.Forecast{Files: amount(p.live), Rewritten: amount(p.written), BackedUp: amount(p.saved)}
}

func amount(jobs []*job) (a table.Amount) {
	for _, j := range jobs {
		a.Add(j.object.Size)
	}
	return a
}
