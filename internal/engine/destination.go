package engine

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// withDestination gives a state the drift of the files that the table will read, if the configuration moves it. It leaves
// the state as it is where those cannot be told yet, or where the plan's own check will refuse the move.
func (e Engine) withDestination(ctx context.Context, s table.Spec, state *State) (*State, error) {
	o := state.Observed
	format, known := e.Formats[s.Format]
	unfinished := s.Format == table.Parquet && len(o.Open) > 0 // Partitions follow only once a migration has ended.
	if !known || s.Location == o.Location || s.Format != o.Format || len(o.Blockers) > 0 || unfinished ||
		s.Policy.OnFileDrift == evolution.IgnoreDrift || e.CheckLocations(s) != nil {
		return state, nil
	}
	there, err := e.observeDestination(ctx, format, s)
	if table.IsRefusal(err) || errors.Is(err, store.ErrDenied) {
		return state, nil
	}
	if err != nil || there == nil {
		return state, err
	}
	next := *state
	next.Observed.FilesAt, next.Observed.StreamingSink = s.Location, there.StreamingSink
	next.Observed.AllFiles = there.AllFiles
	next.Observed.Files, next.Observed.Globs, next.Observed.FileProblems = there.Files, there.Globs, there.FileProblems
	return &next, nil
}

// observeDestination returns nil if the location holds no table of a format that needs one there.
func (e Engine) observeDestination(ctx context.Context, format table.Format, s table.Spec) (*evolution.Observed, error) {
	now, err := e.find(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	s = now.spec(s)
	t, err := e.loadDestination(ctx, format, s, now.entry)
	if err != nil || t == nil {
		return nil, err
	}
	snapshot, err := t.Describe(ctx)
	if err == nil {
		err = errors.Join(snapshot.Observed.Blockers.Err(), e.findDrift(ctx, s, t, &snapshot, nil))
	}
	if err != nil {
		return nil, err
	}
	return &snapshot.Observed, nil
}

// loadDestination reads a table whose files are those that it will have at s.Location, and writes nothing. The table is
// nil if a Repointer finds none there.
func (e Engine) loadDestination(ctx context.Context, format table.Format, s table.Spec, entry catalog.Table) (table.Table, error) {
	switch format := format.(type) {
	case table.Repointer:
		return format.LoadAt(ctx, s, entry)
	case table.Mover:
		entry, partitions, err := e.afterRelocation(ctx, s, entry)
		if err != nil {
			return nil, err
		}
		return format.LoadMoved(ctx, s, entry, partitions)
	}
	return format.Load(ctx, s, entry)
}

// afterRelocation gives the projection's template and the partitions as they are once those that can have followed.
func (e Engine) afterRelocation(ctx context.Context, s table.Spec, entry catalog.Table) (catalog.Table, []catalog.Partition, error) {
	if len(entry.PartitionKeys) == 0 {
		return entry, nil, nil
	}
	partitions, err := e.Catalog.Partitions(ctx, entry.ID)
	if err != nil {
		return entry, nil, err
	}
	r, err := e.relocationOf(ctx, s)
	if err != nil || r == nil {
		return entry, partitions, err
	}
	m, err := e.findMoves(ctx, r, s)
	following := byValues(m.partitions)
	for i, p := range partitions {
		if _, follows := following[catalog.Key(p.Values)]; follows {
			r.move(&partitions[i].Storage)
		}
	}
	if m.template != "" {
		entry = entry.Clone()
		entry.Parameters[projectionTemplate] = m.template
	}
	return entry, partitions, err
}
