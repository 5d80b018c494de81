package scenarios

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/readers"
)

// history takes one unpartitioned table through several applies.
type history struct {
	lake
	format  format
	columns string
	files   int
	read    func(lake) [][]any
	// refused is set if the format refuses one of the history's restores, which then ends it.
	refused refusedRestore
}

type refusedRestore struct {
	code  evolution.Code
	says  string
	after int // How many restores succeed before it.
}

// endOfHistory is what a history panics with once its restore has been refused as it should be.
type endOfHistory struct{}

func (h *history) endIfRefused(s table.Spec) {
	h.T.Helper()
	if h.refused.code == "" || !s.Restore.Changed {
		return
	}
	if h.refused.after > 0 {
		h.refused.after--
		return
	}
	before := h.State()
	_, err := h.format.process(h.lake, h.readOnly).Apply(ctx, s)
	wantRefusal(h.T, err, h.refused.code, h.refused.says)
	wantSame(h.T, "the lake", []string{h.State()}, []string{before})
	panic(endOfHistory{})
}

func (h *history) run(steps func(*history)) {
	defer func() {
		if cause := recover(); cause != nil && cause != (endOfHistory{}) {
			panic(cause)
		}
	}()
	steps(h)
	if h.refused.code != "" {
		h.T.Error("the history has no restore to refuse")
	}
}

func (h *history) configured(columns string, settings ...setting) table.Spec {
	s := h.spec(columns, "", settings...)
	h.format.configure(h.lake, &s)
	s.PartitionKeys, s.Policy.WritersPausedFor = nil, paths([]string{"*"})
	return s
}

// apply returns the id of the table's newest backup.
func (h *history) apply(columns string, settings ...setting) string {
	h.T.Helper()
	s := h.configured(columns, settings...)
	h.endIfRefused(s)
	_, err := h.format.process(h.lake, nil).Apply(ctx, s)
	h.Must(err)
	h.format.wantNoPlan(h.lake, s)
	h.columns = columns
	if catalog.IsREST(h.Catalog) { // The table's history has it, and the entry does not.
		return restTable{h.lake}.lastBackup()
	}
	return h.Entry().Parameters[table.LastBackupParameter]
}

func (h *history) plan(columns string, settings ...setting) (notes string, err error) {
	s := h.configured(columns, settings...)
	h.endIfRefused(s)
	plan, estimate, err := h.format.process(h.lake, h.readOnly).Plan(ctx, s)
	return strings.Join(slices.Concat(plan.Notes, estimate.Notes), "\n"), err
}

func (h *history) append(rows string) {
	options := []parquetkit.Option{parquetkit.RowGroupSize(2), parquetkit.ArrowSchema(), parquetkit.Properties(parquet.WithPageIndexEnabled(true))}
	switch s := h.configured(h.columns); s.Format {
	case table.Parquet:
		h.files++
		h.Put(h.url(fmt.Sprintf("part-%d.parquet", h.files)), h.columns, rows, options...)
	case table.Hudi:
		appendHudi(h.lake, h.columns, parseRows(rows), options...)
	default:
		formatkit.Of(h.Lake, s.Format).Append(rows, nil, options...)
	}
}

func (h *history) compact(rows string) {
	switch s := h.configured(h.columns); s.Format {
	case table.Parquet:
		h.remove(h.Location())
	case table.Hudi:
		removeHudiFiles(h.lake)
	default:
		formatkit.Of(h.Lake, s.Format).RemoveFiles()
	}
	h.append(rows)
}

func (h *history) remove(folder string) {
	for _, o := range must(h.Store.List(ctx, folder)) {
		h.Must(h.Store.Delete(ctx, o))
	}
}

func (h *history) deleteBackup(id string) {
	h.remove(table.BackupFolder(store.Join(h.Root, "backups"), h.ID, id))
}

func (h *history) want(rows string) {
	h.T.Helper()
	wantRows(h.T, "the table", h.read(h.lake), rows)
}

func restoreFrom(id string) setting {
	return func(s *table.Spec) { s.Restore = evolution.Trigger{Value: id, Changed: true} }
}

func token(value, previous string) setting {
	return func(s *table.Spec) { s.Truncate = evolution.Trigger{Value: value, Changed: true, Previous: previous} }
}

// Each history starts from the columns id int, a string, b string and these rows.
const firstRows = `[[1, "a1", "b1"], [2, null, "b2"], [3, "3", null]]`

