package delta_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

const pastQuery, pastRows = "SELECT n, note, s.b FROM t%s ORDER BY n", `[[8,"n8","x"],[9,"n9","x"],[10,"n10","x"]]`

const tombstonesScript = `import sys
logs = spark._jvm.org.apache.spark.sql.delta.DeltaLog
logs.clearCache()
print(logs.forTable(spark._jsparkSession, sys.argv[1]).unsafeVolatileSnapshot().numOfRemoves())`

func TestAccWithSpark(t *testing.T) {
	t.Parallel()
	spark := startSpark(t)
	for _, tc := range []sparkTable{
		{"plain", "'delta.checkpoint.writeStatsAsStruct' = 'true'", "*.checkpoint.0000000002.*.parquet", false},
		{"mapped by id, with deletions", "'delta.columnMapping.mode' = 'id', 'delta.enableDeletionVectors' = 'true', " +
			"'delta.checkpointPolicy' = 'v2', 'delta.enableInCommitTimestamps' = 'true'", "_sidecars/*.parquet", true},
	} {
		t.Run(tc.name, func(t *testing.T) { tc.evolve(t, spark) })
	}
	for _, mapping := range []string{"none", "name"} {
		t.Run("deltalake's, mapped by "+mapping, func(t *testing.T) {
			l, py := onDisk(t)
			l.evolveDeltalakes(py, mapping, "Spark", sparkOn(t, spark, l.Location()))
		})
	}
	t.Run("sparksneeze", func(t *testing.T) { evolveSparksneezes(t, spark) })
}

type sparkTable struct {
	name, properties string
	checkpoint       string // A file that shows what kind Spark has written.
	deletes          bool
}

func (tc sparkTable) evolve(t *testing.T, spark *readers.SparkSession) {
	l, py := onDisk(t)
	sql := sparkOn(t, spark, l.Location())
	ids := []int{8, 9, 10}
	if tc.deletes {
		ids = append(ids, 7)
	}
	sql("CREATE TABLE t USING delta PARTITIONED BY (dt) TBLPROPERTIES (" + tc.properties + ") AS SELECT /*+ COALESCE(1) */ * FROM (" + writtenRows(ids...) + ")")
	if tc.deletes {
		sql("DELETE FROM t WHERE id = 7")
		l.want("Spark has made a deletion vector", l.log().Files()[0].Deletions != nil || l.log().Files()[1].Deletions != nil, true)
	}
	spark.Run(t, `import sys
spark.conf.set("spark.databricks.delta.checkpoint.partSize", "1")
spark._jvm.org.apache.spark.sql.delta.DeltaLog.forTable(spark._jsparkSession, sys.argv[1]).checkpoint()`, l.Location())
	if found, _ := filepath.Glob(filepath.Join(l.Location(), "_delta_log", tc.checkpoint)); len(found) == 0 {
		t.Fatalf("Spark wrote no %s", tc.checkpoint)
	}
	before := l.log()
	l.apply(l.spec(written))
	l.apply(l.evolved())
	l.want("the protocol", l.log().Protocol, before.Protocol)
	l.checkpoint()
	tombstones := 2 // One for each file that was replaced.
	if tc.deletes {
		tombstones++ // The file as it was before the deletion.
	}
	l.want("the tombstones in it", spark.Run(t, tombstonesScript, l.Location()), fmt.Sprintln(tombstones))

	l.wantEvolved("Spark", sql)
	l.wantEvolved("deltalake", py.query)
	sql("INSERT INTO t " + evolvedRow)
	l.want("after the append", py.query("SELECT id, s.c FROM t WHERE n > 9 ORDER BY id"), "[[10,4],[20,5]]")
	l.want("time travel", sql(fmt.Sprintf(pastQuery, fmt.Sprintf(" VERSION AS OF %d", before.Version))), pastRows)
	l.wantSettled(l.evolved())

	py.location = table.BackupFolder(l.evolved().Backup.Location, l.ID, l.lastBackup())
	l.want("the backup", py.query(fmt.Sprintf(pastQuery, "")), pastRows)
}

// checkpoint has the readers start from a checkpoint of sneeze's. Delta 3.3 writes no typed statistics, so a retype of
// its tables does not lead to one.
func (l lake) checkpoint() {
	l.T.Helper()
	log, err := deltalog.ReadForCheckpoint(ctx, l.Store, l.Location())
	l.Must(err)
	l.Must(log.WriteCheckpoint(ctx))
	l.Must(l.log().UpdateLastCheckpoint(ctx))
	l.want("the last checkpoint", l.lastCheckpoint(), log.Version)
}

