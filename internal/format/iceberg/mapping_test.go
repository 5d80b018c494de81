package iceberg

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// addFile commits a file that has no field ids, with metrics for the ids that are given.
func (w *world) addFile(columns, rows string, measured ...int) {
	data := must(parquetkit.Encode(columns, rows))
	_, decoded, err := parquetkit.Decode(data)
	w.check(err)
	sizes := map[int]int64{}
	for _, id := range measured {
		sizes[id] = 1
	}
	w.commitFiles(nil, w.file(ice.EntryContentData, data, len(decoded)).ColumnSizes(sizes))
}

// mappedWorld is an empty table with a name mapping of its columns.
func mappedWorld(t *testing.T, columns string) *world {
	w := newWorld(t, columns)
	w.setProperty(mappingProperty, string(encode(pointNames(nil, w.metadata().schema.Fields))))
	return w
}

func TestARewriteKeepsColumnsThatTheMappingSpellsInAnotherCase(t *testing.T) {
	for to, want := range map[string]string{
		"orderid int, n int, s struct<zip:int>":    `[[7,1,{"zip":2}]]`,
		"orderid int, n string, s struct<zip:int>": `[[7,"1",{"zip":2}]]`,
		"orderid string, n int, s struct<zip:int>": `[["7",1,{"zip":2}]]`,
	} {
		w := mappedWorld(t, "orderid int, n int, s struct<zip:int>")
		w.addFile("OrderId int, n int, S struct<Zip:int>", `[[7,1,{"zip":2}]]`)
		w.become(to)
		w.wantRows(want)
	}
}

func TestARewriteIsRefusedIfTheMappingLacksAField(t *testing.T) {
	w := mappedWorld(t, "n int, s struct<a:int>")
	w.addFile("n int, extra int, s struct<a:int,b:int>", `[[1,2,{"a":3,"b":4}]]`)
	w.spec.Columns = cols("n string, s struct<a:int>")
	w.wantRefused(evolution.UnsupportedTable, "holds extra")
	w.wantRefused(evolution.UnsupportedTable, "holds s.b")
	w.spec.Columns = cols("n int, s struct<a:int>, extra decimal(9,2)")
	w.wantRefused(evolution.IncompatibleType, "already holds extra as int")
	w.become("n string, s struct<a:int,b:int>, extra bigint")
	w.wantRows(`[["1",{"a":3,"b":4},2]]`)
}

func TestARenameOntoAnUnmappedFieldIsRefused(t *testing.T) {
	w := mappedWorld(t, "a int")
	w.addFile("b int, a int", `[[2,1]]`)
	w.spec.Columns, w.spec.Renames = cols("b int"), []evolution.Rename{rename("a", "b")}
	w.wantRefused(evolution.UnsupportedTable, "holds b")
}

func TestANameGoesToItsNewField(t *testing.T) {
	for name, tc := range map[string]struct {
		change              func(*world)
		columns, rows, want string
	}{
		"retyped": {func(w *world) { w.become("id int, v string") }, "id int, v string", `[[2,"new"]]`, `[[1,"10"],[2,"new"]]`},
		"dropped and added": {func(w *world) {
			w.spec.Policy.AutoShrink = true
			w.become("id int")
			w.become("id int, v int")
		}, "id int, v int", `[[2,20]]`, `[[1,null],[2,20]]`},
		"freed by a rename": {func(w *world) {
			w.spec.Renames = []evolution.Rename{rename("v", "old")}
			w.become("id int, old int")
			w.spec.Renames = nil
			w.become("id int, old int, v int")
		}, "id int, old int, v int", `[[2,20,21]]`, `[[1,10,null],[2,20,21]]`},
	} {
		t.Run(name, func(t *testing.T) {
			w := mappedWorld(t, "id int, v int")
			w.spec.Policy.OnFileDrift = evolution.IgnoreDrift
			w.addFile("id int, v int", `[[1,10]]`, 1, 2)
			tc.change(w)
			w.addFile(tc.columns, tc.rows)
			w.wantRows(tc.want)
			w.spec.Policy.OnFileDrift = evolution.RepairDrift
			w.wantPlan()
			w.wantNoOrphans()
		})
	}
}

func TestAnAddedFileOfAnotherTypeIsRepaired(t *testing.T) {
	w := mappedWorld(t, "id bigint, n decimal(12,2)")
	w.addFile("id int, n int", `[[1,5]]`, 1, 2)
	w.wantPlan("repair n: widen int -> decimal(12,2)")
	w.apply()
	w.wantRows(`[[1,"5.00"]]`)
}

