package provider_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

var everyFormat = []string{table.Parquet, table.Iceberg, table.Delta, table.Hudi}

func named(config, name string) string {
	return strings.Replace(config, `name = "orders"`, fmt.Sprintf("name = %q", name), 1)
}

func inDatabase(config, expression string) string {
	return strings.Replace(config, `database = "sales"`, "database = "+expression, 1)
}

func located(config, expression string) string {
	return strings.Replace(config, `location = "ROOT/orders"`, "location = "+expression, 1)
}

// putHudi writes the timeline of a table with the columns id and dt.
func (l *lake) putHudi(folder string) {
	l.putBytes(folder+"/.hoodie/hoodie.properties", []byte("hoodie.table.name=orders\nhoodie.table.version=6\nhoodie.table.partition.fields=dt"))
	l.putBytes(folder+"/.hoodie/20240101000000000.commit", []byte(`{"extraMetadata":{"schema":"{\"type\":\"record\",\"name\":\"r\",\"fields\":[`+
		`{\"name\":\"id\",\"type\":\"long\"},{\"name\":\"dt\",\"type\":\"string\"}]}"}}`))
}

// used makes a table that other tools have added to, and returns its configuration.
func (w *workspace) used(format string) string {
	w.t.Helper()
	if format == table.Hudi {
		w.putHudi("orders")
	}
	config := orders("id bigint", fmt.Sprintf("format = %q", format), byDay)
	w.apply(config)
	w.edit(func(e *catalog.Table) {
		e.Owner, e.Description, e.Parameters["team"] = "crawler", "Found", "sales"
		if format == table.Parquet {
			e.Storage.Columns = append(e.Storage.Columns, catalog.Column{Name: "theirs", Type: "int", Comment: "Kept"})
		}
	})
	if format == table.Parquet || format == table.Hudi {
		w.addPartition("1")
		check(w.t, lakekit.AddIndex(w.t.Context(), w.catalog, id("orders")))
	}
	return config
}

// contents is all that the catalog has under a name, but for the name itself.
func (l *lake) contents(name catalog.ID) []any {
	l.t.Helper()
	ctx := l.t.Context()
	entry := must(l.catalog.Table(ctx, name))(l.t)
	entry.ID, entry.Version = catalog.ID{}, ""
	delete(entry.Parameters, table.FormerNamesParameter)
	return []any{entry, must(l.catalog.Partitions(ctx, name))(l.t), must(l.catalog.Indexes(ctx, name))(l.t)}
}

func (l *lake) wantTables(want ...string) {
	l.t.Helper()
	var got []string
	for _, entry := range must(l.catalog.Tables(l.t.Context(), id("")))(l.t) {
		got = append(got, entry.ID.Name)
	}
	equal(l.t, "the tables of sales", got, want)
}

// loseState returns a function that puts the state back as it is now, as if the applies between had been killed.
func (w *workspace) loseState() func() {
	path := w.cli.Dir + "/terraform.tfstate"
	saved := must(os.ReadFile(path))(w.t)
	return func() { check(w.t, os.WriteFile(path, saved, 0o600)) }
}

func TestANewNameCarriesEverythingOver(t *testing.T) {
	t.Parallel()
	for _, format := range everyFormat {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := glueLake(t).workspace()
			config := w.used(format)
			want, files := w.contents(id("orders")), w.list("")

			w.write(inDatabase(config, `"typo"`)).plan(2).says("0 to destroy", "Database typo does not exist")
			w.unwritten(func() { w.run(1, "apply saved").says("no such database", "Nothing was changed") })

			w.write(named(config, "purchases")).plan(2).says("update name: sales.orders -> sales.purchases", "0 to add, 1 to change, 0 to destroy")
			w.applySaved()
			w.wantTables("purchases")
			equal(t, "the new entry", w.contents(id("purchases")), want)
			equal(t, "the files", w.list(""), files)
			equal(t, "id", w.state()[address]["id"], any("sales.purchases"))
			entry := must(w.catalog.Table(t.Context(), id("purchases")))(t)
			equal(t, "the former names", table.FormerNames(entry), []catalog.ID{id("orders")})
		})
	}
}

