package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/readers"
)

// These are tables as crawlers, streaming jobs and pandas leave them.

func inMicroseconds(s *table.Spec) { s.Policy.TimestampUnit = evolution.Microseconds }
func annotating(s *table.Spec)     { s.Policy.AnnotateStrings = true }

func TestAStreamingSinkTakesWhatTouchesNoFile(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("dt=1/old.parquet"), "id int", `[[1]]`)
		l.Put(l.url("dt=1/new.parquet"), "id bigint, mail string", `[[2, "ada"]]`)
		l.PutBytes(l.url("_spark_metadata/0"), []byte("v1"))
		l.PutBytes(l.url("dt=1/failed.parquet"), []byte("PAR1 cut off"))
		defer l.keeps(l.Location())()
		const columns, more = "id bigint, mail string", "id bigint, mail string, rank int"
		l.Apply(l.spec(columns, "dt string"))
		l.refuse(l.spec(more, "dt string"), evolution.UnsupportedTable, "_spark_metadata", `backfill = "never"`)
		notes := l.change(l.spec(more, "dt string", backfill(evolution.Never), describe("Sink")), "add rank: int", "update description")
		wantSaid(t, notes, "streaming", "old.parquet")
		l.wantColumns(more)
		l.refuse(l.spec("id decimal(20,0), mail string, rank int", "dt string"), evolution.UnsupportedTable, "streaming")
		l.refuse(l.spec(more, "dt string", truncate), evolution.UnsupportedTable, "streaming")
	})
}

func TestDriftThatMisleadsInASinkIsRefused(t *testing.T) {
	l := inMemory(t)
	l.Apply(l.spec("v decimal(18,2)", ""))
	l.Put(l.url("a.parquet"), "v int", `[[1]]`)
	l.PutBytes(l.url("_spark_metadata/0"), []byte("v1"))
	l.refuse(l.spec("v decimal(18,2)", ""), evolution.UnsupportedTable, `on_file_drift = "warn"`)
	l.change(l.spec("v decimal(18,2), w int", "", onDrift(evolution.WarnDrift), backfill(evolution.Never)), "add w: int")
}

func TestAnUnreadableFileStopsNoChangeOfTheCatalog(t *testing.T) {
	l := inMemory(t)
	l.Apply(l.spec("id int", ""))
	l.PutBytes(l.url("a.parquet"), []byte("PAR1 cut off"))
	l.change(l.spec("id int, w int", "", onDrift(evolution.WarnDrift), backfill(evolution.Never)), "add w: int")
}

func TestATableThatIsReadByPositionGainsALastColumn(t *testing.T) {
	l := inMemory(t)
	l.Apply(l.spec("id int", "", parameters("parquet.column.index.access", "true")))
	l.Put(l.url("a.parquet"), "_col0 int", `[[1]]`)
	defer l.keeps(l.Location())()
	l.refuse(l.spec("id int, w int", ""), evolution.UnsupportedTable, `backfill = "never"`)
	l.refuse(l.spec("w int, id int", "", backfill(evolution.Never)), evolution.UnsupportedTable, "position")
	l.change(l.spec("id int, w int", "", backfill(evolution.Never)), "add w: int")
	l.wantColumns("id int, w int")
}

func TestAccAKeyLeavesTheFilesAndStaysAKey(t *testing.T) {
	t.Parallel()
	py, l := readers.Python(t), onDisk(t)
	const read = `
import sys, pandas
try:
    print(pandas.read_parquet(sys.argv[1]).astype(str).values.tolist())
except Exception:
    print("fails")`
	l.Put(l.url("day=a/1.parquet"), "id int, Day string", `[[1, "a"]]`)
	l.Put(l.url("day=b/1.parquet"), "id int, day int", `[[2, 7]]`)
	l.Apply(l.spec("id int", "day string"))
	before := py.Run(t, read, l.Location())
	l.refuse(l.spec("id int", "day string", drop("day"), noBackup), evolution.BackupRequired)
	l.change(l.spec("id int", "day string", drop("day")), "repair Day: drop")
	l.wantPartitions("a", "b")
	const want = "[['1', 'a'], ['2', 'b']]"
	if wantSaid(t, py.Run(t, read, l.Location()), want); strings.Contains(before, want) {
		t.Error("pandas could read the folder before")
	}
}

