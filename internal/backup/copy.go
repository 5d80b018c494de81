package backup

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// traitsOfCopy leaves everything to the backup's bucket, if that is another. In the original's own bucket the copy keeps
// its key and tags, since a policy there may grant access by them. It never keeps the class, which may be of one zone.
func traitsOfCopy(original *store.Traits, url, folder string) *store.Traits {
	if original == nil || store.Root(url) != store.Root(folder) {
		return &store.Traits{}
	}
	kept := *original
	kept.StorageClass = ""
	return &kept
}

// checkedCopy ends with a copy that has been compared with its original, whoever made it, and gives its checksum. Copied
// is what lies at the target now, if anything.
func checkedCopy(ctx context.Context, s store.Store, from store.Object, to store.Target, copied store.Object) (_ string, err error) {
	same := false
	if copied.URL != "" {
		if same, err = s.Same(ctx, from, copied); err != nil {
			return "", err
		}
	}
	if !same {
		to.Replace = copied.Version
		if copied, err = store.CopyOnce(ctx, s, from, to); err != nil {
			return "", err
		}
		if same, err = s.Same(ctx, from, copied); err != nil || !same {
			return "", errors.Join(err, errors.New("the copy could not be shown to equal the original"))
		}
	}
	return s.Checksum(ctx, copied)
}

// WithKey returns a context in which all that is written to the table's backups has backup.kms_key_id, if that is set.
func WithKey(ctx context.Context, s table.Spec) context.Context {
	if s.Backup == nil || s.Backup.KMSKeyID == "" {
		return ctx
	}
	return store.EncryptBelow(ctx, table.BackupFolder(s.Backup.Location, s.ID, ""), store.KMS(s.Backup.KMSKeyID))
}

// probeName lies beside a table's backups. It is no backup's id, so nothing takes it for one.
const probeName = "write-test"

// TryList makes the one read that shows whether a table's backups can be reached.
func TryList(ctx context.Context, objects store.Store, s table.Spec) error {
	_, err := objects.Folders(ctx, table.BackupFolder(s.Backup.Location, s.ID, ""))
	return err
}

// TryWrite makes each kind of request that a backup does, on one object. Sample is a file of the table, or nil. It is
// copied only from another bucket, where a network or a key can forbid a copy and still allow a write.
//
// The object is left behind, empty, if the bucket allows no deletes, which a backup does not need. After a crash the
// next call takes it over.
func TryWrite(ctx context.Context, objects store.Store, s table.Spec, sample *store.Object) error {
	url := store.Join(table.BackupFolder(s.Backup.Location, s.ID, ""), probeName)
	probe, err := objects.Stat(ctx, url)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	err = nil
	if sample != nil && store.IsS3(url) && store.IsS3(sample.URL) && store.Root(sample.URL) != store.Root(url) {
		probe, err = store.CopyOnce(ctx, objects, *sample, store.Target{URL: url, Replace: probe.Version, Traits: &store.Traits{}})
	}
	if err == nil || store.Moved(err) { // A writer may have replaced the sample.
		probe, err = store.PutOnce(ctx, objects, store.Target{URL: url, Replace: probe.Version}, nil)
	}
	if err == nil {
		_, err = objects.Checksum(ctx, probe) // Under KMS this needs the right to decrypt.
	}
	if err == nil {
		if err = objects.Delete(ctx, probe); errors.Is(err, store.ErrDenied) {
			return nil
		}
	}
	if store.Moved(err) { // Another apply is trying the same, and S3 judges a condition only after the rights.
		return nil
	}
	return err
}
