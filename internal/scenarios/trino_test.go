package scenarios

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/tools"
)

func TestAccTrinoReadsRightlyThroughChanges(t *testing.T) {
	endpoint := tools.SeaweedFS(t)
	tools.CreateBucket(t, endpoint, "lake")
	l, glue := onGlue(t)
	l.Store = store.NewS3(tools.S3(endpoint), 8)
	trino := readers.Trino(t, glue.URL, endpoint)

	control := liveTable{lake: l.named("control"), folder: "control/%d"}
	control.seed()
	control.Put(control.url("0/0.parquet"), "amount decimal(28,6), qty decimal(18,2)", liveRows(0, `["%[1]d.125", "%[1]d"]`))
	rows, err := trino.Query("SELECT count(*) FROM sales.control WHERE amount BETWEEN 2.5 AND 57.5 AND qty BETWEEN 1 AND 55")
	if err != nil || fmt.Sprint(rows) == "[[53]]" {
		t.Errorf("a file replaced in place should give a wrong answer, and gave %v, %v", rows, err)
	}

	partitioned := liveTable{lake: l.named("partitioned"), query: trino.Query, keys: "dt int", folder: "partitioned/dt=%d",
		partitionDelay: 500 * time.Millisecond}
	partitioned.seed()
	answers := 0
	for _, step := range []liveStep{retypeStep, renameStep, addStep, truncateStep} {
		replies := partitioned.changeWhileQueried(step, 2, 10)
		wantErrorsToNameOnly(t, step.changing, replies)
		c := partitioned.judge(step, replies)
		answers += c.right + c.wrong
		if c.failed == 0 {
			t.Errorf("%s: no query met the change half way", step.name)
		}
	}
	if answers < 500 {
		t.Errorf("only %d queries were answered", answers)
	}

	for _, live := range []liveTable{
		{lake: l.named("unpartitioned"), query: trino.Query, folder: "unpartitioned/%d"},
		{lake: l.named("projected"), query: trino.Query, keys: "dt int", folder: "raw/%d", settings: with(parameters(
			"projection.enabled", "true", "projection.dt.type", "integer",
			"projection.dt.range", "0,5", "storage.location.template", "s3://lake/raw/${dt}/"))},
	} {
		live.seed()
		for _, step := range []liveStep{retypeStep, renameStep} {
			c := live.judge(step, live.changeWhileQueried(step, 2, 4))
			if step.name == retypeStep.name && c.failed > 0 {
				t.Errorf("%s switches in one call, and %d queries failed", live.ID, c.failed)
			}
		}
	}
}

var liveColumnName = regexp.MustCompile(`\b(id|amount|qty|note|remark|address|score)\b`)

func wantErrorsToNameOnly(t *testing.T, columns []string, replies []reply) {
	for _, r := range replies {
		for _, name := range liveColumnName.FindAllString(fmt.Sprint(r.err), -1) {
			if !slices.Contains(columns, name) {
				t.Errorf("an error names the column %s: %v", name, r.err)
			}
		}
	}
}
