// Package restore decides what a restore takes from a backup: the columns that a live file has lost, and the files that
// a truncate has removed. It is the same for every format, which only says how its files name their fields.
package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Restore is one backup, held against one plan. It writes nothing.
type Restore struct {
	*evolution.Lineage
	Backup *backup.Backup
	// Summary has the notes for the plan, once Plan has been called.
	Summary []string

	env    *table.Env
	spec   table.Spec
	plan   evolution.Plan
	layout table.Restorable
	// lastBackup is the id of the table's newest backup.
	lastBackup string
}

// New follows the backup's columns to the present, and refuses if their fate is not clear.
func New(env *table.Env, s table.Spec, p evolution.Plan, b *backup.Backup, layout table.Restorable, lastBackup string) (*Restore, error) {
	if layout.ReplacesAll {
		p.History = withoutUndoneRenames(p, s)
	}
	backed := evolution.Backed{ID: b.ID, Taken: b.Taken, Columns: layout.Columns, ByID: layout.ByID}
	left, err := withoutErased(s, p, &b.Manifest, backed)
	if err != nil {
		return nil, err
	}
	backed.Columns = left
	lineage, refusals := p.Lineage(s.Spec, backed)
	return &Restore{Lineage: lineage, Backup: b, env: env, spec: s, plan: p, layout: layout, lastBackup: lastBackup}, refusals.Err()
}

// withoutUndoneRenames leaves out of the history each rename whose new name a restore drops, be that this plan's or an
// earlier one. Where a restore replaces every row, that takes the rename back, and the old name gets the backup's values.
func withoutUndoneRenames(p evolution.Plan, s table.Spec) evolution.History {
	pending, _ := p.Event(s.Spec)
	dropped := pending.Dropped
	undone := func(r evolution.Rename) bool { return slices.ContainsFunc(dropped, r.To.Equal) }
	history := p.History
	history.Events = slices.Clone(history.Events)
	for i, e := range slices.Backward(history.Events) {
		history.Events[i].Renames = slices.DeleteFunc(slices.Clone(e.Renames), undone)
		if e.Restores != "" {
			dropped = slices.Concat(dropped, e.Dropped)
		}
	}
	return history
}

// File is one data file of the backup.
type File struct {
	URL    string // Where it was in the table.
	Origin string
	Copy   store.Object
	// Live is what sneeze has made of the file since. It is nil if the table has no such file.
	Live *store.Object
	// Relative is the file's path under the table's location.
	Relative string
}

// Rewrite is what a restore does about one file of the backup.
type Rewrite struct {
	// Source has every field under the name that it has after the plan.
	Source footer.Source
	// Target is nil if nothing is taken from the copy.
	Target *evolution.Target
}

// Plan decides on each of the backup's files, given the origins of all that the table has now. It refuses if any is
// neither in the table nor removed by a truncate.
func (r *Restore) Plan(ctx context.Context, files []File, live []string) ([]Rewrite, error) {
	if err := r.checkMissing(ctx, files, live); err != nil {
		return nil, err
	}
	rewrites, unreadable := make([]Rewrite, len(files)), make([]bool, len(files))
	err := r.env.Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		f := files[i]
		rewrites[i].Source, rewrites[i].Target, err = r.source(ctx, f)
		if f.Live == nil && (errors.Is(err, splice.ErrNotParquet) || errors.Is(err, splice.ErrEncrypted)) {
			unreadable[i] = true
			return nil
		}
		if refusal, ok := footer.Refusal(f.URL, err); ok {
			return refusal.Err()
		}
		return err
	})
	r.summarize(files, rewrites, unreadable)
	return rewrites, err
}

func (r *Restore) checkMissing(ctx context.Context, files []File, live []string) error {
	if r.layout.ReplacesAll || r.Backup.Load != nil || !slices.ContainsFunc(files, func(f File) bool { return f.Live == nil }) {
		return nil
	}
	truncated, err := r.truncated(ctx, live)
	if err != nil {
		return err
	}
	var urls []string
	for _, f := range files {
		if f.Live == nil && !truncated[f.Origin] {
			urls = append(urls, f.URL)
		}
	}
	return r.Overwritten(urls)
}

