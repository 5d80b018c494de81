package scenarios

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func TestARestoreBringsBackNulledNanoseconds(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	const columns, rows = "id int, at timestamp", `[[1, "2024-01-01 10:00:00.000000001"], [2, "2024-01-01 10:00:00.5"]]`
	l.Put(l.url("a.parquet"), columns, rows, parquetkit.TimestampUnit(arrow.Nanosecond))
	l.Apply(l.spec(columns, ""))
	l.want(rows)
	l.Apply(l.spec(columns, "", inMicroseconds, nulling("at")))
	l.want(`[[1, null], [2, "2024-01-01 10:00:00.5"]]`)
	l.Apply(l.spec(columns, "", restoreFrom(l.Entry().Parameters[table.LastBackupParameter])))
	l.want(rows)
}

func TestUndoingAnEditOfTheCatalogBesideJSONPartitionsNeedsABackup(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	l.Put(l.url("dt=1/a.parquet"), "id int", `[[1]]`)
	s := l.spec("id int", "dt string", noBackup)
	l.Apply(s)
	s.Applied = s.Columns
	l.edit(func(entry *catalog.Table) { entry.Storage.Columns[0].Type = "bigint" })
	plan, _, err := l.plan(s)
	if l.Must(err); plan.Destructive() {
		t.Fatalf("with Parquet alone, the plan %q is destructive", evolution.Lines(plan.Changes))
	}
	l.PutBytes(l.url("dt=2/a.json"), []byte(`{"id": 4294967296}`))
	l.registerAs("org.openx.data.jsonserde.JsonSerDe", l.url("dt=2"), "2")
	l.refuse(s, evolution.BackupRequired, "narrow id: bigint -> int")
}
