package provider_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

var projection = map[string]string{
	"projection.enabled": "true", "projection.dt.type": "enum", "projection.dt.values": "1,2",
	"storage.location.template": "s3://lake/orders/dt=${dt}",
}

func (w *workspace) project() {
	w.edit(func(e *catalog.Table) { maps.Copy(e.Parameters, projection) })
}

func (w *workspace) wantProjection() {
	w.t.Helper()
	for key, value := range projection {
		equal(w.t, key, w.entry().Parameters[key], value)
	}
}

func TestAnImportLeavesWhatIsNotDeclared(t *testing.T) {
	w := adoptable(t)
	w.project()
	w.adopt(orders("id bigint; note string", byDay)+importBlock(`id = "sales.orders"`), importedAsItIs)
	w.edit(func(e *catalog.Table) { e.Description = "Crawled" })
	w.plan(0)

	w.write(orders("rank int; id bigint; note string", byDay, evolve(), `parameters = { team = "sales" }`))
	w.wantChanges("add rank: int").says("leave only Terraform's state").omits(`"Crawled" -> null`)
	w.run(0, "apply saved")
	w.wantProjection()
	equal(t, "the description", w.entry().Description, "Crawled")
	equal(t, "the comment", w.entry().Storage.Columns[1].Comment, "Key")

	w.apply(orders("rank int; id bigint; note string", byDay, `description = "Ours"`))
	w.write(orders("rank int; id bigint; note string", byDay)).wantChanges("update description")
}

func TestGeneratedConfigWritesNothingAndCanRebuildTheTable(t *testing.T) {
	w := adoptable(t)
	w.project()
	w.put("orders/dt=2/old", "id int, note string", `[[2, "two"]]`)
	w.write(importBlock("provider = sneeze\nid = \"sales.orders\"")).run(0, "plan -generate-config-out=generated.tf").
		says("ROOT/orders/dt=2/old", `To have an apply repair them, set it to "repair"`)
	w.adopt(importBlock(`id = "sales.orders"`), importedAsItIs)

	w.edit(func(e *catalog.Table) { e.Description = "Theirs" })
	generated := string(must(os.ReadFile(w.cli.Dir + "/generated.tf"))(t))
	check(t, w.cli.Write("generated.tf", []byte(strings.Replace(generated, `"warn"`, `"repair"`, 1))))
	w.write("").wantChanges("update description", "repair id: widen int -> bigint")

	check(t, w.catalog.DeleteTable(t.Context(), id("orders")))
	w.run(0, "apply -auto-approve").says("sales.orders was deleted outside Terraform", "will not come back", "team")
	w.wantProjection()
}

func TestTheNightlyRunExitsWithTwo(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/a", "id int", "[[1]]")
	w.apply(orders("id int", evolve()))

	w.edit(func(e *catalog.Table) { e.Storage.Columns[0].Type = "bigint" })
	w.wantChanges("retype id: bigint -> int").says("changed outside Terraform", "No stored value is lost", "Rewrites 0 of 1 file")
	w.applySaved()
	w.wantColumns("id int")

	check(t, w.store.Delete(t.Context(), w.list("orders")[0]))
	w.plan(2).says("Data files of sales.orders have disappeared")
	w.unwritten(func() { w.applySaved() })

	w.edit(func(e *catalog.Table) {
		e.Storage.Columns = append(e.Storage.Columns, catalog.Column{Name: "theirs", Type: "array<int>"})
	})
	w.apply(orders("id int", evolve(`on_undeclared_column = "drift"`)))
	w.plan(2).says(`{ name = "theirs", type = "array<int>" },`)
	w.apply(orders("id int; theirs array<int>", evolve(`on_undeclared_column = "drift"`)))
	w.plan(0)
}

func TestAMissingDatabaseIsAWarningInEveryFormat(t *testing.T) {
	t.Parallel()
	var config string
	var want []string
	for _, format := range []string{table.Parquet, table.Iceberg, table.Delta} {
		config += strings.NewReplacer("orders", format, `"sales"`, `"no_`+format+`"`).Replace(orders("id int", fmt.Sprintf("format = %q", format)))
		want = append(want, "Database no_"+format+" does not exist yet")
	}
	glueLake(t).workspace().write(config).plan(2).says(want...).says("the apply may fail")
}

func TestTheSummaryComesFirst(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/dt=1/a", "id int, email string, note string", `[[1, "ada@example.com", "one"]]`)
	w.apply(orders("id int; email string; note string", byDay))
	o := w.write(orders("id string; note string", byDay, backup, `evolution { drop = ["email"] }`)).plan(2).says(
		"Warning: Plan for sales.orders: values can be lost (drop email)",
		"Can lose values: drop email: string (all its values) Rewrites 1 of 1 file",
		"Queries that read id fail for about 1 min.", "Afterwards, queries that name email fail.",
		"The apply takes about 3 min: 3 waits of 1 min (reader_grace), and a few seconds of copying, assuming 100 MiB and "+
			"100 files a second. Loses nothing:",
		`so it shows "email" -> "note". That is no rename`,
	)
	above, _, found := strings.Cut(o.Output, "~ columns")
	equal(t, "the drop is named above the diff of columns", found && strings.Contains(above, `+ "drop email: string"`), true)
}
