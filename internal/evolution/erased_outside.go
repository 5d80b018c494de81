package evolution

import (
	"fmt"
	"slices"
	"time"

	"terraform.local/sneeze/internal/schema"
)

// OutsideDrop is another tool's drop of a column, as the format's metadata shows it. Where files have no field ids, only
// this tells the dropped column from a later one of the same name.
type OutsideDrop struct {
	Path schema.Path `json:"path"`
	// ID tells it from other drops of the path: Delta's version, or Iceberg's field id.
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	// After is the id of the table's latest event at that time.
	After string `json:"after,omitempty"`
}

func (d OutsideDrop) same(other OutsideDrop) bool {
	return d.ID == other.ID && d.Path.Equal(other.Path)
}

// DropsOf lists the events that dropped a path, or a field that it is in.
func (h History) DropsOf(path schema.Path) (ids []string) {
	for _, e := range h.Events {
		if slices.ContainsFunc(e.Dropped, path.Within) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// addOutsideDrops puts into the column's history those that no erase has followed. An unfinished record has them too,
// since an erase deletes the metadata that shows them. One that a restore has followed may have been taken back.
func (c *ErasedColumn) addOutsideDrops(observed []OutsideDrop) {
	unfinished, _ := c.records.Unfinished(c.Path)
	for _, d := range slices.Concat(unfinished.OutsideDrops, observed) {
		erased := slices.ContainsFunc(c.records, func(e Erasure) bool {
			return !e.Finished.IsZero() && slices.ContainsFunc(e.OutsideDrops, d.same)
		})
		at := c.history.index(d.After) + 1
		restored := slices.ContainsFunc(c.history.Events[at:], func(e Event) bool { return e.Restores != "" })
		if !d.Path.Equal(c.Path) || erased || restored || slices.ContainsFunc(c.OutsideDrops, d.same) {
			continue
		}
		event := Event{ID: fmt.Sprintf("outside-%d", d.ID), Time: d.Time, Dropped: []schema.Path{d.Path}}
		c.history.Events = slices.Insert(slices.Clone(c.history.Events), at, event)
		c.firstEvent = min(c.firstEvent, at)
		c.OutsideDrops = append(c.OutsideDrops, d)
	}
}

// OutsideDropsOf gives those that the erase of a path follows.
func (all ErasedColumns) OutsideDropsOf(path schema.Path) []OutsideDrop {
	for _, c := range all {
		if c.Path.Equal(path) {
			return c.OutsideDrops
		}
	}
	return nil
}
