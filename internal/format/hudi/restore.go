package hudi

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/avroschema"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// restored gives the checked copies in the backup that restore_from names, with their work. Their rows take the place
// of all the live ones, so it refuses if the live files hold anything that the backup lacks.
func (c *change) restored(ctx context.Context, live []timeline.File) ([]*file, error) {
	b, err := backup.Open(ctx, c.env, c.spec)
	if err != nil {
		return nil, err
	}
	d, then, err := readDetails(b)
	if err != nil {
		return nil, err
	}
	if err := c.checkHistory(ctx, b, d.Writes); err != nil {
		return nil, err
	}
	target, refusals := c.plan.Target.ForRestore(without(then, c.spec.PartitionKeys))
	if err := refusals.Err(); err != nil {
		return nil, err
	}
	if err := c.checkLaterValues(ctx, b, slices.Concat(d.Filled, c.absentFrom(then, nil, c.table.fields)), live); err != nil {
		return nil, err
	}
	target.Added = c.plan.Target.Added // A column that an earlier apply added empty gets no fill now.
	copies, err := b.Verify(ctx, b.Files)
	if err != nil {
		return nil, err
	}
	bases := make([]timeline.File, len(copies))
	for i, o := range copies {
		bases[i] = timeline.File{Object: o, Partition: path.Dir(strings.TrimPrefix(b.Files[i].Copy, "files/")), Group: store.Base(o.URL)}
	}
	return c.survey(ctx, target, bases, true)
}

// readDetails also gives the fields that the table had, without Hudi's own.
func readDetails(b *backup.Backup) (details, schema.Fields, error) {
	var d details
	err := json.Unmarshal(b.Details, &d)
	then, unparsed := avroschema.Parse(d.Schema)
	if err != nil || unparsed != nil || b.Format != table.Hudi || d.Version != detailsVersion {
		return d, nil, evolution.Refuse(evolution.DamagedBackup, "restore_from", "The backup at %s holds no Hudi schema that "+
			"this release can read. Upgrade the provider, or use another backup.", b.Folder).Err()
	}
	return d, without(then.Fields(), metaFields), nil
}

func restoreConflict(b *backup.Backup, format string, args ...any) error {
	return evolution.Refuse(evolution.RestoreConflict, "restore_from", "%s The backup's files at %s are plain Parquet, so a "+
		"job of yours can also merge what you need from them by record key.", fmt.Sprintf(format, args...), b.Folder).Err()
}

// checkHistory refuses a restore unless the backup's own change is the only one since that wrote rows and still holds.
// Known are the writes that the backup was taken from.
func (c *change) checkHistory(ctx context.Context, b *backup.Backup, known []string) error {
	if b.Restores != "" {
		return restoreConflict(b, "Backup %s was taken by a restore, and restoring it would lose again what that brought back.", b.ID)
	}
	since, err := c.commitsSince(ctx, b, known)
	if err != nil {
		return err
	}
	later := laterOverwrites(b.ID, since)
	if len(later) == 0 {
		return nil
	}
	slices.Reverse(later)
	if !c.canRestoreAll(ctx, later) {
		return restoreConflict(b, "%s has been rewritten since backup %s was taken, and a restore would undo that work.", c.spec.Table, b.ID)
	}
	return restoreConflict(b, "%s has been rewritten since backup %s was taken, and a restore would undo that work. Restore "+
		"the later backups before it, newest first and one in each apply: %s.", c.spec.Table, b.ID, evolution.JoinFirst(later, 10))
}

// ownCommit is a completed write by one of sneeze's jobs.
type ownCommit struct {
	change     string // The id of its journal, and of its backup if it took one.
	restores   string // The backup whose values it put back, if it did nothing else to them.
	overwrites bool
}

// commitsSince refuses unless every commit since the backup is on the active timeline, and is sneeze's.
func (c *change) commitsSince(ctx context.Context, b *backup.Backup, known []string) (since []ownCommit, err error) {
	start, inView := c.table.Start(), len(known) == 0
	for _, w := range c.table.Writes {
		if !w.Completed {
			continue
		}
		if slices.Contains(known, w.Time) {
			inView = inView || w.Time >= start && w.Time == known[len(known)-1]
			continue
		}
		commit, err := c.table.Commit(ctx, w)
		if err != nil {
			return nil, refuseTimeline(err)
		}
		if commit.Extra[changeKey] == "" {
			return nil, restoreConflict(b, "Another writer has committed to %s since backup %s was taken, and a restore would "+
				"undo its work.", c.spec.Table, b.ID)
		}
		// The backup's own change directly follows the known writes, or its job would not have committed.
		inView = inView || w.Time >= start && commit.Extra[changeKey] == b.ID
		since = append(since, ownCommit{change: commit.Extra[changeKey], restores: commit.Extra[restoresKey], overwrites: w.Replaces()})
	}
	if !inView {
		return nil, restoreConflict(b, "The timeline of %s no longer shows every commit since backup %s was taken, so a restore "+
			"could undo another writer's work.", c.spec.Table, b.ID)
	}
	return since, nil
}

// laterOverwrites lists, oldest first, the changes after a backup's own that wrote rows and that no restore has undone.
func laterOverwrites(id string, since []ownCommit) (later []string) {
	earlier := map[string]int{id: 0} // For each change, how many of later came before it.
	for _, commit := range since {
		if n, undoes := earlier[commit.restores]; undoes {
			later = later[:min(n, len(later))]
			continue
		}
		if commit.change == id {
			continue
		}
		earlier[commit.change] = len(later)
		if commit.overwrites {
			later = append(later, commit.change)
		}
	}
	return later
}

// canRestoreAll reports whether each change left a backup that a restore accepts. It only picks the advice to give.
func (c *change) canRestoreAll(ctx context.Context, ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool {
		s := c.spec
		s.Restore.Value = id
		b, err := backup.Open(ctx, c.env, s)
		return err != nil || b.Restores != ""
	})
}

// absentFrom lists the outermost of the fields under a parent that an older schema lacks, also under a former name.
func (c *change) absentFrom(then schema.Fields, parent schema.Path, fields schema.Fields) (absent []schema.Path) {
	for _, f := range fields {
		p := parent.Child(f.Name)
		if _, found := c.plan.Target.OldName(then, p); found {
			absent = append(absent, c.absentFrom(then, p, f.Type.Fields)...)
		} else {
			absent = append(absent, p)
		}
	}
	return absent
}

// checkLaterValues refuses if a live file has values at a path that the backup cannot supply and the plan does not drop.
func (c *change) checkLaterValues(ctx context.Context, b *backup.Backup, paths []schema.Path, live []timeline.File) error {
	for _, p := range slices.DeleteFunc(paths, c.plan.Target.MayDrop.Covers) {
		err := c.env.Each(ctx, len(live), func(ctx context.Context, i int) error {
			holds, err := c.holdsValues(ctx, live[i], p)
			if err != nil || !holds {
				return refuseFile(live[i].URL, err)
			}
			return restoreConflict(b, "Backup %s lacks values of %s that %s has now, and a restore would lose them. If the "+
				"column was renamed, keep its rename block. If it was added with a fill, drop it in the apply that restores, and "+
				"add it again afterwards.", b.ID, p, c.spec.Table)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *change) holdsValues(ctx context.Context, f timeline.File, p schema.Path) (bool, error) {
	summary, err := c.env.Files.Summary(ctx, f.Object)
	if err != nil || !summary.Fields.Has(p) {
		return false, err
	}
	opened, err := c.env.Files.Open(ctx, f.Object)
	if err != nil {
		return false, err
	}
	return !opened.OnlyNulls(p), nil
}
