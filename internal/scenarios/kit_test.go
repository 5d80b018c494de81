// Package scenarios takes whole tables through plans and applies, without Terraform, and reads their rows back.
package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/tools"
)

func TestMain(m *testing.M) {
	tools.IsolateProcess()
	os.Exit(m.Run())
}

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lake adds what these tests ask of a table.
type lake struct{ *lakekit.Lake }

func inMemory(t testing.TB) lake { return lake{lakekit.New(t)} }

func onDisk(t testing.TB) lake {
	root := must(store.Clean(must(filepath.EvalSymlinks(t.TempDir()))))
	return lake{lakekit.On(t, store.NewDisk(), catalog.NewLocal(t.TempDir()), root)}
}

func onGlue(t testing.TB) (lake, *gluefake.Server) {
	glue := gluefake.Start(t)
	glue.CreateDatabase("sales")
	return lake{lakekit.On(t, memstore.New(), glue.Catalog(), "s3://lake")}, glue
}

// everywhere runs a test in memory and on the local disk.
func everywhere(t *testing.T, test func(*testing.T, lake)) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) lake{"memory": inMemory, "disk": onDisk} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// url gives the URL of something in the table's folder.
func (l lake) url(relative string) string { return store.Join(l.Location(), relative) }

// named is the same lake, with another table in view.
func (l lake) named(name string) lake {
	other := *l.Lake
	other.ID.Name = name
	return lake{&other}
}

func (l lake) spec(columns, keys string, settings ...setting) table.Spec {
	l.T.Helper()
	s := l.Spec(columns, keys)
	for _, set := range settings {
		set(&s)
	}
	return s
}

// plan refreshes and plans, and fails the test if that writes.
func (l lake) plan(s table.Spec) (evolution.Plan, table.Estimate, error) {
	return l.Process(l.readOnly).Plan(ctx, s)
}

func (l lake) readOnly(c faults.Call) error {
	if c.Writes {
		err := fmt.Errorf("nothing may be written, and %s was called on %s", c.Name, c.Object)
		l.T.Error(err)
		return err
	}
	return nil
}

// change compares the plan's lines, applies it, and returns the notes that the plan gave.
func (l lake) change(s table.Spec, lines ...string) (notes string) {
	l.T.Helper()
	plan, estimate, err := l.plan(s)
	l.Must(err)
	wantSame(l.T, "the plan", evolution.Lines(plan.Changes), lines)
	l.Apply(s)
	return strings.Join(slices.Concat(plan.Notes, estimate.Notes), "\n")
}

// refuse shows that a plan is refused, with one code and some words, and that nothing is written.
func (l lake) refuse(s table.Spec, code evolution.Code, says ...string) (message string) {
	l.T.Helper()
	_, err := l.Process(l.readOnly).Apply(ctx, s)
	wantRefusal(l.T, err, code, says...)
	return err.Error()
}

func wantRefusal(t testing.TB, err error, code evolution.Code, says ...string) {
	t.Helper()
	if codes := slices.Compact(lakekit.Codes(err)); !slices.Equal(codes, []evolution.Code{code}) {
		t.Fatalf("got %v, want a refusal with the code %s", err, code)
	}
	wantSaid(t, err.Error(), says...)
}

func wantSaid(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from: %s", word, text)
		}
	}
}

