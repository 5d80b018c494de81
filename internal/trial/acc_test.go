package main

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/athenafake"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestAccTrialWithTrinoBehindAthena(t *testing.T) {
	a := newAccount(t, "my-sales")
	trino := readers.Trino(t, a.glue.URL, a.s3.URL, "iceberg", "delta_lake")
	check(t, buildProvider())
	query := func(database, sql string) ([][]any, error) { return trino.In(database).Query(sql) }

	t.Run("every promise holds", func(t *testing.T) {
		p := &pacer{}
		a.serve(t, p.around(query))
		trial, out := a.newTrial(t, "-workgroup", athenafake.Workgroup)
		p.holdWrites(t, a, trial)
		err := trial.run(t.Context())
		t.Log(out)
		check(t, err)
		for _, change := range strings.Fields("add fill widen narrow rename drop truncate restore") {
			for _, kind := range strings.Fields("parquet unpartitioned iceberg delta") {
				wantLine(t, out, change+", "+kind+` [1-9]\d* \d+ 0 0 held`)
			}
		}
		wantLine(t, out, `Athena reads partitions under _sneeze [1-9]\d* 0 0 0 held`)
		wantLine(t, out, `Athena reads a table under _sneeze [1-9]\d* 0 0 0 held`)
		wantLine(t, out, `Athena fails on a fenced column 0 [1-9]\d* 0 0 held`)
		wantLine(t, out, `Athena fails on a fenced table 0 [1-9]\d* 0 0 held`)
		a.wantUnchanged(t)
	})

	t.Run("an engine that skips _sneeze and ignores the fence is reported", func(t *testing.T) {
		p := &pacer{}
		var misread atomic.Pointer[trialTable]
		a.serve(t, p.around(func(database, sql string) ([][]any, error) {
			if s, _ := stateOf(t.Context(), a.glue.Catalog(), *misread.Load()); s != ordinary {
				return nil, nil
			}
			return query(database, sql)
		}))
		trial, out := a.newTrial(t, "-results", "s3://results/mine")
		trial.tables = trial.tables[:1]
		trial.steps = slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.name != "create" && s.name != "widen" })
		misread.Store(&trial.tables[0])
		p.holdWrites(t, a, trial)
		wantError(t, trial.run(t.Context()), "3 of 6 promises did not hold")
		wantLine(t, out, `create, parquet 2 0 0 0 held`)
		wantLine(t, out, `widen, parquet \d+ \d+ 0 [1-9]\d* BROKEN`)
		wantLine(t, out, `Athena reads partitions under _sneeze 0 0 0 [1-9]\d* BROKEN`)
		wantLine(t, out, `Athena fails on a fenced column 0 0 0 [1-9]\d* BROKEN`)
		wantLine(t, out, `Athena fails on a fenced table 0 0 0 0 NOT SHOWN`)
		wantLine(t, out, ` gave ""`)
		a.wantUnchanged(t)
	})
}

// pacer stands in for a long reader_grace, so that nothing depends on the machine's speed. It holds each write that a
// reader of a Parquet table can see until that table's running query has ended.
type pacer struct {
	tables sync.Map // A *pacedTable for each name.
}

type pacedTable struct {
	querying sync.Mutex
	answered atomic.Int64
	seen     [fencedTable + 1]atomic.Bool
}

func (p *pacer) table(name string) *pacedTable {
	found, _ := p.tables.LoadOrStore(name, &pacedTable{})
	return found.(*pacedTable)
}

func (p *pacer) around(engine athenafake.Engine) athenafake.Engine {
	return func(database, sql string) ([][]any, error) {
		time.Sleep(250 * time.Millisecond) // Athena queues a query too, and this leaves the apply some of the processor.
		_, rest, _ := strings.Cut(sql, `"`)
		name, _, _ := strings.Cut(rest, `"`)
		paced := p.table(name)
		paced.querying.Lock()
		defer paced.querying.Unlock()
		defer paced.answered.Add(1)
		return engine(database, sql)
	}
}

// await returns when that many more queries have ended, and none is running.
func (p *pacedTable) await(t *testing.T, more int64) {
	for goal := p.answered.Load() + more; p.answered.Load() < goal && t.Context().Err() == nil; {
		time.Sleep(10 * time.Millisecond)
	}
	p.querying.Lock()
	defer p.querying.Unlock()
}

// holdWrites also keeps a table in each state of a migration, the first time, until a query has run wholly within it.
func (p *pacer) holdWrites(t *testing.T, a *account, trial *trial) {
	const queriesInState = 4 // One that began earlier, and a step's three.
	tables := slices.DeleteFunc(slices.Clone(trial.tables), func(each trialTable) bool { return each.format != table.Parquet })
	a.glue.SetFault(func(c gluefake.Call) gluefake.Fault {
		for _, each := range tables {
			if c.Table != each.id.String() || !strings.Contains(c.Operation, "Update") {
				continue
			}
			paced := p.table(each.id.Name)
			if s, _ := stateOf(t.Context(), a.glue.Catalog(), each); s != ordinary && !paced.seen[s].Swap(true) {
				paced.await(t, queriesInState)
			}
			paced.await(t, 0)
		}
		return gluefake.None
	})
	a.s3.SetFault(func(c s3fake.Call) s3fake.Fault {
		for _, each := range tables {
			visible := strings.HasSuffix(c.Key, ".parquet") || strings.HasSuffix(c.Key, ".staged")
			if c.Writes && visible && strings.HasPrefix(c.URL(), each.location+"/") {
				p.table(each.id.Name).await(t, 0)
			}
		}
		return s3fake.None
	})
}
