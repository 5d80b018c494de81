package hudi

import (
	"context"
	"path"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/store"
)

// damage is what a writer that does not take the lock can do to an overwrite.
type damage struct {
	instant     string   // Of the overwrite.
	missing     []string // Files that it wrote, which are gone and which no later write has superseded.
	overlapping []string // Writes that started from the files that it replaced.
}

// verifyCommit compares the journal's commit, which must be on the timeline, with the listing. It writes nothing.
func (t *state) verifyCommit(ctx context.Context) (damage, error) {
	own, _ := t.journalCommit()
	if !own.Replaces() {
		return damage{}, nil
	}
	commit, err := t.Commit(ctx, own)
	if err != nil {
		return damage{}, refuseTimeline(err)
	}
	missing, err := t.missingFiles(ctx, own, commit)
	return damage{instant: own.Time, missing: missing, overlapping: t.overlappingWrites(own, commit)}, refuseTimeline(err)
}

func (t *state) missingFiles(ctx context.Context, own timeline.Instant, commit timeline.Commit) ([]string, error) {
	superseded, err := t.Replaced(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range t.Versions() {
		if f.Time > own.Time && t.Committed(f.Time) {
			superseded[f.FileGroup()] = true
		}
	}
	var missing []string
	for partition, stats := range commit.Written {
		for _, stat := range stats {
			url := store.Join(t.Location, stat.Path)
			_, listed := store.Find(t.Objects, url)
			if !listed && !superseded[timeline.GroupOf(partition, path.Base(stat.Path))] {
				missing = append(missing, url)
			}
		}
	}
	slices.Sort(missing)
	return missing, nil
}

// overlappingWrites lists the other writes that began before the overwrite ended, or wrote to a group that it replaced.
func (t *state) overlappingWrites(own timeline.Instant, commit timeline.Commit) (instants []string) {
	replaced := commit.ReplacedGroups()
	inReplacedGroup := map[string]bool{}
	for _, f := range t.Versions() {
		if replaced[f.FileGroup()] {
			inReplacedGroup[f.Time] = true
		}
	}
	for _, w := range t.Writes {
		unseenByJob := w.Time > own.Time || !w.Completed
		if unseenByJob && (!w.Began.After(own.Ended) || inReplacedGroup[w.Time]) {
			instants = append(instants, w.Time)
		}
	}
	return instants
}

func (c *change) refuseMissing(d damage) error {
	return evolution.Refuse(evolution.WriterConflict, "", "Hudi committed the change to %s, but files of that commit are "+
		"gone: %s. A writer that does not take the lock may have deleted them. Stop the table's writers and its cleaner, have "+
		"Hudi roll back %s, which brings back the replaced files, and apply again. To keep the table as it is, delete %s.",
		c.spec.Table, evolution.JoinFirst(d.missing, problemsShown), d.instant, journalURL(c.table.Location)).Err()
}

func (c *change) refuseOverlap(d damage) error {
	return evolution.Refuse(evolution.WriterConflict, "", "The change to %s is complete, but other writes began before its "+
		"commit %s ended: %s. Rows that they wrote to the replaced files are not in the table. Run those writes again, and give "+
		"their jobs the table's lock.", c.spec.Table, d.instant, evolution.JoinFirst(d.overlapping, problemsShown)).Err()
}
