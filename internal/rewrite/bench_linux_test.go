package rewrite_test

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/sparkkit"
	"terraform.local/sneeze/internal/testkit/tools"
)

//go:embed testdata/sample_file.py
var sampleFile string

// usage is what one side of an apply has spent.
type usage struct {
	reads, writes, deletes, bytes int64 // S3 prices a listing as a write, and a deletion at nothing.
	cpu                           time.Duration
}

func (u *usage) take(s3 *s3fake.Server) {
	for _, c := range s3.Calls() {
		u.bytes += c.BytesIn + c.BytesOut
		switch {
		case c.Operation == "DeleteObject" || c.Operation == "AbortMultipartUpload":
			u.deletes++
		case c.Writes || strings.HasPrefix(c.Operation, "List"):
			u.writes++
		default:
			u.reads++
		}
	}
	s3.ResetCalls()
}

// BenchmarkFile gives figures for bench/README.md: what one more file adds to an apply on a Parquet table. Run it with
// -benchtime 1x.
func BenchmarkFile(b *testing.B) {
	path := filepath.Join(b.TempDir(), "sample.parquet")
	readers.Python(b).Run(b, sampleFile, path)
	sample, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	provider := build(b)
	for name, widen := range map[string]func(schema.Fields){
		"one column": func(f schema.Fields) { f[1].Type = schema.Type{Kind: schema.Decimal, Precision: 28, Scale: 6} },
		"every column to string": func(f schema.Fields) {
			for i := range f {
				f[i].Type = schema.Type{Kind: schema.String}
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			_, base := measure(b, provider, sample, 1, widen)
			workers, runner := measure(b, provider, sample, 2, widen)
			megabytes := float64(len(sample)) / 1e6
			for unit, value := range map[string]float64{
				"ns/op": 0, "file-MB": megabytes, "worker-MB/cpu-s": 2 * megabytes / workers.cpu.Seconds(),
				"worker-traffic-MB": float64(workers.bytes) / 2e6,
				"worker-reads":      float64(workers.reads) / 2, "worker-writes": float64(workers.writes) / 2,
				"runner-reads": float64(runner.reads - base.reads), "runner-writes": float64(runner.writes - base.writes),
				"runner-deletes": float64(runner.deletes - base.deletes), "runner-traffic-MB": float64(runner.bytes-base.bytes) / 1e6,
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}

func measure(b *testing.B, provider string, sample []byte, files int, widen func(schema.Fields)) (workers, runner usage) {
	s3 := s3fake.New()
	defer s3.Close()
	l := withSpark(lakekit.On(b, store.NewS3(s3.Client(), 32), memcatalog.New(), "s3://lake"))
	for i := range files {
		s3.Put(fileOf(l.Lake, i), sample)
	}
	summary, err := l.Process(nil).Files.Summary(b.Context(), l.Files(l.Location())[0])
	l.Must(err)
	l.to.Columns = slices.Clone(summary.Fields)
	l.Apply(l.to)
	widen(l.to.Columns)
	l.spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		runner.take(s3)
		defer workers.take(s3)
		return workers.run(ctx, provider, job)
	}
	p := l.process(nil)
	p.Spark.S3 = spark.S3{Region: tools.Region, Endpoint: s3.URL, PathStyle: true}
	s3.ResetCalls()
	_, err = p.Apply(b.Context(), l.to)
	l.Must(err)
	runner.take(s3)
	l.wantRuns(1)
	return workers, runner
}

func (u *usage) run(ctx context.Context, provider string, job sparkkit.Job) error {
	for n := range job.Shards {
		cmd := exec.CommandContext(ctx, provider, append([]string{"worker"}, job.Args(n)...)...)
		cmd.Env = append(tools.Env(), "GOMAXPROCS=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		u.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return nil
}
