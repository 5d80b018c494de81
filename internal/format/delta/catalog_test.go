package delta_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
)

// unregistered is a Delta table that the catalog lacks.
func unregistered(t *testing.T) lake {
	l := newLake(t)
	l.apply(l.spec("id int, note string | dt string", func(s *table.Spec) { s.Description = new("Orders") }))
	l.insert(`[[1,"a"]]`, "1")
	l.Must(l.Catalog.DeleteTable(ctx, l.ID))
	return l
}

// wantStoredChanges checks what a creation is estimate to do to the table that is stored already.
func (l lake) wantStoredChanges(s table.Spec, want ...string) {
	l.T.Helper()
	_, estimate := l.plan(s)
	l.want("the changes", evolution.Lines(estimate.Changes), append([]string{}, want...))
}

func TestCreateRegistersATableAsItIs(t *testing.T) {
	l := unregistered(t)
	s := l.spec("ID int | dt string", drop("note"), truncate("now"))
	l.wantStoredChanges(s, "retain note: string")
	_, err := l.process(nil).Apply(ctx, s)
	l.Must(err)
	entry := l.Entry()
	l.want("the version", l.log().Version, int64(1))
	l.want("the entry", []string{entry.Description, table.Fields(entry.Storage.Columns).String(), entry.Parameters[table.CreatingParameter]},
		[]string{"Orders", "struct<id:int,note:string>", ""})
	l.want("Spark's placeholder", entry.Parameters["spark.sql.sources.schema"], `{"type":"struct","fields":[]}`)
}

func TestCreateWidensAndAddsButNeverNarrows(t *testing.T) {
	l := unregistered(t)
	l.wantRefused(l.spec("id tinyint | dt string"), evolution.CreateWouldNarrow, "Declare it as int first")
	l.wantRefused(l.spec("id int"), evolution.PartitionKeys, "partitioned by [dt]")
	l.wantStoredChanges(l.spec("id int, note string | dt string", parameter("team", "sales")))
	l.wantStoredChanges(l.spec("note string, id int | dt string"), "update order")
	s := l.spec("id bigint, note string, n int | dt string", fill("n", "7"), parameter("delta.checkpointInterval", "5"))
	l.wantStoredChanges(s, "widen id: int -> bigint", "add n: int", "update parameter delta.checkpointInterval")
	l.apply(s)
	l.wantRows(`[1,"a","1",7]`)
}

func TestCreateRefusesAFolderOfOtherFiles(t *testing.T) {
	l := newLake(t)
	l.Put(l.Location()+"/a.parquet", "id int", `[[1]]`)
	l.wantRefused(l.spec("id int"), evolution.FormatMismatch, "a.parquet")
}

func TestAnEntryFromSparkKeepsItsPlaceholders(t *testing.T) {
	l := unregistered(t)
	l.Must(l.Catalog.CreateTable(ctx, catalog.Table{ID: l.ID, Owner: "etl",
		Parameters: map[string]string{"spark.sql.sources.provider": "DELTA", "spark.sql.sources.schema": `{"type":"struct","fields":[]}`},
		Storage: catalog.Storage{Location: "s3://warehouse/orders-__PLACEHOLDER__", Columns: []catalog.Column{{Name: "col", Type: "array<string>"}},
			Serde: catalog.Serde{Parameters: map[string]string{"path": "s3a://lake/orders/"}}}}, nil))
	before := l.Entry()
	l.wantSettled(l.spec("id int, note string | dt string"))
	l.apply(l.spec("id bigint, note string | dt string"))
	l.wantRows(`[1,"a","1"]`)
	l.want("the entry", l.Entry(), before)
}

func TestTheEntryFollowsAnotherWritersSchema(t *testing.T) {
	l := newLake(t)
	s := l.spec("id int")
	l.apply(s)
	l.Must(l.process(nil).Edit(ctx, l.ID, table.SkipArchive, func(entry *catalog.Table) error {
		entry.Owner, entry.Parameters["spark.sql.sources.schema"] = "etl", l.log().Metadata.Schema
		return nil
	}))
	l.wantSettled(s)
	l.redefine(nil, func(m *deltalog.Metadata) {
		m.Schema = `{"type":"struct","fields":[{"name":"id","type":"integer"},{"name":"At","type":"timestamp_ntz","metadata":{"comment":"a\n` +
			strings.Repeat("é", 300) + `"}}]}`
	})
	lines, _ := l.plan(s)
	l.want("the plan", lines, []string{"resume catalog-entry", "retain At: timestamp"})
	l.apply(s)
	entry := l.Entry()
	l.want("the version", l.log().Version, int64(1))
	l.want("the new column", entry.Storage.Columns[1], catalog.Column{Name: "at", Type: "timestamp", Comment: "a " + strings.Repeat("é", 253)})
	l.want("the rest", []string{entry.Owner, entry.Parameters["spark.sql.sources.schema"]}, []string{"etl", l.log().Metadata.Schema})
}

func TestATableThatHasMovedIsRepointed(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("id int"))
	l.insert(`[[1]]`)
	objects, err := l.Store.List(ctx, l.Location())
	l.Must(err)
	for _, o := range objects {
		_, err := l.Store.Copy(ctx, o, store.Target{URL: strings.Replace(o.URL, "/orders/", "/moved/", 1)})
		l.Must(err)
		l.Must(l.Store.Delete(ctx, o))
	}
	moved := func(s *table.Spec) { s.Location = l.Root + "/moved" }
	l.wantRefused(l.spec("id int"), evolution.UnreadableFile, "no Delta log")
	l.wantRefused(l.spec("id bigint", moved), evolution.InvalidSetting, "separate applies")
	l.apply(l.spec("id int", moved))
	storage := l.Entry().Storage
	l.want("the locations", []string{storage.Location, storage.Serde.Parameters["path"]}, []string{"s3://lake/moved", "s3://lake/moved"})
}

