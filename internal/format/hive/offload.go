package hive

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/store"
)

// sparkFolder is outside the mirrors, so no reader is ever sent to what a worker has written.
func (m mark) sparkFolder() string { return store.Join(m.folder(), "spark") }

func (m *migration) task(j job) rewrite.Task {
	recipe := j.Recipe
	if recipe == nil {
		recipe = evolution.Unchanged(j.variant.Fields)
	}
	stamp := stamp{origin: j.origin, migration: m.ID, parent: identity(j.home.URL, j.home.Version)}
	return rewrite.Task{Source: j.source, Recipe: recipe, Stamp: stamp.String(), Like: &j.source.Object}
}

// offload hands over the rewrites that have no staged file yet.
func (m *migration) offload(ctx context.Context, jobs []job, there []store.Object, place func(job) string) (*rewrite.Batch, error) {
	var tasks []rewrite.Task
	for _, j := range jobs {
		if _, staged := store.Find(there, place(j)); j.rewritten() && !staged {
			tasks = append(tasks, m.task(j))
		}
	}
	batch, err := rewrite.Prepare(ctx, m.env, m.spec, m.sparkFolder(), tasks)
	if failed := new(rewrite.TaskError); errors.As(err, &failed) {
		if refusal, ok := footer.Refusal(tasks[failed.Index].Source.URL, err); ok {
			return nil, refusal.Err()
		}
	}
	return batch, err
}
