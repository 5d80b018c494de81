package table

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each calls do for 0 to n-1, several at a time, and stops at the first error.
func (l *Env) Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	return each(ctx, n, l.Parallelism, do)
}

// turnsAWorker is how many calls make a worker beyond the Parallelism worth its stack.
const turnsAWorker = 16

// EachRequest is Each for calls that mostly wait for small requests, and that hold little memory or take it from a
// budget. It has enough under way for the store to find out how many requests its server takes.
func (l *Env) EachRequest(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	return each(ctx, n, max(min(n/turnsAWorker, l.MaxRequests), l.Parallelism), do)
}

func each(ctx context.Context, n, workers int, do func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	// A goroutine takes many turns, because growing a new stack for the AWS SDK costs a third of a small request.
	var taken atomic.Int64
	for range min(n, max(workers, 1)) {
		group.Go(func() error {
			for i := int(taken.Add(1)) - 1; i < n && inner.Err() == nil; i = int(taken.Add(1)) - 1 {
				if err := do(inner, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// EachWrite is Each for calls that write files which a failure must remove. An error lets those under way finish,
// since a request that is cancelled may still arrive after its file has been looked for.
func (l *Env) EachWrite(ctx context.Context, n int, do func(i int) error) error {
	return l.Each(ctx, n, func(_ context.Context, i int) error { return do(i) })
}
