package hive

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/store"
)

// syncUntilStable brings the live files into step with the staged ones, and conforms any that have arrived. It can be
// repeated after any error.
func (m *migration) syncUntilStable(ctx context.Context) error {
	for pass := range passes {
		found, err := m.listTable(ctx)
		if err != nil {
			return err
		}
		acted, err := m.reconcile(ctx, found)
		if err != nil && !errors.Is(err, errMoved) {
			return err
		}
		if err != nil || acted && pass < passes/2 {
			continue
		}
		rewrote, err := m.rewriteLateFiles(ctx, found)
		if errors.Is(err, errMoved) {
			continue
		}
		if err != nil {
			return err
		}
		if !acted && !rewrote && len(m.staged.Switched) == 0 {
			m.lastListing = &found
		}
		return m.unmarkFolders(ctx, found.objects)
	}
	return errMoved
}

// step is what reconciling one entry comes to.
type step uint8

const (
	noop          step = iota
	publish            // Put the staged file at its live path.
	alreadyCopied      // It is there already, and the list does not say so.
	deleteLive         // A truncate removes the live file.
	followDelete       // A writer removed the staged file, so the live one is set aside.
	conflict           // Writers removed both. What each wrote in their place may hold the same rows.
	forgetEntry        // The entry no longer stands for anything.
)

// reconcile does to the live files what has been done among the staged ones, by sneeze or by writers that follow the
// catalog. It never undoes what a writer did at a live path. It reports whether the listing is now out of date.
func (m *migration) reconcile(ctx context.Context, found tableListing) (acted bool, err error) {
	before := slices.Clone(m.staged.Entries)
	steps := make([]step, len(before))
	err = m.env.Each(ctx, len(steps), func(ctx context.Context, i int) (err error) {
		steps[i], err = m.decide(ctx, &m.staged.Entries[i], found)
		return err
	})
	if err != nil {
		return false, asMoved(err)
	}
	if m.listMayLag {
		m.notePossibleDuplicates(steps)
		m.listMayLag = false
	}
	err = m.carryOut(ctx, steps, found)
	if err == nil && !slices.Contains(steps, followDelete) { // A name that is about to be free should not be avoided.
		err = m.listWriterFiles(ctx, found)
	}
	if (err == nil || store.Moved(err)) && !slices.Equal(before, m.staged.Entries) {
		if err := m.saveStagedList(ctx, m.journal.Phase); err != nil {
			return false, err
		}
	}
	if len(m.staged.Entries) > len(before) {
		steps = make([]step, len(m.staged.Entries))
		for i := len(before); i < len(steps); i++ {
			if m.staged.Entries[i].Version == "" {
				steps[i] = publish
			}
		}
		err = m.carryOut(ctx, steps, found)
		if err == nil || store.Moved(err) {
			err = errors.Join(m.saveStagedList(ctx, m.journal.Phase), err)
		}
	}
	return slices.ContainsFunc(steps, func(s step) bool { return s != noop }), asMoved(err)
}

// onStagedFiles reports whether the staged files still stand for the table.
func (m *migration) onStagedFiles() bool {
	return m.journal.Phase == publishing || m.journal.Phase == returning
}

func (m *migration) decide(ctx context.Context, e *stagedEntry, found tableListing) (step, error) {
	live, inTable := found.find(e.Live), found.holds(store.Object{URL: e.Live, Size: 1})
	switch {
	case e.awaitsCopy() && !inTable:
		return forgetEntry, nil
	case e.Action == forget || !inTable || !m.onStagedFiles() && !e.awaitsCopy():
		return noop, nil
	case e.Action == remove && live.URL != "" && live.Version == e.Version:
		return deleteLive, nil
	case e.Action == remove:
		return noop, nil
	}
	present, err := m.stillStaged(ctx, e, found)
	switch {
	case err != nil:
		return noop, err
	case !present:
		return m.decideUnstaged(ctx, e, live)
	case e.Version == "" && live.URL != "":
		same, err := m.env.Store.Same(ctx, e.stagedObject(), live)
		if same || err != nil {
			return alreadyCopied, err
		}
		return forgetEntry, nil // A writer has taken the name.
	case e.Version == "" || e.Action == replace && live.Version == e.Version:
		return publish, nil
	}
	ours, err := m.descends(ctx, *e, live)
	if err == nil && !ours {
		m.incidents.add(liveFileChanged, e.Live)
	}
	return noop, err
}

// stillStaged asks the store itself before it says no, since a file's rows depend on the answer.
func (m *migration) stillStaged(ctx context.Context, e *stagedEntry, found tableListing) (bool, error) {
	if o, ok := store.Find(found.objects, e.Staged); ok && o.Version == e.StagedVersion {
		return true, nil
	}
	o, err := m.env.Store.Stat(ctx, e.Staged)
	if err != nil || o.Version == e.StagedVersion {
		return err == nil, ignoring(err, store.ErrNotFound)
	}
	live := found.find(e.Live)
	if live.URL == "" || live.Version == e.Version {
		return false, nil
	}
	// On a disk the two can be one file, which a writer has written into at its live path.
	same, err := m.env.Store.Same(ctx, o, live)
	if same {
		e.StagedVersion, e.Size = o.Version, o.Size
	}
	return same, err
}

