package hudikit

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/format/hudi/avroschema"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// NewWriter returns a writer for a lake's table, with a lock that other processes can see.
func NewWriter(l *lakekit.Lake) *Writer {
	return &Writer{Table: Table{l}, Lock: "org.apache.hudi.client.transaction.lock.ZookeeperBasedLockProvider"}
}

// Job is what the provider asks of Hudi.
type Job struct {
	Options, Extra   map[string]string
	Abandoned, Known []string
	Schema           string
	Overwrite        bool
	Groups           [][]string
	Live             map[string][]string
	PermitSeconds    float64 `json:"permit_seconds"`
}

// Writer is a launcher with one run at a time, which does its work when it is waited for.
type Writer struct {
	Table
	url              string   // Of the job of the run that is going.
	instant          string   // Of that job, once it has begun.
	Packages         []string // Of the last job.
	Conf             map[string]string
	Started, Stopped int
	Last             Job
	// Midway runs just before the commit. The run ends there, with no commit, if it returns true.
	Midway func() (ends bool, err error)
	// Afterwards runs when the commit is made.
	Afterwards func(instant string)
	Lock       string // The lock provider in the spark block's conf.
}

// Setting implements spark.Launcher.
func (w *Writer) Setting(key string) string {
	return map[string]string{"spark.hoodie.write.lock.provider": w.Lock}[key]
}

func (*Writer) String() string { return "a played Spark" }

// Start implements spark.Launcher.
func (w *Writer) Start(_ context.Context, job spark.Job) (spark.Run, error) {
	if w.url == "" {
		w.url, w.Started = job.Args["sneeze-job"], w.Started+1
		w.Packages, w.Conf = job.Packages, job.Conf
	}
	return w, nil
}

// Find implements spark.Launcher.
func (w *Writer) Find(context.Context, string) (spark.Run, error) {
	if w.url == "" {
		return nil, nil
	}
	return w, nil
}

// Stop implements spark.Run.
func (w *Writer) Stop(context.Context) error {
	w.url, w.instant, w.Stopped = "", "", w.Stopped+1
	return nil
}

// Wait implements spark.Run. While the job lacks a permit that it needs, the wait times out at once.
func (w *Writer) Wait(ctx context.Context) error {
	if w.instant == "" {
		w.begin(ctx)
	}
	if _, err := w.Store.Stat(ctx, w.url+".permit"); err != nil && w.Last.PermitSeconds > 0 {
		w.PutBytes(w.url+".ready", nil)
		return context.DeadlineExceeded
	}
	instant := w.instant
	w.url, w.instant = "", ""
	if w.Last.Schema == "" {
		return nil
	}
	if w.Midway != nil {
		if ends, err := w.Midway(); ends {
			return err
		}
	}
	w.commit(w.Last, instant)
	if w.Afterwards != nil {
		w.Afterwards(instant)
	}
	return nil
}

// begin rolls back the abandoned instants, and starts the job's own.
func (w *Writer) begin(ctx context.Context) {
	data, _, err := w.Store.Get(ctx, w.url, 1<<30)
	w.Must(err)
	w.Last = Job{}
	w.Must(json.Unmarshal(data, &w.Last))
	for _, instant := range w.Last.Abandoned {
		w.RollBack(ctx, instant)
	}
	if w.Last.Schema == "" {
		return
	}
	w.instant = w.NextInstant()
	w.PutBytes(w.url+"."+w.instant+".begun", nil)
	w.PutBytes(store.Join(w.Location(), ".hoodie", w.instant+".inflight"), nil)
}

// RollBack takes an unfinished instant off the timeline.
func (w *Writer) RollBack(ctx context.Context, instant string) {
	w.PutBytes(store.Join(w.Location(), ".hoodie", instant+"9.rollback"), nil)
	pending, err := w.Store.Stat(ctx, store.Join(w.Location(), ".hoodie", instant+".inflight"))
	w.Must(err)
	w.Must(w.Store.Delete(ctx, pending))
}

func (w *Writer) commit(job Job, instant string) {
	job.Extra["schema"] = job.Schema
	if !job.Overwrite {
		w.Complete(instant+".commit", map[string]any{"extraMetadata": job.Extra})
		return
	}
	avro, err := avroschema.Parse(job.Schema)
	w.Must(err)
	fields := slices.Concat(w.Fields(MetaColumns), avro.Fields())
	written := map[string][]timeline.WriteStat{}
	for i, url := range slices.Concat(job.Groups...) {
		stored, rows := w.Decode(url)
		w.checkTypes(stored, fields)
		data, err := parquetkit.EncodeRows(fields, rows, parquetkit.Codec(0))
		w.Must(err)
		partition := fmt.Sprint(rows[0]["_hoodie_partition_path"])
		name := path.Join(partition, fmt.Sprintf("%s-%d_0-0-0_%[1]s.parquet", instant, i))
		w.PutBytes(store.Join(w.Location(), name), data)
		written[partition] = append(written[partition], timeline.WriteStat{Path: name})
	}
	replaced := map[string][]string{}
	for partition, names := range job.Live {
		for _, name := range names {
			replaced[partition] = append(replaced[partition], strings.Split(name, "_")[0])
		}
	}
	w.Complete(instant+".replacecommit", map[string]any{
		"extraMetadata": job.Extra, "partitionToWriteStats": written, "partitionToReplaceFileIds": replaced})
}

// checkTypes fails the test if Spark would have to cast a stored field, or would leave one out.
func (w *Writer) checkTypes(stored, wanted schema.Fields) {
	for _, f := range stored {
		want, _ := wanted.Find(schema.Path{f.Name})
		if f.Type.Nested() && f.Type.Kind == want.Type.Kind {
			w.checkTypes(f.Type.Fields, want.Type.Fields)
		} else if f.Type.String() != want.Type.String() {
			w.T.Fatalf("Hudi is given %s as %s, and is to write it as %s", f.Name, f.Type, want.Type)
		}
	}
}
