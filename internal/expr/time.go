package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/sneeze/internal/schema"
)

const (
	microsPerMilli  = 1000
	microsPerSecond = 1000 * microsPerMilli
	microsPerDay    = 86400 * microsPerSecond

	// The days of 0001-01-01 and 9999-12-31.
	firstDay, lastDay = -719162, 2932896
)

var timeFunctions = []Function{
	{Name: "from_unixtime", Arguments: "seconds", Gives: "The time that many seconds after 1970, rounded to the millisecond",
		bind: form(timestampOf(3), unary(fromUnixTime), doubleType)},
	{
		Name:      "from_unixtime_nanos",
		Arguments: "nanoseconds",
		Gives:     "The same for a `bigint` of nanoseconds that are whole microseconds",
		bind: form(
			timestampType,
			unary(func(n int64) (int64, State) { return n / 1000, unless(n%1000 == 0, unsureTime) }),
			bigintType,
		),
	},
	{Name: "to_unixtime", Arguments: "timestamp", Gives: "The seconds since 1970, as a `double`",
		bind: form(doubleType, unary(toUnixTime), timestampType)},
	{Name: "date", Arguments: "timestamp or text", Gives: "`CAST(... AS date)`", bind: bindDate},
	{
		Name:      "date_trunc",
		Arguments: "unit, date or timestamp",
		Gives:     "The start of the unit that it lies in",
		bind:      withUnit(bindDateTrunc),
	},
	{
		Name:      "date_add",
		Arguments: "unit, count, date or timestamp",
		Gives:     "The time that many units later",
		bind:      withUnit(bindDateAdd),
	},
	{
		Name:      "date_diff",
		Arguments: "unit, from, to",
		Gives:     "The number of whole units between the two",
		bind:      withUnit(bindDateDiff),
	},
}

func inCalendar(micros int64) State {
	return unless(micros >= firstDay*microsPerDay && micros < (lastDay+1)*microsPerDay, unsureCalendar)
}

func dayInCalendar(day int64) State { return unless(day >= firstDay && day <= lastDay, unsureCalendar) }

func timeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// roundTime rounds to some decimal places of a second, halves towards the future.
func roundTime(micros int64, precision int) int64 {
	unit := int64(powerOfTen(maxTimePrecision - precision).LowBits())
	return floorDiv(micros+unit/2, unit) * unit
}

func betweenTimes(from, to schema.Type) kernel {
	switch {
	case from.Kind == schema.Date:
		return unary(func(day int64) (int64, State) { return day * microsPerDay, dayInCalendar(day) })
	case to.Kind == schema.Date:
		return unary(func(micros int64) (int64, State) { return floorDiv(micros, microsPerDay), inCalendar(micros) })
	}
	return unary(func(micros int64) (int64, State) { return roundTime(micros, to.Precision), inCalendar(micros) })
}

func fromUnixTime(seconds float64) (int64, State) {
	millis := float64(seconds * 1000)
	if math.IsNaN(millis) || math.Abs(millis) > 1e15 {
		return 0, unsureCalendar
	}
	rounded := math.Floor(millis)
	if millis-rounded >= 0.5 {
		rounded++
	}
	micros := int64(rounded) * microsPerMilli
	return micros, inCalendar(micros)
}

func toUnixTime(micros int64) (float64, State) {
	millis := floorDiv(micros, microsPerMilli)
	picos := (micros - millis*microsPerMilli) * 1e6
	return float64(float64(millis)/1000) + float64(float64(picos)/1e12), inCalendar(micros)
}

func bindDate(args []*node) (*node, error) {
	if len(args) != 1 || !args[0].typ.Text() && args[0].typ.Kind != schema.Timestamp {
		return nil, errArguments
	}
	return coerce(args[0], dateType), nil
}

func atTimeZone(n *node, zone string) (*node, error) {
	switch {
	case zone != "UTC":
		return nil, errors.New("the only zone is 'UTC', since the rules of others change between releases")
	case n.typ.Equal(zonedType):
		return strict(timestampOf(3), copying, n), nil
	case n.typ.Kind == schema.Timestamp:
		return n, nil
	}
	return nil, fmt.Errorf("AT TIME ZONE takes a timestamp, and not %s", sqlName(n.typ))
}

