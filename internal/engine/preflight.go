package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// preflight tries what an apply needs only after hours of staging: Spark, the backup's location and the right to update
// the entry. For a plan it only reads, and makes a note of what the same apply may yet create. An apply does it once,
// and leaves the table as it was.
func (op *operation) preflight(ctx context.Context, c *table.Changeset) error {
	if op.preflightPassed {
		return nil
	}
	err := table.JoinRefusals(op.trySpark(ctx, c), op.tryListingBackups(ctx))
	if err == nil && op.applying {
		err = table.JoinRefusals(op.tryUpdatingEntry(ctx, c), op.tryWritingBackup(ctx, c))
	}
	op.preflightPassed = err == nil
	return err
}

func (op *operation) notef(format string, args ...any) {
	op.notes = append(op.notes, fmt.Sprintf(format, args...))
}

func (op *operation) trySpark(ctx context.Context, c *table.Changeset) error {
	if op.Spark == nil || !c.NeedsSpark && estimateOf(c).Rewritten.Bytes <= op.Spark.AboveBytes {
		return nil
	}
	if !op.HasWorkFolder(op.spec) {
		return evolution.Refuse(evolution.InvalidSetting, "evolution.work_location", "This change is to run on %s, whose work "+
			"files cannot be kept in S3 Tables. Set work_location to a folder in a general purpose bucket.", op.Spark).Err()
	}
	err := op.Spark.Check(ctx)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, spark.ErrGlueJob) && !op.applying: // The plan's role need not be allowed to see the job, either.
		op.notef("Apply stops before it writes anything if, as now, %v.", err)
		return nil
	}
	return evolution.Refuse(evolution.InvalidSetting, "", "This change is to run on %s, which cannot start: %v. Nothing was "+
		"changed.", op.Spark, err).Err()
}

func (op *operation) tryListingBackups(ctx context.Context) error {
	if !op.backsUp() {
		return nil
	}
	err := backup.TryList(ctx, op.Store, op.spec)
	if errors.Is(err, store.ErrNoBucket) && !op.applying {
		op.notef("The bucket of backup.location, %s, does not exist yet. Apply stops before it writes anything, unless it "+
			"creates that first.", store.Root(op.spec.Backup.Location))
		return nil
	}
	return op.backupRefusal(err)
}

func (op *operation) tryWritingBackup(ctx context.Context, c *table.Changeset) error {
	if !op.backsUp() {
		return nil
	}
	var sample *store.Object
	if len(c.BackedUp) > 0 {
		sample = &slices.MinFunc(c.BackedUp, func(a, b *table.File) int { return cmp.Compare(a.Size, b.Size) }).Object
	}
	return op.backupRefusal(backup.TryWrite(ctx, op.Store, op.spec, sample))
}

func (op *operation) backupRefusal(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrNoBucket):
		return evolution.Refuse(evolution.InvalidSetting, "backup.location", "This change needs a backup, and the bucket %s does "+
			"not exist. Nothing was changed. Create it, or correct backup.location.", store.Root(op.spec.Backup.Location)).Err()
	case errors.Is(err, store.ErrDenied):
		return evolution.Refuse(evolution.AccessDenied, "backup.location", "This change needs a backup, and the role may not take "+
			"one: %v. Nothing was changed. Let it list, read and write %s. If the bucket demands a KMS key, set backup.kms_key_id.",
			err, op.spec.Backup.Location).Err()
	}
	return fmt.Errorf("nothing was changed, because a trial of backup.location failed (a bucket in another region needs a "+
		"backup.kms_key_id of that region, if any key is set): %w", err)
}

func (op *operation) tryUpdatingEntry(ctx context.Context, c *table.Changeset) error {
	authorizer, ok := op.Catalog.(catalog.Authorizer)
	if !ok || op.planned.Target.Creating || !c.TouchesData() && !op.backsUp() {
		return nil
	}
	err := authorizer.CheckUpdateAllowed(ctx, op.spec.ID)
	if errors.Is(err, catalog.ErrDenied) {
		return evolution.Refuse(evolution.AccessDenied, "", "This change has to update the entry of %s, and this role may not: %v. "+
			"Nothing was changed. Give the role the actions of the apply policy and, in Lake Formation, ALTER.", op.spec.Table, err).Err()
	}
	return err
}

// uncheckedName is the note for a name that a plan could not look up. Lake Formation denies a table that does not exist
// to a role with no grant on its database.
func uncheckedName(id catalog.ID) string {
	return fmt.Sprintf("This plan could not check that the name %s is free, because its role may not look it up. Apply checks "+
		"that before it writes. Under Lake Formation, grant the role DESCRIBE on the database.", id)
}
