package hive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// loadDraft is the draft and the table.Txn of a load. That is one conditional write of one file, so it needs no migration.
type loadDraft struct{ *draft }

// DraftLoad implements table.RowTable.
func (t *hiveTable) DraftLoad(context.Context) (table.Draft, error) {
	return loadDraft{&draft{hiveTable: t}}, nil
}

// Complete implements table.Draft.
func (d loadDraft) Complete(_ context.Context, c *table.Changeset) error {
	c.Folders = d.listing.rootsAnd()
	return nil
}

// Begin implements table.Draft.
func (d loadDraft) Begin(context.Context, *table.Changeset, table.Services) (table.Txn, error) {
	return d, nil
}

// Commit implements table.Txn. What it writes to the catalog first changes no row, and can be repeated.
func (d loadDraft) Commit(ctx context.Context, c *table.Changeset) error {
	if err := d.checkUnchanged(ctx, c); err != nil {
		return err
	}
	n := c.Load.Added[0]
	to, err := d.liveTarget(ctx, n, c.Live)
	if err != nil {
		return err
	}
	if err := d.prepareEntries(ctx, c, to.URL); err != nil {
		return err
	}
	_, err = store.CopyOnce(ctx, d.env.Store, n.Out, to)
	if store.Moved(err) {
		return table.ErrConflict
	}
	c.Committed = true
	if err != nil {
		return fmt.Errorf("%s is either as it was or has all the rows, and applying again is safe: %w", d.spec.Table, err)
	}
	return nil
}

// checkUnchanged reads the table once more, since nothing can make the write conditional on its other files.
func (d loadDraft) checkUnchanged(ctx context.Context, c *table.Changeset) error {
	was := d.snapshot.Observed
	entry, err := d.env.Catalog.Table(ctx, d.spec.ID)
	if err != nil {
		return err
	}
	if format, _ := table.FormatOf(entry); format != table.Parquet || entry.Parameters[table.ConvertingParameter] != "" {
		return table.StalePlan("%s is being converted, or has been.", d.spec.Table)
	}
	if err := d.read(ctx, entry); err != nil {
		return err
	}
	if now := d.snapshot.Observed; now.Schema() != was.Schema() || now.Location != was.Location {
		return table.StalePlan("The columns or the location of %s changed during the load. Nothing was changed.", d.spec.Table)
	}
	if err := d.listForLoad(ctx); err != nil {
		return err
	}
	same := func(o store.Object, f *table.File) bool { return o.URL == f.URL && o.Version == f.Version }
	if !slices.EqualFunc(d.listing.files(), c.Live, same) {
		d.relisted = true
		return table.ErrConflict
	}
	return nil
}

// liveTarget registers the partition of a new file, if the catalog lacks it. The file is named for those that it was
// compared with, so of two applies that saw the same table only one can add its rows.
func (d loadDraft) liveTarget(ctx context.Context, n *table.NewFile, live []*table.File) (store.Target, error) {
	if old := n.Replaces; old != nil {
		return store.Target{URL: old.URL, Replace: old.Version, Like: &old.Object}, nil
	}
	var seen []string
	for _, f := range live {
		seen = append(seen, identity(f.URL, f.Version))
	}
	folder, err := d.folderOf(ctx, n.Partition)
	return store.Target{URL: store.Join(folder, loadPrefix+evolution.Digest(seen)+".parquet")}, err
}

func (d loadDraft) folderOf(ctx context.Context, p table.Partition) (string, error) {
	keys := d.snapshot.Observed.PartitionKeys
	if len(keys) == 0 {
		return d.listing.location, nil
	}
	for _, registered := range d.listing.partitions {
		values := make([]*string, len(keys))
		for i := range min(len(keys), len(registered.Values)) {
			values[i] = &registered.Values[i]
		}
		if partitionKey(keys, values) == p.Key {
			return store.Clean(registered.Storage.Location)
		}
	}
	values, _ := p.Ref.([]*string)
	folder, texts := d.listing.location, slices.Repeat([]string{layout.NullValue}, len(keys))
	for i, value := range values {
		folder = store.Join(folder, layout.Folder(keys[i].Name, value))
		if value != nil {
			texts[i] = *value
		}
	}
	if d.listing.folders.covers(folder) {
		return "", table.RefuseLoad(d.spec.Table, "the folder of a new partition is another partition's. Register the new one first")
	}
	return folder, d.env.Catalog.CreatePartitions(ctx, d.spec.ID, []catalog.Partition{d.listing.newPartition(texts, folder)})
}

// prepareEntries records the load, and removes the counts of rows that writing a file at a URL makes wrong.
func (d loadDraft) prepareEntries(ctx context.Context, c *table.Changeset, url string) error {
	for _, p := range d.listing.partitions {
		folder, _ := store.Clean(p.Storage.Location) // The listing has refused one that cannot be used.
		if !store.Within(url, folder) || !slices.ContainsFunc(slices.Collect(maps.Keys(p.Parameters)), table.IsRowCount) {
			continue
		}
		table.DeleteRowCounts(p.Parameters)
		if err := d.env.Catalog.UpdatePartitions(ctx, d.spec.ID, []catalog.Partition{p}); err != nil {
			return err
		}
	}
	return d.env.Edit(ctx, d.spec.ID, table.SkipArchive, func(entry *catalog.Table) error {
		table.DeleteRowCounts(entry.Parameters)
		c.Record.WriteTo(entry.Parameters)
		return nil
	})
}

// End implements table.Txn. It removes the staged files, also those of loads that were killed.
func (d loadDraft) End(ctx context.Context, c *table.Changeset, cause error) error {
	d.listings.Forget(d.spec.ID.String())
	staged, err := d.env.Store.List(ctx, d.loadFolder())
	if err == nil {
		err = errors.Join(d.env.DeleteURLs(ctx, urlsOf(staged)), d.env.Store.Tidy(ctx, d.loadFolder()))
	}
	if err != nil && cause == nil {
		c.Outcome.Notes = append(c.Outcome.Notes, fmt.Sprintf("A staged file is left in %s, and the next load removes it: %v.",
			d.loadFolder(), err))
	}
	return cause
}
