package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/hive"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	tables "terraform.local/sneeze/internal/table"
)

const (
	convertCommand = "convert-worker"
	// filesInAFolder is that of 10,000 files in 1,000 partitions. converters.py writes so many.
	filesInAFolder = 10
)

//go:embed converters.py
var convertersScript string

// converters are the peers, by the format that each converts to.
var converters = map[string]string{tables.Iceberg: "pyiceberg", tables.Delta: "deltalake"}

func runConvert(ctx context.Context, b *bench) error {
	rows := [][]string{{"Files", "To", "Program", "Time", "CPU time", "Times as fast as the peer, by time and by CPU time", "Peak memory"}}
	for _, files := range []int{b.files / 10, b.files} {
		l, err := b.unconverted(ctx, files)
		if err != nil {
			return err
		}
		for _, format := range []string{tables.Iceberg, tables.Delta} {
			var peer *cost
			if files < b.files {
				c, err := l.race(ctx, format, converters[format])
				if err != nil {
					return err
				}
				peer, rows = &c, append(rows, convertRow(files, format, converters[format], c, nil))
			}
			c, err := l.race(ctx, format, sneeze)
			if err != nil {
				return err
			}
			rows = append(rows, convertRow(files, format, sneeze, c, peer))
		}
	}
	printTable(fmt.Sprintf("Converting clean files of 17 columns, %d in each partition, on a local disk. sneeze's figures are those of "+
		"an apply in a process that has read nothing yet.", filesInAFolder), rows)
	return nil
}

func convertRow(files int, format, program string, c cost, peer *cost) []string {
	ratios := ""
	if peer != nil {
		ratios = fmt.Sprintf("%.1f and %.1f", peer.seconds/c.seconds, peer.cpu/c.cpu)
	}
	return []string{fmt.Sprint(files), format, program, seconds(c.seconds), seconds(c.cpu), ratios, mebibytes(c.peakMiB)}
}

// unconverted is a folder with a Parquet table in orders, and the catalog that has it in original.
type unconverted struct {
	*bench
	lake  string
	files int
}

func (b *bench) unconverted(ctx context.Context, files int) (l unconverted, err error) {
	l = unconverted{bench: b, lake: filepath.Join(b.dir, fmt.Sprint("lake-", files)), files: files}
	if _, err := output(l.script(ctx, "write")); err != nil {
		return l, err
	}
	// It has a process of its own, since a child's peak memory starts from its parent's.
	cmd, err := self(ctx, convertCommand, l.lake, tables.Parquet)
	if err == nil {
		_, err = output(cmd)
	}
	return l, errors.Join(err, os.Rename(filepath.Join(l.lake, "catalog"), filepath.Join(l.lake, "original")))
}

func (l unconverted) script(ctx context.Context, command string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(l.tools, "python", "bin", "python"), "-c", convertersScript, command, l.lake, fmt.Sprint(l.files))
}

// race has one program convert the table, and the format's own library check the result. Each prints the seconds and
// the CPU seconds of its work alone.
func (l unconverted) race(ctx context.Context, format, program string) (cost, error) {
	runs := make([]cost, l.runs)
	for i := range runs {
		cmd, err := l.script(ctx, program), l.reset()
		if err == nil && program == sneeze {
			cmd, err = self(ctx, convertCommand, l.lake, format)
		}
		if err != nil {
			return cost{}, err
		}
		syscall.Sync()
		printed, err := output(cmd)
		if err != nil {
			return cost{}, err
		}
		if _, err := fmt.Sscan(printed, &runs[i].seconds, &runs[i].cpu); err != nil {
			return cost{}, fmt.Errorf("%s printed %q: %w", program, printed, err)
		}
		runs[i].peakMiB = peakMiB(cmd)
	}
	if program != sneeze { // pyiceberg leaves the key null, since only the paths have it.
		return typical(runs), nil
	}
	_, err := output(l.script(ctx, "check_"+format))
	return typical(runs), err
}

func (l unconverted) reset() error {
	for _, made := range []string{"catalog", "backups", "pyiceberg", "orders/_iceberg", "orders/_delta_log"} {
		if err := os.RemoveAll(filepath.Join(l.lake, made)); err != nil {
			return err
		}
	}
	return os.CopyFS(filepath.Join(l.lake, "catalog"), os.DirFS(filepath.Join(l.lake, "original")))
}

// runConvertWorker takes a lake and a format. It creates the Parquet table, or converts that.
func runConvertWorker(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return usage()
	}
	s, err := ordersIn(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	env := tables.NewEnv(catalog.NewLocal(filepath.Join(args[0], "catalog")), store.NewDisk(), filesAtOnce)
	e := engine.New(env, map[string]tables.Format{tables.Parquet: hive.New(env), tables.Iceberg: iceberg.New(env), tables.Delta: delta.New(env)})
	if s.Format == tables.Parquet {
		_, err := e.Create(ctx, s)
		return err
	}
	start, cpu := time.Now(), cpuTime()
	entry, err := env.Catalog.Table(ctx, s.ID)
	if err != nil {
		return err
	}
	// This is the plan of a table whose files are clean. The apply reads them all, and checks that.
	_, err = e.Update(ctx, s, evolution.PlanUpdate(s.Spec, tables.Describe(entry, tables.Parquet)))
	fmt.Println(time.Since(start).Seconds(), (cpuTime() - cpu).Seconds())
	return err
}

func ordersIn(ctx context.Context, lake, format string) (tables.Spec, error) {
	id, location := catalog.ID{Database: "bench", Name: "orders"}, store.Join(lake, "orders")
	s := tables.Spec{ID: id, Spec: evolution.Spec{Table: id.String(), Format: format, Location: location, Discovery: evolution.OnCreate,
		PartitionKeys: schema.Fields{{Name: "dt", Type: schema.Type{Kind: schema.Int}}}, Policy: evolution.DefaultPolicy(),
		Backup: &evolution.Backup{Location: store.Join(lake, "backups")}}}
	s.Policy.WritersMoved = true
	disk := store.NewDisk()
	first, err := disk.Stat(ctx, store.Join(location, "dt=0", "part-0.parquet"))
	if err != nil {
		return s, err
	}
	summary, err := footer.NewReader(disk).Summary(ctx, first)
	s.Columns = summary.Fields
	return s, err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for this process.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
