package page

import (
	"encoding/binary"
	"math"

	"terraform.local/sneeze/internal/convert"
)

// micros is how a new timestamp is stored. The cast has checked its range and precision.
func micros(t convert.Time) int64 { return t.Seconds*1e6 + int64(t.Nanos/1000) }

// AppendPlain encodes values of a new column. A boolean takes a whole byte here, as it does in statistics.
func (c *Column) AppendPlain(b []byte, v convert.Values) []byte {
	le := binary.LittleEndian
	switch c.Physical {
	case Boolean:
		for _, n := range v.Ints {
			b = append(b, byte(n))
		}
	case Int32:
		for _, n := range v.Ints {
			b = le.AppendUint32(b, uint32(n))
		}
	case Int64:
		for _, n := range v.Ints {
			b = le.AppendUint64(b, uint64(n))
		}
		for _, t := range v.Times {
			b = le.AppendUint64(b, uint64(micros(t)))
		}
	case Float:
		for _, f := range v.Floats {
			b = le.AppendUint32(b, math.Float32bits(float32(f)))
		}
	case Double:
		for _, f := range v.Floats {
			b = le.AppendUint64(b, math.Float64bits(f))
		}
	case FixedByteArray:
		for _, s := range v.Bytes { // The cast has checked their length.
			b = append(b, s...)
		}
		// A new decimal is 9 to 16 bytes. The low word overwrites what the high one has too many.
		width, out := c.Length, extend(&b, len(v.Decimals)*c.Length)
		for i, d := range v.Decimals {
			binary.BigEndian.PutUint64(out[i*width:], uint64(d.HighBits())<<(8*(16-width)&63))
			binary.BigEndian.PutUint64(out[(i+1)*width-8:], d.LowBits())
		}
	default:
		for _, s := range v.Bytes {
			b = append(le.AppendUint32(b, uint32(len(s))), s...)
		}
	}
	return b
}

// appendBits packs booleans that have a byte each.
func appendBits(b, booleans []byte) []byte {
	out := extend(&b, (len(booleans)+7)/8)
	clear(out)
	for i, v := range booleans {
		out[i>>3] |= v << (i & 7)
	}
	return b
}
