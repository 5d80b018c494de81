package delta_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

func (l lake) withSpark() *sparkkit.Local {
	l.apply(l.spec("id bigint, amount decimal(10,3)"))
	l.insert(`[[1, "1.5"]]`)
	l.insert(`[[2, "2.5"]]`)
	return sparkkit.NewLocal(l.T, l.Store)
}

func (l lake) onSpark(spark *sparkkit.Local, hook faults.Hook) lakekit.Process {
	p := l.process(hook)
	p.Spark = spark.Cluster()
	return p
}

func (l lake) wantNoSparkFiles(s table.Spec) {
	l.T.Helper()
	if left, err := l.Store.List(ctx, rewrite.Folder(s)); len(left) > 0 || err != nil {
		l.T.Fatalf("left behind: %v (%v)", left, err)
	}
}

func TestSparkRewritesAndAnInterruptedApplyStartsNoSecondJob(t *testing.T) {
	eachMapping(t, func(t *testing.T, l lake) {
		spark, to := l.withSpark(), l.spec("id bigint, amount decimal(28,6), note string", fill("note", "old"))
		to.Policy.MaxRewriteBytes = 0
		l.wantRefused(to, evolution.RewriteTooLarge, "add a spark block")
		_, estimate, err := l.onSpark(spark, nil).Plan(ctx, to)
		if l.Must(err); !slices.ContainsFunc(estimate.Notes, func(n string) bool { return strings.Contains(n, "runs on a test's Spark") }) {
			t.Fatalf("the plan says %q", estimate.Notes)
		}

		interrupted, release := spark.Hold(ctx)
		if _, err := l.onSpark(spark, nil).Apply(interrupted, to); err == nil {
			t.Fatal("the apply was not interrupted")
		}
		l.wantRows(`[1,"1.500"]`, `[2,"2.500"]`)
		p := l.onSpark(spark, func(c faults.Call) error {
			if c.Name == "Write" && strings.HasSuffix(c.Object, ".parquet") {
				t.Errorf("the provider writes %s itself", c.Object)
			}
			return nil
		})
		p.Log = release
		_, err = p.Apply(ctx, to)
		l.Must(err)
		l.wantRows(`[1,"1.500000","old"]`, `[2,"2.500000","old"]`)
		l.want("runs", spark.Started(), 1)
		l.wantSettled(to)
		l.wantNoSparkFiles(to)
	})
}

func TestRowsAppendedDuringTheJobAreTakenIn(t *testing.T) {
	l := newLake(t)
	spark, to := l.withSpark(), l.spec("id bigint, amount decimal(28,6)")
	spark.Script = func(ctx context.Context, job sparkkit.Job) error {
		l.insert(`[[3, "3.5"]]`)
		return sparkkit.Once(ctx, job)
	}
	p := l.onSpark(spark, nil)
	p.Spark.AboveBytes = l.log().Files()[0].Size * 3 / 2
	_, err := p.Apply(ctx, to)
	l.Must(err)
	l.wantRows(`[1,"1.500000"]`, `[2,"2.500000"]`, `[3,"3.500000"]`)
	l.want("runs", spark.Started(), 1)
	l.wantNoSparkFiles(to)
}

func TestABadValueOnSparkGivesTheRunnersDiagnostic(t *testing.T) {
	eachMapping(t, func(t *testing.T, l lake) {
		spark, to := l.withSpark(), l.spec("id bigint, amount decimal(4,1)")
		plan, _, err := l.process(nil).Plan(ctx, to)
		l.Must(err)
		l.insert(`[[3, "3.5"], [4, "7654.321"]]`)
		was := l.State()
		_, want := l.process(nil).Update(ctx, to, plan)
		_, got := l.onSpark(spark, nil).Update(ctx, to, plan)
		l.wantRefusal(got, evolution.ValueDoesNotFit, "amount does not convert")
		l.want("the diagnostic", got.Error(), want.Error())
		l.want("runs", spark.Started(), 1)
		l.want("the lake", l.State(), was)
	})
}
