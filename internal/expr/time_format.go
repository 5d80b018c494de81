package expr

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"terraform.local/sneeze/internal/convert"
)

// Specifier is a letter of the formats that date_format and date_parse take, after a %.
type Specifier struct {
	Letter  byte
	Meaning string

	layout string // Go's, for a name.
	// number gives a number, and digits is its width. The zeros before it are written only if it is padded.
	number func(time.Time) int
	digits int
	padded bool
	// sets names the part of a time that date_parse takes from it. It is empty if date_parse cannot read it.
	sets string
}

func hourOnClock(t time.Time) int { return (t.Hour()+11)%12 + 1 }

// Specifiers lists them for the manual too. %T stands for %H:%i:%s, and %% for a percent sign.
var Specifiers = []Specifier{
	{Letter: 'Y', Meaning: "Year, `2024`", number: time.Time.Year, digits: 4, padded: true, sets: "year"},
	{
		Letter:  'y',
		Meaning: "Year from 1970 to 2069, `24`",
		number:  func(t time.Time) int { return t.Year() % 100 },
		digits:  2,
		padded:  true,
		sets:    "year",
	},
	{Letter: 'm', Meaning: "Month, `03`", number: dateParts["month"], digits: 2, padded: true, sets: "month"},
	{Letter: 'c', Meaning: "Month, `3`", number: dateParts["month"], digits: 2, sets: "month"},
	{Letter: 'b', Meaning: "Month, `Mar`", layout: "Jan", sets: "month"},
	{Letter: 'M', Meaning: "Month, `March`", layout: "January", sets: "month"},
	{Letter: 'd', Meaning: "Day, `04`", number: time.Time.Day, digits: 2, padded: true, sets: "day"},
	{Letter: 'e', Meaning: "Day, `4`", number: time.Time.Day, digits: 2, sets: "day"},
	{Letter: 'H', Meaning: "Hour, `00` to `23`", number: time.Time.Hour, digits: 2, padded: true, sets: "hour"},
	{Letter: 'k', Meaning: "Hour, `0` to `23`", number: time.Time.Hour, digits: 2, sets: "hour"},
	{Letter: 'h', Meaning: "Hour, `01` to `12`", number: hourOnClock, digits: 2, padded: true, sets: "hour"},
	{Letter: 'l', Meaning: "Hour, `1` to `12`", number: hourOnClock, digits: 2, sets: "hour"},
	{Letter: 'p', Meaning: "`AM` or `PM`", layout: "PM", sets: "half of the day"},
	{Letter: 'i', Meaning: "Minute, `06`", number: time.Time.Minute, digits: 2, padded: true, sets: "minute"},
	{Letter: 's', Meaning: "Second, `07`", number: time.Time.Second, digits: 2, padded: true, sets: "second"},
	{Letter: 'S', Meaning: "The same", number: time.Time.Second, digits: 2, padded: true, sets: "second"},
	{Letter: 'f', Meaning: "Fraction of a second, `123000`, to the millisecond",
		number: func(t time.Time) int { return t.Nanosecond() / 1000 }, digits: 6, padded: true, sets: "fraction"},
	{Letter: 'j', Meaning: "Day of the year, `064` (`date_format` only)", number: time.Time.YearDay, digits: 3, padded: true},
	{Letter: 'a', Meaning: "Day of the week, `Mon` (`date_format` only)", layout: "Mon"},
	{Letter: 'W', Meaning: "Day of the week, `Monday` (`date_format` only)", layout: "Monday"},
}

// formatPart is a specifier, or else one byte to be taken as it is.
type formatPart struct {
	*Specifier
	plain byte
}

func parseFormat(n *node) (parts []formatPart, err error) {
	format, err := constantText(n, "format")
	if err != nil {
		return nil, err
	}
	for s := (scanner{[]byte(format)}); len(s.rest) > 0; {
		if !s.take('%') || bytes.HasPrefix(s.rest, []byte("%")) {
			parts, s.rest = append(parts, formatPart{plain: s.rest[0]}), s.rest[1:]
			continue
		}
		if s.take('T') {
			s.rest = append([]byte("%H:%i:%s"), s.rest...)
			continue
		}
		found := len(parts)
		for i := range Specifiers {
			if len(parts) == found && s.take(Specifiers[i].Letter) {
				parts = append(parts, formatPart{Specifier: &Specifiers[i]})
			}
		}
		if len(parts) == found {
			return nil, fmt.Errorf("the format has %%%.1s, which is not supported", s.rest)
		}
	}
	if !strings.Contains(format, "%") {
		return nil, errors.New("the format has no specifier; write it like '%Y-%m-%d %H:%i:%s'")
	}
	return parts, nil
}

