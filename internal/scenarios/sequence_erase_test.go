package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/bytesearch"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// valuesInAColumn is how many values a writer may give a column. Each column has a range of its own, above those of the ids
// and the fills, so a stored value shows which column it was written to.
const valuesInAColumn = 1000

func (q *sequence) firstValue(c *modelColumn) int64 {
	if !slices.Contains(q.written, c) {
		q.written = append(q.written, c)
	}
	return int64(slices.Index(q.written, c)+1) * valuesInAColumn
}

// erase takes the path of some dropped column. Half of the applies are first killed at some write. Afterwards no version of
// any file has a value of a column that was dropped under that path, and the backups have every other.
func (q *sequence) erase() {
	var dropped []*modelColumn
	for _, b := range q.model.backups {
		for _, c := range b.columns {
			if latest, _ := c.latest(); latest.droppedAt > 0 {
				dropped = append(dropped, latest)
			}
		}
	}
	if len(dropped) == 0 {
		q.drop()
		return
	}
	chosen := dropped[q.IntN(len(dropped))]
	isErased := func(c *modelColumn) bool {
		latest, _ := c.latest()
		return latest.droppedAt > 0 && latest.path() == chosen.path()
	}
	s := q.declare(q.model.columns, erase(chosen.path()))
	plan, err := q.plan(s)
	q.Must(err)
	q.T.Logf("%q", evolution.Lines(plan.Changes))
	want := slices.DeleteFunc(q.columnsStored(q.isInABackup), isErased)
	if q.IntN(2) == 0 {
		hook, _ := faults.Crash(q.IntN(1+q.IntN(60)), q.IntN(2) == 0)
		_, _ = q.format.process(q.lake, hook).Apply(ctx, s)
	}
	q.apply(s)
	if slices.ContainsFunc(q.columnsStored(func(string) bool { return true }), isErased) {
		q.T.Fatalf("%s is still stored", chosen.path())
	}
	if !slices.Equal(q.columnsStored(q.isInABackup), want) {
		q.T.Fatal("the backups have lost another column")
	}
	for _, b := range q.model.backups {
		b.columns = slices.DeleteFunc(b.columns, isErased)
	}
	if q.model.named(chosen.path()) == nil && q.IntN(2) == 0 {
		c := &modelColumn{name: chosen.name, nested: chosen.nested}
		q.change(q.declare(append(slices.Clone(q.model.columns), c)), func() { q.model.add(c, nil) })
	}
}

func (q *sequence) isInABackup(name string) bool {
	current := !strings.Contains(name, " ")
	return current && slices.ContainsFunc(q.model.backups, func(b *modelBackup) bool {
		return strings.Contains(name, "backups/sales.orders/"+b.id)
	})
}

// columnsStored lists the columns of which some versions of data files have a value.
func (q *sequence) columnsStored(picks func(name string) bool) (columns []*modelColumn) {
	ranges := map[int64]bool{}
	var visit func(value any)
	visit = func(value any) {
		for _, part := range objectOf(value) {
			visit(part)
		}
		if n, err := strconv.ParseInt(fmt.Sprint(value), 10, 64); err == nil {
			ranges[n%(1<<40)/valuesInAColumn] = true
		}
	}
	for name, data := range bytesearch.Objects(q.T, q.Store, q.Root) {
		if !picks(name) || !strings.HasPrefix(string(data), "PAR1") || strings.Contains(name, "_delta_log") {
			continue
		}
		_, rows, err := parquetkit.Decode(data)
		q.Must(err)
		for _, row := range rows {
			visit(row)
		}
	}
	for _, n := range slices.Sorted(maps.Keys(ranges)) {
		if n > 0 {
			columns = append(columns, q.written[n-1])
		}
	}
	return columns
}
