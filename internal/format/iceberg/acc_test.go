package iceberg

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestAccSpark(t *testing.T) {
	t.Parallel()
	spark := startSpark(t)
	t.Run("deletes, time travel and restore", func(t *testing.T) { sparkWithDeletes(t, spark) })
	t.Run("made by sneeze", func(t *testing.T) { sparkOnOurTable(t, spark) })
	t.Run("upgraded from version 1", func(t *testing.T) { sparkUpgraded(t, spark) })
	t.Run("several decimal partition fields", func(t *testing.T) { sparkDecimalPartitions(t, spark) })
	t.Run("version 3", func(t *testing.T) { sparkVersion3(t, spark) })
	t.Run("row ids and deletion vectors", func(t *testing.T) { sparkRowLineage(t, spark) })
	t.Run("text to uuid and fixed", func(t *testing.T) { sparkNarrowedToOwnTypes(t, spark) })
	t.Run("own types, required and sorted", func(t *testing.T) { sparkOwnFeatures(t, spark) })
	t.Run("staged snapshots, new struct fields and late deletes", func(t *testing.T) { sparkAroundARetype(t, spark) })
}

func sparkWithDeletes(t *testing.T, spark *sparkLake) {
	spark.SQL(t, `CREATE TABLE ice.sales.orders (id int NOT NULL, amount decimal(10,3), region string, qty int, seen string, note string,
		address struct<zip:int,city:string>, price decimal(5,2)) USING iceberg PARTITIONED BY (region, truncate(100, id), price)
		TBLPROPERTIES ('write.delete.mode'='merge-on-read', 'write.metadata.metrics.column.note'='counts')`)
	spark.SQL(t, `INSERT INTO ice.sales.orders VALUES
		(1, 1.125, 'eu/n', 10, '2024-01-01 03:04:05', 'a', named_struct('zip', 1001, 'city', 'Oslo'), -1.5),
		(2, 2.125, 'eu/n', 20, '2024-01-02 03:04:05', 'b', null, -1.5),
		(3, -3.125, null, 30, 'never', 'c', named_struct('zip', 1003, 'city', 'Rome'), null),
		(4, null, null, null, null, 'd', null, null)`)
	spark.SQL(t, "DELETE FROM ice.sales.orders WHERE id = 2")
	w := spark.world(t, "orders", "id int, amount decimal(10,3), qty int, seen string, note string, address struct<zip:int,city:string>, price decimal(5,2)")
	w.spec.PartitionKeys = cols("region string")
	w.create()
	engines, before := spark.engines(w), strconv.FormatInt(*w.metadata().SnapshotID, 10)
	if len(w.contents().all()) == len(w.contents().data()) {
		t.Fatal("Spark wrote no delete file")
	}

	w.spec.Renames, w.spec.Fill, w.spec.KeyColumns = []evolution.Rename{rename("address.zip", "address.postcode")}, fill("priority", "1"), paths("id")
	w.spec.Policy.Drop, w.spec.Policy.NullOnCastError, w.spec.Backup.Table = paths("note"), paths("seen"), "orders_before"
	w.become("id bigint, amount decimal(28,6), qty decimal(18,2), seen timestamp, address struct<postcode:string,city:string>, price decimal(12,2), priority int")
	backup := w.lastBackup()
	wantAll(t, engines, "id, amount, region, qty, seen, address, price, priority", "id > 0", "", `[
		[1,"1.125000","eu/n","10.00","2024-01-01 03:04:05",{"postcode":"1001","city":"Oslo"},"-1.50",1],
		[3,"-3.125000",null,"30.00",null,{"postcode":"1003","city":"Rome"},null,1], [4,null,null,null,null,null,null,1]]`)
	wantAll(t, engines, "id", "amount < -3.000000 and qty >= 30.00 and address.postcode = '1003' and priority = 1 and seen is null", "", `[[3]]`)
	wantAll(t, engines, "id", "region = 'eu/n' and price = -1.50 and id < 100", "", `[[1]]`)
	wantAll(t, engines, "id, amount, note", "id < 4", before, `[[1,"1.125","a"],[3,"-3.125","c"]]`)
	// pyiceberg binds a filter to the current schema even in the past, where a retyped column had another id.
	wantAll(t, map[string]queryEngine{"Spark": engines["Spark"]}, "id", "qty > 15", before, `[[3]]`)
	copied := *w
	copied.spec.ID.Name = "orders_before"
	wantAll(t, spark.engines(&copied), "id, note", "qty > 5", "", `[[1,"a"],[3,"c"]]`)

	spark.commit(w, "INSERT INTO $TABLE VALUES (5, 5.000001, 'us', 50.5, null, null, 1, 2)", "DELETE FROM $TABLE WHERE id = 4",
		"CALL ice.system.expire_snapshots(table => '$TABLE', older_than => TIMESTAMP '2999-01-01 00:00:00')")
	w.wantPlan()
	for _, url := range w.files(w.spec.Location + "/data") {
		if name := store.Base(url); strings.HasPrefix(name, "00000-") && !w.reachable()[url] && !strings.Contains(url, "region=us") &&
			!strings.Contains(name, "deletes") {
			t.Errorf("snapshot expiry left %s", url)
		}
	}
	w.spec.Backup.Table, w.spec.Policy.NullOnCastError = "", nil
	w.restore(backup, "id bigint, amount decimal(28,6), qty decimal(18,2), seen string, note string, address struct<postcode:string,city:string>, price decimal(12,2), priority int")
	w.apply()
	wantAll(t, engines, "id, amount, seen, note, priority", "id > 0", "", `[[1,"1.125000","2024-01-01 03:04:05","a",1],
		[3,"-3.125000","never","c",1],[5,"5.000001",null,null,2]]`)
}

