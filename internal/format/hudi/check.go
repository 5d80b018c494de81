package hudi

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Check implements table.Format.
func (f *Format) Check(ctx context.Context, s table.Spec, entry *catalog.Table, p evolution.Plan) (estimate table.Estimate, err error) {
	var c *change
	if entry == nil {
		c, err = f.prepareCreate(ctx, s, p)
	} else {
		c, err = f.prepareUpdate(ctx, s, *entry, p, false)
	}
	if err != nil {
		return estimate, err
	}
	proposed, err := c.propose(ctx)
	if err != nil {
		return estimate, err
	}
	estimate = c.estimate(proposed)
	if entry == nil {
		estimate.Changes = c.changesToStoredTable()
		estimate.Notes = append(estimate.Notes, fmt.Sprintf("The Hudi table at %s (table version %s) is registered.",
			c.table.Location, c.table.Config.Version()))
	}
	if estimate.Partitions, err = c.countPartitions(ctx); err != nil {
		return estimate, err
	}
	notes, err := c.checkValues(ctx, proposed.sources)
	estimate.Notes = slices.Concat(estimate.Notes, c.writerNotes(proposed), notes)
	return estimate, err
}

func (c *change) estimate(p proposal) (estimate table.Estimate) {
	for _, f := range p.live {
		estimate.Files.Add(f.Size)
	}
	for _, f := range p.sources {
		estimate.Rewritten.Add(f.Size)
	}
	if c.plan.Destructive() {
		estimate.BackedUp = estimate.Files
	}
	return estimate
}

// writerNotes says where the work runs, and what the commit means for the table's other programs.
func (c *change) writerNotes(p proposal) (notes []string) {
	if p.schema == "" {
		return nil
	}
	notes = append(notes, fmt.Sprintf("The change is one commit by Hudi's own writer, which runs on %s. Pause the table's "+
		"other writers and services: if one is at work meanwhile, the commit is not made.", c.env.Spark))
	if size := p.stagedSize(); size.Count > 0 {
		where := "on this machine"
		if size.Bytes > c.env.Spark.AboveBytes {
			where = "in a Spark job of their own"
		}
		notes = append(notes, fmt.Sprintf("Before that, %d files are converted %s.", size.Count, where))
	}
	if len(p.sources) > 0 {
		notes = append(notes, "Every row is written anew under its own record key and partition path. Incremental queries "+
			"see them all as changed.")
	}
	if c.plan.Destructive() && p.overwrites {
		notes = append(notes, "The values that go stay in the replaced files, for time travel, until Hudi's cleaner removes them.")
	}
	return notes
}

// checkValues tries the conversions that can fail, as far as the budget goes.
func (c *change) checkValues(ctx context.Context, files []*file) (notes []string, err error) {
	files = slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !f.mayNotConvert() })
	var spent, nulled atomic.Int64
	err = c.each(ctx, len(files), func(ctx context.Context, i int) error {
		f := files[i]
		if spent.Load() > table.CheckBudget {
			return nil
		}
		opened, err := c.env.Files.Open(ctx, f.Object)
		if err != nil || spent.Add(opened.CastBytes(f.Recipe)) > table.CheckBudget {
			return refuseFile(f.URL, err)
		}
		result, err := opened.Check(ctx, f.Recipe)
		for _, n := range result.Nulled {
			nulled.Add(n)
		}
		return refuseFile(f.URL, err)
	})
	if spent.Load() > table.CheckBudget {
		notes = append(notes, fmt.Sprintf("A plan reads at most %d MiB of values. Apply checks the rest before Hudi starts.", table.CheckBudget>>20))
	}
	if n := nulled.Load(); n > 0 {
		notes = append(notes, fmt.Sprintf("Values that were checked, do not convert and will become null: %d.", n))
	}
	return notes, err
}

// changesToStoredTable leaves out of a creation's plan what only concerns the new entry and its partitions.
func (c *change) changesToStoredTable() []evolution.Change {
	return slices.DeleteFunc(slices.Clone(c.plan.Changes), func(line evolution.Change) bool {
		resumesEntry := line.Verb == evolution.Resume && line.Detail == catalogStep.ID
		repairsPartitions := line.Verb == evolution.Repair && len(line.Path) == 0
		return resumesEntry || repairsPartitions
	})
}

// countPartitions says how many entries of partitions are written.
func (c *change) countPartitions(ctx context.Context) (int, error) {
	var fresh []catalog.Partition
	partitions, err := c.partitionsOf(ctx, c.entry)
	if err == nil && c.discovers() {
		fresh, err = c.table.unregistered(c.entry, partitions)
	}
	if c.plan.After() != c.plan.Before {
		return len(partitions) + len(fresh), err
	}
	return len(stale(c.entry, partitions)) + len(fresh), err
}
