// Package rewrite stages new files: in this process or, for a big batch, on Spark, by this same program.
//
// For Spark, the provider stores a manifest in the batch's folder. Each Spark task runs a worker on one shard of it, which
// writes new files there and then a receipt. The provider verifies every file that a receipt claims, and itself
// copies it to its target. So no worker writes where a reader looks, however late or often it runs.
package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Task is one file to rewrite, in the terms of footer.Reader's Rewrite.
type Task struct {
	Source footer.Source
	Recipe schema.Recipe
	Stamp  string
	Like   *store.Object
	Traits *store.Traits
}

// TaskError is the very error that rewriting one file gives on the runner.
type TaskError struct {
	Index int // Among the tasks given to Prepare.
	Err   error
}

func (e *TaskError) Error() string { return e.Err.Error() }
func (e *TaskError) Unwrap() error { return e.Err }

type task struct {
	Task
	index       int
	key, recipe string

	done   bool
	file   store.Object // Verified. A task whose source has moved on is done without one.
	nulled map[string]int64
	doubt  error // Why its last claim was rejected.
}

// Batch hands out the files that Spark has made.
type Batch struct {
	env    *table.Env
	folder folder
	tasks  []*task
	byKey  map[string]*task
	// recipes spares the digest of a recipe that many files share.
	recipes map[*schema.Step]string
}

const workName = "_sneeze"

func fitsRunner(env *table.Env, s table.Spec, bytes int64) bool {
	return env.Spark == nil || bytes <= min(env.Spark.AboveBytes, s.Policy.MaxRewriteBytes)
}

// Prepare has the tasks done on Spark, unless they are few enough for the runner. Nothing but a batch may use the
// folder, and no reader may look in it. What is there after an error serves the next call, which joins a job that is
// still going. The caller ends with Discard.
func Prepare(ctx context.Context, env *table.Env, s table.Spec, in string, tasks []Task) (*Batch, error) {
	b := &Batch{env: env, folder: folder(in)}
	if env.Spark == nil || len(tasks) == 0 {
		return b, nil
	}
	b.add(tasks)
	if err := b.rejoin(ctx, s); err != nil {
		return nil, err
	}
	pending := b.pending()
	if fitsRunner(env, s, bytesOf(pending)) {
		return b, nil
	}
	run, err := b.launch(ctx, pending)
	if err != nil {
		return nil, err
	}
	failure, err := b.await(ctx, s, run)
	if err == nil {
		err = b.collect(ctx)
	}
	if err == nil {
		err = b.shortfall(run, failure)
	}
	return b, err
}

func (b *Batch) add(tasks []Task) {
	b.byKey, b.recipes = make(map[string]*task, len(tasks)), map[*schema.Step]string{}
	for i, given := range tasks {
		t := &task{Task: given, index: i, recipe: b.digest(given.Recipe)}
		if len(t.Recipe) > 0 {
			b.recipes[&t.Recipe[0]] = t.recipe
		}
		if t.key = keyOf(t.Source, t.recipe, t.Stamp); b.byKey[t.key] == nil {
			b.tasks, b.byKey[t.key] = append(b.tasks, t), t
		}
	}
}

func (b *Batch) digest(recipe schema.Recipe) string {
	if len(recipe) > 0 && b.recipes[&recipe[0]] != "" {
		return b.recipes[&recipe[0]]
	}
	return evolution.Digest(recipe)
}

func (b *Batch) pending() []*task {
	return slices.DeleteFunc(slices.Clone(b.tasks), func(t *task) bool { return t.done })
}

func bytesOf(tasks []*task) (n int64) {
	for _, t := range tasks {
		n += t.Source.Size
	}
	return n
}

// rejoin takes in the work of an earlier apply. A manifest is stored before its job starts, so an empty folder has none.
func (b *Batch) rejoin(ctx context.Context, s table.Spec) error {
	run, used, err := b.folder.running(ctx, b.env)
	if run != nil {
		_, err = b.await(ctx, s, run) // If it fails, what it left undone goes to a new job.
	}
	if err != nil || !used {
		return err
	}
	return b.collect(ctx)
}

