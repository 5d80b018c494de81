package heap

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	await := func(want uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			if metrics.Read(percent); percent[0].Value.Uint64() == want {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		t.Fatalf("GOGC is %d, want %d", percent[0].Value.Uint64(), want)
	}
	Tune()
	large := make([]byte, 8*headroom)
	await(minPercent)
	runtime.KeepAlive(large)
	pointers := make([]*byte, 2*headroom)
	await(66)
	runtime.KeepAlive(pointers)
	await(maxPercent)
}
