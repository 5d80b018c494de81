package provider_test

import (
	"errors"
	"regexp"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

func exactly(items ...string) knownvalue.Check {
	checks := make([]knownvalue.Check, len(items))
	for i, item := range items {
		checks[i] = knownvalue.StringExact(item)
	}
	return knownvalue.ListExact(checks)
}

func plans(action plancheck.ResourceActionType, destructive bool, changes ...string) resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{
		plancheck.ExpectResourceAction(address, action),
		plancheck.ExpectKnownValue(address, tfjsonpath.New("changes"), exactly(changes...)),
		plancheck.ExpectKnownValue(address, tfjsonpath.New("destructive"), knownvalue.Bool(destructive)),
	}}
}

// then runs checks that fail the test by themselves.
func then(do func()) resource.TestCheckFunc {
	return func(*terraform.State) error {
		do()
		return nil
	}
}

func TestLifeCycle(t *testing.T) {
	onBoth(t, func(t *testing.T, l *lake) {
		const file, update = "orders/dt=1/a.parquet", plancheck.ResourceActionUpdate
		l.put(file, "id int, name string, email string", `[[1, "Ada", "ada@example.com"]]`)
		rename := "rename {\nfrom = \"name\"\nto = \"customer\"\n}"
		l.steps(resource.TestStep{
			Config: orders("id int; name string; email string", byDay),
			ConfigPlanChecks: plans(plancheck.ResourceActionCreate, false,
				"create sales.orders", "add id: int", "add name: string", "add email: string"),
			Check: resource.ComposeTestCheckFunc(
				resource.TestCheckResourceAttr(address, "id", "sales.orders"), resource.TestCheckNoResourceAttr(address, "last_backup_id"),
				then(func() { equal(t, "partitions", len(l.partitions()), 1) })),
		}, resource.TestStep{
			ResourceName: address, ImportState: true, ImportStateVerify: true, ImportStateVerifyIgnore: []string{"changes"},
		}, resource.TestStep{
			Config: orders("id bigint; customer string; rank int", byDay, rename, evolve(), `fill { types = { INTEGER = "-1" } }`),
			ConfigPlanChecks: plans(update, false,
				"widen id: int -> bigint", "rename name -> customer", "add rank: int", "retain email: string"),
			Check: resource.ComposeTestCheckFunc(resource.TestCheckResourceAttr(address, "retained_columns.0", "email"), then(func() {
				l.wantFile(file, "id bigint, customer string, email string, rank int", `[[1, "Ada", "ada@example.com", -1]]`)
			})),
		}, resource.TestStep{
			Config:      orders("id bigint; customer string; rank int", byDay, evolve("auto_shrink = true")),
			ExpectError: regexp.MustCompile("backup_required"),
		}, resource.TestStep{
			Config:           orders("id bigint; customer string; rank int", byDay, evolve("auto_shrink = true"), backup),
			ConfigPlanChecks: plans(update, true, "drop email: string"),
			Check: resource.ComposeTestCheckFunc(
				resource.TestCheckResourceAttrSet(address, "last_backup_id"), resource.TestCheckResourceAttr(address, "retained_columns.#", "0"),
				then(func() { l.wantColumns("id bigint; customer string; rank int") })),
		})
		if _, err := l.catalog.Table(t.Context(), id("orders")); !errors.Is(err, catalog.ErrNotFound) {
			t.Errorf("after destroy, reading the table gives %v", err)
		}
		l.wantFile(file, "id bigint, customer string, rank int", `[[1, "Ada", -1]]`)
	})
}

func TestRespellingPlansNothing(t *testing.T) {
	t.Parallel()
	l := glueLake(t)
	l.steps(resource.TestStep{
		Config: orders("executionArn STRING; n INTEGER; s struct< a : long, B:decimal( 10, 2 ) >", `key_columns = ["executionArn"]`, evolve()),
		Check:  then(func() { l.wantColumns("executionarn string; n int; s struct<a:bigint,B:decimal(10,2)>") }),
	}, resource.TestStep{
		PlanOnly: true,
		Config: `resource "sneeze_table" "orders" {
			database    = "Sales"
			name        = "ORDERS"
			location    = "s3a://lake/orders/"
			format      = "parquet"
			key_columns = ["EXECUTIONARN"]
			columns = [
				{ name = "executionarn", type = "string" }, { name = "N", type = "int" },
				{ name = "s", type = "STRUCT<a:bigint,b:decimal(10,2)>" },
			]
			evolution { reader_grace = "0m" }
		}`,
	})
}

