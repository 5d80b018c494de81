package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Glue cannot rename a table, so a rename copies the entry:
//
//  1. The old entry is marked with the new name.
//  2. The new entry is created so that engines refuse to read it, and is given the partitions.
//  3. If writers commit through the catalog, the old entry is fenced against them.
//  4. The new entry is completed from the old one. Until then the rename can be abandoned.
//  5. What reached the old entry meanwhile is copied, and the old entry is deleted.

// abandonTimeout bounds the undoing of a failed rename, which goes on after the apply has been cancelled.
const abandonTimeout = time.Minute

// Rename gives the table that is called from the name s.ID. It first finishes or abandons an interrupted rename, so
// the two names may be the same. After an error the whole table is under one of the names, and calling again is safe.
func (e Engine) Rename(ctx context.Context, from catalog.ID, s table.Spec) error {
	now, err := e.find(ctx, from)
	if err != nil {
		return err
	}
	if now.rename != nil {
		if err := e.endInterrupted(ctx, *now.rename, s); err != nil {
			return err
		}
	}
	if now.entry.ID == s.ID {
		return nil
	}
	if err := e.checkRename(ctx, now.entry, s); err != nil {
		return err
	}
	if err := e.checkDatabase(ctx, s.ID); err != nil {
		return fmt.Errorf("%w. Nothing was changed", err)
	}
	r := renaming{from: now.entry.ID, to: s.ID}
	if rest, ok := e.Catalog.(catalog.REST); ok {
		return e.renameInCatalog(ctx, rest, r, s)
	}
	copied, err := e.copyEntry(ctx, r)
	if err != nil {
		return e.afterFailedCopy(ctx, r, err)
	}
	if _, err := e.copyPartitions(ctx, r, copied); err != nil {
		return r.unfinished(err)
	}
	return e.removeOld(ctx, r, s)
}

func (e Engine) endInterrupted(ctx context.Context, r renaming, s table.Spec) error {
	if !r.completed {
		return e.abandon(ctx, r)
	}
	if err := e.mergePartitions(ctx, r); err != nil {
		return err
	}
	return e.removeOld(ctx, r, s)
}

// copyEntry makes the new entry, and returns the partitions that it was given. After an error the new entry may be
// absent, incomplete or complete, and the old one may be fenced.
func (e Engine) copyEntry(ctx context.Context, r renaming) ([]catalog.Partition, error) {
	if err := e.abandon(ctx, r); err != nil { // A writer may have erased the mark of an earlier attempt.
		return nil, err
	}
	if err := e.Edit(ctx, r.from, table.SkipArchive, r.mark); err != nil {
		return nil, err
	}
	if err := e.createIncomplete(ctx, r); err != nil {
		return nil, err
	}
	copied, err := e.copyPartitions(ctx, r, nil)
	if err != nil {
		return nil, err
	}
	copied, err = e.copyPartitions(ctx, r, copied) // The first pass can take minutes.
	if err != nil {
		return nil, err
	}
	err = e.Edit(ctx, r.from, table.SkipArchive, func(old *catalog.Table) error {
		if fencer, ok := e.fencerOf(*old); ok {
			fencer.Fence(old)
		}
		return r.mark(old)
	})
	if err != nil {
		return nil, err
	}
	old, err := e.Catalog.Table(ctx, r.from)
	if err != nil {
		return nil, err
	}
	return copied, e.complete(ctx, r, old)
}

func (e Engine) createIncomplete(ctx context.Context, r renaming) error {
	old, err := e.Catalog.Table(ctx, r.from)
	if err != nil {
		return err
	}
	var indexes []catalog.Index
	if len(old.PartitionKeys) > 0 {
		indexes, err = e.Catalog.Indexes(ctx, r.from)
	}
	if err != nil {
		return err
	}
	entry := e.renamed(old, r.to)
	if fencer, ok := e.fencerOf(entry); ok {
		fencer.Fence(&entry)
	}
	makeIncomplete(&entry)
	err = e.Catalog.CreateTable(ctx, entry, indexes)
	if !errors.Is(err, catalog.ErrExists) {
		return err
	}
	found, err := e.Catalog.Table(ctx, r.to) // A request that was retried meets its own first attempt.
	if err == nil && !r.began(found) {
		return nameTaken(r.to)
	}
	return err
}

// complete gives the new entry the definition of the old.
func (e Engine) complete(ctx context.Context, r renaming, old catalog.Table) error {
	want := e.renamed(old, r.to)
	return e.Edit(ctx, r.to, table.SkipArchive, func(entry *catalog.Table) error {
		if !succeeds(*entry, r.from) {
			return nameTaken(r.to)
		}
		if !incomplete(*entry) && table.FormerEntries(*entry)[0].Version == old.Version {
			return nil // It is done, and writers may have committed since.
		}
		want.Version = entry.Version
		*entry = want.Clone()
		return nil
	})
}

// renamed is an entry as it is to be under a new name.
func (e Engine) renamed(old catalog.Table, to catalog.ID) catalog.Table {
	entry := e.unmarked(old)
	earlier := slices.DeleteFunc(table.FormerEntries(old), func(name table.FormerName) bool {
		return name.ID == to || name.ID == old.ID
	})
	latest := table.FormerName{ID: old.ID, Location: locationOf(entry), Version: old.Version}
	entry.ID = to
	entry.Parameters[table.FormerNamesParameter] = toJSON(append([]table.FormerName{latest}, earlier...))
	return entry
}