// unit is a length of time, in microseconds or else in months.
type unit struct{ micros, months int64 }

var units = map[string]unit{
	"millisecond": {micros: microsPerMilli}, "second": {micros: microsPerSecond}, "minute": {micros: 60 * microsPerSecond},
	"hour": {micros: 3600 * microsPerSecond}, "day": {micros: microsPerDay}, "week": {micros: 7 * microsPerDay},
	"month": {months: 1}, "quarter": {months: 3}, "year": {months: 12},
}

// withUnit binds a function whose first argument is a literal unit.
func withUnit(bind func(u unit, args []*node) (*node, error)) binder {
	return func(args []*node) (*node, error) {
		if len(args) == 0 {
			return nil, errArguments
		}
		name, err := constantText(args[0], "unit")
		if err != nil {
			return nil, err
		}
		u, ok := units[strings.ToLower(name)]
		if !ok {
			return nil, fmt.Errorf("the unit must be one of %s", strings.Join(slices.Sorted(maps.Keys(units)), ", "))
		}
		return bind(u, args[1:])
	}
}

func (u unit) check(t schema.Type) error {
	switch {
	case !temporal(t):
		return errArguments
	case t.Kind == schema.Date && u.micros%microsPerDay != 0:
		return errors.New("a date has no unit smaller than a day; cast it to a timestamp")
	}
	return nil
}

// inTypeOf makes a date of a timestamp that has been computed from one.
func inTypeOf(original, computed *node) *node {
	if original.typ.Kind == schema.Date {
		return coerce(computed, dateType)
	}
	return computed
}

func asTimestamp(n *node) *node { return coerce(n, timestampOf(n.typ.Precision)) }

func bindDateTrunc(u unit, args []*node) (*node, error) {
	if len(args) != 1 {
		return nil, errArguments
	}
	if err := u.check(args[0].typ); err != nil {
		return nil, err
	}
	value := asTimestamp(args[0])
	return inTypeOf(args[0], strict(value.typ, unary(u.truncate), value)), nil
}

func (u unit) truncate(micros int64) (int64, State) {
	if u.months == 0 {
		const monday = 4 * microsPerDay // 1970-01-05, at which every unit up to a week starts.
		return floorDiv(micros-monday, u.micros)*u.micros + monday, inCalendar(micros)
	}
	year, month, _ := timeOf(micros).Date()
	month -= (month - 1) % time.Month(u.months)
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), inCalendar(micros)
}

func bindDateAdd(u unit, args []*node) (*node, error) {
	if len(args) != 2 || !args[0].typ.Integer() {
		return nil, errArguments
	}
	if err := u.check(args[1].typ); err != nil {
		return nil, err
	}
	value := asTimestamp(args[1])
	return inTypeOf(args[1], strict(value.typ, binary(func(count, micros int64) (int64, State) {
		later, state := u.add(count, micros)
		return roundTime(later, value.typ.Precision), state
	}), args[0], value)), nil
}

// add keeps the day of the month, or takes the last one of a shorter month.
func (u unit) add(count, micros int64) (int64, State) {
	if count < math.MinInt32 || count > math.MaxInt32 {
		return 0, unsureRange // Some versions of Trino take only 32 bits.
	}
	step, ok := multiply(count, u.micros)
	if !ok || max(step, -step) > 1<<60 || max(count, -count)*u.months > 120_000 {
		return 0, unsureCalendar
	}
	if u.months != 0 {
		year, month, day := timeOf(micros).Date()
		last := time.Date(year, month+time.Month(count*u.months)+1, 0, 0, 0, 0, 0, time.UTC)
		days := floorDiv(last.UnixMicro(), microsPerDay) - int64(max(last.Day()-day, 0)) - floorDiv(micros, microsPerDay)
		step = days * microsPerDay
	}
	return micros + step, max(inCalendar(micros), inCalendar(micros+step))
}

