package hive

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// site is where a table's files are. It comes from the catalog alone, and so it is what bounds every write.
// Its folders are those at home, also while the catalog points at staged files.
type site struct {
	entry      catalog.Table
	partitions []catalog.Partition
	location   string
	folders    folderSet // Of the partitions.
	projection *projection
	roots      folderSet // The outermost of all these.
	// subdivided means that readers are sent to a subfolder of some key=value folder. The other subfolders of such
	// folders may then be other tables'.
	subdivided bool
	// staged has the migrations that something points at, each with its work_location if that is where.
	staged map[string]string
}

// folderSet is a set of folders that can be asked about what lies in them.
type folderSet map[string]bool

// above yields the folders of the set that are url or hold it, innermost first.
func (s folderSet) above(url string) iter.Seq[string] { return layout.Folders(s).Above(url) }

// nearest returns the innermost folder of the set that is url or holds it.
func (s folderSet) nearest(url string) (string, bool) {
	for folder := range s.above(url) {
		_, inside := store.Rel(folder, url)
		return folder, inside
	}
	return "", false
}

func (s folderSet) covers(url string) bool {
	_, ok := s.nearest(url)
	return ok
}

func (f *Format) partitionsOf(ctx context.Context, entry catalog.Table) ([]catalog.Partition, error) {
	if len(entry.PartitionKeys) == 0 {
		return nil, nil
	}
	return f.env.Catalog.Partitions(ctx, entry.ID)
}

func (f *Format) locate(ctx context.Context, entry catalog.Table) (*site, error) {
	partitions, err := f.partitionsOf(ctx, entry)
	if err != nil {
		return nil, err
	}
	return newSite(entry, partitions)
}

func newSite(entry catalog.Table, partitions []catalog.Partition) (*site, error) {
	s := &site{entry: entry, partitions: partitions, folders: folderSet{}, roots: folderSet{}, staged: map[string]string{}}
	var err error
	if s.location, err = s.home(entry.Storage.Location); err != nil {
		return nil, unsupported(entry.ID, "its location cannot be used: %v", err)
	}
	if err := s.checkSparkPath(); err != nil {
		return nil, err
	}
	all := folderSet{s.location: true}
	for _, p := range partitions {
		folder, err := s.home(p.Storage.Location)
		if err != nil {
			return nil, unsupported(entry.ID, "the location of one of its partitions cannot be used: %v", err)
		}
		if _, refusals := table.FormatOf(catalog.Table{Storage: p.Storage}); len(refusals) > 0 {
			return nil, unsupported(entry.ID, "its partition at %s is not registered as Parquet", folder)
		}
		s.folders[folder], all[folder] = true, true
		s.subdivided = s.subdivided || s.belowKeyFolder(folder)
	}
	if err := s.project(); err != nil {
		return nil, err
	}
	if s.projection != nil {
		all[s.projection.prefix] = true
		s.subdivided = s.subdivided || s.belowKeyFolder(s.projection.template)
	}
	for folder := range all {
		if parent := store.Dir(folder); parent == folder || !all.covers(parent) {
			s.roots[folder] = true
		}
	}
	return s, nil
}

// home cleans a location of the catalog's, and takes it out of any migration's work folder.
func (s *site) home(location string) (string, error) {
	url, err := store.Clean(location)
	home, id := homeOf(url)
	if id != "" && s.staged[id] == "" {
		s.staged[id] = workLocationOf(url)
	}
	return home, err
}

// readsLocation reports whether engines list the table's own location.
func (s *site) readsLocation() bool {
	return len(s.entry.PartitionKeys) == 0 || projected(s.entry) && s.projection == nil
}

// keyFolder returns the key=value folder above a URL, if its path under the location starts with the table's keys.
// With no keys, that is the location itself.
func (s *site) keyFolder(url string) (string, bool) {
	keys := s.entry.PartitionKeys
	relative, inside := store.Rel(s.location, url)
	pairs := layout.Pairs(relative)
	if !inside || len(pairs) < len(keys) {
		return "", false
	}
	for i, key := range keys {
		if !schema.SameName(pairs[i].Key, key.Name) {
			return "", false
		}
	}
	return store.Join(s.location, strings.Split(relative, "/")[:len(keys)]...), true
}

