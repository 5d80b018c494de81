package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/engine/restore"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// restoration is a backup whose copies have been checked. A nil one stands for a plan that restores nothing.
type restoration struct {
	*restore.Restore
	table.Restorable
	copies map[string]store.Object  // By the URL of the original.
	traits map[string]*store.Traits // The original's, by the URL of the copy.
}

// giveBackTraits makes a placed file that comes back from nothing like its original. One that replaces a live file is
// like that.
func (r *restoration) giveBackTraits(rewrite *table.Rewrite) {
	if r != nil && rewrite.Replaces == nil {
		rewrite.To.Like, rewrite.To.Traits = &rewrite.File.Object, r.traits[rewrite.File.URL]
	}
}

func (r *restoration) restoredFields() []evolution.RestoredField {
	if r == nil {
		return nil
	}
	return r.Restored
}

func (r *restoration) notes() []string {
	if r == nil {
		return nil
	}
	return r.Summary
}

func (op *operation) openRestoration(ctx context.Context) (*restoration, error) {
	b, err := backup.Open(ctx, op.Env, op.spec)
	if err != nil {
		return nil, err
	}
	if op.spec.ConvertsFrom(b.Format) {
		return nil, table.RestoreConflict("The backup %s was taken while the table was of format %q. If nothing has been committed "+
			"since its conversion, go back to that format and restore it there. Otherwise copy what you need from %s with a query "+
			"engine.", b.ID, b.Format, b.Folder)
	}
	if b.Format != op.spec.Format {
		return nil, table.RestoreConflict("The backup %s is of a table of format %q. Restore it into a table of that format.", b.ID, b.Format)
	}
	if err := restore.CheckNotErasing(&b.Manifest); err != nil {
		return nil, err
	}
	copies, err := b.Verify(ctx, b.Files)
	if err != nil {
		return nil, err
	}
	r := &restoration{copies: make(map[string]store.Object, len(copies)), traits: map[string]*store.Traits{}}
	for i, f := range b.Files { // Of two versions of one file, the later is the newer.
		r.copies[f.URL] = copies[i]
		r.traits[copies[i].URL] = b.TraitsOf(f)
	}
	if r.Restorable, err = op.draft.Restorable(ctx, &b.Manifest); err != nil {
		return nil, err
	}
	r.Restore, err = restore.New(op.Env, op.spec, op.plan, b, r.Restorable, op.lastBackup)
	return r, err
}

// restore adds a rewrite for each file of the backup that has something to bring back.
func (op *operation) restore(ctx context.Context, c *table.Changeset) (err error) {
	if op.restoring == nil {
		opened, err := op.openRestoration(ctx)
		if err != nil {
			return err
		}
		op.restoring = opened
	}
	r := op.restoring
	descendants := make([]*table.File, len(r.Files))
	switch {
	case r.ReplacesAll:
		c.Removed = c.Live
	case r.Backup.Load != nil:
		op.outcome.UndoesLoad = true
		c.Removed, err = op.loadedFiles(ctx)
	default:
		descendants, err = op.findDescendants(ctx, c.Live)
	}
	if err != nil {
		return err
	}
	pairs, origins := make([]restore.File, len(r.Files)), make([]string, len(c.Live))
	for i, f := range r.Files {
		pairs[i] = restore.File{URL: f.URL, Origin: f.Origin, Copy: r.copies[f.URL], Relative: f.Relative}
		if descendants[i] != nil {
			pairs[i].Live = &descendants[i].Object
		}
	}
	for i, f := range c.Live {
		origins[i] = f.Origin
	}
	sources, err := r.Plan(ctx, pairs, origins)
	if err != nil {
		return err
	}
	examiners := map[*evolution.Target]table.Examiner{&r.Merged: r.Examiner(&r.Merged), &r.Revived: r.Examiner(&r.Revived)}
	var targets []*evolution.Target
	for i, source := range sources {
		if source.Target != nil {
			copied := *r.Files[i]
			copied.Object, copied.Join = source.Source.Object, source.Source.Join
			c.Rewrites = append(c.Rewrites, &table.Rewrite{File: &copied, Replaces: descendants[i]})
			targets = append(targets, source.Target)
		}
	}
	if r.Backup.Load != nil {
		replaceInPlace(c)
	}
	files, works := filesOf(c.Rewrites), make([]*table.Work, len(c.Rewrites))
	err = op.EachFile(ctx, files, func(ctx context.Context, i int) error {
		w, err := examiners[targets[i]].Examine(ctx, files[i])
		if err != nil {
			return err
		}
		works[i], c.Rewrites[i].Work = w, w
		if w.Recipe == nil { // The file is written all the same, since it exists only as a choice of columns.
			c.Rewrites[i].Work = new(*w)
			c.Rewrites[i].Recipe = evolution.Unchanged(w.Variant.Fields)
		}
		return nil
	})
	return table.JoinRefusals(err, refusalsOf(files, works))
}

