package erase

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// backupFolder is a backup that is filed under one of the table's names.
type backupFolder struct {
	table.Manifest
	// own is unset if it may be of another table that had the name.
	own bool
	// holders are its current objects that hold the columns.
	holders []holder
	// originals has the URL of the file that each copy was made of.
	originals map[string]string
}

// backupRoot is the folder of the backups that were taken at one location under one of the table's names.
type backupRoot struct {
	location string
	name     catalog.ID
}

// addUnrecordedNames adds the names of the backups that the history has, if they are filed under none that is known.
func (s *search) addUnrecordedNames(ctx context.Context) error {
	var elsewhere []string
	for _, e := range s.observed.History.Events {
		filedHere := func(name catalog.ID) bool { return backup.HasTag(e.ID, name) }
		if e.BackedUp && !slices.ContainsFunc(slices.Collect(maps.Keys(s.names)), filedHere) {
			elsewhere = append(elsewhere, e.ID)
		}
	}
	if len(elsewhere) == 0 || s.Spec.Backup == nil {
		return nil
	}
	names, err := backup.FiledUnder(ctx, s.Env, s.Spec.Backup.Location, s.entry, elsewhere)
	for _, name := range names {
		err = errors.Join(err, s.addName(ctx, s.names, name))
	}
	return err
}

// findBackupRoots gives them by their folders. A load may have another backup.location than the table.
func (s *search) findBackupRoots() (map[string]backupRoot, error) {
	loads, err := table.LoadHistoryOf(s.Spec.Table, s.entry.Parameters)
	locations, roots := loads.Backups, map[string]backupRoot{}
	if s.Spec.Backup != nil {
		locations = append(locations, s.Spec.Backup.Location)
	}
	for _, location := range locations {
		for name := range s.names {
			roots[table.BackupFolder(location, name, "")] = backupRoot{location, name}
		}
	}
	return roots, err
}

// filedUnder gives the name under whose backups a URL lies, and the folder there that holds it.
func (s *search) filedUnder(url string) (name catalog.ID, folder string) {
	for folder, root := range s.backupRoots {
		if relative, inside := store.Rel(folder, url); inside {
			id, _, _ := strings.Cut(relative, "/")
			return root.name, store.Join(folder, id)
		}
	}
	return catalog.ID{}, ""
}

func (s *search) inBackups(url string) bool {
	_, folder := s.filedUnder(url)
	return folder != ""
}

func (s *search) backupOf(url string) *backupFolder {
	_, folder := s.filedUnder(url)
	return s.manifests[folder]
}

// isAnothersBackup is true of what the table that has taken a former name of this one has filed there.
func (s *search) isAnothersBackup(h holder) bool {
	name, folder := s.filedUnder(h.URL)
	_, recorded := s.observed.History.Find(store.Base(folder))
	return s.names[name] && !recorded && (h.backup == nil || !h.backup.own)
}

func (s *search) inOwnFormat(b *backupFolder) *table.Manifest {
	if b == nil || b.Format != s.Spec.Format {
		return nil
	}
	return &b.Manifest
}

func (s *search) readBackups(ctx context.Context) error {
	s.manifests, s.copied = map[string]*backupFolder{}, map[versionKey]*backupFolder{}
	for folder, root := range s.backupRoots {
		manifests, err := backup.List(ctx, s.Env.Store, root.location, root.name)
		if errors.Is(err, store.ErrNoBucket) && (s.Spec.Backup == nil || root.location != s.Spec.Backup.Location) {
			delete(s.backupRoots, folder) // A load's backups have gone with their bucket.
			continue
		}
		if err != nil {
			return err
		}
		for _, m := range manifests {
			m.Folder = store.Join(folder, m.ID)
			_, recorded := s.observed.History.Find(m.ID)
			location, _ := store.Clean(m.Table.Storage.Location) // One that is no location is not the table's.
			b := &backupFolder{Manifest: m, own: recorded || location == s.observed.Location, originals: map[string]string{}}
			for _, f := range m.Files {
				b.originals[f.Copy] = f.URL
			}
			s.manifests[m.Folder] = b
		}
	}
	for _, b := range slices.Backward(s.ownFolders()) {
		for _, f := range b.Files {
			s.copied[versionKey{f.URL, f.Version}] = b
		}
		if len(s.Record.Backups) < maxRecorded {
			s.Record.Backups = slices.Insert(s.Record.Backups, 0, b.ID)
		}
	}
	s.noteUnsearched()
	return nil
}

