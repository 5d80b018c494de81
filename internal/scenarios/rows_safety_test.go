package scenarios

import (
	"testing"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
)

var loadOfEachFormat = []loadable{parquetLoads, icebergLoads, deltaLoads}

func (g target) refuseRestore(columns, id, says string) {
	g.T.Helper()
	_, err := g.process(g.readOnly).Apply(ctx, g.declare(columns, restoring(id)))
	wantRefusal(g.T, err, evolution.RestoreConflict, says)
}

func TestEmptyTextIsABoundOfAnIcebergPartition(t *testing.T) {
	g := target{inMemory(t), icebergLoads}
	check := func() {
		t.Helper()
		for _, m := range (formatkit.Iceberg{Lake: g.Lake}).Manifests() {
			if s := m.Partitions()[0]; s.LowerBound == nil || s.UpperBound == nil {
				t.Errorf("%s has the summary %+v", m.FilePath(), s)
			}
		}
	}
	g.become(people)
	g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;1,Ann,;2,Bo,a"), "insert 2")
	check()
	g.load(g.fromCSV(rows.Upsert, "id", "id,name,dt;3,Cy,"), "insert 1")
	check()
	g.become("id string, name string, dt string")
	check()
}

func TestAnUndoDoublesNoKey(t *testing.T) {
	const renamed = "code string, name string, dt string"
	eachTarget(t, allLoads, func(t *testing.T, g target) {
		for _, c := range []struct {
			keys    string
			id      int
			refused bool
		}{{"id", 2, true}, {"id dt", 2, true}, {"", 9, true}, {"id", 9, false}} {
			g := target{g.kind.open(t), g.kind}
			g.become(people)
			g.load(g.fromCSV(rows.Replace, c.keys, "id,name,dt;1,a,x;2,b,x"), "insert 2")
			l := g.fromCSV(rows.Replace, c.keys, "id,name,dt;1,A,x")
			id := must(g.process(nil).ApplyLoad(ctx, l, must(g.compare(l)))).BackupID
			g.appendRow(c.id, "later", "x")
			g.become("code bigint, name string, dt string", rename("id", "code"))
			g.become(renamed)
			if c.refused {
				g.refuseRestore(renamed, id, "put some back")
				continue
			}
			g.become(renamed, restoring(id))
			g.wantStored("code name", `[["1","a"], ["2","b"], ["9","later"]]`)
		}
	})
}

func TestADropIsRestoredOnceALaterLoadIsUndone(t *testing.T) {
	const dropped = "id bigint, dt string"
	eachTarget(t, loadOfEachFormat, func(t *testing.T, g target) {
		g.become(people)
		g.load(g.fromCSV(rows.Upsert, "id", peopleBefore), "insert 3")
		g.become(dropped, drop("name"))
		ofDrop := g.Entry().Parameters[table.LastBackupParameter]
		ofLoad := g.load(g.fromCSV(rows.Upsert, "id", "id,dt;1,z"), "update 1")
		g.become(dropped, restoring(ofLoad))
		g.refuseRestore(dropped, g.Entry().Parameters[table.LastBackupParameter], "declare that sneeze_rows again")
		g.become(people, restoring(ofDrop))
		g.wantStored("id name dt", storedBefore)
	})
}

func TestAKilledUndoOfAParquetLoadIsFinished(t *testing.T) {
	for kills, killed := 0, true; killed; kills++ {
		g, l := strategyCases[2].seed(t, parquetLoads)
		undo := g.declare(people, restoring(g.load(l, strategyCases[2].counts)))
		hook, dead := faults.Crash(kills, true)
		_, err := g.process(hook).Apply(ctx, undo)
		if killed = dead(); killed {
			_, err = g.process(nil).Apply(ctx, undo)
		}
		g.Must(err)
		g.wantStored("id name dt", storedBefore)
	}
}

