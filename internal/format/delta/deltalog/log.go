package deltalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/store"
)

// MaxCommitBytes bounds one JSON file of the log. It allows some million files.
const MaxCommitBytes = 1 << 30

// Errors that callers branch on.
var (
	ErrNoLog   = errors.New("there is no Delta log")
	ErrDamaged = errors.New("the Delta log cannot be read")
)

// Log is a table as of one version. It is not safe for concurrent use.
type Log struct {
	Location string
	Version  int64 // -1 before the first commit.
	Protocol Protocol
	Metadata Metadata
	Domains  map[string]string
	// Checkpoint is the one that the log was read from.
	Checkpoint Checkpoint

	store        store.Store
	files        map[fileKey]*Add
	transactions map[string]Transaction
	tombstones   map[fileKey]*Remove // Nil unless the log was read for a checkpoint.
	// shared has each map of partition values or of tags once, by its JSON.
	shared       map[string]map[string]*string
	written      digest // Of the last commit that was made through this Log.
	endsInCommit bool   // Version has a commit's file, and not just a checkpoint.
}

type fileKey struct{ url, deletions string }

// New is the log of a table that has no commit yet.
func New(s store.Store, location string) *Log {
	return &Log{Location: location, Version: -1, Domains: map[string]string{}, Checkpoint: Checkpoint{Version: -1},
		store: s, files: map[fileKey]*Add{}, transactions: map[string]Transaction{}, shared: map[string]map[string]*string{}}
}

// Read replays the newest complete checkpoint that can be read, and the commits after it.
func Read(ctx context.Context, s store.Store, location string) (*Log, error) {
	return read(ctx, s, location, func() *Log { return New(s, location) })
}

// ReadForCheckpoint is Read that also keeps the tombstones of removed files.
func ReadForCheckpoint(ctx context.Context, s store.Store, location string) (*Log, error) {
	return read(ctx, s, location, func() *Log { return newForCheckpoint(s, location) })
}

func newForCheckpoint(s store.Store, location string) *Log {
	l := New(s, location)
	l.tombstones = map[fileKey]*Remove{}
	return l
}

func read(ctx context.Context, s store.Store, location string, empty func() *Log) (*Log, error) {
	objects, err := s.List(ctx, folder(location))
	if err != nil {
		return nil, err
	}
	return readListed(ctx, location, objects, empty)
}

