package scenarios

import (
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// expire has the backups up to some one come of age. Half of the applies are first killed at some write. Each of those
// backups must go unless the plan says what needs it, and every later one must stay.
func (q *sequence) expire() {
	if len(q.model.backups) == 0 {
		return
	}
	last := q.IntN(len(q.model.backups))
	process := func(hook faults.Hook) lakekit.Process {
		p := q.format.process(q.lake, hook)
		p.Now = func() time.Time { return q.model.backups[last].taken.Add(day) }
		return p
	}
	s := q.declare(q.model.columns, expireAfter(day))
	plan, _, err := process(q.readOnly).Plan(ctx, s)
	q.Must(err)
	lines := evolution.Lines(plan.Changes)
	q.T.Logf("%q", lines)
	if q.IntN(2) == 0 {
		hook, _ := faults.Crash(q.IntN(8), q.IntN(2) == 0)
		_, _ = process(hook).Apply(ctx, s)
	}
	_, err = process(nil).Apply(ctx, s)
	q.Must(err)
	if next, _, err := process(q.readOnly).Plan(ctx, s); err != nil || !next.Empty() {
		q.T.Fatalf("the next plan is %q, with the error %v", evolution.Lines(next.Changes), err)
	}
	for i, b := range q.model.backups {
		if b.deleted {
			continue
		}
		needed := strings.Contains(strings.Join(plan.Notes, ""), b.id+" is older than expire_after, and stays while restoring")
		b.overdue = b.overdue || i <= last
		b.expired = i <= last && !needed
		b.deleted = len(must(q.Store.List(ctx, table.BackupFolder(s.Backup.Location, q.ID, b.id)))) == 0
		if planned := slices.Contains(lines, "expire "+b.id); planned != b.expired || b.deleted != b.expired {
			q.T.Fatalf("backup %s should expire: %t, was planned to: %t, and is gone: %t", b.id, b.expired, planned, b.deleted)
		}
	}
}
