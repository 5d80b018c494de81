package splice

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
	"terraform.local/sneeze/internal/vector"
)

const (
	// A new row group is held in memory, and ends at either of these.
	groupBytes    = 32 << 20
	rowsInAGroup  = 1 << 20
	createdBy     = "sneeze version 1.0.0 (build rows)"
	fileVersion   = 1 // The field of FileMetaData.
	sparkVersion  = "org.apache.spark.version"
	encoderMemory = 3 << 19 // The most that an encoder holds beside its finished pages.
)

// Column is a field of a new file.
type Column struct {
	Name string
	ID   int32 // Zero stores none.
	// Type's own Fields are not used.
	Type     schema.Type
	Required bool
	UTC      bool // A timestamp is an instant.
	Parts    []Column
}

// Columns stores fields under their own names, with no ids. Only the keys of maps are required.
func Columns(fields schema.Fields) (columns []Column) {
	for _, f := range fields {
		c := Column{Name: f.Name, Type: f.Type, Parts: Columns(f.Type.Fields)}
		if f.Type.Kind == schema.Map {
			c.Parts[0].Required = true
		}
		columns = append(columns, c)
	}
	return columns
}

func (c Column) draft(at schema.Path) (*draft, error) {
	repetition := optional
	if c.Required {
		repetition = required
	}
	step := schema.Step{Name: c.Name, ID: c.ID, Type: c.Type, UTC: c.UTC}
	if !c.Type.Nested() {
		return newScalar(step, repetition, leaf{action: computed, at: at})
	}
	parts := make([]*draft, len(c.Parts))
	for i, part := range c.Parts {
		var err error
		if parts[i], err = part.draft(at.Child(part.Name)); err != nil {
			return nil, err
		}
	}
	return newNested(step, repetition, parts), nil
}

// RowWriter makes a new file from whole rows. After an error it must not be used again.
type RowWriter struct {
	layout
	out     rewriter
	columns []Column
	routes  [][]int // From the columns down to each leaf.
	codec   page.Codec
	pairs   []thrift.Value

	encoders []*encoder
	shredder shredder
	pending  int64 // Rows of the open row group.
	plain    int   // Their size before encoding.
	groups   []thrift.Value
	rows     int64
}

// onlyWrites is the Sink of a file of which nothing is copied.
type onlyWrites struct{ io.Writer }

func (onlyWrites) CopyRange(int64, int64) error { return errors.ErrUnsupported }

// NewRowWriter starts a file. If like is not nil, the new file is compressed as that one is.
func NewRowWriter(to io.Writer, columns []Column, like *File) (*RowWriter, error) {
	w := &RowWriter{columns: columns, codec: page.Snappy, routes: routesTo(nil, columns)}
	w.out.out.sink = onlyWrites{to}
	root := &draft{element: thrift.Fields{elementName: thrift.NewBinary("schema")}.Struct()}
	for _, c := range columns {
		d, err := c.draft(schema.Path{c.Name})
		if err != nil {
			return nil, err
		}
		root.children = append(root.children, d)
	}
	w.elements = thrift.NewList(thrift.Record, w.flatten(root, nil))
	written, err := parseTree(w.elements)
	if err != nil {
		return nil, err
	}
	for i, l := range w.leaves {
		l.node = written.leaves[i]
	}
	if like != nil {
		w.follow(like)
	}
	return w, w.out.out.write([]byte(magic))
}

// follow also keeps the key by which Spark knows that early dates are in today's calendar. Without it Spark refuses them.
func (w *RowWriter) follow(like *File) {
	if len(like.groups) > 0 {
		w.codec = like.groups[0].codec()
	}
	for _, pair := range like.footer.Get(fileKeyValues, thrift.List).Items() {
		if pair.Struct().Text(pairKey) == sparkVersion && !like.OldCalendar {
			w.pairs = append(w.pairs, pair)
		}
	}
}

func routesTo(at []int, columns []Column) (routes [][]int) {
	for i, c := range columns {
		route := append(slices.Clip(at), i)
		if c.Type.Nested() {
			routes = append(routes, routesTo(route, c.Parts)...)
		} else {
			routes = append(routes, route)
		}
	}
	return routes
}

// Write adds some rows of a batch, which has a vector for each column.
func (w *RowWriter) Write(batch []*vector.Vector, rows []uint32) error {
	if len(rows) == 0 {
		return nil
	}
	for _, l := range w.leaves[len(w.encoders):] {
		w.encoders = append(w.encoders, newEncoder(l, w.codec, dictionaryBytes))
	}
	s := &w.shredder
	for i, route := range w.routes {
		if !s.shredRows(&w.columns[route[0]], batch[route[0]], route[1:], rows) {
			return &ValueError{Path: w.leaves[i].at, Row: w.rows + w.pending + 1, Count: 1, Reason: "is null, and is required"}
		}
		if err := w.encoders[i].add(s); err != nil {
			return err
		}
		w.plain += 16 * len(s.def)
		for _, text := range s.values.Bytes {
			w.plain += len(text)
		}
	}
	w.pending += int64(len(rows))
	if w.pending >= rowsInAGroup || w.encoded() >= groupBytes {
		return w.endGroup()
	}
	return nil
}

