package store

import (
	"context"
	"io"
	"time"
)

// Version is the current content of a URL, or an earlier one that a versioned bucket keeps.
type Version struct {
	Object
	// ID is S3's version id. It is empty on a disk.
	ID      string
	Current bool
}

// Retention is what keeps a version, or a copy of it, from being deleted.
type Retention struct {
	// LegalHold and RetainUntil are Object Lock's. S3 shows them only to a role that may read them.
	LegalHold   bool
	RetainUntil time.Time
	// Replicated means that another bucket has a copy, to which a delete by version is not passed on.
	Replicated bool
}

// Versioned is the part of a Store that reaches earlier versions.
type Versioned interface {
	// Versions returns every version of every object below a folder, sorted by URL. It leaves out delete markers.
	Versions(ctx context.Context, folder string) ([]Version, error)
	// ReadVersion is ReadAt for a version that need not be current.
	ReadVersion(ctx context.Context, v Version, p []byte, offset int64) error
	Retention(ctx context.Context, v Version) (Retention, error)
	// DeleteVersion removes an earlier version for good. One that is already gone is no error. It refuses a current one,
	// whose removal would make the one before it current.
	DeleteVersion(ctx context.Context, v Version) error
}

// VersionReader reads a version. It is safe for concurrent use.
func VersionReader(ctx context.Context, s Store, v Version) io.ReaderAt {
	if v.Current {
		return Reader(ctx, s, v.Object)
	}
	return Reader(ctx, versionStore{s, v}, v.Object)
}

type versionStore struct {
	Store
	version Version
}

func (s versionStore) ReadAt(ctx context.Context, _ Object, p []byte, offset int64) error {
	return s.ReadVersion(ctx, s.version, p, offset)
}

// GetVersion reads the whole of a version, and refuses one of more than limit bytes with ErrTooLarge.
func GetVersion(ctx context.Context, s Store, v Version, limit int64) (_ []byte, err error) {
	if v.Size > limit {
		defer describe(&err, "reading", v.URL)
		return nil, tooLarge(v.Size, limit)
	}
	data := make([]byte, v.Size)
	_, err = io.ReadFull(io.NewSectionReader(VersionReader(ctx, s, v), 0, v.Size), data)
	return data, err
}

// Versions implements Versioned. A disk keeps no earlier ones.
func (d *Disk) Versions(ctx context.Context, folder string) ([]Version, error) {
	objects, err := d.List(ctx, folder)
	versions := make([]Version, len(objects))
	for i, o := range objects {
		versions[i] = Version{Object: o, Current: true}
	}
	return versions, err
}

// ReadVersion implements Versioned.
func (d *Disk) ReadVersion(ctx context.Context, v Version, p []byte, offset int64) error {
	return d.ReadAt(ctx, v.Object, p, offset)
}

// Retention implements Versioned.
func (*Disk) Retention(context.Context, Version) (Retention, error) { return Retention{}, nil }

// DeleteVersion implements Versioned.
func (*Disk) DeleteVersion(_ context.Context, v Version) error {
	if v.Current {
		return errCurrent
	}
	return nil
}

func (r *router) Versions(ctx context.Context, folder string) ([]Version, error) {
	s, err := r.pick(ctx, folder)
	if err != nil {
		return nil, err
	}
	return s.Versions(ctx, folder)
}

func (r *router) ReadVersion(ctx context.Context, v Version, p []byte, offset int64) error {
	s, err := r.pick(ctx, v.URL)
	if err != nil {
		return err
	}
	return s.ReadVersion(ctx, v, p, offset)
}

func (r *router) Retention(ctx context.Context, v Version) (Retention, error) {
	s, err := r.pick(ctx, v.URL)
	if err != nil {
		return Retention{}, err
	}
	return s.Retention(ctx, v)
}

func (r *router) DeleteVersion(ctx context.Context, v Version) error {
	s, err := r.pick(ctx, v.URL)
	if err != nil {
		return err
	}
	return s.DeleteVersion(ctx, v)
}
