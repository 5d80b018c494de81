// Package lease lets one process at a time own a small JSON document in a store. It compares no two clocks: a
// document changes hands when it was given up, or when the taker has itself watched it stay unchanged for a whole term.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"terraform.local/sneeze/internal/store"
)

// Errors that callers branch on.
var (
	ErrHeld    = errors.New("another process holds the lease")
	ErrLost    = errors.New("another process has taken over")
	ErrDamaged = errors.New("the document is not what sneeze wrote")
)

// MaxBytes bounds what is read from storage.
const MaxBytes = 64 << 20

// Timing is how long a lease lasts, and how to wait.
type Timing struct {
	Term  time.Duration
	Sleep func(context.Context, time.Duration) error
}

// Sleep waits on the real clock.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

type document[T any] struct {
	Holder string `json:"holder"` // Empty once it is given up.
	Beat   int64  `json:"beat"`   // Makes every write differ from the last.
	Body   T      `json:"body"`
}

// Lease is a document that this process owns. It is renewed in the background until Release or Remove.
type Lease[T any] struct {
	store store.Store
	term  time.Duration
	stop  context.CancelFunc

	mu      sync.Mutex
	doc     document[T]
	object  store.Object
	renewed time.Time // When the last write that succeeded was started.
	ended   error
}

// Read returns the body without taking it.
func Read[T any](ctx context.Context, s store.Store, url string) (T, error) {
	doc, _, err := read[T](ctx, s, url)
	return doc.Body, err
}

func read[T any](ctx context.Context, s store.Store, url string) (doc document[T], o store.Object, err error) {
	data, o, err := s.Get(ctx, url, MaxBytes)
	if errors.Is(err, store.ErrTooLarge) || err == nil && json.Unmarshal(data, &doc) != nil {
		err = ErrDamaged
	}
	return doc, o, err
}

// Acquire takes over the document at url, or creates it with the given body if there is none.
func Acquire[T any](ctx context.Context, s store.Store, url string, timing Timing, otherwise T) (*Lease[T], error) {
	doc, object, err := read[T](ctx, s, url)
	switch {
	case errors.Is(err, store.ErrNotFound):
		doc, object, err = document[T]{Body: otherwise}, store.Object{URL: url}, nil
	case err == nil && doc.Holder != "":
		err = timing.Sleep(ctx, timing.Term) // The conditional write below is what finds it unchanged.
	}
	if err != nil {
		return nil, err
	}
	doc.Holder = rand.Text()
	l := &Lease[T]{store: s, term: timing.Term, doc: doc, object: object}
	if err := l.write(ctx, doc); errors.Is(err, ErrLost) {
		return nil, ErrHeld
	} else if err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		for Sleep(ctx, l.term/6) == nil {
			_ = l.Check(ctx) // The owner meets any lasting failure in its own Check.
		}
	}()
	return l, nil
}

// Body is what was last saved.
func (l *Lease[T]) Body() T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.doc.Body
}

// Check succeeds only if at least two thirds of a term are left. Call it before every write that the lease guards.
func (l *Lease[T]) Check(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stops while a machine is suspended, so the wall clock is asked too.
	if l.ended != nil || max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) < l.term/3 {
		return l.ended
	}
	return l.write(ctx, l.doc)
}

// Save stores a new body, and renews the lease. After an error either body may be stored, and the lease is over.
func (l *Lease[T]) Save(ctx context.Context, body T) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	doc := l.doc
	doc.Body = body
	if err := l.write(ctx, doc); err != nil {
		l.ended = err // A renewal must not put the old body back.
	}
	return l.ended
}

// Release lets the next process take over at once. If it fails, that process waits a term instead.
func (l *Lease[T]) Release(ctx context.Context) {
	l.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.term)
	defer cancel()
	doc := l.doc
	doc.Holder = ""
	_ = l.write(ctx, doc)
	l.ended = ErrLost
}

// Remove deletes the document.
func (l *Lease[T]) Remove(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stop()
	if l.ended != nil {
		return l.ended
	}
	if err := l.store.Delete(ctx, l.object); err != nil {
		return err
	}
	l.ended = ErrLost
	return nil
}

// write looks again after a failed condition, since an earlier write of its own may have landed unacknowledged.
func (l *Lease[T]) write(ctx context.Context, doc document[T]) error {
	if l.ended != nil {
		return l.ended
	}
	l.doc.Beat++
	doc.Beat = l.doc.Beat
	data, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	start := time.Now()
	object, err := store.Put(ctx, l.store, store.Target{URL: l.object.URL, Replace: l.object.Version}, data)
	if errors.Is(err, store.ErrChanged) {
		var found document[T]
		found, object, err = read[T](ctx, l.store, l.object.URL)
		switch {
		case errors.Is(err, store.ErrNotFound) || err == nil && found.Holder != l.doc.Holder:
			l.ended = ErrLost
			return l.ended
		case err == nil && found.Beat != doc.Beat:
			l.object = object
			return l.write(ctx, doc)
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", l.object.URL, err)
	}
	l.doc, l.object, l.renewed = doc, object, start
	return nil
}
