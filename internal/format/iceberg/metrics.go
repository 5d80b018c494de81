package iceberg

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/table"
)

// metrics are what a manifest says of a file, by field id. Engines skip files by them, so one that is not sure is left out.
type metrics struct {
	rows                       int64
	sizes, values, nulls, nans map[int]int64
	lower, upper               map[int][]byte
	offsets                    []int64 // Of the row groups, at which engines split the file.
}

func metricsOf(f ice.DataFile) metrics {
	return metrics{f.Count(), copyOf(f.ColumnSizes()), copyOf(f.ValueCounts()), copyOf(f.NullValueCounts()),
		copyOf(f.NaNValueCounts()), copyOf(f.LowerBoundValues()), copyOf(f.UpperBoundValues()), f.SplitOffsets()}
}

// measure keeps the metrics of the columns that were copied, and takes those of the others from the new footer.
// The columns of a restored file come from two versions of it, so none of its metrics are kept.
func measure(m *metadata, r *table.Rewrite, written *splice.File) metrics {
	stats := metricsOf(entryOf(r.File).DataFile())
	stats.offsets = written.RowGroupOffsets()
	fresh := func(id int) bool { return r.Restored() || planOf(r).fresh[id] }
	gone := func(id int) bool { return !m.schema.has(id) || fresh(id) }
	for _, counts := range []map[int]int64{stats.sizes, stats.values, stats.nulls, stats.nans} {
		maps.DeleteFunc(counts, func(id int, _ int64) bool { return gone(id) })
	}
	for _, bounds := range []map[int][]byte{stats.lower, stats.upper} {
		maps.DeleteFunc(bounds, func(id int, _ []byte) bool { return gone(id) })
	}
	for _, leaf := range written.Statistics() {
		if id := int(leaf.ID); m.schema.has(id) && fresh(id) {
			stats.add(m.metricsMode(id), leaf)
		}
	}
	return stats
}

func (s metrics) describe(b *ice.DataFileBuilder) {
	b.BlockSizeInBytes(64 << 20).ColumnSizes(s.sizes).ValueCounts(s.values).NullValueCounts(s.nulls).
		NaNValueCounts(s.nans).LowerBoundValues(s.lower).UpperBoundValues(s.upper)
	if len(s.offsets) > 0 {
		b.SplitOffsets(s.offsets)
	}
}

// withMetrics gives a record of the same file, which is no deletion vector.
func withMetrics(f ice.DataFile, spec ice.PartitionSpec, stats metrics) (ice.DataFile, error) {
	b, err := ice.NewDataFileBuilder(spec, f.ContentType(), f.FilePath(), f.FileFormat(), f.Partition(), nil, nil, f.Count(),
		f.FileSizeBytes())
	if err != nil {
		return nil, err
	}
	stats.describe(b)
	if key := f.KeyMetadata(); len(key) > 0 {
		b.KeyMetadata(key)
	}
	if ids := f.EqualityFieldIDs(); len(ids) > 0 {
		b.EqualityFieldIDs(ids)
	}
	if id := f.SortOrderID(); id != nil {
		b.SortOrderID(*id)
	}
	if first := f.FirstRowID(); first != nil {
		b.FirstRowID(*first)
	}
	if path := f.ReferencedDataFile(); path != nil {
		b.ReferencedDataFile(*path)
	}
	return b.Build(), nil
}

// metricsMode says which metrics a field has. With it, people keep values out of the metadata.
type metricsMode struct {
	field
	counts bool
	// boundLength is negative if the field has no bounds.
	boundLength int
}

func (s metrics) add(mode metricsMode, leaf splice.LeafStatistics) {
	id := mode.ID
	s.sizes[id] = leaf.Stored
	if !mode.counts || leaf.Repeated {
		return
	}
	s.values[id] = leaf.Values
	if leaf.Nulls >= 0 {
		s.nulls[id] = leaf.Nulls
	}
	if mode.boundLength < 0 {
		return
	}
	if lower, upper := bounds(leaf, mode.field, mode.boundLength); lower != nil && upper != nil {
		s.lower[id], s.upper[id] = slices.Clone(lower), slices.Clone(upper) // They would keep the whole footer in memory.
	}
}

