// Package page reads the pages of a Parquet column chunk, in any encoding, and writes new ones in the plainest.
package page

import (
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/schema"
)

// Limits on a page that has to be decoded.
const (
	MaxSize              = 256 << 20
	MaxDictionaryEntries = 1 << 23
)

// ErrCorrupt marks a page that does not follow the format.
var ErrCorrupt = errors.New("a page is damaged")

func corrupt(cause string) error { return fmt.Errorf("%w: %s", ErrCorrupt, cause) }

var errShort = corrupt("it ends before its last value")

// Physical is how values are stored.
type Physical int

// The physical types, by their numbers in the format.
const (
	Boolean Physical = iota
	Int32
	Int64
	Int96
	Float
	Double
	ByteArray
	FixedByteArray
)

// Encoding is how a page lays out its values or levels.
type Encoding int

// The encodings, by their numbers in the format.
const (
	Plain             Encoding = 0
	plainDictionary   Encoding = 2
	RLE               Encoding = 3
	bitPacked         Encoding = 4
	deltaBinaryPacked Encoding = 5
	deltaLength       Encoding = 6
	deltaByteArray    Encoding = 7
	RLEDictionary     Encoding = 8
	byteStreamSplit   Encoding = 9
)

// Kind is what a page holds.
type Kind int

// The kinds of page, by their numbers in the format.
const (
	Data       Kind = 0
	Dictionary Kind = 2
	dataV2     Kind = 3
)

// Column is all that must be known of a leaf to read or write its pages.
type Column struct {
	Type           schema.Type
	Physical       Physical
	Length         int   // Of a FixedByteArray.
	PerSecond      int64 // The unit of a time of day, or of an Int64 timestamp.
	MaxDef, MaxRep uint32
}

// width is the size of one plain value, or 0 if they are not whole bytes of one size.
func (c *Column) width() int {
	switch c.Physical {
	case Int32, Float:
		return 4
	case Int64, Double:
		return 8
	case Int96:
		return 12
	case FixedByteArray:
		return c.Length
	}
	return 0
}

// wide reports whether values are held in convert.Values.Decimals.
func (c *Column) wide() bool { return c.Type.Kind == schema.Decimal && c.Type.Precision > 18 }
