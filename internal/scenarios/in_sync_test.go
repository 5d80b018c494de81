package scenarios

import (
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/readers"
)

//go:embed testdata/stored_type.py
var writeStoredType string

// anyFormat is an unpartitioned table on the disk, which other programs put files into.
type anyFormat struct {
	lake
	format string
}

func inFormats(t *testing.T, name string, formats []string, test func(anyFormat)) {
	for _, format := range formats {
		t.Run(format+"/"+name, func(t *testing.T) { test(anyFormat{onDisk(t), format}) })
	}
}

var allFormats = []string{table.Parquet, table.Delta, table.Iceberg}

func (a anyFormat) declare(columns string, settings ...setting) table.Spec {
	s := a.spec(columns, "", settings...)
	s.Format, s.Policy.WritersPausedFor = a.format, paths([]string{"*"})
	return s
}

func (a anyFormat) process(hook faults.Hook) lakekit.Process {
	p := a.Process(hook)
	p.Formats[table.Iceberg], p.Formats[table.Delta] = iceberg.New(p.Env), delta.New(p.Env)
	return p
}

func (a anyFormat) wantPlan(s table.Spec, lines ...string) {
	a.T.Helper()
	plan, _, err := a.process(a.readOnly).Plan(ctx, s)
	a.Must(err)
	wantSame(a.T, "the plan", evolution.Lines(plan.Changes), lines)
}

func (a anyFormat) apply(s table.Spec) {
	a.T.Helper()
	_, err := a.process(nil).Apply(ctx, s)
	a.Must(err)
	a.wantPlan(s)
}

func (a anyFormat) wantRefused(s table.Spec, code evolution.Code, says ...string) {
	a.T.Helper()
	_, _, err := a.process(a.readOnly).Plan(ctx, s)
	wantRefusal(a.T, err, code, says...)
}

func (a anyFormat) append(columns, rows string, opts ...parquetkit.Option) {
	a.T.Helper()
	if a.format == table.Parquet {
		a.Put(a.url("late.parquet"), columns, rows, opts...)
	} else {
		formatkit.Of(a.Lake, a.format).Append(rows, nil, opts...)
	}
}

// takeIn adds a file of the columns id and v and of three rows to an empty table, as a job that checks no types would.
func (a anyFormat) takeIn(data []byte) {
	const placeholder = `[[1, null], [2, null], [3, null]]`
	switch a.format {
	case table.Parquet:
		a.PutBytes(a.url("late.parquet"), data)
	case table.Iceberg:
		ice := formatkit.Iceberg{Lake: a.Lake}
		ice.Append(placeholder, nil)
		a.PutBytes(ice.DataFiles()[0], data)
	case table.Delta:
		add := formatkit.Delta{Lake: a.Lake}.Write(placeholder, nil)
		add.Size = int64(len(data))
		a.PutBytes(a.url(add.Path), data)
		log := must(deltalog.Read(ctx, a.Store, a.Location()))
		a.Must(log.Commit(ctx, deltalog.CommitInfo{Operation: "WRITE", TxnID: "import"}, []deltalog.Action{{Add: add}}))
	}
}

// wantRead has outside readers scan the table. Those of a log also filter it by each value.
func (a anyFormat) wantRead(py *readers.Py, want string) {
	a.T.Helper()
	place := a.Location()
	switch a.format {
	case table.Parquet:
		for _, engine := range readers.Engines {
			wantRows(a.T, "what "+engine+" reads", py.Read(a.T, engine, place, readers.Query{}), want)
		}
		return
	case table.Iceberg:
		place = formatkit.Iceberg{Lake: a.Lake}.Metadata()
	}
	var rows [][]any
	a.Must(json.Unmarshal([]byte(py.Run(a.T, readLogged, a.format, place)), &rows))
	wantRows(a.T, "what the format's reader gives", rows, want)
}

func storedTypeFile(t testing.TB, py *readers.Py, name string) []byte {
	path := filepath.Join(t.TempDir(), "file.parquet")
	py.Run(t, writeStoredType, path, name)
	return must(os.ReadFile(path))
}

