package splice

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/thrift"
)

// Verify checks, from the two footers, that written is what the recipe makes of this file: it has the new schema, the
// same rows in each row group, copied chunks of the same size and statistics, and no gap before or between chunks.
func (f *File) Verify(recipe schema.Recipe, written *File) error {
	l, err := f.layOut(recipe)
	if err == nil {
		err = l.verify(f, written)
	}
	if err != nil {
		return fmt.Errorf("the new file is not what was meant: %w", err)
	}
	return nil
}

func (l *layout) verify(old, written *File) error {
	if !bytes.Equal(l.elements.Raw, written.footer.Get(fileSchema, thrift.List).Raw) {
		return errors.New("it has another schema")
	}
	if rows := written.footer.Int64(fileRows, 0); rows != old.Rows || len(written.groups) != len(old.groups) {
		return fmt.Errorf("it has %d rows in %d row groups, not %d in %d", rows, len(written.groups), old.Rows, len(old.groups))
	}
	at := int64(len(magic))
	for g, group := range written.groups {
		was := &old.groups[g]
		if group.rows != was.rows {
			return fmt.Errorf("row group %d has %d rows, not %d", g, group.rows, was.rows)
		}
		for i := range group.chunks {
			c := &group.chunks[i]
			if c.start != at || !l.leaves[i].gives(was, c) {
				return fmt.Errorf("column %q of row group %d has another place, size or content", strings.Join(written.leaves[i].path(), "."), g)
			}
			if at = c.end(); l.leaves[i].action == copied {
				at += was.chunks[l.leaves[i].source[0].index].trailer
			}
		}
	}
	return nil
}

// gives reports whether c could be this leaf's chunk for an old row group.
func (l *leaf) gives(was *rowGroup, c *chunk) bool {
	if l.action == computed {
		return c.entries == was.rows || l.node.rep > 0
	}
	if l.action == made && l.within.rep == 0 {
		return c.entries == was.rows
	}
	old := &was.chunks[l.source[0].index]
	switch l.action {
	case made:
		return c.entries <= old.entries
	case cast:
		return c.entries == old.entries
	}
	sameStatistics := bytes.Equal(c.meta().Get(metaStatistics, thrift.Record).Raw, old.statistics.Raw)
	return c.length == old.length && c.entries == old.entries && c.codec == old.codec && sameStatistics
}

// SharesChunks reports whether every chunk that a rewrite seems to have copied from the original has its very bytes.
// It reads those chunks in both files.
func (f *File) SharesChunks(original *File) (bool, error) {
	if !slices.EqualFunc(f.groups, original.groups, func(a, b rowGroup) bool { return a.rows == b.rows }) {
		return false, nil
	}
	for _, n := range f.leaves {
		was := slices.IndexFunc(original.leaves, func(o *node) bool {
			return bytes.Equal(o.element.Raw, n.element.Raw) && slices.Equal(o.path(), n.path())
		})
		if was < 0 {
			continue
		}
		for g, group := range f.groups {
			now, then := &group.chunks[n.index], &original.groups[g].chunks[was]
			if now.length != then.length || !bytes.Equal(now.statistics.Raw, then.statistics.Raw) {
				continue
			}
			nowSum, nowErr := f.checksum(now.span)
			thenSum, thenErr := original.checksum(then.span)
			if err := errors.Join(nowErr, thenErr); err != nil || !bytes.Equal(nowSum, thenSum) {
				return false, err
			}
		}
	}
	return true, nil
}

func (f *File) checksum(s span) ([]byte, error) {
	const window = 8 << 20
	h := sha256.New()
	_, err := io.CopyBuffer(h, io.NewSectionReader(f.r, s.start, s.length), make([]byte, min(s.length, window)))
	return h.Sum(nil), err
}
