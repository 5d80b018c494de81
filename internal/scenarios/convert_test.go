package scenarios

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func TestAMixedTableIsRepairedAndConverted(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c.columns = "id bigint, amount decimal(28,6), v string, at timestamp"
		c.Put(c.url("dt=a%2Fb/clean.parquet"), c.columns, `[[1, "1.000001", "a", null]]`)
		c.Apply(c.parquet())
		c.Put(c.url("dt=2/old.parquet"), "id int, amount decimal(10,3), V string, at timestamp", `[[2, "2.5", "b", "2024-01-02 03:04:05"]]`,
			parquetkit.TimestampUnit(arrow.Nanosecond))
		c.register(c.url("dt=2"), "2")
		identified := must(formatkit.WithFieldIDs(ctx, must(parquetkit.Encode("v string, id bigint", `[["c", 3]]`)), 1, 2))
		folder := c.outsideIfAllowed() + "/none"
		c.PutBytes(folder+"/ids.parquet", identified)
		c.register(folder, layout.NullValue)
		untouched := c.keeps(c.url("dt=a%2Fb"))

		lines := []string{"repair amount: widen decimal(10,3) -> decimal(28,6)", "repair at: convert timestamp_ns -> timestamp",
			"repair id: remove field id", "repair id: widen int -> bigint", "repair v: remove field id", "repair v: rename V -> v", c.forward()}
		if c.to == table.Delta {
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, "field id") })
		}
		c.planned(c.converted(), lines...)
		c.become(c.converted())
		const rows = `[[1, "1.000001", "a", null, "a/b"], [2, "2.500000", "b", "2024-01-02 03:04:05", "2"], [3, null, "c", null, null]]`
		c.has(rows)
		untouched()
		if copies := c.backedUp(); len(copies) > 0 {
			t.Errorf("no file loses a value, and the backup has %v", slices.Collect(maps.Keys(copies)))
		}
		c.planned(c.parquet(), c.back())
		c.become(c.parquet())
		c.has(rows)
	})
}

func TestIcebergGetsEveryTimestampInMicroseconds(t *testing.T) {
	t.Parallel()
	c := convertible{lake: inMemory(t), to: table.Iceberg, columns: "at timestamp"}
	c.Apply(c.parquet())
	c.PutBytes(c.url("a.parquet"), int96File(t, 1000))
	c.planned(c.converted(), "repair at: convert int96 -> timestamp", c.forward())

	fine := c.clone(t)
	fine.PutBytes(fine.url("fine.parquet"), int96File(t, 1001))
	_, _, err := fine.process(fine.readOnly).Plan(ctx, fine.converted())
	wantRefusal(t, err, evolution.ValueDoesNotFit, "fine.parquet")

	c.become(c.converted())
	c.has(`[["1970-01-01 00:00:00.000001"]]`)
	wantSaid(t, c.content(formatkit.Iceberg{Lake: c.Lake}.Metadata()), `"timestamptz"`)

	c.PutBytes(c.url("late.parquet"), int96File(t, 2000))
	wantSaid(t, c.planned(c.converted()), "late.parquet") // It is reported, and not added.
}

// int96File has one value of the column at, some nanoseconds into 1970.
func int96File(t *testing.T, nanoseconds uint64) []byte {
	const julianDayOf1970 = 2440588
	var value parquet.Int96
	binary.LittleEndian.PutUint64(value[:], nanoseconds)
	binary.LittleEndian.PutUint32(value[8:], julianDayOf1970)
	return oneValueFile(t, pqschema.NewInt96Node("at", parquet.Repetitions.Optional, -1), value)
}

