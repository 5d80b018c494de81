package provider_test

import (
	"testing"

	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

func TestAnUnknownNameIsPlannedAsAnUpdate(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	w.glue.CreateDatabase("archive")
	config := inDatabase(orders("id bigint; note string", byDay), "local.later")
	w.write(config+later(`"sales"`)).plan(2).says("0 to destroy", "Not known until apply: database", "name is new, and free")
	if planned := w.saved()[address]; planned.Unknown["destructive"] != nil || planned.After.Destructive {
		t.Errorf("got %+v, want a plan that is known to lose nothing", planned)
	}
	w.unwritten(func() { w.applySaved() })

	w.write(orders("id bigint; note string", byDay, "catalog_id = local.later") + later(`"`+gluefake.Account+`"`)).plan(2).says("0 to destroy")
	w.unwritten(func() { w.applySaved() })

	want := w.contents(id("orders"))
	w.write(config + later(`"archive"`)).plan(2)
	w.applySaved()
	moved := id("orders")
	moved.Database = "archive"
	equal(t, "the new entry", w.contents(moved), want)
}

func TestWhatUnknownValuesLeaveCertainIsRefusedAtPlan(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	const dropNote = `drop = ["note"]`
	untyped := `columns = [{ name = "id", type = local.later }]`
	for _, c := range []struct{ config, value, refusal string }{
		{located(orders("id bigint", byDay, evolve(dropNote)), "local.later"), `"ROOT/orders"`, "backup_required"},
		{inDatabase(orders("id bigint; note int", byDay, backup), "local.later"), `"sales"`, "value_does_not_convert"},
		{orders("id bigint; note int", byDay, backup, "description = local.later"), `"New"`, "value_does_not_convert"},
		{ordersWith(untyped, byDay, evolve("auto_shrink = true")), `"bigint"`, "backup_required"},
		{ordersWith("columns = local.later", byDay, evolve(`truncate = "1"`)), `[{ name = "id", type = "bigint" }]`, "backup_required"},
		{orders("id bigint; note string", evolve("work_location = local.later")), `"ROOT/work"`, "partition_keys_changed"},
		{named(located(orders("id bigint", byDay), "local.later"), "taken"), `"ROOT/orders"`, "table_exists"},
	} {
		if c.refusal == "table_exists" {
			w.register("taken", nil)
		}
		w.write(c.config + later(c.value)).plan(1).says(c.refusal)
	}
	other := w.workspace()
	other.write(located(orders("id bigint"), "local.later") + later(`"ROOT/other"`)).plan(1).says("table_exists")
}

func TestAnUnknownLocationDoesNotPutOffTheFormatsRefusal(t *testing.T) {
	t.Parallel()
	g := localLake(t).logged(table.Iceberg)
	g.apply(g.orders("id int"))
	g.Append(`[[1]]`, []string{"1"})
	g.write(located(g.orders("id string"), "local.later") + later(`"ROOT/orders"`)).plan(1).says("unsafe_writers")
}

func TestAPlanSaysWhichCheckAnUnknownValuePrevented(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	w.write(orders("id bigint", byDay, evolve("auto_shrink = true", "protect = local.later")) + later(`["note"]`))
	w.plan(2).says("Not known until apply: evolution.protect", "which other columns change").omits("can be lost")

	w.write(orders("id bigint", byDay, evolve(`drop = ["note"]`), "backup { location = local.later }") + later(`"ROOT/backups"`))
	w.plan(2).says("values can be lost", "drop note: string", "Not known until apply: backup.location", "whether a backup can be taken")
	equal(t, "destructive", w.saved()[address].After.Destructive, true)
	w.applySaved()
	w.wantColumns("id bigint")
}
