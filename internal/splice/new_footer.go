package splice

import (
	"encoding/binary"
	"slices"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/kvschema"
	"terraform.local/sneeze/internal/splice/thrift"
)

func (w *rewriter) writeFooter(recipe schema.Recipe, stamp string) error {
	groups, size := make([]thrift.Value, len(w.chunks)), 0
	for i := range groups {
		groups[i] = w.rowGroup(i)
		if size += len(groups[i].Raw); size > MaxFooterSize {
			return footerTooLarge()
		}
	}
	footer := slices.Clone(w.file.footer)
	footer.Set(fileSchema, w.elements)
	footer.Set(fileRows, thrift.NewI64(w.file.Rows))
	footer.Set(fileRowGroups, thrift.NewList(thrift.Record, groups))
	pairs := withProvenance(footer, w.file.keyValues(recipe), w.file.provenanceAfter(recipe, w.result.Nulled))
	footer.Set(fileKeyValues, listIfAny(stamped(footer, pairs, stamp)))
	replace(&footer, fileColumnOrders, thrift.List, w.columnOrders())
	raw := footer.Encode().Raw
	if len(raw) > MaxFooterSize {
		return footerTooLarge()
	}
	return w.out.write(append(binary.LittleEndian.AppendUint32(raw, uint32(len(raw))), magic...))
}

func footerTooLarge() error {
	return unreadable("its new footer would be over the limit of %d bytes; write it again with fewer row groups", MaxFooterSize)
}

// replace changes or removes a field only if it is there, and with the format's own type: vendors reuse ids.
func replace(s *thrift.Struct, id int16, t thrift.Type, v thrift.Value) {
	if s.Get(id, t).Present() {
		s.Set(id, v)
	}
}

func (w *rewriter) rowGroup(g int) thrift.Value {
	placed, chunks := w.chunks[g], make([]thrift.Value, len(w.leaves))
	var size, stored int64
	for i := range placed {
		chunk, meta := placed[i].describe(w.leaves[i])
		chunks[i], size, stored = chunk.Encode(), size+meta.Int64(metaSize, 0), stored+placed[i].length
	}
	group := w.file.groups[g].stored.Struct()
	group.Set(groupChunks, thrift.NewList(thrift.Record, chunks))
	group.Set(groupSize, thrift.NewI64(size))
	replace(&group, groupSorting, thrift.List, w.sorting(group.Get(groupSorting, thrift.List)))
	replace(&group, groupOffset, thrift.I64, thrift.NewI64(placed[0].start))
	replace(&group, groupStored, thrift.I64, thrift.NewI64(stored))
	replace(&group, groupOrdinal, thrift.I16, thrift.Value{Type: thrift.I16, Raw: thrift.NewI32(int32(int16(g))).Raw})
	return group.Encode()
}

func (p *placed) describe(l *leaf) (chunk, meta thrift.Struct) {
	if p.old == nil {
		meta = p.meta.Struct()
	} else {
		chunk, meta = p.old.stored.Struct(), p.movedMeta(l)
	}
	chunk.Set(chunkOffset, thrift.NewI64(0)) // It is deprecated, since writers disagreed on what it points at.
	if p.old != nil && p.old.trailer > 0 {
		chunk.Set(chunkOffset, thrift.NewI64(p.end()))
	}
	chunk.Set(chunkMeta, meta.Encode())
	point(&chunk, chunkOffsetIndex, chunkOffsetIndexLength, p.offsetIndex)
	if p.offsetIndex.length > 0 {
		point(&chunk, chunkColumnIndex, chunkColumnIndexLength, p.columnIndex)
	} else { // A column index means nothing alone.
		point(&chunk, chunkColumnIndex, chunkColumnIndexLength, span{})
	}
	return chunk, meta
}

func (p *placed) movedMeta(l *leaf) thrift.Struct {
	meta := p.old.meta()
	meta.Set(metaPath, encodePath(l.node))
	meta.Set(metaStored, thrift.NewI64(p.length))
	meta.Set(metaSize, thrift.NewI64(p.old.size))
	replace(&meta, metaStatistics, thrift.Record, p.old.statistics)
	meta.Set(metaDataPage, thrift.NewI64(meta.Int64(metaDataPage, 0)-p.old.start+p.start))
	for _, id := range []int16{metaDictionaryPage, metaIndexPage} {
		if !p.shift(&meta, id) {
			replace(&meta, id, thrift.I64, thrift.Value{})
		}
	}
	point(&meta, metaBloom, metaBloomLength, p.bloom)
	return meta
}

// point sets a pair of fields to a range, or removes them if it is empty.
func point(s *thrift.Struct, offset, length int16, to span) {
	if to.length == 0 {
		replace(s, offset, thrift.I64, thrift.Value{})
		replace(s, length, thrift.I32, thrift.Value{})
		return
	}
	s.Set(offset, thrift.NewI64(to.start))
	s.Set(length, thrift.NewI32(to.length))
}

// sorting ends at the first key that is not copied, since the later ones are in order only within it.
func (w *rewriter) sorting(old thrift.Value) thrift.Value {
	var keys []thrift.Value
	for _, item := range old.Items() {
		key := item.Struct()
		i := slices.IndexFunc(w.leaves, func(l *leaf) bool { return l.action == copied && l.source[0].index == key.Int32(sortingLeaf, -1) })
		if i < 0 || len(keys) == len(w.leaves) {
			break
		}
		key.Set(sortingLeaf, thrift.NewI32(i))
		keys = append(keys, key.Encode())
	}
	return listIfAny(keys)
}

func listIfAny(items []thrift.Value) thrift.Value {
	if len(items) == 0 {
		return thrift.Value{}
	}
	return thrift.NewList(thrift.Record, items)
}

// columnOrders is for a file that has them. Adding them to another would vouch for statistics of unknown order.
func (w *rewriter) columnOrders() thrift.Value {
	stored := w.file.footer.Get(fileColumnOrders, thrift.List)
	if stored.Len() != len(w.file.leaves) {
		return thrift.Value{}
	}
	var old, orders []thrift.Value
	for _, order := range stored.Items() {
		old = append(old, order.Struct().Encode())
	}
	for _, l := range w.leaves {
		if l.action == copied {
			orders = append(orders, old[l.source[0].index])
		} else {
			orders = append(orders, union(orderOfType, nil))
		}
	}
	return listIfAny(orders)
}

// keyValues gives the pairs that still hold after a recipe, without sneeze's own.
func (f *File) keyValues(recipe schema.Recipe) []thrift.Value {
	var pairs []thrift.Value
	for _, item := range f.footer.Get(fileKeyValues, thrift.List).Items() {
		pair := item.Struct()
		key := pair.Text(pairKey)
		value, keep := kvschema.Update(key, pair.Text(pairValue), f.Fields, recipe)
		if keep && key != StampKey && key != ProvenanceKey {
			replace(&pair, pairValue, thrift.Binary, thrift.NewBinary(value))
			pairs = append(pairs, pair.Encode())
		}
	}
	return pairs
}
