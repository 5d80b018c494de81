package page

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"

	"terraform.local/sneeze/internal/convert"
)

// Decoder reads one page in batches: some levels, then the values that they call for. It keeps its buffers from page
// to page.
type Decoder struct {
	column   *Column
	encoding Encoding
	plain    *Buffer // The body after decompression.
	rep, def levels
	data     []byte // The values not yet read.
	started  bool
	position int // Values read, in the encodings that do not consume data.

	runs              hybrid
	numbers, prefixes deltas
	lengths, shared   []int64
	words             []uint32
	scratch, previous []byte
}

// Open starts on a page, whose body must stay unchanged until Close. With levelsOnly its values cannot be read.
func (d *Decoder) Open(c *Column, codec Codec, h Header, body []byte, levelsOnly bool) error {
	if h.crc.Present() && uint32(h.crc.Int()) != crc32.ChecksumIEEE(body) {
		return corrupt("it fails its checksum")
	}
	d.column, d.encoding, d.started, d.position, d.previous = c, h.encoding, false, 0, d.previous[:0]
	d.rep, d.def = newLevels(c.MaxRep), newLevels(c.MaxDef)
	if h.Kind == dataV2 {
		d.rep.data, d.def.data = body[:h.repSize], body[h.repSize:h.repSize+h.defSize]
		if levelsOnly {
			return nil
		}
	}
	d.data = body[h.repSize+h.defSize:]
	if size := h.Size - h.repSize - h.defSize; size == 0 {
		d.data = nil
	} else if codec != Uncompressed && h.compressed {
		d.plain = NewBuffer(size)
		if err := codec.decompress(d.plain.Bytes, d.data); err != nil {
			return err
		}
		d.data = d.plain.Bytes
	}
	if h.Kind == Dictionary && h.encoding == plainDictionary {
		d.encoding = Plain
	}
	if h.Kind != Data || h.Entries == 0 {
		return nil
	}
	if err := d.cutLevels(&d.rep, h.repEncoding, h.Entries); err != nil {
		return err
	}
	return d.cutLevels(&d.def, h.defEncoding, h.Entries)
}

// Close ends the page, and with it the life of the values read from it.
func (d *Decoder) Close() {
	d.plain.Free()
	*d = Decoder{lengths: d.lengths, shared: d.shared, words: d.words, scratch: trim(d.scratch)}
}

func (d *Decoder) cutLevels(l *levels, e Encoding, entries int) (err error) {
	switch {
	case l.most == 0:
	case e == RLE:
		l.data, d.data, err = cutPrefixed(d.data, binary.LittleEndian)
	case e == bitPacked:
		size := (entries*int(l.width) + 7) / 8
		if size > len(d.data) {
			return errShort
		}
		l.data, d.data, l.highFirst = d.data[:size], d.data[size:], true
	default:
		return unsupported(e)
	}
	return err
}

func unsupported(e Encoding) error {
	return fmt.Errorf("encoding %d cannot be read for this type; write the file again with default settings", e)
}

// Levels reads the next repetition and definition levels. The page must have that many entries left.
func (d *Decoder) Levels(rep, def []uint32) error {
	if err := d.rep.read(rep); err != nil {
		return err
	}
	return d.def.read(def)
}

// ASCII reports whether the bytes of the page's values, with their lengths, are all ASCII. It must come before Values.
func (d *Decoder) ASCII() bool { return convert.ASCII(d.data) }

// Indexed reports whether the page holds indices into the dictionary, rather than values.
func (d *Decoder) Indexed() bool { return d.encoding == plainDictionary || d.encoding == RLEDictionary }

// Indices reads the next indices into the dictionary. The caller checks their range.
func (d *Decoder) Indices(dst []uint32) error {
	if !d.started && len(dst) > 0 {
		if len(d.data) == 0 || d.data[0] > 32 {
			return corrupt("its dictionary indices are malformed")
		}
		d.runs, d.started = hybrid{data: d.data[1:], width: uint(d.data[0])}, true
	}
	return d.runs.read(dst)
}

type levels struct {
	hybrid
	most      uint32
	highFirst bool // The deprecated BIT_PACKED encoding.
}

func newLevels(most uint32) levels {
	return levels{hybrid: hybrid{width: uint(bits.Len32(most))}, most: most}
}

func (l *levels) read(dst []uint32) error {
	switch {
	case l.most == 0:
		clear(dst)
		return nil
	case l.highFirst:
		clear(dst)
		for i := range dst {
			for range l.width {
				dst[i] = dst[i]<<1 | uint32(l.data[l.bit>>3]>>(7-l.bit&7)&1)
				l.bit++
			}
		}
	default:
		if err := l.hybrid.read(dst); err != nil {
			return err
		}
	}
	for _, level := range dst {
		if level > l.most {
			return corrupt("a level is deeper than the schema")
		}
	}
	return nil
}

// trim lets go of a buffer that one unusual page made large.
func trim(b []byte) []byte {
	if cap(b) > 4*targetSize {
		return nil
	}
	return b[:0]
}
