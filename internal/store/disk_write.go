package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Readers skip names that start with a dot, and globs skip ones that do not end in ".parquet".
const temporaryPrefix, temporarySuffix = ".sneeze-", ".tmp"

func isTemporary(name string) bool {
	return strings.HasPrefix(name, temporaryPrefix) && strings.HasSuffix(name, temporarySuffix)
}

// Write implements Store. The target is not touched until its replacement is whole and synced, so a full disk or a
// crash leaves at most a temporary file, which the next process to write in that folder removes.
func (d *Disk) Write(ctx context.Context, to Target, fill func(Sink) error) (written Object, err error) {
	defer describeDisk(&err, "writing", to.URL)
	for range writeAttempts {
		written, err = d.writeOnce(ctx, to, fill)
		if !errors.Is(err, errTemporaryRemoved) {
			break
		}
	}
	return written, err
}

// writeAttempts bounds how often a write starts again because another process took its temporary file for abandoned.
const writeAttempts = 8

var errTemporaryRemoved = errors.New("another process removed the temporary file")

// removeAbandoned removes a folder's temporary files before this process makes its first there. One that a killed
// process left holds a copy of rows, which some readers count and a later drop would miss.
func (d *Disk) removeAbandoned(folder string) {
	stored, _ := d.cleared.LoadOrStore(folder, new(sync.Once))
	once, _ := stored.(*sync.Once)
	once.Do(func() {
		entries, _ := os.ReadDir(folder) // The write that follows reports what is wrong with the folder.
		for _, entry := range entries {
			if isTemporary(entry.Name()) {
				_ = os.Remove(filepath.Join(folder, entry.Name()))
			}
		}
	})
}

// wasRemoved reports whether a failed write has lost its temporary file.
func wasRemoved(temporary string) bool {
	_, err := os.Lstat(temporary)
	return missing(err)
}

func (d *Disk) writeOnce(ctx context.Context, to Target, fill func(Sink) error) (Object, error) {
	path, err := localPath(ctx, to.URL)
	if err != nil {
		return Object{}, err
	}
	// Checked now to save the work, and again under the lock.
	if err := checkCondition(path, to.Replace); err != nil {
		return Object{}, err
	}
	like, err := statLike(ctx, to.Like)
	if err != nil {
		return Object{}, err
	}
	mode := fs.FileMode(0o666)
	if like != nil {
		mode = 0o600 // Private until it has the other file's owner and mode.
	}
	var file *os.File
	temporary, err := d.makeTemporary(filepath.Dir(path), func(name string) (err error) {
		file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		return err
	})
	if err != nil {
		return Object{}, err
	}
	defer func() { _ = os.Remove(temporary) }()
	var written Object
	err = errors.Join(fillFile(ctx, file, like, fill), file.Close())
	if err == nil {
		written, err = d.publish(ctx, temporary, path, to)
	}
	if missing(err) && wasRemoved(temporary) {
		return Object{}, errTemporaryRemoved
	}
	return written, err
}

func fillFile(ctx context.Context, file *os.File, like fs.FileInfo, fill func(Sink) error) error {
	sink := newFileSink(ctx, file)
	if err := fill(sink); err != nil {
		return err
	}
	if err := sink.finish(); err != nil {
		return err
	}
	if like != nil {
		if err := takeAccess(file, like); err != nil {
			return err
		}
	}
	// The kernel stamps files from a clock that ticks every few milliseconds, and reuses inodes at once. Without a
	// finer time, two quick writes of one size could get the same version.
	if err := os.Chtimes(file.Name(), time.Time{}, time.Now()); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return file.Sync()
}

func statLike(ctx context.Context, like *Object) (_ fs.FileInfo, err error) {
	if like == nil {
		return nil, nil
	}
	defer describe(&err, "reading the mode of", like.URL)
	path, err := localPath(ctx, like.URL)
	if err != nil {
		return nil, err
	}
	return statVersion(path, like.Version)
}

// statVersion counts a file that is gone as changed.
func statVersion(path, version string) (fs.FileInfo, error) {
	info, err := statFile(path)
	if errors.Is(err, ErrNotFound) || err == nil && !isVersion(info, version) {
		return nil, ErrChanged
	}
	return info, err
}

func checkCondition(path, replace string) error {
	if replace != "" {
		_, err := statVersion(path, replace)
		return err
	}
	info, err := os.Lstat(path)
	switch {
	case missing(err):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("a folder has that name")
	}
	return ErrChanged
}

