// Package released_test has an earlier release write state, backups and half-finished migrations through Terraform,
// and hands them over to the working tree's provider.
package released_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/testkit/tools"
)

const (
	repository    = "../.."
	releaseCommit = "ef0e7e462b5acaf6f85cf5619e2df7b91d00f7d5"
)

// builds holds the release's source and both programs while the tests run.
var builds string

func TestMain(m *testing.M) {
	tools.IsolateProcess()
	var err error
	if builds, err = os.MkdirTemp("", "sneeze-released-"); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if err := os.RemoveAll(builds); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

// build names one of the two providers, and the folder that Terraform installs it from.
type build string

const (
	release build = "release"
	current build = "current"
)

func (b build) mirror() string { return filepath.Join(builds, string(b)) }

// compile gives the current build the higher version, so that Terraform sees an upgrade.
func (b build) compile(source string) error {
	version := map[build]string{release: "0.1.0", current: "0.2.0"}[b]
	program := filepath.Join(b.mirror(), "terraform.local/sneeze/sneeze", version, runtime.GOOS+"_"+runtime.GOARCH,
		"terraform-provider-sneeze_v"+version)
	// Every command hashes the program, so a smaller one is quicker.
	return run(source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".")
}

var compileBoth = sync.OnceValue(func() error {
	source, archive := filepath.Join(builds, "source"), filepath.Join(builds, "source.tar")
	if err := os.Mkdir(source, 0o755); err != nil {
		return err
	}
	if err := run(repository, "git", "archive", "--output", archive, releaseCommit); err != nil {
		return err
	}
	if err := run(source, "tar", "-xf", archive); err != nil {
		return err
	}
	return errors.Join(release.compile(source), current.compile(repository))
})

func needBuilds(t *testing.T) {
	t.Helper()
	if err := run(repository, "git", "cat-file", "-e", releaseCommit+"^{commit}"); errors.As(err, new(*exec.ExitError)) {
		t.Skipf("this clone lacks the release's commit %s: fetch the history with git fetch --unshallow (%v)", releaseCommit, err)
	}
	check(t, compileBoth())
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
