package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/restfake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func withRESTServer(t testing.TB) (restTable, *restfake.Server) {
	objects := memstore.New()
	server := restfake.Start(t, restfake.Options{Store: objects, Warehouse: "s3://lake"})
	return restTable{lake{lakekit.On(t, objects, server.Client(t), "s3://lake")}}, server
}

func onREST(t testing.TB) lake {
	r, _ := withRESTServer(t)
	return r.lake
}

// restTable is an unpartitioned table in a REST catalog, with no location of its own unless a setting gives one.
type restTable struct{ lake }

func (r restTable) declare(columns string, settings ...setting) table.Spec {
	s := r.spec(columns, "")
	s.Format, s.Location, s.Policy.WritersPausedFor = table.Iceberg, "", paths([]string{"*"})
	entry, err := r.Catalog.Table(ctx, r.ID)
	if err == nil && entry.Parameters[table.CreatingParameter] == "" { // As the state has it after a creation.
		s.Location = entry.Storage.Location
	}
	for _, set := range settings {
		set(&s)
	}
	return s
}

func (r restTable) process(hook faults.Hook) lakekit.Process { return iceberg2.process(r.lake, hook) }

func (r restTable) try(columns string, settings ...setting) error {
	_, err := r.process(nil).Apply(ctx, r.declare(columns, settings...))
	return err
}

func (r restTable) apply(columns string, settings ...setting) {
	r.T.Helper()
	r.Must(r.try(columns, settings...))
	format{process: iceberg2.process}.wantNoPlan(r.lake, r.declare(columns, settings...))
}

func (r restTable) kit() formatkit.Iceberg { return formatkit.Iceberg{Lake: r.Lake} }

func (r restTable) want(rows string) {
	r.T.Helper()
	wantRows(r.T, "the table", r.kit().Rows(), rows)
}

func (r restTable) lastBackup() string {
	return must(r.process(nil).Read(ctx, r.declare("id int"), nil)).Entry.Parameters[table.LastBackupParameter]
}

func (r restTable) seed() restTable {
	r.apply("id int, note string")
	r.kit().Append(`[[1, "a"]]`, nil)
	return r
}

// onFirstCommit gives the first commit a fault, and every later request none.
func onFirstCommit(server *restfake.Server, fault restfake.Fault) {
	var done atomic.Bool
	server.SetFault(func(c restfake.Call) restfake.Fault {
		if c.Operation == "commit" && done.CompareAndSwap(false, true) {
			return fault
		}
		return restfake.Fault{}
	})
}

func TestARESTCommitWithNoClearAnswerIsLookedUp(t *testing.T) {
	t.Parallel()
	const filled = "id int, note string, n int"
	for name, c := range map[string]struct {
		fault func(restTable) restfake.Fault
		want  string
	}{
		"it was made":     {func(restTable) restfake.Fault { return restfake.Fault{Status: 504, Applied: true} }, `[[1, "a", 7]]`},
		"it was not made": {func(restTable) restfake.Fault { return restfake.Fault{Status: 500} }, `[[1, "a", 7]]`},
		"a gateway repeated it": {func(restTable) restfake.Fault {
			return restfake.Fault{Status: http.StatusConflict, Applied: true}
		}, `[[1, "a", 7]]`},
		"a writer committed on top": {func(r restTable) restfake.Fault {
			return restfake.Fault{Status: 502, Applied: true, After: func() { r.kit().Append(`[[2, "b", null]]`, nil) }}
		}, `[[1, "a", 7], [2, "b", null]]`},
		"a writer committed instead": {func(r restTable) restfake.Fault {
			return restfake.Fault{Status: 502, After: func() { r.kit().Append(`[[2, "b"]]`, nil) }}
		}, `[[1, "a", 7], [2, "b", 7]]`},
		"another apply committed on top": {func(r restTable) restfake.Fault {
			return restfake.Fault{Status: 503, Applied: true, After: func() { r.apply(filled, describe("Theirs")) }}
		}, `[[1, "a", 7]]`},
	} {
		t.Run(name, func(t *testing.T) {
			r, server := withRESTServer(t)
			onFirstCommit(server, c.fault(r.seed()))
			r.apply(filled, fill("n", "7"))
			r.want(c.want)
		})
	}
}

