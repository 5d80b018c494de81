package rewrite_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

const (
	before = "id bigint, amount decimal(10,3)"
	after  = "id bigint, amount decimal(28,6), note string"
)

var (
	oldRows = []string{`[1,"1.500"]`, `[2,"2.500"]`, `[3,"3.500"]`}
	newRows = []string{`[1,"1.500000",null]`, `[2,"2.500000",null]`, `[3,"3.500000",null]`}
)

// lake is a table of three files, and a Spark that takes every rewrite.
type lake struct {
	*lakekit.Lake
	spark *sparkkit.Local
	to    table.Spec
}

func newLake(t *testing.T) *lake { return fill(lakekit.New(t)) }

func fill(l *lakekit.Lake) *lake {
	for id := 1; id <= 3; id++ {
		l.Put(fileOf(l, id), before, fmt.Sprintf(`[[%d, "%[1]d.5"]]`, id))
	}
	l.Apply(l.Spec(before, ""))
	return withSpark(l)
}

func withSpark(l *lakekit.Lake) *lake {
	to := l.Spec(after, "")
	to.Policy.MaxRewriteBytes = 0
	return &lake{Lake: l, spark: sparkkit.NewLocal(l.T, l.Store), to: to}
}

func fileOf(l *lakekit.Lake, id int) string {
	return fmt.Sprintf("%s/part-%d.parquet", l.Location(), id)
}

func (l *lake) process(hook faults.Hook) lakekit.Process {
	p := l.Process(hook)
	p.Spark = l.spark.Cluster()
	return p
}

func (l *lake) apply(ctx context.Context) error {
	_, err := l.process(nil).Apply(ctx, l.to)
	return err
}

// finish applies, and expects the new rows after so many runs in all, with nothing left behind.
func (l *lake) finish(runs int) {
	l.T.Helper()
	l.Must(l.apply(l.T.Context()))
	l.WantRows(newRows...)
	l.WantSettled(l.to)
	l.wantRuns(runs)
}

var entryVersion = regexp.MustCompile(`"version":"\d+"`)

// State leaves out the entry's version, which a migration raises even if it backs out.
func (l *lake) State() string { return entryVersion.ReplaceAllString(l.Lake.State(), "") }

func (l *lake) wantRuns(n int) {
	l.T.Helper()
	if got := l.spark.Started(); got != n {
		l.T.Fatalf("%d runs were started, want %d", got, n)
	}
}

// fails expects an apply to fail with these words, and to leave readers the old rows.
func (l *lake) fails(texts ...string) {
	l.T.Helper()
	wantError(l.T, l.apply(l.T.Context()), texts...)
	l.WantRows(oldRows...)
}

func wantError(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want an error with %q", err, text)
		}
	}
}

// interrupt cancels an apply once its job has done the first shard, and returns what sparkkit's Hold does.
func (l *lake) interrupt() (release func(context.Context, string, map[string]any)) {
	l.T.Helper()
	ctx, release := l.spark.Hold(l.T.Context())
	wantError(l.T, l.apply(ctx), "the next apply joins")
	return release
}

// work lists the objects of one kind in the Spark folder.
func (l *lake) work(kind string) (found []store.Object) {
	all, _ := l.Store.List(context.Background(), l.Root)
	for _, o := range all {
		if strings.Contains(o.URL, "/spark/"+kind+"/") {
			found = append(found, o)
		}
	}
	return found
}

func (l *lake) bytes(url string) []byte {
	data, _, err := l.Store.Get(context.Background(), url, 1<<20)
	l.Must(err)
	return data
}

type receipt struct {
	Version int                       `json:"version"`
	Claims  map[string]map[string]any `json:"claims"`
}

// editReceipts changes every receipt in place.
func (l *lake) editReceipts(edit func(*receipt)) {
	for _, o := range l.work("receipts") {
		var r receipt
		l.Must(json.Unmarshal(l.bytes(o.URL), &r))
		edit(&r)
		data, err := json.Marshal(r)
		l.Must(err)
		l.PutBytes(o.URL, data)
	}
}

// vouch makes the receipts agree with the files as they are now.
func (l *lake) vouch() {
	l.editReceipts(func(r *receipt) {
		for _, o := range l.work("files") {
			if key, _, _ := strings.Cut(store.Base(o.URL), "."); r.Claims[key] != nil {
				r.Claims[key]["version"] = o.Version
			}
		}
	})
}
