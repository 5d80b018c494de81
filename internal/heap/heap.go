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

// Tune lets the heap grow by a fixed headroom or, once it is large, by minPercent. It does nothing if GOGC is set.
func Tune() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

// adjust has itself called again after the next collection.
func adjust(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentFor(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

func percentFor(live uint64) int {
	return int(min(max(100*headroom/max(live, 1), minPercent), maxPercent))
}