func TestAccStoredTypesWithNoHiveName(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	for _, c := range []struct {
		file, declared string
		with           []setting
		repair, want   string
		refused        evolution.Code
	}{
		{file: "uuid", declared: "string", repair: "widen uuid -> string",
			want: `[[1, "123e4567-e89b-12d3-a456-426614174000"], [2, null], [3, "00000000-0000-0000-0000-000000000000"]]`},
		{file: "uuid", declared: "bigint", refused: evolution.IncompatibleType},
		{file: "small decimals", declared: "int", repair: "narrow decimal(50,0) -> int", want: `[[1, 7], [2, null], [3, -128]]`},
		{file: "small decimals", declared: "int", with: with(noBackup), refused: evolution.BackupRequired},
		{file: "large decimals", declared: "string", repair: "widen decimal(50,2) -> string",
			want: `[[1, "1` + strings.Repeat("0", 45) + `.50"], [2, null], [3, "-0.05"]]`},
		{file: "large decimals", declared: "decimal(38,2)", refused: evolution.ValueDoesNotFit},
		{file: "bignumeric", declared: "decimal(10,2)", repair: "narrow decimal(76,38) -> decimal(10,2)", want: `[[1, "1.25"], [2, null], [3, "-0.50"]]`},
		{file: "milliseconds", declared: "string", repair: "widen time -> string", want: `[[1, "01:02:03.45"], [2, null], [3, "00:00:00"]]`},
		{file: "nanoseconds", declared: "string", repair: "widen time -> string", want: `[[1, "23:59:59.999999999"], [2, null], [3, "00:00:10"]]`},
		{file: "nanoseconds", declared: "bigint", refused: evolution.IncompatibleType},
		{file: "null times", declared: "bigint", repair: "widen void -> bigint", want: `[[1, null], [2, null], [3, null]]`},
		{file: "float16", declared: "double", repair: "widen float16 -> double", want: `[[1, 1.5], [2, null], [3, -5.960464477539063e-8]]`},
		{file: "json", declared: "int", refused: evolution.ValueDoesNotFit},
	} {
		formats := allFormats
		if c.file == "json" {
			formats = []string{table.Parquet, table.Delta} // It is text, which Iceberg's readers refuse under a number.
		}
		data := storedTypeFile(t, py, c.file)
		inFormats(t, c.file+" as "+c.declared, formats, func(a anyFormat) {
			s := a.declare("id bigint, v "+c.declared, c.with...)
			if a.format == table.Iceberg {
				parameters("schema.name-mapping.default", `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["v"]}]`)(&s)
			}
			a.apply(s)
			a.takeIn(data)
			if c.refused != "" {
				a.wantRefused(s, c.refused)
				return
			}
			repair := c.repair
			if c.file == "null times" && a.format != table.Iceberg {
				repair = "widen time -> bigint"
			}
			a.wantPlan(s, "repair v: "+repair)
			a.apply(s)
			a.wantRead(py, c.want)
		})
	}
}

func TestAccCreateOverStoredTypesWithNoHiveName(t *testing.T) {
	t.Parallel()
	py, l := readers.Python(t), onDisk(t)
	l.PutBytes(l.url("a.parquet"), storedTypeFile(t, py, "small decimals"))
	l.refuse(l.spec("id bigint, v int", ""), evolution.CreateWouldNarrow, "decimal(50,0)", "Declare it as string first")

	l.PutBytes(l.url("a.parquet"), storedTypeFile(t, py, "uuid"))
	untouched := l.keeps(l.Location())
	l.Apply(l.spec("id bigint, v binary", ""))
	untouched()

	l = onDisk(t)
	l.PutBytes(l.url("a.parquet"), storedTypeFile(t, py, "uuid"))
	l.Apply(l.spec("id bigint, v char(36)", ""))
	q := readers.Query{Columns: []string{"id"}, Filter: readers.Where("v", "=", "string", "123e4567-e89b-12d3-a456-426614174000")}
	for _, engine := range readers.Engines {
		wantRows(t, "what "+engine+" finds", py.Read(t, engine, l.Location(), q), `[[1]]`)
	}
}