func TestAKeyThatIsListedAsAColumnIsDrift(t *testing.T) {
	t.Parallel()
	repeat := func(e *catalog.Table) { e.Storage.Columns = append(e.Storage.Columns, e.PartitionKeys...) }
	l, _ := onGlue(t)
	l.Put(l.url("day=1/a.parquet"), "id int, day string", `[[1, "1"]]`)
	s := l.spec("id int", "day string", noBackup, autoShrink)
	l.Apply(s)
	l.edit(repeat)
	l.register(l.url("day=2"), "2")
	check := l.keeps(l.Location())
	l.change(s, "repair duplicate column day", "repair partition columns")
	l.wantColumns("id int")
	check()
	l.edit(repeat)
	l.Apply(l.spec("id bigint", "day string"))
	l.wantColumns("id bigint")

	l, _ = onGlue(t)
	s = l.spec("id int", "day string", inFormat(table.Delta))
	l.applyAny(s)
	l.edit(repeat)
	l.applyAny(s)
	wantSame(t, "Delta's entry", table.Fields(l.Entry().Storage.Columns).Names(), []string{"id"})
}

func TestACrawlersKeyIsRenamedInTheCatalog(t *testing.T) {
	t.Parallel()
	l, _ := onGlue(t)
	l.Apply(l.spec("id int", "partition_0 string, dt string"))
	l.Put(l.url("2020/dt=1/a.parquet"), "id int", `[[1]]`)
	l.register(l.url("2020/dt=1"), "2020", "1")
	check, named := l.keeps(l.Location()), rename("partition_0", "year")
	l.refuse(l.spec("id int", "year string, dt string"), evolution.PartitionKeys, "rename block")
	l.refuse(l.spec("id int", "partition_0 string, day string", rename("dt", "day")), evolution.PartitionKeys, "2020/dt=1")
	l.change(l.spec("id int", "year int, dt string", named), "rename partition_0 -> year", "update year: string -> int")
	check()
	l.change(l.spec("id bigint", "y int, dt string", named, rename("year", "y")), "widen id: int -> bigint", "rename year -> y")
	wantSame(t, "the keys", table.Fields(l.Entry().PartitionKeys).Names(), []string{"y", "dt"})
	l.wantPartitions("2020,1")
	l.want(`[[1]]`)
	l.Must(lakekit.AddIndex(ctx, l.Catalog, l.ID))
	l.refuse(l.spec("id bigint", "z int, dt string", rename("y", "z")), evolution.PinnedColumn, "by_day")
}

func TestAProjectionFollowsItsKeysName(t *testing.T) {
	l := inMemory(t)
	projection := parameters("projection.enabled", "true", "projection.p.type", "injected", "storage.location.template", l.url("${p}"))
	l.Put(l.url("2020/a.parquet"), "id int", `[[1]]`)
	l.Apply(l.spec("id int", "p string", projection))
	l.refuse(l.spec("id int", "year string", rename("p", "year"), projection), evolution.InvalidSetting, "projection.p.type")
	l.change(l.spec("id int", "year string", rename("p", "year")), "rename p -> year")
	got := l.Entry().Parameters
	wantSame(t, "the projection", []string{got["projection.p.type"], got["projection.year.type"], got["storage.location.template"]},
		[]string{"", "injected", l.url("${year}")})
}

func (l lake) readByOwnReader(py *readers.Py, format string) (rows [][]any) {
	l.T.Helper()
	place := l.Location()
	if format == table.Iceberg {
		place = formatkit.Iceberg{Lake: l.Lake}.Metadata()
	}
	l.Must(json.Unmarshal([]byte(py.Run(l.T, readLogged, format, place)), &rows))
	return rows
}

func TestAccAKeyIsRenamedWhereFieldsHaveIDs(t *testing.T) {
	t.Parallel()
	py, keyedDelta := readers.Python(t), mappedDelta
	keyedDelta.keys = "dt string"
	for _, g := range []logged{iceberg2, keyedDelta, plainDelta} {
		l, f := onDisk(t), g.on("disk", onDisk)
		s := l.spec("id int", "")
		f.configure(l, &s)
		g.seed(l, s, change{rows: `[[1], [2]]`})
		s.PartitionKeys = l.Fields("day string")
		rename("dt", "day")(&s)
		if g.name == plainDelta.name {
			l.refuseAny(s, evolution.PartitionKeys, "column mapping")
			continue
		}
		l.applyAny(s)
		f.wantNoPlan(l, s)
		wantSame(t, g.name, formatkit.Of(l.Lake, g.format).Names(), []string{"id", "day"})
		wantRows(t, g.name, l.readByOwnReader(py, g.format), `[[1, "1"], [2, "2"]]`)
	}
}

