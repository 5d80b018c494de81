package hive

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// tableLocations is where a table's files are. It comes from the catalog alone, and so it is what bounds every write.
// Its folders are live paths, also while the catalog points at staged files.
type tableLocations struct {
	entry      catalog.Table
	partitions []catalog.Partition
	location   string
	folders    folderSet // Of the Parquet partitions.
	foreign    folderSet // Of the others, whose files are never read or written.
	projection *layout.Projection
	roots      folderSet // The outermost of all these.
	// subdivided means that readers are sent to a subfolder of some key=value folder. The other subfolders of such
	// folders may then be other tables'.
	subdivided bool
	// pointedAt has the migrations that something points at, each with its work folder if that is in a work_location.
	pointedAt map[string]string
}

// folderSet is a set of folders that can be asked about what lies in them.
type folderSet map[string]bool

// nearest returns the innermost folder of the set that is url or holds it.
func (s folderSet) nearest(url string) (string, bool) {
	for folder := range layout.Folders(s).Above(url) {
		_, inside := store.Rel(folder, url)
		return folder, inside
	}
	return "", false
}

func (s folderSet) covers(url string) bool {
	_, ok := s.nearest(url)
	return ok
}

func (s *folderSet) add(folders ...string) {
	if *s == nil {
		*s = folderSet{}
	}
	for _, folder := range folders {
		(*s)[folder] = true
	}
}

func partitionsOf(ctx context.Context, c catalog.Catalog, entry catalog.Table) ([]catalog.Partition, error) {
	if len(entry.PartitionKeys) == 0 {
		return nil, nil
	}
	return c.Partitions(ctx, entry.ID)
}

func locate(ctx context.Context, env *table.Env, entry catalog.Table) (*tableLocations, error) {
	partitions, err := partitionsOf(ctx, env.Catalog, entry)
	if err != nil {
		return nil, err
	}
	return newLocations(entry, partitions, env.Now)
}

func newLocations(entry catalog.Table, partitions []catalog.Partition, now func() time.Time) (*tableLocations, error) {
	l := &tableLocations{entry: entry, partitions: partitions, folders: folderSet{}, roots: folderSet{},
		pointedAt: map[string]string{}}
	var err error
	if l.location, err = l.livePath(entry.Storage.Location); err != nil {
		return nil, unsupported(entry.ID, "its location cannot be used: %v", err)
	}
	if err := l.checkSparkPath(); err != nil {
		return nil, err
	}
	all := folderSet{l.location: true}
	for _, p := range partitions {
		if !isParquet(p) {
			l.foreign.add(folderOf(p))
			continue
		}
		folder, err := l.livePath(p.Storage.Location)
		if err != nil {
			return nil, unsupported(entry.ID, "the location of one of its partitions cannot be used: %v", err)
		}
		l.folders[folder], all[folder] = true, true
		_, below := l.keyFolder(folder)
		l.subdivided = l.subdivided || below
	}
	if err := l.readProjection(now); err != nil {
		return nil, err
	}
	if l.projection.HasTemplate() {
		all[l.projection.Prefix] = true
		_, below := l.keyFolder(l.projection.Template)
		l.subdivided = l.subdivided || below
	}
	for folder := range all {
		if parent := store.Dir(folder); parent == folder || !all.covers(parent) {
			l.roots[folder] = true
		}
	}
	return l, nil
}

func (l *tableLocations) readProjection(now func() time.Time) (err error) {
	if !projected(l.entry) {
		return nil
	}
	var template string
	if written := l.entry.Parameters[templateParameter]; strings.TrimSpace(written) != "" {
		if template, err = l.livePath(written); err != nil {
			return unsupported(l.entry.ID, "its %s cannot be used (a bucket's name may hold no variable): %v", templateParameter, err)
		}
	}
	parameter := func(key string) string { return table.Parameter(l.entry, key) }
	l.projection, err = layout.NewProjection(template, table.Fields(l.entry.PartitionKeys).Names(), parameter, now)
	if err != nil {
		return unsupported(l.entry.ID, "its projection cannot be followed: %v", err)
	}
	return nil
}