func (m *metadata) metricsMode(id int) metricsMode {
	f := m.schema.byID[id]
	name := m.metricsModeName(f)
	mode := metricsMode{field: f.field, counts: name != "none", boundLength: math.MaxInt}
	if _, err := fmt.Sscanf(name, "truncate(%d)", &mode.boundLength); err != nil && name != "full" {
		mode.boundLength = -1
	}
	return mode
}

// defaultMeasured is how many columns have metrics in a table that does not say.
const defaultMeasured = 100

// metricsModeName gives a field's own mode, or the table's. If neither is set, only the first columns have metrics.
func (m *metadata) metricsModeName(f fieldAtPath) string {
	mode := cmp.Or(m.Properties[metricsProperty+"column."+dotted(f.Path)], m.Properties[metricsProperty+"default"])
	if mode != "" {
		return strings.ToLower(strings.TrimSpace(mode))
	}
	limit, err := strconv.Atoi(m.Properties[metricsProperty+"max-inferred-column-defaults"])
	if err != nil || limit < 0 {
		limit = defaultMeasured
	}
	if slices.Index(scalarIDs(m.schema.Fields), f.ID) >= limit {
		return "none"
	}
	return "truncate(16)"
}

// scalarIDs lists the scalars in the order in which Iceberg counts them: those of each level before those inside it.
func scalarIDs(fs fields) []int {
	var own, inner []int
	for _, f := range fs {
		if f.nested() {
			inner = append(inner, scalarIDs(f.Parts)...)
		} else {
			own = append(own, f.ID)
		}
	}
	return append(own, inner...)
}

// bounds turns Parquet's bounds into Iceberg's. Floats get none, since the footer does not count their NaNs.
func bounds(leaf splice.LeafStatistics, to field, length int) (lower, upper []byte) {
	if leaf.Min == nil || leaf.Max == nil || !leaf.Type.Equal(to.hiveType()) {
		return nil, nil
	}
	switch to.Type {
	case "boolean", "int", "long", "date":
		return leaf.Min, leaf.Max
	case "timestamp", "timestamptz":
		if leaf.PerSecond == 1e6 {
			return leaf.Min, leaf.Max
		}
		if leaf.PerSecond == 1e3 {
			return inMicroseconds(leaf.Min), inMicroseconds(leaf.Max)
		}
	case "string":
		return textBounds(leaf.Min, leaf.Max, length)
	case "binary":
		if len(leaf.Max) <= length {
			return leaf.Min[:min(len(leaf.Min), length)], leaf.Max
		}
	}
	if leaf.Type.Kind == schema.Decimal {
		return unscaled(leaf.Min, leaf.Physical), unscaled(leaf.Max, leaf.Physical)
	}
	return nil, nil
}

// inMicroseconds gives nil for milliseconds that are out of their range.
func inMicroseconds(plain []byte) []byte {
	millis := int64(binary.LittleEndian.Uint64(plain))
	if millis > math.MaxInt64/1000 || millis < math.MinInt64/1000 {
		return nil
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(millis*1000))
}

// unscaled gives a decimal in two's complement, big-endian, in as few bytes as hold it.
func unscaled(plain []byte, physical page.Physical) []byte {
	value := slices.Clone(plain)
	if physical == page.Int32 || physical == page.Int64 {
		slices.Reverse(value)
	}
	for len(value) > 1 && slices.Contains([]uint16{0, 0x1ff}, binary.BigEndian.Uint16(value)>>7) {
		value = value[1:]
	}
	return value
}

// textBounds cuts to so many characters, and raises an upper bound that was cut.
func textBounds(least, most []byte, length int) (lower, upper []byte) {
	if !utf8.Valid(least) || !utf8.Valid(most) {
		return nil, nil
	}
	low, high := []rune(string(least)), []rune(string(most))
	lower = []byte(string(low[:min(len(low), length)]))
	if len(high) <= length {
		return lower, most
	}
	for i := length - 1; i >= 0; i-- {
		if utf8.ValidRune(high[i] + 1) {
			return lower, []byte(string(append(high[:i], high[i]+1)))
		}
	}
	return nil, nil
}
