package hive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

func (j job) asBackup() table.BackupFile {
	return table.BackupFile{URL: j.home.URL, Version: j.home.Version, Size: j.home.Size, Origin: j.origin, Rows: j.rows}
}

func (m *migration) openBackup(ctx context.Context) error {
	if m.backup != nil {
		return nil
	}
	location, err := store.Clean(m.Backup)
	if err != nil && m.spec.Backup == nil {
		return evolution.Refuse(evolution.BackupRequired, "backup", "Migration %s can lose stored values, and the table no "+
			"longer says where its backup is. Set the backup block as it was, and apply again.", m.ID).Err()
	} else if err != nil {
		location = m.spec.Backup.Location
	}
	b, err := backup.Begin(ctx, m.env, table.BackupFolder(location, m.spec.ID, m.ID))
	if err == nil {
		m.backup = b
	}
	return err
}

// backUp takes the backup of a destructive change.
func (m *migration) backUp(ctx context.Context, work *assessment) error {
	if !m.j.Destructive {
		return nil
	}
	if err := m.openBackup(ctx); err != nil {
		return err
	}
	b := m.backup
	b.Format, b.Changes, b.Whole, b.Truncates, b.Restores = table.Parquet, m.j.Changes, work.plan.BacksUpAll(), m.j.Truncate != "", strings.TrimSpace(m.j.Restore)
	b.Table, b.Partitions = work.entry.Clone(), slices.Clone(work.partitions)
	delete(b.Table.Parameters, table.MigrationParameter)
	for i, p := range b.Partitions {
		if catalog.EqualColumns(p.Storage.Columns, b.Table.Storage.Columns) {
			b.Partitions[i].Storage.Columns = nil
		}
	}
	var files []table.BackupFile
	for _, j := range work.backedUp() {
		files = append(files, j.asBackup())
	}
	if err := b.Take(ctx, files); store.Moved(err) {
		m.backup = nil // Its manifest may be what has changed.
		return errMoved
	} else if err != nil {
		return err
	}
	m.checked = true
	if m.spec.Backup.Table == "" || !b.Whole {
		return nil
	}
	return m.registerBackup(ctx, work)
}

// secure makes sure that these very versions are in the backup, before they lose anything. A process that did not
// take the backup itself checks the copies first, and makes again any that is damaged.
func (m *migration) secure(ctx context.Context, objects []store.Object) error {
	if len(objects) == 0 {
		return nil
	}
	if err := m.openBackup(ctx); err != nil {
		return err
	}
	if !m.checked {
		if err := m.backup.Recheck(ctx, objects); err != nil {
			return err
		}
	}
	held := m.backup.Held()
	var files []table.BackupFile
	for _, o := range objects {
		if held(o.URL, o.Version) {
			continue
		}
		summary, err := m.env.Files.Summary(ctx, o)
		if err != nil {
			return err
		}
		files = append(files, job{home: o, origin: stampOf(o, summary).origin, rows: summary.Rows}.asBackup())
	}
	err := m.backup.Add(ctx, files)
	if err != nil {
		m.backup = nil // What it holds in memory may not have been saved.
	}
	return err
}

// sealBackup records that the change went ahead.
func (m *migration) sealBackup(ctx context.Context) error {
	if !m.j.Destructive {
		return nil
	}
	if err := m.openBackup(ctx); err != nil || m.backup.Applied {
		return err
	}
	m.backup.Applied = true
	return m.backup.Save(ctx)
}

func (f *Format) checkBackupTable(ctx context.Context, s table.Spec) error {
	entry, err := f.env.Catalog.Table(ctx, s.BackupTable())
	if err != nil || entry.Parameters[table.BackupOfParameter] == s.ID.String() {
		return ignoring(err, catalog.ErrNotFound)
	}
	return evolution.Refuse(evolution.TableExists, "backup.table", "%s is already in the catalog, and is not an earlier "+
		"backup of %s. Choose another name for the copy.", entry.ID, s.Table).Err()
}

// registerBackup enters the copy in the catalog, in place of any earlier one. That one's files stay.
func (m *migration) registerBackup(ctx context.Context, work *assessment) error {
	entry := m.backup.Table.Clone()
	entry.ID, entry.Version = m.spec.BackupTable(), ""
	maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, table.ParameterPrefix) })
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	entry.Parameters[table.BackupOfParameter] = m.spec.ID.String()
	moveStorage(&entry.Storage, m.backup.CopyOf)
	moveTemplate(&entry, m.backup.CopyOf)
	partitions := slices.Clone(work.partitions)
	for i := range partitions {
		moveStorage(&partitions[i].Storage, m.backup.CopyOf)
	}
	if err := m.checkBackupTable(ctx, m.spec); err != nil {
		return err
	}
	if err := m.env.Catalog.DeleteTable(ctx, entry.ID); err != nil {
		return err
	}
	if err := m.env.Catalog.CreateTable(ctx, entry, nil); errors.Is(err, catalog.ErrExists) {
		if err := m.checkBackupTable(ctx, m.spec); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}
	return m.env.Catalog.CreatePartitions(ctx, entry.ID, partitions)
}
