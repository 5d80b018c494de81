package hudi

import (
	"context"
	"errors"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// stage converts files into a folder for Hudi to read, so that values are cast as in any other format and never by
// Spark's rules. It uses what an earlier attempt left there, and counts the values that became null.
func (c *change) stage(ctx context.Context, folder string, files []*file) (map[string]int64, error) {
	there, err := c.env.Store.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	var tasks []rewrite.Task
	var asked []*file
	var size table.Amount
	for _, f := range files {
		size.Add(f.Size)
		if _, done := store.Find(there, f.stagedIn(folder)); !done {
			tasks, asked = append(tasks, rewrite.Task{Source: footer.Whole(f.Object), Recipe: f.Recipe, Like: &f.Object}), append(asked, f)
		}
	}
	batch, err := rewrite.Prepare(ctx, c.env, c.spec, batchFolder(folder), tasks)
	if failed := new(*rewrite.TaskError); errors.As(err, failed) {
		return nil, refuseFile(asked[(*failed).Index].URL, (*failed).Err)
	} else if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	nulled, progress := map[string]int64{}, c.env.Progress("Converting", c.spec.ID, size.Count, size.Bytes)
	return nulled, c.each(ctx, len(files), func(ctx context.Context, i int) error {
		result, err := c.stageOne(ctx, batch, files[i], files[i].stagedIn(folder), there)
		progress(ctx, files[i].Size)
		mu.Lock()
		defer mu.Unlock()
		for path, n := range result.Nulled {
			nulled[path] += n
		}
		return refuseFile(files[i].URL, err)
	})
}

func batchFolder(staging string) string { return store.Join(staging, "spark") }

// stagedIn gives a name that no reader of Parquet or Hudi files takes for one.
func (f *file) stagedIn(folder string) string {
	return store.Join(folder, evolution.Digest([]any{f.URL, f.Version, f.Recipe})+".staged")
}

func (c *change) stageOne(ctx context.Context, batch *rewrite.Batch, f *file, url string, there []store.Object) (result splice.Result, err error) {
	left, found := store.Find(there, url)
	if found && c.env.Files.Verify(ctx, footer.Whole(f.Object), f.Recipe, left) == nil {
		f.staged = left
		return c.try(ctx, f)
	}
	f.staged, result, err = batch.Rewrite(ctx, footer.Whole(f.Object), f.Recipe, "", store.Target{URL: url, Replace: left.Version, Like: &f.Object})
	return result, err
}

// mayNotConvert reports whether a value can stop the file's conversion. In Spark's old calendar, even a widening can fail.
func (f *file) mayNotConvert() bool {
	narrows := slices.ContainsFunc(f.Findings, func(f evolution.Finding) bool { return f.Kind == evolution.NeedsNarrowing })
	return narrows || f.summary.OldCalendar && f.spliced()
}

// try runs a file's narrowings without writing.
func (c *change) try(ctx context.Context, f *file) (splice.Result, error) {
	opened, err := c.env.Files.Open(ctx, f.Object)
	if err != nil {
		return splice.Result{}, err
	}
	return opened.Check(ctx, f.Recipe)
}

// sweep removes a folder of sneeze's own, but for one object.
func (f *Format) sweep(ctx context.Context, folder, keep string) error {
	objects, err := f.env.Store.List(ctx, folder)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o store.Object) bool { return o.URL == keep })
	return f.env.Each(ctx, len(objects), func(ctx context.Context, i int) error { return f.env.Store.Delete(ctx, objects[i]) })
}

// tidy removes an emptied folder, and on a disk the _sneeze around it unless that has another use.
func (f *Format) tidy(ctx context.Context, folder string) error {
	s := f.env.Store
	if err := s.Tidy(ctx, folder); err != nil || store.IsS3(folder) {
		return err
	}
	if others, err := s.Folders(ctx, store.Dir(folder)); err != nil || len(others) > 0 {
		return err
	}
	return s.Tidy(ctx, store.Dir(folder))
}
