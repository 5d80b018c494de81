// Package restfake is an Iceberg REST catalog in this process, on iceberg-go's metadata builder. It can demand tokens,
// vend credentials, fail requests, and keep to the limits that AWS documents for S3 Tables.
package restfake

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/store"
)

// Options are fixed for a server's life.
type Options struct {
	// Store takes the metadata files. A table that is given no location goes under Warehouse.
	Store     store.Store
	Warehouse string
	// Token is demanded of every request. With ClientSecret, one that the server has issued for that is.
	Token, ClientSecret string
	// S3Tables demands a signature, chooses every location, registers nothing, and drops only with a purge.
	S3Tables bool
	// Overrides go into the catalog's configuration.
	Overrides map[string]string
	// Vend gives the storage credential of a table's location, for a load that asks for one.
	Vend func(location string) map[string]string
}

// Call is one request.
type Call struct {
	Operation string // Such as "commit".
	Table     string
	Writes    bool
	Header    http.Header
}

// Fault is what goes wrong with a request. The zero value is nothing.
type Fault struct {
	// Status replaces the reply's. The request then takes effect only if Applied is set.
	Status  int
	Applied bool
	// Before and After run around the request, and may use the server. Late is given the request, to apply it later.
	Before, After func()
	Late          func(apply func())
}

// Server listens on loopback, and has the namespace sales.
type Server struct {
	URL string
	Options

	mu         sync.Mutex
	namespaces []string          // With dots between the levels.
	tables     map[string]string // From namespace.name to the metadata file.
	issued     []string
	issues     int
	calls      []Call
	fault      func(Call) Fault
}

const (
	prefix = "main"
	// pageSize is small, so that every listing of more than two has pages.
	pageSize = 2
)

type object = map[string]any

// failure is a reply other than 200.
type failure struct {
	status  int
	message string
}

func (f failure) Error() string { return f.message }

func (f failure) kind() string {
	switch f {
	case errNoTable:
		return "NoSuchTableException"
	case errNoNamespace:
		return "NoSuchNamespaceException"
	}
	return "Failure"
}

// Start starts a server for the length of a test.
func Start(t testing.TB, options Options) *Server {
	s := &Server{Options: options, namespaces: []string{"sales"}, tables: map[string]string{}}
	mux := http.NewServeMux()
	const namespaces = "/v1/" + prefix + "/namespaces"
	for pattern, r := range map[string]route{
		"GET /v1/config":                               {"config", s.config},
		"GET " + namespaces:                            {"namespaces", s.listNamespaces},
		"GET " + namespaces + "/{ns}/tables":           {"tables", s.listTables},
		"POST " + namespaces + "/{ns}/tables":          {"create", s.create},
		"POST " + namespaces + "/{ns}/register":        {"register", s.register},
		"GET " + namespaces + "/{ns}/tables/{name}":    {"load", s.load},
		"POST " + namespaces + "/{ns}/tables/{name}":   {"commit", s.commit},
		"DELETE " + namespaces + "/{ns}/tables/{name}": {"drop", s.drop},
		"POST /v1/" + prefix + "/tables/rename":        {"rename", s.rename},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) { s.serve(w, request, r) })
	}
	mux.HandleFunc("POST /v1/oauth/tokens", s.issue)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

type route struct {
	operation string
	handle    func(*request) (any, error) // Runs under the server's lock.
}