// ownFolders lists the table's own backups, oldest first.
func (s *search) ownFolders() []*backupFolder {
	all := slices.SortedFunc(maps.Values(s.manifests), func(a, b *backupFolder) int { return a.Taken.Compare(b.Taken) })
	return slices.DeleteFunc(all, func(b *backupFolder) bool { return !b.own })
}

// ownBackups leaves out those from before a conversion.
func (s *search) ownBackups() (manifests []*table.Manifest) {
	for _, b := range s.ownFolders() {
		if m := s.inOwnFormat(b); m != nil {
			manifests = append(manifests, m)
		}
	}
	return manifests
}

// noteUnsearched says where the table's records point to that the configuration does not.
func (s *search) noteUnsearched() {
	var missing, locations []string
	own := s.ownFolders()
	for _, e := range s.observed.History.Events {
		if e.BackedUp && !slices.ContainsFunc(own, func(b *backupFolder) bool { return b.ID == e.ID }) {
			missing = append(missing, e.ID)
		}
	}
	for _, b := range own {
		location, _ := store.Clean(b.Table.Storage.Location)
		if location != "" && location != s.observed.Location && !slices.Contains(locations, location) {
			locations = append(locations, location)
		}
	}
	if len(missing) > 0 {
		s.Notes = append(s.Notes, "These backups are not at backup.location: "+evolution.JoinFirst(missing, 5)+". If they are "+
			"somewhere else, and have not expired or been deleted, the erase does not reach them.")
	}
	if len(locations) > 0 {
		s.Notes = append(s.Notes, "The erase does not search the table's earlier locations: "+evolution.JoinFirst(locations, 5)+".")
	}
}

// chooseBackups picks those that must be edited.
func (s *search) chooseBackups() {
	for _, b := range s.ownFolders() {
		m := b.Manifest
		content := s.eraseManifest(s.Spec.Format, &m)
		s.Certain = s.Certain || content == table.Holds
		if content != table.Clean || len(b.holders) > 0 || b.Erasing {
			s.backups = append(s.backups, b)
		}
	}
}

// eraseManifest edits a manifest in memory, and says what it held. It changes nothing that the manifest shares.
func (f *Found) eraseManifest(format string, m *table.Manifest) table.Content {
	content := table.Clean
	if f.columns.Thorough() {
		names := f.columns.Names()
		m.Table, m.Partitions = m.Table.Clone(), slices.Clone(m.Partitions)
		held := deleteStatistics(m.Table.Parameters, names)
		for i, p := range m.Partitions {
			m.Partitions[i].Parameters = maps.Clone(p.Parameters)
			held = deleteStatistics(m.Partitions[i].Parameters, names) || held
		}
		if held {
			content = table.Suspect
		}
	}
	if m.Format == format && f.storage.EraseDetails(m) {
		return table.Holds
	}
	return content
}

// NeedsEdits reports whether Edit has anything to do.
func (f *Found) NeedsEdits() bool { return len(f.backups)+len(f.aside) > 0 }

// Edit takes the columns out of the backups and of the files that were set aside. After an error every other column is
// still there, and a backup that was being edited is refused for a restore until this has been repeated.
func (e *Eraser) Edit(ctx context.Context, f *Found) error {
	for _, b := range f.backups {
		if err := e.editBackup(ctx, f, b); err != nil {
			return err
		}
	}
	return e.Env.Each(ctx, len(f.aside), func(ctx context.Context, i int) error {
		return e.replace(ctx, f.aside[i], f.aside[i].URL+".erasing")
	})
}

