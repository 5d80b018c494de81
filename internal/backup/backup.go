package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Backup is one that is being taken or read. Every step of taking it can be repeated, and reuses the copies it finds.
type Backup struct {
	table.Manifest
	env     *table.Env
	version string // Of the stored manifest.
	// compared has the record of each copy that this process has compared with its original, by versionOf.
	compared map[table.BackupFile]table.BackupFile
}

// Begin starts a backup in its Folder, or goes on with the one that is there. It writes nothing.
func Begin(ctx context.Context, env *table.Env, folder string) (*Backup, error) {
	m, object, err := read(ctx, env.Store, folder)
	if errors.Is(err, store.ErrNotFound) {
		m, err = table.Manifest{Version: Version, ID: store.Base(folder), Taken: env.Now().UTC(), Provenance: true}, nil
	}
	m.Folder = folder
	return &Backup{Manifest: m, env: env, version: object.Version, compared: map[table.BackupFile]table.BackupFile{}}, err
}

// Open reads the backup that restore_from names, also if it was taken when the table had another name.
func Open(ctx context.Context, env *table.Env, s table.Spec) (*Backup, error) {
	if id := s.RestoreID(); s.Backup != nil && table.ValidID(id) {
		entry, err := env.Catalog.Table(ctx, s.ID)
		if err != nil {
			return nil, err
		}
		names := append([]catalog.ID{s.ID}, table.FormerNames(entry)...)
		if !slices.ContainsFunc(names, func(name catalog.ID) bool { return HasTag(id, name) }) {
			unrecorded, err := FiledUnder(ctx, env, s.Backup.Location, entry, []string{id})
			if err != nil && !errors.Is(err, store.ErrDenied) { // The role may see only the table's own folder.
				return nil, err
			}
			names = append(names, unrecorded...)
		}
		for _, name := range names {
			if b, err := Begin(ctx, env, table.BackupFolder(s.Backup.Location, name, id)); err != nil || b.version != "" {
				return b, err
			}
		}
	}
	return nil, evolution.Refuse(evolution.BackupNotFound, "restore_from", "There is no backup %q of %s at backup.location. "+
		"It may have expired. Give an id from last_backup_id, or from the sneeze_table data source with backup_location set.",
		s.Restore.Value, s.Table).Err()
}

// Take makes the backup hold exactly these versions of these files, and saves the manifest. Set the manifest's other
// fields first. It fails with store.ErrChanged or store.ErrNotFound if a file has moved on.
func (b *Backup) Take(ctx context.Context, files []table.BackupFile) error {
	if b.Applied {
		return fmt.Errorf("taking the backup at %s: it is complete already", b.Folder)
	}
	files = slices.Clone(files)
	for i := range files {
		files[i].Copy = b.Place(files[i].URL)
	}
	if err := errors.Join(b.copyAll(ctx, files), ctx.Err()); err != nil {
		return err
	}
	b.Files = files
	clear(b.compared) // What is pruned, or was overwritten by another version, must be copied again.
	for _, f := range files {
		b.compared[versionOf(f)] = f
	}
	if err := b.Save(ctx); err != nil {
		return err
	}
	return b.prune(ctx)
}

// Ensure makes the backup hold sound copies of these very versions. It checks those that another process made.
func (b *Backup) Ensure(ctx context.Context, files []table.BackupFile) error {
	objects := make([]store.Object, len(files))
	for i, f := range files {
		objects[i] = store.Object{URL: f.URL, Version: f.Version}
	}
	if err := b.Recheck(ctx, objects); err != nil {
		return err
	}
	return b.Add(ctx, files)
}

// MarkApplied records that the change went ahead. It passes over a backup that is not there.
func (b *Backup) MarkApplied(ctx context.Context) error {
	if b.version == "" || b.Applied {
		return nil
	}
	b.Applied = true
	return b.Save(ctx)
}

// Add takes in files that arrived later, and replaces no copy of another version.
func (b *Backup) Add(ctx context.Context, files []table.BackupFile) error {
	held := b.Held()
	files = slices.DeleteFunc(slices.Clone(files), func(f table.BackupFile) bool { return held(f.URL, f.Version) })
	if len(files) == 0 {
		return nil
	}
	for i, f := range files {
		files[i].Late, files[i].Copy = true, store.Join("late", evolution.Digest([]string{f.URL, f.Version}), store.Base(f.URL))
	}
	if err := b.copyAll(ctx, files); err != nil {
		return err
	}
	b.Files = append(b.Files, files...)
	return b.Save(ctx)
}

// Held returns a test of whether the manifest, as it is now, lists that very version of a file.
func (b *Backup) Held() func(url, version string) bool {
	held := make(map[[2]string]bool, len(b.Files))
	for _, f := range b.Files {
		held[[2]string{f.URL, f.Version}] = true
	}
	return func(url, version string) bool { return held[[2]string{url, version}] }
}