func TestTheFilesOfARESTCommitThatMayStillArriveAreKept(t *testing.T) {
	t.Parallel()
	r, server := withRESTServer(t)
	r.seed()
	late := make(chan func(), 10)
	server.SetFault(func(c restfake.Call) restfake.Fault {
		if c.Operation != "commit" {
			return restfake.Fault{}
		}
		return restfake.Fault{Status: http.StatusGatewayTimeout, Late: func(apply func()) { late <- apply }}
	})
	wantSaid(t, fmt.Sprint(r.try("id string, note string")), "may or may not have been made")
	r.want(`[[1, "a"]]`)
	(<-late)()
	r.want(`[["1", "a"]]`)
}

func TestARefusedRESTCommitLeavesNoFile(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden} {
		r, server := withRESTServer(t)
		before := slices.Sorted(maps.Keys(r.seed().contents(r.Location())))
		onFirstCommit(server, restfake.Fault{Status: status})
		wantSaid(t, fmt.Sprint(r.try("id string, note string")), fmt.Sprint("HTTP ", status))
		wantSame(t, "the table's folder", slices.Sorted(maps.Keys(r.contents(r.Location()))), before)
	}
}

func truncateWith(token string) setting {
	return func(s *table.Spec) { s.Truncate = evolution.Trigger{Value: token, Changed: true} }
}

// An apply whose record was lost would truncate again, and remove the row that has arrived since.
func TestRESTAppliesThatChangeOnlyPropertiesKeepEachOthersHistory(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ slow, quick setting }{
		"a description after a truncate": {describe("Ours"), truncateWith("first")},
		"a truncate after a description": {truncateWith("first"), describe("Ours")},
		"two truncates":                  {truncateWith("first"), truncateWith("second")},
	} {
		t.Run(name, func(t *testing.T) {
			r, server := withRESTServer(t)
			r.apply("id int")
			onFirstCommit(server, restfake.Fault{Before: func() { r.apply("id int", c.quick) }})
			r.apply("id int", c.slow)
			r.kit().Append(`[[1]]`, nil)
			for _, set := range []setting{c.slow, c.quick} {
				format{process: iceberg2.process}.wantNoPlan(r.lake, r.declare("id int", set))
			}
		})
	}
}

func TestARESTCommitOfPropertiesWithNoClearAnswerIsMade(t *testing.T) {
	t.Parallel()
	for _, applied := range []bool{false, true} {
		r, server := withRESTServer(t)
		r.seed()
		onFirstCommit(server, restfake.Fault{Status: http.StatusBadGateway, Applied: applied})
		r.apply("id int, note string", describe("Ours"))
	}
}

// sweepCrashes kills an apply before and after each of its writes in turn.
func sweepCrashes(t *testing.T, prepare func(restTable), attempt func(restTable, lakekit.Process), finish func(restTable)) {
	for _, after := range []bool{false, true} {
		for write, crashed := 0, true; crashed; write++ {
			r, _ := withRESTServer(t)
			prepare(r)
			hook, dead := faults.Crash(write, after)
			attempt(r, r.process(hook))
			crashed = dead()
			finish(r)
		}
	}
}