func wantSame(t testing.TB, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s has\n\t%s\nwant\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// edit changes the table's entry as another tool would.
func (l lake) edit(change func(*catalog.Table)) {
	l.T.Helper()
	entry := l.Entry()
	change(&entry)
	l.Must(l.Catalog.UpdateTable(ctx, entry, true))
}

// register adds a partition as another tool would.
func (l lake) register(location string, values ...string) {
	l.T.Helper()
	storage := l.Entry().Storage
	storage.Location = location
	l.Must(l.Catalog.CreatePartitions(ctx, l.ID, []catalog.Partition{{Values: values, Storage: storage}}))
}

func (l lake) partitions() []catalog.Partition { return must(l.Catalog.Partitions(ctx, l.ID)) }

// wantPartitions compares each partition's values, joined by commas.
func (l lake) wantPartitions(want ...string) {
	l.T.Helper()
	var got []string
	for _, p := range l.partitions() {
		got = append(got, strings.Join(p.Values, ","))
	}
	wantSame(l.T, "the list of partitions", got, want)
}

// wantColumns compares the columns of the table and of every partition.
func (l lake) wantColumns(list string) {
	l.T.Helper()
	for _, folder := range append(l.Folders(), l.Entry().Storage) {
		if got := table.Fields(folder.Columns); !got.Equal(l.Fields(list)) {
			l.T.Fatalf("%s has %s, want %s", folder.Location, got, list)
		}
	}
}

// contents gives the bytes of every object in a folder, by URL.
func (l lake) contents(folder string) map[string]string {
	all := map[string]string{}
	for _, o := range must(l.Store.List(ctx, folder)) {
		all[o.URL] = l.content(o.URL)
	}
	return all
}

func (l lake) content(url string) string {
	l.T.Helper()
	data, _, err := l.Store.Get(ctx, url, 1<<30)
	l.Must(err)
	return string(data)
}

// keeps returns a check that everything now in the folders, or at the URLs, is still there to the byte.
func (l lake) keeps(urls ...string) (check func()) {
	l.T.Helper()
	read := func() (all []string) {
		for _, url := range urls {
			for _, o := range must(l.Store.List(ctx, store.Dir(url))) {
				if store.Within(o.URL, url) {
					all = append(all, o.URL+" "+evolution.Digest([]byte(l.content(o.URL))))
				}
			}
		}
		return all
	}
	before := read()
	if len(before) == 0 {
		l.T.Fatalf("there is nothing at %v", urls)
	}
	return func() {
		l.T.Helper()
		wantSame(l.T, "what was to be left alone", read(), before)
	}
}

// backedUp gives the bytes of every file in the table's backups, by the URL of its original.
func (l lake) backedUp() map[string]string {
	copies, location := map[string]string{}, store.Join(l.Root, "backups")
	for _, manifest := range must(backup.List(ctx, l.Store, location, l.ID)) {
		for _, f := range manifest.Files {
			copies[f.URL] = l.content(store.Join(table.BackupFolder(location, l.ID, manifest.ID), f.Copy))
		}
	}
	return copies
}

// read gives the rows that an engine finds through the catalog, without the partition keys. It matches names at
// every depth, and gives MISREAD for a value that is stored in another type than the catalog's.
func (l lake) read() (all [][]any) {
	l.T.Helper()
	for _, folder := range l.Folders() {
		for _, o := range l.Files(folder.Location) {
			all = append(all, l.readFile(o.URL, table.Fields(folder.Columns))...)
		}
	}
	return all
}

func (l lake) readFile(url string, columns schema.Fields) (all [][]any) {
	l.T.Helper()
	stored, rows := l.Decode(url)
	for _, row := range rows {
		named, _ := as(schema.StructOf(columns...), schema.StructOf(stored...), row).(map[string]any)
		values := make([]any, len(columns))
		for i, c := range columns {
			values[i] = named[strings.ToLower(c.Name)]
		}
		all = append(all, values)
	}
	return all
}

func as(declared, stored schema.Type, value any) any {
	textual := declared.Text() && (stored.Text() || stored.Kind == schema.Binary)
	if declared.Kind != stored.Kind && !textual || !declared.Nested() && !textual && !declared.Equal(stored) {
		return "MISREAD"
	}
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = as(declared.Fields[0].Type, stored.Fields[0].Type, item)
		}
		return items
	case map[string]any:
		return asEntries(declared, stored, v)
	}
	return value
}

func asEntries(declared, stored schema.Type, value map[string]any) any {
	entries := map[string]any{}
	if declared.Kind == schema.Map {
		for key, item := range value {
			entries[fmt.Sprint(as(declared.Fields[0].Type, stored.Fields[0].Type, key))] = as(declared.Fields[1].Type, stored.Fields[1].Type, item)
		}
		return entries
	}
	for _, f := range declared.Fields {
		name := strings.ToLower(f.Name)
		if entries[name] = nil; stored.Fields.Index(name) >= 0 {
			entries[name] = as(f.Type, stored.Fields[stored.Fields.Index(name)].Type, value[name])
		}
	}
	return entries
}

// want compares the table's rows with a JSON array of them, in any order.
func (l lake) want(rows string) {
	l.T.Helper()
	wantRows(l.T, "the table", l.read(), rows)
}

func wantRows(t testing.TB, what string, got [][]any, want string) {
	t.Helper()
	wantSame(t, what, spell(got), spell(parseRows(want)))
}

func parseRows(text string) (rows [][]any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	must(0, decoder.Decode(&rows))
	return rows
}

func spell[Row any](rows []Row) (lines []string) {
	for _, row := range rows {
		lines = append(lines, string(must(json.Marshal(row))))
	}
	slices.Sort(lines)
	return lines
}
