package scenarios

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/tools"
)

//go:embed testdata/converted.py
var convertedScript string

// mixedPartitions gives the partition of each row of the mixed table. Appended rows go to the first.
var mixedPartitions = map[int]string{3: `"x y", "2024-02-01"`, 4: `null, null`, 5: `"far", "2024-03-01"`}

func mixedRows(ids ...int) string {
	rows := make([]string, len(ids))
	for i, id := range ids {
		partition, old := mixedPartitions[id]
		if !old {
			partition = `"a/b", "2024-01-31"`
		}
		rows[i] = fmt.Sprintf(`[%[1]d, "%[1]d.125000", "v%[1]d", "2024-01-0%[1]d 03:04:05", ["t%[1]d"], %s]`, id, partition)
	}
	return "[" + strings.Join(rows, ",") + "]"
}

const mixedInsert = "INSERT INTO %s VALUES (%d, %[2]d.125, 'v%[2]d', TIMESTAMP '2024-01-0%[2]d 03:04:05%s', %s, 'a/b', DATE '2024-01-31')"

// mixedTable has int and bigint, two decimal scales, V and v, four kinds of timestamp, field ids, an escaped and a null
// partition, and one in a folder of any name. For Iceberg that lies outside the location, which Delta refuses.
func mixedTable(l lake, to, files, elsewhere string) convertible {
	c := convertible{lake: l.named("mixed_" + to), to: to, keys: "dt string, day date",
		columns: "id bigint, amount decimal(28,6), v string, seen timestamp, tags array<string>"}
	c.Apply(c.parquet())
	if to == table.Delta {
		elsewhere = c.url("elsewhere")
	}
	for file, p := range map[string][3]string{
		"clean":  {c.url("dt=a%2Fb/day=2024-01-31"), "a/b", "2024-01-31"},
		"old":    {c.url("dt=x y/day=2024-2-1"), "x y", "2024-2-1"},
		"odd":    {c.url("dt=" + layout.NullValue + "/day=" + layout.NullValue), layout.NullValue, layout.NullValue},
		"millis": {store.Join(elsewhere, to), "far", "2024-03-01"},
	} {
		c.PutBytes(store.Join(p[0], file+".parquet"), must(os.ReadFile(filepath.Join(files, file))))
		c.register(p[0], p[1:]...)
	}
	return c
}

// mixedReader gives the rows that pass a filter.
type mixedReader struct {
	name string
	read func(where string) ([][]any, error)
	// date and timestamp are formats of a literal.
	date, timestamp string
}

// want reads by a scan, and by filters on keys and on values.
func (r mixedReader) want(t *testing.T, appended ...int) {
	t.Helper()
	for where, ids := range map[string][]int{
		"true":       slices.Concat([]int{1, 2, 3, 4, 5}, appended),
		"dt = 'a/b'": slices.Concat([]int{1, 2}, appended),
		"dt IS NULL": {4},
		"day = " + fmt.Sprintf(r.date, "2024-02-01"):                                {3},
		"amount = 3.125000 AND id = 3 AND v = 'v3'":                                 {3},
		"amount > 3.125000 AND id < 6 AND v <> 'v5'":                                {4},
		"id <= 5 AND seen >= " + fmt.Sprintf(r.timestamp, "2024-01-03", "03:04:05"): {3, 4, 5},
	} {
		rows, err := r.read(where)
		if got, want := spell(rows), spell(parseRows(mixedRows(ids...))); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s reads, where %s,\n\t%s\nwant\n\t%s\nand its error is %v", r.name, where, got, want, err)
		}
	}
}

// TestAccEnginesReadAndWriteAConvertedTable has one table in S3 for Trino, and one on disk for Spark and Python.
func TestAccEnginesReadAndWriteAConvertedTable(t *testing.T) {
	py, files := readers.Python(t), t.TempDir()
	py.Run(t, convertedScript, "write", files)
	t.Run("Trino", func(t *testing.T) {
		l, glue := onGlue(t)
		s3 := s3fake.Start(t)
		l.Store = s3.Store()
		trino := readers.Trino(t, glue.URL, s3.URL, "iceberg", "delta_lake")
		for _, to := range []string{table.Iceberg, table.Delta} {
			t.Run(to, func(t *testing.T) {
				l.T = t
				convertUnderTrino(t, mixedTable(l, to, files, "s3://elsewhere"), trino)
			})
		}
	})
	t.Run("Spark and Python", func(t *testing.T) {
		l, glue := onGlue(t)
		l.Store, l.Root = store.NewDisk(), onDisk(t).Root
		spark := startSparkWithLogs(t)
		for _, to := range []string{table.Iceberg, table.Delta} {
			t.Run(to, func(t *testing.T) {
				l.T = t
				c := mixedTable(l, to, files, store.Join(l.Root, "elsewhere"))
				c.become(c.converted())
				useWithSparkAndPython(t, c, spark, func(command, argument string) string {
					return py.Run(t, convertedScript, command, to, glue.URL, c.ID.String(), c.Location(), argument)
				})
			})
		}
	})
}

