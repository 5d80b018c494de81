package scenarios

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/sneeze/internal/testkit/faults"
)

const (
	liveColumns = "id bigint, amount decimal(10,3), qty int, note string, address struct<zip:int>"
	liveFiles   = 6
)

// liveQuery has the same answer before and after a change, unless that is a truncate.
type liveQuery struct {
	sql   string // A format of the table's name.
	right string
}

// unchangedColumns reads only what no step changes.
var unchangedColumns = liveQuery{"SELECT count(*), sum(id) FROM %s WHERE id > 2", "[[57 1767]]"}

// liveStep is one change. Replacing files in place, or switching partitions with no fence, gives wrong answers in each.
type liveStep struct {
	name     string
	columns  string
	settings []setting
	changing []string // The columns that an error may name.
	queries  []liveQuery
}

var (
	retypeStep = liveStep{
		name: "retype", columns: "id bigint, amount decimal(28,6), qty decimal(18,2), note string, address struct<zip:decimal(18,2)>",
		changing: []string{"amount", "qty", "address"},
		queries: []liveQuery{
			{"SELECT count(*), sum(id) FROM %s WHERE amount BETWEEN 2.5 AND 57.5", "[[55 1650]]"},
			{"SELECT count(amount) FROM %s", "[[60]]"},
			{"SELECT cast(sum(qty) AS bigint) FROM %s WHERE dt <> 1", "[[1625]]"},
			{"SELECT count(*) FROM %s WHERE address IS NOT NULL", "[[60]]"},
			{"SELECT cast(sum(address.zip) AS bigint) FROM %s", "[[1770]]"},
		},
	}
	renameStep = liveStep{
		name: "rename", columns: strings.Replace(retypeStep.columns, "note", "remark", 1), settings: with(rename("note", "remark")),
		changing: []string{"note", "remark"},
		queries:  []liveQuery{{"SELECT count(note) FROM %s", "[[60]]"}, {"SELECT count(*) FROM %s WHERE remark <> 'n30'", "[[59]]"}},
	}
	addStep = liveStep{
		name: "add with a fill", columns: renameStep.columns + ", score int", settings: with(fill("score", "7")),
		changing: []string{"score"},
		queries:  []liveQuery{{"SELECT sum(score) FROM %s", "[[420]]"}, {"SELECT count(*) FROM %s WHERE score IS NULL", "[[0]]"}},
	}
	truncateStep = liveStep{name: "truncate", columns: addStep.columns, settings: with(truncate)}
)

// liveTable is one that an engine queries while it changes.
type liveTable struct {
	lake
	query    func(sql string) ([][]any, error)
	keys     string
	folder   string // A format of the partition's value.
	settings []setting
	// partitionDelay slows each write of a partition further.
	partitionDelay time.Duration
}

func liveRows(file int, format string) string {
	var rows []string
	for id := 10 * file; id < 10*file+10; id++ {
		rows = append(rows, fmt.Sprintf(format, id))
	}
	return "[" + strings.Join(rows, ",") + "]"
}

func (l liveTable) seed() {
	for file := range liveFiles {
		url := fmt.Sprintf("%s/"+l.folder+"/%d.parquet", l.Root, file, file)
		l.Put(url, liveColumns, liveRows(file, `[%[1]d, "%[1]d.125", %[1]d, "n%[1]d", {"zip": %[1]d}]`))
	}
	l.Apply(l.spec(liveColumns, l.keys, l.settings...))
}

// reply is what an engine said to one query.
type reply struct {
	liveQuery
	rows string
	err  error
}

// traffic runs queries in turn, without pause, on several connections.
type traffic struct {
	mu       sync.Mutex
	finished sync.Cond
	started  int
	running  map[int]bool // By the order in which they started.
	replies  []reply
	stopped  bool
	workers  sync.WaitGroup
}