func TestAKilledApplyOnRESTIsFinished(t *testing.T) {
	t.Parallel()
	t.Run("a creation", func(t *testing.T) {
		sweepCrashes(t, func(restTable) {}, func(r restTable, p lakekit.Process) { _, _ = p.Create(ctx, r.declare("id int")) },
			func(r restTable) {
				if entry, err := r.Catalog.Table(ctx, r.ID); err != nil || entry.Parameters[table.CreatingParameter] != "" {
					must(r.process(nil).Create(ctx, r.declare("id int")))
				}
				r.apply("id int")
			})
	})
	t.Run("a retype and a drop, with a backup table", func(t *testing.T) {
		settings := with(drop("note"), backupTable("before"))
		sweepCrashes(t, func(r restTable) { r.seed() },
			func(r restTable, p lakekit.Process) { _, _ = p.Apply(ctx, r.declare("id string", settings...)) },
			func(r restTable) {
				r.apply("id string", settings...)
				r.want(`[["1"]]`)
				restTable{r.named("before")}.want(`[[1, "a"]]`)
			})
	})
	t.Run("a rename", func(t *testing.T) {
		renamed := func(r restTable) table.Spec {
			s := r.declare("id int, note string", at(r.Location()))
			s.ID.Name = "renamed"
			return s
		}
		sweepCrashes(t, func(r restTable) { r.seed() }, func(r restTable, p lakekit.Process) { _ = p.Rename(ctx, r.ID, renamed(r)) },
			func(r restTable) {
				found := must(r.process(nil).Refresh(ctx, r.declare("id int, note string", at(r.Location())), nil))
				r.Must(r.process(nil).Rename(ctx, found.Entry.ID, renamed(r)))
				restTable{r.named("renamed")}.want(`[[1, "a"]]`)
			})
	})
}

func TestADestroyedRESTTableIsRegisteredAgain(t *testing.T) {
	t.Parallel()
	r, _ := withRESTServer(t)
	r.seed()
	wantRefusal(t, r.process(r.readOnly).CheckReplacement(ctx, r.ID, r.declare("id int", at(""))), evolution.WouldLose, r.Location())
	r.Must(r.process(nil).Destroy(ctx, r.ID))
	if _, err := r.Catalog.Table(ctx, r.ID); !errors.Is(err, catalog.ErrNotFound) {
		t.Fatalf("after a destroy, the catalog says %v", err)
	}
	r.apply("id string, note string", at(r.Location()))
	r.want(`[["1", "a"]]`)
}

func TestTheLocationOfALiveIcebergTableIsNotRegisteredAgain(t *testing.T) {
	t.Parallel()
	for _, l := range []lake{inMemory(t), onREST(t)} {
		r := restTable{l}
		r.apply("id int", at(r.Location()))
		wantRefusal(t, restTable{r.named("second")}.try("id int", at(r.Location())), evolution.SharedFiles, "sales.orders is at")
	}
}

// A catalog chooses a folder by the name, so a table that takes the name of a renamed one is given the same folder.
func TestATableThatSharesItsFolderIsReplaced(t *testing.T) {
	t.Parallel()
	for _, commits := range []int{0, 3, 9} {
		r, _ := withRESTServer(t)
		old := restTable{r.seed().named("old")}
		s := old.declare("id int, note string", at(r.Location()))
		r.Must(r.process(nil).Rename(ctx, r.ID, s))
		r.apply("other int")
		for range commits {
			r.kit().Append(`[[7]]`, nil)
		}
		plan := func() error {
			_, err := r.process(r.readOnly).CheckCreate(ctx, s, evolution.PlanCreate(s.Spec), true)
			return err
		}
		wantRefusal(t, plan(), evolution.SharedFiles, "sales.orders is at")
		s.Policy.SharedWith = []string{"orders"}
		r.Must(plan())
		r.Must(r.process(nil).Destroy(ctx, s.ID))
		r.kit().Append(`[[8]]`, nil)
		must(r.process(nil).Create(ctx, s))
		old.want(`[[1, "a"]]`)
	}
}

func TestSettingsOfGlueAreRefusedOnREST(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]setting{
		"catalog_id":         func(s *table.Spec) { s.ID.Catalog = "123456789012" },
		"format":             func(s *table.Spec) { s.Format = table.Delta },
		"grants_checked_for": func(s *table.Spec) { s.Policy.GrantsCheckedFor = paths([]string{"*"}) },
	} {
		r, _ := withRESTServer(t)
		_, err := r.process(r.readOnly).Create(ctx, r.declare("id int", set))
		wantRefusal(t, err, evolution.InvalidSetting, name)
	}
}

