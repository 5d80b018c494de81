package expr

import (
	"bytes"
	"math"
	"regexp"
	"time"
)

var timeTextFunctions = []Function{
	{
		Name:      "date_parse",
		Arguments: "text, format",
		Gives:     "The timestamp that the text spells in the format",
		bind:      bindDateParse,
	},
	{Name: "date_format", Arguments: "date or timestamp, format", Gives: "The time, spelt in the format", bind: bindDateFormat},
	{Name: "from_iso8601_date", Arguments: "text", Gives: "The date in a text such as `2024-03-04`",
		bind: form(dateType, unary(fromISODate), textType)},
	{Name: "from_iso8601_timestamp", Arguments: "text",
		Gives: "The time in a text such as `2024-03-04T05:06:07+01:00`, to the millisecond. Follow it with `AT TIME ZONE 'UTC'`",
		bind:  form(zonedType, unary(fromISOTimestamp), textType)},
}

// civil is a time as it is written.
type civil struct{ year, month, day, hour, minute, second, micros int }

// instant fails on a day or a time that does not exist.
func (c civil) instant() (int64, State) {
	t := time.Date(c.year, time.Month(c.month), c.day, c.hour, c.minute, c.second, 0, time.UTC)
	if int(t.Month()) != c.month || t.Day() != c.day || c.hour > 23 || c.minute > 59 || c.second > 59 {
		return 0, notTime
	}
	micros := t.UnixMicro() + int64(c.micros)
	return micros, inCalendar(micros)
}

// field reads a separator and then a number of at least some digits, and at most two.
func (s *scanner) field(separator byte, least int, into *int) bool {
	if !s.take(separator) {
		return false
	}
	digits := s.digits(2)
	*into = valueOf(digits)
	return len(digits) >= least
}

// date reads one whose year has four digits, and whose month and day have at least so many.
func (s *scanner) date(least int) (c civil, ok bool) {
	year := s.digits(4)
	c.year = valueOf(year)
	ok = len(year) == 4 && s.field('-', least, &c.month) && s.field('-', least, &c.day)
	return c, ok
}

// clock reads a separator, hours and minutes, and perhaps seconds. It returns the digits of their fraction.
func (s *scanner) clock(separator byte, least int, c *civil) (fraction []byte, ok bool) {
	if !s.field(separator, least, &c.hour) || !s.field(':', least, &c.minute) {
		return nil, false
	}
	if !bytes.HasPrefix(s.rest, []byte(":")) {
		return nil, true
	}
	if !s.field(':', least, &c.second) {
		return nil, false
	}
	if !s.take('.') {
		return nil, true
	}
	fraction = s.digits(9)
	return fraction, len(fraction) > 0
}

// microsOf cuts a fraction of a second to some places.
func microsOf(fraction []byte, places int) int {
	kept := fraction[:min(len(fraction), places)]
	return valueOf(kept) * int(math.Pow10(maxTimePrecision-len(kept)))
}

// Trino accepts more than we read: years with signs or other lengths, and zones. These match all that it might.
var (
	mayBeDate      = regexp.MustCompile(`^[+-]?\d+(?:-[+-]?\d+){0,2}$|[^[:ascii:]]`)
	mayBeTimestamp = regexp.MustCompile(`^[+-]?\d{4,}-\d\d?-\d\d?(?:$|[^T]|T\D)`)
	mayBeISO       = regexp.MustCompile(`^[-+\dTt][-+\dTtWwZz:.,]*$`)
)

func notTimeUnless(mayBe *regexp.Regexp, text []byte) State {
	if mayBe.Match(text) {
		return unsureSpelling
	}
	return notTime
}

func textToDate(text []byte) (int64, State) {
	text = bytes.TrimFunc(text, javaSpace)
	s := scanner{text}
	c, ok := s.date(1)
	if !ok || len(s.rest) > 0 {
		return 0, notTimeUnless(mayBeDate, text)
	}
	micros, state := c.instant()
	return micros / microsPerDay, state
}

func appendDate(b []byte, day int64) ([]byte, State) {
	return timeOf(day*microsPerDay).AppendFormat(b, time.DateOnly), dayInCalendar(day)
}

func textToTimestamp(text []byte, precision int) (int64, State) {
	text = bytes.TrimFunc(text, javaSpace)
	s := scanner{text}
	c, ok := s.date(1)
	var fraction []byte
	if ok && len(s.rest) > 0 {
		fraction, ok = s.clock(' ', 1, &c)
	}
	if !ok || len(s.rest) > 0 {
		return 0, notTimeUnless(mayBeTimestamp, text)
	}
	c.micros = microsOf(fraction, maxTimePrecision)
	if precision == maxTimePrecision && len(fraction) > precision && fraction[precision] >= '5' {
		c.micros++
	}
	micros, state := c.instant()
	return roundTime(micros, precision), state
}

func fromISODate(text []byte) (int64, State) {
	s := scanner{text}
	c, ok := s.date(2)
	if !ok || len(s.rest) > 0 {
		return 0, notTimeUnless(mayBeISO, text)
	}
	micros, state := c.instant()
	return micros / microsPerDay, state
}

func fromISOTimestamp(text []byte) (int64, State) {
	s := scanner{text}
	c, ok := s.date(2)
	var fraction []byte
	var offset int64
	if ok && len(s.rest) > 0 {
		fraction, ok = s.clock('T', 2, &c)
	}
	if ok && len(s.rest) > 0 {
		offset, ok = s.offset()
	}
	if !ok || len(s.rest) > 0 {
		return 0, notTimeUnless(mayBeISO, text)
	}
	c.micros = microsOf(fraction, 3)
	micros, state := c.instant()
	return micros - offset, max(state, inCalendar(micros-offset))
}

// offset reads Z, or one such as +01, +0100 or +01:00, in microseconds.
func (s *scanner) offset() (micros int64, ok bool) {
	if s.take('Z') {
		return 0, true
	}
	sign := s.rest[0]
	var hours int
	if sign != '+' && sign != '-' || !s.field(sign, 2, &hours) {
		return 0, false
	}
	colon := s.take(':')
	minutes := s.digits(2)
	total := hours*60 + valueOf(minutes)
	micros = int64(total) * 60 * microsPerSecond
	if sign == '-' {
		micros = -micros
	}
	return micros, (len(minutes) == 2 || len(minutes) == 0 && !colon) && valueOf(minutes) < 60 && total <= 14*60
}
