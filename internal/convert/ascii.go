package convert

import "encoding/binary"

// Eight bytes are tested at once, as the lanes of a word.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// ASCII reports whether no byte has its high bit set.
func ASCII(s []byte) bool {
	var all uint64
	for ; len(s) >= 8; s = s[8:] {
		all |= binary.LittleEndian.Uint64(s)
	}
	for _, c := range s {
		all |= uint64(c)
	}
	return all&highBits == 0
}

// ASCIIWithout reports whether a text is ASCII, and has no character from first to last.
func ASCIIWithout(s []byte, first, last byte) bool {
	// Adding these to an ASCII byte sets its high bit if it has reached first, and if it has passed last.
	reached, passed := uint64(0x80-first)*eachByte, uint64(0x7F-last)*eachByte
	offending := func(word uint64) uint64 { return word | (word+reached)&^(word+passed) }
	var all uint64
	if len(s) < 8 {
		for _, c := range s {
			all |= offending(uint64(c)) & 0xFF
		}
		return all&highBits == 0
	}
	all = offending(binary.LittleEndian.Uint64(s[len(s)-8:]))
	for ; len(s) > 8; s = s[8:] {
		all |= offending(binary.LittleEndian.Uint64(s))
	}
	return all&highBits == 0
}