func addInterval(n *node, operator string, written *interval) (*node, error) {
	name := strings.ToLower(written.Unit)
	count, err := strconv.ParseInt(unquote(written.Count), 10, 32)
	if err != nil || !slices.Contains([]string{"second", "minute", "hour", "day", "month", "year"}, name) {
		return nil, errors.New("an INTERVAL is a whole number and SECOND, MINUTE, HOUR, DAY, MONTH or YEAR")
	}
	if !temporal(n.typ) {
		return nil, fmt.Errorf("an INTERVAL can be added to a date or a timestamp, and not to %s", sqlName(n.typ))
	}
	if operator == "-" {
		count = -count
	}
	if n.typ.Kind == schema.Timestamp && units[name].months == 0 {
		n = coerce(n, timestampOf(max(n.typ.Precision, 3)))
	}
	return bindDateAdd(units[name], []*node{literal(bigintType, count), n})
}

func bindDateDiff(u unit, args []*node) (*node, error) {
	if len(args) != 2 || !temporal(args[0].typ) || !temporal(args[1].typ) {
		return nil, errArguments
	}
	both, _ := common(args[0].typ, args[1].typ)
	if err := u.check(both); err != nil {
		return nil, err
	}
	return strict(bigintType, binary(func(from, to int64) (int64, State) {
		// Trino first rounds a timestamp to the millisecond, and cuts one that has a zone. A column may be either.
		rounded, state := u.between(roundTime(from, 3), roundTime(to, 3))
		cut, _ := u.between(cutToMillis(from), cutToMillis(to))
		return cut, max(state, unless(rounded == cut, unsureTime), inCalendar(from), inCalendar(to))
	}), asTimestamp(args[0]), asTimestamp(args[1])), nil
}

func cutToMillis(micros int64) int64 { return floorDiv(micros, microsPerMilli) * microsPerMilli }

func (u unit) between(from, to int64) (int64, State) {
	if u.months == 0 {
		return (to - from) / u.micros, Valid
	}
	if to < from {
		n, state := u.between(to, from)
		return -n, state
	}
	a, b := timeOf(from), timeOf(to)
	months := int64(b.Year()-a.Year())*12 + int64(b.Month()-a.Month())
	intoMonth := func(t time.Time) time.Duration { return t.Sub(time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)) }
	if intoMonth(b) < intoMonth(a) {
		months--
	}
	// Trino has rules of its own for a day that the later month lacks, and for leap days.
	return months / u.months, unless(a.Day() <= 28 && b.Day() <= 28 || max(a.Day()-b.Day(), b.Day()-a.Day()) > 3, unsureTime)
}

// dateParts are the functions that EXTRACT can name.
var dateParts = map[string]func(time.Time) int{
	"year": time.Time.Year, "day": time.Time.Day, "day_of_year": time.Time.YearDay,
	"hour": time.Time.Hour, "minute": time.Time.Minute, "second": time.Time.Second,
	"month":       func(t time.Time) int { return int(t.Month()) },
	"quarter":     func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"day_of_week": func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	"week": func(t time.Time) int {
		_, week := t.ISOWeek()
		return week
	},
}

func datePartFunctions() (functions []Function) {
	for _, part := range [][2]string{
		{"year", "The year"}, {"quarter", "The quarter, from 1 to 4"}, {"month", "The month, from 1 to 12"},
		{"week", "The ISO week of the year"}, {"day", "The day of the month"}, {"day_of_week", "1 for Monday, up to 7"},
		{"day_of_year", "The day of the year, from 1"}, {"hour", "The hour"}, {"minute", "The minute"}, {"second", "The second"},
	} {
		of := dateParts[part[0]]
		run := unary(func(micros int64) (int64, State) { return int64(of(timeOf(micros))), inCalendar(micros) })
		functions = append(functions, Function{Name: part[0], Arguments: "date or timestamp", Gives: part[1],
			bind: form(bigintType, run, timestampType)})
	}
	return functions
}
