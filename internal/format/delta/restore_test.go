package delta_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

func TestRestoreAfterVacuum(t *testing.T) {
	eachMapping(t, func(_ *testing.T, l lake) {
		l.apply(l.spec("id bigint, n string, s struct<a:int,b:int> | dt string"))
		l.insert(`[[1,"x",{"a":1,"b":2}],[2,"5",null]]`, "a b")
		l.apply(l.spec("id bigint, n int, s struct<a:int> | dt string", drop("s.b"), nulling("n")))
		id := l.lastBackup()
		l.apply(l.spec("id string, n int, s struct<a:int> | dt string"))
		l.insert(`[["3",7,{"a":3}]]`, "c")
		l.vacuum()

		l.apply(l.spec("id string, n string, s struct<a:int,b:int> | dt string", restore(id)))
		l.wantRows(`["1","x",{"a":1,"b":2},"a b"]`, `["2","5",null,"a b"]`, `["3","7",{"a":3,"b":null},"c"]`)
	})
}

func TestARestoreKeepsWhatIsStillDroppedOut(t *testing.T) {
	eachMapping(t, func(_ *testing.T, l lake) {
		l.twoFiles()
		l.apply(l.spec("id bigint, amount decimal(10,3)", drop("note")))
		id := l.lastBackup()
		l.apply(l.spec("id bigint, amount decimal(10,3)", truncate("once")))
		l.apply(l.spec("id bigint, amount decimal(10,3)", restore(id)))
		l.apply(l.spec(oldColumns))
		l.wantRows(`[1,"1.125",null]`, `[2,"2.125",null]`)
	})
}

func TestARestoreNeverDoublesRows(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	l.apply(l.spec(oldColumns, truncate("once")))
	first := l.lastBackup()
	l.apply(l.spec(oldColumns, restore(first)))
	l.apply(l.spec(oldColumns, restore(l.lastBackup())))
	l.apply(l.spec(oldColumns, restore(first)))
	l.wantRows(rows(oldRow, 1, 2)...)

	l.apply(l.spec(oldColumns, restore(l.lastBackup())))
	l.compact(1, 2)
	l.wantRefused(l.spec(oldColumns, restore(first)), evolution.RestoreConflict, "s3://lake/orders/part-0.parquet")
}

func TestARestoreAfterDeltasOwnIsRefused(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	before := l.log().Metadata
	l.apply(l.spec(oldColumns, truncate("once")))
	id := l.lastBackup()
	l.commit(deltalog.Action{Metadata: &before})
	l.compact(1, 2)
	l.wantRefused(l.spec(oldColumns, restore(id)), evolution.RestoreConflict, "double rows")
}

func TestADamagedBackupIsRefused(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	s := l.spec(oldColumns, truncate("once"))
	l.apply(s)
	l.PutBytes(store.Join(table.BackupFolder(s.Backup.Location, l.ID, l.lastBackup()), "files/part-0.parquet"), []byte("PAR1"))
	l.wantRefused(l.spec(oldColumns, restore(l.lastBackup())), evolution.DamagedBackup, "part-0.parquet")
}

func TestBackupTableFollowsTheNewestBackup(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	named := func(s *table.Spec) { s.Backup.Table = "Orders_Backup" }
	l.apply(l.spec("id bigint, amount decimal(10,3)", drop("note"), named))
	l.apply(l.spec("id bigint", drop("amount"), named))
	entry, err := l.Catalog.Table(ctx, catalog.ID{Database: "sales", Name: "orders_backup"})
	l.Must(err)
	l.want("its columns", table.Fields(entry.Storage.Columns).Names(), []string{"id", "amount"})
	l.want("its rows", l.rowsAt(entry.Storage.Location), rows(droppedRow, 1, 2))
}

func TestBackupTableCanBeInAnotherDatabase(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	l.apply(l.spec(oldColumns, truncate("once"), func(s *table.Spec) { s.Backup.Table = "Archive.orders_before" }))
	entry, err := l.Catalog.Table(ctx, catalog.ID{Database: "archive", Name: "orders_before"})
	l.Must(err)
	l.want("its rows", l.rowsAt(entry.Storage.Location), rows(oldRow, 1, 2))
}

// hide gives the table's one file a deletion vector whose stored bytes are content.
func (l lake) hide(content string) {
	l.T.Helper()
	old := l.log().Files()[0]
	add, name := *old, ""
	add.Deletions, name = deltalog.DeletionVector{Offset: new(int32(1)), Cardinality: 1}.Renamed(uuid.New())
	l.PutBytes(store.Join(l.Location(), name), []byte(content))
	l.commit(deltalog.Action{Add: &add}, deltalog.Action{Remove: old.Removal(0)})
}

func (l lake) wantHidden(location, content string) {
	l.T.Helper()
	files := l.logAt(location).Files()
	l.want("the files", len(files), 1)
	url, err := files[0].Deletions.URL(location)
	l.Must(err)
	data, _, err := l.Store.Get(ctx, url, 100)
	l.Must(err)
	l.want("the deletions", string(data), content)
	l.want("the bounds are wide", strings.Contains(files[0].Stats, `"tightBounds":false`), true)
}

func TestDeletionVectorsFollowTheirRows(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("n int, note string"))
	l.redefine(features("deletionVectors"), nothing)
	l.insert(`[[1,"a"],[300,"b"],[3,"c"]]`)
	l.hide("first")
	l.wantRefused(l.spec("n tinyint, note string"), evolution.ValueDoesNotFit, "PURGE")

	_, err := l.process(beforeCommits(1, func(int) { l.hide("second") })).Apply(ctx, l.spec("n int", drop("note")))
	l.Must(err)
	l.wantHidden(l.Location(), "second")

	l.hide("third")
	l.apply(l.spec("n int, note string", restore(l.lastBackup())))
	l.wantHidden(l.Location(), "third")

	s := l.spec("n int, note string", truncate("once"))
	l.apply(s)
	l.vacuum()
	l.wantHidden(table.BackupFolder(s.Backup.Location, l.ID, l.lastBackup()), "third")
	l.apply(l.spec("n int, note string", restore(l.lastBackup())))
	l.wantHidden(l.Location(), "third")
}

func TestARestoreTrustsOnlyTruncatesThatTheLogLeadsTo(t *testing.T) {
	for name, bringBack := range map[string]func(l lake, before deltalog.Metadata){
		"by Delta's own RESTORE": func(l lake, before deltalog.Metadata) { l.commit(deltalog.Action{Metadata: &before}) },
		"by a restore whose backup has gone": func(l lake, _ deltalog.Metadata) {
			s := l.spec(oldColumns, restore(l.lastBackup()))
			l.apply(s)
			objects, err := l.Store.List(ctx, table.BackupFolder(s.Backup.Location, l.ID, l.lastBackup()))
			l.Must(err)
			for _, o := range objects {
				l.Must(l.Store.Delete(ctx, o))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			const narrowed = "id int, amount decimal(10,3), note string"
			l := newLake(t)
			l.twoFiles()
			l.apply(l.spec(narrowed))
			first := l.lastBackup()
			l.apply(l.spec(oldColumns))
			before := l.log().Metadata
			l.apply(l.spec(oldColumns, truncate("once")))
			bringBack(l, before)
			l.compact(1, 2)
			l.apply(l.spec(narrowed))
			l.wantRefused(l.spec(oldColumns, restore(first)), evolution.RestoreConflict, "double rows")
		})
	}
}
