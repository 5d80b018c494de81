package hive

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// clean ends a migration. Whatever the rest depends on goes last: the ledger, then the mark, then the journal.
func (m *migration) clean(ctx context.Context) error {
	if err := m.leaveWork(ctx); err != nil {
		return err
	}
	if err := m.emptyWork(ctx); err != nil {
		return err
	}
	for folder := range m.ledger.Contested {
		m.conflicts.add(contested, folder)
	}
	folders := m.ownFolders(m.workFolders())
	if err := m.tidy(ctx, folders[1:]); err != nil {
		return err
	}
	if number := m.j.Ledger; number != 0 {
		m.j.Ledger = 0
		if err := m.enter(ctx, m.j.Phase); err != nil {
			return err
		}
		o, err := m.env.Store.Stat(ctx, m.ledgerURL(number))
		if err == nil {
			err = m.env.Store.Delete(ctx, o)
		}
		if ignoring(err, store.ErrNotFound) != nil {
			return err
		}
	}
	err := m.apply.edit(ctx, m.env, func(entry *catalog.Table) error {
		if mark, ok := markOf(*entry); ok && mark.ID == m.ID {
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

// leaveWork makes sure that the catalog is home and unfenced, and that the table's folders hold no marker. A migration
// that went through its phases has seen to most of that, unless its journal was lost or a stalled process wrote late.
func (m *migration) leaveWork(ctx context.Context) error {
	if err := m.reread(ctx); err != nil {
		return err
	}
	if m.pointedAt() || m.j.Target == nil {
		if err := m.settle(ctx); err != nil {
			return err
		}
	}
	if m.pointedAt() {
		if err := m.comeHome(ctx); err != nil {
			return err
		}
	}
	return m.apply.edit(ctx, m.env, func(entry *catalog.Table) error {
		if mark, marked := markOf(*entry); !marked || mark.ID == m.ID {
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
		listing, err := m.listWork(ctx)
		if err != nil {
			return err
		}
		work, err := m.sortWork(ctx, listing)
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
			if err := m.grace(ctx); err != nil {
				return err
			}
		}
	}
	return errors.New("a writer keeps putting files into the work folder: have it read the table's location afresh")
}

func (s sorting) empty() bool {
	return !s.pending && len(s.spent)+len(s.strays)+len(s.open)+len(s.uncommitted)+len(s.homeless)+len(s.markers) == 0
}

// clearWork takes the next step towards empty work folders. If the only files left are a writer's unfinished ones, it
// returns them.
func (m *migration) clearWork(ctx context.Context, work sorting) (unfinished []store.Object, err error) {
	switch {
	case len(work.strays) > 0 || work.pending:
		return nil, m.settle(ctx)
	case len(work.homeless) > 0:
		return nil, m.env.Each(ctx, len(work.homeless), func(ctx context.Context, i int) error {
			o := work.homeless[i]
			return m.setAside(ctx, o, m.asideURL(o.URL, o.Version), displaced)
		})
	case len(work.spent) > 0:
		return nil, m.deleteAll(ctx, work.spent)
	case len(work.markers) > 0:
		return nil, m.deleteAll(ctx, work.markers)
	}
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
		if store.IsS3(folder) && m.j.Phase.committed() {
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
