// Bench measures sneeze beside other programs, and prints the results as Markdown.
//
//	go run ./bench splice -size 2GB
//
// It needs the readers that "make tools" installs. To add a benchmark, write a file for it and list it in benchmarks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

type benchmark struct {
	name, about string
	run         func(context.Context, *bench) error
}

var benchmarks = []benchmark{
	{"splice", "add, drop, rename and widen, beside cp, polars, DuckDB and pyarrow", runSplice},
	{"compute", "a column derived from one other, beside cp, polars and DuckDB", runCompute},
	{"memory", "peak memory for a table, for ten times as much, and for one large file", runMemory},
	{"apply", "a whole terraform apply on a local disk, beside the same peers", runApply},
	{"traffic", "the bytes that pass through the runner on S3", runTraffic},
	{"remote", "a whole terraform apply on a distant S3, beside a script that rewrites with polars", runRemote},
	{"plan", "plans over 10,000 files, and over 300 tables", runPlan},
	{"switch", "how long 10,000 partitions take to switch", runSwitch},
	{"scale", "a retype of 100,000 files in each format, beside a tenth as many", runScale},
	{"convert", "converting 10,000 files beside pyiceberg and deltalake, and ten times as many", runConvert},
	{"rows", "upserting 1% of 10 million rows, beside deltalake and pyiceberg", runRows},
}

// processes are what the benchmarks start this program again for, to measure and profile it alone.
var processes = map[string]func(context.Context, []string) error{
	workerCommand:   runWorker,
	convertCommand:  runConvertWorker,
	providerCommand: runProvider,
	rowsCommand:     runRowsWorker,
}

// bench is what the benchmarks of one run share.
type bench struct {
	dir      string // Scratch space, removed at the end.
	tools    string // Where "make tools" installs.
	size     byteSize
	fileSize byteSize
	files    int
	formats  string
	runs     int
	rows     int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return usage()
	}
	if work, measured := processes[args[0]]; measured {
		return profiled(args[0], func() error { return work(ctx, args[1:]) })
	}
	chosen := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool { return args[0] != "all" && args[0] != b.name })
	if len(chosen) == 0 {
		return usage()
	}
	b, err := newBench(args[0], args[1:])
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()
	fmt.Printf("Measured on %s/%s with %d cores.\n", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	for _, c := range chosen {
		if err := c.run(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func usage() error {
	text := "name a benchmark, or all; add -help for the flags"
	for _, b := range benchmarks {
		text += fmt.Sprintf("\n  %-8s %s", b.name, b.about)
	}
	return errors.New(text)
}

func newBench(name string, args []string) (b *bench, err error) {
	b = &bench{size: 500e6, fileSize: 5e9}
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	flags.Var(&b.size, "size", "of the table, such as 500MB or 2GB")
	flags.Var(&b.fileSize, "file-size", "of the memory benchmark's large file")
	flags.IntVar(&b.files, "files", 100_000, "in the larger table of scale and of convert")
	flags.StringVar(&b.formats, "formats", "parquet,iceberg,delta", "those that scale measures")
	flags.IntVar(&b.rows, "rows", 10_000_000, "in the table of the rows benchmark")
	flags.IntVar(&b.runs, "runs", 3, "how often to time each case; the median is shown")
	flags.StringVar(&b.dir, "dir", os.TempDir(), "a folder on the disk to measure")
	flags.Func("profile", "a folder for the CPU and heap profiles of sneeze's processes", func(folder string) error {
		folder, err := filepath.Abs(folder)
		return errors.Join(err, os.MkdirAll(folder, 0o700), os.Setenv(profileVariable, folder))
	})
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if b.runs < 1 || flags.NArg() > 0 {
		return nil, errors.New("-runs must be at least 1, and only flags may follow the benchmark's name")
	}
	if b.tools = os.Getenv("SNEEZE_TOOLS"); b.tools == "" {
		b.tools = ".tools"
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return nil, err
	}
	b.dir, err = os.MkdirTemp(b.dir, "sneeze-bench-")
	return b, err
}

// byteSize is written in megabytes or gigabytes.
type byteSize float64

func (s byteSize) String() string {
	if s >= 1e9 {
		return fmt.Sprintf("%.1f GB", s/1e9)
	}
	return fmt.Sprintf("%.0f MB", s/1e6)
}

func (s *byteSize) Set(text string) error {
	for unit, bytes := range map[string]float64{"MB": 1e6, "GB": 1e9} {
		number, ok := strings.CutSuffix(strings.ToUpper(text), unit)
		if n, err := strconv.ParseFloat(strings.TrimSpace(number), 64); ok && err == nil && n > 0 {
			*s = byteSize(n * bytes)
			return nil
		}
	}
	return errors.New("write a size such as 500MB or 2GB")
}
