package evolution

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/sneeze/internal/schema"
)

const historyVersion = 1

// These keep a stored History well inside the catalog's limit on a parameter. The oldest entries are forgotten first.
const (
	maxEvents       = 200
	maxTokens       = 2000
	maxHistoryBytes = 200_000
)

// History is what sneeze has done to a table that its schema no longer shows. It is stored with the table, in the same
// write as the change that it records.
type History struct {
	Version int     `json:"version"`
	Events  []Event `json:"events,omitempty"` // Oldest first.
	// Tokens has the Digest of each value of truncate that has been used.
	Tokens []string `json:"tokens,omitempty"`
}

// Event is one apply that renamed or computed something, made text of numbers, or took a backup.
type Event struct {
	ID   string    `json:"id"` // Also that of its backup, if it has one.
	Time time.Time `json:"time"`
	// BackedUp is set if a backup was taken. PreviousBackup is then the id of the table's backup before that one.
	BackedUp       bool   `json:"backed_up,omitempty"`
	PreviousBackup string `json:"previous_backup,omitempty"`

	Renames  []Rename      `json:"renames,omitempty"`
	Dropped  []schema.Path `json:"dropped,omitempty"`
	Narrowed []schema.Path `json:"narrowed,omitempty"`
	Spelt    []SpeltField  `json:"spelt,omitempty"`

	// FileRenames are the other rename blocks that were in force: files may have had those names, and the table did not.
	FileRenames []Rename `json:"file_renames,omitempty"`

	Computed []ComputedField `json:"computed,omitempty"`
	// Reverted are the paths whose computations since the backup a restore took back.
	Reverted []schema.Path `json:"reverted,omitempty"`

	// Tokens is set by a truncate: the digests of its token, and of the one that it replaced in the configuration.
	Tokens []string `json:"tokens,omitempty"`
	// Restores is the id of the backup that was restored, and Restored the dropped fields that came back.
	Restores string          `json:"restores,omitempty"`
	Restored []RestoredField `json:"restored,omitempty"`
}

// SpeltField says that a field's numbers became text, which depends on the type that they had.
type SpeltField struct {
	Path schema.Path `json:"path"`
	From schema.Type `json:"from"`
}

// RestoredField says that the field which an event dropped at Path is in the table again, under Name.
type RestoredField struct {
	DroppedBy string      `json:"dropped_by"`
	Path      schema.Path `json:"path"`
	Name      string      `json:"name"`
}

// Truncates reports whether the event emptied the table.
func (e Event) Truncates() bool { return len(e.Tokens) > 0 }

// ParseHistory reads what String wrote. An empty text is an empty History.
func ParseHistory(text string) (History, error) {
	var h History
	if text == "" {
		return h, nil
	}
	if json.Unmarshal([]byte(text), &h) != nil || slices.ContainsFunc(h.Events, Event.malformed) {
		return History{}, errors.New("it is not what sneeze wrote")
	}
	if h.Version > historyVersion {
		return History{}, fmt.Errorf("it is in format %d, from a newer release", h.Version)
	}
	return h, nil
}

func (e Event) malformed() bool {
	paths := slices.Concat(e.Dropped, e.Narrowed, e.Reverted)
	for _, r := range slices.Concat(e.Renames, e.FileRenames) {
		paths = append(paths, r.From, r.To)
	}
	for _, r := range e.Restored {
		paths = append(paths, r.Path)
	}
	for _, s := range e.Spelt {
		paths = append(paths, s.Path)
	}
	return slices.ContainsFunc(paths, func(p schema.Path) bool { return len(p) == 0 }) ||
		slices.ContainsFunc(e.Computed, ComputedField.malformed)
}

func (h History) String() string {
	data, _ := json.Marshal(h) // Plain values always encode.
	return string(data)
}

// With returns the history that ends in an event. Adding the same event again changes nothing.
func (h History) With(e Event) History {
	if h.index(e.ID) >= 0 {
		return h
	}
	h.Version = historyVersion
	h.Events = newest(append(slices.Clip(h.Events), e), maxEvents)
	h.Tokens = newest(slices.Concat(h.Tokens, e.Tokens), maxTokens)
	for len(h.Events) > 0 && len(h.String()) > maxHistoryBytes {
		h.Events = h.Events[1:]
	}
	return h
}