func TestOnlyWhatIsDeclaredIsManaged(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.apply(ordersWith(`columns = [{ name = "id", type = "int", comment = "Key" }, { name = "note", type = "string" }]`,
		`description = "First"`, `parameters = { team = "sales", tier = "gold", unset = null }`))
	w.edit(func(e *catalog.Table) {
		e.Owner, e.Parameters["crawled"], e.Parameters["unset"], e.Storage.Serde.Parameters = "crawler", "yes", "theirs", map[string]string{"k": "v"}
		e.Storage.Columns[0].Parameters, e.Storage.Columns[1].Comment = map[string]string{"pii": "no"}, "Theirs"
	})
	want := w.entry()
	wantEntry := func() {
		t.Helper()
		got := w.entry()
		want.Version = got.Version
		equal(t, "the entry", got, want)
	}

	w.write(ordersWith(`columns = [{ name = "id", type = "int", comment = "Key" }, { name = "note", type = "string" }]`,
		`description = "Second"`, `parameters = { team = "sales", tier = "gold", unset = null }`))
	w.wantChanges("update description").says("Only the catalog changes")
	w.applySaved()
	want.Description = "Second"
	wantEntry()

	w.write(orders("id int; note string", `parameters = { team = "sales" }`))
	w.wantChanges("update id: comment", "update description", "update parameter tier")
	w.applySaved()
	want.Description, want.Storage.Columns[0].Comment = "", ""
	delete(want.Parameters, "tier")
	wantEntry()
}

func TestVersionChangesWithTheSchemaOnly(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	const stream = `resource "terraform_data" "stream" { input = sneeze_table.orders.version_id }`
	wantStream := func(action string) {
		t.Helper()
		w.plan(2)
		equal(t, "the stream's action", w.saved()["terraform_data.stream"].Actions, []string{action})
		w.applySaved()
	}
	w.put("orders/a", "id int", "[[1]]")
	w.apply(orders("id int") + stream)
	w.edit(func(e *catalog.Table) { e.Parameters["crawled"] = "yes" })
	w.write(orders("id int", `description = "New"`) + stream)
	wantStream("no-op")
	w.write(orders("id int; note string", `description = "New"`) + stream)
	wantStream("update")
	equal(t, "version_id", w.state()[address]["version_id"], any(w.entry().Version))

	w.edit(func(e *catalog.Table) {
		e.Storage.Columns = append(e.Storage.Columns, catalog.Column{Name: "theirs", Type: "int"})
	})
	wantStream("update")
	equal(t, "retained_columns", w.state()[address]["retained_columns"], any([]any{"theirs"}))
}

func TestReplacementKeepsFilesAndPartitions(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/dt=1/a", "id int", "[[1]]")
	w.apply(orders("id int", byDay))
	files := w.list("orders")
	w.plan(2, "-replace="+address)
	w.run(0, "apply saved")

	w.write(orders("id int", byDay, `partition_discovery = "never"`)).plan(1, "-replace="+address).
		says("replacement_loses_partitions", "ROOT/orders/dt=1")
	equal(t, "partitions", len(w.partitions()), 1)
	equal(t, "the files", w.list("orders"), files)
}

func TestAutoShrinkRetainsAKeyColumn(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	w.put("orders/a", "id int, a int, b int", "[[1, 2, 3]]")
	w.apply(orders("id int; a int; b int"))
	w.write(orders("a int", `key_columns = ["id"]`, backup, evolve("auto_shrink = true"))).wantChanges("retain id: int", "drop b: int")
	w.applySaved()
	w.wantFile("orders/a", "id int, a int", "[[1, 2]]")
}

func TestOnlyAMissingTableLeavesTheState(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	w.glue.SetFault(func(c gluefake.Call) gluefake.Fault {
		if c.Operation == "GetPartitions" {
			return gluefake.NotFound
		}
		return gluefake.None
	})
	w.run(1, "apply -refresh-only -auto-approve").says("sales.orders is in the catalog")
	equal(t, "id", w.state()[address]["id"], any("sales.orders"))

	w.glue.SetFault(nil)
	check(t, w.catalog.DeleteTable(t.Context(), id("orders")))
	w.plan(2).says("1 to add")
}

func TestTriggersActOnce(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	w.put("orders/a", "id int", "[[1]]")
	w.apply(orders("id int", backup, evolve(`truncate = "one"`)))
	w.wantFile("orders/a", "id int", "[[1]]")

	w.write(orders("id int", backup, evolve(`truncate = "two"`)))
	w.wantChanges("truncate sales.orders").says("values can be lost", "every row is removed", "Takes 1 file")
	w.applySaved()
	equal(t, "files after truncate", len(w.list("orders")), 0)

	w.put("orders/b", "id int", "[[2]]")
	backupID, _ := w.state()[address]["last_backup_id"].(string)
	w.write(orders("id int", backup, evolve(`truncate = "two"`), `restore_from = "`+backupID+`"`))
	w.wantChanges("restore " + backupID)
	w.applySaved()
	w.wantFile("orders/a", "id int", "[[1]]")
	w.wantFile("orders/b", "id int", "[[2]]")
}
