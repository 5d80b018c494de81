package splice

import (
	"slices"
	"unicode/utf8"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/expr"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
)

// cursorWindow is how much of a chunk a cursor reads at once.
const cursorWindow = 1 << 20

// cursor reads one chunk from start to end, so that several can be read in step.
type cursor struct {
	column     page.Column
	codec      page.Codec
	levelsOnly bool
	pages      *page.Reader
	window     *page.Buffer

	decoder page.Decoder
	body    *page.Buffer
	// left counts the entries that have not been read: in the chunk, and in the open page.
	left       int64
	leftInPage int

	dictionary convert.Values
	entries    int // Of the dictionary.
	longest    int // Of its texts.
	rep, def   [batchSize]uint32
	// ascii is set while no text that has been met needs checking for UTF-8.
	ascii bool
}

func (f *File) newCursor(group *rowGroup, n *node) *cursor {
	c := &group.chunks[n.index]
	window := page.NewBuffer(int(min(c.length, cursorWindow)))
	return &cursor{
		column: *n.column, codec: c.codec, left: c.entries, ascii: true,
		window: window, pages: page.NewReader(f.r, c.start, c.end(), window.Bytes),
	}
}

func (c *cursor) close() {
	c.closePage()
	c.window.Free()
}

func (c *cursor) closePage() {
	c.decoder.Close()
	c.body.Free()
	c.body = nil
}

// available is how many entries the next read may take. It ends the life of the values that have been read.
func (c *cursor) available() (int, error) {
	for c.leftInPage == 0 {
		if c.left == 0 {
			return 0, unreadable("its pages hold fewer rows than its footer says")
		}
		if err := c.nextPage(); err != nil {
			return 0, blame(err)
		}
	}
	// A page bounds the size of its own values, but not of those that it takes from the dictionary.
	return min(c.leftInPage, batchSize, max(taskBytes/max(c.longest, 1), 1)), nil
}

func (c *cursor) nextPage() error {
	c.closePage()
	h, err := c.pages.Header()
	if err != nil {
		return err
	}
	if err := h.CheckLimits(); err != nil {
		return unreadable("%w", err)
	}
	switch {
	case h.IsData() && int64(h.Entries) > c.left:
		return unreadable("its pages hold more values than its footer says")
	case !h.IsData() && (h.Kind != page.Dictionary || c.levelsOnly):
		c.pages.MoveTo(c.pages.Offset() + int64(h.Stored))
		return nil
	}
	c.body = page.NewBuffer(h.Stored)
	if err := c.pages.Fill(c.body.Bytes); err != nil {
		return err
	}
	if err := c.decoder.Open(&c.column, c.codec, h, c.body.Bytes, c.levelsOnly); err != nil {
		return unreadable("%w", err)
	}
	if c.ascii && !c.levelsOnly && !c.decoder.Indexed() {
		c.ascii = c.column.Physical == page.ByteArray && c.decoder.ASCII()
	}
	if h.IsData() {
		c.leftInPage = h.Entries
		return nil
	}
	return c.readDictionary(h.Entries)
}

func (c *cursor) readDictionary(entries int) error {
	if c.entries > 0 {
		return unreadable("a chunk has two dictionaries")
	}
	var batch convert.Values
	for c.entries < entries {
		n := min(entries-c.entries, batchSize)
		if err := c.decoder.Values(n, &batch); err != nil {
			return unreadable("%w", err)
		}
		page.Keep(&c.dictionary, batch, entries)
		c.entries += n
	}
	for _, text := range c.dictionary.Bytes {
		c.longest = max(c.longest, len(text))
	}
	return nil
}

// levels reads those of the next entries, of which so many must be available.
func (c *cursor) levels(n int) (rep, def []uint32, err error) {
	c.left, c.leftInPage = c.left-int64(n), c.leftInPage-n
	if err := c.decoder.Levels(c.rep[:n], c.def[:n]); err != nil {
		return nil, nil, unreadable("%w", err)
	}
	return c.rep[:n], c.def[:n], nil
}

// input feeds one of an expression's inputs.
type input interface {
	available() (int, error)
	load(rows int, into *expr.Vector) error
	close()
}

