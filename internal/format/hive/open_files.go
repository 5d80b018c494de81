package hive

import (
	"context"
	"errors"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// isOpen reports whether a data file is still being written. Only a disk shows such a file: it has no footer yet.
func (m *migration) isOpen(ctx context.Context, o store.Object) (bool, error) {
	if store.IsS3(o.URL) {
		return false, nil
	}
	if o.Size == 0 {
		return true, nil
	}
	_, err := m.env.Files.Summary(ctx, o)
	if errors.Is(err, splice.ErrNotParquet) || store.Moved(err) {
		return true, nil
	}
	return false, ignoring(err, splice.ErrEncrypted)
}

// isUncommitted reports whether a writer keeps a staged folder's file under a hidden name, to rename it when its job ends.
func (m *migration) isUncommitted(o store.Object) bool {
	live, id := livePathOf(o.URL)
	root, inTable := m.locations.roots.nearest(live)
	if id == "" || !inTable || o.Size == 0 && store.IsS3(o.URL) {
		return false
	}
	folder, _ := store.Rel(root, store.Dir(live))
	return strings.HasPrefix(store.Base(live), ".") || layout.Hidden(folder+"/")
}

// moveOpenFiles gives each file its live name as a hard link, so that what its writer adds arrives there, and then
// removes its name in the work folder. It returns those that cannot be linked. After a failure a file may have both
// names, and calling again is safe.
func (m *migration) moveOpenFiles(ctx context.Context, files []store.Object) (left []store.Object, err error) {
	for _, o := range files {
		live := toLivePath(o.URL)
		linked, err := m.linkLive(ctx, o, live)
		if err != nil {
			return nil, err
		}
		if !linked {
			left = append(left, o)
			continue
		}
		if err := m.env.Store.Delete(ctx, o); err != nil {
			return nil, err
		}
		m.incidents.add(stillOpen, live)
	}
	return left, nil
}

// linkLive reports whether the live file is the very same file. On a disk, two names of one file have one version.
func (m *migration) linkLive(ctx context.Context, o store.Object, live string) (bool, error) {
	if stagedName.MatchString(live) {
		return false, nil
	}
	there, err := m.env.Store.Stat(ctx, live)
	if !errors.Is(err, store.ErrNotFound) {
		return there.Version == o.Version, err
	}
	made, err := m.env.Store.Copy(ctx, o, store.Target{URL: live, Share: true})
	if err != nil || made.Version == o.Version {
		return err == nil, err
	}
	return false, m.env.Store.Delete(ctx, made) // The disk made a copy, which would never get the rest of the rows.
}

func (m *migration) stillWriting(files []store.Object) error {
	return evolution.Refuse(evolution.WriterConflict, "", "%s has its new schema, but a writer has not finished these files in "+
		"the work folder of migration %s: %s. Apply again when its job has ended, which brings its rows into the table. If "+
		"that job has died, delete these files first.", m.spec.Table, m.ref.ID,
		evolution.JoinFirst(urlsOf(files), table.ProblemsShown)).Err()
}
