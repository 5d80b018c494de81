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
	var was object
	in := json.NewDecoder(strings.NewReader(old))
	in.UseNumber()
	if in.Decode(&was) != nil {
		was = nil
	}
	stats := object{"numRecords": written.Rows, minValues: object{}, maxValues: object{}, nullCount: object{}}
	if tight, ok := was[tightBounds].(bool); ok {
		stats[tightBounds] = tight
	}
	measured := map[string]splice.LeafStatistics{}
	for _, s := range written.Statistics() {
		measured[s.Path.String()] = s
	}
	indexed, complete := d.indexed(), true
	for _, l := range leaves {
		known := carriedOver(was, l)
		s, scalar := measured[l.stored.String()]
		if scalar && indexed[l.node] {
			addFromFooter(known, l, s, written.Summary)
			complete = complete && (!needsBounds(l, s) || len(known) == len(fieldStatistics))
		}
		for kind, value := range known {
			put(stats, kind, l.key, value)
		}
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

// carriedOver gives what the old file's statistics say of a leaf, by kind, if they still hold.
func carriedOver(was object, l leaf) object {
	known := object{}
	if l.was == nil {
		return known
	}
	for _, kind := range fieldStatistics {
		value := was[kind]
		for _, name := range l.was {
			value = as[object](value)[name]
		}
		_, nested := value.(object)
		isNaN := value == "NaN" && l.Type.Number() // Spark's upper bound, which no value is below for pyarrow.
		if value != nil && !nested && !isNaN {
			known[kind] = value
		}
	}
	return known
}

func addFromFooter(known object, l leaf, s splice.LeafStatistics, file splice.Summary) {
	if known[nullCount] == nil && s.Nulls >= 0 {
		known[nullCount] = s.Nulls
	}
	if known[minValues] != nil && known[maxValues] != nil {
		return
	}
	low, high, ok := bounds(l, s)
	isTime := l.Type.Kind == schema.Date || l.Type.Kind == schema.Timestamp
	shifted := file.OldCalendar && isTime && as[string](low) < "1900" // Spark reads such a value as another day.
	if ok && !shifted {
		known[minValues], known[maxValues] = low, high
	}
}

func put(stats object, kind string, key schema.Path, value any) {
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
	chosen := map[*node]bool{}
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
	for _, c := range d.columns {
		visit(d.root.part(c.Name))
	}
	return chosen
}
