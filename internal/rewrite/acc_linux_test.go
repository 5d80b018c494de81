package rewrite_test

import (
	_ "embed"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/sparkkit"
	"terraform.local/sneeze/internal/testkit/tools"
)

//go:embed testdata/logged_table.py
var loggedTable string

const glueJob = "sneeze"

// Every job here runs on a real Spark with two executors. The first case mostly waits, for SeaweedFS and for a lease,
// so the others run beside it.
func TestAccSpark(t *testing.T) {
	tools.Python(t)
	provider := build(t)
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() {
		t.Run("spark-submit", func(t *testing.T) { submitSurvivesAFailedTaskAndAKilledApply(t, provider) })
	})
	t.Run("Glue", func(t *testing.T) {
		if runtime.GOARCH != "amd64" {
			t.Skip("Glue's workers must be programs for amd64")
		}
		t.Run("bad value", func(t *testing.T) { glueGivesTheRunnersDiagnostic(t, provider) })
		t.Run("no receipts, then Iceberg", func(t *testing.T) { glueSucceedsOnlyWithReceipts(t, provider) })
		t.Run("Delta", func(t *testing.T) {
			u, _ := newGlue(t, provider, table.Delta)
			u.retypeOnGlue(table.Delta, "SUCCEEDED")
		})
	})
}

// withGlueJob returns a cloud whose Glue job launches Spark, and the path of the last run's log.
func withGlueJob(t *testing.T) (c cloud, log string) {
	c, log = newCloud(t, s3fake.Start(t).URL), filepath.Join(t.TempDir(), "spark.log")
	c.glue.CreateJob(t, glueJob, 1, sparkkit.AsGlue(t, c.Store, log))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(text(log))
		}
	})
	return c, log
}

// newGlue has a format's own library write a table.
func newGlue(t *testing.T, provider, format string) (user, string) {
	c, log := withGlueJob(t)
	u := c.user(provider)
	u.library("write", format)
	return u, log
}

func (c cloud) library(command, format string, args ...string) string {
	c.T.Helper()
	return readers.Python(c.T).S3(c.s3).Run(c.T, loggedTable, append([]string{command, format, c.glue.URL, c.ID.Name}, args...)...)
}

func (u user) retypeOnGlue(format string, runs ...string) {
	u.configure(format, "glue_job = "+strconv.Quote(glueJob))
	u.apply(0, `The rewrite runs on Spark, as the Glue job "sneeze"`)
	u.want("runs", u.glue.JobRuns(glueJob), runs)
	u.want("the rows", u.library("read", format, "0.000000"), `["1.500000", "2.500000", "3.500000"]`)
	u.want("the filtered rows", u.library("read", format, "2.500000"), `["3.500000"]`)
	left, err := u.Store.List(u.T.Context(), u.Location()+"/_sneeze")
	u.Must(err)
	u.want("work files", len(left), 0)
}

func glueSucceedsOnlyWithReceipts(t *testing.T, provider string) {
	u, log := newGlue(t, provider, table.Iceberg)
	idle, err := exec.LookPath("true") // A worker that succeeds at once.
	u.Must(err)
	was := u.Entry().Parameters["metadata_location"]
	u.adopt()
	u.configure(table.Iceberg, "glue_job = "+strconv.Quote(glueJob)+"\nworker_path = "+strconv.Quote(idle))
	u.apply(1, "reported success, and 3 of 3 files are not done", "has no receipt")
	u.want("Spark ran the tasks", strings.Count(text(log), "Finished task"), 3)
	u.want("the table's metadata", u.Entry().Parameters["metadata_location"], was)
	u.retypeOnGlue(table.Iceberg, "SUCCEEDED", "SUCCEEDED")
}

// A plan would find the value itself in so small a table, so here it arrives after the last one.
func glueGivesTheRunnersDiagnostic(t *testing.T, provider string) {
	c, log := withGlueJob(t)
	l := fill(c.Lake)
	l.to = l.Spec("id bigint, amount decimal(4,1)", "")
	plan, _, err := l.Process(nil).Plan(t.Context(), l.to)
	l.Must(err)
	l.Put(fileOf(l.Lake, 2), before, `[[2, "2.5"], [4, "7654.321"]]`)
	_, want := l.Process(nil).Update(t.Context(), l.to, plan)
	wantError(t, want, "part-2.parquet", "first at row 2")

	p := l.process(nil)
	p.Spark.Worker, p.Spark.S3 = provider, spark.S3{Region: tools.Region, Endpoint: c.s3, PathStyle: true}
	p.Spark.Launcher = spark.Glue{Client: c.glue.Client(), Store: c.Store, Name: glueJob, Poll: 100 * time.Millisecond}
	_, got := p.Update(t.Context(), l.to, plan)
	wantError(t, got, "")
	c.want("the diagnostic", got.Error(), want.Error())
	c.want("runs", c.glue.JobRuns(glueJob), []string{"FAILED"})
	c.want("Spark's log has the worker's refusal", strings.Contains(text(log), "the provider will say why"), true)
	c.want("Spark's log has the value", strings.Contains(text(log), "7654.321"), false)
	l.WantRows(append(oldRows, `[4,"7654.321"]`)...)
	c.want("work files", len(l.Leftovers()), 0)
}
