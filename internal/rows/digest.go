package rows

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"terraform.local/sneeze/internal/vector"
)

// digest stands for the values of some columns of a row. It has 128 bits, under seeds that each process draws afresh, so
// no data can be made to collide and none is ever stored.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// add makes a digest of rows in no order.
func (d *digest) add(other digest) { d[0], d[1] = d[0]+other[0], d[1]+other[1] }

// hasher keeps a buffer, so each goroutine needs its own.
type hasher struct{ encoded []byte }

func (h *hasher) values(columns []*vector.Vector, row int) digest {
	h.encoded = h.encoded[:0]
	for _, v := range columns {
		h.encoded = v.AppendEncoded(h.encoded, row)
	}
	return h.digest()
}

func (h *hasher) key(columns []*vector.Vector, row int) digest {
	h.encoded = h.encoded[:0]
	for _, v := range columns {
		h.encoded = v.AppendKey(h.encoded, row)
	}
	return h.digest()
}

func (h *hasher) digest() digest {
	return digest{maphash.Bytes(seeds[0], h.encoded), maphash.Bytes(seeds[1], h.encoded)}
}

// keyIndex finds a declared row by its key.
type keyIndex struct {
	rows map[digest]uint32
	// hints has a bit set for each key. It fits a processor's cache where rows does not, and turns most other keys away.
	hints bitset
}

func newKeyIndex(keys int) keyIndex {
	const keysOfAWord = 4
	return keyIndex{rows: make(map[digest]uint32, keys), hints: make(bitset, keys/keysOfAWord+1)}
}

func (x *keyIndex) hint(key digest) int64 {
	bit, _ := bits.Mul64(key[0], uint64(len(x.hints))*64)
	return int64(bit)
}

func (x *keyIndex) add(key digest, row uint32) {
	x.rows[key] = row
	x.hints.add(x.hint(key))
}

func (x *keyIndex) find(key digest) (row uint32, found bool) {
	if x.hints.has(x.hint(key)) {
		row, found = x.rows[key]
	}
	return row, found
}

// KeySet is the keys of one load, to be held against another's.
type KeySet []uint64

// KeySet is empty if the load has no key columns.
func (l *Load) KeySet() KeySet {
	var columns digest
	for _, name := range l.fieldsAt(l.keys).Names() {
		columns[0] += maphash.String(seeds[0], name)
	}
	set := make(KeySet, 0, len(l.index.rows))
	for key := range l.index.rows {
		set = append(set, key[0]+columns[0])
	}
	slices.Sort(set)
	return set
}

// Shared counts the keys that both have in the same columns.
func (s KeySet) Shared(other KeySet) (n int) {
	for _, key := range s {
		if _, found := slices.BinarySearch(other, key); found {
			n++
		}
	}
	return n
}

// bitset is a set of rows. The zero value is empty.
type bitset []uint64

func (b *bitset) add(row int64) {
	for int64(len(*b)) <= row/64 {
		*b = append(*b, 0)
	}
	(*b)[row/64] |= 1 << (row % 64)
}

func (b bitset) has(row int64) bool { return row>>6 < int64(len(b)) && b[row>>6]>>(row&63)&1 == 1 }

func (b bitset) count() (n int64) {
	for _, word := range b {
		n += int64(bits.OnesCount64(word))
	}
	return n
}
