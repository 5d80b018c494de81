package provider_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform.local/sneeze/internal/provider"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/restfake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// programName is that under which the tests' own program is the provider, and spares a build.
const programName = "terraform-provider-sneeze"

func serveAsProgram() {
	if err := provider.Serve(context.Background(), "test", providerserver.ServeOpts{}); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// trace has Terraform start the provider itself, so that its log has all that the provider and its libraries print.
// The workspace must have a configuration.
func (w *workspace) trace() (logFile string) {
	program := filepath.Join(w.t.TempDir(), programName)
	check(w.t, os.Symlink(must(os.Executable())(w.t), program))
	w.cli.Env = nil
	check(w.t, w.cli.Install(w.t.Context(), program))
	logFile = filepath.Join(w.cli.Dir, "trace.log")
	w.cli.Env = []string{"TF_LOG=trace", "TF_LOG_PATH=" + logFile}
	return logFile
}

func TestNoCredentialOfARESTCatalogIsLoggedShownOrStored(t *testing.T) {
	t.Parallel()
	const signIn = "oauth2 {\nclient_id = \"me\"\nclient_secret = \"secret-of-client\"\n}"
	s3 := s3fake.Start(t)
	l := restLake(t, s3, restfake.Options{Store: s3.Store(), Warehouse: "s3://warehouse", ClientSecret: "secret-of-client",
		Vend: func(string) map[string]string {
			return map[string]string{"s3.access-key-id": "vended", "s3.secret-access-key": "secret-of-storage",
				"s3.session-token": "secret-of-session"}
		}}, signIn)
	g := l.logged(table.Iceberg)
	logFile := g.write(unplaced("id int")).trace()
	printed := g.apply(unplaced("id int")).Output
	g.Append(`[[1]]`, nil)
	printed += g.apply(unplaced("id string", evolve(idIsPaused))).Output
	g.wantRows(`["1"]`)

	// The server quotes whatever it does not accept.
	settings := l.settings
	for wrong, says := range map[string]string{
		`token = "secret-of-another"`:                         "does not accept the credentials",
		strings.Replace(signIn, "of-client", "of-another", 1): "gave no token",
	} {
		l.settings = strings.Replace(settings, signIn, wrong, 1)
		printed += g.write(unplaced("id string")).plan(1).says(says).Output
	}

	logged := string(must(os.ReadFile(logFile))(t))
	equal(t, "the provider's own trace is in the log", strings.Contains(logged, "[TRACE] provider."+programName), true)
	state := string(must(os.ReadFile(filepath.Join(g.cli.Dir, "terraform.tfstate")))(t))
	for place, text := range map[string]string{"the log": logged, "the output": printed, "the state": state} {
		for _, secret := range []string{"secret-of", restfake.IssuedPrefix} {
			equal(t, fmt.Sprintf("%s has %q", place, secret), strings.Contains(text, secret), false)
		}
	}
}
