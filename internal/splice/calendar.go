package splice

import (
	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// calendar says which of a file's values Spark takes to be in its old, hybrid Julian and Gregorian calendar.
type calendar struct {
	oldDates bool // Dates, and timestamps that are stored as INT64.
	oldInt96 bool
}

// calendarOf follows Spark's DataSourceUtils.getRebaseSpec, which also compares versions as text. A file that has
// Spark's schema and no version is from before Spark 2.4.
func calendarOf(footer thrift.Struct) (c calendar) {
	var version string
	var bySpark bool
	for _, item := range footer.Get(fileKeyValues, thrift.List).Items() {
		pair := item.Struct()
		switch string(pair.Get(pairKey, thrift.Binary).Bytes()) {
		case "org.apache.spark.legacyDateTime":
			c.oldDates = true
		case "org.apache.spark.legacyINT96":
			c.oldInt96 = true
		case "org.apache.spark.version":
			bySpark, version = true, pair.Text(pairValue)
		case "org.apache.spark.sql.parquet.row.metadata":
			bySpark = true
		}
	}
	return calendar{oldDates: c.oldDates || bySpark && version < "3.0.0", oldInt96: c.oldInt96 || bySpark && version < "3.1.0"}
}

func (s *Summary) noteCalendar(c calendar) {
	if c.oldDates || c.oldInt96 {
		s.OldCalendar = true
		s.Shape += "-old"
	}
}

// ofCast gives the calendars of a cast from one of the file's columns. New timestamps are never INT96.
func (c calendar) ofCast(from *page.Column, to schema.Type) convert.Calendars {
	oldFrom := c.oldDates
	if from.Physical == page.Int96 {
		oldFrom = c.oldInt96
	}
	return convert.Calendars{OldFrom: oldFrom && temporal(from.Type), OldTo: c.oldDates && temporal(to)}
}

func temporal(t schema.Type) bool { return t.Kind == schema.Date || t.Kind == schema.Timestamp }

// checkFills refuses a fill that engines would read differently in this file.
func (f *File) checkFills(l *layout) error {
	if !f.calendar.oldDates || f.Rows == 0 {
		return nil
	}
	for _, leaf := range l.leaves {
		t := leaf.node.column.Type
		if leaf.filled() && len(convert.Ambiguous(leaf.fill, t)) > 0 {
			return &ValueError{Path: leaf.at, From: schema.Type{Kind: schema.String}, To: t, Row: 1, Count: f.Rows,
				Reason: "is the fill, which " + convert.InOldCalendar}
		}
	}
	return nil
}
