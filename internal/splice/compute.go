package splice

import (
	"context"
	"fmt"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/expr"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
)

// evaluation runs a computation over one row group, batch by batch.
type evaluation struct {
	*computation
	group   *rowGroup
	program *expr.Program
	inputs  []input    // One for each of the program's.
	parent  *rowLevels // Nil if the parent is never null.
	memory  share

	done   int64 // Rows.
	levels [batchSize]uint32
	// shredder is for the check of dates in Spark's old calendar.
	shredder shredder
	outcome  *outcomeOfRows
}

// outcomeOfRows counts the rows of a file on which an expression fails.
type outcomeOfRows struct {
	firstRow int64 // Of the row group at hand.
	nulled   int64
	failure  ValueError
}

// evaluate starts on a row group, once there is memory for its inputs and for so many more bytes.
func (f *File) evaluate(
	ctx context.Context,
	c *computation,
	group *rowGroup,
	more int,
	outcome *outcomeOfRows,
) (e *evaluation, err error) {
	e = &evaluation{computation: c, group: group, outcome: outcome}
	for _, n := range c.reads(group) { // A window, a page as stored and as plain, and a dictionary.
		more += 4 * int(min(max(group.chunks[n.index].meta().Int64(metaSize, 0), 0), cursorWindow))
	}
	if e.program, err = c.compile(); err != nil {
		return nil, err
	}
	if e.memory, err = computeMemory.take(ctx, more+scratchMemory); err != nil {
		return nil, err
	}
	if n := c.parentLevels(group); n != nil {
		e.parent = &rowLevels{cursor: f.newCursor(group, n)}
		e.parent.levelsOnly = true
	}
	for _, wanted := range e.program.Inputs {
		i := c.inputAt(wanted.Path)
		if c.sources[i] == nil {
			e.inputs = append(e.inputs, newConstantInput(c.Inputs[i]))
			continue
		}
		in, err := f.newStoredInput(group, c.sources[i], c.Inputs[i])
		if err != nil {
			e.close()
			return nil, err
		}
		e.inputs = append(e.inputs, in)
	}
	return e, nil
}

func (e *evaluation) close() {
	for _, in := range e.inputs {
		in.close()
	}
	if e.parent != nil {
		e.parent.close()
	}
	e.memory.release()
}

// batch is some rows of a computed field.
type batch struct {
	result *expr.Vector
	// levels has the computation's defined in each row where the parent is present, and otherwise the row's own level.
	levels []uint32
}

// run gives each batch to take, after its failures have been counted.
func (e *evaluation) run(ctx context.Context, take func(batch) error) error {
	for e.done < e.group.rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		b, err := e.next()
		if err != nil {
			return fmt.Errorf("column %s: %w", e.at, err)
		}
		e.count(b)
		e.done += int64(len(b.levels))
		if err := take(b); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluation) next() (b batch, err error) {
	rows := int(min(e.group.rows-e.done, batchSize))
	for _, in := range e.inputs {
		available, err := in.available()
		if err != nil {
			return b, err
		}
		rows = min(rows, available)
	}
	for i, in := range e.inputs {
		if err := in.load(rows, e.program.Input(i)); err != nil {
			return b, err
		}
	}
	b.levels = e.levels[:rows]
	if e.parent != nil {
		if err := e.parent.next(b.levels); err != nil {
			return b, err
		}
	}
	for row, level := range b.levels {
		if level >= e.within {
			b.levels[row] = e.defined
		}
	}
	b.result = e.program.Run(rows)
	return b, nil
}

func (e *evaluation) count(b batch) {
	for row, state := range b.result.States {
		switch {
		case state == expr.Valid || b.levels[row] != e.defined:
		case state == expr.Null && e.Required:
			e.fail(row, "the result is null, and the column is a key or is required")
		case state == expr.Null:
		case state.Catchable() && e.NullOnError && !e.Required:
			e.outcome.nulled++
		default:
			if e.outcome.failure.Count == 0 {
				e.outcome.failure.Catchable = state.Catchable()
			}
			e.fail(row, state.Reason())
		}
	}
	if e.group.calendar.oldDates {
		e.countAmbiguous(b)
	}
}

