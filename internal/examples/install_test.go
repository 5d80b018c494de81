package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const gettingStarted = "docs/guides/getting-started.md"

// cloned has the last commit, so the tests in this file do not see uncommitted code.
func cloned(t *testing.T, home string) *shell {
	s := shellAt(t, home, "terraform")
	s.env = slices.Concat(s.env, goSettings(t), []string{"ORIGIN=file://" + must(filepath.Abs(root))(t)})
	s.run(0, `git clone --quiet "$ORIGIN" .`)
	return s
}

// getStarted follows the guide under both programs, with nothing left of the clone but what it installed.
func getStarted(t *testing.T, home string, clone *shell) {
	check(t, os.RemoveAll(clone.dir))
	for _, cli := range []string{"terraform", "tofu"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			shellAt(t, home, cli).follow(gettingStarted, "Create a table", "Add and widen", "Drop", "Restore")
		})
	}
}

func TestAccInstallFromAClone(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	clone := cloned(t, home)
	clone.follow(gettingStarted, "Install")
	getStarted(t, home, clone)
}

func TestAccInstallFromARelease(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	clone := cloned(t, home)
	clone.edit(".goreleaser.yml", "[linux, darwin, windows]", "["+runtime.GOOS+"]")
	clone.edit(".goreleaser.yml", "[amd64, arm64]", "["+runtime.GOARCH+"]")
	clone.edit(".goreleaser.yml", "[-trimpath]", "[]") // With it, every dependency would be compiled again.
	clone.run(0, "goreleaser release --snapshot --clean --skip=sign")
	clone.run(0, "cat dist/terraform-provider-sneeze_*_SHA256SUMS", "_manifest.json", runtime.GOOS+"_"+runtime.GOARCH+".zip")
	clone.run(0, "mv dist/*.zip .")
	clone.follow(gettingStarted, "Or install a release")
	getStarted(t, home, clone)
}

// goSettings lets Go keep its caches and its configuration under another HOME.
func goSettings(t *testing.T) []string {
	names := []string{"GOCACHE", "GOMODCACHE", "GOENV"}
	output := must(exec.Command("go", append([]string{"env"}, names...)...).Output())(t)
	settings := []string{"XDG_CONFIG_HOME=" + must(os.UserConfigDir())(t)}
	for i, value := range strings.Split(string(output), "\n")[:len(names)] {
		settings = append(settings, names[i]+"="+value)
	}
	return settings
}
