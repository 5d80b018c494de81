package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// Each case is a resource of its own, so that one run of validate tries them all.
func TestInvalidConfiguration(t *testing.T) {
	t.Parallel()
	const valid = `columns = [{ name = "id", type = "int" }]` + "\n"
	cases := map[string]string{
		`columns = []`:     "at least one column",
		`columns = [null]`: "Null List Value",
		`columns = [{ name = "a", type = "intt" }]`:                                     "Invalid type (invalid_setting)",
		`columns = [{ name = "a ", type = "int" }]`:                                     "starts or ends with a space",
		`columns = [{ name = "a", type = "int" }, { name = "A", type = "int" }]`:        "ambiguous_name",
		`columns = [{ name = "a", type = "int", comment = "two\nlines" }]`:              "has a line break",
		fmt.Sprintf(`columns = [{ name = "%0256d", type = "int" }]`, 0):                 "has 256 characters, and Glue allows 255",
		valid + fmt.Sprintf(`description = "%02049d"`, 0):                               "has 2049 characters, and Glue allows 2048",
		valid + `format = "orc"`:                                                        `must be one of: ["parquet" "iceberg" "delta" "hudi"]`,
		valid + `partitioning = ["day(ts)"]`:                                            "holds Iceberg's transforms",
		valid + `parameters = { "sneeze.migration" = "x" }`:                             "keeps for its own records",
		valid + `key_columns = ["a..b"]`:                                                "Invalid path",
		valid + `evolution { auto_shrnk = true }`:                                       `"auto_shrnk" is not expected here`,
		valid + `evolution { reader_grace = "5" }`:                                      "write a number and a unit",
		valid + `evolution { drop = ["ID"] }`:                                           "both declared in columns and named in drop",
		valid + `fill { columns = { id = "x" } }`:                                       "The fill for id is not",
		valid + `fill { types = { intt = "1" } }`:                                       "Invalid type",
		valid + `backup {}`:                                                             `"backup.location" must be specified`,
		valid + `backup { location = "gs://bucket" }`:                                   "gs:// locations are not supported",
		valid + `timeouts { update = "soon" }`:                                          "Time Duration",
		valid + "description = timestamp()\nevolution { null_on_cast_error = [\"x\"] }": "unknown_path",
	}
	var config strings.Builder
	wanted := map[string]string{}
	for lines, want := range cases {
		name := fmt.Sprintf(`"sneeze_table" "case%d"`, len(wanted))
		config.WriteString(strings.Replace(ordersWith(lines), `"sneeze_table" "orders"`, name, 1))
		wanted[name] = want
	}
	w := localLake(t).workspace()
	o := w.write(config.String()).run(1, "validate")
	for name, want := range wanted {
		about := output{w: w}
		for diagnostic := range strings.SplitSeq(o.Output, "\nError: ") {
			if strings.Contains(diagnostic, name) {
				about.Output += diagnostic
			}
		}
		about.says(want)
	}
}

func TestRefusedPlansWriteNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, l *lake) {
		w := l.workspace()
		w.put("orders/dt=1/a", "id bigint, note string", `[[1, "x"], [4000000123, "y"]]`)
		w.write(orders("id int; note string", byDay)).plan(1).says("create_would_narrow", "Declare it as bigint first")
		w.apply(orders("id bigint; note string", byDay))

		w.write(orders("note string; extra int", `key_columns = ["id"]`, evolve("auto_expand = false", `drop = ["id"]`)))
		w.unwritten(func() {
			w.run(1, "apply -auto-approve").says(
				"Cannot update sales.orders (backup_required)", "(key_column)", "(partition_keys_changed)", "(expand_disabled)",
				"auto_expand = false") // The line that the diagnostic points at.
		})
		w.write(orders("id int; note string", byDay, backup)).plan(1).
			says("value_does_not_convert", "ROOT/orders/dt=1/a").omits("4000000123")
		w.write(orders("id bigint; note string", `partition_keys = [{ name = "dt", type = "date" }]`)).plan(1).says("partition_value")
		w.write(orders("id bigint; note string", byDay, `format = "hudi"`)).plan(1).says("format_mismatch")
		w.write(orders("id bigint; note string", byDay, `format = "delta"`)).plan(1).says("unsafe_writers", "backup_required")
		w.write(orders("id bigint; note binary", byDay, evolve("max_rewrite_bytes = 10"))).plan(1).says("rewrite_too_large")
	})
}