// locationOf passes over the placeholder that Spark leaves as a Delta table's location.
func locationOf(entry catalog.Table) string {
	if name, _ := table.FormatOf(entry); name == table.Delta && entry.Storage.Serde.Parameters[sparkPath] != "" {
		return cleanOrAsIs(entry.Storage.Serde.Parameters[sparkPath])
	}
	return table.Describe(entry, "").Location
}

// removeOld deletes the old entry, once the new one has all that it has. After an error the new one is the table.
func (e Engine) removeOld(ctx context.Context, r renaming, s table.Spec) error {
	if err := e.renameBackupOwner(ctx, r, s); err != nil {
		return r.unfinished(err)
	}
	old, err := e.Catalog.Table(ctx, r.from)
	if err != nil {
		return r.unfinished(err)
	}
	fencer, commits := e.fencerOf(old)
	switch {
	case commits && !fencer.Fenced(old), old.Parameters[table.MigrationParameter] != "":
		return r.diverged("the old entry has been written to since it was copied")
	case !commits:
		err = e.complete(ctx, r, old)
	}
	if err == nil {
		err = e.Catalog.DeleteTable(ctx, r.from)
	}
	return r.unfinished(err)
}

// renameBackupOwner lets later backups go on replacing the table that backup.table names.
func (e Engine) renameBackupOwner(ctx context.Context, r renaming, s table.Spec) error {
	const owner = table.ParameterPrefix + "backup_of"
	if s.Backup == nil || s.Backup.Table == "" {
		return nil
	}
	err := e.Edit(ctx, s.BackupTable(), table.SkipArchive, func(entry *catalog.Table) error {
		if strings.EqualFold(entry.Parameters[owner], r.from.String()) {
			entry.Parameters[owner] = r.to.String()
		}
		return nil
	})
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	return err
}

// afterFailedCopy puts the old entry back in use, unless the write that completes the new one took effect after all.
func (e Engine) afterFailedCopy(ctx context.Context, r renaming, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	now, err := e.find(ctx, r.from)
	if err != nil || now.entry.ID != r.from || e.abandon(ctx, r) != nil {
		return r.unfinished(cause)
	}
	return fmt.Errorf("%w. The table is as it was, under the name %s", cause, r.from)
}

// abandon deletes an incomplete new entry, and then frees the old one. It can be repeated.
func (e Engine) abandon(ctx context.Context, r renaming) error {
	entry, err := e.Catalog.Table(ctx, r.to)
	if err == nil && r.began(entry) {
		err = e.Catalog.DeleteTable(ctx, r.to)
	}
	if err != nil && !errors.Is(err, catalog.ErrNotFound) {
		return err
	}
	return e.Edit(ctx, r.from, table.SkipArchive, func(old *catalog.Table) error {
		*old = e.unmarked(*old)
		return nil
	})
}

// copyPartitions gives the new entry what has changed in the old one's partitions since they were as in before, and
// returns them as they are now. It can be repeated.
func (e Engine) copyPartitions(ctx context.Context, r renaming, before []catalog.Partition) ([]catalog.Partition, error) {
	now, err := e.partitionsOf(ctx, r.from)
	if err != nil {
		return nil, err
	}
	left := byValues(before)
	var added, changed []catalog.Partition
	for _, p := range now {
		key := catalog.Key(p.Values)
		switch was, known := left[key]; {
		case !known:
			added = append(added, p)
		case !reflect.DeepEqual(was, p):
			changed = append(changed, p)
		}
		delete(left, key)
	}
	var removed [][]string
	for _, p := range left {
		removed = append(removed, p.Values)
	}
	if len(added) > 0 {
		err = e.Catalog.CreatePartitions(ctx, r.to, added)
	}
	if err == nil && len(changed) > 0 {
		err = e.Catalog.UpdatePartitions(ctx, r.to, changed)
	}
	if err == nil && len(removed) > 0 {
		err = e.Catalog.DeletePartitions(ctx, r.to, removed)
	}
	return now, err
}

// mergePartitions adds the partitions that only the old entry has. Both entries have been open to writers since the
// rename was interrupted, so where they disagree neither can be preferred.
func (e Engine) mergePartitions(ctx context.Context, r renaming) error {
	added, err := e.onlyInOld(ctx, r)
	if err != nil || len(added) == 0 {
		return err
	}
	return r.unfinished(e.Catalog.CreatePartitions(ctx, r.to, added))
}

func (e Engine) onlyInOld(ctx context.Context, r renaming) ([]catalog.Partition, error) {
	old, err := e.partitionsOf(ctx, r.from)
	if err != nil {
		return nil, err
	}
	copies, err := e.partitionsOf(ctx, r.to)
	if err != nil {
		return nil, err
	}
	copied := byValues(copies)
	var added []catalog.Partition
	var differing []string
	for _, p := range old {
		switch other, known := copied[catalog.Key(p.Values)]; {
		case !known:
			added = append(added, p)
		case other.Storage.Location != p.Storage.Location:
			differing = append(differing, p.Storage.Location+" or "+other.Storage.Location)
		}
	}
	if len(differing) > 0 {
		return nil, r.diverged("they give partitions different locations: " + evolution.JoinFirst(differing, 5))
	}
	return added, nil
}

func (e Engine) partitionsOf(ctx context.Context, id catalog.ID) ([]catalog.Partition, error) {
	entry, err := e.Catalog.Table(ctx, id)
	if err != nil || len(entry.PartitionKeys) == 0 {
		return nil, err
	}
	return e.Catalog.Partitions(ctx, id)
}

func byValues(partitions []catalog.Partition) map[string]catalog.Partition {
	set := make(map[string]catalog.Partition, len(partitions))
	for _, p := range partitions {
		set[catalog.Key(p.Values)] = p
	}
	return set
}
