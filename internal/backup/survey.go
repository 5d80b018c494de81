package backup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Found is a folder that has a backup's name, under one of a table's names.
type Found struct {
	ID, Folder string
	// Manifest is nil if it is missing or damaged, or was not read.
	Manifest *table.Manifest
	// Time is when the backup's age starts: the latest of when its apply began, took it and recorded its change.
	Time time.Time
	// Own means that the backup is known to be the table's. Another table may have, or have had, any of its names.
	Own bool

	name string // The table's name that the folder lies under.
}

// Survey finds a table's backups, oldest first. It leaves a manifest unread where it can, if the id alone shows that
// the backup is newer than before. It writes nothing.
func Survey(ctx context.Context, env *table.Env, location string, t table.Snapshot, before time.Time) ([]Found, error) {
	found, err := folders(ctx, env.Store, location, t)
	if err != nil {
		return nil, err
	}
	recorded := recordedBackups(t.Observed.History, t.Entry.Parameters)
	allRecorded := !slices.ContainsFunc(found, func(f Found) bool { return !recorded[f.ID] })
	err = env.Each(ctx, len(found), func(ctx context.Context, i int) error {
		f := &found[i]
		if allRecorded && f.Time.After(before) {
			f.Own = true
			return nil
		}
		m, _, err := read(ctx, env.Store, f.Folder)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrArchived) || table.IsRefusal(err) {
			return nil
		}
		if err != nil || !strings.EqualFold(m.Table.ID.String(), f.name) {
			return err
		}
		m.Folder = f.Folder
		event, _ := t.Observed.History.Find(f.ID)
		f.Manifest, f.Own, f.Time = &m, recorded[f.ID], slices.MaxFunc([]time.Time{f.Time, m.Taken, event.Time}, time.Time.Compare)
		return nil
	})
	if err != nil || allRecorded {
		return found, err
	}
	return found, claimUnrecorded(ctx, env.Store, t, found, recorded)
}

func folders(ctx context.Context, s store.Store, location string, t table.Snapshot) (found []Found, err error) {
	listed := map[string]bool{}
	for _, name := range append(table.FormerNames(t.Entry), t.Entry.ID) {
		parent := table.BackupFolder(location, name, "")
		if listed[parent] {
			continue
		}
		listed[parent] = true
		urls, err := s.Folders(ctx, parent)
		if err != nil {
			return nil, err
		}
		for _, url := range urls {
			if began, ok := table.TimeOfID(store.Base(url)); ok {
				found = append(found, Found{ID: store.Base(url), Folder: url, Time: began, name: name.String()})
			}
		}
	}
	slices.SortFunc(found, func(a, b Found) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Folder, b.Folder)) })
	return found, nil
}

// recordedBackups gives the ids of those that a table's record names.
func recordedBackups(h evolution.History, parameters map[string]string) map[string]bool {
	ids := map[string]bool{parameters[table.LastBackupParameter]: true}
	for _, e := range h.Events {
		if e.BackedUp {
			ids[e.ID], ids[e.PreviousBackup] = true, true
		}
	}
	if conversion, converted := table.ConversionOf(parameters); converted {
		ids[conversion.ID] = true
	}
	ids[firstOfLoads(parameters)] = true
	delete(ids, "")
	return ids
}

// firstOfLoads is the id of the first backup that a load of the table took. The record names no later one.
func firstOfLoads(parameters map[string]string) string {
	loads, _ := table.LoadHistoryOf("", parameters) // A damaged one names nothing.
	return loads.FirstBackup
}

// claimUnrecorded finds the table's backups that its record lacks: it has forgotten them, or their change never went ahead
// or was rolled back. Such a backup must be of a location that the table has had, and be tied to it in another way too,
// since a table that was destroyed may have had both its name and its location.
func claimUnrecorded(ctx context.Context, s store.Store, t table.Snapshot, found []Found, recorded map[string]bool) error {
	locations := map[string]bool{cleaned(t.Observed.Location): true}
	for _, former := range table.FormerEntries(t.Entry) {
		locations[cleaned(former.Location)] = true
	}
	versions := map[[2]string]bool{}
	learn := func(m *table.Manifest) {
		locations[cleaned(m.Table.Storage.Location)] = true
		history, _ := evolution.ParseHistory(m.Table.Parameters[table.HistoryParameter]) // A damaged one names nothing.
		for id := range recordedBackups(history, m.Table.Parameters) {
			recorded[id] = true
		}
		for _, f := range m.Files {
			versions[[2]string{f.URL, f.Version}] = true
		}
	}
	isHere := func(f Found) bool { return f.Manifest != nil && locations[cleaned(f.Manifest.Table.Storage.Location)] }
	for i := range slices.Backward(found) { // Each backup has the record as it was then, which reaches further back.
		found[i].Own = found[i].Own || recorded[found[i].ID] && isHere(found[i])
		if found[i].Own {
			learn(found[i].Manifest)
		}
	}
	for i, f := range found {
		if f.Own || !isHere(f) {
			continue
		}
		var err error
		parameters := f.Manifest.Table.Parameters
		if earlier := cmp.Or(parameters[table.LastBackupParameter], firstOfLoads(parameters)); earlier != "" {
			found[i].Own = recorded[earlier]
		} else if found[i].Own, err = holdsOnlyOwnRows(ctx, s, f.Manifest, versions); err != nil {
			return err
		}
	}
	return nil
}

// holdsOnlyOwnRows judges a table's first backup. It must have no file, as that of a conversion has none, or be of a
// change that never went ahead and have a file that is still in place or in one of the table's backups.
func holdsOnlyOwnRows(ctx context.Context, s store.Store, m *table.Manifest, versions map[[2]string]bool) (bool, error) {
	if len(m.Files) == 0 || m.Applied {
		return len(m.Files) == 0, nil
	}
	if slices.ContainsFunc(m.Files, func(f table.BackupFile) bool { return versions[[2]string{f.URL, f.Version}] }) {
		return true, nil
	}
	first := m.Files[0]
	if !store.Within(first.URL, cleaned(m.Table.Storage.Location)) {
		return false, nil
	}
	o, err := s.Stat(ctx, first.URL)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrNoBucket) {
		return false, nil
	}
	return err == nil && o.Version == first.Version, err
}

func cleaned(location string) string {
	url, _ := store.Clean(location)
	return cmp.Or(url, location)
}
