package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// cost is what one process took.
type cost struct {
	seconds float64 // By the process's own clock, so that its start and its imports do not count.
	cpu     float64 // Seconds, start and imports included.
	peakMiB float64
}

// output runs a program, and returns what it prints.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w\n%s", cmd.Path, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// measure runs a program that prints how many seconds its work took. Earlier writes reach the disk first.
func measure(cmd *exec.Cmd) (c cost, err error) {
	syscall.Sync()
	printed, err := output(cmd)
	if err != nil {
		return c, err
	}
	c.cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	c.peakMiB = peakMiB(cmd)
	c.seconds, err = strconv.ParseFloat(printed, 64)
	return c, err
}

// peakMiB is the most memory that a program, now ended, held at once.
func peakMiB(cmd *exec.Cmd) float64 {
	return inMiB(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}

// inMiB takes a program's peak memory as the system counts it.
func inMiB(maxRSS int64) float64 {
	if runtime.GOOS == "darwin" {
		return float64(maxRSS) / (1 << 20)
	}
	return float64(maxRSS) / 1024
}

// typical is the run of median time, with the greatest memory of any.
func typical(runs []cost) cost {
	slices.SortFunc(runs, func(a, b cost) int { return cmp.Compare(a.seconds, b.seconds) })
	c := runs[len(runs)/2]
	for _, run := range runs {
		c.peakMiB = max(c.peakMiB, run.peakMiB)
	}
	return c
}

// self is this program again, so that its memory is measured alone.
func self(ctx context.Context, args ...string) (*exec.Cmd, error) {
	path, err := os.Executable()
	return exec.CommandContext(ctx, path, args...), err
}
