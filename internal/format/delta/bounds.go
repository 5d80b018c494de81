package delta

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/splice/page"
)

const (
	textPrefix   = 32 // How many characters of a string its bounds keep.
	doubleDigits = 15 // How many significant digits always survive a double.
)

// bounds spells a leaf's least and greatest values as the log does, rounding outwards.
func bounds(l leaf, s splice.LeafStatistics) (low, high any, ok bool) {
	if s.Min == nil || s.Max == nil || !s.Type.Equal(l.Type) && (!s.Type.Text() || !l.Type.Text()) {
		return nil, nil, false
	}
	low, high = bound(l, s, s.Min, false), bound(l, s, s.Max, true)
	return low, high, low != nil && high != nil
}

func bound(l leaf, s splice.LeafStatistics, plain []byte, upper bool) any {
	switch t := l.Type; {
	case t.Text():
		return textBound(plain, upper)
	case t.Integer() || t.Kind == schema.Decimal:
		return decimalBound(integer(s.Physical, plain), t.Scale)
	case t.Kind == schema.Date:
		return timeBound(time.Unix(integer(s.Physical, plain).Int64()*24*60*60, 0), time.DateOnly)
	case t.Kind == schema.Timestamp && s.Physical == page.Int64:
		return timestampBound(integer(s.Physical, plain).Int64(), s.PerSecond/1000, l.zoneless, upper)
	case t.Kind == schema.Boolean:
		return plain[0] != 0
	case t.Number() && !l.mayHideNaN: // Spark holds NaN to be the greatest value.
		return floatBound(plain)
	}
	return nil
}

func integer(physical page.Physical, plain []byte) *big.Int {
	switch physical {
	case page.Int32:
		return big.NewInt(int64(int32(binary.LittleEndian.Uint32(plain))))
	case page.Int64:
		return big.NewInt(int64(binary.LittleEndian.Uint64(plain)))
	}
	n := new(big.Int).SetBytes(plain)
	if len(plain) > 0 && plain[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(plain))))
	}
	return n
}

// decimalBound gives none for a fraction that a double does not hold. Trino reads it as one, and would skip the very
// row that it came from. Rounding it outwards could mislead an engine that answers min and max from the log.
func decimalBound(unscaled *big.Int, scale int) any {
	if scale == 0 && unscaled.IsInt64() {
		return json.Number(strconv.FormatInt(unscaled.Int64(), 10))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	text := new(big.Rat).SetFrac(unscaled, unit).FloatString(scale)
	digits := strings.TrimLeft(strings.Replace(strings.TrimRight(text, "0"), ".", "", 1), "-0")
	if scale > 0 && len(digits) > doubleDigits {
		return nil
	}
	return json.Number(text)
}

func floatBound(plain []byte) any {
	value := float64(math.Float32frombits(binary.LittleEndian.Uint32(plain)))
	if len(plain) == 8 {
		value = math.Float64frombits(binary.LittleEndian.Uint64(plain))
	}
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return nil
	}
	// Without an exponent or a point, Trino parses an integer, which it cannot write into a checkpoint.
	text := strconv.FormatFloat(value, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return json.Number(text)
}

func textBound(plain []byte, upper bool) any {
	if !utf8.Valid(plain) {
		return nil
	}
	if len(plain) <= textPrefix {
		return string(plain)
	}
	runes := []rune(string(plain))
	switch {
	case len(runes) <= textPrefix:
		return string(runes)
	case !upper:
		return string(runes[:textPrefix])
	case runes[textPrefix] == utf8.MaxRune:
		return nil
	}
	return string(runes[:textPrefix]) + string(utf8.MaxRune)
}

// timestampBound is in whole milliseconds.
func timestampBound(value, perMilli int64, zoneless, upper bool) any {
	millis := value / perMilli
	if rest := value % perMilli; rest > 0 && upper {
		millis++
	} else if rest < 0 && !upper {
		millis--
	}
	if zoneless {
		return timeBound(time.UnixMilli(millis), "2006-01-02T15:04:05.000")
	}
	return timeBound(time.UnixMilli(millis), "2006-01-02T15:04:05.000Z")
}

func timeBound(t time.Time, layout string) any {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return nil
	}
	return t.Format(layout)
}
