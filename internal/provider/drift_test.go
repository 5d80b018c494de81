package provider_test

import (
	"slices"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// settled is a workspace whose table has two days of files, and matches its configuration.
func settled(l *lake, more ...string) *workspace {
	w := l.workspace()
	w.put("orders/dt=1/a", "id bigint, note string", `[[1, "one"]]`)
	w.put("orders/dt=2/a", "id bigint, note string", `[[2, "two"]]`)
	w.apply(orders("id bigint; note string", append(more, byDay)...))
	return w
}

func (w *workspace) addMistypedFile() { w.put("orders/dt=2/b", "id bigint, note bigint", "[[3, 3]]") }

func TestDriftIsShownAndMended(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name    string
		drift   func(*workspace)
		changes []string
		says    []string
		mended  func(*workspace)
		written []string // The files that apply may replace.
	}{
		{
			name: "the catalog is edited",
			drift: func(w *workspace) {
				w.edit(func(e *catalog.Table) {
					e.Description, e.Parameters["team"], e.Storage.Columns[0].Type = "Theirs", "ops", "int"
				})
			},
			changes: []string{"widen id: int -> bigint", "update description", "update parameter team", "repair partition columns"},
			says:    []string{`"Theirs" -> "Ours"`, `"ops" -> "sales"`, `"int" -> "bigint"`},
			mended:  func(w *workspace) { w.wantColumns("id bigint; note string") },
		},
		{
			name:    "the table is deleted",
			drift:   func(w *workspace) { check(w.t, w.catalog.DeleteTable(w.t.Context(), id("orders"))) },
			changes: []string{"create sales.orders", "add id: bigint", "add note: string"},
			mended:  func(w *workspace) { equal(w.t, "partitions", len(w.partitions()), 2) },
		},
		{
			name: "partitions have an old type",
			drift: func(w *workspace) {
				partitions := w.partitions()
				partitions[1].Storage.Columns = []catalog.Column{{Name: "id", Type: "int"}, {Name: "note", Type: "string"}}
				check(w.t, w.catalog.UpdatePartitions(w.t.Context(), id("orders"), partitions))
			},
			changes: []string{"repair partition columns"},
			mended:  func(w *workspace) { equal(w.t, "its type", w.partitions()[1].Storage.Columns[0].Type, "bigint") },
		},
		{
			name:    "one file has another type",
			drift:   (*workspace).addMistypedFile,
			changes: []string{"repair note: widen bigint -> string"},
			says:    []string{"ROOT/orders/dt=2/b", "Rewrites 1 of 3 files"},
			mended:  func(w *workspace) { w.wantFile("orders/dt=2/b", "id bigint, note string", `[[3, "3"]]`) },
			written: []string{"s3://lake/orders/dt=2/b"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			w := settled(glueLake(t), `description = "Ours"`, `parameters = { team = "sales" }`, evolve())
			tc.drift(w)
			before := w.list("orders")
			w.plan(2, "-refresh-only")
			w.wantChanges(tc.changes...).says(tc.says...)
			w.applySaved()
			tc.mended(w)
			after := w.list("orders")
			equal(t, "files", len(after), len(before))
			for i, o := range after {
				equal(t, o.URL+" was replaced", o.Version != before[i].Version, slices.Contains(tc.written, o.URL))
			}
		})
	}
}

func TestLateFilesAreDriftAsTheSettingsSay(t *testing.T) {
	t.Parallel()
	settings := []string{byDay, "rename {\nfrom = \"remark\"\nto = \"note\"\n}", evolve(`drop = ["email"]`, `backfill = "always"`)}
	w := settled(localLake(t), settings[1:]...)
	w.put("orders/dt=2/b", "remark string, email string", `[["three", "cy@example.com"]]`)
	w.plan(2, "-refresh-only")
	w.plan(1).says("backup_required")
	w.write(orders("id bigint; note string", append(settings, backup)...))
	w.wantChanges("repair email: drop", "repair id: add", "repair note: rename remark -> note").says("First backs up 1 file")
	w.applySaved().says("Backed up sales.orders", "ROOT/backups/sales.orders/2")
	w.wantFile("orders/dt=2/b", "id bigint, note string", `[[null, "three"]]`)
}

