package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/vector"
)

// The places of sparksneeze's columns in metadataFields, and so in Load.metadata.
const (
	validFrom = iota
	validTo
	active
	rowHash
	systemInfo
)

var metadataFields = schema.Fields{
	validFrom:  {Name: "_META_valid_from", Type: schema.Type{Kind: schema.Timestamp}},
	validTo:    {Name: "_META_valid_to", Type: schema.Type{Kind: schema.Timestamp}},
	active:     {Name: "_META_active", Type: schema.Type{Kind: schema.Boolean}},
	rowHash:    {Name: "_META_row_hash", Type: schema.Type{Kind: schema.String}},
	systemInfo: {Name: "_META_system_info", Type: schema.Type{Kind: schema.String}},
}

// endOfTime is the valid_to of a row that has not been closed.
var endOfTime = time.Date(2999, time.December, 31, 23, 59, 59, 0, time.UTC)

// sparksneezeNames are those of its strategies.
var sparksneezeNames = map[string]string{Append: "Append", Upsert: "Upsert", Replace: "Truncate", Historize: "Historize"}

// sparkSeed is that of Spark's xxhash64.
const sparkSeed = 42

func findMetadata(table string, fields schema.Fields) (places []int, refusals evolution.Refusals) {
	var lines []string
	for _, want := range metadataFields {
		i := fields.Index(want.Name)
		places = append(places, i)
		if i < 0 || !fields[i].Type.Equal(want.Type) {
			lines = append(lines, fmt.Sprintf("{ name = %q, type = %q },", want.Name, want.Type.String()))
		}
	}
	if len(lines) > 0 {
		refusals.Add(evolution.UnknownPath, "metadata", "With metadata, %s needs sparksneeze's columns. Put these in the table's "+
			"columns:\n  %s", table, strings.Join(lines, "\n  "))
	}
	return places, refusals
}

func timeValue(t time.Time) convert.Time {
	return convert.Time{Seconds: t.Unix(), Nanos: int32(t.Nanosecond())}
}

// setMetadata fills in the _META_ columns of some new rows of a batch.
func (l *Load) setMetadata(b splice.Batch, rows []uint32) {
	if !l.Metadata {
		return
	}
	info, _ := json.Marshal(map[string]string{ // Plain values always encode.
		"created_at": l.now.Format("2006-01-02T15:04:05.000000Z"), "strategy": sparksneezeNames[l.Strategy], "user": "sneeze",
	})
	columns := pick(b.Columns, l.metadata)
	for i, value := range []convert.Values{
		validFrom:  {Times: []convert.Time{timeValue(l.now)}},
		validTo:    {Times: []convert.Time{timeValue(endOfTime)}},
		active:     {Ints: []int64{1}},
		rowHash:    {Bytes: [][]byte{nil}},
		systemInfo: {Bytes: [][]byte{info}},
	} {
		columns[i].Reset()
		columns[i].AppendScalar(value, b.Rows)
	}
	hashed, h := pick(b.Columns, l.hashedColumns()), sparkHasher{}
	for _, row := range rows {
		columns[rowHash].Bytes[row] = strconv.AppendInt(nil, h.hash(hashed, int(row)), 10)
	}
}

// closeRow ends a stored row's time as the current one.
func (l *Load) closeRow(b splice.Batch, row int) {
	end, flag := b.Columns[l.metadata[validTo]], b.Columns[l.metadata[active]]
	end.Nulls[row], end.Times[row] = false, timeValue(l.now)
	flag.Nulls[row], flag.Ints[row] = false, 0
}

// hashedColumns are sorted by name. sparksneeze's Append and Truncate know no key, and so hash every column.
func (l *Load) hashedColumns() []int {
	places := slices.Clone(l.compared)
	if l.Strategy == Append || l.Strategy == Replace {
		places = append(places, l.keys...)
	}
	slices.SortFunc(places, func(a, b int) int { return strings.Compare(l.layout.Fields[a].Name, l.layout.Fields[b].Name) })
	return places
}

// sparkHasher gives xxhash64(concat_ws('|', cast(column as string), ...)), as Spark 4 does in the zone UTC.
type sparkHasher struct {
	text    []byte
	speller speller
	digest  xxhash.Digest
}

func (h *sparkHasher) hash(columns []*vector.Vector, row int) int64 {
	h.text = h.text[:0]
	separator := ""
	for _, v := range columns {
		if !v.Nulls[row] {
			h.text = h.appendText(append(h.text, separator...), v, row)
			separator = "|"
		}
	}
	h.digest.ResetWithSeed(sparkSeed)
	_, _ = h.digest.Write(h.text) // It cannot fail.
	return int64(h.digest.Sum64())
}

func (h *sparkHasher) appendText(b []byte, v *vector.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case v.Nulls[row]:
		return append(b, "null"...)
	case kind == schema.Float:
		return appendJavaFloat(b, v.Floats[row], 32)
	case kind == schema.Double:
		return appendJavaFloat(b, v.Floats[row], 64)
	case kind == schema.Array:
		return append(h.appendParts(append(b, '['), v, row, ""), ']')
	case kind == schema.Map:
		return append(h.appendParts(append(b, '{'), v, row, " -> "), '}')
	case kind == schema.Struct:
		return append(h.appendParts(append(b, '{'), v, row, ", "), '}')
	}
	return append(b, h.speller.text(v, row)...)
}

func (h *sparkHasher) appendParts(b []byte, v *vector.Vector, row int, betweenParts string) []byte {
	start, end := v.Span(row)
	for at := start; at < end; at++ {
		if at > start {
			b = append(b, ", "...)
		}
		for i, part := range v.Parts {
			if i > 0 {
				b = append(b, betweenParts...)
			}
			b = h.appendText(b, part, at)
		}
	}
	return b
}

// appendJavaFloat spells a number as Java does, in the fewest digits that identify it.
func appendJavaFloat(b []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(b, "NaN"...)
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return appendWithPoint(b, strconv.AppendFloat(nil, f, 'f', -1, bits))
	}
	digits, power, _ := bytes.Cut(strconv.AppendFloat(nil, f, 'e', -1, bits), []byte("e"))
	exponent, _ := strconv.ParseInt(string(power), 10, 64)
	return strconv.AppendInt(append(appendWithPoint(b, digits), 'E'), exponent, 10)
}

func appendWithPoint(b, digits []byte) []byte {
	b = append(b, digits...)
	if !bytes.ContainsRune(digits, '.') {
		b = append(b, ".0"...)
	}
	return b
}
