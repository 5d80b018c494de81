package hudi

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// The commit and the update of the entry are two writes. In between, an engine that takes its types from the catalog
// would misread the new files, so the entry is fenced. To keep that short, the job writes its files first, says that it
// is ready, and commits only once it has a permit. There is a permit only while the entry is fenced, or after the commit.
const (
	readySuffix  = ".ready"
	permitSuffix = ".permit"
	// permitWait, beyond reader_grace, is how long a job waits for an apply to join it before it rolls its work back.
	permitWait = 30 * time.Minute
)

// setEntry keeps an entry as it is without its fence.
func (t *hudiTable) setEntry(entry catalog.Table) {
	t.entry, t.fenced = entry, table.IsFenced(entry)
	if t.fenced {
		t.entry = entry.Clone()
		table.Unfence(&t.entry)
	}
}

// needsFence reports whether the entry's columns or row counts would be wrong for the commit's files.
func (d *draft) needsFence(c *table.Changeset) bool {
	if !c.TouchesData() || !inCatalog(d.entry) {
		return false
	}
	target := d.plan.Target.Columns
	changes := func(listed schema.Field) bool {
		i := target.Index(listed.Name)
		return i < 0 || !agree(schema.Fields{listed}, target[i:i+1])
	}
	return table.ChangesRows(d.plan) || d.plan.Has(evolution.Renamed) ||
		slices.ContainsFunc(without(table.Fields(d.entry.Storage.Columns), metaFields), changes)
}

// waitAndPermit is run.Wait for the job at a URL, which it gives a permit when it asks for one.
func (d *draft) waitAndPermit(ctx context.Context, run spark.Run, url string) error {
	for {
		limited, cancel := context.WithTimeout(ctx, d.Poll)
		err := run.Wait(limited)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
		_, err = d.env.Store.Stat(ctx, url+readySuffix)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err == nil {
			err = d.permit(ctx, url)
		}
		if err != nil {
			return err
		}
		return run.Wait(ctx)
	}
}

// permit fences the entry, waits for the queries that began before that, since engines list files as they go, and then
// lets the job commit. It can be repeated.
func (d *draft) permit(ctx context.Context, url string) error {
	if _, err := d.env.Store.Stat(ctx, url+permitSuffix); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if inCatalog(d.entry) {
		archive := d.archiving()
		d.fenced = true
		err := d.env.Edit(ctx, d.spec.ID, archive, func(entry *catalog.Table) error {
			table.Fence(entry)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if grace := d.spec.Policy.ReaderGrace; grace > 0 {
		d.env.Log(ctx, "Fenced the table, and waiting for running queries", map[string]any{"table": d.spec.Table})
		if err := d.Timing.Sleep(ctx, grace); err != nil {
			return err
		}
	}
	_, err := store.PutOnce(ctx, d.env.Store, store.Target{URL: url + permitSuffix}, nil)
	return err
}

// liftFence follows a job that has ended with no commit. While that job's instant is on the timeline the fence stays,
// since a job can outlive the command that started it. The permit goes first.
func (d *draft) liftFence(ctx context.Context) error {
	j := d.lease.Body()
	if j.ID == "" || !inCatalog(d.entry) || len(d.listing.abandoned()) > 0 {
		return nil
	}
	if err := d.env.DeleteURLs(ctx, []string{j.jobURL(d.listing.Location) + permitSuffix}); err != nil {
		return err
	}
	err := d.env.Edit(ctx, d.spec.ID, table.SkipArchive, func(entry *catalog.Table) error {
		table.Unfence(entry)
		return nil
	})
	if err == nil {
		d.fenced = false
	}
	return err
}

// archiving keeps fenced entries out of the table's history.
func (t *hudiTable) archiving() table.Archiving {
	if t.fenced {
		return table.SkipArchive
	}
	return table.Archive
}
