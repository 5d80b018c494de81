package iceberg

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/table"
)

const (
	historyProperty = table.ParameterPrefix + "history"
	historyVersion  = 1
	// maxEvents bounds the property. Forgetting an event can make a restore refuse, and never makes one go wrong.
	maxEvents = 100
)

// history is what sneeze remembers of a table. It is a table property, so that it commits with the change that it
// describes, and outlives both snapshot expiry and writers that replace the catalog's parameters.
type history struct {
	Version int    `json:"version"`
	Table   string `json:"table"`  // The UUID, since properties get copied to other tables.
	Commit  string `json:"commit"` // Names sneeze's last commit.
	// Successors gives, for the id of a field that was retyped, the id under which its values went on.
	Successors map[int]int `json:"successors,omitempty"`
	Events     []event     `json:"events,omitempty"`
	// ConvertedInDataFolder means that the table had files in Iceberg's data folder when it was a Parquet table.
	ConvertedInDataFolder bool `json:"converted_in_data_folder,omitempty"`
	// Parameters are the catalog's sneeze.* parameters.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// event gives the snapshot of a truncate, by which a rollback of it is recognised.
type event struct {
	Backup    string `json:"backup"`
	Truncated bool   `json:"truncated,omitempty"`
	// Snapshot and Time are those of a truncate's own snapshot.
	Snapshot int64 `json:"snapshot,omitempty"`
	Time     int64 `json:"time,omitempty"`
}

func (m *metadata) parseHistory() error {
	var h history
	if text, ok := m.Properties[historyProperty]; ok && json.Unmarshal([]byte(text), &h) != nil {
		return errors.New("its property " + historyProperty + " is not what sneeze wrote")
	}
	if h.Version > historyVersion {
		return fmt.Errorf("its property %s is in format %d, from a newer release of sneeze", historyProperty, h.Version)
	}
	if h.Table == m.UUID {
		m.history = h
	}
	return nil
}

func (h history) clone() history {
	h.Version, h.Events = historyVersion, slices.Clone(h.Events)
	h.Successors, h.Parameters = copyOf(h.Successors), copyOf(h.Parameters)
	return h
}

// recordTruncate is given no snapshot if the table has never had one.
func (h *history) recordTruncate(backup string, snapshot *int64, time int64) {
	e := event{Backup: backup, Truncated: true, Time: time}
	if snapshot != nil {
		e.Snapshot = *snapshot
	}
	h.Events = append(h.Events, e)
	h.Events = h.Events[max(len(h.Events)-maxEvents, 0):]
}

// rolledBack reports whether the main branch has been set back to before the truncate that took a backup, which leaves
// the table's properties as they are. Once the snapshots from before it have expired there is no telling.
func (m *metadata) rolledBack(backup string) bool {
	ancestors := m.ancestors()
	return slices.ContainsFunc(m.history.Events, func(e event) bool {
		return e.Backup == backup && e.Truncated && !ancestors[e.Snapshot] &&
			slices.ContainsFunc(m.Snapshots, func(s snapshot) bool { return ancestors[s.ID] && s.Time < e.Time })
	})
}

// successor follows a field through its retypes to the id that it has in a schema.
func successor(successors map[int]int, id int, in *tableSchema) (int, bool) {
	for range len(successors) + 1 {
		next, retyped := successors[id]
		if in.has(id) || !retyped {
			break
		}
		id = next
	}
	return id, in.has(id)
}

// copyOf is never nil.
func copyOf[K comparable, V any](m map[K]V) map[K]V {
	out := make(map[K]V, len(m))
	maps.Copy(out, m)
	return out
}