// Save stores the manifest.
func (b *Backup) Save(ctx context.Context) error {
	data, err := json.Marshal(b.Manifest)
	if err != nil {
		return err
	}
	object, err := store.PutOnce(ctx, b.env.Store, store.Target{URL: store.Join(b.Folder, ManifestName), Replace: b.version}, data)
	if err == nil {
		b.version = object.Version
	}
	return err
}

// Verify checks the copies of the given files against their sizes and checksums, and returns them in the same order.
func (b *Backup) Verify(ctx context.Context, files []table.BackupFile) ([]store.Object, error) {
	copies := make([]store.Object, len(files))
	return copies, b.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		f := files[i]
		o, err := b.env.Store.Stat(ctx, store.Join(b.Folder, f.Copy))
		switch {
		case errors.Is(err, store.ErrNotFound):
			return damaged(b.Folder, "%s is missing", f.Copy)
		case err != nil:
			return err
		case o.Archived:
			return evolution.Refuse(evolution.ArchivedFile, "restore_from", "%s is archived. Restore it to a storage class "+
				"that can be read, and try again.", o.URL).Err()
		}
		sum, err := b.env.Store.Checksum(ctx, o)
		if err == nil && (o.Size != f.Size || sum != f.Checksum) {
			return damaged(b.Folder, "%s does not match its size and checksum", f.Copy)
		}
		copies[i] = o
		return err
	})
}

// Recheck forgets any copy of the given versions that is damaged, so that Add makes another.
func (b *Backup) Recheck(ctx context.Context, objects []store.Object) error {
	wanted := make(map[[2]string]bool, len(objects))
	for _, o := range objects {
		wanted[[2]string{o.URL, o.Version}] = true
	}
	files := slices.Clone(b.Files)
	err := b.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		if !wanted[[2]string{files[i].URL, files[i].Version}] || b.compared[versionOf(files[i])].Checksum != "" {
			return nil
		}
		_, err := b.Verify(ctx, files[i:i+1])
		if refusals := (evolution.Refusals{}); errors.As(err, &refusals) {
			files[i].Copy = ""
			return nil
		}
		return err
	})
	if err == nil {
		b.Files = slices.DeleteFunc(files, func(f table.BackupFile) bool { return f.Copy == "" })
	}
	return err
}

func (b *Backup) copyAll(ctx context.Context, files []table.BackupFile) error {
	there, err := b.env.Store.List(ctx, b.Folder)
	if err != nil {
		return err
	}
	progress := b.env.Progress("Backing up", b.Table.ID, len(files), table.Manifest{Files: files}.Bytes())
	traits := make([]*store.Traits, len(files))
	err = b.env.Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		f := &files[i]
		known := b.compared[versionOf(*f)]
		f.Checksum, f.Traits = known.Checksum, known.Traits
		if f.Checksum != "" {
			return nil
		}
		old, _ := store.Find(there, store.Join(b.Folder, f.Copy))
		original := store.Object{URL: f.URL, Version: f.Version, Size: f.Size}
		if traits[i], err = b.env.Store.Traits(ctx, original); err == nil {
			to := store.Target{URL: store.Join(b.Folder, f.Copy), Traits: traitsOfCopy(traits[i], f.URL, b.Folder)}
			f.Checksum, err = checkedCopy(ctx, b.env.Store, original, to, old)
		}
		if err != nil {
			return fmt.Errorf("backing up %s: %w", f.URL, err)
		}
		progress(ctx, f.Size)
		return nil
	})
	b.recordTraits(files, traits)
	for _, f := range files {
		b.compared[versionOf(f)] = f
	}
	return err
}

// recordTraits notes those of each file's original, where they are not nil.
func (b *Backup) recordTraits(files []table.BackupFile, traits []*store.Traits) {
	places := make(map[store.Traits]int, len(b.Traits))
	for i, t := range b.Traits {
		places[t] = i + 1
	}
	for i, t := range traits {
		if t == nil {
			continue
		}
		if places[*t] == 0 {
			b.Traits = append(b.Traits, *t)
			places[*t] = len(b.Traits)
		}
		files[i].Traits = places[*t]
	}
}

func versionOf(f table.BackupFile) table.BackupFile {
	return table.BackupFile{URL: f.URL, Version: f.Version, Copy: f.Copy}
}

// prune removes the copies that an earlier attempt made of files which their writers have since taken out of the table.
func (b *Backup) prune(ctx context.Context) error {
	there, err := b.env.Store.List(ctx, b.Folder)
	if err != nil {
		return err
	}
	wanted := map[string]bool{ManifestName: true}
	for _, f := range b.Files {
		wanted[f.Copy] = true
	}
	stale := slices.DeleteFunc(there, func(o store.Object) bool {
		relative, _ := store.Rel(b.Folder, o.URL)
		return wanted[relative]
	})
	return b.env.Each(ctx, len(stale), func(ctx context.Context, i int) error { return b.env.Store.Delete(ctx, stale[i]) })
}
