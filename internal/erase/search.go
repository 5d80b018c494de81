// Package erase finds every stored copy of a dropped column, and takes it out of what is no live file of the table. It
// keeps no list of its own: each step follows from a search of storage, so any of them can be repeated.
package erase

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Eraser works on one table, for one plan or apply.
type Eraser struct {
	Env  *table.Env
	Spec table.Spec
	// Neighbours finds the other tables that have files in some folders. Its notes say where it could not look.
	Neighbours func(ctx context.Context, folders []string) (_ []Neighbour, notes []string, err error)

	memo      table.Memo
	inspector splice.Inspector
	footers   sync.Map // From a versionKey to the footer of that content.
	retained  sync.Map // From a store.Version to its store.Retention.
}

// Found is the result of one search. Each list has versions that hold the columns.
type Found struct {
	// Purge is for the live files.
	Purge   evolution.Purge
	Release table.Release
	// Unused are current objects that can be deleted once Release has nothing left to do, and Earlier the other versions.
	Unused, Earlier []store.Version
	// Refusals name what cannot be removed or searched. While there are any, nothing is to be changed.
	Refusals evolution.Refusals
	// Certain means that something was found which is more than table.Suspect.
	Certain bool
	// Record says what was searched.
	Record evolution.Erasure
	Notes  []string

	storage  table.Storage
	columns  evolution.ErasedColumns
	live     []store.Version
	metadata map[string]bool // The URLs of the holders that are no data files.
	aside    []holder
	backups  []*backupFolder // Those that must be edited.
}

// NeedsPurge reports whether the table's own pipeline has anything to do.
func (f *Found) NeedsPurge() bool { return len(f.live) > 0 || f.Release.NeedsPurge }

// URLs lists what is left to erase.
func (f *Found) URLs() (urls []string) {
	for _, v := range slices.Concat(f.live, f.Unused, f.Earlier) {
		urls = append(urls, v.URL)
	}
	for _, h := range f.edited() {
		urls = append(urls, h.URL)
	}
	return urls
}

func (f *Found) edited() []holder {
	edited := f.aside
	for _, b := range f.backups {
		edited = slices.Concat(edited, b.holders)
	}
	return edited
}

// holder is a version that holds the columns, or may.
type holder struct {
	store.Version
	content table.Content
	matches []evolution.Match // If it is a Parquet file.
	// backup is the one that it lies in. It is nil if there is none, or if that has no manifest.
	backup *backupFolder
	// unread says why the version is table.Opaque.
	unread string
	// inherited means that another column reads the values.
	inherited bool
}

// search is one pass over a table's storage.
type search struct {
	*Eraser
	*Found
	entry       catalog.Table
	observed    evolution.Observed
	names       tableNames
	backupRoots map[string]backupRoot
	// manifests has the backups by their folders, and copied the first of them that has a copy of each version.
	manifests map[string]*backupFolder
	copied    map[versionKey]*backupFolder
	versions  []store.Version
}

type versionKey struct{ url, version string }

func keyOf(o store.Object) versionKey { return versionKey{o.URL, o.Version} }

// Search looks through every version of every object in the table's folders, its work folders and its backups. It writes
// nothing. Unless the columns are thorough, only Certain is meaningful.
func (e *Eraser) Search(ctx context.Context, t table.Table, snapshot table.Snapshot, columns evolution.ErasedColumns) (*Found, error) {
	s := &search{Eraser: e, Found: &Found{columns: columns, metadata: map[string]bool{}}, entry: snapshot.Entry, observed: snapshot.Observed}
	err := s.run(ctx, t)
	if errors.Is(err, store.ErrDenied) {
		err = evolution.Refuse(evolution.AccessDenied, evolution.EraseSetting, "The search for erased columns failed: %v. Give "+
			"the role the rights in examples/iam/erase.json, or take the paths out of erase.", err).Err()
	}
	return s.Found, err
}

