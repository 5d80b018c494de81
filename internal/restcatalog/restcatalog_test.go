package restcatalog_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/restcatalog"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/restfake"
)

var orders = catalog.ID{Database: "sales", Name: "orders"}

func start(t *testing.T, options restfake.Options, tables ...catalog.ID) (*restfake.Server, restfake.Client) {
	options.Store, options.Warehouse = memstore.New(), "s3://lake"
	server := restfake.Start(t, options)
	client := server.Client(t)
	for _, id := range tables {
		create(t, client, id)
	}
	return server, client
}

func create(t *testing.T, client restfake.Client, id catalog.ID) {
	t.Helper()
	schema := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "id", Type: ice.PrimitiveTypes.Int32})
	m, err := icetable.NewMetadata(schema, ice.UnpartitionedSpec, icetable.UnsortedSortOrder, "s3://unused", nil)
	check(t, err)
	check(t, client.CreateIceberg(t.Context(), id, m, ""))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, says string, secrets ...string) {
	t.Helper()
	quoted := func(secret string) bool { return strings.Contains(err.Error(), secret) }
	if err == nil || !strings.Contains(err.Error(), says) || slices.ContainsFunc(secrets, quoted) || errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("got %v, want an error that says %q and none of %q, and is no missing table", err, says, secrets)
	}
}

func TestListingsHavePagesAndLevels(t *testing.T) {
	server, client := start(t, restfake.Options{})
	server.CreateNamespace("hr", "Ops", "sales.EU", "sales.EU.north", "sales.us", "sales.za")
	for _, name := range []string{"e", "d", "c b", "b?", "a"} {
		create(t, client, catalog.ID{Database: "sales.eu.north", Name: name})
	}
	server.Rename("sales.EU.north.d", "sales.EU.north.D")
	client = server.Client(t)
	databases, err := client.Databases(t.Context(), "")
	check(t, err)
	tables, err := client.Tables(t.Context(), catalog.ID{Database: "sales.eu.north"})
	check(t, err)
	var names []string
	for _, database := range databases {
		names = append(names, database.Name)
	}
	for _, listed := range tables {
		entry, err := client.Table(t.Context(), listed.ID)
		check(t, err)
		names = append(names, entry.ID.Name)
	}
	want := []string{"hr", "ops", "sales", "sales.eu", "sales.eu.north", "sales.us", "sales.za", "a", "b?", "c b", "d", "e"}
	if !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
	if _, err := client.Table(t.Context(), catalog.ID{Database: "none.such", Name: "a"}); !errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("a missing namespace gives %v", err)
	}
	server.Rename("sales.EU.north.e", "sales.EU.north.Ee")
	server.Rename("sales.EU.north.a", "sales.EU.north.EE")
	_, err = client.Table(t.Context(), catalog.ID{Database: "sales.eu.north", Name: "ee"})
	wantError(t, err, "rename one")
}

func TestANameInTwoCasesIsRefused(t *testing.T) {
	for name, twin := range map[string]func(*restfake.Server){
		"a table":     func(s *restfake.Server) { s.Rename("sales.other", "sales.Orders") },
		"a namespace": func(s *restfake.Server) { s.CreateNamespace("Sales"); s.Rename("sales.other", "Sales.orders") },
	} {
		t.Run(name, func(t *testing.T) {
			server, _ := start(t, restfake.Options{}, orders, catalog.ID{Database: "sales", Name: "other"})
			twin(server)
			_, err := server.Client(t).Table(t.Context(), orders)
			wantError(t, err, "has both")
			wantError(t, server.Client(t).DeleteTable(t.Context(), orders), "has both")
		})
	}
}

func TestANameIsSpeltAsTheCatalogHasIt(t *testing.T) {
	server, client := start(t, restfake.Options{}, orders)
	server.CreateNamespace("sales.EU")
	server.Rename("sales.orders", "sales.EU.Orders")
	want := func(written, spelt string) {
		t.Helper()
		database, name, _ := strings.Cut(written, " ")
		got, err := client.Spelling(t.Context(), catalog.ID{Database: database, Name: name})
		if err != nil || got.String() != spelt {
			t.Errorf("%s gives %s and %v, want %s", written, got, err, spelt)
		}
	}
	want("Sales.eu orders", "sales.EU.Orders")
	want("sales.EU New", "sales.EU.new")
	want("SALES.US.West new", "sales.US.West.new")
	server.SetFault(func(restfake.Call) restfake.Fault { return restfake.Fault{Status: http.StatusForbidden} })
	want("sales.EU Orders", "sales.eu.orders") // That is the table which would be loaded.
}

// notFoundAt answers the requests whose path ends in a suffix with a 404.
type notFoundAt struct{ suffix, body string }

func (n notFoundAt) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, n.suffix) {
		return http.DefaultTransport.RoundTrip(r)
	}
	return &http.Response{StatusCode: http.StatusNotFound, Body: io.NopCloser(strings.NewReader(n.body)), Request: r}, nil
}

