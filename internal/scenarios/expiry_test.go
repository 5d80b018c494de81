package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

const day = 24 * time.Hour

func expireAfter(d time.Duration) setting { return func(s *table.Spec) { s.Backup.ExpireAfter = d } }

// aging is a table whose backups expire after 30 days, on a clock that a test sets.
type aging struct {
	lake
	format  format
	columns string
	elapsed time.Duration
}

var agingFormats = []format{hiveFormat("Parquet", "dt string", inMemory), iceberg2.on("memory", inMemory), plainDelta.on("memory", inMemory)}

func newAging(l lake, f format) *aging {
	a := &aging{lake: l, format: f, columns: "id int, a string, b string, c string"}
	f.seed(l, a.declare(), change{from: a.columns, rows: `[[1, "a1", "b1", "c1"], [2, "a2", "b2", "c2"]]`})
	return a
}

func eachAging(t *testing.T, test func(*aging), formats ...format) {
	t.Parallel()
	for _, f := range slices.Concat(agingFormats, formats) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(newAging(f.open(t), f))
		})
	}
}

func (a *aging) declare(settings ...setting) table.Spec {
	s := a.spec(a.columns, "", autoShrink, expireAfter(30*day))
	a.format.configure(a.lake, &s)
	for _, set := range settings {
		set(&s)
	}
	return s
}

func (a *aging) process(hook faults.Hook) lakekit.Process {
	p := a.format.process(a.lake, hook)
	p.Now = func() time.Time { return time.Now().Add(a.elapsed) }
	return p
}

// become changes the table with nothing expiring, and gives the id of its newest backup.
func (a *aging) become(columns string, settings ...setting) string {
	a.T.Helper()
	a.columns = columns
	_, err := a.process(nil).Apply(ctx, a.declare(append(settings, expireAfter(0))...))
	a.Must(err)
	return must(a.process(nil).Read(ctx, a.declare(), nil)).Entry.Parameters[table.LastBackupParameter]
}

func (a *aging) folder(id string) string {
	return table.BackupFolder(a.declare().Backup.Location, a.ID, id)
}

// wantExpiring compares the plan with the ids, and gives its notes.
func (a *aging) wantExpiring(s table.Spec, ids ...string) (notes string) {
	a.T.Helper()
	plan, _, err := a.process(a.readOnly).Plan(ctx, s)
	a.Must(err)
	var lines []string
	for _, id := range ids {
		lines = append(lines, "expire "+id)
	}
	wantSame(a.T, "the plan", slices.Sorted(slices.Values(evolution.Lines(plan.Changes))), slices.Sorted(slices.Values(lines)))
	if plan.Destructive() != (len(ids) > 0) {
		a.T.Errorf("destructive is %t", plan.Destructive())
	}
	return strings.Join(plan.Notes, "\n")
}

// expire also applies the plan, after which nothing may be left to do. It gives the apply's notes too.
func (a *aging) expire(s table.Spec, ids ...string) (notes string) {
	a.T.Helper()
	notes = a.wantExpiring(s, ids...)
	outcome, err := a.process(nil).Apply(ctx, s)
	a.Must(err)
	a.wantExpiring(s)
	return notes + strings.Join(outcome.Notes, "\n")
}

func (a *aging) wantGone(folders ...string) {
	a.T.Helper()
	for _, folder := range folders {
		if left := must(a.Store.List(ctx, folder)); len(left) > 0 {
			a.T.Fatalf("%s is left", left[0].URL)
		}
	}
}

func (a *aging) inCatalog(name string) bool {
	_, err := a.Catalog.Table(ctx, a.named(name).ID)
	return err == nil
}

// editManifest changes a backup's manifest, as anyone who can write there could.
func (a *aging) editManifest(id string, edit func(*table.Manifest)) {
	url := store.Join(a.folder(id), "manifest.json")
	var m table.Manifest
	a.Must(json.Unmarshal([]byte(a.content(url)), &m))
	edit(&m)
	a.PutBytes(url, must(json.Marshal(m)))
}

