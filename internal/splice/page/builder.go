package page

import (
	"encoding/binary"
	"math/bits"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/splice/thrift"
)

// A new page ends at the first row after it reaches either target.
const (
	targetSize    = 256 << 10
	targetEntries = 32 << 10
)

// Encoded is a finished page.
type Encoded struct {
	*Buffer       // The header and the body.
	Kind          Kind
	Encoding      Encoding
	Size          int // What the Buffer's length would be without compression.
	Entries, Rows int
	SplitsRow     bool // It begins inside a row.
}

// Builder makes version 1 pages for one column at a time, and keeps its buffers from one to the next.
type Builder struct {
	column     *Column
	codec      Codec
	indexWidth int

	rep, def, indices []uint32
	values            []byte
	body, compressed  []byte
}

// Reset starts on a column whose dictionary has so many entries.
func (b *Builder) Reset(c *Column, codec Codec, dictionaryEntries int) {
	b.column, b.codec = c, codec
	b.SetDictionaryEntries(dictionaryEntries)
	b.values, b.body, b.compressed = trim(b.values), trim(b.body), trim(b.compressed)
	b.empty()
}

// SetDictionaryEntries follows a dictionary that grows. It holds for the page being built.
func (b *Builder) SetDictionaryEntries(n int) {
	b.indexWidth = bits.Len(uint(max(n-1, 1))) // Not every reader takes indices of no bits.
}

func (b *Builder) empty() {
	b.rep, b.def, b.indices, b.values = b.rep[:0], b.def[:0], b.indices[:0], b.values[:0]
}

// AddLevels adds entries. Each one at the column's MaxDef needs an index or a value; a page takes only one of the two.
func (b *Builder) AddLevels(rep, def []uint32) {
	if b.column.MaxRep > 0 {
		b.rep = append(b.rep, rep...)
	}
	b.def = append(b.def, def...)
}

// AddIndices adds values by their places in the dictionary.
func (b *Builder) AddIndices(indices []uint32) { b.indices = append(b.indices, indices...) }

// AddValues adds plain values.
func (b *Builder) AddValues(v convert.Values) { b.values = b.column.AppendPlain(b.values, v) }

// Empty reports whether the page has no entries.
func (b *Builder) Empty() bool { return len(b.def) == 0 }

// Full reports whether the page should end at the next row.
func (b *Builder) Full() bool { return len(b.def) >= targetEntries || len(b.values) >= targetSize }

// Overfull reports whether the page must end even inside a row.
func (b *Builder) Overfull() bool {
	return len(b.def) >= 32*targetEntries || len(b.values) >= 64*targetSize
}

// Flush ends the page. One without values is given the encoding of its neighbours, as indexed says.
func (b *Builder) Flush(indexed bool) (Encoded, error) {
	defer b.empty()
	p := Encoded{Kind: Data, Entries: len(b.def), Rows: len(b.def)}
	if b.column.MaxRep > 0 {
		p.Rows, p.SplitsRow = Count(b.rep, 0), b.rep[0] != 0
	}
	b.body = b.body[:0]
	b.levels(b.column.MaxRep, func(out []byte, width int) []byte { return appendHybrid(out, b.rep, width) })
	b.levels(b.column.MaxDef, func(out []byte, width int) []byte { return appendHybrid(out, b.def, width) })
	switch {
	case indexed:
		p.Encoding, b.body = RLEDictionary, appendHybrid(append(b.body, byte(b.indexWidth)), b.indices, b.indexWidth)
	case b.column.Physical == Boolean:
		b.body = appendBits(b.body, b.values)
	default:
		b.body = append(b.body, b.values...)
	}
	return b.seal(p)
}

// Repeat makes a page of n rows that are all defined to one level. If that is MaxDef, they hold fill, which is also the
// dictionary's only entry unless it is a boolean.
func (b *Builder) Repeat(n int, def uint32, fill convert.Values) (Encoded, error) {
	p := Encoded{Kind: Data, Entries: n, Rows: n}
	b.body = b.body[:0]
	b.levels(b.column.MaxRep, func(out []byte, width int) []byte { return appendRun(out, 0, n, width) })
	b.levels(b.column.MaxDef, func(out []byte, width int) []byte { return appendRun(out, def, n, width) })
	switch {
	case def < b.column.MaxDef:
	case b.column.Physical == Boolean:
		for range (n + 7) / 8 {
			b.body = append(b.body, byte(-fill.Ints[0]))
		}
	default:
		p.Encoding, b.body = RLEDictionary, appendRun(append(b.body, 1), 0, n, 1)
	}
	return b.seal(p)
}

// Dictionary makes the dictionary page of n values.
func (b *Builder) Dictionary(v convert.Values, n int) (Encoded, error) {
	b.body = b.column.AppendPlain(b.body[:0], v)
	return b.seal(Encoded{Kind: Dictionary, Entries: n})
}

func (b *Builder) levels(most uint32, encode func(out []byte, width int) []byte) {
	if most == 0 {
		return
	}
	start := len(b.body)
	b.body = encode(append(b.body, 0, 0, 0, 0), bits.Len32(most))
	binary.LittleEndian.PutUint32(b.body[start:], uint32(len(b.body)-start-4))
}

func (b *Builder) seal(p Encoded) (Encoded, error) {
	stored, err := b.codec.compress(&b.compressed, b.body)
	if err != nil {
		return Encoded{}, err
	}
	header := thrift.Fields{1: thrift.NewI32(p.Kind), 2: thrift.NewI32(len(b.body)), 3: thrift.NewI32(len(stored))}
	detail := thrift.Fields{1: thrift.NewI32(p.Entries), 2: thrift.NewI32(p.Encoding)}
	if p.Kind == Dictionary {
		header[7] = detail.Encode()
	} else {
		detail[3], detail[4] = thrift.NewI32(RLE), thrift.NewI32(RLE)
		header[5] = detail.Encode()
	}
	head := header.Encode().Raw
	p.Buffer, p.Size = NewBuffer(len(head)+len(stored)), len(head)+len(b.body)
	copy(p.Bytes[copy(p.Bytes, head):], stored)
	return p, nil
}

// Count is how many of the levels equal one.
func Count(levels []uint32, level uint32) (n int) {
	for _, l := range levels {
		if l == level {
			n++
		}
	}
	return n
}
