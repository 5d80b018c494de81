package hive_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// atWrite runs something once, just before the nth write. It reports whether that has happened.
func atWrite(n int, do func()) (faults.Hook, func() bool) {
	var writes atomic.Int64
	return func(c faults.Call) error {
		if c.Writes && !c.After && writes.Add(1) == int64(n+1) {
			do()
		}
		return nil
	}, func() bool { return writes.Load() > int64(n) }
}

// The first apply is held at each write in turn. It is alive, so its journal changes while the second watches.
func TestSecondApplyIsRefused(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[0], shapes[1])
	refused := 0
	for n := 0; ; n++ {
		l := start.Clone(t)
		held, watching, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
		release := sync.OnceFunc(func() { close(watching) })
		hook, reached := atWrite(n, func() { close(held); <-watching })
		var firstErr error
		go func() {
			defer close(done)
			_, firstErr = l.Process(hook).Apply(t.Context(), s.to)
		}()
		select {
		case <-held:
		case <-done:
		}
		second := l.Process(nil)
		second.Hive.Timing.Sleep = func(context.Context, time.Duration) error { release(); <-done; return nil }
		_, secondErr := second.Apply(t.Context(), s.to)
		release()
		<-done
		for _, err := range []error{firstErr, secondErr} {
			if codes := lakekit.Codes(err); slices.Contains(codes, evolution.TableBusy) {
				refused++
			} else if err != nil && !slices.Contains(codes, evolution.StalePlan) {
				t.Fatalf("write %d: %v", n, err)
			}
		}
		if firstErr != nil && secondErr != nil {
			t.Fatalf("write %d: neither apply succeeded: %v; %v", n, firstErr, secondErr)
		}
		l.WantSettled(s.to)
		s.wantDone(l)
		if !reached() {
			break
		}
	}
	if refused < 10 {
		t.Fatalf("only %d applies were refused", refused)
	}
}

func TestAppliesStartedTogether(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[2], shapes[1])
	for range 30 {
		l := start.Clone(t)
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				p := l.Process(nil)
				p.Hive.Timing.Sleep = func(context.Context, time.Duration) error { return errors.New("would wait") }
				_, _ = p.Apply(t.Context(), s.to)
			})
		}
		both.Wait()
		s.wantWhole(l)
		l.Apply(s.to)
		l.WantRows(rows(s.after, 1, 2, 3)...)
	}
}

// The first apply stalls with a write on its way, another takes over and finishes, rows arrive, and the first wakes.
func TestStalledApplyWakes(t *testing.T) {
	eachStory(t, func(t *testing.T, start *lakekit.Lake, s story) {
		for n := 0; ; n++ {
			l := start.Clone(labelled{t, fmt.Sprint("stall at write ", n)})
			const term = 30 * time.Millisecond
			var asleep sync.Mutex // Holds the heartbeat too.
			stall, reached := atWrite(n, func() {
				_, err := l.Process(nil).Apply(t.Context(), s.to)
				l.Must(err)
				s.wantDone(l)
				time.Sleep(term / 3)
			})
			p := l.Process(func(c faults.Call) error {
				asleep.Lock()
				defer asleep.Unlock()
				return stall(c)
			})
			p.Parallelism, p.Hive.Timing.Term = 1, term
			_, _ = p.Apply(t.Context(), s.to)
			if !reached() {
				return
			}
			l.Apply(s.to)
			l.WantRows(rows(s.after, 1, 2, 3)...)
		}
	})
}

func TestInterruptStopsAtASafePoint(t *testing.T) {
	start := lakekit.New(t)
	s := newStory(start, changes[0], shapes[1])
	for n := 2; ; n++ {
		l := start.Clone(t)
		ctx, interrupt := context.WithCancel(t.Context())
		hook, reached := atWrite(n, interrupt)
		_, err := l.Process(hook).Apply(ctx, s.to)
		if interrupt(); !reached() {
			return
		}
		if err != nil && len(l.Leftovers()) > 0 && (!errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "Apply again")) {
			t.Fatalf("write %d: %v", n, err)
		}
		s.wantResumable(l)
		l.Apply(s.to)
		s.wantDone(l)
	}
}

func TestInterruptGivesUpTheLease(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	hook, _ := atWrite(3, interrupt)
	if _, err := l.Process(hook).Apply(ctx, s.to); err == nil || !strings.Contains(err.Error(), "Nothing that readers see has changed") {
		t.Fatalf("got %v", err)
	}
	next := l.Process(nil)
	next.Hive.Timing.Sleep = func(context.Context, time.Duration) error { return errors.New("waited for the lease") }
	_, err := next.Apply(t.Context(), s.to)
	l.Must(err)
	s.wantDone(l)
}