// TokensWith adds the history's tokens to some that are known otherwise.
func (h History) TokensWith(known []string) []string {
	all := slices.DeleteFunc(slices.Clone(known), func(token string) bool { return slices.Contains(h.Tokens, token) })
	return newest(append(all, h.Tokens...), maxTokens)
}

func newest[T any](items []T, limit int) []T { return items[max(len(items)-limit, 0):] }

func (h History) index(id string) int {
	return slices.IndexFunc(h.Events, func(e Event) bool { return e.ID == id })
}

// Find returns the event that has an id.
func (h History) Find(id string) (Event, bool) {
	if i := h.index(id); i >= 0 {
		return h.Events[i], true
	}
	return Event{}, false
}

// Latest is the id of the newest event, or empty.
func (h History) Latest() string {
	if len(h.Events) == 0 {
		return ""
	}
	return h.Events[len(h.Events)-1].ID
}

// Since lists the events that came after a backup was taken, starting with the one that it was taken for. A backup has
// no event if its change never went ahead, or if the history does not reach back that far.
func (h History) Since(backupID string, taken time.Time) []Event {
	if i := h.index(backupID); i >= 0 {
		return h.Events[i:]
	}
	return slices.DeleteFunc(slices.Clone(h.Events), func(e Event) bool { return e.Time.Before(taken) })
}

// Event is what a plan adds to the history, but for its ID, its Time and what a restore brings back. It is not ok if
// the plan leaves no trace there.
func (p Plan) Event(s Spec) (e Event, ok bool) {
	for _, c := range p.Changes {
		switch {
		case c.Verb == Truncate:
			e.Tokens = []string{Digest(s.Truncate.Value)}
			if s.Truncate.Previous != "" {
				e.Tokens = append(e.Tokens, Digest(s.Truncate.Previous))
			}
		case c.Verb == Restore:
			e.Restores, e.Reverted = s.RestoreID(), p.Reverted
		case c.Subject == Computed && c.Verb != Repair:
			e.Computed = append(e.Computed, p.Target.Computation(c.Path).ComputedField)
		case c.Verb == Drop, c.Subject == DroppedField:
			e.Dropped = append(e.Dropped, c.Path)
		case c.Verb == Narrow:
			e.Narrowed = append(e.Narrowed, c.Path)
		case c.Verb == Renamed:
			e.Renames = append(e.Renames, p.Target.renamesOf(c)...)
		}
		if (c.Verb == Widen || c.Verb == Narrow) && c.Subject != Computed && c.From.Number() && c.To.Text() {
			e.Spelt = append(e.Spelt, SpeltField{Path: c.Path, From: c.From})
		}
		e.BackedUp = e.BackedUp || c.Destructive && c.Verb != Resume && c.Verb != Erase
	}
	e.FileRenames = p.fileRenames(s, e)
	repairsName := slices.ContainsFunc(p.Of(Repair), func(c Change) bool { return len(p.Target.renamesOf(c)) > 0 })
	renamesFiles := len(e.FileRenames) > 0 && (repairsName || p.Target.Creating && s.Format == parquetFormat)
	return e, e.BackedUp || renamesFiles || len(e.Renames)+len(e.Spelt)+len(e.Computed) > 0
}

// fileRenames gives an event's FileRenames, outer fields first. Only in Parquet and Delta does a block rename a file's
// field while the table stays as it is.
func (p Plan) fileRenames(s Spec, e Event) []Rename {
	if s.Format != parquetFormat && s.Format != "delta" {
		return nil
	}
	renames := slices.DeleteFunc(slices.Clone(p.Target.Renames), func(r Rename) bool {
		recorded := slices.ContainsFunc(e.Renames, func(o Rename) bool { return o.From.Equal(r.From) && o.Files == r.Files })
		exists := p.Target.Columns.Has(r.To) || slices.ContainsFunc(e.Dropped, r.To.Within)
		return recorded || !exists || r.Files == "" && p.Target.Columns.Has(r.From)
	})
	slices.SortStableFunc(renames, func(a, b Rename) int { return len(a.From) - len(b.From) })
	return renames
}

// renamesOf picks the blocks that a line of the plan stands for.
func (t *Target) renamesOf(c Change) []Rename {
	return slices.DeleteFunc(slices.Clone(t.Renames), func(r Rename) bool { return !r.From.Equal(c.Old) || !r.To.Equal(c.Path) })
}
