package restore

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// truncated gives the origins that are out of the table because a truncate removed them, and that no restore has brought
// back since. The rows of any other file that is missing may still be in the table, in what another writer made of it.
// Live are the origins of the files that the table has now.
//
// It goes from the table's newest backup to the one that is restored, and the latest word on an origin counts. Where it
// cannot learn what a restore brought back, it stops, and vouches for no origin that it has not met.
func (r *Restore) truncated(ctx context.Context, live []string) (map[string]bool, error) {
	truncated := map[string]bool{}
	note := func(origins []string, out bool) {
		for _, origin := range origins {
			if _, known := truncated[origin]; !known {
				truncated[origin] = out
			}
		}
	}
	visited := map[string]bool{}
	for id := r.lastBackup; id != "" && !visited[id]; {
		visited[id] = true
		event, contents, known, err := r.change(ctx, id)
		if err != nil {
			return nil, err
		}
		if !known {
			break
		}
		if event.Restores != "" {
			_, restored, err := r.read(ctx, event.Restores)
			if err != nil {
				return nil, err
			}
			if restored == nil {
				break
			}
			note(restored.Held, false)
		}
		note(contents.Removed, true)
		note(contents.Held, false)
		if id == r.Backup.ID {
			return truncated, nil
		}
		id = event.PreviousBackup
	}
	// The table's record does not lead to the backup, as after its entry was made anew. If the table has no file but
	// the backup's own, none can hold the missing rows.
	own, err := r.layout.Contents(ctx, &r.Backup.Manifest)
	held := make(map[string]bool, len(own.Held))
	for _, origin := range own.Held {
		held[origin] = true
	}
	if r.Backup.Applied && !slices.ContainsFunc(live, func(origin string) bool { return !held[origin] }) {
		note(own.Removed, true)
	}
	return truncated, err
}

// change finds out what the apply that took a backup did. The history is enough for one that neither truncated nor
// restored, so that backup may have been deleted.
func (r *Restore) change(ctx context.Context, id string) (event evolution.Event, contents table.Contents, known bool, err error) {
	event, known = r.plan.History.Find(id)
	if known && !event.Truncates() {
		return event, contents, true, nil
	}
	b, found, err := r.read(ctx, id)
	if found == nil {
		return event, contents, known, err
	}
	if !known {
		event = evolution.Event{Restores: b.Restores, PreviousBackup: found.Previous}
	}
	return event, *found, true, nil
}

// read gives nil for a backup that is gone or damaged.
func (r *Restore) read(ctx context.Context, id string) (*backup.Backup, *table.Contents, error) {
	s := r.spec
	s.Restore.Value = id
	b, err := backup.Open(ctx, r.env, s)
	var contents table.Contents
	if err == nil {
		contents, err = r.layout.Contents(ctx, &b.Manifest)
	}
	if errors.As(err, new(evolution.Refusals)) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return b, &contents, nil
}
