package deltalog

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"terraform.local/sneeze/internal/store"
)

// versionedName matches a commit, a compaction of several, a checksum and any part of a checkpoint.
var versionedName = regexp.MustCompile(`^(\d{20})\.(?:(json)$|(\d{20})\.compacted\.json$|crc$|(checkpoint)\.)`)

// Part is an object of the log that belongs to some versions.
type Part struct {
	store.Object
	First, Last int64
	// Commits means that it has the actions of those versions. Checkpoint means that it has the table as of one.
	Commits, Checkpoint bool
}

// Objects lists the log's folder as it is now.
func (l *Log) Objects(ctx context.Context) ([]store.Object, error) {
	return l.store.List(ctx, folder(l.Location))
}

// Holds reports whether a URL is in the log's folder.
func (l *Log) Holds(url string) bool { return store.Within(url, folder(l.Location)) }

// PartOf is not ok for an object whose name has no version.
func (l *Log) PartOf(o store.Object) (p Part, ok bool) {
	name, _ := store.Rel(folder(l.Location), o.URL)
	match := versionedName.FindStringSubmatch(name)
	if match == nil {
		return p, false
	}
	p = Part{Object: o, Commits: match[2]+match[3] != "", Checkpoint: match[4] != ""}
	p.First, _ = strconv.ParseInt(match[1], 10, 64) // One that is too large counts as the largest.
	p.Last = p.First
	if match[3] != "" {
		p.Last, _ = strconv.ParseInt(match[3], 10, 64)
	}
	return p, true
}

// Cleanup is how some commits and checkpoints can leave the log, as they would once they had expired.
type Cleanup struct {
	// Start is the first version that can be read afterwards, from its checkpoint. It is 0 if nothing leaves.
	Start int64
	// HasCheckpoint means that Start has one already.
	HasCheckpoint bool
	// Obsolete are the parts that go.
	Obsolete []Part
	// LastCommitted is the time of the newest commit among them.
	LastCommitted time.Time
}

// PlanCleanup is given the log's objects, and picks those that must go. Every commit before one of them goes too.
func (l *Log) PlanCleanup(objects []store.Object, picks func(url string) bool) (c Cleanup) {
	var parts []Part
	lastCommit := int64(-1)
	for _, o := range objects {
		p, ok := l.PartOf(o)
		if !ok {
			continue
		}
		parts = append(parts, p)
		if picks(o.URL) && p.Commits {
			lastCommit = max(lastCommit, p.Last)
		}
		if picks(o.URL) && (p.Commits || p.Checkpoint) {
			c.Start = max(c.Start, p.Last+1)
		}
	}
	for _, p := range parts {
		if p.First <= lastCommit || p.Checkpoint && p.First < c.Start {
			c.Obsolete = append(c.Obsolete, p)
		}
		if p.Commits && p.Last <= lastCommit && p.Modified.After(c.LastCommitted) {
			c.LastCommitted = p.Modified
		}
	}
	for _, later := range slices.Backward(scan(folder(l.Location), objects).checkpoints()) {
		if c.Start > 0 && later.version >= c.Start {
			c.Start, c.HasCheckpoint = later.version, true
			break
		}
	}
	return c
}

// WriteCheckpointAt is WriteCheckpoint for an earlier version, after an edit of each file's action.
func (l *Log) WriteCheckpointAt(ctx context.Context, version int64, edit func(*Add)) error {
	objects, err := l.Objects(ctx)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o store.Object) bool {
		p, ok := l.PartOf(o)
		return ok && p.Last > version
	})
	then, err := readListed(ctx, l.Location, objects, func() *Log { return newForCheckpoint(l.store, l.Location) })
	if err != nil {
		return err
	}
	for _, add := range then.files {
		edit(add)
	}
	return then.WriteCheckpoint(ctx)
}

// LastCheckpointBefore reports whether _last_checkpoint names an earlier version, or none.
func (l *Log) LastCheckpointBefore(ctx context.Context, version int64) (bool, error) {
	named, _, err := l.readLastCheckpoint(ctx)
	return named < version, err
}
