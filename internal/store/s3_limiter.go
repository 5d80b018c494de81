package store

import (
	"context"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/semaphore"
)

// limiter bounds the requests in flight, as TCP bounds its packets. The limit doubles with each round of replies until
// the server first throttles. It halves then, and from there on grows by one a round.
type limiter struct {
	start, ceiling int

	mu    sync.Mutex
	limit int
	// all has a slot for each request. Bulk has at least one fewer, so that a lease is renewed on time while copies
	// that take minutes fill the rest, and it never grows past the start, since those wait for bandwidth.
	all, bulk slots
	cuts      int // How often the limit has been halved.
	replies   int // Since the limit last changed.
}

// lowestLimit leaves one slot beside a bulk request.
const lowestLimit = 2

func newLimiter(start, ceiling int) *limiter {
	l := &limiter{start: start, ceiling: ceiling, all: newSlots(ceiling), bulk: newSlots(start)}
	l.setLimit(start)
	return l
}

func (l *limiter) setLimit(limit int) {
	l.limit, l.replies = limit, 0
	l.all.resize(limit)
	l.bulk.resize(max(min(limit, l.start)-1, 1))
}

// acquire waits for room for a request that moves about size bytes.
func (l *limiter) acquire(ctx context.Context, size int64) (release func(), err error) {
	if size < bulkSize {
		return l.take(ctx, &l.all)
	}
	releaseBulk, err := l.take(ctx, &l.bulk)
	if err != nil {
		return nil, err
	}
	releaseSlot, err := l.take(ctx, &l.all)
	if err != nil {
		releaseBulk()
		return nil, err
	}
	return func() { releaseSlot(); releaseBulk() }, nil
}

func (l *limiter) take(ctx context.Context, s *slots) (release func(), err error) {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.taken++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		s.taken--
		s.add()
	}, nil
}

func (l *limiter) cutsSoFar() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cuts
}

// noteReply passes over a request that was sent before the last cut, which says nothing of the present limit.
func (l *limiter) noteReply(status, cutsWhenSent int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case cutsWhenSent != l.cuts:
	case status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests:
		l.cuts++
		l.setLimit(min(max(l.limit/2, lowestLimit), l.limit))
	case l.limit < l.ceiling && 2*l.all.taken > l.limit: // A limit that is not in use has not been tried.
		l.replies++
		if l.cuts == 0 || l.replies >= l.limit {
			l.setLimit(l.limit + 1)
		}
	}
}

// slots is a semaphore whose size can change. The limiter's lock guards its counts.
type slots struct {
	free        *semaphore.Weighted
	size, taken int
	excess      int // Slots that are in use, and that go when they are released.
}

func newSlots(most int) slots { return slots{free: semaphore.NewWeighted(int64(most)), size: most} }

func (s *slots) resize(size int) {
	for ; s.size < size; s.size++ {
		s.add()
	}
	for ; s.size > size; s.size-- {
		if !s.free.TryAcquire(1) {
			s.excess++
		}
	}
}

func (s *slots) add() {
	if s.excess > 0 {
		s.excess--
		return
	}
	s.free.Release(1)
}

// watchedClient shows the limiter the reply to every attempt, those that the SDK retries included.
type watchedClient struct {
	s3.HTTPClient
	limiter *limiter
}

func (c watchedClient) Do(request *http.Request) (*http.Response, error) {
	cuts := c.limiter.cutsSoFar()
	reply, err := c.HTTPClient.Do(request)
	if err == nil {
		c.limiter.noteReply(reply.StatusCode, cuts)
	}
	return reply, err
}