func TestAKilledRenameIsFinishedByTheNextApply(t *testing.T) {
	t.Parallel()
	to := catalog.ID{Database: "archive", Name: "orders"}
	for _, format := range []string{table.Parquet, table.Iceberg} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			for n, killed := 1, true; killed; n++ {
				w := glueLake(t).workspace()
				w.glue.CreateDatabase(to.Database)
				config := inDatabase(w.used(format), `"archive"`)
				want, restore := w.contents(id("orders")), w.loseState()
				var mu sync.Mutex
				left := n
				w.glue.SetFault(func(c gluefake.Call) gluefake.Fault {
					mu.Lock()
					defer mu.Unlock()
					if left == 0 {
						return gluefake.Deny
					}
					if c.Writes {
						left--
					}
					killed = c.Operation != "DeleteTable" // After the last write, only the state is lost.
					return gluefake.None
				})
				must(w.write(config).cli.Run(t.Context(), "apply", "-auto-approve"))(t)
				w.glue.SetFault(nil)
				restore()

				w.run(0, "apply -auto-approve").says("0 added")
				w.wantTables()
				equal(t, "the new entry", w.contents(to), want)
				equal(t, "id", w.state()[address]["id"], any(to.String()))
			}
		})
	}
}

func TestARenameGoesWithOtherChanges(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	const registered = "backup {\nlocation = \"ROOT/backups\"\ntable = \"before\"\n}"
	w.put("orders/dt=1/a", "id int, a string, b string", `[[1, "x", "y"]]`)
	w.apply(orders("id int; a string; b string", byDay))
	w.apply(orders("id int; b string", byDay, registered, evolve(`drop = ["a"]`)))
	w.write(named(orders("id bigint", byDay, registered, evolve(`drop = ["b"]`)), "purchases"))
	w.wantChanges("update name: sales.orders -> sales.purchases", "widen id: int -> bigint", "drop b: string")
	w.applySaved()
	w.wantTables("before", "purchases")
	w.wantFile("orders/dt=1/a", "id bigint", "[[1]]")
}

func TestAMigrationThatIsKilledAfterARenameIsFinished(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	restore := w.loseState()
	w.denyS3(func(c s3fake.Call) bool { return c.Writes && c.Key == "orders/dt=1/a" })
	w.write(named(orders("id string; note string", byDay, evolve()), "purchases")).run(1, "apply -auto-approve")
	equal(t, "id after the failure", w.state()[address]["id"], any("sales.purchases"))
	w.s3.SetFault(nil)
	restore()
	w.plan(2).says(`"resume `, "0 to add")
	w.applySaved()
	w.wantTables("purchases")
	w.wantFile("orders/dt=1/a", "id string, note string", `[["1", "one"]]`)
}

func TestATableMovesToAnotherCatalog(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	w.used(table.Parquet)
	want, restore := w.contents(id("orders")), w.loseState()
	w.write(orders("id bigint; more int", byDay, `catalog_id = "2"`)).plan(1).says("the new catalog_id by itself")
	w.write(orders("id bigint", byDay, `catalog_id = "2"`)).wantChanges("update name: sales.orders -> 2:sales.orders", "retain theirs: int")
	w.applySaved()
	restore()
	w.plan(2).says("moved here from another catalog already")
	w.applySaved()
	w.wantTables()
	equal(t, "the new entry", w.contents(catalog.ID{Catalog: "2", Database: "sales", Name: "orders"}), want)
}

func TestRenamesThatAreRefused(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	config := orders("id bigint; note string", byDay)
	w.register("taken", nil)
	w.write(named(config, "taken")).plan(1).says("table_exists", "cannot be renamed to sales.taken")
	w.write(named(config, "purchases")).plan(1, "-replace="+address).says("without -replace")

	retyped := orders("id string; note string", byDay, evolve())
	w.denyS3(func(c s3fake.Call) bool { return c.Writes && c.Key == "orders/dt=1/a" })
	w.write(retyped).run(1, "apply -auto-approve")
	w.s3.SetFault(nil)
	w.write(named(retyped, "purchases")).plan(1).says("migration_open")
	w.apply(retyped)

	w.glue.RegisterLocation(w.root)
	w.write(named(retyped, "purchases")).plan(1).says("lake_formation", "grants_checked_for")
	w.apply(named(orders("id string; note string", byDay, evolve(`grants_checked_for = ["*"]`)), "purchases"))
	w.wantTables("purchases", "taken")
}
