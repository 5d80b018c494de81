// Command demo takes a small local table through real plans and applies, shows the rows after each, and fails if any
// result is not the expected one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/demo/story"
	"terraform.local/sneeze/internal/testkit/tfcli"
)

const providerBlock = `
provider "sneeze" {
  local_catalog = "./lake/catalog"
}
`

func main() {
	program := flag.String("terraform", "terraform", "the terraform or tofu program")
	provider := flag.String("provider", "bin/terraform-provider-sneeze", "the built provider")
	keep := flag.Bool("keep", false, "leave the demo's folder in place, to look around in it")
	flag.Parse()
	if err := run(*program, *provider, *keep); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(program, provider string, keep bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var d demo
	if d.Program, err = locate(program); err != nil {
		return err
	}
	if d.Dir, err = os.MkdirTemp("", "sneeze-demo-"); err != nil {
		return err
	}
	if keep {
		defer fmt.Println("The configuration, state and lake are in", d.Dir)
	} else {
		defer func() { err = errors.Join(err, os.RemoveAll(d.Dir)) }()
	}
	if err := d.prepare(ctx, provider); err != nil {
		return err
	}
	steps := append(slices.Clone(story.Steps), story.Conversion())
	for i, step := range steps {
		fmt.Printf("\n==== %d of %d. %s ====\n\n", i+1, len(steps), step.Title)
		if err := d.play(ctx, step); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

// locate gives an absolute path, since the program runs in another folder.
func locate(program string) (string, error) {
	found, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(found)
}

type demo struct{ tfcli.Workspace }

func (d demo) prepare(ctx context.Context, provider string) error {
	files, err := story.Files()
	for name, data := range files {
		err = errors.Join(err, d.Write("lake/orders/"+name, data))
	}
	if err = errors.Join(err, d.Write("provider.tf", []byte(tfcli.Requirements+providerBlock))); err != nil {
		return err
	}
	fmt.Printf("Wrote %d Parquet files under lake/orders. The catalog is a folder, so nothing here touches AWS.\n", len(files))
	return d.Install(ctx, provider)
}

func (d demo) play(ctx context.Context, step story.Step) error {
	config := step.Config("./lake")
	fmt.Print(config)
	if err := d.Write("main.tf", []byte(config)); err != nil {
		return err
	}
	do := d.apply
	if step.Refusal != "" {
		do = d.beRefused
	} else if step.Format != "" {
		do = d.convert
	}
	if err := do(ctx, step); err != nil {
		return err
	}
	if err := d.showRows(step); err != nil || !step.Destructive {
		return err
	}
	return d.checkDropped()
}

func (d demo) apply(ctx context.Context, step story.Step) error {
	if _, err := d.show(ctx, 0, "plan", "-out=tfplan"); err != nil {
		return err
	}
	planned, err := d.Show(ctx, "tfplan")
	if err != nil {
		return err
	}
	if got := planned["sneeze_table.orders"].After; !slices.Equal(got.Changes, step.Changes) || got.Destructive != step.Destructive {
		return fmt.Errorf("the plan has %q, destructive %t; expected %q, %t", got.Changes, got.Destructive, step.Changes, step.Destructive)
	}
	if _, err := d.show(ctx, 0, "apply", "-compact-warnings", "tfplan"); err != nil {
		return err
	}
	again, err := d.Run(ctx, "plan", "-detailed-exitcode")
	if err == nil && again.Exit != 0 {
		return fmt.Errorf("a second plan is not empty:\n%s", again.Output)
	}
	fmt.Println("\nA second plan is empty.")
	return err
}

func (d demo) beRefused(ctx context.Context, step story.Step) error {
	before, err := d.contents("lake")
	if err != nil {
		return err
	}
	result, err := d.show(ctx, 1, "apply", "-auto-approve")
	if err != nil {
		return err
	}
	after, err := d.contents("lake")
	switch {
	case err != nil:
		return err
	case !result.Says(step.Refusal):
		return fmt.Errorf("the refusal is not %s", step.Refusal)
	case !maps.Equal(before, after):
		return errors.New("the refused apply changed the lake")
	}
	fmt.Println("\nEvery byte of the catalog and the files is as it was.")
	return nil
}

// show runs a command for the reader to see, and fails unless it exits as expected.
func (d demo) show(ctx context.Context, exit int, subcommand string, args ...string) (tfcli.Result, error) {
	fmt.Printf("\n$ %s %s %s\n", filepath.Base(d.Program), subcommand, strings.Join(args, " "))
	result, err := d.Run(ctx, subcommand, args...)
	fmt.Println(strings.TrimSpace(result.Output))
	if err == nil && result.Exit != exit {
		err = fmt.Errorf("%s exited with %d, not %d", subcommand, result.Exit, exit)
	}
	return result, err
}