func (r *Restore) source(ctx context.Context, f File) (footer.Source, *evolution.Target, error) {
	copied, err := r.env.Files.Open(ctx, f.Copy)
	if err != nil {
		return footer.Source{}, nil, err
	}
	then := rootOf(copied, r.Lineage.Backup(named(r.layout.Then, copied.Summary), f.Relative))
	if f.Live == nil {
		picks := whole(then, splice.Pick{Live: splice.Absent}).Parts
		return footer.Source{Object: f.Copy, Join: &footer.Join{Picks: picks, Clock: r.clock()}}, &r.Revived, nil
	}
	live, err := r.env.Files.Open(ctx, *f.Live)
	if err != nil {
		return footer.Source{}, nil, err
	}
	now := rootOf(live, r.Live(named(r.layout.Now, live.Summary), f.Relative))
	p := picker{unrecorded: !r.Backup.Provenance, reverted: evolution.SetOf(r.plan.Reverted...)}
	picks := p.parts(then, now, schema.StructOf(r.plan.Target.Columns...), nil)
	if len(p.conflicts) > 0 {
		return footer.Source{}, nil, table.RestoreConflict("In %s, different narrowings have taken values from %s and from its copy in backup "+
			"%s, so neither has all that the other has. Restore the backup of the later narrowing first.", f.Live.URL, p.conflicts[0], r.Backup.ID)
	}
	for _, field := range p.displaced {
		if !r.Refills(field) && r.plan.Target.Columns.Has(field) {
			return footer.Source{}, nil, table.RestoreConflict("%s has been added with a fill since backup %s was taken, inside a struct that "+
				"the restore brings back whole. Give it that fill again for this apply, or drop it.", field, r.Backup.ID)
		}
	}
	if !p.fromBackup {
		return footer.Source{}, nil, nil
	}
	if _, err := splice.Join(copied, live, picks, 0); errors.Is(err, splice.ErrUnrelated) {
		return footer.Source{}, nil, r.Overwritten([]string{f.Live.URL})
	}
	return footer.Source{Object: f.Copy, Join: &footer.Join{Live: f.Live, Picks: picks}}, &r.Merged, nil
}

// clock is later than any fill of a file that a truncate has removed. A copy in an older backup knows of fewer fills.
func (r *Restore) clock() int64 {
	latest, _ := r.plan.History.Find(r.plan.History.Latest())
	return max(latest.Time.UnixMicro(), 0)
}

func named(view func(splice.Summary) schema.Fields, s splice.Summary) schema.Fields {
	if view == nil {
		return s.Fields
	}
	return view(s)
}

// Overwritten refuses the restore on account of files that are neither in the table nor removed by a truncate.
func (r *Restore) Overwritten(urls []string) error {
	if len(urls) == 0 {
		return nil
	}
	if r.Backup.UndoesLoad {
		return table.RestoreConflict("Backup %s was taken when a load was undone, and a restore does not load rows again. Take "+
			"restore_from out and declare that sneeze_rows again, or copy what you need from %s with a query engine.",
			r.Backup.ID, r.Backup.Folder)
	}
	return table.RestoreConflict("Since backup %s was taken, a load or another writer has compacted, replaced or removed %s, or a later backup that "+
		"would show otherwise is gone. Restoring could double rows or undo that work. Copy what you need from %s with a "+
		"query engine instead.", r.Backup.ID, evolution.JoinFirst(slices.Sorted(slices.Values(urls)), 5), r.Backup.Folder)
}

// summarize puts what the restore does in Summary.
func (r *Restore) summarize(files []File, rewrites []Rewrite, unreadable []bool) {
	var merged, revived int
	var skipped []string
	for i, f := range files {
		switch {
		case unreadable[i]:
			skipped = append(skipped, f.Copy.URL)
		case f.Live == nil:
			revived++
		case rewrites[i].Target != nil:
			merged++
		}
	}
	note := fmt.Sprintf("Files that get lost columns back: %d. Files that a truncate removed and that come back: %d. "+
		"Everything else stays as it is.", merged, revived)
	if r.layout.ReplacesAll {
		note = fmt.Sprintf("The rows of the backup take the place of all the table's. Files that come back: %d.", revived)
	} else if r.Backup.Load != nil {
		note = fmt.Sprintf("The load is undone: the files that it wrote leave the table. Files that come back: %d. Revert its "+
			"sneeze_rows too, or the rows are loaded again.", revived)
	} else if merged+revived == 0 {
		note = "The backup has no lost values that the declared columns and their types can hold, so the restore brings nothing back."
	}
	r.Summary = append([]string{note}, r.Notes...)
	if len(skipped) > 0 {
		r.Summary = append(r.Summary, "These files are not readable Parquet, and stay in the backup: "+evolution.JoinFirst(skipped, 5)+".")
	}
}