func TestCreateRefusesATableThatExists(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.register("orders", nil)
	w.write(orders("id bigint")).plan(1).says("table_exists", `id = "sales.orders"`)
}

func TestFailedCreateSavesNoState(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/dt=1/a", "id int", "[[1]]")
	w.denyGlue(func(c gluefake.Call) bool { return c.Operation == "BatchCreatePartition" })
	w.write(orders("id int", byDay)+`resource "terraform_data" "other" {}`).run(1, "apply -auto-approve").says("Cannot create sales.orders")
	if state, saved := w.state()[address]; saved {
		t.Fatalf("the state has %v", state)
	}
	w.glue.SetFault(nil)
	w.plan(2).says("1 to add, 0 to change, 0 to destroy")
	w.applySaved()
	equal(t, "partitions", len(w.partitions()), 1)
}

func TestFailedUpdateIsResumed(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/dt=1/a", "id int", "[[1]]")
	w.apply(orders("id int", byDay))
	before := w.state()[address]
	w.denyS3(func(c s3fake.Call) bool { return c.Writes && c.Key == "orders/dt=1/a" })
	w.write(orders("id bigint", byDay, evolve())).run(1, "apply -auto-approve").says("Cannot update sales.orders")
	equal(t, "the state", w.state()[address], before)
	w.s3.SetFault(nil)

	w.plan(2, "-refresh-only")
	w.plan(1, "-destroy").says("migration_open")
	w.plan(1, "-replace="+address).says("migration_open")
	w.plan(2).says(`"resume `, "past its point of no return")
	equal(t, "version_id is unknown", w.saved()[address].Unknown["version_id"], any(true))
	w.applySaved()
	w.wantFile("orders/dt=1/a", "id bigint", "[[1]]")
	equal(t, "files", len(w.list("orders")), 1)
}

func TestTimeout(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	w.put("orders/a", "id int", "[[1]]")
	w.apply(orders("id int"))
	w.write(orders("id bigint", `evolution { reader_grace = "1h" }`, `timeouts { update = "300ms" }`)).
		run(1, "apply -auto-approve").says("timeouts block")
}

func TestStalePlanIsRefused(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.apply(orders("id int; note string"))
	w.write(orders("id int", backup, evolve("auto_shrink = true"))).wantChanges("drop note: string")
	w.edit(func(e *catalog.Table) {
		e.Storage.Columns = append(e.Storage.Columns, catalog.Column{Name: "theirs", Type: "int"})
	})
	w.unwritten(func() { w.run(1, "apply saved").says("stale_plan") })
}

func (l *lake) denyGlue(denied func(gluefake.Call) bool) {
	l.glue.SetFault(func(c gluefake.Call) gluefake.Fault {
		if denied(c) {
			return gluefake.Deny
		}
		return gluefake.None
	})
}

func (l *lake) denyS3(denied func(s3fake.Call) bool) {
	l.s3.SetFault(func(c s3fake.Call) s3fake.Fault {
		if denied(c) {
			return s3fake.Deny
		}
		return s3fake.None
	})
}

func TestStatisticsThatCannotBeRemovedAreOnlyReported(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	w.denyGlue(func(c gluefake.Call) bool { return strings.Contains(c.Operation, "ColumnStatistics") })
	w.apply(orders("id string; note string", byDay, evolve())).says("may still have old statistics")
	w.plan(0)
}