// oneValueFile writes a physical type that no declared type gives.
func oneValueFile[V any](t testing.TB, node pqschema.Node, value V) []byte {
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, must(pqschema.NewGroupNode("schema", parquet.Repetitions.Required, pqschema.FieldList{node}, -1)))
	column, _ := must(must(w.AppendRowGroupChecked()).NextColumn()).(interface {
		WriteBatch(values []V, definitions, repetitions []int16) (int64, error)
	})
	must(column.WriteBatch([]V{value}, []int16{1}, nil))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestAConvertedTableIsRegisteredAgainBeforeItsFirstCommit(t *testing.T) {
	toEachFormat(t, func(t *testing.T, start convertible) {
		start = start.withTwoDays()
		start.become(start.converted())
		_, err := start.process(start.readOnly).PlanCreate(ctx, start.converted(), &engine.State{}) // As -replace plans.
		start.Must(err)

		c := start.clone(t)
		c.Must(c.process(nil).Destroy(ctx, c.ID))
		c.become(c.converted())
		c.has(twoDays)
	})
}

func TestAConversionComputesNothingAgain(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		c.columns += ", twice bigint"
		twice := compute("twice", "id * 2")
		c.Apply(c.parquet(twice))
		events, untouched := c.Entry().Parameters[table.HistoryParameter], c.keeps(c.url("dt=1"))
		c.planned(c.converted(twice), c.forward())
		c.become(c.converted(twice))
		c.has(`[[1, "a", 2, "1"], [2, "b", 4, "2"]]`)
		untouched()
		if now := c.Entry().Parameters[table.HistoryParameter]; now != events || events == "" {
			t.Errorf("the history was %q, and is %q", events, now)
		}
	})
}

func TestAConversionTakesTheWaitsThatItsPlanGives(t *testing.T) {
	toEachFormat(t, func(t *testing.T, start convertible) {
		unpartitioned, retyped := start.clone(t), start.clone(t).withTwoDays()
		unpartitioned.keys, retyped.columns = "", "id string, v string"
		drifted := start.clone(t).withTwoDays()
		drifted.Put(drifted.url("dt=2/a.parquet"), "id int, v string", `[[2, "b"]]`)
		for name, c := range map[string]convertible{
			"clean": start.withTwoDays(), "unpartitioned": unpartitioned.withTwoDays(), "retyped": retyped, "drifted": drifted,
		} {
			for _, s := range []table.Spec{c.converted(), c.parquet()} {
				s.Policy.ReaderGrace = time.Minute
				p := c.process(nil)
				var waited time.Duration
				onWait(p, time.Minute, func() { waited += time.Minute })
				p.Sleep = p.Hive.Timing.Sleep
				_, estimate, err := p.Plan(ctx, s)
				c.Must(err)
				_, err = p.Apply(ctx, s)
				c.Must(err)
				if waited != estimate.Waits.Total() {
					t.Errorf("%s, to %s: the plan gave %+v, and the apply waited %s", name, s.Format, estimate.Waits, waited)
				}
			}
		}
	})
}

func TestAConversionKeepsTheEntryAndGoingBackRestoresIt(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		c.edit(func(entry *catalog.Table) {
			entry.Description, entry.Owner, entry.Parameters["team"] = "Orders", "ann", "sales"
			entry.Storage.Columns[1].Comment, entry.PartitionKeys[0].Comment = "A value", "The day"
			entry.Storage.Columns[1].Parameters = map[string]string{"pii": "no"}
		})
		c.Apply(c.parquet())
		entry, partitions, files := c.Entry(), c.partitions(), c.contents(c.Location())

		c.become(c.converted())
		now := c.Entry()
		listed := slices.Concat(now.Storage.Columns, now.PartitionKeys)
		got := []string{now.Description, now.Owner, now.Parameters["team"], now.Storage.Location, now.Parameters["classification"],
			listed[1].Comment, listed[1].Parameters["pii"], listed[2].Comment}
		wantSame(t, "the entry", got, []string{"Orders", "ann", "sales", c.Location(), "", "A value", "no", "The day"})
		c.planned(c.converted(describe("Orders"), func(s *table.Spec) { s.Comments = map[string]string{"v": "A value", "dt": "The day"} }))

		c.become(c.parquet())
		now = c.Entry()
		now.Version = entry.Version
		if !reflect.DeepEqual(now, entry) || !reflect.DeepEqual(c.partitions(), partitions) || !maps.Equal(c.contents(c.Location()), files) {
			t.Errorf("going back gave\n%+v\n%+v\nwant\n%+v\n%+v\nand the same files", now, c.partitions(), entry, partitions)
		}
	})
}

