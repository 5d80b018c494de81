package delta

import (
	"context"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table/restore"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/backup"
)

// restoration is a backup whose copies have been checked.
type restoration struct {
	*kept
	*restore.Restore
	copies []store.Object  // One for each original.
	jobs   map[string]*job // By a digest of their sources, so that a later attempt finds the files that it has staged.
}

// restored gives a job to each original that has something to bring back. It replaces the file that sneeze has made of
// that original since, if there is one.
func (c *change) restored(ctx context.Context, live []*job) (jobs []*job, replaced map[*job]bool, err error) {
	if c.restoring == nil {
		if c.restoring, err = c.openRestoration(ctx); err != nil {
			return nil, nil, err
		}
	}
	r, heirs := c.restoring, map[string][]*job{}
	for _, j := range live {
		heirs[j.origin()] = append(heirs[j.origin()], j)
	}
	files := make([]restore.File, len(r.originals))
	for i, o := range r.originals {
		files[i] = restore.File{URL: o.copy.URL, Origin: o.copy.Origin, Copy: r.copies[i], Relative: relativeTo(r.details.Location, o.copy.URL)}
		switch found := heirs[o.copy.Origin]; {
		case len(found) == 1 && found[0].summary.Rows == o.copy.Rows:
			files[i].Live = &found[0].object
		case len(found) > 0:
			return nil, nil, r.Overwritten([]string{o.copy.URL})
		}
	}
	rewrites, err := r.Plan(ctx, files, slices.Collect(maps.Keys(heirs)))
	if err != nil {
		return nil, nil, err
	}
	replaced = map[*job]bool{}
	var targets []*evolution.Target
	for i, rewrite := range rewrites {
		if rewrite.Target == nil {
			continue
		}
		key := evolution.Digest(rewrite.Source)
		if r.jobs[key] == nil {
			r.jobs[key] = &job{dataFile: dataFile{object: rewrite.Source.Object, join: rewrite.Source.Join, relative: files[i].Relative}, restored: true}
		}
		j := r.jobs[key]
		j.Add, j.vector = r.originals[i].Add, r.originals[i].vector
		for _, heir := range heirs[files[i].Origin] { // Rows that have been deleted since stay deleted.
			j.Deletions, j.vector, j.heir, replaced[heir] = heir.Deletions, nil, &heir.object, true
		}
		j.Stats, j.restoredOrigin = "", files[i].Origin
		jobs, targets = append(jobs, j), append(targets, rewrite.Target)
	}
	return jobs, replaced, c.each(ctx, len(jobs), func(ctx context.Context, i int) error { return c.admitRestored(ctx, jobs[i], targets[i]) })
}

func (c *change) admitRestored(ctx context.Context, j *job, target *evolution.Target) (err error) {
	if j.summary, err = c.lake.Files.Describe(ctx, j.source()); err != nil {
		return refuseFile(j.dataFile, err)
	}
	e := &examiner{files: c.lake.Files, from: c.after, to: c.after, target: target, pinned: c.examiner.pinned, restores: true}
	j.verdict, err = e.admit(ctx, j.dataFile)
	return err
}

func (c *change) openRestoration(ctx context.Context) (*restoration, error) {
	b, err := backup.Open(ctx, c.lake, c.spec)
	if err != nil {
		return nil, err
	}
	k, err := openKept(b)
	if err != nil {
		return nil, err
	}
	if !k.definition.partitionedLike(c.after) {
		return nil, restore.Conflict("%s is not partitioned as it was when backup %s was taken. Read what you need from the "+
			"backup at %s instead.", c.spec.Table, k.ID, k.Folder)
	}
	if err := c.checkConstraints(k); err != nil {
		return nil, err
	}
	r := &restoration{kept: k, jobs: map[string]*job{}}
	r.Restore, err = restore.New(c.lake, c.spec, c.plan, b, restore.Layout{
		Columns: k.definition.columns, ByID: c.before.nameByID(k.definition), Then: k.definition.named, Now: c.before.named,
		LastBackup: c.before.metadata.Configuration[table.LastBackupParameter], Contents: contentsOf,
	})
	if err != nil {
		return nil, err
	}
	files := make([]backup.File, len(k.originals))
	for i, o := range k.originals {
		files[i] = o.copy
	}
	r.copies, err = k.Verify(ctx, files)
	return r, err
}

// contentsOf takes the previous backup from the log, so the chain meets none whose change Delta's own RESTORE has undone.
func contentsOf(_ context.Context, b *backup.Backup) (restore.Contents, error) {
	k, err := openKept(b)
	if err != nil {
		return restore.Contents{}, err
	}
	return restore.ContentsByOrigin(b, k.details.Spared, k.details.Metadata.Configuration[table.LastBackupParameter]), nil
}

// named gives a file's fields by their names in the schema. One that column mapping has cut off has none.
func (d *definition) named(s splice.Summary) schema.Fields {
	var unname func(schema.Fields) schema.Fields
	unname = func(fields schema.Fields) schema.Fields {
		fields = slices.Clone(fields)
		for i, f := range fields {
			if strings.HasPrefix(f.Name, hiddenPrefix) {
				fields[i].Name = ""
			}
			fields[i].Type.Fields = unname(f.Type.Fields)
		}
		return fields
	}
	return unname(d.view(d.root, s.Fields, s.IDs, false))
}

// nameByID follows the fields of an earlier definition by their physical names, which column mapping never changes.
func (d *definition) nameByID(then *definition) evolution.NameByID {
	if !d.mapped() || !then.mapped() {
		return nil
	}
	return func(path schema.Path) (string, bool) {
		was, is := then.root, d.root
		for _, name := range path {
			if was = was.part(name); was == nil {
				return "", false
			}
			i := slices.IndexFunc(is.parts, func(n *node) bool { return n.physical == was.physical })
			if i < 0 {
				return "", false
			}
			is = is.parts[i]
		}
		return is.Name, true
	}
}

// partitionedLike reports whether the partition values of one definition's files mean the same under the other.
func (d *definition) partitionedLike(other *definition) bool {
	if !d.keys.Equal(other.keys) {
		return false
	}
	for _, key := range d.keys {
		if d.root.part(key.Name).physical != other.root.part(key.Name).physical {
			return false
		}
	}
	return true
}

// like is the object whose encryption key, tags and storage class a job's new file takes. It is never a backup's.
func (j *job) like() *store.Object {
	if j.restored {
		return j.heir
	}
	return &j.object
}

// restoreVector copies a file of deletions back under a new name, since VACUUM may be about to remove the old one.
func (c *change) restoreVector(ctx context.Context, j *job, r *rewritten) error {
	copies, err := c.restoring.kept.Verify(ctx, []backup.File{*j.vector})
	if err != nil {
		return err
	}
	var name string
	r.deletions, name = j.Deletions.Renamed(uuid.New())
	r.vectorURL = c.staged.add(store.Join(c.log.Location, name))
	_, err = store.CopyOnce(ctx, c.lake.Store, copies[0], store.Target{URL: r.vectorURL, Like: &r.object})
	return err
}
