package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/tfcli"
)

// stopLimit is how long an interrupted Terraform has before it is killed.
const stopLimit = 3 * time.Minute

//go:embed trial.tf
var configuration string

// variables are those of trial.tf.
type variables struct {
	Database       string                   `json:"database"`
	BackupLocation string                   `json:"backup_location"`
	ReaderGrace    string                   `json:"reader_grace"`
	Tables         map[string]tableVariable `json:"tables"`
	Columns        []column                 `json:"columns"`
	Fills          map[string]string        `json:"fills,omitempty"`
	Renames        map[string]string        `json:"renames,omitempty"`
	Drop           []string                 `json:"drop,omitempty"`
	Truncate       *string                  `json:"truncate,omitempty"`
	RestoreFrom    map[string]string        `json:"restore_from,omitempty"`

	backups map[string]string // What RestoreFrom will be.
}

type tableVariable struct {
	Name        string `json:"name"`
	Location    string `json:"location"`
	Format      string `json:"format"`
	Partitioned bool   `json:"partitioned"`
}

type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (v *variables) column(name string) *column {
	return &v.Columns[slices.IndexFunc(v.Columns, func(c column) bool { return c.Name == name })]
}

func (t *trial) initWorkspace(ctx context.Context) error {
	t.variables = variables{
		Database: t.database, BackupLocation: store.Join(t.prefixes[0], "backups"), ReaderGrace: t.grace.String(),
		Tables: map[string]tableVariable{},
	}
	for _, each := range t.tables {
		t.variables.Tables[each.name] = tableVariable{each.id.Name, each.location, each.format, each.partitioned}
	}
	fields, err := parquetkit.Fields(firstColumns)
	if err != nil {
		return err
	}
	for _, f := range fields {
		t.variables.Columns = append(t.variables.Columns, column{f.Name, f.Type.String()})
	}
	if err := t.workspace.Write("main.tf", []byte(tfcli.Requirements+configuration)); err != nil {
		return err
	}
	return t.workspace.Install(ctx, t.provider)
}

func (t *trial) apply(ctx context.Context) error {
	values, err := json.Marshal(t.variables)
	if err != nil {
		return err
	}
	if err := t.workspace.Write("terraform.tfvars.json", values); err != nil {
		return err
	}
	return t.runTerraform(ctx, "apply", "-auto-approve")
}

func (t *trial) runTerraform(ctx context.Context, subcommand string, args ...string) error {
	result, err := t.workspace.Run(ctx, subcommand, append(args, "-compact-warnings")...)
	if err == nil && result.Exit != 0 {
		return fmt.Errorf("%s exited with %d:\n%s", subcommand, result.Exit, result.Output)
	}
	return err
}

// asUser gives Terraform the user's AWS settings in place of the made-up ones. It also has Terraform interrupted
// rather than killed, since a provider that outlived it could write after the clean-up.
func asUser(cmd *exec.Cmd) {
	isAWS := func(entry string) bool { return strings.HasPrefix(entry, "AWS_") }
	cmd.Env = slices.DeleteFunc(cmd.Env, isAWS)
	for _, entry := range os.Environ() {
		if isAWS(entry) {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopLimit
	detach(cmd)
}
