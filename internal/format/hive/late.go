package hive

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A late file is one that a writer adds after the migration's last listing before its point of no return.

// stageLateFiles stages those of switched folders, in old partitions or new ones. Readers have seen their rows, and
// would lose or misread them at the switch. It must run before anything points at the staged folders, because after a
// failure those may hold files that the staged list lacks.
func (m *migration) stageLateFiles(ctx context.Context, found tableListing) error {
	switched := len(m.staged.Switched)
	rewrites, _, err := m.examineLateFiles(ctx, found, m.unstagedFiles(found))
	if err != nil {
		return err
	}
	for _, r := range rewrites {
		if m.journal.Target.Misreads(r.Work.Work) {
			m.staged.Switched.add(found.readThrough(r.File.URL)...)
		}
	}
	rewrites = slices.DeleteFunc(rewrites, func(r *table.Rewrite) bool { return !m.staged.Switched.covers(r.File.URL) })
	for _, r := range rewrites {
		m.place(r, m.paths().stagedFile(r.File.Object, r.File.Object))
	}
	if err := m.markCopies(ctx, targetsOf(rewrites), found.objects); err != nil {
		return err
	}
	staged, err := m.stage(ctx, rewrites, found) // Any other is left to rewriteLateFiles.
	if err != nil {
		return err
	}
	for _, r := range staged {
		m.staged.Entries = append(m.staged.Entries, entryOf(r))
		m.countNulled(r)
	}
	if err := m.deleteOutdated(ctx, found.objects); err != nil {
		return err
	}
	if len(rewrites) == 0 && len(m.staged.Switched) == switched {
		return nil
	}
	return m.saveStagedList(ctx, m.journal.Phase)
}

// unstagedFiles finds none if a writer has replaced a staged file's original, since a new file may then hold rows that
// are staged already.
func (m *migration) unstagedFiles(found tableListing) []store.Object {
	staged := make(map[string]bool, len(m.staged.Entries))
	for _, e := range m.staged.Entries {
		if found.find(e.Live).Version != e.Version {
			return nil
		}
		staged[e.Live] = true
	}
	return slices.DeleteFunc(found.readableFiles(), func(o store.Object) bool { return staged[o.URL] })
}

// rewriteLateFiles conforms late files and partitions, each file on its own, and reports whether any file needed that.
// One that cannot be conformed is left as it is, and reported when the migration has ended.
func (m *migration) rewriteLateFiles(ctx context.Context, found tableListing) (changed bool, err error) {
	if m.journal.Target == nil || m.journal.Phase == abandoning {
		return false, nil
	}
	rewrites, problems, err := m.examineLateFiles(ctx, found, found.readableFiles())
	if err != nil {
		return false, err
	}
	rewrites = slices.DeleteFunc(rewrites, func(r *table.Rewrite) bool { return r.Recipe == nil })
	for _, r := range rewrites {
		m.place(r, m.paths().lateFile(r.File.Object))
	}
	staged, err := m.stage(ctx, rewrites, found)
	if err != nil {
		return false, err
	}
	var moved error
	for _, r := range rewrites {
		problems = append(problems, r.Failure)
		if r.Out.URL == "" && r.Failure == nil {
			moved = errMoved
		}
	}
	m.lateRefusals = problems.Report()
	for i, r := range m.lateRefusals {
		m.lateRefusals[i] = evolution.Refuse(evolution.LateFile, r.Setting, "The table has its new schema, but a file that "+
			"arrived during the change was left as it is, and queries may misread it. %s", r.Message)
	}
	if err := m.publishLateFiles(ctx, staged, found); err != nil {
		return true, asMoved(err)
	}
	err = alignPartitions(ctx, m.env.Catalog, found.tableLocations, found.entry.Storage.Columns, samePath)
	return len(staged) > 0, cmp.Or(err, moved)
}

// examineLateFiles gives a rewrite, which may have no recipe, for each file that this migration has not written and
// does not refuse.
func (m *migration) examineLateFiles(ctx context.Context, found tableListing,
	objects []store.Object) ([]*table.Rewrite, table.Problems, error) {
	examiner := newExaminer(m.env, found.tableLocations, m.journal.Target, func(*table.File) bool { return false })
	rewrites, problems := make([]*table.Rewrite, len(objects)), make(table.Problems, len(objects))
	err := m.env.Each(ctx, len(objects), func(ctx context.Context, i int) error {
		f := &table.File{Object: objects[i], Relative: table.RelativeTo(found.location, objects[i].URL)}
		work, err := examiner.Examine(ctx, f)
		if work == nil {
			return problems.Note(i, f, err)
		}
		summary, err := m.env.Files.Summary(ctx, f.Object)
		if err != nil || stampOf(f.Object, summary).migration == m.ref.ID {
			return err
		}
		problems[i] = work.Refused(f.URL)
		if problems[i] == nil {
			rewrites[i] = &table.Rewrite{Work: work, File: f, Replaces: f}
		}
		return nil
	})
	return slices.DeleteFunc(rewrites, func(r *table.Rewrite) bool { return r == nil }), problems, err
}

// stage returns the rewrites that it has staged. Each of the others has a Failure, or its file has been replaced.
func (m *migration) stage(ctx context.Context, rewrites []*table.Rewrite, found tableListing) ([]*table.Rewrite, error) {
	err := m.services.Stage(ctx, table.Staging{Env: m.env, Existing: found.objects, KeepGoing: true}, rewrites)
	if err != nil && !table.IsRefusal(err) && !store.Moved(err) {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(rewrites), func(r *table.Rewrite) bool { return r.Out.URL == "" }), nil
}

// publishLateFiles backs up the originals that lose values, and replaces every one that is still as it was listed.
func (m *migration) publishLateFiles(ctx context.Context, staged []*table.Rewrite, found tableListing) error {
	var changing []string
	var losing []store.Object
	for _, r := range staged {
		changing = append(changing, r.File.URL)
		if r.Lossy() {
			losing = append(losing, r.File.Object)
		}
	}
	if err := m.ensureBackedUp(ctx, losing); err != nil {
		return err
	}
	if err := m.deleteAll(ctx, sidecars(found, changing)); err != nil {
		return err
	}
	var mu sync.Mutex
	return m.eachUnlessMoved(ctx, len(staged), func(ctx context.Context, i int) error {
		r := staged[i]
		if _, err := m.publish(ctx, entryOf(r), r.File.Object); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		m.countNulled(r)
		return nil
	})
}

// countNulled gives the journal a new map, since the lease may be writing the old one.
func (m *migration) countNulled(r *table.Rewrite) {
	total := table.Outcome{Nulled: maps.Clone(m.journal.Nulled)}
	total.AddNulled(r.Nulled)
	m.journal.Nulled = total.Nulled
	m.outcome.AddNulled(r.Nulled)
}
