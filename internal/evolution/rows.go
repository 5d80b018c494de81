package evolution

import "strconv"

// The verbs of a load, beside Update.
const (
	Insert Verb = "insert"
	Delete Verb = "delete"
	Close  Verb = "close"
)

// The codes of a load.
const (
	InvalidRow    Code = "invalid_row"
	DuplicateKey  Code = "duplicate_key"
	TooManyRows   Code = "too_many_rows"
	NoRows        Code = "no_rows"
	SourceChanged Code = "source_changed"
	NotAtomic     Code = "not_atomic"
	LoadsConflict Code = "loads_conflict"
)

// RowCounts is what a load does to a table's rows.
type RowCounts struct {
	Insert int64 `json:"insert"`
	Update int64 `json:"update"`
	Delete int64 `json:"delete"`
	Close  int64 `json:"close"`
}

// Empty reports whether the table has the declared rows already.
func (c RowCounts) Empty() bool { return c == RowCounts{} }

// Destructive reports whether stored rows are overwritten or removed. A closed row keeps its values.
func (c RowCounts) Destructive() bool { return c.Update+c.Delete > 0 }

// Changes has all four lines, or none if there is nothing to do.
func (c RowCounts) Changes() []Change {
	if c.Empty() {
		return nil
	}
	line := func(verb Verb, n int64) Change {
		return Change{Verb: verb, Detail: strconv.FormatInt(n, 10), Destructive: n > 0 && (verb == Update || verb == Delete)}
	}
	return []Change{line(Insert, c.Insert), line(Update, c.Update), line(Delete, c.Delete), line(Close, c.Close)}
}

// Confirm refuses a load that would now overwrite or remove more rows than its plan showed.
func (c RowCounts) Confirm(table string, now RowCounts) error {
	if now.Update <= c.Update && now.Delete <= c.Delete {
		return nil
	}
	return Refuse(StalePlan, "", "Another writer has changed %s, or the sources have changed, since this plan was made. The load "+
		"would now update %d rows and delete %d, and the plan showed %d and %d. Nothing was changed. Plan again.",
		table, now.Update, now.Delete, c.Update, c.Delete).Err()
}