func TestColumnsChangeBeforeAConversion(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		c.columns = "id string, rank int"
		s := c.converted(drop("v"), fill("rank", "7"), parameters("team", "sales"))
		notes := c.planned(s, "widen id: bigint -> string", "add rank: int", "drop v: string", "update parameter team", c.forward())
		wantSaid(t, notes, "restore_from cannot restore", "the one that this apply takes")
		c.become(s)
		c.has(`[["1", 7, "1"], ["2", 7, "2"]]`)
	})
}

func TestProjectedTablesAreConverted(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c.keys = "day string, n string"
		projection := []string{"projection.enabled", "true", "projection.day.type", "date", "projection.day.format", "yyyy/MM/dd",
			"projection.day.range", "2024/01/01,NOW", "projection.n.type", "integer", "projection.n.range", "1,20", "projection.n.digits", "2"}
		raw := c.outsideIfAllowed()
		c.settings = with(parameters(append(projection, "storage.location.template", raw+"/${n}-${day}/")...))
		c.Put(raw+"/07-2024/01/31/a.parquet", c.columns, `[[1, "a"]]`)
		if c.to == table.Iceberg { // Under the location, it would be refused.
			c.Put(raw+"/21-2024/01/31/out-of-range.parquet", c.columns, `[[2, "b"]]`)
		}
		c.Apply(c.parquet())
		wantSaid(t, c.refused(c.converted(c.settings...), evolution.InvalidSetting), "Take the projection's parameters out")

		c.become(c.converted(func(s *table.Spec) { s.Parameters = map[string]*string{"projection.enabled": nil} }))
		c.has(`[[1, "a", "2024/01/31", "07"]]`)
		if template := c.Entry().Parameters["storage.location.template"]; template != "" {
			t.Errorf("the entry still has the template %s", template)
		}
		c.become(c.parquet())
	})
}

func TestADateKeyIsReadByItsProjectionsFormat(t *testing.T) {
	c := convertible{lake: inMemory(t), to: table.Delta, columns: "id bigint", keys: "day date"}
	c.Put(c.url("day=20240131/a.parquet"), c.columns, `[[1]]`)
	c.Apply(c.parquet(parameters("projection.enabled", "true", "projection.day.type", "date", "projection.day.format", "yyyyMMdd")))
	c.become(c.converted())
	c.has(`[[1, "2024-01-31"]]`)
}

func TestConvertedFilesHaveTheirBounds(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c.columns, c.keys = "id bigint, at timestamp", ""
		c.Put(c.url("a.parquet"), "ID bigint, at timestamp", `[[5, "1970-01-01 00:00:02"], [-3, null], [9, "1970-01-01 00:00:01"]]`,
			parquetkit.RowGroupSize(2), parquetkit.TimestampUnit(arrow.Millisecond))
		c.Apply(c.parquet())
		lines := []string{c.forward()}
		if c.to == table.Iceberg {
			lines = slices.Insert(lines, 0, "repair at: convert timestamp_ms -> timestamp")
		}
		c.planned(c.converted(), lines...)
		c.become(c.converted())
		if c.to == table.Delta {
			wantSaid(t, c.content(c.url("_delta_log/00000000000000000000.json")), strings.ReplaceAll(`{"maxValues":{"ID":9,`+
				`"at":"1970-01-01T00:00:02.000Z"},"minValues":{"ID":-3,"at":"1970-01-01T00:00:01.000Z"},"nullCount":{"ID":0,"at":1},`, `"`, `\"`))
			return
		}
		f := formatkit.Iceberg{Lake: c.Lake}.Files()[0]
		number := func(bound []byte) int64 { return int64(binary.LittleEndian.Uint64(bound)) }
		got := fmt.Sprint(number(f.LowerBoundValues()[1]), number(f.UpperBoundValues()[1]), number(f.LowerBoundValues()[2]),
			number(f.UpperBoundValues()[2]), f.NullValueCounts())
		wantSame(t, "the manifest", []string{got}, []string{"-3 9 1000000 2000000 map[1:0 2:1]"})
	})
}

