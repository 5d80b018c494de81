package rows

import (
	"context"
	"math"
	"slices"
	"sort"
	"strings"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/expr"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/vector"
)

// readDeclared checks every declared row, and keeps its digests.
func (l *Load) readDeclared(ctx context.Context) error {
	var keys []digest
	if len(l.keys) > 0 {
		keys, l.values = make([]digest, l.count), make([]digest, l.count)
	}
	if l.layout.OneFile {
		l.partitions = make([]*table.Partition, len(keys))
	}
	size := func(i int) int64 { return l.inputs[i].size }
	err := l.each(ctx, len(l.inputs), size, func(i int) error { return l.readInput(ctx, l.inputs[i], keys) })
	if err != nil {
		return err
	}
	l.index = newKeyIndex(len(keys))
	var duplicates []string
	more := 0
	for i, key := range keys {
		switch first, seen := l.index.find(key); {
		case !seen:
			l.index.add(key, uint32(i))
		case len(duplicates) < table.ProblemsShown:
			duplicates = append(duplicates, l.place(int64(i))+" repeats "+l.place(int64(first)))
		default:
			more++
		}
	}
	if len(duplicates) == 0 {
		return nil
	}
	return evolution.Refuse(evolution.DuplicateKey, l.setting(), "Rows with a key (%s) that an earlier row has: %d. First, %s. Keep "+
		"one row for each key, or add a column to key_columns.", evolution.JoinFirst(l.fieldsAt(l.keys).Names(), 10),
		len(duplicates)+more, strings.Join(duplicates, "; ")).Err()
}

// place names a declared row.
func (l *Load) place(row int64) string {
	i := sort.Search(len(l.inputs), func(i int) bool { return l.inputs[i].first+l.inputs[i].rows > row })
	return l.inputs[i].place(row - l.inputs[i].first)
}

func (l *Load) readInput(ctx context.Context, in *input, keys []digest) error {
	checks, err := l.compileChecks()
	if err != nil {
		return err
	}
	var h hasher
	var sum digest
	partitioner := l.newPartitioner()
	err = in.read(ctx, func(b splice.Batch) error {
		first := in.first + b.First
		if err := l.checkBatch(b, first, checks); err != nil {
			return err
		}
		keyed, compared := pick(b.Columns, l.keys), pick(b.Columns, l.compared)
		partitioner.start(b)
		for row := range b.Rows {
			at := first + int64(row)
			partition, err := partitioner.of(row)
			if err != nil {
				return l.invalid(at, "the row %v. Correct it.", err)
			}
			l.notePartition(at, partition)
			if keys != nil {
				keys[at], l.values[at] = h.key(keyed, row), h.values(compared, row)
			} else if !l.ByFile() {
				sum.add(h.values(compared, row))
			}
		}
		return nil
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sum.add(sum)
	return err
}

func (l *Load) notePartition(row int64, p *table.Partition) {
	if !l.layout.OneFile {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all[p.Key] == nil {
		l.all[p.Key] = p
	}
	if len(l.keys) > 0 {
		l.partitions[row] = l.all[p.Key]
	}
}

func (l *Load) invalid(row int64, format string, args ...any) error {
	return evolution.Refuse(evolution.InvalidRow, l.setting(), "In %s, "+format, append([]any{l.place(row)}, args...)...).Err()
}

// checkBatch is given the place of the batch's first row among the declared ones.
func (l *Load) checkBatch(b splice.Batch, first int64, checks []check) error {
	for _, i := range l.keys {
		if row := slices.Index(b.Columns[i].Nulls, true); row >= 0 {
			return l.invalid(first+int64(row), "the key column %s is null, empty or missing. Give it a value.", l.layout.Fields[i].Name)
		}
	}
	for _, i := range l.compared {
		column, name := &l.layout.Stored[i], l.layout.Fields[i].Name
		if !hasRequired(*column) {
			continue
		}
		wayOut := "Give it a value"
		if metadataFields.Index(name) >= 0 {
			wayOut = "Set metadata = true"
		}
		for row := range b.Rows {
			if inside, found := findNull(column, b.Columns[i], row); found {
				at := append(schema.Path{name}, inside...)
				return l.invalid(first+int64(row), "%s is null or missing, and %s requires it. %s.", at, l.table, wayOut)
			}
		}
	}
	for _, c := range checks {
		if row := c.firstBreach(l.layout.Fields, b); row >= 0 {
			return l.invalid(first+int64(row), "%s of %s is not certain to be true. Correct the row, or drop the constraint.",
				c.name, l.table)
		}
	}
	return nil
}

func hasRequired(c splice.Column) bool {
	return c.Required || slices.ContainsFunc(c.Parts, hasRequired)
}

// findNull gives the path, inside a column, of a required field that is null in a row.
func findNull(c *splice.Column, v *vector.Vector, row int) (schema.Path, bool) {
	if v.Nulls[row] || !v.Type.Nested() {
		return nil, v.Nulls[row] && c.Required
	}
	start, end := v.Span(row)
	for i, part := range v.Parts {
		for at := start; at < end; at++ {
			if inside, found := findNull(&c.Parts[i], part, at); found {
				return append(schema.Path{v.Type.Fields[i].Name}, inside...), true
			}
		}
	}
	return nil, false
}

// check is a constraint of the table. Each goroutine needs its own.
type check struct {
	name    string
	program *expr.Program
}

func (l *Load) compileChecks() (checks []check, err error) {
	scope := func(p schema.Path) (schema.Type, bool) {
		f, found := l.layout.Fields.Find(p)
		if f.Type.Kind == schema.Float { // Spark compares a float with a literal as a double.
			f.Type.Kind = schema.Double
		}
		return f.Type, found && (!l.Metadata || !metadataFields.Has(p))
	}
	for _, c := range l.layout.Checks {
		var program *expr.Program
		parsed, err := expr.Parse(c.Expression)
		if err == nil {
			program, err = parsed.Compile(scope, schema.Type{Kind: schema.Boolean})
		}
		if err != nil {
			return nil, table.RefuseLoad(l.table, "sneeze cannot evaluate %s. Drop it, or load the table with a query engine", c.Name)
		}
		checks = append(checks, check{c.Name, program})
	}
	return checks, nil
}

// firstBreach gives the first row for which the check is false or null, or -1. A NaN breaks any check that reads it, since
// engines disagree on how it compares.
func (c check) firstBreach(fields schema.Fields, b splice.Batch) int {
	for i, in := range c.program.Inputs {
		v := vector.Find(fields, b.Columns, in.Path)
		levels := make([]uint32, b.Rows)
		var present []uint32
		for row, null := range v.Nulls {
			if null {
				continue
			}
			if len(v.Floats) > 0 && math.IsNaN(v.Floats[row]) {
				return row
			}
			levels[row], present = 1, append(present, uint32(row))
		}
		var values convert.Values
		page.Pick(v.Values, present, &values)
		c.program.Input(i).Load(levels, 1, values, nil)
	}
	result := c.program.Run(b.Rows)
	if row := slices.IndexFunc(result.States, func(s expr.State) bool { return s != expr.Valid }); row >= 0 {
		return row
	}
	var truths convert.Values
	result.Export(selectRows(nil, b, func(int64) bool { return true }), &truths)
	return slices.Index(truths.Ints, 0)
}

// selectRows lists, in the memory of rows, those of a batch whose positions in their file are chosen.
func selectRows(rows []uint32, b splice.Batch, chosen func(position int64) bool) []uint32 {
	rows = rows[:0]
	for row := range b.Rows {
		if chosen(b.First + int64(row)) {
			rows = append(rows, uint32(row))
		}
	}
	return rows
}
