package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/athenafake"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/tfcli"
	"terraform.local/sneeze/internal/testkit/tools"
)

// asProgram makes the test binary run as the trial, so that a test can send it a signal.
const asProgram = "SNEEZE_TEST_RUN_TRIAL"

var providerProgram string

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	tools.IsolateProcess()
	dir, err := os.MkdirTemp("", "sneeze-trial-test-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	providerProgram = filepath.Join(dir, "terraform-provider-sneeze")
	m.Run()
}

var buildProvider = sync.OnceValue(func() error {
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", providerProgram, "../..").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the provider: %w\n%s", err, output)
	}
	return nil
})

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// account is the test servers, with a table and objects whose names are close to the trial's.
type account struct {
	t        *testing.T
	glue     *gluefake.Server
	s3       *s3fake.Server
	database string
	original map[string]string
}

func newAccount(t *testing.T, database string) *account {
	a := &account{t: t, glue: gluefake.Start(t), s3: s3fake.Start(t), database: database}
	a.glue.CreateDatabase(database)
	a.createTable("sneeze_trial_other_parquet", "s3://lake/try/sneeze-trial-other/parquet")
	a.put("s3://lake/try/sneeze-trial-other/parquet/part-1.parquet")
	a.put("s3://lake/try/notes.txt")
	a.put(athenafake.WorkgroupResults + "/0b0e7c1e-0000-4000-8000-000000000000.csv")
	a.original = a.contents()
	return a
}

func (a *account) createTable(name, location string) {
	check(a.t, a.glue.Catalog().CreateTable(a.t.Context(), catalog.Table{
		ID: catalog.ID{Database: a.database, Name: name}, Storage: catalog.Storage{Location: location},
	}, nil))
}

func (a *account) put(url string) {
	_, err := store.Put(a.t.Context(), a.s3.Store(), store.Target{URL: url}, []byte("someone else's"))
	check(a.t, err)
}

// contents gives the version of every table and object.
func (a *account) contents() map[string]string {
	versions := map[string]string{}
	tables, err := a.glue.Catalog().Tables(a.t.Context(), catalog.ID{Database: a.database})
	check(a.t, err)
	for _, table := range tables {
		versions[table.ID.Name] = table.Version
	}
	for _, bucket := range []string{"s3://lake", "s3://results"} {
		objects, err := a.s3.Store().List(a.t.Context(), bucket)
		check(a.t, err)
		for _, o := range objects {
			versions[o.URL] = o.Version
		}
	}
	return versions
}

func (a *account) wantUnchanged(t *testing.T) {
	t.Helper()
	if got := a.contents(); !maps.Equal(got, a.original) {
		t.Errorf("the account holds\n%v\nand held\n%v", got, a.original)
	}
}

// serve starts Athena, and points every AWS client of this process and its children at the test servers.
func (a *account) serve(t *testing.T, engine athenafake.Engine) {
	t.Setenv("AWS_ENDPOINT_URL", athenafake.Start(t, engine, a.s3.Store()).URL)
	t.Setenv("AWS_ENDPOINT_URL_GLUE", a.glue.URL)
	t.Setenv("AWS_ENDPOINT_URL_S3", a.s3.URL)
}

func (a *account) args(more ...string) []string {
	terraform, err := tfcli.Find()
	check(a.t, err)
	return append([]string{
		"-terraform", terraform, "-provider", providerProgram, "-location", "s3://lake/try/", "-database", a.database,
		"-grace", "10ms",
	}, more...)
}

func (a *account) newTrial(t *testing.T, args ...string) (*trial, *strings.Builder) {
	o, err := parseOptions(a.args(args...))
	check(t, err)
	var out strings.Builder
	made, err := newTrial(t.Context(), o, &out)
	check(t, err)
	return made, &out
}

func noRows(string, string) ([][]any, error) { return nil, nil }

// wantLine looks for a line of the report, given as a pattern in which a space stands for any number of them.
func wantLine(t *testing.T, output fmt.Stringer, pattern string) {
	t.Helper()
	if !regexp.MustCompile(`(?m)^` + strings.ReplaceAll(pattern, " ", " +") + `$`).MatchString(output.String()) {
		t.Errorf("no line matches %q in:\n%s", pattern, output)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}
