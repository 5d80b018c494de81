package released_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

const (
	lakeRoot, backupRoot = "s3://lake", "s3://backups"
	workRoot             = "s3://lake/work"
	// days is how many partitions a table has, each with one file of one row.
	days = 4
)

var (
	beforeMigration = settings{columns: "id bigint, amount decimal(10,3), mail string, qty int"}
	afterMigration  = settings{columns: "id bigint, amount decimal(28,6), units int, rank int", evolution: `drop = ["mail"]`,
		other: renameQty + "\nfill { columns = { rank = \"7\" } }"}
)

// phases are those in which the release's journal can be left. Each is also the name of a table that stops in it.
var phases = []string{"staging", "switching", "publishing", "returning"}

type cloud struct {
	t    *testing.T
	glue *gluefake.Server
	s3   *s3fake.Server
}

func TestAccMigrationsOfTheReleaseFinish(t *testing.T) {
	t.Parallel()
	t.Run("in the table", func(t *testing.T) { finishMigrations(t, "") })
	t.Run("in a work_location", func(t *testing.T) { finishMigrations(t, workRoot) })
}

// finishMigrations gives each table a work_location of its own below work, unless that is empty.
func finishMigrations(t *testing.T, work string) {
	t.Parallel()
	c := cloud{t, gluefake.Start(t), s3fake.Start(t)}
	c.glue.CreateDatabase("sales")
	// With one request at a time, a table stops with some files done and some not.
	w := newWorkspace(t, fmt.Sprintf(`provider "sneeze" {
  s3_use_path_style = true
  parallelism       = 1
  endpoints {
    glue = %[1]q
    sts  = %[1]q
    s3   = %[2]q
  }
}
`, c.glue.URL, c.s3.URL))
	write := func(choose func(name string) settings) {
		var resources []string
		for _, name := range phases {
			s := choose(name)
			if work != "" {
				s.evolution += fmt.Sprintf("\nwork_location = %q", work+"/"+name)
			}
			resources = append(resources, s.resource(name, table.Parquet, lakeRoot, backupRoot))
		}
		w.write(resources...)
	}
	for _, name := range phases {
		c.putFiles(name)
	}
	write(func(string) settings { return beforeMigration })
	w.apply()
	write(func(string) settings { return afterMigration })
	c.stopHalfway()
	w.run(1, "apply", "-auto-approve")
	c.glue.SetFault(nil)
	c.s3.SetFault(nil)
	for _, name := range phases {
		c.wantStopped(name)
	}

	w.use(current)
	w.apply()
	w.wantEmptyPlan()
	for _, name := range phases {
		c.wantRows(name, []string{"id", "amount", "units", "rank", "dt"}, func(id int64) []any {
			return []any{id, fmt.Sprintf("%d.125000", id), id * 10, int64(7), fmt.Sprint(id)}
		})
	}

	// Both builds had a hand in these backups.
	backups := w.lastBackups()
	write(func(name string) settings {
		return settings{columns: afterMigration.columns + ", mail string",
			other: fmt.Sprintf("%s\nrestore_from = %q", afterMigration.other, backups[name])}
	})
	w.apply()
	for _, name := range phases {
		c.wantRows(name, []string{"id", "amount", "units", "rank", "mail"}, func(id int64) []any {
			return []any{id, fmt.Sprintf("%d.125000", id), id * 10, int64(7), fmt.Sprintf("%d@example.com", id)}
		})
	}
}

func (c cloud) putFiles(name string) {
	for id := range days {
		data, err := parquetkit.Encode(beforeMigration.columns, fmt.Sprintf(`[[%d, "%[1]d.125", "%[1]d@example.com", %d]]`, id, id*10))
		check(c.t, err)
		c.s3.Put(fmt.Sprintf("%s/%s/dt=%d/part.parquet", lakeRoot, name, id), data)
	}
}