func (l liveTable) startTraffic(queries []liveQuery, connections int) *traffic {
	t := &traffic{running: map[int]bool{}}
	t.finished.L = &t.mu
	for range connections {
		t.workers.Go(func() {
			for n, ok := t.begin(); ok; n, ok = t.begin() {
				q := queries[n%len(queries)]
				rows, err := l.query(fmt.Sprintf(q.sql, l.ID))
				t.end(n, reply{q, fmt.Sprint(rows), err})
			}
		})
	}
	return t
}

func (t *traffic) begin() (n int, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.started++
	t.running[t.started] = true
	return t.started, !t.stopped
}

func (t *traffic) end(n int, r reply) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, n)
	t.replies = append(t.replies, r)
	t.finished.Broadcast()
}

// await returns when the queries that are running, and that many more, have ended.
func (t *traffic) await(more int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for n, last := 1, t.started+more; n <= last; n++ {
		for n > t.started || t.running[n] {
			t.finished.Wait()
		}
	}
}

func (t *traffic) stop() []reply {
	t.mu.Lock()
	t.stopped = true
	t.mu.Unlock()
	t.workers.Wait()
	return t.replies
}

// changeWhileQueried holds the apply after each write that readers can see, until that many more queries have ended.
// Its reader_grace lasts exactly as long as the queries that were running, so nothing depends on the machine's speed.
func (l liveTable) changeWhileQueried(step liveStep, connections, queriesPerWrite int) []reply {
	queries := append([]liveQuery{unchangedColumns}, step.queries...)
	if l.keys == "" {
		queries = slices.DeleteFunc(queries, func(q liveQuery) bool { return strings.Contains(q.sql, "dt") })
	}
	traffic := l.startTraffic(queries, connections)
	p := l.Process(func(c faults.Call) error {
		if !c.Writes || !c.After || strings.Contains(c.Object, "/_sneeze") || strings.Contains(c.Object, "/backups") {
			return nil
		}
		switch c.Name {
		case "UpdateTable":
			traffic.await(max(queriesPerWrite, len(queries)))
		case "UpdatePartitions":
			time.Sleep(l.partitionDelay)
			traffic.await(queriesPerWrite)
		case "Copy":
			traffic.await(queriesPerWrite)
		default:
			traffic.await(0)
		}
		return nil
	})
	p.Hive.Timing.Sleep = func(context.Context, time.Duration) error {
		traffic.await(0)
		return nil
	}
	s := l.spec(step.columns, l.keys, slices.Concat(l.settings, step.settings)...)
	s.Policy.ReaderGrace = time.Second
	_, err := p.Apply(ctx, s)
	traffic.await(len(queries))
	replies := traffic.stop()
	l.Must(err)
	return replies
}

// counts are of replies. Only the right and the wrong ones are answers.
type counts struct{ right, wrong, failed int }

// judge fails the test on a wrong answer, and on an error of a query that reads no changing column. While files are
// replaced where they are, a query may fail on a file that is replaced under it.
func (l liveTable) judge(step liveStep, replies []reply) (c counts) {
	truncates := step.name == truncateStep.name
	answered := map[string]bool{}
	for _, r := range replies {
		switch {
		case r.err != nil:
			c.failed++
			if r.liveQuery == unchangedColumns && !truncates && step.name != addStep.name {
				l.T.Errorf("%s, %s: a query of other columns failed: %v", l.ID, step.name, r.err)
			}
		case r.rows == r.right || truncates && r.rows == "[[0 <nil>]]":
			c.right++
			answered[r.sql] = true
		default:
			c.wrong++
			l.T.Errorf("%s, %s: %s gave %s, want %s", l.ID, step.name, r.sql, r.rows, r.right)
		}
	}
	for _, r := range replies {
		if !answered[r.sql] {
			l.T.Fatalf("%s, %s: %s was never answered: %v", l.ID, step.name, r.sql, r.err)
		}
	}
	l.T.Logf("%s, %s: %d right, %d wrong, %d errors", l.ID, step.name, c.right, c.wrong, c.failed)
	return c
}
