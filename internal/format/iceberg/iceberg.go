// Package iceberg evolves Apache Iceberg tables. Every change is one commit: new files and a new metadata file are
// written beside the old ones, and then the catalog's pointer is swapped, on condition that it has not moved.
//
// iceberg-go reads and writes the manifests. The metadata file is edited as JSON, so that whatever sneeze does not
// know of goes back as it came.
package iceberg

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Format implements table.Format.
type Format struct {
	env *table.Env
	// Sleep waits before a commit is read back.
	Sleep func(context.Context, time.Duration) error
}

// New returns the Iceberg format.
func New(env *table.Env) *Format { return &Format{env: env, Sleep: lease.Sleep} }

func (f *Format) live() *source {
	return &source{env: f.env, reader: reader{f.env.Store, locate}}
}

func locate(path string) (string, error) {
	url, err := store.Clean(path)
	if err != nil {
		return "", unsupported("The table names a file that sneeze cannot reach: %v.", err)
	}
	return url, nil
}

// Check implements table.Format.
func (f *Format) Check(ctx context.Context, s table.Spec, entry *catalog.Table, p evolution.Plan) (table.Estimate, error) {
	r := f.newRun(s)
	var (
		at  start
		err error
	)
	if entry == nil {
		at, err = r.previewCreate(ctx, p)
	} else {
		at = start{entry: *entry, plan: p}
		at.base, err = r.live.load(ctx, *entry)
	}
	if err != nil {
		return table.Estimate{}, err
	}
	w, err := r.assess(ctx, at)
	if err != nil {
		return table.Estimate{}, err
	}
	estimate := w.estimate()
	if entry == nil && at.base.path != "" {
		estimate.Changes = at.plan.Changes
	}
	notes, err := r.checkValues(ctx, w.tasks)
	estimate.Notes = slices.Concat(f.env.ExecutionNote(estimate), estimate.Notes, notes)
	var badValues evolution.Refusals
	if err != nil && !errors.As(err, &badValues) {
		return estimate, err
	}
	return estimate, slices.Concat(badValues, w.checkPaused()).Err()
}

// Create implements table.Format.
func (f *Format) Create(ctx context.Context, s table.Spec, p evolution.Plan) (table.Outcome, error) {
	r := f.newRun(s)
	outcome, err := r.apply(ctx, func(ctx context.Context) (start, error) { return r.resumeCreate(ctx, p) })
	if err != nil {
		return outcome, err
	}
	return outcome, r.live.removePointer(ctx, s.Location)
}

// Update implements table.Format.
func (f *Format) Update(ctx context.Context, s table.Spec, planned evolution.Plan) (table.Outcome, error) {
	r := f.newRun(s)
	var seen []byte
	return r.apply(ctx, func(ctx context.Context) (at start, err error) {
		if at.entry, err = f.env.Catalog.Table(ctx, s.ID); err != nil {
			return at, err
		}
		if at.base, err = r.live.load(ctx, at.entry); err != nil {
			return at, err
		}
		now, err := r.live.observe(ctx, s, at.entry, at.base, seen)
		if err != nil {
			return at, err
		}
		seen = now.FooterCache
		at.plan, err = planned.Confirm(s.Spec, now.Observed)
		return at, err
	})
}