// stopHalfway lets each table make some of the writes of its own phase, and denies the rest.
func (c cloud) stopHalfway() {
	var mu sync.Mutex
	counts := map[string]int{}
	count := func(name string) int {
		mu.Lock()
		defer mu.Unlock()
		counts[name]++
		return counts[name]
	}
	c.s3.SetFault(func(call s3fake.Call) s3fake.Fault {
		name, _, _ := strings.Cut(strings.TrimPrefix(call.Key, "work/"), "/")
		stages := name == "staging" && strings.HasSuffix(call.Key, ".staged")
		publishes := name == "publishing" && strings.HasSuffix(call.Key, ".parquet")
		if call.Writes && (stages || publishes) && count(name) > days/2 {
			return s3fake.Deny
		}
		return s3fake.None
	})
	c.glue.SetFault(func(call gluefake.Call) gluefake.Fault {
		name := strings.TrimPrefix(call.Table, "sales.")
		if call.Operation != "BatchUpdatePartition" || c.phase(name) != name {
			return gluefake.None
		}
		if count(name) == 1 {
			return gluefake.PartialBatch
		}
		return gluefake.Deny
	})
}

// phase reads the release's journal of a table.
func (c cloud) phase(name string) string {
	for _, url := range c.objects(name) {
		var journal struct {
			Body struct {
				Phase string `json:"phase"`
			} `json:"body"`
		}
		if strings.HasSuffix(url, "/journal.json") && json.Unmarshal(c.s3.Get(url), &journal) == nil {
			return journal.Body.Phase
		}
	}
	return ""
}

func (c cloud) objects(name string) []string {
	return slices.Concat(c.s3.Keys(lakeRoot+"/"+name+"/"), c.s3.Keys(workRoot+"/"+name+"/"))
}

func (c cloud) partitions(name string) []catalog.Partition {
	partitions, err := c.glue.Catalog().Partitions(c.t.Context(), catalog.ID{Database: "sales", Name: name})
	check(c.t, err)
	return partitions
}

func (c cloud) wantStopped(name string) {
	c.t.Helper()
	staged := 0
	for _, p := range c.partitions(name) {
		if strings.Contains(p.Storage.Location, "/_sneeze/") {
			staged++
		}
	}
	want := map[string]int{"staging": 0, "switching": days / 2, "publishing": days, "returning": days / 2}[name]
	if phase := c.phase(name); phase != name || staged != want {
		c.t.Fatalf("the release stopped in the phase %q with %d partitions on staged files, want %q with %d", phase, staged, name, want)
	}
}

// wantRows also checks that the catalog leads to those rows, and that nothing of the migration is left.
func (c cloud) wantRows(name string, columns []string, row func(id int64) []any) {
	c.t.Helper()
	location := lakeRoot + "/" + name
	entry, err := c.glue.Catalog().Table(c.t.Context(), catalog.ID{Database: "sales", Name: name})
	check(c.t, err)
	partitions := c.partitions(name)
	if mark := entry.Parameters[table.MigrationParameter]; mark != "" || len(partitions) != days {
		c.t.Errorf("%s has the mark %q and %d partitions", name, mark, len(partitions))
	}
	for _, p := range partitions {
		if strings.TrimSuffix(p.Storage.Location, "/") != location+"/dt="+p.Values[0] || !reflect.DeepEqual(p.Storage.Columns, entry.Storage.Columns) {
			c.t.Errorf("%s has a partition at %s with the columns %v", name, p.Storage.Location, p.Storage.Columns)
		}
	}
	if left := slices.DeleteFunc(c.objects(name), func(url string) bool { return !strings.Contains(url, "sneeze") }); len(left) > 0 {
		c.t.Errorf("%s is left with %q", name, left)
	}
	var want [][]any
	for id := range int64(days) {
		want = append(want, row(id))
	}
	py, q := readers.Python(c.t).S3(c.s3.URL), readers.Query{Columns: columns, OrderBy: []string{"id"}}
	if got := py.Read(c.t, "pyarrow", location, q); !reflect.DeepEqual(got, want) {
		c.t.Errorf("%s has %v, want %v", name, got, want)
	}
	q.Filter = readers.Where("amount", ">", "decimal(28,6)", "1.5")
	if got := py.Read(c.t, "pyarrow", location, q); !reflect.DeepEqual(got, want[2:]) {
		c.t.Errorf("a filter on %s finds %v, want %v", name, got, want[2:])
	}
}
