package splice

import (
	"context"
	"fmt"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/vector"
)

const (
	// A batch of whole rows ends at either of these, going by the average row of its row group.
	batchRows  = 4096
	batchBytes = 4 << 20
	// The windows of a row group's cursors share rowWindows, and each has at least minRowWindow.
	rowWindows   = 8 << 20
	minRowWindow = 64 << 10
)

// Selection says which whole columns to read from a file, and as what.
type Selection struct {
	// Columns are converted to exactly. A column or a field that the file lacks is null.
	Columns schema.Fields
	// Named has the file's Fields, in their order, under the names that Columns know them by.
	Named schema.Fields
	// TextAsStored leaves text as it is, as query engines do, though it is too long for its type or is not UTF-8.
	TextAsStored bool
	// Wanted, if set, passes over each row group for whose rows, from start up to end, it is false.
	Wanted func(start, end int64) bool
}

// Batch is some rows of a file. It is valid until the next is read, and may be changed.
type Batch struct {
	Columns []*vector.Vector
	First   int64 // The position of its first row in the file, from 0.
	Rows    int
}

// TypeError reports a stored field that has no conversion to the type that was selected.
type TypeError struct {
	Path     schema.Path
	From, To schema.Type
}

func (e *TypeError) Error() string {
	return fmt.Sprintf("%s is stored as %s, which has no conversion to %s", e.Path, e.From, e.To)
}

// ReadRows gives the file's rows to visit, in order. It stops at the first value that does not convert.
func (f *File) ReadRows(ctx context.Context, s Selection, visit func(Batch) error) error {
	b := Batch{Columns: vector.NewBatch(s.Columns)}
	for g := range f.groups {
		group := &f.groups[g]
		end := b.First + group.rows
		if s.Wanted == nil || s.Wanted(b.First, end) {
			r := groupReader{file: f, group: group, selection: &s, first: b.First}
			if err := r.read(ctx, b, visit); err != nil {
				return err
			}
		}
		b.First = end
	}
	return nil
}

// groupReader reads the selected leaves of one row group in step.
type groupReader struct {
	file      *File
	group     *rowGroup
	selection *Selection
	first     int64
	leaves    []*leafReader
}

func (r *groupReader) read(ctx context.Context, b Batch, visit func(Batch) error) error {
	defer func() {
		for _, l := range r.leaves {
			l.input.close()
		}
	}()
	columns, err := r.assemblers(nil, r.selection.Columns, r.selection.Named, r.file.root, 0)
	if err != nil {
		return err
	}
	size, end := r.batchSize(), r.first+r.group.rows
	for ; b.First < end; b.First += int64(b.Rows) {
		if err := ctx.Err(); err != nil {
			return err
		}
		b.Rows = int(min(size, end-b.First))
		for _, l := range r.leaves {
			if err := l.read(b.Rows); err != nil {
				return err
			}
		}
		for i, column := range columns {
			if err := column.assemble(b.Columns[i], b.Rows); err != nil {
				return err
			}
		}
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}

func (r *groupReader) batchSize() int64 {
	const bytesOfAnEntry = 32
	perRow := 1.0
	for _, l := range r.leaves {
		perRow += (float64(max(l.chunk.size, 0)) + float64(l.chunk.entries)*bytesOfAnEntry) / float64(r.group.rows)
	}
	return min(max(int64(batchBytes/perRow), 1), batchRows)
}

// assembler makes the vector of one field from the levels and values of its leaves. A nil one makes nulls.
type assembler struct {
	stored *field
	// leaf is the field's own, or any that lies inside it.
	leaf *leafReader
	// occupied is the definition level from which an entry stands for a row of the vector: below it, an array or a map
	// around the field is null or empty.
	occupied uint32
	parts    []*assembler
}

func (r *groupReader) assemblers(at schema.Path, wanted, named schema.Fields, parent *field, occupied uint32) ([]*assembler, error) {
	all := make([]*assembler, len(wanted))
	for i, want := range wanted {
		j := i
		if parent.typ.Kind == schema.Struct {
			j = named.Index(want.Name)
		}
		if j < 0 || parent.parts[j].typ.Kind == schema.Void {
			continue
		}
		all[i] = &assembler{stored: parent.parts[j], occupied: occupied}
		if err := r.connect(all[i], at.Child(want.Name), want.Type, named[j].Type.Fields); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// connect gives an assembler its parts and its leaf.
func (r *groupReader) connect(a *assembler, at schema.Path, want schema.Type, named schema.Fields) (err error) {
	stored := a.stored
	if !stored.typ.Nested() && !want.Nested() && stored.top.column != nil {
		a.leaf = r.newLeaf(stored.top)
		return a.leaf.convertTo(want, at, r)
	}
	if stored.typ.Kind != want.Kind {
		return &TypeError{Path: at, From: stored.typ, To: want}
	}
	inside := a.occupied
	if want.Kind != schema.Struct {
		inside = stored.parts[0].within.def
	}
	before := len(r.leaves)
	if a.parts, err = r.assemblers(at, want.Fields, named, stored, inside); err != nil {
		return err
	}
	if len(r.leaves) == before {
		r.newLeaf(stored.top.leaves[0]).input.levelsOnly = true
	}
	a.leaf = r.leaves[before]
	return nil
}

func (r *groupReader) newLeaf(n *node) *leafReader {
	c := &r.group.chunks[n.index]
	size := min(max(rowWindows/len(r.file.leaves), minRowWindow), cursorWindow)
	window := page.NewBuffer(int(min(c.length, int64(size))))
	l := &leafReader{chunk: c, started: r.first, input: storedInput{cursor: &cursor{
		column: *n.column, codec: c.codec, left: c.entries,
		window: window, pages: page.NewReader(r.file.r, c.start, c.end(), window.Bytes),
	}}}
	r.leaves = append(r.leaves, l)
	return l
}

// assemble sets a vector to the leaves' present batch, in which the field must have so many rows.
func (a *assembler) assemble(v *vector.Vector, rows int) error {
	v.Reset()
	if a == nil {
		v.AppendNulls(rows)
		return nil
	}
	a.findNulls(v)
	if v.Len() != rows {
		return unreadable("its columns disagree on their rows, or on the lengths of their arrays")
	}
	if !v.Type.Nested() {
		v.Spread(a.leaf.values)
		return nil
	}
	if v.Type.Kind != schema.Struct {
		rows = a.findEnds(v)
	}
	for i, part := range a.parts {
		if err := part.assemble(v.Parts[i], rows); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembler) findNulls(v *vector.Vector) {
	def, present := a.leaf.def[:a.leaf.taken], a.stored.present
	if !a.leaf.repeated() {
		nulls := page.Resize(&v.Nulls, len(def))
		for i, level := range def {
			nulls[i] = level < present
		}
		return
	}
	for i, level := range def {
		if a.startsRow(i) {
			v.Nulls = append(v.Nulls, level < present)
		}
	}
}

func (a *assembler) startsRow(entry int) bool {
	return a.leaf.rep[entry] <= a.stored.within.rep && a.leaf.def[entry] >= a.occupied
}

// findEnds returns how many elements the arrays or maps have in all.
func (a *assembler) findEnds(v *vector.Vector) (elements int) {
	element := a.stored.parts[0].within
	for i := range a.leaf.taken {
		if a.startsRow(i) {
			v.Ends = append(v.Ends, elements)
		}
		if len(v.Ends) > 0 && a.leaf.rep[i] <= element.rep && a.leaf.def[i] >= element.def {
			elements++
			v.Ends[len(v.Ends)-1] = elements
		}
	}
	return elements
}
