package provider_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/restfake"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/tools"
)

// restLake has a provider whose own S3 is the lake's. The options' store is where the tables are.
func restLake(t *testing.T, s3 *s3fake.Server, options restfake.Options, signIn string) *lake {
	l := &lake{t: t, root: "s3://lake", s3: s3, rest: restfake.Start(t, options), store: options.Store}
	l.catalog = l.rest.Client(t)
	l.settings = fmt.Sprintf("s3_use_path_style = true\nmax_retries = 3\nendpoints {\ns3 = %q\n}\niceberg_rest {\nuri = %q\n%s\n}",
		s3.URL, l.rest.URL, signIn)
	return l
}

// unplaced is orders in Iceberg, with no location.
func unplaced(columns string, more ...string) string {
	return strings.Replace(orders(columns, append(more, `format = "iceberg"`, backup)...), "location = \"ROOT/orders\"\n", "", 1)
}

func TestATableLivesInARESTCatalogOnVendedCredentials(t *testing.T) {
	t.Parallel()
	own, theirs := s3fake.Start(t), s3fake.Start(t)
	var vended, expired atomic.Int64
	l := restLake(t, own, restfake.Options{Store: theirs.Store(), Warehouse: "s3://warehouse", ClientSecret: "secret-of-client",
		Vend: func(string) map[string]string {
			return map[string]string{"s3.endpoint": theirs.URL, "s3.access-key-id": fmt.Sprint("vended", vended.Add(1)),
				"s3.secret-access-key": "secret-of-storage", "s3.session-token": fmt.Sprint("secret-of-session", vended.Load())}
		}}, "oauth2 {\nclient_id = \"me\"\nclient_secret = \"secret-of-client\"\n}")
	l.rest.CreateNamespace("sales.eu")
	g := l.logged(table.Iceberg)
	printed := g.apply(unplaced("id int; note string")).Output
	equal(t, "the location", g.state()[address]["location"], any("s3://warehouse/orders"))
	g.Append(`[[1, "a"]]`, nil)

	// Vended rights cover objects alone, and those that have been vended so far expire at the first write.
	theirs.SetFault(func(c s3fake.Call) s3fake.Fault {
		var serial int64
		if _, err := fmt.Sscanf(c.AccessKey, "vended%d", &serial); err != nil {
			return s3fake.None
		}
		if c.Writes {
			expired.CompareAndSwap(0, vended.Load())
		}
		switch {
		case serial <= expired.Load():
			return s3fake.ExpiredToken
		case c.Operation == "GetObjectTagging" || c.Operation == "ListMultipartUploads":
			return s3fake.Deny
		}
		return s3fake.None
	})
	g.write(unplaced("id string", evolve(`drop = ["note"]`, idIsPaused)))
	printed += g.wantChanges("widen id: int -> string", "drop note: string").Output + g.applySaved().Output
	equal(t, "credentials expired", expired.Load() > 0, true)
	restored := unplaced("id string; note string", fmt.Sprintf("restore_from = %q", g.state()[address]["last_backup_id"]))
	printed += g.apply(restored).Output
	g.wantRows(`["1","a"]`)

	moved := strings.Replace(restored, `"sales"`, `"sales.eu"`, 1)
	printed += g.apply(moved).says("update name: sales.orders -> sales.eu.orders").Output
	other := l.workspace()
	other.apply(strings.Replace(unplaced("id string; note string"), `"sales"`, `"sales.eu"`, 1) + importBlock(`id = "sales.eu.orders"`))
	other.plan(0)

	printed += string(must(os.ReadFile(g.cli.Dir + "/terraform.tfstate"))(t))
	equal(t, "a secret is shown or stored", strings.Contains(printed, "secret-of") || strings.Contains(printed, restfake.IssuedPrefix), false)
	isVended := func(c s3fake.Call) bool { return strings.HasPrefix(c.AccessKey, "vended") }
	equal(t, "vended keys went to the provider's S3", slices.ContainsFunc(own.Calls(), isVended), false)
	equal(t, "the provider's keys went to the catalog's S3", slices.ContainsFunc(theirs.Calls(), func(c s3fake.Call) bool {
		return c.AccessKey == tools.AccessKey
	}), false)
	equal(t, "the backup is in the provider's S3", len(own.Keys("s3://lake/backups")) > 0, true)
}

