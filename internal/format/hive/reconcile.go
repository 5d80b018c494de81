package hive

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/store"
)

// settle brings the files at home into step with the staged ones, and conforms any that have arrived.
func (m *migration) settle(ctx context.Context) error {
	for pass := range passes {
		found, err := m.survey(ctx)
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
		err = m.sweep(ctx, found)
		if err == nil {
			return m.unmarkFolders(ctx, found.listing)
		}
		if !errors.Is(err, errMoved) {
			return err
		}
	}
	return errMoved
}

// step is what reconciling one item comes to.
type step uint8

const (
	rest    step = iota
	publish      // Put the staged file at home.
	landed       // It is there already, and the ledger does not say so.
	erase        // Truncate the file at home.
	retire       // A writer removed the staged file, so the one at home follows it.
	contest      // Writers removed both. What each wrote in their place may hold the same rows.
	drop         // The item no longer stands for anything.
)

// reconcile does at home what has been done among the staged files, by sneeze or by writers that follow the catalog,
// and never undoes what a writer did at home. It reports whether the listing is now out of date.
func (m *migration) reconcile(ctx context.Context, found survey) (acted bool, err error) {
	items := m.ledger.Items
	before := slices.Clone(items)
	steps := make([]step, len(items))
	if err := m.env.Each(ctx, len(items), func(ctx context.Context, i int) (err error) {
		steps[i], err = m.decide(ctx, &items[i], found)
		return err
	}); err != nil {
		return false, asMoved(err)
	}
	if m.inherited {
		m.noteRepeats(steps)
		m.inherited = false
	}
	err = m.carryOut(ctx, steps, found)
	adopted := false
	if err == nil && !slices.Contains(steps, retire) { // A name that is about to be free should not be avoided.
		adopted, err = m.planAdoptions(ctx, found)
	}
	if (err == nil || store.Moved(err)) && !slices.Equal(before, m.ledger.Items) {
		if err := m.save(ctx, m.j.Phase); err != nil {
			return false, err
		}
	}
	if adopted {
		steps = make([]step, len(m.ledger.Items))
		for i := len(before); i < len(steps); i++ {
			if m.ledger.Items[i].Version == "" {
				steps[i] = publish
			}
		}
		if err = m.carryOut(ctx, steps, found); err == nil || store.Moved(err) {
			err = errors.Join(m.save(ctx, m.j.Phase), err)
		}
	}
	return slices.ContainsFunc(steps, func(s step) bool { return s != rest }), asMoved(err)
}

func asMoved(err error) error {
	if store.Moved(err) {
		return errMoved
	}
	return err
}

// live reports whether the staged files still stand for the table.
func (m *migration) live() bool { return m.j.Phase == publishing || m.j.Phase == returning }

func (m *migration) decide(ctx context.Context, it *item, found survey) (step, error) {
	pending := it.Action == adopt && it.Version == ""
	switch {
	case it.Action == forget || !m.live() && !pending:
		return rest, nil
	case !found.holds(store.Object{URL: it.Home, Size: 1}):
		if pending {
			return drop, nil
		}
		return rest, nil
	}
	home, atHome := store.Find(found.listing, it.Home)
	if it.Action == remove {
		if atHome && home.Version == it.Version {
			return erase, nil
		}
		return rest, nil
	}
	present, err := m.stillStaged(ctx, it, found, home)
	switch {
	case err != nil:
		return rest, err
	case !present:
		return m.decideUnstaged(ctx, it, home)
	case it.Version == "" && atHome:
		same, err := m.env.Store.Same(ctx, it.stagedObject(), home)
		if same || err != nil {
			return landed, err
		}
		return drop, nil // A writer has taken the name.
	case it.Version == "" || it.Action == replace && home.Version == it.Version:
		return publish, nil
	}
	ours, err := m.descends(ctx, *it, home)
	if err == nil && !ours {
		m.conflicts.add(changedAtHome, it.Home)
	}
	return rest, err
}

// stillStaged asks the store itself before it says no, since a file's rows depend on the answer.
func (m *migration) stillStaged(ctx context.Context, it *item, found survey, home store.Object) (bool, error) {
	if o, ok := store.Find(found.listing, it.Staged); ok && o.Version == it.StagedVersion {
		return true, nil
	}
	o, err := m.env.Store.Stat(ctx, it.Staged)
	if err != nil || o.Version == it.StagedVersion {
		return err == nil, ignoring(err, store.ErrNotFound)
	}
	if home.URL == "" || home.Version == it.Version {
		return false, nil
	}
	// On a disk the two can be one file, which a writer at home has written into.
	same, err := m.env.Store.Same(ctx, o, home)
	if same {
		it.StagedVersion, it.Size = o.Version, o.Size
	}
	return same, err
}