func sparkOnOurTable(t *testing.T, spark *sparkLake) {
	w := spark.world(t, "events", "id bigint, at timestamp, attrs map<string,int>")
	w.spec.PartitionKeys, w.spec.Partitioning, w.spec.KeyColumns = cols("dt date"), []string{"day(at)"}, paths("id")
	w.create()
	spark.commit(w, "INSERT INTO $TABLE VALUES (1, TIMESTAMP_NTZ '2024-01-02 03:04:05', map('k', 1), DATE '2024-01-02')")
	w.spec.Partitioning = []string{"hour(at)", "bucket(4, id)"}
	w.become("id bigint, at timestamp, attrs map<string,string>")
	spark.commit(w, "INSERT INTO $TABLE VALUES (2, TIMESTAMP_NTZ '2024-01-03 03:04:05', map('k', 'two'), DATE '2024-01-03')")
	wantAll(t, spark.engines(w), "id, at, dt", "at > '2024-01-02T03:00:00'", "", `[[1,"2024-01-02 03:04:05","2024-01-02"],[2,"2024-01-03 03:04:05","2024-01-03"]]`)
	if got := string(encode(spark.SQL(t, "SELECT attrs['k'] FROM ice."+spark.name(w)+" ORDER BY id"))); got != `[["1"],["two"]]` {
		t.Errorf("Spark reads the map as %s", got)
	}
	w.truncate("once")
	wantAll(t, spark.engines(w), "id", "id > 0", "", `[]`)
}

