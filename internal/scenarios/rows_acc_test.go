package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/dataset"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/readers"
)

// The second day adds city, and the third drops score. The other columns are there for their spellings in the hash.
const (
	everyDay = "id bigint, Name string, f float, price decimal(10,2), born date, seen timestamp, ok boolean, tags array<string>, " +
		"home struct<zip:int,lat:double>, likes map<string,int>"
	ann   = `1, "Ann", 0.1, "1.50", "1990-01-02", "2024-01-02 03:04:05.12", true, ["a", null], {"zip": 1, "lat": 1e-5}, {"tea": 2}`
	blank = `null, null, null, null, null, null, null, null`
)

var sourceDays = []struct{ columns, rows string }{
	{everyDay + ", score double", `[[` + ann + `, 12345678.5], [2, "Bo", ` + blank + `, 2], [3, "Cy", ` + blank + `, -0.25]]`},
	{everyDay + ", score double, city string", `[[` + ann + `, 12345678.5, null], [2, "Bo", ` + blank + `, 2, "Oslo"], [4, "Di", ` + blank + `, null, "Rome"]]`},
	{everyDay + ", city string", `[[` + ann + `, null], [3, "Cy", ` + blank + `, "Bern"], [4, "Di", ` + blank + `, "Rome"]]`},
}

// afterThreeDays has id, score, city and _META_active.
var afterThreeDays = map[string]string{
	rows.Append: `[[1,12345678.5,null,true], [2,2,null,true], [3,-0.25,null,true], [1,12345678.5,null,true], [2,2,"Oslo",true],
		[4,null,"Rome",true], [1,null,null,true], [3,null,"Bern",true], [4,null,"Rome",true]]`,
	rows.Upsert:  `[[1,null,null,true], [2,2,"Oslo",true], [3,null,"Bern",true], [4,null,"Rome",true]]`,
	rows.Replace: `[[1,null,null,true], [3,null,"Bern",true], [4,null,"Rome",true]]`,
	rows.Historize: `[[1,12345678.5,null,false], [1,null,null,true], [2,2,null,false], [2,2,"Oslo",false], [3,-0.25,null,false],
		[3,null,"Bern",true], [4,null,"Rome",true]]`,
}

func onDiskAs(t *testing.T, format string) target {
	g := target{onDisk(t), loadable{format: format, property: parameters()}}
	for i, day := range sourceDays {
		g.putSource(fmt.Sprintf("day%d/part.parquet", i), day.columns, day.rows)
	}
	return g
}

// follow gives the table the columns of a load's sources, and then their rows.
func (g target) follow(l engine.Load) {
	g.T.Helper()
	s := g.declare("")
	s.Columns = must(dataset.Read(ctx, g.process(nil).Env, l.Sources)).Columns
	if l.Metadata {
		s.Columns = append(s.Columns, g.Fields(metaColumns)...)
	}
	_, err := g.process(nil).Apply(ctx, s)
	g.Must(err)
	_, err = g.process(nil).ApplyLoad(ctx, l, must(g.compare(l)))
	g.Must(err)
	g.wantCounts(l, "")
}

func (g target) loadDay(strategy string, day int) {
	g.T.Helper()
	l := g.fromFolders(strategy, "id", fmt.Sprint("day", day))
	l.Metadata = true
	if strategy == rows.Append && g.kind.format != table.Parquet {
		l.Keys = nil
	}
	g.follow(l)
}

// readOutside reads some columns with pyiceberg or deltalake, which also filter by every value, or with DuckDB.
func (g target) readOutside(columns string) [][]any {
	g.T.Helper()
	py, place := readers.Python(g.T), g.Location()
	switch g.kind.format {
	case table.Parquet:
		return py.Read(g.T, "duckdb", place, readers.Query{Columns: strings.Fields(columns), Filter: readers.Where("id", ">", "bigint", "0")})
	case table.Iceberg:
		place = formatkit.Iceberg{Lake: g.Lake}.Metadata()
	}
	var all [][]any
	g.Must(json.Unmarshal([]byte(py.Run(g.T, readLogged, g.kind.format, place)), &all))
	return pickColumns(all, g.kit().Names(), columns)
}

func TestAccThreeDaysOfRows(t *testing.T) {
	t.Parallel()
	for _, format := range []string{table.Iceberg, table.Delta, table.Parquet} {
		for _, strategy := range rows.Strategies {
			t.Run(format+"/"+strategy, func(t *testing.T) {
				g, want := onDiskAs(t, format), afterThreeDays[strategy]
				for day := range sourceDays {
					g.loadDay(strategy, day)
				}
				if format == table.Parquet && strategy == rows.Append { // It has a key there.
					want = `[[1,12345678.5,null,true], [2,2,null,true], [3,-0.25,null,true], [4,null,"Rome",true]]`
				}
				wantRows(t, "the table", g.readOutside("id score city _META_active"), want)
			})
		}
	}
}

