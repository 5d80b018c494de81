package page

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// Reset empties a batch and keeps its memory.
func Reset(v *convert.Values) {
	*v = convert.Values{Ints: v.Ints[:0], Floats: v.Floats[:0], Decimals: v.Decimals[:0], Bytes: v.Bytes[:0], Times: v.Times[:0]}
}

// Values reads the next n values as the column's type. They are valid until the next call.
func (d *Decoder) Values(n int, out *convert.Values) error {
	Reset(out)
	if n == 0 {
		return nil
	}
	if !d.started {
		if err := d.start(); err != nil {
			return err
		}
	}
	if err := d.stored(n, out); err != nil {
		return err
	}
	d.position += n
	return d.column.interpret(out)
}

// start reads what comes before the first value. A page of nulls may lack it.
func (d *Decoder) start() (err error) {
	d.started = true
	switch e, p := d.encoding, d.column.Physical; {
	case e == Plain, e == byteStreamSplit && d.column.width() > 0:
	case e == RLE && p == Boolean:
		d.runs = hybrid{width: 1}
		d.runs.data, _, err = cutPrefixed(d.data, binary.LittleEndian)
	case e == deltaBinaryPacked && (p == Int32 || p == Int64):
		d.numbers, err = newDeltas(d.data)
	case e == deltaLength && p == ByteArray:
		d.numbers, d.data, err = cutDeltas(d.data)
	case e == deltaByteArray && (p == ByteArray || p == FixedByteArray):
		if d.prefixes, d.data, err = cutDeltas(d.data); err == nil {
			d.numbers, d.data, err = cutDeltas(d.data)
		}
	default:
		return unsupported(e)
	}
	return err
}

// stored reads values as their physical type.
func (d *Decoder) stored(n int, out *convert.Values) error {
	switch c := d.column; {
	case c.Physical == Boolean:
		return d.booleans(n, out)
	case d.encoding == deltaBinaryPacked:
		err := d.numbers.read(Resize(&out.Ints, n))
		if c.Physical == Int32 {
			for i, v := range out.Ints {
				out.Ints[i] = int64(int32(v))
			}
		}
		return err
	case d.encoding == deltaLength:
		return d.lengthsFirst(Resize(&out.Bytes, n))
	case d.encoding == deltaByteArray:
		return d.prefixed(Resize(&out.Bytes, n))
	case d.encoding == byteStreamSplit:
		return d.streams(n, out)
	case c.Physical == ByteArray:
		return d.byteArrays(n, out)
	case n*c.width() > len(d.data):
		return errShort
	default:
		c.fixed(d.data, n, out)
		d.data = d.data[n*c.width():]
		return nil
	}
}

func (d *Decoder) booleans(n int, out *convert.Values) error {
	if d.encoding == Plain && d.position == 0 {
		d.runs = hybrid{width: 1, packed: d.data, left: len(d.data) * 8}
	}
	err := d.runs.read(Resize(&d.words, n))
	for _, w := range d.words {
		out.Ints = append(out.Ints, int64(w&1))
	}
	return err
}

func (d *Decoder) byteArrays(n int, out *convert.Values) error {
	data := d.data
	if n*4 > len(data) {
		return errShort
	}
	for i := range Resize(&out.Bytes, n) {
		if len(data) < 4 {
			return errShort
		}
		end := 4 + int64(binary.LittleEndian.Uint32(data))
		if end > int64(len(data)) {
			return errShort
		}
		out.Bytes[i], data = data[4:end], data[end:]
	}
	d.data = data
	return nil
}

func (d *Decoder) lengthsFirst(dst [][]byte) error {
	if err := d.numbers.read(Resize(&d.lengths, len(dst))); err != nil {
		return err
	}
	for i, length := range d.lengths {
		n := int(int32(length))
		if n < 0 || n > len(d.data) {
			return errShort
		}
		dst[i], d.data = d.data[:n], d.data[n:]
	}
	return nil
}

