package hive

import (
	"context"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// survey lists the table as the catalog has it now, and every work folder of this migration.
func (m *migration) survey(ctx context.Context) (survey, error) {
	if err := m.reread(ctx); err != nil {
		return survey{}, err
	}
	listing, err := m.list(ctx, m.site, m.workFolders()...)
	return survey{m.site, listing}, err
}

// reread reads the table's entry and partitions again.
func (m *migration) reread(ctx context.Context) error {
	entry, err := newEntry(m.spec, evolution.PlanCreate(m.spec.Spec)), error(nil)
	if m.unlisted {
		m.site, err = newSite(entry, nil)
	} else if entry, err = m.env.Catalog.Table(ctx, m.spec.ID); err == nil {
		m.relocate(&entry)
		m.site, err = m.locate(ctx, unfenced(entry))
	}
	if err != nil {
		return err
	}
	m.anchor()
	return nil
}

// anchor gives each new root of the table a work folder. Those that have one keep it, so that staged files stay put.
// A root that only the ledger speaks of is given up.
func (m *migration) anchor() {
	for root := range m.site.roots {
		m.vouched = with(m.vouched, root)
	}
	for root := range m.ledger.Roots {
		if !m.vouched.covers(root) {
			m.conflicts.add(unvouched, workFolder(root, m.ID))
			delete(m.ledger.Roots, root)
		}
	}
	for root := range m.site.roots {
		if !m.ledger.Roots.covers(root) {
			m.ledger.Roots = with(m.ledger.Roots, root)
		}
	}
}

func (m *migration) area() area {
	a := area{id: m.ID, roots: m.ledger.Roots}
	if m.Work {
		a.work = m.Parent
	}
	return a
}

func (m *migration) workFolders() []string {
	folders := []string{m.folder()}
	for root := range m.ledger.Roots {
		if root != m.Parent {
			folders = append(folders, workFolder(root, m.ID))
		}
	}
	return folders
}

func (m *migration) listWork(ctx context.Context) ([]store.Object, error) {
	return m.listAll(ctx, m.workFolders())
}
