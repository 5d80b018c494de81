package delta

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Begin implements table.Draft. A commit to the log needs no lease.
func (d *draft) Begin(context.Context, *table.Changeset, table.Services) (table.Txn, error) {
	return d, nil
}

// Place implements table.Txn. The new file goes beside the old one, unless the log names that by an absolute path: its
// folder may then be another table's, even if it lies inside this one's.
func (d *draft) Place(r *table.Rewrite) {
	folder, path := d.log.Location, recordOf(r.File).Path
	if url, err := deltalog.Resolve(d.log.Location, path); err == nil && !deltalog.IsAbsolute(path) {
		folder = store.Dir(url)
	}
	r.To = store.Target{URL: store.Join(folder, "part-"+uuid.NewString()+".sneeze.parquet"), Like: r.Like()}
	r.Stamp = stampPrefix + r.File.Origin
}

// Staging implements table.Txn.
func (d *draft) Staging(context.Context, *table.Changeset) (table.Staging, error) {
	return table.Staging{}, nil
}

// Commit implements table.Txn. The commit to the log is the point of no return. The next plan resumes the checkpoint and
// the catalog's entry if they are not written after it.
func (d *draft) Commit(ctx context.Context, c *table.Changeset) error {
	if d.entry != nil {
		d.deleteStatistics.Do(func() { d.env.DeleteStaleStatistics(ctx, *d.entry, c) })
	}
	switch err := d.commitToLog(ctx, c); {
	case errors.Is(err, deltalog.ErrUnknown):
		c.Committed = true
		return fmt.Errorf("%s is either as it was or wholly changed, and applying again is safe: %w", d.spec.Table, err)
	case errors.Is(err, deltalog.ErrExpired):
		d.logIsStale = true
		return table.ErrConflict
	case errors.Is(err, deltalog.ErrTaken):
		return table.ErrConflict
	case err != nil:
		return err
	}
	err := d.checkpoint(ctx, c.Committed)
	if err == nil {
		err = d.syncCatalog(ctx)
	}
	if err != nil {
		return fmt.Errorf("the Delta log at %s has the change, and applying again finishes it: %w", d.log.Location, err)
	}
	return nil
}

// commitToLog makes the commit, if one is needed, and verifies it.
func (d *draft) commitToLog(ctx context.Context, c *table.Changeset) error {
	if !d.needsCommit(c) {
		return nil
	}
	now := d.env.Now().UnixMilli()
	actions, err := d.actions(ctx, c, now)
	if err != nil {
		return err
	}
	if err := d.checkLogStore(ctx, c); err != nil { // Staging may have taken hours.
		return err
	}
	info := deltalog.CommitInfo{Timestamp: now, Operation: "EVOLVE", Engine: deltalog.Engine, TxnID: c.ID,
		Parameters: map[string]string{"changes": strings.Join(evolution.Lines(d.plan.Changes), "; ")}}
	if c.Load != nil {
		info.Operation = "LOAD"
	}
	if d.log.Version < 0 {
		info.Operation, info.Parameters = "CREATE TABLE", nil
	}
	if err := d.log.Commit(ctx, info, actions); err != nil {
		return err
	}
	c.Committed = true
	return d.verify(ctx, c)
}

func (d *draft) actions(ctx context.Context, c *table.Changeset, now int64) (actions []deltalog.Action, err error) {
	if d.log.Version < 0 || d.upgrades() {
		actions = append(actions, deltalog.Action{Protocol: &d.after.protocol})
	}
	if d.redefines() {
		actions = append(actions, deltalog.Action{Metadata: &d.after.metadata})
	}
	for _, f := range c.Leaving() {
		actions = append(actions, deltalog.Action{Remove: recordOf(f).Removal(now)})
	}
	loaded, err := d.loadActions(c.Load, now)
	if err != nil {
		return nil, err
	}
	actions = append(actions, loaded...)
	added := make([]deltalog.Action, len(c.Rewrites))
	err = d.env.EachWrite(ctx, len(added), func(i int) (err error) {
		added[i].Add, err = d.addition(ctx, c.Rewrites[i], now)
		return err
	})
	return append(actions, added...), err
}

// addition is the action for a new file. A rewrite keeps each row in its place, so the rows that are deleted from the
// file that it replaces are deleted from it too.
func (d *draft) addition(ctx context.Context, r *table.Rewrite, now int64) (_ *deltalog.Add, err error) {
	add := *recordOf(r.File).Add
	add.Path = deltalog.Escape(table.RelativeTo(d.log.Location, r.Out.URL))
	add.Size, add.ModificationTime, add.DataChange = r.Out.Size, now, true
	if r.Replaces != nil {
		add.Deletions = recordOf(r.Replaces).Deletions
	} else if add.Deletions, err = d.restoreVector(ctx, r); err != nil {
		return nil, err
	}
	add.Stats, err = d.statisticsOf(ctx, r, measuredFile{url: r.Out.URL, hasDeletions: add.Deletions != nil})
	return &add, err
}

// measuredFile is what a new file's statistics depend on.
type measuredFile struct {
	url          string
	hasDeletions bool
}

// statisticsOf remembers them for a later attempt as text, which takes far less memory than their maps.
func (d *draft) statisticsOf(ctx context.Context, r *table.Rewrite, key measuredFile) (string, error) {
	d.mu.Lock()
	stats := d.stats[key]
	d.mu.Unlock()
	if stats != "" {
		return stats, nil
	}
	file, err := d.env.Files.Open(ctx, r.Out)
	if err != nil {
		return "", err
	}
	old := recordOf(r.File).Stats
	if r.Restored() {
		old = ""
	}
	stats, err = d.after.measure(old, file, as[[]leaf](r.Ref)).encode(key.hasDeletions)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stats[key] = stats
	return stats, err
}

// syncCatalog creates or updates the entry to match the log and the configuration. It can be repeated.
func (d *draft) syncCatalog(ctx context.Context) error {
	archive := table.Archive
	if d.entry == nil {
		entry := table.NewEntry(d.spec)
		entry.Description = d.after.metadata.Description
		d.after.asDelta(&entry, d.spec.Location)
		d.after.mirror(&entry, &d.plan.Target)
		table.Decorate(&entry, d.spec)
		if err := d.env.CreateEntry(ctx, entry); err != nil {
			return err
		}
		archive = table.SkipArchive // An earlier attempt may have made the entry, so it is edited all the same.
	}
	return d.env.Edit(ctx, d.spec.ID, archive, func(entry *catalog.Table) error {
		if d.repoints {
			point(entry, d.log.Location)
		}
		d.after.mirror(entry, &d.plan.Target)
		table.Decorate(entry, d.spec)
		return nil
	})
}

// End implements table.Txn. It deletes the deletion vectors that a restore has copied, if no commit names them.
func (d *draft) End(ctx context.Context, c *table.Changeset, cause error) error {
	if c.Committed || cause == nil {
		return cause
	}
	var urls []string
	for _, v := range d.vectors {
		urls = append(urls, v.url)
	}
	return errors.Join(cause, d.env.DeleteURLs(ctx, urls))
}