// prefixed reads values that each begin with part of the one before.
func (d *Decoder) prefixed(dst [][]byte) error {
	if err := d.prefixes.read(Resize(&d.shared, len(dst))); err != nil {
		return err
	}
	if err := d.lengthsFirst(dst); err != nil {
		return err
	}
	total, length := 0, len(d.previous)
	for i, suffix := range dst {
		shared := int(int32(d.shared[i]))
		if shared < 0 || shared > length {
			return corrupt("a value shares more than the one before it has")
		}
		length = shared + len(suffix)
		total += length
	}
	if total > MaxSize {
		return fmt.Errorf("a page expands past the limit of %d bytes; write the file again with smaller pages", MaxSize)
	}
	all, last := Resize(&d.scratch, total)[:0], d.previous
	for i, suffix := range dst {
		start := len(all)
		all = append(append(all, last[:int32(d.shared[i])]...), suffix...)
		dst[i], last = all[start:], all[start:]
	}
	d.previous = append(d.previous[:0], last...)
	return nil
}

// streams reads BYTE_STREAM_SPLIT, in which all first bytes come first, then all second bytes, and so on.
func (d *Decoder) streams(n int, out *convert.Values) error {
	width := d.column.width()
	stride := len(d.data) / width
	if d.position+n > stride || len(d.data)%width != 0 {
		return errShort
	}
	joined := Resize(&d.scratch, n*width)
	for k := range width {
		for i, b := range d.data[k*stride+d.position:][:n] {
			joined[i*width+k] = b
		}
	}
	d.column.fixed(joined, n, out)
	return nil
}

// fixed reads n plain values of one width.
func (c *Column) fixed(data []byte, n int, out *convert.Values) {
	le := binary.LittleEndian
	switch c.Physical {
	case Int32:
		for i := range Resize(&out.Ints, n) {
			out.Ints[i] = int64(int32(le.Uint32(data[i*4:])))
		}
	case Int64:
		for i := range Resize(&out.Ints, n) {
			out.Ints[i] = int64(le.Uint64(data[i*8:]))
		}
	case Float:
		for i := range Resize(&out.Floats, n) {
			out.Floats[i] = float64(math.Float32frombits(le.Uint32(data[i*4:])))
		}
	case Double:
		for i := range Resize(&out.Floats, n) {
			out.Floats[i] = math.Float64frombits(le.Uint64(data[i*8:]))
		}
	default:
		width := c.width()
		for i := range Resize(&out.Bytes, n) {
			out.Bytes[i] = data[i*width : (i+1)*width]
		}
	}
}

// interpret moves physical values to the slice, and the form, that the column's type has in a batch.
func (c *Column) interpret(v *convert.Values) error {
	switch {
	case c.Type.Kind == schema.Timestamp:
		for _, count := range v.Ints {
			v.Times = append(v.Times, instant(count, c.PerSecond))
		}
		for _, b := range v.Bytes {
			v.Times = append(v.Times, julian(b))
		}
		v.Ints, v.Bytes = v.Ints[:0], v.Bytes[:0]
	case c.Type.Kind == schema.Decimal:
		return c.decimals(v)
	case c.Type.Kind == schema.Opaque:
		return c.opaque(v)
	case c.Type.Unsigned && c.Physical == Int32:
		for i, n := range v.Ints {
			v.Ints[i] = int64(uint32(n))
		}
	}
	return nil
}

func instant(count, perSecond int64) convert.Time {
	seconds, rest := count/perSecond, count%perSecond
	if rest < 0 {
		seconds, rest = seconds-1, rest+perSecond
	}
	return convert.Time{Seconds: seconds, Nanos: int32(rest * (1e9 / perSecond))}
}

