// Package store keeps objects on a local disk or in S3, with conditions on every write.
//
// A URL here is in the form that Clean gives: "s3://bucket/key" or an absolute local path with forward slashes, with
// no trailing slash and nothing escaped.
package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"time"
)

// Errors that callers branch on. Implementations wrap them with the action and the URL.
var (
	ErrNotFound = errors.New("no such object")
	// ErrChanged is a failed condition. A write whose reply was lost and that was then retried can fail against its
	// own first attempt, so a caller reads back before it reports a conflict.
	ErrChanged  = errors.New("the object was changed by someone else")
	ErrDenied   = errors.New("access denied")
	ErrArchived = errors.New("the object is archived")
	ErrTooLarge = errors.New("the object is too large")
	ErrNoBucket = errors.New("the bucket does not exist")
)

// Object is one version of a stored file.
type Object struct {
	URL      string
	Size     int64
	Version  string // Opaque. It changes whenever the content does.
	Modified time.Time
	Archived bool // Cannot be read until it is restored.
}

// Key names a version of an object in little memory, and holds on to no string.
type Key [16]byte

// Key is a digest of the URL and the Version.
func (o Object) Key() Key {
	sum := sha256.Sum256([]byte(o.URL + "\x00" + o.Version))
	return Key(sum[:])
}

// Target says where to write and on what condition.
type Target struct {
	URL string
	// Replace is the Version that must be there now. Empty means that nothing may be there.
	// If the condition fails, also because the object is gone, the error is ErrChanged.
	Replace string
	// Like is an object whose encryption key, tags, metadata and storage class (on a disk: mode and owner) the new
	// one takes. In a Copy it defaults to the source. The ErrChanged of a Like that has changed fails the write.
	Like *Object
	// LikeAsRead lets a store go by what it learnt of Like when it read the end of it, unless a listing has shown a
	// change since. Tags are always read afresh. A Like that has been replaced then need not fail the write.
	LikeAsRead bool
	// Traits take the place of Like's encryption, tags and storage class. A disk has none of them.
	Traits *Traits
	// Temporary keeps the object in the standard class, since the others are billed for at least 30 days.
	Temporary bool
	// Share lets a Copy on a disk be a second name for the same bytes. A backup never sets it.
	Share bool
}

// Encryption is S3's server-side encryption. The zero value leaves it to the bucket.
type Encryption struct {
	Algorithm string `json:"sse,omitempty"` // As in the header: AES256, aws:kms or aws:kms:dsse.
	KMSKeyID  string `json:"kms_key_id,omitempty"`
}

// Traits are the settings of an object in S3 that a bucket's policy and lifecycle rules act on. The zero value asks
// for the defaults.
type Traits struct {
	Encryption
	BucketKey    bool   `json:"bucket_key,omitempty"`
	StorageClass string `json:"storage_class,omitempty"`
	Tags         string `json:"tags,omitempty"` // As a URL's query.
}

// Store is a place that holds objects. A write is atomic, and durable once it has returned.
type Store interface {
	Versioned
	// List returns every object below a folder, at any depth, sorted by URL. A missing folder is empty.
	List(ctx context.Context, folder string) ([]Object, error)
	// Folders returns the URLs of a folder's immediate subfolders, sorted. Some may hold no object.
	Folders(ctx context.Context, folder string) ([]string, error)
	Stat(ctx context.Context, url string) (Object, error)
	// ReadAt fills p from that very version of the object, or fails with ErrChanged or ErrNotFound.
	ReadAt(ctx context.Context, o Object, p []byte, offset int64) error
	// Get reads the current version of a small object, and refuses one of more than limit bytes with ErrTooLarge.
	Get(ctx context.Context, url string, limit int64) ([]byte, Object, error)
	// Write makes an object from what fill gives the Sink. Nothing appears unless fill succeeds. It may call fill
	// again, from the start, if the upload has to be restarted.
	Write(ctx context.Context, to Target, fill func(Sink) error) (Object, error)
	// Copy copies that very version of an object, of any size.
	Copy(ctx context.Context, from Object, to Target) (Object, error)
	// Delete removes that very version of an object. One that is already gone is no error; another version is ErrChanged.
	Delete(ctx context.Context, o Object) error
	// Checksum identifies the content of that very version, as "algorithm:value", without a download from S3.
	Checksum(ctx context.Context, o Object) (string, error)
	// Traits reads those of that very version. They are nil outside S3.
	Traits(ctx context.Context, o Object) (*Traits, error)
	// Same reports whether those very versions of two objects hold the same bytes. It reads them only if what is
	// stored about them cannot decide it, and then not one that has a checksum.
	Same(ctx context.Context, a, b Object) (bool, error)
	// Tidy removes what interrupted writes left at or below a folder (temporary files, unfinished uploads), and the
	// empty folders there, itself included. It never removes an object. In S3 it also aborts other programs' uploads
	// below the folder, so it is not for a folder in which they may be writing.
	Tidy(ctx context.Context, folder string) error
}

// Sink takes the content of a new object in order, as new bytes and as ranges of existing objects.
type Sink interface {
	io.Writer
	// CopyRange appends part of that very version of an object. Ranges that follow on from each other are merged,
	// and move without passing through this process where the store allows it.
	CopyRange(from Object, offset, length int64) error
}

// Put writes a small object.
func Put(ctx context.Context, s Store, to Target, data []byte) (Object, error) {
	return s.Write(ctx, to, func(w Sink) error {
		_, err := w.Write(data)
		return err
	})
}
