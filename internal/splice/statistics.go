package splice

import (
	"slices"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// LeafStatistics describes one leaf over all the row groups of a file.
type LeafStatistics struct {
	Path     schema.Path // As in Summary.Fields. The leaves of an opaque group have their stored names after its own.
	ID       int32       // Zero if the file stores none.
	Type     schema.Type
	Physical page.Physical
	// PerSecond is the unit of a timestamp that is stored as an Int64.
	PerSecond int64
	// Instant means that it is a timestamp in UTC, and not a time with no zone. INT96 counts as one.
	Instant  bool
	Repeated bool  // It lies inside an array or a map.
	Values   int64 // Nulls included.
	Nulls    int64 // -1 if a row group does not say.
	Stored   int64 // Bytes, after compression.
	// Min and Max are plain-encoded, without the length before a byte array. Both are nil unless every row group with
	// values has bounds that can be believed. Those of strings may be cut short, and those of floats leave out NaN.
	Min, Max []byte
}

// Statistics describes each leaf, from the footer alone.
func (f *File) Statistics() []LeafStatistics {
	all := make([]LeafStatistics, 0, len(f.leaves))
	var walk func(*field, schema.Path)
	walk = func(parent *field, at schema.Path) {
		for i, part := range parent.parts {
			walk(part, at.Child(parent.typ.Fields[i].Name))
		}
		if parent.typ.Nested() {
			return
		}
		for _, n := range parent.top.leaves {
			s := f.leafStatistics(n)
			s.Path = slices.Clip(at)
			if n != parent.top {
				s.Path = append(s.Path, n.path()[len(parent.top.path()):]...)
			}
			all = append(all, s)
		}
	}
	walk(f.root, nil)
	return all
}

func (f *File) leafStatistics(n *node) LeafStatistics {
	s := LeafStatistics{ID: n.id, Type: n.column.Type, Physical: n.column.Physical, PerSecond: n.column.PerSecond, Repeated: n.rep > 0}
	s.Instant = s.Type.Kind == schema.Timestamp && !n.zoneless()
	bounded := true
	for _, group := range f.groups {
		c := &group.chunks[n.index]
		s.Values, s.Stored = s.Values+c.entries, s.Stored+c.length
		nulls := c.nulls(n)
		if nulls < 0 || s.Nulls < 0 {
			s.Nulls = -1
		} else {
			s.Nulls += nulls
		}
		if nulls == c.entries {
			continue
		}
		low, high, ok := f.bounds(c, n)
		bounded = bounded && ok
		if bounded && (s.Min == nil || n.column.CompareBounds(low, s.Min) < 0) {
			s.Min = low
		}
		if bounded && (s.Max == nil || n.column.CompareBounds(high, s.Max) > 0) {
			s.Max = high
		}
	}
	if !bounded {
		s.Min, s.Max = nil, nil
	}
	return s
}

// zoneless reports whether a timestamp's logical type says that it is not adjusted to UTC.
func (n *node) zoneless() bool {
	return n.element.Struct().Child(elementLogical).Child(logicalTimestamp).Get(1, thrift.False).Present()
}

// nulls is -1 if the chunk does not say.
func (c *chunk) nulls(n *node) int64 {
	switch {
	case n.def == 0:
		return 0
	case n.column.Type.Kind == schema.Void:
		return c.entries
	}
	return c.statistics.Struct().Int64(statsNulls, -1)
}

func (c *chunk) onlyNulls(n *node) bool { return c.nulls(n) == c.entries }

// bounds gives a chunk's least and greatest values, if they are in the order of its type.
func (f *File) bounds(c *chunk, n *node) (low, high []byte, ok bool) {
	stats := c.statistics.Struct()
	least, greatest := stats.Get(statsMin, thrift.Binary), stats.Get(statsMax, thrift.Binary)
	if !least.Present() && signedOrder(n.column) {
		least, greatest = stats.Get(statsSignedMin, thrift.Binary), stats.Get(statsSignedMax, thrift.Binary)
	}
	low, high = least.Bytes(), greatest.Bytes()
	return low, high, least.Present() && greatest.Present() && n.column.IsBound(low) && n.column.IsBound(high)
}

// signedOrder reports whether the deprecated bounds, which old writers compared as signed, suit a column.
func signedOrder(c *page.Column) bool {
	return !c.Type.Unsigned && c.Physical != page.ByteArray && c.Physical != page.FixedByteArray
}

// encodeStatistics gives a uuid no bounds. Iceberg's Java readers compare those as signed numbers, and would skip rows.
func encodeStatistics(c *page.Column, nulls int64, bounds *page.Bounds) thrift.Value {
	stats := thrift.Fields{statsNulls: thrift.NewI64(nulls)}
	if low, high, ok := bounds.Encode(c); ok && !c.Type.Equal(schema.UUID) {
		stats[statsMin], stats[statsMax] = thrift.NewBinary(low), thrift.NewBinary(high)
		stats[statsMinExact], stats[statsMaxExact] = thrift.NewBool(true), thrift.NewBool(true)
		if signedOrder(c) {
			stats[statsSignedMin], stats[statsSignedMax] = stats[statsMin], stats[statsMax]
		}
	}
	return stats.Encode()
}
