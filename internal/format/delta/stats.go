package delta

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

const (
	indexedProperty = "delta.dataSkippingNumIndexedCols"
	defaultIndexed  = 32

	minValues   = "minValues"
	maxValues   = "maxValues"
	nullCount   = "nullCount"
	tightBounds = "tightBounds"
)

// fieldStatistics are the kinds that have a value for each field.
var fieldStatistics = []string{minValues, maxValues, nullCount}

// statistics is the JSON by which readers skip a file.
type statistics object

// encode marks the bounds as wide if rows are deleted, since those count in them.
func (s statistics) encode(deletions bool) (string, error) {
	if deletions {
		s[tightBounds] = false
	}
	text, err := json.Marshal(s)
	return string(text), err
}

// measure describes a new file to the log. A field whose values were copied keeps what the log said of it, which can
// be more than a footer says; the rest come from the new footer. What is not certain is left out.
//
// If one column lacks a bound or its count of nulls, the file gets no bounds at all. deltalake takes a bound that is
// missing beside others for null, and a missing count for zero, and pyarrow before 27 then skips rows that match.
func (d *definition) measure(old string, written *splice.File, leaves []leaf) statistics {
	was, stats := parseStatistics(old), object{"numRecords": written.Rows}
	for _, kind := range fieldStatistics {
		stats[kind] = make(object, min(len(leaves), defaultIndexed))
	}
	if tight, ok := was[tightBounds].(bool); ok {
		stats[tightBounds] = tight
	}
	measured, indexed, complete := written.Statistics(), d.indexed(), true
	for _, l := range leaves {
		known := carriedOver(was, l)
		if indexed[l.node] {
			if i := slices.IndexFunc(measured, func(s splice.LeafStatistics) bool { return slices.Equal(s.Path, l.stored) }); i >= 0 {
				known.addFromFooter(l, measured[i], written.Summary)
				complete = complete && (!needsBounds(l, measured[i]) || known.whole())
			}
		}
		put(stats, minValues, l.key, known.low)
		put(stats, maxValues, l.key, known.high)
		put(stats, nullCount, l.key, known.nulls)
	}
	for _, n := range d.root.parts {
		stored := slices.ContainsFunc(leaves, func(l leaf) bool { return l.node == n })
		if indexed[n] && !stored { // It was added without a rewrite.
			put(stats, nullCount, schema.Path{n.physical}, written.Rows)
		}
	}
	if !complete || len(as[object](stats[minValues])) == 0 {
		delete(stats, minValues)
		delete(stats, maxValues)
	}
	return stats
}

// needsBounds reports whether deltalake expects bounds of a leaf: it is a column with values, of a type that has them.
func needsBounds(l leaf, s splice.LeafStatistics) bool {
	return len(l.key) == 1 && s.Nulls != s.Values && l.Type.Kind != schema.Binary && l.Type.Kind != schema.Opaque
}

// parseStatistics gives nil for a text that is missing or malformed.
func parseStatistics(text string) (parsed object) {
	if text == "" {
		return nil
	}
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	if in.Decode(&parsed) != nil {
		return nil
	}
	return parsed
}

// leafStatistics has nil for what is not known.
type leafStatistics struct{ low, high, nulls any }

func (s leafStatistics) whole() bool { return s.low != nil && s.high != nil && s.nulls != nil }

// carriedOver gives what the old file's statistics say of a leaf, if they still hold.
func carriedOver(was object, l leaf) leafStatistics {
	if was == nil || l.was == nil {
		return leafStatistics{}
	}
	find := func(kind string) any {
		value := was[kind]
		for _, name := range l.was {
			value = as[object](value)[name]
		}
		_, nested := value.(object)
		isNaN := value == "NaN" && l.Type.Number() // Spark's upper bound, which no value is below for pyarrow.
		if nested || isNaN {
			return nil
		}
		return value
	}
	return leafStatistics{low: find(minValues), high: find(maxValues), nulls: find(nullCount)}
}

func (s *leafStatistics) addFromFooter(l leaf, stored splice.LeafStatistics, file splice.Summary) {
	if s.nulls == nil && stored.Nulls >= 0 {
		s.nulls = stored.Nulls
	}
	if s.low != nil && s.high != nil {
		return
	}
	low, high, ok := bounds(l, stored)
	isTime := l.Type.Kind == schema.Date || l.Type.Kind == schema.Timestamp
	shifted := file.OldCalendar && isTime && as[string](low) < "1900" // Spark reads such a value as another day.
	if ok && !shifted {
		s.low, s.high = low, high
	}
}

// put passes over a nil value.
func put(stats object, kind string, key schema.Path, value any) {
	if value == nil {
		return
	}
	level := as[object](stats[kind])
	for _, name := range key.Parent() {
		if level[name] == nil {
			level[name] = object{}
		}
		level = as[object](level[name])
	}
	level[key.Name()] = value
}

// indexed picks the fields that the table keeps statistics for: the first so many, in the schema's order. If it lists
// them instead, they are pinned, and so only ever copied.
func (d *definition) indexed() map[*node]bool {
	limit, err := strconv.Atoi(d.metadata.Configuration[indexedProperty])
	if err != nil {
		limit = defaultIndexed
	}
	if d.metadata.Configuration[statsColumnsProperty] != "" {
		limit = 0
	}
	chosen := make(map[*node]bool, defaultIndexed)
	var visit func(n *node)
	visit = func(n *node) {
		if n.Type.Kind == schema.Struct {
			for _, part := range n.parts {
				visit(part)
			}
		} else if limit < 0 || len(chosen) < limit {
			chosen[n] = true
		}
	}
	for _, n := range d.root.parts {
		if d.keys.Index(n.Name) < 0 {
			visit(n)
		}
	}
	return chosen
}