// countAmbiguous fails the results that engines would read differently in a file of Spark's old calendar.
func (e *evaluation) countAmbiguous(b batch) {
	s := &e.shredder
	for _, l := range e.leaves {
		if !temporal(l.node.column.Type) {
			continue
		}
		for row := range b.levels {
			s.shred(l, b, row, row+1)
			if len(convert.Ambiguous(s.values, l.node.column.Type)) > 0 {
				e.fail(row, "the result "+convert.InOldCalendar)
			}
		}
	}
}

func (e *evaluation) fail(row int, reason string) {
	failure := &e.outcome.failure
	if failure.Count == 0 {
		failure.Path, failure.To, failure.Computed = e.at, e.Type, true
		failure.Row, failure.Reason = e.outcome.firstRow+e.done+int64(row)+1, reason
	}
	failure.Count++
}

// scanComputed evaluates an expression on every row, for its failures.
func (f *File) scanComputed(ctx context.Context, c *computation, result *Result) error {
	var outcome outcomeOfRows
	for g := range f.groups {
		e, err := f.evaluate(ctx, c, &f.groups[g], 0, &outcome)
		if err != nil {
			return err
		}
		err = e.run(ctx, func(batch) error { return nil })
		e.close()
		if err != nil {
			return err
		}
		outcome.firstRow += f.groups[g].rows
	}
	if outcome.failure.Count > 0 {
		return &outcome.failure
	}
	result.addNulled(c.at, outcome.nulled)
	return nil
}

// shredder turns the rows of a result into the entries of one of its leaves.
type shredder struct {
	rep, def []uint32
	values   convert.Values
	places   []uint32 // Of the values, in the leaf's own vector.
}

func (s *shredder) addNested(l *leaf, b batch, from, to int) {
	s.rep, s.def, s.places = s.rep[:0], s.def[:0], s.places[:0]
	for row := from; row < to; row++ {
		if level := b.levels[row]; level == l.computation.defined {
			s.add(b.result, row, l.route, optional, entry{def: level})
		} else {
			s.rep, s.def = append(s.rep, 0), append(s.def, level)
		}
	}
}

// addScalars is addNested for a field that is its own leaf, and so has one entry for each row.
func (s *shredder) addScalars(states []expr.State, levels []uint32, defined uint32, from int) {
	clear(page.Resize(&s.rep, len(levels)))
	def, places := page.Resize(&s.def, len(levels)), page.Resize(&s.places, len(levels))
	values := 0
	for i, level := range levels {
		def[i] = level
		if level == defined && states[i] == expr.Valid {
			def[i], places[values] = level+1, uint32(from+i)
			values++
		}
	}
	s.places = places[:values]
}

func (s *shredder) shred(l *leaf, b batch, from, to int) {
	if len(l.route) == 0 {
		s.addScalars(b.result.States[from:to], b.levels[from:to], l.computation.defined, from)
	} else {
		s.addNested(l, b, from, to)
	}
	v := b.result
	for _, part := range l.route {
		v = v.Parts[part]
	}
	v.Export(s.places, &s.values)
}

// entry has the levels of a value's parent, and the number of arrays and maps around the value.
type entry struct{ rep, def, depth uint32 }

// add writes a row that has failed as null.
func (s *shredder) add(v *expr.Vector, row int, route []int, repetition int, e entry) {
	valid := v.States[row] == expr.Valid
	if valid && repetition == optional {
		e.def++
	}
	switch {
	case !valid:
	case len(route) == 0:
		s.places = append(s.places, uint32(row))
	case v.Type.Kind == schema.Struct:
		s.add(v.Parts[route[0]], row, route[1:], optional, e)
		return
	case v.Spans[row].End > v.Spans[row].Start:
		e.def, e.depth = e.def+1, e.depth+1
		for at := v.Spans[row].Start; at < v.Spans[row].End; at++ {
			s.add(v.Parts[route[0]], at, route[1:], repetitionOfPart(v.Type, route[0]), e)
			e.rep = e.depth
		}
		return
	}
	s.rep, s.def = append(s.rep, e.rep), append(s.def, e.def)
}