func TestOldBackupsExpireAndTheOthersStillRestore(t *testing.T) {
	eachAging(t, func(a *aging) {
		first := a.become("id int, b string, c string", backupTable("before"))
		a.elapsed = 10 * day
		second := a.become("id int, c string")
		a.elapsed = 29 * day
		a.wantExpiring(a.declare())
		a.elapsed = 31 * day
		a.wantExpiring(a.declare(expireAfter(0)))
		unharmed := a.keeps(a.Location(), a.folder(second))
		a.expire(a.declare(), first)
		a.wantGone(a.folder(first))
		unharmed()
		if a.inCatalog("before") {
			a.T.Error("backup.table still names the backup")
		}
		a.become("id int, b string, c string", restoreFrom(second))
		wantRows(a.T, "the table", a.format.read(a.lake), `[[1, "b1", "c1"], [2, "b2", "c2"]]`)
	}, iceberg2.on("REST", onREST), hiveFormat("Parquet on disk", "dt string", onDisk), hudiFormat)
}

func TestAKilledExpiryIsFinished(t *testing.T) {
	eachAging(t, func(start *aging) {
		other := newAging(start.named("orders_v2"), start.format)
		neighbours := other.folder(other.become("id int", backupTable("other_before")))
		first := start.become("id int, b string, c string")
		second := start.become("id int, c string", backupTable("before"))
		start.elapsed = 31 * day
		for _, columns := range []string{start.columns, "id int"} { // The second takes a backup too, under the same name.
			for n, killed := 0, true; killed; n++ {
				for _, after := range []bool{false, true} {
					a := *start
					a.lake, a.columns = lake{start.Clone(start.T)}, columns
					unharmed := a.keeps(neighbours, other.Location())
					s := a.declare(backupTable("before"))
					hook, crashed := faults.Crash(n, after)
					_, _ = a.process(hook).Apply(ctx, s)
					killed = crashed()
					if a.inCatalog("before") && store.Within(a.named("before").Entry().Storage.Location, a.folder(second)) {
						wantSame(a.T, "the registered backup", spell([]any{a.contents(a.folder(second))}), spell([]any{start.contents(a.folder(second))}))
					}
					_, err := a.process(nil).Apply(ctx, s)
					a.Must(err)
					a.wantExpiring(s)
					a.wantGone(a.folder(first), a.folder(second))
					unharmed()
					if a.inCatalog("before") != (columns == "id int") || !a.inCatalog("other_before") {
						a.T.Fatalf("after a kill at write %d, the wrong backup tables are registered", n)
					}
				}
			}
		}
	})
}

func TestABackupThatIsNeededStays(t *testing.T) {
	eachAging(t, func(a *aging) {
		all := a.columns
		dropped := a.become("id int, b string, c string")
		a.elapsed = day
		truncated := a.become(a.columns, truncate)
		a.elapsed = 40 * day
		named := func(s *table.Spec) { s.Restore.Value = " " + dropped }
		wantSaid(a.T, a.wantExpiring(a.declare(named)), "stays while restore_from names it", "restoring backup "+dropped+" needs it")

		a.become(all, restoreFrom(dropped))
		wantRows(a.T, "the table", a.format.read(a.lake), `[[1, "a1", "b1", "c1"], [2, "a2", "b2", "c2"]]`)
		a.elapsed = 30*day + time.Hour // The backup of the truncate is not due, and the restore since then bears on it.
		wantSaid(a.T, a.wantExpiring(a.declare()), "restoring backup "+truncated+" needs it")

		a.elapsed = 41 * day
		reader := catalog.Table{ID: a.named("rescued").ID, Storage: catalog.Storage{Location: store.Join(a.folder(dropped), "files")}}
		a.Must(a.Catalog.CreateTable(ctx, reader, nil))
		wantSaid(a.T, a.expire(a.declare(), truncated), "other tables read its files: sales.rescued")
	})
}