func TestTextTooLongForANewColumn(t *testing.T) {
	t.Parallel()
	const stored = "id int, v string, s struct<codes:array<string>>"
	for name, opts := range map[string][]parquetkit.Option{"dictionary": nil, "plain": {parquetkit.NoDictionary(), parquetkit.RowGroupSize(1)}} {
		t.Run(name, func(t *testing.T) {
			l := inMemory(t)
			// The longest is neither the least nor the greatest, so statistics do not show it.
			l.Put(l.url("a.parquet"), stored, `[[1, "a", null], [2, "eight ch", {"codes": ["äöü", "ab   "]}], [3, "z", null]]`, opts...)
			untouched := l.keeps(l.Location())
			for _, columns := range []string{"v varchar(3)", "v char(7)", "s struct<codes:array<varchar(3)>>"} {
				if message := l.refuse(l.spec(columns, ""), evolution.CreateWouldNarrow, "too long", "a.parquet"); strings.Contains(message, "eight") {
					t.Errorf("the refusal gives a stored value: %s", message)
				}
			}
			const fits = "id int, s struct<codes:array<char(3)>>"
			l.Apply(l.spec(fits, ""))
			l.refuse(l.spec(fits+", v varchar(7)", ""), evolution.ValueDoesNotFit, "too long for varchar(7)")
			l.Apply(l.spec(fits+", v varchar(8)", ""))
			untouched()
		})
	}
}

func TestAccLateTextThatIsTooLong(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	const columns, rows = "id int, v varchar(3)", `[[1, "a"], [2, "eight ch"], [3, "z"]]`
	formats := []string{table.Parquet, table.Delta} // Iceberg and Hudi have no varchar.
	inFormats(t, "is nulled", formats, func(a anyFormat) {
		a.apply(a.declare(columns))
		a.append(columns, rows)
		a.wantRefused(a.declare(columns), evolution.ValueDoesNotFit, "more characters")
		a.wantPlan(a.declare(columns, nulling("v")), "repair v: narrow string -> varchar(3)")
		a.apply(a.declare(columns, nulling("v")))
		a.wantRead(py, `[[1, "a"], [2, null], [3, "z"]]`)
	})
	inFormats(t, "is given room", formats, func(a anyFormat) {
		a.apply(a.declare(columns))
		a.append(columns, rows)
		a.wantRefused(a.declare("id int, v varchar(7)"), evolution.ValueDoesNotFit, "more characters")
		a.wantPlan(a.declare("id int, v varchar(8)", noBackup), "widen v: varchar(3) -> varchar(8)")
		a.apply(a.declare("id int, v varchar(8)", noBackup))
		a.wantRead(py, rows)
	})
}

