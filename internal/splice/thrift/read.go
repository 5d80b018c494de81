// Package thrift reads and edits Thrift's compact protocol without a schema.
//
// A Value is its own encoded bytes, and is taken apart one level at a time. Whatever is not edited is therefore written
// back as it came, fields of a later Parquet version included, and input costs no more memory than its own size.
package thrift

import (
	"encoding/binary"
	"errors"
	"iter"
)

// Type is a wire type.
type Type byte

// The wire types. A boolean field has its value in its type.
const (
	True Type = iota + 1
	False
	I8
	I16
	I32
	I64
	Double
	Binary
	List
	Set
	Map
	Record
	UUID
)

// Parquet's own structures nest 8 deep and have under 20 fields.
const (
	maxDepth    = 32
	maxFields   = 1024
	usualFields = 20
)

// Errors of Parse.
var (
	ErrShort   = errors.New("its Thrift data ends early")
	ErrInvalid = errors.New("its Thrift data is malformed")
)

// Value is one well-formed value. The zero Value is an absent one, and reads as zero or empty.
type Value struct {
	Type Type
	Raw  []byte
}

// Parse checks the struct at the start of b and returns its fields, which point into b, and its length.
func Parse(b []byte) (Struct, int, error) {
	c := cursor{b: b}
	var room [usualFields]Field // So that the result takes one allocation.
	s := c.fields(0, room[:0])
	if c.err != nil {
		return nil, 0, c.err
	}
	if len(s) == 0 {
		return nil, c.at, nil
	}
	return append(make(Struct, 0, len(s)), s...), c.at, nil
}

// Present reports whether there is a value.
func (v Value) Present() bool { return v.Type != 0 }

// Int reads an integer of any width.
func (v Value) Int() int64 {
	switch v.Type {
	case I8:
		return int64(int8(v.Raw[0]))
	case I16, I32, I64:
		n, _ := binary.Varint(v.Raw)
		return n
	}
	return 0
}

// Bytes reads a string or a binary.
func (v Value) Bytes() []byte {
	if v.Type != Binary {
		return nil
	}
	_, n := binary.Uvarint(v.Raw)
	return v.Raw[n:]
}

// Struct reads a struct's fields into a new slice, which the caller may edit.
func (v Value) Struct() Struct {
	if v.Type != Record {
		return nil
	}
	s, _, _ := Parse(v.Raw)
	return s
}

// Len is the length of a list.
func (v Value) Len() int {
	if v.Type != List {
		return 0
	}
	c := cursor{b: v.Raw}
	_, n := c.listHeader()
	return n
}

// Items yields a list's items, which must not be booleans.
func (v Value) Items() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if v.Type != List {
			return
		}
		c := cursor{b: v.Raw}
		t, n := c.listHeader()
		for i := range n {
			start := c.at
			c.item(t, 0)
			if !yield(i, Value{t, c.b[start:c.at]}) {
				return
			}
		}
	}
}

// cursor keeps its first error, and stands at the end from then on.
type cursor struct {
	b   []byte
	at  int
	err error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.at = len(c.b)
}

func (c *cursor) byte() byte {
	if c.at >= len(c.b) {
		c.fail(ErrShort)
		return 0
	}
	c.at++
	return c.b[c.at-1]
}

func (c *cursor) uvarint() uint64 {
	if c.at < len(c.b) && c.b[c.at] < 0x80 {
		return uint64(c.byte())
	}
	v, n := binary.Uvarint(c.b[c.at:])
	switch {
	case n == 0:
		c.fail(ErrShort)
	case n < 0:
		c.fail(ErrInvalid)
	default:
		c.at += n
	}
	return v
}

// within refuses a count of bytes or items that the rest of the input cannot hold.
func (c *cursor) within(n uint64) int {
	if n > uint64(len(c.b)-c.at) {
		c.fail(ErrShort)
		return 0
	}
	return int(n)
}

func (c *cursor) advance(n uint64) {
	step := c.within(n)
	c.at += step
}

func (c *cursor) listHeader() (Type, int) {
	head := c.byte()
	n := uint64(head >> 4)
	if n == 15 {
		n = c.uvarint()
	}
	return Type(head & 15), c.within(n)
}

// fields passes over a struct, and collects its fields if into is not nil.
func (c *cursor) fields(depth int, into Struct) Struct {
	var id int16
	for range maxFields {
		head := c.byte()
		if head == 0 {
			return into
		}
		if id += int16(head >> 4); head>>4 == 0 {
			u := c.uvarint()
			id = int16(u>>1) ^ -int16(u&1)
		}
		t, start := Type(head&15), c.at
		if t != True && t != False {
			c.item(t, depth)
		}
		if into != nil {
			into = append(into, Field{id, Value{t, c.b[start:c.at]}})
		}
	}
	c.fail(ErrInvalid)
	return into
}

func (c *cursor) item(t Type, depth int) {
	if depth > maxDepth {
		c.fail(ErrInvalid)
		return
	}
	switch t {
	case True, False, I8:
		c.byte()
	case I16, I32, I64:
		c.uvarint()
	case Double:
		c.advance(8)
	case UUID:
		c.advance(16)
	case Binary:
		c.advance(c.uvarint())
	case List, Set:
		for of, n := c.listHeader(); n > 0 && c.err == nil; n-- {
			c.item(of, depth+1)
		}
	case Map:
		c.pairs(depth + 1)
	case Record:
		c.fields(depth+1, nil)
	default:
		c.fail(ErrInvalid)
	}
}

func (c *cursor) pairs(depth int) {
	n := c.within(c.uvarint())
	if n == 0 {
		return
	}
	for types := c.byte(); n > 0 && c.err == nil; n-- {
		c.item(Type(types>>4), depth)
		c.item(Type(types&15), depth)
	}
}