var histories = map[string]func(*history){
	"a fill that was added since stays": func(h *history) {
		id := h.apply("id int, b string", drop("a"))
		h.apply("id int, b string, rank int", fill("rank", "1"))
		h.apply("id int, a string, b string, rank int", restoreFrom(id))
		h.want(`[[1, "a1", "b1", 1], [2, null, "b2", 1], [3, "3", null, 1]]`)
	},
	"a later backup does not undo an earlier restore": func(h *history) {
		first := h.apply("id int, b string", drop("a"))
		second := h.apply("id int", drop("b"))
		h.apply("id int, a string", restoreFrom(first))
		h.apply("id int, a string, b string", restoreFrom(second))
		h.want(firstRows)
	},
	"a backup restores a second time": func(h *history) {
		id := h.apply("id int, b string", drop("a"))
		h.apply("id int, a string, b string", restoreFrom(id))
		h.apply("id int, b string", drop("a"))
		h.apply("id int, a string, b string", restoreFrom(id))
		h.want(firstRows)
	},
	"values take the place of a fill": func(h *history) {
		id := h.apply("id int, b string", drop("a"))
		notes, err := h.plan("id int, a string, b string")
		h.Must(err)
		wantSaid(h.T, notes, fmt.Sprintf("restore_from = %q", id))
		h.apply("id int, a string, b string", fill("a", "none"))
		h.append(`[[4, "a4", "b4"]]`)
		h.apply("id int, a string, b string", restoreFrom(id))
		h.want(`[[1, "a1", "b1"], [2, null, "b2"], [3, "3", null], [4, "a4", "b4"]]`)
	},
	"rows come back under names that were swapped since": func(h *history) {
		id := h.apply("id int, a string, b string", token("1", ""))
		h.apply("id int, t string, b string", rename("a", "t"))
		h.apply("id int, t string, a string", rename("b", "a"))
		h.apply("id int, b string, a string", rename("t", "b"))
		h.apply("id int, b string, a string", restoreFrom(id))
		h.want(firstRows)
	},
	"a column whose name another has taken stays out": func(h *history) {
		id := h.apply("id int, b string", drop("a"))
		h.apply("id int, a string", rename("b", "a"))
		notes, err := h.plan("id int, a string", restoreFrom(id))
		h.Must(err)
		wantSaid(h.T, notes, "a is not brought back", "brings nothing back")
		h.apply("id int, a string", restoreFrom(id))
		h.want(`[[1, "b1"], [2, "b2"], [3, null]]`)
	},
	"nulled values come back beside a later fill": func(h *history) {
		id := h.apply("id int, a int, b string", nulling("a"))
		h.apply("id int, a int, b string, c int", fill("c", "7"))
		h.apply("id int, a string, b string, c int", restoreFrom(id))
		h.want(`[[1, "a1", "b1", 7], [2, null, "b2", 7], [3, "3", null, 7]]`)
	},
	"a narrowing that stays does not hold up another column": func(h *history) {
		id := h.apply("id int, a int", nulling("a"), drop("b"))
		h.apply("id int, a int, b string", restoreFrom(id))
		h.want(`[[1, null, "b1"], [2, null, "b2"], [3, 3, null]]`)
	},
	"a field inside an array comes back beside a later fill": func(h *history) {
		h.apply("id int, a string, b string, items array<struct<sku:string,note:string>>")
		h.compact(`[[1, "a1", "b1", [{"sku": "x", "note": "n"}, {"sku": "y"}]], [2, null, "b2", []], [3, "3", null, [{"note": "m"}]]]`)
		id := h.apply("id int, items array<struct<sku:string>>", drop("a", "b", "items.element.note"))
		h.apply("id int, items array<struct<code:string,n:int>>", rename("items.element.sku", "items.element.code"), fill("items.element.n", "5"))
		h.apply("id int, items array<struct<code:string,note:string,n:int>>", restoreFrom(id))
		h.want(`[[1, [{"code": "x", "note": "n", "n": 5}, {"code": "y", "note": null, "n": 5}]], [2, []], [3, [{"code": null, "note": "m", "n": 5}]]]`)
	},
	"a deleted backup does not let rows be doubled": func(h *history) {
		dropped := h.apply("id int, b string", drop("a"))
		truncated := h.apply("id int, b string", token("1", ""))
		restored := h.apply("id int, b string", restoreFrom(truncated))
		h.compact(`[[1, "b1"], [2, "b2"], [3, null]]`)
		h.deleteBackup(restored)
		_, err := h.plan("id int, a string, b string", restoreFrom(dropped))
		wantRefusal(h.T, err, evolution.RestoreConflict)
		h.want(`[[1, "b1"], [2, "b2"], [3, null]]`)
	},
	"a deleted backup that removed no rows is not missed": func(h *history) {
		truncated := h.apply("id int, a string, b string", token("1", ""))
		h.append(`[[4, "a4", "b4"]]`)
		h.deleteBackup(h.apply("id int, b string", drop("a")))
		h.apply("id int, b string", restoreFrom(truncated))
		h.want(`[[1, "b1"], [2, "b2"], [3, null], [4, "b4"]]`)
	},
	"a struct comes back with the field that was filled since": func(h *history) {
		const extended = "id int, s struct<a:string,c:int>"
		h.apply("id int, s struct<a:string>", drop("a", "b"))
		h.compact(`[[1, {"a": "a"}]]`)
		id := h.apply("id int", drop("s"))
		h.apply(extended, fill("s.c", "4"))
		h.append(`[[2, {"a": "n", "c": 44}]]`)
		_, err := h.plan(extended, restoreFrom(id))
		wantRefusal(h.T, err, evolution.RestoreConflict, "s.c has been added with a fill")
		h.apply(extended, restoreFrom(id), fill("s.c", "4"))
		h.want(`[[1, {"a": "a", "c": 4}], [2, {"a": "n", "c": 44}]]`)
	},
	"a column of another type under an old name holds up no other": func(h *history) {
		id := h.apply("id int", drop("a", "b"))
		h.apply("id int, a array<int>")
		h.append(`[[4, [4]]]`)
		h.apply("id int, a array<int>, b string", restoreFrom(id))
		h.want(`[[1, null, "b1"], [2, null, "b2"], [3, null, null], [4, [4], null]]`)
	},
	"rows come back with their numbers spelt as they were": func(h *history) {
		h.apply("id int, a string, b string, n int", fill("n", "5"))
		id := h.apply("id int, n decimal(12,2)", drop("a", "b"))
		h.apply("id int, n string")
		h.apply("id int, n string", token("1", ""))
		h.apply("id int, n string", restoreFrom(id))
		h.want(`[[1, "5.00"], [2, "5.00"], [3, "5.00"]]`)
	},
	"equal values stay equal after a promotion and a retype": func(h *history) {
		h.apply("id int, f float", drop("a", "b"))
		h.compact(`[[1, 0.1]]`)
		h.apply("id int, f double")
		h.append(`[[2, 0.10000000149011612]]`)
		h.apply("id int, f string")
		h.want(`[[1, "0.10000000149011612"], [2, "0.10000000149011612"]]`)
	},
	"the backup of a tighter narrowing takes nothing from a wider one": func(h *history) {
		h.compact(`[[1, "5", "b"], [2, "3000000000", "b"], [3, "x", "b"]]`)
		first := h.apply("id int, a int, b string", nulling("a"))
		second := h.apply("id int, a bigint, b string", nulling("a"), restoreFrom(first))
		h.apply("id int, a string, b string")
		h.apply("id int, a string, b string", restoreFrom(second))
		h.want(`[[1, "5", "b"], [2, "3000000000", "b"], [3, null, "b"]]`)
	},
	"a token works once": func(h *history) {
		h.apply(h.columns, token("1", "at creation"))
		h.apply(h.columns, token("2", "1"))
		h.append(firstRows)
		for _, used := range []string{"1", "at creation"} {
			notes, err := h.plan(h.columns, token(used, "2"))
			h.Must(err)
			wantSaid(h.T, notes, "has been used")
			h.apply(h.columns, token(used, "2"))
			h.want(firstRows)
		}
	},
	"a revert after a killed drop names the restore": func(h *history) {
		reported := func(s *table.Spec) { s.ReportedEvent = new("") }
		for n := 0; ; n++ {
			hook, _ := faults.Crash(n, true)
			_, _ = h.format.process(h.lake, hook).Apply(ctx, h.configured("id int, b string", drop("a")))
			if _, err := h.plan(h.columns, reported); err != nil {
				_, id, _ := strings.Cut(err.Error(), `restore_from = "`)
				id, _, _ = strings.Cut(id, `"`)
				wantRefusal(h.T, err, evolution.RestoreRequired)
				h.apply(h.columns, restoreFrom(id))
				h.want(firstRows)
				return
			}
			h.apply(h.columns, reported)
			h.want(firstRows)
		}
	},
}

