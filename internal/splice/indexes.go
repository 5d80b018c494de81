package splice

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// indexWindow is also the limit on one chunk's offset index, which is some 100,000 pages.
const indexWindow = 2 << 20

// writeIndexes carries over the bloom filters and page indexes of copied chunks. Readers can do without them, so one
// that is damaged is left out.
func (w *rewriter) writeIndexes(ctx context.Context) error {
	x := indexWriter{rewriter: w}
	defer x.close()
	x.paged = len(w.file.groups) > 0 && slices.ContainsFunc(w.file.groups[0].chunks, func(c chunk) bool {
		return c.index(chunkOffsetIndex, chunkOffsetIndexLength).length > 0
	})
	for _, write := range []func(context.Context, *placed) error{x.bloom, x.columnIndex, x.offsetIndex} {
		x.close()
		for _, chunks := range w.chunks {
			for i := range chunks {
				if err := write(ctx, &chunks[i]); err != nil && !errors.Is(err, page.ErrCorrupt) {
					return err
				}
			}
		}
	}
	return ctx.Err()
}

type indexWriter struct {
	*rewriter
	memory share
	window *page.Buffer
	reader *page.Reader
	paged  bool // The old file has offset indexes.
}

// read parses the struct at an offset, through a window of the given size.
func (x *indexWriter) read(ctx context.Context, offset int64, window int) (_ thrift.Struct, err error) {
	if x.reader == nil {
		window = int(min(int64(window), x.file.dataEnd))
		if x.memory, err = windowMemory.take(ctx, window); err != nil {
			return nil, err
		}
		x.window = page.NewBuffer(window)
		x.reader = page.NewReader(x.file.r, offset, x.file.dataEnd, x.window.Bytes)
	}
	x.reader.MoveTo(offset)
	return x.reader.Struct()
}

func (x *indexWriter) close() {
	x.window.Free()
	x.memory.release()
	x.window, x.reader = nil, nil
}

// carry copies a range that lies beside the chunks, and returns its new place.
func (x *indexWriter) carry(s span) (span, error) {
	if !x.file.beside(s) {
		return span{}, nil
	}
	at := x.out.size
	return span{at, s.length}, x.out.copy(s)
}

func (x *indexWriter) bloom(ctx context.Context, p *placed) (err error) {
	if p.old == nil {
		return nil
	}
	meta := p.old.meta()
	s := span{meta.Int64(metaBloom, 0), int64(meta.Int32(metaBloomLength, 0))}
	if s.length == 0 && x.file.beside(span{s.start, 1}) {
		const headerRoom = 256
		header, err := x.read(ctx, s.start, headerRoom)
		if err != nil || header.Int32(bloomSize, 0) <= 0 {
			return err
		}
		s.length = x.reader.Offset() - s.start + int64(header.Int32(bloomSize, 0))
	}
	p.bloom, err = x.carry(s)
	return err
}

func (c *chunk) index(offset, length int16) span {
	fields := c.stored.Struct()
	return span{fields.Int64(offset, 0), int64(fields.Int32(length, 0))}
}

func (x *indexWriter) columnIndex(_ context.Context, p *placed) (err error) {
	if p.old != nil && !p.old.corrected { // The same code made the statistics of its pages.
		p.columnIndex, err = x.carry(p.old.index(chunkColumnIndex, chunkColumnIndexLength))
	}
	return err
}

// offsetIndex gives new chunks one too where the file has them, since some readers want all or none.
func (x *indexWriter) offsetIndex(ctx context.Context, p *placed) (err error) {
	index := p.locations
	if p.old != nil {
		index, err = x.shifted(ctx, p)
	} else if !x.paged {
		return nil
	}
	if err != nil || !index.Present() {
		return err
	}
	p.offsetIndex = span{x.out.size, int64(len(index.Raw))}
	return x.out.write(index.Raw)
}

// shifted is a copied chunk's offset index, which counts from the start of the file.
func (x *indexWriter) shifted(ctx context.Context, p *placed) (thrift.Value, error) {
	s := p.old.index(chunkOffsetIndex, chunkOffsetIndexLength)
	if !x.file.beside(s) {
		return thrift.Value{}, nil
	}
	index, err := x.read(ctx, s.start, indexWindow)
	if err != nil {
		return thrift.Value{}, err
	}
	var locations []thrift.Value
	for _, item := range index.Get(indexLocations, thrift.List).Items() {
		location := item.Struct()
		location.Set(locationOffset, thrift.NewI64(location.Int64(locationOffset, 0)+p.old.fileStart))
		if !p.shift(&location, locationOffset) {
			return thrift.Value{}, nil
		}
		locations = append(locations, location.Encode())
	}
	if len(locations) == 0 {
		return thrift.Value{}, nil
	}
	index.Set(indexLocations, thrift.NewList(thrift.Record, locations))
	return index.Encode(), nil
}

// shift moves an offset into a copied chunk along with it, and reports whether it was one.
func (p *placed) shift(s *thrift.Struct, id int16) bool {
	offset := s.Int64(id, 0)
	if offset < p.old.start || offset >= p.old.end() {
		return false
	}
	s.Set(id, thrift.NewI64(offset-p.old.start+p.start))
	return true
}
