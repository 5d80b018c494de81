package spark

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/store"
)

// Glue launches jobs as runs of one Glue job, whose own script is never used.
type Glue struct {
	Client *glue.Client
	Store  store.Store
	Name   string
	Conf   map[string]string
	// Poll is the time between two looks at a run.
	Poll time.Duration
}

const (
	// idArgument marks a run with its job's ID, since StartJobRun takes no token.
	idArgument = "--sneeze-id"
	// longestRun is Glue's own limit of seven days, and one to spare. No older run can still be going.
	longestRun = 8 * 24 * time.Hour
)

func (g Glue) String() string { return fmt.Sprintf("Spark, as the Glue job %q", g.Name) }

// Setting implements Configured.
func (g Glue) Setting(key string) string { return g.Conf[key] }

// Check implements Checker. It lists runs, as Start does first, so it needs no further permission.
func (g Glue) Check(ctx context.Context) error {
	_, err := g.Client.GetJobRuns(ctx, &glue.GetJobRunsInput{JobName: &g.Name, MaxResults: aws.Int32(1)})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrGlueJob, g.failure("listing the runs of", err))
	}
	return nil
}

// Find implements Launcher.
func (g Glue) Find(ctx context.Context, id string) (Run, error) {
	pages := glue.NewGetJobRunsPaginator(g.Client, &glue.GetJobRunsInput{JobName: &g.Name, MaxResults: aws.Int32(200)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, g.failure("listing the runs of", err)
		}
		for _, run := range page.JobRuns { // Newest first.
			if run.Arguments[idArgument] == id && going(run.JobRunState) {
				return glueRun{g, aws.ToString(run.Id)}, nil
			}
			if run.StartedOn != nil && time.Since(*run.StartedOn) > longestRun {
				return nil, nil
			}
		}
	}
	return nil, nil
}

// Start implements Launcher. While the Glue job has as many runs as it allows, it waits its turn.
func (g Glue) Start(ctx context.Context, job Job) (Run, error) {
	if err := checkID(job.ID); err != nil {
		return nil, err
	}
	run, err := g.Find(ctx, job.ID)
	if run != nil || err != nil {
		return run, err
	}
	arguments, err := g.upload(ctx, job)
	if err != nil {
		return nil, err
	}
	var refused error
	retryer, failures := g.Client.Options().Retryer, 0
	err = poll(ctx, g.Poll, func() (_ bool, err error) {
		if refused != nil { // A request whose reply was lost has started a run, so the SDK must not just send it again.
			if run, err = g.Find(ctx, job.ID); run != nil || err != nil {
				return true, err
			}
		}
		if run, refused = g.startOnce(ctx, arguments); refused == nil {
			return true, nil
		}
		if errors.As(refused, new(*types.ConcurrentRunsExceededException)) {
			return false, nil
		}
		if failures++; failures < retryer.MaxAttempts() && (retryer.IsErrorRetryable(refused) || errors.Is(refused, io.ErrUnexpectedEOF)) {
			return false, nil
		}
		return false, g.failure("starting", refused)
	})
	return run, err
}

func (g Glue) startOnce(ctx context.Context, arguments map[string]string) (Run, error) {
	out, err := g.Client.StartJobRun(ctx, &glue.StartJobRunInput{JobName: &g.Name, Arguments: arguments},
		func(o *glue.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 })
	if limit := new(*retry.MaxAttemptsError); errors.As(err, limit) {
		err = (*limit).Err
	}
	if err != nil {
		return nil, err
	}
	return glueRun{g, aws.ToString(out.JobRunId)}, nil
}

// upload stores the job's script and files, and returns the arguments of its run.
func (g Glue) upload(ctx context.Context, job Job) (map[string]string, error) {
	if !store.IsS3(job.Folder) || len(job.Files) > 0 && strings.Contains(job.Folder, ",") {
		return nil, fmt.Errorf("a Glue job cannot take its files from %s: they must be in S3, under a name with no comma; "+
			"set evolution.work_location to such a folder, or use spark.submit_command", job.Folder)
	}
	script := store.Join(job.Folder, scriptName)
	arguments := map[string]string{idArgument: job.ID, "--scriptLocation": script}
	if err := g.put(ctx, script, job.Script); err != nil {
		return nil, err
	}
	var files []string
	for _, name := range slices.Sorted(maps.Keys(job.Files)) {
		files = append(files, store.Join(job.Folder, name))
		content, err := os.ReadFile(job.Files[name])
		if err == nil {
			err = g.put(ctx, store.Join(job.Folder, name), content)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(files) > 0 {
		arguments["--extra-files"] = strings.Join(files, ",")
	}
	if conf := settings(job.Conf, g.Conf); len(conf) > 0 {
		arguments["--conf"] = strings.Join(conf, " --conf ") // Glue takes each name once.
	}
	for name, value := range job.Args {
		arguments["--"+name] = value
	}
	maps.Copy(arguments, job.GlueArgs)
	return arguments, nil
}

func (g Glue) put(ctx context.Context, url string, content []byte) error {
	old, err := g.Store.Stat(ctx, url)
	if err == nil || errors.Is(err, store.ErrNotFound) {
		_, err = store.PutOnce(ctx, g.Store, store.Target{URL: url, Replace: old.Version}, content)
	}
	return err
}

func (g Glue) failure(action string, err error) error {
	if errors.As(err, new(*types.EntityNotFoundException)) {
		return fmt.Errorf("%s the Glue job %q: it was not found: create it, or check spark.glue_job and the region", action, g.Name)
	}
	return fmt.Errorf("%s the Glue job %q: %w", action, g.Name, err)
}

// going takes a state that it does not know for a live one, since a second run is worse than a wait.
func going(state types.JobRunState) bool {
	return !slices.Contains([]types.JobRunState{types.JobRunStateSucceeded, types.JobRunStateFailed, types.JobRunStateStopped,
		types.JobRunStateTimeout, types.JobRunStateError, types.JobRunStateExpired}, state)
}

type glueRun struct {
	job Glue
	id  string
}

func (r glueRun) String() string { return fmt.Sprintf("run %s of the Glue job %q", r.id, r.job.Name) }

func (r glueRun) Wait(ctx context.Context) error {
	return poll(ctx, r.job.Poll, func() (bool, error) {
		out, err := r.job.Client.GetJobRun(ctx, &glue.GetJobRunInput{JobName: &r.job.Name, RunId: &r.id})
		switch {
		case err != nil:
			return false, r.job.failure("watching run "+r.id+" of", err)
		case out.JobRun == nil:
			return false, fmt.Errorf("the reply about %s holds no run: check that the endpoint is Glue's", r)
		case going(out.JobRun.JobRunState):
			return false, nil
		case out.JobRun.JobRunState != types.JobRunStateSucceeded:
			return true, &Failure{Run: r.String(), State: string(out.JobRun.JobRunState), Detail: aws.ToString(out.JobRun.ErrorMessage)}
		}
		return true, nil
	})
}

// Stop pays no heed to an error inside Glue's reply, which is how it answers for a run that has ended by itself.
func (r glueRun) Stop(ctx context.Context) error {
	if _, err := r.job.Client.BatchStopJobRun(ctx, &glue.BatchStopJobRunInput{JobName: &r.job.Name, JobRunIds: []string{r.id}}); err != nil {
		return r.job.failure("stopping run "+r.id+" of", err)
	}
	if err := r.Wait(ctx); !errors.As(err, new(*Failure)) {
		return err
	}
	return nil
}
