// Package tfcli runs terraform or tofu in a folder, as a person would, for tests, the demo and the trial.
// It reaches no registry.
package tfcli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/testkit/tools"
)

// Requirements is the block that names the provider as Install places it.
const Requirements = `terraform {
  required_providers {
    sneeze = { source = "terraform.local/sneeze/sneeze" }
  }
}
`

// Find returns the program that TF_ACC_TERRAFORM_PATH names, or else terraform or tofu from PATH.
func Find() (string, error) {
	if named := os.Getenv("TF_ACC_TERRAFORM_PATH"); named != "" {
		return exec.LookPath(named)
	}
	for _, name := range []string{"terraform", "tofu"} {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", errors.New("neither terraform nor tofu is on PATH: install one, or use make test, which builds OpenTofu")
}

// Workspace is one folder of configuration, with its state.
type Workspace struct {
	Program, Dir string
	// Env is added to tools.Env, from which every TF_ setting is removed.
	Env []string
	// Adjust, if set, may change each command before it starts.
	Adjust func(*exec.Cmd)
}

// Result is what one command printed, on both streams, and its exit status.
type Result struct {
	Output string
	Exit   int
}

// Says reports whether the output holds a text, however the lines of either are wrapped.
func (r Result) Says(text string) bool {
	flat := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	return strings.Contains(flat(r.Output), flat(text))
}

// Write puts a file in the workspace, at a path with forward slashes.
func (w Workspace) Write(name string, content []byte) error {
	path := filepath.Join(w.Dir, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// Run runs a subcommand without colour or prompts. An exit status other than 0 is a Result, and no error.
func (w Workspace) Run(ctx context.Context, subcommand string, args ...string) (Result, error) {
	const settings = ".no-settings.tfrc"
	if err := w.Write(settings, nil); err != nil {
		return Result{}, err
	}
	cmd := exec.CommandContext(ctx, w.Program, append([]string{subcommand, "-no-color"}, args...)...)
	cmd.Dir = w.Dir
	cmd.Env = slices.Concat(
		slices.DeleteFunc(tools.Env(), func(entry string) bool { return strings.HasPrefix(entry, "TF_") }),
		[]string{"TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_CONFIG_FILE=" + filepath.Join(w.Dir, settings)}, w.Env)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if w.Adjust != nil {
		w.Adjust(cmd)
	}
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return Result{}, fmt.Errorf("running %s: %w", w.Program, err)
	}
	return Result{Output: output.String(), Exit: cmd.ProcessState.ExitCode()}, nil
}

// Install initialises the workspace with a built provider. Its configuration must already have Requirements.
func (w Workspace) Install(ctx context.Context, provider string) error {
	program, err := os.ReadFile(provider)
	if err != nil {
		return err
	}
	mirror := filepath.Join(w.Dir, ".mirror")
	folder := filepath.Join(mirror, "terraform.local", "sneeze", "sneeze", "0.1.0", runtime.GOOS+"_"+runtime.GOARCH)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(folder, filepath.Base(provider)), program, 0o755); err != nil {
		return err
	}
	result, err := w.Run(ctx, "init", "-plugin-dir="+mirror)
	if err == nil && result.Exit != 0 {
		err = fmt.Errorf("init failed:\n%s", result.Output)
	}
	return err
}

// Planned is what a saved plan says of one resource, as a policy tool reads it. Unknown values are absent from After.
type Planned struct {
	Actions []string       `json:"actions"`
	Unknown map[string]any `json:"after_unknown"`
	After   struct {
		Changes     []string `json:"changes"`
		Destructive bool     `json:"destructive"`
	} `json:"after"`
}

// Show reads a saved plan, by the resources' addresses.
func (w Workspace) Show(ctx context.Context, planFile string) (map[string]Planned, error) {
	result, err := w.Run(ctx, "show", "-json", planFile)
	if err != nil {
		return nil, err
	}
	var plan struct {
		Resources []struct {
			Address string  `json:"address"`
			Change  Planned `json:"change"`
		} `json:"resource_changes"`
	}
	if err := json.Unmarshal([]byte(result.Output), &plan); err != nil {
		return nil, fmt.Errorf("reading the saved plan: %w\n%s", err, result.Output)
	}
	planned := map[string]Planned{}
	for _, r := range plan.Resources {
		planned[r.Address] = r.Change
	}
	return planned, nil
}