func readListed(ctx context.Context, location string, objects []store.Object, empty func() *Log) (_ *Log, err error) {
	found := scan(folder(location), objects)
	if found.newest < 0 {
		return nil, fmt.Errorf("%w at %s", ErrNoLog, location)
	}
	var first error
	for _, start := range append(found.checkpoints(), checkpoint{version: -1}) {
		l := empty()
		if err = l.replay(ctx, start, found); err == nil {
			return l, nil
		}
		// A checkpoint may be half written, or have been cleaned up since the listing.
		if !errors.Is(err, ErrDamaged) && !store.Moved(err) {
			return nil, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (l *Log) replay(ctx context.Context, start checkpoint, found listing) error {
	for v := start.version + 1; v <= found.newest; v++ {
		if !found.commits[v] {
			return damaged(l.commitURL(v), "is missing, and no later checkpoint stands in for it")
		}
	}
	if err := l.load(ctx, start); err != nil {
		return err
	}
	for l.Version < found.newest {
		if err := l.next(ctx); err != nil {
			return err
		}
	}
	l.endsInCommit = found.commits[l.Version]
	if l.Protocol.Reader == 0 || l.Metadata.Schema == "" {
		return damaged(folder(l.Location), "holds no protocol or no schema")
	}
	return nil
}

// Advance takes in the commits that have been made since.
func (l *Log) Advance(ctx context.Context) error {
	for {
		if err := l.next(ctx); errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (l *Log) next(ctx context.Context) error {
	var actions []Action
	if err := l.readJSON(ctx, l.commitURL(l.Version+1), func(a Action) { actions = append(actions, l.share(a)) }); err != nil {
		return err
	}
	l.applyCommit(actions)
	return nil
}

// share gives a file the maps of an earlier one where they are equal, since they take more memory than the rest.
func (l *Log) share(a Action) Action {
	var f *File
	switch {
	case a.Add != nil:
		f = &a.Add.File
	case a.Remove != nil:
		f = &a.Remove.File
	default:
		return a
	}
	for _, values := range []*map[string]*string{&f.PartitionValues, &f.Tags} {
		key, _ := json.Marshal(*values) // Text always has a JSON form.
		if known, ok := l.shared[string(key)]; ok {
			*values = known
		} else {
			l.shared[string(key)] = *values
		}
	}
	return a
}

func (l *Log) applyCommit(actions []Action) {
	own := actions[0].CommitInfo != nil && actions[0].CommitInfo.Engine == Engine
	for _, a := range actions {
		l.apply(a)
		if own && a.Metadata != nil {
			l.Checkpoint.Redefined = true
		}
	}
	l.Version, l.endsInCommit = l.Version+1, true
}

// readJSON takes only the engine from commitInfo, in which a writer may put anything. Its errors never quote the file,
// whose statistics are stored values.
func (l *Log) readJSON(ctx context.Context, url string, each func(Action)) error {
	err := store.Scan(ctx, l.store, url, MaxCommitBytes, func(r io.Reader) error { return decodeActions(r, url, each) })
	if errors.Is(err, store.ErrTooLarge) {
		return damaged(url, fmt.Sprintf("is larger than the limit of %d bytes", MaxCommitBytes))
	}
	return err
}

func decodeActions(r io.Reader, url string, each func(Action)) error {
	in := json.NewDecoder(r)
	in.UseNumber()
	for n := 1; ; n++ {
		var line struct {
			Action
			Info any `json:"commitInfo"`
		}
		if err := in.Decode(&line); errors.Is(err, io.EOF) && n > 1 {
			return nil
		} else if err != nil {
			return damaged(url, fmt.Sprintf("is cut short or malformed at action %d", n))
		}
		info, _ := line.Info.(map[string]any)
		if engine, ok := info["engineInfo"].(string); ok {
			line.CommitInfo = &CommitInfo{Engine: engine}
		}
		each(line.Action)
	}
}

func (l *Log) apply(a Action) {
	switch {
	case a.Add != nil:
		key := l.key(a.Add.File)
		l.files[key] = a.Add
		delete(l.tombstones, key)
	case a.Remove != nil:
		delete(l.files, l.key(a.Remove.File))
		l.keepTombstone(a.Remove)
	case a.Transaction != nil:
		l.transactions[a.Transaction.AppID] = *a.Transaction
	case a.Metadata != nil:
		l.Metadata = *a.Metadata
	case a.Protocol != nil:
		l.Protocol = *a.Protocol
	case a.Domain != nil && a.Domain.Removed:
		delete(l.Domains, a.Domain.Name)
	case a.Domain != nil:
		l.Domains[a.Domain.Name] = a.Domain.Configuration
	}
}

func (l *Log) keepTombstone(r *Remove) {
	if l.tombstones == nil {
		return
	}
	key := l.key(r.File)
	if _, live := l.files[key]; !live {
		l.tombstones[key] = r
	}
}

// key is the same however a writer spells the path.
func (l *Log) key(f File) fileKey {
	url, _ := Resolve(l.Location, f.Path)
	return fileKey{cmp.Or(url, f.Path), f.Deletions.ID()}
}

// Files lists the table's files, oldest first. They are the log's own, and are not to be changed.
func (l *Log) Files() []*Add {
	return slices.SortedFunc(maps.Values(l.files), func(a, b *Add) int {
		return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
	})
}

// NamedFiles gives the URLs of the table's files and, after ReadForCheckpoint, of those that were removed from it.
func (l *Log) NamedFiles() map[string]bool {
	urls := map[string]bool{}
	for key := range l.files {
		urls[key.url] = true
	}
	for key := range l.tombstones {
		urls[key.url] = true
	}
	return urls
}

func folder(location string) string { return store.Join(location, "_delta_log") }

func (l *Log) commitURL(version int64) string {
	return store.Join(folder(l.Location), commitFile(version))
}

func commitFile(version int64) string { return fmt.Sprintf("%020d.json", version) }

func damaged(url, problem string) error { return fmt.Errorf("%w: %s %s", ErrDamaged, url, problem) }