// evolveDeltalakes takes a table that deltalake writes through a change, an append, VACUUM and a restore.
func (l lake) evolveDeltalakes(py deltalake, mapping, name string, other engine) {
	py.do("create", mapping, writtenRows(9, 10))
	py.do("checkpoint")
	l.apply(l.spec(written))
	_, err := l.process(beforeCommits(1, func(int) { py.do("append", writtenRows(8)) })).Apply(ctx, l.evolved())
	l.Must(err)

	l.wantEvolved("deltalake", py.query)
	l.wantEvolved(name, other)
	py.do("append", evolvedRow)
	if mapping == "none" && !store.IsS3(py.location) {
		l.want("polars and pyarrow", py.do("late"), "[[9],[10]]\n[[9],[10]]")
	}
	py.do("checkpoint")
	l.want("time travel", py.queryAt(1, fmt.Sprintf(pastQuery, "")), pastRows)
	l.wantSettled(l.evolved())

	l.want("the files that VACUUM removed", py.do("vacuum"), "2")
	l.apply(l.spec(strings.Replace(evolved, "c:int", "b:string,c:int", 1), rename("note", "remark"), restore(l.lastBackup())))
	l.want("the restored values", py.query("SELECT id, s.b FROM t ORDER BY id"), `[[8,"x"],[9,"x"],[10,"x"],[20,null]]`)
}

func evolveSparksneezes(t *testing.T, spark *readers.SparkSession) {
	l, py := onDisk(t)
	spark.Run(t, sparksneezeScript, l.Location(), "SELECT * FROM VALUES (1, 'a', 'x'), (2, 'b', 'y') AS v(id, name, email)")
	const hashes = `SELECT id, "_META_row_hash" FROM t WHERE id < 3 AND "_META_row_hash" <> '' ORDER BY id`
	before := py.query(hashes)
	l.want("the hashed rows", strings.Count(before, "["), 3)

	_, err := l.process(nil).Apply(ctx, l.spec("id int, name string, email string"))
	l.Must(err)
	s := l.spec("id int, name string, tier int", fill("tier", "1"), func(s *table.Spec) { s.Policy.AutoShrink = true })
	l.apply(s)
	l.want("the hashes", py.query(hashes), before)

	spark.Run(t, sparksneezeScript, l.Location(), "SELECT 3 id, 'c' name, 2 tier")
	l.want("the hashes after a further Append", py.query(hashes), before)
	l.want("the rows", py.query("SELECT id, name, tier FROM t ORDER BY id"), `[[1,"a",1],[2,"b",1],[3,"c",2]]`)
	logged, _ := l.physical(l.log())
	l.want("email is in the schema", logged.Index("email") >= 0, false)
	l.wantSettled(s)
}

func TestAccOnGlueAndS3(t *testing.T) {
	t.Parallel()
	python, glue, s3 := readers.Python(t), gluefake.Start(t), s3fake.New()
	t.Cleanup(s3.Close)
	glue.CreateDatabase("sales")
	trino := readers.Trino(t, glue.URL, s3.URL, "delta_lake")
	sql := func(query string) string {
		return asJSON(t, trino.SQL(t, strings.Replace(query+" ", " t ", " delta_lake.sales.orders ", 1)))
	}
	l := lake{Lake: lakekit.On(t, s3.Store(), glue.Catalog(), "s3://lake")}
	l.evolveDeltalakes(deltalake{t, python.S3(s3.URL), l.Location()}, "none", "Trino", sql)

	t.Run("a retype after Trino's checkpoint", func(t *testing.T) {
		l := lake{Lake: lakekit.On(t, s3.Store(), glue.Catalog(), "s3://lake")}
		l.ID.Name = "checkpointed"
		l.retypeTrinos(trino, deltalake{t, python.S3(s3.URL), l.Location()})
	})
}

// retypeTrinos changes a table whose checkpoint holds statistics in the old types.
func (l lake) retypeTrinos(trino *readers.TrinoServer, py deltalake) {
	sql := func(query string) string {
		l.T.Helper()
		return asJSON(l.T, trino.SQL(l.T, strings.Replace(query+" ", " t ", " delta_lake."+l.ID.String()+" ", 1)))
	}
	every := parameter("delta.checkpointInterval", "1")
	l.apply(l.spec("id bigint, n int, price string, f float"))
	py.do("stream", "SELECT CAST(1 AS BIGINT) id, CAST(9 AS INT) n, '12345678901234567890.5' price, CAST(2 AS FLOAT) f", "job", "7")
	l.apply(l.spec("id bigint, n int, price string, f float", every))
	sql("INSERT INTO t VALUES (2, 10, NULL, 3)") // Trino 434 cannot checkpoint a decimal's bounds unless it wrote them.
	l.want("Trino's checkpoint", l.lastCheckpoint(), int64(3))

	l.apply(l.spec("id bigint, n string, price decimal(38,1), f double", every))
	l.want("Trino's scan", sql("SELECT id, n FROM t ORDER BY id"), `[[1,"9"],[2,"10"]]`)
	l.want("Trino's filter", sql("SELECT id FROM t WHERE n < '2' AND f > 2"), "[[2]]")
	l.want("a decimal that no double holds", sql("SELECT id FROM t WHERE price = DECIMAL '12345678901234567890.5'"), "[[1]]")
	l.want("deltalake's scan", py.query("SELECT id, n FROM t ORDER BY id"), `[[1,"9"],[2,"10"]]`)
	l.want("the stream's progress", py.do("progress", "job"), "7")

	sql("INSERT INTO t VALUES (3, 'x', 1, 1)")
	l.want("Trino's next checkpoint", l.lastCheckpoint(), int64(5))
	l.want("Trino's filter after it", sql("SELECT id FROM t WHERE price > 1"), "[[1]]")
	l.want("the stream's progress after it", py.do("progress", "job"), "7")
}