func (l lake) registerAs(serde, location string, values ...string) {
	l.T.Helper()
	storage := l.Entry().Storage
	storage.Location, storage.Serde.Library, storage.InputFormat = location, serde, "org.apache.hadoop.mapred.TextInputFormat"
	l.Must(l.Catalog.CreatePartitions(ctx, l.ID, []catalog.Partition{{Values: values, Storage: storage}}))
}

func TestAPartitionOfAnotherFormatIsLeftAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		const jsonSerde, csvSerde = "org.openx.data.jsonserde.JsonSerDe", "org.apache.hadoop.hive.serde2.OpenCSVSerde"
		l.Put(l.url("dt=2/a.parquet"), "id int, mail string", `[[2, "ada"]]`)
		l.Apply(l.spec("id int, mail string", "dt string"))
		l.PutBytes(l.url("dt=1/a.json"), []byte(`{"id": 1}`))
		l.registerAs(jsonSerde, l.url("dt=1"), "1")
		defer l.keeps(l.url("dt=1"))()
		l.change(l.spec("id int, mail string, x int", "dt string", backfill(evolution.Never)), "add x: int")
		notes := l.change(l.spec("id bigint, x int", "dt string", drop("mail")), "widen id: int -> bigint", "drop mail: string")
		wantSaid(t, notes, "not registered as Parquet", l.url("dt=1"))
		l.wantColumns("id bigint, x int")
		wantRows(t, "the Parquet file", l.readFile(l.url("dt=2/a.parquet"), l.Fields("id bigint, mail string")), `[[2, null]]`)

		l.registerAs(csvSerde, l.url("dt=0"), "0")
		l.refuse(l.spec("x int", "dt string", drop("id")), evolution.UnsupportedTable, "position", l.url("dt=0"))
		l.change(l.spec("id bigint, x int, y int", "dt string"), "add y: int")
		l.Apply(l.spec("id bigint, x int, y int", "dt string", truncate))
		var left []string
		for _, p := range l.partitions() {
			left = append(left, p.Storage.Location+" "+p.Storage.Serde.Library)
		}
		slices.Sort(left)
		wantSame(t, "the partitions", left, []string{l.url("dt=0") + " " + csvSerde, l.url("dt=1") + " " + jsonSerde})
	})
}

func TestAFileWithALongNameIsRetypedAndRestored(t *testing.T) {
	t.Parallel()
	l := onDisk(t)
	for _, stem := range []string{strings.Repeat("a", 235), strings.Repeat("a", 247), "x" + strings.Repeat("é", 123)} {
		l.Put(l.url(stem+".parquet"), "id int, mail string", `[[1, "ada"]]`)
	}
	l.Apply(l.spec("id int, mail string", ""))
	names := l.contents(l.Location())
	l.Apply(l.spec("id string", "", drop("mail")))
	l.Apply(l.spec("id string, mail string", "", restoringLast(l)))
	l.want(`[["1", "ada"], ["1", "ada"], ["1", "ada"]]`)
	for url := range l.contents(l.Location()) {
		if names[url] == "" {
			t.Errorf("%s is a new name", url)
		}
	}
}

func restoringLast(l lake) setting {
	id := l.Entry().Parameters[table.LastBackupParameter]
	return func(s *table.Spec) { s.Restore = evolution.Trigger{Value: id, Changed: true} }
}

func TestAChangeOfCaseIsARename(t *testing.T) {
	t.Parallel()
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			l := f.open(t)
			c := change{from: "LoanID int, s struct<ZIP:int>", rows: `[[1, {"zip": 2}], [3, null]]`}
			from, to := l.spec(c.from, ""), l.spec("loanid int, s struct<Zip:int>", "", rename("LoanID", "loanid"), rename("s.ZIP", "s.Zip"))
			f.configure(l, &from)
			f.configure(l, &to)
			f.seed(l, from, c)
			lines := []string{"rename LoanID -> loanid", "rename s.ZIP -> s.Zip"}
			if to.Format == table.Parquet {
				lines = []string{"repair loanid: rename LoanID -> loanid", "repair s.Zip: rename s.ZIP -> s.Zip"}
			}
			plan, _, err := f.process(l, l.readOnly).Plan(ctx, to)
			l.Must(err)
			wantSame(t, "the plan", evolution.Lines(plan.Changes), lines)
			must(f.process(l, nil).Apply(ctx, to))
			f.wantNoPlan(l, to)
			wantRows(t, "the table", f.read(l), c.rows)
			o := must(f.process(l, nil).Read(ctx, to, nil)).Observed
			if to.Format == table.Parquet {
				o.Columns = o.Files[0].Fields
			}
			wantSame(t, "the spelling", []string{o.Columns.String()}, []string{to.Columns.String()})
			to.Columns = from.Columns
			_, _, err = f.process(l, l.readOnly).Plan(ctx, to)
			wantRefusal(t, err, evolution.RenameConflict, "new case")
		})
	}
}

