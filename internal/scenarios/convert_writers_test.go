package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
)

// when runs another program once, at the first call that a test picks.
func when(picks func(faults.Call) bool, act func()) faults.Hook {
	var once sync.Once
	return func(call faults.Call) error {
		if picks(call) {
			once.Do(act)
		}
		return nil
	}
}

func TestFilesThatArriveDuringAConversionAreConverted(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		_, err := c.process(when(isFirstVersion, func() {
			c.Put(c.url("dt=3/late.parquet"), "id int, v string", `[[3, "c"]]`)
			c.register(c.url("dt=3"), "3")
		})).Apply(ctx, c.converted())
		c.Must(err)
		c.become(c.converted())
		c.has(`[[1, "a", "1"], [2, "b", "2"], [3, "c", "3"]]`)
	})
}

func TestAConversionStopsWhileFilesKeepArriving(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		arrived := 0
		_, err := c.process(func(call faults.Call) error {
			if isFirstVersion(call) {
				arrived++
				c.Put(c.url(fmt.Sprintf("dt=1/%d.parquet", arrived)), c.columns, `[[3, "c"]]`)
			}
			return nil
		}).Apply(ctx, c.converted())
		wantRefusal(t, err, evolution.UnsafeWriters, "still a Parquet table")
		c.planned(c.parquet())
		c.become(c.parquet())
		if rows := len(c.rows()); rows != 2+arrived {
			t.Errorf("the table has %d rows, and %d have arrived", rows, arrived)
		}
	})
}

func TestPartitionsOutlastRunningQueries(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		p, waits := c.process(nil), 0
		p.Sleep = func(context.Context, time.Duration) error {
			waits++
			c.wantPartitions("1", "2")
			name, _ := table.FormatOf(c.Entry())
			wantSame(t, "the entry during the wait", []string{name, c.Entry().PartitionKeys[0].Name}, []string{c.to, "dt"})
			return nil
		}
		_, err := p.Apply(ctx, c.converted())
		c.Must(err)
		if waits != 1 {
			t.Errorf("the apply waited %d times", waits)
		}
	})
}

func TestLateFilesAreReported(t *testing.T) {
	toEachFormat(t, func(t *testing.T, c convertible) {
		c = c.withTwoDays()
		c.become(c.converted())
		formatkit.Of(c.Lake, c.to).RemoveFiles()
		c.commit(`[[1, "a"]]`, "1")
		if notes := c.planned(c.converted()); notes != "" {
			t.Errorf("the files that a compaction left are reported: %s", notes)
		}
		c.Put(c.url("dt=2/late.parquet"), c.columns, `[[3, "c"]]`)
		c.Put(c.url("dt=4/new.parquet"), "id int", `[[4]]`)
		c.Put(c.url("dt=4/mistyped.parquet"), "id string", `[["5"]]`)
		if c.to == table.Delta {
			wantSaid(t, c.planned(c.converted()), "late.parquet", "new.parquet", "mistyped.parquet", "VACUUM")
			return
		}
		wantSaid(t, c.planned(c.converted(), "repair late files"), "late.parquet", "new.parquet", "mistyped.parquet")
		wantSaid(t, c.planned(c.converted(onDrift(evolution.WarnDrift))), "late.parquet")
		swaps := func(call faults.Call) bool { return call.Name == "UpdateTable" && !call.After }
		_, err := c.process(when(swaps, func() { c.commit(`[[6, "f"]]`, "1") })).Apply(ctx, c.converted())
		c.Must(err)
		c.has(`[[1, "a", "1"], [3, "c", "2"], [4, null, "4"], [6, "f", "1"]]`)
		wantSaid(t, c.planned(c.converted()), "mistyped.parquet")
	})
}

