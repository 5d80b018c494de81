package rewrite_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/sparkkit"
	"terraform.local/sneeze/internal/testkit/tools"
)

// gate stands before S3. It denies the first receipt, which fails a task that has written its file, and holds the
// fourth, which keeps the job going until open is called.
type gate struct {
	url      string
	receipts atomic.Int64
	holding  atomic.Bool
	open     func()
}

func newGate(t *testing.T, s3 string) *gate {
	target, err := url.Parse(s3)
	if err != nil {
		t.Fatal(err)
	}
	g, opened, proxy := new(gate), make(chan struct{}), httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/receipts/") {
			switch g.receipts.Add(1) {
			case 1:
				_, _ = io.Copy(io.Discard, r.Body)
				http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
				return
			case 4:
				g.holding.Store(true)
				<-opened
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	g.url, g.open = server.URL, sync.OnceFunc(func() { close(opened) })
	t.Cleanup(server.Close)
	t.Cleanup(g.open)
	return g
}

const submittedFiles, rowsPerFile = 6, 500

// load creates the table with the old type, and returns its rows as they should read afterwards.
func load(l *lakekit.Lake) (want [][]any) {
	for file := range submittedFiles {
		var rows []string
		for id := file * rowsPerFile; id < (file+1)*rowsPerFile; id++ {
			rows, want = append(rows, fmt.Sprintf(`[%d, "%[1]d.125"]`, id)), append(want, []any{id, fmt.Sprintf("%d.125000", id)})
		}
		l.Put(fileOf(l, file), before, "["+strings.Join(rows, ",")+"]")
	}
	l.Apply(l.Spec(before, ""))
	return want
}

func submitSurvivesAFailedTaskAndAKilledApply(t *testing.T, provider string) {
	s3 := tools.SeaweedFS(t)
	tools.CreateBucket(t, s3, "lake")
	c, g, log := newCloud(t, s3), newGate(t, s3), filepath.Join(t.TempDir(), "spark.log")
	rows, u := load(c.Lake), c.user(provider)
	command, err := json.Marshal(append([]string{"sh", "-c", `exec "$@" >>"$0" 2>&1`, log}, sparkkit.Command(t)...))
	c.Must(err)
	u.s3 = g.url
	u.configure(table.Parquet, "submit_command = "+string(command))
	u.adopt()

	// The end of this subtest kills Terraform and the provider.
	if !t.Run("until the kill", func(t *testing.T) {
		u.start(t).Await(t, func() error { return unless(g.holding.Load(), "the job has not got halfway:\n"+text(log)) })
	}) {
		return
	}
	c.want("the catalog's type after the kill", c.Entry().Storage.Columns[1].Type, "decimal(10,3)")
	second := u.start(t)
	second.Await(t, func() error {
		return unless(strings.Contains(text(u.log()), "Waiting for Spark"), "the second apply has not found the job")
	})
	g.open()
	second.Await(t, func() error { return unless(text(u.status()) != "", "the second apply has not ended") })
	if result := second.Log(); text(u.status()) != "0\n" {
		t.Fatalf("the second apply failed:\n%s", result)
	}
	u.wantEmptyPlan()

	said := text(log)
	c.want("jobs", strings.Count(said, "SparkContext: Running Spark version 3.5"), 1)
	c.want("failed tasks", strings.Count(said, "Lost task"), 1)
	c.want("attempts that got to their receipt", g.receipts.Load(), submittedFiles+1)
	for _, executor := range []string{"(executor 0) (", "(executor 1) ("} {
		c.want("a task finished on "+executor, strings.Contains(said, executor), true)
	}
	c.wantAsOnTheRunner()
	py, q := readers.Python(t).S3(s3), readers.Query{OrderBy: []string{"id"}}
	c.want("the rows", py.Read(t, "pyarrow", c.Location(), q), rows)
	q.Filter = readers.Where("amount", ">", "decimal(28,6)", "2990")
	c.want("the filtered rows", py.Read(t, "pyarrow", c.Location(), q), rows[2990:])
}

func unless(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}

func (u user) log() string    { return filepath.Join(u.Dir, "provider.log") }
func (u user) status() string { return filepath.Join(u.Dir, "status") }

// start begins an apply that is killed when t ends. Its shell stays, since Await fails on a program that has ended.
func (u user) start(t *testing.T) *tools.Process {
	u.Must(os.RemoveAll(u.log()))
	cmd := exec.Command("sh", "-c", `"$0" apply -auto-approve -no-color -lock=false; echo $? >status; exec sleep 600`, u.Program)
	cmd.Dir = u.Dir
	cmd.Env = slices.Concat(tools.Env(), u.Env, []string{"TF_CLI_CONFIG_FILE=" + os.DevNull, "TF_LOG_PROVIDER=INFO", "TF_LOG_PATH=" + u.log()})
	return tools.Start(t, cmd)
}

// wantAsOnTheRunner makes the same change without Spark, and expects the same objects and no others.
func (c cloud) wantAsOnTheRunner() {
	runner := lakekit.New(c.T)
	load(runner)
	runner.Apply(runner.Spec("id bigint, amount decimal(28,6)", ""))
	got, want := unstamped(c.Lake), unstamped(runner)
	c.want("objects", []int{len(got), len(want)}, []int{submittedFiles, submittedFiles})
	for name := range want {
		c.want(name+" is the runner's, byte for byte", bytes.Equal(got[name], want[name]), true)
	}
}

// unstamped gives each object without the footer's note of the migration that made it, which differs in every apply.
func unstamped(l *lakekit.Lake) map[string][]byte {
	objects, err := l.Store.List(l.T.Context(), l.Location())
	l.Must(err)
	files := map[string][]byte{}
	for _, o := range objects {
		summary, err := footer.NewReader(l.Store).Summary(l.T.Context(), o)
		l.Must(err)
		data, _, err := l.Store.Get(l.T.Context(), o.URL, o.Size)
		l.Must(err)
		files[store.Base(o.URL)] = bytes.Replace(data, []byte(summary.Stamp), nil, 1)
	}
	return files
}
