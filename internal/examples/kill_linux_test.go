package examples_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/tfcli"
)

const (
	files, killAt = 100, 40
	orders        = "s3://lake/sales/orders"
	stored        = "id bigint, amount decimal(10,3), email string"
)

const widenAndDrop = `resource "sneeze_table" "orders" {
  database       = "sales"
  name           = "orders"
  location       = "s3://lake/sales/orders"
  columns        = [{ name = "id", type = "bigint" }, { name = "amount", type = "decimal(28,6)" }]
  partition_keys = [{ name = "dt", type = "string" }]
  evolution {
    reader_grace = "0s"
    drop         = ["email"]
  }
  backup { location = "s3://backups/sales" }
}
`

const importOrders = `import {
  to = sneeze_table.orders
  id = "sales.orders"
}
`

func stages(call s3fake.Call) bool {
	return call.Writes && call.Operation != "DeleteObject" && strings.Contains(call.Key, ".parquet.") && !isMarker(call)
}

func publishes(call s3fake.Call) bool {
	return call.Writes && call.Bucket == "lake" && strings.HasSuffix(call.Key, ".parquet") && !isMarker(call)
}

func isMarker(call s3fake.Call) bool { return strings.Contains(call.Key, "-sneeze-migrating-") }

// crash is one apply that is killed, and the one that follows.
type crash struct {
	name   string
	during func(s3fake.Call) bool
	// creates is set if the catalog has no table yet. Otherwise it is imported, in an apply of its own if saved is set.
	creates, saved bool
	// staged and published are how many files are left for the second apply.
	staged, published int64
}

func TestAccKilledApplyResumes(t *testing.T) {
	t.Parallel()
	newShell(t) // Skips without the tools.
	// Each case mostly waits out a lease, so all run at once whatever -parallel is.
	var cases sync.WaitGroup
	for _, c := range []crash{
		{name: "while staging", during: stages, staged: files - killAt, published: files, saved: true},
		{name: "while publishing", during: publishes, published: files - killAt, saved: true},
		{name: "while publishing with no state saved", during: publishes, published: files - killAt},
		{name: "while creating with no state saved", during: stages, staged: files - killAt, published: files, creates: true},
	} {
		cases.Go(func() { t.Run(c.name, c.run) })
	}
	cases.Wait()
}

func (c crash) run(t *testing.T) {
	s, lake := newShell(t), newCloud(t)
	originals := c.prepare(s, lake)
	killApply(s, lake, c.during)
	resumed := countWrites(lake)
	if !c.saved {
		s.run(0, "rm -f terraform.tfstate terraform.tfstate.backup")
	}
	output := s.run(0, "terraform apply -auto-approve")
	if !c.creates {
		s.says(output, `"resume 2`)
	}
	s.wantEmptyPlan()

	equal(t, "files that the second apply staged", resumed.staged.Load(), c.staged)
	equal(t, "files that the second apply published", resumed.published.Load(), c.published)
	equal(t, "objects in the table", len(lake.s3.Keys(orders)), files)
	equal(t, "the mark of a migration", lake.entry("orders").Parameters[table.MigrationParameter], "")
	var want [][]any
	for id := range int64(files) {
		want = append(want, []any{id, fmt.Sprintf("%d.125000", id), fmt.Sprint(id % 10)})
	}
	py, q := readers.Python(t).S3(lake.s3.URL), readers.Query{Columns: []string{"id", "amount", "dt"}, OrderBy: []string{"id"}}
	equal(t, "the rows", py.Read(t, "pyarrow", orders, q), want)
	q.Filter = readers.Where("amount", ">", "decimal(28,6)", "97.5")
	equal(t, "the filtered rows", py.Read(t, "pyarrow", orders, q), want[98:])
	if !c.creates {
		wantBackedUp(t, lake, originals)
	}
}

// writes counts the files that are staged and published from now on.
type writes struct{ staged, published atomic.Int64 }

func countWrites(lake cloud) *writes {
	var w writes
	lake.s3.SetFault(func(call s3fake.Call) s3fake.Fault {
		if stages(call) {
			w.staged.Add(1)
		} else if publishes(call) {
			w.published.Add(1)
		}
		return s3fake.None
	})
	return &w
}

// prepare returns the files as they were, by their paths in the table.
func (c crash) prepare(s *shell, lake cloud) map[string][]byte {
	originals := map[string][]byte{}
	for id := range files {
		name := fmt.Sprintf("/dt=%d/%d.parquet", id%10, id)
		originals[name] = lake.put(orders+name, stored, fmt.Sprintf(`[[%d, "%[1]d.125", "%[1]d@example.com"]]`, id))
	}
	s.write("provider.tf", tfcli.Requirements+lake.providerFile())
	s.run(0, "terraform init")
	if c.creates {
		s.write("main.tf", strings.Replace(widenAndDrop, `["email"]`, "[]", 1))
		return originals
	}
	lake.crawl("orders", stored, strings.Split("0123456789", "")...)
	s.write("main.tf", widenAndDrop)
	if c.saved {
		s.run(0, "terraform import sneeze_table.orders sales.orders")
	} else {
		s.write("import.tf", importOrders)
	}
	return originals
}

// killApply lets killAt of the chosen writes through, and holds the rest until both processes are dead.
func killApply(s *shell, lake cloud, chosen func(s3fake.Call) bool) {
	t := s.t
	passes, reached, dead := make(chan struct{}, killAt), make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	lake.s3.SetFault(func(call s3fake.Call) s3fake.Fault {
		if !chosen(call) {
			return s3fake.None
		}
		select {
		case passes <- struct{}{}:
			return s3fake.None
		default:
			reach()
			<-dead
			return s3fake.ServerError
		}
	})
	defer close(dead)
	var output bytes.Buffer
	apply, ended := s.command("exec terraform apply -auto-approve"), make(chan error, 1)
	apply.Stdout, apply.Stderr = &output, &output
	check(t, apply.Start())
	go func() { ended <- apply.Wait() }()
	select {
	case err := <-ended:
		t.Fatalf("the apply ended by itself (%v):\n%s", err, &output)
	case <-reached:
	}
	providers := children(t, apply.Process.Pid)
	equal(t, "Terraform's children", len(providers), 1)
	check(t, syscall.Kill(apply.Process.Pid, syscall.SIGKILL))
	check(t, syscall.Kill(providers[0], syscall.SIGKILL))
	equal(t, "how the apply ended", fmt.Sprint(<-ended), "signal: killed")
}

func children(t *testing.T, parent int) (ids []int) {
	for _, name := range must(filepath.Glob("/proc/[0-9]*/status"))(t) {
		if status, _ := os.ReadFile(name); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", parent)) {
			ids = append(ids, must(strconv.Atoi(filepath.Base(filepath.Dir(name))))(t))
		}
	}
	return ids
}

func wantBackedUp(t *testing.T, lake cloud, originals map[string][]byte) {
	folder := "s3://backups/sales/sales.orders/" + lake.entry("orders").Parameters[table.LastBackupParameter]
	equal(t, "objects in all backups, with the manifest", len(lake.s3.Keys("s3://backups/")), files+1)
	for name, original := range originals {
		equal(t, name+" is in the backup as it was", slices.Equal(lake.s3.Get(folder+"/files"+name), original), true)
		equal(t, name+" holds a dropped value", bytes.Contains(lake.s3.Get(orders+name), []byte("@example.com")), false)
	}
}