// findDescendants gives, for each file of the backup, the live file that sneeze has made of it since, or nil. It refuses
// where another writer's file has taken the place of one.
func (op *operation) findDescendants(ctx context.Context, live []*table.File) ([]*table.File, error) {
	err := op.EachFile(ctx, live, func(ctx context.Context, i int) error { return op.table.Open(ctx, live[i]) })
	if err != nil {
		return nil, err
	}
	byOrigin, byName := map[string][]*table.File{}, map[string]*table.File{}
	for _, f := range live {
		byOrigin[f.Origin] = append(byOrigin[f.Origin], f)
		byName[f.URL] = f
		byName[cmp.Or(f.Relative, f.URL)] = f // The table may have been moved to a copy since the backup.
	}
	r := op.restoring
	descendants := make([]*table.File, len(r.Files))
	var overwritten []string
	taken := map[*table.File]bool{}
	for i, f := range r.Files {
		found, sameName := byOrigin[f.Origin], cmp.Or(byName[f.URL], byName[f.Relative])
		if slices.Contains(found, sameName) { // Any other is a copy that a writer has made of it.
			found = []*table.File{sameName}
		}
		switch {
		case len(found) == 1 && (found[0].Rows == f.Rows || op.hasRows(ctx, r.copies[f.URL], found[0].Rows)):
			descendants[i] = found[0]
		case len(found) == 0 && sameName != nil:
			same, err := op.descendsByContent(ctx, sameName, f, r.copies[f.URL])
			if err != nil {
				return nil, err
			}
			descendants[i] = sameName
			if !same {
				overwritten = append(overwritten, f.URL)
			}
		case len(found) > 0:
			overwritten = append(overwritten, f.URL)
		}
		if descendants[i] != nil && taken[descendants[i]] { // It was a writer's copy of another, and one of them is gone.
			overwritten = append(overwritten, f.URL)
		}
		taken[descendants[i]] = true
	}
	return descendants, r.Overwritten(overwritten)
}

// hasRows counts a copy's rows again. The first release recorded the number that a footer claimed, which may be false.
func (op *operation) hasRows(ctx context.Context, copied store.Object, rows int64) bool {
	summary, err := op.Files.Summary(ctx, copied)
	return err == nil && summary.Rows == rows
}

// descendsByContent is for a live file that has the name of a file of the backup and another origin, as every file has
// once the table has moved to a copy. It reports whether the live one is that file, or was made of it since the move.
func (op *operation) descendsByContent(ctx context.Context, live, original *table.File, copied store.Object) (bool, error) {
	same, err := op.Store.Same(ctx, live.Object, copied)
	if err != nil || same || live.URL == original.URL || live.OriginDigest == 0 {
		return same, err
	}
	now, nowErr := op.Files.Open(ctx, live.Object)
	then, thenErr := op.Files.Open(ctx, copied)
	err = errors.Join(nowErr, thenErr)
	if errors.Is(err, splice.ErrNotParquet) || errors.Is(err, splice.ErrEncrypted) {
		return false, nil
	}
	if err != nil || now.Stamp == "" || live.OriginDigest != then.FooterDigest {
		return false, err
	}
	return now.SharesChunks(then)
}
