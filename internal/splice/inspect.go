package splice

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// Summary is what planning needs to know of a file. Its Fields and IDs are shared, and must not be changed.
type Summary struct {
	Fields schema.Fields // As readers see them. An unsigned integer says so; schema.Declarable gives the type that holds it.
	IDs    []FieldID     // One for each of Fields.
	Rows   int64
	Stamp  string // What Rewrite was given, unless another writer has made the file since.
	Shape  string // A short digest of the stored schema: files with one Shape have the same Fields, IDs and OldCalendar.
	// FooterDigest is the same for copies of a file. Two files that differ only inside their pages can share it.
	FooterDigest uint64
	// OldCalendar means that Spark marked the file as being in its old calendar. Even a widening or a fill can then
	// fail, so a recipe is worth a Check.
	OldCalendar bool

	computed map[string]string // See ComputedBy.
}

// FieldID holds the ids by which Iceberg and Delta match a field and its parts.
type FieldID struct {
	ID    int32     // Zero if the file stores none.
	Parts []FieldID // One for each of the type's Fields.
}

// Identified names the columns that have a field id, or a part with one.
func (s Summary) Identified() (names []string) {
	for i, id := range s.IDs {
		if id.stored() {
			names = append(names, s.Fields[i].Name)
		}
	}
	return names
}

func (id FieldID) stored() bool { return id.ID != 0 || slices.ContainsFunc(id.Parts, FieldID.stored) }

// The end of a file is read in the hope that it holds the whole footer.
const (
	minTail = 64 << 10
	maxTail = 1 << 20
)

// maxRemembered bounds the stored size of the schemas that an Inspector keeps.
const maxRemembered = 4 << 20

// Inspector summarises files, and parses each distinct schema once. The zero value is ready, for concurrent use too.
type Inspector struct {
	lastFooter atomic.Int64 // The next file is likely to be of the same table.
	lastSchema atomic.Pointer[parsedSchema]

	mu         sync.Mutex
	shapes     map[[sha256.Size]byte]Summary
	remembered int
}

// Inspect reads a file's footer, with one request unless it is much larger than the last. It does not look at the
// row groups, so Open may still refuse the file.
func (in *Inspector) Inspect(r io.ReaderAt, size int64) (s Summary, err error) {
	tail := min(max(in.lastFooter.Load()*5/4, minTail), maxTail)
	err = withFooter(r, size, tail, func(raw []byte) error {
		in.lastFooter.Store(int64(len(raw)))
		footer, err := parseFooter(raw)
		if err != nil {
			return err
		}
		if s, err = in.shape(footer.Get(fileSchema, thrift.List)); err != nil {
			return err
		}
		s.Rows, s.Stamp, s.FooterDigest = rowsOf(footer), stampOf(footer), digestOf(raw)
		s.noteCalendar(calendarOf(footer))
		s.noteComputed(provenanceOf(footer))
		return nil
	})
	return s, err
}

func (in *Inspector) shape(elements thrift.Value) (Summary, error) {
	digest := sha256.Sum256(elements.Raw)
	in.mu.Lock()
	defer in.mu.Unlock()
	if s, ok := in.shapes[digest]; ok {
		return s, nil
	}
	t, err := parseTree(elements)
	if err != nil {
		return Summary{}, err
	}
	if in.shapes == nil || in.remembered > maxRemembered {
		in.shapes, in.remembered = map[[sha256.Size]byte]Summary{}, 0
	}
	in.shapes[digest] = t.summary(digest)
	in.remembered += len(elements.Raw)
	return in.shapes[digest], nil
}

func (t *tree) summary(digest [sha256.Size]byte) Summary {
	return Summary{Fields: t.root.typ.Fields, IDs: t.root.ids().Parts, Shape: hex.EncodeToString(digest[:8])}
}

// withFooter lends a file's footer to use.
func withFooter(r io.ReaderAt, size, tailSize int64, use func(raw []byte) error) error {
	if size < int64(len(magic)+trailerSize) {
		return unreadable("it is only %d bytes long", size)
	}
	buffer := page.NewBuffer(int(min(size, tailSize)))
	defer buffer.Free()
	tail := buffer.Bytes
	if err := page.ReadFull(r, tail, size-int64(len(tail))); err != nil {
		return err
	}
	length, err := footerLength(tail[len(tail)-trailerSize:], size)
	if err != nil {
		return err
	}
	tail = tail[:len(tail)-trailerSize]
	if length <= len(tail) {
		return use(tail[len(tail)-length:])
	}
	share, err := footerMemory.take(context.Background(), length)
	if err != nil {
		return err
	}
	defer share.release()
	whole := page.NewBuffer(length)
	defer whole.Free()
	copy(whole.Bytes[length-len(tail):], tail)
	if err := page.ReadFull(r, whole.Bytes[:length-len(tail)], size-trailerSize-int64(length)); err != nil {
		return err
	}
	return use(whole.Bytes)
}

var errEncrypted = fmt.Errorf("%w with Parquet's own encryption; write it again without, or move it out of the table", ErrEncrypted)

func footerLength(trailer []byte, size int64) (int, error) {
	switch length, mark := int64(binary.LittleEndian.Uint32(trailer)), string(trailer[4:]); {
	case mark == encryptedMagic:
		return 0, errEncrypted
	case mark != magic:
		return 0, unreadable("it does not end in %s, so it is cut off or of another format", magic)
	case length > size-trailerSize-int64(len(magic)):
		return 0, unreadable("its footer claims to be longer than the file")
	case length > MaxFooterSize:
		return 0, unreadable("its footer of %d bytes is over the limit of %d; write it again with fewer row groups", length, MaxFooterSize)
	default:
		return int(length), nil
	}
}

func parseFooter(raw []byte) (thrift.Struct, error) {
	footer, _, err := thrift.Parse(raw)
	switch {
	case err != nil:
		return nil, unreadable("its footer is damaged: %w", err)
	case footer.Get(fileEncryption, thrift.Record).Present():
		return nil, errEncrypted
	case footer.Int64(fileRows, -1) < 0 || !footer.Get(fileRowGroups, thrift.List).Present():
		return nil, unreadable("its footer lacks the rows or the row groups")
	case footer.Get(fileKeyValues, thrift.List).Len() > MaxKeyValues:
		return nil, unreadable("its footer has more key-value pairs than the limit of %d", MaxKeyValues)
	}
	return footer, nil
}

// rowsOf goes by the row groups, as a scan does. Some writers get the file's own count wrong.
func rowsOf(footer thrift.Struct) (rows int64) {
	for _, group := range footer.Get(fileRowGroups, thrift.List).Items() {
		rows += min(max(group.Struct().Int64(groupRows, 0), 0), MaxRowGroupRows)
	}
	return rows
}

func digestOf(footer []byte) uint64 {
	sum := sha256.Sum256(footer)
	return binary.BigEndian.Uint64(sum[:])
}
