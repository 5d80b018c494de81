package released_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/testkit/tfcli"
	"terraform.local/sneeze/internal/testkit/tools"
)

// workspace is one folder of configuration, which starts out on the release.
type workspace struct {
	t   *testing.T
	cli tfcli.Workspace
}

func newWorkspace(t *testing.T, provider string) workspace {
	t.Helper()
	w := workspace{t, tfcli.Workspace{Program: tools.Program(t, "terraform"), Dir: t.TempDir()}}
	needBuilds(t)
	check(t, w.cli.Write("provider.tf", []byte(tfcli.Requirements+provider)))
	w.use(release)
	return w
}

func (w workspace) use(b build) {
	w.t.Helper()
	w.run(0, "init", "-upgrade", "-plugin-dir="+b.mirror())
}

func (w workspace) run(exit int, subcommand string, args ...string) tfcli.Result {
	w.t.Helper()
	result, err := w.cli.Run(w.t.Context(), subcommand, args...)
	check(w.t, err)
	if result.Exit != exit {
		w.t.Fatalf("terraform %s exited with %d, want %d:\n%s", subcommand, result.Exit, exit, result.Output)
	}
	return result
}

func (w workspace) write(resources ...string) {
	w.t.Helper()
	check(w.t, w.cli.Write("main.tf", []byte(strings.Join(resources, "\n"))))
}

func (w workspace) apply() tfcli.Result {
	w.t.Helper()
	return w.run(0, "apply", "-auto-approve")
}

func (w workspace) wantEmptyPlan() {
	w.t.Helper()
	w.run(0, "plan", "-detailed-exitcode")
}

// lastBackups gives each resource's last_backup_id by its name.
func (w workspace) lastBackups() map[string]string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.cli.Dir, "terraform.tfstate"))
	check(w.t, err)
	var state struct {
		Resources []struct {
			Name      string `json:"name"`
			Instances []struct {
				Attributes struct {
					LastBackup string `json:"last_backup_id"`
				} `json:"attributes"`
			} `json:"instances"`
		} `json:"resources"`
	}
	check(w.t, json.Unmarshal(data, &state))
	ids := map[string]string{}
	for _, r := range state.Resources {
		ids[r.Name] = r.Instances[0].Attributes.LastBackup
	}
	return ids
}

// settings are the parts of a table's configuration that differ between applies.
type settings struct {
	columns   string // Such as "id bigint, note string".
	evolution string // Lines of the evolution block.
	backup    string // Lines of the backup block.
	other     string // Other lines of the resource.
}

// resource declares the table sales.<name> at <root>/<name>, partitioned by dt.
func (s settings) resource(name, format, root, backups string) string {
	var columns []string
	for column := range strings.SplitSeq(s.columns, ", ") {
		columnName, columnType, _ := strings.Cut(column, " ")
		columns = append(columns, fmt.Sprintf("{ name = %q, type = %q }", columnName, columnType))
	}
	return fmt.Sprintf(`resource "sneeze_table" %[1]q {
  database       = "sales"
  name           = %[1]q
  format         = %[2]q
  location       = "%[3]s/%[1]s"
  columns        = [%[4]s]
  partition_keys = [{ name = "dt", type = "string" }]
  backup {
    location = %[5]q
    %[8]s
  }
  evolution {
    reader_grace = "0s"
    %[6]s
  }
  %[7]s
}
`, name, format, root, strings.Join(columns, ", "), backups, s.evolution, s.other, s.backup)
}