// julian reads an INT96: nanoseconds into the day, then the Julian day.
func julian(b []byte) convert.Time {
	const epochDay, secondsPerDay = 2440588, 86400
	nanos, days := int64(binary.LittleEndian.Uint64(b)), int64(int32(binary.LittleEndian.Uint32(b[8:])))-epochDay
	if days < -epochDay && nanos%1000 == 0 {
		// Spark's arithmetic in microseconds wraps for the farthest dates, and wraps back when it reads them.
		return instant(days*secondsPerDay*1e6+nanos/1000, 1e6)
	}
	t := instant(nanos, 1e9)
	t.Seconds += days * secondsPerDay
	return t
}

func (c *Column) decimals(v *convert.Values) error {
	wide := c.wide()
	if wide {
		for _, n := range v.Ints {
			v.Decimals = append(v.Decimals, decimal128.FromI64(n))
		}
		v.Ints = v.Ints[:0]
	}
	for _, b := range v.Bytes {
		if !wide && len(b) > 0 && len(b) <= 8 && cap(b) >= 8 {
			// One load takes the value and what follows it, which the shift discards.
			v.Ints = append(v.Ints, int64(binary.BigEndian.Uint64(b[:8]))>>(uint(64-8*len(b))&63))
			continue
		}
		switch hi, lo, ok := bigEndian(b); {
		case ok && wide:
			v.Decimals = append(v.Decimals, decimal128.New(hi, lo))
		case ok && hi == int64(lo)>>63:
			v.Ints = append(v.Ints, int64(lo))
		default:
			return corrupt("a decimal is empty or far beyond its column's precision")
		}
	}
	v.Bytes = v.Bytes[:0]
	return nil
}

// bigEndian reads a two's complement number of any length, if it fits 128 bits.
func bigEndian(b []byte) (hi int64, lo uint64, ok bool) {
	if len(b) == 0 {
		return 0, 0, false
	}
	if len(b) > 8 && len(b) <= 16 {
		return int64(binary.BigEndian.Uint64(b)) >> (128 - 8*len(b)), binary.BigEndian.Uint64(b[len(b)-8:]), true
	}
	hi = int64(int8(b[0])) >> 7
	lo = uint64(hi)
	for _, digit := range b {
		if hi>>55 != hi>>63 {
			return 0, 0, false
		}
		hi, lo = hi<<8|int64(lo>>56), lo<<8|uint64(digit)
	}
	return hi, lo, true
}

// Pick sets out to the values at the given positions. Where those only rise, out may be in.
func Pick(in convert.Values, positions []uint32, out *convert.Values) {
	out.Ints, out.Floats = pick(in.Ints, positions, out.Ints), pick(in.Floats, positions, out.Floats)
	out.Decimals, out.Bytes = pick(in.Decimals, positions, out.Decimals), pick(in.Bytes, positions, out.Bytes)
	out.Times = pick(in.Times, positions, out.Times)
}

func pick[T any](in []T, positions []uint32, out []T) []T {
	if len(in) == 0 {
		return out[:0]
	}
	Resize(&out, len(positions))
	for i, at := range positions {
		out[i] = in[at]
	}
	return out
}

// Keep appends a copy of a batch to all, which is expected to grow to so many values.
func Keep(all *convert.Values, batch convert.Values, expected int) {
	all.Ints, all.Floats = keep(all.Ints, batch.Ints, expected), keep(all.Floats, batch.Floats, expected)
	all.Decimals, all.Times = keep(all.Decimals, batch.Decimals, expected), keep(all.Times, batch.Times, expected)
	size := 0
	for _, b := range batch.Bytes {
		size += len(b)
	}
	text, first := make([]byte, 0, size), len(all.Bytes)
	all.Bytes = keep(all.Bytes, batch.Bytes, expected)
	for i, b := range batch.Bytes {
		text = append(text, b...)
		all.Bytes[first+i] = text[len(text)-len(b):]
	}
}

func keep[T any](all, batch []T, expected int) []T {
	if all == nil && len(batch) > 0 {
		all = make([]T, 0, expected)
	}
	return append(all, batch...)
}
