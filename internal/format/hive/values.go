package hive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// tally counts nulled values by path. It is safe for concurrent use.
type tally struct {
	mu     sync.Mutex
	counts map[string]int64
}

func (t *tally) add(counts map[string]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for path, n := range counts {
		if t.counts == nil {
			t.counts = map[string]int64{}
		}
		t.counts[path] += n
	}
}

func (v *verdict) narrows() bool {
	return slices.ContainsFunc(v.Findings, func(f evolution.Finding) bool { return f.Kind == evolution.NeedsNarrowing })
}

func (v *verdict) mayFail() bool { return v.narrows() || v.oldCalendar && v.Recipe != nil }

// checkValues tries the casts that may fail on as much of the data as a plan may read.
func (f *Format) checkValues(ctx context.Context, a *assessment) (notes []string, err error) {
	var spent, skipped atomic.Int64
	var nulled tally
	failures := make(problems, len(a.jobs))
	err = f.env.Each(ctx, len(a.jobs), func(ctx context.Context, i int) error {
		j := a.jobs[i]
		if !j.mayFail() || !j.restored() && len(j.refusals(&a.plan.Target, "")) > 0 {
			return nil
		}
		file, err := f.env.Files.OpenSource(ctx, j.source)
		if err != nil {
			return failures.note(i, j.source.URL, err)
		}
		if cost := file.CastBytes(j.Recipe); cost > 0 && spent.Add(cost) > table.CheckBudget {
			spent.Add(-cost)
			skipped.Add(1)
			return nil
		}
		result, err := file.Check(ctx, j.Recipe)
		if err != nil {
			return failures.note(i, j.source.URL, err)
		}
		nulled.add(result.Nulled)
		return nil
	})
	for _, path := range slices.Sorted(maps.Keys(nulled.counts)) {
		if n := nulled.counts[path]; n > 0 {
			notes = append(notes, fmt.Sprintf("%s: values that do not convert and will become null: %d.", path, n))
		}
	}
	if n := skipped.Load(); n > 0 {
		notes = append(notes, fmt.Sprintf("A plan reads at most %d MiB of values, and files left unchecked: %d. Apply checks "+
			"them all before anything visible changes.", table.CheckBudget>>20, n))
	}
	return notes, together(err, failures.report().Err())
}
