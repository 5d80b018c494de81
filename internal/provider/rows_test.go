package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/table"
)

const rowsAddress = "sneeze_rows.seed"

func declaredRows(name, strategy string, lines ...string) string {
	return fmt.Sprintf("resource \"sneeze_rows\" %q {\ntable = sneeze_table.orders.id\nstrategy = %q\nkey_columns = [\"id\"]\n%s\n%s\n}\n",
		name, strategy, backup, strings.Join(lines, "\n"))
}

func (w *workspace) wantRowChanges(want string) output {
	w.t.Helper()
	o := w.plan(2)
	equal(w.t, "changes", strings.Join(w.saved()[rowsAddress].After.Changes, ", "), want)
	return o
}

func TestRowsAreDeclaredRepairedAndUndone(t *testing.T) {
	eachFormat(t, localLake, func(g logged) {
		const columns = "id bigint; note string; tags array<double>"
		first := declaredRows("seed", "replace", `rows = [{ id = 9007199254740993, note = "a", tags = [0.1, 2], dt = "1" }, { ID = "2", dt = "1" }]`)
		g.write(g.orders(columns) + first).wantRowChanges("insert 2, update 0, delete 0, close 0")
		g.applySaved()
		g.wantRows(`[2,null,null,"1"]`, `[9007199254740993,"a",[0.1,2],"1"]`)

		g.Append(`[[3, "stored secret", null]]`, []string{"1"})
		g.wantRowChanges("insert 0, update 0, delete 1, close 0").says("removes 1").omits("stored secret")
		g.Append(`[[4, "after the plan", null]]`, []string{"1"})
		g.run(1, "apply saved").says("stale_plan").omits("inconsistent")
		g.wantRowChanges("insert 0, update 0, delete 2, close 0")
		g.applySaved().says("restore_from")

		second := declaredRows("seed", "replace", `rows = csvdecode("id,note,dt\n2,b,1\n")`)
		g.write(g.orders(columns) + second).wantRowChanges("insert 0, update 1, delete 1, close 0")
		g.applySaved()
		g.wantRows(`[2,"b",null,"1"]`)

		undone := g.orders(columns, fmt.Sprintf("restore_from = %q", g.state()[rowsAddress]["last_backup_id"]))
		g.write(undone + first).plan(2).says("The load is undone")
		g.applySaved()
		g.apply(undone).says("keeps the rows")
		g.wantRows(`[2,null,null,"1"]`, `[9007199254740993,"a",[0.1,2],"1"]`)
	})
}

func TestATableFollowsItsSourcesAndIsLoadedInOneApply(t *testing.T) {
	t.Parallel()
	g := glueLake(t).logged(table.Delta)
	config := func(settings ...string) string {
		return `data "sneeze_dataset" "raw" { locations = ["ROOT/raw"] }` + "\n" +
			ordersWith(`format = "delta"`, "columns = data.sneeze_dataset.raw.columns", backup, evolve(settings...)) +
			declaredRows("seed", "upsert", "sources = data.sneeze_dataset.raw.locations", evolve())
	}
	g.put("raw/1.parquet", "id int, note string", `[[1, "a"]]`)
	g.apply(config())
	g.put("raw/2.parquet", "id bigint, city string", `[[5000000000, "Oslo"]]`)
	g.wantChanges("widen id: int -> bigint", "add city: string").says("compared and counted after that")
	g.applySaved()
	g.wantRows(`[1,"a",null]`, `[5000000000,null,"Oslo"]`)

	for _, token := range []string{"once", "again"} { // The second load has the same lines as the first.
		g.write(config(fmt.Sprintf("truncate = %q", token))).plan(2)
		g.applySaved()
		g.wantRows(`[1,"a",null]`, `[5000000000,null,"Oslo"]`)
	}
}

func TestRowsAreRefusedAtPlan(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	plain, one := orders("id int; note string"), declaredRows("seed", "upsert", `rows = [{ id = 1 }]`)
	for config, want := range map[string]string{
		declaredRows("seed", "upsert", `rows = [{ id = 1 }, { id = "01" }]`): "row 2 repeats row 1",
		declaredRows("seed", "upsert", `rows = { a = { id = 1 } }`):          "must be a list of objects",
		declaredRows("seed", "upsert"):                                       "one (and only one)",
		declaredRows("seed", "replace", `rows = []`):                         "allow_empty",
		one + declaredRows("other", "upsert", `rows = [{ id = "01" }]`):      "both declare the same keys",
		one + declaredRows("other", "replace", `rows = [{ id = 2 }]`):        "decides on every row",
	} {
		w.write(plain + config).plan(1).says(want)
	}
	late := "resource \"terraform_data\" \"late\" { input = 2 }\n" + declaredRows("other", "upsert", `rows = [{ id = terraform_data.late.output }]`)
	w.write(plain + one + late).plan(2)
	w.applySaved()
	equal(t, "the number of files", len(w.list("orders")), 1)

	w.write(strings.Replace(one, "sneeze_table.orders.id", `"sales.mistyped"`, 1) + plain).plan(2).says("does not exist yet")
	w.run(1, "apply saved").says("sales.mistyped is not in the catalog")
}
