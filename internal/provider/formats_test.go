package provider_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// logged is a workspace whose table is of a format that has a log. The formats' own packages test what happens to
// their files, and these tests what Terraform adds.
type logged struct {
	*workspace
	formatkit.Table
	format string
}

func (l *lake) logged(format string) logged {
	return logged{l.workspace(), formatkit.Of(lakekit.On(l.t, l.store, l.catalog, l.root), format), format}
}

const idIsPaused = `writers_paused_for = ["id"]`

func (g logged) orders(columns string, more ...string) string {
	return orders(columns, append(more, fmt.Sprintf("format = %q", g.format), byDay, backup)...)
}

func (g logged) wantRows(want ...string) {
	g.t.Helper()
	var got []string
	for _, row := range g.Rows() {
		got = append(got, string(must(json.Marshal(row))(g.t)))
	}
	slices.Sort(got)
	equal(g.t, "the rows", got, want)
}

func eachFormat(t *testing.T, open func(*testing.T) *lake, test func(logged)) {
	t.Parallel()
	for _, format := range []string{table.Iceberg, table.Delta} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			test(open(t).logged(format))
		})
	}
}

func TestOtherFormatsAreChangedAndRestored(t *testing.T) {
	eachFormat(t, localLake, func(g logged) {
		const rename, fill = "rename {\nfrom = \"zip\"\nto = \"postcode\"\n}", `fill { columns = { rank = "7" } }`
		g.apply(g.orders("id int; zip string; email string"))
		g.Append(`[[1, "0150", "ann@example.com"]]`, []string{"1"})

		g.write(g.orders("id string; postcode string; rank int", rename, fill, evolve(`drop = ["email"]`, idIsPaused)))
		g.wantChanges("widen id: int -> string", "rename zip -> postcode", "add rank: int", "drop email: string").says("Rewrites 1 of 1 file")
		g.applySaved()
		g.wantRows(`["1","0150","1",7]`)

		restore := fmt.Sprintf("restore_from = %q", g.state()[address]["last_backup_id"])
		g.write(g.orders("id string; postcode string; rank int; email string", rename, fill, restore)).plan(2)
		g.applySaved()
		g.wantRows(`["1","0150","1",7,"ann@example.com"]`)
	})
}

func TestOtherFormatsAreImportedAndKeptInStep(t *testing.T) {
	eachFormat(t, glueLake, func(g logged) {
		config := g.orders("id bigint", `description = "Ours"`, `parameters = { team = "sales" }`, evolve(idIsPaused))
		g.apply(config)
		g.Append(`[[1]]`, []string{"1"})
		g.plan(0, "-refresh-only")

		other := g.lake.workspace()
		other.write(importBlock("provider = sneeze\nid = \"sales.orders\"")).run(0, "plan -generate-config-out=generated.tf")
		other.adopt(importBlock(`id = "sales.orders"`), importedAsItIs)
		equal(g.t, "the format", other.state()[address]["format"], any(g.format))

		other = g.lake.workspace()
		other.apply(g.orders("id string", `description = "Theirs"`, evolve(idIsPaused)) + importBlock(`id = "sales.orders"`))
		g.plan(2, "-refresh-only")
		g.wantChanges("narrow id: string -> bigint", "update description")
		g.applySaved()
		g.wantRows(`[1,"1"]`)

		g.write(strings.Replace(config, `name = "orders"`, `name = "renamed"`, 1)).plan(2).says("update name: sales.orders -> sales.renamed")
		g.applySaved()
		renamed := lakekit.On(g.t, g.store, g.catalog, g.root)
		if g.format == table.Iceberg { // Delta is found by its location.
			renamed.ID = id("renamed")
		}
		g.Table = formatkit.Of(renamed, g.format)
		g.wantRows(`[1,"1"]`)
	})
}

func TestIcebergsPartitioningIsDeclaredAndEvolved(t *testing.T) {
	t.Parallel()
	g := localLake(t).logged(table.Iceberg)
	g.apply(g.orders("id bigint; at timestamp", `partitioning = ["day(at)"]`))
	g.write(g.orders("id bigint; at timestamp", `partitioning = ["hours(at)", "bucket(4, id)"]`, `key_columns = ["id"]`))
	g.wantChanges("update partitioning", "update key_columns")
	g.applySaved()
	g.write(orders("id bigint; at timestamp; dt string", `format = "iceberg"`, `partitioning = ["hours(at)"]`))
	g.wantChanges("update partitioning") // The partition key has become a column like any other.
	g.applySaved()
}

func TestACreationShowsWhatItDoesToAStoredTable(t *testing.T) {
	eachFormat(t, localLake, func(g logged) {
		g.apply(g.orders("id int; theirs string"))
		g.Append(`[[1, "kept"]]`, []string{"1"})
		g.run(0, "destroy -auto-approve")
		g.write(g.orders("id bigint; rank int"))
		g.wantChanges("create sales.orders", "add id: bigint", "add rank: int", "widen id: int -> bigint", "retain theirs: string").
			says("add rank: int widen id: int -> bigint retain theirs: string")
		g.applySaved()
		g.wantRows(`[1,"kept","1",null]`)
	})
}

func TestADottedBackupTableIsInThatDatabase(t *testing.T) {
	t.Parallel()
	for _, format := range []string{table.Parquet, table.Iceberg, table.Delta} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := glueLake(t).workspace()
			w.glue.CreateDatabase("archive")
			const registered = "backup {\nlocation = \"ROOT/backups\"\ntable = \"Archive.before\"\n}"
			kind := fmt.Sprintf("format = %q", format)
			w.apply(orders("id int; note string", kind, byDay))
			if format == table.Parquet {
				w.put("orders/dt=1/a", "id int, note string", `[[1, "one"]]`)
				w.addPartition("1")
			} else {
				w.logged(format).Append(`[[1, "one"]]`, []string{"1"})
			}
			w.apply(orders("id int", kind, byDay, registered, evolve(`drop = ["note"]`)))
			w.wantTables("orders")
			copied := must(w.catalog.Table(t.Context(), catalog.ID{Database: "archive", Name: "before"}))(t)
			equal(t, "the copy has note", table.Fields(copied.Storage.Columns).Index("note") >= 0, true)
		})
	}
}

func TestAParquetTableIsConvertedAndGoesBack(t *testing.T) {
	eachFormat(t, glueLake, func(g logged) {
		const columns = "id bigint; note string"
		plain := orders(columns, byDay)
		g.put("orders/dt=1/a", "id bigint, note string", `[[1, "a"]]`)
		g.apply(plain)
		g.put("orders/dt=1/b", "id int", `[[2]]`)

		g.write(g.orders(columns, evolve("writers_moved = true")))
		g.wantChanges("repair id: widen int -> bigint", "convert sales.orders: parquet -> "+g.format).says("Rewrites 1 of 2 files")
		g.applySaved()
		g.wantRows(`[1,"a","1"]`, `[2,null,"1"]`)

		g.write(plain).wantChanges("convert sales.orders: " + g.format + " -> parquet")
		g.applySaved()
		equal(g.t, "the partitions", len(g.partitions()), 1)
	})
}
