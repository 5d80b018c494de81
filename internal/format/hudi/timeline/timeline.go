// Package timeline reads what a Hudi table keeps under .hoodie, and tells which of its files are live. It never writes.
package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/store"
)

// Folder is the name of the folder of a table's own metadata.
const Folder = ".hoodie"

// Errors that callers branch on.
var (
	ErrNoTable     = errors.New("there is no Hudi table")
	ErrDamaged     = errors.New("the Hudi table is damaged")
	ErrUnsupported = errors.New("the Hudi table is of a kind that sneeze cannot read")
)

// Table is a Hudi table as one listing showed it.
type Table struct {
	Location string
	Config   Config
	// Writes are the instants on the active timeline that write data, in the order in which they began.
	Writes []Instant
	// RollingBack reports that a rollback or a restore is under way.
	RollingBack bool
	// Objects is everything under the location.
	Objects    []store.Object
	savepoints map[string]bool // The times of the commits that they keep.
	store      store.Store
}

// Instant is one action on the timeline, in the furthest state that it has reached.
type Instant struct {
	Time, Action string
	Completed    bool
	// Began and Ended are when its first and its last file were stored, by the store's clock.
	Began, Ended time.Time
	order        string // When it ended, on a timeline that says so; otherwise when it began.
	object       store.Object
}

// Replaces reports whether the instant takes file groups out of the table, as an overwrite or a clustering does.
func (i Instant) Replaces() bool { return i.Action == replaceCommit }

// ClockOffset is how far ahead of the store's clock the instant's writer had its own, which shows its time zone.
func (i Instant) ClockOffset() (offset time.Duration, known bool) {
	const layout = "20060102150405"
	stated, err := time.Parse(layout, i.Time[:min(len(i.Time), len(layout))])
	return stated.Sub(i.Began), err == nil
}

// instantName matches 1.commit, 1_2.commit, 1.commit.requested and 1.inflight, which is a commit's.
var instantName = regexp.MustCompile(`^(\d+)(?:_(\d+))?(?:\.([a-z]+))??(?:\.(requested|inflight))?$`)

// Read lists a table. A commit that lands meanwhile may be seen in part, so whoever acts on the files checks them again.
func Read(ctx context.Context, s store.Store, location string) (*Table, error) {
	config, err := readConfig(ctx, s, location)
	if err != nil {
		return nil, err
	}
	t := &Table{Location: location, Config: config, store: s}
	if t.Objects, err = s.List(ctx, location); err != nil {
		return nil, err
	}
	var active []Instant
	active, t.savepoints = instants(t.Objects, store.Join(location, Folder, config.timelinePath()))
	for _, instant := range active {
		switch instant.Action {
		case "commit", "deltacommit", replaceCommit, "clustering", "compaction", "logcompaction":
			t.Writes = append(t.Writes, instant)
		case "rollback", "restore":
			t.RollingBack = t.RollingBack || !instant.Completed
		}
	}
	return t, nil
}

// instants folds the files of each instant into one. Savepoints are kept apart, since each bears the time of a commit.
func instants(objects []store.Object, folder string) (found []Instant, savepoints map[string]bool) {
	savepoints = map[string]bool{}
	began := map[string]time.Time{}
	for _, o := range store.From(objects, folder+"/") {
		parts := instantName.FindStringSubmatch(strings.TrimPrefix(o.URL, folder+"/"))
		if parts == nil || parts[3]+parts[4] == "" {
			continue
		}
		instant := Instant{Time: parts[1], Action: cmp.Or(parts[3], "commit"), Completed: parts[4] == "", Ended: o.Modified,
			order: max(parts[1], parts[2]), object: o}
		if instant.Action == "savepoint" {
			savepoints[instant.Time] = true
			continue
		}
		if first, seen := began[instant.Time]; !seen || o.Modified.Before(first) {
			began[instant.Time] = o.Modified
		}
		found = append(found, instant)
	}
	for i := range found {
		found[i].Began = began[found[i].Time]
	}
	slices.SortStableFunc(found, func(a, b Instant) int { return strings.Compare(a.Time+a.rank(), b.Time+b.rank()) })
	return slices.CompactFunc(found, func(a, b Instant) bool { return a.Time == b.Time }), savepoints
}

// rank sorts the completed file of an instant before its others, and both before any longer time.
func (i Instant) rank() string {
	if i.Completed {
		return " "
	}
	return "!"
}

// Completed lists the times of the writes that are completed.
func (t *Table) Completed() []string { return t.times(func(w Instant) bool { return w.Completed }) }

// Pending lists the times of the other writes.
func (t *Table) Pending() []string { return t.times(func(w Instant) bool { return !w.Completed }) }

func (t *Table) times(wanted func(Instant) bool) []string {
	times := []string{}
	for _, w := range t.Writes {
		if wanted(w) {
			times = append(times, w.Time)
		}
	}
	return times
}

// Start is the time from which the active timeline has every write. Hudi can archive the commits that follow a savepoint
// and keep the savepoint's own, so that is the first write with no savepoint, or else the last. It is empty with no writes.
func (t *Table) Start() (start string) {
	for _, w := range t.Writes {
		start = w.Time
		if !t.savepoints[start] {
			break
		}
	}
	return start
}

// Committed reports whether the files of an instant count. As in Hudi, one that has left the active timeline from
// before its Start has been archived, and so was committed.
func (t *Table) Committed(instant string) bool {
	i, found := t.findWrite(instant)
	if found {
		return t.Writes[i].Completed
	}
	return instant < t.Start()
}

func (t *Table) findWrite(instant string) (index int, found bool) {
	return slices.BinarySearchFunc(t.Writes, instant, func(w Instant, instant string) int { return strings.Compare(w.Time, instant) })
}

// Holds reports whether there is any object in a folder below .hoodie.
func (t *Table) Holds(folder string) bool {
	return slices.ContainsFunc(store.From(t.Objects, store.Join(t.Location, Folder, folder)+"/"), func(o store.Object) bool { return o.Size > 0 })
}

func damaged(url, why string) error { return fmt.Errorf("%w: %s %s", ErrDamaged, url, why) }
