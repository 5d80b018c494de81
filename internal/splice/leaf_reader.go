package splice

import (
	"slices"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
)

// maxBatchEntries bounds the elements that one leaf has in a batch of rows.
const maxBatchEntries = 1 << 24

// leafReader reads one chunk in whole rows, across its pages.
type leafReader struct {
	input storedInput // Its caster is nil if the values stay as they are.
	chunk *chunk
	at    schema.Path
	to    schema.Type
	// started counts the rows of the file that have begun in what has been read.
	started int64

	// The present batch is the first taken entries. A repeated leaf has read on, to find where its last row ends.
	rep, def []uint32
	values   convert.Values
	taken    int
	text     []byte // Backs the values that a page's end would take away.
}

func (l *leafReader) repeated() bool { return l.input.column.MaxRep > 0 }

func (l *leafReader) convertTo(to schema.Type, at schema.Path, r *groupReader) error {
	column := &l.input.column
	oldCalendar := r.group.calendar.ofCast(column, to).OldFrom
	if column.Type.Kind == schema.Binary && to.Text() || column.Type.AnnotatedBytes() && to.Kind == schema.Binary {
		column.Type = readAs(to.AsHive())
	}
	from := column.Type
	l.at, l.to = at, to
	same := from.Equal(to) && !from.Nanoseconds && !from.Int96 && !from.Milliseconds && !oldCalendar
	if from.Text() && to.Text() {
		same = r.selection.TextAsStored
	}
	if same && !to.Restricted() {
		return nil
	}
	caster, err := convert.New(from, to)
	if err != nil {
		return &TypeError{Path: at, From: from, To: to}
	}
	caster.UseCalendars(convert.Calendars{OldFrom: oldCalendar})
	l.input.caster = caster
	return nil
}

// read makes the next so many rows the present batch.
func (l *leafReader) read(rows int) error {
	if l.repeated() {
		return l.readRepeated(rows)
	}
	l.def, l.text, l.taken = l.def[:0], l.text[:0], rows
	page.Reset(&l.values)
	for len(l.def) < rows {
		if err := l.readEntries(rows - len(l.def)); err != nil {
			return err
		}
	}
	return nil
}

func (l *leafReader) readRepeated(rows int) error {
	used, v := page.Count(l.def[:l.taken], l.input.column.MaxDef), &l.values
	v.Ints, v.Floats, v.Decimals = dropFirst(v.Ints, used), dropFirst(v.Floats, used), dropFirst(v.Decimals, used)
	v.Bytes, v.Times = dropFirst(v.Bytes, used), dropFirst(v.Times, used)
	l.rep, l.def = dropFirst(l.rep, l.taken), dropFirst(l.def, l.taken)
	l.text = nil // The values that were read ahead still point into it.

	for l.taken = 0; l.taken < len(l.rep) || l.input.left > 0; l.taken++ {
		if l.taken == len(l.rep) {
			if err := l.readEntries(batchSize); err != nil {
				return err
			}
		}
		switch {
		case l.taken > maxBatchEntries:
			return unreadable("a few of its rows hold more than %d elements, which is the limit", maxBatchEntries)
		case l.rep[l.taken] > 0:
		case rows == 0:
			return nil
		default:
			rows--
		}
	}
	return nil
}

func dropFirst[T any](s []T, n int) []T { return slices.Delete(s, 0, min(n, len(s))) }

// readEntries reads at least one more entry, and at most so many.
func (l *leafReader) readEntries(most int) error {
	in := &l.input
	available, err := in.available()
	if err != nil {
		return err
	}
	rep, def, err := in.levels(min(available, most))
	if err != nil {
		return err
	}
	l.def = append(l.def, def...)
	started := len(def)
	if l.repeated() {
		l.rep, started = append(l.rep, rep...), page.Count(rep, 0)
	}
	if !in.levelsOnly {
		err = l.readValues(rep, def)
	}
	l.started += int64(started)
	return err
}

func (l *leafReader) readValues(rep, def []uint32) error {
	in := &l.input
	if err := in.values(page.Count(def, in.column.MaxDef)); err != nil {
		return err
	}
	read := in.stored
	if in.caster != nil {
		if failures := in.caster.Cast(in.stored, &in.cast); len(failures) > 0 {
			return &ValueError{Path: l.at, From: in.column.Type, To: l.to, Count: 1, Reason: failures[0].Reason,
				Row: l.rowOf(failures[0].Index, rep, def)}
		}
		read = in.cast
	}
	v, first := &l.values, len(l.values.Bytes)
	v.Ints, v.Floats = append(v.Ints, read.Ints...), append(v.Floats, read.Floats...)
	v.Decimals, v.Times = append(v.Decimals, read.Decimals...), append(v.Times, read.Times...)
	v.Bytes = append(v.Bytes, read.Bytes...)
	if in.decoder.Indexed() && (in.caster == nil || in.column.Type.Text() && !l.to.Restricted()) {
		return nil // The dictionary lasts as long as the chunk.
	}
	for i, value := range read.Bytes {
		l.text = append(l.text, value...)
		v.Bytes[first+i] = l.text[len(l.text)-len(value):]
	}
	return nil
}

// rowOf gives the row, counted from 1, of one of the values that some entries have.
func (l *leafReader) rowOf(value int, rep, def []uint32) int64 {
	row := l.started
	for i := 0; value >= 0; i++ {
		if rep[i] == 0 {
			row++
		}
		if def[i] == l.input.column.MaxDef {
			value--
		}
	}
	return row
}
