package main

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/testkit/athenafake"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestTheProviderDoesNotLinkAthena(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "../..").Output()
	check(t, err)
	if text := string(packages); strings.Contains(text, "service/athena") || !strings.Contains(text, "service/glue") {
		t.Error("the provider should link Glue's SDK, and not Athena's")
	}
}

func TestNothingIsMadeWithoutConsentAndAPlace(t *testing.T) {
	a := newAccount(t, "sales")
	a.serve(t, noRows)
	for _, c := range []struct{ args, typed, want string }{
		{"", "yes\n", "WORKGROUP=name or RESULTS="},
		{"-workgroup analysts -database=", "yes\n", "DATABASE=name"},
		{"-workgroup analysts -location /tmp/lake", "yes\n", "LOCATION: write it as s3://"},
		{"-results s3://lake/a/../b", "yes\n", "RESULTS: write it as s3://"},
		{"-workgroup analysts -grace 0s", "yes\n", "GRACE"},
		{"-workgroup analysts", "", "not started"},
		{"-workgroup analysts", "no\n", "not started"},
		{"-workgroup analysts -database missing", "yes\n", "no such database"},
		{"-workgroup missing -location lake", " Yes\r\n", "workgroup missing is not found"},
		{"-workgroup analysts -location lake/try/sneeze-trial-other/parquet", "yes\n", "outside every table"},
	} {
		var out strings.Builder
		wantError(t, command(t.Context(), a.args(strings.Fields(c.args)...), strings.NewReader(c.typed), &out), c.want)
		if c.want == "not started" {
			wantLine(t, &out, ` sales\.sneeze_trial_\w{16}_delta`)
			wantLine(t, &out, ` s3://lake/try/sneeze-trial-\w{16}/`)
			wantLine(t, &out, `It takes about 3 minutes\..*`)
		}
	}
	for _, call := range a.s3.Calls()[3:] { // After the neighbours'.
		if call.Writes {
			t.Errorf("%s of %s", call.Operation, call.URL())
		}
	}
	a.wantUnchanged(t)
}

func TestANameOrPrefixInUseIsLeftAlone(t *testing.T) {
	a := newAccount(t, "sales")
	a.serve(t, noRows)
	named, _ := a.newTrial(t, "-workgroup", athenafake.Workgroup)
	a.createTable(named.tables[0].id.Name, "s3://lake/elsewhere")
	placed, _ := a.newTrial(t, "-workgroup", athenafake.Workgroup)
	a.put(placed.prefixes[0] + "/theirs")
	a.put(named.prefixes[0] + "-more/theirs")
	a.original = a.contents()

	wantError(t, named.run(t.Context()), "nothing was made", "exists")
	wantError(t, placed.run(t.Context()), "nothing was made", "is not empty")
	wantError(t, named.cleanUp(t.Context()), named.tables[0].id.Name, "someone else's")
	a.wantUnchanged(t)
}

func TestAfterAnErrorWhatCannotBeRemovedIsNamed(t *testing.T) {
	check(t, buildProvider())
	a := newAccount(t, "sales")
	a.serve(t, func(_, sql string) ([][]any, error) {
		if strings.HasPrefix(sql, "INSERT") {
			return nil, errors.New("no inserts today")
		}
		return nil, nil
	})
	trial, _ := a.newTrial(t, "-workgroup", athenafake.Workgroup)
	keptTable, keptFile := trial.tables[0].id, trial.tables[1].location+"/part-1.parquet"
	a.glue.SetFault(func(c gluefake.Call) gluefake.Fault {
		if c.Operation == "DeleteTable" && c.Table == keptTable.String() {
			return gluefake.Deny
		}
		return gluefake.None
	})
	a.s3.SetFault(func(c s3fake.Call) s3fake.Fault {
		if c.Operation == "DeleteObject" && (c.URL() == keptFile || c.Bucket == "results") {
			return s3fake.Deny
		}
		return s3fake.None
	})
	wantError(t, trial.run(t.Context()), "no inserts today", "may be left", "the table "+keptTable.String(),
		"files under "+trial.prefixes[0], "among others in "+athenafake.WorkgroupResults)
	for name := range a.contents() {
		kept := name == keptTable.Name || name == keptFile || strings.HasPrefix(name, athenafake.WorkgroupResults)
		if !kept && a.original[name] == "" {
			t.Errorf("%s is left too", name)
		}
	}
}

func TestAnInterruptRemovesWhatWasMade(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send an interrupt")
	}
	check(t, buildProvider())
	const database = `it's "${var.x}"; --`
	a := newAccount(t, database)
	a.serve(t, func(in, sql string) ([][]any, error) {
		if in != database || strings.Contains(sql, "var.x") {
			t.Errorf("%q ran in the database %q", sql, in)
		}
		return nil, nil
	})
	var out strings.Builder
	cmd := exec.Command(os.Args[0], a.args("-results", "results/mine", "-confirm", "yes")...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	cmd.Stdout, cmd.Stderr = &out, &out
	check(t, cmd.Start())
	interrupt := sync.OnceValue(func() error { return cmd.Process.Signal(os.Interrupt) })
	a.s3.SetFault(func(c s3fake.Call) s3fake.Fault {
		if c.Writes && strings.HasSuffix(c.Key, ".staged") {
			if err := interrupt(); err != nil {
				t.Error(err)
			}
		}
		return s3fake.None
	})
	wantError(t, cmd.Wait(), "exit status 1")
	wantLine(t, &out, "trial: interrupted")
	wantLine(t, &out, `add, parquet .* (NOT SHOWN|BROKEN)`)
	wantLine(t, &out, `All is removed\..*`)
	a.wantUnchanged(t)
}
