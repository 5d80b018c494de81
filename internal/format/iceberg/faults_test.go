package iceberg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/faults"
)

var errInjected = errors.New("injected")

// noting lists the objects with a suffix that are read or written.
func (w *world) noting(urls *[]string, suffix string) faults.Hook {
	return func(call faults.Call) error {
		if !call.After && strings.HasSuffix(call.Object, suffix) {
			*urls = append(*urls, call.Object)
		}
		return nil
	}
}

// atSwap runs before, or after, each of the first so many swaps.
func atSwap(times int, after bool, do func() error) faults.Hook {
	return func(call faults.Call) error {
		if call.Name != "UpdateTable" || call.After != after || times == 0 {
			return nil
		}
		times--
		return do()
	}
}

// sweepCases leave a world with a change to apply, and give its rows afterwards.
var sweepCases = map[string]func(w *world) string{
	"rename": func(w *world) string {
		w.spec.Columns, w.spec.Renames = cols("id int, m string"), []evolution.Rename{rename("n", "m")}
		return `[[1,"10"],[3,"30"]]`
	},
	"narrow and fill, with a registered backup": func(w *world) string {
		w.spec.Columns, w.spec.Fill = cols("id int, n int, p int"), fill("p", "7")
		w.spec.Backup = &evolution.Backup{Location: backups, Table: "before"}
		return `[[1,10,7],[3,30,7]]`
	},
	"truncate": func(w *world) string {
		w.spec.Truncate = evolution.Trigger{Value: "once", Changed: true}
		return `[]`
	},
	"restore": func(w *world) string {
		w.spec.Truncate = evolution.Trigger{Value: "once", Changed: true}
		w.apply()
		w.append(`[[4,"40"]]`)
		w.restore(w.lastBackup(), "id int, n string")
		return `[[1,"10"],[3,"30"],[4,"40"]]`
	},
}

func sweep(t *testing.T, try func(w *world, n int, after bool, before, want string) (reached bool)) {
	for name, prepare := range sweepCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := newWorld(t, "id int, n string", `[[3,"30"]]`)
			first.deleteRows(positions{first.append(`[[1,"10"],[2,"20"]]`): {1}})
			want := canonical(prepare(first))
			before, n := first.rows(first.metadata()), 0
			for try(first.clone(), n, false, before, want) && try(first.clone(), n, true, before, want) {
				n++
			}
			if n < 2 {
				t.Fatalf("only %d writes were interrupted", n)
			}
		})
	}
}

func TestCrashAtEveryWrite(t *testing.T) {
	sweep(t, func(w *world, n int, after bool, before, want string) bool {
		hook, crashed := faults.Crash(n, after)
		if _, err := w.tryApply(hook); !crashed() {
			w.check(err)
			return false
		}
		if got := w.rows(w.metadata()); got != before && got != want {
			w.t.Fatalf("after a crash at write %d the rows are %s", n, got)
		}
		w.apply()
		w.wantRows(want)
		return true
	})
}

func TestFailureOfEveryWriteLeavesNothingBehind(t *testing.T) {
	sweep(t, func(w *world, n int, after bool, before, want string) bool {
		left := n
		_, err := w.tryApply(func(call faults.Call) error {
			if call.Writes && call.After == after {
				if left--; left == -1 {
					return errInjected
				}
			}
			return nil
		})
		if err != nil {
			w.wantRows(before)
			w.apply() // It takes over the files that were kept for it.
		}
		w.wantRows(want)
		w.wantNoOrphans()
		return left < 0
	})
}

func TestCrashAtEveryWriteOfACreation(t *testing.T) {
	for name, existing := range map[string]bool{"new": false, "registered": true} {
		first, want := emptyWorld(t, "n string"), `[]`
		if existing {
			first, want = newWorld(t, "n int", `[[1]]`), `[["1"]]`
			first.check(first.catalog.DeleteTable(t.Context(), first.spec.ID))
			first.spec.Columns = cols("n string")
		}
		for i := 0; ; i++ {
			w := first.clone()
			hook, crashed := faults.Crash(i/2, i%2 == 1)
			if err := w.tryCreate(hook); !crashed() {
				w.check(err)
				break
			}
			if err := w.tryCreate(); err != nil { // The last write leaves a whole table, which is to be imported.
				w.wantRefusal(err, evolution.TableExists, "import")
				t.Logf("%s: complete after write %d", name, i/2)
			}
			w.wantPlan()
			w.wantRows(want)
		}
	}
}

func TestRacingWriter(t *testing.T) {
	w := newWorld(t, "id int, n string")
	first := w.append(`[[1,"10"],[2,"20"]]`)
	w.spec.Columns, w.spec.Fill, w.spec.Policy.Drop = cols("id int, p int"), fill("p", "7"), paths("n")
	id := 2
	var touched []string
	w.apply(w.noting(&touched, ".parquet"), atSwap(3, false, func() error {
		id++
		w.append(fmt.Sprintf(`[[%d,"%d0"]]`, id, id))
		if id == 4 {
			w.deleteRows(positions{first: {0}})
		}
		return nil
	}))
	w.wantRows(`[[2,7],[3,7],[4,7],[5,7]]`)
	w.wantNoOrphans()
	slices.Sort(touched)
	if made := slices.DeleteFunc(slices.Compact(touched), func(url string) bool { return !strings.Contains(url, namePrefix) }); len(made) != 5 {
		t.Errorf("four data files and a delete file were rewritten as %q", made)
	}
	w.restore(w.lastBackup(), "id int, n string, p int")
	w.apply()
	w.wantRows(`[[2,"20",7],[3,"30",7],[4,"40",7],[5,"50",7]]`)
}

