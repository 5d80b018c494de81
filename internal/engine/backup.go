package engine

import (
	"cmp"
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

func (op *operation) backupFolder() string {
	return table.BackupFolder(op.spec.Backup.Location, op.spec.ID, op.id)
}

// backsUp reports whether the plan itself can lose values. A migration that it only resumes has a backup of its own.
func (op *operation) backsUp() bool {
	event, _ := op.plan.Event(op.spec.Spec)
	return event.BackedUp && op.spec.Backup != nil
}

// checkBackup refuses a backup that would lie inside the table, or take another table's name.
func (op *operation) checkBackup(ctx context.Context, c *table.Changeset) error {
	if !op.backsUp() {
		return nil
	}
	if err := backup.CheckPlace(op.spec, append(c.Folders, op.spec.Location)...); err != nil || op.spec.Backup.Table == "" {
		return err
	}
	return op.checkBackupTable(ctx)
}

func (op *operation) checkBackupTable(ctx context.Context) error {
	entry, err := op.Catalog.Table(ctx, op.spec.BackupTable())
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return nil
	case errors.Is(err, catalog.ErrDenied) && !op.applying:
		op.notes = append(op.notes, uncheckedName(op.spec.BackupTable()))
		return nil
	case err != nil || strings.EqualFold(entry.Parameters[table.BackupOfParameter], op.spec.ID.String()):
		return err
	}
	return evolution.Refuse(evolution.TableExists, "backup.table", "%s is already in the catalog, and is not an earlier "+
		"backup of %s. Choose another name for the copy.", entry.ID, op.spec.Table).Err()
}

// takeBackup makes the backup hold checked copies of the table as this attempt found it, and registers backup.table.
// It can be repeated, and a later attempt copies only what is new. The env is the format's leased one, or nil.
func (op *operation) takeBackup(ctx context.Context, env *table.Env, c *table.Changeset) error {
	if !op.backsUp() {
		return nil
	}
	env = cmp.Or(env, op.Env)
	export, err := op.draft.Export(ctx, c)
	if err != nil {
		return err
	}
	files := backupFiles(c.BackedUp)
	for _, o := range export.Objects {
		files = append(files, table.BackupFile{URL: o.URL, Version: o.Version, Size: o.Size})
	}
	err = op.withBackup(ctx, env, op.backupFolder(), func(b *backup.Backup) error {
		b.Format, b.Table, b.Partitions, b.Details = op.spec.Format, export.Entry, export.Partitions, export.Details
		b.Changes = evolution.Lines(op.plan.Own())
		b.Whole = op.plan.BacksUpAll() || c.BacksUpAll
		b.Load, b.UndoesLoad = c.Load.Record(), op.outcome.UndoesLoad
		if event := c.Record.Event; event != nil { // A load is none.
			b.Truncates, b.Restores = event.Truncates(), event.Restores
		}
		return b.Take(ctx, files)
	})
	if err != nil {
		return err
	}
	return op.PublishBackup(ctx, env, op.backupFolder(), c)
}

// PublishBackup implements table.Services.
func (op *operation) PublishBackup(ctx context.Context, env *table.Env, folder string, c *table.Changeset) error {
	return op.withBackup(ctx, env, folder, func(b *backup.Backup) error {
		if !b.Whole || b.Applied {
			return nil
		}
		entry, partitions, err := op.draft.PublishBackup(ctx, c, &b.Manifest)
		if err != nil || op.spec.Backup.Table == "" {
			return err
		}
		return op.registerBackupTable(ctx, env, entry, partitions)
	})
}

// registerBackupTable enters the copy in the catalog, in place of any earlier one. That one's files stay.
func (op *operation) registerBackupTable(ctx context.Context, env *table.Env, entry catalog.Table, partitions []catalog.Partition) error {
	entry = entry.Clone()
	entry.ID, entry.Version = op.spec.BackupTable(), ""
	maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, table.ParameterPrefix) })
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	entry.Parameters[table.BackupOfParameter] = op.spec.ID.String()
	if err := op.checkBackupTable(ctx); err != nil {
		return err
	}
	if err := env.Catalog.DeleteTable(ctx, entry.ID); err != nil {
		return err
	}
	err := env.Catalog.CreateTable(ctx, entry, nil)
	if errors.Is(err, catalog.ErrExists) { // It may have met its own first attempt.
		err = op.checkBackupTable(ctx)
	}
	if err != nil || len(partitions) == 0 {
		return err
	}
	return env.Catalog.CreatePartitions(ctx, entry.ID, partitions)
}

// withBackup opens a backup once for the whole apply. After an error it is read again, since what it holds in memory
// may not have been saved.
func (op *operation) withBackup(ctx context.Context, env *table.Env, folder string, use func(*backup.Backup) error) (err error) {
	if op.backups[folder] == nil {
		if op.backups[folder], err = backup.Begin(ctx, env, folder); err != nil {
			delete(op.backups, folder)
			return err
		}
	}
	if err = use(op.backups[folder]); err != nil {
		delete(op.backups, folder)
	}
	return err
}

// EnsureBackedUp implements table.Services.
func (op *operation) EnsureBackedUp(ctx context.Context, env *table.Env, folder string, files []*table.File) error {
	return op.withBackup(ctx, env, folder, func(b *backup.Backup) error { return b.Ensure(ctx, backupFiles(files)) })
}

// MarkApplied implements table.Services.
func (op *operation) MarkApplied(ctx context.Context, env *table.Env, folder string) error {
	return op.withBackup(ctx, env, folder, func(b *backup.Backup) error { return b.MarkApplied(ctx) })
}

// markLastApplied makes up for an apply that died between its commit and marking its backup. The table names a backup
// only once its change has gone ahead.
func (op *operation) markLastApplied(ctx context.Context) error {
	if op.spec.Backup == nil || !table.ValidID(op.lastBackup) {
		return nil
	}
	err := op.MarkApplied(ctx, op.Env, table.BackupFolder(op.spec.Backup.Location, op.spec.ID, op.lastBackup))
	if table.IsRefusal(err) || errors.Is(err, store.ErrDenied) {
		return nil // A backup that is damaged or out of reach does not hold up another change.
	}
	return err
}

func backupFiles(files []*table.File) []table.BackupFile {
	listed := make([]table.BackupFile, len(files))
	for i, f := range files {
		listed[i] = table.BackupFile{URL: f.URL, Version: f.Version, Size: f.Size, Origin: f.Origin, Rows: f.Rows}
	}
	return slices.Clip(listed)
}