func TestATableInS3TablesOnlyLeavesTheState(t *testing.T) {
	t.Parallel()
	s3 := s3fake.Start(t)
	g := restLake(t, s3, restfake.Options{Store: s3.Store(), S3Tables: true}, `sigv4_service = "s3tables"`).logged(table.Iceberg)
	g.write(orders("id int", `format = "iceberg"`)).plan(1).says("Take location out")
	g.apply(unplaced("id int"))
	g.Append(`[[1]]`, nil)
	g.run(0, "destroy -auto-approve").says("only leaves the state")
	equal(t, "resources in the state", len(g.state()), 0)
	g.wantRows(`[1]`)
}

func TestOnlyARESTCatalogChoosesALocation(t *testing.T) {
	t.Parallel()
	localLake(t).workspace().write(unplaced("id int")).plan(1).says("only a REST catalog chooses one")
}

func TestARESTTableIsListedImportedRenamedAndReplaced(t *testing.T) {
	t.Parallel()
	needTerraform(t, "1.14")
	s3 := s3fake.Start(t)
	l := restLake(t, s3, restfake.Options{Store: s3.Store(), Warehouse: "s3://lake"}, "")
	placed := declaring(table.Iceberg, `{name = "id", type = "uuid", required = true}, {name = "at", type = "timestamptz"}`,
		`sort_order = ["at desc"]`, `partitioning = ["day(at)"]`, `parameters = { format-version = 3 }`)
	chosen := strings.Replace(placed, "location = \"ROOT/orders\"\n", "", 1)
	first := l.workspace()
	first.apply(chosen)
	first.plan(1, "-replace="+address).says("would be a new, empty table")

	found := l.workspace()
	check(t, found.cli.Write("find.tfquery.hcl", []byte("list \"sneeze_table\" \"all\" {\nprovider = sneeze\nconfig { database = \"sales\" }\n}")))
	found.write("").run(0, "query -generate-config-out=generated.tf").says("sales.orders")
	found.adopt("", importedAsItIs)

	w := l.workspace()
	w.write(placed + importBlock(`id = "sales.orders"`)).wantChanges()
	w.unwritten(func() { w.applySaved() })

	metadata := l.entry().Metadata
	w.write(placed).run(0, "apply -auto-approve -replace="+address)
	w.apply(strings.Replace(placed, `name = "orders"`, `name = "renamed"`, 1))
	w.plan(0)
	var was, is struct {
		UUID string `json:"table-uuid"`
	}
	check(t, json.Unmarshal(metadata, &was))
	check(t, json.Unmarshal(must(l.catalog.Table(t.Context(), id("renamed")))(t).Metadata, &is))
	equal(t, "the table's UUID", is, was)
}

func TestRemoteSigningIsRefusedByName(t *testing.T) {
	t.Parallel()
	s3 := s3fake.Start(t)
	l := restLake(t, s3, restfake.Options{Store: s3.Store(), Warehouse: "s3://lake",
		Overrides: map[string]string{"s3.remote-signing-enabled": "true"}}, "vended_credentials = false")
	w := l.workspace()
	w.apply(unplaced("id int"))
	l.settings = strings.Replace(l.settings, "vended_credentials = false", "", 1)
	w.write(unplaced("id int")).plan(1).says("only by remote signing", "vended_credentials = false")
}

func TestTheRESTExampleApplies(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	server := restfake.Start(t, restfake.Options{Store: l.store, Warehouse: l.root, ClientSecret: "made-up"})
	w := l.workspace()
	check(t, w.cli.Write("main.tf", must(os.ReadFile("../../examples/rest-catalog/main.tf"))(t)))
	check(t, w.cli.Write("terraform.tfvars", fmt.Appendf(nil, "catalog_uri = %q\nclient_secret = \"made-up\"\nbackups = %q\n",
		server.URL, l.root+"/backups")))
	w.run(0, "apply -auto-approve")
	w.run(0, "plan -detailed-exitcode")
	equal(t, "the format version", must(server.Client(t).Table(t.Context(), id("events")))(t).Parameters["format-version"], "3")
}

func TestARESTTableIsNamedInTheCatalogsCase(t *testing.T) {
	t.Parallel()
	s3 := s3fake.Start(t)
	l := restLake(t, s3, restfake.Options{Store: s3.Store(), Warehouse: "s3://lake"}, "")
	w := l.workspace()
	w.apply(unplaced("id int"))
	l.rest.Rename("sales.orders", "sales.Orders")
	w.plan(1).says(`name = "Orders"`)

	found := l.workspace()
	found.write(importBlock(`id = "sales.orders"`+"\nprovider = sneeze")).plan(2, "-generate-config-out=generated.tf").says(importedAsItIs)
}
