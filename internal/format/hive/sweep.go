package hive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/store"
)

// sweep conforms the files and partitions that arrived after staging, each file on its own. One that cannot be
// conformed is left as it is, and reported when the migration has ended.
func (m *migration) sweep(ctx context.Context, found survey) error {
	if m.j.Target == nil || m.j.Phase == abandoning {
		return nil
	}
	jobs, failures, err := m.lateJobs(ctx, found, found.readableFiles())
	if err != nil {
		return err
	}
	jobs = slices.DeleteFunc(jobs, func(j job) bool { return !j.rewritten() })
	area := m.area()
	staged, failed, moved := m.stageEach(ctx, m.env.Files, jobs, found.listing, map[string]stagedFile{},
		func(j job) string { return area.lateFile(j.home) })
	if moved != nil && !errors.Is(moved, errMoved) {
		return moved
	}
	m.late = slices.Concat(failures, failed).report()
	for i, r := range m.late {
		m.late[i] = evolution.Refuse(evolution.LateFile, r.Setting, "The table has its new schema, but a file that arrived "+
			"during the change was left as it is, and queries may misread it. %s", r.Message)
	}
	if err := m.publishLate(ctx, jobs, staged, found); err != nil {
		return asMoved(err)
	}
	if err := alignPartitions(ctx, m.env.Catalog, found.site, found.entry.Storage.Columns, stay); err != nil {
		return err
	}
	return moved
}

// lateJobs judges the files that this migration has not written.
func (m *migration) lateJobs(ctx context.Context, found survey, files []store.Object) ([]job, problems, error) {
	e := m.examiner(m.j.Target, found.location)
	jobs, failures := make([]job, len(files)), make(problems, len(files))
	err := m.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		o := files[i]
		v, summary, err := e.examine(ctx, footer.Whole(o), o.URL)
		if err != nil {
			return failures.note(i, o.URL, err)
		}
		if stamp := stampOf(o, summary); stamp.migration != m.ID {
			if failures[i] = v.refusals(m.j.Target, o.URL); failures[i] == nil {
				jobs[i] = job{home: o, source: footer.Whole(o), verdict: v, origin: stamp.origin}
			}
		}
		return nil
	})
	return slices.DeleteFunc(jobs, func(j job) bool { return j.verdict == nil }), failures, err
}

func (m *migration) publishLate(ctx context.Context, jobs []job, staged []stagedFile, found survey) error {
	var changing []string
	var losing []store.Object
	for i, j := range jobs {
		if staged[i].URL == "" {
			continue
		}
		if changing = append(changing, j.home.URL); j.Lossy() {
			losing = append(losing, j.home)
		}
	}
	if err := m.secure(ctx, losing); err != nil {
		return err
	}
	if err := m.deleteAll(ctx, sidecars(found, changing)); err != nil {
		return err
	}
	nulled := tally{counts: maps.Clone(m.j.Nulled)} // The lease may be writing the old map.
	var moved atomic.Bool
	err := m.env.Each(ctx, len(jobs), func(ctx context.Context, i int) error {
		if staged[i].URL == "" {
			return nil
		}
		_, err := m.publish(ctx, staged[i].Object, jobs[i].home.URL, jobs[i].home, true)
		if store.Moved(err) {
			moved.Store(true)
			return nil
		} else if err == nil {
			nulled.add(staged[i].nulled)
		}
		return err
	})
	if m.j.Nulled = nulled.counts; err == nil && moved.Load() {
		return errMoved
	}
	return err
}
