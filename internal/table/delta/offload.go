package delta

import (
	"context"

	"terraform.local/sneeze/internal/table/remote"
)

func (j *job) task() remote.Task {
	return remote.Task{Source: j.source(), Recipe: j.recipe, Stamp: stampPrefix + j.origin(), Like: j.like()}
}

// offload has the jobs' files made on Spark, if they are too many for this machine.
func (c *change) offload(ctx context.Context, jobs []*job) (*remote.Batch, error) {
	tasks := make([]remote.Task, len(jobs))
	for i, j := range jobs {
		tasks[i] = j.task()
	}
	return c.rounds.Prepare(ctx, c.lake, c.spec, tasks, func(i int, err error) error { return c.refuse(jobs[i], err) })
}
