package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/table"
)

// checkBudget is how many bytes of column data a plan reads to check a table's conversions. Apply checks the rest.
const checkBudget = 256 << 20

// estimate tries a plan against the files as they are now, and writes nothing. The entry is nil for a creation.
func (e Engine) estimate(ctx context.Context, format table.Format, s table.Spec, entry *catalog.Table, p evolution.Plan) (table.Estimate, error) {
	op := e.newOperation(s, p)
	if err := op.load(ctx, format, entry); err != nil {
		return table.Estimate{}, err
	}
	if err := op.makeDraft(ctx); err != nil {
		return table.Estimate{}, err
	}
	c, refused := op.changeset(ctx)
	if c == nil || refused != nil && !table.IsRefusal(refused) {
		return table.Estimate{}, refused
	}
	f := estimateOf(c)
	if entry == nil && op.confirm != nil {
		f.Changes = slices.DeleteFunc(slices.Clone(op.plan.Changes), concernsEntryAlone)
	}
	f.UsesSpark = e.Spark != nil && f.Rewritten.Bytes > e.Spark.AboveBytes
	f.Notes = slices.Concat(op.restoring.notes(), e.ExecutionNote(f))
	if entry == nil { // Any other plan has these notes from its refresh.
		f.Notes = append(f.Notes, op.plan.Target.UnconvertedNotes(evolution.Observed{Files: variantsOf(c)})...)
	}
	refused = table.JoinRefusals(refused, op.draft.Estimate(ctx, c, &f))
	if refused == nil {
		refused = op.preflight(ctx, c)
	}
	notes, err := op.checkValues(ctx, c.Rewrites)
	f.Notes = slices.Concat(op.notes, f.Notes, notes)
	return f, table.JoinRefusals(refused, err)
}

// variantsOf gives each kind of file that has been examined.
func variantsOf(c *table.Changeset) (variants []evolution.Variant) {
	seen := map[string]bool{}
	for _, f := range c.Live {
		if w := c.Works[f]; w != nil && !seen[w.Key] {
			seen[w.Key] = true
			v := w.Variant
			v.Example = f.URL
			variants = append(variants, v)
		}
	}
	return variants
}

// concernsEntryAlone picks the lines that every creation implies, since it makes the entry and its partitions.
func concernsEntryAlone(c evolution.Change) bool {
	return c.Subject == evolution.Entry || c.Subject == evolution.Partitions
}

func estimateOf(c *table.Changeset) (f table.Estimate) {
	for _, file := range c.Live {
		f.Files.Add(file.Size)
	}
	for _, file := range c.BackedUp {
		f.BackedUp.Add(file.Size)
	}
	for _, r := range c.Rewrites {
		if r.Recipe != nil {
			f.Rewritten.Add(r.File.Size)
		}
	}
	return f
}

// checkValues tries the conversions that may fail, on as much of the data as a plan may read.
func (op *operation) checkValues(ctx context.Context, rewrites []*table.Rewrite) (notes []string, err error) {
	rewrites = slices.DeleteFunc(slices.Clone(rewrites), func(r *table.Rewrite) bool { return !r.MayFail || len(r.Refused("")) > 0 })
	var spent, skipped atomic.Int64
	err = op.EachFile(ctx, filesOf(rewrites), func(ctx context.Context, i int) error {
		r := rewrites[i]
		file, err := op.Files.OpenSource(ctx, r.File.Source())
		if err != nil {
			return ignoringMoved(err)
		}
		if cost := file.CastBytes(r.Recipe); cost > 0 && spent.Add(cost) > checkBudget {
			spent.Add(-cost)
			skipped.Add(1)
			return nil
		}
		result, err := file.Check(ctx, r.Recipe)
		return ignoringMoved(rewrite.Record(r, result, err))
	})
	var checked table.Outcome
	for _, r := range rewrites {
		checked.AddNulled(r.Nulled)
	}
	for _, path := range slices.Sorted(maps.Keys(checked.Nulled)) {
		notes = append(notes, fmt.Sprintf("%s: values that do not convert and will become null: %d.", path, checked.Nulled[path]))
	}
	if n := skipped.Load(); n > 0 {
		notes = append(notes, fmt.Sprintf("A plan reads at most %d MiB of values, and files left unchecked: %d. Apply checks "+
			"them all before anything visible changes.", checkBudget>>20, n))
	}
	return notes, err
}

func filesOf(rewrites []*table.Rewrite) []*table.File {
	files := make([]*table.File, len(rewrites))
	for i, r := range rewrites {
		files[i] = r.File
	}
	return files
}
