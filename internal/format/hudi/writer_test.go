package hudi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/avroschema"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// What follows plays Hudi, for the tests of the provider's own steps. The acceptance tests have the real one.

const (
	meta         = "_hoodie_commit_time string, _hoodie_commit_seqno string, _hoodie_record_key string, _hoodie_partition_path string, _hoodie_file_name string, "
	storedOrders = "id bigint, ts bigint, amount decimal(10,3), code string, dt string"
	orders       = "id bigint, ts bigint, amount decimal(10,3), code string | dt string"
)

// newLake has a registered table of version 6, with one row in each of two partitions, and these extra properties.
func newLake(t testing.TB, properties ...string) lake {
	l := lake{Lake: lakekit.New(t)}
	l.PutBytes(store.Join(l.Location(), ".hoodie/hoodie.properties"), []byte(strings.Join(append([]string{"#Updated", "hoodie.table.name=orders",
		"hoodie.table.version=6", "hoodie.table.recordkey.fields=id", "hoodie.table.precombine.field=ts", "hoodie.table.partition.fields=dt",
	}, properties...), "\r\n")))
	l.write("a", "one", storedOrders, `1, 5, "1234567.891", "7"`)
	l.write("b", "two", storedOrders, `2, 5, "-0.001", "x"`)
	l.apply(l.spec(orders))
	return l.withWriter()
}

func (l lake) withWriter() lake {
	l.spark = &fakeWriter{lake: l, lock: lockPackage + "ZookeeperBasedLockProvider"}
	return l
}

func (l lake) writer() *fakeWriter { return l.spark.(*fakeWriter) }

func (l lake) nextInstant() string {
	objects, err := l.Store.List(ctx, store.Join(l.Location(), ".hoodie"))
	l.Must(err)
	return fmt.Sprintf("2024%013d", len(objects))
}

// write commits a new version of a file group, with one row, as another writer.
func (l lake) write(dt, group, columns, row string) {
	l.T.Helper()
	instant := l.nextInstant()
	l.PutBytes(store.Join(l.Location(), "dt="+dt, ".hoodie_partition_metadata"), []byte("partitionDepth=1"))
	l.Put(store.Join(l.Location(), "dt="+dt, group+"_0-0-0_"+instant+".parquet"), meta+columns,
		fmt.Sprintf(`[["", "", "key", "dt=%s", "", %s, %q]]`, dt, row, dt))
	seed, err := avroschema.Parse(`{"type":"record","name":"r","fields":[{"name":"id","type":"long"}]}`)
	l.Must(err)
	avro, err := seed.Evolve(l.Fields(columns), &evolution.Target{})
	l.Must(err)
	l.complete(instant+".commit", map[string]any{"extraMetadata": map[string]string{"schema": avro}})
}

func (l lake) complete(name string, commit map[string]any) {
	data, err := json.Marshal(commit)
	l.Must(err)
	l.PutBytes(store.Join(l.Location(), ".hoodie", name), data)
}

type order struct {
	Options, Extra   map[string]string
	Abandoned, Known []string
	Schema           string
	Overwrite        bool
	Groups           [][]string
	Live             map[string][]string
}

// fakeWriter is a launcher with one run at a time, which does its work when it is waited for.
type fakeWriter struct {
	lake
	url              string // Of the order of the run that is going.
	started, stopped int
	last             order
	// midway runs when the instant has begun. The run ends there, with no commit, if it returns true.
	midway func() (ends bool, err error)
	// afterwards runs when the commit is made.
	afterwards func(instant string)
	lock       string // The lock provider in the spark block's conf.
}

func (w *fakeWriter) Setting(key string) string {
	return map[string]string{"spark." + lockKey: w.lock}[key]
}

func (*fakeWriter) String() string { return "a played Spark" }

func (w *fakeWriter) Start(_ context.Context, job spark.Job) (spark.Run, error) {
	if w.url == "" {
		w.url, w.started = job.Args["sneeze-job"], w.started+1
	}
	return w, nil
}

func (w *fakeWriter) Find(context.Context, string) (spark.Run, error) {
	if w.url == "" {
		return nil, nil
	}
	return w, nil
}

func (w *fakeWriter) Stop(context.Context) error {
	w.url, w.stopped = "", w.stopped+1
	return nil
}

func (w *fakeWriter) Wait(context.Context) error {
	data, _, err := w.Store.Get(ctx, w.url, 1<<20)
	w.Must(err)
	w.last = order{}
	w.Must(json.Unmarshal(data, &w.last))
	for _, instant := range w.last.Abandoned {
		w.PutBytes(store.Join(w.Location(), ".hoodie", instant+"9.rollback"), nil)
		pending, err := w.Store.Stat(ctx, store.Join(w.Location(), ".hoodie", instant+".inflight"))
		w.Must(err)
		w.Must(w.Store.Delete(ctx, pending))
	}
	url, instant := w.url, w.nextInstant()
	if w.url = ""; w.last.Schema == "" {
		return nil
	}
	w.PutBytes(url+"."+instant+".begun", nil)
	w.PutBytes(store.Join(w.Location(), ".hoodie", instant+".inflight"), nil)
	if w.midway != nil {
		if ends, err := w.midway(); ends {
			return err
		}
	}
	w.commit(w.last, instant)
	if w.afterwards != nil {
		w.afterwards(instant)
	}
	return nil
}

func (w *fakeWriter) commit(o order, instant string) {
	o.Extra["schema"] = o.Schema
	if !o.Overwrite {
		w.complete(instant+".commit", map[string]any{"extraMetadata": o.Extra})
		return
	}
	avro, err := avroschema.Parse(o.Schema)
	w.Must(err)
	fields := slices.Concat(w.Fields(strings.TrimSuffix(meta, ", ")), avro.Fields())
	written := map[string][]timeline.WriteStat{}
	for i, url := range slices.Concat(o.Groups...) {
		stored, rows := w.Decode(url)
		for _, f := range stored {
			want, _ := fields.Find(schema.Path{f.Name})
			w.want("the type of "+f.Name+" as Hudi is given it", f.Type.String(), want.Type.String())
		}
		data, err := parquetkit.EncodeRows(fields, rows)
		w.Must(err)
		partition := fmt.Sprint(rows[0]["_hoodie_partition_path"])
		name := fmt.Sprintf("%s/%s-%d_0-0-0_%[2]s.parquet", partition, instant, i)
		w.PutBytes(store.Join(w.Location(), name), data)
		written[partition] = append(written[partition], timeline.WriteStat{Path: name})
	}
	replaced := map[string][]string{}
	for partition, names := range o.Live {
		for _, name := range names {
			replaced[partition] = append(replaced[partition], strings.Split(name, "_")[0])
		}
	}
	w.complete(instant+".replacecommit", map[string]any{"extraMetadata": o.Extra, "partitionToWriteStats": written, "partitionToReplaceFileIds": replaced})
}