func TestAccTwoFoldersLoadAsIndexedParquetDatasetReadsThem(t *testing.T) {
	const script = `
import json, sys, warnings
from indexed_parquet_dataset import IndexedParquetDataset
with warnings.catch_warnings(action="ignore"):
    merged = IndexedParquetDataset.from_folder(sys.argv[1]).merge(IndexedParquetDataset.from_folder(sys.argv[2]))
print(json.dumps([[row[column] for column in sys.argv[3:]] for row in merged]))`
	const columns = "id text score label tags"
	for _, format := range []string{table.Iceberg, table.Delta, table.Parquet} {
		g := onDiskAs(t, format)
		g.putSource("a/1.parquet", "id bigint, text string, score int", `[[1, "one", 5], [2, null, 6]]`)
		g.putSource("a/2.parquet", "id bigint, text string, score int", `[[3, "three", null]]`)
		g.putSource("b/1.parquet", "label boolean, id bigint, score double, tags array<string>", `[[true, 4, 0.5, ["x"]]]`)
		l := g.fromFolders(rows.Replace, "", "a", "b")
		g.follow(l)
		var theirs [][]any
		g.Must(json.Unmarshal([]byte(readers.Python(t).Run(t, script, slices.Concat(l.Sources, strings.Fields(columns))...)), &theirs))
		wantRows(t, "indexed-parquet-dataset", theirs, `[[1,"one",5,null,null], [2,null,6,null,null], [3,"three",null,null,null], [4,null,0.5,true,["x"]]]`)
		wantSame(t, format, spell(g.readOutside(columns)), spell(theirs))
	}
}

// pyiceberg applies each transform to the filter's value, and so misses a row that is in the wrong partition.
func TestAccLoadedRowsAreInThePartitionsOfIcebergsTransforms(t *testing.T) {
	const columns = "id bigint, name string, at timestamptz, day date, price decimal(9,2), token uuid"
	const declared = "id,name,at,day,price,token;-7,Ångström,1969-12-31 23:59:59,1969-12-31,-1.05,123e4567-e89b-12d3-a456-426614174000;" +
		"12,Bo,2024-03-04 05:06:07,2024-03-04,10.65,00000000-0000-0000-0000-000000000001;13,Cy,,,,"
	g := onDiskAs(t, table.Iceberg)
	for i, transforms := range [][]string{
		{"bucket(8, id)", "truncate(2, name)", "day(at)", "month(day)", "truncate(50, price)"},
		{"truncate(10, id)", "bucket(4, name)", "hour(at)", "year(day)", "bucket(4, price)"},
		{"identity(at)", "identity(day)", "identity(price)", "bucket(16, token)"},
	} {
		g.become(columns, func(s *table.Spec) { s.Partitioning = transforms })
		counts := "insert 1, update 3"
		if i == 0 {
			counts = "insert 4"
		}
		// The rows move to each new spec, but for the last, which stays behind in its old one.
		l := g.fromCSV(rows.Upsert, "id", fmt.Sprintf("%s;%d,new,1900-01-01,1900-01-01,0,", declared, 100+i))
		for _, row := range l.Rows[:3] {
			row["name"] = fmt.Sprint(row["name"], i)
		}
		g.load(l, counts)
		if got := g.readOutside("id"); len(got) != 4+i {
			t.Fatalf("pyiceberg reads %v", got)
		}
	}
}

func TestAccLoadsBesideSpark(t *testing.T) {
	if os.Getenv("SNEEZE_SLOW") == "" {
		t.Skip("takes minutes; set SNEEZE_SLOW=1")
	}
	spark := startSparkWithLogs(t)
	spark.SQL(t, "SET spark.sql.codegen.factoryMode=NO_CODEGEN")
	for _, strategy := range rows.Strategies {
		t.Run("sparksneeze's "+strategy, func(t *testing.T) { compareWithSparksneeze(t, spark, strategy) })
	}
	t.Run("Delta's deletion vectors and constraints", func(t *testing.T) { loadSparksDelta(t, spark) })
	t.Run("Iceberg's deletion vectors and row ids", func(t *testing.T) { loadSparksIceberg(t, spark) })
}