func (w *RowWriter) encoded() (bytes int) {
	for _, e := range w.encoders {
		bytes += e.held
	}
	return bytes
}

// Held is about how many bytes of memory the writer has.
func (w *RowWriter) Held() int {
	const ofALeaf = 2 << 10
	return min(2*w.plain, w.encoded()+len(w.leaves)*encoderMemory) + len(w.leaves)*ofALeaf
}

// Rows counts those that have been added.
func (w *RowWriter) Rows() int64 { return w.rows + w.pending }

func (w *RowWriter) endGroup() error {
	if w.pending == 0 {
		return nil
	}
	start, chunks := w.out.out.size, make([]thrift.Value, len(w.encoders))
	var size int64
	for i, e := range w.encoders {
		c, err := w.out.newChunk(e.leaf, w.codec)
		if err == nil {
			err = e.finish(c)
		}
		if err != nil {
			return err
		}
		finished := c.finish(e.values, &e.bounds)
		chunk, _ := finished.describe(e.leaf)
		chunks[i], size = chunk.Encode(), size+c.size
	}
	w.groups = append(w.groups, thrift.Fields{
		groupChunks: thrift.NewList(thrift.Record, chunks), groupSize: thrift.NewI64(size), groupRows: thrift.NewI64(w.pending),
		groupOffset: thrift.NewI64(start), groupStored: thrift.NewI64(w.out.out.size - start),
	}.Encode())
	w.rows += w.pending
	w.encoders, w.pending, w.plain = nil, 0, 0
	return nil
}

// Close ends the file, and stores a stamp in its footer unless that is empty.
func (w *RowWriter) Close(stamp string) error {
	if err := w.endGroup(); err != nil {
		return err
	}
	orders := slices.Repeat([]thrift.Value{union(orderOfType, nil)}, len(w.leaves))
	footer := thrift.Fields{
		fileVersion: thrift.NewI32(1), fileSchema: w.elements, fileRows: thrift.NewI64(w.rows),
		fileRowGroups: thrift.NewList(thrift.Record, w.groups), fileCreatedBy: thrift.NewBinary(createdBy),
		fileColumnOrders: thrift.NewList(thrift.Record, orders),
	}.Struct()
	footer.Set(fileKeyValues, listIfAny(stamped(footer, w.pairs, stamp)))
	raw := footer.Encode().Raw
	if len(raw) > MaxFooterSize {
		return footerTooLarge()
	}
	return w.out.out.write(append(binary.LittleEndian.AppendUint32(raw, uint32(len(raw))), magic...))
}

// shredRows gives the entries of the leaf that a route leads to. It is false if a required field is null.
func (s *shredder) shredRows(c *Column, v *vector.Vector, route []int, rows []uint32) bool {
	s.rep, s.def, s.places = s.rep[:0], s.def[:0], s.places[:0]
	if len(route) == 0 && !slices.Contains(v.Nulls, true) {
		level := uint32(1)
		if c.Required {
			level = 0
		}
		for i := range page.Resize(&s.def, len(rows)) {
			s.def[i] = level
		}
		s.places = append(s.places, rows...)
	} else {
		for _, row := range rows {
			if !s.addRow(c, v, route, int(row), entry{}) {
				return false
			}
		}
	}
	for _, part := range route {
		v = v.Parts[part]
	}
	page.Pick(v.Values, s.places, &s.values)
	return true
}

func (s *shredder) addRow(c *Column, v *vector.Vector, route []int, row int, e entry) bool {
	null := v.Nulls[row]
	if !null && !c.Required {
		e.def++
	}
	switch {
	case null && c.Required:
		return false
	case null:
	case len(route) == 0:
		s.places = append(s.places, uint32(row))
	case c.Type.Kind == schema.Struct:
		return s.addRow(&c.Parts[route[0]], v.Parts[route[0]], route[1:], row, e)
	default:
		start, end := v.Span(row)
		if start == end {
			break
		}
		e.def, e.depth = e.def+1, e.depth+1
		for at := start; at < end; at++ {
			if !s.addRow(&c.Parts[route[0]], v.Parts[route[0]], route[1:], at, e) {
				return false
			}
			e.rep = e.depth
		}
		return true
	}
	s.rep, s.def = append(s.rep, e.rep), append(s.def, e.def)
	return true
}
