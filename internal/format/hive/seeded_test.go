package hive_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// TestSeededRuns migrates through the real S3 and Glue clients while requests fail, the process dies and others write.
func TestSeededRuns(t *testing.T) {
	seeds := 48
	if *exhaustive {
		seeds = 1000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			seededRun(t, seed)
		})
	}
}

func seededRun(t *testing.T, seed int) {
	objects, glue := s3fake.Start(t), gluefake.Start(t)
	glue.CreateDatabase("sales")
	l := lakekit.On(t, objects.Store(), glue.Catalog(), "s3://lake")
	s := newStory(l, changes[seed%len(changes)], shapes[seed/len(changes)%len(shapes)])
	s.to.Policy.ReaderGrace = time.Minute
	w := newWriters(l, s, rand.New(rand.NewPCG(uint64(seed), 1)))
	weather := newWeather(seed, objects, glue)

	// Writers run between the migration's calls, one of which is in flight at a time.
	quietly := func(do func()) {
		defer weather.calm.Store(weather.calm.Swap(true))
		do()
	}
	for attempt := 0; ; attempt++ {
		crash, _ := faults.Crash(w.random.IntN(40+40*attempt), w.random.IntN(2) == 0)
		busy := attempt < 3
		p := l.Process(func(c faults.Call) error {
			if busy && !c.After && w.random.IntN(14) == 0 {
				quietly(w.act)
			}
			if !busy {
				return nil
			}
			return crash(c)
		})
		p.Parallelism = 1
		p.Hive.Timing.Sleep = func(context.Context, time.Duration) error { quietly(w.drain); return nil }
		weather.calm.Store(attempt >= 5)
		_, err := p.Apply(t.Context(), s.to)
		weather.calm.Store(true)
		w.drain()
		if unexpected(err) || attempt > 6 {
			t.Fatalf("%s, attempt %d: %v", s, attempt, err)
		}
		if plan, _, planErr := l.Process(nil).Plan(t.Context(), s.to); err == nil && planErr == nil && plan.Empty() {
			break
		}
	}
	l.WantSettled(s.to)
	if uploads := objects.Uploads(); len(uploads) > 0 {
		t.Errorf("unfinished uploads: %q", uploads)
	}
	w.wantEachRowOnce(objects)
}

// unexpected allows a doubt about a file that was being brought home at a crash. The rows are counted all the same.
func unexpected(err error) bool {
	return slices.ContainsFunc(lakekit.Codes(err), func(c evolution.Code) bool {
		return c != evolution.StalePlan && (c != evolution.WriterConflict || !strings.Contains(err.Error(), "while copying these files into the table"))
	})
}

func (w *writers) wantEachRowOnce(objects *s3fake.Server) {
	var all []int
	for id := 1; id <= w.lastID; id++ {
		all = append(all, id)
	}
	if w.after != "" {
		w.WantRows(rows(w.after, all...)...)
		return
	}
	// A truncate takes the rows that it saw, which are then in the backup. A writer that goes by path may fill a
	// folder whose partition is gone, so the folders are read rather than the catalog.
	counts, backedUp := map[int]int{}, map[int]bool{}
	for _, url := range objects.Keys("s3://lake/") {
		if !strings.HasSuffix(url, ".parquet") {
			continue
		}
		for _, id := range idsIn(w.Lake, url) {
			if strings.HasPrefix(url, w.to.Backup.Location) {
				backedUp[id] = true
			} else {
				counts[id]++
			}
		}
	}
	for _, id := range all {
		if counts[id] > 1 || counts[id] == 0 && !backedUp[id] || id <= 3 && !w.compacted && counts[id] > 0 {
			w.T.Fatalf("%s: row %d is in the table %d times, and backed up: %v", w.story, id, counts[id], backedUp[id])
		}
	}
}

// weather fails one request in twelve, unless it is calm.
type weather struct {
	calm   atomic.Bool
	mu     sync.Mutex
	random *rand.Rand
}

func newWeather(seed int, objects *s3fake.Server, glue *gluefake.Server) *weather {
	w := &weather{random: rand.New(rand.NewPCG(uint64(seed), 2))}
	w.calm.Store(true)
	objects.SetFault(func(s3fake.Call) s3fake.Fault {
		return pick(w, s3fake.Throttle, s3fake.ServerError, s3fake.LoseReply, s3fake.LoseReply, s3fake.CutReply)
	})
	glue.SetFault(func(gluefake.Call) gluefake.Fault {
		return pick(w, gluefake.Throttle, gluefake.ServerError, gluefake.LoseReply, gluefake.PartialBatch, gluefake.FailBatch, gluefake.Busy)
	})
	return w
}

func pick[T any](w *weather, faults ...T) (none T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calm.Load() || w.random.IntN(12) > 0 {
		return none
	}
	return faults[w.random.IntN(len(faults))]
}
