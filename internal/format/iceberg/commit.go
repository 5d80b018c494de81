package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// cleanupTimeout is the time allowed, also after a cancellation, to learn a commit's fate and to remove unused files.
const cleanupTimeout = time.Minute

// Begin implements table.Draft. A swap of the pointer needs no lease.
func (d *draft) Begin(context.Context, *table.Changeset, table.Services) (table.Txn, error) {
	return d, nil
}

// Place implements table.Txn. The file's name carries its origin, so it needs no stamp.
func (d *draft) Place(r *table.Rewrite) {
	url, _ := locate(successorPath(d.next, pathOf(entryOf(r.File)))) // Complete has checked the folder.
	r.To = target(url, r.Like())
}

// Staging implements table.Txn.
func (d *draft) Staging(context.Context, *table.Changeset) (table.Staging, error) {
	return table.Staging{}, nil
}

// Commit implements table.Txn. It writes the delete files and the manifests, which no reader sees until the catalog has
// taken the commit.
func (d *draft) Commit(ctx context.Context, c *table.Changeset) (err error) {
	d.out.markUnused()
	switch {
	case d.rest != nil && d.base.isNew():
		err = d.create(ctx)
	case d.sendsRequest():
		err = d.commitByRequest(ctx, c)
	default:
		err = d.commitByPointer(ctx, c)
	}
	c.Committed = err == nil || errors.Is(err, errUnknown)
	return err
}

func (d *draft) commitByRequest(ctx context.Context, c *table.Changeset) error {
	if d.next == nil {
		return nil
	}
	r, next, err := d.writeRequest(ctx, c)
	if err != nil {
		return err
	}
	return d.send(ctx, r, next)
}

// commitByPointer writes the metadata file too. It is also how a stored table is registered in a REST catalog.
func (d *draft) commitByPointer(ctx context.Context, c *table.Changeset) (err error) {
	next := d.base
	if d.next != nil {
		if _, next, err = d.writeRequest(ctx, c); err != nil {
			return err
		}
		if next.object, err = d.out.put(ctx, next.path, &d.base.object, encode(next.document)); err != nil {
			return err
		}
	}
	if !d.unregistered {
		d.deleteStatistics.Do(func() { d.env.DeleteStaleStatistics(ctx, d.entry, c) })
	}
	err = d.swap(ctx, next)
	if err == nil && !d.unregistered && next != d.base {
		err = d.verifySwap(ctx, next)
	}
	return err
}

func (d *draft) commitTime() int64 { return max(d.env.Now().UnixMilli(), d.base.LastUpdated+1) }

// writeRequest stores all that the commit names but the staged files, and gives it with the metadata that it leads to.
func (d *draft) writeRequest(ctx context.Context, c *table.Changeset) (request, *metadata, error) {
	r, snapshotID := d.base.request(d.updates...), d.base.SnapshotID
	if c.TouchesData() || d.needsEmptySnapshot(c) {
		delta, err := d.fileDelta(ctx, c)
		if err != nil {
			return r, nil, err
		}
		if d.contents == nil { // A change that touches no file need not have read them.
			if d.contents, err = d.live.contents(ctx, d.base); err != nil {
				return r, nil, err
			}
		}
		w := snapshotWriter{out: d.out, m: d.next, like: &d.base.object}
		updates, err := w.write(ctx, d.contents, delta)
		if err != nil {
			return r, nil, err
		}
		r.Updates, snapshotID = slices.Concat(r.Updates, updates), &w.id
	}
	h := d.history.clone()
	h.Table, h.Commit = d.next.UUID, uuid.NewString()
	c.Record.WriteTo(h.Parameters)
	if d.plan.Has(evolution.Truncate) {
		h.recordTruncate(c.ID, snapshotID, d.next.LastUpdated)
	}
	if d.writesHistory(c) {
		r.Updates = append(r.Updates, icetable.NewSetPropertiesUpdate(ice.Properties{historyProperty: string(encode(h))}))
	}
	next, err := d.base.apply(r, d.schema, d.next.LastUpdated)
	return r, next, err
}

// fileDelta lists the files that enter and leave the table, and writes the delete files that must follow them.
func (d *draft) fileDelta(ctx context.Context, c *table.Changeset) (*fileDelta, error) {
	delta := &fileDelta{operation: icetable.OpDelete, removed: d.removedKeys(c)}
	if !c.TouchesData() { // Streaming readers skip a replace, and may stop at a delete.
		delta.operation = icetable.OpReplace
	}
	if len(c.Rewrites) == 0 {
		return delta, d.addLoaded(c.Load, delta)
	}
	delta.operation, delta.added = icetable.OpReplace, make([]ice.ManifestEntry, len(c.Rewrites))
	err := d.env.Each(ctx, len(c.Rewrites), func(ctx context.Context, i int) (err error) {
		delta.added[i], err = d.stagedEntry(ctx, c.Rewrites[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	replaced, restored := map[string]string{}, map[string]string{}
	for i, r := range c.Rewrites {
		if r.Replaces == nil {
			restored[pathOf(entryOf(r.File))] = pathOf(delta.added[i])
		} else {
			old := pathOf(entryOf(r.Replaces))
			replaced[old], delta.removed[old] = pathOf(delta.added[i]), true
		}
		if len(c.Removed) > 0 || r.Restored() || planOf(r).fills() || len(r.Nulled) > 0 || !isData(entryOf(r.File)) {
			delta.operation = icetable.OpOverwrite // Readers of increments may skip a replace.
		}
	}
	if err := d.deletes.replace(ctx, d.live, d.next, d.staying(), replaced, delta); err != nil || len(restored) == 0 {
		return delta, err
	}
	return delta, d.deletes.copyFrom(ctx, d.restoring.source, d.next, d.restoredDeletes(c), restored, delta)
}

// stagedEntry gives the manifest entry of a staged file, by its path as the table spells it.
func (d *draft) stagedEntry(ctx context.Context, r *table.Rewrite) (ice.ManifestEntry, error) {
	if known, ok := d.entries.Load(r.Out.URL); ok {
		entry, _ := known.(ice.ManifestEntry)
		return entry, nil
	}
	file, err := d.env.Files.Open(ctx, r.Out)
	if err != nil {
		return nil, err
	}
	old := entryOf(r.File)
	path := successorFolder(d.next, pathOf(old)) + "/" + store.Base(r.Out.URL)
	b, err := successorFile(d.next, old, path, r.Out.Size, measure(d.next, r, file))
	if err != nil {
		return nil, err
	}
	if live := r.Replaces; live != nil && entryOf(live).DataFile().FirstRowID() != nil { // A backup may be older than row ids.
		b.FirstRowID(*entryOf(live).DataFile().FirstRowID())
	}
	entry := pack(inPlaceOf(old, b))
	d.entries.Store(r.Out.URL, entry)
	return entry, nil
}

// End implements table.Txn. It deletes what the attempts wrote and no commit names, and after a creation the pointer
// file that a destroy left.
func (d *draft) End(ctx context.Context, c *table.Changeset, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if !c.Committed {
		d.out.markUnused()
	}
	if err := d.out.deleteUnused(ctx); err != nil {
		c.Outcome.Notes = append(c.Outcome.Notes, fmt.Sprintf("Some files that are no part of the table were left, for "+
			"Iceberg's removal of orphan files to find: %v.", err))
	}
	if cause != nil || !d.creating || d.spec.Location == "" {
		return cause
	}
	return d.env.DeleteURLs(ctx, []string{pointerURL(d.spec.Location)})
}
