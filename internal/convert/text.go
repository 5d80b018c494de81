package convert

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

func (c *Caster) bytesOf(in Values) source[[]byte] {
	stored := func(i int) ([]byte, string) { return in.Bytes[i], "" }
	switch {
	case c.to.Kind == schema.Binary:
		return stored
	case holdsBytes(c.from):
		return then(stored, c.checkText)
	}
	spell := c.speller(in)
	return func(i int) ([]byte, string) {
		// When the buffer grows, earlier values keep pointing at the old one, which nothing overwrites.
		start := len(c.spelt)
		c.spelt = spell(c.spelt, i)
		return c.fitText(c.spelt[start:len(c.spelt):len(c.spelt)])
	}
}

// speller returns a function that appends the canonical text of the value at an index.
func (c *Caster) speller(in Values) func(b []byte, i int) []byte {
	switch {
	case c.from.Kind == schema.Boolean:
		return func(b []byte, i int) []byte { return strconv.AppendBool(b, in.Ints[i] != 0) }
	case floating(c.from):
		return func(b []byte, i int) []byte { return appendFloat(b, in.Floats[i], floatBits(c.from)) }
	case c.from.Kind == schema.Date:
		return func(b []byte, i int) []byte { return appendDate(b, in.Ints[i]) }
	case c.from.Kind == schema.Timestamp:
		return func(b []byte, i int) []byte { return appendTime(b, in.Times[i]) }
	}
	unscaled := c.unscaled(in)
	return func(b []byte, i int) []byte {
		v, _ := unscaled(i)
		return appendScaled(b, v, c.from.Scale)
	}
}

// checkText is strict with text as well as binary, because bytes with no annotation may be read as text.
func (c *Caster) checkText(text []byte) ([]byte, string) {
	if !utf8.Valid(text) {
		return nil, notUTF8
	}
	return c.fitText(text)
}

func (c *Caster) fitText(text []byte) ([]byte, string) {
	if c.to.Kind == schema.String || len(text) <= c.to.Length {
		return text, ""
	}
	end := len(text) - max(utf8.RuneCount(text)-c.to.Length, 0)
	// A char's padding is no part of its value, so what does not fit of it may go.
	if end == len(text) || c.from.Kind == schema.Char && len(bytes.TrimRight(text, " ")) <= end {
		return text[:end], ""
	}
	return nil, tooLong
}

func (c *Caster) withLengths(failures []Failure, in Values) []Failure {
	for i, f := range failures {
		if f.Reason == tooLong && holdsBytes(c.from) {
			failures[i].Length = utf8.RuneCount(in.Bytes[f.Index])
		}
	}
	return failures
}

func parseBoolean(text []byte) (int128, string) {
	switch text = bytes.TrimSpace(text); {
	case len(text) == 0:
		return int128{}, blank
	case oneOf(text, "true", "t", "yes", "y", "1"):
		return decimal128.FromI64(1), ""
	case oneOf(text, "false", "f", "no", "n", "0"):
		return int128{}, ""
	}
	return int128{}, notBoolean
}

func oneOf(text []byte, words ...string) bool {
	for _, word := range words {
		if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}