func (m *migration) decideUnstaged(ctx context.Context, it *item, home store.Object) (step, error) {
	switch {
	case it.Version == "" && home.URL != "" && home.Size == it.Size:
		return retire, nil
	case it.Version == "" || it.Action != adopt && !m.ledger.Switched.covers(it.Home):
		return drop, nil // No writer was sent there. The sweep conforms what is at home.
	}
	if ours, err := m.descends(ctx, *it, home); ours || err != nil {
		return retire, err
	}
	// The copy that is set aside before a removal is the record that sneeze was the one to remove it.
	_, err := m.env.Store.Stat(ctx, m.asideURL(it.Home, it.StagedVersion))
	if errors.Is(err, store.ErrNotFound) {
		return contest, nil
	}
	m.conflicts.add(retired, m.asideURL(it.Home, it.StagedVersion))
	return drop, err
}

// descends reports whether the file at home is the item's original, or what this migration made of it.
func (m *migration) descends(ctx context.Context, it item, home store.Object) (bool, error) {
	if home.URL == "" || home.Version == it.Version {
		return home.URL != "", nil
	}
	summary, err := m.env.Files.Summary(ctx, home)
	if err != nil {
		if failures := make(problems, 1); failures.note(0, home.URL, err) == nil && failures[0] != nil {
			return false, nil
		}
		return false, err
	}
	stamp := stampOf(home, summary)
	return stamp.migration == m.ID && stamp.parent == identity(it.Home, it.Version), nil
}

// carryOut takes every step that it can. An error that store.Moved accepts means that some need a new listing.
func (m *migration) carryOut(ctx context.Context, steps []step, found survey) error {
	var changing, mixing []string
	var losing []store.Object
	var busy []int
	var bytes int64
	for i, s := range steps {
		it := m.ledger.Items[i]
		if s == contest {
			m.ledger.Contested = with(m.ledger.Contested, store.Dir(it.Home))
		}
		if s == publish || s == erase || s == retire {
			changing = append(changing, it.Home)
		}
		if m.j.MarkFolders && m.j.Phase == publishing && (s == erase || s == publish && it.Action == replace) {
			mixing = append(mixing, it.Home)
		}
		if home, ok := store.Find(found.listing, it.Home); ok && (s == erase || s == publish && it.Lossy) {
			losing = append(losing, home)
		}
		if s != rest {
			busy, bytes = append(busy, i), bytes+it.Size
		}
	}
	if err := m.secure(ctx, losing); err != nil {
		return err
	}
	if err := m.markMixedFolders(ctx, mixing, found.listing); err != nil {
		return err
	}
	if err := m.deleteAll(ctx, sidecars(found, changing)); err != nil {
		return err
	}
	progress := m.env.Progress("Publishing", m.spec.ID, len(busy), bytes)
	moved := make([]error, len(busy))
	err := m.env.Each(ctx, len(busy), func(ctx context.Context, n int) error {
		it := &m.ledger.Items[busy[n]]
		defer progress(ctx, it.Size)
		home, _ := store.Find(found.listing, it.Home)
		if moved[n] = m.take(ctx, steps[busy[n]], it, home); store.Moved(moved[n]) {
			return nil
		}
		return moved[n]
	})
	if err != nil {
		return err
	}
	return errors.Join(moved...)
}

func (m *migration) take(ctx context.Context, s step, it *item, home store.Object) (err error) {
	switch s {
	case erase:
		if err := m.env.Store.Delete(ctx, home); err != nil {
			return err
		}
	case publish:
		if home, err = m.publish(ctx, it.stagedObject(), it.Home, home, it.Action == replace); err != nil || it.Version != "" {
			return err
		}
		fallthrough
	case landed:
		if it.Version = home.Version; it.Action == replace {
			it.Action = keep
		}
		return nil
	case retire:
		if err := m.setAside(ctx, home, m.asideURL(it.Home, it.StagedVersion), retired); err != nil {
			return err
		}
	}
	if s == drop && it.Action == adopt && it.Version == "" {
		it.StagedVersion = "" // If the file is still there, it is adopted afresh.
	}
	it.Action = forget
	return nil
}

// publish puts a staged file at url, on condition that what is there is still old. Old lends it its encryption key,
// tags, metadata and storage class. A file of sneeze's own making may share its bytes on a disk.
func (m *migration) publish(ctx context.Context, staged store.Object, url string, old store.Object, share bool) (store.Object, error) {
	to := store.Target{URL: url, Replace: old.Version, Share: share}
	if old.URL != "" {
		to.Like = &old
	}
	published, err := store.CopyOnce(ctx, m.env.Store, staged, to)
	if err == nil {
		m.env.Files.Moved(staged, published)
	}
	return published, err
}

// sidecars finds Hadoop's checksum files and Parquet's summary files that describe the given files. Left stale, they
// make readers fail or use old offsets; without them, readers manage.
func sidecars(found survey, urls []string) (stale []store.Object) {
	add := func(folder, name string) {
		if o, ok := store.Find(found.listing, store.Join(folder, name)); ok {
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

func with(set folderSet, folder string) folderSet {
	if set == nil {
		set = folderSet{}
	}
	set[folder] = true
	return set
}
