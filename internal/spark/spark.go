// Package spark starts PySpark jobs, through spark-submit or as runs of an AWS Glue job, and finds them again.
//
// A run outlives the process that started it. How it ended says little about what it did: callers check its work.
package spark

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"terraform.local/sneeze/internal/store"
)

// Job is one script and all that it needs. Nothing in it may be a credential: others can read a run's arguments.
type Job struct {
	// ID is the job's identity: at most 100 letters, digits, dashes and underscores. The same work has the same ID.
	ID string
	// Folder is a store URL for this job alone. Glue's copies of Script and Files go there, and the caller removes them.
	Folder string
	// Script is Python source.
	Script []byte
	// Files gives the local paths of files by the plain names that they get in the driver's working directory.
	Files map[string]string
	// Args reach the script as "--name value", among others of Glue's own. Names start with "sneeze-".
	Args map[string]string
	// Packages are Maven coordinates for spark-submit. Glue has libraries of its own, which GlueArgs can turn on.
	Packages []string
	// Conf is Spark settings. The user's own win over them.
	Conf map[string]string
	// GlueArgs are job parameters that only Glue gets, such as "--datalake-formats".
	GlueArgs map[string]string
}

// Launcher is a way to reach Spark. Its String completes "runs on ...".
type Launcher interface {
	fmt.Stringer
	// Start returns the run of this ID that is still going, and starts one only if there is none.
	Start(ctx context.Context, job Job) (Run, error)
	// Find returns the run of this ID that is still going, or nil.
	Find(ctx context.Context, id string) (Run, error)
}

// Run is one execution of a Job. Its String tells the user where to find it and its log.
type Run interface {
	fmt.Stringer
	// Wait returns when the run has ended, with a *Failure if it ended badly. After any other error, such as that of
	// a cancelled context, it may still be going.
	Wait(ctx context.Context) error
	// Stop ends the run, and returns when it has ended.
	Stop(ctx context.Context) error
}

// Failure is a run that has ended badly.
type Failure struct {
	Run, State string
	// Detail is what Glue says of the cause. Error leaves it out, since a script's exception may quote a stored value.
	Detail string
}

func (f *Failure) Error() string { return f.Run + " ended with " + f.State }

// Cluster is the provider's spark block.
type Cluster struct {
	Launcher
	// AboveBytes is the size of a rewrite above which it leaves the runner.
	AboveBytes int64
	// Worker is the local path of a sneeze binary that the executors can run, and Release the version that it must have.
	Worker, Release string
	// S3 is how the provider reaches S3, for a job to do likewise with credentials of its own.
	S3 S3
}

// Checker is a Launcher that can tell beforehand that a job would not start.
type Checker interface {
	// Check says why, and what to do. It only reads.
	Check(ctx context.Context) error
}

// ErrGlueJob marks a Glue job that is missing or may not be read, which the apply being planned may yet put right.
var ErrGlueJob = errors.New("the Glue job cannot be used")

// Check is that of the launcher, if it is a Checker.
func (c *Cluster) Check(ctx context.Context) error {
	if launcher, ok := c.Launcher.(Checker); ok {
		return launcher.Check(ctx)
	}
	return nil
}

// Configured is a Launcher that gives every job Spark settings of the user's.
type Configured interface {
	// Setting returns one of them, or "". It does not know those that Spark or Glue keep themselves.
	Setting(key string) string
}

// Setting is that of the launcher, if it is Configured.
func (c *Cluster) Setting(key string) string {
	if launcher, ok := c.Launcher.(Configured); ok {
		return launcher.Setting(key)
	}
	return ""
}

// S3 holds no credential. Empty fields mean AWS's defaults.
type S3 struct {
	Region    string         `json:"region,omitempty"`
	Endpoint  string         `json:"endpoint,omitempty"`
	PathStyle bool           `json:"path_style,omitempty"`
	Defaults  store.Defaults `json:"defaults,omitzero"`
}

// scriptName is what the script is called, wherever it is put.
const scriptName = "sneeze_job.py"

var validID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}$`)

func checkID(id string) error {
	if !validID.MatchString(id) {
		return fmt.Errorf("%q cannot identify a Spark job", id)
	}
	return nil
}

// poll calls done, at intervals, until it reports true or fails.
func poll(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
