package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/metrics"
	"runtime/pprof"
	"time"
)

// profileVariable passes the folder of -profile to the processes that are measured.
const profileVariable = "BENCH_PROFILE"

// profiled runs work. Under -profile it leaves NAME-PID.cpu, and NAME-PID.heap from when the heap was largest.
func profiled(name string, work func() error) error {
	folder := os.Getenv(profileVariable)
	if folder == "" {
		return work()
	}
	path := filepath.Join(folder, fmt.Sprintf("%s-%d", name, os.Getpid()))
	cpu, err := os.Create(path + ".cpu")
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return errors.Join(err, cpu.Close())
	}
	done, watched := make(chan struct{}), make(chan error)
	go func() { watched <- watchHeap(path+".heap", done) }()
	err = work()
	pprof.StopCPUProfile()
	close(done)
	return errors.Join(err, <-watched, cpu.Close())
}

// watchHeap writes the profile anew each time that the live heap has grown by a tenth.
func watchHeap(path string, done <-chan struct{}) error {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var largest uint64
	for {
		metrics.Read(live)
		if now := live[0].Value.Uint64(); now > largest+largest/10 {
			largest = now
			file, err := os.Create(path)
			if err != nil {
				return err
			}
			if err := errors.Join(pprof.WriteHeapProfile(file), file.Close()); err != nil {
				return err
			}
		}
		select {
		case <-done:
			return nil
		case <-time.After(50 * time.Millisecond):
		}
	}
}
