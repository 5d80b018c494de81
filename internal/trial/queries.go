package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// reply is what Athena said to one query.
type reply struct {
	sql     string
	rows    string
	failure *queryError
	took    time.Duration
}

func (t *trial) ask(ctx context.Context, of trialTable, q query) (reply, error) {
	r := reply{sql: fmt.Sprintf(q.sql, of.sqlName())}
	began := time.Now()
	rows, err := t.athena.query(ctx, r.sql)
	r.rows, r.took = rows, time.Since(began)
	if errors.As(err, &r.failure) {
		return r, nil
	}
	return r, err
}

// queryUntil runs the step's queries in turn, without pause, until the apply has ended.
func (t *trial) queryUntil(ctx context.Context, applied <-chan struct{}, r *result) error {
	for n := 0; ; n++ {
		index := n % len(r.step.queries)
		q := r.step.queries[index]
		atStart, err := stateOf(ctx, t.catalog, r.table)
		if err != nil {
			return err
		}
		got, err := t.ask(ctx, r.table, q)
		if err != nil {
			return err
		}
		atEnd, err := stateOf(ctx, t.catalog, r.table)
		if err != nil {
			return err
		}
		r.judge(got, expectation{answers: []string{q.before, q.after}, mayFail: mayFail(r.table, r.step, index)})
		if atStart == atEnd {
			r.judgeState(atStart, index, got)
		}
		select {
		case <-applied:
			return nil
		default:
		}
	}
}

func (t *trial) queryAfterApply(ctx context.Context, r *result) error {
	for _, q := range r.step.queries {
		got, err := t.ask(ctx, r.table, q)
		if err != nil {
			return err
		}
		r.judge(got, expectation{answers: []string{q.after}, mayFail: q.after == noColumn})
	}
	r.finished = true
	return nil
}

// mayFail says whether docs/guides/live-tables.md lets a step's query fail during the apply.
func mayFail(of trialTable, s step, index int) bool {
	q := s.queries[index]
	switch {
	case q.before == noColumn || q.after == noColumn:
		return true
	case of.format == table.Iceberg:
		return false
	case of.format == table.Delta:
		return s.effect == retypes // Until the new checkpoint is written.
	case s.effect == addsOrDrops:
		return true // It can open a file just as that is replaced.
	}
	return of.partitioned && (s.effect == changesRows || index > 0) // The fence.
}

// state is how Glue shows a Parquet table during a migration.
type state int

const (
	ordinary state = iota
	stagedPartitions
	stagedTable
	fencedColumn
	fencedTable
)

func stateOf(ctx context.Context, c catalog.Catalog, of trialTable) (state, error) {
	if of.format != table.Parquet {
		return ordinary, nil
	}
	entry, err := c.Table(ctx, of.id)
	if err != nil {
		return ordinary, err
	}
	isStaged := func(s catalog.Storage) bool { return strings.HasPrefix(s.Location, of.location+"/_sneeze/") }
	switch {
	case strings.HasPrefix(entry.Storage.Serde.Library, table.FencedClassPrefix):
		return fencedTable, nil
	case entry.Parameters[table.ParameterPrefix+"fence"] != "":
		return fencedColumn, nil
	case !of.partitioned && isStaged(entry.Storage):
		return stagedTable, nil
	case !of.partitioned:
		return ordinary, nil
	}
	partitions, err := c.Partitions(ctx, of.id)
	if err != nil || len(partitions) == 0 {
		return ordinary, err
	}
	for _, p := range partitions {
		if !isStaged(p.Storage) {
			return ordinary, nil
		}
	}
	return stagedPartitions, nil
}