// sparkUpgraded has files without sequence numbers, and partition values of the types that manifests encode specially.
func sparkUpgraded(t *testing.T, spark *sparkLake) {
	if os.Getenv("SNEEZE_SLOW") == "" {
		t.Skip("set SNEEZE_SLOW=1")
	}
	const row = "(%d, %[1]d, TIMESTAMP '1969-12-31 23:59:59.5', TIMESTAMP_NTZ '2024-01-02 03:04:05', true, 1.5, X'00ff', DATE '2024-01-02')"
	spark.SQL(t, `CREATE TABLE ice.sales.old (id int, n int, at timestamp, wall timestamp_ntz, ok boolean, f double, b binary, d date)
		USING iceberg PARTITIONED BY (at, hours(wall), ok, f, b, months(d)) TBLPROPERTIES ('format-version'='1')`)
	spark.SQL(t, "INSERT INTO ice.sales.old VALUES "+fmt.Sprintf(row, 1)+", "+fmt.Sprintf(row, 2)+", "+fmt.Sprintf(row, 3))
	spark.SQL(t, "ALTER TABLE ice.sales.old SET TBLPROPERTIES ('format-version'='2', 'write.delete.mode'='merge-on-read')")
	spark.SQL(t, "DELETE FROM ice.sales.old WHERE id = 2")
	const columns = "id int, n %s, at timestamp, wall timestamp, ok boolean, f double, b binary, d date"
	w := spark.world(t, "old", fmt.Sprintf(columns, "int"))
	w.create()
	w.become(fmt.Sprintf(columns, "string"))
	spark.commit(w, "INSERT INTO $TABLE VALUES "+fmt.Sprintf(row, 4), "DELETE FROM $TABLE WHERE id = 3")
	wantAll(t, spark.engines(w), "id, n", "id > 0", "", `[[1,"1"],[4,"4"]]`)
	wantAll(t, map[string]queryEngine{"Spark": spark.engines(w)["Spark"]}, "id",
		"at = TIMESTAMP '1969-12-31 23:59:59.5' AND wall < TIMESTAMP_NTZ '2024-01-02 04:00:00' AND ok AND f = 1.5 AND b = X'00ff' AND d = '2024-01-02'",
		"", `[[1],[4]]`)
	if partitions := spark.SQL(t, "SELECT * FROM ice."+spark.name(w)+".partitions"); len(partitions) != 1 {
		t.Errorf("the files that Spark and sneeze wrote are in %d partitions", len(partitions))
	}
}

func sparkVersion3(t *testing.T, spark *sparkLake) {
	spark.SQL(t, `CREATE TABLE ice.sales.v3 (id int, n int, note string) USING iceberg
		TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='merge-on-read')`)
	spark.SQL(t, "INSERT INTO ice.sales.v3 VALUES (1, 10, 'a'), (2, 20, 'b')")
	spark.SQL(t, "DELETE FROM ice.sales.v3 WHERE id = 1")
	w := spark.world(t, "v3", "id int, n int, note string")
	w.create()
	w.spec.Renames, w.spec.Policy.Drop = []evolution.Rename{rename("n", "m")}, paths("note")
	w.become("id int, m bigint, extra string")
	spark.commit(w, "INSERT INTO $TABLE VALUES (3, 30, 'c')")
	wantAll(t, spark.engines(w), "id, m, extra", "m > 5", "", `[[2,20,null],[3,30,"c"]]`)
}

// sparkRowLineage has one Puffin file with two vectors, and an update, whose file stores its row's id.
func sparkRowLineage(t *testing.T, spark *sparkLake) {
	spark.SQL(t, `CREATE TABLE ice.sales.lineage (id int, n int, note string) USING iceberg
		TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read')`)
	spark.SQL(t, "INSERT INTO ice.sales.lineage SELECT /*+ COALESCE(1) */ * FROM VALUES (1, 10, 'a'), (2, 20, 'b'), (3, 30, 'c')")
	spark.SQL(t, "INSERT INTO ice.sales.lineage SELECT /*+ COALESCE(1) */ * FROM VALUES (4, 40, 'd'), (5, 50, 'e')")
	spark.SQL(t, "UPDATE ice.sales.lineage SET n = n + 1 WHERE id IN (2, 4)")
	w := spark.world(t, "lineage", "id int, n int, note string")
	w.create()
	if !slices.ContainsFunc(w.contents().all(), isVector) {
		t.Fatal("Spark wrote no deletion vector")
	}
	read := func(w *world) string {
		return canonical(spark.engines(w)["Spark"]("id, string(n), _row_id", "id > 0", ""))
	}
	before := read(w)
	wantSame := func(after string, w *world) {
		t.Helper()
		if got := read(w); got != before || strings.Contains(got, "null") {
			t.Errorf("after %s, Spark reads %s, want %s", after, got, before)
		}
	}
	w.spec.Policy.Drop, w.spec.Backup.Table = paths("note"), "lineage_before"
	w.become("id int, n string")
	wantSame("a retype", w)
	copied := *w
	copied.spec.ID.Name, w.spec.Backup.Table = "lineage_before", ""
	wantSame("a backup", &copied)
	w.restore(w.lastBackup(), "id int, n string, note string")
	w.spec.Policy.Drop = nil
	w.apply()
	wantSame("a restore", w)
	w.spec.Restore = evolution.Trigger{}
	w.truncate("once")
	w.restore(w.lastBackup(), "id int, n string, note string")
	w.apply()
	wantSame("a truncate and its restore", w)
	spark.commit(w, "DELETE FROM $TABLE WHERE id = 1", "INSERT INTO $TABLE VALUES (6, '60', 'f')")
	wantAll(t, spark.engines(w), "id, n, note", "id > 0", "", `[[2,"21","b"],[3,"30","c"],[4,"41","d"],[5,"50","e"],[6,"60","f"]]`)
	if got := spark.engines(w)["Spark"]("count(DISTINCT _row_id)", "id > 0", ""); got != "[[5]]" {
		t.Errorf("five rows have %s ids", got)
	}
}