func TestLateFilesAreLeftOutWhereRowsCouldDouble(t *testing.T) {
	t.Parallel()
	start := convertible{lake: inMemory(t), to: table.Iceberg, columns: "id bigint, v string", keys: "dt string"}.withTwoDays()
	start.become(start.converted())

	c := start.clone(t) // A compaction, and an expiry of snapshots that deletes no file.
	kit := formatkit.Iceberg{Lake: c.Lake}
	kit.RemoveFiles()
	c.commit(`[[1, "a"]]`, "1")
	var metadata map[string]json.RawMessage
	var snapshots []json.RawMessage
	c.Must(json.Unmarshal([]byte(c.content(kit.Metadata())), &metadata))
	c.Must(json.Unmarshal(metadata["snapshots"], &snapshots))
	metadata["snapshots"] = must(json.Marshal(snapshots[2:]))
	c.PutBytes(kit.Metadata(), must(json.Marshal(metadata)))
	wantSaid(t, c.planned(c.converted()), "dt=1/a.parquet", "leftovers")

	c = start.clone(t) // The rows are deleted, and then a job compacts their file by path.
	formatkit.Iceberg{Lake: c.Lake}.RemoveFiles()
	c.Must(c.remove(c.url("dt=1/a.parquet")))
	c.Put(c.url("dt=1/compacted.parquet"), c.columns, `[[1, "a"]]`)
	wantSaid(t, c.planned(c.converted()), "compacted.parquet")

	c = start.clone(t) // A job overwrites a partition by path.
	c.Must(c.remove(c.url("dt=1/a.parquet")))
	c.Put(c.url("dt=1/again.parquet"), c.columns, `[[1, "A"]]`)
	wantSaid(t, c.planned(c.converted(onDrift(evolution.WarnDrift))), "replaced or removed", "dt=1/a.parquet")
	plan, _, _ := c.process(c.readOnly).Plan(ctx, c.converted())
	if plan.About(evolution.LateFiles) {
		t.Error("the file that took another's place is to be added")
	}
	c.become(c.parquet())
	c.has(`[[1, "A", "1"], [2, "b", "2"]]`)
}

// remove deletes an object as another program would.
func (l lake) remove(url string) error { return l.Store.Delete(ctx, must(l.Store.Stat(ctx, url))) }

func TestADeltaWriterCommitsByPathBeforeTheSwitch(t *testing.T) {
	t.Parallel()
	c := convertible{lake: inMemory(t), to: table.Delta, columns: "id bigint, v string", keys: "dt string"}.withTwoDays()
	var dead atomic.Bool
	_, err := c.process(func(call faults.Call) error {
		if isFirstVersion(call) || dead.Load() {
			dead.Store(true)
			return faults.ErrCrashed
		}
		return nil
	}).Apply(ctx, c.converted())
	if err == nil {
		t.Fatal("the apply did not crash")
	}
	c.commit(`[[3, "c"]]`, "3")
	wantRefusal(t, c.process(c.readOnly).CheckDestroy(ctx, c.ID), evolution.MigrationOpen, "conversion")
	wantSaid(t, c.refused(c.parquet(), evolution.FormatMismatch), "has had a commit")
	c.become(c.converted())
	c.has(`[[1, "a", "1"], [2, "b", "2"], [3, "c", "3"]]`)
}

// TestAWriterCommitsWhileATableGoesBack has it do so before each write in turn, for as long as it still could.
func TestAWriterCommitsWhileATableGoesBack(t *testing.T) {
	toEachFormat(t, func(t *testing.T, start convertible) {
		start = start.withTwoDays()
		start.become(start.converted())
		for write, committed := 0, true; committed; write++ {
			c, n := start.clone(t), 0
			committed = false
			_, err := c.process(func(call faults.Call) error {
				if !call.Writes || call.After {
					return nil
				}
				name, _ := table.FormatOf(c.Entry())
				if n++; n == write+1 && (name == c.to || strings.HasSuffix(call.Object, "0.json")) {
					committed = true
					c.commit(`[[3, "c"]]`, "3")
				}
				return nil
			}).Apply(ctx, c.parquet())
			if committed == (err == nil) {
				t.Fatalf("a writer committed before write %d: %t, and the apply gave %v", write, committed, err)
			}
			if committed {
				c.become(c.converted())
				c.has(`[[1, "a", "1"], [2, "b", "2"], [3, "c", "3"]]`)
			}
		}
	})
}

// TestAStalledConversionHarmsNoLaterApply stops one apply before each write in turn, while another takes over.
func TestAStalledConversionHarmsNoLaterApply(t *testing.T) {
	toEachFormat(t, func(t *testing.T, start convertible) {
		start = start.withTwoDays()
		for write, stalled := 0, true; stalled; write++ {
			c, n := start.clone(t), 0
			stalled = false
			_, _ = c.process(func(call faults.Call) error {
				if !call.Writes || call.After {
					return nil
				}
				if n++; n == write+1 {
					stalled = true
					c.become(c.converted())
					c.commit(`[[3, "c"]]`, "3")
				}
				return nil
			}).Apply(ctx, c.converted())
			if stalled {
				c.planned(c.converted())
				c.has(`[[1, "a", "1"], [2, "b", "2"], [3, "c", "3"]]`)
			}
		}
	})
}
