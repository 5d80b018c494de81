package examples_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/tfcli"
)

func TestAccPoliciesPassTheirOwnTests(t *testing.T) {
	t.Parallel()
	const policies = "examples/atlantis/server/policy"
	tests := strings.Count(source(t, policies+"/sneeze_test.rego"), "\ntest_")
	shellAt(t, t.TempDir(), "terraform").with(policies).run(0, "conftest verify --no-color --policy .", fmt.Sprintf("%d tests, %[1]d passed", tests))
}

const wideTable = `provider "sneeze" { local_catalog = "./lake/catalog" }
resource "sneeze_table" "wide" {
  database = "sales"
  name     = "wide"
  location = "./lake/wide"
  columns  = [for i in range(500) : { name = "a_name_as_long_as_real_ones_${i}", type = "decimal(28,6)" }]
  backup { location = "./lake/backups" }
}
`

func TestAccWideChangeFitsOneComment(t *testing.T) {
	t.Parallel()
	const comment = 65536 // GitHub's limit, at which Atlantis splits its output.
	s := newShell(t).with("examples/atlantis/server")
	_, step, _ := strings.Cut(s.read("repos.yaml"), "command: ")
	step, _, _ = strings.Cut(strings.ReplaceAll(step, "/etc/atlantis/", ""), "\n")
	s.write("main.tf", tfcli.Requirements+wideTable)
	s.run(0, "terraform init && terraform apply")
	s.edit("main.tf", "decimal(28,6)", "decimal(18,2)")
	text := s.run(0, "PLANFILE=saved.tfplan\n"+step, "more lines: see changes", "values can be lost", "lake/backups", "Plan: 0 to add, 1 to change")
	t.Logf("the plan has %d characters, and the comment %d", len(s.read("plan.txt")), len(text))
	equal(t, "the comment fits", len(text) < comment, true)
	equal(t, "lines of changes", strings.Count(text, `+ "narrow `), 500)
	equal(t, "lines of the last apply", strings.Count(text, `"add `), 0)
}

// A team adopts a database, drops a column under review, and has second thoughts.
func TestAccAdoptDropAndRestore(t *testing.T) {
	t.Parallel()
	const tables, columnsBefore = 20, "id bigint, email string"
	s, lake, py := newShell(t), newCloud(t), readers.Python(t)
	for i := range tables {
		name := fmt.Sprintf("table_%02d", i)
		lake.crawl(name, columnsBefore, "1")
		lake.put("s3://lake/sales/"+name+"/dt=1/a.parquet", columnsBefore, `[[1, "ada@example.com"], [2, null]]`)
	}
	s.write("provider.tf", tfcli.Requirements+lake.providerFile())
	s.run(0, "terraform init")
	lake.resetCalls()
	s.follow("docs/guides/import.md", "A whole database")
	s.wantEmptyPlan()
	equal(t, "adopting wrote something", lake.written(), false)

	adopted := s.read("tables.tf")
	const backup = "\nbackup { location = \"s3://backups/sales\" }\n"
	const first = "s3://lake/sales/table_00"
	withoutEmail := strings.Replace(adopted, emailColumn.FindString(adopted), "", 1)
	s.write("tables.tf", inFirstTable(withoutEmail, backup+"evolution {\ndrop = [\"email\"]\nreader_grace = \"0s\"\n}"))
	review(s)
	equal(t, "the review wrote something", lake.written(), false)

	lake.put(first+"/dt=1/b.parquet", columnsBefore, `[[3, "cy@example.com"]]`) // It arrives while the plan waits.
	applied := s.run(0, "terraform apply saved.tfplan", "0 added, 1 changed, 0 destroyed")
	py = py.S3(lake.s3.URL)
	all := readers.Query{OrderBy: []string{"id"}}
	equal(t, "the rows after the drop", py.Read(t, "pyarrow", first+"/dt=1", all), [][]any{{int64(1)}, {int64(2)}, {int64(3)}})

	lake.put(first+"/dt=1/c.parquet", "id bigint", "[[4]]")
	id := lake.entry("table_00").Parameters[table.LastBackupParameter]
	s.says(applied, fmt.Sprintf("restore_from = %q", id))
	restoring := strings.Replace(adopted, unsetRestore.FindString(adopted), "", 1)
	s.write("tables.tf", inFirstTable(restoring, fmt.Sprintf("%sevolution { reader_grace = \"0s\" }\nrestore_from = %q", backup, id)))
	s.run(0, "terraform apply -auto-approve", "restore "+id)
	s.wantEmptyPlan()
	want := [][]any{{int64(1), "ada@example.com"}, {int64(2), nil}, {int64(3), "cy@example.com"}, {int64(4), nil}}
	equal(t, "the restored rows", py.Read(t, "pyarrow", first+"/dt=1", all), want)
	all.Filter = readers.Where("email", "is not null", "", "")
	equal(t, "the filtered rows", py.Read(t, "pyarrow", first+"/dt=1", all), [][]any{want[0], want[2]})
}

var (
	emailColumn  = regexp.MustCompile(`\{[^{}]*name += "email"[^{}]*\},`)
	unsetRestore = regexp.MustCompile(`restore_from += null`)
)

func inFirstTable(config, lines string) string {
	return strings.Replace(config, "\n}\n", "\n"+lines+"\n}\n", 1)
}

// review saves a plan, which the example's policy denies until its loss is approved.
func review(s *shell) {
	s.write("policy/sneeze.rego", source(s.t, "examples/atlantis/server/policy/sneeze.rego"))
	s.write("approvals.yaml", source(s.t, "examples/atlantis/server/approvals.yaml"))
	s.run(0, "terraform plan -out=saved.tfplan && terraform show -json saved.tfplan > plan.json",
		"drop email: string (all its values)", "Rewrites 1 of 1 file", "to s3://backups/sales")
	const conftest = "conftest test --no-color --policy policy --data approvals.yaml plan.json"
	s.run(1, conftest, `sales.table_00: "drop email: string" can lose values and is not approved`, "1 failure")
	s.edit("approvals.yaml", "approved: {}", `approved: { sales.table_00: ["drop email: string"] }`)
	s.run(0, conftest, "0 failures")
}