func TestOnlyTheCatalogSaysThatATableIsMissing(t *testing.T) {
	server, _ := start(t, restfake.Options{}, orders)
	behind := func(suffix, body string) restfake.Client {
		return restfake.Connect(t, restcatalog.Settings{URI: server.URL, Transport: notFoundAt{suffix, body}})
	}
	typed := func(kind string) string { return `{"error": {"code": 404, "message": "gone", "type": "` + kind + `"}}` }
	const html = "<html>404 Not Found</html>"
	for _, body := range []string{html, "", `{"message": "no route"}`, typed("NotFoundException"), typed("NoSuchWarehouseException")} {
		_, err := behind("/orders", body).Table(t.Context(), orders)
		wantError(t, err, "HTTP 404")
		wantError(t, behind("/orders", body).DeleteTable(t.Context(), orders), "HTTP 404")
	}
	unlisted := catalog.ID{Database: "sales", Name: "unlisted"}
	for _, suffix := range []string{"/tables", "/unlisted"} {
		_, err := behind(suffix, html).Table(t.Context(), unlisted)
		wantError(t, err, "any gateway")
	}
	for kind, id := range map[string]catalog.ID{"NoSuchTableException": orders, "no_such_namespace": orders, "OfItsOwn": unlisted} {
		if _, err := behind("/"+id.Name, typed(kind)).Table(t.Context(), id); !errors.Is(err, catalog.ErrNotFound) {
			t.Errorf("%s gives %v", kind, err)
		}
	}
}

func TestANameStaysOneSegment(t *testing.T) {
	server, client := start(t, restfake.Options{})
	for _, name := range []string{"a/b", "..", "%2e%2e", "a\nb"} {
		_, err := client.Table(t.Context(), catalog.ID{Database: "sales", Name: name})
		wantError(t, err, "cannot be a name")
	}
	if calls := server.Calls(); len(calls) > 0 {
		t.Errorf("requests were sent: %v", calls)
	}
}

func TestARefusedTokenIsRenewed(t *testing.T) {
	server, client := start(t, restfake.Options{ClientSecret: "right"}, orders)
	entry, err := client.Table(t.Context(), orders)
	check(t, err)
	server.RevokeTokens()
	entry.Parameters["team"] = "sales"
	check(t, client.UpdateTable(t.Context(), entry, false))
	if entry, err = client.Table(t.Context(), orders); err != nil || entry.Parameters["team"] != "sales" {
		t.Errorf("got %v and %v", entry.Parameters, err)
	}
}

func TestNoCredentialIsInAnError(t *testing.T) {
	server, _ := start(t, restfake.Options{ClientSecret: "right"})
	for says, settings := range map[string]restcatalog.Settings{
		"does not accept the credentials": {URI: server.URL + "/v1/", Token: "hunter2"},
		"invalid_client":                  {URI: server.URL, OAuth2: &restcatalog.OAuth2{ClientID: "me", ClientSecret: "hunter2"}},
		"check uri":                       {URI: server.URL + "/elsewhere", Token: "hunter2"},
		"no user, password":               {URI: "http://me:hunter2@127.0.0.1"},
		"keep one":                        {URI: server.URL, Token: "hunter2", SigV4Service: "glue"},
	} {
		c, err := restcatalog.New(settings)
		if err == nil {
			_, err = c.Table(t.Context(), orders)
		}
		wantError(t, err, says, "hunter2")
	}
}

func TestCredentialsGoToNoOtherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the other host was sent %s", r.URL)
	}))
	defer other.Close()
	overrides := map[string]string{"uri": other.URL, "oauth2-server-uri": other.URL, "rest.sigv4-enabled": "true"}
	server, client := start(t, restfake.Options{ClientSecret: "right", Overrides: overrides}, orders)
	server.RevokeTokens()
	_, err := client.Table(t.Context(), orders)
	check(t, err)
	for _, call := range server.Calls() {
		if call.Header.Get("X-Amz-Date") != "" {
			t.Errorf("%s was signed with AWS keys", call.Operation)
		}
	}

	redirecting := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	_, err = restfake.Connect(t, restcatalog.Settings{URI: redirecting.URL, Token: "hunter2"}).Table(t.Context(), orders)
	wantError(t, err, "sends no credentials", "hunter2")
	oauth := &restcatalog.OAuth2{ClientID: "me", ClientSecret: "hunter2", TokenURL: redirecting.URL}
	_, err = restfake.Connect(t, restcatalog.Settings{URI: server.URL, OAuth2: oauth}).Table(t.Context(), orders)
	wantError(t, err, "HTTP 307", "hunter2")
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	for _, c := range []struct {
		operation     string
		status, sends int
	}{{"load", 503, 2}, {"load", 403, 1}, {"commit", 429, 2}, {"commit", 503, 1}} {
		t.Run(fmt.Sprint(c.operation, c.status), func(t *testing.T) {
			server, _ := start(t, restfake.Options{}, orders)
			var sends atomic.Int32
			server.SetFault(func(call restfake.Call) restfake.Fault {
				if call.Operation == c.operation && sends.Add(1) == 1 {
					return restfake.Fault{Status: c.status}
				}
				return restfake.Fault{}
			})
			client := restfake.Connect(t, restcatalog.Settings{URI: server.URL, Retries: 3})
			entry, err := client.Table(t.Context(), orders)
			if err == nil {
				entry.Parameters["team"] = "sales"
				err = client.UpdateTable(t.Context(), entry, false)
			}
			if int(sends.Load()) != c.sends || (err == nil) != (c.sends == 2) {
				t.Errorf("it was sent %d times, and ended with %v", sends.Load(), err)
			}
		})
	}
}
