package expr

// State says whether a row has a value, and why not. A failure is a state like null, so that every branch of a CASE can
// be evaluated for the whole batch, and only the failures of the chosen branch count.
type State uint8

// The states. Of several failures, the greatest stands.
const (
	Valid State = iota
	Null

	// Trino fails too, with an error that try catches.
	dividesByZero
	outOfRange
	doesNotCast
	badArgument
	badIndex
	notJSON
	notTime
	doesNotFit

	// nullOrFailed is an operation on a null and a failure. Trino gives either, by the order in which it evaluates them.
	nullOrFailed

	// Trino's value is not certain, or it fails with an error that try does not catch.
	unsureOrder
	nullInList
	remainderOfZero
	unsureDigits
	unsureRange
	unsureText
	unsureSpelling
	unsureJSON
	unsureTime
	unsureCalendar
	textTooLong
	// Unreadable is the state of an input whose stored value is not of its column's type.
	Unreadable
)

var reasons = [...]string{
	dividesByZero:   "it divides by zero",
	outOfRange:      "a number is out of its type's range",
	doesNotCast:     "a value does not cast",
	badArgument:     "a function is given a value that it does not take",
	badIndex:        "an array has no such element (element_at gives null instead)",
	notJSON:         "a text is not JSON",
	notTime:         "a text is not a date or time of the expected form",
	doesNotFit:      "the result does not fit the declared type exactly",
	nullOrFailed:    "part of it fails beside a null",
	unsureOrder:     "part of it fails, and Trino may or may not evaluate that part",
	nullInList:      "IN finds no match in a list that has a null, for which Trino gives null or false",
	remainderOfZero: "it takes the remainder of an integer divided by zero, which try does not catch",
	unsureDigits:    "the result depends on digits of a float or a double that Java versions print differently (round it first)",
	unsureRange:     "a number is too large, or is NaN, where Trino's result is not certain",
	unsureText:      "a text has characters that Java and sneeze may class differently",
	unsureSpelling:  "a text has a spelling that only some versions of Trino accept, such as a number with spaces around it",
	unsureJSON:      "a JSON text is damaged or repeats a key (for damaged texts, use try(json_parse(...)))",
	unsureTime:      "a time is finer than Trino keeps it, or lies at the end of a month (use date_trunc, or cut the nanoseconds)",
	unsureCalendar:  "a date or time lies outside the years 1 to 9999",
	textTooLong:     "a text would be longer than 1 MiB",
	Unreadable:      "a stored value is not of its column's type, or engines disagree on it",
}

// Failed reports whether the row has neither a value nor null.
func (s State) Failed() bool { return s > Null }

// Catchable reports whether a failure is one that try makes null.
func (s State) Catchable() bool { return s > Null && s <= nullOrFailed }

// Reason says why a row failed. It is a fixed phrase.
func (s State) Reason() string { return reasons[s] }

// and is the state of an operation that is null if either operand is.
func (s State) and(other State) State {
	if min(s, other) == Null && max(s, other).Catchable() {
		return nullOrFailed
	}
	return max(s, other)
}

// observed is the state as an operation sees it that treats null and failure differently.
func (s State) observed() State {
	if s == nullOrFailed {
		return unsureOrder
	}
	return s
}

// unless gives a failure if a condition does not hold.
func unless(ok bool, failure State) State {
	if ok {
		return Valid
	}
	return failure
}
