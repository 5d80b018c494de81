package hudi_test

import (
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

const widenedOrders = "id bigint, ts bigint, amount decimal(28,6), code string | dt string"

// plainTable enters a Parquet table over a folder of the Hudi table's.
func (l lake) plainTable(name, folder string) table.Spec {
	s := l.Spec("id bigint", "")
	s.ID.Name, s.Table, s.Location = name, "sales."+name, store.Join(l.Location(), folder)
	l.Must(l.Catalog.CreateTable(ctx, table.NewEntry(s), nil))
	return s
}

func TestOnlyATableThatReadsItsFilesStopsAChange(t *testing.T) {
	l := newLake(t)
	l.Put(store.Join(l.Location(), "archive/a.parquet"), "id bigint", `[[9]]`)
	l.plainTable("archive", "archive")
	oneDay := l.plainTable("one_day", "dt=a")

	oneDay.Columns, oneDay.Policy.SharedWith = l.Fields("id bigint, rank int"), []string{"sales.orders"}
	l.wantRefused(oneDay, evolution.FormatMismatch, "hudi")
	l.wantRefused(l.spec(widenedOrders), evolution.SharedFiles, "sales.one_day")
	l.apply(l.spec(widenedOrders, func(s *table.Spec) { s.Policy.SharedWith = []string{"sales.one_day"} }))
}

func TestLakeFormationAndResourceLinks(t *testing.T) {
	l, glue := newLake(t), gluefake.Start(t)
	glue.CreateDatabase("sales")
	l.Catalog = glue.Catalog()
	l.apply(l.spec(orders))
	glue.RegisterLocation(l.Root)

	renamed := l.spec("id bigint, ts bigint, amount decimal(10,3), sku string | dt string", rename("code", "sku"))
	l.wantRefused(renamed, evolution.LakeFormation, "grants_checked_for")
	glue.SetAccess(gluefake.Access{NoSelect: true})
	l.wantRefused(l.spec(widenedOrders), evolution.LakeFormation, "SELECT on all columns")

	link := l.Entry()
	link.Foreign = catalog.ResourceLink
	_, refusals := table.FormatOf(link)
	l.wantRefusal(refusals.Err(), evolution.UnsupportedTable, "resource link")
}
