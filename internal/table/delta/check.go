package delta

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/delta/deltalog"
)

// Check implements table.Format.
func (f *Format) Check(ctx context.Context, s table.Spec, entry *catalog.Table, p evolution.Plan) (table.Forecast, error) {
	var c *change
	var err error
	if entry == nil {
		c, err = f.prepareCreate(ctx, s, p)
	} else {
		c, err = f.prepareUpdate(ctx, s, *entry, p, false)
	}
	if err != nil {
		return table.Forecast{}, err
	}
	proposed, err := c.propose(ctx)
	if err != nil {
		return table.Forecast{}, err
	}
	forecast := proposed.forecast()
	if entry == nil && c.log.Version >= 0 {
		forecast.Changes = c.plan.Changes
		forecast.Notes = append(forecast.Notes, fmt.Sprintf("The Delta table at %s (version %d) is registered.", c.log.Location, c.log.Version))
	}
	forecast.Notes = slices.Concat(forecast.Notes, c.lake.Venue(forecast), c.writerNotes(proposed), c.lossNotes(proposed))
	if c.restoring != nil {
		forecast.Notes = slices.Concat(c.restoring.Summary, forecast.Notes)
	}
	notes, err := c.checkValues(ctx, proposed.written)
	forecast.Notes = append(forecast.Notes, notes...)
	return forecast, err
}

// checkValues tries the narrowings, as far as the budget goes.
func (c *change) checkValues(ctx context.Context, jobs []*job) (notes []string, err error) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		return !j.summary.OldCalendar && !slices.ContainsFunc(j.Findings, func(f evolution.Finding) bool { return f.Kind == evolution.NeedsNarrowing })
	})
	var spent, nulled atomic.Int64
	err = c.each(ctx, len(jobs), func(ctx context.Context, i int) error {
		j := jobs[i]
		if spent.Load() > table.CheckBudget {
			return nil
		}
		file, err := c.lake.Files.OpenSource(ctx, j.source())
		if err != nil || spent.Add(file.CastBytes(j.recipe)) > table.CheckBudget {
			return c.refuse(j, err)
		}
		result, err := file.Check(ctx, j.recipe)
		for _, n := range result.Nulled {
			nulled.Add(n)
		}
		return c.refuse(j, err)
	})
	if spent.Load() > table.CheckBudget {
		notes = append(notes, fmt.Sprintf("The plan checks %d MiB of values at most. Apply checks the rest before it commits.", table.CheckBudget>>20))
	}
	if n := nulled.Load(); n > 0 {
		notes = append(notes, fmt.Sprintf("Of the values checked, %d do not convert and become null.", n))
	}
	return notes, err
}

// writerNotes says what the commit means for the table's other programs.
func (c *change) writerNotes(p proposal) (notes []string) {
	if c.log.Version < 0 || !c.commits(p) {
		return nil
	}
	notes = append(notes, "The change is one commit to the Delta log. Appends that commit before it are taken in; a write "+
		"still under way then may fail, and must be run again.")
	if grace := c.spec.Policy.ReaderGrace; store.IsS3(c.log.Location) && grace > 0 {
		notes = append(notes, fmt.Sprintf("Apply then waits %s (reader_grace), and commits again if another writer has "+
			"overwritten the commit.", grace))
	}
	if len(p.removed)+len(p.written) > 0 {
		notes = append(notes, "Streams and change data feeds see each replaced file as rows deleted and inserted.")
	}
	if c.upgrades() {
		notes = append(notes, fmt.Sprintf("Column mapping upgrades the protocol to reader version %d and writer version %d. "+
			"Programs without column mapping can then no longer read or write the table.", c.after.protocol.Reader, c.after.protocol.Writer))
	}
	return notes
}

func (c *change) lossNotes(p proposal) (notes []string) {
	if c.plan.Has(evolution.Drop) && c.after.mapped() && len(p.live) > len(p.removed) {
		notes = append(notes, "With column mapping, a drop changes only the schema. The dropped values stay in the table's "+
			"files until REORG TABLE ... APPLY (PURGE) and then VACUUM.")
	}
	if c.plan.Destructive() && len(p.removed) > 0 {
		notes = append(notes, "The values that go stay in the old files, for time travel, until VACUUM removes them, and in "+
			"the statistics of old log entries until those expire.")
	}
	if c.plan.Destructive() && slices.ContainsFunc(p.removed, func(j *job) bool { return deltalog.IsAbsolute(j.Path) }) {
		notes = append(notes, "The log names some files by absolute paths, as in a shallow clone. Those files stay as they "+
			"are, with all their values.")
	}
	return notes
}
