package splice

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// These budgets are shared by all the calls in a process, and leave room for the garbage collector within 256 MiB.
// Whoever needs several takes them in this order, and taskMemory is given back without waiting for any, so calls
// cannot hold each other up for good.
var (
	footerMemory     = newBudget(16 << 20)
	windowMemory     = newBudget(12 << 20)
	dictionaryMemory = newBudget(20 << 20)
	taskMemory       = newBudget(32 << 20)
	// computeMemory is taken by itself, and given back without waiting for any other.
	computeMemory = newBudget(64 << 20)
)

type budget struct {
	free *semaphore.Weighted
	size int
}

func newBudget(size int) *budget { return &budget{semaphore.NewWeighted(int64(size)), size} }

// share is a part of a budget. The zero value holds nothing.
type share struct {
	of   *budget
	size int
}

// take waits for memory. What needs more than the whole budget gets it all, and so runs alone.
func (b *budget) take(ctx context.Context, size int) (share, error) {
	size = min(size, b.size)
	if err := b.free.Acquire(ctx, int64(size)); err != nil {
		return share{}, err
	}
	return share{b, size}, nil
}

// shrink gives back all but size.
func (s *share) shrink(size int) {
	if size < s.size {
		s.of.free.Release(int64(s.size - size))
		s.size = size
	}
}

func (s *share) release() { s.shrink(0) }