func TestAnAddedUUIDBecomesTextOnlyUnderAString(t *testing.T) {
	id := uuid.MustParse("f79c3e09-677c-4bbd-a479-3f349cb785e7")
	leaf := must(pqschema.NewPrimitiveNodeLogical("v", parquet.Repetitions.Required, pqschema.UUIDLogicalType{},
		parquet.Types.FixedLenByteArray, len(id), -1))
	var data bytes.Buffer
	writer := file.NewParquetWriter(&data, must(pqschema.NewGroupNode("schema", parquet.Repetitions.Required, pqschema.FieldList{leaf}, -1)))
	column, _ := must(must(writer.AppendRowGroupChecked()).NextColumn()).(*file.FixedLenByteArrayColumnChunkWriter)
	must(column.WriteBatch([]parquet.FixedLenByteArray{id[:]}, nil, nil))
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}

	w := mappedWorld(t, "v binary")
	w.commitFiles(nil, w.file(ice.EntryContentData, data.Bytes(), 1))
	w.wantPlan()

	w = mappedWorld(t, "v string")
	w.commitFiles(nil, w.file(ice.EntryContentData, data.Bytes(), 1))
	w.apply()
	w.wantRows(`[["` + id.String() + `"]]`)
}

func TestThePlanSaysWhenTimeTravelLosesAName(t *testing.T) {
	w := mappedWorld(t, "n int")
	warns := func() bool {
		_, estimate, err := w.plan()
		w.check(err)
		return slices.ContainsFunc(estimate.Notes, func(note string) bool { return strings.Contains(note, "one name mapping") })
	}
	w.append(`[[1]]`)
	w.spec.Columns = cols("n string")
	if warns() {
		t.Error("the plan warns, though every file has ids")
	}
	w.addFile("n int", `[[2]]`)
	if !warns() {
		t.Error("the plan does not warn")
	}
}

func TestAnAddLeavesFilesWithoutIDsAlone(t *testing.T) {
	w := mappedWorld(t, "id int")
	w.addFile("id int, unknown int", `[[1,2]]`)
	before := theData(w)
	w.become("id int, note string")
	w.wantRows(`[[1,null]]`)
	if theData(w) != before {
		t.Error("the file was rewritten")
	}
}

func TestAMappingThatLagsIsRepaired(t *testing.T) {
	first := mappedWorld(t, "id int, v int, mail string")
	lagging := first.metadata().Properties[mappingProperty]
	first.spec.Policy.AutoShrink = true
	first.become("id int, v int")
	first.become("id int, v string, mail string")
	first.setProperty(mappingProperty, lagging)

	w := first.clone()
	w.wantPlan("repair mail: widen void -> string", "repair v: widen void -> string")
	w.apply()
	w.addFile("id int, v string, mail string", `[[1,"a","b"]]`)
	w.wantRows(`[[1,"a","b"]]`)

	w = first.clone()
	w.addFile("id int, v int, mail string", `[[1,10,"dropped"]]`, 1, 2, 3)
	w.addFile("id int, v string, mail string", `[[2,"a","b"]]`, 1, 4, 5)
	w.wantRows(`[[1,null,null],[2,null,null]]`)
	w.apply()
	w.wantRows(`[[1,"10",null],[2,"a","b"]]`)
}

func TestARollbackToFilesWithoutIDsIsRepaired(t *testing.T) {
	w := mappedWorld(t, "n int")
	w.addFile("n int", `[[1]]`, 1)
	before := *w.metadata().SnapshotID
	w.become("n decimal(12,2)")
	w.rollBack(before)
	w.wantPlan("repair n: widen int -> decimal(12,2)")
	w.apply()
	w.wantRows(`[["1.00"]]`)
}

func TestARestoreOfFilesWithoutIDsFollowsTheMappingOfItsBackup(t *testing.T) {
	w := mappedWorld(t, "id int, v int")
	w.addFile("id int, v int", `[[1,10]]`)
	backup := w.truncate("once")
	w.spec.Renames = []evolution.Rename{rename("v", "old")}
	w.become("id int, old int")
	w.spec.Renames = nil
	w.become("id int, old int, v int")
	w.restore(backup, "id int, old int, v int")
	w.apply()
	w.wantRows(`[[1,10,null]]`)
}

func TestADeclaredMappingIsNeverEdited(t *testing.T) {
	w := mappedWorld(t, "n int")
	parameter(mappingProperty, w.metadata().Properties[mappingProperty])(w)
	w.become("n int, m int")
	w.spec.Columns = cols("n string, m int")
	w.wantRefused(evolution.InvalidSetting, "Take it out of parameters")
}

func TestEverySpellingOfANameMoves(t *testing.T) {
	old := []ice.MappedField{{FieldID: new(1), Names: []string{"V", "v", "earlier"}}}
	got := pointNames(old, fields{{ID: 2, Name: "v"}})
	if len(got) != 2 || !slices.Equal(got[0].Names, []string{"earlier"}) || !slices.Equal(got[1].Names, []string{"v", "V"}) || len(old[0].Names) != 3 {
		t.Errorf("%s became %s", encode(old), encode(got))
	}
}
