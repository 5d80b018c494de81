package hive

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// clean ends a migration. Whatever the rest depends on goes last: the staged list, then the entry's
// reference, then the journal. After an error the next apply cleans again.
func (m *migration) clean(ctx context.Context) error {
	if err := m.leaveWork(ctx); err != nil {
		return err
	}
	if err := m.emptyWork(ctx); err != nil {
		return err
	}
	for folder := range m.staged.Conflicts {
		m.incidents.add(rewrittenOnBothSides, folder)
	}
	folders := m.ownFolders(m.workFolders())
	if err := m.tidy(ctx, folders[1:]); err != nil {
		return err
	}
	if number := m.journal.StagedList; number != 0 {
		m.journal.StagedList = 0
		if err := m.setPhase(ctx, m.journal.Phase); err != nil {
			return err
		}
		if err := m.env.DeleteURLs(ctx, []string{m.ref.stagedListURL(number)}); err != nil {
			return err
		}
	}
	err := m.entry.edit(ctx, m.env, func(entry *catalog.Table) error {
		if ref, named := migrationOf(*entry); named && ref.ID == m.ref.ID {
			delete(entry.Parameters, table.MigrationParameter)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := m.lease.Remove(ctx); err != nil {
		return err
	}
	return m.tidy(ctx, folders[:1])
}

// leaveWork makes sure that the catalog has live paths and no fence, and that the table's folders hold no marker. The
// phases have seen to most of that, unless the journal was lost or a stalled process wrote late.
func (m *migration) leaveWork(ctx context.Context) error {
	if err := m.readLocations(ctx); err != nil {
		return err
	}
	if m.pointedAt() || m.journal.Target == nil {
		if err := m.syncUntilStable(ctx); err != nil {
			return err
		}
	}
	if m.pointedAt() {
		if err := m.switchBack(ctx); err != nil {
			return err
		}
	}
	return m.entry.edit(ctx, m.env, func(entry *catalog.Table) error {
		if ref, named := migrationOf(*entry); !named || ref.ID == m.ref.ID {
			unfence(entry)
		}
		return nil
	})
}

// emptyWork deletes only listed objects that it can account for, each on condition that it is still that version.
// It gives a writer that has not finished a file one more grace, and then fails and leaves that file where it is.
func (m *migration) emptyWork(ctx context.Context) error {
	waited := false
	for range 2 * passes {
		listing, err := listAll(ctx, m.env, m.workFolders())
		if err != nil {
			return err
		}
		work, err := m.classifyWorkFiles(ctx, listing)
		if err != nil {
			return err
		}
		if work.empty() {
			return nil
		}
		unfinished, err := m.clearWork(ctx, work)
		switch {
		case err != nil && !store.Moved(err):
			return err
		case len(unfinished) == 0:
		case waited:
			return m.stillWriting(unfinished)
		default:
			waited = true
			if err := m.waitForReaders(ctx, time.Now()); err != nil {
				return err
			}
		}
	}
	return errors.New("a writer keeps putting files into the work folder: have it read the table's location afresh")
}

func (w workFiles) empty() bool {
	return !w.awaitsCopy &&
		len(w.deletable)+len(w.writerFiles)+len(w.open)+len(w.uncommitted)+len(w.unknownFiles)+len(w.markers) == 0
}

// clearWork takes the next step towards empty work folders. If the only files left are a writer's unfinished ones, it
// returns them.
func (m *migration) clearWork(ctx context.Context, work workFiles) (unfinished []store.Object, err error) {
	switch {
	case len(work.writerFiles) > 0 || work.awaitsCopy:
		return nil, m.syncUntilStable(ctx)
	case len(work.unknownFiles) > 0:
		return nil, m.env.Each(ctx, len(work.unknownFiles), func(ctx context.Context, i int) error {
			o := work.unknownFiles[i]
			return m.setAside(ctx, o, m.asideURL(o.URL, o.Version), unknownFile)
		})
	case len(work.deletable) > 0:
		return nil, m.deleteAll(ctx, work.deletable)
	case len(work.markers) > 0:
		return nil, m.deleteAll(ctx, work.markers)
	}
	m.lastListing = nil
	left, err := m.moveOpenFiles(ctx, work.open)
	if err != nil {
		return nil, err
	}
	return append(left, work.uncommitted...), nil
}

// abortStagedUploads removes the unfinished uploads that killed attempts left in S3. It must be called before writers
// are sent to the staged folders, since S3 does not say whose an upload is.
func (m *migration) abortStagedUploads(ctx context.Context) error {
	folders := slices.DeleteFunc(m.workFolders(), func(folder string) bool { return !store.IsS3(folder) })
	return m.tidy(ctx, folders)
}

// ownFolders narrows work folders in S3 to the parts that no writer can be uploading to.
func (m *migration) ownFolders(folders []string) (own []string) {
	for _, folder := range folders {
		if store.IsS3(folder) && m.journal.Phase.committed() {
			folder = store.Join(folder, lateFolder)
		}
		own = append(own, folder)
	}
	return own
}

// tidy removes empty folders and unfinished uploads, and _sneeze itself unless another migration is in it.
func (m *migration) tidy(ctx context.Context, folders []string) error {
	return m.env.Each(ctx, len(folders), func(ctx context.Context, i int) error {
		if err := m.env.Store.Tidy(ctx, folders[i]); err != nil || store.IsS3(folders[i]) {
			return err
		}
		if others, err := m.env.Store.Folders(ctx, store.Dir(folders[i])); err != nil || len(others) > 0 {
			return err
		}
		return m.env.Store.Tidy(ctx, store.Dir(folders[i]))
	})
}

// deleteOutdated removes the staged forms of files that writers have since replaced, which readers would otherwise count.
func (m *migration) deleteOutdated(ctx context.Context, listing []store.Object) error {
	wanted := make(map[string]bool, len(m.staged.Entries))
	for _, e := range m.staged.Entries {
		wanted[e.Staged] = true
	}
	var outdated []store.Object
	for _, o := range listing {
		if _, id := livePathOf(o.URL); id == m.ref.ID && !wanted[o.URL] && stagedName.MatchString(o.URL) {
			outdated = append(outdated, o)
		}
	}
	return m.deleteAll(ctx, outdated)
}

// deleteAll leaves alone an object that has changed since it was listed.
func (m *migration) deleteAll(ctx context.Context, objects []store.Object) error {
	return ignoring(m.env.DeleteAll(ctx, objects), store.ErrChanged)
}
