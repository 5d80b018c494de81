package hudi_test

import (
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func TestAnEarlyDateInSparksOldCalendarIsRefusedAtPlan(t *testing.T) {
	const stored = "id bigint, ts bigint, amount decimal(10,3), code string, born date, dt string"
	l := newLake(t)
	file := store.Join(l.Location(), "dt=a", "one_0-0-0_"+l.hudi().NextInstant()+".parquet")
	l.write("a", "one", stored, `1, 6, "2", "7", null`)
	l.Put(file, meta+stored, `[["", "", "key", "dt=a", "", 1, 6, "2", "7", -719164, "a"]]`,
		parquetkit.KeyValue("org.apache.spark.legacyDateTime", ""))
	l.apply(l.spec("id bigint, ts bigint, amount decimal(10,3), code string, born date | dt string"))
	l.wantRefused(l.spec("id bigint, ts bigint, amount decimal(10,3), code string, born string | dt string"),
		evolution.ValueDoesNotFit, "Spark's old calendar")
}
