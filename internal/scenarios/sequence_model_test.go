package scenarios

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// tableModel is a table in memory. It has the columns id and s, a struct with the field k, which never change, and any
// number of others beside and inside s. Every value is a whole number, whatever its type.
type tableModel struct {
	columns []*modelColumn
	batches []*modelBatch
	backups []*modelBackup
	clock   int
}

// ladder has the types of the columns, each wider than the one before.
var ladder = []string{"int", "bigint", "decimal(20,0)", "string"}

type modelColumn struct {
	name   string
	nested bool // It is a field of s.
	rung   int  // Of the ladder.

	renamedAt, droppedAt int
	// restoredAs is the column that a restore has put this one's values in, after it was dropped.
	restoredAs *modelColumn
	restoredAt int
}

func (c *modelColumn) path() string {
	if c.nested {
		return "s." + c.name
	}
	return c.name
}

type batchState int

const (
	inTable batchState = iota
	truncatedAway
	compactedAway
)

// modelBatch is the rows that one writer wrote together.
type modelBatch struct {
	ids     []int
	hasS    []bool
	columns map[*modelColumn]modelValues
	state   batchState
}

// modelValues is one column of one batch. A column that a batch lacks is null.
type modelValues struct {
	values   []*int64
	filledAt int // Zero if a writer wrote them.
	narrowed bool
}

type modelBackup struct {
	id      string
	format  string
	columns []*modelColumn
	batches map[*modelBatch]map[*modelColumn]modelValues
	taken   time.Time
	// overdue means that it has been older than expire_after, and expired that it was deleted for that.
	deleted, overdue, expired bool
}

func (m *tableModel) tick() int {
	m.clock++
	return m.clock
}

func (m *tableModel) live() []*modelBatch {
	return slices.DeleteFunc(slices.Clone(m.batches), func(b *modelBatch) bool { return b.state != inTable })
}

func (m *tableModel) named(path string) *modelColumn {
	if i := slices.IndexFunc(m.columns, func(c *modelColumn) bool { return c.path() == path }); i >= 0 {
		return m.columns[i]
	}
	return nil
}

func (m *tableModel) backUp(id, format string) {
	b := &modelBackup{id: id, format: format, taken: time.Now(), columns: slices.Clone(m.columns),
		batches: map[*modelBatch]map[*modelColumn]modelValues{}}
	for _, batch := range m.live() {
		b.batches[batch] = maps.Clone(batch.columns)
	}
	m.backups = append(m.backups, b)
}

func (m *tableModel) add(c *modelColumn, fill *int64) {
	m.columns = append(m.columns, c)
	if fill == nil {
		return
	}
	now := m.tick()
	for _, b := range m.live() {
		b.columns[c] = modelValues{values: slices.Repeat([]*int64{fill}, len(b.ids)), filledAt: now}
	}
}

func (m *tableModel) drop(c *modelColumn) {
	c.droppedAt = m.tick()
	m.columns = slices.DeleteFunc(m.columns, func(other *modelColumn) bool { return other == c })
}

func (m *tableModel) rename(c *modelColumn, name string) { c.name, c.renamedAt = name, m.tick() }

func (m *tableModel) retype(c *modelColumn, rung int) {
	c.rung = rung
	for _, b := range m.live() {
		if v, ok := b.columns[c]; ok {
			b.columns[c] = v.as(rung)
		}
	}
}

// as makes null the values that a type cannot hold.
func (v modelValues) as(rung int) modelValues {
	v.values = slices.Clone(v.values)
	for i, value := range v.values {
		if rung == 0 && value != nil && *value > math.MaxInt32 {
			v.values[i], v.narrowed = nil, true
		}
	}
	return v
}

func (m *tableModel) truncate() {
	for _, b := range m.live() {
		b.state = truncatedAway
	}
}

