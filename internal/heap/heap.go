// Package heap sets how far the heap may grow between garbage collections.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double. For a small one that means many collections, and for a table of many files twice the memory.
const (
	headroom               = 24 << 20
	minPercent, maxPercent = 30, 200
)

// Tune lets the heap grow by a fixed headroom or, once it is large, by minPercent. A collection costs as much as the part
// that holds pointers, so the headroom is at least two thirds of that part: collecting then takes about the same share
// of the time for any number of files. It does nothing if GOGC is set.
func Tune() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

// adjust has itself called again after the next collection.
func adjust(struct{}) {
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(sizes)
	debug.SetGCPercent(percentFor(sizes[0].Value.Uint64(), sizes[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

func percentFor(live, scanned uint64) int {
	return int(min(max(100*max(headroom, min(scanned, live)*2/3)/max(live, 1), minPercent), maxPercent))
}
