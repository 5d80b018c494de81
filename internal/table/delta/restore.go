package delta

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/backup"
)

// restoration is a backup whose copies have been checked, with a job for each original.
type restoration struct {
	*kept
	jobs []*job
	// emptied are the origins that are out of the table because sneeze truncated it.
	emptied map[string]bool
}

// restored pairs each original with the file that sneeze has made of it since, which it replaces.
func (c *change) restored(ctx context.Context, live []*job) (jobs []*job, replaced map[*job]bool, err error) {
	if c.restoring == nil {
		if c.restoring, err = c.openRestoration(ctx); err != nil {
			return nil, nil, err
		}
	}
	heirs := map[string][]*job{}
	for _, j := range live {
		heirs[j.origin()] = append(heirs[j.origin()], j)
	}
	replaced = map[*job]bool{}
	var lost []string
	for i, o := range c.restoring.originals {
		j, found := c.restoring.jobs[i], heirs[o.copy.Origin]
		switch {
		case len(found) == 0 && c.restoring.emptied[o.copy.Origin]:
			j.vector = o.vector
		case len(found) == 1 && found[0].summary.Rows == o.copy.Rows:
			// Rows that have been deleted since stay deleted.
			j.Deletions, j.heir, replaced[found[0]] = found[0].Deletions, &found[0].object, true
		default:
			lost = append(lost, o.copy.URL)
		}
	}
	if len(lost) > 0 {
		return nil, nil, evolution.Refuse(evolution.RestoreConflict, "restore_from", "Another writer has replaced or removed "+
			"%s since backup %s was taken, so a restore would double rows or bring back deleted ones. Read what you need "+
			"from the backup at %s instead.", evolution.Some(lost, problemsShown), c.restoring.ID, c.restoring.Folder).Err()
	}
	return slices.Clone(c.restoring.jobs), replaced, nil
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
		return nil, evolution.Refuse(evolution.RestoreConflict, "restore_from", "%s is not partitioned as it was when backup "+
			"%s was taken. Read what you need from the backup at %s instead.", c.spec.Table, k.ID, k.Folder).Err()
	}
	if err := c.checkConstraints(k); err != nil {
		return nil, err
	}
	r := &restoration{kept: k}
	if r.emptied, err = c.emptied(ctx); err != nil {
		return nil, err
	}
	r.jobs, err = c.restoreJobs(ctx, k)
	return r, err
}

func (c *change) restoreJobs(ctx context.Context, k *kept) ([]*job, error) {
	target, refusals := c.plan.Target.ForRestore(k.definition.columns)
	if len(refusals) > 0 {
		return nil, refusals
	}
	files := make([]backup.File, len(k.originals))
	for i, o := range k.originals {
		files[i] = o.copy
	}
	copies, err := k.Verify(ctx, files)
	if err != nil {
		return nil, err
	}
	e := &examiner{files: c.lake.Files, from: k.definition, to: c.after, target: &target, pinned: c.examiner.pinned}
	jobs := make([]*job, len(files))
	return jobs, c.each(ctx, len(jobs), func(ctx context.Context, i int) (err error) {
		j := &job{dataFile: dataFile{Add: k.originals[i].Add, object: copies[i], relative: relativeTo(k.details.Location, files[i].URL)}, restored: true}
		if j.summary, err = c.lake.Files.Summary(ctx, j.object); err != nil {
			return refuseFile(j.dataFile, err)
		}
		jobs[i] = j
		if j.verdict, err = e.admit(ctx, j.dataFile); err != nil {
			return err
		}
		return j.refusals.Err()
	})
}

// emptied goes back from the backup that the log names, each naming the one before, so it meets none whose change
// Delta's own RESTORE has undone. The last word on an origin counts: a truncation takes it out, and a restore or a
// backup that holds it puts it in. Where a backup is missing, anything may have come back, and the search ends.
func (c *change) emptied(ctx context.Context) (map[string]bool, error) {
	manifests, err := backup.List(ctx, c.lake.Store, c.spec.Backup.Location, c.spec.ID)
	byID, emptied := map[string]backup.Manifest{}, map[string]bool{}
	for _, m := range manifests {
		byID[m.ID] = m
	}
	settle := func(f backup.File, out bool) {
		if _, settled := emptied[f.Origin]; !settled {
			emptied[f.Origin] = out
		}
	}
	id := c.before.metadata.Configuration[table.LastBackupParameter]
	for range manifests {
		m, d := byID[id], details{}
		restored, found := byID[m.Restores]
		if json.Unmarshal(m.Details, &d) != nil || m.Restores != "" && !found {
			break
		}
		for _, f := range restored.Files {
			settle(f, false)
		}
		for _, f := range m.Files {
			settle(f, m.Truncates && !slices.Contains(d.Spared, f.Origin))
		}
		id = d.Metadata.Configuration[table.LastBackupParameter]
	}
	return emptied, err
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
	copies, err := c.restoring.Verify(ctx, []backup.File{*j.vector})
	if err != nil {
		return err
	}
	var name string
	r.deletions, name = j.Deletions.Renamed(uuid.New())
	r.vectorURL = c.staged.add(store.Join(c.log.Location, name))
	_, err = store.CopyOnce(ctx, c.lake.Store, copies[0], store.Target{URL: r.vectorURL, Like: &r.object})
	return err
}