func TestAccOneSpellingInAllFiles(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	const columns = "id int, wave int, s struct<x:int,tide:int>"
	wantWaves := func(l lake, rows string) {
		l.T.Helper()
		anyFormat{l, table.Parquet}.wantRead(py, rows)
		for _, engine := range readers.Engines {
			found := py.Read(l.T, engine, l.Location(), readers.Query{Columns: []string{"id"}, Filter: readers.Where("wave", "=", "int", "5")})
			wantRows(l.T, "what "+engine+" finds", found, `[[2]]`)
		}
	}
	for name, before := range map[string]string{"created": "", "added": "id int, s struct<x:int>"} {
		t.Run("a backfill follows the files when the column is "+name, func(t *testing.T) {
			l := onDisk(t)
			l.Put(l.url("a.parquet"), "id int, s struct<x:int>", `[[1, {"x": 1}]]`)
			l.Put(l.url("b.parquet"), "id int, Wave int, s struct<x:int,Tide:int>", `[[2, 5, {"x": 2, "tide": 6}]]`)
			untouched := l.keeps(l.url("b.parquet"))
			if before != "" {
				l.Apply(l.spec(before, ""))
			}
			l.Apply(l.spec(columns, ""))
			untouched()
			wantWaves(l, `[[1, null, {"x": 1, "tide": null}], [2, 5, {"x": 2, "tide": 6}]]`)
		})
	}
	t.Run("files that come to disagree take the declared spelling", func(t *testing.T) {
		l := onDisk(t)
		l.Put(l.url("a.parquet"), "ID int, Wave int, s struct<x:int,Tide:int>", `[[1, 4, {"x": 1, "tide": 3}]]`)
		untouched := l.keeps(l.Location())
		l.Apply(l.spec(columns, ""))
		untouched()
		l.Put(l.url("b.parquet"), "ID int, WAVE int, s struct<x:int,tide:int>", `[[2, 5, {"x": 2, "tide": 6}]]`)
		l.change(l.spec(columns, "", onDrift(evolution.WarnDrift)))
		l.change(l.spec(columns, "", noBackup), "repair s.tide: rename s.Tide -> s.tide", "repair wave: rename WAVE -> wave", "repair wave: rename Wave -> wave")
		wantWaves(l, `[[1, 4, {"x": 1, "tide": 3}], [2, 5, {"x": 2, "tide": 6}]]`)
		fields, _ := l.Decode(l.url("a.parquet"))
		wantSame(t, "the file", fields.Names(), []string{"ID", "wave", "s"})
	})
}

func TestAccDeltaFilesAreSpeltAsTheLogIs(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	const columns, rows = "id bigint, v struct<x:int>", `[[1, {"x": 4}], [2, {"x": 5}], [3, {"x": 6}]]`
	formats := []string{table.Delta}
	inFormats(t, "a late file", formats, func(a anyFormat) {
		a.apply(a.declare(columns))
		a.takeIn(must(parquetkit.Encode("id bigint, V struct<X:int>", rows)))
		a.wantPlan(a.declare(columns, noBackup), "repair v.x: rename v.X -> v.x", "repair v: rename V -> v")
		a.apply(a.declare(columns, noBackup))
		a.wantRead(py, rows)
	})
	inFormats(t, "a declaration in another case rewrites nothing", formats, func(a anyFormat) {
		a.apply(a.declare("id bigint, V struct<X:int>"))
		a.append("", rows)
		files := formatkit.Of(a.Lake, a.format).DataFiles()
		a.wantPlan(a.declare(columns))
		a.apply(a.declare(columns + ", n int"))
		wantSame(a.T, "the table", formatkit.Of(a.Lake, a.format).DataFiles(), files)
		a.wantRead(py, `[[1, {"x": 4}, null], [2, {"x": 5}, null], [3, {"x": 6}, null]]`)
	})
}

