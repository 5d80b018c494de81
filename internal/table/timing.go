package table

import "time"

// Waits are the pauses of a commit, all of one length.
type Waits struct {
	Count int
	Each  time.Duration
}

// Total is how long they take together.
func (w Waits) Total() time.Duration { return time.Duration(w.Count) * w.Each }

// Outage is a kind of query that fails during an apply.
type Outage struct {
	Readers Readers
	// Columns are those that a failing query reads, by their new names. Without any, every query fails.
	Columns []string
	// Waits is how many of the commit's waits it lasts. Copying means that it also lasts while files are copied.
	Waits   int
	Copying bool
}

// Readers are the programs that an Outage affects.
type Readers int

const (
	// CatalogReaders are all that find the table in the catalog.
	CatalogReaders Readers = iota
	// TrinoReaders are Trino and what is built on it.
	TrinoReaders
	// PathReaders list the table's folder themselves.
	PathReaders
)
