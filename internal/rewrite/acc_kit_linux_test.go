package rewrite_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/tfcli"
	"terraform.local/sneeze/internal/testkit/tools"
)

func TestMain(m *testing.M) {
	tools.IsolateProcess()
	os.Exit(m.Run())
}

// build makes the provider, in the release that sparkkit's Cluster expects.
func build(t testing.TB) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "terraform-provider-sneeze")
	output, err := exec.Command("go", "build", "-ldflags=-s -w -X main.version=test", "-o", program, "../..").CombinedOutput()
	if err != nil {
		t.Fatalf("building the provider: %v\n%s", err, output)
	}
	return program
}

// cloud is a Glue server and the bucket "lake" of an S3 server.
type cloud struct {
	*lakekit.Lake
	glue *gluefake.Server
	s3   string
}

func newCloud(t testing.TB, s3 string) cloud {
	glue := gluefake.Start(t)
	glue.CreateDatabase("sales")
	return cloud{lakekit.On(t, store.NewS3(tools.S3(s3), 8), glue.Catalog(), "s3://lake"), glue, s3}
}

// user is a folder of configuration.
type user struct {
	tfcli.Workspace
	cloud
}

func (c cloud) user(provider string) user {
	u := user{tfcli.Workspace{Program: tools.Program(c.T, "terraform"), Dir: c.T.TempDir()}, c}
	u.Env = []string{"XDG_CACHE_HOME=" + c.T.TempDir()}
	c.Must(u.Write("versions.tf", []byte(tfcli.Requirements)))
	c.Must(u.Install(c.T.Context(), provider))
	return u
}

// configure declares the table with amount as decimal(28,6), and sends any rewrite to Spark as launcher says.
func (u user) configure(format, launcher string) {
	u.Must(u.Write("main.tf", fmt.Appendf(nil, `
provider "sneeze" {
  s3_use_path_style = true
  endpoints {
    glue = %q
    sts  = %[1]q
    s3   = %q
  }
  spark {
    above_bytes = 0
    %s
  }
}

resource "sneeze_table" "it" {
  database = "sales"
  name     = %q
  location = %q
  format   = %q
  columns  = [{ name = "id", type = "bigint" }, { name = "amount", type = "decimal(28,6)" }]
  evolution {
    max_rewrite_bytes  = 1
    reader_grace       = "0s"
    writers_paused_for = ["amount"]
  }
}
`, u.glue.URL, u.s3, launcher, u.ID.Name, u.Location(), format)))
}

func (u user) adopt() {
	u.Must(u.Write("import.tf", fmt.Appendf(nil, "import {\n  to = sneeze_table.it\n  id = %q\n}\n", u.ID.String())))
}

// apply expects an exit status, and these words.
func (u user) apply(exit int, texts ...string) {
	u.T.Helper()
	result, err := u.Run(u.T.Context(), "apply", "-auto-approve")
	if u.Must(err); result.Exit != exit {
		u.T.Fatalf("the apply ended with status %d:\n%s", result.Exit, result.Output)
	}
	for _, text := range texts {
		if !result.Says(text) {
			u.T.Fatalf("the apply does not say %q:\n%s", text, result.Output)
		}
	}
}

func (u user) wantEmptyPlan() {
	u.T.Helper()
	result, err := u.Run(u.T.Context(), "plan", "-detailed-exitcode")
	if u.Must(err); result.Exit != 0 {
		u.T.Fatalf("the next plan is not empty:\n%s", result.Output)
	}
}

// want compares two values as JSON.
func (c cloud) want(what string, got, want any) {
	c.T.Helper()
	a, _ := json.Marshal(got)
	if b, _ := json.Marshal(want); string(a) != string(b) {
		c.T.Fatalf("%s: got %s, want %s", what, a, b)
	}
}

// text is what a file holds so far.
func text(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