// livePath cleans a location of the catalog's, and takes it out of any migration's work folder.
func (l *tableLocations) livePath(location string) (string, error) {
	url, err := store.Clean(location)
	live, id := livePathOf(url)
	if id != "" && l.pointedAt[id] == "" {
		l.pointedAt[id] = folderInWorkLocation(url)
	}
	return live, err
}

// rootsAnd lists the roots, and any of the further folders that lies in none.
func (l *tableLocations) rootsAnd(further ...string) []string {
	return append(slices.Sorted(maps.Keys(l.roots)), slices.DeleteFunc(slices.Clone(further), l.roots.covers)...)
}

// readsLocation reports whether engines list the table's own location.
func (l *tableLocations) readsLocation() bool {
	return len(l.entry.PartitionKeys) == 0 || l.projection != nil && !l.projection.HasTemplate()
}

// keyFolder returns the key=value folder above a URL, if its path under the location starts with the table's keys.
// With no keys, that is the location itself.
func (l *tableLocations) keyFolder(url string) (string, bool) {
	keys := l.entry.PartitionKeys
	relative, inside := store.Rel(l.location, url)
	pairs := layout.Pairs(relative)
	if !inside || len(pairs) < len(keys) {
		return "", false
	}
	for i, key := range keys {
		if !schema.SameName(pairs[i].Key, key.Name) {
			return "", false
		}
	}
	return store.Join(l.location, strings.Split(relative, "/")[:len(keys)]...), true
}

// owns reports whether an object is one of the table's data files: one that engines read through the catalog's entry,
// or one in a key=value folder that matches the table's keys.
func (l *tableLocations) owns(o store.Object) bool {
	if !l.holds(o) {
		return false
	}
	partition, registered := l.folders.nearest(o.URL)
	if registered && layout.Data(partition, o) || l.projection.Reads(o) {
		return true
	}
	folder, keyed := l.keyFolder(o.URL)
	return keyed && (!l.subdivided || store.Dir(o.URL) == folder) && !l.outOfRange(o)
}

// outOfRange reports whether a file's folder is one that the projection would give, if its ranges were wider.
func (l *tableLocations) outOfRange(o store.Object) bool {
	if l.projection.Matches(o) {
		return !l.projection.Reads(o)
	}
	return l.projection != nil && l.projection.Excludes(table.RelativeTo(l.location, o.URL))
}

// holds reports whether an object is a data file in the table's folders, though it may be another table's. It bounds
// the writes that a journal or a backup asks for, which can be in partitions that are no longer registered
// or in range.
func (l *tableLocations) holds(o store.Object) bool {
	if _, id := workFolderOf(o.URL); id != "" || l.roots[o.URL] { // In S3, an object with a folder's name lies beside it.
		return false
	}
	if l.isForeign(o.URL) {
		return false
	}
	if folder, ok := l.folders.nearest(o.URL); ok && layout.Data(folder, o) {
		return true
	}
	return layout.Data(l.location, o) || l.projection.Matches(o)
}

// readThrough yields each folder that the catalog sends readers to for a file.
func (l *tableLocations) readThrough(url string) []string {
	folders := slices.Collect(layout.Folders(l.folders).Above(url))
	if l.readsLocation() && store.Within(url, l.location) {
		folders = append(folders, l.location)
	}
	if l.projection.Matches(store.Object{URL: url, Size: 1}) {
		folders = append(folders, l.projection.Prefix)
	}
	return folders
}

func unsupported(id catalog.ID, format string, args ...any) error {
	return evolution.Refuse(evolution.UnsupportedTable, "name", "sneeze cannot manage %s: "+format+". Put that right, or "+
		"leave the table to the tool that made it.", append([]any{id}, args...)...).Err()
}
