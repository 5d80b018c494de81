package rows

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// shareBytes is how much of the sources one task adds to the table. Several tasks run at once.
const shareBytes = 128 << 20

// Place is table.RowTable.PlaceNew.
type Place func(*table.NewFile) error

// task makes some new files. Two with the same key make the same ones.
type task struct {
	key  string
	size int64
	run  func() ([]*table.NewFile, error)
}

// Write stages and verifies the new files of a difference, but for those that an earlier attempt has. After an error, any
// of the Targets may have been written.
func (l *Load) Write(ctx context.Context, d *Diff, place Place) ([]*table.NewFile, error) {
	w := writer{Load: l, diff: d, place: place}
	if l.layout.OneFile {
		made, err := w.writeOneFile(ctx)
		if store.Moved(err) { // Another writer has replaced the file, or another load has ended and removed the staged one.
			err = table.ErrConflict
		}
		return made, err
	}
	tasks := slices.Concat(w.insertTasks(ctx), w.rewriteTasks(ctx))
	made := make([][]*table.NewFile, len(tasks))
	err := l.each(ctx, len(tasks), func(i int) int64 { return tasks[i].size }, func(i int) (err error) {
		var known bool
		if made[i], known = l.written[tasks[i].key]; !known {
			made[i], err = tasks[i].run()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, t := range tasks {
		l.written[t.key] = made[i]
	}
	return slices.Concat(made...), nil
}

// Targets lists the URL of every file that Write has begun.
func (l *Load) Targets() []string { return l.targets }

type writer struct {
	*Load
	diff  *Diff
	place Place
}

func (w writer) rewriteTasks(ctx context.Context) (tasks []task) {
	for _, e := range w.diff.edits {
		if w.keeps(e) == 0 {
			continue
		}
		run := func() ([]*table.NewFile, error) { return w.rewrite(ctx, e, nil) }
		tasks = append(tasks, task{key: identity(e.RowFile) + evolution.Digest(e.changed), size: e.Size, run: run})
	}
	return tasks
}

func (w writer) insertTasks(ctx context.Context) (tasks []task) {
	if w.diff.adds == 0 {
		return nil
	}
	present := evolution.Digest(w.diff.present)
	for rest := w.inputs; len(rest) > 0; {
		n, size := 0, int64(0)
		for ; n < len(rest) && size < shareBytes; n++ {
			size += rest[n].size
		}
		share := rest[:n]
		run := func() ([]*table.NewFile, error) { return w.insert(ctx, share) }
		tasks, rest = append(tasks, task{key: fmt.Sprint(len(tasks), present), size: size, run: run}), rest[n:]
	}
	return tasks
}

// writeOneFile puts the added rows behind those that stay in the file that is replaced, if there is one.
func (w writer) writeOneFile(ctx context.Context) ([]*table.NewFile, error) {
	stored, columns := w.storedColumns()
	addRows := func(out *splice.RowWriter) error {
		return w.eachAdded(ctx, w.inputs, func(b splice.Batch, rows []uint32) error { return out.Write(pick(b.Columns, stored), rows) })
	}
	if len(w.diff.edits) > 0 {
		return w.rewrite(ctx, w.diff.edits[0], addRows)
	}
	n := &table.NewFile{Partition: *w.diff.partition}
	return []*table.NewFile{n}, w.stage(ctx, n, w.diff.adds, func(to io.Writer) error { return encode(to, n, columns, nil, addRows) })
}

// eachAdded gives the batches of some inputs with the rows of each that are to be written.
func (w writer) eachAdded(ctx context.Context, inputs []*input, visit func(b splice.Batch, rows []uint32) error) error {
	var rows []uint32
	for _, in := range inputs {
		added := func(position int64) bool { return !w.diff.present.has(in.first + position) }
		wanted := false
		for position := int64(0); position < in.rows && !wanted; position++ {
			wanted = added(position)
		}
		if !wanted {
			continue
		}
		err := in.read(ctx, func(b splice.Batch) error {
			rows = selectRows(rows, b, added)
			w.setMetadata(b, rows)
			return visit(b, rows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// storedColumns gives the columns of a new file, and their places in the layout.
func (l *Load) storedColumns() (places []int, columns []splice.Column) {
	for i, f := range l.layout.Fields {
		if l.layout.Unstored.Index(f.Name) < 0 {
			places = append(places, i)
		}
	}
	return places, pick(l.layout.Stored, places)
}

// rewrittenFields are the table's, and then its lineage.
func (l *Load) rewrittenFields() schema.Fields {
	fields := slices.Clone(l.layout.Fields)
	for _, c := range l.layout.Lineage {
		fields = append(fields, schema.Field{Name: c.Name, Type: c.Type})
	}
	return fields
}

// rewrite makes the file that replaces a stored one. If addRows is not nil, it writes all the added rows.
func (w writer) rewrite(ctx context.Context, e *edit, addRows func(*splice.RowWriter) error) ([]*table.NewFile, error) {
	f, err := w.openStored(ctx, e.RowFile)
	if err != nil {
		return nil, err
	}
	places, columns := w.storedColumns()
	for i, c := range w.layout.Lineage {
		places, columns = append(places, len(w.layout.Fields)+i), append(columns, c)
	}
	expected := w.keeps(e)
	if addRows != nil {
		expected += w.diff.adds
	}
	fill := func(out *splice.RowWriter) error {
		if err := w.copyRows(ctx, f, e, places, out); err != nil || addRows == nil {
			return err
		}
		return addRows(out)
	}
	n := &table.NewFile{Replaces: e.File}
	return []*table.NewFile{n}, w.stage(ctx, n, expected, func(to io.Writer) error { return encode(to, n, columns, f.file, fill) })
}

func (w writer) copyRows(ctx context.Context, f storedFile, e *edit, places []int, out *splice.RowWriter) error {
	if w.keeps(e) == 0 {
		return nil
	}
	closes := w.Strategy == Historize
	stays := func(position int64) bool { return !e.deleted.has(position) && (closes || !e.changed.has(position)) }
	var rows []uint32
	err := f.read(ctx, splice.Selection{Columns: w.rewrittenFields()}, func(b splice.Batch) error {
		if len(w.layout.Lineage) > 0 {
			setLineage(b, e)
		}
		for row := 0; closes && row < b.Rows; row++ {
			if e.changed.has(b.First + int64(row)) {
				w.closeRow(b, row)
			}
		}
		rows = selectRows(rows, b, stays)
		return out.Write(pick(b.Columns, places), rows)
	})
	return readError(f.URL, "table", err)
}

// setLineage stores what rows have from their file, in a batch's last two columns. A row that changes is left to take its
// sequence number from the new file.
func setLineage(b splice.Batch, e *edit) {
	ids, sequences := b.Columns[len(b.Columns)-2], b.Columns[len(b.Columns)-1]
	for row := range b.Rows {
		position := b.First + int64(row)
		if ids.Nulls[row] && e.FirstRowID != nil {
			ids.Ints[row], ids.Nulls[row] = *e.FirstRowID+position, false
		}
		if sequences.Nulls[row] {
			sequences.Ints[row] = e.Sequence
		}
		sequences.Nulls[row] = ids.Nulls[row] || e.changed.has(position)
	}
}

func encode(to io.Writer, n *table.NewFile, columns []splice.Column, like *splice.File, fill func(*splice.RowWriter) error) error {
	out, err := splice.NewRowWriter(to, columns, like)
	if err != nil {
		return err
	}
	if err := fill(out); err != nil {
		return err
	}
	return out.Close(n.Stamp)
}

// stage places a file and writes it, and checks that its stored footer has so many rows. Content may be called again.
func (w writer) stage(ctx context.Context, n *table.NewFile, rows int64, content func(io.Writer) error) (err error) {
	if err := w.place(n); err != nil {
		return err
	}
	w.mu.Lock()
	w.targets = append(w.targets, n.To.URL)
	w.mu.Unlock()
	n.Out, err = w.env.Store.Write(ctx, n.To, func(to store.Sink) error { return content(to) })
	if errors.Is(err, store.ErrChanged) { // A write whose reply was lost meets its own first attempt.
		if found, missing := w.env.Store.Stat(ctx, n.To.URL); missing == nil {
			n.Out, err = found, nil
		}
	}
	if err != nil {
		return err
	}
	if n.Footer, err = w.env.Files.Open(ctx, n.Out); err != nil {
		return err
	}
	if n.Footer.Rows != rows {
		return fmt.Errorf("the new file %s has %d rows, and should have %d", n.Out.URL, n.Footer.Rows, rows)
	}
	return nil
}
