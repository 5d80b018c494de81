package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform.local/sneeze/internal/provider"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/tfcli"
)

const providerCommand = "provider"

// launcher is installed as the provider, so that the provider's memory is measured apart from Terraform's.
const launcher = "#!/bin/sh\nexec \"$BENCH_PEAK\" \"$BENCH_PEAKS\" \"$BENCH_PROVIDER\" " + providerCommand + "\n"

// runProvider takes the built provider's place under -profile.
func runProvider(ctx context.Context, _ []string) error {
	return provider.Serve(ctx, "dev", providerserver.ServeOpts{})
}

// workspace is a Terraform configuration that uses a fresh build of the provider.
type workspace struct {
	tfcli.Workspace
	peaks, settings string
}

// workspace takes the body of the provider block.
func (b *bench) workspace(ctx context.Context, settings string) (*workspace, error) {
	const module = "terraform.local/sneeze"
	built, script := filepath.Join(b.dir, "sneeze"), filepath.Join(b.dir, "terraform-provider-sneeze")
	_, err := output(exec.CommandContext(ctx, "go", "build", "-o", b.dir, module, module+"/bench/peak"))
	if err == nil && os.Getenv(profileVariable) != "" {
		built, err = os.Executable()
	}
	if err != nil {
		return nil, err
	}
	w := &workspace{settings: tfcli.Requirements + "provider \"sneeze\" {\n" + settings + "\n}\n"}
	if w.Program, err = tfcli.Find(); err != nil {
		return nil, err
	}
	if w.Dir, err = os.MkdirTemp(b.dir, "workspace"); err != nil {
		return nil, err
	}
	w.peaks = filepath.Join(w.Dir, "peaks")
	w.Env = []string{"BENCH_PEAK=" + filepath.Join(b.dir, "peak"), "BENCH_PEAKS=" + w.peaks, "BENCH_PROVIDER=" + built}
	w.Env = append(w.Env, profileVariable+"="+os.Getenv(profileVariable))
	if err := os.WriteFile(script, []byte(launcher), 0o700); err != nil {
		return nil, err
	}
	if err := w.configure(""); err != nil {
		return nil, err
	}
	return w, w.Install(ctx, script)
}

func (w *workspace) configure(resources string) error {
	return w.Write("main.tf", []byte(w.settings+resources))
}

// time runs a command that must exit with the given status. The memory is the provider's.
func (w *workspace) time(ctx context.Context, exit int, subcommand string, args ...string) (c cost, err error) {
	if err := os.WriteFile(w.peaks, nil, 0o600); err != nil {
		return c, err
	}
	start := time.Now()
	result, err := w.Run(ctx, subcommand, args...)
	if c.seconds = time.Since(start).Seconds(); err != nil || result.Exit != exit {
		return c, fmt.Errorf("%s exited with %d: %w\n%s", subcommand, result.Exit, err, result.Output)
	}
	peaks, err := os.ReadFile(w.peaks)
	for _, text := range strings.Fields(string(peaks)) {
		peak, _ := strconv.ParseInt(text, 10, 64)
		c.peakMiB = max(c.peakMiB, inMiB(peak))
	}
	return c, err
}

func (w *workspace) apply(ctx context.Context, resources string) (cost, error) {
	if err := w.configure(resources); err != nil {
		return cost{}, err
	}
	return w.time(ctx, 0, "apply", "-auto-approve")
}

// resource declares a table of the database "bench".
func resource(name, location string, columns schema.Fields, more string) string {
	var list strings.Builder
	for _, c := range columns {
		fmt.Fprintf(&list, "{ name = %q, type = %q },\n", c.Name, c.Type)
	}
	return fmt.Sprintf("resource \"sneeze_table\" %[1]q {\ndatabase = \"bench\"\nname = %[1]q\nlocation = %q\ncolumns = [\n%s]\n%s\n}\n",
		name, location, &list, more)
}

// changed declares a table after one of the changes. Its backup goes beside it.
func changed(change, name, location string, fields schema.Fields) string {
	var columns schema.Fields
	for _, step := range recipeFor(change, fields) {
		if step.Source != schema.New && step.Cast == nil {
			step.Type = fields[step.Source].Type
		}
		columns = append(columns, schema.Field{Name: step.Name, Type: step.Type})
	}
	more := map[string]string{
		add:    `fill { columns = { priority = "1" } }`,
		rename: "rename {\nfrom = \"city\"\nto = \"town\"\n}",
		drop:   fmt.Sprintf("backup { location = %q }", location+"-backups"),
	}
	return resource(name, location, columns, more[change]+"\nevolution {\nauto_shrink = true\nreader_grace = \"0s\"\n}")
}
