package splice

import (
	"bytes"
	"context"
	"slices"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/splice/page"
)

const (
	// A chunk's pages wait for its dictionary, and for the chunks before it. heldBytes bounds those of one evaluation.
	heldBytes = 8 << 20
	// Texts are stored plainly once their dictionaries have grown to dictionaryBytes in all.
	dictionaryBytes = 1 << 20
	// entryBytes is what a dictionary's entry costs beside its text.
	entryBytes = 64
)

// writeComputed writes a row group's chunks of one computed field. It evaluates the expression once if the chunks fit in
// memory, and otherwise again for those that did not.
func (w *rewriter) writeComputed(ctx context.Context, c *computation, group *rowGroup) (chunks []placed, err error) {
	var outcome outcomeOfRows
	for len(chunks) < len(c.leaves) {
		outcome = outcomeOfRows{}
		written, err := w.writePass(ctx, c, group, c.leaves[len(chunks):], &outcome)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, written...)
	}
	w.result.addNulled(c.at, outcome.nulled)
	return chunks, nil
}

// writePass writes the first of some leaves, and as many of the next as it can hold.
func (w *rewriter) writePass(
	ctx context.Context,
	c *computation,
	group *rowGroup,
	leaves []*leaf,
	outcome *outcomeOfRows,
) ([]placed, error) {
	held := heldBytes
	if len(leaves) == 1 {
		held /= 4
	}
	e, err := w.file.evaluate(ctx, c, group, held+2*dictionaryBytes, outcome)
	if err != nil {
		return nil, err
	}
	defer e.close()
	p := pass{limit: held}
	codec := group.codec()
	for _, l := range leaves {
		p.encoders = append(p.encoders, newEncoder(l, codec, dictionaryBytes/len(leaves)))
	}
	if p.chunk, err = w.newChunk(leaves[0], codec); err != nil {
		return nil, err
	}
	err = e.run(ctx, func(b batch) error {
		if outcome.failure.Count > 0 {
			return errRefused
		}
		return p.add(b)
	})
	var chunks []placed
	for i := 0; err == nil && i < len(p.encoders); i++ {
		encoder := p.encoders[i]
		if i > 0 {
			p.chunk, err = w.newChunk(encoder.leaf, codec)
		}
		if err == nil {
			err = encoder.finish(p.chunk)
			chunks = append(chunks, p.chunk.finish(encoder.values, &encoder.bounds))
		}
	}
	return chunks, err
}

// pass is one evaluation's encoders. The first one's chunk is being written.
type pass struct {
	encoders []*encoder
	chunk    *newChunk
	limit    int
	shredder shredder
}

func (p *pass) add(b batch) error {
	held := 0
	for i, e := range p.encoders {
		if i > 0 && held+e.held > p.limit {
			p.encoders = slices.Delete(p.encoders, i, len(p.encoders))
			break
		}
		p.shredder.shred(e.leaf, b, 0, len(b.levels))
		if err := e.add(&p.shredder); err != nil {
			return err
		}
		held += e.held
	}
	first := p.encoders[0]
	if first.held > p.limit/2 {
		if err := first.endDictionary(); err != nil {
			return err
		}
	}
	return first.writeReady(p.chunk)
}

// encoder makes the pages of one computed leaf.
type encoder struct {
	leaf    *leaf
	builder page.Builder
	bounds  page.Bounds
	values  int64 // Nulls aside.

	pages []page.Encoded // Finished, and not yet written.
	held  int            // Their bytes.

	// places finds a text in the dictionary. It is nil once that has ended, and for other types.
	places  map[string]uint32
	texts   [][]byte
	room    int
	indices []uint32
}

func newEncoder(l *leaf, codec page.Codec, room int) *encoder {
	e := &encoder{leaf: l, room: room}
	e.builder.Reset(l.node.column, codec, 1)
	if l.node.column.Physical == page.ByteArray {
		// A first entry gives a dictionary to a chunk of nulls too.
		e.places, e.texts = map[string]uint32{"": 0}, [][]byte{{}}
	}
	return e
}

func (e *encoder) add(s *shredder) error {
	e.builder.AddLevels(s.rep, s.def)
	e.values += int64(len(s.places))
	if e.places == nil {
		e.bounds.Add(s.values)
		e.builder.AddValues(s.values)
	} else {
		e.addTexts(s.values.Bytes)
	}
	switch {
	case e.places != nil && e.room < 0:
		return e.endDictionary()
	case e.builder.Full():
		return e.flush()
	}
	return nil
}

// addTexts takes only new entries into the bounds, and the first one if a row holds it.
func (e *encoder) addTexts(texts [][]byte) {
	before := len(e.texts)
	for i := range page.Resize(&e.indices, len(texts)) {
		if i > 0 && bytes.Equal(texts[i], texts[i-1]) {
			e.indices[i] = e.indices[i-1]
			continue
		}
		place, known := e.places[string(texts[i])]
		if !known {
			place = uint32(len(e.texts))
			e.places[string(texts[i])] = place
			e.texts = append(e.texts, bytes.Clone(texts[i]))
			e.room -= len(texts[i]) + entryBytes
		}
		e.indices[i] = place
	}
	e.builder.AddIndices(e.indices)
	e.bounds.Add(convert.Values{Bytes: e.texts[before:]})
	if slices.Contains(e.indices, 0) {
		e.bounds.Add(convert.Values{Bytes: e.texts[:1]})
	}
}

func (e *encoder) flush() error {
	if e.builder.Empty() {
		return nil
	}
	e.builder.SetDictionaryEntries(len(e.texts))
	p, err := e.builder.Flush(e.places != nil)
	if err == nil {
		e.pages, e.held = append(e.pages, p), e.held+len(p.Bytes)
	}
	return err
}

// endDictionary puts the dictionary before the pages that use it. Later pages are plain.
func (e *encoder) endDictionary() error {
	if e.places == nil {
		return nil
	}
	if err := e.flush(); err != nil {
		return err
	}
	p, err := e.builder.Dictionary(convert.Values{Bytes: e.texts}, len(e.texts))
	if err == nil {
		e.pages, e.held = slices.Insert(e.pages, 0, p), e.held+len(p.Bytes)
		e.places, e.texts = nil, nil
	}
	return err
}

// writeReady writes the finished pages, unless they wait for the dictionary.
func (e *encoder) writeReady(c *newChunk) error {
	for e.places == nil && len(e.pages) > 0 {
		p := e.pages[0]
		e.pages, e.held = slices.Delete(e.pages, 0, 1), e.held-len(p.Bytes)
		if err := c.addOwn(p, nil); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) finish(c *newChunk) error {
	if err := e.endDictionary(); err != nil {
		return err
	}
	if err := e.flush(); err != nil {
		return err
	}
	return e.writeReady(c)
}
