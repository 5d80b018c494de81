package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	// commitAttempts bounds how often other writers may get in first.
	commitAttempts = 20
	// windUp is the time allowed, also after a cancellation, to learn a commit's fate and to remove unused files.
	windUp = time.Minute
)

// apply commits a change, taking in what other writers commit meanwhile.
func (r *run) apply(ctx context.Context, begin func(context.Context) (start, error)) (outcome table.Outcome, err error) {
	for range commitAttempts {
		var at start
		if at, err = begin(ctx); err == nil {
			outcome, err = r.attempt(ctx, at)
		}
		if err != nil && !errors.Is(err, errUnsure) {
			r.out.abandon()
			outcome = table.Outcome{}
		}
		if !errors.Is(err, errOvertaken) && !r.outdated(ctx, at, err) {
			break
		}
		err = evolution.Refuse(evolution.WriterConflict, "", "Other writers committed to %s ahead of sneeze %d times running, "+
			"and nothing was changed. Apply again, with them paused if need be.", r.spec.Table, commitAttempts).Err()
	}
	outcome.Notes = append(outcome.Notes, rewrite.Finish(ctx, r.env, r.spec, err)...)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windUp)
	defer cancel()
	if left := r.out.sweep(ctx, r.env); left != nil {
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("Some files that are no part of the table were left, for Iceberg's "+
			"removal of orphan files to find: %v.", left))
	}
	if err == nil && r.backup != nil {
		r.backup.Applied = true
		if err := r.backup.Save(ctx); err != nil {
			outcome.Notes = append(outcome.Notes, fmt.Sprintf("The backup is whole, but could not be marked as applied: %v.", err))
		}
	}
	return outcome, err
}

// outdated reports whether a file went missing because the table has moved on and cleaned up.
func (r *run) outdated(ctx context.Context, at start, err error) bool {
	var refusals evolution.Refusals
	if !store.Moved(err) && (!errors.As(err, &refusals) || refusals[0].Code != evolution.UnreadableFile) || errors.Is(err, errUnsure) {
		return false
	}
	now, err := r.env.Catalog.Table(ctx, r.spec.ID)
	return err == nil && !at.creates && table.Parameter(now, pointerParameter) != table.Parameter(at.entry, pointerParameter)
}

// attempt changes nothing visible until its last step, the swap.
func (r *run) attempt(ctx context.Context, at start) (outcome table.Outcome, err error) {
	if r.first == nil {
		r.first = at.base
	}
	w, err := r.assess(ctx, at)
	if err != nil {
		return outcome, err
	}
	if err := cmp.Or(w.checkPaused().Err(), w.checkNoCommitSince(r.first.path)); err != nil {
		return outcome, err
	}
	next := at.base
	if w.changes() || w.touchesData() || w.plan.Destructive() {
		if next, outcome.Nulled, err = r.prepare(ctx, at, w); err != nil {
			return outcome, err
		}
	}
	if err := r.swap(ctx, at, next); err != nil || at.creates || next == at.base {
		return outcome, err
	}
	return outcome, r.verifySwap(ctx, at.base, next)
}

// prepare writes the data, then the backup, then the metadata. A value that does not convert thus costs no backup.
func (r *run) prepare(ctx context.Context, at start, w *work) (next *metadata, nulled map[string]int64, err error) {
	if err := r.verifyRestore(ctx); err != nil {
		return nil, nil, err
	}
	d := w.document
	d.set("last-updated-ms", max(r.env.Now().UnixMilli(), w.base.LastUpdated+1))
	d.set("properties", w.properties)
	if next, err = d.parse(); err != nil {
		return nil, nil, fmt.Errorf("drafting the metadata: %w", err)
	}
	var c change
	if w.touchesData() {
		if c, nulled, err = r.writeData(ctx, w, next); err != nil {
			return nil, nil, err
		}
	}
	if w.plan.Destructive() {
		if err := r.takeBackup(ctx, at.entry, w); err != nil {
			return nil, nil, err
		}
	}
	if w.touchesData() {
		if err := addSnapshot(ctx, snapshotWriter{env: r.env, out: r.out, m: next, like: w.base.object}, d, w.contents, c); err != nil {
			return nil, nil, err
		}
	}
	r.remember(w, next)
	next, err = r.out.putMetadata(ctx, d, w.base)
	return next, nulled, err
}

// remember puts in the table's properties what later applies need to know of this one.
func (r *run) remember(w *work, next *metadata) {
	h := &w.history
	h.Table, h.Commit = next.UUID, uuid.NewString()
	id := table.NewID(r.env.Now(), r.spec.ID)
	if r.backup != nil {
		id = r.backup.ID
	}
	var restored []evolution.RestoredField
	if w.restore != nil {
		restored = w.restore.Restored
	}
	r.env.NewRecord(r.spec, w.plan, id, restored).WriteTo(h.Parameters)
	if w.plan.Has(evolution.Truncate) {
		e := event{Backup: id, Truncated: true, Time: next.LastUpdated}
		_ = json.Unmarshal(w.document["current-snapshot-id"], &e.Snapshot) // An empty table may have none.
		h.record(e)
	}
	w.properties[historyProperty] = string(encode(h))
	w.document.set("properties", w.properties)
}

// putMetadata stores a document as the metadata that follows base.
func (o *output) putMetadata(ctx context.Context, d document, base *metadata) (*metadata, error) {
	if base.path != "" {
		limit, err := strconv.Atoi(base.Properties["write.metadata.previous-versions-max"])
		if err != nil {
			limit = 100
		}
		log := append(slices.Clone(base.Log), logEntry{base.LastUpdated, base.path})
		d.set("metadata-log", log[max(len(log)-max(limit, 1), 0):])
	}
	m, err := d.parse()
	if err != nil {
		return nil, fmt.Errorf("drafting the metadata: %w", err)
	}
	m.path = fmt.Sprintf("%s/%05d-%s.metadata.json", m.folder("metadata"), generation(base.path)+1, uuid.NewString())
	m.object, err = o.put(ctx, m.path, base.object, encode(d))
	return m, err
}