func convertUnderTrino(t *testing.T, c convertible, trino *readers.TrinoServer) {
	through := func(format string) (name string, r mixedReader) {
		name = map[string]string{table.Parquet: "hive", table.Iceberg: "iceberg", table.Delta: "delta_lake"}[format] + "." + c.ID.String()
		return name, mixedReader{name: "Trino as " + name, date: "DATE '%s'", timestamp: "TIMESTAMP '%s %s UTC'", read: func(where string) ([][]any, error) {
			return trino.Query("SELECT id, amount, v, format_datetime(seen, 'yyyy-MM-dd HH:mm:ss'), tags, dt, day FROM " + name + " WHERE " + where)
		}}
	}
	_, err := c.process(func(call faults.Call) error { // At each step that follows the repairs.
		entry := c.Entry()
		switches := call.Name == "UpdateTable" && call.After && entry.Parameters[table.ConvertingParameter] != ""
		if switches || isFirstVersion(call) {
			format, _ := table.FormatOf(entry)
			_, reader := through(format)
			reader.want(t)
		}
		return nil
	}).Apply(ctx, c.converted())
	c.Must(err)
	name, reader := through(c.to)
	reader.want(t)
	trino.SQL(t, fmt.Sprintf(mixedInsert, name, 6, " UTC", "ARRAY['t6']"))
	reader.want(t, 6)
	wantMixedTableSettled(t, c)
	c.refused(c.parquet(), evolution.FormatMismatch)
}

// wantMixedTableSettled shows that the plan is empty, and compares its notes.
func wantMixedTableSettled(t *testing.T, c convertible) {
	t.Helper()
	var want string
	if c.to == table.Delta { // Delta's readers take the bytes for text, so that file was not copied.
		want = "Some files store text as bytes with no annotation, for which pyarrow and DuckDB return bytes, and which may not " +
			"be valid UTF-8: v in " + c.url("dt="+layout.NullValue+"/day="+layout.NullValue+"/odd.parquet") + ". To have them " +
			"checked and converted, set evolution.annotate_strings = true."
	}
	if notes := c.planned(c.converted()); notes != want {
		t.Errorf("the plan notes %q, want %q", notes, want)
	}
}

func useWithSparkAndPython(t *testing.T, c convertible, spark *readers.SparkSession, python func(command, argument string) string) {
	name, byPython := "delta.`"+c.Location()+"`", mixedReader{name: "Python", date: "'%s'", timestamp: "'%sT%s+00:00'"}
	byPython.read = func(where string) ([][]any, error) { return parseRows(python("read", where)), nil }
	bySpark := mixedReader{name: "Spark", date: "DATE '%s'", timestamp: "TIMESTAMP '%s %s'", read: func(where string) ([][]any, error) {
		return spark.Query("SELECT * FROM " + name + " WHERE " + where)
	}}
	show := func() { // Spark has no Glue client, so its own catalog is given the current metadata.
		if c.to == table.Iceberg {
			metadata := formatkit.Iceberg{Lake: c.Lake}.Metadata()
			name = "ice.shown.t" + evolution.Digest(metadata)
			spark.SQL(t, fmt.Sprintf("CALL ice.system.register_table('%s', '%s')", name, metadata))
		}
	}
	show()
	bySpark.want(t)
	byPython.want(t)

	python("append", "6")
	show()
	spark.SQL(t, fmt.Sprintf(mixedInsert, name, 7, "", "array('t7')"))
	if c.to == table.Iceberg {
		spark.SQL(t, fmt.Sprintf("CALL ice.system.rewrite_data_files(table => '%s', options => map('rewrite-all', 'true'))", name))
		newest := spark.SQL(t, "SELECT file FROM "+name+".metadata_log_entries ORDER BY timestamp DESC LIMIT 1")
		c.edit(func(entry *catalog.Table) { entry.Parameters["metadata_location"] = fmt.Sprint(newest[0][0]) })
	} else {
		spark.SQL(t, "OPTIMIZE "+name)
		spark.SQL(t, "VACUUM "+name+" RETAIN 0 HOURS")
	}
	if files := formatkit.Of(c.Lake, c.to).DataFiles(); len(files) != 4 {
		t.Errorf("the compaction left %q, and there are 4 partitions", files)
	}
	bySpark.want(t, 6, 7)
	byPython.want(t, 6, 7)
	wantMixedTableSettled(t, c)
}

// startSparkWithLogs starts a session that has Delta, and Iceberg as the catalog ice.
func startSparkWithLogs(t *testing.T) *readers.SparkSession {
	jars := must(filepath.Glob(filepath.Join(tools.Path(t, "delta"), "io/delta/*/*/*.jar")))
	return readers.Spark(t, readers.SparkOptions{Jars: append(jars, tools.Path(t, "iceberg/spark-runtime.jar")), Conf: map[string]string{
		"spark.sql.extensions":                                     "io.delta.sql.DeltaSparkSessionExtension,org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
		"spark.sql.catalog.spark_catalog":                          "org.apache.spark.sql.delta.catalog.DeltaCatalog",
		"spark.sql.catalog.ice":                                    "org.apache.iceberg.spark.SparkCatalog",
		"spark.sql.catalog.ice.type":                               "hadoop",
		"spark.sql.catalog.ice.warehouse":                          "file:" + t.TempDir(),
		"spark.sql.adaptive.enabled":                               "false",
		"spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
		"spark.databricks.delta.snapshotPartitions":                "1",
		"spark.databricks.delta.retentionDurationCheck.enabled":    "false",
	}})
}