// adopt adds a file whose types are not the table's, as CONVERT TO DELTA can.
func (l lake) adopt(name, columns, rows string) {
	l.T.Helper()
	l.Put(store.Join(l.Location(), name), columns, rows)
	l.commit(deltalog.Action{Add: &deltalog.Add{File: deltalog.File{Path: name}}})
}

func TestDriftInFilesIsRepaired(t *testing.T) {
	l := newLake(t)
	s := l.spec("n int")
	l.apply(s)
	l.insert(`[[1]]`)
	l.adopt("small.parquet", "N smallint", `[[2]]`)
	l.adopt("text.parquet", "n string", `[["3"]]`)
	l.wantSettled(l.spec("n int", func(s *table.Spec) { s.Policy.OnFileDrift = evolution.WarnDrift }))
	lines, estimate := l.plan(s)
	l.want("the plan", lines, []string{"repair N: widen smallint -> int", "repair n: narrow string -> int", "repair n: rename N -> n"})
	l.want("the rewrites and copies", []int{estimate.Rewritten.Count, estimate.BackedUp.Count}, []int{2, 1})
	l.apply(s)
	l.wantRows(`[1]`, `[2]`, `[3]`)
}

func TestTypeWideningIsNoDrift(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("n bigint"))
	l.redefine(features("typeWidening"), nothing)
	l.adopt("old.parquet", "n int", `[[2]]`)
	l.wantSettled(l.spec("n bigint"))
	l.apply(l.spec("n string"))
	l.wantRows(`["2"]`)
}

func TestARetypeRemovesTheRecordOfEarlierWidenings(t *testing.T) {
	const field = `{"name":%q,"type":%s,"nullable":true,"metadata":{"delta.typeChanges":[%s]}}`
	const widened = `{"fromType":"short","toType":"integer"%s}`
	l := newLake(t)
	l.apply(l.spec("n int, m map<int,int>"))
	l.redefine(features("typeWidening"), func(m *deltalog.Metadata) {
		m.Schema = `{"type":"struct","fields":[` + fmt.Sprintf(field, "n", `"integer"`, fmt.Sprintf(widened, "")) + "," +
			fmt.Sprintf(field, "m", `{"type":"map","keyType":"integer","valueType":"integer","valueContainsNull":true}`,
				fmt.Sprintf(widened, `,"fieldPath":"key"`)+","+fmt.Sprintf(widened, `,"fieldPath":"value"`)) + "]}"
	})
	l.apply(l.spec("n string, m map<int,string>"))
	text := l.log().Metadata.Schema
	l.want("the widenings that are left", strings.Count(text, "fromType"), 1)
	l.want("that of the keys", strings.Contains(text, `"delta.typeChanges":[{"fieldPath":"key"`), true)
}

func TestARefreshSkipsFilesThatItHasSeen(t *testing.T) {
	l := newLake(t)
	s := l.spec("n int")
	l.apply(s)
	l.adopt("a.parquet", "n smallint", `[[2]]`)
	var adds []deltalog.Action
	for i := range 260 {
		name := fmt.Sprintf("b%03d.parquet", i)
		l.Put(store.Join(l.Location(), name), "n int", `[[1]]`)
		adds = append(adds, deltalog.Action{Add: &deltalog.Add{File: deltalog.File{Path: name}}})
	}
	l.commit(adds...)
	read := func(s table.Spec, seen []byte) (table.Snapshot, int64) {
		var files atomic.Int64
		snapshot, err := l.process(func(c faults.Call) error {
			if c.Name == "Stat" && !c.After {
				files.Add(1)
			}
			return nil
		}).Read(ctx, s, seen)
		l.Must(err)
		return snapshot, files.Load()
	}
	first, _ := read(s, nil)
	l.adopt("c.parquet", "n tinyint", `[[3]]`)
	warm, files := read(s, first.FooterCache)
	cold, all := read(s, []byte("{"))
	warm.SomeFiles, cold.SomeFiles = nil, nil // Functions are never equal.
	l.want("the answer", warm, cold)
	l.want("the variants", len(warm.Observed.Files), 3)
	s.Policy.OnFileDrift = evolution.IgnoreDrift
	_, none := read(s, nil)
	l.want("the files read", []int64{files, all, none}, []int64{1, 262, 0})
}

func TestATruncateRemovesStaleStatistics(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("id int, note string"))
	l.insert(`[[1,"a"]]`)
	entry := l.Entry()
	entry.Parameters["numRows"] = "1"
	l.Must(l.Catalog.UpdateTable(ctx, entry, false))
	var deleted atomic.Bool
	_, err := l.process(func(c faults.Call) error {
		if c.Name == "DeleteStatistics" {
			deleted.Store(true)
		}
		return nil
	}).Apply(ctx, l.spec("id int, note string", truncate("now")))
	l.Must(err)
	l.want("the deletion of column statistics", deleted.Load(), true)
	l.want("the row count", l.Entry().Parameters["numRows"], "")
}
