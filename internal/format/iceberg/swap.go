package iceberg

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

var (
	// errOvertaken means that the swap has not happened, and never can.
	errOvertaken = errors.New("another writer committed first")
	errUnsure    = errors.New("the commit may or may not have been made; either way the table is whole, and applying again is safe")
)

const (
	swapTries = 4
	swapPause = 50 * time.Millisecond
	// maxVerifyWait covers another writer's time from reading the entry to replacing it, retries included.
	maxVerifyWait = 10 * time.Second
)

// entry gives the catalog's entry for new metadata.
func (r *run) entry(at start, m *metadata) catalog.Table {
	entry := point(at.entry, m)
	table.Decorate(&entry, r.spec)
	entry.Storage.Columns = columns(m.schema.Fields, entry.Storage.Columns) // Comments there are cut to fit.
	return entry
}

// swap is the commit. A request that failed may have taken effect, and still may for as long as the entry has the
// version that it named. So the same request is sent again, and the new files are given up only once that has moved.
func (r *run) swap(ctx context.Context, at start, next *metadata) (err error) {
	entry := r.entry(at, next)
	if !at.creates && reflect.DeepEqual(entry, at.entry) {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windUp)
	defer cancel()
	for try := range swapTries {
		time.Sleep(swapPause * time.Duration(try*try))
		if at.creates {
			err = r.env.Catalog.CreateTable(ctx, entry, nil)
		} else {
			err = r.env.Catalog.UpdateTable(ctx, entry, next.SchemaID != at.base.SchemaID)
		}
		if err == nil {
			return nil
		}
		now, unread := r.env.Catalog.Table(ctx, r.spec.ID)
		switch absent := errors.Is(unread, catalog.ErrNotFound); {
		case unread != nil && !absent, absent && !at.creates:
			return unsure(err)
		case !absent && (at.creates || now.Version != at.entry.Version):
			return r.settle(ctx, now, at.base, next, err)
		case try == 0 && (errors.Is(err, catalog.ErrDenied) || errors.Is(err, catalog.ErrNoDatabase)):
			return err
		}
	}
	return unsure(err)
}

// verifySwap waits, and checks that the commit still stands. Iceberg's Glue catalog sends no version when it has a lock
// manager, so a writer that read the entry just before the swap can replace it just after. The error is then
// errOvertaken. After any other error the table may name the new files, so they must stay.
func (r *run) verifySwap(ctx context.Context, base, next *metadata) error {
	if wait := min(r.spec.Policy.ReaderGrace, maxVerifyWait); wait > 0 {
		if err := r.sleep(ctx, wait); err != nil {
			return unsure(err)
		}
	}
	now, err := r.env.Catalog.Table(ctx, r.spec.ID)
	if err != nil {
		return unsure(err)
	}
	if table.Parameter(now, pointerParameter) == next.path {
		return nil
	}
	current, err := r.live.load(ctx, now)
	switch {
	case err != nil:
		return unsure(err)
	case current.history.Commit == next.history.Commit, current.follows(next):
		return nil
	case current.path == base.path, current.follows(base):
		return errOvertaken
	}
	return unsure(fmt.Errorf("%s has moved on to %s, whose log is too short to show this commit", r.spec.ID, current.path))
}

func unsure(cause error) error { return fmt.Errorf("%w (%w)", cause, errUnsure) }

// settle finds out whether an entry that has moved on did so through this commit. Others may have committed on top.
func (r *run) settle(ctx context.Context, now catalog.Table, base, next *metadata, cause error) error {
	if next == base || table.Parameter(now, pointerParameter) == "" {
		return errOvertaken // There is nothing new to lose, and the next attempt finds out what is left to do.
	}
	current, err := r.live.load(ctx, now)
	switch {
	case err != nil:
		return unsure(cause)
	case current.history.Commit == next.history.Commit, current.follows(next):
		return nil
	case current.UUID == next.UUID && current.history.Commit != base.history.Commit && !current.follows(base):
		return unsure(cause) // Another apply has committed, and the log is too short to show on top of what.
	}
	return errOvertaken
}

// follows reports whether the log of earlier metadata files, of which a table keeps only so many, names one.
func (m *metadata) follows(earlier *metadata) bool {
	return slices.ContainsFunc(m.Log, func(e logEntry) bool { return e.File == earlier.path })
}
