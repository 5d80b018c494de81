//go:build unix

package hudi_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

const (
	narrowOrders = "id bigint, ts bigint, amount decimal(10,3) | dt string"
	wideOrders   = "id bigint, ts bigint, amount decimal(28,6), note string | dt string"
)

func narrowOrder(id, ts int, amount, dt string) string {
	return fmt.Sprintf("SELECT %dL id, %dL ts, CAST(%s AS DECIMAL(10,3)) amount, '%s' dt", id, ts, amount, dt)
}

func wideOrder(id, ts int, amount, dt string) string {
	return fmt.Sprintf("SELECT %dL id, %dL ts, CAST(%s AS DECIMAL(28,6)) amount, 'new' note, '%s' dt", id, ts, amount, dt)
}

var firstOrders = []string{narrowOrder(1, 5, "1234567.891", "a"), narrowOrder(2, 5, "-0.001", "a"), narrowOrder(3, 5, "NULL", "b c"),
	narrowOrder(4, 5, "-9999999.999", "b c")}

// wantWidened reads firstOrders after the change, and again after an upsert in the new schema.
func (l realLake) wantWidened() {
	l.T.Helper()
	l.wantQuery("SELECT _hoodie_record_key, amount, note, dt FROM t ORDER BY id",
		`[["1","1234567.891000",null,"a"],["2","-0.001000",null,"a"],["3",null,null,"b c"],["4","-9999999.999000",null,"b c"]]`)
	l.upsert(wideOrder(1, 6, "1234567890123456789012.345678", "a"), wideOrder(2, 4, "7", "a")) // The second is out of date.
	l.wantQuery("SELECT id, amount, note FROM t ORDER BY id",
		`[[1,"1234567890123456789012.345678","new"],[2,"-0.001000",null],[3,null,null],[4,"-9999999.999000",null]]`)
	l.wantQuery("SELECT id FROM t WHERE amount = -9999999.999 OR amount > 99999999 ORDER BY id", `[[1],[4]]`)
}

func (s *servers) bloomIndex(t *testing.T) {
	l := s.onDisk(t, "hoodie.metadata.index.bloom.filter.enable", "true", "hoodie.index.type", "BLOOM",
		"hoodie.bloom.index.use.metadata", "true")
	l.upsert(firstOrders...)
	l.apply(l.spec(narrowOrders))
	config := l.timeline().Config
	l.apply(l.spec(wideOrders))
	l.want("hoodie.properties", l.timeline().Config, config)
	l.wantWidened()
}

