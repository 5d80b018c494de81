package hudi

import (
	"context"
	"encoding/json"
	"slices"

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

// Export implements table.Draft. The job commits only if the files that the backup holds are still the live ones.
func (d *draft) Export(ctx context.Context, c *table.Changeset) (export table.Export, err error) {
	export.Entry = d.entry.Clone()
	d.listing.mirror(&export.Entry, &evolution.Target{})
	export.Partitions, err = d.partitionsOf(ctx, d.entry)
	if err != nil {
		return export, err
	}
	for i := range export.Partitions {
		export.Partitions[i].Storage.Columns = nil
	}
	export.Details, err = json.Marshal(details{
		Version: detailsVersion, Schema: d.listing.schemaText, Writes: d.listing.Completed(), Filled: filledPaths(c)})
	return export, err
}

// filledPaths lists the paths at which any file gets a fill.
func filledPaths(c *table.Changeset) (paths []schema.Path) {
	for _, r := range c.Rewrites {
		for _, p := range fills(nil, r.Recipe) {
			if !slices.ContainsFunc(paths, p.Equal) {
				paths = append(paths, p)
			}
		}
	}
	return paths
}

// PublishBackup implements table.Draft. The copy is a plain Parquet table as it is, so nothing is written.
func (d *draft) PublishBackup(_ context.Context, _ *table.Changeset, m *table.Manifest) (catalog.Table, []catalog.Partition, error) {
	storage := func(url string) catalog.Storage {
		url, _ = store.Clean(url)
		return catalog.Storage{Location: m.CopyOf(url), Columns: m.Table.Storage.Columns, InputFormat: parquetInput,
			OutputFormat: parquetOutput, Serde: catalog.Serde{Library: parquetSerde}}
	}
	entry := catalog.Table{Type: "EXTERNAL_TABLE", Storage: storage(m.Table.Storage.Location),
		PartitionKeys: m.Table.PartitionKeys, Parameters: map[string]string{"EXTERNAL": "TRUE"}}
	partitions := make([]catalog.Partition, len(m.Partitions))
	for i, p := range m.Partitions {
		partitions[i] = catalog.Partition{Values: p.Values, Storage: storage(p.Storage.Location)}
	}
	return entry, partitions, nil
}

// markBackupApplied comes before the journal is closed, since no later plan would show that it is left to do.
func (d *draft) markBackupApplied(ctx context.Context, c *table.Changeset) error {
	if d.spec.Backup == nil {
		return nil
	}
	j := d.listing.journal
	folder := table.BackupFolder(d.spec.Backup.Location, d.spec.ID, j.ID)
	if j.Record == nil { // The release that wrote this journal registered backup.table only after the commit.
		if err := d.services.PublishBackup(ctx, d.env, folder, c); err != nil {
			return err
		}
	}
	return d.services.MarkApplied(ctx, d.env, folder)
}
