package scenarios

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

const metaColumns = "_META_valid_from timestamp, _META_valid_to timestamp, _META_active boolean, _META_row_hash string, " +
	"_META_system_info string"

// loadable is a kind of table that rows are loaded into.
type loadable struct {
	name, format string
	open         func(testing.TB) lake
	// partitioned means that the last column is a partition key.
	partitioned bool
	property    setting
}

var (
	parquetLoads = loadable{"Parquet", table.Parquet, inMemory, false, parameters()}
	icebergLoads = loadable{"Iceberg 2, partitioned", table.Iceberg, inMemory, true, parameters()}
	deltaLoads   = loadable{"Delta, partitioned", table.Delta, inMemory, true, parameters()}
	loggedLoads  = []loadable{
		icebergLoads, deltaLoads,
		{"Iceberg 1", table.Iceberg, inMemory, false, parameters("format-version", "1")},
		{"Iceberg 3", table.Iceberg, inMemory, false, parameters("format-version", "3")},
		{"Iceberg on REST", table.Iceberg, onREST, true, parameters()},
		{"Delta with column mapping", table.Delta, inMemory, true, parameters("delta.columnMapping.mode", "name")},
	}
	allLoads = append([]loadable{parquetLoads}, loggedLoads...)
)

// target is a table of some kind.
type target struct {
	lake
	kind loadable
}

func eachTarget(t *testing.T, kinds []loadable, test func(*testing.T, target)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			test(t, target{kind.open(t), kind})
		})
	}
}

func (g target) process(hook faults.Hook) lakekit.Process { return logged{}.process(g.lake, hook) }

func (g target) declare(columns string, settings ...setting) table.Spec {
	s := g.spec(columns, "", append(settings, g.kind.property)...)
	s.Format = g.kind.format
	if g.kind.partitioned {
		last := len(s.Columns) - 1
		s.Columns, s.PartitionKeys = s.Columns[:last], s.Columns[last:]
	}
	if s.Format == table.Iceberg {
		s.Policy.WritersPausedFor = evolution.Confirmed{{"*"}}
	}
	return s
}

// become applies the table's own configuration.
func (g target) become(columns string, settings ...setting) {
	g.T.Helper()
	_, err := g.process(nil).Apply(ctx, g.declare(columns, settings...))
	g.Must(err)
}

// fromCSV declares rows as csvdecode gives them. A semicolon ends a line.
func (g target) fromCSV(strategy, keys, text string) engine.Load {
	l := g.fromFolders(strategy, keys)
	lines := must(csv.NewReader(strings.NewReader(strings.ReplaceAll(text, ";", "\n"))).ReadAll())
	for _, line := range lines[1:] {
		row := map[string]any{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		l.Rows = append(l.Rows, row)
	}
	return l
}

func (g target) fromFolders(strategy, keys string, folders ...string) engine.Load {
	l := engine.Load{ID: g.ID, Policy: evolution.DefaultPolicy(), Backup: &evolution.Backup{Location: store.Join(g.Root, "backups")}}
	l.Spec = rows.Spec{Strategy: strategy, Keys: strings.Fields(keys), Metadata: strategy == rows.Historize}
	for _, folder := range folders {
		l.Sources = append(l.Sources, store.Join(g.Root, folder))
	}
	return l
}

// compare plans a load, and fails the test if that writes.
func (g target) compare(l engine.Load) (evolution.RowCounts, error) {
	p, err := g.process(g.readOnly).PlanLoad(ctx, l, nil)
	if err != nil {
		return evolution.RowCounts{}, err
	}
	return *p.Counts, nil
}

// wantCounts takes those of the lines that are not zero, such as "insert 1, delete 2".
func (g target) wantCounts(l engine.Load, want string) evolution.RowCounts {
	g.T.Helper()
	counts, err := g.compare(l)
	g.Must(err)
	lines := slices.DeleteFunc(evolution.Lines(counts.Changes()), func(line string) bool { return strings.HasSuffix(line, " 0") })
	wantSame(g.T, "the plan", []string{strings.Join(lines, ", ")}, []string{want})
	return counts
}

// load compares the plan, applies it, and expects the next to be empty.
func (g target) load(l engine.Load, want string) (backupID string) {
	g.T.Helper()
	loaded, err := g.process(nil).ApplyLoad(ctx, l, g.wantCounts(l, want))
	g.Must(err)
	g.wantCounts(l, "")
	return loaded.BackupID
}

// refuseLoad shows that the plan and the apply are both refused, and write nothing.
func (g target) refuseLoad(l engine.Load, code evolution.Code, says ...string) (message string) {
	g.T.Helper()
	_, err := g.compare(l)
	wantRefusal(g.T, err, code, says...)
	_, err = g.process(g.readOnly).ApplyLoad(ctx, l, evolution.RowCounts{Update: 99, Delete: 99})
	wantRefusal(g.T, err, code, says...)
	return err.Error()
}

// stored reads some columns of the table, with none of the code that loads it.
func (g target) stored(columns string) [][]any {
	if g.kind.format == table.Parquet {
		return pickColumns(g.read(), table.Fields(g.Entry().Storage.Columns).Names(), columns)
	}
	return pickColumns(g.kit().Rows(), g.kit().Names(), columns)
}

func pickColumns(all [][]any, names []string, columns string) (picked [][]any) {
	for _, row := range all {
		var values []any
		for _, name := range strings.Fields(columns) {
			values = append(values, row[slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })])
		}
		picked = append(picked, values)
	}
	return picked
}

func (g target) kit() formatkit.Table { return formatkit.Of(g.Lake, g.kind.format) }

func (g target) wantStored(columns, want string) {
	g.T.Helper()
	wantRows(g.T, "the table", g.stored(columns), want)
}

// appendRow has another writer add a row of id, name and dt.
func (g target) appendRow(id int, name, dt string) {
	switch {
	case g.kind.format == table.Parquet:
		g.Put(g.url(fmt.Sprintf("other-%d.parquet", id)), "id bigint, name string, dt string", fmt.Sprintf("[[%d, %q, %q]]", id, name, dt))
	case g.kind.partitioned:
		g.kit().Append(fmt.Sprintf("[[%d, %q]]", id, name), []string{dt})
	default:
		g.kit().Append(fmt.Sprintf("[[%d, %q, %q]]", id, name, dt), nil)
	}
}

func (g target) putSource(name, columns, rows string, opts ...parquetkit.Option) {
	g.Put(store.Join(g.Root, name), columns, rows, opts...)
}

func restoring(id string) setting {
	return func(s *table.Spec) { s.Restore = evolution.Trigger{Value: id, Changed: true} }
}