func (s *servers) everyKindOfChange(t *testing.T) {
	l := s.onDisk(t, "hoodie.datasource.write.partitionpath.field", "")
	const row = "SELECT ?L id, 1L ts, ? n, '?x' code, 'n?' note, DATE '1500-01-0?' day, TIMESTAMP '2024-01-0? 03:04:05.000678' at, " +
		"named_struct('a', ?, 'b', 'x') s, array(named_struct('p', 0, 'q', ?)) items, map('k', ?) m"
	l.upsert(strings.ReplaceAll(row, "?", "1"), strings.Replace(strings.ReplaceAll(row, "?", "2"), "2x", "22", 1))
	const first = "id bigint, ts bigint, n int, code string, note string, day date, at timestamp, s struct<a:int,b:string>, " +
		"items array<struct<p:int,q:int>>, m map<string,int>"
	l.apply(l.spec(first))

	t.Log("An add with no fill writes no file")
	files := l.live("_hoodie_file_name")
	added := strings.NewReplacer("n int,", "n int, extra double,", "a:int,", "a:int,z:date,").Replace(first)
	l.apply(l.spec(added))
	l.want("the files", l.live("_hoodie_file_name"), files)
	l.upsert(strings.NewReplacer("? n,", "3 n, 1.5D extra,", "'b',", "'z', DATE '2024-01-01', 'b',", "?", "3").Replace(row))
	const all = "SELECT id, n, extra, code, note, string(day), string(at), s.a, s.b, items[0].q, m['k'] FROM t WHERE s.z IS NULL OR extra > 1 ORDER BY id"
	const allRows = `[[1,1,null,"1x","n1","1500-01-01","2024-01-01 03:04:05.000678",1,"x",1,1],` +
		`[2,2,null,"22","n2","1500-01-02","2024-01-02 03:04:05.000678",2,"x",2,2],[3,3,1.5,"3x","n3","1500-01-03","2024-01-03 03:04:05.000678",3,"x",3,3]]`
	l.wantQuery(all, allRows)

	t.Log("One commit widens, narrows, renames, drops and fills")
	changed := l.spec("id bigint, ts bigint, n decimal(12,2), extra double, code int, remark string, day timestamp, at timestamp, "+
		"s struct<a:string,z:date>, items array<struct<p:int,q:bigint,r:int>>, m map<string,double>, priority int", rename("note", "remark"), drop("s.b"))
	changed.Fill.Columns = []evolution.ColumnFill{{Path: path("priority"), Value: "7"}}
	l.wantRefused(changed, evolution.ValueDoesNotFit, "code")
	changed.Policy.NullOnCastError = []schema.Path{path("code")}
	l.want("the values nulled", l.apply(changed).Nulled["code"], int64(2))
	l.wantQuery("SELECT id, n, code, remark, string(day), string(at), to_json(s), items[0].q, items[0].r, m['k'], priority FROM t "+
		"WHERE n >= 2 AND priority = 7 ORDER BY id", `[[2,"2.00",22,"n2","1500-01-02 00:00:00","2024-01-02 03:04:05.000678","{\"a\":\"2\"}",2,null,2,7],`+
		`[3,"3.00",null,"n3","1500-01-03 00:00:00","2024-01-03 03:04:05.000678","{\"a\":\"3\",\"z\":\"2024-01-01\"}",3,null,3,7]]`)
	l.wantQuery("SELECT id FROM t WHERE code = 22 AND day > TIMESTAMP '1500-01-01 12:00:00'", "[[2]]")
	id := l.Entry().Parameters[table.LastBackupParameter]

	t.Log("A truncate empties the table, and two restores bring back what was lost before it")
	changed.Truncate = evolution.Trigger{Value: "1", Changed: true}
	l.apply(changed)
	l.wantQuery("SELECT count(*) FROM t", "[[0]]")
	changed.Restore = evolution.Trigger{Value: l.lastBackup(), Changed: true}
	l.apply(changed)
	restored := l.spec(added, drop("remark"), drop("priority"), drop("items.element.r"))
	restored.Restore = evolution.Trigger{Value: id, Changed: true}
	l.apply(restored)
	l.wantQuery(all, allRows)
	l.upsert(strings.NewReplacer("? n,", "9 n, 2D extra,", "'b',", "'z', DATE '2024-01-01', 'b',", "?", "3").Replace(row))
	l.wantQuery("SELECT id, n FROM t ORDER BY id", "[[1,1],[2,2],[3,9]]")

	t.Log("A writer that still has a column's old name fails, and a corrupt file does not stop a truncate")
	renamed := strings.Replace(added, "note", "remark", 1)
	l.apply(l.spec(renamed, rename("note", "remark")))
	l.wantUpsertToFail(strings.NewReplacer("? n,", "8 n, 2D extra,", "'b',", "'z', DATE '2024-01-01', 'b',", "?", "3").Replace(row), "remark")
	l.wantQuery("SELECT n, remark FROM t WHERE id = 3", `[[9,"n3"]]`)
	live, err := l.timeline().Files(ctx)
	l.Must(err)
	l.PutBytes(live[0].URL, []byte("cut"))
	l.apply(l.spec(renamed, func(s *table.Spec) { s.Truncate = evolution.Trigger{Value: "2", Changed: true} }))
	l.wantQuery("SELECT count(*) FROM t", "[[0]]")
}

func (s *servers) otherWriters(t *testing.T) {
	l := s.onDisk(t)
	maps.Copy(l.options, locking)
	l.upsert(firstOrders...)
	l.apply(l.spec(narrowOrders))
	wide, job := l.spec(wideOrders), l.spark.(*inSession)
	wide.Parameters = map[string]*string{}
	for key, value := range locking {
		wide.Parameters[key] = &value
	}

	job.before = func() { l.upsert(narrowOrder(1, 6, "5", "a")) }
	_, err := l.process(nil).Apply(ctx, wide)
	l.wantRefusal(err, evolution.WriterConflict, "Another writer")
	l.wantNoWorkFiles()
	l.want("the unfinished writes, and the fence", []any{l.timeline().Pending(), table.IsFenced(l.Entry())}, []any{[]string{}, false})
	l.wantQuery("SELECT amount FROM t WHERE id = 1", `[["5.000"]]`)

	t.Log("The check under the lock also stops a commit of the schema alone")
	job.before = func() { l.upsert(narrowOrder(1, 7, "5", "a")) }
	_, err = l.process(nil).Apply(ctx, l.spec("note string, "+narrowOrders))
	l.wantRefusal(err, evolution.WriterConflict, "Another writer")

	job.before = nil
	wide.Parameters[lockKey] = new("org.apache.hudi.aws.transaction.lock.DynamoDBBasedLockProvider")
	_, err = l.process(nil).Apply(ctx, wide)
	l.wantRefusal(err, evolution.InvalidSetting, "hudi-aws-bundle")
	l.want("the writes", []int{len(l.timeline().Completed()), len(l.timeline().Pending())}, []int{3, 0})
	wide.Parameters["hoodie.write.lock.provider"] = new(locking["hoodie.write.lock.provider"])
	l.apply(wide)
	l.wantQuery("SELECT amount FROM t WHERE id < 3 ORDER BY id", `[["5.000000"],["-0.001000"]]`)
}

