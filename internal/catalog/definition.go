package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Definition is a table and its indexes under Glue's rules, for catalogs that have no server to enforce them.
// Its methods return new values and share nothing with their arguments.
type Definition struct {
	Table   Table   `json:"table"`
	Indexes []Index `json:"indexes,omitempty"`
}

// Define returns the first version of a table.
func Define(t Table, indexes []Index) (Definition, error) {
	return Definition{Table: storedTable(t, 0), Indexes: storedIndexes(indexes)}, Writable(t, indexes...)
}

// Read returns the table as Catalog.Table does.
func (d Definition) Read(asked ID) Table {
	t := d.Table.Clone()
	t.ID = asked.Lower()
	t.Foreign = ForeignKind(t)
	return t
}

// ReadIndexes returns the indexes, sorted by name.
func (d Definition) ReadIndexes() []Index { return storedIndexes(d.Indexes) }

// Update returns the next version, if t is based on this one.
func (d Definition) Update(t Table) (Definition, error) {
	if err := Writable(t); err != nil {
		return d, err
	}
	if t.Version != d.Table.Version {
		return d, ErrConflict
	}
	version, err := strconv.ParseUint(t.Version, 10, 63)
	if err != nil {
		return d, fmt.Errorf("its version %.60q is not a number: correct it in the catalog", t.Version)
	}
	next := Definition{Table: storedTable(t, version+1), Indexes: d.Indexes}
	return next, ValidateKeyChange(d.Table.PartitionKeys, t.PartitionKeys, d.Indexes)
}

// Admit returns why these partitions cannot be stored in the table, or nil.
func (d Definition) Admit(ps []Partition) error {
	for _, p := range ps {
		if keys := len(d.Table.PartitionKeys); len(p.Values) != keys || keys == 0 {
			return fmt.Errorf("a partition has %d values, and the table has %d partition keys", len(p.Values), keys)
		}
	}
	return ValidatePartitions(ps)
}

// Lower returns the ID as a catalog stores it.
func (id ID) Lower() ID {
	id.Database, id.Name = strings.ToLower(id.Database), strings.ToLower(id.Name)
	return id
}

func storedTable(t Table, version uint64) Table {
	t = t.Clone()
	t.ID = t.ID.Lower()
	t.Version = strconv.FormatUint(version, 10)
	t.PartitionKeys, t.Storage.Columns = lowerColumns(t.PartitionKeys), lowerColumns(t.Storage.Columns)
	return t
}

func storedIndexes(indexes []Index) []Index {
	var stored []Index
	for _, index := range indexes {
		keys := make([]string, len(index.Keys))
		for i, key := range index.Keys {
			keys[i] = strings.ToLower(key)
		}
		stored = append(stored, Index{Name: index.Name, Keys: keys})
	}
	slices.SortFunc(stored, func(a, b Index) int { return strings.Compare(a.Name, b.Name) })
	return stored
}
