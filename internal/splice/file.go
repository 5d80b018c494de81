package splice

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// File is a Parquet file whose footer has been read. It never changes, and is safe for concurrent use.
type File struct {
	Summary
	*tree
	Size     int64 // In bytes.
	r        io.ReaderAt
	dataEnd  int64 // Where the footer starts.
	footer   thrift.Struct
	writer   writer
	calendar calendar
	groups   []rowGroup // Those that have rows.
	spans    []span     // Of their chunks, in the file's order.

	provenance provenances
}

type rowGroup struct {
	stored   thrift.Value
	rows     int64
	chunks   []chunk
	calendar calendar // Its file's.
}

// chunk is one leaf's part of a row group.
type chunk struct {
	stored thrift.Value
	span
	entries int64 // Values, nulls included.
	size    int64 // Before compression.
	codec   page.Codec
	trailer int64 // The length of a copy of its metadata that follows it.
	// statistics are the stored ones, without what is known to be false. Corrected means that something was.
	statistics thrift.Value
	corrected  bool
	// fileStart is where its own file starts in a joined one. Its offset index counts from there.
	fileStart int64
}

func (c *chunk) meta() thrift.Struct { return c.stored.Struct().Child(chunkMeta) }

// span is a range of a file.
type span struct{ start, length int64 }

func (s span) end() int64 { return s.start + s.length }

// holds reports whether a range lies between the leading magic and the footer.
func (f *File) holds(s span) bool {
	return s.start >= int64(len(magic)) && s.length > 0 && s.start < f.dataEnd && s.length <= f.dataEnd-s.start
}

// Open reads and checks a file's whole footer. The File goes on using r, from several goroutines.
func Open(r io.ReaderAt, size int64) (*File, error) { return new(Inspector).Open(r, size) }

// parsedSchema is a stored schema with all that follows from it alone. It never changes.
type parsedSchema struct {
	stored  []byte
	tree    *tree
	summary Summary
}

// parseSchema parses a schema once for a run of files that have it.
func (in *Inspector) parseSchema(elements thrift.Value) (*parsedSchema, error) {
	if last := in.lastSchema.Load(); last != nil && bytes.Equal(last.stored, elements.Raw) {
		return last, nil
	}
	elements.Raw = bytes.Clone(elements.Raw) // Or the whole footer would stay in memory.
	t, err := parseTree(elements)
	if err != nil {
		return nil, err
	}
	parsed := &parsedSchema{stored: elements.Raw, tree: t, summary: t.summary(sha256.Sum256(elements.Raw))}
	in.lastSchema.Store(parsed)
	return parsed, nil
}

// Open is the package's Open, and is faster for many files of one schema.
func (in *Inspector) Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{r: r, Size: size}
	var digest uint64
	err := withFooter(r, size, minTail, func(raw []byte) (err error) {
		digest = digestOf(raw)
		f.dataEnd = size - trailerSize - int64(len(raw))
		f.footer, err = parseFooter(bytes.Clone(raw))
		return err
	})
	if err != nil {
		return nil, err
	}
	parsed, err := in.parseSchema(f.footer.Get(fileSchema, thrift.List))
	if err != nil {
		return nil, err
	}
	f.tree, f.Summary = parsed.tree, parsed.summary
	f.Rows, f.Stamp, f.FooterDigest = rowsOf(f.footer), stampOf(f.footer), digest
	f.writer, f.calendar = writerOf(f.footer), calendarOf(f.footer)
	f.noteCalendar(f.calendar)
	f.provenance = provenanceOf(f.footer)
	f.noteComputed(f.provenance)
	for _, step := range []func() error{f.readGroups, f.measureChunks, f.checkApart} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	f.findTrailers()
	return f, nil
}

func (f *File) readGroups() error {
	groups := f.footer.Get(fileRowGroups, thrift.List)
	if n := groups.Len() * max(len(f.leaves), 1); n > MaxChunks {
		return unreadable("it has %d column chunks, which is over the limit of %d; write it again with fewer row groups", n, MaxChunks)
	}
	for i, stored := range groups.Items() {
		group, err := f.readGroup(stored)
		if err != nil {
			return fmt.Errorf("row group %d: %w", i, err)
		}
		if group.rows > 0 {
			f.groups = append(f.groups, group)
		}
	}
	if claimed := f.footer.Int64(fileRows, 0); claimed > 0 && len(f.groups) == 0 {
		return unreadable("it claims %d rows, but no row group holds any", claimed)
	}
	return nil
}

func (f *File) readGroup(stored thrift.Value) (rowGroup, error) {
	fields := stored.Struct()
	group, chunks := rowGroup{stored: stored, rows: fields.Int64(groupRows, -1), calendar: f.calendar}, fields.Get(groupChunks, thrift.List)
	if group.rows < 0 || group.rows > MaxRowGroupRows {
		return group, unreadable("its count of rows is missing, or over the limit of %d", int64(MaxRowGroupRows))
	}
	if chunks.Len() != len(f.leaves) && (group.rows > 0 || chunks.Len() > 0) {
		return group, unreadable("it has %d column chunks for %d columns", chunks.Len(), len(f.leaves))
	}
	group.chunks = make([]chunk, chunks.Len())
	for i, item := range chunks.Items() {
		var err error
		if group.chunks[i], err = f.readChunk(item, f.leaves[i], group.rows); err != nil {
			return group, fmt.Errorf("column %q: %w", strings.Join(f.leaves[i].path(), "."), err)
		}
	}
	return group, nil
}

func (f *File) readChunk(stored thrift.Value, leaf *node, rows int64) (chunk, error) {
	fields := stored.Struct()
	meta := fields.Child(chunkMeta)
	c := chunk{
		stored: stored, span: span{meta.Int64(metaDataPage, 0), meta.Int64(metaStored, 0)},
		entries: meta.Int64(metaEntries, -1), size: meta.Int64(metaSize, 0), codec: page.Codec(meta.Int32(metaCodec, -1)),
	}
	c.statistics, c.corrected = f.writer.correct(meta.Get(metaStatistics, thrift.Record), leaf, c.entries)
	if dictionary := meta.Int64(metaDictionaryPage, 0); dictionary > 0 && dictionary < c.start {
		c.start = dictionary
	}
	switch {
	case fields.Get(chunkCrypto, thrift.Record).Present():
		return c, errEncrypted
	case fields.Text(chunkPath) != "":
		return c, unreadable("its values are in another file, as those of a _metadata summary are")
	case rows == 0 && c.entries == 0:
	case rows == 0 || c.entries < rows:
		return c, unreadable("it has %d values for %d rows", c.entries, rows)
	case meta.Int32(metaPhysical, -1) != int(leaf.column.Physical) || !leaf.isAt(meta.Get(metaPath, thrift.List)):
		return c, unreadable("its chunk has another type or name than the schema gives")
	case !f.holds(c.span):
		return c, unreadable("its chunk lies outside the file's data")
	}
	return c, nil
}

// isAt checks the path that a chunk repeats. Some readers go by that and others by position, so they must agree.
func (n *node) isAt(stored thrift.Value) bool {
	var joined []byte
	for _, name := range stored.Items() {
		joined = append(append(joined, '.'), name.Bytes()...)
	}
	return joined != nil && strings.EqualFold(string(joined[1:]), strings.Join(n.path(), "."))
}
