package hive

import (
	"context"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// tableListing is a table's locations with the objects that were found in them, sorted.
type tableListing struct {
	*tableLocations
	objects []store.Object
}

// files picks the table's data files.
func (l tableListing) files() []store.Object {
	return slices.DeleteFunc(slices.Clone(l.objects), func(o store.Object) bool { return !l.owns(o) })
}

// readableFiles leaves out markers, and archived files, which engines skip.
func (l tableListing) readableFiles() []store.Object {
	return slices.DeleteFunc(l.files(), func(o store.Object) bool { return o.Archived || markerOwner(o.URL) != "" })
}

// find gives the zero Object if the URL was not listed.
func (l tableListing) find(url string) store.Object {
	o, _ := store.Find(l.objects, url)
	return o
}

// checkOwner refuses a location, or any other folder with files of the table, that some other format keeps a log in.
func (l tableListing) checkOwner() error {
	cleared := folderSet{}
	for _, o := range l.objects {
		owner, folder := layout.OwnerAbove(o.URL)
		switch {
		case owner == "" || owner == layout.SparkStreaming || cleared[folder]:
		case owner == table.Delta && folder == l.location && l.entry.Parameters[table.ConvertingParameter] != "":
			// It is an unfinished conversion's, which the engine removes before any other change.
		case folder != l.location && !slices.ContainsFunc(store.From(l.objects, folder+"/"), l.owns):
			cleared[folder] = true
		default:
			return evolution.Refuse(evolution.FormatMismatch, "format", "%s holds a table of format %q (see %s), and changing "+
				"its files as plain Parquet would corrupt it. Declare it with format = %q.", folder, owner, o.URL, owner).Err()
		}
	}
	return nil
}

// list reuses this process's last listing of the table while the catalog's entry is at the same version. A migration
// never calls it, since it lists to find what other writers have done. Listed has folders that need no request.
func (f *Format) list(ctx context.Context, s table.Spec, l *tableLocations, listed map[string][]store.Object) (tableListing, error) {
	folders, key := foldersToList(s, l)
	if objects, ok := f.listings.Get(s.ID.String(), key); ok {
		return tableListing{l, objects}, nil
	}
	objects, err := listRest(ctx, f.env, folders, listed)
	if err == nil {
		f.listings.Put(s.ID.String(), key, objects)
	}
	return tableListing{l, objects}, err
}

// listEarly lists the table's own location, and can run while its partitions are read. Describe meets any error again.
func (t *hiveTable) listEarly(ctx context.Context, entry catalog.Table) {
	locations, err := newLocations(unfenced(entry), nil, t.env.Now)
	if err != nil || !locations.roots[locations.location] {
		return
	}
	if objects, err := t.env.Store.List(ctx, locations.location); err == nil {
		t.early = map[string][]store.Object{locations.location: objects}
	}
}

// foldersToList adds the work_location, where a migration may have left its only trace. It also gives the cache's key.
func foldersToList(s table.Spec, l *tableLocations) (folders []string, key string) {
	folders = l.rootsAnd()
	creating := l.entry.Parameters[table.CreatingParameter] != ""
	if s.Policy.WorkLocation != "" && (creating || s.Policy.OnFileDrift != evolution.IgnoreDrift) {
		work := s.Policy.WorkLocation
		folders = l.rootsAnd(store.Join(work, workName), store.Join(work, table.VisibleWorkName))
	}
	return folders, evolution.Digest([]any{l.entry.Version, folders})
}

// listAll returns every object in the folders once, sorted.
func listAll(ctx context.Context, env *table.Env, folders []string) ([]store.Object, error) {
	return listRest(ctx, env, folders, nil)
}

func listRest(ctx context.Context, env *table.Env, folders []string, listed map[string][]store.Object) ([]store.Object, error) {
	lists := make([][]store.Object, len(folders))
	err := env.Each(ctx, len(folders), func(ctx context.Context, i int) (err error) {
		var ok bool
		if lists[i], ok = listed[folders[i]]; !ok {
			lists[i], err = env.Store.List(ctx, folders[i])
		}
		return err
	})
	if len(lists) == 1 {
		return lists[0], err
	}
	listing := slices.Concat(lists...)
	slices.SortFunc(listing, func(a, b store.Object) int { return strings.Compare(a.URL, b.URL) })
	return slices.CompactFunc(listing, func(a, b store.Object) bool { return a.URL == b.URL }), err
}

func urlsOf(objects []store.Object) []string {
	urls := make([]string, len(objects))
	for i, o := range objects {
		urls[i] = o.URL
	}
	return urls
}