// compact makes one batch of all, in which every value is a writer's.
func (m *tableModel) compact() *modelBatch {
	merged := &modelBatch{columns: map[*modelColumn]modelValues{}}
	for _, b := range m.live() {
		merged.ids, merged.hasS = append(merged.ids, b.ids...), append(merged.hasS, b.hasS...)
		for _, c := range m.columns {
			merged.columns[c] = modelValues{values: append(merged.columns[c].values, b.valuesOf(c)...)}
		}
		b.state = compactedAway
	}
	m.batches = append(m.batches, merged)
	return merged
}

func (b *modelBatch) valuesOf(c *modelColumn) []*int64 {
	if v, ok := b.columns[c]; ok {
		return v.values
	}
	return make([]*int64, len(b.ids))
}

// latest follows a column through the restores that have brought it back, and gives the time of the last.
func (c *modelColumn) latest() (_ *modelColumn, restoredAt int) {
	for c.restoredAs != nil {
		c, restoredAt = c.restoredAs, max(restoredAt, c.restoredAt)
	}
	return c, restoredAt
}

// destinations says which of the table's columns takes the values of each of a backup's. A dropped column goes to the
// one that has been added under its last name. Of two with a claim to one column, the earlier has it.
func (m *tableModel) destinations(b *modelBackup) map[*modelColumn]*modelColumn {
	order := func(c *modelColumn) int {
		latest, restoredAt := c.latest()
		if latest.droppedAt > 0 {
			return m.clock + latest.droppedAt
		}
		return restoredAt
	}
	to, taken := map[*modelColumn]*modelColumn{}, map[*modelColumn]bool{}
	for _, c := range slices.SortedStableFunc(slices.Values(b.columns), func(a, b *modelColumn) int { return order(a) - order(b) }) {
		latest, _ := c.latest()
		holder := m.named(latest.path())
		if holder == nil || taken[holder] || holder != latest && holder.renamedAt > latest.droppedAt {
			continue
		}
		if holder != latest {
			latest.restoredAs, latest.restoredAt = holder, m.tick()
		}
		to[c], taken[holder] = holder, true
	}
	return to
}

// restore brings back the batches that a truncate took, and the values that the others have lost.
func (m *tableModel) restore(b *modelBackup) {
	destinations := m.destinations(b)
	for batch, saved := range b.batches {
		if batch.state == truncatedAway {
			batch.state, batch.columns = inTable, map[*modelColumn]modelValues{}
		}
		for then, now := range destinations {
			old, held := saved[then]
			if current, has := batch.columns[now]; held && (!has || old.betterThan(current)) {
				batch.columns[now] = old.as(now.rung)
			}
		}
	}
}

// betterThan prefers a writer's values to a fill, an earlier fill to a later, and values that were never nulled.
func (v modelValues) betterThan(other modelValues) bool {
	if v.filledAt != other.filledAt {
		return v.filledAt < other.filledAt
	}
	return other.narrowed && !v.narrowed
}

// declaration gives the columns as a configuration lists them.
func declaration(columns []*modelColumn) string {
	outer, inner := "", ""
	for _, c := range columns {
		if c.nested {
			inner += "," + c.name + ":" + ladder[c.rung]
		} else {
			outer += ", " + c.name + " " + ladder[c.rung]
		}
	}
	return "id int, s struct<k:int" + inner + ">" + outer
}

// rows gives some batches in parquetkit's plain forms, in the order of declaration.
func (m *tableModel) rows(batches ...*modelBatch) (rows [][]any) {
	for _, b := range batches {
		for i, id := range b.ids {
			s := map[string]any{"k": id}
			row := []any{id, nil}
			if b.hasS[i] {
				row[1] = s
			}
			for _, c := range m.columns {
				var value any
				if v := b.valuesOf(c)[i]; v != nil && strings.HasSuffix(ladder[c.rung], "int") {
					value = *v
				} else if v != nil {
					value = fmt.Sprint(*v)
				}
				if c.nested {
					s[c.name] = value
				} else {
					row = append(row, value)
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}
