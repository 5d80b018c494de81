package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// Disk keeps objects as files.
//
// Conditions hold between sneeze processes, which lock a folder while they check a file and replace it. Other programs
// take no such lock: a file of theirs is never overwritten by a create, but one that they replace in the instant
// between that check and the rename is.
type Disk struct {
	mu sync.Mutex
	// unsynced holds the folders made here whose entry in their parent may not be durable yet.
	unsynced map[string]bool
	cleared  sync.Map // The folders from which abandoned temporary files have been removed, each with its sync.Once.
}

// NewDisk returns the store for local paths.
func NewDisk() *Disk { return &Disk{unsynced: map[string]bool{}} }

// localPath is where every operation starts.
func localPath(ctx context.Context, url string) (string, error) {
	path := filepath.FromSlash(url)
	switch {
	case climbs(url):
		return "", errClimbs
	case !filepath.IsAbs(path):
		return "", errors.New("not an absolute local path")
	}
	return filepath.Clean(path), ctx.Err()
}

// fileObject leaves the change time out of the version, because a hard link moves it.
func fileObject(url string, info fs.FileInfo) Object {
	return Object{
		URL:      url,
		Size:     info.Size(),
		Version:  fmt.Sprintf("%x-%x-%x", inode(info), info.Size(), info.ModTime().UnixNano()),
		Modified: info.ModTime(),
	}
}

func isVersion(info fs.FileInfo, version string) bool { return fileObject("", info).Version == version }

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// describeDisk is describe for errors that come from the operating system.
func describeDisk(err *error, action, url string) {
	if errors.Is(*err, fs.ErrPermission) && !errors.Is(*err, ErrDenied) {
		*err = fmt.Errorf("%w: %w", ErrDenied, *err)
	}
	describe(err, action, url)
}

// statFile follows links, and finds no object in a folder, a pipe or a device.
func statFile(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if missing(err) || err == nil && !info.Mode().IsRegular() {
		return nil, ErrNotFound
	}
	return info, err
}

// Stat implements Store.
func (d *Disk) Stat(ctx context.Context, url string) (_ Object, err error) {
	defer describeDisk(&err, "looking up", url)
	path, err := localPath(ctx, url)
	if err != nil {
		return Object{}, err
	}
	info, err := statFile(path)
	if err != nil {
		return Object{}, err
	}
	return fileObject(url, info), nil
}

// withFile calls read on the current version of a file, and fails if it was written to in the meantime.
func withFile(ctx context.Context, url string, read func(*os.File, Object) error) error {
	path, err := localPath(ctx, url)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a pipe would otherwise wait.
	if missing(err) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if !before.Mode().IsRegular() {
		return ErrNotFound
	}
	o := fileObject(url, before)
	readErr := read(file, o)
	after, err := file.Stat()
	if err == nil && !isVersion(after, o.Version) {
		return ErrChanged
	}
	return errors.Join(readErr, err)
}

func withVersion(ctx context.Context, o Object, read func(*os.File) error) error {
	return withFile(ctx, o.URL, func(file *os.File, now Object) error {
		if now.Version != o.Version {
			return ErrChanged
		}
		return read(file)
	})
}

// ReadAt implements Store.
func (d *Disk) ReadAt(ctx context.Context, o Object, p []byte, offset int64) (err error) {
	if err := o.CheckRange(offset, int64(len(p))); err != nil {
		return err
	}
	defer describeDisk(&err, "reading", o.URL)
	return withVersion(ctx, o, func(file *os.File) error {
		_, err := file.ReadAt(p, offset)
		return err
	})
}

// Get implements Store.
func (d *Disk) Get(ctx context.Context, url string, limit int64) (data []byte, o Object, err error) {
	defer describeDisk(&err, "reading", url)
	err = withFile(ctx, url, func(file *os.File, now Object) error {
		if now.Size > limit {
			return tooLarge(now.Size, limit)
		}
		data, o = make([]byte, now.Size), now
		_, err := io.ReadFull(file, data)
		return err
	})
	if err != nil {
		return nil, Object{}, err
	}
	return data, o, nil
}

// Checksum implements Store by reading the file.
func (d *Disk) Checksum(ctx context.Context, o Object) (string, error) {
	hash := sha256.New()
	if err := stream(ctx, hash, d, span{o, 0, o.Size}); err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), nil
}

// Same implements Store by reading both files.
func (d *Disk) Same(ctx context.Context, a, b Object) (bool, error) { return sameBytes(ctx, d, a, b) }

// Delete implements Store. Of a symbolic link it removes the link alone.
func (d *Disk) Delete(ctx context.Context, o Object) (err error) {
	defer describeDisk(&err, "deleting", o.URL)
	path, err := localPath(ctx, o.URL)
	if err != nil {
		return err
	}
	err = withLock(ctx, filepath.Dir(path), func() error {
		info, err := statFile(path)
		if err != nil {
			return err
		}
		if !isVersion(info, o.Version) {
			return ErrChanged
		}
		return os.Remove(path)
	})
	if err == nil {
		err = syncFolder(filepath.Dir(path))
	}
	if missing(err) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Traits implements Store.
func (*Disk) Traits(context.Context, Object) (*Traits, error) { return nil, nil }
