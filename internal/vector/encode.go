package vector

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// AppendEncoded appends bytes that two rows of one type share only if they hold the same value, also when the bytes of
// several columns follow each other. All NaNs are one value, a char's padding does not count, and nor does the order of a
// map's entries.
func (v *Vector) AppendEncoded(b []byte, row int) []byte {
	if v.Nulls[row] {
		return append(b, 0)
	}
	b = append(b, 1)
	le := binary.LittleEndian
	switch {
	case len(v.Ints) > 0:
		return le.AppendUint64(b, uint64(v.Ints[row]))
	case v.Type.Kind == schema.Char:
		return appendSized(b, bytes.TrimRight(v.Bytes[row], " "))
	case len(v.Bytes) > 0:
		return appendSized(b, v.Bytes[row])
	case len(v.Floats) > 0 && math.IsNaN(v.Floats[row]):
		return le.AppendUint64(b, math.Float64bits(math.NaN()))
	case len(v.Floats) > 0:
		return le.AppendUint64(b, math.Float64bits(v.Floats[row]))
	case len(v.Decimals) > 0:
		return le.AppendUint64(le.AppendUint64(b, v.Decimals[row].LowBits()), uint64(v.Decimals[row].HighBits()))
	case len(v.Times) > 0:
		return le.AppendUint32(le.AppendUint64(b, uint64(v.Times[row].Seconds)), uint32(v.Times[row].Nanos))
	}
	return v.appendNested(b, row)
}

// AppendKey is AppendEncoded for a scalar that rows are matched by. As in SQL, zero then equals negative zero.
func (v *Vector) AppendKey(b []byte, row int) []byte {
	if len(v.Floats) > 0 && !v.Nulls[row] && v.Floats[row] == 0 {
		return binary.LittleEndian.AppendUint64(append(b, 1), 0)
	}
	return v.AppendEncoded(b, row)
}

func appendSized(b, value []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(value))), value...)
}

func (v *Vector) appendNested(b []byte, row int) []byte {
	start, end := v.Span(row)
	b = binary.AppendUvarint(b, uint64(end-start))
	if v.Type.Kind != schema.Map {
		for at := start; at < end; at++ {
			b = v.appendParts(b, at)
		}
		return b
	}
	entries := make([][]byte, end-start)
	for i := range entries {
		entries[i] = v.appendParts(nil, start+i)
	}
	slices.SortFunc(entries, bytes.Compare)
	return append(b, slices.Concat(entries...)...)
}

func (v *Vector) appendParts(b []byte, at int) []byte {
	for _, part := range v.Parts {
		b = part.AppendEncoded(b, at)
	}
	return b
}
