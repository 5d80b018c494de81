package hive

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// maxStagedListBytes bounds a list, packed and unpacked. It allows some two million files.
const maxStagedListBytes = 512 << 20

// stagedFileList is what a committed migration has staged. It tells a file that a writer removed from one that was
// never there. A stored one is never changed: the journal names its successor.
type stagedFileList struct {
	Roots    folderSet     `json:"roots"`
	Switched folderSet     `json:"switched,omitempty"` // The folders whose readers are moved.
	Entries  []stagedEntry `json:"items,omitempty"`
	// Partitions are those that a truncate may remove, or a restore may bring back, with no columns.
	Partitions []catalog.Partition `json:"partitions,omitempty"`
	// Conflicts are the folders from which one file was removed both at its live path and at its staged one.
	Conflicts folderSet `json:"contested,omitempty"`
}

// action is what becomes of an entry's live file.
type action string

const (
	replace action = "replace" // By the staged file.
	keep    action = "keep"    // The staged file is a copy of e.
	remove  action = "remove"  // There is no staged file.
	adopt   action = "adopt"   // It becomes a copy of what a writer put among the staged files.
	forget  action = "forget"  // It has been removed, or a writer's removal of the staged file has been followed.
)

// stagedEntry is one file's rows, which must end at a live path exactly once.
type stagedEntry struct {
	Action  action `json:"action"`
	Live    string `json:"home"`
	Version string `json:"version,omitempty"` // Of Live. It is empty until a file that was not there has been copied.
	Size    int64  `json:"size,omitempty"`    // Of the staged file.
	Lossy   bool   `json:"lossy,omitempty"`

	Staged        string `json:"staged,omitempty"`
	StagedVersion string `json:"staged_version,omitempty"`
}

func (e stagedEntry) stagedObject() store.Object {
	return store.Object{URL: e.Staged, Version: e.StagedVersion, Size: e.Size}
}

// entryOf records a rewrite that has been staged.
func entryOf(r *table.Rewrite) stagedEntry {
	live := liveObject(r)
	e := stagedEntry{Action: keep, Live: live.URL, Version: live.Version, Lossy: r.Lossy() || r.Restored(),
		Staged: r.Out.URL, StagedVersion: r.Out.Version, Size: r.Out.Size}
	if r.Recipe != nil {
		e.Action = replace
	}
	return e
}

// awaitsCopy reports whether it is a writer's file that is not known to have a live copy.
func (e stagedEntry) awaitsCopy() bool { return e.Action == adopt && e.Version == "" }

// encode writes the entries one at a time, since their JSON is several times as large as they are.
func (l stagedFileList) encode(w io.Writer) error {
	entries := l.Entries
	l.Entries = nil
	rest, err := json.Marshal(l)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // It keeps its first error for Flush.
	encoder := json.NewEncoder(out)
	_, _ = out.WriteString(`{"items":[`)
	for i := range entries {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(&entries[i]); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]," + string(rest[len("{"):]))
	return out.Flush()
}

// saveStagedList stores the list, and then a journal that names it. After an error the journal may name either list.
func (m *migration) saveStagedList(ctx context.Context, next phase) error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := errors.Join(m.staged.encode(w), w.Close()); err != nil {
		return err
	}
	for {
		m.journal.StagedList++ // A process that died, or has stalled, may have taken this number.
		_, err := store.PutOnce(ctx, m.env.Store, store.Target{URL: m.ref.stagedListURL(m.journal.StagedList)}, packed.Bytes())
		if err == nil {
			return m.setPhase(ctx, next)
		}
		if !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

func (m *migration) loadStagedList(ctx context.Context) error {
	if m.journal.StagedList == 0 {
		return nil
	}
	packed, _, err := m.env.Store.Get(ctx, m.ref.stagedListURL(m.journal.StagedList), maxStagedListBytes)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrTooLarge) {
		return m.ref.damaged(err)
	} else if err != nil {
		return err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil || json.NewDecoder(io.LimitReader(r, maxStagedListBytes)).Decode(&m.staged) != nil {
		return m.ref.damaged(errors.New("its list of staged files is not what sneeze wrote"))
	}
	for root := range m.staged.Roots {
		if clean, err := store.Clean(root); err != nil || clean != root {
			return m.ref.damaged(errors.New("its list of staged files names a folder that is no table's"))
		}
	}
	for _, e := range m.staged.Entries {
		live, id := livePathOf(e.Staged)
		if e.Action != remove && e.Action != forget && (id != m.ref.ID || store.Dir(live) != store.Dir(e.Live)) {
			return m.ref.damaged(errors.New("its list of staged files names a file outside the migration"))
		}
	}
	return nil
}