func TestTheBackupOfAnOpenMigrationOutlastsIt(t *testing.T) {
	t.Parallel()
	start := newAging(inMemory(t), agingFormats[0])
	start.columns = "id string"
	open := 0
	for n, killed := 0, true; killed; n++ {
		a := *start
		a.lake = lake{start.Clone(t)}
		hook, crashed := faults.Crash(n, true)
		_, _ = a.process(hook).Apply(ctx, a.declare())
		killed, a.elapsed = crashed(), 31*day
		plan, _, err := a.process(a.readOnly).Plan(ctx, a.declare())
		a.Must(err)
		if plan.Has(evolution.Resume) && plan.Has(evolution.Expire) {
			t.Fatalf("after a kill at write %d the plan is %q", n, evolution.Lines(plan.Changes))
		}
		if strings.Contains(strings.Join(plan.Notes, ""), "stays while its migration is unfinished") {
			open++
		}
	}
	if open == 0 {
		t.Error("no kill left a migration open that has a backup")
	}
}

func TestABackupOfAnApplyThatNeverWentAheadExpires(t *testing.T) {
	eachAging(t, func(a *aging) {
		abandon := func() (id string) {
			dead := false
			_, _ = a.process(func(c faults.Call) error {
				if dead {
					return faults.ErrCrashed
				}
				if c.Name == "Write" && c.After && store.Base(c.Object) == "manifest.json" &&
					store.Base(store.Dir(c.Object)) != a.Entry().Parameters[table.LastBackupParameter] {
					id, dead = store.Base(store.Dir(c.Object)), true
				}
				return nil
			}).Apply(ctx, a.declare(func(s *table.Spec) { s.Columns = s.Columns[:1] }))
			a.become(a.columns)
			return id
		}
		first := abandon()
		a.elapsed = 31 * day
		a.wantExpiring(a.declare(), first)
		a.elapsed = day
		applied := a.become("id int, b string")
		later := abandon()
		a.elapsed = 32 * day
		a.expire(a.declare(), first, applied, later)
		a.wantGone(a.folder(""))
	})
}

func TestBackupsThatTheHistoryHasForgottenExpire(t *testing.T) {
	t.Parallel()
	a := newAging(inMemory(t), agingFormats[0])
	var ids []string
	for i, columns := range []string{"id int, b string, c string", "id int, c string", "id int"} {
		a.elapsed = time.Duration(i) * day
		ids = append(ids, a.become(columns))
	}
	a.edit(func(entry *catalog.Table) {
		history := must(evolution.ParseHistory(entry.Parameters[table.HistoryParameter]))
		history.Events = history.Events[2:]
		entry.Parameters[table.HistoryParameter] = history.String()
	})
	a.elapsed = 30*day + time.Hour
	a.expire(a.declare(), ids[0])
}

func TestAnotherTablesBackupUnderTheSameNameStays(t *testing.T) {
	t.Parallel()
	t.Run("a table that has taken the former name", func(t *testing.T) {
		old := newAging(inMemory(t), agingFormats[0])
		own := old.become("id int, b string")
		renamed := *old
		renamed.lake = old.named("purchases")
		old.Must(old.process(nil).Rename(ctx, old.ID, renamed.declare(at(old.Location()))))
		old.Put(old.Root+"/new/dt=1/a.parquet", old.columns, `[[5, "b5"]]`)
		old.become(old.columns, at(old.Root+"/new"))
		others := old.become("id int", at(old.Root+"/new"))
		old.elapsed, renamed.elapsed = 31*day, 31*day
		wantSaid(t, old.wantExpiring(old.declare(at(old.Root+"/new")), others), "older than expire_after and stay", own)
		unharmed := old.keeps(old.folder(others))
		renamed.expire(renamed.declare(at(old.Location())), own)
		old.wantGone(old.folder(own))
		unharmed()
	})
	t.Run("a table that was destroyed", func(t *testing.T) {
		a := newAging(inMemory(t), agingFormats[0])
		earlier := []string{a.become("id int, b string, c string"), a.become("id int, b string")}
		a.editManifest(earlier[0], func(m *table.Manifest) { m.Applied = false }) // As after a kill.
		a.Must(a.Catalog.DeleteTable(ctx, a.ID))
		a.become(a.columns)
		own := a.become("id int")
		a.elapsed = 31 * day
		unharmed := a.keeps(a.folder(earlier[0]), a.folder(earlier[1]))
		wantSaid(t, a.expire(a.declare(), own), earlier...)
		unharmed()
	})
}

