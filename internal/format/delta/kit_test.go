package delta_test

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

type object = map[string]any

var ctx = context.Background()

// lake holds one Delta table, and plays its other writers and its readers.
type lake struct {
	*lakekit.Lake
	mapping string // The mode of column mapping that its configurations ask for, if any.
}

func newLake(t testing.TB) lake { return lake{Lake: lakekit.New(t)} }

func (l lake) clone(t testing.TB) lake { return lake{l.Clone(t), l.mapping} }

// eachMapping runs a test without column mapping and with it.
func eachMapping(t *testing.T, test func(t *testing.T, l lake)) {
	for _, mode := range []string{"none", "name", "id"} {
		t.Run(mode, func(t *testing.T) { test(t, lake{lakekit.New(t), mode}) })
	}
}

type option func(*table.Spec)

func (l lake) spec(columns string, options ...option) table.Spec {
	l.T.Helper()
	columns, keys, _ := strings.Cut(columns, " | ")
	s := l.Spec(columns, keys)
	s.Format, s.Parameters = table.Delta, map[string]*string{}
	if l.mapping != "" {
		s.Parameters["delta.columnMapping.mode"] = &l.mapping
	}
	for _, o := range options {
		o(&s)
	}
	return s
}

func path(text string) schema.Path { return strings.Split(text, ".") }

func drop(p string) option {
	return func(s *table.Spec) { s.Policy.Drop = append(s.Policy.Drop, path(p)) }
}

func rename(from, to string) option {
	return func(s *table.Spec) { s.Renames = append(s.Renames, evolution.Rename{From: path(from), To: path(to)}) }
}

func fill(p, value string) option {
	return func(s *table.Spec) {
		s.Fill.Columns = append(s.Fill.Columns, evolution.ColumnFill{Path: path(p), Value: value})
	}
}

func nulling(p string) option {
	return func(s *table.Spec) { s.Policy.NullOnCastError = []schema.Path{path(p)} }
}

func parameter(key, value string) option { return func(s *table.Spec) { s.Parameters[key] = &value } }

func truncate(value string) option {
	return func(s *table.Spec) { s.Truncate = evolution.Trigger{Value: value, Changed: true} }
}

func restore(id string) option {
	return func(s *table.Spec) { s.Restore = evolution.Trigger{Value: id, Changed: true} }
}

func (l lake) process(hook faults.Hook) lakekit.Process {
	p := l.Process(hook)
	p.Formats[table.Delta] = delta.New(p.Env)
	return p
}

func (l lake) plan(s table.Spec) (lines []string, estimate table.Estimate) {
	l.T.Helper()
	p, estimate, err := l.process(nil).Plan(ctx, s)
	l.Must(err)
	return evolution.Lines(p.Changes), estimate
}

// apply must succeed, and leave an empty plan.
func (l lake) apply(s table.Spec) table.Outcome {
	l.T.Helper()
	outcome, err := l.process(nil).Apply(ctx, s)
	l.Must(err)
	l.wantSettled(s)
	return outcome
}

func (l lake) wantSettled(s table.Spec) {
	l.T.Helper()
	p, _, err := l.process(nil).Plan(ctx, s)
	if l.Must(err); !p.Empty() {
		l.T.Fatalf("the next plan is not empty: %q", evolution.Lines(p.Changes))
	}
}

// wantRefused checks that the plan refuses a configuration, naming the cause, and writes nothing.
func (l lake) wantRefused(s table.Spec, code evolution.Code, cause string) {
	l.T.Helper()
	before := l.State()
	_, _, err := l.process(nil).Plan(ctx, s)
	l.wantRefusal(err, code, cause)
	l.want("the lake", l.State(), before)
}

func (l lake) wantRefusal(err error, code evolution.Code, cause string) {
	l.T.Helper()
	if !slices.Contains(lakekit.Codes(err), code) || !strings.Contains(err.Error(), cause) {
		l.T.Fatalf("got %v, want %s naming %q", err, code, cause)
	}
}

func (l lake) want(what string, got, want any) {
	l.T.Helper()
	if !reflect.DeepEqual(got, want) {
		l.T.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (l lake) log() *deltalog.Log { return l.logAt(l.Location()) }

func (l lake) logAt(location string) *deltalog.Log {
	l.T.Helper()
	log, err := deltalog.Read(ctx, l.Store, location)
	l.Must(err)
	return log
}

// lastCheckpoint is the version that _last_checkpoint names.
func (l lake) lastCheckpoint() int64 {
	l.T.Helper()
	data, _, err := l.Store.Get(ctx, l.Location()+"/_delta_log/_last_checkpoint", 1<<20)
	l.Must(err)
	var pointer struct{ Version int64 }
	l.Must(json.Unmarshal(data, &pointer))
	return pointer.Version
}

func (l lake) lastBackup() string { return l.Entry().Parameters[table.LastBackupParameter] }

// commit is another writer's.
func (l lake) commit(actions ...deltalog.Action) {
	l.T.Helper()
	l.Must(l.log().Commit(ctx, deltalog.CommitInfo{Operation: "WRITE", TxnID: uuid.NewString()}, actions))
}

// redefine edits the metadata as another writer. The protocol is set if one is given.
func (l lake) redefine(protocol *deltalog.Protocol, edit func(*deltalog.Metadata)) {
	l.T.Helper()
	m := l.log().Metadata
	edit(&m)
	actions := []deltalog.Action{{Metadata: &m}}
	if protocol != nil {
		actions = append(actions, deltalog.Action{Protocol: protocol})
	}
	l.commit(actions...)
}

func features(names ...string) *deltalog.Protocol {
	return &deltalog.Protocol{Reader: 3, Writer: 7, ReaderFeatures: []string{}, WriterFeatures: names}
}

func property(key, value string) func(*deltalog.Metadata) {
	return func(m *deltalog.Metadata) { m.Configuration[key] = value }
}

func (l lake) physical(log *deltalog.Log) (logical, stored schema.Fields) {
	l.T.Helper()
	return formatkit.Delta{Lake: l.Lake}.Columns(log)
}

func (l lake) write(rows string, partition ...string) *deltalog.Add {
	l.T.Helper()
	return formatkit.Delta{Lake: l.Lake}.Write(rows, partition)
}

func (l lake) insert(rows string, partition ...string) {
	l.T.Helper()
	formatkit.Delta{Lake: l.Lake}.Append(rows, partition)
}

// rowsAt reads a table as sorted JSON arrays.
func (l lake) rowsAt(location string) []string {
	l.T.Helper()
	all := []string{}
	for _, row := range (formatkit.Delta{Lake: l.Lake}).RowsAt(location) {
		all = append(all, asJSON(l.T, row))
	}
	slices.Sort(all)
	return all
}

func (l lake) wantRows(want ...string) {
	l.T.Helper()
	l.want("the rows", l.rowsAt(l.Location()), append([]string{}, slices.Sorted(slices.Values(want))...))
}

// unnamed lists the data files that the newest version does not name.
func (l lake) unnamed() []store.Object {
	l.T.Helper()
	named := map[string]bool{}
	for _, add := range l.log().Files() {
		url, _ := deltalog.Resolve(l.Location(), add.Path)
		vector, _ := add.Deletions.URL(l.Location())
		named[url], named[vector] = true, true
	}
	return slices.DeleteFunc(l.Files(l.Location()), func(o store.Object) bool { return named[o.URL] })
}

func (l lake) vacuum() {
	l.T.Helper()
	for _, o := range l.unnamed() {
		l.Must(l.Store.Delete(ctx, o))
	}
}