func TestAConversionIsRefusedWithAllItsCauses(t *testing.T) {
	c := convertible{lake: inMemory(t), to: table.Iceberg, columns: "id tinyint, v varchar(9)", keys: "dt string"}.withTwoDays()
	c.Must(lakekit.AddIndex(ctx, c.Catalog, c.ID))
	c.Put(c.url("dt=1/extra.parquet"), "id tinyint, secret string", `[[3, "x"]]`)
	c.Put(c.url("dt=3/a.parquet"), c.columns, `[[4, "d"]]`)
	message := c.refused(c.converted(noBackup, func(s *table.Spec) { s.Policy.WritersMoved = false }), evolution.UnsafeWriters,
		evolution.BackupRequired, evolution.PinnedColumn, evolution.UnknownPath, evolution.IncompatibleType, evolution.UnlistedFiles)
	wantSaid(t, message, "writers_moved = true", "by_day", "secret (string)", "Declare it as int", "Declare it as string", "dt=3/a.parquet")
}

func TestWhatAConversionRefuses(t *testing.T) {
	oldCalendar := parquetkit.KeyValue("org.apache.spark.legacyDateTime", "")
	cases := map[string]struct {
		arrange func(*convertible)
		with    []setting
		only    string
		code    evolution.Code
		says    string
	}{
		"a file that no query reads": {code: evolution.UnlistedFiles, says: "notes.csv",
			arrange: func(c *convertible) { c.PutBytes(c.url("notes.csv"), []byte("a")) }},
		"a file that was set aside": {code: evolution.UnlistedFiles, says: "set aside",
			arrange: func(c *convertible) { c.PutBytes(c.url(layout.AsideFolder+"/a.aside"), []byte("a")) }},
		"a backup under the location": {code: evolution.InvalidSetting, says: "overlaps",
			with: with(func(s *table.Spec) { s.Backup.Location = s.Location + "/_backups" })},
		"two partitions in one folder": {code: evolution.PartitionValue, says: "more than one partition",
			arrange: func(c *convertible) { c.register(c.url("dt=1"), "9") }},
		"a partition of JSON": {code: evolution.UnsupportedTable, says: "not registered as Parquet", arrange: func(c *convertible) {
			json := catalog.Storage{Location: "s3://other/json", Serde: catalog.Serde{Library: "org.openx.data.jsonserde.JsonSerDe"}}
			c.Must(c.Catalog.CreatePartitions(ctx, c.ID, []catalog.Partition{{Values: []string{"0"}, Storage: json}}))
		}},
		"buckets": {code: evolution.UnsupportedTable, says: "bucket column",
			arrange: func(c *convertible) { c.edit(func(e *catalog.Table) { e.Storage.BucketColumns = []string{"id"} }) }},
		"a streaming job's log": {code: evolution.UnsupportedTable, says: "_spark_metadata",
			arrange: func(c *convertible) { c.PutBytes(c.url("_spark_metadata/0"), []byte("v1")) }},
		"another table over the files": {code: evolution.SharedFiles, says: "sales.twin",
			arrange: func(c *convertible) { c.named("twin").Apply(c.named("twin").spec(c.columns, "", at(c.url("dt=1")))) }},
		"an empty table inside": {code: evolution.SharedFiles, says: "sales.inner has a folder",
			arrange: func(c *convertible) { c.named("inner").Apply(c.named("inner").spec(c.columns, "", at(c.url("inner")))) }},
		"drift that may not be repaired": {code: evolution.InvalidSetting, says: "on_file_drift", with: with(onDrift(evolution.WarnDrift))},
		"a key that a file contradicts": {only: table.Iceberg, code: evolution.PartitionValue, says: "other values",
			arrange: func(c *convertible) { c.Put(c.url("dt=1/b.parquet"), "id bigint, dt string", `[[3, "2"]]`) }},
		"a null in a key column": {only: table.Iceberg, code: evolution.KeyColumn, says: "dt=1/b.parquet", with: with(keys("v")),
			arrange: func(c *convertible) { c.Put(c.url("dt=1/b.parquet"), c.columns, `[[3, null]]`) }},
		"a date of the old calendar": {only: table.Iceberg, code: evolution.ValueDoesNotFit, says: "dt=1/old.parquet", arrange: func(c *convertible) {
			c.columns += ", born date"
			c.Apply(c.parquet())
			c.Put(c.url("dt=1/new.parquet"), c.columns, `[[3, "c", "2001-01-01"]]`, oldCalendar)
			c.planned(c.converted(), c.forward())
			c.Put(c.url("dt=1/old.parquet"), c.columns, `[[4, "d", "0001-01-01"]]`, oldCalendar)
		}},
		"a partition outside the location": {only: table.Delta, code: evolution.UnsupportedTable, says: "Copy them under the location",
			arrange: func(c *convertible) {
				c.Put("s3://other/far/a.parquet", c.columns, `[[3, "c"]]`)
				c.register("s3://other/far", "3")
			}},
		"bytes of a fixed length": {only: table.Iceberg, code: evolution.IncompatibleType, says: "fixed length", arrange: func(c *convertible) {
			c.columns += ", hash binary"
			c.Apply(c.parquet())
			node := pqschema.NewFixedLenByteArrayNode("hash", parquet.Repetitions.Optional, 2, -1)
			c.PutBytes(c.url("dt=1/fixed.parquet"), oneValueFile(c.T, node, parquet.FixedLenByteArray("ab")))
		}},
		"a name with a space": {only: table.Delta, code: evolution.InvalidSetting, says: "column mapping", arrange: func(c *convertible) {
			c.columns += ", `a b` int"
			c.Apply(c.parquet())
			c.planned(c.converted(parameters("delta.columnMapping.mode", "name")), "update parameter delta.columnMapping.mode", c.forward())
		}},
	}
	toEachFormat(t, func(t *testing.T, start convertible) {
		start = start.withTwoDays()
		for name, refusal := range cases {
			if refusal.only != "" && refusal.only != start.to {
				continue
			}
			t.Run(name, func(t *testing.T) {
				c := start.clone(t)
				if refusal.arrange != nil {
					refusal.arrange(&c)
				}
				wantSaid(t, c.refused(c.converted(refusal.with...), refusal.code), refusal.says)
			})
		}
	})
}

