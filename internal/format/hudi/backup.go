package hudi

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const detailsVersion = 1

// details is what a backup's manifest keeps of the timeline. The files are the live ones, so they read as plain Parquet.
type details struct {
	Version int      `json:"version"`
	Schema  string   `json:"schema"` // Avro.
	Writes  []string `json:"writes"` // The completed instants.
	// Filled are the paths at which the change wrote a fill, so the copies lack those values.
	Filled []schema.Path `json:"filled,omitempty"`
}

func (c *change) checkBackup(ctx context.Context) error {
	if !c.plan.Destructive() {
		return nil
	}
	if err := backup.CheckPlace(c.spec, c.table.Location); err != nil || c.spec.Backup.Table == "" {
		return err
	}
	return c.checkBackupTable(ctx)
}

func (c *change) checkBackupTable(ctx context.Context) error {
	entry, err := c.env.Catalog.Table(ctx, c.spec.BackupTable())
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return nil
	case err != nil || strings.EqualFold(entry.Parameters[table.BackupOfParameter], c.spec.ID.String()):
		return err
	}
	return evolution.Refuse(evolution.TableExists, "backup.table", "%s is in the catalog already, and is not a backup of "+
		"%s. Choose another name.", entry.ID, c.spec.Table).Err()
}

// save copies the live files. The job commits only if they are still the live ones.
func (c *change) save(ctx context.Context, id string, p proposal) error {
	b, err := backup.Begin(ctx, c.env, table.BackupFolder(c.spec.Backup.Location, c.spec.ID, id))
	if err != nil {
		return err
	}
	b.Table, b.Format, b.Changes = c.entry.Clone(), table.Hudi, c.changes()
	c.table.mirror(&b.Table, &evolution.Target{})
	b.Whole, b.Truncates = true, c.plan.Has(evolution.Truncate)
	if c.plan.Has(evolution.Restore) {
		b.Restores = strings.TrimSpace(c.spec.Restore.Value)
	}
	if b.Partitions, err = c.partitionsOf(ctx, c.entry); err != nil {
		return err
	}
	for i := range b.Partitions {
		b.Partitions[i].Storage.Columns = nil
	}
	if b.Details, err = json.Marshal(details{detailsVersion, c.table.text, c.table.Times(true), p.filled()}); err != nil {
		return err
	}
	files := make([]table.BackupFile, len(p.live))
	for i, f := range p.live {
		files[i] = table.BackupFile{URL: f.URL, Version: f.Version, Size: f.Size}
	}
	return b.Take(ctx, files)
}

// seal finishes a backup whose change has been committed. It can be repeated, and passes over a backup that is not there.
func (c *change) seal(ctx context.Context, id string) error {
	if c.spec.Backup == nil {
		return nil
	}
	b, err := backup.Begin(ctx, c.env, table.BackupFolder(c.spec.Backup.Location, c.spec.ID, id))
	if err != nil || b.Format != table.Hudi || b.Applied {
		return err
	}
	if c.spec.Backup.Table != "" {
		if err := c.publish(ctx, b); err != nil {
			return err
		}
	}
	b.Applied = true
	return b.Save(ctx)
}

// publish enters the copy as a plain Parquet table, in place of the last backup's.
func (c *change) publish(ctx context.Context, b *backup.Backup) error {
	storage := func(url string) catalog.Storage {
		url, _ = store.Clean(url)
		return catalog.Storage{Location: b.CopyOf(url), Columns: b.Table.Storage.Columns, InputFormat: parquetInput,
			OutputFormat: parquetOutput, Serde: catalog.Serde{Library: parquetSerde}}
	}
	entry := catalog.Table{ID: c.spec.BackupTable(), Type: "EXTERNAL_TABLE", Storage: storage(b.Table.Storage.Location),
		PartitionKeys: b.Table.PartitionKeys, Parameters: map[string]string{"EXTERNAL": "TRUE", table.BackupOfParameter: c.spec.ID.String()}}
	if err := c.checkBackupTable(ctx); err != nil {
		return err
	}
	if err := c.env.Catalog.DeleteTable(ctx, entry.ID); err != nil {
		return err
	}
	if err := c.env.Catalog.CreateTable(ctx, entry, nil); err != nil || len(b.Partitions) == 0 {
		return err
	}
	partitions := make([]catalog.Partition, len(b.Partitions))
	for i, p := range b.Partitions {
		partitions[i] = catalog.Partition{Values: p.Values, Storage: storage(p.Storage.Location)}
	}
	return c.env.Catalog.CreatePartitions(ctx, entry.ID, partitions)
}