func (m *migration) decideUnstaged(ctx context.Context, e *stagedEntry, live store.Object) (step, error) {
	switch {
	case e.Version == "" && live.URL != "" && live.Size == e.Size:
		return followDelete, nil
	case e.Version == "" || e.Action != adopt && !m.staged.Switched.covers(e.Live):
		return forgetEntry, nil // No writer was sent there. The live file is conformed as a late one.
	}
	if ours, err := m.descends(ctx, *e, live); ours || err != nil {
		return followDelete, err
	}
	// The copy that is set aside before a removal is the record that sneeze was the one to remove it.
	aside := m.asideURL(e.Live, e.StagedVersion)
	_, err := m.env.Store.Stat(ctx, aside)
	if errors.Is(err, store.ErrNotFound) {
		return conflict, nil
	}
	m.incidents.add(stagedFileDeleted, aside)
	return forgetEntry, err
}

// descends reports whether the live file is the entry's original, or what this migration made of it.
func (m *migration) descends(ctx context.Context, e stagedEntry, live store.Object) (bool, error) {
	if live.URL == "" || live.Version == e.Version {
		return live.URL != "", nil
	}
	summary, err := m.env.Files.Summary(ctx, live)
	if isUnreadable(err) {
		return false, nil
	}
	stamp := stampOf(live, summary)
	return stamp.migration == m.ref.ID && stamp.parent == identity(e.Live, e.Version), err
}

// carryOut takes every step that it can, once the files that lose values are in the backup. An error that store.Moved
// accepts means that some need a new listing.
func (m *migration) carryOut(ctx context.Context, steps []step, found tableListing) error {
	var changing, mixing []string
	var losing []store.Object
	var busy []int
	var bytes int64
	for i, s := range steps {
		if s == noop {
			continue
		}
		e := m.staged.Entries[i]
		busy = append(busy, i)
		bytes += e.Size
		if s == conflict {
			m.staged.Conflicts.add(store.Dir(e.Live))
		}
		if s == publish || s == deleteLive || s == followDelete {
			changing = append(changing, e.Live)
		}
		if m.journal.MarkFolders && m.journal.Phase == publishing && (s == deleteLive || s == publish && e.Action == replace) {
			mixing = append(mixing, e.Live)
		}
		if live := found.find(e.Live); live.URL != "" && (s == deleteLive || s == publish && e.Lossy) {
			losing = append(losing, live)
		}
	}
	if err := m.ensureBackedUp(ctx, losing); err != nil {
		return err
	}
	if err := m.markMixedFolders(ctx, mixing, found.objects); err != nil {
		return err
	}
	if err := m.deleteAll(ctx, sidecars(found, changing)); err != nil {
		return err
	}
	progress := m.env.Progress("Publishing", m.spec.ID, len(busy), bytes)
	return m.eachUnlessMoved(ctx, len(busy), func(ctx context.Context, n int) error {
		e := &m.staged.Entries[busy[n]]
		defer progress(ctx, e.Size)
		return m.takeStep(ctx, steps[busy[n]], e, found.find(e.Live))
	})
}

// eachUnlessMoved is Env.EachRequest, but goes on past a file that a writer has replaced or removed, and reports that last.
func (m *migration) eachUnlessMoved(ctx context.Context, n int, do func(context.Context, int) error) error {
	moved := make([]error, n)
	err := m.env.EachRequest(ctx, n, func(ctx context.Context, i int) error {
		err := do(ctx, i)
		if store.Moved(err) {
			moved[i] = err
			return nil
		}
		return err
	})
	return cmp.Or(err, errors.Join(moved...))
}

// takeStep changes the entry only once its write has succeeded.
func (m *migration) takeStep(ctx context.Context, s step, e *stagedEntry, live store.Object) (err error) {
	switch s {
	case publish:
		live, err = m.publish(ctx, *e, live)
		if err != nil || e.Version != "" {
			return err
		}
		fallthrough
	case alreadyCopied:
		e.Version = live.Version
		if e.Action == replace {
			e.Action = keep
		}
		return nil
	case deleteLive:
		err = m.env.Store.Delete(ctx, live)
	case followDelete:
		err = m.setAside(ctx, live, m.asideURL(e.Live, e.StagedVersion), stagedFileDeleted)
	case forgetEntry:
		if e.awaitsCopy() {
			e.StagedVersion = "" // If the file is still there, it is listed afresh.
		}
	}
	if err == nil {
		e.Action = forget
	}
	return err
}

// publish puts a staged file at its live path, on condition that what is there is still old. Old lends it its encryption
// key, tags, metadata and storage class. A file of sneeze's own making may share its bytes on a disk.
func (m *migration) publish(ctx context.Context, e stagedEntry, old store.Object) (store.Object, error) {
	to := store.Target{URL: e.Live, Replace: old.Version, Share: e.Action == replace}
	if old.URL != "" {
		to.Like, to.LikeAsRead = &old, true
	}
	published, err := store.CopyOnce(ctx, m.env.Store, e.stagedObject(), to)
	if err == nil {
		m.env.Files.Forget(old)
		m.env.Files.Moved(e.stagedObject(), published)
	}
	return published, err
}

// sidecars finds Hadoop's checksum files and Parquet's summary files that describe the given files. Left stale, they
// make readers fail or use old offsets; without them, readers manage.
func sidecars(found tableListing, urls []string) (stale []store.Object) {
	add := func(folder, name string) {
		if o, ok := store.Find(found.objects, store.Join(folder, name)); ok {
			stale = append(stale, o)
		}
	}
	visited := folderSet{}
	for _, url := range urls {
		add(store.Dir(url), "."+store.Base(url)+".crc")
		for folder := store.Dir(url); !visited[folder] && found.roots.covers(folder); folder = store.Dir(folder) {
			visited[folder] = true
			for _, name := range []string{"_metadata", "_common_metadata", "._metadata.crc", "._common_metadata.crc"} {
				add(folder, name)
			}
		}
	}
	return stale
}
