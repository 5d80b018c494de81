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

var errUnknown = errors.New("the commit may or may not have been made; either way the table is whole, and applying again is safe")

const (
	swapTries = 4
	swapPause = 50 * time.Millisecond
	// maxVerifyWait covers another writer's time from reading the entry to replacing it, retries included.
	maxVerifyWait = 10 * time.Second
)

// entryFor gives the catalog's entry for new metadata. iceberg-go's Glue catalog is not used, since it drops the owner
// and most of the storage descriptor.
func (d *draft) entryFor(m *metadata) catalog.Table {
	entry := withMetadata(d.entry, m)
	if table.ChangesRows(d.plan) {
		table.DeleteRowCounts(entry.Parameters)
	}
	table.Decorate(&entry, d.spec)
	entry.Storage.Columns = columns(m.schema.Fields, entry.Storage.Columns) // Comments there are cut to fit.
	return entry
}

// swap is the commit. A request that failed may have taken effect, and still may for as long as the entry has the
// version that it named. So the same request is sent again, and the new files are given up only once that has moved.
func (d *draft) swap(ctx context.Context, next *metadata) (err error) {
	entry := d.entryFor(next)
	if !d.unregistered && reflect.DeepEqual(entry, d.entry) {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	for try := range swapTries {
		time.Sleep(swapPause * time.Duration(try*try))
		if d.unregistered {
			err = d.env.Catalog.CreateTable(ctx, entry, nil)
		} else {
			err = d.env.Catalog.UpdateTable(ctx, entry, next.SchemaID != d.base.SchemaID)
		}
		if err == nil {
			return nil
		}
		now, unread := d.env.Catalog.Table(ctx, d.spec.ID)
		switch absent := errors.Is(unread, catalog.ErrNotFound); {
		case unread != nil && !absent, absent && !d.unregistered:
			return unknownOutcome(err)
		case !absent && (d.unregistered || now.Version != d.entry.Version):
			return d.resolveCommit(ctx, now, next, err)
		case try == 0 && (errors.Is(err, catalog.ErrDenied) || errors.Is(err, catalog.ErrNoDatabase) || errors.Is(err, catalog.ErrRejected)):
			return err
		}
	}
	return unknownOutcome(err)
}

// verifySwap waits, and checks that the commit still stands. Iceberg's Glue catalog sends no version when it has a lock
// manager, so a writer that read the entry just before the swap can replace it just after. The error is then
// table.ErrConflict. After any other error the table may name the new files, so they must stay.
func (d *draft) verifySwap(ctx context.Context, next *metadata) error {
	if wait := d.verifyWait(); wait > 0 {
		if err := d.Sleep(ctx, wait); err != nil {
			return unknownOutcome(err)
		}
	}
	now, err := d.env.Catalog.Table(ctx, d.spec.ID)
	if err != nil {
		return unknownOutcome(err)
	}
	if table.Parameter(now, pointerParameter) == next.path {
		return nil
	}
	current, err := d.live.load(ctx, now)
	switch {
	case err != nil:
		return unknownOutcome(err)
	case current.history.Commit == next.history.Commit, current.follows(next):
		return nil
	case current.path == d.base.path, current.follows(d.base):
		return table.ErrConflict
	}
	return unknownOutcome(fmt.Errorf("%s has moved on to %s, whose log is too short to show this commit", d.spec.ID, current.path))
}

func (d *draft) verifyWait() time.Duration { return min(d.spec.Policy.ReaderGrace, maxVerifyWait) }

func unknownOutcome(cause error) error { return fmt.Errorf("%w (%w)", cause, errUnknown) }

// resolveCommit finds out whether an entry that has moved on did so through this commit. Others may have committed on top.
func (d *draft) resolveCommit(ctx context.Context, now catalog.Table, next *metadata, cause error) error {
	if next == d.base || table.Parameter(now, pointerParameter) == "" {
		return table.ErrConflict // There is nothing new to lose, and the next attempt finds out what is left to do.
	}
	current, err := d.live.load(ctx, now)
	switch {
	case err != nil:
		return unknownOutcome(cause)
	case current.history.Commit == next.history.Commit, current.follows(next):
		return nil
	case current.UUID == next.UUID && current.history.Commit != d.base.history.Commit && !current.follows(d.base):
		return unknownOutcome(cause) // Another apply has committed, and the log is too short to show on top of what.
	}
	return table.ErrConflict
}

// follows reports whether the log of earlier metadata files, of which a table keeps only so many, names one.
func (m *metadata) follows(earlier *metadata) bool {
	return slices.ContainsFunc(m.Log, func(e logEntry) bool { return e.File == earlier.path })
}
