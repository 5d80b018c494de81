package hudi_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

var ctx = context.Background()

// lake holds one Hudi table.
type lake struct {
	*lakekit.Lake
	spark spark.Launcher // Nil stands for a provider with no spark block.
	s3    spark.S3
}

type option func(*table.Spec)

// spec takes the columns, and any partition keys after a bar.
func (l lake) spec(columns string, options ...option) table.Spec {
	l.T.Helper()
	columns, keys, _ := strings.Cut(columns, " | ")
	s := l.Spec(columns, keys)
	s.Format = table.Hudi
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

func (l lake) process(hook faults.Hook) lakekit.Process {
	p := l.Process(hook)
	format := hudi.New(p.Env)
	format.Timing.Term, format.Timing.Sleep = time.Hour, func(ctx context.Context, _ time.Duration) error { return ctx.Err() }
	format.Poll = 200 * time.Millisecond
	if p.Formats[table.Hudi] = format; l.spark != nil {
		p.Spark = &spark.Cluster{Launcher: l.spark, AboveBytes: 1 << 40, S3: l.s3}
	}
	return p
}

func (l lake) plan(s table.Spec) []string {
	l.T.Helper()
	p, _, err := l.process(nil).Plan(ctx, s)
	l.Must(err)
	return evolution.Lines(p.Changes)
}

// apply must succeed, and leave an empty plan and no work files.
func (l lake) apply(s table.Spec) table.Outcome {
	l.T.Helper()
	outcome, err := l.process(nil).Apply(ctx, s)
	l.Must(err)
	p, _, err := l.process(nil).Plan(ctx, s)
	if l.Must(err); !p.Empty() {
		l.T.Fatalf("the next plan is not empty: %q", evolution.Lines(p.Changes))
	}
	l.wantNoWorkFiles()
	l.want("whether the entry is fenced", table.IsFenced(l.Entry()), false)
	return outcome
}

func (l lake) wantNoWorkFiles() {
	l.T.Helper()
	objects, err := l.Store.List(ctx, l.Root)
	l.Must(err)
	for _, o := range objects {
		if strings.Contains(o.URL, "/_sneeze/") {
			l.T.Fatalf("%s is left", o.URL)
		}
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

// partitions lists the catalog's, each as its values and its folder.
func (l lake) partitions() (list []string) {
	l.T.Helper()
	partitions, err := l.Catalog.Partitions(ctx, l.ID)
	l.Must(err)
	for _, p := range partitions {
		l.want("a partition's columns", table.Fields(p.Storage.Columns).String(), table.Fields(l.Entry().Storage.Columns).String())
		list = append(list, strings.Join(p.Values, ",")+" at "+strings.TrimPrefix(p.Storage.Location, l.Location()+"/"))
	}
	return list
}
