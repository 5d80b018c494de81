package convert

import (
	"bytes"
	"testing"
)

func TestEveryByteIsSeenAtEveryPlace(t *testing.T) {
	for length := 1; length <= 18; length++ {
		for at := range length {
			for c := range 256 {
				s := bytes.Repeat([]byte{'m'}, length)
				s[at] = byte(c)
				if got := ASCII(s); got != (c < 0x80) {
					t.Fatalf("ASCII(%q) = %t", s, got)
				}
				if got := ASCIIWithout(s, 'A', 'Z'); got != (c < 0x80 && (c < 'A' || c > 'Z')) {
					t.Fatalf("ASCIIWithout(%q) = %t", s, got)
				}
			}
		}
	}
}