func TestSparksOldCalendar(t *testing.T) {
	t.Parallel()
	const version = "org.apache.spark.version"
	for name, mark := range map[string][]parquetkit.Option{
		"marked":  {parquetkit.KeyValue(version, "3.5.0"), parquetkit.KeyValue("org.apache.spark.legacyDateTime", "")},
		"Spark 2": {parquetkit.KeyValue(version, "2.4.8")},
	} {
		for _, c := range []struct {
			name, from, to, early, late, want string
			earlyFill, lateFill               string
		}{
			{name: "date to text", from: "date", to: "v string", early: `-719164`, late: `"1582-10-15"`, want: `[[1, "1582-10-15"]]`},
			{name: "text to date", from: "string", to: "v date", early: `"1582-10-14"`, late: `"1582-10-15"`, want: `[[1, "1582-10-15"]]`},
			{name: "timestamp to text", from: "timestamp", to: "v string", early: `"1899-12-31 23:59:59"`, late: `"1900-01-01 00:00:00"`,
				want: `[[1, "1900-01-01 00:00:00"]]`},
			{name: "date to timestamp", from: "date", to: "v timestamp", early: `"1899-12-31"`, late: `"1900-01-01"`, want: `[[1, "1900-01-01 00:00:00"]]`},
			{name: "fill", from: "date", to: "v date, d date", early: `-719164`, late: `"1000-01-01"`, earlyFill: "0001-01-01", lateFill: "1582-10-15",
				want: `[[1, "1000-01-01", "1582-10-15"]]`},
		} {
			next := func(a anyFormat, value, filled string) table.Spec {
				a.apply(a.declare("id int, v " + c.from))
				a.append("id int, v "+c.from, "[[1, "+value+"]]", mark...)
				if filled == "" {
					return a.declare("id int, " + c.to)
				}
				return a.declare("id int, "+c.to, fill("d", filled))
			}
			inFormats(t, name+"/"+c.name+"/early", allFormats, func(a anyFormat) {
				a.wantRefused(next(a, c.early, c.earlyFill), evolution.ValueDoesNotFit, "Spark's old calendar")
			})
			inFormats(t, name+"/"+c.name+"/late", allFormats, func(a anyFormat) {
				a.apply(next(a, c.late, c.lateFill))
				if a.format == table.Parquet {
					a.want(c.want)
				} else {
					wantRows(a.T, "the table", formatkit.Of(a.Lake, a.format).Rows(), c.want)
				}
			})
		}
	}
}

func TestOneFileOfManyInSparksOldCalendar(t *testing.T) {
	t.Parallel()
	l := inMemory(t)
	for _, name := range strings.Split("abcdefgh", "") {
		l.Put(l.url(name+".parquet"), "v date", `[[-719164]]`)
	}
	l.Put(l.url("old.parquet"), "v date", `[[-719164]]`, parquetkit.KeyValue("org.apache.spark.legacyDateTime", ""))
	l.Apply(l.spec("v date", ""))
	l.refuse(l.spec("v string", ""), evolution.ValueDoesNotFit, "old.parquet")
}

func TestAccSparksOldCalendarReadBySpark(t *testing.T) {
	spark := readers.Spark(t, readers.SparkOptions{})
	const (
		columns = "id int, early date, day date, at timestamp"
		values  = "SELECT 1 id, DATE'0001-01-01' early, DATE'1582-10-15' day, TIMESTAMP'1500-01-01 00:00:00' at"
	)
	write := func(dates, int96 string) lake {
		l := onDisk(t)
		spark.SQL(t, "SET spark.sql.parquet.datetimeRebaseModeInWrite="+dates)
		spark.SQL(t, "SET spark.sql.parquet.int96RebaseModeInWrite="+int96)
		spark.SQL(t, "INSERT OVERWRITE DIRECTORY '"+l.Location()+"' USING parquet "+values)
		l.Apply(l.spec(columns, ""))
		return l
	}
	wantRead := func(l lake, where, want string) {
		t.Helper()
		query := "SELECT string(early), string(day), string(at), string(added) FROM parquet.`" + l.Location() + "` WHERE " + where
		wantRows(t, "what Spark reads", spark.SQL(t, query), want)
	}
	const want = `[["0001-01-01", "1582-10-15", "1500-01-01 00:00:00", "1600-01-01"]]`

	l := write("LEGACY", "CORRECTED")
	l.refuse(l.spec("id int, early string, day date, at timestamp", ""), evolution.ValueDoesNotFit, "old calendar")
	l.refuse(l.spec(columns+", added date", "", fill("added", "0001-01-01")), evolution.ValueDoesNotFit, "old calendar")
	l.Apply(l.spec("id int, early date, day string, at string, added date", "", fill("added", "1600-01-01")))
	wantRead(l, "early = DATE'0001-01-01' AND added = DATE'1600-01-01'", want)

	l = write("CORRECTED", "LEGACY")
	l.refuse(l.spec("id int, early date, day date, at string", ""), evolution.ValueDoesNotFit, "old calendar")
	l.Apply(l.spec("id int, early string, day string, at timestamp, added date", "", fill("added", "1600-01-01")))
	wantRead(l, "early = '0001-01-01'", want)
}
