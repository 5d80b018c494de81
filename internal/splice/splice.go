// Package splice rewrites Parquet files. It copies the compressed chunks of untouched columns byte for byte, encodes
// only the leaves that are new or retyped, and writes a footer that keeps everything it does not have to change.
//
// An error about a file's content wraps ErrNotParquet or ErrEncrypted, or is a *ValueError. Errors of the io.ReaderAt
// and of the Sink are passed on, and are never one of those.
package splice

import (
	"errors"
	"fmt"
	"io"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
)

// Errors that callers branch on.
var (
	ErrNotParquet = errors.New("not a readable Parquet file")
	ErrEncrypted  = errors.New("the file is encrypted")
)

// Limits, past which a file is refused with ErrNotParquet. Those on pages apply only to columns that must be decoded.
const (
	MaxFooterSize        = 64 << 20
	MaxNesting           = schema.MaxDepth // Structs, arrays and maps inside one another.
	MaxSchemaElements    = 100_000         // Columns, fields and the groups that hold them.
	MaxChunks            = 1_000_000       // Leaves times row groups.
	MaxKeyValues         = 100_000
	MaxRowGroupRows      = 1 << 31
	MaxPageSize          = page.MaxSize
	MaxDictionaryEntries = page.MaxDictionaryEntries
)

// StampKey is the footer key under which Rewrite stores its caller's stamp.
const StampKey = "sneeze.stamp"

// Sink takes a new file in order, as new bytes and as ranges of the old file.
type Sink interface {
	io.Writer
	CopyRange(offset, length int64) error
}

// Result is what a rewrite did, or would do, to stored values.
type Result struct {
	// Nulled counts the values that did not convert and became null, by the text of their field's new path.
	Nulled map[string]int64
}

// ValueError reports the values of one field that do not convert. It never holds a stored value.
type ValueError struct {
	Path     schema.Path // By the new names.
	From, To schema.Type
	Row      int64  // The first row that holds one, counted from 1.
	Count    int64  // How many the file holds.
	Reason   string // Why the first does not convert. It completes "the value ...".

	// Computed means that an expression fails on the rows. Reason is then a whole clause, and From is not set.
	// Catchable means that try would make the first of them null.
	Computed, Catchable bool
}

func (e *ValueError) Error() string {
	if e.Computed {
		return fmt.Sprintf("the expression for %s fails in row %d, where %s; rows that fail: %d", e.Path, e.Row, e.Reason, e.Count)
	}
	return fmt.Sprintf("%s does not convert from %s to %s: in row %d the value %s; values that fail: %d",
		e.Path, e.From, e.To.Declaration(), e.Row, e.Reason, e.Count)
}

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrNotParquet, fmt.Errorf(format, args...))
}

// blame tells a damaged page from a failure to read it.
func blame(err error) error {
	if errors.Is(err, page.ErrCorrupt) {
		return unreadable("%w", err)
	}
	return err
}
