package layout

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// projectedKey is the values that a projection gives one partition key.
type projectedKey struct {
	// pattern is as tight as the key's type allows, since other tables may lie beside the projected folders.
	pattern string
	form    *regexp.Regexp // The pattern, for a whole value.
	// inRange takes a value of that form. It accepts all if the range is missing or cannot be read.
	inRange func(value string) bool
	// dateFormat is the Java format of a key that is projected as a date.
	dateFormat string
	limits     string // The settings that inRange rests on.
}

func newProjectedKey(setting func(string) string, now func() time.Time) (key projectedKey, err error) {
	key = projectedKey{pattern: `[^/]+`, inRange: anyValue}
	first, last, _ := strings.Cut(setting("range"), ",")
	first, last = strings.TrimSpace(first), strings.TrimSpace(last)
	switch kind := strings.ToLower(setting("type")); {
	case kind == "integer":
		key.pattern, key.inRange = `-?\d+`, integerRange(first, last, setting("interval"), setting("digits"))
		key.limits = strings.Join([]string{first, last, setting("interval"), setting("digits")}, ",")
	case kind == "enum":
		values := strings.Split(setting("values"), ",")
		for i, value := range values {
			values[i] = " ?" + regexp.QuoteMeta(strings.TrimSpace(value))
		}
		key.pattern = "(?:" + strings.Join(values, "|") + ")"
	case kind == "date" && setting("format") != "":
		key.pattern = datePartPattern.ReplaceAllStringFunc(setting("format"), datePart)
		key.dateFormat = setting("format")
		key.inRange = dateRange(first, last, setting("format"), now)
		key.limits = strings.Join([]string{first, last, setting("format")}, ",")
	}
	key.form, err = regexp.Compile("^" + key.pattern + "$")
	return key, err
}

func anyValue(string) bool { return true }

// integerRange accepts a number only as Athena spells it: with no more leading zeros than digits asks for.
func integerRange(first, last, interval, digits string) func(string) bool {
	low, lowErr := strconv.ParseInt(first, 10, 64)
	high, highErr := strconv.ParseInt(last, 10, 64)
	step, stepErr := strconv.ParseUint(cmp.Or(interval, "1"), 10, 64)
	width, widthErr := strconv.ParseUint(cmp.Or(digits, "0"), 10, 8)
	if errors.Join(lowErr, highErr, stepErr, widthErr) != nil || step == 0 || high < low {
		return anyValue
	}
	return func(value string) bool {
		n, err := strconv.ParseInt(value, 10, 64)
		return err == nil && low <= n && n <= high && uint64(n-low)%step == 0 && value == fmt.Sprintf("%0*d", int(width), n)
	}
}

var (
	datePartPattern = regexp.MustCompile(`'[^']*'|MMM+|[EazZXV]+|[A-Za-z]+|.`)
	dateField       = regexp.MustCompile(`'[^']*'|y+|u+|M+|d+|H+|m+|s+|.`)
	relativeDate    = regexp.MustCompile(`^(?i)NOW\s*(?:([+-])\s*(\d{1,9})\s*(YEAR|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND)S?)?$`)
)

// datePart turns one part of a Java date format into a pattern.
func datePart(part string) string {
	switch {
	case isLiteral(part):
		return regexp.QuoteMeta(strings.Trim(part, "'"))
	case strings.Contains(part, "MMM") || strings.ContainsAny(part, "EazZXV"):
		return `[^/]+`
	}
	return `\d+`
}

func isLiteral(part string) bool {
	first := part[0] | 0x20
	return first < 'a' || first > 'z'
}

// dateFields gives, for a field of a Java date format, its rank from the year down, its pattern, and its Go layout.
var dateFields = map[string]struct {
	rank            int
	pattern, layout string
}{
	"yyyy": {0, `\d{4}`, "2006"}, "uuuu": {0, `\d{4}`, "2006"}, "yy": {0, `\d\d`, "06"},
	"MMMM": {1, `[A-Za-z]+`, "January"}, "MMM": {1, `[A-Za-z]{3}`, "Jan"}, "MM": {1, `\d\d`, "01"}, "M": {1, `[1-9]\d?`, "1"},
	"dd": {2, `\d\d`, "02"}, "d": {2, `[1-9]\d?`, "2"},
	"HH": {3, `\d\d`, "15"}, "H": {3, `0|[1-9]\d?`, "15"},
	"mm": {4, `\d\d`, "04"}, "ss": {5, `\d\d`, "05"},
}

// dateFormat reads the dates of one Java format. It takes the fields out first, since Go's layouts cannot quote text.
type dateFormat struct {
	fields *regexp.Regexp
	layout string
}

// newDateFormat fails unless the format has the year and each unit below it down to its finest, and no other field.
func newDateFormat(format string) (_ dateFormat, ok bool) {
	var layouts []string
	pattern, ranks := "", 0
	for _, part := range dateField.FindAllString(format, -1) {
		field, known := dateFields[part]
		switch {
		case known:
			pattern += "(" + field.pattern + ")"
			layouts = append(layouts, field.layout)
			ranks |= 1 << field.rank
		case isLiteral(part):
			pattern += datePart(part)
		default:
			return dateFormat{}, false
		}
	}
	fields, err := regexp.Compile("^" + pattern + "$")
	return dateFormat{fields: fields, layout: strings.Join(layouts, " ")}, err == nil && ranks != 0 && ranks&(ranks+1) == 0
}

func (f dateFormat) parse(value string) (time.Time, error) {
	match := f.fields.FindStringSubmatch(value)
	if match == nil {
		return time.Time{}, errors.New("it is not in the format")
	}
	return f.parseFields(strings.Join(match[1:], " "))
}

// parseFields puts a year of two digits in 2000 to 2099, as Java does. Go starts that century in 1969.
func (f dateFormat) parseFields(text string) (time.Time, error) {
	date, err := time.Parse(f.layout, text)
	if date.Year() < 2000 && !strings.Contains(f.layout, "2006") {
		date = date.AddDate(100, 0, 0)
	}
	return date, err
}

// dateRange has no end if the range ends at or near NOW: a later folder comes into range by itself, and must have the
// table's schema by then. It takes every date in range, whatever the interval.
func dateRange(first, last, javaFormat string, now func() time.Time) func(string) bool {
	format, ok := newDateFormat(javaFormat)
	if !ok {
		return anyValue
	}
	low, lowErr := format.parse(first)
	if match := relativeDate.FindStringSubmatch(first); match != nil {
		low, lowErr = format.parseFields(shift(now().UTC(), match[1]+match[2], match[3]).Format(format.layout))
	}
	endless := relativeDate.MatchString(last)
	high, highErr := format.parse(last)
	if lowErr != nil || !endless && (highErr != nil || high.Before(low)) {
		return anyValue
	}
	return func(value string) bool {
		date, err := format.parse(value)
		return err == nil && !date.Before(low) && (endless || !date.After(high))
	}
}

// shift adds units to a time as Java does: a month before 31 March is the last day of February.
func shift(t time.Time, count, unit string) time.Time {
	n, _ := strconv.Atoi(count) // It is empty for NOW itself.
	unit = strings.ToUpper(unit)
	if months := map[string]int{"YEAR": 12, "MONTH": 1}[unit]; months != 0 {
		shifted := t.AddDate(0, n*months, 0)
		if shifted.Day() != t.Day() {
			return shifted.AddDate(0, 0, -shifted.Day())
		}
		return shifted
	}
	seconds := map[string]int64{"WEEK": 7 * 86400, "DAY": 86400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}[unit]
	return time.Unix(t.Unix()+int64(n)*seconds, 0).UTC()
}
