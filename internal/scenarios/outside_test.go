package scenarios

import (
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// watched is a table that has been applied, with the state that Terraform would keep of it.
type watched struct {
	lake
	format format
	config table.Spec
	saved  *engine.State
}

func watch(t *testing.T, f format, settings ...setting) *watched {
	c := change{from: "id int, note string", rows: `[[1, "one"], [2, "two"]]`}
	w := &watched{lake: f.open(t), format: f}
	w.config = w.spec(c.from, "", append(settings, noBackup)...)
	f.configure(w.lake, &w.config)
	f.seed(w.lake, w.config, c)
	w.readBack()
	return w
}

func (w *watched) readBack() {
	w.saved = must(w.format.process(w.lake, w.readOnly).ReadBack(ctx, w.config, w.saved)).State
}

// nightly refreshes and plans in one process, which may not write.
func (w *watched) nightly() (engine.Status, engine.Proposal, error) {
	process := w.format.process(w.lake, w.readOnly)
	status := must(process.Refresh(ctx, w.config, w.saved))
	saved := w.saved
	if status.State != nil {
		saved = status.State
	}
	proposal, err := process.PlanUpdate(ctx, engine.Update{Spec: w.config, Prior: w.config, Saved: saved})
	return status, proposal, err
}

func (w *watched) carryOut(proposal engine.Proposal) error {
	_, err := w.format.process(w.lake, nil).ApplyUpdate(ctx, w.config, w.ID, proposal.State)
	return err
}

func (w *watched) retypeInCatalog(name, spelling string) {
	w.edit(func(e *catalog.Table) { e.Storage.Columns[table.Fields(e.Storage.Columns).Index(name)].Type = spelling })
}

func inEveryFormat(t *testing.T, test func(*testing.T, format)) {
	t.Parallel()
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

func TestATypeThatWasEditedInTheCatalogIsPutBackThere(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, f format) {
		w := watch(t, f)
		if catalog.IsREST(w.Catalog) {
			t.Skip("a REST catalog has no columns beside the table's own schema")
		}
		for _, spelling := range []string{"bigint", "string", "array<int>"} {
			w.retypeInCatalog("id", spelling)
			unchanged := w.keeps(w.Location())
			status, proposal, err := w.nightly()
			w.Must(err)
			if w.config.Format == table.Iceberg { // No engine reads the entry's columns.
				wantSame(t, "the plan", evolution.Lines(proposal.Changes), nil)
				continue
			}
			line := "resume catalog-entry"
			if w.config.Format == table.Parquet {
				line = "retype id: " + spelling + " -> int"
			}
			wantSame(t, "the plan", evolution.Lines(proposal.Changes)[:1], []string{line})
			wantSaid(t, strings.Join(proposal.Notes, "\n"), "changed outside Terraform")
			if status.InSync || proposal.Destructive() {
				t.Errorf("in sync: %t, destructive: %t", status.InSync, proposal.Destructive())
			}
			w.Must(w.carryOut(proposal))
			unchanged()
			wantRows(t, "the table", f.read(w.lake), `[[1, "one"], [2, "two"]]`)
			f.wantNoPlan(w.lake, w.config)
			w.readBack()
		}
	})
}

func TestAnEditThatAFileHasFollowedStillNeedsABackup(t *testing.T) {
	t.Parallel()
	w := watch(t, formats[0])
	w.retypeInCatalog("id", "bigint")
	_, harmless, err := w.nightly()
	w.Must(err)
	w.Put(w.url("wide.parquet"), "id bigint, note string", `[[3, "three"]]`)
	unchanged := w.keeps(w.Location())
	wantRefusal(t, w.carryOut(harmless), evolution.StalePlan)
	unchanged()
	_, _, err = w.nightly()
	wantRefusal(t, err, evolution.BackupRequired, "narrow id", "changed outside Terraform", "id became bigint")
}

func TestAVarcharThatACrawlerMadeAStringIsPutBackIfItsValuesFit(t *testing.T) {
	t.Parallel()
	w := watch(t, formats[0], func(s *table.Spec) { s.Columns[1].Type = must(schema.Parse("varchar(3)")) })
	w.retypeInCatalog("note", "string")
	unchanged := w.keeps(w.Location())
	_, proposal, err := w.nightly()
	w.Must(err)
	wantSame(t, "the plan", evolution.Lines(proposal.Changes), []string{"retype note: string -> varchar(3)"})
	w.Must(w.carryOut(proposal))
	unchanged()
	w.retypeInCatalog("note", "string")
	w.Put(w.url("long.parquet"), "id int, note string", `[[3, "three"]]`)
	if _, _, err = w.nightly(); !table.IsRefusal(err) {
		t.Fatalf("text that is too long gave %v", err)
	}
}

func TestFilesThatDisappearAreReported(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, f format) {
		w := watch(t, f)
		if status, _, _ := w.nightly(); status.FileLoss != "" || !status.InSync {
			t.Fatalf("a healthy table has the loss %q", status.FileLoss)
		}
		for _, o := range must(w.Store.List(ctx, w.Location())) {
			if strings.HasSuffix(o.URL, ".parquet") {
				w.Must(w.Store.Delete(ctx, o))
			}
		}
		status, _, err := w.nightly()
		if status.InSync {
			t.Error("the table is in sync")
		}
		if err == nil {
			wantSaid(t, status.FileLoss, w.Location(), "No apply brings the rows back")
		} else {
			wantRefusal(t, err, evolution.UnreadableFile, store.Base(w.Location()))
		}
	})
}

func TestAnUndeclaredColumnIsDriftOnRequest(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, f format) {
		w := watch(t, f)
		w.config.Columns = w.config.Columns[:1]
		wantInSync := func(want bool) engine.Proposal {
			t.Helper()
			status, proposal, err := w.nightly()
			if w.Must(err); status.InSync != want {
				t.Errorf("in sync is %t", status.InSync)
			}
			return proposal
		}
		wantSame(t, "the columns to declare", wantInSync(true).Declarations(w.config.Spec).Names(), []string{"note"})
		w.config.Policy.OnUndeclaredColumn = evolution.ReportColumn
		wantInSync(false)
		w.config.Policy.Protect = []string{"no*"}
		wantInSync(true)
	})
}

func TestAMisspeltDropIsPointedOut(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, f format) {
		w := watch(t, f)
		notes := func(s table.Spec) string {
			plan, _, err := f.process(w.lake, w.readOnly).Plan(ctx, s)
			w.Must(err)
			return strings.Join(plan.Notes, "\n")
		}
		s := w.spec("id int", "", drop("ntoe", "unheard_of"))
		f.configure(w.lake, &s)
		wantSaid(t, notes(s), "names ntoe", "Did you mean note?", "names unheard_of")
		s.Policy.Drop = paths([]string{"note"})
		must(f.process(w.lake, nil).Apply(ctx, s))
		if said := notes(s); said != "" {
			t.Errorf("after the drop, the plan says: %s", said)
		}
	})
}