func (s *servers) onlyVisibleFiles(t *testing.T) {
	t.Run("a missing file, and writers in another time zone", func(t *testing.T) {
		l := s.onDisk(t)
		l.upsert(firstOrders...)
		l.upsert(narrowOrder(1, 6, "5", "a"))
		l.apply(l.spec(narrowOrders))
		live, err := l.timeline().Files(ctx)
		l.Must(err)
		l.Must(os.Rename(live[0].URL, live[0].URL+".away"))
		_, err = l.process(nil).Apply(ctx, l.spec(wideOrders))
		l.wantRefusal(err, evolution.UnsupportedTable, "Hudi's own list")
		l.Must(os.Rename(live[0].URL+".away", live[0].URL))

		stored := time.Now().Add(5 * time.Hour) // As if the last instant had been stated five hours to the west.
		names, err := filepath.Glob(filepath.Join(l.Location(), ".hoodie/timeline", live[0].Time+"*"))
		l.Must(err)
		for _, name := range names {
			l.Must(os.Chtimes(name, stored, stored))
		}
		_, err = l.process(nil).Apply(ctx, l.spec(wideOrders))
		l.wantRefusal(err, evolution.InvalidSetting, "ahead of its last writer's")
		l.wantNoWorkFiles()
		l.wantQuery("SELECT amount FROM t WHERE id = 1", `[["5.000"]]`)
	})

	for _, version := range []string{"6", "8"} {
		t.Run("commits archived after a savepoint, version "+version, func(t *testing.T) {
			l := s.onDisk(t, "hoodie.metadata.enable", "false", "hoodie.archive.beyond.savepoint", "true",
				"hoodie.clean.commits.retained", "1", "hoodie.keep.min.commits", "2", "hoodie.keep.max.commits", "3", "hoodie.write.table.version", version)
			l.upsert(firstOrders...)
			savepoint := l.timeline().Completed()[0]
			l.session.Run(t, hudiScript, "savepoint", l.Location(), version, savepoint)
			l.upsert(narrowOrder(1, 6, "5", "a"))
			update := l.timeline().Completed()[1]
			for ts := 6; ts < 12 && slices.Contains(l.timeline().Completed(), update); ts++ {
				l.upsert(narrowOrder(3, ts, "NULL", "b c"))
			}
			active := l.timeline().Completed()
			l.want("whether the savepoint and the update are active", []bool{active[0] == savepoint, slices.Contains(active, update)}, []bool{true, false})
			l.want("the live rows", l.live("id", "amount")[0], "1 5.000")
			l.apply(l.spec(narrowOrders))
			_, err := l.process(nil).Apply(ctx, l.spec(wideOrders))
			l.wantRefusal(err, evolution.UnsupportedTable, "archived past a savepoint")
			l.session.Run(t, hudiScript, "delete_savepoint", l.Location(), version, savepoint)
			_, err = l.process(nil).Apply(ctx, l.spec(wideOrders))
			l.wantRefusal(err, evolution.UnsupportedTable, "archived past a savepoint")
			for ts := 20; ts < 26 && slices.Contains(l.timeline().Completed(), savepoint); ts++ {
				l.upsert(narrowOrder(3, ts, "NULL", "b c"))
			}
			config := l.timeline().Config
			l.apply(l.spec(wideOrders))
			l.want("hoodie.properties", l.timeline().Config, config)
			l.wantQuery("SELECT id FROM t WHERE amount = 5", `[[1]]`)
			l.upsert(wideOrder(1, 7, "1234567890123456789012.345678", "a"), wideOrder(2, 4, "7", "a"))
			l.wantQuery("SELECT amount, note FROM t ORDER BY id",
				`[["1234567890123456789012.345678","new"],["-0.001000",null],[null,null],["-9999999.999000",null]]`)
		})
	}
}

func (s *servers) sampleTables(t *testing.T) {
	for name, columns := range map[string]string{
		"cow_v6_complexkeygen_hivestyle":   sampleStart + sampleEnd + " | byteField int, shortField int",
		"cow_v8_simplekeygen_nonhivestyle": sampleStart + "shortField int, " + sampleEnd + " | byteField int",
	} {
		t.Run(name, func(t *testing.T) {
			l := s.onDisk(t)
			l.unzip(name)
			l.apply(l.spec(columns))
			others := []string{"_hoodie_record_key", "_hoodie_partition_path", "id", "name", "isactive", "bytefield", "shortfield", "intfield",
				"longfield", "floatfield", "doublefield", "datefield", "timestampfield", "binaryfield", "arrayfield", "mapfield", "structfield"}
			before := l.live(others...)
			l.apply(l.spec("extra int, " + strings.Replace(columns, "decimal(10,5)", "decimal(28,6)", 1)))
			l.want("the other columns", l.live(others...), before)
			l.wantQuery("SELECT id, decimalField, extra FROM t WHERE byteField = 10 ORDER BY id", `[[1,"12345.678900",null],[3,"11111.222220",null]]`)
		})
	}
}
