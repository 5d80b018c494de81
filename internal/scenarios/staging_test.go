package scenarios

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
)

func workIn(folder string) setting { return func(s *table.Spec) { s.Policy.WorkLocation = folder } }

// readersWent applies a change, and gives every folder that the catalog sent readers to meanwhile.
func (l lake) readersWent(s table.Spec) string {
	var mu sync.Mutex
	var folders strings.Builder
	_, err := l.Process(func(c faults.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if c.After && strings.HasPrefix(c.Name, "Update") {
			for _, folder := range l.Folders() {
				fmt.Fprintln(&folders, folder.Location)
			}
		}
		return nil
	}).Apply(ctx, s)
	l.Must(err)
	l.WantSettled(s)
	return folders.String()
}

func TestStagedFilesAreHiddenOnlyInsideTheTable(t *testing.T) {
	t.Parallel()
	for work, want := range map[string]string{
		"s3://lake/work":          "s3://lake/work/sneeze-staging/",
		"s3://lake":               "s3://lake/sneeze-staging/",
		"s3://lake/orders/work":   "s3://lake/orders/work/_sneeze/",
		"s3://lake/imported/work": "s3://lake/imported/work/_sneeze/",
	} {
		l := inMemory(t)
		l.twoDays("dt int")
		l.Put("s3://lake/imported/part-3.parquet", "id bigint, n int", `[[3, 30]]`)
		l.register("s3://lake/imported", "3")
		went := l.readersWent(l.spec("id bigint, n bigint", "dt int", workIn(work)))
		wantSaid(t, went, want)
		if strings.Contains(went, "/_") != strings.Contains(want, "/_") {
			t.Errorf("with the work_location %s, readers went to\n%s", work, went)
		}
		l.want(`[[1, 10], [2, 20], [3, 30]]`)
	}
}

func TestAWorkLocationInAnotherTableIsRefused(t *testing.T) {
	l := inMemory(t)
	l.twoDays("dt int")
	other := l.named("returns")
	other.Apply(other.spec("id bigint", ""))
	l.refuse(l.spec("id bigint, n bigint", "dt int", workIn(other.url("work"))), evolution.SharedFiles, "sales.returns", "work_location")
}

func TestReadersAreNotSentToFilesThatTheTableExcludes(t *testing.T) {
	t.Parallel()
	for pattern, refused := range map[string]bool{
		"s3://lake/orders/**/_*/**": true, "s3://lake/orders/_sneeze**": true, "_*/**": true,
		"s3://lake/orders/**.json": false, "s3://lake/orders/**/_SUCCESS": false, "s3://lake/orders/[": false,
	} {
		l := inMemory(t)
		l.twoDays("dt int")
		l.edit(func(entry *catalog.Table) { entry.Parameters["exclusions"] = fmt.Sprintf("[%q]", pattern) })
		l.Apply(l.spec("id bigint, n int, x int", "dt int", fill("x", "7"))) // No reader is moved.
		s := l.spec("id bigint, n bigint, x int", "dt int")
		if refused {
			l.refuse(s, evolution.InvalidSetting, pattern, "work_location")
			workIn("s3://lake/work")(&s)
		}
		l.Apply(s)
		l.want(`[[1, 10, 7], [2, 20, 7]]`)
	}
}
