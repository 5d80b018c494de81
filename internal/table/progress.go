package table

import (
	"context"
	"sync"
	"time"

	"terraform.local/sneeze/internal/catalog"
)

const progressInterval = 10 * time.Second

// Progress returns a function to call as each file is done. It logs now and then, and for the last one.
func (l *Env) Progress(doing string, id catalog.ID, files int, bytes int64) func(ctx context.Context, size int64) {
	var (
		mu   sync.Mutex
		done Amount
	)
	start := l.Now()
	logged := start
	return func(ctx context.Context, size int64) {
		mu.Lock()
		defer mu.Unlock()
		done.Add(size)
		now := l.Now()
		if now.Sub(logged) < progressInterval && done.Count < files {
			return
		}
		logged = now
		left := time.Duration(float64(now.Sub(start)) * float64(bytes-done.Bytes) / float64(max(done.Bytes, 1)))
		l.Log(ctx, doing, map[string]any{"table": id.String(), "files_done": done.Count, "files": files,
			"bytes_done": done.Bytes, "bytes": bytes, "time_left": left.Round(time.Second).String()})
	}
}
