package timeline

import (
	"maps"
	"slices"
)

// Savepoints lists the times of the commits that savepoints keep, oldest first.
func (t *Table) Savepoints() []string { return slices.Sorted(maps.Keys(t.savepoints)) }
