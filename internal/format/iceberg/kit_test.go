package iceberg

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

const home, backups = "s3://lake/sales/orders", "s3://lake/backups"

// world is one table, and a configuration that tests edit and apply.
type world struct {
	t       *testing.T
	store   store.Store
	catalog catalog.Catalog
	spec    table.Spec
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func cols(text string) schema.Fields { return must(parquetkit.Fields(text)) }

func paths(texts ...string) (out []schema.Path) {
	for _, text := range texts {
		out = append(out, must(schema.ParsePath(text)))
	}
	return out
}

func rename(from, to string) evolution.Rename {
	return evolution.Rename{From: paths(from)[0], To: paths(to)[0]}
}

func fill(path, value string) evolution.Fill {
	return evolution.Fill{Columns: []evolution.ColumnFill{{Path: paths(path)[0], Value: value}}}
}

func specOf(name, location, columns string) table.Spec {
	policy := evolution.DefaultPolicy()
	policy.WritersPausedFor = paths("*")
	return table.Spec{ID: catalog.ID{Database: "sales", Name: name}, Spec: evolution.Spec{
		Table: "sales." + name, Format: table.Iceberg, Location: location, Columns: cols(columns),
		Policy: policy, Backup: &evolution.Backup{Location: backups},
	}}
}

func emptyWorld(t *testing.T, columns string) *world {
	return &world{t: t, store: memstore.New(), catalog: memcatalog.New(), spec: specOf("orders", home, columns)}
}

// newWorld creates a table, and appends one file for each list of rows.
func newWorld(t *testing.T, columns string, files ...string) *world {
	t.Helper()
	w := emptyWorld(t, columns)
	w.create()
	for _, rows := range files {
		w.append(rows)
	}
	return w
}

func (w *world) clone() *world {
	s, _ := w.store.(*memstore.Store)
	c, _ := w.catalog.(*memcatalog.Catalog)
	return &world{t: w.t, store: s.Clone(), catalog: c.Clone(), spec: w.spec}
}

func (w *world) tables(hooks ...faults.Hook) engine.Engine {
	s, c := w.store, w.catalog
	for _, hook := range hooks {
		s, c = faults.Store(s, hook), faults.Catalog(c, hook)
	}
	env := table.NewEnv(c, s, 1)
	return engine.New(env, map[string]table.Format{table.Iceberg: New(env)})
}

func (w *world) readOnly(call faults.Call) error {
	if call.Writes {
		w.t.Errorf("a plan wrote %s", call.Object)
	}
	return nil
}

func (w *world) tryCreate(hooks ...faults.Hook) error {
	if _, err := w.tables(w.readOnly).CheckCreate(w.t.Context(), w.spec, evolution.PlanCreate(w.spec.Spec), false); err != nil {
		return err
	}
	_, err := w.tables(hooks...).Create(w.t.Context(), w.spec)
	return err
}

func (w *world) create() {
	w.t.Helper()
	w.check(w.tryCreate())
	w.wantPlan()
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) plan() (evolution.Plan, table.Estimate, error) {
	tables := w.tables(w.readOnly)
	now, err := tables.Read(w.t.Context(), w.spec, nil)
	if err != nil {
		return evolution.Plan{}, table.Estimate{}, err
	}
	p := evolution.PlanUpdate(w.spec.Spec, now.Observed)
	if len(p.Refusals) > 0 {
		return p, table.Estimate{}, p.Refusals
	}
	estimate, err := tables.CheckUpdate(w.t.Context(), w.spec, p)
	return p, estimate, err
}

func (w *world) tryApply(hooks ...faults.Hook) (table.Outcome, error) {
	p, _, err := w.plan()
	if err != nil {
		return table.Outcome{}, err
	}
	return w.tables(hooks...).Update(w.t.Context(), w.spec, p)
}

// apply also checks that nothing is left to do afterwards.
func (w *world) apply(hooks ...faults.Hook) table.Outcome {
	w.t.Helper()
	outcome, err := w.tryApply(hooks...)
	w.check(err)
	w.wantPlan()
	return outcome
}

func (w *world) become(columns string) {
	w.t.Helper()
	w.spec.Columns = cols(columns)
	w.apply()
}

func (w *world) wantPlan(lines ...string) {
	w.t.Helper()
	p, _, err := w.plan()
	w.check(err)
	got := slices.DeleteFunc(evolution.Lines(p.Changes), func(line string) bool { return strings.HasPrefix(line, "retain") })
	if !slices.Equal(got, lines) {
		w.t.Fatalf("the plan is %q, want %q", got, lines)
	}
}

func (w *world) wantRefusal(err error, code evolution.Code, words string) {
	w.t.Helper()
	var refusals evolution.Refusals
	if !errors.As(err, &refusals) || !slices.ContainsFunc(refusals, func(r evolution.Refusal) bool {
		return r.Code == code && strings.Contains(r.Message, words)
	}) {
		w.t.Fatalf("got %v, want a refusal %s about %q", err, code, words)
	}
}

// wantRefused expects it of the plan, and of an apply that goes ahead regardless, which must leave everything as it was.
func (w *world) wantRefused(code evolution.Code, words string) {
	w.t.Helper()
	files, entry := w.files("s3://lake"), w.entry()
	p, _, err := w.plan()
	w.wantRefusal(err, code, words)
	_, err = w.tables().Update(w.t.Context(), w.spec, p)
	w.wantRefusal(err, code, words)
	if !slices.Equal(files, w.files("s3://lake")) || entry.Version != w.entry().Version {
		w.t.Fatal("a refused change wrote something")
	}
}

func (w *world) entry() catalog.Table { return must(w.catalog.Table(w.t.Context(), w.spec.ID)) }

func (w *world) source() *source { return New(w.tables().Env).live() }

func (w *world) metadata() *metadata { return must(w.source().load(w.t.Context(), w.entry())) }

func (w *world) contents() contents { return must(w.source().contents(w.t.Context(), w.metadata())) }

func (w *world) lastBackup() string { return w.entry().Parameters[table.LastBackupParameter] }

func (w *world) restore(id, columns string) {
	w.spec.Columns, w.spec.Restore, w.spec.Policy.Drop = cols(columns), evolution.Trigger{Value: id, Changed: true}, nil
}

func (w *world) files(folder string) (urls []string) {
	for _, o := range must(w.store.List(w.t.Context(), folder)) {
		urls = append(urls, o.URL)
	}
	return urls
}

func (w *world) put(url string, data []byte) {
	old, _ := w.store.Stat(w.t.Context(), url)
	must(store.Put(w.t.Context(), w.store, store.Target{URL: url, Replace: old.Version}, data))
}

// commit edits the metadata as another writer would.
func (w *world) commit(edit func(m *metadata, d document)) {
	m := w.metadata()
	d := m.edit()
	edit(m, d)
	d.set("metadata-log", m.nextLog())
	folder := must(d.parse()).folder("metadata")
	w.commitDocument(fmt.Sprintf("%s/%05d-%s.metadata.json", folder, generation(m.path)+1, uuid.NewString()), d)
}

func (w *world) commitDocument(path string, d document) {
	w.put(must(locate(path)), encode(d))
	entry := w.entry()
	entry.Parameters[pointerParameter] = path
	w.check(w.catalog.UpdateTable(w.t.Context(), entry, false))
}

func (w *world) rollBack(snapshot int64) {
	w.commit(func(_ *metadata, d document) {
		d.set("current-snapshot-id", snapshot)
		d.set("refs", object{"main": object{"type": "branch", "snapshot-id": snapshot}})
	})
}

func (w *world) setProperty(key, value string) {
	w.commit(func(m *metadata, d document) {
		m.Properties[key] = value
		d.set("properties", m.Properties)
	})
}

func (w *world) commitFiles(removed []string, added ...*ice.DataFileBuilder) {
	c := &fileDelta{operation: "overwrite", removed: map[string]bool{}}
	for _, path := range removed {
		c.removed[path] = true
	}
	for _, b := range added {
		c.added = append(c.added, ice.NewManifestEntry(ice.EntryStatusADDED, nil, nil, nil, b.Build()))
	}
	m := w.metadata()
	m.LastUpdated++
	writer := snapshotWriter{out: newOutput(w.tables().Env), m: m}
	next := must(m.apply(m.request(must(writer.write(w.t.Context(), w.contents(), c))...), m.schema, m.LastUpdated))
	w.commitDocument(next.path, next.document)
}

// file stores a file whose partition values, if the table has any, are null.
func (w *world) file(content ice.ManifestEntryContent, data []byte, rows int) *ice.DataFileBuilder {
	m, path := w.metadata(), w.spec.Location+"/data/"+uuid.NewString()+".parquet"
	w.put(path, data)
	return must(ice.NewDataFileBuilder(must(m.librarySpec(int32(m.SpecID))), content, path, ice.ParquetFile, nil, nil, nil, int64(rows), int64(len(data))))
}

func identify(fs fields) (recipe schema.Recipe) {
	for i, f := range fs {
		recipe = append(recipe, schema.Step{Name: f.Name, Source: i, ID: int32(f.ID), Fields: identify(f.Parts)})
	}
	return recipe
}

func (w *world) encode(fs fields, rows string) (data []byte, count int) {
	var columns []string
	for _, f := range fs {
		columns = append(columns, fmt.Sprintf("`%s` %s", f.Name, f.hiveType()))
	}
	out := formatkit.Spliced{From: must(parquetkit.Encode(strings.Join(columns, ", "), rows))}
	file := must(splice.Open(bytes.NewReader(out.From), int64(len(out.From))))
	must(file.Rewrite(w.t.Context(), identify(fs), "", &out))
	return out.Bytes(), int(file.Rows)
}

// appendAs commits a file as a writer that knows the table by those fields would, and gives its path.
func (w *world) appendAs(fs fields, rows string) string {
	data, count := w.encode(fs, rows)
	file := w.file(ice.EntryContentData, data, count)
	w.commitFiles(nil, file)
	return file.Build().FilePath()
}

func (w *world) append(rows string) string { return w.appendAs(w.metadata().schema.Fields, rows) }

func (w *world) deleteRows(p positions) {
	data, stats, err := p.encode()
	w.check(err)
	w.commitFiles(nil, w.file(ice.EntryContentPosDeletes, data, int(stats.rows)))
}

func (w *world) deleteWhere(column, rows string) {
	f, _ := w.metadata().schema.Fields.find(schema.Path{column})
	data, count := w.encode(fields{f}, rows)
	w.commitFiles(nil, w.file(ice.EntryContentEqDeletes, data, count).EqualityFieldIDs([]int{f.ID}))
}

// reachable lists the files that any snapshot names.
func (w *world) reachable() map[string]bool {
	m := w.metadata()
	urls := map[string]bool{m.path: true}
	for _, e := range m.Log {
		urls[e.File] = true
	}
	for _, s := range m.Snapshots {
		m.SnapshotID, urls[s.List] = &s.ID, true
		for _, listed := range must(w.source().contents(w.t.Context(), m)) {
			urls[listed.FilePath()] = true
			for _, e := range listed.entries {
				urls[pathOf(e)] = true
			}
		}
	}
	return urls
}

func (w *world) wantNoOrphans() {
	w.t.Helper()
	reachable := w.reachable()
	if orphans := slices.DeleteFunc(w.files(home), func(url string) bool { return reachable[url] }); len(orphans) > 0 {
		w.t.Fatalf("files were left behind: %q", orphans)
	}
}

// expire keeps only the current snapshot and its files.
func (w *world) expire() {
	w.commit(func(m *metadata, d document) {
		d.set("snapshots", d.list("snapshots")[len(m.Snapshots)-1:])
		m.Log = nil
	})
	reachable := w.reachable()
	for _, o := range must(w.store.List(w.t.Context(), home)) {
		if !reachable[o.URL] {
			w.check(w.store.Delete(w.t.Context(), o))
		}
	}
}

func (w *world) wantRows(want string) {
	w.t.Helper()
	if got := w.rows(w.metadata()); got != canonical(want) {
		w.t.Fatalf("the rows are %s, want %s", got, canonical(want))
	}
}

func canonical(rows string) string {
	var list []any
	if err := json.Unmarshal([]byte(rows), &list); err != nil {
		panic(err)
	}
	slices.SortFunc(list, func(a, b any) int { return bytes.Compare(encode(a), encode(b)) })
	return string(encode(append([]any{}, list...)))
}
