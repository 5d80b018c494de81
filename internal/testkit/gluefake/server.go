// Package gluefake is an in-memory Glue Data Catalog on loopback that is as strict and as awkward as the real one is
// documented to be: versions, limits, lower-casing, short and empty pages, and failures inside successful replies.
// It does not check signatures. It shares no rules with the code that it tests.
package gluefake

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/glue"
)

// Account is the id of the caller's catalog. Access to any other but OwnerAccount is denied.
const Account = "123456789012"

// Call is one request, so a retry is a call of its own.
type Call struct {
	Operation string   // Such as "UpdateTable".
	Actions   []string // What IAM must allow, such as "glue:UpdateTable".
	Table     string   // "database.name" in lower case, or empty.
	Writes    bool
}

// Fault is what goes wrong with a call. Only LoseReply, CutReply and PartialBatch let it take effect.
type Fault int

// The faults. PartialBatch and FailBatch leave alone a call that is not a batch.
const (
	None         Fault = iota
	Throttle           // ThrottlingException.
	ServerError        // InternalServiceException, with status 500.
	LoseReply          // The call takes effect, and then the connection drops.
	Deny               // AccessDeniedException.
	ExpiredToken       // ExpiredTokenException.
	PartialBatch       // Every second item fails or is left unprocessed, inside a 200. The first succeeds.
	FailBatch          // Every item does.
	Timeout            // OperationTimeoutException.
	Busy               // ConcurrentModificationException, whatever the version.
	CutReply           // The call takes effect, and the connection drops halfway through the reply.
	NotFound           // EntityNotFoundException.
)

var faultCodes = map[Fault]string{
	Throttle: "ThrottlingException", ServerError: codeInternal, Deny: codeDenied,
	ExpiredToken: "ExpiredTokenException", Timeout: "OperationTimeoutException", Busy: codeConcurrent,
	NotFound: codeMissing,
}

// Server is safe for concurrent use.
type Server struct {
	URL  string
	http *httptest.Server

	mu        sync.Mutex
	databases map[string]*database
	shared    map[string]*database // Those in OwnerAccount.
	jobs      map[string]*job
	calls     []Call
	delay     time.Duration
	fault     func(Call) Fault

	lakeFormation lakeFormation
}

// New starts a server with no databases. Close stops it.
func New() *Server {
	s := &Server{databases: map[string]*database{}, shared: map[string]*database{}}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	return s
}

// Start is New for the length of a test.
func Start(t testing.TB) *Server {
	s := New()
	t.Cleanup(s.Close)
	return s
}

// Close stops the server.
func (s *Server) Close() { s.http.Close() }

// Client returns an SDK client for the server, which tries ten times with next to no pause.
func (s *Server) Client() *awsglue.Client {
	return awsglue.New(awsglue.Options{
		BaseEndpoint: aws.String(s.URL),
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider("gluefake", "gluefake", ""),
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = 10, ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Millisecond, nil })
		}),
	})
}

// Catalog returns the real Glue catalog on a Client. Its calls are recorded, delayed and failed like any others.
func (s *Server) Catalog() catalog.Catalog { return glue.New(s.Client()) }

// Calls returns the requests since the start or ResetCalls, in order of arrival, failed ones included.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// ResetCalls forgets the requests so far.
func (s *Server) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

// SetDelay makes each request wait before it takes effect. Requests wait side by side.
func (s *Server) SetDelay(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delay = d
}

// SetFault has choose decide the fate of each call; nil ends that. It runs before the call takes effect, on many
// goroutines at once and with no lock held, so it may block or call the server.
func (s *Server) SetFault(choose func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = choose
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.")
	op, known := operations[name]
	var in request
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &in)
	}
	in.operation = name
	in.fault = s.admit(Call{Operation: name, Actions: op.actions(name), Table: in.subject(name), Writes: writes(name)})

	var out any
	var failed *apiError
	switch {
	case faultCodes[in.fault] != "":
		failed = fail(faultCodes[in.fault], "injected into glue:%s", name)
	case !known:
		failed = fail("UnknownOperationException", "gluefake has no %q", name)
	case err != nil:
		failed = fail("SerializationException", "%v", err)
	case in.CatalogID != nil && *in.CatalogID != Account && *in.CatalogID != OwnerAccount:
		failed = fail(codeDenied, "not authorized for catalog %q", *in.CatalogID)
	default:
		out, failed = s.run(op, &in)
	}
	if in.fault == LoseReply {
		panic(http.ErrAbortHandler) // This is how a handler drops its connection.
	}
	respond(w, out, failed, in.fault == CutReply)
}

func (s *Server) admit(call Call) Fault {
	s.mu.Lock()
	s.calls = append(s.calls, call)
	delay, choose := s.delay, s.fault
	s.mu.Unlock()
	time.Sleep(delay)
	if choose == nil {
		return None
	}
	return choose(call)
}

// run returns a reply that is encoded after the lock is released, so stored values are replaced and never changed.
func (s *Server) run(op operation, in *request) (any, *apiError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.lakeFormation.checkOperation(in.operation); err != nil {
		return nil, err
	}
	return op.handle(s, in)
}

func respond(w http.ResponseWriter, out any, failed *apiError, cut bool) {
	status := http.StatusOK
	if failed != nil {
		out, status = object{"__type": failed.Code, "Message": failed.Message}, http.StatusBadRequest
		if failed.Code == codeInternal {
			status = http.StatusInternalServerError
		}
	} else if out == nil {
		out = object{}
	}
	body, encoded := out.(json.RawMessage)
	if !encoded {
		body = encode(out)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	w.WriteHeader(status)
	if cut {
		body = body[:len(body)/2] // The server closes a connection whose reply falls short of its length.
	}
	_, _ = w.Write(body)
}