func TestS3TablesLimitsAreKept(t *testing.T) {
	t.Parallel()
	s3 := s3fake.Start(t)
	s3.SetLimits(store.Limits{MinPart: 64, MaxPart: 1 << 20, MaxParts: 10_000}) // Any other bucket would get copies of ranges.
	server := restfake.Start(t, restfake.Options{Store: s3.Store(), S3Tables: true})
	r := restTable{lake{lakekit.On(t, s3.Store(), server.Client(t), "s3://lake")}}
	wantRefusal(t, r.try("id int", at("s3://lake/mine")), evolution.InvalidSetting, "Take location out")
	r.seed()
	wantRefusal(t, r.try("id int, note string", at("s3://lake/mine")), evolution.InvalidSetting, "Take location out")
	wantRefusal(t, r.try("id int", drop("note"), backupTable("before")), evolution.InvalidSetting, "cannot register")

	onFirstCommit(server, restfake.Fault{Before: func() { r.kit().Append(`[[2, "b"]]`, nil) }}) // Leaves files of a lost attempt.
	r.apply("id int, note string, n int", fill("n", "7"))
	r.apply("id string, n int", drop("note"))
	r.want(`[["1", 7], ["2", 7]]`)
	r.apply("id string, n int", truncate)
	r.apply("id string, n int", restoreFrom(r.lastBackup()))
	r.want(`[["1", 7], ["2", 7]]`)

	wantRefusal(t, r.process(r.readOnly).CheckReplacement(ctx, r.ID, r.declare("id int")), evolution.WouldLose, "never dropped")
	r.Must(r.process(r.readOnly).Destroy(ctx, r.ID))
	r.want(`[["1", 7], ["2", 7]]`)
	for _, call := range s3.Calls() {
		if store.InS3Tables(call.URL()) && !slices.Contains(s3fake.S3TablesOperations, call.Operation) {
			t.Errorf("%s was tried on %s", call.Operation, call.URL())
		}
	}
}

func TestTwoAppliesAndAWriterRaceOnREST(t *testing.T) {
	t.Parallel()
	race(restTable{onREST(t)}, 10)
}

// race has two applies each add a filled column while a writer appends a row. Whatever was acknowledged must be there
// after the round. The columns are then dropped, and the files compacted, so that rounds stay small.
func race(r restTable, rounds int) {
	r.apply("id int")
	var ids []any
	acknowledged := map[string]int{}
	for round := range rounds {
		names, failures := []string{fmt.Sprint("a", round), fmt.Sprint("b", round)}, make([]error, 3)
		var racers sync.WaitGroup
		for i, name := range names {
			racers.Go(func() { failures[i] = r.try("id int, "+name+" int", fill(name, "7")) })
		}
		racers.Go(func() {
			for failures[2] = catalog.ErrConflict; errors.Is(failures[2], catalog.ErrConflict); {
				failures[2] = r.kit().TryAppend(func(columns []string) string {
					return fmt.Sprintf("[[%d%s]]", round, strings.Repeat(", 7", len(columns)-1))
				}, nil)
			}
		})
		racers.Wait()
		r.Must(failures[2])
		ids = append(ids, round)
		have := r.kit().Names()
		for i, name := range names {
			if failures[i] != nil {
				wantRefusal(r.T, failures[i], evolution.StalePlan)
			} else {
				acknowledged[name[:1]]++
			}
			if slices.Contains(have, name) != (failures[i] == nil) {
				r.T.Fatalf("the table has %q, and the apply that adds %s ended with %v", have, name, failures[i])
			}
		}
		if len(have) == 1 {
			r.T.Fatalf("both applies failed: %v", failures)
		}
		var want, compacted [][]any
		for _, id := range ids {
			want = append(want, append([]any{id}, slices.Repeat([]any{7}, len(have)-1)...))
			compacted = append(compacted, []any{id})
		}
		wantSame(r.T, "the table", spell(r.kit().Rows()), spell(want))
		r.kit().RemoveFiles()
		r.Must(r.try("id int", autoShrink))
		r.kit().Append("["+strings.Join(spell(compacted), ",")+"]", nil)
	}
	r.T.Logf("%d appends, and these applies, were acknowledged and kept: %v", rounds, acknowledged)
}
