package hudi

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/avroschema"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Restorable implements table.Draft. The backup's rows take the place of all the live ones, so it refuses if the live
// files hold anything that the backup lacks.
func (d *draft) Restorable(ctx context.Context, m *table.Manifest) (table.Restorable, error) {
	var saved details
	err := json.Unmarshal(m.Details, &saved)
	avro, parseErr := avroschema.Parse(saved.Schema)
	if err != nil || parseErr != nil || saved.Version != detailsVersion {
		return table.Restorable{}, m.Damaged("it holds no Hudi schema that this release can read. Upgrade the provider, " +
			"or use another backup")
	}
	then := without(avro.Fields(), metaFields)
	if err := d.checkHistory(ctx, m, saved.Writes); err != nil {
		return table.Restorable{}, err
	}
	r := table.Restorable{ReplacesAll: true, Columns: without(then, d.spec.PartitionKeys)}
	for _, f := range m.Files {
		r.Files = append(r.Files, &table.File{Object: store.Object{URL: f.URL}, Relative: strings.TrimPrefix(f.Copy, "files/")})
	}
	r.Examiner = func(t *evolution.Target) table.Examiner {
		target := *t
		target.Added = d.plan.Target.Added // A column that an earlier apply added empty gets no fill now.
		return d.overwriteExaminer(target)
	}
	return r, d.checkLaterValues(ctx, m, slices.Concat(saved.Filled, d.absentFrom(then, nil, d.listing.fields)))
}

func restoreConflict(m *table.Manifest, format string, args ...any) error {
	return table.RestoreConflict("%s The backup's files at %s are plain Parquet, so a job of yours can also merge "+
		"what you need from them by record key.", fmt.Sprintf(format, args...), m.Folder)
}

// checkHistory refuses a restore unless the backup's own change is the only one since that wrote rows and still holds.
// Known are the writes that the backup was taken from.
func (d *draft) checkHistory(ctx context.Context, m *table.Manifest, known []string) error {
	if m.Restores != "" {
		return restoreConflict(m, "Backup %s was taken by a restore, and restoring it would lose again what that "+
			"brought back.", m.ID)
	}
	since, err := d.commitsSince(ctx, m, known)
	if err != nil {
		return err
	}
	later := laterOverwrites(m.ID, since)
	if len(later) == 0 {
		return nil
	}
	slices.Reverse(later)
	if !d.canRestoreAll(later) {
		return restoreConflict(m, "%s has been rewritten since backup %s was taken, and a restore would undo that "+
			"work.", d.spec.Table, m.ID)
	}
	return restoreConflict(m, "%s has been rewritten since backup %s was taken, and a restore would undo that work. "+
		"Restore the later backups before it, newest first and one in each apply: %s.",
		d.spec.Table, m.ID, evolution.JoinFirst(later, 10))
}

// ownCommit is a completed write by one of sneeze's jobs.
type ownCommit struct {
	change     string // The id of its journal, and of its backup if it took one.
	restores   string // The backup whose values it put back, if it did nothing else to them.
	overwrites bool
}

// commitsSince refuses unless every commit since the backup is on the active timeline, and is sneeze's.
func (d *draft) commitsSince(ctx context.Context, m *table.Manifest, known []string) (since []ownCommit, err error) {
	start, inView := d.listing.Start(), len(known) == 0
	for _, w := range d.listing.Writes {
		if !w.Completed {
			continue
		}
		if slices.Contains(known, w.Time) {
			inView = inView || w.Time >= start && w.Time == known[len(known)-1]
			continue
		}
		commit, err := d.listing.Commit(ctx, w)
		if err != nil {
			return nil, refuseTimeline(err)
		}
		if commit.Extra[changeKey] == "" {
			return nil, restoreConflict(m, "Another writer has committed to %s since backup %s was taken, and a "+
				"restore would undo its work.", d.spec.Table, m.ID)
		}
		// The backup's own change directly follows the known writes, or its job would not have committed.
		inView = inView || w.Time >= start && commit.Extra[changeKey] == m.ID
		own := ownCommit{change: commit.Extra[changeKey], restores: commit.Extra[restoresKey], overwrites: w.Replaces()}
		since = append(since, own)
	}
	if !inView {
		return nil, restoreConflict(m, "The timeline of %s no longer shows every commit since backup %s was taken, so "+
			"a restore could undo another writer's work.", d.spec.Table, m.ID)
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

// canRestoreAll reports whether each change took a backup that a restore accepts. It only picks the advice to give.
func (d *draft) canRestoreAll(ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool {
		event, _ := d.plan.History.Find(id)
		return !event.BackedUp || event.Restores != ""
	})
}

// absentFrom lists the outermost of the fields under a parent that an older schema lacks, also under a former name.
func (d *draft) absentFrom(then schema.Fields, parent schema.Path, fields schema.Fields) (absent []schema.Path) {
	for _, f := range fields {
		p := parent.Child(f.Name)
		if _, found := d.plan.Target.OldName(then, p); found {
			absent = append(absent, d.absentFrom(then, p, f.Type.Fields)...)
		} else {
			absent = append(absent, p)
		}
	}
	return absent
}

// checkLaterValues refuses if a live file has values at a path that the backup cannot supply and the plan does not drop.
func (d *draft) checkLaterValues(ctx context.Context, m *table.Manifest, paths []schema.Path) error {
	live, err := d.Files(ctx)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, d.plan.Target.MayDrop.Covers)
	return d.env.EachFile(ctx, live, func(ctx context.Context, i int) error {
		for _, p := range paths {
			switch holds, err := d.holdsValues(ctx, live[i], p); {
			case err != nil:
				return err
			case holds:
				return restoreConflict(m, "Backup %s lacks values of %s that %s has now, and a restore would lose "+
					"them. If the column was renamed, keep its rename block. If it was added with a fill, drop it in "+
					"the apply that restores, and add it again afterwards.", m.ID, p, d.spec.Table)
			}
		}
		return nil
	})
}

func (d *draft) holdsValues(ctx context.Context, f *table.File, p schema.Path) (bool, error) {
	summary, err := d.env.Files.Summary(ctx, f.Object)
	if err != nil || !summary.Fields.Has(p) {
		return false, err
	}
	opened, err := d.env.Files.Open(ctx, f.Object)
	if err != nil {
		return false, err
	}
	return !opened.OnlyNulls(p), nil
}
