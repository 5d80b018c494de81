package restcatalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"terraform.local/sneeze/internal/lease"
)

const (
	maxReplyBytes    = 512 << 20
	maxMessageLength = 600
	defaultTimeout   = 10 * time.Minute
	firstPause       = 50 * time.Millisecond
	longestPause     = 10 * time.Second

	delegationHeader = "X-Iceberg-Access-Delegation"
	// statusExpired is Iceberg's own, for a token that has run out.
	statusExpired = 419
)

// exchange goes with one call of the client, which shows neither a reply's status nor its credentials.
type exchange struct {
	configures, wantsCredentials bool

	status int // Zero if there was no reply.
	body   []byte
}

type exchangeKey struct{}

func (x *exchange) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

// transport sends requests to the configured host and to no other, whatever a reply says.
type transport struct {
	base    *url.URL
	next    http.RoundTripper
	timeout time.Duration
	retries int

	token  string
	tokens *tokenSource // Nil without OAuth2.
	// secrets has, as its keys, each credential that has been sent.
	secrets sync.Map
	// properties are those of the catalog's configuration. They are set before any other request is made.
	properties map[string]string
}

func newTransport(base *url.URL, s Settings) (_ *transport, err error) {
	t := &transport{base: base, next: cmp.Or(s.Transport, http.DefaultTransport), timeout: cmp.Or(s.Timeout, defaultTimeout),
		retries: s.Retries, token: s.Token}
	if s.OAuth2 != nil {
		t.noteSecret(s.OAuth2.ClientSecret)
		t.tokens, err = newTokenSource(base, *s.OAuth2, t.next, t.timeout)
	}
	return t, err
}

func (t *transport) noteSecret(secret string) {
	if secret != "" {
		t.secrets.Store(secret, true)
	}
}

// RoundTrip repeats a write only after a reply which says that it was not looked at.
func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	x, _ := r.Context().Value(exchangeKey{}).(*exchange)
	x = cmp.Or(x, &exchange{})
	if r.URL.Scheme != t.base.Scheme || !strings.EqualFold(r.URL.Host, t.base.Host) {
		return nil, fmt.Errorf("the catalog redirects to %s://%s, where sneeze sends no credentials: set uri to the "+
			"catalog's own address", r.URL.Scheme, r.URL.Host)
	}
	renewed := false
	for try := 0; ; try++ {
		token, err := t.bearer(r.Context())
		if err != nil {
			return nil, err
		}
		reply, err := t.send(r, x, token)
		if (x.status == http.StatusUnauthorized || x.status == statusExpired) && t.tokens != nil && !renewed {
			t.tokens.discard(token)
			renewed = true
			continue
		}
		passing := x.status == http.StatusTooManyRequests || r.Method == http.MethodGet && (err != nil || x.status/100 == 5)
		if !passing || try >= t.retries {
			return reply, err
		}
		if err := lease.Sleep(r.Context(), rand.N(min(firstPause<<min(try, 10), longestPause))); err != nil {
			return nil, err
		}
	}
}

func (t *transport) bearer(ctx context.Context) (string, error) {
	if t.tokens == nil {
		return t.token, nil
	}
	return t.tokens.get(ctx)
}

// send reads the whole reply into the exchange.
func (t *transport) send(original *http.Request, x *exchange, token string) (_ *http.Response, err error) {
	x.status, x.body = 0, nil
	ctx, cancel := context.WithTimeout(original.Context(), t.timeout)
	defer cancel()
	r := original.Clone(ctx)
	if r.GetBody != nil {
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	if signed := r.Header.Get("Authorization") != ""; !signed && !x.wantsCredentials {
		r.Header.Del(delegationHeader)
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	t.noteSecret(token)
	t.noteSecret(r.Header.Get("X-Amz-Security-Token"))
	reply, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer func(body io.Closer) { _ = body.Close() }(reply.Body)
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes+1))
	if err != nil {
		return nil, err
	}
	x.status = reply.StatusCode
	if len(body) > maxReplyBytes {
		return nil, fmt.Errorf("the reply has more than %d MiB", maxReplyBytes>>20)
	}
	x.body = body
	if x.configures && x.status == http.StatusOK {
		if body, err = t.keepConfiguration(body); err != nil {
			return nil, err
		}
	}
	reply.Body, reply.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return reply, nil
}

// keepConfiguration passes on only how paths are spelt. The client would also obey a catalog that named another host,
// had it sign with the machine's AWS keys, or had it leave out snapshots.
func (t *transport) keepConfiguration(body []byte) ([]byte, error) {
	var config struct {
		Defaults  map[string]string `json:"defaults"`
		Overrides map[string]string `json:"overrides"`
		Endpoints []string          `json:"endpoints,omitempty"`
	}
	if json.Unmarshal(body, &config) != nil {
		return nil, errors.New("the reply is not the configuration of an Iceberg REST catalog")
	}
	t.properties = map[string]string{}
	for _, properties := range []map[string]string{config.Defaults, config.Overrides} {
		maps.Copy(t.properties, properties)
		maps.DeleteFunc(properties, func(key, _ string) bool { return key != "prefix" && key != "namespace-separator" })
	}
	return json.Marshal(config)
}

// explain gives the client's error without any credential, which a server may quote, and without the bulk of a long one.
func (t *transport) explain(x *exchange, err error) error {
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, cause) {
			return fmt.Errorf("the catalog did not answer: %w", cause)
		}
	}
	text := err.Error()
	for key := range t.secrets.Range {
		secret, _ := key.(string)
		text = strings.NewReplacer(secret, "(hidden)", url.QueryEscape(secret), "(hidden)").Replace(text)
	}
	text = strings.ToValidUTF8(text[:min(len(text), maxMessageLength)], "")
	switch {
	case x.status == http.StatusUnauthorized || x.status == statusExpired:
		return fmt.Errorf("the catalog does not accept the credentials in iceberg_rest (HTTP %d: %s)", x.status, text)
	case x.status >= http.StatusBadRequest:
		return fmt.Errorf("HTTP %d: %s", x.status, text)
	}
	return errors.New(text)
}