func sparkOwnFeatures(t *testing.T, spark *sparkLake) {
	w := spark.world(t, "own", "id int, at timestamp, key uuid")
	w.spec.SortOrder = sortedBy("at desc")
	w.create()
	spark.commit(w, "INSERT INTO $TABLE VALUES (1, TIMESTAMP_NTZ '2024-01-02 03:04:05', null)")
	w.spec.Required = map[string]bool{"id": true}
	w.become("id int, at timestamptz, key uuid")
	wantAll(t, map[string]queryEngine{"pyiceberg": spark.engines(w)["pyiceberg"]}, "id", "at = '2024-01-02T03:04:05+00:00'", "", `[[1]]`)
	w.spec.Parameters = map[string]*string{versionProperty: new("3")}
	w.apply()
	spark.commit(w, "INSERT INTO $TABLE VALUES (2, TIMESTAMP '2024-01-02 03:04:06Z', null)")
	w.wantPlan()
	wantAll(t, map[string]queryEngine{"Spark": spark.engines(w)["Spark"]}, "id, unix_seconds(at)",
		"at >= TIMESTAMP '2024-01-02 03:04:05Z'", "", `[[1,1704164645],[2,1704164646]]`)
}

// sparkNarrowedToOwnTypes has UUIDs whose order differs as signed and as unsigned numbers. Spark has no time, so that
// comes last.
func sparkNarrowedToOwnTypes(t *testing.T, spark *sparkLake) {
	spark.SQL(t, "CREATE TABLE ice.sales.texts (id int, k string, f binary, t string, tags array<int>) USING iceberg")
	spark.SQL(t, "INSERT INTO ice.sales.texts SELECT /*+ COALESCE(1) */ * FROM VALUES (1, '"+lowID+"', X'6162', '5:06', array()), "+
		"(2, upper('"+highID+"'), X'ff00', '23:59:59.5', array(null)), (3, null, null, null, array(1))")
	w := spark.world(t, "texts", "id int, k string, f binary, t string, tags array<int>")
	w.create()
	w.spec.Fill, w.spec.Required = fill("filled", highID), map[string]bool{"tags": true, "filled": true}
	w.become("id int, k uuid, f fixed(2), t string, tags array<int>, filled uuid")
	engines := spark.engines(w)
	wantAll(t, engines, "id, k, filled", "id > 1", "", `[[2,"`+highID+`","`+highID+`"],[3,null,"`+highID+`"]]`)
	inSpark := map[string]queryEngine{"Spark": engines["Spark"]}
	wantAll(t, inSpark, "id, size(tags)", "k = '"+lowID+"' AND f = X'6162'", "", `[[1,0]]`)
	wantAll(t, inSpark, "id, size(tags)", "k = '"+highID+"' AND f = X'ff00' AND filled = k", "", `[[2,1]]`)
	w.become("id int, k uuid, f fixed(2), t time, tags array<int>, filled uuid")
	wantAll(t, map[string]queryEngine{"pyiceberg": engines["pyiceberg"]}, "id, t", "t > '05:06:00'", "", `[[2,"23:59:59.500000"]]`)
}

