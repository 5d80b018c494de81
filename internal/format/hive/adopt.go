package hive

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// sorting says whose each object in the work folders is.
type sorting struct {
	spent  []store.Object // Sneeze's own, or a writer's that is safe at home or holds no rows.
	strays []store.Object // Data files that writers put there, and that belong at home.
	open   []store.Object // The same, but still being written.
	// uncommitted are files under hidden names, which their writer has yet to rename.
	uncommitted []store.Object
	homeless    []store.Object // Anything else of a writer's.
	markers     []store.Object
	pending     bool // Some stray is in the ledger and has not landed.
}

func (m *migration) sortWork(ctx context.Context, listing []store.Object) (s sorting, err error) {
	versions := make(map[string][]string, len(m.ledger.Items))
	unlanded := map[string]bool{}
	for _, it := range m.ledger.Items {
		versions[it.Staged] = append(versions[it.Staged], it.StagedVersion)
		if it.Action == adopt && it.Version == "" {
			unlanded[it.Staged], s.pending = true, true
		}
	}
	for _, o := range listing {
		if _, id := workOf(o.URL); id != m.ID || unlanded[o.URL] || o.URL == m.journal() || o.URL == m.ledgerURL(m.j.Ledger) {
			continue
		}
		home, _ := homeOf(o.URL)
		known, listed := versions[o.URL]
		switch {
		case markerOwner(o.URL) == m.ID:
			s.markers = append(s.markers, o)
		case slices.Contains(known, o.Version), !listed && stagedName.MatchString(o.URL), isChecksum(o.URL), store.Within(o.URL, m.sparkFolder()):
			s.spent = append(s.spent, o)
		case m.site.holds(store.Object{URL: home, Size: 1}) && !m.ledger.Contested[store.Dir(home)]:
			if err := m.sortDataFile(ctx, o, &s); err != nil {
				return s, err
			}
		case m.isUncommitted(o):
			s.uncommitted = append(s.uncommitted, o)
		case o.Size == 0:
			s.spent = append(s.spent, o)
		default:
			s.homeless = append(s.homeless, o)
		}
	}
	return s, nil
}

func (m *migration) sortDataFile(ctx context.Context, o store.Object, s *sorting) error {
	open, err := m.isOpen(ctx, o)
	switch {
	case open:
		s.open = append(s.open, o)
	case o.Size == 0:
		s.spent = append(s.spent, o)
	default:
		s.strays = append(s.strays, o)
	}
	return err
}

func isChecksum(url string) bool {
	return strings.HasPrefix(store.Base(url), ".") && strings.HasSuffix(url, ".crc")
}

// planAdoptions gives each stray a name at home that nothing has. The ledger is saved before any is copied, so that
// a later attempt neither copies one twice nor brings back one that a writer has since removed.
func (m *migration) planAdoptions(ctx context.Context, found survey) (bool, error) {
	work, err := m.sortWork(ctx, found.listing)
	strays := work.strays
	if err != nil || len(strays) == 0 {
		return false, err
	}
	urls := make([]string, len(strays))
	for i, o := range strays {
		urls[i] = o.URL
	}
	if err := m.markCopies(ctx, urls, found.listing); err != nil {
		return false, err
	}
	promised := map[string]bool{}
	for _, it := range m.ledger.Items {
		promised[it.Home] = promised[it.Home] || it.Action != forget
	}
	var items []item
	for _, o := range strays {
		it := item{Action: adopt, Staged: o.URL, StagedVersion: o.Version, Size: o.Size}
		it.Home = stagedName.ReplaceAllString(goHome(o.URL), "")
		if home, _ := store.Find(found.listing, it.Home); !store.IsS3(o.URL) && home.Version == o.Version {
			it.Version = home.Version // It was linked home while it was open.
		} else if m.j.Target == nil {
			if err := m.findCopy(ctx, &it, found); err != nil {
				return false, err
			}
		}
		for _, taken := store.Find(found.listing, it.Home); it.Version == "" && (taken || promised[it.Home]); _, taken = store.Find(found.listing, it.Home) {
			it.Home = it.otherName()
		}
		promised[it.Home], items = true, append(items, it)
	}
	m.ledger.Items = append(m.ledger.Items, items...)
	return true, nil
}

// otherName is for a stray whose own is taken at home.
func (it item) otherName() string {
	extension := path.Ext(it.Home)
	return strings.TrimSuffix(it.Home, extension) + "-" + identity(it.Staged, it.StagedVersion) + extension
}