func (s *site) belowKeyFolder(folder string) bool {
	_, below := s.keyFolder(folder)
	return below
}

// owns reports whether an object is one of the table's data files: one that engines read through the catalog's entry,
// or one in a key=value folder that matches the table's keys.
func (s *site) owns(o store.Object) bool {
	if !s.holds(o) {
		return false
	}
	partition, registered := s.folders.nearest(o.URL)
	if registered && layout.Data(partition, o) || s.projection.holds(o) {
		return true
	}
	folder, keyed := s.keyFolder(o.URL)
	return keyed && (!s.subdivided || store.Dir(o.URL) == folder)
}

// holds reports whether an object is a data file in the table's folders, though it may be another table's. It bounds
// the writes that a journal or a backup asks for, which can be in partitions that are no longer registered.
func (s *site) holds(o store.Object) bool {
	if _, id := workOf(o.URL); id != "" || s.roots[o.URL] { // In S3, an object with a folder's name lies beside it.
		return false
	}
	if folder, ok := s.folders.nearest(o.URL); ok && layout.Data(folder, o) {
		return true
	}
	return layout.Data(s.location, o) || s.projection.holds(o)
}

// readThrough yields each folder that the catalog sends readers to for a file.
func (s *site) readThrough(url string) []string {
	folders := slices.Collect(s.folders.above(url))
	if s.readsLocation() && store.Within(url, s.location) {
		folders = append(folders, s.location)
	}
	if s.projection.holds(store.Object{URL: url, Size: 1}) {
		folders = append(folders, s.projection.prefix)
	}
	return folders
}

// files picks the data files from a listing.
func (s *site) files(listing []store.Object) []store.Object {
	var files []store.Object
	for _, o := range listing {
		if s.owns(o) {
			files = append(files, o)
		}
	}
	return files
}

// unread picks the files in the table's folders that are not its own.
func (s *site) unread(listing []store.Object) (urls []string) {
	for _, o := range listing {
		if s.holds(o) && !s.owns(o) {
			urls = append(urls, o.URL)
		}
	}
	return urls
}

// checkOwner refuses a location, or any other folder with files of the table, that some other format keeps a log in.
func (s *site) checkOwner(listing []store.Object) error {
	cleared := folderSet{}
	for _, o := range listing {
		owner, folder := layout.OwnerAbove(o.URL)
		switch {
		case owner == "" || cleared[folder]:
		case folder != s.location && !slices.ContainsFunc(store.From(listing, folder+"/"), s.owns):
			cleared[folder] = true
		case owner == table.Delta || owner == table.Iceberg || owner == table.Hudi:
			return evolution.Refuse(evolution.FormatMismatch, "format", "%s holds a table of format %q (see %s), and changing "+
				"its files as plain Parquet would corrupt it. Declare it with format = %q.", folder, owner, o.URL, owner).Err()
		default:
			return unsupported(s.entry.ID, "a %s job keeps a log of its files, with their sizes (see %s)", owner, o.URL)
		}
	}
	return nil
}

// list returns every object in the roots and in any further folders, sorted.
func (f *Format) list(ctx context.Context, s *site, further ...string) ([]store.Object, error) {
	folders := slices.DeleteFunc(slices.Clone(further), s.roots.covers)
	return f.listAll(ctx, slices.AppendSeq(folders, maps.Keys(s.roots)))
}

func (f *Format) listAll(ctx context.Context, folders []string) ([]store.Object, error) {
	lists := make([][]store.Object, len(folders))
	err := f.env.Each(ctx, len(folders), func(ctx context.Context, i int) (err error) {
		lists[i], err = f.env.Store.List(ctx, folders[i])
		return err
	})
	if len(lists) == 1 {
		return lists[0], err
	}
	listing := slices.Concat(lists...)
	slices.SortFunc(listing, func(a, b store.Object) int { return strings.Compare(a.URL, b.URL) })
	return slices.CompactFunc(listing, func(a, b store.Object) bool { return a.URL == b.URL }), err
}

func unsupported(id catalog.ID, format string, args ...any) error {
	return evolution.Refuse(evolution.UnsupportedTable, "name", "sneeze cannot manage %s: "+format+". Put that right, or "+
		"leave the table to the tool that made it.", append([]any{id}, args...)...).Err()
}