func sparkAroundARetype(t *testing.T, spark *sparkLake) {
	spark.SQL(t, `CREATE TABLE ice.sales.audited (id int, s struct<a:int>) USING iceberg TBLPROPERTIES ('write.wap.enabled'='true')`)
	spark.SQL(t, "INSERT INTO ice.sales.audited VALUES (1, named_struct('a', 1)), (2, null)")
	spark.SQL(t, "SET spark.wap.id=audit")
	spark.SQL(t, "INSERT INTO ice.sales.audited VALUES (3, named_struct('a', 3))")
	spark.SQL(t, "RESET spark.wap.id")
	w := spark.world(t, "audited", "id int, s struct<a:int>")
	w.create()
	old := w.metadata().schema.Fields

	w.spec.Columns, w.spec.Policy.Drop = cols("id string, s struct<b:string>"), paths("s.a")
	_, _, err := w.plan()
	w.wantRefusal(err, evolution.UnsafeWriters, "staged snapshots")
	spark.commit(w, "CALL ice.system.publish_changes('$TABLE', 'audit')")
	w.apply()
	wantAll(t, spark.engines(w), "id, s", "id > '0'", "", `[["1",{"b":null}],["2",null],["3",{"b":null}]]`)

	w.upsertAs(old[:1], `[[1],[2]]`, `[[2]]`)
	w.apply()
	wantAll(t, map[string]queryEngine{"Spark": spark.engines(w)["Spark"]}, "id", "id > '0'", "", `[["2"],["3"]]`)
}

// pyicebergWorld is a new table on Glue and S3, with a way to run pyiceberg's commands on it.
func pyicebergWorld(t *testing.T, s3 *s3fake.Server, glue *gluefake.Server, name, columns string) (*world, func(command string, args ...string), map[string]queryEngine) {
	py := readers.Python(t).S3(s3.URL)
	w := &world{t: t, store: s3.Store(), catalog: glue.Catalog(), spec: specOf(name, "s3://lake/sales/"+name, columns)}
	w.create()
	run := func(command string, args ...string) {
		py.Run(t, withPyiceberg, append([]string{command, glue.URL, w.spec.Table}, args...)...)
	}
	return w, run, map[string]queryEngine{"pyiceberg": pyiceberg(t, py, glue.URL, func() string { return w.spec.Table })}
}

func TestAccPyicebergAroundARetype(t *testing.T) {
	t.Parallel()
	s3, glue := s3fake.Start(t), gluefake.Start(t)
	glue.CreateDatabase("sales")
	t.Run("files without ids", func(t *testing.T) {
		w, run, engines := pyicebergWorld(t, s3, glue, "imports", "id bigint, v bigint")
		run("add_file", `[{"id": 1, "v": 10}]`)
		w.become("id bigint, v string")
		run("add_file", `[{"id": 2, "v": "twenty"}]`)
		w.wantPlan()
		wantAll(t, engines, "id, v", "id > 0", "", `[[1,"10"],[2,"twenty"]]`)
		wantAll(t, engines, "id", "v = 'twenty'", "", `[[2]]`)
	})
	t.Run("a writer that loaded the table before", func(t *testing.T) {
		w, run, engines := pyicebergWorld(t, s3, glue, "stale", "id bigint, v bigint")
		loaded := theMetadata(w)
		w.spec.Columns, w.spec.Policy.WritersPausedFor = cols("id bigint, v string"), nil
		w.wantRefused(evolution.UnsafeWriters, "writers_paused_for")
		run("append", `[{"id": 1, "v": 10}, {"id": 2, "v": 20}]`, loaded)
		run("delete", "id = 2")
		wantAll(t, engines, "id, v", "v > 0", "", `[[1,10]]`)

		loaded, w.spec.Policy.WritersPausedFor = theMetadata(w), paths("v")
		w.apply()
		run("append", `[{"id": 3, "v": 30}, {"id": 4, "v": 40}]`, loaded)
		w.wantPlan("repair v: widen bigint -> string")
		w.apply()
		run("delete", "id = 4")
		wantAll(t, engines, "id, v", "v > '0'", "", `[[1,"10"],[3,"30"]]`)
	})
}

// trinoOnAMigratedTable has a file whose names differ in case from the mapping's, which only Trino reads as it stands.
func trinoOnAMigratedTable(t *testing.T, w *world, query func(sql string) [][]any) {
	w.create()
	w.setProperty(mappingProperty, `[{"field-id":1,"names":["orderid"]},{"field-id":2,"names":["n"]}]`)
	w.addFile("OrderId int, n int", `[[7,1]]`)
	w.spec.Policy.OnFileDrift = evolution.WarnDrift
	for _, columns := range []string{"orderid int, n int", "orderid int, n string"} {
		w.become(columns)
		if got := string(encode(query("SELECT orderid FROM iceberg." + w.spec.Table + " WHERE orderid = 7"))); got != "[[7]]" {
			t.Errorf("under %s, Trino reads %s", columns, got)
		}
	}
}

