package provider_test

import (
	"fmt"
	"testing"

	"terraform.local/sneeze/internal/table"
)

// declaring is a table whose columns are given in full.
func declaring(format, columns string, more ...string) string {
	return ordersWith(append(more, fmt.Sprintf("format = %q", format), "columns = ["+columns+"]")...)
}

func TestRequiredGoesBothWays(t *testing.T) {
	t.Parallel()
	for _, format := range []string{table.Iceberg, table.Delta} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			with := func(id, n any, more string, settings ...string) string {
				return declaring(format, fmt.Sprintf(`{name = "id", type = "int", required = %v}, {name = "n", type = "int", required = %v}%s`,
					id, n, more), settings...)
			}
			const added = `, {name = "more", type = "int", required = true}`
			g := localLake(t).logged(format)
			g.apply(with(true, "null", ""))
			g.Append(`[[1, null]]`, nil)
			g.write(with(true, true, "")).plan(1).says("n is required, and is null")
			g.write(with(true, false, added)).plan(1).says("more is")
			g.apply(with(false, false, "")).says("relax id: required -> optional")
			g.apply(with(true, false, added, "fill {\ncolumns = { more = 7 }\n}")).says("require id: optional -> required")
			g.wantRows(`[1,null,7]`)
			g.plan(0)
		})
	}
}

func TestIcebergsOwnFeaturesAreForIcebergAlone(t *testing.T) {
	t.Parallel()
	const columns, sorted = `{name = "id", type = "uuid", required = true}, {name = "at", type = "%s"}`, `sort_order = ["at desc", "id"]`
	g := localLake(t).logged(table.Iceberg)
	g.write(declaring(table.Parquet, fmt.Sprintf(columns, "timestamp"), sorted)).plan(1).
		says("only Iceberg has").says("only Iceberg and Delta keep").says("sort_order is Iceberg's")
	g.apply(declaring(table.Iceberg, fmt.Sprintf(columns, "timestamp"), sorted, `parameters = { format-version = 3 }`))
	g.apply(declaring(table.Iceberg, fmt.Sprintf(columns, "timestamptz"), sorted, evolve(`writers_paused_for = ["at"]`))).
		says("zone at: timestamp -> timestamptz")
	g.plan(0)
}

func TestALateNullIsRefusedUntilItsColumnIsRelaxed(t *testing.T) {
	t.Parallel()
	with := func(required bool) string {
		return declaring(table.Iceberg, fmt.Sprintf(`{name = "n", type = "int", required = %t}`, required))
	}
	g := localLake(t).logged(table.Iceberg)
	g.apply(with(true))
	g.Append(`[[null]]`, nil) // As a job would that loaded the table while the column was optional.
	g.plan(1).says("n is required, and is null")
	g.apply(with(false)).says("relax n")
	g.plan(0)
}

func TestOnlyAChangeToNoKeyColumnsRemovesTheIdentifierFields(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	const id, optionalID, noKeys = `{name = "id", type = "int"}`, `{name = "id", type = "int", required = false}`, "key_columns = []"
	owner := l.workspace()
	owner.apply(declaring(table.Iceberg, id, `key_columns = ["id"]`))

	other := l.workspace()
	other.apply(declaring(table.Iceberg, id, noKeys) + importBlock(`id = "sales.orders"`))
	other.write(declaring(table.Iceberg, optionalID, noKeys)).plan(1).says("then with key_columns = []")

	owner.write(declaring(table.Iceberg, optionalID, noKeys)).wantChanges("update key_columns", "relax id: required -> optional")
	owner.applySaved()
	owner.plan(0)
}
