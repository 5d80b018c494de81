package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// observeBackups adds to a snapshot which of the table's backups are older than expire_after. It writes nothing.
func (e Engine) observeBackups(ctx context.Context, s table.Spec, snapshot *table.Snapshot) error {
	if !s.Expires() || len(snapshot.Observed.Blockers) > 0 {
		return nil
	}
	backups := &evolution.Backups{Location: s.Backup.Location, ExpireAfter: s.Backup.ExpireAfter}
	snapshot.Observed.Backups = backups
	err := e.judgeBackups(ctx, s, *snapshot, backups)
	switch {
	case errors.Is(err, store.ErrNoBucket): // The same apply may create it.
	case errors.Is(err, store.ErrDenied):
		backups.Problems.Add(evolution.AccessDenied, "backup.expire_after", "The backups of %s cannot be read, so none could "+
			"expire: %v. Let this role list and read backup.location, or take expire_after out.", s.Table, err)
	default:
		return err
	}
	return nil
}

func (e Engine) judgeBackups(ctx context.Context, s table.Spec, snapshot table.Snapshot, backups *evolution.Backups) error {
	cutoff := e.Now().Add(-s.Backup.ExpireAfter)
	found, err := backup.Survey(ctx, e.Env, s.Backup.Location, snapshot, cutoff)
	if err != nil {
		return err
	}
	conversion, _ := table.ConversionOf(snapshot.Entry.Parameters)
	for _, f := range found {
		switch due := !f.Time.After(cutoff); {
		case f.Own && !due:
			backups.Own = append(backups.Own, evolution.FoundBackup{ID: f.ID})
		case f.Own:
			b := evolution.FoundBackup{ID: f.ID, Due: true, Folder: f.Folder, Files: len(f.Manifest.Files),
				Bytes: f.Manifest.Bytes(), Conversion: f.ID == conversion.ID}
			registered, readers, err := e.entriesIn(ctx, s, snapshot.Entry, f.Folder)
			if err != nil {
				return err
			}
			b.Registered, b.Readers = namesOf(registered), namesOf(readers)
			backups.Own = append(backups.Own, b)
		case due && f.Folder == table.BackupFolder(s.Backup.Location, snapshot.Entry.ID, f.ID):
			objects, err := e.Store.List(ctx, f.Folder)
			if err != nil {
				return err
			}
			if len(objects) > 0 {
				backups.Unproven = append(backups.Unproven, f.Folder)
			}
		}
	}
	return nil
}

// entriesIn finds the tables that lie in a backup's folder: those that backup.table registered for the table, and others.
// It reads each afresh, since a later backup takes the registered name over.
func (e Engine) entriesIn(ctx context.Context, s table.Spec, of catalog.Table, folder string,
) (registered, others []catalog.ID, err error) {
	listing, err := e.cache.list(ctx, e.Env, of.ID)
	if err != nil {
		return nil, nil, err
	}
	inside := func(entry catalog.Table) bool { return store.Within(cleanOrAsIs(entry.Storage.Location), folder) }
	var candidates []catalog.ID
	if s.Backup.Table != "" {
		candidates = append(candidates, s.BackupTable())
	}
	for _, entry := range append(listing.entries, of) {
		if inside(entry) && !slices.Contains(candidates, entry.ID) {
			candidates = append(candidates, entry.ID)
		}
	}
	for _, id := range candidates {
		entry, err := e.Catalog.Table(ctx, id)
		isOriginal := func(name catalog.ID) bool {
			return strings.EqualFold(entry.Parameters[table.BackupOfParameter], name.String())
		}
		switch {
		case errors.Is(err, catalog.ErrNotFound), err == nil && !inside(entry):
		case errors.Is(err, catalog.ErrDenied):
			others = append(others, id)
		case err != nil:
			return nil, nil, err
		case slices.ContainsFunc(append(table.FormerNames(of), of.ID), isOriginal):
			registered = append(registered, id)
		default:
			others = append(others, id)
		}
	}
	return registered, others, nil
}

func namesOf(ids []catalog.ID) (names []string) {
	for _, id := range ids {
		names = append(names, id.String())
	}
	return names
}

