package iceberg

import (
	"context"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rewrite"
)

// key is the same for the same work in any attempt.
func (t *task) key() string {
	return evolution.Digest([]any{t.object.URL, t.object.Version, t.join, t.recipe})
}

// offload has the files that no earlier attempt wrote made on Spark, if they are too many for this machine.
func (r *run) offload(ctx context.Context, all []*task) (*rewrite.Batch, error) {
	var tasks []rewrite.Task
	folder := rewrite.Folder(r.spec)
	for _, t := range all {
		if r.env.Spark == nil || len(t.edits) == 0 && t.join == nil {
			continue
		}
		if _, written := r.rewritten.Load(t.key()); !written {
			tasks = append(tasks, rewrite.Task{Source: t.source(), Recipe: t.recipe, Like: target(folder, t.object).Like})
		}
	}
	return r.rounds.Prepare(ctx, r.env, r.spec, tasks, func(i int, err error) error { return explain(tasks[i].Source.URL, err) })
}
