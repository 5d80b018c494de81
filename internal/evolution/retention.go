package evolution

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day          = 24 * time.Hour
	maxRetention = 36500 * day
	// maxRetentionText is far longer than any that people write.
	maxRetentionText = 100
	retentionForms   = `such as "30d", "4 weeks" or "12h"`
)

var (
	retentionPart = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+) ?`)
	// isoRetention leaves out years and months, whose length varies. After its T, an M is minutes.
	isoRetention = regexp.MustCompile(`^p((?:\d+w)?(?:\d+d)?)(?:t(\d+h)?(?:(\d+)m)?(\d+s)?)?$`)
	// amongClockUnits finds an m that can only be minutes, as in 1h30m.
	amongClockUnits = regexp.MustCompile(`(\d ?h ?\d+) ?m\b|(\d ?h ?\d+)m(\d)|(\d)m(\d+s)`)
	calendarUnit    = regexp.MustCompile(`^p?[\d. ]+(mo|mos|mon|months?|y|yrs?|years?)(\b|\d)|^p\d+m`)

	retentionUnits = map[string]time.Duration{
		"w": 7 * day, "wk": 7 * day, "wks": 7 * day, "week": 7 * day, "weeks": 7 * day,
		"d": day, "day": day, "days": day,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	}
)

// ParseRetention reads backup.expire_after. It refuses whatever has two readings, since the shorter deletes backups early.
func ParseRetention(text string) (time.Duration, error) {
	malformed := errors.New("write a number and a unit, " + retentionForms)
	if len(text) > maxRetentionText {
		return 0, malformed
	}
	text = strings.TrimPrefix(strings.Join(strings.Fields(strings.ToLower(text)), " "), "interval ") // As in Delta's properties.
	if calendarUnit.MatchString(text) {
		return 0, errors.New(`months and years vary in length: give days, such as "30d" or "365d"`)
	}
	if iso := isoRetention.FindStringSubmatch(text); iso != nil {
		text = iso[1] + iso[2] + iso[4]
		if iso[3] != "" {
			text += iso[3] + "min"
		}
	}
	text = amongClockUnits.ReplaceAllString(text, "${1}${2}${4}min${3}${5}")
	var total float64
	seen := map[time.Duration]bool{}
	for text != "" {
		part := retentionPart.FindStringSubmatch(text)
		if part == nil {
			return 0, malformed
		}
		if part[2] == "m" {
			return 0, errors.New(`"m" could be minutes or months: write "min", or give days, such as "30d"`)
		}
		unit := retentionUnits[part[2]]
		number, err := strconv.ParseFloat(part[1], 64)
		if unit == 0 || seen[unit] || err != nil {
			return 0, malformed
		}
		seen[unit] = true
		total += number * float64(unit)
		text = text[len(part[0]):]
	}
	switch {
	case len(seen) == 0:
		return 0, malformed
	case total < float64(time.Second):
		return 0, errors.New("it must be at least a second: to keep backups for good, leave it out")
	case total > float64(maxRetention):
		return 0, errors.New("it is over 36500 days: to keep backups for good, leave it out")
	}
	return time.Duration(total), nil
}
