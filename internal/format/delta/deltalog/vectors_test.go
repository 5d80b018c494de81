package deltalog

import (
	"errors"
	"slices"
	"testing"
)

// The log holds a small vector itself, in Z85.
func TestAnInlineVectorIsRead(t *testing.T) {
	d := DeletionVector{StorageType: "i", Where: "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L", Size: 44, Cardinality: 6}
	positions, err := d.Read(t.Context(), nil, "/table")
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Collect(positions.Positions()); !slices.Equal(got, []uint64{3, 4, 7, 11, 18, 29}) {
		t.Errorf("it deletes %v", got)
	}
	d.Where = d.Where[:20]
	if _, err := d.Read(t.Context(), nil, "/table"); !errors.Is(err, ErrDamaged) {
		t.Errorf("a vector that is cut short gives %v", err)
	}
}
