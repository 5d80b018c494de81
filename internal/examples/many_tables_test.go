package examples_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestAccManyTables(t *testing.T) {
	t.Parallel()
	const folder = "examples/many-tables/"
	s, lake := newShell(t), newCloud(t)
	for _, pattern := range []string{"*/main.tf", "tables/*"} {
		for _, name := range must(fs.Glob(os.DirFS(root), folder+pattern))(t) {
			s.write(strings.TrimPrefix(name, folder), source(t, name))
		}
	}
	s.write("prod/provider.tf", lake.providerFile())
	s.follow(folder+"README.md", "Dev", "Prod")
	equal(t, "the comment in prod", lake.entry("orders").Storage.Columns[1].Comment, "In euros")

	s.edit("tables/customers.yaml", "renames:", "  - name: joined\n    type: date\nrenames:")
	s.run(0, "terraform -chdir=dev apply", "add joined: date", "0 added, 1 changed")
	s.run(0, "terraform -chdir=dev plan -detailed-exitcode")
	s.run(2, "terraform -chdir=prod plan -detailed-exitcode", "add joined: date", "0 to add, 1 to change")

	s.edit("tables/orders.yaml", "comment:", "coment:")
	s.edit("tables/orders.yaml", "partition_keys:", "partition_key:")
	s.write("tables/points.yml", "columns:\n  - name: y\n    type: int\n")
	s.write("tables/returns.yaml", "colums: []\nrenames:\n  - { form: a, to: b }\n")
	s.run(1, "terraform -chdir=dev plan", "orders.yaml has unknown keys: partition_key, coment.",
		"returns.yaml has unknown keys: colums, form.", "points.yml has a column whose name YAML does not read as text")
}
