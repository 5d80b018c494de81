package hive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/store"
)

// stageLate stages the files that have arrived since the commit, in old partitions or new ones. Readers have seen
// their rows, and would lose or misread them at the switch. It must run before anything points at the staged folders,
// because after a failure those may hold files that the ledger does not list.
func (m *migration) stageLate(ctx context.Context, found survey) error {
	switched := len(m.ledger.Switched)
	jobs, err := m.unstagedJobs(ctx, found)
	if err != nil {
		return err
	}
	// A file that does not convert, or that has moved on, is left to the sweep.
	staged, _, err := m.stageInMirror(ctx, m.env.Files, jobs, found.listing, map[string]stagedFile{})
	if err != nil && !errors.Is(err, errMoved) {
		return err
	}
	nulled := tally{counts: maps.Clone(m.j.Nulled)} // The lease may be writing the old map.
	for i, j := range jobs {
		if staged[i].URL != "" {
			m.ledger.Items = append(m.ledger.Items, j.item(staged[i]))
			nulled.add(staged[i].nulled)
		}
	}
	m.j.Nulled = nulled.counts
	if err := m.deleteOutdated(ctx, found.listing); err != nil {
		return err
	}
	if len(jobs) == 0 && len(m.ledger.Switched) == switched {
		return nil
	}
	return m.save(ctx, m.j.Phase)
}

// unstagedJobs finds the files of switched folders that the ledger lacks, and switches any folder in which such a file
// would be misread. It finds none if a writer has replaced a staged file's original, since a new file may then hold
// rows that are staged already.
func (m *migration) unstagedJobs(ctx context.Context, found survey) ([]job, error) {
	staged := make(map[string]bool, len(m.ledger.Items))
	for _, it := range m.ledger.Items {
		if home, _ := store.Find(found.listing, it.Home); home.Version != it.Version {
			return nil, nil
		}
		staged[it.Home] = true
	}
	files := slices.DeleteFunc(found.readableFiles(), func(o store.Object) bool { return staged[o.URL] })
	jobs, _, err := m.lateJobs(ctx, found, files)
	for _, j := range jobs {
		if !j.misreads {
			continue
		}
		for _, folder := range found.readThrough(j.home.URL) {
			m.ledger.Switched[folder] = true
		}
	}
	return slices.DeleteFunc(jobs, func(j job) bool { return !m.ledger.Switched.covers(j.home.URL) }), err
}
