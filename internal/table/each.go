package table

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"terraform.local/sneeze/internal/store"
)

// Each calls do for 0 to n-1, several at a time, and stops at the first error.
func (l *Env) Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	// A goroutine takes many turns, because growing a new stack for the AWS SDK costs a third of a small request.
	var taken atomic.Int64
	for range min(n, max(l.Parallelism, 1)) {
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

// DeleteURLs removes the objects that are there, but for those in S3 Tables, which the service removes itself.
func (l *Env) DeleteURLs(ctx context.Context, urls []string) error {
	return l.Each(ctx, len(urls), func(ctx context.Context, i int) error {
		if store.InS3Tables(urls[i]) {
			return nil
		}
		o, err := l.Store.Stat(ctx, urls[i])
		if err == nil {
			err = l.Store.Delete(ctx, o)
		}
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		return err
	})
}
