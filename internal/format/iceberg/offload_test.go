package iceberg

import (
	"context"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

func sparkWorld(t *testing.T, columns string) (*world, *sparkkit.Local, evolution.Plan) {
	w := newWorld(t, "id bigint, amount decimal(10,3)", `[[1, "1.5"]]`, `[[2, "2.5"]]`)
	w.spec.Columns = cols(columns)
	if w.spec.Columns.Index("p") >= 0 {
		w.spec.Fill = fill("p", "7")
	}
	p, _, err := w.plan()
	w.check(err)
	return w, sparkkit.NewLocal(t, w.store), p
}

func (w *world) onSpark(spark *sparkkit.Local, hooks ...faults.Hook) engine.Engine {
	tables := w.tables(hooks...)
	tables.Spark = spark.Cluster()
	return tables
}

func (w *world) wantOneRunAndNoTrace(spark *sparkkit.Local) {
	w.t.Helper()
	if left := w.files(rewrite.Folder(w.spec)); len(left) > 0 || spark.Started() != 1 {
		w.t.Fatalf("%d runs left %q", spark.Started(), left)
	}
	w.wantNoOrphans()
}

func TestSparkRewritesAndAnInterruptedApplyStartsNoSecondJob(t *testing.T) {
	w, spark, p := sparkWorld(t, "id bigint, amount decimal(28,6)")
	w.spec.Policy.MaxRewriteBytes = 0
	w.wantRefused(evolution.RewriteTooLarge, "add a spark block")
	notes := must(w.onSpark(spark).CheckUpdate(t.Context(), w.spec, p)).Notes
	if !slices.ContainsFunc(notes, func(n string) bool { return strings.Contains(n, "runs on a test's Spark") }) {
		t.Fatalf("the plan says %q", notes)
	}

	interrupted, release := spark.Hold(t.Context())
	if _, err := w.onSpark(spark).Update(interrupted, w.spec, p); err == nil {
		t.Fatal("the apply was not interrupted")
	}
	w.wantRows(`[[1, "1.500"], [2, "2.500"]]`)
	tables := w.onSpark(spark, func(c faults.Call) error {
		if c.Name == "Write" && strings.HasSuffix(c.Object, ".parquet") {
			t.Errorf("the provider writes %s itself", c.Object)
		}
		return nil
	})
	tables.Log = release
	must(tables.Update(t.Context(), w.spec, p))
	w.wantRows(`[[1, "1.500000"], [2, "2.500000"]]`)
	w.wantPlan()
	w.wantOneRunAndNoTrace(spark)
}

func TestRowsAppendedDuringTheJobAreTakenIn(t *testing.T) {
	w, spark, p := sparkWorld(t, "id bigint, amount decimal(10,3), p int")
	spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		w.append(`[[3, "3.5"]]`)
		return sparkkit.Once(ctx, job)
	}
	tables := w.onSpark(spark)
	tables.Spark.AboveBytes = w.contents().data()[0].DataFile().FileSizeBytes() * 3 / 2
	must(tables.Update(t.Context(), w.spec, p))
	w.wantRows(`[[1, "1.500", 7], [2, "2.500", 7], [3, "3.500", 7]]`)
	w.wantOneRunAndNoTrace(spark)
}

func TestABadValueOnSparkGivesTheRunnersDiagnostic(t *testing.T) {
	w, spark, p := sparkWorld(t, "id bigint, amount decimal(4,1)")
	w.append(`[[3, "3.5"], [4, "7654.321"]]`)
	_, want := w.tables().Update(t.Context(), w.spec, p)
	_, got := w.onSpark(spark).Update(t.Context(), w.spec, p)
	if w.wantRefusal(got, evolution.ValueDoesNotFit, "amount does not convert"); got.Error() != want.Error() {
		t.Fatalf("got %v, want %v", got, want)
	}
	w.wantRows(`[[1, "1.500"], [2, "2.500"], [3, "3.500"], [4, "7654.321"]]`)
	w.wantOneRunAndNoTrace(spark)
}
