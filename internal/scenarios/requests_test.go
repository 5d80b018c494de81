package scenarios

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// grow adds files to the account's two, and gives the table's rows once n is a string.
func (a *account) grow(files int) (rows string) {
	all := []string{`["1", 10]`, `["2", 20]`}
	for n := 3; n <= files; n++ {
		row := fmt.Sprintf("[[%d, 0]]", n)
		if a.format == table.Parquet {
			a.Put(a.url(fmt.Sprintf("part-%d.parquet", n)), "n int, x int", row)
		} else {
			formatkit.Of(a.Lake, a.format).Append(row, nil)
		}
		all = append(all, fmt.Sprintf(`["%d", 0]`, n))
	}
	return "[" + strings.Join(all, ", ") + "]"
}

// requestsOnData counts the requests that name a data file, since it was last called.
func (a *account) requestsOnData() map[string]int {
	counts := map[string]int{}
	for _, c := range a.s3.Calls() {
		name := store.Base(c.URL())
		if strings.Contains(name, ".parquet") && !strings.Contains(name, "migrating") && !strings.Contains(c.Key, "_delta_log") {
			counts[c.Operation]++
		}
	}
	a.s3.ResetCalls()
	return counts
}

func TestTheRequestsThatASmallFileCosts(t *testing.T) {
	const files = 12
	inEachFormat(t, func(t *testing.T, a *account) {
		rows, s := a.grow(files), a.spec("n string, x int")
		want := func(step string, counts map[string]int) {
			t.Helper()
			if got := a.requestsOnData(); !maps.Equal(got, counts) {
				t.Errorf("%s of %d files made the requests %v, want %v", step, files, got, counts)
			}
		}
		a.Store = a.s3.Store()
		a.requestsOnData()
		must(a.process().PlanUpdate(ctx, engine.Update{Spec: s, Prior: s}))
		want("the plan", map[string]int{"GetObject": files})

		a.Store = a.s3.Store()
		a.Must(a.apply(s))
		// The one read serves the examination, the rewrite and the new file's headers. Only the tags need another.
		apply := map[string]int{"GetObject": files, "GetObjectTagging": files, "PutObject": files}
		if a.format == table.Parquet {
			// The publish keeps the tags that the original has by then. One HEAD precedes the first batch of deletes.
			apply["GetObjectTagging"], apply["CopyObject"], apply["HeadObject"] = 2*files, files, 1
		}
		want("the apply", apply)
		a.want(rows)
	})
}

func TestUnderAServerThatThrottlesAnApplySlowsDownAndFinishes(t *testing.T) {
	const files, start, capacity = 24, 16, 4
	inEachFormat(t, func(t *testing.T, a *account) {
		rows := a.grow(files)
		var serving, served, throttled atomic.Int64
		a.s3.SetFault(func(s3fake.Call) s3fake.Fault {
			if serving.Add(1) > capacity || throttled.Load() == 0 {
				serving.Add(-1)
				throttled.Add(1)
				time.Sleep(10 * time.Millisecond) // The test's client does not pause between its attempts.
				return s3fake.Throttle
			}
			time.Sleep(5 * time.Millisecond)
			serving.Add(-1)
			served.Add(1)
			return s3fake.None
		})
		patient := s3.New(a.s3.Client().Options(), func(o *s3.Options) { o.RetryMaxAttempts = 100 })
		a.Store = store.NewGrowingS3(patient, start, 4*start)
		p := a.process()
		p.Parallelism = start
		_, err := p.Apply(ctx, a.spec("n string, x int"))
		a.Must(err)
		a.s3.SetFault(nil)
		if throttled.Load() > served.Load()/2 {
			t.Errorf("%d requests were served, and %d throttled", served.Load(), throttled.Load())
		}
		a.want(rows)
	})
}

func TestWorkAfterAChangeOfTheCatalogCountsTowardsTheGrace(t *testing.T) {
	t.Parallel()
	const grace = time.Minute
	for worked, want := range map[time.Duration][]string{20 * time.Second: {"40s", "40s"}, 2 * grace: nil} {
		l := inMemory(t)
		l.Put(l.url("a.parquet"), "n int", `[[1]]`)
		l.Apply(l.spec("n int", ""))
		s, p := l.spec("n string", ""), l.Process(nil)
		s.Policy.ReaderGrace = grace
		var waits []string
		p.Hive.Since = func(time.Time) time.Duration { return worked }
		p.Hive.Timing.Sleep = func(_ context.Context, d time.Duration) error {
			waits = append(waits, d.String())
			return nil
		}
		must(p.Apply(ctx, s))
		wantSame(t, "the waits", waits, want)
		l.want(`[["1"]]`)
	}
}