func TestAccPyicebergAndTrino(t *testing.T) {
	t.Parallel()
	s3, glue := s3fake.New(), gluefake.Start(t)
	t.Cleanup(s3.Close)
	glue.CreateDatabase("sales")
	py, trino := readers.Python(t).S3(s3.URL), readers.Trino(t, glue.URL, s3.URL, "iceberg")
	t.Run("migrated", func(t *testing.T) {
		w := &world{t: t, store: s3.Store(), catalog: glue.Catalog(), spec: specOf("migrated", home+"-migrated", "orderid int, n int")}
		trinoOnAMigratedTable(t, w, func(sql string) [][]any { return trino.SQL(t, sql) })
	})
	for _, version := range []string{"1", "2"} {
		t.Run("version "+version, func(t *testing.T) {
			w := &world{t: t, store: s3.Store(), catalog: glue.Catalog(), spec: specOf("v"+version, home+version,
				"id bigint, amount decimal(28,6), qty decimal(18,2), seen timestamp, address struct<postcode:string,city:string>, "+
					"tags array<string>, at timestamp, status string")}
			run := func(command string, args ...string) string {
				return strings.TrimSpace(py.Run(t, withPyiceberg, append([]string{command, glue.URL, w.spec.Table}, args...)...))
			}
			engines := map[string]queryEngine{
				"pyiceberg": pyiceberg(t, py, glue.URL, func() string { return w.spec.Table }),
				"Trino": func(columns, where, snapshot string) string {
					if snapshot != "" {
						snapshot = "FOR VERSION AS OF " + snapshot
					}
					return string(encode(trino.SQL(t, fmt.Sprintf("SELECT %s FROM iceberg.%s %s WHERE %s", columns, w.spec.Table, snapshot, where))))
				},
			}
			before := run("create", w.spec.Location, version)
			w.spec.PartitionKeys, w.spec.Partitioning = cols("`ship day` date"), []string{"bucket(2, id)"}
			w.spec.Renames, w.spec.Policy.Drop = []evolution.Rename{rename("address.zip", "address.postcode")}, paths("note")
			w.spec.Fill, w.spec.KeyColumns = fill("status", "open"), paths("id")
			_, err := w.tryApply(atSwap(1, false, func() error { run("append", `[{"id": 9, "qty": 90}]`); return nil }))
			w.wantRefusal(err, evolution.UnsafeWriters, "not paused")
			w.apply()

			wantAll(t, engines, "id, amount, qty, seen, address, tags, status", "id < 3", "", `[
				[1,"1.125000","10.00","2024-01-01 03:04:05",{"postcode":"1001","city":"Oslo"},["1"],"open"],
				[2,"2.125000","20.00","2024-01-02 03:04:05",{"postcode":"1002","city":"Oslo"},["2"],"open"]]`)
			wantAll(t, engines, "id", "amount > 2.125000 and qty = 30.00 and status = 'open' and id = 3", "", `[[3]]`)
			wantAll(t, engines, "id, qty, status", "qty > 30.00", "", `[[9,"90.00","open"]]`)
			// Row 1 was in a file without ids, and the one name mapping now gives its amount to the new field.
			wantAll(t, engines, "id, amount, note", "id < 3", before, `[[1,null,"note 1"],[2,"2.125","note 2"]]`)
			if files := run("files", "seen > '2024-01-03T00:00:00'"); files != "1" {
				t.Errorf("a filter on a retyped column opens %s files, want 1", files)
			}
			run("append", `[{"id": 4, "amount": "4.000001", "status": "new"}]`)
			trino.SQL(t, "INSERT INTO iceberg."+w.spec.Table+" (id, amount, status) VALUES (5, 5.5, 'new')")
			wantAll(t, engines, "id, amount", "status = 'new'", "", `[[4,"4.000001"],[5,"5.500000"]]`)
			w.wantPlan()
		})
	}
}
