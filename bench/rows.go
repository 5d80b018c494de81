package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/dataset"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/hive"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/rows"
	"terraform.local/sneeze/internal/store"
	tables "terraform.local/sneeze/internal/table"
)

const (
	rowsCommand = "rows-worker"
	// upsertLimit is how long another program may take.
	upsertLimit = 90 * time.Second
	// A run that takes longer than onceIsEnough is not repeated.
	onceIsEnough = 30 * time.Second

	// The steps of the worker.
	createStep = "create"
	planStep   = "plan"
	applyStep  = "apply"
)

//go:embed upserts.py
var upsertsScript string

// upserts is a folder with the table's files in original and the upserted rows in changes. Each run has its table in run.
type upserts struct {
	*bench
	lake string
}

func runRows(ctx context.Context, b *bench) error {
	u := upserts{b, filepath.Join(b.dir, "upserts")}
	if _, err := output(u.script(ctx, "write")); err != nil {
		return err
	}
	report := [][]string{{"Format", "Program", "Time", "CPU time", "Peak memory"}}
	line := func(format, program string, c cost) {
		report = append(report, []string{format, program, seconds(c.seconds), seconds(c.cpu), mebibytes(c.peakMiB)})
	}
	for _, format := range []string{tables.Delta, tables.Iceberg} {
		peer, err := u.race(ctx, format, converters[format])
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			report = append(report, []string{format, converters[format], "stopped after " + seconds(upsertLimit.Seconds()), "", ""})
		case err != nil:
			return err
		default:
			line(format, converters[format], peer)
		}
		applied, err := u.race(ctx, format, sneeze)
		if err != nil {
			return err
		}
		planned, err := u.worker(ctx, planStep, format)
		if err != nil {
			return err
		}
		line(format, "sneeze's apply", applied)
		line(format, "sneeze's next refresh", planned)
	}
	printTable(fmt.Sprintf("Upserting 1%% of %d rows of 8 columns, spread over all 10 files, on a local disk. sneeze's apply starts "+
		"with nothing read, and includes comparing the rows and backing up every file.", b.rows), report)
	return nil
}

func (u upserts) script(ctx context.Context, command string) *exec.Cmd {
	python := filepath.Join(u.tools, "python", "bin", "python")
	return exec.CommandContext(ctx, python, "-c", upsertsScript, command, u.lake, fmt.Sprint(u.rows))
}

// race has one program upsert into a fresh table several times, and DuckDB check the last result.
func (u upserts) race(ctx context.Context, format, program string) (cost, error) {
	runs := make([]cost, u.runs)
	for i := range runs {
		err := u.reset()
		if err == nil {
			runs[i], err = u.upsert(ctx, format, program)
		}
		if err != nil {
			return cost{}, err
		}
		if runs[i].seconds > onceIsEnough.Seconds() {
			runs = runs[:i+1]
			break
		}
	}
	_, err := output(u.script(ctx, "check_"+format))
	return typical(runs), err
}

func (u upserts) upsert(ctx context.Context, format, program string) (cost, error) {
	if program == sneeze {
		if _, err := u.worker(ctx, createStep, format); err != nil {
			return cost{}, err
		}
		return u.worker(ctx, applyStep, format)
	}
	ctx, cancel := context.WithTimeout(ctx, upsertLimit)
	defer cancel()
	c, err := measureWork(u.script(ctx, program))
	return c, errors.Join(err, ctx.Err())
}

func (u upserts) reset() error {
	run := filepath.Join(u.lake, "run")
	if err := os.RemoveAll(run); err != nil {
		return err
	}
	return os.CopyFS(filepath.Join(run, "orders"), os.DirFS(filepath.Join(u.lake, "original")))
}

func (u upserts) worker(ctx context.Context, step, format string) (cost, error) {
	cmd, err := self(ctx, rowsCommand, step, u.lake, format)
	if err != nil {
		return cost{}, err
	}
	return measureWork(cmd)
}

// measureWork runs a program that prints the seconds and the CPU seconds of its work alone.
func measureWork(cmd *exec.Cmd) (c cost, err error) {
	syscall.Sync()
	printed, err := output(cmd)
	if err != nil {
		return c, err
	}
	if _, err := fmt.Sscan(printed, &c.seconds, &c.cpu); err != nil {
		return c, fmt.Errorf("%s printed %q: %w", cmd.Path, printed, err)
	}
	c.peakMiB = peakMiB(cmd)
	return c, nil
}

// runRowsWorker takes a step, a lake and a format.
func runRowsWorker(ctx context.Context, args []string) (err error) {
	if len(args) != 3 {
		return usage()
	}
	step, lake, format := args[0], args[1], args[2]
	env := tables.NewEnv(catalog.NewLocal(filepath.Join(lake, "run", "catalog")), store.NewDisk(), filesAtOnce)
	e := engine.New(env, map[string]tables.Format{tables.Parquet: hive.New(env), tables.Iceberg: iceberg.New(env), tables.Delta: delta.New(env)})
	l := engine.Load{
		ID: catalog.ID{Database: "bench", Name: "orders"}, Policy: evolution.DefaultPolicy(),
		Spec:   rows.Spec{Strategy: rows.Upsert, Keys: []string{"id"}, Sources: []string{store.Join(lake, "changes")}},
		Backup: &evolution.Backup{Location: store.Join(lake, "run", "backups")},
	}
	start, cpu := time.Now(), cpuTime()
	switch step {
	case createStep:
		err = createFromFiles(ctx, e, l, store.Join(lake, "run", "orders"), format)
	case applyStep:
		_, err = e.ApplyLoad(ctx, l, evolution.RowCounts{Update: math.MaxInt64})
	default:
		var p engine.LoadPlan
		if p, err = e.CompareRows(ctx, l); err == nil && !p.Counts.Empty() {
			err = fmt.Errorf("the plan after the apply has %+v", *p.Counts)
		}
	}
	fmt.Println(time.Since(start).Seconds(), (cpuTime() - cpu).Seconds())
	return err
}

// createFromFiles makes a Parquet table of a folder, and converts that.
func createFromFiles(ctx context.Context, e engine.Engine, l engine.Load, location, format string) error {
	found, err := dataset.Read(ctx, e.Env, []string{location})
	if err != nil {
		return err
	}
	s := tables.Spec{ID: l.ID, Spec: evolution.Spec{Table: l.ID.String(), Format: tables.Parquet, Location: location,
		Columns: found.Columns, Policy: l.Policy, Backup: l.Backup}}
	if _, err := e.Create(ctx, s); err != nil {
		return err
	}
	entry, err := e.Catalog.Table(ctx, s.ID)
	if err != nil {
		return err
	}
	s.Format, s.Policy.WritersMoved = format, true
	_, err = e.Update(ctx, s, evolution.PlanUpdate(s.Spec, tables.Describe(entry, tables.Parquet)))
	return err
}
