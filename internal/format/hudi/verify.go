package hudi

import (
	"context"
	"path"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/store"
)

// namesShown is how many instants or files a message names.
const namesShown = 5

// checkWrittenFiles refuses if files of the journal's overwrite are gone, and no later write has superseded them.
func (d *draft) checkWrittenFiles(ctx context.Context) error {
	own, _ := d.listing.journalCommit()
	if !own.Replaces() {
		return nil
	}
	commit, err := d.listing.Commit(ctx, own)
	if err != nil {
		return refuseTimeline(err)
	}
	missing, err := d.listing.missingFiles(ctx, own, commit)
	if err != nil || len(missing) == 0 {
		return refuseTimeline(err)
	}
	return evolution.Refuse(evolution.WriterConflict, "", "Hudi committed the change to %s, but files of that commit "+
		"are gone: %s. A writer that does not take the lock may have deleted them. Stop the table's writers and its "+
		"cleaner, have Hudi roll back %s, which brings back the replaced files, and apply again. To keep the table as "+
		"it is, delete %s.",
		d.spec.Table, evolution.JoinFirst(missing, namesShown), own.Time, journalURL(d.listing.Location)).Err()
}

// checkOverlappingWrites refuses if a writer that does not take the lock started from the files that the journal's
// overwrite replaced. Such a writer gets reader_grace to show itself.
func (d *draft) checkOverlappingWrites(ctx context.Context) error {
	own, _ := d.listing.journalCommit()
	if !own.Replaces() {
		return nil
	}
	commit, err := d.listing.Commit(ctx, own)
	if err != nil {
		return err
	}
	now := d.listing.Table
	if grace := d.spec.Policy.ReaderGrace; grace > 0 {
		if err := d.Timing.Sleep(ctx, grace); err != nil {
			return err
		}
		if now, err = timeline.Read(ctx, d.env.Store, now.Location); err != nil {
			return err
		}
	}
	overlapping := overlappingWrites(now, own, commit)
	if len(overlapping) == 0 {
		return nil
	}
	return evolution.Refuse(evolution.WriterConflict, "", "The change to %s is complete, but other writes began "+
		"before its commit %s ended: %s. Rows that they wrote to the replaced files are not in the table. Run those "+
		"writes again, and give their jobs the table's lock.",
		d.spec.Table, own.Time, evolution.JoinFirst(overlapping, namesShown)).Err()
}

func (l *listing) missingFiles(ctx context.Context, own timeline.Instant, commit timeline.Commit) ([]string, error) {
	superseded, err := l.Replaced(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range l.Versions() {
		if f.Time > own.Time && l.Committed(f.Time) {
			superseded[f.FileGroup()] = true
		}
	}
	var missing []string
	for partition, stats := range commit.Written {
		for _, stat := range stats {
			url := store.Join(l.Location, stat.Path)
			_, listed := store.Find(l.Objects, url)
			if !listed && !superseded[timeline.GroupOf(partition, path.Base(stat.Path))] {
				missing = append(missing, url)
			}
		}
	}
	slices.Sort(missing)
	return missing, nil
}

// overlappingWrites lists the other writes that began before the overwrite ended, or wrote to a group that it replaced.
func overlappingWrites(t *timeline.Table, own timeline.Instant, commit timeline.Commit) (instants []string) {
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
