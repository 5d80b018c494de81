package delta_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/tools"
)

var (
	//go:embed testdata/with_deltalake.py
	deltalakeScript string
	//go:embed testdata/with_sparksneeze.py
	sparksneezeScript string
)

// The table that every writer makes, and what sneeze makes of it.
const (
	written = "id bigint, n int, amount decimal(10,3), stamp string, note string, s struct<a:int,b:string>, f float | dt string"
	evolved = "id bigint, n decimal(12,2), amount decimal(28,6), stamp timestamp, remark string, s struct<a:string,c:int>, f double, " +
		"priority int, extra string | dt string"
)

func (l lake) evolved(options ...option) table.Spec {
	return l.spec(evolved, append(options, rename("note", "remark"), drop("s.b"), fill("s.c", "4"), fill("priority", "1"))...)
}

// writtenRows is a query, in SQL that Spark and deltalake share, for rows with the given ids. Ids from 9 up have a
// partition of their own, so that 9 and 10, which sort the other way round as text, share a file.
func writtenRows(ids ...int) string {
	var selects []string
	for _, id := range ids {
		selects = append(selects, fmt.Sprintf("SELECT CAST(%[1]d AS BIGINT) id, CAST(%[1]d AS INT) n, CAST('%[1]d.125' AS DECIMAL(10,3)) amount, "+
			"'2024-01-%02[1]d 03:04:05.000678' stamp, 'n%[1]d' note, named_struct('a', CAST(%[1]d AS INT), 'b', 'x') s, CAST(%[1]d.5 AS FLOAT) f, '%[2]s' dt",
			id, map[bool]string{false: "a b", true: "10:30%"}[id >= 9]))
	}
	return strings.Join(selects, " UNION ALL ")
}

const evolvedRow = "SELECT CAST(20 AS BIGINT) id, CAST(20 AS DECIMAL(12,2)) n, CAST('20.000001' AS DECIMAL(28,6)) amount, " +
	"TIMESTAMP '2024-01-20 00:00:00' stamp, 'n20' remark, named_struct('a', '20', 'c', CAST(5 AS INT)) s, CAST(1 AS DOUBLE) f, 'c' dt, " +
	"CAST(2 AS INT) priority, 'e' extra"

// engine runs a query on a table called t, and gives its rows as JSON.
type engine func(sql string) string

// wantEvolved checks rows 8, 9 and 10 by a scan, and by filters that wrong statistics or types would get wrong.
func (l lake) wantEvolved(name string, query engine) {
	l.T.Helper()
	const row = `[%[1]d,"%[1]d.00","%[1]d.125000","n%[1]d","%[1]d",4,1,null,"%[2]s"]`
	l.want(name+"'s scan", query("SELECT id, n, amount, remark, s.a, s.c, priority, extra, dt FROM t ORDER BY id"),
		"["+fmt.Sprintf(row, 8, "a b")+","+fmt.Sprintf(row, 9, "10:30%")+","+fmt.Sprintf(row, 10, "10:30%")+"]")
	for filter, want := range map[string]string{
		"n = 9 AND amount >= 9.125 AND stamp >= TIMESTAMP '2024-01-09 03:04:05.000678' AND remark = 'n9' AND s.a = '9' AND f > 9": "[[9]]",
		"amount <= 10.125 AND s.a < '2' AND s.c = 4 AND priority = 1 AND extra IS NULL AND dt = '10:30%'":                         "[[10]]",
	} {
		l.want(name+"'s "+filter, query("SELECT id FROM t WHERE "+filter), want)
	}
}

func asJSON(t testing.TB, rows any) string {
	t.Helper()
	text, err := json.Marshal(rows)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// deltalake runs a command of its script on the table at a location.
type deltalake struct {
	t        testing.TB
	python   *readers.Py
	location string
}

func (d deltalake) do(command string, args ...string) string {
	d.t.Helper()
	return strings.TrimSpace(d.python.Run(d.t, deltalakeScript, append([]string{command, d.location}, args...)...))
}

func (d deltalake) query(sql string) string { return d.do("query", sql) }

func (d deltalake) queryAt(version int64, sql string) string {
	return d.do("query", sql, strconv.FormatInt(version, 10))
}

// onDisk is a lake with the local catalog.
func onDisk(t *testing.T) (lake, deltalake) {
	root := filepath.ToSlash(t.TempDir())
	l := lake{Lake: lakekit.On(t, store.NewDisk(), catalog.NewLocal(root+"/catalog"), root)}
	return l, deltalake{t, readers.Python(t), l.Location()}
}

func startSpark(t *testing.T) *readers.SparkSession {
	jars, err := filepath.Glob(filepath.Join(tools.Path(t, "delta"), "io/delta/*/*/*.jar"))
	if err != nil || len(jars) == 0 {
		t.Fatalf("Delta's jars are not installed: %v", err)
	}
	return readers.Spark(t, readers.SparkOptions{Jars: jars, Conf: map[string]string{
		"spark.sql.extensions":                      "io.delta.sql.DeltaSparkSessionExtension",
		"spark.sql.catalog.spark_catalog":           "org.apache.spark.sql.delta.catalog.DeltaCatalog",
		"spark.databricks.delta.snapshotPartitions": "1",
		"spark.sql.adaptive.enabled":                "false",
		"spark.sql.codegen.factoryMode":             "NO_CODEGEN", // Compiling takes longer than these few rows do.
	}})
}

func sparkOn(t testing.TB, spark *readers.SparkSession, location string) engine {
	return func(sql string) string {
		t.Helper()
		return asJSON(t, spark.SQL(t, strings.Replace(sql+" ", " t ", " delta.`"+location+"` ", 1)))
	}
}
