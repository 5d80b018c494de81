package provider_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-version"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform.local/sneeze/internal/provider"
	"terraform.local/sneeze/internal/testkit/tfcli"
	"terraform.local/sneeze/internal/testkit/tools"
)

// cli is the terraform or tofu that the tests drive.
var cli struct {
	program string
	tofu    bool
	version *version.Version
}

func TestMain(m *testing.M) {
	tools.IsolateProcess()
	if filepath.Base(os.Args[0]) == programName {
		serveAsProgram()
	}
	if err := findCLI(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// findCLI also names the program to terraform-plugin-testing, which would otherwise download one.
func findCLI() (err error) {
	if cli.program, err = tfcli.Find(); err != nil {
		return err
	}
	if err := errors.Join(os.Setenv("TF_CLI_CONFIG_FILE", os.DevNull), os.Setenv("TF_ACC_TERRAFORM_PATH", cli.program)); err != nil {
		return err
	}
	output, err := exec.Command(cli.program, "version").Output()
	var product, number string
	if _, scanned := fmt.Sscan(string(output), &product, &number); err != nil || scanned != nil {
		return fmt.Errorf("asking %s for its version: %w", cli.program, errors.Join(err, scanned))
	}
	cli.tofu = product == "OpenTofu"
	cli.version, err = version.NewVersion(number)
	return errors.Join(err, os.Setenv("TF_ACC_PROVIDER_HOST", "terraform.local"), os.Setenv("TF_ACC_PROVIDER_NAMESPACE", "sneeze"))
}

// needTerraform skips a test of something that OpenTofu and older Terraforms lack.
func needTerraform(t *testing.T, since string) {
	if cli.tofu || cli.version.LessThan(version.Must(version.NewVersion(since))) {
		t.Skipf("needs Terraform %s or later", since)
	}
}

// steps runs terraform-plugin-testing, which expects an empty plan after each apply and destroys at the end.
func (l *lake) steps(steps ...resource.TestStep) {
	l.t.Helper()
	for i, step := range steps {
		if step.Config != "" {
			steps[i].Config = tfcli.Requirements + l.config(step.Config)
		}
	}
	resource.UnitTest(l.t, resource.TestCase{Steps: steps, ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
		"sneeze": providerserver.NewProtocol6WithError(provider.New("test")),
	}})
}

// workspace runs single commands, for what terraform-plugin-testing cannot show: exit codes, warnings and saved plans.
type workspace struct {
	*lake
	cli      tfcli.Workspace
	attached map[string]any
}

func (l *lake) workspace() *workspace {
	w := &workspace{lake: l, cli: tfcli.Workspace{Program: cli.program, Dir: l.t.TempDir()}, attached: map[string]any{}}
	w.attach(provider.New("test"), provider.Address)
	return w
}

// attach serves a provider from this process until the test ends.
func (w *workspace) attach(p framework.Provider, addresses ...string) {
	started, stopped := make(chan *plugin.ReattachConfig), make(chan struct{})
	go func() {
		err := tf6server.Serve(addresses[0], providerserver.NewProtocol6(p), tf6server.WithDebug(w.t.Context(), started, stopped),
			tf6server.WithGoPluginLogger(hclog.NewNullLogger()), tf6server.WithLoggingSink(w.t), tf6server.WithoutLogStderrOverride())
		if err != nil {
			w.t.Error(err)
		}
	}()
	c := <-started
	w.t.Cleanup(func() { <-stopped })
	for _, address := range addresses {
		w.attached[address] = map[string]any{
			"Protocol": c.Protocol, "ProtocolVersion": c.ProtocolVersion, "Pid": c.Pid, "Test": true,
			"Addr": map[string]string{"Network": c.Addr.Network(), "String": c.Addr.String()},
		}
	}
	w.cli.Env = []string{"TF_REATTACH_PROVIDERS=" + string(must(json.Marshal(w.attached))(w.t))}
}

func (w *workspace) write(body string) *workspace {
	w.t.Helper()
	check(w.t, w.cli.Write("main.tf", []byte(tfcli.Requirements+w.config(body))))
	return w
}

// output is what a command printed.
type output struct {
	tfcli.Result
	w *workspace
}

// run fails the test unless the command exits as given.
func (w *workspace) run(exit int, command string) output {
	w.t.Helper()
	words := strings.Fields(command)
	result := must(w.cli.Run(w.t.Context(), words[0], words[1:]...))(w.t)
	if result.Exit != exit {
		w.t.Fatalf("%s exited with %d, want %d:\n%s", command, result.Exit, exit, result.Output)
	}
	return output{result, w}
}

// plan saves a plan, and fails the test if making it wrote anything. It exits with 0 if empty, 1 if refused, and else 2.
func (w *workspace) plan(exit int, flags ...string) (o output) {
	w.t.Helper()
	w.unwritten(func() {
		w.t.Helper()
		o = w.run(exit, "plan -detailed-exitcode -out=saved "+strings.Join(flags, " "))
	})
	return o
}

func (w *workspace) saved() map[string]tfcli.Planned {
	w.t.Helper()
	return must(w.cli.Show(w.t.Context(), "saved"))(w.t)
}

// wantChanges plans, and compares the changes of sneeze_table.orders.
func (w *workspace) wantChanges(want ...string) output {
	w.t.Helper()
	o := w.plan(2)
	equal(w.t, "changes", strings.Join(w.saved()[address].After.Changes, "\n"), strings.Join(want, "\n"))
	return o
}

// applySaved applies the last plan, and expects the next to be empty.
func (w *workspace) applySaved() output {
	w.t.Helper()
	o := w.run(0, "apply saved")
	w.plan(0)
	return o
}

func (w *workspace) apply(body string) output {
	w.t.Helper()
	return w.write(body).run(0, "apply -auto-approve")
}

// state gives the attributes of every resource and data source in the state file, by address without "data.".
func (w *workspace) state() map[string]map[string]any {
	w.t.Helper()
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  []struct{ Attributes map[string]any }
		}
	}
	check(w.t, json.Unmarshal(must(os.ReadFile(w.cli.Dir+"/terraform.tfstate"))(w.t), &state))
	all := map[string]map[string]any{}
	for _, r := range state.Resources {
		for _, instance := range r.Instances {
			all[r.Type+"."+r.Name] = instance.Attributes
		}
	}
	return all
}

func (o output) says(texts ...string) output {
	o.w.t.Helper()
	for _, text := range texts {
		if text = strings.ReplaceAll(text, "ROOT", o.w.root); !o.Says(text) {
			o.w.t.Fatalf("the output lacks %q:\n%s", text, o.Output)
		}
	}
	return o
}

func (o output) omits(texts ...string) output {
	o.w.t.Helper()
	for _, text := range texts {
		if o.Says(text) {
			o.w.t.Fatalf("the output has %q:\n%s", text, o.Output)
		}
	}
	return o
}
