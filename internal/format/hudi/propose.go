package hudi

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// proposal is the commit that a change comes to.
type proposal struct {
	schema string // Avro. It is empty if there is no commit to make.
	live   []timeline.File
	// overwrites means that the rows of sources take the place of all the live files. Otherwise only the schema changes.
	overwrites bool
	sources    []*file
}

// propose works out the commit, and writes nothing.
func (c *change) propose(ctx context.Context) (p proposal, err error) {
	if err := c.checkWriter(); err != nil || !c.commits() {
		return p, err
	}
	if p.schema, err = c.table.avro.Evolve(c.stored(c.plan.Target.Columns), &c.plan.Target); err != nil || !c.plan.TouchesFiles() {
		return p, err
	}
	if p.live, err = c.table.Files(ctx); err != nil {
		return p, refuseTimeline(err)
	}
	switch {
	case c.plan.Has(evolution.Truncate):
		p.overwrites = len(p.live) > 0
	case c.plan.Has(evolution.Restore):
		p.sources, err = c.restored(ctx, p.live)
		p.overwrites = len(p.live)+len(p.sources) > 0
	default:
		p.sources, err = c.rewritten(ctx, p.live)
		p.overwrites = len(p.sources) > 0
	}
	if err != nil {
		return p, err
	}
	return p, together(c.checkRewritable(p), c.checkLock(p), c.env.CheckSize(c.spec, table.Estimate{Rewritten: p.stagedSize()}), c.checkBackup(ctx))
}

// together reports refusals as one, unless some error is of another kind.
func together(errs ...error) error {
	var all evolution.Refusals
	for _, err := range errs {
		var some evolution.Refusals
		if err != nil && !errors.As(err, &some) {
			return err
		}
		all = append(all, some...)
	}
	return all.Err()
}

func (c *change) checkWriter() error {
	if why := c.table.frozen(); why != nil && c.commits() {
		return why.Err()
	}
	if c.env.Spark != nil || !c.commits() && len(c.table.abandoned()) == 0 {
		return nil
	}
	return evolution.Refuse(evolution.InvalidSetting, "format", "Only Hudi's own writer can do this to %s: %s. It runs on "+
		"Spark, so add a spark block to the provider. Or declare the columns as the table has them, with on_file_drift = "+
		"\"warn\" if older files differ.", c.spec.Table, evolution.JoinFirst(evolution.Lines(c.plan.Changes), 10)).Err()
}

// stored ends columns with the partition fields, which Hudi keeps in its files too.
func (c *change) stored(columns schema.Fields) schema.Fields {
	fields := slices.Clone(columns)
	for _, key := range c.spec.PartitionKeys {
		if i := c.table.fields.Index(key.Name); i >= 0 {
			fields = append(fields, c.table.fields[i])
		}
	}
	return fields
}

// rewritten gives every live file, or none if a new schema is all that the plan needs.
func (c *change) rewritten(ctx context.Context, live []timeline.File) ([]*file, error) {
	target := c.plan.Target
	if !c.plan.Has(evolution.Drop, evolution.Widen, evolution.Narrow, evolution.Renamed) {
		files, err := c.survey(ctx, target, live, false)
		if err != nil || !slices.ContainsFunc(files, func(f *file) bool {
			return f.spliced() || f.Recipe != nil && target.Backfill == evolution.Always
		}) {
			return nil, err
		}
	}
	target.Repair = true // Hudi writes every row in the one schema, so no drift can stay.
	return c.survey(ctx, target, live, true)
}

// survey decides the work of files, or refuses them.
func (c *change) survey(ctx context.Context, target evolution.Target, bases []timeline.File, overwrites bool) ([]*file, error) {
	if overwrites {
		target.Columns = slices.Concat(metaFields, c.stored(target.Columns))
	}
	files := make([]*file, len(bases))
	return files, c.each(ctx, len(bases), func(ctx context.Context, i int) (err error) {
		url := bases[i].URL
		if files[i], err = c.examine(ctx, &target, bases[i]); err != nil {
			return refuseFile(url, err)
		}
		var refusals evolution.Refusals
		for _, finding := range files[i].Findings {
			if r, refused := target.Refusal(finding, url); refused {
				refusals = append(refusals, r)
			} else if finding.Kind == evolution.Undeclared && overwrites {
				refusals.Add(evolution.InvalidSetting, "columns", "%s holds %s (%s), which the table's schema lacks and a rewrite "+
					"by Hudi would lose. Declare it, or name it in evolution.drop.", url, finding.Path, finding.From)
			}
		}
		return refusals.Err()
	})
}

// spliced reports whether the file needs more than nulls, which Spark supplies as it reads.
func (f *file) spliced() bool {
	return len(fills(nil, f.Recipe)) > 0 || slices.ContainsFunc(f.Findings, func(f evolution.Finding) bool { return f.Kind > evolution.Lacks })
}

// fills lists the paths under a parent at which a recipe writes a fill.
func fills(parent schema.Path, recipe schema.Recipe) (paths []schema.Path) {
	for _, step := range recipe {
		p := parent.Child(step.Name)
		if step.Fill != nil {
			paths = append(paths, p)
		}
		paths = append(paths, fills(p, step.Fields)...)
	}
	return paths
}

// filled lists the paths at which any file gets a fill.
func (p proposal) filled() (paths []schema.Path) {
	for _, f := range p.sources {
		for _, path := range fills(nil, f.Recipe) {
			if !slices.ContainsFunc(paths, path.Equal) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// bucketID is the start of the file ids that a bucket index gives.
var bucketID = regexp.MustCompile(`^000\d{5}-`)

// checkRewritable refuses the tables whose rows an overwrite would spoil.
func (c *change) checkRewritable(p proposal) error {
	var why string
	switch {
	case len(p.sources) == 0:
		return nil
	case !slices.ContainsFunc(p.sources, func(f *file) bool { return !bucketID.MatchString(f.Group) }):
		why = "has a bucket index, which looks for each row in one file group"
	case strings.Contains(p.schema, `timestamp-millis"`):
		why = "has timestamps in milliseconds, which Hudi's Spark writer would fill with microseconds"
	case slices.ContainsFunc(p.sources, func(f *file) bool { return holdsTimeOfDay(f.summary.Fields) }):
		why = "has times of day, for which the job's Spark has no type"
	default:
		return nil
	}
	return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s %s, so sneeze does not rewrite it. It can add columns "+
		"that have no fill; make other changes with the table's own writer.", c.spec.Table, why).Err()
}

func (p proposal) stagedSize() (size table.Amount) {
	for _, f := range p.staged() {
		size.Add(f.Size)
	}
	return size
}

func (p proposal) staged() []*file {
	return slices.DeleteFunc(slices.Clone(p.sources), func(f *file) bool { return !f.spliced() })
}
