package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// expectation is what a promise allows in reply to a query.
type expectation struct {
	answers []string
	mayFail bool
}

// counts are of replies.
type counts struct {
	right, allowedErrors, otherErrors, wrong int
	// The first reply of each kind that breaks the promise.
	firstError, firstWrong string
}

func (c *counts) add(got reply, want expectation) {
	switch {
	case got.failure != nil && want.mayFail:
		c.allowedErrors++
	case got.failure != nil:
		c.otherErrors++
		c.firstError = cmp.Or(c.firstError, fmt.Sprintf("%s\n  failed: %v", got.sql, got.failure))
	case slices.Contains(want.answers, got.rows):
		c.right++
	default:
		c.wrong++
		c.firstWrong = cmp.Or(c.firstWrong, fmt.Sprintf("%s\n  gave %q\n  want %q", got.sql, got.rows, want.answers))
	}
}

func (c *counts) merge(other counts) {
	c.right += other.right
	c.allowedErrors += other.allowedErrors
	c.otherErrors += other.otherErrors
	c.wrong += other.wrong
	c.firstError = cmp.Or(c.firstError, other.firstError)
	c.firstWrong = cmp.Or(c.firstWrong, other.firstWrong)
}

// result is of one step on one table. One goroutine writes it at a time.
type result struct {
	step     step
	table    trialTable
	all      counts
	inState  [fencedTable + 1]counts
	slowest  time.Duration
	finished bool
}

func (r *result) judge(got reply, want expectation) {
	r.all.add(got, want)
	r.slowest = max(r.slowest, got.took)
}

// judgeState counts a query that ran wholly while Glue showed one state, if it can tell how Athena treats that state.
func (r *result) judgeState(s state, index int, got reply) {
	q := r.step.queries[index]
	switch s {
	case stagedPartitions, stagedTable:
		// No rows are right after a truncate, and are also what an engine gives if it skips the location.
		if r.step.effect != changesRows && q.after != noColumn {
			r.inState[s].add(got, expectation{answers: []string{q.after}})
		}
	case fencedColumn:
		if index > 0 {
			r.inState[s].add(got, expectation{answers: []string{"an error, for a fenced column"}, mayFail: true})
		}
	case fencedTable:
		r.inState[s].add(got, expectation{answers: []string{"an error, for a fenced table"}, mayFail: true})
	}
}

var statePromises = [...]string{
	stagedPartitions: "Athena reads partitions under _sneeze",
	stagedTable:      "Athena reads a table under _sneeze",
	fencedColumn:     "Athena fails on a fenced column",
	fencedTable:      "Athena fails on a fenced table",
}

const (
	held     = "held"
	broken   = "BROKEN"
	notShown = "NOT SHOWN"
)

// line is one promise.
type line struct {
	counts
	promise  string
	complete bool
}

func (l line) outcome() string {
	switch {
	case l.wrong+l.otherErrors > 0:
		return broken
	case !l.complete:
		return notShown
	}
	return held
}

type report struct{ results []*result }

func (r *report) begin(s step, of trialTable) *result {
	begun := &result{step: s, table: of}
	r.results = append(r.results, begun)
	return begun
}

func (r *report) lines() []line {
	var lines []line
	for _, each := range r.results {
		lines = append(lines, line{each.all, each.step.name + ", " + each.table.name, each.finished})
	}
	for s := stagedPartitions; s <= fencedTable; s++ {
		var sum counts
		for _, each := range r.results {
			sum.merge(each.inState[s])
		}
		lines = append(lines, line{sum, statePromises[s], sum.right+sum.allowedErrors > 0})
	}
	return lines
}

func (r *report) verdict() error {
	outcomes := map[string]int{}
	for _, l := range r.lines() {
		outcomes[l.outcome()]++
	}
	switch {
	case outcomes[broken] > 0:
		return fmt.Errorf("%d of %d promises did not hold", outcomes[broken], len(r.lines()))
	case outcomes[notShown] > 0:
		return errors.New("no query ran wholly within a fence or a switch: run the trial again with a longer GRACE")
	}
	return nil
}

func (r *report) format(grace time.Duration) string {
	if len(r.results) == 0 {
		return ""
	}
	rows := []string{"Promise\tRight answers\tAllowed errors\tOther errors\tWrong answers\tOutcome"}
	var examples []string
	for _, l := range r.lines() {
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%s",
			l.promise, l.right, l.allowedErrors, l.otherErrors, l.wrong, l.outcome()))
		for _, example := range []string{l.firstWrong, l.firstError} {
			if example != "" {
				examples = append(examples, "\n"+l.promise+": "+example+"\n")
			}
		}
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(w, "\n%s\n", strings.Join(rows, "\n")) // A strings.Builder does not fail.
	_ = w.Flush()

	slowest := slices.MaxFunc(r.results, func(a, b *result) int { return cmp.Compare(a.slowest, b.slowest) }).slowest
	timing := fmt.Sprintf("\nThe slowest query took %v, and reader_grace was %v.\n", slowest.Round(time.Millisecond), grace)
	if slowest > grace && len(examples) > 0 {
		timing += "A query that outlives reader_grace can misread or fail, so run the trial again with a longer GRACE.\n"
	}
	return text.String() + strings.Join(examples, "") + timing
}