func TestRacingCompaction(t *testing.T) {
	w := newWorld(t, "n int")
	a, b := w.append(`[[1]]`), w.append(`[[2]]`)
	w.spec.Columns, w.spec.Fill = cols("n int, p int"), fill("p", "7")
	compacted := false
	w.apply(func(call faults.Call) error {
		if call.Name == "Write" && !compacted {
			compacted = true
			data, rows := w.encode(w.metadata().schema.Fields, `[[1],[2]]`)
			w.commitFiles([]string{a, b}, w.file(0, data, rows))
			w.expire()
		}
		return nil
	})
	w.wantRows(`[[1,7],[2,7]]`)
	w.wantNoOrphans()
}

func TestRacesThatStopTheApply(t *testing.T) {
	for _, tc := range []struct {
		to    string
		code  evolution.Code
		times int
		race  func(*world)
	}{
		{"n string, p int", evolution.TableBusy, math.MaxInt, func(w *world) { w.setProperty("k", "v") }},
		{"n int", evolution.UnsafeWriters, 1, func(w *world) { w.append(`[["2"]]`) }},
		{"n int", evolution.StalePlan, 1, func(w *world) { other := *w; other.become("n string, extra int") }},
	} {
		w := newWorld(t, "n string", `[["1"]]`)
		w.spec.Columns = cols(tc.to)
		_, err := w.tryApply(atSwap(tc.times, false, func() error { tc.race(w); return nil }))
		w.wantRefusal(err, tc.code, "")
		w.wantNoOrphans()
		if got := w.metadata().schema.Fields[0].Type; got != "string" || w.metadata().schema.Fields.index("p") >= 0 {
			t.Errorf("after %v the type is %s", err, got)
		}
	}
}

func TestARacingValueThatDoesNotConvertStopsARepair(t *testing.T) {
	w := newWorld(t, "n string", `[["1"]]`)
	old := w.metadata().schema.Fields
	w.become("n int")
	w.appendAs(old, `[["2"]]`)
	_, err := w.tryApply(atSwap(1, false, func() error { w.appendAs(old, `[["secret"]]`); return nil }))
	w.wantRefusal(err, evolution.ValueDoesNotFit, "")
	w.wantNoOrphans()
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the refusal gives the value: %v", err)
	}
}

func TestLostReplyUnderALaterCommit(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.setProperty("write.metadata.previous-versions-max", "1")
	w.spec.Columns = cols("n string")
	w.apply(atSwap(1, true, func() error {
		w.append(`[["2"]]`)
		w.append(`[["3"]]`)
		return catalog.ErrConflict
	}))
	w.wantRows(`[["1"],["2"],["3"]]`)
}

func TestLostReplyUnderALaterApplyKeepsTheFiles(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.setProperty("write.metadata.previous-versions-max", "1")
	w.spec.Columns = cols("n string")
	_, err := w.tryApply(atSwap(1, true, func() error {
		other := *w
		other.become("n string, extra int")
		w.append(`[["2",2]]`)
		return catalog.ErrConflict
	}))
	w.wantRows(`[["1",null],["2",2]]`)
	if !errors.Is(err, errUnknown) {
		t.Fatalf("got %v", err)
	}
}

// delayed fails every update, and keeps the first to make it later.
type delayed struct {
	catalog.Catalog
	held *catalog.Table
}

func (d *delayed) UpdateTable(_ context.Context, t catalog.Table, _ bool) error {
	if d.held == nil {
		d.held = &t
	}
	return catalog.ErrConflict
}

func TestFilesStayForASwapThatMayYetArrive(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "n int", `[[1]]`)
	slow := &delayed{Catalog: w.catalog}
	w.catalog, w.spec.Columns = slow, cols("n string")
	if _, err := w.tryApply(); !errors.Is(err, errUnknown) {
		t.Fatalf("got %v", err)
	}
	w.check(slow.Catalog.UpdateTable(t.Context(), *slow.held, false))
	w.wantRows(`[["1"]]`)
}

func TestDeniedSwapLeavesNothingBehind(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.spec.Columns = cols("n string")
	if _, err := w.tryApply(atSwap(1, false, func() error { return catalog.ErrDenied })); !errors.Is(err, catalog.ErrDenied) {
		t.Fatalf("got %v", err)
	}
	w.wantNoOrphans()
}

func TestAnInterruptedApplyWritesNoDataFileAgain(t *testing.T) {
	isDataWrite := func(call faults.Call) bool { return call.Name == "Write" && strings.HasSuffix(call.Object, ".parquet") }
	for name, cause := range map[string]error{"a timeout": context.DeadlineExceeded, "a kill": faults.ErrCrashed} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n string", `[["1"]]`, `[["x"]]`, `[["3"]]`)
			w.spec.Columns, w.spec.Policy.NullOnCastError = cols("n int"), paths("n")
			var staged []string
			_, err := w.tryApply(func(call faults.Call) error {
				if isDataWrite(call) && call.After && len(staged) < 3 {
					staged = append(staged, call.Object)
				}
				if len(staged) == 3 && (errors.Is(cause, faults.ErrCrashed) || isDataWrite(call)) {
					return cause
				}
				return nil
			})
			if !errors.Is(err, cause) {
				t.Fatalf("got %v", err)
			}
			outcome := w.apply(func(call faults.Call) error {
				if isDataWrite(call) {
					t.Errorf("%s is written again", call.Object)
				}
				return nil
			})
			w.wantRows(`[[1],[null],[3]]`)
			w.wantNoOrphans()
			if !slices.Contains(staged, theData(w)) || outcome.Nulled["n"] != 1 {
				t.Errorf("the table has %s, not one of %q, and the apply nulled %v", theData(w), staged, outcome.Nulled)
			}
		})
	}
}
