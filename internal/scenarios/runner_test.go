package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// change is one case: a table with some rows, its next configuration, and what comes of it in any format.
type change struct {
	name, from, to string
	with           []setting
	rows           string
	required       []string // Paths that the files hold as required.

	lines       []string
	destructive bool
	want        string
	nulled      map[string]int64
	untouched   bool     // No data file is written.
	erased      []string // Text that leaves the files, and is in the backup.
	registers   string   // The name of the backup's entry in the catalog.

	refused evolution.Code
	says    []string
	secret  string // A stored value, which the refusal must not give.
}

// format is what the runner needs of one way of keeping a table. To run the cases on another, add it to formats.
type format struct {
	name string
	open func(testing.TB) lake
	// configure turns the configuration of a plain table into this format's.
	configure func(lake, *table.Spec)
	// seed leaves the table in the catalog as the configuration describes it, holding the case's rows.
	seed func(lake, table.Spec, change)
	// read gives the rows in parquetkit's plain forms, with the columns in the table's order.
	read func(lake) [][]any
	// process is one run of the provider.
	process func(lake, faults.Hook) lakekit.Process
	// differs edits the cases, by name, that come out otherwise in this format.
	differs map[string]func(*change)
	// refusesRestore names the histories in which this format refuses a restore.
	refusesRestore map[string]refusedRestore
	// convertsTo is the format that a sequence of changes may convert the table to.
	convertsTo *format
	// inspect checks what this format promises of its files, given the objects that the table had before.
	inspect func(lake, change, map[string]string)
}

var formats = append([]format{
	hiveFormat("unpartitioned in memory", "", inMemory),
	hiveFormat("partitioned on disk", "dt string", onDisk),
	hiveFormat("partitioned on Glue and S3", "dt string", onGlueAndS3),
	hudiFormat,
}, loggedFormats...)

func hiveFormat(name, partitionKeys string, open func(testing.TB) lake) format {
	return format{name: name, open: open, seed: seedHive, read: lake.read, process: lake.Process, inspect: inspectHive,
		configure: func(l lake, s *table.Spec) { s.PartitionKeys = l.Fields(partitionKeys) }}
}

// seedHive puts the first row in one file and the rest in another. They are not compressed, so their text can be found.
func seedHive(l lake, s table.Spec, c change) {
	rows := parseRows(c.rows)
	for i, part := range [][][]any{rows[:1], rows[1:]} {
		l.Put(l.url(fmt.Sprintf("dt=%d/part.parquet", i+1)), c.from, string(must(json.Marshal(part))),
			parquetkit.Codec(0), parquetkit.RowGroupSize(2), parquetkit.Required(c.required...), parquetkit.ArrowSchema())
	}
	l.Apply(s)
}

func inspectHive(l lake, c change, before map[string]string) {
	after, copies := l.contents(l.Location()), l.backedUp()
	if c.untouched != maps.Equal(before, after) {
		l.T.Errorf("the files are untouched: %t", !c.untouched)
	}
	if c.destructive && !maps.Equal(copies, before) || !c.destructive && len(copies) > 0 {
		l.T.Errorf("the backup has %d files, and should be the table as it was only if the change is destructive", len(copies))
	}
	for _, text := range c.erased {
		if holds(after, text) || !holds(copies, text) {
			l.T.Errorf("%q is in the table's files: %t, and in the backup: %t", text, holds(after, text), holds(copies, text))
		}
	}
	if left := l.Leftovers(); len(left) > 0 {
		l.T.Errorf("left behind: %q", left)
	}
}

func holds(objects map[string]string, text string) bool {
	for _, content := range objects {
		if strings.Contains(content, text) {
			return true
		}
	}
	return false
}

func TestChanges(t *testing.T) {
	t.Parallel()
	for _, f := range formats {
		for _, c := range changes {
			t.Run(f.name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				f.run(f.open(t), c)
			})
		}
	}
}

func (f format) run(l lake, c change) {
	if edit := f.differs[c.name]; edit != nil {
		edit(&c)
	}
	from, to := l.spec(c.from, ""), l.spec(cmp.Or(c.to, c.from), "", c.with...)
	f.configure(l, &from)
	f.configure(l, &to)
	f.seed(l, from, c)
	before, rows := l.contents(l.Location()), spell(f.read(l))

	plan, _, err := f.process(l, l.readOnly).Plan(ctx, to)
	if c.refused != "" {
		c.wantRefusal(l.T, err)
		_, err = f.process(l, nil).Update(ctx, to, plan) // As when the plan was made before the files were there.
		c.wantRefusal(l.T, err)
		wantSame(l.T, "the table", spell(f.read(l)), rows)
		f.inspect(l, change{untouched: true}, before)
		f.wantNoPlan(l, from)
		return
	}
	l.Must(err)
	wantSame(l.T, "the plan", evolution.Lines(plan.Changes), c.lines)
	if plan.Destructive() != c.destructive {
		l.T.Errorf("destructive is %t", plan.Destructive())
	}
	outcome, err := f.process(l, nil).Update(ctx, to, plan)
	l.Must(err)
	if maps.DeleteFunc(outcome.Nulled, func(_ string, n int64) bool { return n == 0 }); !maps.Equal(outcome.Nulled, c.nulled) {
		l.T.Errorf("nulled %v, want %v", outcome.Nulled, c.nulled)
	}
	wantRows(l.T, "the table", f.read(l), cmp.Or(c.want, c.rows))
	if c.registers != "" {
		copied := l.named(c.registers).Entry()
		wantSame(l.T, "the backup's entry", []string{copied.Parameters[table.BackupOfParameter]}, []string{l.ID.String()})
	}
	f.inspect(l, c, before)
	f.wantNoPlan(l, to)
}

func (c change) wantRefusal(t testing.TB, err error) {
	t.Helper()
	if wantRefusal(t, err, c.refused, c.says...); c.secret != "" && strings.Contains(err.Error(), c.secret) {
		t.Errorf("the refusal gives a stored value: %v", err)
	}
}

func (f format) wantNoPlan(l lake, s table.Spec) {
	l.T.Helper()
	if plan, _, err := f.process(l, l.readOnly).Plan(ctx, s); err != nil || !plan.Empty() {
		l.T.Fatalf("the next plan is %q, with the error %v", evolution.Lines(plan.Changes), err)
	}
}