func TestTheBackupOfAKilledLoadIsFound(t *testing.T) {
	eachTarget(t, loadOfEachFormat, func(t *testing.T, g target) {
		found := 0
		for kills, killed := 0, true; killed; kills++ {
			g, l := strategyCases[1].seed(t, g.kind)
			hook, dead := faults.Crash(kills, true)
			_, _ = g.process(hook).ApplyLoad(ctx, l, must(g.compare(l)))
			killed = dead()
			p := must(g.process(g.readOnly).CompareRows(ctx, l))
			if p.Empty() != (p.BackupID != "") {
				t.Fatalf("after %d writes the plan is %+v", kills, p)
			}
			if !killed || !p.Empty() {
				continue
			}
			found++
			l.Prior.BackupID = p.BackupID
			for _, other := range []engine.Load{l, g.fromCSV(rows.Upsert, "id", "id,name,dt;3,Cy,b")} {
				if id := must(g.process(g.readOnly).CompareRows(ctx, other)).BackupID; id != "" {
					t.Errorf("%s is reported again", id)
				}
			}
			g.become(people, restoring(p.BackupID))
			g.wantStored("id name dt", storedBefore)
		}
		if found == 0 {
			t.Error("no kill came after the commit")
		}
	})
}

func TestMovedSourceFilesAreFollowed(t *testing.T) {
	eachTarget(t, loggedLoads, func(t *testing.T, g target) {
		move := func(from, to string) {
			g.putSource(to, "id int", `[[1]]`)
			g.Must(g.Store.Delete(ctx, must(g.Store.Stat(ctx, store.Join(g.Root, from)))))
		}
		settle := func(l engine.Load) {
			g.wantCounts(l, "")
			must(g.process(nil).RecordMoves(ctx, l))
			if p := must(g.process(g.readOnly).CompareRows(ctx, l)); !p.Empty() {
				t.Errorf("the next plan is %+v", p)
			}
		}
		g.become(people)
		g.putSource("raw/name=a/1.parquet", "id int", `[[1]]`)
		g.load(g.fromFolders(rows.Append, "", "raw/name=a"), "insert 1")
		settle(g.fromFolders(rows.Append, "", "raw"))
		move("raw/name=a/1.parquet", "new/name=a/1.parquet")
		l := g.fromFolders(rows.Append, "", "new")
		settle(l)
		move("new/name=a/1.parquet", "new/name=a/2.parquet")
		settle(l)
		g.putSource("new/name=a/copy.parquet", "id int", `[[1]]`)
		g.wantCounts(l, "insert 1")
		g.putSource("new/name=a/2.parquet", "id int", `[[1], [2]]`)
		g.Must(g.Store.Delete(ctx, must(g.Store.Stat(ctx, store.Join(g.Root, "new/name=a/copy.parquet")))))
		g.refuseLoad(l, evolution.SourceChanged, "2.parquet")
		g.wantStored("id", `[[1]]`)
	})
}

func TestLoadsWithOtherKeyColumnsConflict(t *testing.T) {
	g := target{inMemory(t), deltaLoads}
	g.become(people)
	p := g.process(g.readOnly)
	must(p.PlanLoad(ctx, g.fromCSV(rows.Upsert, "id dt", "id,name,dt;1,A,x"), nil))
	must(p.PlanLoad(ctx, g.fromCSV(rows.Upsert, "DT Id", "id,name,dt;2,B,x"), nil))
	_, err := p.PlanLoad(ctx, g.fromCSV(rows.Upsert, "name", "id,name,dt;1,C,x"), nil)
	wantRefusal(t, err, evolution.LoadsConflict, "key_columns differ")
}

func TestALoadLosesNothingThatItWasNotToldTo(t *testing.T) {
	eachTarget(t, loadOfEachFormat, func(t *testing.T, g target) {
		g.become(metaColumns + ", " + people)
		g.load(g.fromCSV(rows.Historize, "id", peopleBefore), "insert 3")
		for _, c := range strategyCases[1:4] {
			l := g.fromCSV(c.strategy, c.keys, peopleBefore)
			g.refuseLoad(l, evolution.InvalidSetting, "Set metadata = true")
			l.Metadata, l.Ignored = true, []string{"NAME"}
			g.refuseLoad(l, evolution.InvalidSetting, "name is in ignore_columns")
		}

		l := g.fromFolders(rows.Append, "id", "raw")
		g.putSource("raw/dt=a/1.parquet", people, `[[7,"x","a"], [8,"y",null]]`)
		g.wantCounts(l, "insert 2")
		keyless := g.fromFolders(rows.Append, "", "raw/dt=a")
		keyless.Prior.Spec = l.Spec
		_, err := g.compare(keyless)
		wantRefusal(t, err, evolution.InvalidSetting, "add them all again")
		g.putSource("raw/dt=a/2.parquet", people, `[[9,"z","b"]]`)
		g.refuseLoad(l, evolution.PartitionValue, "another value of dt")
	})
}
