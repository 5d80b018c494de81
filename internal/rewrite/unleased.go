package rewrite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A format with a log stages its files among the table's own, under names that nobody else could choose. So that the
// next apply can go on from them after a timeout or a kill, they are first written down in a list. No lease guards the
// list: an apply takes it over by replacing it, and then may commit the files that it names but never deletes them.
// The apply that made them deletes them only if the list was still its own when it removed it.

const (
	listVersion  = 1
	maxListBytes = 512 << 20
	// maxResumeAge is less than the age at which Iceberg and Delta take a file that no commit names for an orphan.
	maxResumeAge = 48 * time.Hour
	// tidyTimeout is the time allowed, also after a cancellation, to remove unused files.
	tidyTimeout = 2 * time.Minute
)

// stagedList is the stored list.
type stagedList struct {
	Version int               `json:"version"`
	URLs    map[string]string `json:"urls"` // By the key of their work.
}

type unleasedFiles struct {
	// own are the targets of this apply. Each is noted before it is written, since a write that fails may have succeeded.
	own []string
	// list is the stored list, until it is removed.
	list store.Object
	// takenOver means that another apply may use the files.
	takenOver bool
}

// Folder is the place for the Spark batches of a format that has no work folder of its own. Iceberg's and Delta's
// clean-ups pass over it, as over any name that starts with an underscore.
func Folder(s table.Spec) string { return workFolder(s, "spark-") }

func workFolder(s table.Spec, prefix string) string {
	return store.Join(cmp.Or(s.Policy.WorkLocation, s.Location), workName, prefix+table.TableTag(s.ID))
}

func (s *Stager) listURL() string { return store.Join(workFolder(s.spec, "staged-"), "files.json") }

// track notes the targets of a round. In the first round, which is the long one, it also finds what an earlier apply
// has staged, and stores the list.
func (s *Stager) track(ctx context.Context, todo []*pending) error {
	first := s.unleased == nil
	if first {
		s.unleased = &unleasedFiles{}
	}
	for _, p := range todo {
		s.unleased.own = append(s.unleased.own, p.To.URL)
	}
	if !first || !s.env.HasWorkFolder(s.spec) {
		return nil
	}
	stored, err := s.findEarlier(ctx, todo)
	if err != nil {
		return err
	}
	list := stagedList{Version: listVersion, URLs: map[string]string{}}
	for _, p := range todo {
		list.URLs[p.key] = p.To.URL
		if p.left != nil {
			list.URLs[p.key] = p.left.URL
		}
	}
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	s.unleased.list, err = store.PutOnce(ctx, s.env.Store, store.Target{URL: s.listURL(), Replace: stored.Version}, data)
	if store.Moved(err) { // Another apply is at work, and the list is not ours to take anything from.
		for _, p := range todo {
			p.left = nil
		}
		return nil
	}
	return err
}

// findEarlier sets what each rewrite may go on from. A list is not trusted: a file must lie where this apply would put
// its own, and is verified before it is used.
func (s *Stager) findEarlier(ctx context.Context, todo []*pending) (store.Object, error) {
	data, stored, err := s.env.Store.Get(ctx, s.listURL(), maxListBytes)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return stored, err
	}
	var list stagedList
	if json.Unmarshal(data, &list) != nil || list.Version != listVersion {
		list.URLs = nil
	}
	var named []*pending
	var urls []string
	for _, p := range todo {
		if url := list.URLs[p.key]; url != "" && url != p.File.URL && store.Dir(url) == store.Dir(p.To.URL) {
			named, urls = append(named, p), append(urls, url)
		}
	}
	found, err := s.env.StatAll(ctx, urls)
	for i, o := range found {
		if o.URL != "" && s.env.Now().Sub(o.Modified) < maxResumeAge {
			named[i].left = &found[i]
		}
	}
	return stored, err
}

// BeforeCommit removes the list, and refuses to commit files that are gone. It does so once, after the long round, since
// later attempts must be quick to win.
func (s *Stager) BeforeCommit(ctx context.Context, rewrites []*table.Rewrite) error {
	if s.unleased == nil || s.unleased.list.URL == "" {
		return nil
	}
	if err := s.removeList(ctx); err != nil {
		return err
	}
	var urls []string
	for _, r := range rewrites {
		if r.Out.URL != "" {
			urls = append(urls, r.Out.URL)
		}
	}
	found, err := s.env.StatAll(ctx, urls)
	if i := slices.Index(found, store.Object{}); err == nil && i >= 0 {
		return evolution.Refuse(evolution.WriterConflict, "", "The new file %s was deleted before it could be committed, "+
			"probably by a VACUUM or a removal of orphan files with a short retention. Nothing was changed. Pause that "+
			"job, and apply again.", urls[i]).Err()
	}
	return err
}

func (s *Stager) removeList(ctx context.Context) error {
	list := s.unleased.list
	if list.URL == "" {
		return nil
	}
	now, err := s.env.Store.Stat(ctx, list.URL)
	if err == nil && now.Version == list.Version {
		err = s.env.Store.Delete(ctx, list)
	}
	if err != nil && !store.Moved(err) {
		// A delete whose reply was lost may have succeeded. Who removed the list is then unknown, so it counts as taken over.
		if _, gone := s.env.Store.Stat(ctx, list.URL); errors.Is(gone, store.ErrNotFound) {
			err = gone
		}
	}
	if err != nil && !store.Moved(err) {
		return err
	}
	s.unleased.takenOver = err != nil || now.Version != list.Version
	s.unleased.list = store.Object{}
	return tidy(ctx, s.env.Store, store.Dir(list.URL))
}

// Finish deletes the files of a format without a lease that no commit names. After an interruption it keeps those that
// the list names, for the next apply.
func (s *Stager) Finish(ctx context.Context, c *table.Changeset, cause error) error {
	if s.unleased == nil {
		return nil
	}
	interrupted := cause != nil && !table.IsRefusal(cause)
	if interrupted && s.unleased.list.URL != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	if err := s.removeList(ctx); err != nil {
		return err
	}
	unused := map[string]bool{}
	for _, url := range s.unleased.own {
		unused[url] = true
	}
	for _, r := range c.Rewrites {
		if c.Committed || cause == nil {
			delete(unused, r.Out.URL)
		}
	}
	if !s.unleased.takenOver {
		if err := s.env.DeleteURLs(ctx, slices.Sorted(maps.Keys(unused))); err != nil {
			return err
		}
	}
	if cause != nil {
		return nil
	}
	return Discard(ctx, s.env, Folder(s.spec))
}