type request struct {
	*http.Request
	namespace, table string
	body             json.RawMessage
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// CreateNamespace takes the levels with dots between them.
func (s *Server) CreateNamespace(names ...string) {
	s.locked(func() { s.namespaces = append(s.namespaces, names...) })
}

// Rename respells a table, which keeps its case.
func (s *Server) Rename(from, to string) {
	s.locked(func() {
		s.tables[to] = s.tables[from]
		delete(s.tables, from)
	})
}

// SetFault has choose called before each request, or nothing if it is nil.
func (s *Server) SetFault(choose func(Call) Fault) { s.locked(func() { s.fault = choose }) }

// Calls returns the requests so far.
func (s *Server) Calls() (calls []Call) {
	s.locked(func() { calls = slices.Clone(s.calls) })
	return calls
}

// RevokeTokens makes those that have been issued worthless before their time.
func (s *Server) RevokeTokens() { s.locked(func() { s.issued = nil }) }

// IssuedPrefix starts every token that the server issues.
const IssuedPrefix = "issued-token-"

// issue quotes a wrong secret, as a careless server would.
func (s *Server) issue(w http.ResponseWriter, r *http.Request) {
	if secret := r.PostFormValue("client_secret"); secret != s.ClientSecret {
		reply(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "not " + secret})
		return
	}
	s.locked(func() {
		s.issues++
		token := IssuedPrefix + strconv.Itoa(s.issues)
		s.issued = append(s.issued, token)
		reply(w, http.StatusOK, object{"access_token": token, "token_type": "bearer", "expires_in": 3600})
	})
}

func (s *Server) admits(authorization string) bool {
	token := strings.TrimPrefix(authorization, "Bearer ")
	switch {
	case s.S3Tables:
		return strings.Contains(authorization, "/s3tables/aws4_request")
	case s.ClientSecret != "":
		return slices.Contains(s.issued, token)
	}
	return token == s.Token
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, to route) {
	req := &request{Request: r, namespace: strings.ReplaceAll(r.PathValue("ns"), "\x1f", ".")}
	req.table = req.namespace + "." + r.PathValue("name")
	_ = json.NewDecoder(r.Body).Decode(&req.body) // A read has none.
	call := Call{Operation: to.operation, Table: req.table, Writes: r.Method != http.MethodGet, Header: r.Header}
	var choose func(Call) Fault
	s.locked(func() { s.calls, choose = append(s.calls, call), s.fault })
	var fault Fault
	if choose != nil {
		fault = choose(call)
	}
	var result any
	var err error
	apply := func() {
		s.locked(func() {
			err = failure{http.StatusUnauthorized, "not authorized: " + r.Header.Get("Authorization")}
			if s.admits(r.Header.Get("Authorization")) {
				result, err = to.handle(req)
			}
		})
	}
	if fault.Before != nil {
		fault.Before()
	}
	if fault.Status == 0 || fault.Applied {
		apply()
	}
	if fault.After != nil {
		fault.After()
	}
	if fault.Status != 0 {
		err = failure{fault.Status, "injected"}
	}
	failed, known := errors.AsType[failure](err)
	if err != nil && !known {
		failed = failure{http.StatusBadRequest, err.Error()}
	}
	if fault.Late != nil {
		fault.Late(apply)
	}
	switch {
	case failed.status != 0:
		reply(w, failed.status, object{"error": object{"code": failed.status, "message": failed.message, "type": failed.kind()}})
	case result == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		reply(w, http.StatusOK, result)
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

func (s *Server) config(*request) (any, error) {
	overrides := map[string]string{"prefix": prefix}
	maps.Copy(overrides, s.Overrides)
	return object{"defaults": object{}, "overrides": overrides}, nil
}

// page gives the children of a parent among dotted names.
func page(r *request, key, parent string, names []string, spell func(levels []string) any) object {
	items := []any{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if levels := strings.Split(name, "."); strings.Join(levels[:len(levels)-1], ".") == parent {
			items = append(items, spell(levels))
		}
	}
	start, _ := strconv.Atoi(r.FormValue("pageToken"))
	end := min(start+pageSize, len(items))
	out := object{key: items[min(start, end):end]}
	if end < len(items) {
		out["next-page-token"] = fmt.Sprint(end)
	}
	return out
}

func (s *Server) listNamespaces(r *request) (any, error) {
	parent := strings.ReplaceAll(r.FormValue("parent"), "\x1f", ".")
	return page(r, "namespaces", parent, s.namespaces, func(levels []string) any { return levels }), nil
}

func (s *Server) listTables(r *request) (any, error) {
	if !slices.Contains(s.namespaces, r.namespace) {
		return nil, errNoNamespace
	}
	return page(r, "identifiers", r.namespace, slices.Collect(maps.Keys(s.tables)), func(levels []string) any {
		return object{"namespace": levels[:len(levels)-1], "name": levels[len(levels)-1]}
	}), nil
}