func bindDateFormat(args []*node) (*node, error) {
	if len(args) != 2 || !temporal(args[0].typ) {
		return nil, errArguments
	}
	parts, err := parseFormat(args[1])
	if err != nil {
		return nil, err
	}
	return strict(textType, spelling(func(b []byte, micros int64) ([]byte, State) {
		// Trino first rounds a timestamp to the millisecond, and cuts one that has a zone. A column may be either.
		cut, rounded := cutToMillis(micros), roundTime(micros, 3)
		spelt := appendFormatted(b, parts, timeOf(cut))
		same := cut == rounded || bytes.Equal(spelt[len(b):], appendFormatted(nil, parts, timeOf(rounded)))
		return spelt, max(inCalendar(micros), unless(same, unsureTime))
	}), asTimestamp(args[0])), nil
}

func appendFormatted(b []byte, parts []formatPart, t time.Time) []byte {
	for _, part := range parts {
		switch {
		case part.Specifier == nil:
			b = append(b, part.plain)
		case part.number == nil:
			b = t.AppendFormat(b, part.layout)
		default:
			digits := strconv.Itoa(part.number(t))
			if part.padded {
				b = append(b, "000000"[:max(part.digits-len(digits), 0)]...)
			}
			b = append(b, digits...)
		}
	}
	return b
}

func bindDateParse(args []*node) (*node, error) {
	if len(args) != 2 || !args[0].typ.Text() {
		return nil, errArguments
	}
	parts, err := parseFormat(args[1])
	if err == nil {
		err = checkReadable(parts)
	}
	if err != nil {
		return nil, err
	}
	return strict(timestampOf(3), unary(func(text []byte) (int64, State) { return readFormatted(text, parts) }), args[0]), nil
}

// checkReadable refuses the formats for which Trino has rules of its own.
func checkReadable(parts []formatPart) error {
	set := map[string]byte{}
	for _, part := range parts {
		switch {
		case part.Specifier == nil:
			continue
		case part.sets == "":
			return fmt.Errorf("date_parse does not read %%%c", part.Letter)
		case set[part.sets] != 0:
			return fmt.Errorf("the format gives the %s twice (%%m and %%M are the month, and %%i is the minute)", part.sets)
		}
		set[part.sets] = part.Letter
	}
	if onClock := set["hour"] == 'h' || set["hour"] == 'l'; onClock != (set["half of the day"] != 0) {
		return errors.New("the format must have %p if, and only if, it has %h or %l")
	}
	if set["year"] == 0 {
		return errors.New("the format must have a year")
	}
	return nil
}

// reading is a text on its way through a format.
type reading struct {
	scanner
	civil
	afternoon bool
}

func readFormatted(text []byte, parts []formatPart) (int64, State) {
	if !convert.ASCII(text) {
		return 0, unsureSpelling
	}
	r := reading{scanner: scanner{text}, civil: civil{month: 1, day: 1}}
	for _, part := range parts {
		var state State
		switch {
		case part.Specifier == nil:
			state = unless(r.word(string(rune(part.plain))), notTime)
		case part.number == nil:
			state = r.name(part.Letter)
		default:
			state = r.numberOf(part.Specifier)
		}
		if state != Valid {
			return 0, state
		}
	}
	if len(r.rest) > 0 {
		return 0, notTime
	}
	if r.afternoon {
		r.hour += 12
	}
	return r.instant()
}

// word takes one in any case.
func (r *reading) word(word string) bool {
	if len(r.rest) < len(word) || !strings.EqualFold(string(r.rest[:len(word)]), word) {
		return false
	}
	r.rest = r.rest[len(word):]
	return true
}

// name reads a month's, in full or short, or AM or PM. Trino takes only some mixtures of cases.
func (r *reading) name(letter byte) State {
	start := r.rest
	found := false
	if letter == 'p' {
		r.afternoon = r.word("PM")
		found = r.afternoon || r.word("AM")
	}
	for month := time.January; letter != 'p' && !found && month <= time.December; month++ {
		found = r.word(month.String()) || r.word(month.String()[:3])
		r.month = int(month)
	}
	if !found {
		return notTime
	}
	taken := string(start[:len(start)-len(r.rest)])
	capitalised := letter != 'p' && taken[1:] == strings.ToLower(taken[1:])
	return unless(capitalised || taken == strings.ToUpper(taken) || taken == strings.ToLower(taken), unsureSpelling)
}

func (r *reading) numberOf(s *Specifier) State {
	limit := s.digits
	if s.Letter == 'f' {
		limit = 9
	}
	signed := bytes.HasPrefix(r.rest, []byte("-")) || bytes.HasPrefix(r.rest, []byte("+"))
	digits := r.digits(limit)
	n := valueOf(digits)
	switch {
	case s.sets == "year" && (signed || len(digits) > 0 && len(digits) < limit):
		return unsureSpelling
	case len(digits) == 0:
		return notTime
	}
	switch s.sets {
	case "year":
		r.year = n
		if s.Letter == 'y' {
			r.year = 1970 + (n+30)%100
		}
	case "month":
		r.month = n
	case "day":
		r.day = n
	case "hour":
		r.hour = n
		if s.Letter == 'h' || s.Letter == 'l' {
			r.hour = n % 12
			return unless(n >= 1 && n <= 12, notTime)
		}
	case "minute":
		r.minute = n
	case "second":
		r.second = n
	default:
		r.micros = microsOf(digits, 3)
	}
	return Valid
}
