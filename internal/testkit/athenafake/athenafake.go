// Package athenafake serves the four calls of Athena's API that run a query, on loopback. An Engine, such as Trino,
// gives the answers. It does not check signatures.
package athenafake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/store"
)

// Besides "primary", which has no result location, there is one workgroup. It enforces its own.
const (
	Workgroup        = "analysts"
	WorkgroupResults = "s3://results/analysts"
)

// pageSize is small, so that a client that reads one page loses rows.
const pageSize = 3

// Engine runs a statement in a database. It is called from many goroutines.
type Engine func(database, sql string) ([][]any, error)

// Server is safe for concurrent use.
type Server struct {
	URL     string
	engine  Engine
	store   store.Store
	running sync.WaitGroup

	mu         sync.Mutex
	executions map[string]*execution
}

type execution struct {
	output, state, reason string
	rows                  [][]any
	stopped               bool
}

type object = map[string]any

type request struct {
	QueryString, WorkGroup, QueryExecutionID, NextToken string

	QueryExecutionContext struct{ Database string }
	ResultConfiguration   struct{ OutputLocation string }
}

// Start serves until the test ends, and writes the queries' result files to a store.
func Start(t testing.TB, engine Engine, results store.Store) *Server {
	s := &Server{engine: engine, store: results, executions: map[string]*execution{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.Close()
		s.running.Wait()
	})
	s.URL = server.URL
	return s
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var in request
	var out object
	err := json.NewDecoder(r.Body).Decode(&in)
	if err == nil {
		out, err = s.answer(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonAthena."), in)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		out = object{"__type": "InvalidRequestException", "Message": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(out) // The client may have gone.
}

func (s *Server) answer(operation string, in request) (object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.executions[in.QueryExecutionID]
	switch {
	case operation == "StartQueryExecution":
		return s.start(in)
	case e == nil:
		return nil, fmt.Errorf("%s: query %q was not found", operation, in.QueryExecutionID)
	case operation == "GetQueryExecution":
		return object{"QueryExecution": object{
			"Status":              object{"State": e.state, "StateChangeReason": e.reason},
			"ResultConfiguration": object{"OutputLocation": e.output},
		}}, nil
	case operation == "GetQueryResults":
		return e.page(in.NextToken)
	case operation == "StopQueryExecution":
		e.stopped = true
		return object{}, nil
	}
	return nil, fmt.Errorf("athenafake has no %q", operation)
}

func (s *Server) start(in request) (object, error) {
	folder := strings.TrimSuffix(in.ResultConfiguration.OutputLocation, "/")
	switch workgroup := cmp.Or(in.WorkGroup, "primary"); {
	case workgroup == Workgroup:
		folder = WorkgroupResults
	case workgroup != "primary":
		return nil, fmt.Errorf("workgroup %s is not found", workgroup)
	case folder == "":
		return nil, errors.New("no output location provided")
	}
	id := uuid.NewString()
	e := &execution{output: store.Join(folder, id+".csv"), state: "RUNNING"}
	s.executions[id] = e
	s.running.Go(func() { s.run(e, in) })
	return object{"QueryExecutionId": id}, nil
}

// run writes the result files of a stopped query too, as Athena may.
func (s *Server) run(e *execution, in request) {
	rows, err := s.engine(in.QueryExecutionContext.Database, in.QueryString)
	for _, url := range []string{e.output, e.output + ".metadata"} {
		if err == nil {
			_, err = store.Put(context.Background(), s.store, store.Target{URL: url}, fmt.Append(nil, rows))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.stopped:
		e.state = "CANCELLED"
	case err != nil:
		e.state, e.reason = "FAILED", err.Error()
	default:
		e.state, e.rows = "SUCCEEDED", append([][]any{{"header"}}, rows...)
	}
}

func (e *execution) page(token string) (object, error) {
	if e.state != "SUCCEEDED" {
		return nil, fmt.Errorf("the query is %s", e.state)
	}
	from, err := strconv.Atoi(cmp.Or(token, "0"))
	if err != nil || from < 0 || from >= len(e.rows) {
		return nil, errors.New("malformed NextToken")
	}
	to := min(from+pageSize, len(e.rows))
	var rows []object
	for _, row := range e.rows[from:to] {
		cells := make([]object, len(row))
		for i, value := range row {
			cells[i] = object{}
			if value != nil {
				cells[i]["VarCharValue"] = fmt.Sprint(value)
			}
		}
		rows = append(rows, object{"Data": cells})
	}
	out := object{"ResultSet": object{"Rows": rows}}
	if to < len(e.rows) {
		out["NextToken"] = strconv.Itoa(to)
	}
	return out, nil
}
