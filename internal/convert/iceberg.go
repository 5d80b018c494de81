package convert

import (
	"bytes"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/schema"
)

const (
	notUUID      = "is not a UUID of 32 hexadecimal digits, spelt like 123e4567-e89b-12d3-a456-426614174000"
	notTimeOfDay = "is not a time of day with no zone, spelt like 05:06 or 05:06:07.89"
	otherLength  = "does not have exactly as many bytes as the type"
)

// toRestricted gives the values as they are stored: the 16 bytes of a uuid, and a time as microseconds in Ints.
func (c *Caster) toRestricted(in Values, out *Values) []Failure {
	given := func(i int) ([]byte, string) { return in.Bytes[i], "" }
	switch c.to.Iceberg {
	case schema.UUID.Raw:
		c.spelt = c.spelt[:0]
		return each(len(in.Bytes), &out.Bytes, then(given, c.parseUUID))
	case schema.TimeOfDay.Raw:
		return each(len(in.Bytes), &out.Ints, then(given, parseTimeOfDay))
	}
	length := c.to.FixedLength()
	return each(len(in.Bytes), &out.Bytes, then(given, func(value []byte) ([]byte, string) {
		if len(value) != length {
			return nil, otherLength
		}
		return value, ""
	}))
}

func (c *Caster) parseUUID(text []byte) ([]byte, string) {
	const braced = 38 // At this length the library skips the first and last characters, whatever they are.
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return nil, blank
	}
	id, err := uuid.ParseBytes(text)
	if err != nil || len(text) == braced && (text[0] != '{' || text[braced-1] != '}') {
		return nil, notUUID
	}
	start := len(c.spelt)
	c.spelt = append(c.spelt, id[:]...)
	return c.spelt[start:len(c.spelt):len(c.spelt)], ""
}

// parseTimeOfDay demands a colon, since 1230 could as well be a count of seconds.
func parseTimeOfDay(text []byte) (microseconds int64, reason string) {
	c := cursor{bytes.TrimSpace(text)}
	if len(c.rest) == 0 {
		return 0, blank
	}
	t, reason := c.clock()
	switch {
	case reason == notTime || reason == "" && len(c.rest) > 0 || !bytes.ContainsRune(text, ':'):
		return 0, notTimeOfDay
	case reason != "":
		return 0, reason
	case t.Nanos%1000 != 0:
		return 0, finerThanMicro
	}
	return t.Seconds*1e6 + int64(t.Nanos/1000), ""
}
