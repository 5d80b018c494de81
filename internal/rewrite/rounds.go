package rewrite

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/table"
)

// Rounds prepares the batches of one commit to a log, which has a round more for each writer that commits first.
// The zero value is ready.
type Rounds struct{ begun bool }

// Prepare is the package's Prepare, in the table's Folder. Explain gives the format's own error for a task that cannot
// be done. A small later round never looks at the folder, so that it can be quick enough to commit.
func (r *Rounds) Prepare(ctx context.Context, env *table.Env, s table.Spec, tasks []Task, explain func(i int, err error) error) (*Batch, error) {
	var bytes int64
	for _, t := range tasks {
		bytes += t.Source.Size
	}
	if r.begun && fitsRunner(env, s, bytes) {
		tasks = nil
	}
	r.begun = true
	batch, err := Prepare(ctx, env, s, Folder(s), tasks)
	if failed := new(TaskError); errors.As(err, &failed) {
		return nil, errors.Join(explain(failed.Index, failed.Err), Discard(ctx, env, Folder(s)))
	}
	return batch, err
}

// Finish discards the table's Folder after an apply that has succeeded, and gives a note if it cannot. After any
// other, what is there serves the next.
func Finish(ctx context.Context, env *table.Env, s table.Spec, failure error) (notes []string) {
	if failure != nil {
		return nil
	}
	if err := Discard(ctx, env, Folder(s)); err != nil {
		return []string{fmt.Sprintf("Spark's work files may be left in %s, which is no part of the table and can be deleted: %v.", Folder(s), err)}
	}
	return nil
}