func (f folder) running(ctx context.Context, env *table.Env) (run spark.Run, used bool, err error) {
	parts, err := env.Store.Folders(ctx, string(f))
	if err != nil || len(parts) == 0 {
		return nil, false, err
	}
	run, err = env.Spark.Find(ctx, f.jobID())
	return run, true, err
}

func (b *Batch) launch(ctx context.Context, tasks []*task) (spark.Run, error) {
	cluster, shards := b.env.Spark, split(tasks)
	o := order{Version: version, Release: cluster.Release, Folder: b.folder, Manifest: newToken(), S3: cluster.S3}
	err := b.env.Each(ctx, len(shards), func(ctx context.Context, n int) error {
		return put(ctx, b.env.Store, b.folder.shard(o.Manifest, n), shards[n])
	})
	if err != nil {
		return nil, err
	}
	return cluster.Start(ctx, cluster.WorkerJob(b.folder.jobID(), store.Join(string(b.folder), "job"), o.String(), len(shards)))
}

// await returns how a run ended apart from any error, since a run that failed may have done all its work.
func (b *Batch) await(ctx context.Context, s table.Spec, run spark.Run) (failure *spark.Failure, err error) {
	b.env.Log(ctx, "Waiting for Spark", map[string]any{"table": s.Table, "run": run.String()})
	if err := run.Wait(ctx); err != nil && !errors.As(err, &failure) {
		return nil, fmt.Errorf("waiting for %s, which may still be going and which the next apply joins: %w", run, err)
	}
	return failure, nil
}

// shortfall is an error unless every task is done, whatever the run says of itself.
func (b *Batch) shortfall(run spark.Run, failure *spark.Failure) error {
	pending := b.pending()
	if len(pending) == 0 {
		return nil
	}
	ending := run.String() + " reported success"
	if failure != nil {
		ending = failure.Error()
		if failure.Detail != "" { // The worker's script and the worker never quote a stored value.
			ending += fmt.Sprintf(" (%.1000s)", failure.Detail)
		}
	}
	why := "has no receipt"
	if pending[0].doubt != nil {
		why = "has a receipt that does not hold: " + pending[0].doubt.Error()
	}
	return fmt.Errorf("%s, and %d of %d files are not done. The first, %s, %s. See the job's log, and check that its "+
		"executors can read the table and write to %s", ending, len(pending), len(b.tasks), pending[0].Source.URL, why, b.folder)
}

// Rewrite is footer.Reader's Rewrite, except that a file which Spark has made is copied to the target instead.
func (b *Batch) Rewrite(ctx context.Context, o footer.Source, recipe schema.Recipe, stamp string, to store.Target) (store.Object, splice.Result, error) {
	var t *task
	if len(b.tasks) > 0 {
		t = b.byKey[keyOf(o, b.digest(recipe), stamp)]
	}
	if t == nil || t.file.URL == "" {
		return b.env.Files.Rewrite(ctx, o, recipe, stamp, to)
	}
	to.Share = true
	placed, err := store.CopyOnce(ctx, b.env.Store, t.file, to)
	if err == nil {
		b.env.Files.Moved(t.file, placed)
	}
	return placed, splice.Result{Nulled: t.nulled}, err
}

// Discard stops the folder's job if it is still going, and then removes the folder.
func Discard(ctx context.Context, env *table.Env, in string) error {
	if env.Spark == nil || store.InS3Tables(in) {
		return nil
	}
	run, used, err := folder(in).running(ctx, env)
	if run != nil {
		err = run.Stop(ctx)
	}
	if err != nil || !used {
		return err
	}
	objects, err := env.Store.List(ctx, in)
	if err == nil {
		err = env.DeleteAll(ctx, objects)
	}
	if err != nil {
		return err
	}
	return tidy(ctx, env.Store, in)
}

// tidy removes the folder, and on a disk the _sneeze around it unless that has another use.
func tidy(ctx context.Context, s store.Store, in string) error {
	parent := store.Dir(in)
	if err := s.Tidy(ctx, in); err != nil || store.IsS3(in) || store.Base(parent) != workName {
		return err
	}
	if others, err := s.Folders(ctx, parent); err != nil || len(others) > 0 {
		return err
	}
	return s.Tidy(ctx, parent)
}