func (s *search) run(ctx context.Context, t table.Table) (err error) {
	if s.Env.InS3Tables(s.observed.Location) {
		return table.Protected("%s is in S3 Tables, which let nobody list or delete a table's files. Take the paths out of "+
			"erase, delete the backups, and have the service's own maintenance expire the old snapshots.", s.Spec.Table)
	}
	if s.names, err = s.findNames(ctx); err != nil {
		return err
	}
	if err := s.addUnrecordedNames(ctx); err != nil {
		return err
	}
	if s.backupRoots, err = s.findBackupRoots(); err != nil {
		return err
	}
	if err := s.readBackups(ctx); err != nil {
		return err
	}
	if s.storage, err = t.Storage(ctx, table.Search{Erased: s.columns, Backups: s.ownBackups(), Memo: &s.memo}); err != nil {
		return err
	}
	if err := s.list(ctx); err != nil {
		return err
	}
	holders := make([]holder, len(s.versions))
	err = s.Env.Each(ctx, len(holders), func(ctx context.Context, i int) (err error) {
		holders[i], err = s.inspect(ctx, s.versions[i])
		return err
	})
	if err != nil {
		return err
	}
	holders = slices.DeleteFunc(holders, func(h holder) bool {
		return h.content == table.Clean || h.content != table.Holds && !s.columns.Thorough()
	})
	return s.sort(ctx, holders)
}

// folders gives the outermost of those that are searched.
func (s *search) folders() (outermost []string) {
	all := layout.Folders{}
	for _, folder := range slices.Concat(s.storage.Folders(), slices.Collect(maps.Keys(s.backupRoots))) {
		all[folder] = true
	}
	if work := s.Spec.Policy.WorkLocation; work != "" {
		all[store.Join(work, workName)], all[store.Join(work, table.VisibleWorkName)] = true, true
	}
	for _, folder := range slices.Sorted(maps.Keys(all)) {
		if parent := store.Dir(folder); parent == folder || !all.Covers(parent) {
			outermost = append(outermost, folder)
		}
	}
	return outermost
}

// maxRecorded bounds each list of a record.
const maxRecorded = 100

func (s *search) list(ctx context.Context) error {
	folders, elsewhere := s.folders(), s.storage.Elsewhere()
	lists := make([][]store.Version, len(folders)+len(elsewhere))
	err := s.Env.Each(ctx, len(lists), func(ctx context.Context, i int) (err error) {
		if i < len(folders) {
			lists[i], err = s.Env.Store.Versions(ctx, folders[i])
		} else {
			lists[i], err = s.current(ctx, elsewhere[i-len(folders)])
		}
		return err
	})
	s.versions = slices.Concat(lists...)
	s.Record.Folders, s.Record.Objects = folders[:min(len(folders), maxRecorded)], len(s.versions)
	return err
}

func (s *search) current(ctx context.Context, url string) ([]store.Version, error) {
	o, err := s.Env.Store.Stat(ctx, url)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return []store.Version{{Object: o, Current: true}}, err
}

// inspect passes over a version that has gone since the listing. Whatever took its place is met by the next search.
func (s *search) inspect(ctx context.Context, v store.Version) (h holder, err error) {
	h = holder{Version: v, backup: s.backupOf(v.URL)}
	switch {
	case v.Size == 0:
		h.content = table.Clean
	case v.Archived:
		err = store.ErrArchived
	case s.inBackups(v.URL) && store.Base(v.URL) == backup.ManifestName && table.ValidID(store.Base(store.Dir(v.URL))):
		h.content, err = s.inspectManifest(ctx, v)
	default:
		h.content, err = s.storage.Inspect(ctx, v, s.inOwnFormat(h.backup))
	}
	if err == nil && h.content == table.Data {
		err = s.inspectData(ctx, &h)
	}
	switch {
	case store.Moved(err):
		h.content, err = table.Clean, nil
	case errors.Is(err, store.ErrArchived):
		h.content, h.unread, err = table.Opaque, "are archived", nil
	case errors.Is(err, splice.ErrEncrypted):
		h.content, h.unread, err = table.Opaque, "are encrypted", nil
	case errors.Is(err, store.ErrTooLarge), h.content == table.Opaque:
		h.content, h.unread, err = table.Opaque, "are damaged, or in a form that sneeze does not read", nil
	}
	return h, err
}