func TestGoingBackIsRefused(t *testing.T) {
	toEachFormat(t, func(t *testing.T, start convertible) {
		start = start.withTwoDays()
		start.become(start.converted())

		c := start.clone(t)
		c.commit(`[[3, "c"]]`, "1")
		wantSaid(t, c.refused(c.parquet(), evolution.FormatMismatch), "has had a commit")

		c = start.clone(t)
		c.columns += ", extra int"
		wantSaid(t, c.refused(c.parquet(), evolution.InvalidSetting), "add extra: int")

		c = start.clone(t)
		c.PutBytes(c.url("dt=1/uncommitted.parquet"), must(formatkit.WithFieldIDs(ctx, must(parquetkit.Encode(c.columns, `[[3, "c"]]`)), 1, 2)))
		wantSaid(t, c.refused(c.parquet(), evolution.UnlistedFiles), "uncommitted.parquet")

		c = start.clone(t)
		for url, manifest := range c.contents(c.parquet().Backup.Location) {
			c.PutBytes(url, []byte(strings.ReplaceAll(manifest, "/dt=2", "/elsewhere")))
		}
		wantSaid(t, c.refused(c.parquet(), evolution.DamagedBackup), "gone, unreadable or changed")
	})
}

func TestBackupsFromBeforeAConversion(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		whole := c
		c.columns = "id bigint"
		c.Apply(c.parquet(drop("v")))
		id := c.Entry().Parameters[table.LastBackupParameter]
		restore := func(s *table.Spec) { s.Restore = evolution.Trigger{Value: id, Changed: true} }
		wantSaid(t, c.planned(c.converted(), c.forward()), "restore_from cannot restore", id)

		sameApply := whole.clone(t)
		sameApply.become(sameApply.converted(restore))
		sameApply.has(twoDays)

		c.become(c.converted())
		wantSaid(t, whole.refused(whole.converted(restore), evolution.RestoreConflict), "go back", id)
		c.become(c.parquet())
		whole.become(whole.parquet(restore))
		whole.has(twoDays)
	})
}

