package hive

import (
	"context"
	"path"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
)

// workFiles says whose each object in the work folders is.
type workFiles struct {
	deletable   []store.Object // Sneeze's own, or a writer's that has a live copy or holds no rows.
	writerFiles []store.Object // Data files that writers put there, and that belong in the table.
	open        []store.Object // The same, but still being written.
	// uncommitted are files under hidden names, which their writer has yet to rename.
	uncommitted  []store.Object
	unknownFiles []store.Object // Anything else of a writer's.
	markers      []store.Object
	awaitsCopy   bool // Some writer's file is in the staged list and has no live copy yet.
}

func (m *migration) classifyWorkFiles(ctx context.Context, listing []store.Object) (w workFiles, err error) {
	versions := make(map[string][]string, len(m.staged.Entries))
	inUse := map[string]bool{m.ref.journalURL(): true, m.ref.stagedListURL(m.journal.StagedList): true}
	for _, e := range m.staged.Entries {
		versions[e.Staged] = append(versions[e.Staged], e.StagedVersion)
		if e.awaitsCopy() {
			inUse[e.Staged], w.awaitsCopy = true, true
		}
	}
	for _, o := range listing {
		if _, id := workFolderOf(o.URL); id != m.ref.ID || inUse[o.URL] {
			continue
		}
		live := toLivePath(o.URL)
		known, listed := versions[o.URL]
		switch {
		case markerOwner(o.URL) == m.ref.ID:
			w.markers = append(w.markers, o)
		case slices.Contains(known, o.Version), !listed && stagedName.MatchString(o.URL), isChecksum(o.URL),
			store.Within(o.URL, m.ref.sparkFolder()):
			w.deletable = append(w.deletable, o)
		case m.locations.holds(store.Object{URL: live, Size: 1}) && !m.staged.Conflicts[store.Dir(live)]:
			if err := m.classifyDataFile(ctx, o, &w); err != nil {
				return w, err
			}
		case m.isUncommitted(o):
			w.uncommitted = append(w.uncommitted, o)
		case o.Size == 0:
			w.deletable = append(w.deletable, o)
		default:
			w.unknownFiles = append(w.unknownFiles, o)
		}
	}
	return w, nil
}

func (m *migration) classifyDataFile(ctx context.Context, o store.Object, w *workFiles) error {
	open, err := m.isOpen(ctx, o)
	switch {
	case open:
		w.open = append(w.open, o)
	case o.Size == 0:
		w.deletable = append(w.deletable, o)
	default:
		w.writerFiles = append(w.writerFiles, o)
	}
	return err
}

func isChecksum(url string) bool {
	return strings.HasPrefix(store.Base(url), ".") && strings.HasSuffix(url, ".crc")
}

// listWriterFiles adds an entry for each writer's file in the work folders, with a live path that nothing has. After an
// error it has added none. The list must be saved before any is copied, so that a later attempt neither copies one twice
// nor brings back one that a writer has since removed.
func (m *migration) listWriterFiles(ctx context.Context, found tableListing) error {
	work, err := m.classifyWorkFiles(ctx, found.objects)
	if err != nil || len(work.writerFiles) == 0 {
		return err
	}
	if err := m.markCopies(ctx, urlsOf(work.writerFiles), found.objects); err != nil {
		return err
	}
	reserved := map[string]bool{}
	for _, e := range m.staged.Entries {
		reserved[e.Live] = reserved[e.Live] || e.Action != forget
	}
	var entries []stagedEntry
	for _, o := range work.writerFiles {
		e := stagedEntry{Action: adopt, Staged: o.URL, StagedVersion: o.Version, Size: o.Size}
		e.Live = stagedName.ReplaceAllString(toLivePath(o.URL), "")
		if !store.IsS3(o.URL) && found.find(e.Live).Version == o.Version {
			e.Version = o.Version // It was linked there while it was open.
		} else if m.journal.Target == nil {
			if err := m.findCopy(ctx, &e, found); err != nil {
				return err
			}
		}
		for e.Version == "" && (found.find(e.Live).URL != "" || reserved[e.Live]) {
			e.Live = e.otherName()
		}
		reserved[e.Live] = true
		entries = append(entries, e)
	}
	m.staged.Entries = append(m.staged.Entries, entries...)
	return nil
}

// otherName is for a writer's file whose live path is taken.
func (e stagedEntry) otherName() string {
	extension := path.Ext(e.Live)
	return withFittingName(strings.TrimSuffix(e.Live, extension) + "-" + identity(e.Staged, e.StagedVersion) + extension)
}

// findCopy stands in for a lost staged list: it gives a writer's file the version of its live copy, if it has one.
func (m *migration) findCopy(ctx context.Context, e *stagedEntry, found tableListing) error {
	if live, ok := store.Find(found.objects, e.otherName()); ok {
		e.Live, e.Version = live.URL, live.Version
		return nil
	}
	live, ok := store.Find(found.objects, e.Live)
	if !ok {
		return nil
	}
	same, err := m.env.Store.Same(ctx, e.stagedObject(), live)
	if same {
		e.Version = live.Version
	} else if summary, err := m.env.Files.Summary(ctx, live); err == nil && stampOf(live, summary).migration == m.ref.ID {
		m.incidents.add(possibleDuplicate, e.otherName()) // The live file may be its copy, converted.
	}
	return err
}

// notePossibleDuplicates names the files that an earlier attempt may have copied, in folders where a writer has since
// removed others. They are copied all the same, since a doubled row can be removed and a missing one is not seen.
func (m *migration) notePossibleDuplicates(steps []step) {
	rewritten := folderSet{}
	for url := range m.incidents.urls[liveFileChanged] {
		rewritten[store.Dir(url)] = true
	}
	for i, e := range m.staged.Entries {
		if steps[i] == publish && e.Version == "" && rewritten[store.Dir(e.Live)] {
			m.incidents.add(possibleDuplicate, e.Live)
		}
	}
}

// asideURL is where a file goes that must leave the table though it is in no backup: somewhere that no engine reads.
// Neither its name nor its folders match a pattern for the table's files, such as **/part-* or **/day=*/*.
func (m *migration) asideURL(url, version string) string {
	name := "_" + store.Base(url) + "." + identity(url, version) + ".aside"
	root, ok := m.locations.roots.nearest(url)
	if !ok {
		root = m.ref.Parent
	}
	relative, _ := store.Rel(root, store.Dir(url))
	if _, id := workFolderOf(url); id != "" {
		relative = ""
	}
	return withFittingName(store.Join(root, layout.AsideFolder, m.ref.ID, strings.ReplaceAll(relative, "=", "-"), name))
}

// setAside deletes a file once it has a copy. After an error both may be there, and calling again is safe.
func (m *migration) setAside(ctx context.Context, o store.Object, to string, why incident) error {
	_, err := m.env.Store.Stat(ctx, to)
	if store.Moved(err) || why != stagedFileDeleted {
		_, err = store.CopyOnce(ctx, m.env.Store, o, store.Target{URL: to})
	}
	if err != nil {
		return err
	}
	m.incidents.add(why, to)
	return m.env.Store.Delete(ctx, o)
}