// storedInput is a scalar that lies in no array or map, and so has one entry for each row.
type storedInput struct {
	*cursor
	caster       *convert.Caster
	asStored     bool // The caster would change nothing, and refuse only text that is not UTF-8.
	indices      []uint32
	stored, cast convert.Values
}

// readAs gives the type in which an input's values are loaded. Readers do not hold a stored text to its column's length.
func readAs(t schema.Type) schema.Type {
	if t.Text() {
		return schema.Type{Kind: schema.String}
	}
	return t
}

func (f *File) newStoredInput(group *rowGroup, n *node, in schema.Input) (input, error) {
	from := n.column.Type
	if from.Kind == schema.Binary && in.Type.Text() || from.AnnotatedBytes() && in.Type.Kind == schema.Binary {
		from = readAs(in.Type)
	}
	caster, err := convert.New(from, readAs(in.Type))
	if err != nil {
		return nil, misfit(in.Path, err.Error())
	}
	caster.UseCalendars(convert.Calendars{OldFrom: group.calendar.ofCast(n.column, in.Type).OldFrom})
	s := &storedInput{cursor: f.newCursor(group, n), caster: caster}
	s.column.Type = from
	s.asStored = from.Equal(readAs(in.Type)) && (from.Text() || from.Kind == schema.Double || from.Kind == schema.BigInt)
	return s, nil
}

func (s *storedInput) load(rows int, into *expr.Vector) error {
	_, def, err := s.levels(rows)
	if err != nil {
		return err
	}
	if err := s.values(page.Count(def, s.column.MaxDef)); err != nil {
		return err
	}
	invalid := func(text []byte) bool { return !utf8.Valid(text) }
	if s.asStored && (s.ascii || !slices.ContainsFunc(s.stored.Bytes, invalid)) {
		into.Load(def, s.column.MaxDef, s.stored, nil)
		return nil
	}
	failures := s.caster.Cast(s.stored, &s.cast)
	into.Load(def, s.column.MaxDef, s.cast, failures)
	return nil
}

func (s *storedInput) values(n int) error {
	if n == 0 || !s.decoder.Indexed() {
		if err := s.decoder.Values(n, &s.stored); err != nil {
			return unreadable("%w", err)
		}
		return nil
	}
	if err := s.decoder.Indices(page.Resize(&s.indices, n)); err != nil {
		return unreadable("%w", err)
	}
	if int(slices.Max(s.indices)) >= s.entries {
		return unreadable("a page refers to an entry that its dictionary lacks")
	}
	page.Pick(s.dictionary, s.indices, &s.stored)
	return nil
}

// constantInput is a partition key, or a field that the file lacks.
type constantInput struct {
	values   convert.Values
	failures []convert.Failure
	zeros    [batchSize]uint32
	present  uint32 // The level at which a row has a value: 0 for all, or 1 for none.
}

func newConstantInput(in schema.Input) input {
	c := &constantInput{present: 1}
	if in.Value == nil {
		return c
	}
	c.present = 0
	value, err := convert.Parse(*in.Value, readAs(in.Type))
	page.Pick(value, c.zeros[:], &c.values)
	for i := 0; err != nil && i < batchSize; i++ {
		c.failures = append(c.failures, convert.Failure{Index: i})
	}
	return c
}

func (c *constantInput) available() (int, error) { return batchSize, nil }
func (c *constantInput) close()                  {}

func (c *constantInput) load(rows int, into *expr.Vector) error {
	into.Load(c.zeros[:rows], c.present, c.values, c.failures)
	return nil
}

// rowLevels gives the definition level with which each row begins in a leaf.
type rowLevels struct {
	*cursor
	ahead []uint32
}

func (r *rowLevels) next(into []uint32) error {
	for len(r.ahead) < len(into) {
		n, err := r.available()
		if err != nil {
			return err
		}
		rep, def, err := r.levels(n)
		if err != nil {
			return err
		}
		for i, level := range def {
			if rep[i] == 0 {
				r.ahead = append(r.ahead, level)
			}
		}
	}
	r.ahead = slices.Delete(r.ahead, 0, copy(into, r.ahead))
	return nil
}