// inspectManifest is for earlier versions. The current one has been read with its backup.
func (s *search) inspectManifest(ctx context.Context, v store.Version) (table.Content, error) {
	if v.Current {
		return table.Clean, nil
	}
	data, err := store.GetVersion(ctx, s.Env.Store, v, backup.MaxManifestBytes)
	var m table.Manifest
	switch {
	case err != nil:
		return table.Clean, err
	case json.Unmarshal(data, &m) != nil:
		return table.Suspect, nil
	}
	return s.eraseManifest(s.Spec.Format, &m), nil
}

func (s *search) inspectData(ctx context.Context, h *holder) error {
	summary, err := s.footer(ctx, h.Version)
	if errors.Is(err, splice.ErrNotParquet) {
		h.content, err = s.inspectOther(ctx, h.Version)
		return err
	}
	if err != nil {
		return err
	}
	h.content = table.Clean
	if summary.Rows == 0 {
		return nil
	}
	h.matches = s.match(h, summary)
	h.inherited = s.isInherited(h, summary)
	switch {
	case len(h.matches) > 0 || h.inherited:
		h.content = table.Holds
	case s.wasAbandoned(h.URL) && s.storage.Identify(summary, nil).Identities == nil &&
		s.columns.MayBeRenamedIn(summary.Fields, h.Modified):
		h.content = table.Suspect
	}
	return nil
}

// wasAbandoned reports whether sneeze staged a file for a change that the table does not record.
func (s *search) wasAbandoned(url string) bool {
	work := workFolder.FindStringSubmatch(url)
	if work == nil {
		return s.storage.Claim(url) == table.ByName
	}
	_, recorded := s.observed.History.Find(work[2])
	return !recorded && work[1] != layout.AsideFolder && s.madeHere(work[2], work[3]+work[4])
}

func (e *Eraser) footer(ctx context.Context, v store.Version) (splice.Summary, error) {
	if known, ok := e.footers.Load(keyOf(v.Object)); ok {
		summary, _ := known.(splice.Summary)
		return summary, nil
	}
	var summary splice.Summary
	var err error
	if v.Current {
		summary, err = e.Env.Files.Summary(ctx, v.Object)
	} else {
		summary, err = e.inspector.Inspect(store.VersionReader(ctx, e.Env.Store, v), v.Size)
	}
	if err == nil {
		e.footers.Store(keyOf(v.Object), summary)
	}
	return summary, err
}

// inspectOther is for an object with no Parquet footer.
func (s *search) inspectOther(ctx context.Context, v store.Version) (table.Content, error) {
	const magic = "PAR1"
	if s.isConversionLeftover(v) {
		return table.Suspect, nil
	}
	start := make([]byte, min(v.Size, int64(len(magic))))
	if _, err := store.VersionReader(ctx, s.Env.Store, v).ReadAt(start, 0); err != nil {
		return table.Clean, err
	}
	if string(start) == magic || v.Current && s.storage.Claim(v.URL) == table.Live {
		return table.Opaque, nil
	}
	return table.Clean, nil
}

// isConversionLeftover picks the deleted metadata of a conversion that was taken back, which has bounds of every column.
func (s *search) isConversionLeftover(v store.Version) bool {
	relative, inside := store.Rel(s.observed.Location, v.URL)
	return inside && !v.Current && (strings.HasPrefix(relative, "_iceberg/") || strings.HasPrefix(relative, "_delta_log/"))
}

func (s *search) match(h *holder, summary splice.Summary) []evolution.Match {
	if h.Current && h.backup == nil && s.storage.Claim(h.URL) == table.Live {
		stored := s.storage.Identify(summary, nil)
		stored.Relative = table.RelativeTo(s.observed.Location, h.URL)
		return s.columns.InLiveFile(stored)
	}
	b, relative := s.copied[keyOf(h.Object)], table.RelativeTo(s.observed.Location, h.URL)
	if h.backup != nil {
		b, relative = h.backup, table.RelativeTo(store.Join(h.backup.Folder, "files"), h.URL)
	}
	stored := evolution.StoredFields{Fields: summary.Fields}
	if b == nil || b.Format == s.Spec.Format {
		stored = s.storage.Identify(summary, s.inOwnFormat(b))
	}
	stored.Relative = relative
	if b == nil {
		return s.columns.InOldFile(stored, h.Modified)
	}
	return s.columns.InBackup(stored, b.ID, b.Taken)
}