// takeInUnchecked is takeIn, and has Iceberg take the file as add_files would.
func (a anyFormat) takeInUnchecked(columns string, data []byte) {
	var settings []setting
	if a.format == table.Iceberg {
		settings = with(parameters("schema.name-mapping.default", `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["v"]}]`))
	}
	a.apply(a.declare(columns, settings...))
	a.takeIn(data)
}

func TestAccOtherFormsOfATypeAreNamedAndConverted(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	const times = `[[1, "2024-03-04 05:06:07.123456"], [2, null], [3, "1969-12-31 23:59:59.500000"]]`
	for _, c := range []struct {
		file, columns, setting, repair string
		converts                       setting
		lossy                          bool
	}{
		{file: "nanosecond timestamps", columns: "id bigint, v timestamp", setting: "timestamp_unit", converts: inMicroseconds, repair: "timestamp_ns -> timestamp"},
		{file: "finer timestamps", columns: "id bigint, v timestamp", setting: "timestamp_unit", converts: inMicroseconds, repair: "timestamp_ns -> timestamp", lossy: true},
		{file: "text as bytes", columns: "id bigint, v string", setting: "annotate_strings", converts: annotating, repair: "binary -> string"},
		{file: "bytes that are no text", columns: "id bigint, v string", setting: "annotate_strings", converts: annotating, repair: "binary -> string", lossy: true},
	} {
		data := storedTypeFile(t, py, c.file)
		inFormats(t, c.file, allFormats, func(a anyFormat) {
			a.takeInUnchecked(c.columns, data)
			plan, _, err := a.process(a.readOnly).Plan(ctx, a.declare(c.columns))
			a.Must(err)
			wantSame(a.T, "the plan", evolution.Lines(plan.Changes), nil)
			wantSaid(a.T, strings.Join(plan.Notes, "\n"), c.setting, "v in ")
			s, verb := a.declare(c.columns, c.converts, noBackup), "convert "
			if c.lossy {
				a.wantRefused(s, evolution.ValueDoesNotFit, "row 2")
				s, verb = a.declare(c.columns, c.converts, nulling("v")), "narrow "
			}
			a.wantPlan(s, "repair v: "+verb+c.repair)
			a.apply(s)
			a.wantPlan(a.declare(c.columns))
			if c.setting == "annotate_strings" {
				a.wantRead(py, `[[1, "é"], [2, null], [3, "b"]]`)
				return
			}
			urls := []string{a.url("late.parquet")}
			if a.format != table.Parquet {
				urls = formatkit.Of(a.Lake, a.format).DataFiles()
			}
			const describe = "import sys, pandas; v = pandas.read_parquet(sys.argv[1]).v; print(v.dt.unit, v.dt.tz, v.dt.tz_localize(None).astype(str).tolist()[::2])"
			zone := map[string]string{table.Parquet: "None", table.Iceberg: "None", table.Delta: "UTC"}[a.format]
			if c.lossy && a.format == table.Parquet {
				zone = "UTC"
			}
			want := parseRows(times)
			wantSaid(a.T, py.Run(a.T, describe, urls[0]), "us "+zone, want[0][1].(string), want[2][1].(string))
		})
	}
}

func TestACreationNamesNanosecondsAndConvertsThemIfAsked(t *testing.T) {
	l := inMemory(t)
	const columns, rows = "s struct<at:array<timestamp>>", `[[{"at": ["2024-01-01 10:00:00"]}]]`
	l.Put(l.url("a.parquet"), columns, rows, parquetkit.TimestampUnit(arrow.Nanosecond))
	_, estimate, err := l.plan(l.spec(columns, ""))
	l.Must(err)
	if wantSaid(t, strings.Join(estimate.Notes, "\n"), "nanoseconds", "s.at.element"); estimate.Rewritten.Count > 0 {
		t.Error("the creation would rewrite the file")
	}
	l.Apply(l.spec(columns, "", inMicroseconds, noBackup))
	l.want(rows)
	if notes := l.change(l.spec(columns, "")); notes != "" {
		t.Errorf("the plan still says: %s", notes)
	}
}

// copyTo copies the table's folder, and returns the same lake with the copy in view.
func (l lake) copyTo(name string) lake {
	copied := l.named(name)
	for url, content := range l.contents(l.Location()) {
		l.PutBytes(store.Join(copied.Location(), table.RelativeTo(l.Location(), url)), []byte(content))
	}
	return copied
}