func runHistories(t *testing.T, f format, read func(lake) [][]any) {
	for name, steps := range histories {
		t.Run(f.name+"/"+name, func(t *testing.T) {
			t.Parallel()
			h := &history{lake: f.open(t), format: f, read: read, refused: f.refusesRestore[name]}
			const columns = "id int, a string, b string"
			if s := h.configured(columns); s.Format == table.Hudi {
				createHudi(h.lake, s.Columns)
			}
			h.apply(columns)
			h.append(firstRows)
			h.run(steps)
		})
	}
}

func TestARestoreBringsBackWhatWasLostAndNothingElse(t *testing.T) {
	t.Parallel()
	runHistories(t, hiveFormat("Parquet on Glue and S3", "", onGlueAndS3), lake.read)
	runHistories(t, hudiFormat, readHudi)
	runHistories(t, iceberg2.on("REST", onREST), func(l lake) [][]any { return restTable{l}.kit().Rows() })
	for _, g := range []logged{iceberg2, plainDelta, mappedDelta} {
		runHistories(t, g.on("memory", inMemory), func(l lake) [][]any { return formatkit.Of(l.Lake, g.format).Rows() })
	}
}

func TestAccRestoresReadByOutsideReaders(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	runHistories(t, hiveFormat("Parquet", "", onDisk), func(l lake) [][]any {
		query := readers.Query{Columns: table.Fields(l.Entry().Storage.Columns).Names()}
		rows := py.Read(l.T, "pyarrow", l.Location(), query)
		query.Filter = readers.Where("id", ">", "int", "0")
		wantSame(l.T, "what DuckDB finds with a filter", spell(py.Read(l.T, "duckdb", l.Location(), query)), spell(rows))
		return rows
	})
	for _, g := range []logged{iceberg2, plainDelta, mappedDelta} {
		runHistories(t, g.on("disk", onDisk), func(l lake) (rows [][]any) {
			place := l.Location()
			if g.format == table.Iceberg {
				place = formatkit.Iceberg{Lake: l.Lake}.Metadata()
			}
			l.Must(json.Unmarshal([]byte(py.Run(l.T, readLogged, g.format, place)), &rows))
			return rows
		})
	}
}

