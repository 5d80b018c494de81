// Package s3fake is an S3 server in memory that enforces the rules that other local servers let pass: sizes of parts
// and copies, conditions, what a copy or an overwrite resets, and archived objects. It takes path-style requests and
// does not check signatures.
package s3fake

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"terraform.local/sneeze/internal/store"
)

// Call is one request. A retry is another.
type Call struct {
	Operation string   // As the API names it, such as "UploadPartCopy".
	Actions   []string // The IAM actions of S3 that it needs, such as "s3:PutObject".
	Bucket    string
	Key       string // In a listing, the prefix.
	Writes    bool
	AccessKey string   // The id of the key that signed it.
	Batch     []string // The keys that a DeleteObjects names.
	Class     string   // The storage class that it asks for, if any.
	BytesIn   int64    // The request's body.
	BytesOut  int64    // The reply's body. It is not yet known when a fault is chosen.
}

// URL returns the object's s3:// URL.
func (c Call) URL() string { return "s3://" + c.Bucket + "/" + c.Key }

// Fault is what goes wrong with a request.
type Fault int

// Only with None, LoseReply, CutReply and CorruptCopy does the request take effect.
const (
	None         Fault = iota
	Throttle           // 503 SlowDown.
	ServerError        // 500 InternalError.
	LoseReply          // The connection drops before the reply.
	Deny               // 403 AccessDenied.
	ExpiredToken       // 400 ExpiredToken.
	Conflict           // 409 ConditionalRequestConflict.
	CutReply           // The connection drops halfway through the reply's body.
	Silence            // The connection stays open, and nothing is ever sent.
	CorruptCopy        // CopyObject succeeds, and stores one wrong byte.
)

var faultReplies = map[Fault]reply{
	Throttle:     failure(http.StatusServiceUnavailable, "SlowDown"),
	ServerError:  failure(http.StatusInternalServerError, "InternalError"),
	Deny:         failure(http.StatusForbidden, "AccessDenied"),
	ExpiredToken: failure(http.StatusBadRequest, "ExpiredToken"),
	Conflict:     failure(http.StatusConflict, "ConditionalRequestConflict"),
}

// Server listens on loopback. Buckets appear on first use.
type Server struct {
	URL  string
	http *httptest.Server

	in, out link

	mu             sync.Mutex
	buckets        map[string]*bucket
	uploads        map[string]*upload
	serial         int
	limits         store.Limits
	pageSize       int
	delay          time.Duration
	fault          func(Call) Fault
	calls          []Call
	inFlight, peak int
}

// New starts a server, which the caller closes.
func New() *Server {
	s := &Server{buckets: map[string]*bucket{}, uploads: map[string]*upload{}, limits: store.AWSLimits(), pageSize: 1000}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	return s
}

// Start starts a server for the length of a test.
func Start(t testing.TB) *Server {
	s := New()
	t.Cleanup(s.Close)
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Client returns a client that tries each request up to ten times, with no pause.
func (s *Server) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.URL,
		UsePathStyle: true,
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = 10, ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		}),
	})
}

// Store returns a new store over Client, with the server's limits and a parallelism of 32.
func (s *Server) Store() store.Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return store.NewS3(s.Client(), 32).WithLimits(s.limits)
}

// SetLimits scales the rules for sizes, so that small files go the way of large ones. Call it before Store.
func (s *Server) SetLimits(limits store.Limits) { s.locked(func() { s.limits = limits }) }

// SetPageSize sets the most entries in one page of a listing.
func (s *Server) SetPageSize(n int) { s.locked(func() { s.pageSize = n }) }

// SetDelay adds a wait to every request.
func (s *Server) SetDelay(d time.Duration) { s.locked(func() { s.delay = d }) }

// SetFault has choose called before each request takes effect, or nothing if it is nil. It is called from many
// goroutines, and may block or use the server.
func (s *Server) SetFault(choose func(Call) Fault) { s.locked(func() { s.fault = choose }) }

// Calls returns the requests answered since ResetCalls, failed ones included.
func (s *Server) Calls() (calls []Call) {
	s.locked(func() { calls = slices.Clone(s.calls) })
	return calls
}

// Peak returns the most requests that were in flight at once since ResetCalls.
func (s *Server) Peak() (n int) {
	s.locked(func() { n = s.peak })
	return n
}

// ResetCalls forgets the requests so far.
func (s *Server) ResetCalls() { s.locked(func() { s.calls, s.peak = nil, 0 }) }

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	req, err := readRequest(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	var delay time.Duration
	var choose func(Call) Fault
	s.locked(func() {
		s.inFlight++
		s.peak, delay, choose = max(s.peak, s.inFlight), s.delay, s.fault
	})
	s.in.carry(len(req.body))
	time.Sleep(delay)
	fault := None
	if choose != nil {
		fault = choose(req.Call)
	}
	req.corrupt = fault == CorruptCopy
	out, failed := faultReplies[fault]
	if fault == Silence {
		<-r.Context().Done()
		failed = true
	}
	if !failed {
		out = s.answer(req)
	}
	if r.Method != http.MethodHead && fault != LoseReply {
		req.BytesOut = out.body.size()
	}
	// Before the reply, so that a client that has it finds its call.
	s.locked(func() {
		s.inFlight--
		s.calls = append(s.calls, req.Call)
	})
	s.send(w, r, out, fault)
}

func (s *Server) answer(req *request) reply {
	if req.badDigest {
		return failure(http.StatusBadRequest, "BadDigest")
	}
	var out reply
	s.locked(func() {
		var refused bool
		if out, refused = s.bucket(req.Bucket).rules.enforce(req); !refused {
			out = req.handle(s, req)
		}
	})
	if out.finish != nil {
		out.finish(&out)
	}
	return out
}

func (s *Server) send(w http.ResponseWriter, r *http.Request, out reply, fault Fault) {
	if fault == LoseReply || fault == Silence {
		panic(http.ErrAbortHandler)
	}
	for name, values := range out.header {
		w.Header()[name] = values
	}
	size := out.body.size()
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	w.WriteHeader(out.status)
	if r.Method == http.MethodHead {
		return
	}
	if fault == CutReply {
		out.body.slice(0, size/2).writeTo(w)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	out.body.writeTo(linkWriter{w, &s.out})
}