func (e *Eraser) editBackup(ctx context.Context, f *Found, found *backupFolder) error {
	b, err := backup.Begin(ctx, e.Env, found.Folder)
	if err != nil || b.Format == "" { // It has been deleted since the search.
		return err
	}
	if err := e.beginEdit(ctx, b, found.holders); err != nil {
		return err
	}
	work := store.Join(b.Folder, workName)
	err = e.Env.Each(ctx, len(found.holders), func(ctx context.Context, i int) error {
		if h := found.holders[i]; h.matches != nil && !store.Within(h.URL, work) {
			return e.replace(ctx, h, store.Join(work, evolution.Digest(h.URL)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	objects, err := e.Env.Store.List(ctx, b.Folder)
	if err != nil {
		return err
	}
	if err := e.deleteAll(ctx, store.From(objects, work+"/")); err != nil {
		return err
	}
	if b.Format == e.Spec.Format {
		if err := f.storage.EraseBackup(ctx, &b.Manifest, objects); err != nil {
			return err
		}
	}
	f.eraseManifest(e.Spec.Format, &b.Manifest)
	return e.endEdit(ctx, b)
}

// beginEdit records which copies are about to change. Only those that match their checksums now get new ones afterwards,
// so that a damaged copy stays known as one.
func (e *Eraser) beginEdit(ctx context.Context, b *backup.Backup, holders []holder) error {
	changing := make(map[string]bool, len(holders))
	for _, h := range holders {
		changing[h.URL] = true
		for _, m := range h.matches {
			if m.Then != nil && !slices.ContainsFunc(b.Erased, m.Then.Equal) {
				b.Erased = append(b.Erased, m.Then)
			}
		}
	}
	err := e.Env.Each(ctx, len(b.Files), func(ctx context.Context, i int) error {
		file := &b.Files[i]
		if file.Erasing || !changing[store.Join(b.Folder, file.Copy)] {
			return nil
		}
		_, err := b.Verify(ctx, []table.BackupFile{*file})
		file.Erasing = err == nil
		if table.IsRefusal(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	b.Erasing = true
	return b.Save(ctx)
}

func (e *Eraser) endEdit(ctx context.Context, b *backup.Backup) error {
	err := e.Env.Each(ctx, len(b.Files), func(ctx context.Context, i int) error {
		file := &b.Files[i]
		if !file.Erasing {
			return nil
		}
		file.Erasing = false
		o, err := e.Env.Store.Stat(ctx, store.Join(b.Folder, file.Copy))
		if errors.Is(err, store.ErrNotFound) { // A restore reports it.
			return nil
		}
		if err == nil {
			file.Size = o.Size
			file.Checksum, err = e.Env.Store.Checksum(ctx, o)
		}
		return err
	})
	if err != nil {
		return err
	}
	b.Erasing = false
	return b.Save(ctx)
}

// replace writes a Parquet file again without the columns. The new one is made and verified at another URL first, since
// the old one may be the only copy of its other columns.
func (e *Eraser) replace(ctx context.Context, h holder, temporary string) error {
	summary, err := e.footer(ctx, h.Version)
	if err != nil {
		return err
	}
	left, err := e.Env.Store.Stat(ctx, temporary)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	to := store.Target{URL: temporary, Replace: left.Version, Like: &h.Object, Temporary: true}
	recipe := evolution.RecipeWithout(summary.Fields, h.matches)
	written, _, err := e.Env.Files.Rewrite(ctx, footer.Whole(h.Object), recipe, summary.Stamp, to)
	if err != nil {
		return err
	}
	to = store.Target{URL: h.URL, Replace: h.Object.Version, Like: &h.Object}
	if _, err := store.CopyOnce(ctx, e.Env.Store, written, to); err != nil {
		return err
	}
	return e.Env.Store.Delete(ctx, written)
}
