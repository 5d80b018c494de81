package glue_test

import (
	"errors"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

func TestOnlyGetTableReportsLakeFormation(t *testing.T) {
	server, c, _ := start(t)
	server.RegisterLocation("s3://lake")
	read, err := c.Table(t.Context(), orders)
	must(t, err)
	want(t, "registered, as read", read.LakeFormation, true)
	listed, err := c.Tables(t.Context(), orders)
	must(t, err)
	want(t, "registered, as listed", listed[0].LakeFormation, false)
}

func TestMissingGrantsAreDenials(t *testing.T) {
	server, c, table := start(t)
	partitions, _ := days("s3://lake/a", 1)
	moved, _ := days("s3://lake/b", 1)
	must(t, c.CreatePartitions(t.Context(), orders, partitions))
	server.RegisterLocation("s3://lake")

	server.SetAccess(gluefake.Access{NoDataLocationAccess: true})
	must(t, c.UpdatePartitions(t.Context(), orders, partitions))
	want(t, "moving a partition is denied", errors.Is(c.UpdatePartitions(t.Context(), orders, moved), catalog.ErrDenied), true)
	table.Storage.Location = "s3://lake/b"
	want(t, "moving the table is denied", errors.Is(c.UpdateTable(t.Context(), table, true), catalog.ErrDenied), true)

	server.SetAccess(gluefake.Access{HiddenColumns: []string{"n"}})
	filtered, err := c.Table(t.Context(), orders)
	must(t, err)
	want(t, "the columns shown", filtered.Storage.Columns, []catalog.Column{{Name: "id", Type: "bigint"}})
	want(t, "writing them back is denied", errors.Is(c.UpdateTable(t.Context(), filtered, true), catalog.ErrDenied), true)

	server.SetAccess(gluefake.Access{NoPartitionWrites: true})
	must(t, c.UpdateTable(t.Context(), table, true))
	want(t, "writing a partition is denied", errors.Is(c.UpdatePartitions(t.Context(), orders, partitions), catalog.ErrDenied), true)
}

func TestIndexesOfATableInALinkedDatabase(t *testing.T) {
	server, c, table := start(t)
	server.LinkDatabase("linked", "theirs")
	table.ID.Database = "linked"
	indexes := []catalog.Index{{Name: "by_day", Keys: []string{"day"}}}
	must(t, c.CreateTable(t.Context(), table, indexes))
	got, err := c.Indexes(t.Context(), table.ID)
	must(t, err)
	want(t, "indexes", got, indexes)

	_, err = c.Indexes(t.Context(), catalog.ID{Database: "linked", Name: "absent"})
	want(t, "a missing table is not found", errors.Is(err, catalog.ErrNotFound), true)
}

func TestDatabasesNameTheTargetsOfLinks(t *testing.T) {
	server, c, _ := start(t)
	server.LinkDatabase("linked", "theirs")
	got, err := c.Databases(t.Context(), "")
	must(t, err)
	want(t, "databases", got, []catalog.Database{
		{Name: "linked", Target: catalog.ID{Catalog: gluefake.OwnerAccount, Database: "theirs"}},
		{Name: "sales"},
	})
}
