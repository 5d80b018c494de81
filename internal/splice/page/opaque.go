package page

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// opaque decodes the values of a type with no Hive name as schema.Type.ReadAs says. It leaves any other as stored.
func (c *Column) opaque(v *convert.Values) error {
	switch scale, large := c.Type.LargeDecimalScale(); {
	case large:
		return spellDecimals(v, scale)
	case c.Type.Equal(schema.UUID):
		for i, b := range v.Bytes {
			id, err := uuid.FromBytes(b)
			if err != nil {
				return corrupt("a UUID is not 16 bytes long")
			}
			v.Bytes[i] = []byte(id.String())
		}
	case c.Type.Equal(schema.TimeOfDay):
		for _, count := range v.Ints {
			v.Bytes = append(v.Bytes, spellTimeOfDay(count, c.PerSecond))
		}
		v.Ints = v.Ints[:0]
	case c.Type.Equal(schema.Float16):
		for _, b := range v.Bytes {
			if len(b) != 2 {
				return corrupt("a float16 is not 2 bytes long")
			}
			v.Floats = append(v.Floats, halfFloat(binary.LittleEndian.Uint16(b)))
		}
		v.Bytes = v.Bytes[:0]
	}
	return nil
}

// spellDecimals takes big-endian two's complement numbers.
func spellDecimals(v *convert.Values, scale int) error {
	for i, b := range v.Bytes {
		if len(b) == 0 || len(b) > schema.MaxStoredPrecision {
			return corrupt("a decimal is empty or far beyond its column's precision")
		}
		n := new(big.Int).SetBytes(b)
		sign := ""
		if b[0] >= 0x80 {
			sign = "-"
			n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))), n)
		}
		digits := n.String()
		if scale > 0 {
			digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
			digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
		}
		v.Bytes[i] = []byte(sign + digits)
	}
	return nil
}

// spellTimeOfDay keeps a count outside the day exact, since MySQL and PostgreSQL both store such times.
func spellTimeOfDay(count, perSecond int64) []byte {
	sign, size, unit := "", uint64(count), uint64(perSecond)
	if count < 0 {
		sign, size = "-", -size
	}
	seconds, nanos := size/unit, size%unit*(1e9/unit)
	text := fmt.Appendf(nil, "%s%02d:%02d:%02d.%09d", sign, seconds/3600, seconds/60%60, seconds%60, nanos)
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

// halfFloat reads IEEE 754's binary16.
func halfFloat(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	var size float64
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		size = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		size = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -size
	}
	return size
}
