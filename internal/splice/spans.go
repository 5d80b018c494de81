package splice

import (
	"cmp"
	"slices"

	"terraform.local/sneeze/internal/splice/page"
)

// measureChunks walks the pages of files by parquet-mr before 1.2.9, which left a dictionary's header out of the length.
func (f *File) measureChunks() error {
	if !f.writer.before("parquet-mr", 1, 2, 9) {
		return nil
	}
	window := page.NewBuffer(minWindow)
	defer window.Free()
	pages := page.NewReader(f.r, 0, f.dataEnd, window.Bytes)
	for _, group := range f.groups {
		for i := range group.chunks {
			if err := group.chunks[i].measure(pages); err != nil {
				return blame(err)
			}
		}
	}
	return nil
}

func (c *chunk) measure(pages *page.Reader) error {
	pages.MoveTo(c.start)
	var saved int64 // By compression.
	for left := c.entries; left > 0; {
		h, err := pages.Header()
		if err != nil {
			return err
		}
		saved += int64(h.Size - h.Stored)
		if h.IsData() {
			left -= int64(h.Entries)
		}
		pages.MoveTo(pages.Offset() + int64(h.Stored))
	}
	c.length = pages.Offset() - c.start
	c.size = c.length + saved
	return nil
}

// checkApart makes sure that copying one chunk cannot carry along part of a dropped one.
func (f *File) checkApart() error {
	spans := make([]span, 0, len(f.groups)*len(f.leaves))
	for _, group := range f.groups {
		for _, c := range group.chunks {
			spans = append(spans, c.span)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(spans); i++ {
		if spans[i].start < spans[i-1].end() {
			return unreadable("two column chunks overlap at byte %d", spans[i].start)
		}
	}
	f.spans = spans
	return nil
}

// beside reports whether a range lies in the file's data and in none of its chunks.
func (f *File) beside(s span) bool {
	i, _ := slices.BinarySearchFunc(f.spans, s.start+1, func(c span, at int64) int { return cmp.Compare(c.end(), at) })
	return f.holds(s) && (i == len(f.spans) || s.end() <= f.spans[i].start)
}

// findTrailers recognises the copy of its metadata that older Arrow writers put after each chunk. Carrying that along
// keeps neighbours in one range. Any other gap may hold another column's values, and is never copied.
func (f *File) findTrailers() {
	for _, group := range f.groups {
		for i := 1; i < len(group.chunks); i++ {
			c := &group.chunks[i-1]
			gap := span{c.end(), group.chunks[i].start - c.end()}
			if f.beside(gap) && gap.length <= int64(len(c.stored.Raw)) && c.stored.Struct().Int64(chunkOffset, 0) == gap.start {
				c.trailer = gap.length
			}
		}
	}
}
