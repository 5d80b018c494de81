package scenarios

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/bytesearch"
	"terraform.local/sneeze/internal/testkit/readers"
)

//go:embed testdata/erase_writers.py
var eraseWriters string

// declaring gives a format that sets nothing but its name.
func declaring(name string) format {
	return format{name: name, process: iceberg2.process, configure: func(_ lake, s *table.Spec) { s.Format = name }}
}

func TestAccEraseOnAVersionedBucket(t *testing.T) {
	t.Parallel()
	for name, places := range map[string][]string{
		table.Parquet: {"/_sneeze/"},
		table.Iceberg: {"orders/data/", "orders/metadata/", "table/metadata/"},
		table.Delta:   {".checkpoint.parquet", "00.json", "_change_data/", "manifest.json"},
	} {
		t.Run(name, func(t *testing.T) {
			l, glue := onGlue(t)
			l, s3 := withVersionedS3(t, l)
			e, py := erasing{l, declaring(name)}, readers.Python(t).S3(s3.URL)
			runOn := func(id, location string, args ...string) string {
				t.Helper()
				return py.Run(t, eraseWriters, append([]string{name, glue.URL, id, location}, args...)...)
			}
			run := func(args ...string) string { t.Helper(); return runOn(e.ID.String(), e.Location(), args...) }
			row := func(id int) string {
				return fmt.Sprintf(`{"id": %d, "mail": "SECRET-m%[1]d", "s": {"phone": "SECRET-p%[1]d", "k": %[1]d}, "note": "n%[1]d", `+
					`"ssn": "SECRET-s%[1]d"}`, id)
			}
			run("write", "["+row(1)+"]")
			run("write", "["+row(2)+","+row(3)+","+row(9)+"]")
			run("delete", "mail", "SECRET-m9")
			ninth := map[bool]string{true: `, [9, {"k": 9}]`}[name == table.Parquet]

			const nested = "s struct<phone:string,k:bigint>"
			e.apply("id bigint, mail string, " + nested + ", note string, ssn string")
			e.apply("id bigint, email string, "+nested+", note string, ssn string", rename("mail", "email"))
			backup := e.apply("id bigint, email string, "+nested+", ssn string", drop("note"), backupTable("orders_before"))
			if name == table.Iceberg {
				run("drop", "ssn")
			}
			const left = "id bigint, s struct<k:bigint>"
			e.apply(left, drop("email", "s.phone", "ssn"))
			bytesearch.WantFound(t, s3.EveryVersion("s3://lake/"), secret, append(places, "backups/")...)

			erased := erase("email", "s.phone", "ssn")
			e.apply(left, erased)
			everything := s3.EveryVersion("s3://lake/")
			for _, entry := range []string{"orders", "orders_before"} {
				everything[entry] = glue.EveryVersion("sales", entry)
			}
			bytesearch.WantGone(t, everything, secret)
			wantRows(t, "a scan", parseRows(run("read", "id,s", "0")), `[[1, {"k": 1}], [2, {"k": 2}], [3, {"k": 3}]`+ninth+`]`)
			wantRows(t, "a filter", parseRows(run("read", "id,s", "3")), `[[3, {"k": 3}]`+ninth+`]`)

			ninth = strings.Replace(ninth, `{"k": 9}`, `"n9"`, 1)
			const notes = `[[1, "n1"], [2, "n2"], [3, "n3"]`
			copied := runOn("sales.orders_before", e.named("orders_before").Entry().Storage.Location, "read", "id,note", "0")
			wantRows(t, "the backup's table", parseRows(copied), notes+ninth+"]")
			e.apply(left+", note string", restoreFrom(backup), erased)
			run("write", `[{"id": 4, "s": {"k": 4}, "note": "n4"}]`)
			run("maintain")
			wantRows(t, "the restored table", parseRows(run("read", "id,note", "0")), notes+ninth+`, [4, "n4"]]`)
			e.format.wantNoPlan(e.lake, e.declare(left+", note string", erased))
			bytesearch.WantGone(t, s3.EveryVersion("s3://lake/"), secret)
		})
	}
}

// A file that has been deleted leaves its bounds in the current snapshot, which must then be written again.
func TestAccEraseBoundsInTheCurrentSnapshot(t *testing.T) {
	t.Parallel()
	l, glue := onGlue(t)
	l, s3 := withVersionedS3(t, l)
	e, py := erasing{l, declaring(table.Iceberg)}, readers.Python(t).S3(s3.URL)
	run := func(args ...string) string {
		t.Helper()
		return py.Run(t, eraseWriters, append([]string{table.Iceberg, glue.URL, e.ID.String(), e.Location()}, args...)...)
	}
	run("write", `[{"id": 1, "email": "SECRET-1"}]`)
	run("drop", "email")
	run("write", `[{"id": 2}]`)
	run("delete", "id", "1")
	_, estimate, err := e.plan(e.declare("id bigint", erase("email")))
	e.Must(err)
	wantSaid(t, estimate.Erasure.TimeTravel, "3 of 3")
	e.apply("id bigint", erase("email"))
	bytesearch.WantGone(t, s3.EveryVersion("s3://lake/"), secret)
	run("write", `[{"id": 3}]`)
	wantRows(t, "the table", parseRows(run("read", "id", "0")), `[[2], [3]]`)
	run("maintain")
}

