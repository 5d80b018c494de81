package hive

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
)

// maxLedgerBytes bounds a ledger, packed and unpacked. It allows some two million files.
const maxLedgerBytes = 512 << 20

// ledger is what a committed migration has staged. It is what tells a file that a writer removed from one that was
// never there. A stored one is never changed: the journal names its successor.
type ledger struct {
	Roots    folderSet `json:"roots"`
	Switched folderSet `json:"switched,omitempty"` // The folders whose readers are moved.
	Items    []item    `json:"items,omitempty"`
	// Partitions are those that a truncate may remove, or a restore may bring back, with no columns.
	Partitions []catalog.Partition `json:"partitions,omitempty"`
	// Contested are the folders from which one file was removed both at home and among the staged files.
	Contested folderSet `json:"contested,omitempty"`
}

// action is what becomes of an item's home.
type action string

const (
	replace action = "replace" // By the staged file.
	keep    action = "keep"    // The staged file is a copy of it.
	remove  action = "remove"  // There is no staged file.
	adopt   action = "adopt"   // It becomes a copy of what a writer put among the staged files.
	forget  action = "forget"  // It has been removed, or a writer's removal of the staged file has been followed.
)

// item is one file's rows, which must end at home exactly once.
type item struct {
	Action  action `json:"action"`
	Home    string `json:"home"`
	Version string `json:"version,omitempty"` // Of Home. It is empty until a file that was not there has landed.
	Size    int64  `json:"size,omitempty"`    // Of the staged file.
	Lossy   bool   `json:"lossy,omitempty"`

	Staged        string `json:"staged,omitempty"`
	StagedVersion string `json:"staged_version,omitempty"`
}

func (it item) stagedObject() store.Object {
	return store.Object{URL: it.Staged, Version: it.StagedVersion, Size: it.Size}
}

// encode writes the items one at a time, since their JSON is several times as large as they are.
func (l ledger) encode(w io.Writer) error {
	items := l.Items
	l.Items = nil
	rest, err := json.Marshal(l)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // It keeps its first error for Flush.
	encoder := json.NewEncoder(out)
	_, _ = out.WriteString(`{"items":[`)
	for i := range items {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(&items[i]); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]," + string(rest[len("{"):]))
	return out.Flush()
}

// ledgerURL has a name like a staged file's, and is cleaned up as one.
func (m *migration) ledgerURL(number int) string {
	return store.Join(m.folder(), fmt.Sprintf("ledger.%016x.staged", number))
}

// save stores the ledger, and then a journal that names it.
func (m *migration) save(ctx context.Context, next phase) error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := errors.Join(m.ledger.encode(w), w.Close()); err != nil {
		return err
	}
	// A process that died, or has stalled, may have taken the next number.
	for m.j.Ledger++; ; m.j.Ledger++ {
		_, err := store.PutOnce(ctx, m.env.Store, store.Target{URL: m.ledgerURL(m.j.Ledger)}, packed.Bytes())
		if err == nil {
			return m.enter(ctx, next)
		}
		if !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

func (m *migration) loadLedger(ctx context.Context) error {
	if m.j.Ledger == 0 {
		return nil
	}
	packed, _, err := m.env.Store.Get(ctx, m.ledgerURL(m.j.Ledger), maxLedgerBytes)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrTooLarge) {
		return m.damaged(err)
	} else if err != nil {
		return err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil || json.NewDecoder(io.LimitReader(r, maxLedgerBytes)).Decode(&m.ledger) != nil {
		return m.damaged(errors.New("its ledger is not what sneeze wrote"))
	}
	for root := range m.ledger.Roots {
		if clean, err := store.Clean(root); err != nil || clean != root {
			return m.damaged(errors.New("its ledger names a folder that is no table's"))
		}
	}
	for _, it := range m.ledger.Items {
		if home, id := homeOf(it.Staged); it.Action != remove && it.Action != forget && (id != m.ID || store.Dir(home) != store.Dir(it.Home)) {
			return m.damaged(errors.New("its ledger names a file outside the migration"))
		}
	}
	return nil
}
