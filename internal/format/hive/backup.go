package hive

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Export implements table.Draft.
func (d *draft) Export(context.Context, *table.Changeset) (table.Export, error) {
	entry, partitions := d.listing.entry.Clone(), slices.Clone(d.listing.partitions)
	delete(entry.Parameters, table.MigrationParameter)
	for i, p := range partitions {
		if catalog.EqualColumns(p.Storage.Columns, entry.Storage.Columns) {
			partitions[i].Storage.Columns = nil
		}
	}
	return table.Export{Entry: entry, Partitions: partitions}, nil
}

// PublishBackup implements table.Draft. The copies mirror the table's folders, so it writes nothing.
func (d *draft) PublishBackup(_ context.Context, _ *table.Changeset, m *table.Manifest) (catalog.Table, []catalog.Partition, error) {
	entry, partitions := m.Table.Clone(), slices.Clone(d.listing.partitions)
	partitions = slices.DeleteFunc(partitions, func(p catalog.Partition) bool { return !isParquet(p) })
	moveStorage(&entry.Storage, m.CopyOf)
	moveTemplate(&entry, m.CopyOf)
	for i := range partitions {
		moveStorage(&partitions[i].Storage, m.CopyOf)
	}
	return entry, partitions, nil
}

func (m *migration) backupFolder() (string, error) {
	location, err := store.Clean(m.ref.Backup)
	if err != nil && m.spec.Backup == nil {
		return "", evolution.Refuse(evolution.BackupRequired, "backup", "Migration %s can lose stored values, and the table no "+
			"longer says where its backup is. Set the backup block as it was, and apply again.", m.ref.ID).Err()
	}
	if err != nil {
		location = m.spec.Backup.Location
	}
	return table.BackupFolder(location, m.spec.ID, m.ref.ID), nil
}

// ensureBackedUp must succeed before these very versions lose anything. A file need not be sound.
func (m *migration) ensureBackedUp(ctx context.Context, objects []store.Object) error {
	if len(objects) == 0 {
		return nil
	}
	folder, err := m.backupFolder()
	if err != nil {
		return err
	}
	files := make([]*table.File, len(objects))
	err = m.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		files[i] = &table.File{Object: objects[i]}
		if err := readOrigin(ctx, m.env, files[i]); !isUnreadable(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.services.EnsureBackedUp(ctx, m.env, folder, files)
}

// markApplied records in the backup that the change went ahead. It is called once the switch cannot be taken back.
func (m *migration) markApplied(ctx context.Context) error {
	if !m.journal.Destructive {
		return nil
	}
	folder, err := m.backupFolder()
	if err != nil {
		return err
	}
	return m.services.MarkApplied(ctx, m.env, folder)
}