func compareWithSparksneeze(t *testing.T, spark *readers.SparkSession, strategy string) {
	const compared = "id name f price born seen ok tags home likes score city _META_active _META_row_hash"
	theirs, ours, takenOver, inTurns := onDiskAs(t, table.Delta), onDiskAs(t, table.Delta), onDiskAs(t, table.Delta), onDiskAs(t, table.Delta)
	sparksneeze := func(g target, day int) {
		spark.Run(t, script("sparksneeze_day.py"), strategy, store.Join(g.Root, fmt.Sprint("day", day)), g.Location())
	}
	for day := range sourceDays {
		sparksneeze(theirs, day)
		ours.loadDay(strategy, day)
		if day == 0 {
			theirs.Must(os.CopyFS(takenOver.Location(), os.DirFS(theirs.Location())))
		} else {
			takenOver.loadDay(strategy, day)
		}
		if day == 1 {
			sparksneeze(inTurns, day)
		} else {
			inTurns.loadDay(strategy, day)
		}
	}
	read := func(g target, columns string) [][]any {
		return spark.SQL(t, "SELECT "+strings.ReplaceAll(columns, " ", ", ")+" FROM delta.`"+g.Location()+"`")
	}
	wantRows(t, "sparksneeze's table", read(theirs, "id score city _META_active"), afterThreeDays[strategy])
	want := spell(read(theirs, compared))
	wantSame(t, "sneeze's table", spell(read(ours, compared)), want)
	wantSame(t, "the table that sneeze took over", spell(read(takenOver, compared)), want)
	wantSame(t, "the table that they loaded in turns", spell(read(inTurns, compared)), want)
}

func loadSparksDelta(t *testing.T, spark *readers.SparkSession) {
	g := onDiskAs(t, table.Delta)
	name := "delta.`" + g.Location() + "`"
	spark.SQL(t, "CREATE TABLE "+name+" USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS "+
		"SELECT id, 'old' name FROM range(1, 5, 1, 1)")
	spark.SQL(t, "ALTER TABLE "+name+" ADD CONSTRAINT named CHECK (id > 0 AND name IN ('old', 'new'))")
	spark.SQL(t, "DELETE FROM "+name+" WHERE id IN (1, 2)")
	if len(must(filepath.Glob(g.url("deletion_vector_*")))) == 0 {
		t.Fatal("Spark wrote no deletion vector")
	}
	g.become("id bigint, name string")
	g.refuseLoad(g.fromCSV(rows.Upsert, "id", "id,name;5,new;6,other"), evolution.InvalidRow, "In row 2, the CHECK constraint named")
	backupID := g.load(g.fromCSV(rows.Upsert, "id", "id,name;1,new;3,new"), "insert 1, update 1")
	wantRows(t, "the table", spark.SQL(t, "SELECT * FROM "+name), `[[1,"new"], [3,"new"], [4,"old"]]`)
	g.become("id bigint, name string", restoring(backupID))
	wantRows(t, "the restored table", spark.SQL(t, "SELECT * FROM "+name), `[[3,"old"], [4,"old"]]`)
}

func loadSparksIceberg(t *testing.T, spark *readers.SparkSession) {
	spark.SQL(t, "CREATE TABLE ice.loads.v3 USING iceberg TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read') AS "+
		"SELECT id, 'old' name FROM range(1, 6, 1, 1)")
	spark.SQL(t, "DELETE FROM ice.loads.v3 WHERE id IN (1, 2)")
	metadata, _ := spark.SQL(t, "SELECT max_by(file, timestamp) FROM ice.loads.v3.metadata_log_entries")[0][0].(string)
	g := onDiskAs(t, table.Iceberg)
	g.become("id bigint, name string", at(store.Dir(store.Dir(must(store.Clean(metadata))))))
	g.load(g.fromCSV(rows.Upsert, "id", "id,name;1,new;3,new"), "insert 1, update 1")
	spark.SQL(t, fmt.Sprintf("CALL ice.system.register_table('loads.after', '%s')", formatkit.Iceberg{Lake: g.Lake}.Metadata()))
	spark.SQL(t, "SET spark.sql.iceberg.vectorization.enabled=false")
	wantRows(t, "the table", spark.SQL(t, "SELECT * FROM ice.loads.after"), `[[1,"new"], [3,"new"], [4,"old"], [5,"old"]]`)
	wantRows(t, "the lineage", spark.SQL(t, "SELECT id, _row_id, _last_updated_sequence_number FROM ice.loads.after WHERE name = 'old'"),
		`[[4,3,1], [5,4,1]]`)
	wantRows(t, "the delete files", spark.SQL(t, "SELECT count(*) FROM ice.loads.after.delete_files"), `[[0]]`)
}
