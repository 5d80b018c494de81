package convert

import (
	"cmp"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// Spark's old calendar is Julian before 1582-10-15, and has other zone offsets before 1900. Spark shifts such values
// when it reads a file of that calendar and most other engines do not, so they have no one meaning there.
const (
	firstGregorianDay = -141427
	startOf1900       = -2208988800
)

// InOldCalendar is the Reason of a value that Spark's old calendar makes ambiguous.
const InOldCalendar = "is a date before 1582-10-15 or a time before 1900 in a file of Spark's old calendar, on which engines " +
	"disagree (write the file again with Spark 3.1 or later, with its rebase modes for writing set to CORRECTED)"

// Calendars says which sides of a cast are stored in Spark's old calendar.
type Calendars struct{ OldFrom, OldTo bool }

// UseCalendars makes the Caster refuse the values that those calendars make ambiguous.
func (c *Caster) UseCalendars(calendars Calendars) { c.calendars = calendars }

// Ambiguous lists the values of a batch that have no one meaning in Spark's old calendar.
func Ambiguous(v Values, t schema.Type) (failures []Failure) {
	for i := range v.count(t) {
		if t.Kind == schema.Date && v.Ints[i] < firstGregorianDay || t.Kind == schema.Timestamp && v.Times[i].Seconds < startOf1900 {
			failures = append(failures, Failure{Index: i, Reason: InOldCalendar})
		}
	}
	return failures
}

// withAmbiguous adds to a cast's failures, and keeps them in order with one for each value.
func (c *Caster) withAmbiguous(failures []Failure, in, out Values) []Failure {
	if c.calendars.OldFrom {
		failures = append(failures, Ambiguous(in, c.from)...)
	}
	if c.calendars.OldTo {
		failures = append(failures, Ambiguous(out, c.to)...)
	}
	slices.SortStableFunc(failures, func(a, b Failure) int { return cmp.Compare(a.Index, b.Index) })
	return slices.CompactFunc(failures, func(a, b Failure) bool { return a.Index == b.Index })
}