// Spark's own DROP COLUMN leaves the values in the live files, in statistics files and in checkpoints.
func TestAccEraseWhatSparkDropped(t *testing.T) {
	if os.Getenv("SNEEZE_SLOW") == "" {
		t.Skip("takes minutes; set SNEEZE_SLOW=1")
	}
	server, spark := startJavaCatalog(t), startSparkWithLogs(t)
	spark.SQL(t, "SET spark.sql.catalog.rest=org.apache.iceberg.spark.SparkCatalog")
	for key, value := range map[string]string{"type": "rest", "uri": server.uri, "cache-enabled": "false"} {
		spark.SQL(t, "SET `spark.sql.catalog.rest."+key+"`="+value)
	}
	const (
		first = "id int, email string, s struct<phone:string,k:int>, note string"
		left  = "id int, s struct<k:int>"
	)
	row := func(id int) string {
		return fmt.Sprintf("(%d, 'SECRET-m%[1]d', named_struct('phone', 'SECRET-p%[1]d', 'k', %[1]d), 'n%[1]d')", id)
	}
	story := func(t *testing.T, e erasing, name string, beforeDrop []string, places ...string) (sql func(string) [][]any) {
		sql = func(statement string) [][]any {
			t.Helper()
			return spark.SQL(t, strings.ReplaceAll(statement, "$T", name))
		}
		sql("INSERT INTO $T SELECT /*+ COALESCE(1) */ * FROM VALUES " + row(1) + ", " + row(2) + ", " + row(9))
		sql("INSERT INTO $T VALUES " + row(3))
		sql("DELETE FROM $T WHERE email = 'SECRET-m9'")
		e.apply(first)
		backup := e.apply("id int, email string, s struct<phone:string,k:int>", drop("note"), backupTable("orders_before"))
		for _, statement := range append(beforeDrop, "ALTER TABLE $T DROP COLUMNS (email, s.phone)") {
			sql(statement)
		}
		sql("INSERT INTO $T VALUES (4, named_struct('k', 4))")
		bytesearch.WantFound(t, e.everything(), secret, places...)
		e.apply(left, erase("email", "s.phone"))
		bytesearch.WantGone(t, e.everything(), secret)
		sql("REFRESH TABLE $T")
		wantRows(t, "a scan", sql("SELECT id, s.k FROM $T"), `[[1, 1], [2, 2], [3, 3], [4, 4]]`)
		wantRows(t, "a filter", sql("SELECT id FROM $T WHERE s.k = 2 OR id > 3"), `[[2], [4]]`)
		e.apply(left+", note string", restoreFrom(backup))
		sql("UPDATE $T SET note = 'new' WHERE id = 2")
		wantRows(t, "the restored table", sql("SELECT id, note FROM $T"), `[[1, "n1"], [2, "new"], [3, "n3"], [4, null]]`)
		return sql
	}
	const notes = `[[1, "n1", null], [2, "n2", null], [3, "n3", null]]`
	for _, version := range []string{"2", "3"} {
		t.Run("Iceberg "+version, func(t *testing.T) {
			e := erasing{server.open(t), declaring(table.Iceberg)}
			e.apply(first, parameters("format-version", version, "write.delete.mode", "merge-on-read"))
			sql := story(t, e, "rest.sales.orders", []string{"CALL rest.system.compute_table_stats(table => 'sales.orders', columns => array('email'))"},
				"orders/data/", "orders/metadata/")
			wantRows(t, "the backup's table", sql("SELECT id, note, email FROM rest.sales.orders_before"), notes)
			for url := range e.contents(e.Location()) {
				if strings.HasSuffix(url, ".stats") {
					t.Errorf("%s, which has a sketch of the column, is left", url)
				}
			}
			sql("CALL rest.system.rewrite_data_files(table => 'sales.orders', options => map('rewrite-all', 'true'))")
			sql("CALL rest.system.expire_snapshots('sales.orders', TIMESTAMP '2100-01-01 00:00:00')")
			wantRows(t, "the compacted table", sql("SELECT id FROM $T"), `[[1], [2], [3], [4]]`)
		})
	}
	t.Run("Delta", func(t *testing.T) {
		e := erasing{onDisk(t), declaring(table.Delta)}
		name := "delta.`" + e.Location() + "`"
		spark.SQL(t, "CREATE TABLE "+name+" ("+first+") USING delta TBLPROPERTIES ('delta.columnMapping.mode' = 'name', "+
			"'delta.checkpointInterval' = '3', 'delta.enableDeletionVectors' = 'true', 'delta.checkpointPolicy' = 'v2')")
		sql := story(t, e, name, nil, "_sidecars/", "01.json")
		copied := "delta.`" + e.named("orders_before").Entry().Storage.Location + "`"
		wantRows(t, "the backup's table", sql("SELECT id, note, email FROM "+copied), notes)
		sql("VACUUM $T RETAIN 0 HOURS")
		wantRows(t, "the vacuumed table", sql("SELECT id FROM $T"), `[[1], [2], [3], [4]]`)
		if plan, _, err := e.plan(e.declare(left+", note string", erase("email", "s.phone"))); err != nil || plan.Has(evolution.Erase) {
			t.Errorf("the next plan is %q, with the error %v", evolution.Lines(plan.Changes), err)
		}
	})
}
