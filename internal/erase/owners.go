package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const workName = "_sneeze"

// Neighbour is another table with files in or around this one's folders.
type Neighbour struct {
	// ID is zero if the catalog does not have it.
	ID   catalog.ID
	Name string
	// Folders have been through store.Resolve, as has the URL that Uses is given. One may be a single imported file.
	Folders layout.Folders
	Uses    func(url string) bool
	// Shares means that the configuration says that it is meant to see this table's changes.
	Shares bool
}

// tableNames has the table's name and its former ones, each with whether another table has taken it since.
type tableNames map[catalog.ID]bool

func (s *search) findNames(ctx context.Context) (tableNames, error) {
	names := tableNames{s.Spec.ID: false}
	for _, id := range table.FormerNames(s.entry) {
		if strings.EqualFold(id.String(), s.Spec.ID.String()) {
			continue
		}
		if err := s.addName(ctx, names, id); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (s *search) addName(ctx context.Context, names tableNames, id catalog.ID) error {
	_, err := s.Env.Catalog.Table(ctx, id)
	if err != nil && !errors.Is(err, catalog.ErrNotFound) && !errors.Is(err, catalog.ErrDenied) {
		return err
	}
	names[id] = !errors.Is(err, catalog.ErrNotFound)
	return nil
}

// workFolder matches the folders of migrations, of Spark jobs and of files that were set aside. Its groups are the kind
// of folder, the id of the change, if there is one, and two places for the table's tag.
var workFolder = regexp.MustCompile(`/(` + workName + `|` + table.VisibleWorkName + `|` + layout.AsideFolder +
	`)/(?:(?:hudi-)?(\d{8}T\d{6}Z-([0-9a-f]{8})[0-9a-f]{8})|(?:spark|staged)-([0-9a-f]{8}))/`)

// madeHere reports whether a change or a work folder is this table's, by its id or by its tag.
func (s *search) madeHere(id, tag string) bool {
	if _, recorded := s.observed.History.Find(id); recorded {
		return true
	}
	for name, taken := range s.names {
		if !taken && table.TableTag(name) == tag {
			return true
		}
	}
	return false
}

// obstacles gathers the versions that stop an erase, by a message that has a verb for their list.
type obstacles map[string][]string

func (o obstacles) add(message string, v store.Version) {
	name := v.URL
	if !v.Current {
		name += " (version " + v.ID + ")"
	}
	o[message] = append(o[message], name)
}

const (
	unprovenObstacle = "These hold an erased column, and nothing shows that they are the table's, or that no writer is about to " +
		"commit them: %s. Delete or move them yourself; the format's removal of orphan files, or VACUUM, may do so."
	outsideObstacle = "The table names these, which hold an erased column and lie outside its folders: %s. Erase the column in " +
		"the table that they belong to, or copy the rows into this one and delete the files."
	foreignBackupObstacle = "These hold an erased column, in backups that were taken of a table of the same name at another " +
		"location: %s. That table may still be in use under another name, and need them: move them to another backup.location. " +
		"Delete them only if they are this table's."
	asideObstacle = "These were set aside by a migration, and hold a field that may be an erased column or another of the same " +
		"name: %s. Take what you need from them, and delete them."
)

// sorting decides what becomes of each holder.
type sorting struct {
	*search
	own        layout.Folders
	neighbours []Neighbour
	obstacles  obstacles
	// doomed are all that will be deleted for good, now or once they have been replaced.
	doomed  []store.Version
	holders []store.Object // The table's current ones.
}

func (s *search) sort(ctx context.Context, holders []holder) (err error) {
	o := sorting{search: s, own: layout.Folders{}, obstacles: obstacles{}}
	s.Purge = evolution.Purge{Erased: s.columns.Paths(), IDs: map[int]bool{}}
	for _, folder := range s.storage.Folders() {
		o.own[folder] = true
	}
	if slices.ContainsFunc(holders, func(h holder) bool { return !s.inBackups(h.URL) }) {
		listed, notes, err := s.Neighbours(ctx, s.storage.Folders())
		if err != nil {
			return err
		}
		o.neighbours, s.Notes = append(listed, o.unlistedNeighbours()...), append(s.Notes, notes...)
	}
	for _, h := range holders {
		if !o.isAnothers(h) {
			s.Certain = s.Certain || h.content == table.Holds
			o.place(h)
		}
	}
	s.chooseBackups()
	if !s.columns.Thorough() {
		return nil
	}
	if err := o.checkRetention(ctx); err != nil {
		return err
	}
	for _, message := range slices.Sorted(maps.Keys(o.obstacles)) {
		files := evolution.JoinFirst(o.obstacles[message], table.ProblemsShown)
		s.Refusals.Add(evolution.CannotErase, evolution.EraseSetting, "%s", strings.Replace(message, "%s", files, 1))
	}
	s.Release, err = s.storage.Release(ctx, o.holders)
	var refusals evolution.Refusals
	if errors.As(err, &refusals) {
		s.Refusals, err = append(s.Refusals, refusals...), nil
	}
	return err
}

// unlistedNeighbours are the tables that keep a log inside this one's folders, whether or not the catalog has them.
func (o *sorting) unlistedNeighbours() (neighbours []Neighbour) {
	foreign := map[string]bool{}
	for _, v := range o.versions {
		owner, folder := layout.OwnerAbove(v.URL)
		marksPartition := strings.HasPrefix(store.Base(v.URL), ".hoodie_partition_metadata")
		if owner == "" || owner == layout.SparkStreaming || marksPartition || o.own[folder] || !o.own.Covers(folder) {
			continue
		}
		was, seen := foreign[folder]
		foreign[folder] = (was || !seen) && o.storage.Claim(v.URL) < table.ByHistory
	}
	for _, folder := range slices.Sorted(maps.Keys(foreign)) {
		if folders := (layout.Folders{store.Resolve(folder): true}); foreign[folder] {
			neighbours = append(neighbours, Neighbour{Name: "the table at " + folder, Folders: folders, Uses: folders.Covers})
		}
	}
	return neighbours
}

// isAnothers reports whether a holder is provably no concern of this table's. Its column only has the same name.
func (o *sorting) isAnothers(h holder) bool {
	if o.inBackups(h.URL) {
		return o.isAnothersBackup(h)
	}
	claim, place := o.storage.Claim(h.URL), store.Resolve(h.URL)
	if claim >= table.ByHistory {
		return false
	}
	if work := workFolder.FindStringSubmatch(h.URL); work != nil {
		tag := work[3] + work[4]
		if o.madeHere(work[2], tag) {
			return false
		}
		if slices.ContainsFunc(o.neighbours, func(n Neighbour) bool { return table.TableTag(n.ID) == tag }) {
			return true
		}
	}
	return !o.own.Covers(h.URL) || slices.ContainsFunc(o.neighbours, func(n Neighbour) bool {
		return claim == table.Unclaimed && n.Uses(place) || o.liesInside(n, place)
	})
}

// liesInside reports whether a place is in a folder of the neighbour's that is inside one of the table's.
func (o *sorting) liesInside(n Neighbour, place string) bool {
	nearest := ""
	for folder := range o.own {
		if resolved := store.Resolve(folder); store.Within(place, resolved) && len(resolved) > len(nearest) {
			nearest = resolved
		}
	}
	for folder := range n.Folders.Above(store.Dir(place)) {
		return len(folder) > len(nearest)
	}
	return false
}

// user names a neighbour that would lose a file of its own with the holder.
func (o *sorting) user(h holder) string {
	place := store.Resolve(h.URL)
	for _, n := range o.neighbours {
		if n.Uses(place) && (!n.Shares || n.Folders[place]) {
			return n.Name
		}
	}
	return ""
}

func (o *sorting) place(h holder) {
	work := workFolder.FindStringSubmatch(h.URL)
	switch {
	case h.content == table.Opaque:
		o.obstacles.add("These may hold an erased column, and cannot be searched because they "+h.unread+": %s. Make them "+
			"readable, or delete them.", h.Version)
	case h.inherited:
		o.obstacles.add(inheritedObstacle, h.Version)
	case o.inBackups(h.URL):
		o.placeInBackups(h)
	case work == nil || !o.madeHere(work[2], work[3]+work[4]) || o.storage.Claim(h.URL) >= table.ByHistory:
		o.placeInTable(h)
	case work[1] != layout.AsideFolder || !h.Current:
		o.remove(h)
	case slices.ContainsFunc(h.matches, func(m evolution.Match) bool { return m.Uncertain }):
		o.obstacles.add(asideObstacle, h.Version)
	default: // It may be the only copy of its rows.
		o.aside, o.doomed = append(o.aside, h), append(o.doomed, h.Version)
	}
}

func (o *sorting) placeInBackups(h holder) {
	switch {
	case h.backup != nil && !h.backup.own:
		o.obstacles.add(foreignBackupObstacle, h.Version)
	case h.backup != nil && h.Current:
		h.backup.holders, o.doomed = append(h.backup.holders, h), append(o.doomed, h.Version)
	default: // An earlier version, or a copy for a backup that was never finished.
		o.remove(h)
	}
}

func (o *sorting) placeInTable(h holder) {
	claim := o.storage.Claim(h.URL)
	if claim == table.ByPlace && o.copied[keyOf(h.Object)] != nil {
		claim = table.ByHistory
	}
	user := o.user(h)
	switch {
	case !o.own.Covers(h.URL):
		o.obstacles.add(outsideObstacle, h.Version)
	case user != "":
		o.obstacles.add("These hold an erased column, and belong to "+user+" too: %s. Give that table files of its own or, if "+
			"it reads the same folders and is meant to change too, add it to evolution.shared_with.", h.Version)
	case claim == table.Unclaimed, claim == table.ByPlace && h.Current, store.IsLink(h.URL):
		o.obstacles.add(unprovenObstacle, h.Version)
	case claim == table.Live && h.Current:
		o.live, o.doomed, o.holders = append(o.live, h.Version), append(o.doomed, h.Version), append(o.holders, h.Object)
		o.Purge.AddLive(h.matches)
	case h.Current:
		o.Purge.AddIDs(h.matches) // It may be a delete file that the table still applies.
		o.holders = append(o.holders, h.Object)
		o.remove(h)
	default:
		o.remove(h)
	}
}

func (o *sorting) remove(h holder) {
	o.doomed = append(o.doomed, h.Version)
	if h.Current {
		o.Unused = append(o.Unused, h.Version)
		o.metadata[h.URL] = h.matches == nil
	} else {
		o.Earlier = append(o.Earlier, h.Version)
	}
}

// checkRetention finds what Object Lock would keep, before anything is changed.
func (o *sorting) checkRetention(ctx context.Context) error {
	found := make([]store.Retention, len(o.doomed))
	err := o.Env.Each(ctx, len(found), func(ctx context.Context, i int) (err error) {
		if known, ok := o.retained.Load(o.doomed[i]); ok {
			found[i], _ = known.(store.Retention)
			return nil
		}
		found[i], err = o.Env.Store.Retention(ctx, o.doomed[i])
		if store.Moved(err) {
			return nil
		}
		if err == nil {
			o.retained.Store(o.doomed[i], found[i])
		}
		return err
	})
	var locked []store.Version
	var until time.Time
	for i, r := range found {
		o.Record.Replicated = o.Record.Replicated || r.Replicated
		if r.LegalHold {
			o.obstacles.add("These hold an erased column, and are under a legal hold of Object Lock: %s. Lift the hold.", o.doomed[i])
		}
		if r.RetainUntil.After(o.Env.Now()) {
			locked = append(locked, o.doomed[i])
			until = slices.MaxFunc([]time.Time{until, r.RetainUntil}, time.Time.Compare)
		}
	}
	for _, v := range locked {
		o.obstacles.add(fmt.Sprintf("These hold an erased column, and Object Lock retains them until %s at the latest: %%s. Erase "+
			"it after that.", until.UTC().Format(time.RFC3339)), v)
	}
	return err
}