func TestTheBackupOfAConversionStaysUntilTheTableGoesBack(t *testing.T) {
	t.Parallel()
	for _, to := range []logged{iceberg2, plainDelta} {
		f := converting("dt string", to)
		a := newAging(inMemory(t), f)
		dropped := a.become("id int, b string")
		a.format = *f.convertsTo
		a.become(a.columns, func(s *table.Spec) { s.Policy.WritersMoved = true })
		a.elapsed = 31 * day
		a.expire(a.declare(), dropped)
		a.format = f
		_, err := a.process(nil).Apply(ctx, a.declare())
		a.Must(err)
		a.want(`[[1, "b1"], [2, "b2"]]`)
		a.wantExpiring(a.declare())
		a.wantGone(a.folder(""))
	}
}

func TestExpiryDeletesOnlyWhatTheManifestListsInItsFolder(t *testing.T) {
	t.Parallel()
	a := newAging(onDisk(t), agingFormats[0])
	linked, climbing, garbled := a.become("id int, b string, c string"), a.become("id int, c string"), a.become("id int")
	a.Must(os.Symlink(a.Location(), store.Join(a.folder(linked), "link")))
	a.editManifest(linked, func(m *table.Manifest) {
		m.Files = append(m.Files, table.BackupFile{Copy: "link/dt=1/part.parquet"}, table.BackupFile{Copy: "manifest.json"})
	})
	a.PutBytes(store.Join(a.folder(linked), "files/notes.txt"), []byte("mine"))
	a.editManifest(climbing, func(m *table.Manifest) { m.Files[0].Copy = "../../../orders/dt=1/part.parquet" })
	a.PutBytes(store.Join(a.folder(garbled), "manifest.json"), []byte("{"))
	a.elapsed = 31 * day
	unharmed := a.keeps(a.url("dt=1"), a.folder(climbing), a.folder(garbled), store.Join(a.folder(linked), "files/notes.txt"))
	wantSaid(t, a.expire(a.declare(), linked), climbing, garbled, "notes.txt")
	unharmed()
	a.wantGone(store.Join(a.folder(linked), "files/dt=1"))
}

func TestADeniedExpiryIsRefusedAndLeavesTheBackup(t *testing.T) {
	t.Parallel()
	a := newAging(inMemory(t), agingFormats[0])
	id := a.become("id int")
	a.elapsed = 31 * day
	unharmed := a.keeps(a.folder(id))
	for call, says := range map[string]string{"Folders": "cannot be read", "Delete": "expire.json"} {
		_, err := a.process(func(c faults.Call) error {
			if c.Name == call && store.Within(c.Object, a.folder("")) {
				return fmt.Errorf("%s: %w", c.Object, store.ErrDenied)
			}
			return nil
		}).Apply(ctx, a.declare())
		wantRefusal(t, err, evolution.AccessDenied, says)
		unharmed()
	}
}

func TestABackupThatComesOfAgeAfterTheRefreshWaitsForTheNextOne(t *testing.T) {
	t.Parallel()
	a := newAging(inMemory(t), agingFormats[0])
	first := a.become("id int, b string, c string")
	a.elapsed = day
	second := a.become("id int, c string")
	prior := a.declare()
	saved := must(a.process(nil).Refresh(ctx, prior, nil)).State
	if status := must(a.process(nil).Refresh(ctx, prior, saved)); status.State != nil || !status.InSync {
		t.Fatal("a refresh at which nothing is due changes the state")
	}
	a.elapsed = 30*day + time.Hour
	status := must(a.process(nil).Refresh(ctx, prior, saved))
	if status.InSync {
		t.Error("the table is in sync")
	}
	s := a.declare(describe("Orders"))
	var proposal engine.Proposal
	for range 2 {
		proposal = must(a.process(a.readOnly).PlanUpdate(ctx, engine.Update{Spec: s, Prior: prior, Saved: status.State}))
		wantSame(t, "the plan", evolution.Lines(proposal.Changes), []string{"update description", "expire " + first})
		a.elapsed += 5 * day
	}
	must(a.process(nil).ApplyUpdate(ctx, s, s.ID, proposal.State))
	a.wantExpiring(s, second)
}
