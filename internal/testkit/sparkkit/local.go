// Package sparkkit gives tests something to run Spark jobs on: goroutines, or a real Spark with two executors.
package sparkkit

import (
	"context"
	"os"
	"strconv"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
)

const release = "test"

// Local is a spark.Launcher that runs the real worker in this process. Its runs outlive whoever started them.
type Local struct {
	// Script stands for Spark's scheduler. The default makes one attempt at each shard, and fails if any does.
	Script func(ctx context.Context, job Job) error

	t       testing.TB
	store   store.Store
	mu      sync.Mutex
	runs    map[string]*run
	started int
}

// Job is a run as its Script sees it.
type Job struct {
	Shards int
	order  string
	store  store.Store
}

// NewLocal returns a launcher whose executors reach a store.
func NewLocal(t testing.TB, s store.Store) *Local {
	return &Local{Script: Once, t: t, store: s, runs: map[string]*run{}}
}

// Cluster is a spark block that sends every rewrite to l.
func (l *Local) Cluster() *spark.Cluster {
	self, err := os.Executable()
	if err != nil {
		l.t.Fatal(err)
	}
	return &spark.Cluster{Launcher: l, Worker: self, Release: release}
}

// Once is the default Script.
func Once(ctx context.Context, job Job) error {
	for n := range job.Shards {
		if err := job.Attempt(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// Attempt runs the worker on one shard.
func (j Job) Attempt(ctx context.Context, shard int) error {
	worker := rewrite.Worker{Release: release, Connect: func(spark.S3) store.Store { return j.store }}
	return worker.Run(ctx, j.Args(shard))
}

// Args are the worker's arguments for one shard.
func (j Job) Args(shard int) []string { return []string{j.order, strconv.Itoa(shard)} }

// Through returns the job as an executor with another store has it, such as one with faults.
func (j Job) Through(s store.Store) Job {
	j.store = s
	return j
}

// Hold has the next run cancel the context that it returns after one shard, and then wait. Release is a Log for the
// next apply, and lets the run go on once that apply is waiting for it.
func (l *Local) Hold(ctx context.Context) (interrupted context.Context, release func(context.Context, string, map[string]any)) {
	interrupted, cancel := context.WithCancel(ctx)
	l.t.Cleanup(cancel)
	held := make(chan struct{})
	l.Script = func(ctx context.Context, job Job) error {
		l.Script = Once
		err := job.Attempt(ctx, 0)
		cancel()
		select {
		case <-held:
		case <-ctx.Done():
		}
		for n := 1; n < job.Shards && err == nil; n++ {
			err = job.Attempt(ctx, n)
		}
		return err
	}
	open := sync.OnceFunc(func() { close(held) })
	return interrupted, func(_ context.Context, message string, _ map[string]any) {
		if message == "Waiting for Spark" {
			open()
		}
	}
}

// Started counts the runs so far.
func (l *Local) Started() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.started
}

func (*Local) String() string { return "a test's Spark" }

// Find implements spark.Launcher.
func (l *Local) Find(_ context.Context, id string) (spark.Run, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.runs[id]; r != nil {
		return r, nil
	}
	return nil, nil
}

// Start implements spark.Launcher.
func (l *Local) Start(_ context.Context, job spark.Job) (spark.Run, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.runs[job.ID]; r != nil {
		return r, nil
	}
	shards, err := strconv.Atoi(job.Args[spark.ShardsArg])
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(l.t.Context())
	r, script := &run{stop: stop, ended: make(chan struct{})}, l.Script
	l.runs[job.ID] = r
	l.started++
	go func() {
		defer close(r.ended)
		defer stop()
		r.err = script(ctx, Job{Shards: shards, order: job.Args[spark.OrderArg], store: l.store})
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.runs, job.ID)
	}()
	return r, nil
}

type run struct {
	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

func (*run) String() string { return "a test's run" }

func (r *run) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.ended:
	}
	if r.err != nil {
		return &spark.Failure{Run: r.String(), State: "FAILED", Detail: r.err.Error()}
	}
	return nil
}

func (r *run) Stop(context.Context) error {
	r.stop()
	<-r.ended
	return nil
}
