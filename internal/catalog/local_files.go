package catalog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	fileFormat   = 1
	tableSuffix  = ".json"
	logSuffix    = ".partitions.jsonl"
	maxFileBytes = 1 << 30
	maxFileName  = 100
)

var windowsDevice = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)$`)

// fileName gives each lower-cased name a file name of its own that every file system accepts and none folds.
func fileName(name string) string {
	name = strings.ToLower(name)
	var out strings.Builder
	for i, b := range []byte(name) {
		plain := 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '-'
		if plain && (i > 0 || !windowsDevice.MatchString(name)) {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, "%%%02x", b)
		}
	}
	if out.Len() == 0 || out.Len() > maxFileName {
		return fmt.Sprintf("%.60s+%.16x", out.String(), sha256.Sum256([]byte(name)))
	}
	return out.String()
}

func (l *Local) databasePath(id ID) string {
	name := fileName(id.Database)
	if id.Catalog != "" {
		name += "@" + fileName(id.Catalog)
	}
	return filepath.Join(l.folder, name)
}

func (l *Local) path(id ID, suffix string) string {
	return filepath.Join(l.databasePath(id), fileName(id.Name)+suffix)
}

// exclusively runs a write while no other is under way in the database. The lock ends with the process.
func (l *Local) exclusively(ctx context.Context, id ID, write func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	lock := flock.New(filepath.Join(l.databasePath(id), ".lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); errors.Is(err, fs.ErrNotExist) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	return errors.Join(write(), lock.Unlock())
}

// replaceFile leaves the old content or the new, wherever it stops. The database's lock guards the temporary name.
func replaceFile(path string, data []byte) error {
	temporary := filepath.Join(filepath.Dir(path), ".writing")
	err := writeFrom(temporary, 0, data)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// writeFrom replaces whatever a file has from an offset on, and syncs it.
func writeFrom(path string, offset int64, data []byte) error {
	if offset+int64(len(data)) > maxFileBytes {
		return fmt.Errorf("%s would pass %d bytes: keep a table of this size in Glue", path, maxFileBytes)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if err = file.Truncate(offset); err == nil {
		_, err = file.WriteAt(data, offset)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// readFrom returns what a file has from an offset on.
func readFrom(file *os.File, offset int64) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s has more than %d bytes: move it out of the catalog's folder", file.Name(), maxFileBytes)
	}
	data := make([]byte, max(info.Size()-offset, 0))
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func removeFile(path string) error {
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// makeFolder is os.MkdirAll with each new folder synced into its parent.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // It cannot sync a folder.
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

type versioned struct {
	Format int `json:"format_version"`
}

func (v versioned) format() int { return v.Format }

// document is a table's file, or one line of its log. Someone may have edited it.
type document interface {
	format() int
	check() error
}

func decode(path string, data []byte, into document) error {
	// A field of the wrong type does not stop the decoding, so a newer format is recognised whatever its shape.
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), into)
	switch {
	case into.format() > fileFormat:
		return fmt.Errorf("%s has format version %d, and this release of sneeze reads up to %d: upgrade the provider",
			path, into.format(), fileFormat)
	case err == nil && into.format() < 1:
		err = errors.New("it has no format_version")
	case err == nil:
		err = into.check()
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w): repair it, or move it out of the catalog's folder", path, err)
	}
	return nil
}