func TestTheFilesAtANewLocationAreCheckedForDrift(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{"", "dt string"} {
		l := inMemory(t)
		l.Put(l.url("dt=1/a.parquet"), "v int", `[[1]]`)
		l.Apply(l.spec("v int", keys))
		there := l.copyTo("copy")
		moved := at(there.Location())
		defer l.keeps(l.Location())()
		l.Put(there.url("dt=1/b.parquet"), "v date", `[["2024-01-01"]]`)
		l.refuse(l.spec("v int", keys, moved), evolution.IncompatibleType, there.url("dt=1/b.parquet"))
		l.Put(there.url("dt=1/b.parquet"), "v string", `[["2"]]`)
		l.change(l.spec("v bigint", keys, moved), "widen v: int -> bigint", "update location", "repair v: narrow string -> bigint")
		l.want(`[[1], [2]]`)

		last := there.copyTo("last")
		l.Put(last.url("dt=1/c.parquet"), "v int", `[[3]]`)
		l.change(l.spec("v bigint", keys, at(last.Location())), "update location", "repair v: widen int -> bigint")
		l.want(`[[1], [2], [3]]`)
	}
}

func TestDriftInACopyOfALoggedTableIsRepairedByTheMove(t *testing.T) {
	t.Parallel()
	for _, f := range []format{mappedDelta.on("disk", onDisk), plainDelta.on("disk", onDisk), hudiFormat} {
		t.Run(f.name, func(t *testing.T) {
			l := f.open(t)
			s := l.spec("id int", "")
			f.configure(l, &s)
			f.seed(l, s, change{from: "id int", rows: `[[1], [2]]`})
			s.Columns = l.Fields("id int, rank int")
			must(f.process(l, nil).Apply(ctx, s))
			defer l.keeps(l.Location())()
			l = l.copyTo("copy")
			s.Location = l.Location()
			backfill(evolution.Always)(&s)
			plan, estimate, err := f.process(l, l.readOnly).Plan(ctx, s)
			l.Must(err)
			wantSame(t, "the plan", evolution.Lines(plan.Changes), []string{"update location", "repair rank: add"})
			if estimate.Rewritten.Count != 2 {
				t.Errorf("%d files are to be rewritten", estimate.Rewritten.Count)
			}
			must(f.process(l, nil).Apply(ctx, s))
			f.wantNoPlan(l, s)
		})
	}
}

func TestARestoreRegistersPartitionsThatItsBackupLacks(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Apply(l.spec("id int, mail string", "dt string"))
		l.Put(l.url("dt=1/a.parquet"), "id int, mail string", `[[1, "ada"]]`)
		l.Apply(l.spec("id int", "dt string", drop("mail"), discovery(evolution.Always)))
		restoring := restoringLast(l)
		l.Apply(l.spec("id int", "dt string", truncate))
		l.wantPartitions()
		l.Apply(l.spec("id int, mail string", "dt string", restoring))
		l.want(`[[1, "ada"]]`)
	})
}

func TestABackupRestoresAfterAMoveAndARewrite(t *testing.T) {
	t.Parallel()
	for name, overwritten := range map[string]bool{"by sneeze alone": false, "after a writer replaced a file": true} {
		t.Run(name, func(t *testing.T) {
			l, plain := onDisk(t), []parquetkit.Option{parquetkit.Codec(0), parquetkit.NoDictionary()}
			l.Put(l.url("a.parquet"), "id int, mail string", `[[1, "ada"]]`)
			l.Put(l.url("b.parquet"), "id int", `[[2], [3]]`, plain...)
			l.Apply(l.spec("id int, mail string", "", backfill(evolution.Never)))
			l.Apply(l.spec("id int", "", drop("mail")))
			restoring, there := restoringLast(l), l.copyTo("copy")
			moved := at(there.Location())
			l.Apply(l.spec("id int", "", moved))
			if overwritten { // It has the same footer.
				l.Put(there.url("b.parquet"), "id int", `[[3], [2]]`, plain...)
			}
			l.Apply(l.spec("id int, rank int", "", moved, fill("rank", "7")))
			s := l.spec("id int, rank int, mail string", "", moved, restoring)
			if overwritten {
				l.refuse(s, evolution.RestoreConflict, "b.parquet")
				return
			}
			l.Apply(s)
			l.want(`[[1, 7, "ada"], [2, 7, null], [3, 7, null]]`)
		})
	}
}
