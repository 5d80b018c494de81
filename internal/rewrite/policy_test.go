package rewrite_test

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

type statement struct{ Action, Resource []string }

func allows(policy []statement, action, url string) bool {
	resource := "arn:aws:s3:::" + strings.TrimPrefix(url, "s3://")
	return slices.ContainsFunc(policy, func(s statement) bool {
		return slices.Contains(s.Action, action) && slices.ContainsFunc(s.Resource, func(pattern string) bool {
			return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(resource)
		})
	})
}

func TestTheExampleRoleServesWorkersAndCannotChangeATable(t *testing.T) {
	s3 := s3fake.Start(t)
	l := fill(lakekit.On(t, store.NewS3(s3.Client(), 4), memcatalog.New(), "s3://lake/sales"))
	var policy struct{ Statement []statement }
	document, err := os.ReadFile("../../examples/spark-glue/job-policy.json")
	l.Must(err)
	l.Must(json.Unmarshal(document, &policy))
	var calls []s3fake.Call
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		s3.ResetCalls()
		defer func() { calls = s3.Calls() }()
		return sparkkit.Once(ctx, job)
	}
	l.finish(1)
	for _, c := range calls {
		for _, action := range c.Actions {
			url := c.URL()
			if action == "s3:ListBucket" {
				url = c.Bucket
			}
			if !allows(policy.Statement, action, url) {
				t.Errorf("a worker needs %s on %s", action, url)
			}
		}
	}
	if len(calls) == 0 || !allows(policy.Statement, "s3:PutObject", rewrite.Folder(l.to)+"/files/new") {
		t.Errorf("the role cannot write to the folder of a table with a log, or none of %d calls was seen", len(calls))
	}
	if allows(policy.Statement, "s3:PutObject", fileOf(l.Lake, 1)) {
		t.Error("the role can replace a table's file")
	}
}
