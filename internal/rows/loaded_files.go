package rows

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/dataset"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// loadedFile is what a table remembers of a source file that has been appended with no key. Each field is the start of a
// SHA-256, and they are stored in this order.
type loadedFile struct {
	Source  uint32 // The folder in sources.
	Path    uint64
	Version uint32 // While it is the same, the content need not be read.
	Content uint64 // Its bytes, and all its key=value folders, also those above the one in sources.
}

func hashOf(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

// unloaded picks the files whose rows the table has not been given, and adds them to LoadedFiles. A file that has only
// moved counts as loaded. One that has been overwritten is refused, since some of its rows may be in the table.
func (l *Load) unloaded(ctx context.Context, files []dataset.File) (fresh []dataset.File, err error) {
	size := binary.Size(loadedFile{})
	loaded := make([]loadedFile, len(l.LoadedFiles)/size)
	if n, err := binary.Decode(l.LoadedFiles, binary.BigEndian, loaded); err != nil || n != len(l.LoadedFiles) {
		return nil, table.DamagedLoadHistory(l.table)
	}
	if len(files) > MaxLoadedFiles {
		return nil, l.tooManyFiles()
	}
	found, err := l.identify(ctx, files, loaded)
	if err != nil {
		return nil, err
	}
	matches := matchFiles(found, loaded, l.superseded(loaded))
	missing, listed := map[uint64]bool{}, make([]bool, len(loaded))
	for i, at := range matches {
		if at < 0 {
			continue
		}
		moved := loaded[at].Path != found[i].Path
		l.Moved = l.Moved || moved
		if moved && !l.owns(loaded[at]) { // It may be another load's, and still be there.
			loaded, listed = append(loaded, found[i]), append(listed, true)
		} else {
			loaded[at], listed[at] = found[i], true
		}
	}
	if l.Moved {
		l.Notes = append(l.Notes, "Some source files have moved since they were appended. The apply records their new paths.")
	}
	for at, f := range loaded {
		missing[f.Path] = missing[f.Path] || !listed[at]
	}
	var overwritten []string
	for i, at := range matches {
		switch {
		case at >= 0:
		case missing[found[i].Path]:
			overwritten = append(overwritten, files[i].URL)
		default:
			fresh, loaded, listed = append(fresh, files[i]), append(loaded, found[i]), append(listed, true)
		}
	}
	if len(overwritten) > 0 {
		return nil, evolution.Refuse(evolution.SourceChanged, "sources", "These files have been overwritten since they were appended "+
			"to %s: %s. With no key, their old rows cannot be told from new ones. To append all that they hold now, give them new "+
			"names; otherwise move them out of the sources, or set key_columns.", l.table, evolution.JoinFirst(overwritten, 5)).Err()
	}
	return fresh, l.remember(loaded, listed)
}

// owns reports whether a file was in one of this load's folders.
func (l *Load) owns(f loadedFile) bool {
	return slices.ContainsFunc(l.Sources, func(folder string) bool { return uint32(hashOf(folder)) == f.Source })
}

// superseded marks the files of other folders whose content is recorded for this load's folders too.
func (l *Load) superseded(loaded []loadedFile) []bool {
	owned, marks := map[uint64]bool{}, make([]bool, len(loaded))
	for _, f := range loaded {
		owned[f.Content] = owned[f.Content] || l.owns(f)
	}
	for at, f := range loaded {
		marks[at] = owned[f.Content] && !l.owns(f)
	}
	return marks
}

// matchFiles gives the place of each found file among the loaded ones, or -1. Those that are still at their paths come
// first, so that a copy beside its original is a file of its own.
func matchFiles(found, loaded []loadedFile, superseded []bool) []int {
	matches, byContent := slices.Repeat([]int{-1}, len(found)), map[uint64][]int{}
	for at, f := range loaded {
		byContent[f.Content] = append(byContent[f.Content], at)
	}
	for _, anywhere := range []bool{false, true} {
		for i, f := range found {
			free := byContent[f.Content]
			j := slices.IndexFunc(free, func(at int) bool { return anywhere && !superseded[at] || loaded[at].Path == f.Path })
			if matches[i] < 0 && j >= 0 {
				matches[i] = free[j]
				byContent[f.Content] = slices.Delete(free, j, j+1)
			}
		}
	}
	return matches
}

func (l *Load) identify(ctx context.Context, files []dataset.File, loaded []loadedFile) ([]loadedFile, error) {
	contents := map[loadedFile]uint64{}
	for _, f := range loaded {
		contents[loadedFile{Path: f.Path, Version: f.Version}] = f.Content
	}
	found := make([]loadedFile, len(files))
	return found, l.env.Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		f := files[i]
		id := loadedFile{Path: hashOf(f.URL), Version: uint32(hashOf(f.Version))}
		content, known := contents[id]
		if !known {
			content, err = l.contentOf(ctx, f)
		}
		source := slices.IndexFunc(l.Sources, func(folder string) bool { return store.Within(f.URL, folder) })
		id.Content, id.Source = content, uint32(hashOf(l.Sources[max(source, 0)]))
		found[i] = id
		return l.sourceError(f.URL, err)
	})
}

func (l *Load) contentOf(ctx context.Context, f dataset.File) (uint64, error) {
	const window = 1 << 20
	h := sha256.New()
	folders := slices.DeleteFunc(strings.Split(store.Dir(f.URL), "/"), func(name string) bool { return !strings.Contains(name, "=") })
	h.Write([]byte(evolution.Digest(layout.Pairs(strings.Join(append(folders, ""), "/")))))
	content := io.NewSectionReader(store.Reader(ctx, l.env.Store, f.Object), 0, f.Size)
	_, err := io.CopyBuffer(h, content, make([]byte, min(f.Size, window)))
	return binary.BigEndian.Uint64(h.Sum(nil)), err
}

// remember makes room by forgetting the oldest files that have left this load's own folders. Those of other folders may
// be another load's, and still be there, so they stay unless they are superseded.
func (l *Load) remember(loaded []loadedFile, listed []bool) error {
	var kept bytes.Buffer
	excess, superseded := len(loaded)-MaxLoadedFiles, l.superseded(loaded)
	for at, f := range loaded {
		if excess > 0 && !listed[at] && (l.owns(f) || superseded[at]) {
			excess--
			continue
		}
		if err := binary.Write(&kept, binary.BigEndian, f); err != nil {
			return err
		}
	}
	if excess > 0 {
		return l.tooManyFiles()
	}
	l.LoadedFiles = kept.Bytes()
	return nil
}

func (l *Load) tooManyFiles() error {
	return evolution.Refuse(evolution.TooManyRows, "sources", "%s would have to remember more than %d source files, which is the "+
		"limit. Move files that have been loaded out of the sources, and keep their folders listed; or set key_columns.",
		l.table, MaxLoadedFiles).Err()
}