func TestAnotherToolsColumnIsRetained(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	w.apply(orders("id bigint"))
	w.edit(func(e *catalog.Table) {
		e.Storage.Columns = append(e.Storage.Columns, catalog.Column{Name: "theirs", Type: "int"})
	})
	w.plan(0).says("Retained, though not in columns: theirs")
}

func TestHealthyNewDataIsNoDrift(t *testing.T) {
	onBoth(t, func(_ *testing.T, l *lake) {
		w := settled(l)
		w.put("orders/dt=3/a", "id bigint, note string", `[[3, "three"]]`)
		w.addPartition("3")
		w.put("orders/dt=0/unregistered", "id bigint", "[[0]]")
		w.edit(func(e *catalog.Table) { e.Parameters["UPDATED_BY_CRAWLER"], e.Description = "nightly", "Crawled" })
		w.plan(0).omits("Warning")
		w.plan(0, "-refresh-only")
	})
}

func TestOnFileDrift(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t), evolve(`on_file_drift = "warn"`))
	w.addMistypedFile()
	w.plan(0).says("Notes on sales.orders", "ROOT/orders/dt=2/b")
	w.plan(0, "-refresh-only")

	w.unwritten(func() { w.apply(orders("id bigint; note string", byDay, evolve(`on_file_drift = "ignore"`))) })
	w.s3.ResetCalls()
	w.plan(0).says("Files were not checked for drift")
	for _, call := range w.s3.Calls() {
		if call.Key != "orders/_sneeze/" {
			t.Errorf("with ignore, the plan made the call %v", call)
		}
	}
}

func TestUnreadableFilesDoNotFailARefresh(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	w.putBytes("orders/dt=1/stray.csv", []byte("id,note\n1,one\n"))
	w.plan(2, "-refresh-only").says("true -> false")
	w.plan(1).says("unreadable_file", "stray.csv")

	w.denyS3(func(s3fake.Call) bool { return true })
	w.plan(2, "-refresh-only")
	w.plan(1).says("access_denied", `on_file_drift = "ignore"`)
	w.apply(orders("id bigint; note string", byDay, evolve(`on_file_drift = "ignore"`)))
	w.plan(0)
}

func TestRefreshSkipsFootersThatApplySaw(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	w.s3.ResetCalls()
	w.plan(0)
	operations := map[string]bool{}
	for _, call := range w.s3.Calls() {
		operations[call.Operation] = true
	}
	equal(t, "the calls to S3", operations, map[string]bool{"ListObjectsV2": true})
}

// A refresh saves none of these, since they are no drift.
func TestNewSettingsSeeWhatWasHealthy(t *testing.T) {
	t.Parallel()
	w := settled(glueLake(t))
	w.put("orders/dt=3/a", "id bigint, rank string", `[[3, "7"]]`)
	w.edit(func(e *catalog.Table) { e.Parameters["team"], e.Description = "sales", "Crawled" })
	w.plan(0, "-refresh-only")
	w.plan(0).says("In files but not in the catalog, and kept: rank")
	w.write(orders("id bigint; note string; rank int", byDay, backup, evolve(),
		`description = ""`, `parameters = { team = "sales" }`, `partition_discovery = "always"`))
	w.wantChanges("add rank: int", "update description", "repair unregistered partitions", "repair rank: narrow string -> int")
	w.applySaved()
	w.wantFile("orders/dt=3/a", "id bigint, rank int", "[[3, 7]]")
}

func TestLeavingIgnoreShowsTheRepairs(t *testing.T) {
	t.Parallel()
	w := settled(localLake(t), evolve(`on_file_drift = "ignore"`))
	w.addMistypedFile()
	w.write(orders("id bigint; note string", byDay, evolve())).wantChanges("repair note: widen bigint -> string")
	w.applySaved()
}