// findCopy stands in for a lost ledger: it gives a stray the version of the copy that it already has at home, if any.
func (m *migration) findCopy(ctx context.Context, it *item, found survey) error {
	if home, ok := store.Find(found.listing, it.otherName()); ok {
		it.Home, it.Version = home.URL, home.Version
		return nil
	}
	home, ok := store.Find(found.listing, it.Home)
	if !ok {
		return nil
	}
	same, err := m.env.Store.Same(ctx, it.stagedObject(), home)
	if same {
		it.Version = home.Version
	} else if summary, err := m.env.Files.Summary(ctx, home); err == nil && stampOf(home, summary).migration == m.ID {
		m.conflicts.add(repeated, it.otherName()) // The file at home may be its copy, converted.
	}
	return err
}

// noteRepeats names the files that an earlier attempt may have brought home, in folders where a writer has since
// removed others. They are brought home all the same, since a doubled row can be mended and a missing one is not seen.
func (m *migration) noteRepeats(steps []step) {
	rewritten := folderSet{}
	for url := range m.conflicts.urls[changedAtHome] {
		rewritten[store.Dir(url)] = true
	}
	for i, it := range m.ledger.Items {
		if steps[i] == publish && it.Version == "" && rewritten[store.Dir(it.Home)] {
			m.conflicts.add(repeated, it.Home)
		}
	}
}

// asideURL is where a file goes that must leave the table though it is in no backup: somewhere that no engine reads.
// Neither its name nor its folders match a pattern for the table's files, such as **/part-* or **/day=*/*.
func (m *migration) asideURL(url, version string) string {
	name := "_" + store.Base(url) + "." + identity(url, version) + ".aside"
	root, ok := m.site.roots.nearest(url)
	if !ok {
		root = m.Parent
	}
	relative, _ := store.Rel(root, store.Dir(url))
	if _, id := workOf(url); id != "" {
		relative = ""
	}
	return store.Join(root, asideName, m.ID, strings.ReplaceAll(relative, "=", "-"), name)
}

func (m *migration) setAside(ctx context.Context, o store.Object, to string, why conflict) error {
	if _, err := m.env.Store.Stat(ctx, to); store.Moved(err) || why != retired {
		if _, err := store.CopyOnce(ctx, m.env.Store, o, store.Target{URL: to}); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}
	m.conflicts.add(why, to)
	return m.env.Store.Delete(ctx, o)
}

// conflict is something that another writer did and that the user should hear of.
type conflict uint8

const (
	changedAtHome conflict = iota
	retired
	displaced
	unvouched
	stillOpen
	repeated
	contested
)

// conflicts is safe for concurrent use.
type conflicts struct {
	mu   sync.Mutex
	urls [contested + 1]folderSet
}

func (c *conflicts) add(kind conflict, url string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.urls[kind] = with(c.urls[kind], url)
}

func (c *conflicts) some(kind conflict) string {
	return evolution.JoinFirst(slices.Sorted(maps.Keys(c.urls[kind])), problemsShown)
}

func (c *conflicts) notes() (notes []string) {
	for kind, format := range []string{
		changedAtHome: "Another writer replaced or removed files during the migration, and its work was kept: %s.",
		retired: "Another writer removed staged files, so the same rows were taken out of the table's own folder. " +
			"Copies are kept, to delete once you have checked the table: %s.",
		unvouched: "These work folders are in places that are no longer the table's, and were left for you to check and delete: %s.",
		stillOpen: "A writer had not finished these files in the work folder, so they were moved into the table's own, where " +
			"their rows arrive when it closes them. If that writer has died, delete them: %s.",
		displaced: "Files that another writer left in the work folder could not be put into the table, and are kept here: %s.",
	} {
		if urls := c.some(conflict(kind)); urls != "" {
			notes = append(notes, fmt.Sprintf(format, urls))
		}
	}
	return notes
}

func (c *conflicts) refusals(s table.Spec) (refusals evolution.Refusals) {
	if folders := c.some(contested); folders != "" {
		refusals.Add(evolution.WriterConflict, "", "The migration of %s is finished, but other writers rewrote the same files "+
			"both at home and in the work folder, in %s. What they wrote at home is in the table, and what had not yet been brought "+
			"home is under %s. Check those folders for missing or doubled rows, and pause such jobs during an apply.", s.Table, folders, asideName)
	}
	if files := c.some(repeated); files != "" {
		refusals.Add(evolution.WriterConflict, "", "The migration of %s is finished, but it had stopped while bringing these files "+
			"home, and another writer has since rewritten their folder or the journal was lost: %s. Delete any whose rows are now "+
			"doubled. Pause jobs that compact until a stopped apply is finished.", s.Table, files)
	}
	return refusals
}