func TestAccAPartitionOutsideTheLocationComesBackAfterATruncate(t *testing.T) {
	py, l := readers.Python(t), onDisk(t)
	outside := store.Join(l.Root, "elsewhere")
	l.Put(l.url("dt=1/a.parquet"), "id int", `[[1]]`)
	l.Put(store.Join(outside, "b.parquet"), "id int", `[[2]]`)
	l.Apply(l.spec("id int", "dt string"))
	l.register(outside, "2")
	l.Apply(l.spec("id int", "dt string", truncate))
	l.want(`[]`)
	l.Apply(l.spec("id int", "dt string", restoreFrom(l.Entry().Parameters[table.LastBackupParameter])))
	l.want(`[[1], [2]]`)
	wantRows(t, "the partition", py.Read(t, "pyarrow", l.partitions()[1].Storage.Location, readers.Query{}), `[[2]]`)
}

func TestACorruptFileStaysInTheBackupOfItsTruncate(t *testing.T) {
	l := inMemory(t)
	l.Put(l.url("a.parquet"), "id int", `[[1]]`)
	l.Apply(l.spec("id int", ""))
	l.PutBytes(l.url("cut.parquet"), []byte("PAR1 and then nothing"))
	l.Apply(l.spec("id int", "", truncate))
	notes := l.change(l.spec("id int", "", restoreFrom(l.Entry().Parameters[table.LastBackupParameter])),
		"restore "+l.Entry().Parameters[table.LastBackupParameter])
	wantSaid(t, notes, "stay in the backup", "cut.parquet")
	l.want(`[[1]]`)
}

func TestATokenStaysUsedAfterAReplacementAndARollback(t *testing.T) {
	l := inMemory(t).withOneFile()
	emptied := l.spec(withMail, "", token("1", ""))
	l.Apply(emptied)
	p := l.Process(nil)
	saved := must(p.ReadBack(ctx, emptied, nil)).State
	l.Must(p.Destroy(ctx, l.ID))
	must(p.Create(ctx, l.spec(withMail, "")))
	l.Put(l.url("b.parquet"), withMail, `[[2, "bo"]]`)
	l.Apply(emptied)
	l.want(`[[2, "bo"]]`)

	l.edit(func(entry *catalog.Table) {
		maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return table.IsRecord(key) })
	})
	plan := must(l.Process(nil).PlanUpdate(ctx, engine.Update{Spec: emptied, Prior: l.spec(withMail, ""), Saved: saved}))
	wantSame(t, "the changes", evolution.Lines(plan.Of(evolution.Truncate)), nil)
	wantSaid(t, strings.Join(plan.Notes, "\n"), "has been used")
}