// TestAConversionSurvivesACrashAtAnyWrite goes each way, and afterwards either goes on or reverts.
func TestAConversionSurvivesACrashAtAnyWrite(t *testing.T) {
	toEachFormat(t, func(t *testing.T, partitioned convertible) {
		unpartitioned := partitioned.clone(t)
		unpartitioned.keys = ""
		drifted := partitioned.clone(t).withTwoDays()
		drifted.Put(drifted.url("dt=2/a.parquet"), "id bigint, V string", `[[2, "b"]]`)
		for name, start := range map[string]convertible{
			"partitioned": partitioned.withTwoDays(), "unpartitioned": unpartitioned.withTwoDays(), "drifted": drifted,
		} {
			t.Run(name, func(t *testing.T) { sweepConversion(start.clone(t), start.parquet(), start.converted()) })
			if name != "drifted" {
				start.become(start.converted())
				t.Run(name+", back", func(t *testing.T) { sweepConversion(start.clone(t), start.converted(), start.parquet()) })
			}
		}
	})
}

func sweepConversion(start convertible, from, to table.Spec) {
	rows := spell(start.rows())
	for write := 0; ; write++ {
		for _, after := range []bool{false, true} {
			c := start.clone(start.T)
			hook, crashed := faults.Crash(write, after)
			_, err := c.process(hook).Apply(ctx, to)
			if !crashed() {
				c.Must(err)
				c.T.Logf("%d writes", write)
				return
			}
			moment := fmt.Sprintf("after a crash at write %d (after it: %t), the table", write, after)
			wantSame(c.T, moment, spell(c.rows()), rows)
			for _, s := range []table.Spec{to, from} {
				next := c.clone(c.T)
				next.become(s)
				wantSame(c.T, moment+" as "+s.Format, spell(next.rows()), rows)
			}
		}
	}
}

func TestAConversionUnderLakeFormation(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		l, glue := onGlue(t)
		c.lake = l
		c = c.withTwoDays()
		outside := "s3://other/orders"
		c.Put(outside+"/a.parquet", c.columns, `[[3, "c"]]`)
		c.register(outside, "3")
		glue.RegisterLocation(c.Root)
		codes := []evolution.Code{evolution.LakeFormation}
		if c.to == table.Delta {
			codes = append(codes, evolution.UnsupportedTable)
		}
		wantSaid(t, c.refused(c.converted(), codes...), "grants_checked_for", outside)

		c.Must(c.Catalog.DeletePartitions(ctx, c.ID, [][]string{{"3"}}))
		c.become(c.converted(grantsCheckedFor("*")))
		c.has(twoDays)
		c.become(c.parquet())
		c.has(twoDays)
	})
}
