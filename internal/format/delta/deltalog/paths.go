package deltalog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/store"
)

var absolute = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*:)?/`)

// IsAbsolute reports whether a path in the log is not relative to the table, as those of a shallow clone are not.
func IsAbsolute(path string) bool { return absolute.MatchString(path) }

// Resolve gives the URL of a path that the log of the table at location names.
func Resolve(location, path string) (string, error) {
	plain, err := url.PathUnescape(path)
	if err != nil {
		plain = path // Its writer escaped nothing.
	}
	if !IsAbsolute(path) {
		if resolved := store.Join(location, plain); store.Within(resolved, location) {
			return resolved, nil
		}
		return "", fmt.Errorf("the relative path %s leaves the table's folder", path)
	}
	resolved, err := store.Clean(plain)
	if err == nil && store.IsS3(resolved) != store.IsS3(location) {
		return "", fmt.Errorf("%s is in another kind of storage than the table", resolved)
	}
	return resolved, err
}

// Escape spells a relative path as the log does.
func Escape(relative string) string {
	return escapeMore.Replace((&url.URL{Path: relative}).EscapedPath())
}

var escapeMore = strings.NewReplacer(":", "%3A", "+", "%2B")

// DeletionVector says which rows of a file are deleted, by their positions.
type DeletionVector struct {
	StorageType string `json:"storageType"`
	Where       string `json:"pathOrInlineDv"`
	Offset      *int32 `json:"offset,omitempty"`
	Size        int32  `json:"sizeInBytes"`
	Cardinality int64  `json:"cardinality"`
}

const (
	z85           = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	encodedLength = 20 // Of a UUID in Z85.
)

var errVector = errors.New("a deletion vector's descriptor is malformed")

// URL gives the file that holds the vector. It is empty if there is no vector, or if the log itself holds it.
func (d *DeletionVector) URL(location string) (string, error) {
	switch {
	case d == nil || d.StorageType == "i":
		return "", nil
	case d.StorageType == "p":
		return Resolve(location, d.Where)
	case d.StorageType != "u" || len(d.Where) < encodedLength:
		return "", errVector
	}
	split := len(d.Where) - encodedLength
	var id uuid.UUID
	for group := range 4 {
		var value uint64
		for _, c := range []byte(d.Where[split+group*5:][:5]) {
			digit := strings.IndexByte(z85, c)
			if value = value*85 + uint64(digit); digit < 0 || value > math.MaxUint32 {
				return "", errVector
			}
		}
		binary.BigEndian.PutUint32(id[group*4:], uint32(value))
	}
	return Resolve(location, Escape(strings.TrimPrefix(store.Join(d.Where[:split], vectorName(id)), "/")))
}

// Renamed describes the same vector in a copy of its file, and gives the copy's name at the top of a table.
func (d DeletionVector) Renamed(id uuid.UUID) (*DeletionVector, string) {
	text := make([]byte, encodedLength)
	for group := range 4 {
		value := binary.BigEndian.Uint32(id[group*4:])
		for i := 4; i >= 0; i-- {
			text[group*5+i], value = z85[value%85], value/85
		}
	}
	d.StorageType, d.Where = "u", string(text)
	return &d, vectorName(id)
}

// At describes the same vector in a copy of its file at a URL.
func (d DeletionVector) At(copied string) *DeletionVector {
	d.StorageType, d.Where = "p", absolutePath(copied)
	return &d
}

func absolutePath(url string) string {
	if root := store.Root(url); root != "" {
		return root + Escape(url[len(root):])
	}
	return "file:///" + Escape(strings.TrimPrefix(url, "/"))
}

func vectorName(id uuid.UUID) string { return "deletion_vector_" + id.String() + ".bin" }

// id tells the vectors of one file apart.
// ID is the same for two vectors only if they delete the same rows. A nil vector has an empty one.
func (d *DeletionVector) ID() string {
	switch {
	case d == nil:
		return ""
	case d.Offset == nil:
		return d.StorageType + d.Where
	}
	return fmt.Sprintf("%s%s@%d", d.StorageType, d.Where, *d.Offset)
}