// withExpiry adds to a proposal, and to its error, what becomes of the backups.
func withExpiry(p Proposal, refused error, s table.Spec, o evolution.Observed) (Proposal, error) {
	p.Expiry = evolution.PlanExpiry(s.Spec, o)
	p.Plan = p.WithExpiry(p.Expiry)
	return p, errors.Join(refused, p.Expiry.Refusals.Err())
}

// keepRefreshedBackups has a plan go by the backups that the refresh found, so that one which comes of age before
// Terraform plans again changes nothing. Only a new location or expire_after needs a reading of its own.
func keepRefreshedBackups(u Update, o *evolution.Observed) {
	if u.Saved != nil && u.Saved.Observed.Backups.FoundFor(u.Spec.Spec) {
		o.Backups = u.Saved.Observed.Backups
	}
}

// expire deletes the planned backups, oldest first, as far as the table as it is now still lets them go. It is an apply's
// last step, so no migration reads them any more. After any failure the next plan has those that are left.
func (e Engine) expire(ctx context.Context, s table.Spec, planned evolution.Expiry) (notes []string, err error) {
	if len(planned.Backups) == 0 {
		return nil, nil
	}
	s.Policy.OnFileDrift = evolution.IgnoreDrift
	snapshot, err := e.Read(ctx, s, nil)
	if err != nil {
		return nil, err
	}
	if len(snapshot.Observed.Open)+len(snapshot.Interrupted) > 0 {
		return nil, table.StalePlan("Another apply has begun to change %s, so no backup was deleted.", s.Table)
	}
	now := evolution.PlanExpiry(s.Spec, snapshot.Observed)
	if err := slices.Concat(snapshot.Observed.Blockers, now.Refusals).Err(); err != nil {
		return nil, err
	}
	for _, b := range planned.Backups {
		same := func(other evolution.FoundBackup) bool { return other.ID == b.ID && other.Folder == b.Folder }
		if !slices.ContainsFunc(now.Backups, same) {
			notes = append(notes, fmt.Sprintf("Backup %s was not deleted: it is gone already, or is needed now.", b.ID))
			continue
		}
		left, err := e.expireOne(ctx, s, snapshot.Entry, b.Folder)
		if errors.Is(err, store.ErrDenied) || errors.Is(err, catalog.ErrDenied) {
			return notes, evolution.Refuse(evolution.AccessDenied, "backup.expire_after", "Backup %s could not be deleted: %v. "+
				"Any other change to %s has been made. Grant this role examples/iam/expire.json and check the bucket's policy, "+
				"or take expire_after out.", b.ID, err, s.Table).Err()
		}
		if err != nil {
			return notes, fmt.Errorf("deleting backup %s, which the next apply goes on with: %w", b.ID, err)
		}
		if len(left) > 0 {
			notes = append(notes, fmt.Sprintf("Backup %s is deleted. Its folder also has files that are not its own, and they "+
				"stay: %s.", b.ID, evolution.JoinFirst(left, 3)))
		}
	}
	return notes, nil
}

// expireOne removes the backup's entries first, so that no query reads a part of it.
func (e Engine) expireOne(ctx context.Context, s table.Spec, of catalog.Table, folder string) (left []string, err error) {
	registered, _, err := e.entriesIn(ctx, s, of, folder)
	if err != nil {
		return nil, err
	}
	for _, id := range registered {
		if err := e.Catalog.DeleteTable(ctx, id); err != nil {
			return nil, err
		}
	}
	return backup.Expire(ctx, e.Env, folder, e.Formats)
}

// Expiries gives, by folder, when each of a table's backups comes to be older than expire_after. It leaves out those that
// never expire: another table's, and that of the table's conversion.
func (e Engine) Expiries(ctx context.Context, t table.Snapshot, settings evolution.Backup) (map[string]time.Time, error) {
	found, err := backup.Survey(ctx, e.Env, settings.Location, t, e.Now().Add(settings.ExpireAfter))
	conversion, _ := table.ConversionOf(t.Entry.Parameters)
	times := map[string]time.Time{}
	for _, f := range found {
		if f.Own && f.ID != conversion.ID {
			times[f.Folder] = f.Time.Add(settings.ExpireAfter)
		}
	}
	return times, err
}
