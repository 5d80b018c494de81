package hudi_test

import (
	"fmt"
	"testing"

	"terraform.local/sneeze/internal/testkit/hudikit"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

const (
	meta         = hudikit.MetaColumns + ", "
	storedOrders = "id bigint, ts bigint, amount decimal(10,3), code string, dt string"
	orders       = "id bigint, ts bigint, amount decimal(10,3), code string | dt string"
)

// newLake has a registered table of version 6, with one row in each of two partitions, and these extra properties.
func newLake(t testing.TB, properties ...string) lake {
	l := lake{Lake: lakekit.New(t)}
	l.hudi().Create(append([]string{"hoodie.table.recordkey.fields=id", "hoodie.table.precombine.field=ts",
		"hoodie.table.partition.fields=dt"}, properties...)...)
	l.write("a", "one", storedOrders, `1, 5, "1234567.891", "7"`)
	l.write("b", "two", storedOrders, `2, 5, "-0.001", "x"`)
	l.apply(l.spec(orders))
	return l.withWriter()
}

func (l lake) hudi() hudikit.Table { return hudikit.Table{Lake: l.Lake} }

func (l lake) withWriter() lake {
	l.spark = hudikit.NewWriter(l.Lake)
	return l
}

func (l lake) writer() *hudikit.Writer { return l.spark.(*hudikit.Writer) }

// write commits a new version of a file group, with one row, as another writer.
func (l lake) write(dt, group, columns, row string) {
	l.T.Helper()
	l.Put(l.hudi().NewFile("dt="+dt, group), meta+columns, fmt.Sprintf(`[["", "", "key", "dt=%s", "", %s, %q]]`, dt, row, dt))
	l.hudi().Commit(l.Fields(columns))
}