// Copy implements Store.
func (d *Disk) Copy(ctx context.Context, from Object, to Target) (_ Object, err error) {
	var source fs.FileInfo
	err = withVersion(ctx, from, func(file *os.File) (err error) {
		source, err = file.Stat()
		return err
	})
	if err != nil {
		describeDisk(&err, "copying", from.URL)
		return Object{}, err
	}
	if to.Like == nil {
		to.Like = &from
	}
	if to.Share {
		if o, err := d.share(ctx, from, source, to); !errors.Is(err, errCannotShare) {
			return o, err
		}
	}
	return d.Write(ctx, to, func(w Sink) error { return w.CopyRange(from, 0, from.Size) })
}

var errCannotShare = errors.New("no hard link can be made")

func (d *Disk) share(ctx context.Context, from Object, source fs.FileInfo, to Target) (_ Object, err error) {
	defer describeDisk(&err, "writing", to.URL)
	path, err := localPath(ctx, to.URL)
	if err != nil {
		return Object{}, err
	}
	like, err := statLike(ctx, to.Like)
	if err != nil {
		return Object{}, err
	}
	if !sameAccess(source, like) { // Two names of one file have one mode and owner.
		return Object{}, errCannotShare
	}
	original, err := filepath.EvalSymlinks(filepath.FromSlash(from.URL))
	if err != nil {
		return Object{}, errCannotShare
	}
	folder := filepath.Dir(path)
	d.removeAbandoned(folder)
	if to.Replace != "" {
		folder = filepath.Dir(original) // After a crash, the rows are then not in the target's folder twice.
	}
	temporary, err := d.makeTemporary(folder, func(name string) error { return os.Link(original, name) })
	if err != nil {
		return Object{}, errCannotShare
	}
	defer func() { _ = os.Remove(temporary) }()
	written, err := d.publishLink(ctx, from, temporary, path, to)
	if errors.Is(err, syscall.EXDEV) || err != nil && wasRemoved(temporary) {
		return Object{}, errCannotShare
	}
	return written, err
}

func (d *Disk) publishLink(ctx context.Context, from Object, temporary, path string, to Target) (Object, error) {
	if _, err := statVersion(temporary, from.Version); err != nil {
		return Object{}, fmt.Errorf("linking to %s: %w", from.URL, err)
	}
	// Whoever wrote the source may not have synced it.
	if err := syncShared(temporary); err != nil {
		return Object{}, err
	}
	return d.publish(ctx, temporary, path, to)
}

// makeTemporary calls create with a new name in folder, which it makes if need be.
func (d *Disk) makeTemporary(folder string, create func(name string) error) (string, error) {
	d.removeAbandoned(folder)
	name := filepath.Join(folder, temporaryPrefix+rand.Text()+temporarySuffix)
	err := create(name)
	// A Tidy can remove the folder again while it is still empty.
	for try := 0; try < 5 && errors.Is(err, fs.ErrNotExist); try++ {
		if err = d.makeFolder(folder); err == nil {
			err = create(name)
		}
	}
	return name, err
}

func (d *Disk) makeFolder(folder string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for dir := folder; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !missing(err) {
			break
		}
		d.unsynced[dir] = true
	}
	return os.MkdirAll(folder, 0o777)
}

// publish gives a finished file its name. After an error from the sync, the name may or may not survive a crash.
func (d *Disk) publish(ctx context.Context, temporary, path string, to Target) (Object, error) {
	info, err := os.Stat(temporary)
	if err != nil {
		return Object{}, err
	}
	err = withLock(ctx, filepath.Dir(path), func() error {
		// These fail if the name is taken, even by a program that ignores the lock. Not every file system has them.
		if to.Replace == "" && (renameIfAbsent(temporary, path) == nil || os.Link(temporary, path) == nil) {
			return nil
		}
		if err := checkCondition(path, to.Replace); err != nil {
			return err
		}
		return os.Rename(temporary, path)
	})
	if err != nil {
		return Object{}, err
	}
	_ = os.Remove(temporary) // Before the sync, so that a crash does not bring it back.
	if err := d.syncFolders(filepath.Dir(path)); err != nil {
		return Object{}, err
	}
	return fileObject(to.URL, info), nil
}

// syncFolders syncs a folder, and the parent of each new folder on the way to it, whichever write made that.
func (d *Disk) syncFolders(folder string) error {
	if err := syncFolder(folder); err != nil {
		return err
	}
	for dir := folder; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		d.mu.Lock()
		isNew := d.unsynced[dir]
		d.mu.Unlock()
		if !isNew {
			continue
		}
		if err := syncFolder(filepath.Dir(dir)); err != nil {
			return err
		}
		d.mu.Lock()
		delete(d.unsynced, dir)
		d.mu.Unlock()
	}
	return nil
}
