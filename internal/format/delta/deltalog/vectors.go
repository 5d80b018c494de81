package deltalog

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/apache/iceberg-go/table/dv"

	"terraform.local/sneeze/internal/store"
)

// maxVectorBytes bounds what is read of one deletion vector.
const maxVectorBytes = 256 << 20

// Read gives the positions that a vector deletes. Iceberg has taken over Delta's encoding, so its library decodes them.
// The error of one that is malformed wraps ErrDamaged.
func (d *DeletionVector) Read(ctx context.Context, s store.Store, location string) (*dv.RoaringPositionBitmap, error) {
	malformed := fmt.Errorf("%w: a deletion vector is malformed", ErrDamaged)
	url, err := d.URL(location)
	if err != nil || d.Size < 0 || d.Size > maxVectorBytes {
		return nil, malformed
	}
	var stored []byte
	if url == "" {
		stored = d.inline()
	} else if stored, err = d.fetch(ctx, s, url); err != nil {
		return nil, err
	}
	positions, err := dv.DeserializeDV(stored, d.Cardinality)
	if err != nil {
		return nil, malformed
	}
	return positions, nil
}

// fetch reads a vector with the length before it and the checksum after it. It gives nil if the file has no room for it.
func (d *DeletionVector) fetch(ctx context.Context, s store.Store, url string) ([]byte, error) {
	o, err := s.Stat(ctx, url)
	if err != nil {
		return nil, err
	}
	stored, offset := make([]byte, 4+d.Size+4), int64(0)
	if d.Offset != nil {
		offset = int64(*d.Offset)
	}
	if inside := o.CheckRange(offset, int64(len(stored))) == nil; !inside {
		return nil, nil
	}
	return stored, s.ReadAt(ctx, o, stored, offset)
}

// inline gives a vector that the log holds in Z85 as a file would, or nil.
func (d *DeletionVector) inline() []byte {
	var data []byte
	for text := d.Where; len(text) >= 5; text = text[5:] {
		var word uint32
		for _, c := range []byte(text[:5]) {
			digit := strings.IndexByte(z85, c)
			if digit < 0 {
				return nil
			}
			word = word*85 + uint32(digit)
		}
		data = binary.BigEndian.AppendUint32(data, word)
	}
	if len(data) < int(d.Size) {
		return nil
	}
	data = data[:d.Size]
	stored := append(binary.BigEndian.AppendUint32(nil, uint32(d.Size)), data...)
	return binary.BigEndian.AppendUint32(stored, crc32.ChecksumIEEE(data))
}
